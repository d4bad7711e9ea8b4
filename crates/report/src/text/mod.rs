//! Text for the terminal, within 80 columns.

mod figures;
mod page;
mod results;
mod tour;

pub use figures::count;
pub use page::{Page, printable};

use crate::Report;

/// A report for people.
pub fn render(report: &Report) -> String {
    let mut page = Page::default();
    if report.preset.as_deref() == Some(study::presets::FIRST_RUN)
        && report.baseline == study::presets::BASELINE
    {
        tour::write(&mut page, report);
    } else {
        results::write(&mut page, report);
    }
    page.finish()
}
