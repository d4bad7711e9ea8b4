//! The parts of a report that are sentences: what was asked and seen, and what a reader must know.

use std::collections::BTreeSet;

use study::results::Status;

use super::figures::{count, limit};
use super::{Judged, Layout, Unclear, cells, exposures};
use crate::{Comparison, ConfigReport, Difference, Report, Row};

/// Whether there is anything to say of a configuration's state. Other tools seldom record any.
pub(crate) fn has_state(report: &Report, config: &ConfigReport) -> bool {
    report.imported_from.is_empty() || !config.differences.is_empty()
}

/// What was asked of the machine, what was seen, and how that differs from the baseline.
pub(crate) fn config(page: &mut dyn Layout, report: &Report, config: &ConfigReport) {
    let role = match config.comparison {
        _ if config.name == report.baseline => " (baseline)",
        Comparison::NotInterleaved => " (not interleaved)",
        _ => "",
    };
    page.heading(&format!("{}{role}: {}", config.name, config.status.name()));
    if report.imported_from.is_empty() {
        page.item("asked: ", &config.asked.summary());
        if !config.evidence.is_empty() {
            page.item("seen:  ", &config.evidence.join("; "));
        }
        if let Some(reason) = &config.reason {
            page.item(if config.status == Status::NotApplied { "why:   " } else { "note:  " }, reason);
        }
    }
    if !config.exposes.is_empty() {
        page.item("opens: ", &exposures(&config.exposes));
    }
    differences(page, &config.differences, ["baseline", "this"]);
}

/// Writes a table of the differences between two states, whose columns are headed `before` and `after`.
pub(crate) fn differences(page: &mut dyn Layout, differences: &[Difference], [before, after]: [&str; 2]) {
    if !differences.is_empty() {
        let shown = |value: &Option<String>| value.clone().unwrap_or("(absent)".to_owned());
        let rows =
            differences.iter().map(|one| vec![one.name.clone(), shown(&one.baseline), shown(&one.value)]);
        page.gap();
        page.table("www", std::iter::once(cells(["state", before, after])).chain(rows).collect());
    }
}

pub(crate) fn left_out(page: &mut dyn Layout, report: &Report) {
    let reasons = report.left_out.iter().map(|left| format!("{}: {}", left.name, left.reason));
    page.list("Left out", &Vec::from_iter(reasons));
}

pub(crate) fn failures(page: &mut dyn Layout, report: &Report) {
    if !report.imported_from.is_empty() && !report.failures.is_empty() {
        page.heading("Failed");
    }
    for failure in &report.failures {
        let times = count(usize::try_from(failure.count).unwrap_or(usize::MAX), "time");
        let cell = format!("{} under {}", failure.workload, failure.config);
        if report.imported_from.is_empty() {
            page.heading(&format!("Failed {times}: {cell}"));
            page.paragraph(&failure.message);
            page.output(&failure.output);
        } else {
            page.bullet(&format!("{cell}, {times}: {}", failure.message));
        }
    }
}

pub(crate) fn warnings(page: &mut dyn Layout, report: &Report) {
    page.list("Warnings", &report.warnings);
}

/// How to read the figures.
pub(crate) fn key(page: &mut dyn Layout, report: &Report) {
    let within_levels = report.effects.iter().flat_map(|effect| &effect.comparisons).map(|one| &one.config);
    let judged = Vec::from_iter(report.others().chain(within_levels).flat_map(|config| {
        let rows = config.results.iter().filter_map(|row| Judged::row(report, config, row));
        rows.chain(Judged::mean(report, config))
    }));
    let mut notes = Vec::new();
    if !judged.is_empty() {
        let (base, margin) = (&report.baseline, limit(report.margin));
        notes.push(format!(
            "Speed is relative to `{base}`: 0.500 is half as fast. \"same\" is within {margin}."
        ));
    }
    let reasons = BTreeSet::from_iter(judged.iter().filter_map(|one| one.unclear));
    notes.extend(reasons.iter().map(|why| format!("Unclear, \"{}\": {}.", why.brief(), why.explained())));
    if reasons.iter().any(|&why| why != Unclear::Drift) {
        notes.push(if report.imported_from.is_empty() {
            "More rounds may settle what is unclear: raise --rounds or --time.".to_owned()
        } else {
            "More samples may settle what is unclear.".to_owned()
        });
    }
    let has_other_rounds = |row: &Row| {
        let whole = report.base().and_then(|base| base.row(row.index));
        whole.zip(row.baseline_value).is_some_and(|(whole, shared)| (whole.value / shared - 1.0).abs() > 1e-3)
    };
    if report.others().flat_map(|config| &config.results).any(has_other_rounds) {
        notes.push(
            "A speed compares only the rounds that a configuration shares with the baseline, so it may differ from the \
             quotient of the values shown."
                .to_owned(),
        );
    }
    if !notes.is_empty() || !report.imported_from.is_empty() {
        page.list("Reading the figures", &[&notes[..], &report.notes].concat());
    }
}

/// Failures, warnings, and how to read the figures.
pub(crate) fn caveats(page: &mut dyn Layout, report: &Report) {
    failures(page, report);
    warnings(page, report);
    key(page, report);
}
