//! The table of files by policies, which ends the text for several files.

use mitigations::policy::Part;
use report::text::count;
use verify::{Count, Outcome, Report};

use super::escape::one_line;

/// With more files than this, those that meet every policy are only counted.
const MOST_ROWS: usize = 50;

pub(super) fn files_by_policies(outcome: &Outcome, brief: bool) -> String {
    let reports = Vec::from_iter(outcome.reports.iter().filter(|report| report.holds_code));
    let is_checked = |part: &Part| outcome.policy.as_ref().is_none_or(|policy| policy.has(*part));
    let applies = |part: &Part| reports.iter().any(|report| report.count_for(*part).is_some());
    let (parts, inapplicable): (Vec<_>, Vec<_>) = Part::ALL.into_iter().filter(is_checked).partition(applies);
    let is_listed =
        |report: &&&Report| !brief || reports.len() <= MOST_ROWS || report.count() != Count::default();
    let row = |cell: &dyn Fn(Part) -> String, last: String| {
        (Vec::from_iter(parts.iter().map(|&part| cell(part))), last)
    };

    // The file comes last, so that long paths do not push the columns apart.
    let mut rows = vec![row(&|part| part.name().to_owned(), "file".to_owned())];
    let listed = reports.iter().filter(is_listed);
    rows.extend(listed.map(|report| row(&|part| cell(report.count_for(part)), one_line(&report.file))));
    let unlisted = reports.len() + 1 - rows.len();
    if unlisted > 0 {
        rows.push(row(
            &|_| String::new(),
            format!("{} without findings; --all lists them", count(unlisted, "file")),
        ));
    }
    let meets =
        |report: &&&Report, part| report.count_for(part).is_some_and(|it| it.findings + it.known == 0);
    let total = |part| reports.iter().filter(|report| meets(report, part)).count().to_string();
    rows.push(row(&total, format!("of {} meet the policy", count(reports.len(), "file"))));

    let width = |column: usize| rows.iter().map(|(cells, _)| cells[column].len()).max().unwrap_or(0);
    let widths: Vec<_> = (0..parts.len()).map(width).collect();
    let mut text = String::new();
    for (cells, last) in &rows {
        text.extend(cells.iter().zip(&widths).map(|(cell, width)| format!("{cell:>width$}  ")));
        text += &format!("{last}\n");
    }
    let notes = notes(outcome, outcome.reports.len() - reports.len(), &inapplicable);
    if notes.is_empty() { text } else { format!("{text}\n{}\n", notes.join("\n")) }
}

fn cell(count: Option<Count>) -> String {
    match count {
        None => "n/a".to_owned(),
        Some(Count { findings: 0, known: 0, waived: 0 }) => "met".to_owned(),
        Some(Count { findings: 0, known: 0, .. }) => "waived".to_owned(),
        Some(Count { findings: 0, .. }) => "known".to_owned(),
        Some(Count { findings, .. }) => findings.to_string(),
    }
}

/// What the table leaves out.
fn notes(outcome: &Outcome, without_code: usize, inapplicable: &[Part]) -> Vec<String> {
    let fixed = outcome.reports.iter().map(|report| report.fixed).fold(0, usize::saturating_add);
    let counted = [
        (outcome.errors.len(), "Could not be checked", "file"),
        (without_code, "Without code", "file"),
        (outcome.other_files, "Passed over, as neither ELF code nor archives", "file"),
        (outcome.count().known, "In the baseline", "finding"),
        (fixed, "Fixed since the baseline", "finding"),
    ];
    let counted = counted.into_iter().filter(|it| it.0 > 0);
    let mut notes =
        Vec::from_iter(counted.map(|(number, what, noun)| format!("{what}: {}", count(number, noun))));
    if !inapplicable.is_empty() {
        let names = Vec::from_iter(inapplicable.iter().map(|part| part.name()));
        notes.push(format!("Not for kernel code: {}", names.join(", ")));
    }
    notes
}
