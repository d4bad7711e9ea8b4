//! Checks that a finished x86-64 ELF file meets a hardening policy.
//!
//! Everything is recomputed from the bytes: a thunk is recognised by its instructions, never by its name, and no code
//! is shared with the hardener. Where the verifier cannot tell, it reports a finding.
//!
//! The stages are:
//!
//! 1. `image` opens files and archives, and lays each ELF file out in one address space.
//! 2. `program` sets aside the boundary (linker stubs and start-up code, which no build hardens), tells code from
//!    data, and finds every way in which control can reach each instruction.
//! 3. `idioms` recognises the hardened sequences. Some of them are indirect jumps, so `program` consults it.
//! 4. `checks` applies the rules: `local` those that need only an instruction's neighbours, and `taint` and
//!    `mask` those about paths. All learn from `decode` what an instruction reads and writes.
//! 5. `describe` turns each broken rule into a finding of the `report`, and `output` writes reports out.
//!
//! `audit` takes one file, or many at once, through those stages.

mod audit;
mod checks;
mod decode;
mod describe;
mod error;
mod idioms;
mod image;
mod index;
pub mod output;
mod program;
mod report;
mod rule;

pub use audit::{Audit, FlagReport, check, check_flags, survey};
pub use error::{Error, Problem};
pub use image::input::{BadDebugPath, DebugFiles};
pub use report::demangle::demangled;
pub use report::{
    BadBaseline, BadWaiver, Baseline, Boundary, Cause, Count, Coverage, Finding, Options, Origin, OriginKind,
    Outcome, Patching, Report, Source, Standing, Step, Waived, Waiver,
};
pub use rule::{KERNEL_POLICIES, Rule, UnknownRule};
