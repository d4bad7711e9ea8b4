//! A fleet's machines, and the groups of those whose flaws are in the same states.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use mitigations::{Machine, State};
use serde::Serialize;

use super::changes::{self, Changed};
use super::entry::{Entry, States, WORST_FIRST, rank, states};

/// The most machines that a fleet may have.
pub const MOST_MACHINES: usize = 100_000;
/// The most flaws that get a column. Kernels know about twenty, but a capture may name any number.
const MOST_COLUMNS: usize = 48;

pub(super) struct Member {
    pub name: String,
    pub source: String,
    pub machine: Machine,
}

#[derive(Serialize)]
pub(super) struct Failure {
    pub name: String,
    pub source: String,
    pub error: String,
}

/// Machines whose flaws are all in the same states.
pub(super) struct Group {
    pub states: States,
    pub members: Vec<Member>,
}

impl Group {
    /// The names of the flaws that are in `state`, or were not checked if that is `None`.
    pub fn flaws(&self, state: Option<State>) -> impl Iterator<Item = &str> {
        self.states.iter().filter(move |(_, own)| **own == state).map(|(name, _)| name.as_str())
    }
}

/// A flaw, and how many machines have it in each of [`WORST_FIRST`].
pub(super) struct Column {
    pub name: String,
    pub counts: [usize; WORST_FIRST.len()],
}

/// Many machines, ready to be shown.
pub struct Fleet {
    /// The worst first.
    pub(super) groups: Vec<Group>,
    /// The worst first.
    pub(super) columns: Vec<Column>,
    pub(super) failures: Vec<Failure>,
    /// What has changed, if the fleet was compared with an earlier one.
    pub(super) changes: Option<Vec<Changed>>,
}

impl Fleet {
    /// Groups `entries`, and compares them with the `earlier` ones if there are any.
    pub fn new(entries: Vec<Entry>, earlier: Option<Vec<Entry>>) -> Self {
        let entries = with_unique_names(entries);
        let changes = earlier.map(|earlier| changes::between(&with_unique_names(earlier), &entries));
        let (mut by_states, mut failures) = (HashMap::<Vec<(String, usize)>, Vec<Member>>::new(), Vec::new());
        for Entry { name, source, machine } in entries {
            match machine {
                Ok(machine) => {
                    let key = states(&machine).into_iter().map(|(flaw, state)| (flaw, rank(state))).collect();
                    by_states.entry(key).or_default().push(Member { name, source, machine });
                }
                Err(error) => failures.push(Failure { name, source, error }),
            }
        }
        let mut groups = Vec::from_iter(by_states.into_iter().map(|(key, members)| Group {
            states: key.into_iter().map(|(flaw, rank)| (flaw, WORST_FIRST[rank])).collect(),
            members,
        }));
        groups.sort_by_cached_key(|group| {
            let open =
                WORST_FIRST[..rank(Some(State::Mitigated))].iter().map(|&state| group.flaws(state).count());
            (Reverse(Vec::from_iter(open)), Reverse(group.members.len()), group.members[0].name.clone())
        });
        Self { columns: columns(&groups), groups, failures, changes }
    }

    /// The message for each machine that could not be read.
    pub fn errors(&self) -> impl Iterator<Item = &str> {
        self.failures.iter().map(|failure| failure.error.as_str())
    }

    /// Every machine that was read, the worst first, with the number of its group. Groups are numbered from 1.
    pub(super) fn members(&self) -> impl Iterator<Item = (usize, &Group, &Member)> {
        (1..)
            .zip(&self.groups)
            .flat_map(|(number, group)| group.members.iter().map(move |member| (number, group, member)))
    }

    /// The columns of the flaws that are not known to spare every machine.
    pub(super) fn columns_of_concern(&self) -> impl Iterator<Item = &Column> + Clone {
        self.columns
            .iter()
            .filter(|column| column.counts[..rank(Some(State::NotAffected))].iter().any(|&count| count > 0))
    }
}

fn columns(groups: &[Group]) -> Vec<Column> {
    let mut counts = BTreeMap::<&str, [usize; WORST_FIRST.len()]>::new();
    for group in groups {
        for (flaw, &state) in &group.states {
            counts.entry(flaw).or_default()[rank(state)] += group.members.len();
        }
    }
    let worst = counts.into_iter().sorted_by_key(|&(_, counts)| Reverse(counts)).take(MOST_COLUMNS);
    worst.map(|(name, counts)| Column { name: name.to_owned(), counts }).collect()
}

/// Entries that share a name are named after their sources instead, and numbered if they share those too.
fn with_unique_names(mut entries: Vec<Entry>) -> Vec<Entry> {
    let mut sources = HashMap::<String, (String, bool)>::new();
    for entry in &entries {
        let (first, is_shared) = sources.entry(entry.name.clone()).or_insert((entry.source.clone(), false));
        *is_shared |= *first != entry.source;
    }
    let (mut taken, mut numbers) = (HashSet::new(), HashMap::<String, usize>::new());
    for entry in &mut entries {
        let stem = if sources[&entry.name].1 { entry.source.clone() } else { entry.name.clone() };
        entry.name.clone_from(&stem);
        while !taken.insert(entry.name.clone()) {
            let number = numbers.entry(stem.clone()).or_insert(1);
            *number += 1;
            entry.name = format!("{stem} ({number})");
        }
    }
    entries
}
