//! One page that needs no other file and no network.
//!
//! Everything is laid out here, for each baseline, so the page reads the same without scripts. Its script only swaps
//! one baseline's view for another's, and filters rows.

mod bars;
mod curves;
mod document;
mod layout;
mod rows;
mod system;
mod tables;
mod view;

use maud::{Markup, html};

pub(super) use self::document::Document;
pub(super) use self::layout::section;
use crate::chart::Palette;
use crate::escape::one_line;
use crate::prose::{emulation_mark, studies};
use crate::{ConfigReport, Report};

const SCRIPT: &str = include_str!("page.js");

/// The page repeats every row for each baseline. If that would make more rows than this, it offers only one baseline.
const MOST_ROWS: usize = 50_000;

/// About how much space the view of a report takes, in rows of a chart.
fn size_in_rows(report: &Report) -> usize {
    // A configuration's own sections take about as much as ten rows. Its leading rows come again in the table of
    // results, and in a table and a curve for each factor.
    let size = |config: &ConfigReport| {
        let rows = config.results.len();
        10 + rows + rows.min(rows::OPEN_ROWS) * (1 + 2 * config.levels.len())
    };
    report.configs.iter().map(size).sum()
}

/// The configurations that every machine has figures for, except the present baseline.
fn other_baselines(reports: &[Report]) -> Vec<&str> {
    let has = |report: &Report, name: &str| report.measured().any(|config| config.name == name);
    let names = reports.first().into_iter().flat_map(Report::others).map(|config| config.name.as_str());
    names.filter(|name| reports.iter().all(|report| has(report, name))).collect()
}

fn rebased(reports: &[Report], baseline: &str, palette: &Palette) -> Markup {
    let reports: Result<Vec<Report>, _> = reports.iter().map(|report| report.against(baseline)).collect();
    reports.map_or_else(
        |error| html! { p { (one_line(&error.to_string())) } },
        |reports| view::of(&reports, palette),
    )
}

/// Writes the reports as one HTML page.
pub fn render(reports: &[Report]) -> String {
    let title = one_line(&studies(reports));
    let palette = Palette::of(reports);
    let others = other_baselines(reports);
    let rows: usize = reports.iter().map(size_in_rows).sum();
    let switches = rows * others.len() <= MOST_ROWS;
    let body = html! {
        header {
            h1 { (title) }
            @if let Some(first) = reports.first().filter(|_| switches && !others.is_empty()) {
                label.scripted hidden {
                    "Baseline "
                    select #baseline autocomplete="off" {
                        @for name in std::iter::once(first.baseline.as_str()).chain(others.iter().copied()) {
                            option { (one_line(name)) }
                        }
                    }
                }
            }
        }
        main { (view::of(reports, &palette)) }
        @for name in others.iter().filter(|_| switches) { template { (rebased(reports, name, &palette)) } }
    };
    let footnote = html! {
        @if !switches { "These results are too many for a switch of baseline; use " code { "--baseline" } ". " }
    };
    let (title, style) = (&format!("{title}{}", emulation_mark(reports)), html! { (palette.style()) });
    Document { title, style, body, footnote, script: Some(SCRIPT) }.render()
}
