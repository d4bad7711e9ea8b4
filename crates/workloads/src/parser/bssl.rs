//! `bssl speed`.

use serde_json::Value;

use super::{Samples, json, plain, rate};
use crate::pattern::compile;

/// The printed rates are rounded, so they are worked out again from the count and the time.
pub(super) fn samples(output: &str) -> Samples {
    if let Some(Value::Array(rows)) = json(output, r"\[\s*\{")? {
        let row = |row: &Value| {
            let sizes = [("bytesPerCall", "bytes"), ("primeSizePerCall", "bits")]
                .map(|(key, unit)| row[key].as_u64().map(|size| format!(" ({size} {unit})")));
            let name =
                row["description"].as_str()?.to_owned() + &String::from_iter(sizes.into_iter().flatten());
            Some(rate(name, row["numCalls"].as_f64()? / row["microseconds"].as_f64()? * 1e6, "ops/s"))
        };
        return rows
            .iter()
            .map(|found| row(found).ok_or_else(|| format!("printed a result that lacks a field: {found}")))
            .collect();
    }
    let line = compile(r"^Did (\d+) (.+) operations in (\d+)us")?;
    Ok(line
        .captures_iter(output)
        .map(|found| rate(&found[2], plain(&found[1]) / plain(&found[3]) * 1e6, "ops/s"))
        .collect())
}
