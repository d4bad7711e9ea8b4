//! The results file: JSON lines, appended and synced as they come. `docs/reference/results.md` describes it.

mod error;
pub mod events;
mod extension;
mod masking;
mod reader;
mod record;
mod system;
mod usage;
mod writer;

pub use error::{Error, Problem};
pub use extension::{Batch, Extension};
pub use reader::Reader;
pub use record::{
    Boot, BootRecord, Conditions, Failure, Header, Observation, OutputDigests, Plan, Programs, Record,
    Sample, State, Status, Step, VERSION,
};
pub use system::TestSystem;
pub use usage::{Usage, UsageTally};
pub use writer::Writer;
