//! One visit: a boot entered, its configurations judged and measured, and a machine that is lost on the way.

use std::time::{Duration, Instant};

use agent::protocol::{Built, Counters, Fault, Request as Ask, Seen};
use study::Config;
use study::results::{Record, Status, Visit};

use super::replan;
use crate::cells::{Bench, failure};
use crate::judge::{self, Finding};
use crate::schedule::{Group, Schedule};
use crate::target::Place;
use crate::{Error, Event, Loss, by_hand, rounds};

/// A run that is longer than this hides a cold start, and is too dear to repeat.
const LONGEST_WARM_UP: Duration = Duration::from_secs(30);
/// The run stops if a real machine is lost more often than this in one visit.
const MOST_LOSSES: usize = 5;

/// The cells of a group that are still being measured.
pub(super) fn cells(bench: &Bench, group: &Group) -> Vec<usize> {
    let names = Vec::from_iter(group.members.iter().map(|&member| &bench.request.study.configs[member].name));
    bench
        .live()
        .into_iter()
        .filter(|&index| names.contains(&&bench.prepared.cells[index].config().name))
        .collect()
}

/// A guest that dies is a failure at once. A real machine may have lost its power, so a workload is blamed only if it
/// is lost twice under that one.
pub(super) fn visit_with_retries(
    bench: &mut Bench,
    group: &Group,
    round: u32,
    step: &str,
    schedule: &Schedule,
) -> Result<(), Error> {
    let mut losses = Vec::new();
    loop {
        let visited = |index: usize| {
            let name = &bench.prepared.cells[index].config().name;
            bench.store.history.visits.iter().any(|visit| visit.configs.contains(name))
        };
        if cells(bench, group).into_iter().all(visited) {
            return Ok(());
        }
        let config = bench.request.study.configs[group.members[0]].name.clone();
        if is_fatal(bench, &config, None) {
            let what = "could not be reached in this boot, twice".to_owned();
            return give_up(bench, group, round, None, &Loss { what, ..Loss::default() });
        }
        let mut running = None;
        let loss = match visit(bench, group, round, (step, schedule), &mut running) {
            Err(Error::Lost(loss)) if bench.request.study.boots() => loss,
            Err(Error::Abandoned) => {
                return bench
                    .store
                    .append(&Record::Attempt { config, workload: None })
                    .and(Err(Error::Abandoned));
            }
            outcome => return outcome,
        };
        // A machine that still answers has refused the boot itself.
        let certain = bench.session.is_guest() || bench.session.link.idle;
        if !certain && (running.is_none() || !losses.contains(&running)) {
            losses.push(running);
            if bench.session.steering.is_none() || losses.len() > MOST_LOSSES {
                return Err(Error::Unreachable(format!("the machine {loss}")));
            }
            (bench.listener)(Event::Note(format!("the machine {}; waiting for it", loss.what)));
            continue;
        }
        give_up(bench, group, round, running, &loss)?;
        if running.is_none() {
            return Ok(());
        }
    }
}

/// Whether a boot, or a workload in it, has twice ended the run without a word.
fn is_fatal(bench: &Bench, config: &str, workload: Option<String>) -> bool {
    bench.store.history.attempts.get(&(config.to_owned(), workload)).is_some_and(|&attempts| attempts >= 2)
}

/// Blames the cell that was running when the machine was lost, or else the boot.
fn give_up(
    bench: &mut Bench,
    group: &Group,
    round: u32,
    running: Option<usize>,
    loss: &Loss,
) -> Result<(), Error> {
    let who = if bench.session.is_guest() { "the guest" } else { "the machine" };
    let what = if loss.output.contains("Kernel panic") { "panicked" } else { &loss.what };
    let message = format!("{who} {what}");
    for index in running.map_or_else(|| cells(bench, group), |index| vec![index]) {
        let cell = &mut bench.prepared.cells[index];
        let fault = Fault { message: message.clone(), output: loss.output.clone(), hung: loss.hung };
        let (failed, name) = (failure(&cell.job, Some(round), fault), cell.config().name.clone());
        cell.live &= running.is_none();
        bench.record_failure(failed)?;
        if !bench.store.history.observations.contains_key(&name) {
            bench.withdraw(index, format!("it did not boot: {message}"))?;
        }
    }
    Ok(())
}

