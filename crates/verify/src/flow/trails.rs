//! Remembers where each doubt came from, so that a finding can show its path.

use super::Doubt;
use crate::Cause;
use crate::program::Index;

/// The most steps that a path shows. A longer one keeps its origin and its end.
const LONGEST: usize = 6;

/// The last step of a path.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Trail(usize);

struct Link {
    index: Index,
    cause: Cause,
    /// The step before, and the first of all; both are this one at an origin.
    before: Trail,
    origin: Trail,
}

#[derive(Default)]
pub(crate) struct Trails(Vec<Link>);

impl Trails {
    pub(super) fn add(&mut self, index: Index, cause: Cause, before: Option<Trail>) -> Trail {
        let own = Trail(self.0.len());
        let origin = before.map_or(own, |before| self.0[before.0].origin);
        self.0.push(Link { index, cause, before: before.unwrap_or(own), origin });
        own
    }

    /// The steps of the path that ends with `trail`, from its origin on.
    pub fn steps(&self, trail: Trail) -> impl Iterator<Item = (Index, Cause)> {
        let origin = self.0[trail.0].origin;
        let backwards = std::iter::successors(Some(trail), |step| Some(self.0[step.0].before));
        let mut steps: Vec<_> = backwards.take_while(|&step| step != origin).take(LONGEST - 1).collect();
        steps.push(origin);
        steps.into_iter().rev().map(|step| (self.0[step.0].index, self.0[step.0].cause))
    }
}

/// What is in doubt at one place, and why.
pub(super) struct State {
    pub doubt: Doubt,
    trails: [Trail; Doubt::BITS as usize],
}

impl State {
    pub fn new() -> Self {
        Self { doubt: 0, trails: [Trail::default(); Doubt::BITS as usize] }
    }

    pub fn raise(&mut self, mut doubt: Doubt, trail: Trail) {
        self.doubt |= doubt;
        while doubt != 0 {
            self.trails[doubt.trailing_zeros() as usize] = trail;
            doubt &= doubt - 1;
        }
    }

    /// Why one of `among` is in doubt, if any is.
    pub fn trail(&self, among: Doubt) -> Option<Trail> {
        self.trails.get((self.doubt & among).trailing_zeros() as usize).copied()
    }

    /// Splits what is in doubt of `among` into runs that share a trail.
    pub fn groups(&self, among: Doubt) -> impl Iterator<Item = (Doubt, Trail)> {
        let mut left = self.doubt & among;
        std::iter::from_fn(move || {
            let (all, trail) = (left, self.trail(left)?);
            while self.trail(left) == Some(trail) {
                left &= left - 1;
            }
            Some((all & !left, trail))
        })
    }
}
