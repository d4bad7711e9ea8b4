//! The rounds. Each holds every cell once; a workload's configurations run back to back, in random order, so
//! that a drifting machine treats them alike.

use std::time::Instant;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use study::results::{Plan, Record};

use crate::Error;
use crate::bench::Bench;
use crate::conditions::Meter;

pub(crate) fn run(bench: &mut Bench, plan: &Plan) -> Result<(), Error> {
    let (first, start) = (bench.store.history.closed_rounds + 1, Instant::now());
    for round in first..=plan.rounds {
        let order = order(bench, round);
        if order.is_empty() {
            break;
        }
        // The pilot's estimate counts as one round, so that the first real ones do not make it jump.
        let pace = (plan.round_seconds + start.elapsed().as_secs_f64()) / f64::from(round - first + 1);
        let meter = Meter::start(bench.session)?;
        for (step, &index) in order.iter().enumerate() {
            bench.tell_progress((round, plan.rounds), (step, order.len()), pace);
            bench.sample(index, round)?;
        }
        let conditions = meter.stop(bench.session, round)?;
        bench.store.append(&Record::Round(conditions))?;
    }
    Ok(())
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
