//! The real binary, used as people use it. Needs only a C compiler.

#[cfg(target_arch = "x86_64")]
mod builds;
mod faults;
mod resume;
mod status;
mod studies;
#[path = "../support/mod.rs"]
mod support;
