//! The counts of a campaign.

use std::collections::BTreeMap;
use std::fmt;

use crate::Failure;
use crate::generator::Feature;

/// How many programs of some kind passed, out of how many were tried.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    /// The programs that were hardened, computed the right result and had no finding.
    pub passed: u64,
    /// All the programs that were tried.
    pub total: u64,
}

impl Share {
    pub(crate) fn count(&mut self, passed: bool) {
        self.add(Self { passed: passed.into(), total: 1 });
    }

    fn add(&mut self, other: Self) {
        self.passed += other.passed;
        self.total += other.total;
    }

    fn is_below(self, percent: u64) -> bool {
        self.passed * 100 < self.total * percent
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = 100.0 * self.passed as f64 / self.total.max(1) as f64;
        write!(f, "{} of {} ({percent:.1}%)", self.passed, self.total)
    }
}

/// The least share of all programs that must be accepted, in percent.
const LEAST_OF_ALL: u64 = 70;
/// The least share, in percent, among the programs that use none of the features for which the manual allows a refusal.
const LEAST_OF_ORDINARY: u64 = 90;

/// A kind of refusal.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Refused {
    /// Whether the program uses none of the features for which the manual allows a refusal.
    pub ordinary: bool,
    /// The first reason that the hardener gave.
    pub reason: String,
}

/// The results of a campaign.
#[derive(Debug, Default)]
pub struct Tally {
    /// All programs.
    pub all: Share,
    /// The programs that use none of the features for which the manual allows a refusal.
    pub ordinary: Share,
    /// For each feature, the programs that use it.
    pub by_feature: BTreeMap<Feature, Share>,
    /// How many of the programs that passed were also verified. One with an exempt function, or whose policy has a
    /// modifier, cannot be.
    pub verified: u64,
    /// How many programs were left out, because their plain form crashed or ran too long. They count in no share.
    pub skipped: u64,
    /// The programs in whose plain form the emulator saw a leak, out of those that it ran.
    pub leaking_when_plain: Share,
    /// The mutants of hardened programs in which it saw a leak, out of those that it ran.
    pub leaking_mutants: Share,
    /// The seeds that were refused, by the reason given.
    pub refusals: BTreeMap<Refused, Vec<u64>>,
    /// The programs that were miscompiled, had a finding, or made a tool fail.
    pub failures: Vec<Failure>,
}

impl Tally {
    pub(crate) fn add(&mut self, other: Self) {
        self.all.add(other.all);
        self.ordinary.add(other.ordinary);
        for (feature, share) in other.by_feature {
            self.by_feature.entry(feature).or_default().add(share);
        }
        self.verified += other.verified;
        self.skipped += other.skipped;
        self.leaking_when_plain.add(other.leaking_when_plain);
        self.leaking_mutants.add(other.leaking_mutants);
        for (reason, seeds) in other.refusals {
            self.refusals.entry(reason).or_default().extend(seeds);
        }
        self.failures.extend(other.failures);
        self.failures.sort_by_key(|failure| failure.seed);
    }

    fn refuses_too_much(&self) -> bool {
        self.all.is_below(LEAST_OF_ALL) || self.ordinary.is_below(LEAST_OF_ORDINARY)
    }

    /// Whether nothing failed, and enough programs were accepted. A hardener that refused everything would otherwise
    /// pass.
    pub fn is_clean(&self) -> bool {
        self.failures.is_empty() && !self.refuses_too_much()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let refused: usize = self.refusals.values().map(Vec::len).sum();
        writeln!(f, "  passed: {}, and {} of these verified", self.all, self.verified)?;
        writeln!(
            f,
            "  refused: {refused}; failed: {}; left out for not ending or crashing unhardened: {}",
            self.failures.len(),
            self.skipped
        )?;
        if self.leaking_when_plain.total > 0 {
            writeln!(
                f,
                "  leak when plain: {}; mutants that leak: {}",
                self.leaking_when_plain, self.leaking_mutants
            )?;
        }
        if !self.by_feature.is_empty() {
            writeln!(f, "  passed, with no habit that may be refused: {}", self.ordinary)?;
        }
        for (feature, share) in &self.by_feature {
            writeln!(f, "    {feature:?}: {share}")?;
        }
        for (Refused { ordinary, reason }, seeds) in &self.refusals {
            let (kind, examples) = (if *ordinary { " ordinary" } else { "" }, &seeds[..seeds.len().min(3)]);
            writeln!(f, "  refused {}{kind}, such as seeds {examples:?}: {reason}", seeds.len())?;
        }
        for Failure { seed, settings, fault, .. } in &self.failures {
            writeln!(f, "  FAILED seed {seed} ({settings}): {fault}")?;
        }
        if self.refuses_too_much() {
            writeln!(
                f,
                "  FAILED: {LEAST_OF_ALL}% of all programs must pass, and {LEAST_OF_ORDINARY}% of the ordinary ones"
            )?;
        }
        Ok(())
    }
}
