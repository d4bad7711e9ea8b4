//! Makes names from a checked file safe to print.

use report::text::printable;

/// Escapes control characters and line breaks, so that a name from a binary can neither control the terminal
/// nor fake a line of the report.
pub(super) fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}
