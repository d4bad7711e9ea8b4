//! Boots a Linux machine once with other parameters, and always brings it back.
//!
//! Three things hold whenever the power goes:
//! - Every change is in the journal, on the disk, before it is made.
//! - The guard is installed, and seen to run, before the first request to a boot loader. It goes last.
//! - A request is one that the loader itself uses up, and the same step that makes it also reboots.

mod files;
mod grub;
mod guard;
mod hazards;
mod journal;
mod kexec;
mod loader;
mod services;
mod systemd_boot;

use std::fs::{self, File};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use mitigations::boot::{Line, Method};
use serde_json::{Value, to_value};

pub use guard::guard;

use self::journal::Journal;
use crate::os::Host;
use crate::protocol::{Charge, Readiness, Standing, Steer, Wish};
use crate::steering::{BUSY, LOST};

const LOCK: &str = "/run/spectax/boot-lock";

/// Only the run that steers the machine may keep its guard waiting.
static STEERING: AtomicBool = AtomicBool::new(false);

/// Passes a sign of life from the controller on to the guard.
pub(crate) fn note_life() {
    if STEERING.load(Ordering::SeqCst) {
        guard::feed();
    }
}

/// Whether some run has begun to reboot the machine, and has not finished.
pub(crate) fn is_steered() -> bool {
    journal::exists() || token().is_some()
}

/// What the run that reboots its own machine left for itself.
pub fn resume_text() -> Result<String> {
    Journal::open()?
        .and_then(|journal| journal.charge.resume.clone())
        .context("no study is waiting to be resumed")
}

/// The mark of this boot, if it is a test boot.
pub(crate) fn token() -> Option<String> {
    Line::of(&Host::default().command_line()).token().map(str::to_owned)
}

/// Serves the requests about reboots.
#[derive(Default)]
pub(crate) struct Steward {
    lock: Option<File>,
}

impl Steward {
    pub fn serve(&mut self, request: Steer) -> Result<Value> {
        Ok(match request {
            Steer::Inspect(method) => to_value(inspect(method))?,
            Steer::Take(charge) => to_value(self.take(*charge)?)?,
            Steer::Retake(run) => to_value(self.retake(&run)?)?,
            Steer::Reboot(wish) => self.reboot(wish.as_deref()).map(|()| Value::Null)?,
            Steer::Whose => to_value(Journal::open()?.map(|journal| journal.charge.run.clone()))?,
            Steer::Release => to_value(self.release()?)?,
        })
    }

    fn lock(&mut self) -> Result<()> {
        if self.lock.is_none() {
            let lock = files::lock_file(LOCK).context("rebooting the machine needs root")?;
            ensure!(lock.try_lock().is_ok(), BUSY);
            self.lock = Some(lock);
        }
        Ok(())
    }

    fn take(&mut self, charge: Charge) -> Result<Standing> {
        self.lock()?;
        ensure!(!is_steered(), BUSY);
        let (run, method) = (charge.run.clone(), choose(charge.method)?);
        let mut journal = Journal::create(charge, method)?;
        let installed = services::install(&mut journal);
        drop(journal);
        installed.and_then(|()| self.retake(&run)).inspect_err(|_| {
            // If this fails too, the journal stays for `spectax restore`.
            let _ = self.release();
        })
    }

    fn retake(&mut self, run: &str) -> Result<Standing> {
        self.lock()?;
        let mut journal = Journal::open()?.filter(|journal| journal.charge.run == run).context(LOST)?;
        STEERING.store(true, Ordering::SeqCst);
        guard::feed();
        journal.arrive()?;
        let standing = Standing {
            token: token(),
            missed: journal.missed.clone(),
            homeward: journal.homeward,
            stuck: journal.stuck,
            since_reboot: journal.rebooted.and_then(|at| at.elapsed().ok()),
        };
        drop(journal);
        services::start_guard().map(|()| standing)
    }

    fn reboot(&mut self, wish: Option<&Wish>) -> Result<()> {
        ensure!(
            self.lock.is_some() && guard::is_running(),
            "the guard is not running, so nothing is rebooted"
        );
        let mut journal = Journal::open()?.context("the machine went back to its owner meanwhile")?;
        (journal.homeward, journal.rebooted) = (wish.is_none(), Some(SystemTime::now()));
        let Some(wish) = wish else {
            return journal.save().and_then(|()| services::reboot(false));
        };
        let most = journal.charge.most_boots;
        ensure!(
            journal.boots < most,
            "the study has reached its limit of {most} boots, which `max_boots` sets"
        );
        journal.boots += 1;
        let kexec = journal.method == Method::Kexec;
        journal.arm(wish).and_then(|()| services::reboot(kexec)).or_else(|error| {
            journal.disarm()?;
            Err(error)
        })
    }

    fn release(&mut self) -> Result<bool> {
        let resumes = Journal::open()?.is_some_and(|journal| journal.charge.resume.is_some());
        if resumes && self.lock.is_none() {
            services::stop_resuming()?;
        }
        self.lock()?;
        STEERING.store(false, Ordering::SeqCst);
        let rebooting = go_home()?;
        self.lock = None;
        Ok(rebooting)
    }
}

/// Removes all that a run put here, and ends a test boot. Returns whether it reboots.
fn go_home() -> Result<bool> {
    let cleared = Journal::open().and_then(|journal| journal.map_or(Ok(()), Journal::close));
    // Whatever else failed, the machine must not stay less protected than its owner had it.
    let rebooting = token().is_some();
    if rebooting {
        services::reboot(false)?;
    }
    cleared.map(|()| rebooting)
}

fn inspect(wanted: Option<Method>) -> Readiness {
    let method = choose(wanted);
    Readiness {
        obstacle: method.as_ref().err().map(|error| format!("{error:#}")),
        warnings: hazards::warnings(std::path::Path::new("/"), method.as_ref().ok().copied()),
        method: method.ok(),
        boot_seconds: services::last_boot_seconds(),
    }
}

/// kexec is never chosen unasked: it leaves the CPU as the last kernel had it.
fn choose(wanted: Option<Method>) -> Result<Method> {
    ensure!(rustix::process::geteuid().is_root(), "rebooting the machine needs root");
    ensure!(
        fs::exists("/run/systemd/system")?,
        "the machine does not run systemd, which is what would bring it back if the controller were lost"
    );
    let method = match wanted {
        Some(method) => method,
        None if systemd_boot::is_in_use() => Method::SystemdBoot,
        None if grub::folder().is_some() => Method::Grub,
        None => {
            bail!("neither GRUB nor systemd-boot boots this machine; method = \"kexec\" needs no boot loader")
        }
    };
    loader::Request::draft(method, &Line::default()).map(|_| method)
}
