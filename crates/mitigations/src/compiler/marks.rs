//! The trace that each of the compilers' hardening flags leaves in a binary.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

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

/// The marks that a compiler command line asks for. As in the compilers, the last word on a feature wins.
pub fn expected_marks(command_line: &str) -> BTreeSet<Mark> {
    let mut features = std::collections::BTreeMap::new();
    for word in command_line.split(|c: char| c.is_whitespace() || matches!(c, ',' | '"' | '\'')) {
        let (flag, value) = word.split_once('=').unwrap_or((word, ""));
        let (feature, negated) = match (flag.strip_prefix("-mno-"), flag.strip_prefix("-m")) {
            (Some(feature), _) => (feature, true),
            (None, Some(feature)) => (feature, false),
            (None, None) => continue,
        };
        let mark = match feature {
            "indirect-branch" | "retpoline" | "retpoline-external-thunk" => Mark::Retpoline,
            "function-return" => Mark::ReturnThunk,
            "lfence-after-load" | "lfence-before-ret" | "lvi-hardening" | "lvi-cfi" | "seses" => Mark::Fence,
            "lfence-before-indirect-branch" if value != "memory" => Mark::Fence,
            "harden-sls" => Mark::Trap,
            "speculative-load-hardening" => Mark::Mask,
            _ => continue,
        };
        features.insert(feature, (!negated && !matches!(value, "keep" | "no" | "none")).then_some(mark));
    }
    features.into_values().flatten().collect()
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
        ] {
            assert_eq!(Vec::from_iter(expected_marks(flags)), marks, "{flags}");
        }
    }
}
