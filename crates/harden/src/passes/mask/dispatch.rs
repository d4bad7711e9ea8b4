//! Decides what happens at a label that is reached indirectly, such as a case of a jump table or a landing pad.
//!
//! A mispredicted indirect jump arrives at one label when its target is another. So each label compares the target with
//! its own address, and poisons the state if they differ. That is safe only if every way to the label provides the
//! target. All other labels get a fence.

use std::collections::BTreeSet;

use iced_x86::Register;

use super::flow::{ControlFlow, PerBlock};
use super::homes::{Home, Homes};
use super::spare::{STATE, Spare};
use crate::cfg::graph::{BlockId, EdgeId, EdgeKind};
use crate::edit::Edits;
use crate::program::InstId;
use crate::program::effects::{NONE, STATUS, general};

/// How a function's indirect jumps hand their target to its labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Handover {
    /// The jump goes through the state's register, which holds the target if the state is clean and stays all ones if it
    /// is poisoned. Subtracting the label's address gives a clean state again.
    InState,
    /// The jump goes through this register, and the state is in the stack pointer.
    In(Register),
}

impl Handover {
    /// Where the state is at the jump, and after the label's check.
    pub fn home(self) -> Home {
        if self == Self::InState { Home::Register } else { Home::Stack }
    }
}

/// What a block needs at its start, because of the ways to it that are not direct jumps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Head {
    Nothing,
    /// A fence, which direct jumps pass too.
    Fence,
    /// A fence that direct jumps skip.
    SkippedFence,
    /// A comparison of the target with the label's address, which goes into `temporary`. Direct jumps skip it.
    Check {
        handover: Handover,
        temporary: Register,
    },
}

pub(super) struct Dispatch {
    /// For each block that ends in an indirect jump, what the labels that it may reach expect, if any has a check.
    pub handovers: PerBlock<Option<Handover>>,
    pub heads: PerBlock<Head>,
    /// The blocks that are slots of a table of jumps, and so have no room for masks.
    pub is_slot: PerBlock<bool>,
}

/// Indirect jumps, and the labels that they alone may reach.
struct Group {
    jumps: Vec<BlockId>,
    labels: Vec<BlockId>,
}

impl Dispatch {
    pub fn choose(edits: &Edits, flow: &ControlFlow, spare: &Spare, homes: &Homes) -> Self {
        let graph = &flow.graph;
        let head = |block: BlockId| {
            let is_jumped_to = graph.incoming(block).any(|edge| graph.edges[edge].kind == EdgeKind::Jump);
            match graph.has_edge_from_outside(block) && !is_plain_entry(flow, block)
                || flow.follows_trap(block)
            {
                true if is_jumped_to && can_skip_head(flow, homes, block) => Head::SkippedFence,
                true => Head::Fence,
                false => Head::Nothing,
            }
        };
        let mut dispatch = Self {
            handovers: flow.per_block(None),
            heads: graph.blocks.keys().map(head).collect(),
            is_slot: flow.slots(),
        };
        for Group { jumps, labels } in groups(flow, &dispatch.is_slot) {
            let target = common_target(flow, &jumps);
            let Some(handover) = handover(flow, spare, homes, &jumps, target) else { continue };
            let mut has_check = false;
            for block in labels.into_iter().filter(|&block| can_check(edits, flow, spare, homes, block)) {
                let start = graph.blocks[block].insts.start;
                let temporary = match handover {
                    // On the right path the old target equals the label's address, so loading that changes nothing.
                    Handover::InState => target.or_else(|| spare.temporary_before(start, general(STATE))),
                    Handover::In(register) => spare.temporary_before(start, general(register)),
                };
                if let Some(temporary) = temporary {
                    (dispatch.heads[block], has_check) = (Head::Check { handover, temporary }, true);
                }
            }
            jumps.iter().for_each(|&jump| dispatch.handovers[jump] = has_check.then_some(handover));
        }
        dispatch
    }
}

