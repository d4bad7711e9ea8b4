//! The part of spectax that runs on the measured machine. It observes, applies, builds, runs one workload
//! and restores, as it is asked in JSON lines. It judges nothing and keeps no results.
//!
//! It is a process of its own so that it outlives a controller that is killed: when its input ends, it stops
//! the workload and puts the machine back.

mod builds;
mod census;
mod exec;
mod gate;
mod linux;
mod measure;
mod output;
mod programs;
mod proof;
pub mod protocol;
mod scratch;
mod server;

#[cfg(target_os = "linux")]
use linux as os;

pub use server::serve;

/// The machine that this process runs on.
pub fn machine() -> mitigations::Machine {
    os::Host::default().machine()
}
