//! Analyses results, and presents them and a machine's status. It runs nothing: every figure is recomputed
//! from the results file.

mod analysis;
mod caveats;
mod load;
mod model;
pub mod status;
pub mod text;

pub use analysis::{Error, analyse};
pub use model::{Block, ConfigReport, FailureReport, LeftOut, Ratio, Report, Row};
