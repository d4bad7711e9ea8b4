//! The rules, and the policies that demand each.

mod hits;

use std::fmt;
use std::str::FromStr;

pub(crate) use hits::{Hit, Hits};
use mitigations::policy::{Part, Policy};
use serde::{Serialize, Serializer};

/// One way to break a policy. Its name is stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rule {
    /// Executable bytes are neither code, padding nor data, or a branch leads to no instruction.
    Undecoded,
    /// A return is not the fenced return sequence.
    UnfencedReturn,
    /// An indirect branch loads its target itself, so no fence fits between.
    BranchThroughMemory,
    /// The target of an indirect branch was not fenced after it was loaded.
    UnfencedTarget,
    /// A memory access has no fence directly before it.
    UnfencedAccess,
    /// A block's first branch has no fence directly before it.
    UnfencedBranch,
    /// A thread-local access sequence lacks a fence before or after it.
    UnfencedTls,
    /// A repeated string comparison branches on what it loads.
    RepeatedCompare,
    /// An unsettled value forms an address.
    UnsettledAddress,
    /// An unsettled value decides a branch or a repeat count.
    UnsettledCondition,
    /// An unsettled value is an operand of a division.
    UnsettledDivision,
    /// Memory is accessed at a variable address on a guessed path.
    GuessedAccess,
    /// A conditional branch, indirect branch or return runs on a guessed path.
    GuessedBranch,
    /// A division runs on a guessed path.
    GuessedDivision,
    /// A guessed path or an unsettled value enters the boundary.
    DoubtAtBoundary,
    /// An indirect call or jump is outside a retpoline.
    IndirectBranch,
    /// A return is outside a return thunk.
    BareReturn,
    /// A function's entry does not count the call.
    UntrackedEntry,
    /// A return is outside the thunk that counts it.
    UntrackedReturn,
    /// A tail call leaves without counting a return.
    UntrackedTailCall,
    /// No trap follows a return or an indirect jump.
    MissingTrap,
}

impl Rule {
    /// Every rule, with its name and what breaking it means.
    pub const ALL: [(Self, &'static str, &'static str); 21] = [
        (
            Self::Undecoded,
            "undecoded",
            "executable bytes are neither code, padding nor data, or a branch leads to no instruction",
        ),
        (Self::UnfencedReturn, "unfenced-return", "a return is not the fenced return sequence"),
        (
            Self::BranchThroughMemory,
            "branch-through-memory",
            "an indirect branch loads its target itself, so no fence fits between",
        ),
        (
            Self::UnfencedTarget,
            "unfenced-target",
            "the target of an indirect branch was not fenced after it was loaded",
        ),
        (Self::UnfencedAccess, "unfenced-access", "a memory access has no fence directly before it"),
        (Self::UnfencedBranch, "unfenced-branch", "a block's first branch has no fence directly before it"),
        (
            Self::UnfencedTls,
            "unfenced-tls",
            "a thread-local access sequence lacks a fence before or after it",
        ),
        (Self::RepeatedCompare, "repeated-compare", "a repeated string comparison branches on what it loads"),
        (Self::UnsettledAddress, "unsettled-address", "an unsettled value forms an address"),
        (
            Self::UnsettledCondition,
            "unsettled-condition",
            "an unsettled value decides a branch or a repeat count",
        ),
        (Self::UnsettledDivision, "unsettled-division", "an unsettled value is an operand of a division"),
        (Self::GuessedAccess, "guessed-access", "memory is accessed at a variable address on a guessed path"),
        (
            Self::GuessedBranch,
            "guessed-branch",
            "a conditional branch, indirect branch or return runs on a guessed path",
        ),
        (Self::GuessedDivision, "guessed-division", "a division runs on a guessed path"),
        (
            Self::DoubtAtBoundary,
            "doubt-at-boundary",
            "a guessed path or an unsettled value enters the boundary",
        ),
        (Self::IndirectBranch, "indirect-branch", "an indirect call or jump is outside a retpoline"),
        (Self::BareReturn, "bare-return", "a return is outside a return thunk"),
        (Self::UntrackedEntry, "untracked-entry", "a function's entry does not count the call"),
        (Self::UntrackedReturn, "untracked-return", "a return is outside the thunk that counts it"),
        (Self::UntrackedTailCall, "untracked-tail-call", "a tail call leaves without counting a return"),
        (Self::MissingTrap, "missing-trap", "no trap follows a return or an indirect jump"),
    ];

    /// Its name in findings and waivers.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// What breaking it means.
    pub fn meaning(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    /// Whether `policy` demands it.
    pub(crate) fn belongs_to(self, policy: &Policy) -> bool {
        match self {
            Self::Undecoded => true,
            Self::UnfencedReturn | Self::BranchThroughMemory | Self::UnfencedTarget => {
                policy.has(Part::LviCfi)
            }
            Self::UnfencedAccess | Self::UnfencedBranch => policy.has(Part::Seses),
            Self::UnfencedTls | Self::RepeatedCompare => policy.has(Part::Seses) || policy.has(Part::Lvi),
            Self::UnsettledAddress | Self::UnsettledCondition => policy.has(Part::Lvi),
            Self::UnsettledDivision | Self::GuessedDivision | Self::DoubtAtBoundary => {
                policy.has(Part::Strict)
            }
            Self::GuessedAccess | Self::GuessedBranch => policy.has(Part::Branch),
            Self::IndirectBranch => policy.has(Part::Retpoline),
            Self::BareReturn => policy.has(Part::ReturnThunk),
            Self::UntrackedEntry | Self::UntrackedReturn | Self::UntrackedTailCall => {
                policy.has(Part::CallDepth)
            }
            Self::MissingTrap => policy.has(Part::Sls),
        }
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::ALL.iter().find(|(_, name, _)| *name == text).map(|&(rule, ..)| rule).ok_or_else(|| {
            format!(
                "no rule is named `{text}`; the rules are {}",
                Self::ALL.map(|(_, name, _)| name).join(", ")
            )
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
