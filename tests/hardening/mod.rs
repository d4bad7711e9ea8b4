//! Hardening, with whatever `crate::TOOLS` names: the plain tests use the installed C compiler, and the system
//! tests use both compilers with both linkers.

mod generated;
mod layout;
mod limits;
mod linking;
mod masking;
pub mod reentry;
mod traps;
mod tuning;
mod verdicts;
mod wrapper;

use crate::support::{ROOT, Ran, Sandbox};

/// Each policy alone, and combinations in which one pass hardens what another adds.
pub const POLICIES: &[&str] = &[
    "seses",
    "lvi-cfi",
    "retpoline",
    "return-thunk",
    "call-depth",
    "sls",
    "lvi",
    "branch",
    "strict",
    "seses+retpoline+sls",
    "strict+retpoline",
    "retpoline+return-thunk",
    "branch+retpoline+call-depth",
    "mask",
    "mask+retpoline",
    "mask+retpoline+return-thunk+sls",
];

/// The paths of all the files in those folders of `assembly`.
fn fixtures(folders: &[&str]) -> Vec<String> {
    let entries = |folder| std::fs::read_dir(format!("{ROOT}/tests/hardening/assembly/{folder}")).unwrap();
    let mut paths = Vec::from_iter(
        folders.iter().flat_map(entries).map(|entry| entry.unwrap().path().display().to_string()),
    );
    paths.sort();
    assert!(paths.len() >= 10);
    paths
}

impl Sandbox {
    /// Compiles through the wrapper. `$TRAPS` is the folder of fixtures.
    #[track_caller]
    pub fn wrapped(&self, policy: &str, command: &str) -> Ran {
        self.sh(&format!(
            "TRAPS=$ROOT/tests/hardening/traps; set -x; spectax cc --policy {policy} -- {command}"
        ))
        .exits(0)
    }

    /// Builds `program` from `command`, runs it, and verifies it.
    #[track_caller]
    pub fn passes(&self, policy: &str, command: &str) {
        self.wrapped(policy, &format!("{command} -o program"));
        self.sh(&format!(
            "echo '{policy}: {command}'; ./program && spectax verify --policy {policy} program"
        ))
        .exits(0);
    }
}
