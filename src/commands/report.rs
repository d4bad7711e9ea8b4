//! `spectax report`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::{Format, Output};
use crate::console::{print, print_json};

/// How a report is shown, by `run` too.
pub type Shown = Output;

#[derive(Args)]
pub struct Report {
    /// A results file
    file: PathBuf,
    /// Compare with this configuration instead
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    baseline: Option<String>,
    #[command(flatten)]
    shown: Shown,
}

pub fn report(arguments: &Report) -> Result<u8> {
    show(vec![report::analyse(&arguments.file, arguments.baseline.as_deref())?], &arguments.shown).map(|()| 0)
}

/// Shows one report for each machine.
pub fn show(reports: Vec<report::Report>, shown: &Shown) -> Result<()> {
    reports.iter().try_for_each(|report| match shown.format {
        Format::Text => print(&report::text::render(report)),
        Format::Json => print_json(report),
    })
}
