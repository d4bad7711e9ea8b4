//! All that a run has put on the machine, written down before it is put there.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use mitigations::boot::{Line, Method};
use serde::{Deserialize, Serialize};

use super::loader::Request;
use super::{files, token};
use crate::os::{self, Host};
use crate::protocol::{Charge, Wish};
use crate::scratch::{self, if_there};

pub(super) const FOLDER: &str = "/var/lib/spectax";
const FILE: &str = "/var/lib/spectax/boots.json";
const LOCK: &str = "/run/spectax/journal-lock";

pub(super) fn exists() -> bool {
    Path::new(FILE).exists()
}

/// The agent and the guard take turns with it: whoever has it open holds a lock.
#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    pub charge: Charge,
    pub method: Method,
    /// Files, and folders that were not there, in the order of their making.
    pub made: Vec<PathBuf>,
    armed: Option<Armed>,
    pub boots: u32,
    pub missed: Vec<String>,
    pub homeward: bool,
    pub stuck: bool,
    pub rebooted: Option<SystemTime>,
    #[serde(skip)]
    _lock: Option<File>,
}

/// A request that the boot loader may hold.
#[derive(Serialize, Deserialize)]
struct Armed {
    request: Request,
    token: String,
    /// The boot that made it.
    from: String,
    /// Whether the loader has it whole, and no boot has followed it yet.
    awaited: bool,
}

fn lock() -> Result<Option<File>> {
    let lock = files::lock_file(LOCK)
        .context("a run has been rebooting this machine, and only root can undo that")?;
    lock.lock()?;
    Ok(Some(lock))
}

impl Journal {
    pub fn create(charge: Charge, method: Method) -> Result<Self> {
        let journal = Self {
            _lock: lock()?,
            charge,
            method,
            made: Vec::new(),
            armed: None,
            boots: 0,
            missed: Vec::new(),
            homeward: false,
            stuck: false,
            rebooted: None,
        };
        fs::create_dir_all(FOLDER).with_context(|| format!("cannot create {FOLDER}"))?;
        journal.save().map(|()| journal)
    }

    pub fn open() -> Result<Option<Self>> {
        let lock = lock()?;
        let Some(bytes) = if_there(fs::read(FILE))? else { return Ok(None) };
        Ok(Some(Self {
            _lock: lock,
            ..serde_json::from_slice(&bytes).with_context(|| format!("{FILE} is damaged"))?
        }))
    }

    /// It may hold the environment of whoever started the run, so only root can read it.
    pub fn save(&self) -> Result<()> {
        files::write(Path::new(FILE), &serde_json::to_vec(self)?, 0o600)
    }

    pub fn arm(&mut self, wish: &Wish) -> Result<()> {
        let request = Request::draft(self.method, &Line::of(&wish.line))?;
        let from = Host::default().boot_id();
        self.armed =
            Some(Armed { request: request.clone(), token: wish.token.clone(), from, awaited: false });
        self.save()?;
        request.make()?;
        os::flush();
        self.armed.iter_mut().for_each(|armed| armed.awaited = true);
        self.save()
    }

    pub fn disarm(&mut self) -> Result<()> {
        if let Some(armed) = &self.armed {
            armed.request.withdraw()?;
            os::flush();
            self.armed = None;
            self.save()?;
        }
        Ok(())
    }

    /// After a boot: notes whether it is the one that was asked for, and takes the request back.
    pub fn arrive(&mut self) -> Result<()> {
        let Some(armed) = self.armed.as_mut().filter(|armed| armed.from != Host::default().boot_id()) else {
            return Ok(());
        };
        if token().as_ref() == Some(&armed.token) {
            self.stuck |= armed.request.is_pending().unwrap_or(false);
        } else if armed.awaited {
            self.missed.push(armed.token.clone());
        }
        armed.awaited = false;
        self.save().and(self.disarm())
    }

    /// Undoes everything. The guard's files go late, and the journal last, so that either can finish the job.
    pub fn close(mut self) -> Result<()> {
        self.disarm()?;
        let folder = &self.charge.folder;
        if_there(scratch::remove(folder)).with_context(|| format!("cannot remove {}", folder.display()))?;
        for path in self.made.iter().rev() {
            if path.is_dir() {
                // One that holds somebody else's files by now stays.
                let _ = fs::remove_dir(path);
            } else {
                files::remove(path)?;
            }
        }
        files::remove(Path::new(FILE))?;
        let _ = fs::remove_dir(FOLDER);
        os::flush();
        Ok(())
    }
}
