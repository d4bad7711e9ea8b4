//! Changes to the whole machine: locked, journalled before they are made, and undone with proof.
//!
//! The journal lives in `/run`, which a boot empties just as it resets SMT.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::host::{CPUS, Host};

const FOLDER: &str = "run/spectax";
const LOCK: &str = "run/spectax/lock";
const JOURNAL: &str = "run/spectax/journal.json";
const BUSY: &str = "another spectax run is switching this machine; wait for it to end";

/// Lets the scheduler settle after CPUs have come or gone.
const SETTLE: Duration = Duration::from_millis(200);

/// The owner's settings.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Owner {
    smt_control: String,
    /// Switching SMT on brings up every thread, even those that the owner had taken offline.
    online: Vec<u32>,
}

/// The right to change the machine. Dropping it restores the machine.
pub(crate) struct Switch {
    host: Host,
    _lock: File,
}

impl Switch {
    pub fn claim(host: &Host) -> Result<Self> {
        let open = || {
            fs::create_dir_all(host.path(FOLDER))?;
            File::options().create(true).append(true).open(host.path(LOCK))
        };
        let lock =
            open().with_context(|| format!("cannot create /{LOCK}; changing the machine needs root"))?;
        // Other runs hold the lock for an instant when they look at it.
        for _ in 0..20 {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { host: host.clone(), _lock: lock }),
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => bail!("cannot lock /{LOCK}: {error}"),
            }
        }
        bail!(BUSY)
    }

    /// Fails while another run may change the machine.
    pub fn ensure_free(host: &Host) -> Result<()> {
        let held = File::open(host.path(LOCK))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)));
        ensure!(!held, BUSY);
        Ok(())
    }

    /// Undoes what a dead run left, and says what that was.
    pub fn recover(host: &Host) -> Result<Option<String>> {
        Self::ensure_free(host)?;
        if !host.path(JOURNAL).exists() {
            return Ok(None);
        }
        Self::claim(host)
            .context("an interrupted run left SMT changed; run `spectax restore` as root")?
            .restore()
    }

    /// Switches SMT, or with `None` returns to the owner's setting. Gives the kernel's refusal, if any.
    pub fn set(&mut self, smt: Option<bool>) -> Result<Option<String>> {
        if smt.is_some() && smt == self.host.smt().active {
            return Ok(None);
        }
        // With two states, any change from a changed machine is a return to the owner's.
        if self.restore()?.is_some() {
            thread::sleep(SETTLE);
        }
        let Some(on) = smt.filter(|&on| Some(on) != self.host.smt().active) else { return Ok(None) };
        self.write_journal()
            .with_context(|| format!("cannot write /{JOURNAL}, so the machine was left alone"))?;
        let refusal = self.write("smt/control", if on { "on" } else { "off" }).err();
        thread::sleep(SETTLE);
        Ok(refusal.map(|error| format!("the kernel answered: {error}")))
    }

    /// Returns to the journalled settings, if there are any, and proves it by reading them back.
    pub fn restore(&mut self) -> Result<Option<String>> {
        let owner: Owner = match fs::read(self.host.path(JOURNAL)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => serde_json::from_slice(&read?).with_context(|| format!("/{JOURNAL} is damaged"))?,
        };
        // Only the reading at the end decides, so a write that fails does not keep the others from being tried.
        if self.now().smt_control != owner.smt_control {
            let _ = self.write("smt/control", &owner.smt_control);
        }
        let online = self.host.online();
        for (from, to, state) in [(&owner.online, &online, "1"), (&online, &owner.online, "0")] {
            for cpu in from.iter().filter(|cpu| !to.contains(cpu)) {
                let _ = self.write(&format!("cpu{cpu}/online"), state);
            }
        }
        let now = self.now();
        ensure!(
            now == owner,
            "could not restore the machine: it had {owner} and has {now}; `spectax restore` tries again"
        );
        fs::remove_file(self.host.path(JOURNAL))?;
        Ok(Some(format!("restored {now}, as read back from the kernel")))
    }

    fn now(&self) -> Owner {
        Owner { smt_control: self.host.smt().control.unwrap_or_default(), online: self.host.online() }
    }

    fn write(&self, file: &str, value: &str) -> io::Result<()> {
        fs::write(self.host.path(&format!("{CPUS}/{file}")), value)
    }

    /// The journal appears whole or not at all.
    fn write_journal(&self) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(self.host.path(FOLDER))?;
        file.write_all(&serde_json::to_vec(&self.now())?)?;
        file.as_file().sync_all()?;
        file.persist(self.host.path(JOURNAL))?;
        Ok(())
    }
}

impl Drop for Switch {
    fn drop(&mut self) {
        // The last resort, after a panic or an error. If it fails, the journal stays for `spectax restore`.
        let _ = self.restore();
    }
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "SMT \"{}\" with {} CPUs online", self.smt_control, self.online.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plain files in the shape of sysfs. The system tests do the same to a real kernel.
    fn machine() -> (tempfile::TempDir, Host) {
        let root = tempfile::tempdir().unwrap();
        let host = Host::at(root.path().into());
        fs::create_dir_all(host.path(&format!("{CPUS}/smt"))).unwrap();
        for (file, text) in [("smt/control", "off"), ("smt/active", "0"), ("online", "0-1")] {
            fs::write(host.path(&format!("{CPUS}/{file}")), text).unwrap();
        }
        (root, host)
    }

    #[test]
    fn a_change_is_journalled_and_undone_on_drop() {
        let (_root, host) = machine();
        let mut switch = Switch::claim(&host).unwrap();
        switch.set(Some(true)).unwrap();
        assert!(host.smt().control.unwrap() == "on" && host.path(JOURNAL).exists());
        drop(switch);
        assert!(host.smt().control.unwrap() == "off" && !host.path(JOURNAL).exists());
    }

    #[test]
    fn one_run_at_a_time() {
        let (_root, host) = machine();
        let _first = Switch::claim(&host).unwrap();
        assert_eq!(Switch::claim(&host).err().unwrap().to_string(), BUSY);
        assert_eq!(Switch::recover(&host).unwrap_err().to_string(), BUSY);
    }

    #[test]
    fn the_journal_stays_until_the_machine_reads_right() {
        let (_root, host) = machine();
        fs::create_dir_all(host.path(FOLDER)).unwrap();
        fs::write(host.path(JOURNAL), r#"{"smt_control": "on", "online": [0, 1, 2]}"#).unwrap();
        assert!(Switch::recover(&host).unwrap_err().to_string().contains("could not restore"));
        fs::write(host.path(&format!("{CPUS}/online")), "0-2").unwrap();
        assert!(Switch::recover(&host).unwrap().unwrap().contains("SMT \"on\" with 3 CPUs"));
        assert_eq!(Switch::recover(&host).unwrap(), None);
    }
}
