//! Files that appear whole or not at all, and the system's own tools.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::scratch::if_there;

/// Has a fixed name, so that one which a power cut left can be found.
fn draft_of(path: &Path) -> PathBuf {
    path.with_extension("spectax-new")
}

/// Replaces a file, and returns once that is on the disk.
pub(super) fn write(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let write = || {
        let draft = draft_of(path);
        let mut file = File::options().write(true).create(true).truncate(true).mode(mode).open(&draft)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        File::open(path.parent().unwrap_or(path))?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Removes what an interrupted `write` left.
pub(super) fn remove_draft(path: &Path) -> Result<()> {
    if_there(fs::remove_file(draft_of(path)))
        .map(drop)
        .with_context(|| format!("cannot clear {}", path.display()))
}

pub(super) fn remove(path: &Path) -> Result<()> {
    remove_draft(path)?;
    if_there(fs::remove_file(path)).map(drop).with_context(|| format!("cannot remove {}", path.display()))
}

/// Opens a file under `/run` that is there only to be locked.
pub(super) fn lock_file(path: &str) -> io::Result<File> {
    fs::create_dir_all(Path::new(path).parent().unwrap_or(Path::new("/")))?;
    File::options().create(true).append(true).mode(0o600).open(path)
}

/// Runs one of the system's tools, and returns its output.
pub(super) fn tool(name: &str, arguments: &[&str]) -> Result<String> {
    let path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    let mut command = Command::new(name);
    command.args(arguments).env("PATH", path).env("LC_ALL", "C").stdin(Stdio::null());
    let output = command.output().with_context(|| format!("cannot run {name}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{name} {}` failed: {}", arguments.join(" "), complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
