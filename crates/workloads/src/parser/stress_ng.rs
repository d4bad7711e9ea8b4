//! stress-ng.

use super::{Samples, rate, regex};

/// The rate of each stressor in real time. The other rate is per second of CPU time, and hides waiting.
pub(super) fn samples(output: &str) -> Samples {
    let line = regex(r"(?m)^\s*(?:- stressor: (\S+)|bogo-ops-per-second-real-time: (\S+))")?;
    let (mut samples, mut stressor) = (Vec::new(), None);
    for found in line.captures_iter(output) {
        match found.get(1) {
            Some(name) => stressor = Some(name.as_str()),
            None => samples.extend(
                stressor.take().map(|name| rate(name, found[2].parse().unwrap_or(f64::NAN), "ops/s")),
            ),
        }
    }
    Ok(samples)
}
