//! Linux: sysfs, procfs and prctl.

mod children;
mod counters;
mod host;
mod process;
mod switch;

pub(crate) use children::{Children, GRACE, end_marked, signal_group, signal_leftovers};
pub(crate) use host::Host;
pub(crate) use process::{Requests, effects, process_environment, process_status};
pub(crate) use switch::Switch;

/// Names the running program, even after its file has been replaced.
pub(crate) const OWN_PROGRAM: &str = "/proc/self/exe";
