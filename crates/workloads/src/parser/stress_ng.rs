//! stress-ng.

use super::{Samples, plain, rate};
use crate::pattern::compile;

/// The rate of each stressor in real time. The other rate is per second of CPU time, and hides waiting.
pub(super) fn samples(output: &str) -> Samples {
    let line = compile(r"^\s*(?:- stressor: (\S+)|bogo-ops-per-second-real-time: (\S+))")?;
    let (mut samples, mut stressor) = (Vec::new(), None);
    for found in line.captures_iter(output) {
        match found.get(1) {
            Some(name) => stressor = Some(name.as_str()),
            None => samples.extend(stressor.take().map(|name| rate(name, plain(&found[2]), "ops/s"))),
        }
    }
    Ok(samples)
}
