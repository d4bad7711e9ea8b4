//! Runs every cell before the rounds: to warm up, to find those that fail, and to fix the number of rounds.
//! Its figures are never results.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use study::results::{Plan, Record};
use study::{MOST_ROUNDS, Study};

use crate::bench::Bench;
use crate::{Error, Event};

/// The time that a study is fitted into, unless it says otherwise.
pub const DEFAULT_TIME: Duration = Duration::from_secs(60);
/// A study that spectax sizes has at least this many rounds, however long they take.
pub const FEWEST_ROUNDS: u32 = 6;

/// A quiet pilot may have been lucky, so its word is not taken for fewer rounds than this.
const ROUNDS_IF_QUIET: u32 = 20;
const ROUNDS_IF_NOISY: u32 = 1000;
/// With nothing to compare, rounds only show that the workloads run.
const ROUNDS_ALONE: u32 = 3;
const MOST_PASSES: u32 = 8;

/// Records the verdicts, runs the pilot, and records the plan. There is none if nothing works.
pub(crate) fn pilot(bench: &mut Bench, began: Instant) -> Result<Option<Plan>, Error> {
    bench.record_prepared()?;
    let study = &bench.request.study;
    let budget = study.time.map_or(DEFAULT_TIME, |time| time.0);
    let mut values: BTreeMap<(usize, String), Vec<f64>> = BTreeMap::new();
    let mut seconds = vec![0.0; bench.prepared.cells.len()];
    let start = Instant::now();
    for pass in 1..=MOST_PASSES {
        let wanted = pass == 1 || study.rounds.is_none() && start.elapsed() / (pass - 1) * pass < budget / 12;
        let mut cells = bench.live();
        cells.retain(|&index| wanted || !bench.prepared.cells[index].worked);
        for index in cells {
            let cell = &bench.prepared.cells[index];
            if !cell.live {
                continue;
            }
            (bench.listener)(Event::Preparing(format!(
                "trying {} under {}",
                cell.job.workload.name,
                cell.config().name
            )));
            let at = Instant::now();
            let readings = bench.measure(index, None)?;
            // The first pass runs cold, so it says nothing of the noise, and little of the time.
            seconds[index] += (at.elapsed().as_secs_f64() - seconds[index]) / f64::from((pass - 1).max(1));
            for reading in readings.into_iter().flatten().filter(|_| pass > 1) {
                values.entry((index, reading.metric)).or_default().push(reading.value);
            }
        }
    }

    let live = bench.live();
    let mut plan = Plan {
        rounds: 0,
        round_seconds: live.iter().map(|&index| seconds[index]).sum(),
        programs: bench.programs(),
        left_out: bench.prepared.left_out.clone(),
        ..Plan::default()
    };
    if live.is_empty() {
        return Ok(None);
    }
    let needed =
        values.values().map(|values| stats::rounds_for(values, study.margin() / 2.0, ROUNDS_IF_NOISY)).max();
    let alone = plan.programs.len() == 1 && study.configs.len() > 1;
    let available = if study.time.is_some() { budget.saturating_sub(began.elapsed()) } else { budget };
    plan.rounds = rounds(study, available.as_secs_f64() / plan.round_seconds, needed, alone);
    bench.store.append(&Record::Plan(plan.clone()))?;
    Ok(Some(plan))
}

/// `fit` rounds fit into the time, and `needed` would tell `same` from a change. `alone` means that every
/// configuration but one has dropped out.
fn rounds(study: &Study, fit: f64, needed: Option<u32>, alone: bool) -> u32 {
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the cast saturates")]
    let fit = fit as u32;
    match (study.rounds, study.time) {
        (Some(rounds), _) => rounds,
        (None, Some(_)) => fit.clamp(2, MOST_ROUNDS),
        (None, None) if alone => ROUNDS_ALONE,
        (None, None) => needed.unwrap_or(ROUNDS_IF_NOISY).max(ROUNDS_IF_QUIET).min(fit).max(FEWEST_ROUNDS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_follow_the_study_then_the_noise_then_the_clock() {
        let free = Study::default();
        assert_eq!(rounds(&free, 500.0, Some(80), false), 80);
        assert_eq!(rounds(&free, 500.0, Some(2), false), ROUNDS_IF_QUIET);
        assert_eq!(rounds(&free, 30.9, Some(80), false), 30);
        assert_eq!(rounds(&free, 0.1, None, false), FEWEST_ROUNDS);
        assert_eq!(rounds(&Study { rounds: Some(4), ..free.clone() }, 500.0, Some(80), true), 4);
        assert_eq!(rounds(&Study { time: "1m".parse().ok(), ..free }, 500.0, Some(80), false), 500);
    }
}
