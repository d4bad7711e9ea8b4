//! A fleet's status, for programs. Each format is written as it is worked out, since it may run to hundreds of megabytes.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::changes::{Changed, Trend};
use super::entry::state_name;
use super::model::{Failure, Fleet};
use super::prose;
use crate::output::export::text_cell;
use crate::output::status::monitoring::{self, Level, Scraped, without_bars};
use crate::prose::machine::smt;

/// A JSON array whose items are made one at a time.
struct Lazy<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Lazy<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

/// Writes the JSON. Each of its `machines` is the status of one machine, with its name, its source and its group.
pub fn json(fleet: &Fleet, out: &mut impl Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a, M, G> {
        machines: M,
        groups: G,
        errors: &'a [Failure],
        #[serde(skip_serializing_if = "Option::is_none")]
        changes: Option<&'a [Changed]>,
    }
    let machines = Lazy(|| {
        fleet.members().map(|(group, _, member)| {
            let mut status = crate::output::status::json(&member.machine);
            (status["name"], status["source"], status["group"]) =
                (json!(member.name), json!(member.source), json!(group));
            status
        })
    });
    let groups = Lazy(|| {
        (1..).zip(&fleet.groups).map(|(number, group)| {
            let states = serde_json::Map::from_iter(group.states.iter().map(|(flaw, &state)| (flaw.clone(), json!(state_name(state)))));
            json!({"group": number, "machines": Vec::from_iter(group.members.iter().map(|member| &member.name)), "states": states})
        })
    });
    let document = Document { machines, groups, errors: &fleet.failures, changes: fleet.changes.as_deref() };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}

/// Writes a table with a row for each machine, and a column for each flaw.
pub fn csv(fleet: &Fleet, out: &mut impl Write) -> io::Result<()> {
    const FACTS: [&str; 7] = ["host", "group", "cpu", "microcode", "kernel", "smt", "hypervisor"];
    let flaws = Vec::from_iter(fleet.columns.iter().map(|column| column.name.as_str()).sorted());
    let has_column = HashSet::<&str>::from_iter(flaws.iter().copied());
    let changes: HashMap<&str, &Changed> =
        fleet.changes.iter().flatten().map(|it| (it.name.as_str(), it)).collect();
    let mut table = ::csv::Writer::from_writer(out);
    // The error keeps its kind, so that a closed pipe is still recognised as one.
    let mut write = |cells: Vec<String>| {
        table.write_record(cells.iter().map(|cell| text_cell(cell))).map_err(|error| {
            match error.into_kind() {
                ::csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            }
        })
    };
    let since = fleet.changes.is_some().then_some(["change", "differences"]).into_iter().flatten();
    write(
        FACTS
            .into_iter()
            .chain(flaws.iter().copied())
            .chain(["other_flaws", "error"])
            .chain(since)
            .map(str::to_owned)
            .collect(),
    )?;
    let mut row = |name: &str, mut cells: Vec<String>, error: &str| {
        cells.insert(0, name.to_owned());
        cells.resize(FACTS.len() + flaws.len() + 1, String::new());
        cells.push(error.to_owned());
        cells.extend(fleet.changes.iter().flat_map(|_| match changes.get(name) {
            Some(changed) => [
                <&str>::from(changed.trend).to_owned(),
                changed.differences.iter().map(prose::describe).join("; "),
            ],
            None => [String::new(), String::new()],
        }));
        write(cells)
    };
    for (number, group, member) in fleet.members() {
        let machine = &member.machine;
        let facts = [
            Some(number.to_string()),
            machine.cpu.clone(),
            machine.microcode.clone(),
            machine.kernel.clone(),
            smt(machine),
            machine.hypervisor.clone(),
        ];
        let states = flaws
            .iter()
            .map(|&flaw| group.states.get(flaw).map_or("", |&state| state_name(state)).to_owned());
        let others = group.states.iter().filter(|(flaw, _)| !has_column.contains(flaw.as_str()));
        let others = others.map(|(flaw, &state)| format!("{flaw}: {}", state_name(state))).join("; ");
        row(
            &member.name,
            facts.into_iter().map(Option::unwrap_or_default).chain(states).chain([others]).collect(),
            "",
        )?;
    }
    for failure in &fleet.failures {
        row(&failure.name, Vec::new(), &failure.error)?;
    }
    for missing in fleet.changes.iter().flatten().filter(|changed| changed.trend == Trend::Missing) {
        row(&missing.name, Vec::new(), "")?;
    }
    table.flush()
}

/// Writes the gauges of each machine, with its name as the label `host`.
pub fn prometheus(fleet: &Fleet, out: &mut impl Write) -> io::Result<()> {
    let read = fleet
        .members()
        .map(|(_, _, member)| Scraped { host: Some(&member.name), machine: Some(&member.machine) });
    let failed = fleet.failures.iter().map(|failure| Scraped { host: Some(&failure.name), machine: None });
    monitoring::write_gauges(&Vec::from_iter(read.chain(failed)), out)
}

/// A Nagios plugin's output and exit status, which is that of the worst machine. One that was not read is unknown.
pub fn nagios(fleet: &Fleet) -> (String, u8) {
    let read = fleet
        .members()
        .map(|(_, _, member)| (Level::of(&member.machine, &member.machine.status()), member.name.as_str()));
    let failed = fleet.failures.iter().map(|failure| (Level::Unknown, failure.error.as_str()));
    let by_level = read.chain(failed).into_group_map();
    let worst = by_level.keys().max().copied().unwrap_or(Level::Unknown);
    let levels = [Level::Critical, Level::Unknown, Level::Warning, Level::Ok];
    let counts = levels.map(|level| {
        format!("{}={};;;0", level.word().to_lowercase(), by_level.get(&level).map_or(0, Vec::len))
    });
    let mut text = format!("SPECTAX {} - {} | {}\n", worst.word(), prose::headline(fleet), counts.join(" "));
    for (level, names) in
        levels.iter().filter(|&&level| level != Level::Ok).filter_map(|level| by_level.get_key_value(level))
    {
        text += &(without_bars(&format!("{}: {}", level.word(), names.join(", "))) + "\n");
    }
    (text, worst.code())
}
