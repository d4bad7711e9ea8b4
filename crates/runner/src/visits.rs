//! The rounds of a study whose configurations are slow to reach, by a boot or by hand.
//!
//! A visit enters one boot, observes its configurations and measures them. There is no pilot, which would cost a boot
//! for each: the first round judges, in the study's order. All that a visit needs to know of earlier ones is in the
//! results file, since the controller may have been rebooted too.

use std::time::{Duration, Instant};

use agent::protocol::{Built, Counters, Fault, Request as Ask, Seen};
use mitigations::boot::Line;
use rand::seq::SliceRandom;
use study::results::{Conditions, Plan, Record, Status, Visit};
use study::{Config, Span};

use crate::cells::{Bench, failure};
use crate::judge::{self, Finding};
use crate::schedule::{self, Group, Schedule};
use crate::target::Place;
use crate::{Error, Event, Loss, by_hand, pilot, rounds};

/// A run that is longer than this hides a cold start, and is too dear to repeat.
const LONGEST_WARM_UP: Duration = Duration::from_secs(30);
/// The run stops if a real machine is lost more often than this in one visit.
const MOST_LOSSES: usize = 5;

pub(crate) fn run(bench: &mut Bench, schedule: &Schedule) -> Result<(), Error> {
    let study = &bench.request.study;
    let (stages, groups) =
        (study.stages(), schedule::groups(study, &Line::of(&bench.session.survey.booted.line)));
    let parts = u32::try_from(stages.len()).unwrap_or(1);
    if bench.store.history.plan.is_none() {
        for config in study.configs.iter().filter(|config| schedule.unfit.contains(&config.name)) {
            let why = format!("its boots do not fit into {}", study.time.unwrap_or(Span(Duration::ZERO)));
            bench.prepared.drop_out(config, why);
        }
        pilot::announce(bench)?;
        let rounds = schedule.rounds.saturating_mul(parts);
        replan(bench, |plan| {
            (plan.rounds, plan.round_seconds) = (rounds, schedule.time.as_secs_f64() / f64::from(rounds))
        })?;
    }
    bench.ensure_baseline()?;

    while let Some(rounds) =
        planned_rounds(bench).filter(|&rounds| bench.store.history.closed_rounds < rounds)
    {
        let round = bench.store.history.closed_rounds + 1;
        let (stage, is_first) = ((round - 1) / (rounds / parts), (round - 1).is_multiple_of(rounds / parts));
        let stage = stages[stage as usize];
        let mut order = Vec::from_iter(
            groups
                .iter()
                .enumerate()
                .filter(|(_, group)| study.configs[group.members[0]].manual.as_deref() == stage),
        );
        if bench.live().is_empty() {
            break;
        }
        if order.iter().any(|(_, group)| !cells(bench, group).is_empty()) {
            stage.map_or(Ok(()), |instruction| by_hand::ensure_done(bench, instruction))?;
            if is_first && stage.is_some() {
                replan(bench, |_| {})?;
            }
        }
        if !is_first {
            order.shuffle(&mut rounds::random(bench, round));
        }
        for (step, &(number, group)) in order.iter().enumerate() {
            let done = (f64::from(round - 1) + step as f64 / order.len() as f64) / f64::from(rounds);
            let pace = bench.store.history.plan.as_ref().map_or(0.0, |plan| plan.round_seconds);
            let left =
                Duration::try_from_secs_f64((1.0 - done) * f64::from(rounds) * pace).unwrap_or_default();
            (bench.listener)(Event::Measuring { round, rounds, done, left });
            visit_with_retries(bench, group, round, &format!("{round}-{number}"), schedule)?;
        }
        close(bench, round, parts)?;
    }
    Ok(())
}

fn planned_rounds(bench: &Bench) -> Option<u32> {
    Some(bench.store.history.plan.as_ref()?.rounds)
}

/// Writes the plan anew, with the programs as they are known now.
fn replan(bench: &mut Bench, change: impl FnOnce(&mut Plan)) -> Result<(), Error> {
    let mut plan = bench.store.history.plan.clone().unwrap_or_default();
    (plan.programs, plan.left_out) = (bench.programs(), bench.prepared.left_out.clone());
    plan.line = bench.session.owners_line(&bench.request.study);
    change(&mut plan);
    bench.store.append(&Record::Plan(plan))
}

/// Closes a round. The first one's length, and nothing that it measured, may still change the number of rounds.
fn close(bench: &mut Bench, round: u32, parts: u32) -> Result<(), Error> {
    let (study, visits) = (&bench.request.study, bench.store.history.visits.clone());
    if round == 1 {
        let live = bench.programs();
        let lasting =
            visits.iter().filter(|visit| visit.configs.iter().any(|config| live.contains_key(config)));
        let seconds: f64 = lasting.map(|visit| visit.boot_seconds + visit.conditions.seconds).sum();
        let fit = schedule::rounds(study, seconds * f64::from(parts)).saturating_mul(parts);
        let (alone, capped) = (live.len() == 1 && study.configs.len() > 1, bench.session.steering.is_some());
        replan(bench, |plan| {
            plan.round_seconds = seconds;
            // A real machine gets no more boots than its owner agreed to.
            plan.rounds = if capped { fit.min(plan.rounds) } else { fit };
            if alone && study.rounds.is_none() {
                plan.rounds = parts;
            }
        })?;
    }
    let mut sum = Conditions { round, ..Conditions::default() };
    for part in visits.into_iter().map(|visit| visit.conditions) {
        sum = Conditions {
            seconds: sum.seconds + part.seconds,
            load: sum.load.max(part.load),
            own: sum.own + part.own,
            busy: sum.busy + part.busy,
            steal: sum.steal + part.steal,
            ..part
        };
    }
    bench.store.append(&Record::Round(sum))
}

/// The cells of a group that are still being measured.
fn cells(bench: &Bench, group: &Group) -> Vec<usize> {
    let names = Vec::from_iter(group.members.iter().map(|&member| &bench.request.study.configs[member].name));
    bench
        .live()
        .into_iter()
        .filter(|&index| names.contains(&&bench.prepared.cells[index].config().name))
        .collect()
}

/// A guest that dies is a failure at once. A real machine may have lost its power, so a workload is blamed only if it
/// is lost twice under that one.
fn visit_with_retries(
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
