//! Tells which mark a table puts before a number's fraction.

use workloads::{Decimal, parse_number};

use super::Header;

impl Header<'_> {
    /// The decimal mark of a column. `1.234` and `1,234` could each be either number, so the other cells decide,
    /// or else the delimiter does.
    pub fn decimal(&self, column: Option<usize>) -> Result<Decimal, String> {
        let (mut shown, mut doubtful) = (None, None);
        for row in self.rows() {
            let row = row?;
            let cell = row.get(column);
            let mark = match [Decimal::Point, Decimal::Comma].map(|mark| parse_number(cell, Some(mark)).ok())
            {
                [Some(_), None] => Decimal::Point,
                [None, Some(_)] => Decimal::Comma,
                [Some(point), Some(comma)] if point != comma => {
                    let mark = if cell.contains(',') { Decimal::Comma } else { Decimal::Point };
                    let whole = cell.split(['.', ',']).next().unwrap_or_default();
                    if whole.len() <= 3 && !whole.starts_with('0') {
                        // Spreadsheets that write a decimal comma put semicolons between the cells.
                        let usual = matches!(
                            (self.delimiter, mark),
                            (b';', Decimal::Comma) | (b',' | b'\t' | b'|', Decimal::Point)
                        );
                        doubtful = doubtful.or((!usual).then(|| (row.line, cell.to_owned())));
                        continue;
                    }
                    mark
                }
                _ => continue,
            };
            let (first, line) = *shown.get_or_insert((mark, row.line));
            if first != mark {
                return Err(format!(
                    "line {line} and line {} (`{cell}`) use different decimal marks",
                    row.line
                ));
            }
        }
        match (shown, doubtful) {
            (Some((mark, _)), _) => Ok(mark),
            (None, Some((line, cell))) => Err(format!(
                "line {line}: `{cell}` is ambiguous, as its mark may group thousands; save the numbers without grouping, \
                 or one of them with another number of decimals"
            )),
            (None, None) => Ok(if self.delimiter == b';' { Decimal::Comma } else { Decimal::Point }),
        }
    }
}
