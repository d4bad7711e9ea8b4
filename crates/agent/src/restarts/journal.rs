//! All that a run has put on the machine, written down before it is put there.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::order::Order;
use super::{Restarts, lock_file, within};
use crate::protocol::{Charge, Wish};
use crate::scratch::{self, if_there};

pub(super) const LOCK: &str = "journal.lock";
const FILE: &str = "boots.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Entries {
    pub charge: Charge,
    pub boots: u32,
    pub missed: Vec<String>,
    pub homeward: bool,
    pub rebooted: Option<SystemTime>,
    /// Whether the run is over, and only the restart into the owner's settings remains.
    pub leaving: bool,
    /// The last boot in which the run's controller was started.
    pub resumed_in: String,
    /// An order that may stand, with its token and the boot that made it.
    armed: Option<(Order, String, String)>,
    /// The latest test boot, and its token.
    test: Option<(String, String)>,
}

/// The agent and the guard take turns with it: whoever has it open holds a lock.
pub(super) struct Journal<'a> {
    pub entries: Entries,
    system: &'a dyn Restarts,
    lock: File,
}

pub(super) fn exists(system: &dyn Restarts) -> bool {
    system.folder().join(FILE).try_exists().unwrap_or(true)
}

impl<'a> Journal<'a> {
    pub fn create(system: &'a dyn Restarts, charge: Charge) -> Result<()> {
        let lock = lock_file(&system.folder().join(LOCK))?;
        lock.lock()?;
        let entries = Entries {
            charge,
            boots: 0,
            missed: Vec::new(),
            homeward: false,
            rebooted: None,
            leaving: false,
            resumed_in: system.boot_id(),
            armed: None,
            test: None,
        };
        Self { entries, system, lock }.save()
    }

    pub fn open(system: &'a dyn Restarts) -> Result<Option<Self>> {
        if !exists(system) {
            return Ok(None);
        }
        let lock = if_there(lock_file(&system.folder().join(LOCK)))
            .context("a run has been rebooting this machine, and only an administrator can undo that")?;
        let Some(lock) = lock else { return Ok(None) };
        lock.lock()?;
        let path = system.folder().join(FILE);
        let Some(bytes) = if_there(fs::read(&path))? else { return Ok(None) };
        let entries =
            serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged", path.display()))?;
        Ok(Some(Self { entries, system, lock }))
    }

    /// It appears whole or not at all, and is on the disk afterwards.
    pub fn save(&self) -> Result<()> {
        let folder = self.system.folder();
        let write = || -> Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(&serde_json::to_vec(&self.entries)?)?;
            file.as_file().sync_all()?;
            file.persist(folder.join(FILE))?.sync_all()?;
            #[cfg(unix)]
            File::open(&folder)?.sync_all()?;
            Ok(())
        };
        write().with_context(|| format!("cannot write the journal in {}", folder.display()))
    }

    /// The token of this boot, if it is a test boot.
    pub fn token(&self) -> Option<String> {
        self.entries.test.clone().filter(|(boot, _)| *boot == self.system.boot_id()).map(|(_, token)| token)
    }

    /// Whether this is a test boot, even if the guard has not noted that yet.
    pub fn is_testing(&self) -> bool {
        let arriving = self.entries.armed.as_ref().filter(|(.., from)| *from != self.system.boot_id());
        self.token().is_some()
            || arriving.is_some_and(|(order, token, _)| order.was_followed(self.system, token))
    }

    /// Whether the machine is its owner's again, and only files are left.
    pub fn is_spent(&self) -> bool {
        self.entries.leaving && self.entries.armed.is_none() && self.token().is_none()
    }

    /// Orders the next boot to be as wished, or with `None` as the owner has it.
    pub fn arm(&mut self, wish: Option<&Wish>) -> Result<()> {
        self.disarm()?;
        let Some(wish) = wish else { return self.save() };
        let order = Order::draft(self.system, wish)?;
        self.entries.armed = Some((order.clone(), wish.token.clone(), self.system.boot_id()));
        self.save()?;
        order.make(self.system)
    }

    pub fn disarm(&mut self) -> Result<()> {
        let Some((order, ..)) = &self.entries.armed else { return Ok(()) };
        order.withdraw(self.system)?;
        self.entries.armed = None;
        self.save()
    }

    /// After a boot: notes whether it is the one that was asked for, and takes the order back.
    pub fn arrive(&mut self) -> Result<()> {
        let boot = self.system.boot_id();
        let Some((order, token, _)) = self.entries.armed.as_ref().filter(|(.., from)| *from != boot) else {
            return Ok(());
        };
        if order.was_followed(self.system, token) {
            self.entries.test = Some((boot, token.clone()));
        } else {
            self.entries.missed.push(token.clone());
        }
        self.disarm()
    }

    /// Ends a test boot, or else removes all that the run put here. Returns whether it restarts the machine.
    pub fn go_home(mut self) -> Result<bool> {
        self.arrive()?;
        self.disarm()?;
        if self.token().is_none() {
            return self.close().map(|()| false);
        }
        self.entries.leaving = true;
        // Whatever else fails, the machine must not stay less protected than its owner had it.
        let saved = self.save();
        self.system.restart().and(saved).map(|()| true)
    }

    /// Removes the guard and the run's files. The journal goes after the guard, so that `restore` can finish the job.
    pub fn close(self) -> Result<()> {
        let (folder, own) = (self.system.folder(), &self.entries.charge.folder);
        // Windows cannot remove a program that is running, and the controller then does.
        let _ = scratch::remove(own);
        self.system.remove_guard()?;
        fs::remove_file(folder.join(FILE))?;
        drop(self.lock);
        // The guard may still have its lock open.
        within(Duration::from_secs(5), || if_there(fs::remove_dir_all(&folder)).is_ok());
        Ok(())
    }
}
