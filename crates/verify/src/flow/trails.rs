//! Remembers where each doubt came from, so that a finding can show its path.

use super::Doubt;
use crate::Cause;
use crate::program::Index;

/// The most steps that a path shows. A longer one keeps its origin and its end.
const LONGEST: usize = 6;

/// The last step of a path.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Trail(u32);

impl Trail {
    fn position(self) -> usize {
        self.0 as usize
    }
}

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
        // Memory runs out long before the numbers do, and then only a path would be wrong.
        let own = Trail(u32::try_from(self.0.len()).unwrap_or(0));
        let origin = before.map_or(own, |before| self.0[before.position()].origin);
        self.0.push(Link { index, cause, before: before.unwrap_or(own), origin });
        own
    }

    /// The steps of the path that ends with `trail`, from its origin on.
    pub fn steps(&self, trail: Trail) -> impl Iterator<Item = (Index, Cause)> {
        let origin = self.0[trail.position()].origin;
        let backwards = std::iter::successors(Some(trail), |step| Some(self.0[step.position()].before));
        let mut steps: Vec<_> = backwards.take_while(|&step| step != origin).take(LONGEST - 1).collect();
        steps.push(origin);
        steps.into_iter().rev().map(|step| (self.0[step.position()].index, self.0[step.position()].cause))
    }
}

/// What is in doubt at one place, and why.
pub(super) struct State {
    pub doubt: Doubt,
    /// The trails of what was in doubt at the start of the block.
    inherited: Vec<(Doubt, Trail)>,
    /// What was raised since, with a trail for each bit.
    raised: Doubt,
    trails: [Trail; Doubt::BITS as usize],
}

impl State {
    pub fn new() -> Self {
        Self { doubt: 0, inherited: Vec::new(), raised: 0, trails: [Trail::default(); Doubt::BITS as usize] }
    }

    /// Starts afresh with `parts`, which do not overlap.
    pub fn inherit(&mut self, parts: impl IntoIterator<Item = (Doubt, Trail)>) {
        self.inherited.clear();
        self.inherited.extend(parts);
        (self.doubt, self.raised) = (self.inherited.iter().fold(0, |all, (part, _)| all | part), 0);
    }

    pub fn raise(&mut self, doubt: Doubt, trail: Trail) {
        self.doubt |= doubt;
        self.raised |= doubt;
        bits(doubt).for_each(|bit| self.trails[bit] = trail);
    }

    /// Why one of `among` is in doubt, if any is.
    pub fn trail(&self, among: Doubt) -> Option<Trail> {
        if self.doubt & among == 0 { None } else { self.parts(among).next().map(|(_, trail)| trail) }
    }

    /// What is in doubt of `among`, in parts that have one trail each.
    pub fn parts(&self, among: Doubt) -> impl Iterator<Item = (Doubt, Trail)> {
        let doubt = self.doubt & among;
        let inherited = self.inherited.iter().map(move |&(part, trail)| (part & doubt & !self.raised, trail));
        bits(doubt & self.raised)
            .map(|bit| (1 << bit, self.trails[bit]))
            .chain(inherited.filter(|(part, _)| *part != 0))
    }
}

fn bits(mut doubt: Doubt) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (doubt != 0).then(|| doubt.trailing_zeros() as usize)?;
        doubt &= doubt - 1;
        Some(bit)
    })
}
