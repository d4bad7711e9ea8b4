//! The mean of independent replicates, with its 95% interval.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::statistics::Statistics;

/// Past this many degrees of freedom, t and normal quantiles agree to four digits, and the normal's are
/// far quicker to compute.
const PRACTICALLY_NORMAL: usize = 20_000;

/// A mean, and how well the data pins it down.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The arithmetic mean.
    pub mean: f64,
    /// The number of replicates.
    pub count: usize,
    /// Absent for a single replicate, which says nothing about noise.
    pub interval: Option<Interval>,
}

/// A two-sided 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The lower bound.
    pub low: f64,
    /// The upper bound.
    pub high: f64,
    /// The two-sided p-value against a true mean of zero.
    pub p_value: f64,
}

impl Estimate {
    /// Estimates the mean behind `values`; `None` if there are none.
    pub fn of(values: &[f64]) -> Option<Self> {
        if values.is_empty() {
            return None;
        }
        let (mean, count) = (values.mean(), values.len());
        let interval = (count > 1).then(|| {
            let error = values.std_dev() / (count as f64).sqrt();
            let reach = critical_t(count - 1) * error;
            let p_value = if mean == 0.0 { 1.0 } else { two_sided_p((mean / error).abs(), count - 1) };
            Interval { low: mean - reach, high: mean + reach, p_value }
        });
        Some(Self { mean, count, interval })
    }
}

fn student(freedom: usize) -> Option<StudentsT> {
    StudentsT::new(0.0, 1.0, freedom as f64).ok().filter(|_| freedom < PRACTICALLY_NORMAL)
}

pub(crate) fn critical_t(freedom: usize) -> f64 {
    student(freedom).map_or_else(|| Normal::standard().inverse_cdf(0.975), |t| t.inverse_cdf(0.975))
}

fn two_sided_p(t: f64, freedom: usize) -> f64 {
    if t.is_infinite() {
        return 0.0;
    }
    2.0 * student(freedom).map_or_else(|| Normal::standard().sf(t), |student| student.sf(t))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_students_sleep_data() {
        // The paired differences of Student's 1908 paper: mean 1.58, interval 0.700 to 2.460, p = 0.002833.
        let estimate = Estimate::of(&[1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4]).unwrap();
        let interval = estimate.interval.unwrap();
        assert!((estimate.mean - 1.58).abs() < 1e-12);
        assert!((interval.low - 0.700_114).abs() < 1e-5 && (interval.high - 2.459_886).abs() < 1e-5);
        assert!((interval.p_value - 0.002_833).abs() < 1e-6);
    }

    #[test]
    fn critical_values_match_the_tables() {
        for (freedom, t) in [(1, 12.706), (7, 2.365), (1000, 1.962), (19_999, 1.960), (1_000_000, 1.960)] {
            assert!((critical_t(freedom) - t).abs() < 1e-3, "{freedom}: {}", critical_t(freedom));
        }
    }

    #[test]
    fn one_replicate_has_no_interval_and_none_has_no_estimate() {
        assert_eq!(Estimate::of(&[3.0]), Some(Estimate { mean: 3.0, count: 1, interval: None }));
        assert_eq!(Estimate::of(&[]), None);
    }

    #[test]
    fn identical_values_give_a_point() {
        let interval = |value| Estimate::of(&[value; 4]).unwrap().interval.unwrap();
        assert_eq!(interval(0.5), Interval { low: 0.5, high: 0.5, p_value: 0.0 });
        assert_eq!(interval(0.0), Interval { low: 0.0, high: 0.0, p_value: 1.0 });
    }
}
