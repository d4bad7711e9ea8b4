//! Finds the flags and registers that the added code may overwrite.
//!
//! The program's own liveness analysis assumes that a call may read any register, and that a return must keep any that
//! its function leaves alone. That would leave nothing for the state. This analysis is more exact about the few
//! locations that matter here: the status flags, `%r10`, `%r11` and the vector registers.

mod conventions;

use iced_x86::Register::{self, R10, R11};
use mitigations::compiler::Family;

use super::flow::ControlFlow;
use crate::cfg::graph::BlockId;
use crate::compact::Interned;
use crate::program::effects::{Locations, NONE, STATUS, general, generals, lowest_register, vectors};
use crate::program::{
    BORROWABLE, Flow, FunctionId, InstId, Liveness, PerFunction, PerInst, Program, has_value, liveness,
    past_prefixes,
};
use conventions::{Needed, relied_on_by_callers};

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
        preserved.iter_mut().for_each(|set| *set |= reads.needed.everywhere);
        let (mut before, mut after) = (program.per_inst(NONE), program.per_inst(NONE));
        for (id, block) in flow.graph.blocks.iter_enumerated() {
            let (mut live, always) = (at_end[id] | reads.on_leaving(id), preserved[flow.function(id)]);
            for index in block.insts.clone().rev() {
                after[index] = live | always;
                live = step(index, live);
                before[index] = live | always;
            }
        }
        preserved.iter_mut_enumerated().for_each(|(function, set)| *set |= reads.needed.at_return[function]);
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

/// What instructions read of the tracked locations, with the arguments of calls and the results of returns.
struct Reads<'a> {
    flow: &'a ControlFlow<'a>,
    r10_has_value: PerInst<bool>,
    r11_has_value: PerInst<bool>,
    needed: Needed,
}

impl<'a> Reads<'a> {
    fn new(flow: &'a ControlFlow<'a>) -> Self {
        let [r10_has_value, r11_has_value] =
            [R10, R11].map(|register| has_value(flow.program, register, |_| false));
        Self { flow, r10_has_value, r11_has_value, needed: Needed::find(flow) }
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
        arguments | if last.flow.is_call() { NONE } else { self.needed.at_return[function] }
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
