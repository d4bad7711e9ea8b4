//! Starts Windows or FreeBSD once with other mitigations, and always brings it back.
//!
//! Windows has no one-shot boot, and FreeBSD's loader cannot clear its request on every file system. So:
//! - Every change is in the journal, on the disk, before it is made.
//! - The guard is installed, and seen to run, before the first order. It starts with each boot, and its first act is
//!   to take the order back, which leaves the running kernel as it is.
//! - A test boot ends with a restart into the owner's settings, and the journal stays until that has happened.

mod guard;
mod journal;
mod order;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use mitigations::System;
use mitigations::windows::Values;
use serde_json::{Value, to_value};

pub use guard::guard;

use self::journal::Journal;
use crate::platform::Stewardship;
use crate::protocol::{Charge, Readiness, Standing, Steer, Wish};
use crate::steering::{BUSY, LOST};

const LOCK: &str = "run.lock";

/// What a system must provide to be restarted unattended.
pub trait Restarts: Send + Sync {
    /// Which system it is.
    fn system(&self) -> System;
    /// Differs from one boot to the next.
    fn boot_id(&self) -> String;
    /// What may leave the machine waiting for somebody, or why it cannot be restarted at all.
    fn inspect(&self) -> Result<Vec<String>>;
    /// A folder of spectax's own that lasts through boots.
    fn folder(&self) -> PathBuf;
    /// Makes that folder, for administrators only.
    fn create_folder(&self) -> Result<()>;
    /// Has a copy of this program run as the guard at every boot.
    fn install_guard(&self) -> Result<()>;
    /// Starts the guard now.
    fn start_guard(&self) -> Result<()>;
    /// Undoes `install_guard`, however far it got.
    fn remove_guard(&self) -> Result<()>;
    /// Returns just before the machine goes down.
    fn restart(&self) -> Result<()>;

    /// The registry values that choose Windows's mitigations.
    fn registry(&self) -> Result<Values> {
        bail!("only Windows has a registry")
    }

    /// Writes or deletes them, and returns once that is on the disk.
    fn set_registry(&self, _values: Values) -> Result<()> {
        bail!("only Windows has a registry")
    }

    /// Gives FreeBSD's loader these variables for one boot. With none, takes such a request back.
    fn next_boot(&self, _variables: &[String]) -> Result<()> {
        bail!("only FreeBSD has nextboot")
    }

    /// A variable that the loader gave to this boot.
    fn loader_variable(&self, _name: &str) -> Option<String> {
        None
    }
}

/// What the run that reboots its own machine left for itself.
pub fn resume_text(system: &dyn Restarts) -> Result<String> {
    Journal::open(system)?
        .and_then(|journal| journal.entries.charge.resume)
        .context("no study is waiting to be resumed")
}

pub(crate) struct Steward {
    system: Arc<dyn Restarts>,
    lock: Option<File>,
}

/// Whether `done` came true within `limit`.
fn within(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > limit {
            return false;
        }
        thread::sleep(Duration::from_millis(50));
    }
    true
}

fn lock_file(path: &Path) -> std::io::Result<File> {
    File::options().read(true).write(true).open(path)
}

impl Stewardship for Steward {
    fn serve(&mut self, request: Steer) -> Result<Value> {
        Ok(match request {
            Steer::Inspect(method) => {
                let inspected = self.inspect(method.is_some());
                let obstacle = inspected.as_ref().err().map(|error| format!("{error:#}"));
                to_value(Readiness {
                    obstacle,
                    method: None,
                    warnings: inspected.unwrap_or_default(),
                    boot_seconds: None,
                })?
            }
            Steer::Take(charge) => to_value(self.take(*charge)?)?,
            Steer::Retake(run) => to_value(self.retake(&run)?)?,
            Steer::Reboot(wish) => self.reboot(wish.as_deref()).map(|()| Value::Null)?,
            Steer::Whose => {
                to_value(Journal::open(&*self.system)?.map(|journal| journal.entries.charge.run.clone()))?
            }
            Steer::Release => to_value(self.release()?)?,
        })
    }

    fn is_steered(&self) -> bool {
        Journal::open(&*self.system)
            .map_or(true, |journal| journal.is_some_and(|journal| !journal.is_spent()))
    }

