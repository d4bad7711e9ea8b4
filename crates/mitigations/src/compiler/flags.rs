//! Whether one list of compiler flags hardens a program as well as another.
//!
//! Compilers have thousands of flags, and spectax knows the worth of few. So any change counts as a possible loss,
//! unless the flag is known to concern speed or diagnostics alone, or is known to add hardening.

use std::collections::BTreeMap;

use super::expected_marks;

/// The starts of flags that change speed, debugging information, diagnostics or search paths, and no protection.
const NEUTRAL: &[&str] = &[
    "-O",
    "-g",
    "-I",
    "-L",
    "-std=",
    "-pipe",
    "-pthread",
    "-march=",
    "-mtune=",
    "-mcpu=",
    "-mavx",
    "-msse",
    "-mfma",
    "-mbmi",
    "-flto",
    "-fno-lto",
    "-funroll-",
    "-fno-unroll-",
    "-finline",
    "-fno-inline",
    "-falign-",
    "-fno-align-",
    "-ftree-vectorize",
    "-fno-tree-vectorize",
    "-fomit-frame-pointer",
    "-fno-omit-frame-pointer",
    "-fprofile-use",
    "-ffunction-sections",
    "-fdata-sections",
    "-fno-semantic-interposition",
];

/// Flags that add hardening. The weaker forms are left out, since they may replace a stronger default.
const HARDENING: &[&str] = &[
    "-fstack-protector-strong",
    "-fstack-protector-all",
    "-fstack-clash-protection",
    "-ftrivial-auto-var-init=zero",
    "-ftrivial-auto-var-init=pattern",
    "-fzero-call-used-regs=used-gpr",
    "-fzero-call-used-regs=all",
    "-fcf-protection",
    "-fcf-protection=full",
    "-mbranch-protection=standard",
    "-D_FORTIFY_SOURCE=2",
    "-D_FORTIFY_SOURCE=3",
    "-D_GLIBCXX_ASSERTIONS",
    "-fhardened",
    "-fPIE",
    "-pie",
    "-Wl,-z,now",
    "-Wl,-z,relro",
    "-Wl,-z,relro,-z,now",
    "-Wl,-z,noexecstack",
];

const FORTIFY: &str = "_FORTIFY_SOURCE";

/// The flags by which one build may be less protected than another.
#[derive(Debug, Default, PartialEq)]
pub struct FlagChanges<'a> {
    /// Those that are gone, or that a later flag overrides.
    pub dropped: Vec<&'a str>,
    /// Those that are new, and are not known to be harmless.
    pub added: Vec<&'a str>,
}

impl<'a> FlagChanges<'a> {
    /// Compares two lists of flags. As in the compilers, a later flag for the same feature overrides an
    /// earlier one.
    pub fn between(before: &[&'a str], after: &[&'a str]) -> Self {
        let (then, now) = (in_effect(before), in_effect(after));
        let only_in = |flags: &[&'a str], own: &BTreeMap<&str, &str>, other: &BTreeMap<&str, &str>| {
            let is_own =
                |flag: &&str| own.get(feature(flag)) == Some(flag) && other.get(feature(flag)) != Some(flag);
            Vec::from_iter(flags.iter().copied().filter(is_own))
        };
        let mut changes = Self { dropped: only_in(before, &then, &now), added: only_in(after, &now, &then) };
        changes.added.retain(|flag| !is_hardening(flag));
        // The C library fortifies its functions only in an optimised build.
        if stops_optimising(before, after) {
            changes.dropped.extend(then.get(FORTIFY).filter(|flag| now.get(FORTIFY) == Some(flag)));
        }
        changes
    }
}

/// Whether `flag` is known to add hardening.
pub fn is_hardening(flag: &str) -> bool {
    HARDENING.contains(&flag) || !expected_marks(flag).is_empty()
}

fn is_neutral(flag: &str) -> bool {
    // `-Wl,`, `-Wa,` and `-Wp,` pass options on to other tools.
    let is_warning = flag.starts_with("-W") && flag.get(3..4) != Some(",");
    // `-mllvm` only passes the next flag on.
    is_warning || flag == "-mllvm" || NEUTRAL.iter().any(|start| flag.starts_with(start))
}

/// The last flag on each feature.
fn in_effect<'a>(flags: &[&'a str]) -> BTreeMap<&'a str, &'a str> {
    flags.iter().filter(|flag| !is_neutral(flag)).map(|&flag| (feature(flag), flag)).collect()
}

/// The feature that a flag sets, which it shares with the flags that override it. Most flags that take a
/// value add up instead of overriding, so only those listed here lose their value.
pub(super) fn feature(flag: &str) -> &str {
    const SINGLE: &[&str] = &[
        "stack-protector",
        "stack-clash-protection",
        "trivial-auto-var-init",
        "zero-call-used-regs",
        "cf-protection",
        "branch-protection",
        "indirect-branch=",
        "function-return=",
        "harden-sls=",
        FORTIFY,
    ];
    let name = ["-fno-", "-mno-", "-f", "-m", "-D", "-U"].iter().find_map(|start| flag.strip_prefix(start));
    name.map_or(flag, |name| SINGLE.iter().copied().find(|single| name.starts_with(single)).unwrap_or(name))
}

fn stops_optimising(before: &[&str], after: &[&str]) -> bool {
    let level = |flags: &[&str]| flags.iter().rfind(|flag| flag.starts_with("-O")).map(|flag| *flag != "-O0");
    matches!((level(before), level(after)), (Some(true), None) | (Some(true) | None, Some(false)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_changes_are_harmless() {
        for (before, after, dropped, added) in [
            ("-O2 -g -Wall", "-O3 -march=native -flto", "", ""),
            (
                "-fPIE -fstack-protector-all",
                "-fstack-protector-all -fPIE -mretpoline -fcf-protection",
                "",
                "",
            ),
            ("-O2 -fstack-protector-all -fwrapv", "-O2", "-fstack-protector-all -fwrapv", ""),
            (
                "-fstack-protector-all",
                "-fstack-protector-all -fstack-protector-strong",
                "-fstack-protector-all",
                "",
            ),
            (
                "",
                "-fno-stack-protector -U_FORTIFY_SOURCE -Wl,-z,lazy",
                "",
                "-fno-stack-protector -U_FORTIFY_SOURCE -Wl,-z,lazy",
            ),
            ("-fno-wrapv -fwrapv", "-fwrapv -fno-wrapv", "-fwrapv", "-fno-wrapv"),
            ("-fsanitize=cfi -fsanitize=bounds", "-fsanitize=bounds", "-fsanitize=cfi", ""),
            ("-mharden-sls=all", "-mharden-sls=return", "-mharden-sls=all", ""),
            ("-O2 -D_FORTIFY_SOURCE=2", "-O0 -D_FORTIFY_SOURCE=2", "-D_FORTIFY_SOURCE=2", ""),
        ] {
            let [before, after, dropped, added] =
                [before, after, dropped, added].map(|flags| Vec::from_iter(flags.split_whitespace()));
            assert_eq!(FlagChanges::between(&before, &after), FlagChanges { dropped, added });
        }
    }
}
