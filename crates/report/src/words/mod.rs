//! What the formats for people say, written once. Each lays it out through [`Layout`].

pub(crate) mod figures;
pub(crate) mod overview;
pub(crate) mod results;
pub(crate) mod sections;

pub use figures::count;
use figures::{change, limit};
use mitigations::Boundary;
use stats::Verdict;

use crate::status::describe;
use crate::{Comparison, ConfigReport, Exposure, Report};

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
    let emulated = report.emulated.then(|| "emulated".to_owned());
    let parts = [Some(describe(&report.machine)).filter(|line| !line.is_empty()), emulated];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

/// The answer in a sentence.
pub(crate) fn answer(report: &Report) -> String {
    let mut compared: Vec<&ConfigReport> =
        report.others().filter(|config| config.geomean.is_some()).collect();
    compared.sort_by(|a, b| a.mean().ratio.partial_cmp(&b.mean().ratio).unwrap_or(std::cmp::Ordering::Equal));
    let base = &report.baseline;
    let verdict = |config: &ConfigReport| config.geomean.map_or(Verdict::Unclear, |mean| mean.verdict);
    let stands = |config: &ConfigReport| {
        let (name, change) = (&config.name, change(config.mean()));
        match verdict(config) {
            Verdict::Same => format!("`{name}` is the same, within {}", limit(report.margin)),
            Verdict::Unclear if config.mean().low.is_some() => {
                format!("`{name}` is not clearly different, at {change}")
            }
            Verdict::Unclear => format!("`{name}` measured {change}"),
            Verdict::Slower | Verdict::Faster => format!("`{name}` is {change}"),
        }
    };
    let sentence = match compared[..] {
        [] if report.configs.len() == 1 && !report.imported_from.is_empty() => {
            "This is one configuration alone. To compare it with another, give both files.".to_owned()
        }
        [] => format!("Nothing could be compared with `{base}`."),
        [only] => format!("Against `{base}`, {}.", stands(only)),
        [slowest, fastest] => format!("Against `{base}`, {}, and {}.", stands(slowest), stands(fastest)),
        [slowest, .., fastest] => {
            format!(
                "Against `{base}`, at the slow end {}, and at the fast end {}.",
                stands(slowest),
                stands(fastest)
            )
        }
    };
    let any = |kind| compared.iter().any(|config| config.comparison == kind && config.mean().low.is_some());
    let caveats = [
        (report.emulated, " The CPU was emulated, so these timings are not costs."),
        (
            report.guest && !report.emulated,
            " That is the price of a guest kernel's mitigations, not the host's.",
        ),
        (any(Comparison::NotInterleaved), " Not all were interleaved."),
        (any(Comparison::SingleBoot), " The intervals are from single boots."),
    ];
    sentence
        + &String::from_iter(caveats.into_iter().filter(|(applies, _)| *applies).map(|(_, caveat)| caveat))
}
