//! Propagates taint along the control-flow graph until the state at the start of each block no longer changes.

use std::collections::BTreeSet;

use iced_x86::Mnemonic;

use super::graph::{Graph, Passage};
use crate::checks::flow::{BlockIndex, Entries, State, Taint, starts_function};
use crate::checks::trails::Trails;
use crate::decode::{Decoded, Effect, Effects, Flow, InstructionIndex, places};
use crate::program::Program;
use crate::report::Cause;

/// The taint at the entry of an open function, which any code may call in any state.
const OPEN: Taint = Taint::EVERYWHERE.difference(Taint::RSP).union(Taint::SPECULATIVE);

pub(super) struct Solver<'a> {
    program: &'a Program<'a>,
    graph: &'a Graph,
    entries: Entries,
    pending: BTreeSet<BlockIndex>,
    state: State,
    trails: Trails,
    effects: Effects,
}

impl<'a> Solver<'a> {
    pub fn new(program: &'a Program, graph: &'a Graph, trails: Trails) -> Self {
        Self {
            program,
            graph,
            entries: Entries::new(graph),
            pending: BTreeSet::new(),
            state: State::new(),
            trails,
            effects: Effects::new(),
        }
    }

    pub fn solve(&mut self) {
        let Program { functions, indirect, code, .. } = self.program;
        for function in functions.iter().filter(|function| function.global || function.taken) {
            let taint = if function.exported || function.taken {
                OPEN
            } else {
                self.open_within_link(function.start)
            };
            self.seed(function.start, taint, Cause::OpenEntry);
        }
        indirect.entries.iter().for_each(|&entry| self.seed(entry, OPEN, Cause::OpenEntry));
        indirect
            .landing_pads
            .iter()
            .for_each(|&pad| self.seed(pad, Taint::SPECULATIVE, Cause::IndirectLabel));
        self.spread();

        let is_label = |index| {
            indirect.labels.range((index, Default::default())..).next().is_some_and(|label| label.0 == index)
        };
        for block in self.graph.unseen_from_the_top(self.entries.reached.clone()) {
            let range = self.graph.blocks[block];
            if self.entries.reached[block] || range.last().is_none() || code[range.start].is_padding() {
                continue;
            }
            if starts_function(self.program, range.start) {
                self.seed(range.start, self.open_within_link(range.start), Cause::OpenEntry);
            } else if is_label(range.start) {
                // Only another function can jump here, and a jump that leaves its function has %rsp untainted.
                self.seed(range.start, OPEN, Cause::IndirectLabel);
            } else {
                self.seed(range.start, OPEN | Taint::RSP, Cause::UnknownEntry);
            }
            self.spread();
        }
    }

    /// Shows `observe` each instruction with the final state before it.
    pub fn replay(mut self, mut observe: impl FnMut(InstructionIndex, &Effect, &State)) -> Trails {
        self.graph.blocks.keys().for_each(|block| self.run(block, &mut observe));
        self.trails
    }

    /// The taint at an entry that only code linked into the same file can reach. A retpoline's target register is
    /// checked at each branch to the retpoline, so it counts as untainted inside.
    fn open_within_link(&self, entry: InstructionIndex) -> Taint {
        OPEN & !self.retpoline_target(entry)
    }

    fn retpoline_target(&self, entry: InstructionIndex) -> Taint {
        self.program.idioms.retpoline(entry).map_or(Taint::empty(), places)
    }

    fn seed(&mut self, index: InstructionIndex, taint: Taint, cause: Cause) {
        self.state.inherit([(taint, self.trails.add(index, cause, None))]);
        self.pass(self.graph.block_of(index), taint);
    }

    /// Adds the current taint, limited to `among`, to the start of `block`, and queues the block if that changed it.
    /// Returns whether any taint was new there.
    fn pass(&mut self, block: BlockIndex, among: Taint) -> bool {
        let new = self.state.taint & among & !self.entries.taint(block);
        if !std::mem::replace(&mut self.entries.reached[block], true) || !new.is_empty() {
            self.entries.add(block, self.state.parts(new));
            self.pending.insert(block);
        }
        !new.is_empty()
    }

    /// Sweeps over the pending blocks in order of address, until none is left.
    fn spread(&mut self) {
        let mut position = BlockIndex::default();
        while let Some(&block) = self.pending.range(position..).next().or(self.pending.first()) {
            self.pending.remove(&block);
            position = BlockIndex::from(usize::from(block) + 1);
            let (steps, mut is_kept) = (self.trails.len(), false);
            self.run(block, &mut |_, _, _| {});
            let last = self.graph.blocks[block].last();
            for edge in self.graph.edges(block) {
                let start = self.graph.blocks[edge.to].start;
                let among = match edge.passage {
                    Passage::Fenced => Taint::empty(),
                    Passage::Indirect => {
                        self.state
                            .raise(Taint::SPECULATIVE, self.trails.add(start, Cause::IndirectLabel, None));
                        Taint::all()
                    }
                    Passage::Plain if last.and_then(|last| self.program.code.target(last)) == Some(start) => {
                        !self.retpoline_target(start)
                    }
                    Passage::Plain => Taint::all(),
                };
                is_kept |= self.pass(edge.to, among);
            }
            if !is_kept {
                self.trails.truncate(steps);
            }
        }
    }

    /// Applies the instructions of `block` to the state, and shows each to `observe` with the state before it.
    fn run(&mut self, block: BlockIndex, observe: &mut impl FnMut(InstructionIndex, &Effect, &State)) {
        let Self { state, trails, .. } = self;
        state.inherit(self.entries.parts(block));
        for index in self.graph.blocks[block].iter() {
            let instruction = &self.program.code[index];
            if instruction.is_fence() {
                state.taint = Taint::empty();
                continue;
            }
            let effect = self.effects.of(instruction);
            observe(index, effect, state);
            let source = state.trail(effect.reads);
            state.taint &= !effect.replaces;
            if !effect.writes.is_empty() && effect.loads {
                state.raise(effect.writes, trails.add(index, Cause::Load, None));
            } else if !effect.writes.is_empty() && source.is_some() {
                state.raise(effect.writes, trails.add(index, Cause::Computation, source));
            }
            if let Some(prediction) =
                state.trail(Taint::SPECULATIVE).filter(|_| effect.writes.contains(Taint::RSP))
            {
                state.raise(Taint::STACK_MOVED, trails.add(index, Cause::StackChange, Some(prediction)));
            }
            if instruction.flow() == Flow::Conditional && instruction.mnemonic() != Mnemonic::Xbegin {
                state.raise(Taint::SPECULATIVE, trails.add(index, Cause::Prediction, None));
            }
        }
    }
}
