//! fio.

use std::collections::HashMap;

use serde_json::Value;

use super::{Sample, Samples, json, rate};

/// Requests of at least this many bytes are priced in MB/s, and smaller ones in IOPS.
const LARGE: f64 = 65536.0;

/// One row for each job and each direction that it used. The copies that `numjobs` makes are added up.
pub(super) fn samples(output: &str) -> Samples {
    let Some(document) = json(output, r"\{")? else { return Ok(Vec::new()) };
    let (mut samples, mut positions) = (Vec::<Sample>::new(), HashMap::new());
    for job in document["jobs"].as_array().into_iter().flatten() {
        let name = job["jobname"].as_str().unwrap_or("job");
        if let Some(why) = fault(job, &document["global options"]) {
            samples.push(Err((name.to_owned(), format!("printed that the job {name} {why}"))));
            continue;
        }
        let used = |direction: &&str| job[direction]["io_bytes"].as_f64().is_some_and(|bytes| bytes > 0.0);
        let directions: Vec<&str> = ["read", "write", "trim"].into_iter().filter(used).collect();
        if directions.is_empty() {
            samples.push(rate(name, 0.0, "IOPS"));
        }
        for direction in &directions {
            let figures = &job[direction];
            let row = if directions.len() > 1 { format!("{name} {direction}") } else { name.to_owned() };
            let bytes = figures["bw_bytes"].as_f64().or_else(|| Some(figures["bw"].as_f64()? * 1024.0));
            let (bytes, requests) =
                bytes.zip(figures["iops"].as_f64()).ok_or_else(|| format!("printed no rate for {row}"))?;
            // Both rates are rounded, so their quotient only comes near the size of a request.
            let (value, unit) =
                if bytes / requests > LARGE * 0.9 { (bytes / 1e6, "MB/s") } else { (requests, "IOPS") };
            let position =
                *positions.entry((job["groupid"].as_u64(), row.clone(), unit)).or_insert(samples.len());
            match samples.get_mut(position) {
                Some(Ok(first)) => first.value += value,
                _ => samples.push(rate(row, value, unit)),
            }
        }
    }
    Ok(samples)
}

/// An engine that cannot queue makes fio drop to a depth of one, and go on.
fn fault(job: &Value, global: &Value) -> Option<String> {
    if let Some(error) = job["error"].as_i64().filter(|&error| error != 0) {
        return Some(format!("ended with error {error}"));
    }
    let depth = job["job options"].get("iodepth").or(global.get("iodepth"))?.as_str()?.parse::<u32>().ok()?;
    (depth > 1 && job["iodepth_level"]["1"].as_f64()? >= 99.9)
        .then(|| format!("asked for a queue depth of {depth}, but ran at 1"))
}
