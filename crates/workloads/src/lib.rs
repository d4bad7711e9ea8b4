//! The built-in benchmarks, and the reading of figures from any benchmark's output.

mod blocks;
mod builtin;
mod kernel;
mod metric;
mod number;
mod parser;
mod timing;
pub mod units;

pub use builtin::{BUILTINS, Builtin, Kind, PROGRAM_BINARY, SLICE, WITH, WITHOUT};
pub use metric::{Better, Decimal, Metric, Reading};
pub use parser::Parser;
