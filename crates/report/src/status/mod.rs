//! A machine's status, for people and for programs.

mod monitoring;

use mitigations::{Machine, State, System, Vulnerability};
pub use monitoring::{nagios, nagios_failure, prometheus};

use crate::text::Page;

fn smt(machine: &Machine) -> Option<String> {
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
        machine.cpus.map(|cpus| crate::text::count(cpus as usize, "CPU")),
        smt(machine).map(|smt| format!("SMT {smt}")),
        machine.kernel.as_ref().map(|kernel| format!("{} {kernel}", machine.system())),
        machine.hypervisor.as_ref().map(|hypervisor| format!("under {hypervisor}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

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

/// For people, the worst first.
pub fn text(machine: &Machine) -> String {
    let mut page = Page::default();
    let cpu = match (&machine.cpu, &machine.cpu_id) {
        (Some(name), Some(id)) => Some(format!("{name} ({id})")),
        (name, id) => name.clone().or(id.clone()),
    };
    let system = (machine.system() != System::Linux).then(|| machine.system().to_string());
    let kernel = system
        .into_iter()
        .chain(machine.kernel.clone())
        .reduce(|system, release| format!("{system} {release}"));
    // A capture may simply not mention one, and on arm64 none need show itself.
    let none = machine.arch.as_ref().map(|_| "none seen".to_owned());
    for (label, value) in [
        ("CPU:        ", cpu),
        ("Microcode:  ", machine.microcode.clone()),
        ("Kernel:     ", kernel),
        ("SMT:        ", smt(machine)),
        ("Hypervisor: ", machine.hypervisor.clone().or(none)),
    ] {
        page.line(&format!("{label}{}", value.as_deref().unwrap_or("unknown")));
    }
    machine.vbs.iter().for_each(|vbs| page.line(&format!("VBS:        {vbs}")));
    let status = machine.status();
    page.line(&format!("Flaws:      {}", if status.is_empty() { SILENT.to_owned() } else { tally(&status) }));

    for flaw in State::ALL
        .into_iter()
        .filter(|&state| state != State::NotAffected)
        .flat_map(|state| in_state(&status, state))
    {
        page.heading(&format!("{} ({}): {}", flaw.name, flaw.title, flaw.state.name()));
        page.item("how:      ", &flaw.mechanism);
        let (protected, open): (Vec<_>, Vec<_>) =
            flaw.boundaries.iter().partition(|boundary| flaw.protects.contains(boundary));
        let words = |boundaries: Vec<&mitigations::Boundary>| {
            boundaries.iter().map(|boundary| boundary.words()).collect::<Vec<_>>().join(", ")
        };
        for (label, text) in [
            ("protects: ", words(protected)),
            ("at stake: ", words(open)),
            ("CVEs:     ", flaw.cves.join(", ")),
        ] {
            if !text.is_empty() {
                page.item(label, &text);
            }
        }
        page.verbatim("raw:      ", &flaw.raw.replace('\n', " "));
    }
    if in_state(&status, State::NotAffected).next().is_some() {
        page.heading("Not affected");
        page.table(
            "lw",
            in_state(&status, State::NotAffected).map(|flaw| vec![flaw.name.clone(), flaw.cves.join(", ")]),
        );
    }
    page.finish()
}

/// For programs.
pub fn json(machine: &Machine) -> serde_json::Value {
    let mut document = serde_json::json!(machine);
    document["vulnerabilities"] = serde_json::json!(machine.status());
    document
}
