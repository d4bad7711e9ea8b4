//! The machine's own deadline. It needs no controller, no network and no login.

use std::fs::{self, File};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use rustix::system::{RebootCommand, reboot};

use super::journal::{self, Journal};
use super::{files, go_home, token};
use crate::os;

const ALIVE: &str = "/run/spectax/guard-lock";
const HEARD: &str = "/run/spectax/heard";
/// How long an orderly reboot may take to get as far as ending this process.
const SHUTDOWN: Duration = Duration::from_secs(600);

/// Puts the deadline off. The guard looks for a change, not at the time, since clocks are set after a boot.
pub(super) fn feed() {
    // If this fails, the guard acts, which is the safe side.
    let _ = fs::write(HEARD, format!("{:?}", SystemTime::now()));
}

pub(super) fn is_running() -> bool {
    File::open(ALIVE).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

/// Takes back the request that led to this boot. Then, if the controller falls silent, removes all that the run
/// put on the machine, and ends a test boot.
pub fn guard() -> Result<()> {
    let alive = files::lock_file(ALIVE)?;
    alive.lock()?;
    let (testing, mut deadline) = (token().is_some(), Duration::ZERO);
    let arrived = Journal::open().and_then(|journal| {
        let Some(mut journal) = journal else { return Ok(()) };
        deadline = journal.charge.deadline;
        journal.arrive()
    });
    if let Err(error) = arrived {
        eprintln!("{error:#}");
    }

    let (mut heard, mut sign) = (Instant::now(), None);
    while heard.elapsed() < deadline {
        if !testing && !journal::exists() {
            return Ok(());
        }
        thread::sleep(Duration::from_secs(1));
        let latest = fs::read(HEARD).ok();
        if latest != sign {
            (heard, sign) = (Instant::now(), latest);
        }
    }
    eprintln!("the controller is silent, so the machine goes back to its owner's settings");
    let home = go_home();
    if testing {
        thread::sleep(if home.is_ok() { SHUTDOWN } else { SHUTDOWN / 10 });
        os::flush();
        reboot(RebootCommand::Restart)?;
    }
    home.map(drop)
}
