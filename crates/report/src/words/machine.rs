//! A machine, in words.

use mitigations::{Machine, State};

use super::count;

pub(crate) fn smt(machine: &Machine) -> Option<String> {
    Some(
        match (machine.smt.active?, machine.smt.control.as_deref()) {
            (true, _) => "on",
            (false, Some("notsupported" | "notimplemented")) => "not available",
            (false, Some("forceoff")) => "forced off",
            (false, _) => "off",
        }
        .to_owned(),
    )
}

/// The machine in a line.
pub fn describe(machine: &Machine) -> String {
    let parts = [
        machine.cpu.clone(),
        machine.cpus.map(|cpus| count(cpus as usize, "CPU")),
        smt(machine).map(|smt| format!("SMT {smt}")),
        machine.kernel.as_ref().map(|kernel| format!("{} {kernel}", machine.system())),
        machine.hypervisor.as_ref().map(|hypervisor| format!("under {hypervisor}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// A row for each flaw that it is not spared: its title, its state, and how it is mitigated.
pub(crate) fn flaws(machine: &Machine) -> Vec<Vec<String>> {
    let affected = machine.status().into_iter().filter(|flaw| flaw.state != State::NotAffected);
    affected.map(|flaw| vec![flaw.title, flaw.state.name().to_owned(), flaw.mechanism]).collect()
}
