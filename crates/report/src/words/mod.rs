//! What the formats for people say, written once. Each lays it out through [`Layout`].

mod answer;
pub(crate) mod figures;
pub(crate) mod overview;
pub(crate) mod results;
pub(crate) mod sections;

pub(crate) use answer::answer;
pub use figures::count;
use mitigations::Boundary;

use crate::status::describe;
use crate::{Exposure, Report};

/// A bar, as far as the lower end of its interval.
pub(crate) const SOLID: char = '\u{2588}';
/// The interval.
pub(crate) const SHADED: char = '\u{2591}';

/// A page in some format. Whatever it is given stays text.
pub(crate) trait Layout {
    fn title(&mut self, text: &str);
    fn heading(&mut self, text: &str);
    /// A paragraph under a title.
    fn line(&mut self, text: &str);
    /// A paragraph under a heading.
    fn paragraph(&mut self, text: &str);
    /// An item of a list, whose label is `- ` or ends in a colon.
    fn item(&mut self, label: &str, text: &str);
    /// What a program printed.
    fn output(&mut self, text: &str);
    /// The first row is the head. `layout` is as for [`crate::text::Page::table`].
    fn table(&mut self, layout: &str, rows: Vec<Vec<String>>);
    fn gap(&mut self) {}
    /// How many characters a table may be wide.
    fn width(&self) -> usize {
        usize::MAX
    }
}

/// Splits a sentence into its plain parts and the names that stand in backticks, marked `true`.
pub(crate) fn spans(text: &str) -> Vec<(bool, &str)> {
    let parts = Vec::from_iter([false, true].into_iter().cycle().zip(text.split('`')));
    let paired = parts.len() % 2 == 1 && parts.iter().all(|&(name, part)| !name || !part.is_empty());
    if paired { parts } else { vec![(false, text)] }
}

pub(crate) fn cells<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).to_vec()
}

/// "a, b and c".
pub(crate) fn listed<'a>(items: impl Iterator<Item = &'a str>) -> String {
    match &Vec::from_iter(items)[..] {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        items => items.concat(),
    }
}

/// "`a`, `b` and `c`".
pub(crate) fn quoted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    listed(Vec::from_iter(names.map(|name| format!("`{name}`"))).iter().map(String::as_str))
}

/// "Meltdown (user-kernel)", for each.
pub(crate) fn exposures(all: &[Exposure]) -> String {
    let one = |exposure: &Exposure| match exposure.boundaries.len() {
        0 => exposure.title.clone(),
        all if all == Boundary::ALL.len() => format!("{} [every boundary]", exposure.title),
        _ => format!(
            "{} [{}]",
            exposure.title,
            Vec::from_iter(exposure.boundaries.iter().map(|boundary| boundary.name())).join(", ")
        ),
    };
    Vec::from_iter(all.iter().map(one)).join("; ")
}

/// `several` says that other machines stand beside it.
pub(crate) fn title(report: &Report, several: bool) -> String {
    let name = if several && report.label != report.name {
        format!("{} on {}", report.name, report.label)
    } else {
        report.name.clone()
    };
    if report.imported_from.is_empty() {
        format!("{name}: {}, begun {}", count(report.rounds as usize, "round"), report.started)
    } else {
        format!("{name}: from {}", listed(report.imported_from.iter().copied()))
    }
}

/// The machine in a line, which may be empty.
pub(crate) fn provenance(report: &Report) -> String {
    let machine = describe(&report.machine);
    let emulated = (report.emulated && !machine.ends_with("emulated")).then(|| "emulated".to_owned());
    let parts = [Some(machine).filter(|line| !line.is_empty()), emulated];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}
