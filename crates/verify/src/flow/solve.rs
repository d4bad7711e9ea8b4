//! Works out what is in doubt at the start of each block.

use std::collections::BTreeSet;

use iced_x86::Mnemonic;

use super::graph::{Graph, Passage};
use super::trails::{State, Trail, Trails};
use super::{Doubt, GUESSED, MOVED};
use crate::Cause;
use crate::effect::{EVERYWHERE, Effect, Effects, RSP, places};
use crate::program::{Decoded, Flow, Index, Program};

const OPEN: Doubt = EVERYWHERE & !RSP | GUESSED;

/// What is known at the start of a block.
#[derive(Clone, Default)]
struct Entry {
    reached: bool,
    doubt: Doubt,
    /// The position of the latest of its arrivals.
    latest: Option<u32>,
}

/// A part of the doubt at the start of a block, with the trail by which it first came.
struct Arrival {
    part: Doubt,
    trail: Trail,
    earlier: Option<u32>,
}

pub(super) struct Solver<'a> {
    program: &'a Program<'a>,
    graph: &'a Graph,
    entries: Vec<Entry>,
    arrivals: Vec<Arrival>,
    pending: BTreeSet<usize>,
    state: State,
    trails: Trails,
    effects: Effects,
}

impl<'a> Solver<'a> {
    pub fn new(program: &'a Program, graph: &'a Graph) -> Self {
        Self {
            program,
            graph,
            entries: vec![Entry::default(); graph.blocks.len()],
            arrivals: Vec::new(),
            pending: BTreeSet::new(),
            state: State::new(),
            trails: Trails::default(),
            effects: Effects::new(),
        }
    }

    pub fn solve(&mut self) {
        let Program { functions, indirect, code, .. } = self.program;
        for function in functions.0.iter().filter(|function| function.global || function.taken) {
            let doubt = if function.exported || function.taken {
                OPEN
            } else {
                self.open_within_link(function.start)
            };
            self.seed(function.start, doubt, Cause::OpenEntry);
        }
        indirect.entries.iter().for_each(|&entry| self.seed(entry, OPEN, Cause::OpenEntry));
        indirect.landing_pads.iter().for_each(|&pad| self.seed(pad, GUESSED, Cause::IndirectLabel));
        self.spread();

        for block in self.unreached_from_the_top() {
            let range = self.graph.blocks[block].clone();
            if self.entries[block].reached || range.is_empty() || code[range.start].is_padding() {
                continue;
            }
            let is_function =
                functions.holding(range.start).map(|number| &functions.0[number]).is_none_or(|function| {
                    function.end.is_none()
                        || code.first_from(function.start, Decoded::is_padding) == Some(range.start)
                });
            if is_function {
                self.seed(range.start, self.open_within_link(range.start), Cause::OpenEntry);
            } else {
                self.seed(range.start, OPEN | RSP, Cause::UnknownEntry);
            }
            self.spread();
        }
    }

    /// Shows `observe` each instruction with the final state before it.
    pub fn replay(mut self, mut observe: impl FnMut(Index, &Effect, &State)) -> Trails {
        (0..self.graph.blocks.len()).for_each(|block| self.run(block, &mut observe));
        self.trails
    }

    /// The state at an entry that only code of the same link can reach. A retpoline's target is checked at
    /// each place that enters it, and so is settled here.
    fn open_within_link(&self, entry: Index) -> Doubt {
        OPEN & !self.retpoline_target(entry)
    }

    fn retpoline_target(&self, entry: Index) -> Doubt {
        self.program.idioms.retpoline(entry).map_or(0, places)
    }

    fn seed(&mut self, index: Index, doubt: Doubt, cause: Cause) {
        self.state.inherit([(doubt, self.trails.add(index, cause, None))]);
        self.pass(self.graph.block_of(index), doubt);
    }

