//! FreeBSD and DragonFly BSD: sysctls, `procctl` and `nextboot`.

mod host;
mod nextboot;
mod sysctl;
mod table;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
pub(crate) use table::{marked, parents, reap_orphans};

pub(crate) use crate::elsewhere::{Requests, effects, own_program, probe, process_status};
use crate::platform::Stewardship;
pub(crate) use crate::unix::*;
use crate::{Platform, restarts};

const SYSTEM: mitigations::System =
    if cfg!(target_os = "freebsd") { mitigations::System::FreeBsd } else { mitigations::System::DragonFly };

pub(crate) fn host() -> impl Platform {
    host::Host
}

pub(crate) fn steward() -> impl Stewardship {
    restarts::Steward::new(Arc::new(nextboot::NextBoot))
}

/// What the run that reboots its own machine left for itself.
pub fn resume_text() -> Result<String> {
    restarts::resume_text(&nextboot::NextBoot)
}

/// Brings the machine back to its owner if the controller falls silent.
pub fn guard() -> Result<()> {
    restarts::guard(&nextboot::NextBoot)
}

/// Runs one of the system's tools, and returns its output.
fn tool(path: &str, arguments: &[&str]) -> Result<String> {
    let output = std::process::Command::new(path).args(arguments).stdin(std::process::Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {path}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{path} {}` failed: {}", arguments.join(" "), complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
