//! `spectax run`

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, bail};
use runner::Session;
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;
use study::Study;

use crate::cli::Run;
use crate::console::{confirm, say};
use crate::progress::Progress;
use crate::{FAILED, NO};

pub fn run(arguments: &Run) -> Result<u8> {
    // What a dead run left must go before the machine is looked at.
    Session::restore()?.iter().for_each(|undone| say(&format!("note: {undone}")));
    let stop = Arc::new(AtomicBool::new(false));
    let mut session = Session::open(Arc::clone(&stop))?;
    let request = arguments.choice.request(&mut session)?;
    let consent = consent(&mut session, &request.study, arguments.yes)?;

    for signal in [SIGINT, SIGTERM] {
        // A second signal leaves at once; the agent cleans up all the same.
        flag::register_conditional_shutdown(signal, FAILED.into(), Arc::clone(&stop))?;
        flag::register(signal, Arc::clone(&stop))?;
    }
    // With a handler, a limit on file size is an error that can be explained.
    flag::register(SIGXFSZ, Arc::default())?;

    let mut progress = Progress::new();
    let outcome = session.run(request, arguments.out.as_deref(), consent, &mut |event| progress.show(event));
    drop(progress);
    let outcome = outcome?;

    let mut report = report::analyse(&outcome.path, None)?;
    let path = outcome.path.display();
    if outcome.replayed {
        let old = format!(
            "Nothing was measured now: {path} was complete already, from {}. Give another --out to measure again.",
            report.started
        );
        say(&old);
        report.warnings.insert(0, old);
    }
    super::show(&report, arguments.output.format)?;
    if !outcome.replayed {
        say(&format!("The results are in {path}"));
    }
    Ok(if !report.failures.is_empty() || !report.complete {
        FAILED
    } else if report.any_not_applied() {
        NO
    } else {
        0
    })
}

/// Shows the changes to the whole machine, and tells whether they may be made.
fn consent(session: &mut Session, study: &Study, yes: bool) -> Result<bool> {
    let changes: Vec<_> =
        study.configs.iter().filter_map(|config| Some((config, session.machine_change(config)?))).collect();
    if changes.is_empty() {
        return Ok(false);
    }
    say("This run changes the whole machine, and puts it back afterwards:");
    changes.iter().for_each(|(config, change)| say(&format!("  {}: {change}", config.name)));
    let answer = if yes { Some(true) } else { confirm("Go ahead?")? };
    if answer != Some(true) && changes.iter().any(|(config, _)| !config.optional) {
        bail!(
            "nothing was changed or measured{}",
            if answer.is_none() { "; add --yes to agree" } else { "" }
        );
    }
    Ok(answer == Some(true))
}
