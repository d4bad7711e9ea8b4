//! One machine of a fleet, and the states of its flaws.

use std::collections::BTreeMap;

use mitigations::{Machine, State};

/// A machine as it was read, or a message that says why it could not be.
pub struct Entry {
    /// Its name, which need not be unique yet.
    pub name: String,
    /// The file or the host that it was read from.
    pub source: String,
    /// The machine, or the message.
    pub machine: Result<Machine, String>,
}

/// The state of each flaw of a machine, by name. One that was not checked has `None`.
pub(super) type States = BTreeMap<String, Option<State>>;

pub(super) fn states(machine: &Machine) -> States {
    let unchecked = machine.unchecked().into_iter().map(|name| (name.to_owned(), None));
    unchecked.chain(machine.status().into_iter().map(|flaw| (flaw.name, Some(flaw.state)))).collect()
}

/// Every state, with `None` for a flaw that was not checked. That counts against a machine, so it comes before `mitigated`.
pub(super) const WORST_FIRST: [Option<State>; 6] = [
    Some(State::Vulnerable),
    Some(State::Unknown),
    Some(State::Partial),
    None,
    Some(State::Mitigated),
    Some(State::NotAffected),
];

pub(super) fn rank(state: Option<State>) -> usize {
    WORST_FIRST.iter().position(|&other| other == state).unwrap_or_default()
}

pub(super) fn state_name(state: Option<State>) -> &'static str {
    state.map_or("not-checked", State::name)
}
