//! Numbers, as people read them.

use stats::Verdict;
use workloads::units;

use crate::{Ratio, Row};

/// "1 round", "2 rounds".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Three significant digits, and no fewer than the whole part has.
pub(super) fn digits(value: f64) -> String {
    if value != 0.0 && !(1e-4..1e9).contains(&value.abs()) {
        return format!("{value:.2e}");
    }
    let decimals = [99.95, 9.995, 0.9995, 0.099_95, 0.009_995, 0.000_999_5]
        .iter()
        .take_while(|&&least| value.abs() < least)
        .count();
    format!("{value:.decimals$}")
}

/// A value and its unit. A plain time gets the unit that suits it.
pub(super) fn quantity(value: f64, unit: &str) -> String {
    let (factor, base) = units::base(unit);
    if base != "s" {
        return format!("{} {unit}", digits(value)).trim_end().to_owned();
    }
    let seconds = value * factor;
    let (scale, unit) = [(1.0, "s"), (1e3, "ms"), (1e6, "us")]
        .into_iter()
        .find(|(scale, _)| seconds * scale >= 0.9995)
        .unwrap_or((1e9, "ns"));
    format!("{} {unit}", digits(seconds * scale))
}

pub(super) fn ratio(value: f64) -> String {
    if (0.009_995..9.9995).contains(&value) { format!("{value:.3}") } else { digits(value) }
}

/// A ratio and its interval, as two cells.
pub(super) fn ratio_cells(of: Ratio) -> [String; 2] {
    let interval = of.low.zip(of.high).map(|(low, high)| format!("{}-{}", ratio(low), ratio(high)));
    [of.ratio.map(ratio), interval].map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
}

/// The verdict, with the change in the metric's own direction.
pub(super) fn verdict(row: &Row) -> String {
    let word = match row.verdict {
        Verdict::Slower => "slower",
        Verdict::Faster => "faster",
        Verdict::Same => return "same".to_owned(),
        Verdict::Unclear => return "unclear".to_owned(),
    };
    let factor = row.value / row.baseline_value.unwrap_or(row.value);
    let percent = (factor - 1.0).abs() * 100.0;
    let decimals = usize::from(!(9.95..99.0).contains(&percent) && percent < 100.0);
    let metric = row.metric.strip_prefix("wall ").unwrap_or(&row.metric);
    match factor {
        2.0.. => format!("{word}: {metric} x{factor:.1}"),
        1.0.. => format!("{word}: {metric} {percent:.decimals$}% higher"),
        _ => format!("{word}: {metric} {percent:.decimals$}% lower"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_three_digits() {
        for (value, unit, shown) in [
            (0.012_34, "s", "12.3 ms"),
            (999.7, "ms", "1.00 s"),
            (1234.0, "ns", "1.23 us"),
            (0.25, "ns", "0.250 ns"),
            (123_456.7, "ops/s", "123457 ops/s"),
            (4.2e12, "B/s", "4.20e12 B/s"),
            (7.0, "", "7.00"),
        ] {
            assert_eq!(quantity(value, unit), shown);
        }
        assert_eq!([0.0712, 0.004_56, 12.34].map(ratio), ["0.071", "0.00456", "12.3"]);
    }
}
