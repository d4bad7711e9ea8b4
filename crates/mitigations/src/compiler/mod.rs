//! The compilers, and their own hardening.

mod family;
mod marks;

pub use family::{Family, cxx_beside};
pub use marks::{Mark, expected_marks};
