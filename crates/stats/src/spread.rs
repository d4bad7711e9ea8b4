//! The five-number summary.

use serde::Serialize;

/// Minimum, quartiles and maximum. Quartiles interpolate linearly between neighbours, as spreadsheets do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    /// The smallest value.
    pub min: f64,
    /// The first quartile.
    pub q1: f64,
    /// The median.
    pub median: f64,
    /// The third quartile.
    pub q3: f64,
    /// The largest value.
    pub max: f64,
}

impl Spread {
    /// Summarises `values`; `None` if there are none.
    pub fn of(mut values: Vec<f64>) -> Option<Self> {
        let last = values.len().checked_sub(1)?;
        values.sort_by(f64::total_cmp);
        let quarter = |which: usize| {
            let (index, part) = (last * which / 4, (last * which % 4) as f64 / 4.0);
            values[index] + (values[last.min(index + 1)] - values[index]) * part
        };
        Some(Self { min: quarter(0), q1: quarter(1), median: quarter(2), q3: quarter(3), max: quarter(4) })
    }

    /// The five numbers, from the least to the greatest.
    pub fn values(self) -> [f64; 5] {
        [self.min, self.q1, self.median, self.q3, self.max]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interpolates_between_neighbours() {
        let spread = Spread::of(vec![4.0, 1.0, 3.0, 2.0]);
        assert_eq!(spread, Some(Spread { min: 1.0, q1: 1.75, median: 2.5, q3: 3.25, max: 4.0 }));
        assert_eq!(Spread::of(vec![7.0]), Some(Spread { min: 7.0, q1: 7.0, median: 7.0, q3: 7.0, max: 7.0 }));
        assert_eq!(Spread::of(vec![]), None);
    }
}
