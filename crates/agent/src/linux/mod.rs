//! Linux: sysfs, procfs and prctl.

mod booted;
mod children;
mod counters;
mod host;
mod process;
mod switch;

pub(crate) use children::{Children, GRACE, end_marked, signal_group, signal_leftovers};
pub(crate) use host::Host;
pub(crate) use process::{Requests, effects, process_environment, process_status};
pub(crate) use switch::Switch;

pub(crate) use crate::boot::{Steward, is_steered, note_life, token};

/// Names the running program, even after its file has been replaced.
pub(crate) const OWN_PROGRAM: &str = "/proc/self/exe";

/// Returns once all that has been written is on the disk.
pub(crate) fn flush() {
    rustix::fs::sync();
}

/// Runs `start` while processes that lose their parent go to init, and not to this one.
pub(crate) fn detached<T>(start: impl FnOnce() -> std::io::Result<T>) -> std::io::Result<T> {
    rustix::process::set_child_subreaper(None)?;
    let started = start();
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    started
}
