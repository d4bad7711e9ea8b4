//! Follows suspicion from block to block until nothing changes, and so gives each block its plan.

use std::collections::BTreeSet;

use super::block::{Plan, Planner};
use super::dispatch::Head;
use super::flow::PerBlock;
use super::homes::Home;
use super::suspicion::Facts;
use crate::cfg::graph::{BlockId, EdgeKind};
use crate::program::{Flow, PerFunction, Thunk};

/// Roughly the cycles that an update of the state in `%rsp` costs.
const UPDATE_COST: f64 = 2.0;

/// The plan of each block that is to be hardened.
///
/// A function that has no register for the state is planned both with the state in `%rsp` and with fences, and gets the
/// cheaper. Fences win where loaded values are only computed with, as in most cryptography.
pub(super) fn plans(planner: Planner) -> PerBlock<Option<Plan>> {
    let Planner { flow, homes, .. } = planner;
    let is_hardened = |block: BlockId| {
        let function = &flow.program.functions[flow.function(block)];
        !(function.exempt
            || function.own
            || matches!(flow.first(block).thunk, Some(Thunk::Trap | Thunk::Body)))
    };
    // A head that direct jumps skip needs a state on both ways.
    let mut needs_state = flow.program.per_function(false);
    for (block, head) in planner.dispatch.heads.iter_enumerated() {
        needs_state[flow.function(block)] |= matches!(head, Head::SkippedFence | Head::Check { .. });
    }
    let has_choice = |block: BlockId| {
        is_hardened(block)
            && homes.best[flow.function(block)] == Home::Stack
            && !needs_state[flow.function(block)]
    };
    let with_state = solve(planner, |block| is_hardened(block).then(|| homes.blocks[block]));
    let with_fences = solve(planner, |block| has_choice(block).then_some(Home::Fences));
    let (state_costs, fence_costs) = (costs(planner, &with_state), costs(planner, &with_fences));
    let choose = |((block, state), fences): ((BlockId, Option<Plan>), Option<Plan>)| {
        fences.filter(|_| fence_costs[flow.function(block)] < state_costs[flow.function(block)]).or(state)
    };
    with_state.into_iter_enumerated().zip(with_fences).map(choose).collect()
}

/// Plans the blocks that `home` gives a home.
///
/// The facts at a block's start only ever grow, so this ends. A block is planned again whenever they do, so its last plan
/// covers every way to it.
fn solve(planner: Planner, home: impl Fn(BlockId) -> Option<Home>) -> PerBlock<Option<Plan>> {
    let Planner { flow, homes, dispatch, .. } = planner;
    let (graph, program) = (&flow.graph, flow.program);
    let (mut plans, mut at_start) = (flow.per_block(None), flow.per_block(Facts::default()));
    let mut at_labels = program.per_function(Facts::default());
    let mut pending = BTreeSet::from_iter(graph.blocks.keys().filter(|&block| home(block).is_some()));
    for &block in &pending {
        // Other code arrives with nothing suspect, and with the state where the function's convention says.
        let is_from_other_code = |edge| !flow.is_inner(edge) && graph.edges[edge].kind != EdgeKind::Outside;
        if flow.first(block).entry || graph.incoming(block).any(is_from_other_code) {
            let enters = homes.conventions[flow.function(block)].enters;
            let stays_in_register = enters == Home::Register && home(block) != Some(Home::Stack);
            at_start[block] = Facts::on_entry(stays_in_register);
        } else if matches!(dispatch.heads[block], Head::Check { .. }) {
            at_start[block] = Facts {
                speculative: true,
                stack_is_stale: home(block) != Some(Home::Stack),
                ..Facts::default()
            };
        }
    }
    while let Some(block) = pending.pop_first() {
        let Some(own) = home(block) else { continue };
        let facts = if dispatch.heads[block] == Head::Fence { Facts::default() } else { at_start[block] };
        let (plan, function) = (planner.plan(block, own, facts), flow.function(block));

        let mut successors = Vec::from_iter(flow.inner_edges(block).map(|edge| graph.edges[edge].to));
        if flow.last(block).flow == Flow::IndirectJump
            && at_labels[function].join(plan.after) != at_labels[function]
        {
            at_labels[function] = at_labels[function].join(plan.after);
            let labels = program.functions[function].taken.iter().map(|&label| graph.block_of(label));
            successors.extend(labels.filter(|&label| matches!(dispatch.heads[label], Head::Check { .. })));
        }
        for next in successors {
            let mut arriving = plan.after;
            // Wherever the state comes from, it is in the stack pointer once a block with that home starts.
            arriving.stack_is_stale &= home(next) != Some(Home::Stack);
            if at_start[next].join(arriving) != at_start[next] {
                at_start[next] = at_start[next].join(arriving);
                pending.insert(next);
            }
        }
        plans[block] = Some(plan);
    }
    plans
}

/// The cycles that the plans add to one call of each function.
fn costs(planner: Planner, plans: &PerBlock<Option<Plan>>) -> PerFunction<f64> {
    let flow = planner.flow;
    let mut costs = flow.program.per_function(0.0);
    for (block, plan) in plans.iter_enumerated() {
        let Some(plan) = plan else { continue };
        let inserted: f64 = plan.code.iter().map(|(_, code)| code.cost()).sum();
        let update = if plan.update.is_some() { UPDATE_COST } else { 0.0 };
        costs[flow.function(block)] += flow.frequencies.blocks[block] * (inserted + update);
    }
    costs
}