    /// Adds what is in doubt of `among` to the start of `block`.
    fn pass(&mut self, block: usize, among: Doubt) {
        let entry = &mut self.entries[block];
        let new = self.state.doubt & among & !entry.doubt;
        if new != 0 || !entry.reached {
            entry.reached = true;
            entry.doubt |= new;
            for (part, trail) in self.state.parts(new) {
                let earlier = std::mem::replace(&mut entry.latest, u32::try_from(self.arrivals.len()).ok());
                self.arrivals.push(Arrival { part, trail, earlier });
            }
            self.pending.insert(block);
        }
    }

    /// Sweeps over the pending blocks in order of address, until none is left.
    fn spread(&mut self) {
        let mut position = 0;
        while let Some(&block) = self.pending.range(position..).next().or(self.pending.first()) {
            self.pending.remove(&block);
            position = block + 1;
            self.run(block, &mut |_, _, _| {});
            let last = self.graph.blocks[block].clone().next_back();
            for edge in self.graph.edges(block) {
                let start = self.graph.blocks[edge.to].start;
                let among = match edge.passage {
                    Passage::Fenced => 0,
                    Passage::Indirect => {
                        self.state.raise(GUESSED, self.trails.add(start, Cause::IndirectLabel, None));
                        Doubt::MAX
                    }
                    Passage::Plain if last.and_then(|last| self.program.code.target(last)) == Some(start) => {
                        !self.retpoline_target(start)
                    }
                    Passage::Plain => Doubt::MAX,
                };
                self.pass(edge.to, among);
            }
        }
    }

    /// Takes the state from the start of `block` to its end.
    fn run(&mut self, block: usize, observe: &mut impl FnMut(Index, &Effect, &State)) {
        let Self { state, trails, arrivals, .. } = self;
        let arrival = |position: Option<u32>| position.map(|position| &arrivals[position as usize]);
        let own = std::iter::successors(arrival(self.entries[block].latest), |later| arrival(later.earlier));
        state.inherit(own.map(|arrival| (arrival.part, arrival.trail)));
        for index in self.graph.blocks[block].clone() {
            let instruction = &self.program.code[index];
            if instruction.is_fence() {
                state.doubt = 0;
                continue;
            }
            let effect = self.effects.of(instruction);
            observe(index, effect, state);
            let source = state.trail(effect.reads);
            state.doubt &= !effect.replaces;
            if effect.writes != 0 && effect.loads {
                state.raise(effect.writes, trails.add(index, Cause::Load, None));
            } else if effect.writes != 0 && source.is_some() {
                state.raise(effect.writes, trails.add(index, Cause::Computation, source));
            }
            if let Some(guess) = state.trail(GUESSED).filter(|_| effect.writes & RSP != 0) {
                state.raise(MOVED, trails.add(index, Cause::StackChange, Some(guess)));
            }
            if instruction.flow() == Flow::Conditional && instruction.mnemonic() != Mnemonic::Xbegin {
                state.raise(GUESSED, trails.add(index, Cause::Guess, None));
            }
        }
    }

    /// The blocks that nothing has reached, each before those that only it leads to. So a function with no
    /// known caller is opened before its callees are taken to have none.
    fn unreached_from_the_top(&self) -> Vec<usize> {
        let mut seen: Vec<bool> = self.entries.iter().map(|entry| entry.reached).collect();
        let (mut finished, mut stack) = (Vec::new(), Vec::new());
        for root in 0..seen.len() {
            if !std::mem::replace(&mut seen[root], true) {
                stack.push((root, self.graph.edges(root).iter()));
            }
            while let Some((block, edges)) = stack.last_mut() {
                match edges.find(|edge| !seen[edge.to]) {
                    Some(edge) => {
                        seen[edge.to] = true;
                        stack.push((edge.to, self.graph.edges(edge.to).iter()));
                    }
                    None => {
                        finished.push(*block);
                        stack.pop();
                    }
                }
            }
        }
        finished.reverse();
        finished
    }
}
