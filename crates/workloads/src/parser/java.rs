//! The two benchmark suites of the JVM.

use super::{Samples, plain, time};
use crate::number;
use crate::pattern::compile;

/// The time of each benchmark's last iteration, and its p99 if it serves requests. Warm-ups print latencies too.
pub(super) fn dacapo(output: &str) -> Samples {
    let line = compile(
        r"(?x)^=====\ DaCapo\ (?:
            (?:simple\ tail\ latency|tail\ latency,\ simple):.*?\ 99%\ (?<p99>\d+)\ usec
          | \S+\ (?<name>\S+)\ (?:PASSED\ in\ (?<time>\d+)\ msec | (?<failed>FAILED) | starting | completed))",
    )?;
    let (mut samples, mut passed) = (Vec::new(), None);
    for found in line.captures_iter(output) {
        if let Some(p99) = found.name("p99") {
            samples.extend(passed.take().map(|name| time(format!("{name} p99"), plain(p99.as_str()), "us")));
            continue;
        }
        let name = &found["name"];
        passed = found.name("time").map(|_| name.to_owned());
        samples.extend(found.name("time").map(|spent| time(name, plain(spent.as_str()), "ms")));
        samples.extend(
            found.name("failed").map(|_| Err((name.to_owned(), format!("printed that {name} FAILED")))),
        );
    }
    Ok(samples)
}

/// Warm-up is not marked, so the later half of each benchmark's iterations count.
pub(super) fn renaissance(output: &str) -> Samples {
    let line = compile(r"^====== (\S+) \(.*?iteration \d+ (?:completed \((.+?) ms\)|failed(.*?)) ======")?;
    let found: Vec<regex::Captures> = line.captures_iter(output).collect();
    let mut samples = Vec::new();
    for iterations in found.chunk_by(|a, b| a[1] == b[1]) {
        let name = &iterations[0][1];
        if let Some(reason) = iterations.iter().find_map(|iteration| iteration.get(3)) {
            samples.push(Err((name.to_owned(), format!("printed that {name} failed{}", reason.as_str()))));
            continue;
        }
        for iteration in &iterations[iterations.len() / 2..] {
            // Java prints the locale's decimal mark, and no groups.
            let spent = number::parse(&iteration[2].replace(',', "."), None);
            samples.push(time(
                name,
                spent.map_err(|why| format!("printed a time for {name} that {why}"))?,
                "ms",
            ));
        }
    }
    Ok(samples)
}
