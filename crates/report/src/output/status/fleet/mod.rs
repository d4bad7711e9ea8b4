//! The status of many machines: which flaws each has, with like machines grouped and the worst first.
//!
//! The full status of a machine takes many times as much memory as its description. So only groups keep states, and the
//! formats that give every detail work out one machine at a time as they write.

mod changes;
mod entry;
mod export;
mod model;
mod page;
mod prose;
mod text;

pub use entry::Entry;
pub use export::{csv, json, nagios, prometheus};
pub use model::{Fleet, MOST_MACHINES};
pub use page::html;
pub use text::text;