    fn is_in_test_boot(&self) -> bool {
        Journal::open(&*self.system).is_ok_and(|journal| journal.is_some_and(|journal| journal.is_testing()))
    }

    fn pulse(&self) -> fn() {
        guard::note_life
    }
}

impl Steward {
    pub fn new(system: Arc<dyn Restarts>) -> Self {
        Self { system, lock: None }
    }

    fn inspect(&self, has_method: bool) -> Result<Vec<String>> {
        ensure!(!has_method, "`method` is for Linux, and this is {}", self.system.system());
        self.system.inspect()
    }

    /// A run that is ending has `patience` to let go.
    fn lock(&mut self, patience: Duration) -> Result<()> {
        if self.lock.is_none() {
            let lock = lock_file(&self.system.folder().join(LOCK)).context(LOST)?;
            ensure!(within(patience, || lock.try_lock().is_ok()), BUSY);
            self.lock = Some(lock);
        }
        Ok(())
    }

    fn take(&mut self, charge: Charge) -> Result<Standing> {
        self.inspect(charge.method.is_some())?;
        ensure!(!self.is_steered(), BUSY);
        let (system, run) = (Arc::clone(&self.system), charge.run.clone());
        Journal::open(&*system)?.map_or(Ok(()), Journal::close)?;
        system.create_folder()?;
        for name in [LOCK, journal::LOCK, guard::LOCK] {
            File::options().create(true).append(true).open(system.folder().join(name))?;
        }
        self.lock(Duration::ZERO)?;
        Journal::create(&*system, charge)?;
        system.install_guard().and_then(|()| self.retake(&run)).inspect_err(|_| {
            // If this fails too, the journal stays for `spectax restore`.
            let _ = self.release();
        })
    }

    fn retake(&mut self, run: &str) -> Result<Standing> {
        self.lock(Duration::from_secs(5))?;
        let system = &*self.system;
        let ours = |journal: &Journal| journal.entries.charge.run == run && !journal.entries.leaving;
        let mut journal = Journal::open(system)?.filter(ours).context(LOST)?;
        guard::steer(Some(system));
        journal.arrive()?;
        let standing = Standing {
            token: journal.token(),
            missed: journal.entries.missed.clone(),
            homeward: journal.entries.homeward,
            stuck: false,
            since_reboot: journal.entries.rebooted.and_then(|at| at.elapsed().ok()),
        };
        drop(journal);
        if !guard::is_running(system) {
            // The system may be starting it too, so only the outcome counts.
            let started = system.start_guard();
            if !within(Duration::from_secs(60), || guard::is_running(system)) {
                return started.and(Err(anyhow::anyhow!("it never ran"))).context("cannot start the guard");
            }
        }
        Ok(standing)
    }

    fn reboot(&mut self, wish: Option<&Wish>) -> Result<()> {
        let system = &*self.system;
        ensure!(
            self.lock.is_some() && guard::is_running(system),
            "the guard is not running, so nothing is rebooted"
        );
        let mut journal = Journal::open(system)?.context(LOST)?;
        let entries = &mut journal.entries;
        (entries.homeward, entries.rebooted) = (wish.is_none(), Some(SystemTime::now()));
        let most = entries.charge.most_boots;
        ensure!(
            wish.is_none() || entries.boots < most,
            "the study has reached its limit of {most} boots, which `max_boots` sets"
        );
        entries.boots += u32::from(wish.is_some());
        journal.arm(wish).and_then(|()| system.restart()).or_else(|error| journal.disarm().and(Err(error)))
    }

    fn release(&mut self) -> Result<bool> {
        let system = Arc::clone(&self.system);
        let Some(resumes) = Journal::open(&*system)?.map(|journal| journal.entries.charge.resume.is_some())
        else {
            return Ok(false);
        };
        // The guard ends a controller that it has resumed.
        let cancelled = (resumes && self.lock.is_none()).then(|| system.folder().join(guard::CANCEL));
        cancelled.iter().try_for_each(|flag| fs::write(flag, ""))?;
        let locked = self.lock(Duration::from_secs(if cancelled.is_some() { 20 } else { 2 }));
        cancelled.iter().try_for_each(fs::remove_file)?;
        locked?;
        guard::steer(None);
        let journal = Journal::open(&*system)?;
        self.lock = None;
        journal.map_or(Ok(false), Journal::go_home)
    }
}
