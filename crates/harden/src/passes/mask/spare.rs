//! Finds the flags and registers that the added code may overwrite.
//!
//! The program's own liveness analysis assumes that a call may read any register, and that a return must keep any that
//! its function leaves alone. That would leave nothing for the state. This analysis is more exact about the few
//! locations that matter here: the status flags, `%r10`, `%r11` and the vector registers.

use iced_x86::Register::{self, R8, R9, R10, R11, RCX, RDI, RSI};

use mitigations::compiler::Family;

use super::flow::ControlFlow;
use crate::cfg::graph::BlockId;
use crate::compact::Interned;
use crate::program::effects::{Locations, NONE, STATUS, general, generals, lowest_register, vectors};
use crate::program::{
    BORROWABLE, Flow, FunctionId, InstId, Liveness, PerFunction, PerInst, Program, has_value, liveness,
    past_prefixes,
};

/// The register that holds the state wherever the program does not need it.
pub(super) const STATE: Register = R11;

const TRACKED: Locations = STATUS.union(generals(&[R10, R11])).union(vectors(0, 15));

pub(super) struct Spare {
    /// The tracked locations that are live before each instruction, and after it.
    before: Interned<InstId, Locations>,
    after: Interned<InstId, Locations>,
    /// For each function, the tracked locations that its callers may expect it to preserve.
    preserved: PerFunction<Locations>,
    others: Liveness,
}

impl Spare {
    pub fn find(flow: &ControlFlow) -> Self {
        let program = flow.program;
        let reads = Reads::new(flow);
        let step = |index: InstId, live: Locations| {
            let kills = program.effects()[index].kills;
            live & !(kills | reads.clobbered_by_call(index)) | reads.of(index)
        };
        let through = |block: BlockId, live: Locations| {
            let live = live | reads.on_leaving(block);
            flow.graph.blocks[block].insts.clone().rev().fold(live, |live, index| step(index, live))
        };
        let at_end = flow.backward(|_| true, true, through);

        let mut preserved = relied_on_by_callers(flow, |block| at_end[block]);
        preserved.iter_mut().for_each(|set| *set |= reads.global_variables);
        let (mut before, mut after) = (program.per_inst(NONE), program.per_inst(NONE));
        for (id, block) in flow.graph.blocks.iter_enumerated() {
            let (mut live, always) = (at_end[id] | reads.on_leaving(id), preserved[flow.function(id)]);
            for index in block.insts.clone().rev() {
                after[index] = live | always;
                live = step(index, live);
                before[index] = live | always;
            }
        }
        preserved.iter_mut_enumerated().for_each(|(function, set)| *set |= reads.at_return[function]);
        let [before, after] = [before, after].map(Interned::from_iter);
        Self { before, after, preserved, others: liveness(program, NONE) }
    }

    pub fn live_before(&self, index: InstId) -> Locations {
        self.before[index]
    }

    pub fn live_after(&self, index: InstId) -> Locations {
        self.after[index]
    }

    /// Whether the function may overwrite [`STATE`] wherever it has no use for that register itself.
    pub fn may_hold_state(&self, function: FunctionId) -> bool {
        !self.preserved[function].intersects(general(STATE))
    }

    /// A general register that is dead before an instruction, and is not one of `except`.
    pub fn temporary_before(&self, index: InstId, except: Locations) -> Option<Register> {
        temporary(self.before[index], self.others.before[index], except)
    }

    /// A general register that is dead after an instruction, and is not one of `except`.
    pub fn temporary_after(&self, index: InstId, except: Locations) -> Option<Register> {
        temporary(self.after[index], self.others.after[index], except)
    }
}

fn temporary(live: Locations, others: Locations, except: Locations) -> Option<Register> {
    let dead = (TRACKED & !live | !others) & BORROWABLE & !except;
    if dead.intersects(general(R10)) { Some(R10) } else { lowest_register(dead) }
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
fn relied_on_by_callers(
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

/// What instructions read of the tracked locations, with the arguments of calls and the results of returns.
struct Reads<'a> {
    flow: &'a ControlFlow<'a>,
    r10_has_value: PerInst<bool>,
    r11_has_value: PerInst<bool>,
    at_return: PerFunction<Locations>,
    global_variables: Locations,
}

impl<'a> Reads<'a> {
    fn new(flow: &'a ControlFlow<'a>) -> Self {
        let [r10_has_value, r11_has_value] =
            [R10, R11].map(|register| has_value(flow.program, register, |_| false));
        let (received, mut at_return) = (received(flow), at_returns(flow));
        at_return
            .iter_mut()
            .zip(&received)
            .for_each(|(needed, &received)| *needed |= received & vectors(4, 15));
        Self {
            flow,
            r10_has_value,
            r11_has_value,
            at_return,
            global_variables: global_variables(flow, &received),
        }
    }

    fn of(&self, index: InstId) -> Locations {
        let (program, inst) = (self.flow.program, &self.flow.program.insts[index]);
        let is_opaque = inst.is_system_call() || program.may_resume(index);
        let hidden = if is_opaque { TRACKED & !program.effects()[index].kills } else { NONE };
        (program.effects()[index].reads | hidden) & TRACKED
    }

    fn clobbered_by_call(&self, index: InstId) -> Locations {
        let inst = &self.flow.program.insts[index];
        if inst.flow.is_call() && self.flow.is_conventional[inst.function()] { STATUS } else { NONE }
    }

    /// What the code outside the function may read, if the block ends by going there.
    fn on_leaving(&self, block: BlockId) -> Locations {
        let (flow, last) = (self.flow, self.flow.last(block));
        let function = last.function();
        if !flow.is_conventional[function] {
            let ways = if last.flow == Flow::Conditional { 2 } else { usize::from(last.flow != Flow::Trap) };
            let stays = !flow.leaves(block) && flow.inner_edges(block).count() == ways;
            return if stays { NONE } else { TRACKED };
        }
        if !flow.leaves(block) {
            return NONE;
        }
        let arguments =
            if last.flow == Flow::Return { NONE } else { self.arguments(flow.graph.blocks[block].last()) };
        arguments | if last.flow.is_call() { NONE } else { self.at_return[function] }
    }

    /// The tracked registers that may hold arguments at a compiler's call or tail call.
    fn arguments(&self, index: InstId) -> Locations {
        let program: &Program = self.flow.program;
        let (inst, name) = (&program.insts[index], past_prefixes(program.text(index)).1);
        // The compilers' own helpers, such as `__morestack`, take arguments in any register.
        let is_helper =
            name.starts_with("__") || inst.target().is_some_and(|target| !program.function(target).compiled);
        // GCC calls a nested function `name.N`, and passes it the static chain.
        let is_nested =
            name.split('.').nth(1).is_some_and(|part| part.starts_with(|c: char| c.is_ascii_digit()));
        let passes_r11 = program.conventions().may_pass_r11[index] || is_helper && self.r11_has_value[index];
        // Clang's `regcall` has 16 vector arguments. It shows in a callee's name, but not in a pointer.
        let may_be_regcall = inst.flow.is_indirect() && program.source.compiler() == Some(Family::Clang);
        let written = program.conventions().written[inst.function()];
        vectors(0, if name.contains("__regcall") { 15 } else { 7 })
            | if may_be_regcall { vectors(8, 15) & written } else { NONE }
            | if is_nested || self.r10_has_value[index] { general(R10) } else { NONE }
            | if passes_r11 { general(R11) } else { NONE }
    }
}
