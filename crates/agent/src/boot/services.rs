//! The systemd services that outlast a boot: the guard, and the controller of a run that reboots its own machine.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{FOLDER, Linux};
use crate::files;
use crate::os::{self, SERVICE_PROGRAM as PROGRAM, tool};
use crate::protocol::{GUARD_COMMAND, RESUME_COMMAND};
use crate::steward::Journal;

const UNITS: &str = "/etc/systemd/system";
const GUARD: &str = "spectax-guard.service";
const RESUME: &str = "spectax-resume.service";

/// The guard depends on as little as it can, so that it runs in a boot that gets no further.
fn guard_unit() -> String {
    format!(
        "[Unit]\nDescription=spectax: back to the owner's settings if a study is abandoned\n\
         DefaultDependencies=no\nIgnoreOnIsolate=yes\nAfter=local-fs.target\nRequiresMountsFor={FOLDER} {PROGRAM}\n\
         [Service]\nExecStart={PROGRAM} {GUARD_COMMAND}\nRestart=on-failure\nRestartSec=5\nOOMScoreAdjust=-1000\n"
    )
}

fn resume_unit() -> String {
    format!(
        "[Unit]\nDescription=spectax: a study that reboots this machine; `spectax restore` cancels it\n\
         After=multi-user.target\n[Service]\nExecStart={PROGRAM} {RESUME_COMMAND}\n"
    )
}

pub(super) fn install(journal: &mut Journal<Linux>) -> Result<()> {
    put(journal, Path::new(PROGRAM), |path| files::write(path, &fs::read(os::own_program())?, 0o755))?;
    let resume = journal.entries.charge.resume.as_ref().map(|_| (RESUME, resume_unit(), "multi-user.target"));
    for (name, text, target) in [(GUARD, guard_unit(), "sysinit.target")].into_iter().chain(resume) {
        let unit = Path::new(UNITS).join(name);
        put(journal, &unit, |path| files::write(path, text.as_bytes(), 0o644))?;
        put(journal, &Path::new(UNITS).join(format!("{target}.wants")).join(name), |link| {
            files::remove(link).and_then(|()| Ok(std::os::unix::fs::symlink(&unit, link)?))
        })?;
    }
    os::flush();
    Ok(())
}

/// Journals `path` and the folders that it needs, and then makes them.
fn put(journal: &mut Journal<Linux>, path: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let folders =
        Vec::from_iter(path.ancestors().skip(1).take_while(|folder| !folder.exists()).map(PathBuf::from));
    journal.entries.notes.made.extend(folders.into_iter().rev().chain([path.to_owned()]));
    journal.save()?;
    fs::create_dir_all(path.parent().unwrap_or(path))
        .with_context(|| format!("cannot make room for {}", path.display()))?;
    make(path)
}

/// Removes what `install` has `made`.
pub(super) fn uninstall(made: &[PathBuf]) -> Result<()> {
    for path in made.iter().rev() {
        if path.is_dir() {
            // One that holds somebody else's files by now stays.
            let _ = fs::remove_dir(path);
        } else {
            files::remove(path)?;
        }
    }
    Ok(())
}

pub(super) fn start_guard() -> Result<()> {
    tool("systemctl", &["start", GUARD]).map(drop)
}

pub(super) fn stop_resuming() -> Result<()> {
    tool("systemctl", &["stop", RESUME]).map(drop)
}

/// Asks the service manager itself, since a session's inhibitor must not keep a test boot alive.
pub(super) fn reboot(kexec: bool) -> Result<()> {
    let target = if kexec { "kexec.target" } else { "reboot.target" };
    tool("systemctl", &["start", "--no-block", "--job-mode=replace-irreversibly", target]).map(drop)
}

/// From power-on where the firmware tells, or else from the kernel's start, to the end of start-up.
pub(super) fn last_boot_seconds() -> Option<f64> {
    let times = ["--property=FirmwareTimestampMonotonic", "--property=FinishTimestampMonotonic"];
    let shown = tool("systemctl", &[&["show", "--value"][..], &times].concat()).ok()?;
    let micros: f64 = shown.lines().filter_map(|line| line.parse::<f64>().ok()).sum();
    (micros > 0.0).then_some(micros / 1e6)
}
