//! Finds, replaces and removes files.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use crate::os;

/// What `outcome` holds, unless its file is absent.
pub(crate) fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// What a folder holds, as far as it can be read.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// What is `wanted` at any depth under a folder, by its path from there.
pub(crate) fn under(folder: &Path, wanted: impl Fn(&DirEntry) -> bool) -> Vec<String> {
    let found = WalkDir::new(folder).into_iter().flatten().filter(wanted);
    found.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.to_owned())).collect()
}

/// Has a fixed name, so that one which a power cut left can be found.
fn draft_of(path: &Path) -> PathBuf {
    path.with_extension("spectax-new")
}

/// Replaces a file, and returns once that is on the disk.
pub(crate) fn write(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let write = || {
        let draft = draft_of(path);
        let mut file = os::create(&draft, mode)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        os::sync_name(&file, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Removes a file, and what an interrupted `write` of it left.
pub(crate) fn remove(path: &Path) -> Result<()> {
    remove_draft(path)?;
    if_there(fs::remove_file(path)).map(drop).with_context(|| format!("cannot remove {}", path.display()))
}

/// Removes only the latter.
pub(crate) fn remove_draft(path: &Path) -> Result<()> {
    if_there(fs::remove_file(draft_of(path)))
        .map(drop)
        .with_context(|| format!("cannot clear {}", path.display()))
}

pub(crate) fn remove_tree(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder).or_else(|_| {
        // Some build tools make their folders read-only.
        for entry in WalkDir::new(folder).into_iter().flatten() {
            let _ = os::make_writable(&entry);
        }
        fs::remove_dir_all(folder)
    })
}

/// Tells the user how the removal of a leftover went.
pub(crate) fn tell_removal(path: &Path, outcome: io::Result<()>) -> String {
    match outcome {
        Ok(()) => format!("removed {}", path.display()),
        Err(error) => format!("could not remove {}: {error}", path.display()),
    }
}

/// Whether some process holds the lock on a file.
pub(crate) fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
