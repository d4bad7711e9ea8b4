//! Tests that need more than Rust and a C compiler. `scripts/system-tests` installs it; without it they fail.

mod compilers;
mod guest;
mod monitoring;
mod shared;
#[path = "../support/mod.rs"]
mod support;
