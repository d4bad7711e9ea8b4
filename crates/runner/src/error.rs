//! Why a run could not go on.

use std::fmt;
use std::path::PathBuf;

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
    pub(crate) what: String,
    /// The end of its console, and of what QEMU or `ssh` printed.
    pub(crate) output: String,
    pub(crate) hung: bool,
    /// The exit status of QEMU or `ssh`.
    pub(crate) status: Option<i32>,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)?;
        self.output.lines().try_for_each(|line| write!(f, "\n  | {line}"))
    }
}
