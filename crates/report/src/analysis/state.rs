//! How the observed states of two configurations differ.

use std::collections::{BTreeMap, BTreeSet};

use mitigations::on_or_off;
use serde::Serialize;

use crate::data::Subject;

/// One thing that was seen to differ from the baseline.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// A vulnerability's file, or a name for people.
    pub name: String,
    /// What it was under the baseline; absent if it was not there.
    pub baseline: Option<String>,
    /// What it is here, likewise.
    pub value: Option<String>,
}

impl Subject {
    /// All that was seen of it, by name.
    pub(crate) fn facts(&self) -> BTreeMap<String, String> {
        let (machine, state) = (&self.machine, &self.observed.state);
        let switch = |on| on_or_off(on).to_owned();
        let named = [
            ("CPU", machine.cpu.clone()),
            ("kernel", machine.kernel.clone()),
            ("microcode", machine.microcode.clone()),
            ("firmware", machine.firmware.clone()),
            ("SMT", machine.smt.active.map(switch)),
        ];
        let mut facts = state.facts.clone();
        facts.retain(|fact, _| !named.iter().any(|(name, _)| name.eq_ignore_ascii_case(fact)));
        facts.extend(named.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
        facts.extend(state.process.iter().map(|(control, &on)| (control.to_string(), switch(on))));
        facts.extend(state.env.iter().map(|(name, value)| (format!("${name}"), value.clone())));
        facts.extend(machine.vulnerabilities.clone());
        facts
    }
}

pub(super) fn differences(baseline: &Subject, subject: &Subject) -> Vec<Difference> {
    let (mut before, mut now) = (baseline.facts(), subject.facts());
    let names: BTreeSet<String> = before.keys().chain(now.keys()).cloned().collect();
    let difference =
        |name: String| Difference { baseline: before.remove(&name), value: now.remove(&name), name };
    names.into_iter().map(difference).filter(|difference| difference.baseline != difference.value).collect()
}
