//! Runs the first loads after a conditional branch ahead of it, so that the branch's fence settles them too.
//!
//! With both `lvi` and `branch`, a load that follows a branch has a fence on either side. Here its address is
//! chosen by a conditional move instead, which no CPU guesses: the load's own if the branch will go its way,
//! and otherwise the top of the stack.
//!
//! ```text
//! je other                lea 8(%rdi), %rax
//! lfence                  cmove %rsp, %rax
//! mov 8(%rdi), %rax   ->  mov (%rax), %rax
//! lfence                  je other
//!                         lfence
//! ```
//!
//! So the program's memory sees the same accesses in the same order, and an observer learns nothing but the
//! way that the branch goes.

mod lead;
mod prelude;
mod trace;

use std::collections::BTreeSet;

use iced_x86::Register;
use mitigations::policy::Policy;

use super::doubt::{self, Step};
use super::frequency::estimate;
use super::graph::{Graph, Way};
use super::mobility::{Access, accesses, fenced_functions};
use crate::Error;
use crate::edit::Edits;
use crate::program::effects::{Locations, RSP, general};
use crate::program::{Flow, Liveness, Program, liveness};
use crate::text::Kind;
use prelude::Prelude;
use trace::Trace;

/// A load delays the other way's fence by about a quarter of what it saves its own.
const LEAST_CHANCE: f64 = 0.2;

struct Facts<'a> {
    program: &'a Program<'a>,
    graph: Graph,
    /// With the loads that have moved so far taken out.
    steps: Vec<Step>,
    accesses: Vec<Access>,
    live: Liveness,
}

pub(crate) fn above_branches<'a>(program: &'a Program<'a>, policy: &Policy) -> Result<Edits<'a>, Error> {
    let graph = Graph::of(program);
    let frequencies = estimate(program, &graph);
    let mut facts = Facts {
        program,
        steps: doubt::steps(program, policy),
        accesses: accesses(program, &graph),
        live: liveness(program, 0),
        graph,
    };
    let left_alone = &fenced_functions(program) | &catching_faults(program);
    let (mut edits, mut ways_in) = (Edits::new(program), lead::WaysIn::count(program));
    for block in 0..facts.graph.blocks.len() {
        let branch = facts.graph.blocks[block].last();
        if !is_plain_branch(program, branch) || left_alone.contains(&program.insts[branch].function) {
            continue;
        }
        let mut edges = facts.graph.blocks[block].outgoing.clone();
        edges.sort_by(|&a, &b| frequencies.edges[b].total_cmp(&frequencies.edges[a]));
        edges.retain(|&edge| frequencies.edges[edge] >= LEAST_CHANCE * frequencies.blocks[block]);
        let found = edges.iter().filter_map(|&edge| Trace::find(&facts, edge));
        let traces: Vec<Trace> = found.filter(|trace| facts.is_settled(block, trace.inputs())).collect();
        // Both ways if there are registers for that, or else one.
        let mut choices = traces.chunks(2).chain(traces.chunks(1));
        let Some((traces, prelude)) =
            choices.find_map(|traces| Some((traces, Prelude::write(&facts, &edits, block, traces)?)))
        else {
            continue;
        };
        edits.before(branch, &prelude.text);
        for (trace, holders) in traces.iter().zip(&prelude.holders) {
            lead::rewrite(&mut edits, &mut ways_in, branch, trace, holders);
            for load in trace.loads.iter().filter(|_| trace.private) {
                facts.steps[load.index] = facts.steps[load.index].without_load();
            }
        }
    }
    ways_in.remove_unreached(&mut edits);
    Ok(edits)
}

impl Facts<'_> {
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

    fn is_taken(&self, edge: usize) -> bool {
        self.graph.edges[edge].way == Way::Jump
    }
}

/// The registers that may stand for the stack frame at an instruction.
fn frame_registers(program: &Program, index: usize) -> Locations {
    let on_rsp = program.source.contexts[program.insts[index].first].frame_on_rsp;
    RSP | if on_rsp { 0 } else { general(Register::RBP) }
}

/// Whether it is a compiler's conditional jump, with both its ways inside its function.
fn is_plain_branch(program: &Program, index: usize) -> bool {
    let inst = &program.insts[index];
    let inside = |next: usize| !program.insts[next].entry && program.insts[next].function == inst.function;
    inst.flow == Flow::Conditional
        && inst.code.is_jcc_short_or_near()
        && program.is_compiled(index)
        && !(program.function(index).exempt || inst.recorded || inst.spelled)
        && program.source.contexts[inst.last].intel.is_none()
        && inst.target.is_some_and(inside)
        && inst.falls
        && inside(index + 1)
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
