//! Decides where each block keeps the state, and in which place functions hand it to each other.

use super::flow::{ControlFlow, PerBlock};
use super::spare::{STATE, Spare};
use crate::cfg::graph::{BlockId, EdgeKind};
use crate::cfg::taint::functions_switching_stacks;
use crate::program::effects::{RSP, STATUS, general};
use crate::program::{Flow, FunctionId, PerFunction};

/// Where the state is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    /// In `%r11`: zero if it is clean, and all ones if it is poisoned. This is the fastest.
    Register,
    /// In `%rsp`, whose top bits are set if it is poisoned. Unhardened code keeps this intact, so it is how the state
    /// passes between files. But every access to the stack then waits for the branches before it.
    Stack,
    /// Nowhere. Branches get no update, and a fence stands in for each mask.
    Fences,
}

/// The places in which a function gets the state from its callers, and gives it back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Convention {
    pub enters: Home,
    pub returns: Home,
}

/// What any caller may assume, even an unhardened one.
const PUBLIC: Convention = Convention { enters: Home::Stack, returns: Home::Stack };

pub(super) struct Homes {
    /// The best home that each function can use, in the blocks that allow it.
    pub best: PerFunction<Home>,
    pub conventions: PerFunction<Convention>,
    pub blocks: PerBlock<Home>,
}

impl Homes {
    /// With `private_conventions`, a function that only this file calls may get and return the state in the register.
    pub fn choose(flow: &ControlFlow, spare: &Spare, private_conventions: bool) -> Self {
        let best = best_homes(flow, spare);
        let conventions = if private_conventions {
            conventions(flow, spare, &best)
        } else {
            flow.program.per_function(PUBLIC)
        };
        let mut homes = Self { best, conventions, blocks: PerBlock::new() };
        homes.blocks = flow.graph.blocks.keys().map(|block| homes.for_block(flow, spare, block)).collect();
        homes.join_across_live_flags(flow, spare);
        // A slot has room to move the state only once, so it takes the home of its case.
        for slot in flow.slots().iter_enumerated().filter(|(_, is_slot)| **is_slot).map(|(slot, _)| slot) {
            if flow.inner_edges(slot).any(|edge| homes.blocks[flow.graph.edges[edge].to] == Home::Stack) {
                homes.blocks[slot] = Home::Stack;
            }
        }
        homes
    }

    /// The convention of the function that a block ends by calling.
    pub fn callee(&self, flow: &ControlFlow, block: BlockId) -> Convention {
        flow.callee(block).map_or(PUBLIC, |callee| self.conventions[callee])
    }

    /// Where the state must be when a block [leaves](ControlFlow::leaves) its function.
    pub fn on_leaving(&self, flow: &ControlFlow, block: BlockId) -> Home {
        match flow.last(block).flow {
            Flow::Return => self.conventions[flow.function(block)].returns,
            _ => self.callee(flow, block).enters,
        }
    }

    fn for_block(&self, flow: &ControlFlow, spare: &Spare, block: BlockId) -> Home {
        let best = self.best[flow.function(block)];
        if best != Home::Register {
            return best;
        }
        let uses_register = flow.graph.blocks[block].insts.clone().any(|index| {
            let touched =
                spare.live_before(index) | spare.live_after(index) | flow.program.effects()[index].writes;
            touched.intersects(general(STATE))
        });
        // Between two calls, it does not pay to fetch the state from the stack pointer and put it back.
        let arrives_in_stack = flow.graph.incoming(block).all(|edge| match flow.graph.edges[edge] {
            _ if !flow.is_inner(edge) => {
                flow.first(block).entry && self.conventions[flow.function(block)].enters == Home::Stack
            }
            edge => {
                flow.last(edge.from).flow.is_call() && self.callee(flow, edge.from).returns == Home::Stack
            }
        });
        let passes_through =
            arrives_in_stack && flow.leaves(block) && self.on_leaving(flow, block) == Home::Stack;
        if uses_register || passes_through { Home::Stack } else { Home::Register }
    }

