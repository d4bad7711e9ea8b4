//! Infers what each function's callers need of the tracked locations, from its code and from theirs.

use iced_x86::Register::{R8, R9, R10, R11, RCX, RDI, RSI};
use mitigations::compiler::Family;

use super::{STATE, TRACKED};
use crate::cfg::graph::BlockId;
use crate::passes::mask::flow::ControlFlow;
use crate::program::effects::{Locations, NONE, STATUS, general, generals, vectors};
use crate::program::{FunctionId, PerFunction};

/// The tracked locations that code outside a function may need.
pub(super) struct Needed {
    /// For each function, those that are needed when it returns.
    pub at_return: PerFunction<Locations>,
    /// Those that hold global variables, and so are needed everywhere.
    pub everywhere: Locations,
}

impl Needed {
    pub fn find(flow: &ControlFlow) -> Self {
        let (received, mut at_return) = (received(flow), at_returns(flow));
        for (needed, &received) in at_return.iter_mut().zip(&received) {
            *needed |= received & vectors(4, 15);
        }
        Self { at_return, everywhere: global_variables(flow, &received) }
    }
}

/// The tracked locations that a function's calling convention may need when it returns.
///
/// Attributes such as `preserve_most` and `ms_abi` leave no trace in the assembly, except that the function saves more
/// registers. So a register counts as scratch only if the function clobbers one that those conventions would preserve.
fn by_convention(flow: &ControlFlow, function: FunctionId) -> Locations {
    if !flow.is_conventional[function] {
        return TRACKED;
    }
    let conventions = flow.program.conventions();
    let clobbered = conventions.clobbered[function];
    let results = vectors(0, 3);
    if conventions.usual[function] {
        results
    } else if clobbered.intersects(generals(&[RCX, RSI, RDI, R8, R9, R10])) {
        results | if conventions.takes_system_v_arguments[function] { NONE } else { vectors(6, 15) }
    } else {
        // GCC's only convention that preserves vector registers is that of Windows.
        let is_by_gcc = flow.program.source.compiler() == Some(Family::Gcc);
        let scratch_vectors =
            if is_by_gcc && conventions.takes_system_v_arguments[function] { vectors(4, 15) } else { NONE };
        TRACKED & !(STATUS | scratch_vectors | clobbered & general(R11))
    }
}

/// For each function, the tracked locations that may be needed when it returns.
///
/// A convention that preserves [`STATE`] matters only to callers in other files, directly or through functions that
/// preserve it too. What the callers in this file need of it is in plain sight, and [`relied_on_by_callers`] finds that.
fn at_returns(flow: &ControlFlow) -> PerFunction<Locations> {
    let by_convention: PerFunction<_> =
        flow.program.functions.keys().map(|function| by_convention(flow, function)).collect();
    let mut needed: PerFunction<_> = by_convention.iter().map(|&set| set & !general(STATE)).collect();
    let mut callees = flow.program.per_function(Vec::new());
    direct_calls(flow).for_each(|(block, callee)| callees[flow.function(block)].push(callee));
    let is_exposed = |&block: &BlockId| {
        !flow.is_conventional[flow.function(block)]
            || flow.first(block).entry && flow.graph.has_edge_from_outside(block)
    };
    let mut pending =
        Vec::from_iter(flow.graph.blocks.keys().filter(is_exposed).map(|block| flow.function(block)));
    while let Some(function) = pending.pop() {
        if std::mem::replace(&mut needed[function], by_convention[function]) != by_convention[function] {
            pending.extend(&callees[function]);
        }
    }
    needed
}

/// For each compiled function, the tracked registers that it reads as it gets them, other than the usual results. It saves
/// them in order to restore them, or they are arguments or global register variables.
fn received(flow: &ControlFlow) -> PerFunction<Locations> {
    let program = flow.program;
    let through = |block: BlockId, live: Locations| {
        let insts = flow.graph.blocks[block].insts.clone().rev().map(|index| &program.effects()[index]);
        insts.fold(live, |live, effects| {
            live & !effects.kills | effects.reads & (vectors(4, 15) | general(STATE))
        })
    };
    let (at_end, mut received) = (flow.backward(|_| true, true, through), program.per_function(NONE));
    for block in flow
        .graph
        .blocks
        .keys()
        .filter(|&block| flow.first(block).entry && flow.is_conventional[flow.function(block)])
    {
        received[flow.function(block)] |= through(block, at_end[block]);
    }
    received
}

/// The tracked registers in which GCC seems to keep global variables, since functions receive them and no convention does.
fn global_variables(flow: &ControlFlow, received: &PerFunction<Locations>) -> Locations {
    // A function of the Windows convention saves vector registers from %xmm6 up.
    let unexplained = received.iter().filter(|set| !set.intersects(vectors(6, 7)));
    let is_by_gcc = flow.program.source.compiler() == Some(Family::Gcc);
    unexplained.filter(|_| is_by_gcc).map(|&set| set & (vectors(8, 15) | general(STATE))).collect()
}

/// Each block that ends in a call or a tail call of a function in this file, with that function.
fn direct_calls<'a>(flow: &'a ControlFlow) -> impl Iterator<Item = (BlockId, FunctionId)> + 'a {
    let leaving = flow.graph.blocks.keys().filter(|&block| flow.leaves(block));
    leaving.filter_map(|block| Some((block, flow.program.insts[flow.last(block).target()?].function())))
}

/// For each function, the tracked registers that a caller in this file keeps a value in across the call. GCC does that
/// with any register that it knows the callee to leave alone.
pub(super) fn relied_on_by_callers(
    flow: &ControlFlow,
    live_after: impl Fn(BlockId) -> Locations,
) -> PerFunction<Locations> {
    let (program, conventions) = (flow.program, flow.program.conventions());
    let mut used = program.per_function(NONE);
    for (index, inst) in program.insts.iter_enumerated() {
        used[inst.function()] |= program.effects()[index].reads | program.effects()[index].writes;
    }
    let (mut callees, mut pending) = (program.per_function(Vec::new()), Vec::new());
    for (block, callee) in direct_calls(flow) {
        let caller = flow.function(block);
        callees[caller].push(callee);
        pending.push((callee, live_after(block) & used[caller] & !STATUS));
    }
    // Any indirect branch of a function may lead to any callee that the function names.
    let mut across_indirect = program.per_function(NONE);
    for block in flow.graph.blocks.keys().filter(|&block| flow.leaves(block)) {
        let last = flow.last(block);
        if last.flow.is_indirect() || last.target().is_some_and(|to| program.insts[to].thunk.is_some()) {
            across_indirect[last.function()] |= live_after(block) & used[last.function()] & !STATUS;
        }
    }
    for (caller, named) in conventions.named_callees.iter_enumerated() {
        callees[caller].extend(named);
        pending.extend(named.iter().map(|&callee| (callee, across_indirect[caller])));
    }
    let mut relied = program.per_function(NONE);
    while let Some((function, registers)) = pending.pop() {
        let new = registers & !relied[function] & !conventions.clobbered[function];
        if new != NONE {
            relied[function] |= new;
            pending.extend(callees[function].iter().map(|&callee| (callee, new)));
        }
    }
    relied
}
