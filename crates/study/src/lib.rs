//! The two files of spectax: the study, which says what to compare, and the results, which hold every raw
//! sample. Also the presets, which are studies that spectax writes itself.

mod check;
mod file;
mod mistake;
mod model;
pub mod presets;
pub mod results;
mod values;

pub use check::MOST_ROUNDS;
pub use file::{Error, load, read_text};
pub use model::{Config, Study, Target, Toolchain, Workload};
pub use values::{Command, Span};
