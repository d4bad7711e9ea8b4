//! Text for the terminal, within 80 columns.

mod advice;
mod page;
mod table;
mod tour;

pub use advice::advice;
pub use page::Page;

use crate::Report;
pub use crate::inert::printable;
pub use crate::words::{Layout, count};

const WIDTH: u16 = 80;
const INDENT: &str = "  ";

/// Reports for people. The text has styles, which whoever prints it strips where they are not wanted.
pub fn render(reports: &[Report]) -> String {
    let mut page = Page::styled();
    match reports {
        [report]
            if report.preset.as_deref() == Some(study::presets::FIRST_RUN)
                && report.baseline == study::presets::BASELINE =>
        {
            tour::write(&mut page, report);
        }
        _ => crate::words::results::write(&mut page, reports),
    }
    page.finish()
}
