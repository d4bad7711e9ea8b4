//! The report on any study.

use std::collections::HashMap;

use stats::Verdict;
use study::presets::SWITCHES;
use study::results::Status;

use super::figures::{count, digits, quantity, ratio, ratio_cells, verdict};
use super::page::Page;
use crate::status::describe;
use crate::{Block, ConfigReport, Report, Row};

pub(super) fn write(page: &mut Page, report: &Report) {
    page.line(&format!(
        "{}: {}, begun {}",
        report.name,
        count(report.rounds as usize, "round"),
        report.started
    ));
    page.line(&describe(&report.machine));
    let (baselines, others): (Vec<_>, Vec<_>) =
        report.configs.iter().partition(|config| config.name == report.baseline);
    for config in baselines {
        page.heading(&format!("{} (baseline): {}", config.name, config.status.name()));
        proof(page, config);
        // Its figures stand beside the others', so only those that no table will show need one here.
        let shown = |row: &Row| {
            others.iter().flat_map(|other| &other.results).any(|other| other.workload == row.workload)
        };
        let costed = |row: &Row| {
            report.blocks.iter().any(|block| block.name == row.workload && block.without.is_some())
        };
        let rest =
            config.results.iter().zip(labels(&config.results)).filter(|(row, _)| !shown(row) && !costed(row));
        page.gap();
        page.table("wr", rest.map(|(row, label)| vec![label, quantity(row.value, &row.unit)]));
    }
    for config in &others {
        page.heading(&format!("{}: {}", config.name, config.status.name()));
        proof(page, config);
        comparison(page, config, &|name| name.to_owned());
    }
    summary(page, &others);
    let added: Vec<&Block> = report.blocks.iter().filter(|block| block.without.is_some()).collect();
    if !added.is_empty() {
        page.heading("Building blocks");
        blocks(page, &added);
    }
    if !report.left_out.is_empty() {
        page.heading("Left out");
        report.left_out.iter().for_each(|left| page.item("- ", &format!("{}: {}", left.name, left.reason)));
    }
    if others.is_empty() && report.preset.as_deref() == Some(SWITCHES) {
        what_would_work(page);
    }
    caveats(page, report);
}

/// What was asked of the machine, and what was seen.
pub(super) fn proof(page: &mut Page, config: &ConfigReport) {
    page.item("asked: ", &config.asked.summary());
    if !config.evidence.is_empty() {
        page.item("seen:  ", &config.evidence.join("; "));
    }
    if let Some(reason) = &config.reason {
        page.item(if config.status == Status::NotApplied { "why:   " } else { "note:  " }, reason);
    }
}

/// A row is named by its workload, and by its metric too if the workload has several.
fn labels(rows: &[Row]) -> Vec<String> {
    let mut rows_of: HashMap<&str, usize> = HashMap::new();
    rows.iter().for_each(|row| *rows_of.entry(&row.workload).or_default() += 1);
    let label = |row: &Row| {
        if row.metric.starts_with(&row.workload) {
            row.metric.clone()
        } else if rows_of[row.workload.as_str()] > 1 {
            format!("{} {}", row.workload, row.metric)
        } else {
            row.workload.clone()
        }
    };
    rows.iter().map(label).collect()
}

/// A configuration's figures against the baseline's. `title` may rename the rows.
pub(super) fn comparison(page: &mut Page, config: &ConfigReport, title: &dyn Fn(&str) -> String) {
    if config.results.is_empty() {
        return;
    }
    let mut rows = vec![["", "baseline", "this", "speed", "95% interval", ""].map(str::to_owned).to_vec()];
    for (row, label) in config.results.iter().zip(labels(&config.results)) {
        let base = row.baseline_value.map_or("-".to_owned(), |value| quantity(value, &row.unit));
        let label = title(&label) + if row.control { " (control)" } else { "" };
        rows.push(
            [&[label, base, quantity(row.value, &row.unit)][..], &ratio_cells(row.ratio), &[verdict(row)]]
                .concat(),
        );
    }
    let several = config.results.len() > 1;
    let without_controls =
        config.geomean_without_controls.filter(|_| config.results.iter().any(|row| row.control));
    for (label, mean) in
        [("geometric mean", config.geomean.filter(|_| several)), ("without controls", without_controls)]
    {
        rows.extend(mean.map(|mean| {
            [&[label.to_owned(), String::new(), String::new()][..], &ratio_cells(mean)].concat()
        }));
    }
    page.gap();
    page.table("wrrrlw", rows);
    if let Some(spread) = config.spread.filter(|_| several) {
        let [min, q1, median, q3, max] =
            [spread.min, spread.q1, spread.median, spread.q3, spread.max].map(ratio);
        page.paragraph(&format!("min {min}, quartiles {q1} {median} {q3}, max {max}"));
    }
}