/// Whether a block is an entry, and not also a label that its function may reach by an indirect jump, or by a push and
/// a return. In hand-written code, a label in the middle of a function can be both.
fn is_plain_entry(flow: &ControlFlow, block: BlockId) -> bool {
    let (first, function) = (flow.first(block), flow.function(block));
    let before = flow.graph.blocks[block].insts.start.checked_sub(1);
    let is_in_middle = before.is_some_and(|before| flow.program.insts[before].function() == function);
    first.entry && !(first.taken && is_in_middle)
}

/// Each table of jumps is a group. The other indirect jumps of a function form one with its other labels.
fn groups(flow: &ControlFlow, is_slot: &PerBlock<bool>) -> Vec<Group> {
    let blocks = |insts: &[InstId]| Vec::from_iter(insts.iter().map(|&index| flow.graph.block_of(index)));
    let mut groups = Vec::from_iter(
        flow.slot_sets.iter().map(|set| Group { jumps: blocks(&set.jumps), labels: blocks(&set.slots) }),
    );
    let into_slots = BTreeSet::from_iter(groups.iter().flat_map(|group| group.jumps.clone()));
    for (function, jumps) in flow.program.functions.iter().zip(&flow.indirect_jumps) {
        let jumps = Vec::from_iter(jumps.iter().copied().filter(|jump| !into_slots.contains(jump)));
        let labels = Vec::from_iter(blocks(&function.taken).into_iter().filter(|&label| !is_slot[label]));
        groups.push(Group { jumps, labels });
    }
    groups.retain(|group| !group.jumps.is_empty() && !group.labels.is_empty());
    groups
}

/// Whether all the direct jumps to a block can be sent past some code at its start.
fn can_skip_head(flow: &ControlFlow, homes: &Homes, block: BlockId) -> bool {
    let function = flow.function(block);
    let can_be_sent = |edge: EdgeId| {
        let jump = flow.graph.blocks[flow.graph.edges[edge].from].last();
        flow.graph.edges[edge].kind != EdgeKind::Jump
            || flow.program.is_compiled(jump) && !flow.program.insts[jump].recorded
    };
    flow.is_conventional[function]
        && homes.best[function] != Home::Fences
        && flow.program.is_compiled(flow.graph.blocks[block].insts.start)
        && !(flow.first(block).recorded || flow.follows_trap(block))
        && flow.graph.incoming(block).all(can_be_sent)
}

/// Whether only its own function's indirect jumps, and direct jumps that can skip a check, lead to a block.
fn can_check(edits: &Edits, flow: &ControlFlow, spare: &Spare, homes: &Homes, block: BlockId) -> bool {
    let (start, first) = (flow.graph.blocks[block].insts.start, flow.first(block));
    can_skip_head(flow, homes, block)
        && !(first.escapes || first.obscure)
        && edits.has_one_address(start)
        && !spare.live_before(start).intersects(STATUS)
}

/// The register that all of `jumps` go through, if there is one.
fn common_target(flow: &ControlFlow, jumps: &[BlockId]) -> Option<Register> {
    let register = |&block: &BlockId| flow.last(block).code.op0_register();
    let first = register(&jumps[0]);
    (first != Register::None && jumps.iter().all(|jump| register(jump) == first)).then_some(first)
}

fn handover(
    flow: &ControlFlow,
    spare: &Spare,
    homes: &Homes,
    jumps: &[BlockId],
    target: Option<Register>,
) -> Option<Handover> {
    let function = flow.function(jumps[0]);
    let jumps = jumps.iter().map(|&block| flow.graph.blocks[block].last());
    if jumps
        .clone()
        .any(|jump| flow.program.insts[jump].recorded || spare.live_after(jump).intersects(STATUS))
    {
        return None;
    }
    let needs_register = |jump| spare.live_before(jump).intersects(general(STATE));
    if homes.best[function] == Home::Register && !jumps.clone().any(needs_register) {
        return Some(Handover::InState);
    }
    // Otherwise each jump first copies its target into a register that is dead after all of them.
    let mut rejected = NONE;
    let dead_after_all = || loop {
        let register = spare.temporary_after(jumps.clone().next()?, rejected)?;
        if jumps.clone().all(|jump| spare.temporary_after(jump, !general(register)).is_some()) {
            return Some(register);
        }
        rejected |= general(register);
    };
    target.or_else(dead_after_all).map(Handover::In)
}
