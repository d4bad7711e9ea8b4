//! The parts that spectax plays for itself, and that nobody types.

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Service {
    #[command(name = agent::protocol::AGENT_COMMAND, hide = true)]
    Agent,
    #[cfg(target_os = "linux")]
    #[command(name = agent::boot::GUARD_COMMAND, hide = true)]
    Guard,
    #[cfg(target_os = "linux")]
    #[command(name = agent::boot::RESUME_COMMAND, hide = true)]
    Resume {
        #[command(flatten)]
        shown: super::report::Shown,
    },
}

pub fn serve(service: Service) -> Result<()> {
    match service {
        Service::Agent => agent::serve(),
        #[cfg(target_os = "linux")]
        Service::Guard => agent::boot::guard(),
        #[cfg(target_os = "linux")]
        Service::Resume { shown } => resume(&shown),
    }
}

/// Goes on with a study of this machine after a boot, as whoever started it, and with a log for a terminal.
#[cfg(target_os = "linux")]
fn resume(shown: &super::report::Shown) -> Result<()> {
    use std::os::unix::fs::OpenOptionsExt;

    use runner::{Continuation, Error, Event};

    let continuation = Continuation::read(&agent::boot::resume_text()?)?;
    let path = Continuation::log_of(&continuation.out);
    let no_link = rustix::fs::OFlags::NOFOLLOW.bits().cast_signed();
    let log = std::fs::File::options().create(true).append(true).custom_flags(no_link).open(&path)?;
    rustix::stdio::dup2_stdout(&log).and_then(|()| rustix::stdio::dup2_stderr(&log))?;
    for (name, value) in &continuation.starter.env {
        // SAFETY: no other thread has started yet.
        unsafe { std::env::set_var(name, value) };
    }
    // Not every machine has `wall`, and the log says the same.
    let announce =
        |text: &str| drop(std::process::Command::new("wall").arg(format!("spectax: {text}")).output());
    announce("a study is measuring this machine, and will reboot it; `sudo spectax restore` cancels it");
    let mut progress = crate::progress::Progress::new(None);
    let outcome = continuation.resume(&mut |event| {
        if let Event::Warning(warning) = &event {
            announce(warning);
        }
        progress.show(event);
    });
    if matches!(outcome, Err(Error::Rebooting)) {
        return Ok(());
    }
    announce(&format!("the study has ended; see {}", path.display()));
    super::run::conclude(&[outcome?], shown).map(drop)
}
