//! The two files of spectax: the study, which says what to compare, and the results, which hold every raw
//! sample. Also the presets, which are studies that spectax writes itself.

mod check;
mod config;
mod factors;
mod file;
mod mistake;
mod model;
mod need;
pub mod presets;
mod recipes;
pub mod results;
mod suites;
mod target;
mod values;
mod workload;

pub use check::MOST_ROUNDS;
pub use config::{CURRENT, Config, Toolchain};
pub use factors::Factor;
pub use file::{Error, load, read_text};
pub use model::Study;
pub use need::{Need, Package, Size, System};
pub use target::{Accel, Target, TargetKind};
pub use values::{Command, Span};
pub use workload::{Side, Workload};
