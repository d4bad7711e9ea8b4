//! Propagates the cases along the graph until those at the start of each block no longer change.

use iced_x86::Register;

use super::execute::Machine;
use super::graph::{Entrance, Passage, Paths, Transfer};
use super::judge;
use super::known::{Case, Flags, Path, Value, general, merge, suspects};
use super::operation::Step;
use super::starts::Starts;
use super::witness::Witness;
use crate::checks::flow::BlockIndex;
use crate::checks::trails::Trail;
use crate::decode::{Decoded, Effects, Flow, Places, places};
use crate::program::Program;
use crate::report::Cause;

pub(super) struct Solver<'a> {
    program: &'a Program<'a>,
    paths: &'a Paths,
    witness: Witness<'a>,
    starts: Starts,
    effects: Effects,
    /// After a block has run, it holds the cases that go on to the next block, and `taken` those that follow its
    /// transfer.
    machine: Machine,
    taken: Vec<Case>,
}

impl<'a> Solver<'a> {
    pub fn new(program: &'a Program, paths: &'a Paths, witness: Witness<'a>) -> Self {
        let (starts, effects, machine) = (Starts::new(paths), Effects::new(), Machine::default());
        Self { program, paths, witness, starts, effects, machine, taken: Vec::new() }
    }

    pub fn solve(mut self) {
        for &(block, entrance) in &self.paths.entrances {
            let (cause, stack_pointer, suspect) = match entrance {
                Entrance::Open => (Cause::OpenEntry, Value::POISONED, Places::empty()),
                Entrance::LandingPad => (Cause::IndirectLabel, Value::UNKNOWN, Places::empty()),
                Entrance::Unknown => (Cause::UnknownEntry, Value::UNKNOWN, Places::EVERYWHERE),
            };
            let origin = self.witness.trails.add(self.paths.graph.blocks[block].start, cause, None);
            // A caller may pass on the result of its previous call as an argument.
            let unread_results = if entrance == Entrance::Open { vector_results() } else { Places::empty() };
            self.enter(block, Case { unread_results, ..Case::wrong(origin, stack_pointer, suspect) });
        }
        while let Some(head) = self.starts.next_pending() {
            let (steps, mut changed) = (self.witness.trails.len(), false);
            self.machine.cases.clear();
            self.machine.cases.extend(self.starts.cases(head));
            self.witness.suspects.inherit(self.starts.suspects.parts(head));
            let mut next = Some(head);
            while let Some(block) = next {
                self.run(block);
                next = self.only_successor(block).filter(|_| !self.machine.cases.is_empty());
                changed |= self.follow_edges(block, next.is_some());
            }
            if !(changed | std::mem::take(&mut self.witness.has_news)) {
                self.witness.trails.truncate(steps);
            }
        }
    }

    /// The block that `block` falls into, if nothing else leads there. Its cases need be neither joined nor stored.
    fn only_successor(&self, block: BlockIndex) -> Option<BlockIndex> {
        let graph = &self.paths.graph;
        let edge = graph.edges(block).first().filter(|edge| edge.passage == Passage::Next)?;
        (self.program.code.ways(graph.blocks[edge.to].start) == 0).then_some(edge.to)
    }

    /// Lets unknown code enter `block`, on the right path and on `wrong`.
    fn enter(&mut self, block: BlockIndex, wrong: Case) -> bool {
        if !wrong.suspect.is_empty() && self.witness.trails.is_recording() {
            self.witness.suspects.raise(wrong.suspect, wrong.origin);
        }
        self.starts.pass(block, &[Case::right(), wrong], &self.witness.suspects)
    }

    /// Passes the cases at the end of `block` on, and tells whether that changed any other block. If the run
    /// `goes_on` into the next block, that one gets nothing.
    fn follow_edges(&mut self, block: BlockIndex, goes_on: bool) -> bool {
        let (graph, mut changed) = (&self.paths.graph, false);
        let edges = graph.edges(block);
        for edge in edges {
            changed |= match edge.passage {
                Passage::Next => {
                    !goes_on && self.starts.pass(edge.to, &self.machine.cases, &self.witness.suspects)
                }
                Passage::Jump | Passage::Call | Passage::Return => {
                    self.starts.pass(edge.to, &self.taken, &self.witness.suspects)
                }
                Passage::Dispatch(register) => {
                    self.taken.iter_mut().for_each(|case| case.targets = general(places(register)));
                    self.starts.pass(edge.to, &self.taken, &self.witness.suspects)
                }
                Passage::Label { predicted } => self.reach_label(edge.to, predicted),
                Passage::FromUnknown { .. } | Passage::Nothing => false,
            };
        }
        // This comes last, because it replaces the path to the result register.
        for edge in edges {
            if let (Passage::FromUnknown { hardened }, Some(call)) =
                (edge.passage, graph.blocks[block].last())
            {
                let suspect =
                    if hardened { Places::empty() } else { places(Register::RAX) | places(Register::RDX) };
                let origin = self.witness.trails.add(call, Cause::UnknownCallee, None);
                let wrong = Case::wrong(origin, Value::POISONED, suspect);
                changed |=
                    self.enter(edge.to, Case { unread_results: vector_results() | Places::X87, ..wrong });
            }
        }
        changed
    }

