//! Takes a study through its steps, by way of an agent: observe and build, judge, pilot, rounds, restore.

mod cells;
mod judge;
mod link;
mod pilot;
mod prepare;
mod preview;
mod rounds;
mod session;
mod store;

use std::path::PathBuf;
use std::time::Duration;

use study::Study;
use study::results::Failure;

pub use pilot::{DEFAULT_TIME, FEWEST_ROUNDS};
pub use preview::{Forecast, Preview};
pub use session::{CURRENT, Outcome, Session};

/// A study, and where it came from.
#[derive(Clone, Debug)]
pub struct Request {
    /// The study.
    pub study: Study,
    /// The folder that its relative paths start from.
    pub dir: PathBuf,
    /// The preset that wrote it.
    pub preset: Option<String>,
}

/// What a run tells its user on the way.
#[derive(Debug)]
pub enum Event<'a> {
    /// Something before the rounds has begun.
    Preparing(String),
    /// A measurement has begun.
    Measuring {
        /// The round, from 1.
        round: u32,
        /// The number of rounds.
        rounds: u32,
        /// The share of all measurements that is done.
        done: f64,
        /// The time that the rest should take.
        left: Duration,
    },
    /// Something that the user should know now.
    Note(String),
    /// A build or a run failed.
    Failed(&'a Failure),
}

/// Receives the events of a run.
pub type Listener<'a> = &'a mut dyn FnMut(Event);

/// Why a run could not go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user stopped it.
    #[error("interrupted; every finished sample is kept, and the same command resumes")]
    Interrupted,
    /// The agent could not do what it was asked, or is gone.
    #[error("{0}")]
    Agent(String),
    /// The results file cannot be used.
    #[error(transparent)]
    Results(#[from] study::results::Error),
    /// The results file belongs to other circumstances.
    #[error("{} {why}; it is left as it is, so give another --out", path.display())]
    Stale {
        /// The file.
        path: PathBuf,
        /// Completes a sentence about it.
        why: String,
    },
    /// The machine or a program changed under the run.
    #[error(
        "stopped, because {0}; every finished sample is kept, and the same command resumes once that is undone"
    )]
    Changed(String),
    /// There is nothing to compare with.
    #[error("the baseline `{name}` is not applied, so nothing can be compared with it: {reason}")]
    Baseline {
        /// Its name.
        name: String,
        /// What was asked, and what was seen.
        reason: String,
    },
}
