//! The sentences and lists that the text and the page of a fleet share.

use std::collections::HashMap;

use itertools::Itertools;
use mitigations::{Machine, State};

use super::changes::{Changed, Difference, Trend};
use super::entry::{WORST_FIRST, rank, state_name};
use super::model::{Fleet, Group};
use crate::escape::one_line;
use crate::prose::{Layout, count};

/// How many different CPUs or kernels of a group are named.
const MOST_NAMED: usize = 5;

/// The mark of a state in the table of groups by flaws. `None` is for a flaw that the group's machines do not list.
pub(super) fn mark(state: Option<Option<State>>) -> char {
    match state {
        Some(Some(State::Vulnerable)) => 'V',
        Some(Some(State::Unknown)) => '?',
        Some(Some(State::Partial)) => 'p',
        Some(None) => '-',
        Some(Some(State::Mitigated)) => 'm',
        Some(Some(State::NotAffected)) | None => '.',
    }
}

pub(super) fn legend() -> String {
    WORST_FIRST.iter().map(|&state| format!("{} {}", mark(Some(state)), state_name(state))).join(", ")
}

/// How many machines there are, by the worst state of each.
pub(super) fn headline(fleet: &Fleet) -> String {
    let mut counts = [0; WORST_FIRST.len()];
    for group in &fleet.groups {
        counts[group.states.values().map(|&state| rank(state)).min().unwrap_or(rank(None))] +=
            group.members.len();
    }
    let [vulnerable, unknown, partial, unchecked, mitigated, spared] = counts;
    let parts = [
        (vulnerable, "vulnerable"),
        (unknown, "unknown"),
        (partial, "partial"),
        (unchecked, "not fully checked"),
        (mitigated + spared, "mitigated or not affected"),
        (fleet.failures.len(), "not read"),
    ];
    let total = count(counts.iter().sum::<usize>() + fleet.failures.len(), "machine");
    let parts =
        parts.iter().filter(|(number, _)| *number > 0).map(|(number, words)| format!("{number} {words}"));
    format!("{total}: {}", parts.format(", "))
}

pub(super) fn failures(page: &mut dyn Layout, fleet: &Fleet) {
    page.list("Not read", &Vec::from_iter(fleet.errors().map(one_line)));
}

/// Machines with the same changes are listed together.
pub(super) fn changes(page: &mut dyn Layout, fleet: &Fleet) {
    let Some(changes) = &fleet.changes else { return };
    if changes.is_empty() {
        page.heading("Nothing has changed");
    }
    let mut alike = HashMap::<(Trend, &[Difference]), Vec<&str>>::new();
    for Changed { name, trend, differences } in changes {
        alike.entry((*trend, differences)).or_default().push(name);
    }
    for ((trend, differences), names) in
        changes.iter().filter_map(|it| alike.remove_entry(&(it.trend, &it.differences)))
    {
        let title = match trend {
            Trend::Worse => "Worse than before",
            Trend::Missing => "No longer listed",
            Trend::NotCompared => "Not compared, because one status could not be read",
            Trend::New => "New",
            Trend::Changed => "Changed",
            Trend::Better => "Better than before",
        };
        page.heading(&format!("{title}: {}", count(names.len(), "machine")));
        page.item("machines: ", &one_line(&names.join(", ")));
        differences.iter().for_each(|difference| page.bullet(&describe(difference)));
    }
}

pub(super) fn describe(Difference { what, before, after, .. }: &Difference) -> String {
    one_line(&format!("{what}: {before} -> {after}"))
}

/// The number of machines on which each flaw is open, in each way. `numbered` adds the number of each flaw's column.
pub(super) fn flaws(page: &mut dyn Layout, fleet: &Fleet, numbered: bool) {
    let shown = rank(Some(State::Mitigated));
    let head = std::iter::once("flaw").chain(WORST_FIRST[..shown].iter().map(|&state| state_name(state)));
    let rows = (1..).zip(fleet.columns_of_concern()).map(|(number, column)| {
        let name = if numbered { format!("{number}. {}", column.name) } else { column.name.clone() };
        let counts = column.counts[..shown]
            .iter()
            .map(|&count| if count == 0 { String::new() } else { count.to_string() });
        std::iter::once(one_line(&name)).chain(counts).collect()
    });
    page.heading("Machines on which each flaw may be open");
    page.table("lrrrr", std::iter::once(head.map(str::to_owned).collect()).chain(rows).collect());
}

pub(super) fn groups(page: &mut dyn Layout, fleet: &Fleet) {
    for (number, group) in (1..).zip(&fleet.groups) {
        page.heading(&format!("Group {number}: {}", count(group.members.len(), "machine")));
        let open = WORST_FIRST[..rank(Some(State::Mitigated))]
            .iter()
            .map(|&state| (state_name(state), group.flaws(state).join(", ")));
        let items = [("machines", group.members.iter().map(|member| &member.name).join(", "))]
            .into_iter()
            .chain([
                ("CPU", commonest(group, |machine| machine.cpu.as_deref())),
                ("kernel", commonest(group, |machine| machine.kernel.as_deref())),
            ])
            .chain(open);
        for (label, text) in items.filter(|(_, text)| !text.is_empty()) {
            page.item(&format!("{:<13}", format!("{label}:")), &one_line(&text));
        }
    }
}

/// The values that a fact has in a group, each with its number of machines unless all share it.
fn commonest(group: &Group, fact: fn(&Machine) -> Option<&str>) -> String {
    let counts = group.members.iter().filter_map(|member| fact(&member.machine)).counts();
    let others = counts.len().saturating_sub(MOST_NAMED);
    let named = counts
        .into_iter()
        .sorted_by_key(|&(value, count)| (std::cmp::Reverse(count), value))
        .take(MOST_NAMED);
    let named =
        named.map(
            |(value, count)| {
                if count == group.members.len() { value.to_owned() } else { format!("{value} ({count})") }
            },
        );
    named.chain((others > 0).then(|| format!("{others} more"))).join("; ")
}
