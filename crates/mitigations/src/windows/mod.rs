//! Windows: what its kernel answers, what that means, and the registry values that choose its mitigations.
//!
//! Readings have the names that Microsoft's `Get-SpeculationControlSettings` gives them, or else the kernel's own.

mod answers;
mod flaws;
mod judge;
mod registry;

pub(crate) use answers::STATUSES;
pub use answers::{Answers, microcode};
pub(crate) use flaws::FLAWS;
pub use registry::{KEY, MASK, OVERRIDE, Request, Values};
