//! The part of spectax that runs on the measured machine. It observes, applies, builds, runs one workload
//! and restores, as it is asked in JSON lines. It judges nothing and keeps no results.
//!
//! It is a process of its own so that it outlives a controller that is killed: when its input ends, it stops
//! the workload and puts the machine back.

#[cfg(target_os = "linux")]
pub mod boot;
mod builds;
mod census;
mod deputy;
mod exec;
mod folder;
mod gate;
#[cfg(target_os = "linux")]
pub mod guest;
mod input;
mod linux;
mod measure;
mod needs;
mod output;
mod programs;
mod proof;
pub mod protocol;
mod scratch;
mod server;
mod settle;
mod steering;
mod variables;

#[cfg(target_os = "linux")]
use linux as os;

pub use deputy::account;
pub use server::serve;

/// The machine that this process runs on.
pub fn machine() -> mitigations::Machine {
    os::Host::default().machine()
}
