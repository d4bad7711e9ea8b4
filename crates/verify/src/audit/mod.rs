//! Runs a check: `file` takes one file through all the stages, and `batch` does so for many files at once.
//! `flags` checks a file against what a compiler's own flags promise.

mod batch;
mod file;
mod flags;

pub use batch::Audit;
pub use file::{check, survey};
pub use flags::{FlagReport, check_flags};
