//! Google Benchmark.

use std::collections::HashMap;

use serde_json::Value;

use super::{Samples, json, time};
use crate::pattern::compile;
use crate::units;

/// Real time for each iteration.
pub(super) fn samples(output: &str) -> Samples {
    let rows = if let Some(document) = json(output, r"\{")? {
        document["benchmarks"].as_array().cloned().unwrap_or_default()
    } else if let Some(start) = output.find("name,iterations,real_time") {
        let mut table = csv::ReaderBuilder::new().flexible(true).from_reader(&output.as_bytes()[start..]);
        let rows: Result<Vec<HashMap<String, String>>, _> = table.deserialize().collect();
        rows.map_err(|error| format!("printed CSV that is damaged: {error}"))?
            .into_iter()
            .map(Value::from_iter)
            .collect()
    } else {
        // An aggregate has the shape of a result, and an error takes the place of the figures.
        let line =
            compile(r"^(\S.*?) +(?:([0-9.e+]+) ([num]?s) +[0-9.e+]+ [num]?s +\d+|ERROR OCCURRED: (.*))")?;
        let text = |found: Option<regex::Match>| found.map(|found| found.as_str().to_owned());
        let row = |found: regex::Captures| {
            serde_json::json!({
                "name": &found[1],
                "real_time": text(found.get(2)),
                "time_unit": text(found.get(3)),
                "error_occurred": found.get(4).is_some(),
                "error_message": text(found.get(4)),
            })
        };
        line.captures_iter(output).map(row).collect()
    };

    let is = |row: &Value, key: &str| row[key] == true || row[key] == "true";
    let mut results = Vec::new();
    for row in &rows {
        let name = row["name"].as_str().unwrap_or_default();
        if is(row, "error_occurred") {
            let error = row["error_message"].as_str().unwrap_or_default();
            results.push(Err((name.to_owned(), format!("printed an error for {name}: {error}"))));
            continue;
        }
        let derived = match row["run_type"].as_str() {
            Some(kind) => kind != "iteration",
            None => ["_mean", "_median", "_stddev", "_cv", "_BigO", "_RMS"]
                .iter()
                .any(|ending| name.ends_with(ending)),
        };
        // In CSV, a benchmark that skipped itself has a message and no time.
        let explained = row["error_message"].as_str().is_some_and(|message| !message.is_empty());
        if derived || is(row, "skipped") || row["real_time"] == "" && (explained || name.is_empty()) {
            continue;
        }
        if row["real_time"] == "" {
            results.push(Err((name.to_owned(), format!("printed no time for {name}"))));
            continue;
        }
        let value = row["real_time"].as_f64().or_else(|| row["real_time"].as_str()?.parse().ok());
        let factor = units::conversion(row["time_unit"].as_str().unwrap_or("ns"), "ns");
        let (value, factor) = value.zip(factor).ok_or_else(|| format!("printed no time for {name}"))?;
        results.push(time(name, value * factor, "ns"));
    }
    Ok(results)
}
