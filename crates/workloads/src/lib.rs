//! The built-in benchmarks, the recipes for outside ones, and the reading of figures from any benchmark's output.

mod blocks;
pub mod budget;
mod builtin;
mod kernel;
mod memory;
mod metric;
mod network;
mod number;
mod parser;
mod processor;
mod random;
pub mod recipes;
mod storage;
mod suite;
mod system;
mod table;
mod timing;
pub mod units;
mod voiding;

pub use budget::Budget;
pub use builtin::{Builtin, Kind, Medium, PROGRAM_BINARY, SLICE, WITH, WITHOUT};
pub use metric::{Better, Decimal, Metric, Reading};
pub use number::parse as parse_number;
pub use parser::{Parser, Sample};
pub use suite::{SUITES, Suite};
pub use system::{create_private_folder, free_bytes, is_in_memory};
pub use table::BUILTINS;
pub use voiding::Pattern;
