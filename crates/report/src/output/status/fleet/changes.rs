//! What has changed between an earlier status of a fleet and the present one.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use mitigations::{Machine, State, Vulnerability};
use serde::Serialize;

use super::entry::{Entry, States, rank, state_name, states};
use crate::prose::machine::smt;

/// How a machine, or one fact about it, has changed. The variants are in the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Trend {
    Worse,
    /// The earlier status has the machine, and the present one does not name it.
    Missing,
    /// One of the two could not be read.
    NotCompared,
    New,
    /// It is different, but neither better nor worse.
    Changed,
    Better,
}

/// One fact that has changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(super) struct Difference {
    /// The name of a flaw, or of a fact such as `kernel`.
    pub what: String,
    pub before: String,
    pub after: String,
    pub trend: Trend,
}

/// A machine that has changed. Its trend is `Worse` if any difference is.
#[derive(Debug, Serialize)]
pub(super) struct Changed {
    pub name: String,
    pub trend: Trend,
    pub differences: Vec<Difference>,
}

/// The machines that have changed, the worst first. They are matched by name, unless each side has only one.
pub(super) fn between(earlier: &[Entry], now: &[Entry]) -> Vec<Changed> {
    let by_name: HashMap<&str, &Entry> = earlier.iter().map(|entry| (entry.name.as_str(), entry)).collect();
    let only = if let ([only], [_]) = (earlier, now) { Some(only) } else { None };
    let whole = |entry: &Entry, trend| Changed { name: entry.name.clone(), trend, differences: Vec::new() };
    let mut changes = Vec::from_iter(now.iter().filter_map(|entry| {
        match (
            only.or(by_name.get(entry.name.as_str()).copied()).map(|before| &before.machine),
            &entry.machine,
        ) {
            (None, _) => Some(whole(entry, Trend::New)),
            (Some(Ok(before)), Ok(after)) => {
                let differences = differences(before, after);
                let has = |trend| differences.iter().any(|difference| difference.trend == trend);
                let trend =
                    [Trend::Worse, Trend::Better, Trend::Changed].into_iter().find(|&trend| has(trend))?;
                Some(Changed { differences, ..whole(entry, trend) })
            }
            _ => Some(whole(entry, Trend::NotCompared)),
        }
    }));
    let present: HashSet<&str> = now.iter().map(|entry| entry.name.as_str()).collect();
    let missing = earlier.iter().filter(|entry| only.is_none() && !present.contains(entry.name.as_str()));
    changes.extend(missing.map(|entry| whole(entry, Trend::Missing)));
    changes.sort_by_key(|changed| changed.trend);
    changes
}

fn differences(before: &Machine, after: &Machine) -> Vec<Difference> {
    if before == after {
        return Vec::new();
    }
    let [(old_states, old), (new_states, new)] = [before, after].map(|machine| {
        let by_name: HashMap<_, _> =
            machine.status().into_iter().map(|flaw| (flaw.name.clone(), flaw)).collect();
        (states(machine), by_name)
    });
    let flaws =
        BTreeSet::from_iter(old_states.keys().chain(new_states.keys())).into_iter().filter_map(|flaw| {
            // A flaw that is not listed at all is one that the CPU does not have.
            let state = |states: &States| states.get(flaw).copied().unwrap_or(Some(State::NotAffected));
            let (then, now) = (state(&old_states), state(&new_states));
            let (before, after, trend) = if then == now {
                within_state(old.get(flaw)?, new.get(flaw)?)?
            } else {
                (state_name(then).to_owned(), state_name(now).to_owned(), trend(then, now))
            };
            Some(Difference { what: flaw.clone(), before, after, trend })
        });
    let facts = |machine: &Machine| {
        let Machine { cpu, microcode, kernel, hypervisor, .. } = machine.clone();
        [
            ("CPU", cpu),
            ("microcode", microcode),
            ("kernel", kernel),
            ("SMT", smt(machine)),
            ("hypervisor", hypervisor),
        ]
    };
    // A fact that one capture does not show has not changed for that reason.
    let facts = facts(before).into_iter().zip(facts(after)).filter_map(|((what, before), (_, after))| {
        let (before, after) = before.zip(after).filter(|(before, after)| before != after)?;
        Some(Difference { what: what.to_owned(), before, after, trend: Trend::Changed })
    });
    flaws.chain(facts).sorted_by_key(|difference| difference.trend).collect()
}

/// Only knowledge can be an improvement. A flaw that was open and is now unknown or not checked has not become better.
fn trend(then: Option<State>, now: Option<State>) -> Trend {
    let is_known = |state| !matches!(state, None | Some(State::Unknown));
    let is_safe = |state| matches!(state, Some(State::Mitigated | State::NotAffected));
    match (is_known(then), is_known(now)) {
        _ if is_safe(then) && is_safe(now) => Trend::Changed,
        _ if is_safe(now) => Trend::Better,
        _ if is_safe(then) || now == Some(State::Vulnerable) => Trend::Worse,
        (true, true) if rank(now) > rank(then) => Trend::Better,
        (true, false) if then == Some(State::Partial) => Trend::Worse,
        _ => Trend::Changed,
    }
}

/// How a flaw has changed although its state has not: in the boundaries that are protected, or else in the mechanism.
fn within_state(then: &Vulnerability, now: &Vulnerability) -> Option<(String, String, Trend)> {
    if then.protects == now.protects {
        return (then.mechanism != now.mechanism)
            .then(|| (then.mechanism.clone(), now.mechanism.clone(), Trend::Changed));
    }
    let protects =
        |flaw: &Vulnerability| match flaw.protects.iter().map(|boundary| boundary.prose()).join(", ") {
            none if none.is_empty() => "protects nothing".to_owned(),
            some => format!("protects {some}"),
        };
    let keeps_all = then.protects.iter().all(|boundary| now.protects.contains(boundary));
    Some((protects(then), protects(now), if keeps_all { Trend::Better } else { Trend::Worse }))
}
