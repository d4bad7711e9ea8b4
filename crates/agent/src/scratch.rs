//! The agent's temporary folder, which also marks its processes.
//!
//! The agent holds a lock on the folder, and every workload has the folder's path in its environment. So
//! if the agent is killed outright, a later one can tell exactly what was left behind.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::os;

/// The variable that gives workloads the folder.
pub(crate) const VARIABLE: &str = "SPECTAX_SCRATCH";
const PREFIX: &str = "spectax-run-";

/// Created on first use, and removed when dropped.
#[derive(Default)]
pub(crate) struct Scratch(Option<(PathBuf, File)>);

fn temporary_folder() -> Result<PathBuf> {
    let folder = std::env::temp_dir();
    folder.canonicalize().with_context(|| format!("cannot use the temporary folder {}", folder.display()))
}

impl Scratch {
    pub fn path(&mut self) -> Result<&Path> {
        let made = match self.0.take() {
            Some(made) => made,
            None => {
                let parent = temporary_folder()?;
                Self::create(&parent)
                    .with_context(|| format!("cannot create a folder in {}", parent.display()))?
            }
        };
        Ok(&self.0.insert(made).0)
    }

    /// The folder gets its real name only once it is locked, so nobody can take it for a leftover.
    fn create(parent: &Path) -> Result<(PathBuf, File)> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let new = tempfile::Builder::new()
            .prefix(".")
            .rand_bytes(10)
            .permissions(private)
            .tempdir_in(parent)?
            .keep();
        let lock = File::open(&new)?;
        lock.lock()?;
        let random = new.file_name().unwrap_or_default().to_string_lossy();
        let path = parent.join(format!("{PREFIX}{}", random.trim_start_matches('.')));
        fs::rename(&new, &path)?;
        Ok((path, lock))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some((path, _)) = &self.0 {
            // If this fails, the next run tries again and says why.
            let _ = remove(path);
        }
    }
}

pub(crate) fn remove(folder: &Path) -> std::io::Result<()> {
    // Some build tools make their folders read-only.
    for entry in walkdir::WalkDir::new(folder)
        .into_iter()
        .filter_map(Result::ok)
        .filter(|entry| entry.file_type().is_dir())
    {
        let _ = fs::set_permissions(entry.path(), std::os::unix::fs::PermissionsExt::from_mode(0o700));
    }
    fs::remove_dir_all(folder)
}

/// Ends the processes and removes the folders of this user's dead agents. Returns what it did.
pub(crate) fn clear_leftovers() -> Result<Vec<String>> {
    let (parent, user) = (temporary_folder()?, rustix::process::geteuid().as_raw());
    let mut done = Vec::new();
    for entry in fs::read_dir(&parent).into_iter().flatten().filter_map(Result::ok) {
        let ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user);
        let path = entry.path();
        let abandoned =
            ours.then(|| File::open(&path).ok()).flatten().filter(|folder| folder.try_lock().is_ok());
        if abandoned.is_some() && path.exists() {
            let ended = os::end_marked(VARIABLE, &path.to_string_lossy())?;
            done.extend((ended > 0).then(|| format!("ended {ended} of a killed run's processes")));
            done.push(match remove(&path) {
                Ok(()) => format!("removed {}", path.display()),
                Err(error) => format!("could not remove {}: {error}", path.display()),
            });
        }
    }
    Ok(done)
}
