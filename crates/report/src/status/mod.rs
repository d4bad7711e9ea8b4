//! A machine's status, for people and for programs.

mod monitoring;
mod page;

use mitigations::{Machine, State, Vulnerability};
pub use monitoring::{nagios, nagios_failure, prometheus};
pub use page::text;

pub use crate::words::machine::describe;

/// The number of vulnerabilities in each state that occurs, the worst first.
fn tally(status: &[Vulnerability]) -> String {
    let counts = State::ALL.map(|state| (in_state(status, state).count(), state.name()));
    counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, name)| format!("{count} {name}"))
        .collect::<Vec<_>>()
        .join(", ")
}

fn in_state(status: &[Vulnerability], state: State) -> impl Iterator<Item = &Vulnerability> {
    status.iter().filter(move |flaw| flaw.state == state)
}

const SILENT: &str = "the kernel reports on no vulnerability, so none can be taken as mitigated";

/// For programs.
pub fn json(machine: &Machine) -> serde_json::Value {
    let mut document = serde_json::json!(machine);
    document["vulnerabilities"] = serde_json::json!(machine.status());
    document
}
