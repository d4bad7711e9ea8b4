//! The rounds. Each holds every cell once; a workload's configurations run back to back, in random order, so
//! that a drifting machine treats them alike.

use std::time::{Duration, Instant};

use agent::protocol::{Counters, Request as Ask};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use study::results::{Conditions, Plan, Record};

use crate::cells::Bench;
use crate::{Error, Event};

pub(crate) fn run(bench: &mut Bench, plan: &Plan) -> Result<(), Error> {
    let (first, start) = (bench.store.history.closed_rounds + 1, Instant::now());
    for round in first..=plan.rounds {
        let order = order(bench, round);
        if order.is_empty() {
            break;
        }
        // The pilot's estimate counts as one round, so that the first real ones do not make it jump.
        let pace = (plan.round_seconds + start.elapsed().as_secs_f64()) / f64::from(round - first + 1);
        let (before, at) = (bench.session.link.ask::<Counters>(&Ask::Counters)?, Instant::now());
        for (step, &index) in order.iter().enumerate() {
            let done = f64::from(round - 1) + step as f64 / order.len() as f64;
            let left =
                Duration::try_from_secs_f64((f64::from(plan.rounds) - done) * pace).unwrap_or_default();
            (bench.listener)(Event::Measuring {
                round,
                rounds: plan.rounds,
                done: done / f64::from(plan.rounds),
                left,
            });
            bench.sample(index, round)?;
        }
        let conditions = conditions(bench, round, &before, at)?;
        bench.store.append(&Record::Round(conditions))?;
    }
    Ok(())
}

/// What has happened on the machine since the counters read `before`, `at` that time.
pub(crate) fn conditions(
    bench: &mut Bench,
    round: u32,
    before: &Counters,
    at: Instant,
) -> Result<Conditions, Error> {
    let after: Counters = bench.session.link.ask(&Ask::Counters)?;
    // The counters tick in hundredths of a second.
    let since = |now: f64, then: f64| ((now - then).max(0.0) * 100.0).round() / 100.0;
    Ok(Conditions {
        round,
        seconds: at.elapsed().as_secs_f64(),
        own: since(after.own, before.own),
        busy: since(after.busy, before.busy),
        steal: since(after.steal, before.steal),
        governor: after.governor,
        turbo: after.turbo,
        load: after.load,
    })
}

/// It depends on the seed and the round alone, so a resumed run goes on as the first would have.
pub(crate) fn random(bench: &Bench, round: u32) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(bench.store.header().seed.into());
    rng.set_stream(round.into());
    rng
}

pub(crate) fn order(bench: &Bench, round: u32) -> Vec<usize> {
    let mut order = bench.live();
    order.shuffle(&mut random(bench, round));
    let workloads = &bench.request.study.workloads;
    order.sort_by_cached_key(|&index| {
        workloads.iter().position(|workload| workload.name == bench.prepared.cells[index].job.workload.name)
    });
    order
}
