//! Readers for the output of benchmark tools that print many figures.

use std::collections::HashMap;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Better, Reading, units};

/// A tool whose output spectax knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Parser {
    /// `bssl speed` of BoringSSL or AWS-LC, as text or JSON.
    Bssl,
    /// Google Benchmark, as JSON, CSV or its console table.
    #[serde(alias = "google-benchmark")]
    Gbench,
}

type Rows = Result<Vec<(String, f64)>, String>;

impl Parser {
    /// One reading for each benchmark in `output`. Repeats within one run are no independent samples, so they
    /// become one, their geometric mean.
    pub fn read(self, output: &str) -> Result<Vec<Reading>, String> {
        let (rows, unit, better, tool) = match self {
            Self::Bssl => (bssl(output)?, "ops/s", Better::Higher, "bssl speed"),
            Self::Gbench => (google_benchmark(output)?, "ns", Better::Lower, "Google Benchmark"),
        };
        let (mut readings, mut positions) = (Vec::<(String, Vec<f64>)>::new(), HashMap::new());
        for (name, value) in rows {
            if !(value > 0.0 && value.is_finite()) {
                return Err(format!("printed {value} for {name}, and only figures above zero have a ratio"));
            }
            let position = *positions.entry(name.clone()).or_insert(readings.len());
            readings.extend((position == readings.len()).then(|| (name, Vec::new())));
            readings[position].1.push(value);
        }
        let mean = |values: Vec<f64>| match values[..] {
            [only] => only,
            _ => (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp(),
        };
        let readings = readings.into_iter().map(|(metric, values)| Reading {
            metric,
            value: mean(values),
            unit: unit.to_owned(),
            better,
        });
        Some(Vec::from_iter(readings))
            .filter(|readings| !readings.is_empty())
            .ok_or_else(|| format!("printed no result of {tool}"))
    }
}

fn regex(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| error.to_string())
}

/// The JSON document that starts at the first line to begin with `opening`, if a line does.
fn json(output: &str, opening: &str) -> Result<Option<Value>, String> {
    let Some(start) = regex(&format!(r"(?m)^\s*{opening}"))?.find(output) else { return Ok(None) };
    // Google Benchmark writes these bare, which JSON forbids.
    let text = regex(r"(?m)(:\s*)-?(?:NaN|Infinity)\b")?.replace_all(&output[start.start()..], "${1}null");
    let document = serde_json::Deserializer::from_str(&text).into_iter().next().transpose();
    document.map_err(|error| format!("printed JSON that is damaged: {error}"))
}

/// The printed rates are rounded, so they are worked out again from the count and the time.
fn bssl(output: &str) -> Rows {
    if let Some(Value::Array(rows)) = json(output, r"\[\s*\{")? {
        let row = |row: &Value| {
            let sizes = [("bytesPerCall", "bytes"), ("primeSizePerCall", "bits")]
                .map(|(key, unit)| row[key].as_u64().map(|size| format!(" ({size} {unit})")));
            let name =
                row["description"].as_str()?.to_owned() + &String::from_iter(sizes.into_iter().flatten());
            Some((name, row["numCalls"].as_f64()? / row["microseconds"].as_f64()? * 1e6))
        };
        return rows
            .iter()
            .map(|found| row(found).ok_or_else(|| format!("printed a result that lacks a field: {found}")))
            .collect();
    }
    let line = regex(r"(?m)^Did (\d+) (.+) operations in (\d+)us")?;
    let number = |digits: &str| digits.parse().unwrap_or(f64::NAN);
    Ok(line
        .captures_iter(output)
        .map(|found| (found[2].to_owned(), number(&found[1]) / number(&found[3]) * 1e6))
        .collect())
}

/// Real time for each iteration.
fn google_benchmark(output: &str) -> Rows {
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
            regex(r"(?m)^(\S.*?) +(?:([0-9.e+]+) ([num]?s) +[0-9.e+]+ [num]?s +\d+|ERROR OCCURRED: (.*))")?;
        let text = |found: Option<regex::Match>| found.map(|found| found.as_str().to_owned());
        let row = |found: regex::Captures| serde_json::json!({"name": &found[1], "real_time": text(found.get(2)), "time_unit": text(found.get(3)), "error_occurred": found.get(4).is_some(), "error_message": text(found.get(4))});
        line.captures_iter(output).map(row).collect()
    };

    let is = |row: &Value, key: &str| row[key] == true || row[key] == "true";
    let mut results = Vec::new();
    for row in &rows {
        let name = row["name"].as_str().unwrap_or_default();
        if is(row, "error_occurred") {
            return Err(format!(
                "printed an error for {name}: {}",
                row["error_message"].as_str().unwrap_or_default()
            ));
        }
        let derived = match row["run_type"].as_str() {
            Some(kind) => kind != "iteration",
            None => ["_mean", "_median", "_stddev", "_cv", "_BigO", "_RMS"]
                .iter()
                .any(|ending| name.ends_with(ending)),
        };
        if derived || is(row, "skipped") || row["real_time"] == "" {
            continue;
        }
        let time = row["real_time"].as_f64().or_else(|| row["real_time"].as_str()?.parse().ok());
        let factor = units::conversion(row["time_unit"].as_str().unwrap_or("ns"), "ns");
        let (time, factor) = time.zip(factor).ok_or_else(|| format!("printed no time for {name}"))?;
        results.push((name.to_owned(), time * factor));
    }
    Ok(results)
}
