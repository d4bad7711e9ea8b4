//! The rounds of a study whose configurations are slow to reach, by a boot or by hand.
//!
//! A visit enters one boot, observes its configurations and measures them. There is no pilot, which would cost a boot
//! for each: the first round judges, in the study's order. All that a visit needs to know of earlier ones is in the
//! results file, since the controller may have been rebooted too.

mod losses;
mod visit;

use std::time::Duration;

use mitigations::boot::Line;
use rand::seq::SliceRandom;
use study::Span;
use study::results::{Plan, Record};

use self::losses::visit_with_retries;
use self::visit::cells;
use crate::bench::Bench;
use crate::schedule::{self, Schedule};
use crate::{Error, by_hand, conditions, groups, rounds};

pub(crate) fn run(bench: &mut Bench, schedule: &Schedule) -> Result<(), Error> {
    let study = &bench.request.study;
    let (stages, groups) = (study.stages(), groups::of(study, &Line::of(&bench.session.survey.booted.line)));
    let parts = u32::try_from(stages.len()).unwrap_or(1);
    if bench.store.history.plan.is_none() {
        for config in study.configs.iter().filter(|config| schedule.unfit.contains(&config.name)) {
            let why = format!("its boots do not fit into {}", study.time.unwrap_or(Span(Duration::ZERO)));
            bench.prepared.drop_out(config, why);
        }
        bench.record_prepared()?;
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
            let pace = bench.store.history.plan.as_ref().map_or(0.0, |plan| plan.round_seconds);
            bench.tell_progress((round, rounds), (step, order.len()), pace);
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
    bench
        .store
        .append(&Record::Round(conditions::sum(round, visits.into_iter().map(|visit| visit.conditions))))
}
