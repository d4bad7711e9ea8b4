//! Google Benchmark's CSV, after a spreadsheet has saved it.

use workloads::parse_number;

use super::table::{Header, key};

pub(super) const TOOL: &str = "Google Benchmark";
/// The columns that it starts with.
pub(super) const COLUMNS: &[&str] = &[NAME, "iterations", TIME];
const NAME: &str = "name";
const TIME: &str = "real_time";

/// The table as the tool wrote it: its own columns first, commas between the cells, and points in the times.
pub(super) fn as_written(header: &Header) -> Result<String, String> {
    let (names, labels, times) = (&header.names, header.column(NAME), header.column(TIME));
    let mark = header.decimal(times)?;
    let mut order = Vec::from_iter((0..names.len()).filter(|&index| !names[index].is_empty()));
    order.sort_by_key(|&index| {
        COLUMNS.iter().position(|name| *name == key(&names[index])).unwrap_or(COLUMNS.len())
    });
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(order.iter().map(|&index| key(&names[index]))).map_err(|error| error.to_string())?;
    for row in header.rows() {
        let row = row?;
        if row.get(labels).is_empty() && !row.get(times).is_empty() {
            return Err(format!("line {} has a time, but names no benchmark", row.line));
        }
        let cell = |&index: &usize| match row.get(Some(index)) {
            cell if Some(index) == times => {
                parse_number(cell, Some(mark)).map_or(cell.to_owned(), |value| value.to_string())
            }
            cell if cell.eq_ignore_ascii_case("true") => "true".to_owned(),
            cell => cell.to_owned(),
        };
        table.write_record(order.iter().map(cell)).map_err(|error| error.to_string())?;
    }
    Ok(String::from_utf8_lossy(&table.into_inner().map_err(|error| error.to_string())?).into_owned())
}
