//! The workloads of each preset.

use workloads::{BUILTINS, Kind};

use crate::Workload;

pub(super) fn builtins(wanted: impl Fn(&Kind) -> bool) -> Vec<Workload> {
    let chosen = BUILTINS.iter().filter(|builtin| wanted(&builtin.kind));
    chosen.map(|builtin| Workload { optional: true, ..Workload::from_builtin(builtin.name) }).collect()
}

/// For a study of the kernel's mitigations that names no workload.
pub(super) fn default() -> Vec<Workload> {
    builtins(|kind| matches!(kind, Kind::Kernel(_)))
}

pub(super) fn zen2_retbleed() -> Vec<Workload> {
    default()
}

pub(super) fn skylake_call_depth() -> Vec<Workload> {
    default()
}
