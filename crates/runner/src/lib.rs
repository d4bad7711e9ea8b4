//! Takes a study through its steps, by way of an agent: observe and build, judge, pilot, rounds, restore.

mod bench;
mod by_hand;
mod cells;
mod conditions;
mod course;
mod elsewhere;
mod error;
mod facts;
mod groups;
mod history;
mod judge;
mod link;
mod logs;
mod obstacles;
mod own_machine;
mod pilot;
mod prepare;
mod preview;
mod reboots;
mod recovery;
mod rounds;
mod schedule;
mod session;
mod store;
mod sudo;
mod target;
mod visits;

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use study::Study;
use study::results::Failure;

pub use course::Outcome;
pub use error::{Error, Loss};
pub use own_machine::Continuation;
pub use pilot::{DEFAULT_TIME, FEWEST_ROUNDS};
pub use preview::{Forecast, Preview};
pub use schedule::Schedule;
pub use session::Session;
pub use store::file_label;
pub use target::Destination;

/// What to type to cancel a study that reboots this machine.
pub const CANCEL: &str = if cfg!(windows) { "spectax restore" } else { "sudo spectax restore" };

/// A study, and where it came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// The study.
    pub study: Study,
    /// The folder that its relative paths start from.
    pub dir: PathBuf,
    /// The preset that wrote it.
    pub preset: Option<String>,
    /// Tells this machine's results file from those of others that run the same study.
    pub label: Option<String>,
}

/// What a run tells its user on the way.
#[derive(Debug)]
pub enum Event<'a> {
    /// Something before the rounds has begun.
    Preparing(String),
    /// The machine boots for the configuration of this name.
    Booting(String),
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
    /// Something that whoever uses the machine should know, though they did not start the run.
    Warning(String),
    /// A build or a run failed.
    Failed(&'a Failure),
}

/// Receives the events of a run.
pub type Listener<'a> = &'a mut dyn FnMut(Event);
