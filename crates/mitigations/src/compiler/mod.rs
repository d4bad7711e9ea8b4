//! The compilers, and their own hardening.

mod command;
mod family;
mod flags;
mod marks;

pub use command::{has_flags, is_driver, is_source, sources_of};
pub use family::{Family, cxx_beside};
pub use flags::{FlagChanges, is_hardening};
pub use marks::{Mark, Promise, expected_marks, promises, promises_of_experiment};
