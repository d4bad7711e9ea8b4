//! The machine's own deadline. It needs no controller, no network and no login.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use super::journal::{self, Journal};
use super::{Restarts, lock_file, within};
use crate::protocol::RESUME_COMMAND;

pub(super) const LOCK: &str = "guard.lock";
/// Asks the guard to end the controller that it has resumed.
pub(super) const CANCEL: &str = "cancel";
const HEARD: &str = "heard";
/// How long a restart may take to get as far as ending this process, before it is asked for again.
const SHUTDOWN: Duration = Duration::from_secs(120);

/// Where signs of life go. Only the run that steers the machine may keep its guard waiting.
static STEERING: Mutex<Option<PathBuf>> = Mutex::new(None);

pub(super) fn steer(system: Option<&dyn Restarts>) {
    *STEERING.lock().unwrap_or_else(PoisonError::into_inner) =
        system.map(|system| system.folder().join(HEARD));
    note_life();
}

/// Puts the deadline off. The guard looks for a change, not at the time, since clocks are set after a boot.
pub(super) fn note_life() {
    if let Some(path) = &*STEERING.lock().unwrap_or_else(PoisonError::into_inner) {
        // If this fails, the guard acts, which is the safe side.
        let _ = fs::write(path, format!("{:?}", SystemTime::now()));
    }
}

pub(super) fn is_running(system: &dyn Restarts) -> bool {
    File::open(system.folder().join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

/// Takes back the order that led to this boot, and resumes a run on its own machine. Then, if the controller falls
/// silent, ends a test boot and removes all that the run put on the machine.
pub fn guard(system: &dyn Restarts) -> Result<()> {
    let Ok(alive) = lock_file(&system.folder().join(LOCK)) else { return system.remove_guard() };
    // Others hold the lock for an instant when they look at it.
    if !within(Duration::from_secs(1), || alive.try_lock().is_ok()) {
        return Ok(());
    }
    // After a failure there is no waiting: the way home is tried at once.
    let (deadline, mut resumed) = arrive(system).unwrap_or_default();
    let (mut heard, mut sign) = (Instant::now(), None);
    while heard.elapsed() < deadline && journal::exists(system) {
        thread::sleep(Duration::from_millis(500));
        if let Some(controller) = resumed.as_mut().filter(|_| system.folder().join(CANCEL).exists()) {
            let _ = controller.kill();
        }
        let latest = fs::read(system.folder().join(HEARD)).ok();
        if latest != sign {
            (heard, sign) = (Instant::now(), latest);
        }
    }
    drop(alive);
    while Journal::open(system)
        .and_then(|journal| journal.map_or(Ok(false), Journal::go_home))
        .unwrap_or(true)
    {
        thread::sleep(SHUTDOWN);
    }
    // A service's processes may end with it, and the controller has yet to write its report.
    resumed.map_or(Ok(()), |mut controller| Ok(controller.wait().map(drop)?))
}

/// Returns how long to wait for a sign of life, and the controller if it was resumed.
fn arrive(system: &dyn Restarts) -> Result<(Duration, Option<Child>)> {
    let Some(mut journal) = Journal::open(system)? else { return Ok(Default::default()) };
    journal.arrive()?;
    let (boot, entries) = (system.boot_id(), &mut journal.entries);
    if entries.leaving {
        return Ok(Default::default());
    }
    let deadline = entries.charge.deadline;
    if entries.charge.resume.is_none() || entries.resumed_in == boot {
        return Ok((deadline, None));
    }
    entries.resumed_in = boot;
    journal.save()?;
    let mut resume = Command::new(std::env::current_exe()?);
    Ok((
        deadline,
        Some(
            resume
                .arg(RESUME_COMMAND)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?,
        ),
    ))
}
