//! Reports in the formats of other programs.

mod benchstat;
mod csv;
mod markdown;
mod phoronix;
mod svg;

pub use benchstat::benchstat;
pub(crate) use csv::COLUMNS as CSV_COLUMNS;
pub use csv::csv;
pub use markdown::markdown;
pub use phoronix::phoronix;
use serde::Serialize;
pub use svg::svg;

use crate::text::printable;
use crate::{Budget, LossMatrix, Report};

/// Reports as JSON: the one report itself, or several under `machines`.
#[derive(Serialize)]
pub struct Document<'a> {
    #[serde(flatten)]
    only: Option<&'a Report>,
    #[serde(skip_serializing_if = "Option::is_none")]
    machines: Option<&'a [Report]>,
    loss_matrix: Option<LossMatrix>,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget: Option<&'a Budget>,
}

impl<'a> Document<'a> {
    /// The document of these reports.
    pub fn new(reports: &'a [Report], budget: Option<&'a Budget>) -> Self {
        let only = reports.first().filter(|_| reports.len() == 1);
        Self {
            only,
            machines: only.is_none().then_some(reports),
            loss_matrix: LossMatrix::of(reports),
            budget,
        }
    }
}

/// `text` on one line, without anything that a terminal would obey or XML would refuse.
pub(crate) fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\u{2028}', '\u{2029}'], " ").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// A configuration's name, with its machine's if there are several.
fn qualified(reports: &[Report], report: &Report, config: &str) -> String {
    one_line(&if reports.len() > 1 { format!("{}: {config}", report.label) } else { config.to_owned() })
}

pub(crate) fn direction(better: workloads::Better) -> &'static str {
    if better == workloads::Better::Higher { "higher" } else { "lower" }
}
