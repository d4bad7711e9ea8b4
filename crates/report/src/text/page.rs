//! Lays out paragraphs and tables. Whatever goes through here cannot drive the terminal.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};

const WIDTH: u16 = 80;
const INDENT: &str = "  ";

/// `text` with its control characters spelled out, newlines apart.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match c {
            '\n' => shown.push(c),
            '\t' => shown.push(' '),
            c if c.is_control() || reorders(c) => shown.extend(c.escape_default()),
            c => shown.push(c),
        }
    }
    shown
}

/// A page that is being written.
#[derive(Default)]
pub struct Page(String);

impl Page {
    /// Leaves one empty line, unless there is one already.
    pub fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    /// A heading, after a gap.
    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.wrapped(text, "", INDENT);
    }

    /// A paragraph at the left edge.
    pub fn line(&mut self, text: &str) {
        self.wrapped(text, "", "");
    }

    /// An indented paragraph.
    pub fn paragraph(&mut self, text: &str) {
        self.wrapped(text, INDENT, INDENT);
    }

    /// An indented paragraph that hangs from `label`.
    pub fn item(&mut self, label: &str, text: &str) {
        let first = format!("{INDENT}{label}");
        self.wrapped(text, &first, &" ".repeat(first.len()));
    }

    /// Lines that are not wrapped, so that they can be copied, each after `prefix`.
    pub fn verbatim(&mut self, prefix: &str, text: &str) {
        for line in printable(text).lines() {
            self.0 += format!("{INDENT}{prefix}{line}").trim_end();
            self.0.push('\n');
        }
    }

    /// An indented table. `layout` has a letter for each column: `w` for text that may wrap, `l` for text
    /// that may not, and `r` for figures.
    pub fn table(&mut self, layout: &str, rows: impl IntoIterator<Item = Vec<String>>) {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(WIDTH);
        table
            .add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
        for (column, letter) in table.column_iter_mut().zip(layout.chars()) {
            column.set_padding((2, 0));
            if letter != 'w' {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
            if letter == 'r' {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        if !table.is_empty() {
            self.0 += &(table.trim_fmt() + "\n");
        }
    }

    /// The whole page.
    pub fn finish(self) -> String {
        self.0.trim_end().to_owned() + "\n"
    }

    fn wrapped(&mut self, text: &str, first: &str, rest: &str) {
        let options = textwrap::Options::new(WIDTH.into()).initial_indent(first).subsequent_indent(rest);
        let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.0 += &(textwrap::fill(&printable(text), options) + "\n");
    }
}
