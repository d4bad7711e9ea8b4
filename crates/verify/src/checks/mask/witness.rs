//! Records each broken rule, with the path that explains it.

use super::judge::Offence;
use super::known::Case;
use super::operation::Step;
use crate::checks::flow::State;
use crate::checks::hits::Hits;
use crate::checks::trails::Trails;
use crate::decode::{Code, InstructionIndex, PerInstruction, Places};
use crate::report::Cause;
use crate::rule::Rule;

pub(super) struct Witness<'a> {
    hits: &'a mut Hits,
    pub trails: &'a mut Trails,
    /// The path from a load to each location that is suspect in any case.
    pub suspects: State,
    /// For each instruction, a bit for each rule that it is known to break. Later visits only add executions to the
    /// cases, so a rule that is broken stays broken.
    broken: PerInstruction<u8>,
    /// Whether a hit was recorded since this was last cleared.
    pub has_news: bool,
}

impl<'a> Witness<'a> {
    pub fn new(code: &Code, hits: &'a mut Hits, trails: &'a mut Trails) -> Self {
        Self { hits, trails, suspects: State::new(), broken: code.table(0), has_news: false }
    }

    /// Records that `case` breaks `rule`. The path starts where that wrong path began, and goes on from the load.
    pub fn see(&mut self, index: InstructionIndex, step: &Step, case: &Case, rule: Rule, offence: Offence) {
        // The rules of `mask` are declared one after another.
        let bit = 1 << (rule as u8 - Rule::UnmaskedAddress as u8);
        if self.broken[index] & bit != 0 {
            return;
        }
        self.broken[index] |= bit;
        self.has_news = true;
        let from_load = match offence {
            Offence::Uses(locations) => self.suspects.trail(locations),
            Offence::Loads => Some(self.trails.add(index, Cause::Load, None)),
            Offence::Arrives => None,
        };
        let trail = from_load.map_or(case.origin, |trail| self.trails.pair(case.origin, trail));
        self.hits.push(rule, step.instruction.ip(), Some(trail));
    }

    /// Starts a path at `index` for `results` of unknown code, which that instruction is the first to read.
    pub fn read_results(&mut self, index: InstructionIndex, results: Places) {
        if !results.is_empty() && self.trails.is_recording() {
            self.suspects.raise(results, self.trails.add(index, Cause::Result, None));
        }
    }

    /// Brings the paths up to date after `step`, which has left the locations `now` suspect.
    pub fn follow(&mut self, index: InstructionIndex, step: &Step, now: Places, loads_suspect: bool) {
        if !self.trails.is_recording() {
            return;
        }
        let known = &mut self.suspects;
        let written = now & (step.effect.writes | !known.taint);
        if !written.is_empty() {
            let source = || known.trail(step.effect.reads).or_else(|| known.trail(written));
            let source = if loads_suspect { None } else { source() };
            let cause = if source.is_some() { Cause::Computation } else { Cause::Load };
            known.raise(written, self.trails.add(index, cause, source));
        }
        known.taint = now;
    }
}
