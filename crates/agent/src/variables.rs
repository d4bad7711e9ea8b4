//! The variables through which a workload learns its budget, its tools and its port.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::{env, io};

use study::Workload;
use workloads::budget::{self, BYTES, MILLISECONDS, SECONDS, THREADS};

use crate::exec::Launch;
use crate::needs;

const STUDY_DIR: &str = "STUDY_DIR";
const PORT: &str = "SPECTAX_PORT";

/// A variable as a command started by `launch` will see it, unless it is empty.
pub(crate) fn get(name: &str, launch: &Launch) -> Option<OsString> {
    launch.env.get(name).cloned().or_else(|| env::var_os(name)).filter(|value| !value.is_empty())
}

pub(crate) fn study_dir(launch: &Launch) -> PathBuf {
    get(STUDY_DIR, launch).unwrap_or_default().into()
}

/// Adds the variables that are the same for every run. What the configuration has set already stays.
pub(crate) fn give(workload: &Workload, dir: &Path, launch: &mut Launch) {
    launch.env.insert(STUDY_DIR.to_owned(), dunce::simplified(dir).into());
    let milliseconds = workload.time().as_millis().max(1);
    let budget = [
        (MILLISECONDS, milliseconds.to_string()),
        (SECONDS, milliseconds.div_ceil(1000).to_string()),
        (THREADS, budget::threads().to_string()),
    ];
    let budget = budget.into_iter().chain(workload.space.map(|space| (BYTES, space.0.to_string())));
    for (name, value) in
        workload.env.clone().into_iter().chain(budget.map(|(name, value)| (name.to_owned(), value)))
    {
        launch.env.entry(name).or_insert(value.into());
    }
    for need in workload.needs.iter().filter(|need| !need.program.is_empty()) {
        let Some((program, on_path)) = needs::locate(need, launch) else { continue };
        if !on_path {
            // Last, so that it hides neither a hardening compiler nor a tool of the user's choice.
            let path = get("PATH", launch).unwrap_or_default();
            let path = env::join_paths(env::split_paths(&path).chain(program.parent().map(Path::to_owned)));
            launch.env.extend(path.map(|path| ("PATH".to_owned(), path)));
        }
        launch.env.extend(need.variable.clone().map(|name| (name, program.into())));
    }
}

/// Gives a workload that asks for one the first of some ports that are free on loopback, one for each thread.
pub(crate) fn give_port(workload: &Workload, launch: &mut Launch) -> io::Result<()> {
    let asks = workload.server.is_some()
        || workload.steps().any(|(_, command)| command.to_string().contains(PORT))
        || workload.files.values().any(|text| text.contains(PORT));
    if !asks || launch.env.contains_key(PORT) {
        return Ok(());
    }
    let threads = get(THREADS, launch).and_then(|threads| threads.to_str()?.parse().ok()).unwrap_or(1);
    let is_free = |port| {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .and(UdpSocket::bind((Ipv4Addr::LOCALHOST, port)))
            .is_ok()
    };
    for _ in 0..100 {
        let first = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        if first.checked_add(threads).is_some_and(|end| (first..end).all(is_free)) {
            launch.env.insert(PORT.to_owned(), first.to_string().into());
            return Ok(());
        }
    }
    Err(io::ErrorKind::AddrInUse.into())
}