/// Several configurations side by side, once each has enough rows for a spread.
fn summary(page: &mut Page, configs: &[&ConfigReport]) {
    let row = |config: &&ConfigReport| {
        let (mean, spread) = config.geomean.zip(config.spread).filter(|_| config.results.len() > 1)?;
        let spread = [spread.min, spread.q1, spread.median, spread.q3, spread.max].map(ratio);
        Some([std::slice::from_ref(&config.name), &ratio_cells(mean), &spread].concat())
    };
    let rows: Vec<_> = configs.iter().filter_map(row).collect();
    if rows.len() > 1 {
        page.heading("Summary of speeds");
        let head =
            ["", "mean", "95% interval", "min", "q1", "median", "q3", "max"].map(str::to_owned).to_vec();
        page.table("wrlrrrrr", std::iter::once(head).chain(rows));
    }
}

pub(super) fn blocks(page: &mut Page, blocks: &[&Block]) {
    let head = ["", "ns", "95% interval", "what it is"].map(str::to_owned).to_vec();
    let rows = blocks.iter().map(|block| {
        // All three figures to the same decimal place, and none finer than the clock can show.
        let decimals =
            digits(block.ns.abs().max(1.0)).split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let interval =
            block.low.zip(block.high).map(|(low, high)| format!("{low:.decimals$} to {high:.decimals$}"));
        let cost = if block.without.is_some() {
            format!("{:+.decimals$}", block.ns)
        } else {
            format!("{:.decimals$}", block.ns)
        };
        let plain = match (block.name.as_str(), block.without) {
            ("retpoline", Some(plain)) => format!(" (a plain one: {} ns)", digits(plain)),
            _ => String::new(),
        };
        vec![
            block.title.to_owned(),
            cost,
            interval.unwrap_or("-".to_owned()),
            format!("{}{plain}", block.about),
        ]
    });
    page.table("lrlw", std::iter::once(head).chain(rows));
}

fn what_would_work(page: &mut Page) {
    page.heading("Nothing can be switched here for this workload, so there is no comparison.");
    page.paragraph("What would work:");
    for way in [
        "If you can build it, compare compiler hardening: `spectax plan --preset compiler --out study.toml` \
         writes a study, to which you add your `build`, `binary` and `run`.",
        "If it has settings of its own, compare them with `env` in a study.",
        "On a machine with SMT, run as root with --yes to price switching SMT off.",
        "SSBD, STIBP and IBPB need a CPU or hypervisor that offers them, and a kernel booted with \
         spec_store_bypass_disable=prctl and spectre_v2_user=prctl.",
    ] {
        page.item("- ", way);
    }
}

/// Failures, warnings, and how to read the figures.
pub(super) fn caveats(page: &mut Page, report: &Report) {
    for failure in &report.failures {
        let times = count(usize::try_from(failure.count).unwrap_or(usize::MAX), "time");
        page.heading(&format!("Failed {times}: {} under {}", failure.workload, failure.config));
        page.paragraph(&failure.message);
        page.verbatim("| ", &failure.output);
    }
    if !report.warnings.is_empty() {
        page.heading("Warnings");
        report.warnings.iter().for_each(|warning| page.item("- ", warning));
    }
    let compared = || {
        report
            .configs
            .iter()
            .filter(|config| config.name != report.baseline)
            .flat_map(|config| &config.results)
    };
    if compared().next().is_none() {
        return;
    }
    page.heading("Reading the figures");
    let margin = (report.margin * 1e4).round() / 100.0;
    let mut key = format!(
        "Speed is relative to `{}`: 0.500 is half as fast. \"same\" is within {margin}%.",
        report.baseline
    );
    if compared().any(|row| row.verdict == Verdict::Unclear) {
        key += " \"unclear\" needs more rounds to tell: try a longer --time.";
    }
    std::iter::once(&key).chain(&report.notes).for_each(|note| page.item("- ", note));
}