    /// Moving the state overwrites the flags. So where they are live on an edge, both its ends use the stack pointer if
    /// either does.
    fn join_across_live_flags(&mut self, flow: &ControlFlow, spare: &Spare) {
        let graph = &flow.graph;
        let mut pending =
            Vec::from_iter(graph.blocks.keys().filter(|&block| self.blocks[block] == Home::Stack));
        while let Some(block) = pending.pop() {
            for edge in graph.incoming(block).chain(graph.outgoing(block)).filter(|&edge| flow.is_inner(edge))
            {
                let edge = graph.edges[edge];
                let other = if edge.from == block { edge.to } else { edge.from };
                let has_live_flags = spare.live_before(graph.blocks[edge.to].insts.start).intersects(STATUS);
                if has_live_flags && self.blocks[other] == Home::Register {
                    self.blocks[other] = Home::Stack;
                    pending.push(other);
                }
            }
        }
    }
}

fn best_homes(flow: &ControlFlow, spare: &Spare) -> PerFunction<Home> {
    let program = flow.program;
    let switching = functions_switching_stacks(program);
    let best = |function: FunctionId| match flow.is_conventional[function] && spare.may_hold_state(function) {
        _ if switching[function] && !flow.is_conventional[function] => Home::Fences,
        true => Home::Register,
        false => Home::Stack,
    };
    let mut homes: PerFunction<Home> = program.functions.keys().map(best).collect();
    for (index, inst) in program.insts.iter_enumerated() {
        let home = &mut homes[inst.function()];
        // `loop`, `jrcxz` and `xbegin` leave no flags to update the state by, and a recorded jump must stay as it is.
        let has_no_update = inst.flow == Flow::Conditional
            && (!inst.code.is_jcc_short_or_near() || inst.recorded || inst.spelled);
        // Code by hand may keep any number in %rsp, which could look poisoned.
        let computes_in_stack_pointer = !program.is_compiled(index)
            && program.effects()[index].writes.intersects(RSP)
            && !inst.steps_stack();
        // A tracer's call comes before the code that would fetch the state.
        let is_traced = inst.entry
            && index.until(program.past_preamble(index)).any(|at| program.insts[at].flow.is_call());
        if has_no_update || computes_in_stack_pointer || program.may_divert(index) {
            *home = Home::Fences;
        } else if is_traced && *home == Home::Register {
            *home = Home::Stack;
        }
    }
    homes
}

fn conventions(flow: &ControlFlow, spare: &Spare, best: &PerFunction<Home>) -> PerFunction<Convention> {
    let (program, graph) = (flow.program, &flow.graph);
    let mut conventions: PerFunction<_> = best
        .iter()
        .map(|&home| if home == Home::Register { Convention { enters: home, returns: home } } else { PUBLIC })
        .collect();
    let mut tail_calls = program.per_function(Vec::new());
    for block in graph.blocks.keys() {
        let (function, last) = (flow.function(block), flow.last(block));
        let needs_register = |index| spare.live_before(index).intersects(general(STATE));
        if flow.first(block).entry
            && (graph.has_edge_from_outside(block) || needs_register(graph.blocks[block].insts.start))
        {
            conventions[function] = PUBLIC;
        }
        let is_tail_call = flow.leaves(block) && !last.flow.is_call() && last.flow != Flow::Return;
        if let Some(callee) =
            last.target().filter(|_| flow.edge(block, EdgeKind::Jump).is_none_or(|edge| !flow.is_inner(edge)))
        {
            let callee = program.insts[callee].function();
            if best[function] != Home::Register
                || flow.callee(block).is_none()
                || needs_register(graph.blocks[block].last())
            {
                conventions[callee] = PUBLIC;
            }
        }
        match flow.callee(block).filter(|_| is_tail_call) {
            Some(callee) => {
                tail_calls[function].push(callee);
                tail_calls[callee].push(function);
            }
            None if is_tail_call => conventions[function].returns = Home::Stack,
            None => {}
        }
    }
    // A function that is tail-called returns for its caller, so the two must agree.
    let mut pending =
        Vec::from_iter(conventions.keys().filter(|&function| conventions[function].returns == Home::Stack));
    while let Some(function) = pending.pop() {
        for &other in &tail_calls[function] {
            if std::mem::replace(&mut conventions[other].returns, Home::Stack) != Home::Stack {
                pending.push(other);
            }
        }
    }
    conventions
}