/// `running` holds the cell that is being measured, if any is.
fn visit(
    bench: &mut Bench,
    group: &Group,
    round: u32,
    (step, schedule): (&str, &Schedule),
    running: &mut Option<usize>,
) -> Result<(), Error> {
    let study = &bench.request.study;
    let configs = Vec::from_iter(group.members.iter().map(|&member| &study.configs[member]));
    let mut boot_time = Duration::ZERO;
    if study.boots() {
        if !bench.session.is_guest() && bench.session.steering.is_none() {
            let here = matches!(bench.session.place, Place::Here);
            let resume =
                here.then(|| bench.session.continuation(bench.request, bench.store.path())).transpose()?;
            bench.session.take_charge(schedule.most_boots, resume)?;
        }
        (bench.listener)(Event::Booting(configs[0].name.clone()));
        boot_time = bench.session.enter(group, step)?;
        if configs.iter().any(|config| config.switches()) {
            bench.session.link.ask::<()>(&Ask::Claim)?;
        }
    }
    configs.iter().try_for_each(|config| observe(bench, config))?;

    let mut order = rounds::order(bench, round);
    let ours = cells(bench, group);
    order.retain(|index| ours.contains(index));
    let (before, at) = (bench.session.link.ask::<Counters>(&Ask::Counters)?, Instant::now());
    for index in order {
        let cell = &bench.prepared.cells[index];
        if cell.live && !bench.store.history.sampled.contains(&cell.key()) {
            *running = Some(index);
            measure(bench, index, round)?;
            *running = None;
        }
    }
    let conditions = rounds::conditions(bench, round, &before, at)?;
    bench.store.append(&Record::Boot(Visit {
        configs: configs.iter().map(|config| config.name.clone()).collect(),
        line: bench.session.present.booted.line.clone(),
        boot_seconds: boot_time.as_secs_f64(),
        conditions,
    }))
}

/// Judges a configuration in its first boot, and holds every later one to the same state.
fn observe(bench: &mut Bench, config: &Config) -> Result<(), Error> {
    let own = Vec::from_iter(
        bench.live().into_iter().filter(|&index| bench.prepared.cells[index].config().name == config.name),
    );
    let Some(&first) = own.first() else { return Ok(()) };
    let session = &mut *bench.session;
    let seen: Seen =
        session.link.ask(&Ask::Observe(Box::new(bench.prepared.cells[first].job.setting.clone())))?;
    let mut findings = judge::boots::findings(config, &session.present, &session.survey);
    findings.extend(judge::settings(config, &seen));
    findings.extend(
        config.manual.as_ref().and_then(|step| bench.store.history.steps.get(step)).map(by_hand::finding),
    );
    let mut state = judge::state(config, &seen, &bench.store.header().machine);
    state.facts.extend(judge::boots::facts(&bench.request.study, config, &session.present));
    own.iter().for_each(|&index| bench.prepared.cells[index].expected = Some(seen.clone()));

    if let Some(earlier) = bench.store.history.observations.get(&config.name) {
        if let Some(reason) = findings.into_iter().find_map(Finding::into_missing) {
            return bench.withdraw(first, format!("in a later boot: {reason}"));
        }
        let changed =
            || Error::Changed(format!("`{}` ends in another state than in its first round", config.name));
        return if earlier.state == state { Ok(()) } else { Err(changed()) };
    }
    let observed = bench.prepared.conclude(&bench.request.study, config, findings, state);
    if observed.status == Status::NotApplied && config.name != bench.request.study.baseline() {
        let reason = observed.reason.as_deref().unwrap_or_default();
        (bench.listener)(Event::Note(format!("`{}` is not applied: {reason}", config.name)));
    }
    bench.store.append(&Record::Observed(observed))?;
    bench.ensure_baseline()
}

/// Takes a cell's sample, after a run to warm up unless its workload is a long one.
fn measure(bench: &mut Bench, index: usize, round: u32) -> Result<(), Error> {
    let job = bench.prepared.cells[index].job.clone();
    if job.workload.is_built()
        && let Err(fault) =
            bench.session.link.ask::<Result<Built, Fault>>(&Ask::Build(Box::new(job.clone())))?
    {
        bench.prepared.cells[index].live = false;
        return bench.record_failure(failure(&job, Some(round), fault));
    }
    if matches!(bench.session.place, Place::Here) && bench.session.steering.is_some() {
        let (config, workload) = (job.setting.config.name.clone(), Some(job.workload.name.clone()));
        if is_fatal(bench, &config, workload.clone()) {
            bench.prepared.cells[index].live = false;
            let fault = Fault::plain("the machine went down under it, twice".to_owned());
            return bench.record_failure(failure(&job, Some(round), fault));
        }
        bench.store.append(&Record::Attempt { config, workload })?;
    }
    let name = job.workload.name;
    let is_cold = bench.request.study.boots() || !bench.prepared.cells[index].worked;
    match bench.store.history.plan.as_ref().and_then(|plan| plan.warmed.get(&name)) {
        Some(true) if is_cold => drop(bench.measure(index, Some(round))?),
        Some(_) => {}
        None => {
            let start = Instant::now();
            if let Some(readings) = bench.measure(index, None)? {
                let short = start.elapsed() <= LONGEST_WARM_UP;
                replan(bench, |plan| _ = plan.warmed.insert(name, short))?;
                if !short {
                    return bench.keep(index, round, readings);
                }
            }
        }
    }
    bench.sample(index, round)
}
