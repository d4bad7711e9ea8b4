//! Does work ahead of a conditional branch, so that the fence after it serves more.
//!
//! Each branch costs a fence, but a conditional move costs none, since no CPU guesses it. `merge` uses that to
//! make two branches one, and `hoist` to let a load share its branch's fence. Neither lets an address or a branch
//! depend on anything that did not decide a branch before.

mod condition;
mod detour;
pub(crate) mod hoist;
pub(crate) mod merge;
mod path;
mod prelude;
mod replay;
mod trace;

use std::collections::BTreeSet;

use iced_x86::Register;
use mitigations::policy::Policy;

use super::doubt::{self, Step};
use super::frequency::{Frequencies, estimate};
use super::graph::{Graph, Way};
use super::mobility::fenced_functions;
use crate::program::effects::{Locations, RSP, general};
use crate::program::{Flow, Liveness, Program, liveness};
use crate::text::Kind;

struct Facts<'a> {
    program: &'a Program<'a>,
    graph: Graph,
    frequencies: Frequencies,
    steps: Vec<Step>,
    live: Liveness,
    /// The functions in which nothing may move.
    left_alone: BTreeSet<usize>,
}

impl<'a> Facts<'a> {
    fn of(program: &'a Program<'a>, policy: &Policy) -> Self {
        let graph = Graph::of(program);
        Self {
            program,
            frequencies: estimate(program, &graph),
            steps: doubt::steps(program, policy),
            live: liveness(program, 0),
            left_alone: &fenced_functions(program) | &catching_faults(program),
            graph,
        }
    }

    /// The two edges out of a block, the likelier first, if it ends with a compiler's conditional jump that
    /// stays inside its function.
    fn ways(&self, block: usize) -> Option<[usize; 2]> {
        let (program, index) = (self.program, self.graph.blocks[block].last());
        let inst = &program.insts[index];
        let mut ways: [usize; 2] = self.graph.blocks[block].outgoing[..].try_into().ok()?;
        ways.sort_by(|&a, &b| self.chance(b).total_cmp(&self.chance(a)));
        let inside = |&edge: &usize| {
            let next = &program.insts[self.start(edge)];
            !next.entry && next.function == inst.function
        };
        let plain = inst.flow == Flow::Conditional
            && inst.code.is_jcc_short_or_near()
            && program.is_compiled(index)
            && !(program.function(index).exempt || inst.recorded || inst.spelled)
            && program.source.contexts[inst.last].intel.is_none();
        (plain && ways.iter().all(inside) && !self.left_alone.contains(&inst.function)).then_some(ways)
    }

    /// Whether the fences that a block needs anyway can settle `registers` by its end.
    fn is_settled(&self, block: usize, registers: Locations) -> bool {
        let block = &self.graph.blocks[block];
        let doubt = block.incoming.iter().fold(0, |doubt, &edge| doubt | self.graph.edges[edge].adds);
        let fences = |more: Locations| {
            let mut last = self.steps[block.last()];
            last.exposes |= more;
            let body = self.steps[block.insts.start..block.last()].iter().copied();
            doubt::fewest_fences(body.chain([last]), doubt).0
        };
        fences(registers) == fences(0)
    }

    /// The branch that an edge leaves from.
    fn branch(&self, edge: usize) -> usize {
        self.graph.blocks[self.graph.edges[edge].from].last()
    }

    /// The instruction that an edge leads to.
    fn start(&self, edge: usize) -> usize {
        self.graph.blocks[self.graph.edges[edge].to].insts.start
    }

    fn is_taken(&self, edge: usize) -> bool {
        self.graph.edges[edge].way == Way::Jump
    }

    /// How likely an edge's branch is to go along it.
    fn chance(&self, edge: usize) -> f64 {
        self.frequencies.edges[edge]
            / self.frequencies.blocks[self.graph.edges[edge].from].max(f64::MIN_POSITIVE)
    }
}

/// The registers that may stand for the stack frame at an instruction.
fn frame_registers(program: &Program, index: usize) -> Locations {
    let on_rsp = program.source.contexts[program.insts[index].first].frame_on_rsp;
    RSP | if on_rsp { 0 } else { general(Register::RBP) }
}

/// The functions with GCC's ranges for exceptions. Under `-fnon-call-exceptions` a load may throw, and then
/// both its range and the registers at that point matter.
fn catching_faults(program: &Program) -> BTreeSet<usize> {
    let source = program.source;
    let starts_range = |statement: usize| {
        source.statements[statement].kind == Kind::Label && source.words(statement).0.starts_with(".LEHB")
    };
    let in_range = |first: usize| {
        (0..first)
            .rev()
            .take_while(|&before| source.statements[before].kind != Kind::Instruction)
            .any(starts_range)
    };
    program.insts.iter().filter(|inst| in_range(inst.first)).map(|inst| inst.function).collect()
}
