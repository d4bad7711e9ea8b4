//! What each of the compilers' hardening flags adds to a binary, and what it promises of all the code.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::policy::{Part, Policy};

/// A kind of instruction sequence that hardening adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    /// An indirect call or jump made through a retpoline.
    Retpoline,
    /// A return made through a thunk.
    ReturnThunk,
    /// An `lfence`.
    Fence,
    /// An `int3` straight after a return or an indirect jump.
    Trap,
    /// Speculative load hardening's state, merged into the stack pointer.
    Mask,
}

impl Mark {
    /// What several of them are called.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Retpoline => "branches through retpolines",
            Self::ReturnThunk => "returns through thunks",
            Self::Fence => "fences",
            Self::Trap => "traps after returns and jumps",
            Self::Mask => "speculation masks",
        }
    }
}

/// A property that a hardening flag gives to every function that is compiled with it. A function without the
/// property shows that the flag missed part of the build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    /// Every indirect call and jump goes through a retpoline.
    Retpolines,
    /// Every return goes through a thunk.
    ReturnThunks,
    /// Every return is the fenced sequence.
    FencedReturns,
    /// No indirect branch loads its target itself.
    RegisterTargets,
    /// The register of every indirect branch is fenced after its load.
    FencedTargets,
    /// A fence follows every load.
    FencedLoads,
    /// A trap follows every return.
    TrappedReturns,
    /// A trap follows every indirect jump.
    TrappedJumps,
    /// Every function that branches and returns merges its mask into the stack pointer.
    Masks,
}

/// The marks that a compiler command line asks for.
pub fn expected_marks(command_line: &str) -> BTreeSet<Mark> {
    hardening(command_line).map(|(mark, _)| mark).collect()
}

/// What the flags of a compiler command line promise.
pub fn promises(command_line: &str) -> BTreeSet<Promise> {
    let mut promises: BTreeSet<Promise> = hardening(command_line).flat_map(|(_, all)| all).copied().collect();
    // GNU as omits the fence before an indirect branch when it fences every load.
    if promises.contains(&Promise::FencedLoads) {
        promises.remove(&Promise::FencedTargets);
    }
    promises
}

/// The properties that still hold under a policy with a modifier, which cannot be verified as a whole. There
/// are none for any other policy.
pub fn promises_of_experiment(policy: &Policy) -> impl Iterator<Item = Promise> {
    let kept = [
        (Part::LviCfi, Promise::FencedReturns),
        (Part::LviCfi, Promise::RegisterTargets),
        (Part::Retpoline, Promise::Retpolines),
        (Part::Sls, Promise::TrappedReturns),
        (Part::Sls, Promise::TrappedJumps),
    ];
    kept.into_iter()
        .filter(|&(part, _)| policy.is_experiment() && policy.has(part))
        .map(|(_, promise)| promise)
}

/// The mark and the promises of each hardening flag. As in the compilers, a later flag for the same feature
/// overrides an earlier one.
fn hardening(command_line: &str) -> impl Iterator<Item = (Mark, &'static [Promise])> {
    use Promise::*;
    let mut features = BTreeMap::new();
    for word in command_line.split(|c: char| c.is_whitespace() || matches!(c, ',' | '"' | '\'')) {
        let (flag, value) = word.split_once('=').unwrap_or((word, ""));
        let (feature, negated) = match (flag.strip_prefix("-mno-"), flag.strip_prefix("-m")) {
            (Some(feature), _) => (feature, true),
            (None, Some(feature)) => (feature, false),
            // This follows `-mllvm`, and turns on the same pass as Clang's own flag, without its retpolines.
            (None, None) if flag == "-x86-speculative-load-hardening" => (flag, false),
            (None, None) => continue,
        };
        let effect: (Mark, &[Promise]) = match (feature, value) {
            ("indirect-branch" | "retpoline" | "retpoline-external-thunk", _) => {
                (Mark::Retpoline, &[Retpolines])
            }
            ("function-return", _) => (Mark::ReturnThunk, &[ReturnThunks]),
            ("lfence-after-load", _) => (Mark::Fence, &[FencedLoads]),
            ("lfence-before-ret", _) => (Mark::Fence, &[FencedReturns]),
            // With `memory`, the assembler only warns.
            ("lfence-before-indirect-branch", "memory") => continue,
            ("lfence-before-indirect-branch", _) => (Mark::Fence, &[FencedTargets]),
            // Clang's passes have gaps under all the further rules of `lvi` and `seses` (docs/verify.md).
            ("lvi-cfi" | "lvi-hardening" | "seses", _) => {
                (Mark::Fence, &[FencedReturns, RegisterTargets, FencedTargets])
            }
            ("harden-sls", "return") => (Mark::Trap, &[TrappedReturns]),
            ("harden-sls", "indirect-jmp") => (Mark::Trap, &[TrappedJumps]),
            ("harden-sls", _) => (Mark::Trap, &[TrappedReturns, TrappedJumps]),
            ("speculative-load-hardening" | "-x86-speculative-load-hardening", _) => (Mark::Mask, &[Masks]),
            _ => continue,
        };
        features.insert(
            feature,
            (!negated && !matches!(value, "keep" | "no" | "none" | "false" | "0")).then_some(effect),
        );
    }
    features.into_values().flatten()
}

#[cfg(test)]
mod tests {
    use super::Mark::*;
    use super::*;

    #[test]
    fn reads_flags_as_the_compilers_do() {
        for (flags, marks) in [
            ("-O2 -march=native -mno-red-zone", &[][..]),
            ("-mindirect-branch=thunk -mfunction-return=thunk-inline", &[Retpoline, ReturnThunk]),
            ("-mindirect-branch=thunk -mindirect-branch=keep", &[]),
            ("-mindirect-branch-register", &[]),
            ("-Wa,-mlfence-before-ret=shl,-mlfence-after-load=no", &[Fence]),
            ("-Xassembler -mlfence-after-load=no", &[]),
            ("clang -mretpoline -mseses -mno-retpoline", &[Fence]),
            ("-mharden-sls=all -mspeculative-load-hardening", &[Trap, Mask]),
            ("-mllvm -x86-speculative-load-hardening", &[Mask]),
            ("-mllvm -x86-speculative-load-hardening=false", &[]),
        ] {
            assert_eq!(Vec::from_iter(expected_marks(flags)), marks, "{flags}");
        }
    }
}
