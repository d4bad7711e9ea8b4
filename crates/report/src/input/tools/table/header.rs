//! Finds a table in a file as spreadsheets save it: any delimiter, a title above, empty rows, any letter case.

use csv::{ReaderBuilder, StringRecord, Trim};

use crate::inert::FORMULA_MARKS;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the header may be.
const MOST_TITLE_LINES: usize = 100;

/// A table's first row, and the text from there on.
pub(in super::super) struct Header<'a> {
    /// As they are written.
    pub names: Vec<String>,
    pub(super) delimiter: u8,
    text: &'a str,
    /// The lines above it.
    above: u64,
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    builder.from_reader(text.as_bytes()).into_records()
}

/// The cell without quotes that stood after a space, and without the mark that keeps a formula text.
fn plain(cell: &str) -> &str {
    let cell = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell);
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_MARKS)).unwrap_or(cell)
}

/// One row, and the number of its line.
pub(in super::super) struct Row {
    pub line: u64,
    cells: StringRecord,
}

impl Row {
    pub fn get(&self, column: Option<usize>) -> &str {
        column.and_then(|column| self.cells.get(column)).map_or("", plain)
    }
}

impl<'a> Header<'a> {
    /// Every way to read each of the first lines as a header.
    pub fn candidates(text: &'a str) -> impl Iterator<Item = Self> {
        let starts = text
            .split_inclusive('\n')
            .scan(0, |at, line| Some((std::mem::replace(at, *at + line.len()), line)));
        starts.zip(0..).take(MOST_TITLE_LINES).filter(|((_, line), _)| line.len() < 1 << 16).flat_map(
            move |((start, line), above)| {
                DELIMITERS.into_iter().filter_map(move |delimiter| {
                    let names = records(line, delimiter)
                        .next()?
                        .ok()?
                        .iter()
                        .map(|name| plain(name).to_owned())
                        .collect();
                    Some(Self { names, delimiter, text: &text[start..], above })
                })
            },
        )
    }

    /// The first row that has all the columns that are `needed`.
    pub fn find(text: &'a str, needed: &[&str]) -> Option<Self> {
        Self::candidates(text).find(|header| needed.iter().all(|name| header.column(name).is_some()))
    }

    /// The place of the column whose name, in lower case and without synonyms, is `name`.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|own| key(own) == name)
    }

    /// The rows below it, but for empty ones and the header again.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row, String>> {
        let rows = records(self.text, self.delimiter).skip(1).map(|cells| {
            let cells = cells.map_err(|error| format!("the table is damaged: {error}"))?;
            let line = self.above + cells.position().map_or(0, csv::Position::line);
            if cells.iter().skip(self.names.len()).any(|cell| !cell.is_empty()) {
                return Err(format!("line {line} has more cells than the header; put quotes round a cell that holds the delimiter"));
            }
            Ok(Row { line, cells })
        });
        let is_filler = |row: &Row| {
            row.cells.iter().all(str::is_empty)
                || row.cells.iter().map(plain).eq(self.names.iter().map(String::as_str))
        };
        rows.filter(move |row| !row.as_ref().is_ok_and(is_filler))
    }
}

/// A column's name, as spectax knows it.
pub(in super::super) fn key(name: &str) -> String {
    let name = name.to_lowercase().replace([' ', '-'], "_");
    match name.as_str() {
        "configuration" => "config".to_owned(),
        "units" => "unit".to_owned(),
        _ => name,
    }
}
