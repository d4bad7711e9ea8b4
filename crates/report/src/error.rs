//! Why there is no report.

use std::path::PathBuf;

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// One of our results files cannot be read.
    #[error(transparent)]
    Results(#[from] study::results::Error),
    /// Another file cannot be read.
    #[error("{}: {why}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// The baseline that was asked for cannot be one.
    #[error("`{0}` cannot be the baseline: {1}")]
    Baseline(String, String),
    /// The report cannot be written in the format that was asked for.
    #[error("cannot write the report: {0}")]
    Format(String),
}
