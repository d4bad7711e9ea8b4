//! Linux: sysfs, procfs and prctl.

mod booted;
mod counters;
mod host;
mod process;
mod switches;
mod table;

pub(crate) use host::Host;
pub(crate) use process::{Requests, effects, probe, process_status};
pub(crate) use table::{marked, parents, reap_orphans};

pub use crate::boot::{guard, resume_text};
use crate::platform::Stewardship;
use crate::protocol::Steer;
pub(crate) use crate::unix::*;
use crate::{Platform, boot};

/// Names the running program, even after its file has been replaced.
pub(crate) const OWN_PROGRAM: &str = "/proc/self/exe";

pub(crate) fn own_program() -> String {
    OWN_PROGRAM.to_owned()
}

pub(crate) fn host() -> impl Platform {
    Host::default()
}

pub(crate) fn steward() -> impl Stewardship {
    boot::Steward::default()
}

impl Stewardship for boot::Steward {
    fn serve(&mut self, request: Steer) -> anyhow::Result<serde_json::Value> {
        self.serve(request)
    }

    fn is_steered(&self) -> bool {
        boot::is_steered()
    }

    fn is_in_test_boot(&self) -> bool {
        boot::token().is_some()
    }

    fn pulse(&self) -> fn() {
        boot::note_life
    }
}