    /// Passes the cases of a hub to `label`. An earlier wrong path may get there whatever its target is.
    fn reach_label(&mut self, label: BlockIndex, predicted: bool) -> bool {
        let origin =
            self.witness.trails.add(self.paths.graph.blocks[label].start, Cause::IndirectLabel, None);
        let cases = &mut self.machine.cases;
        cases.clear();
        for &case in &self.taken {
            if case.is_wrong() {
                cases.push(Case { path: Path::Wrong, targets: 0, ..case });
            } else {
                cases.push(case);
                cases.extend(predicted.then(|| case.mispredicted(origin)));
            }
        }
        self.starts.pass(label, cases, &self.witness.suspects)
    }

    /// Applies the instructions of `block` to its cases.
    fn run(&mut self, block: BlockIndex) {
        let Self { program, paths, witness, machine, taken, .. } = self;
        let range = paths.graph.blocks[block];
        let start = range.last().map_or(0, |_| program.code[range.start].ip());
        machine.enter(start);
        taken.clear();
        let Some(last) = range.last() else { return taken.append(&mut machine.cases) };
        let (end, mut is_faulty) = (paths.ends[block], false);
        for index in range.iter() {
            let instruction = &program.code[index];
            if instruction.is_fence() {
                machine.fence();
                witness.suspects.taint = Places::empty();
                continue;
            }
            let step = Step::new(program.image, instruction, self.effects.of(instruction));
            let is_branch = index == last && instruction.flow() == Flow::Conditional;
            let mut loads_suspect = false;
            for case in machine.cases.iter_mut().filter(|case| case.is_wrong()) {
                witness.read_results(index, case.read_results(step.effect));
                let mut report = |rule, offence| witness.see(index, &step, case, rule, offence);
                judge::instruction(&step, case, &mut report);
                if index == last && !is_branch {
                    is_faulty |= judge::transfer(&step, end, case, &mut report);
                }
                loads_suspect |= step.load.is_suspect(case);
            }
            machine.execute(&step);
            witness.follow(index, &step, suspects(&machine.cases), loads_suspect);
            if is_branch {
                let origin = witness.trails.add(index, Cause::Prediction, None);
                branch(&mut machine.cases, taken, judge::condition(&step), origin);
                for case in taken.iter().filter(|case| case.is_wrong()) {
                    let mut report = |rule, offence| witness.see(index, &step, case, rule, offence);
                    is_faulty |= judge::transfer(&step, end, case, &mut report);
                }
            }
        }
        if program.code[last].flow() != Flow::Conditional && end.transfer != Transfer::None {
            std::mem::swap(taken, &mut machine.cases);
        }
        match end.transfer {
            Transfer::None | Transfer::Jump(_) => {}
            Transfer::Dispatch { .. } => taken.iter_mut().for_each(|case| case.top_is_safe = false),
            _ => {
                // Other functions are checked as if this transfer were right, so that one fault gives few findings.
                taken.iter_mut().filter(|case| is_faulty && case.is_wrong()).for_each(Case::repair);
                taken.iter_mut().for_each(Case::leave_function);
            }
        }
        for cases in [&mut machine.cases, taken] {
            merge(cases, |one, other| one.path == other.path);
            cases.iter_mut().for_each(Case::leave_block);
        }
    }
}

/// The vector registers in which a function may return a result.
fn vector_results() -> Places {
    places(Register::ZMM0) | places(Register::XMM1)
}

/// Divides `cases` between the edges of a conditional branch, and leaves in them those that fall through. Without a
/// `condition`, nothing tells the right edge from the wrong one.
fn branch(cases: &mut Vec<Case>, taken: &mut Vec<Case>, condition: Option<Flags>, origin: Trail) {
    let (holds, fails) = condition.map_or((Flags::ANY, Flags::ANY), |condition| (condition, !condition));
    let count = cases.len();
    // Wrong paths come first, so that one which has passed a branch without its update keeps its origin in a merge.
    for position in (0..count).rev() {
        let mut case = cases[position];
        if case.is_wrong() {
            // A path that was poisoned ahead of the previous branch waits for no update.
            if case.path == Path::NewlyWrong && cases.iter().any(|right| case.is_poisoned_beyond(right)) {
                case.settle();
            }
            taken.push(case);
            cases.push(case);
            continue;
        }
        let when =
            |flags| Some(Case { flags: case.flags & flags, ..case }).filter(|it| it.flags.is_possible());
        let (jumps, falls) = (when(holds), when(fails));
        taken.extend(jumps.into_iter().chain(falls.map(|case| case.mispredicted(origin))));
        cases.extend(falls.into_iter().chain(jumps.map(|case| case.mispredicted(origin))));
    }
    cases.drain(..count);
}
