//! Takes a study through its steps, by way of an agent: observe and build, judge, pilot, rounds, restore.

mod by_hand;
mod cells;
mod course;
mod elsewhere;
mod history;
mod judge;
mod link;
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
mod target;
mod visits;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use study::Study;
use study::results::Failure;

pub use course::Outcome;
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

/// Why a run could not go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user stopped it.
    #[error("interrupted; every finished sample is kept, and the same command resumes")]
    Interrupted,
    /// The agent could not do what it was asked, or is gone.
    #[error("{0}")]
    Agent(String),
    /// The target cannot be used as the study asks.
    #[error("{0}")]
    Target(String),
    /// The line to a guest or another machine has ended.
    #[error("the target {0}")]
    Lost(Loss),
    /// A machine that was being rebooted has not come back.
    #[error(
        "{0}\nIf it is up, it returns to its owner's settings by itself at its deadline; otherwise with its next boot. \
         Every finished sample is kept, and the same command resumes"
    )]
    Unreachable(String),
    /// A machine that could not be reached has ended the study by itself.
    #[error(
        "the machine could not be reached until its deadline, and has gone back to its owner's settings; \
         every finished sample is kept, and the same command resumes"
    )]
    Abandoned,
    /// This machine is going down, and the run goes on after its boot.
    #[error("the machine reboots now, and the study goes on by itself")]
    Rebooting,
    /// Somebody has to do something.
    #[error(
        "{}now do this by hand: {instruction}\nThen run the same command again; every finished sample is kept",
        doubt.as_ref().map(|doubt| format!("{doubt}, so ")).unwrap_or_default()
    )]
    ByHand {
        /// What to do.
        instruction: String,
        /// Why it seems not to have been done since it was first asked for.
        doubt: Option<String>,
    },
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

impl Error {
    /// Makes an error of the system's refusal to let the controller do `what`.
    pub(crate) fn doing(what: &str) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Target(format!("cannot {what}: {cause}"))
    }
}

/// How the line to a guest or another machine ended.
#[derive(Debug, Default)]
pub struct Loss {
    /// What the machine did, to follow its name.
    what: String,
    /// The end of its console, and of what QEMU or `ssh` printed.
    output: String,
    hung: bool,
    /// The exit status of QEMU or `ssh`.
    status: Option<i32>,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)?;
        self.output.lines().try_for_each(|line| write!(f, "\n  | {line}"))
    }
}
