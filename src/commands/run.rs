//! `spectax run`

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, bail};
use clap::Args;
use runner::{Continuation, Error, Outcome, Request, Session, file_label};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use study::presets::{FIRST_RUN, ON_OFF, SWITCHES};

use super::choice::Choice;
use super::report::Shown;
use super::{fleet, plan};
use crate::console::{confirm, say};
use crate::progress::Progress;
use crate::{FAILED, NO};

#[derive(Args)]
pub struct Run {
    /// The results file; the same one again resumes [default: spectax-NAME.jsonl]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Agree to changes to the whole machine, such as reboots or switching SMT
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    shown: Shown,
    #[command(flatten)]
    choice: Choice,
}

/// A machine that is ready for its study. One of several has a name.
struct Ready {
    host: Option<String>,
    session: Session,
    request: Request,
}

pub fn run(arguments: &Run) -> Result<u8> {
    let chosen = arguments.choice.read(match arguments.choice.is_particular() {
        (_, true) => ON_OFF,
        (true, _) => SWITCHES,
        _ => FIRST_RUN,
    })?;
    let (destinations, stop) = (chosen.destinations()?, Arc::new(AtomicBool::new(false)));
    let several = destinations.len() > 1;
    let hosts =
        Vec::from_iter(destinations.iter().map(|one| one.host().filter(|_| several).map(str::to_owned)));
    let labels = labels(&hosts);
    let opened = fleet::each(
        Vec::from_iter(destinations.iter().zip(&hosts).zip(labels)),
        |((destination, host), label)| {
            let mut progress = Progress::new(host.clone());
            let mut session = Session::recover(destination, chosen.fixed(), false, &stop, &mut |event| {
                progress.show(event)
            })?;
            let request = Request { label, ..chosen.request(Some(&mut session))? };
            Ok(Ready { host: host.clone(), session, request })
        },
    );
    let mut status = 0;
    let mut ready = survivors(opened, &hosts, &mut status)?;
    let consent = consent(&mut ready, arguments.yes)?;

    for signal in [SIGINT, SIGTERM] {
        // A second signal leaves at once; the agent, or the machine's guard, cleans up all the same.
        flag::register_conditional_shutdown(signal, FAILED.into(), Arc::clone(&stop))?;
        flag::register(signal, Arc::clone(&stop))?;
    }
    // With a handler, a limit on file size is an error that can be explained.
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;

    let hosts = Vec::from_iter(ready.iter().map(|one| one.host.clone()));
    let outcomes = fleet::each(ready, |Ready { host, session, request }| {
        let out = arguments.out.as_deref().map(|out| labelled(out, request.label.as_deref()));
        let mut progress = Progress::new(host);
        Ok(session.run(request, out.as_deref(), consent, &mut |event| progress.show(event))?)
    });
    if let [Err(error)] = &outcomes[..]
        && let Some(Error::Rebooting) = error.downcast_ref()
    {
        let log = Continuation::log_of(arguments.out.as_deref().unwrap_or(Path::new("spectax-*.jsonl")));
        say(&format!(
            "The machine reboots now. The study goes on by itself, and writes to {}.",
            log.display()
        ));
        say(&format!("To cancel it at any time: {}", runner::CANCEL));
        return Ok(0);
    }
    let outcomes = survivors(outcomes, &hosts, &mut status)?;
    Ok(status.max(conclude(&outcomes, &arguments.shown)?))
}

/// A part of a file's name for each host, no two alike.
fn labels(hosts: &[Option<String>]) -> Vec<Option<String>> {
    let plain = Vec::from_iter(
        hosts.iter().map(|host| host.as_deref().map(|host| file_label(host.trim_start_matches("ssh://")))),
    );
    let unique = |(index, label): (usize, &Option<String>)| {
        let shared = plain.iter().filter(|other| *other == label).count() > 1;
        label.as_ref().map(|label| if shared { format!("{}-{label}", index + 1) } else { label.clone() })
    };
    plain.iter().enumerate().map(unique).collect()
}

fn labelled(out: &Path, label: Option<&str>) -> PathBuf {
    let Some(label) = label else { return out.to_owned() };
    let mut name = out.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{label}"));
    out.extension().into_iter().flat_map(|ending| [".".as_ref(), ending]).for_each(|part| name.push(part));
    out.with_file_name(name)
}

/// Tells of the hosts that failed, and goes on with the rest if there are any.
fn survivors<T>(outcomes: Vec<Result<T>>, hosts: &[Option<String>], status: &mut u8) -> Result<Vec<T>> {
    let mut left = Vec::new();
    for (outcome, host) in outcomes.into_iter().zip(hosts) {
        match (outcome, host) {
            (Ok(value), _) => left.push(value),
            (Err(error), None) => return Err(error),
            (Err(error), Some(host)) => {
                say(&format!("{host}: error: {error:#}"));
                *status = FAILED;
            }
        }
    }
    if left.is_empty() {
        bail!("no host is left");
    }
    Ok(left)
}

/// Shows the reports, and gives the exit status that they call for.
pub fn conclude(outcomes: &[Outcome], shown: &Shown) -> Result<u8> {
    let (mut reports, mut status) = (Vec::new(), 0);
    for outcome in outcomes {
        let mut report = report::analyse(&outcome.path, None)?;
        if outcome.replayed {
            let old = format!(
                "Nothing was measured now: {} was complete already, from {}. Give another --out to measure again.",
                outcome.path.display(),
                report.started
            );
            say(&old);
            report.warnings.insert(0, old);
        }
        let failed = !report.failures.is_empty() || !report.complete;
        status = status.max(if failed { FAILED } else { NO * u8::from(report.any_not_applied()) });
        reports.push(report);
    }
    super::report::show(reports, shown)?;
    for outcome in outcomes.iter().filter(|outcome| !outcome.replayed) {
        say(&format!("The results are in {}", outcome.path.display()));
    }
    Ok(status)
}

/// Shows the changes to whole machines, and tells whether they may be made.
fn consent(ready: &mut [Ready], yes: bool) -> Result<bool> {
    let (mut any, mut needed) = (false, false);
    for Ready { host, session, request } in ready {
        let study = session.completed(request.study.clone());
        if !session.changes_machine(&study) {
            continue;
        }
        let schedule = study.boots().then(|| session.schedule(&study, &|_| false)).transpose()?;
        // The run says why it cannot be done.
        if schedule.as_ref().is_some_and(|schedule| schedule.obstacle.is_some()) {
            continue;
        }
        say(&format!(
            "This run changes {}, and puts it back afterwards:",
            host.as_deref().unwrap_or("the whole machine")
        ));
        plan::changes(session, &study, schedule.as_ref())
            .iter()
            .for_each(|change| say(&format!("  {change}")));
        schedule
            .iter()
            .flat_map(|schedule| &schedule.warnings)
            .for_each(|warning| say(&format!("warning: {warning}")));
        any = true;
        needed |= study.boots()
            || study
                .configs
                .iter()
                .any(|config| !config.optional && session.machine_change(config).is_some());
    }
    if !any {
        return Ok(false);
    }
    let answer = if yes { Some(true) } else { confirm("Go ahead?")? };
    if answer != Some(true) && needed {
        bail!(
            "nothing was changed or measured{}",
            if answer.is_none() { "; add --yes to agree" } else { "" }
        );
    }
    Ok(answer == Some(true))
}
