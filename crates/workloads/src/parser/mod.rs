//! Readers for the output of benchmark tools that print many figures.

mod bssl;
mod fio;
mod gbench;
mod java;
mod stress_ng;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::pattern::compile;
use crate::reading::check_figure;
use crate::{Better, Reading};

/// A tool whose output spectax knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Parser {
    /// `bssl speed` of BoringSSL or AWS-LC, as text or JSON.
    Bssl,
    /// Google Benchmark, as JSON, CSV or its console table.
    #[serde(alias = "google-benchmark")]
    Gbench,
    /// `fio --output-format=json`.
    Fio,
    /// The YAML of `stress-ng --metrics`.
    StressNg,
    /// DaCapo's console output.
    Dacapo,
    /// Renaissance's console output.
    Renaissance,
}

/// One figure, or the name of its row and a clause that says why it has none.
pub type Sample = Result<Reading, (String, String)>;

type Samples = Result<Vec<Sample>, String>;

impl Parser {
    /// Every figure in `output`, repeats included, in order. There is at least one.
    pub fn samples(self, output: &str) -> Result<Vec<Sample>, String> {
        let (samples, tool) = match self {
            Self::Bssl => (bssl::samples(output)?, "bssl speed"),
            Self::Gbench => (gbench::samples(output)?, "Google Benchmark"),
            Self::Fio => (fio::samples(output)?, "fio, as JSON"),
            Self::StressNg => (stress_ng::samples(output)?, "stress-ng, as YAML"),
            Self::Dacapo => (java::dacapo(output)?, "DaCapo"),
            Self::Renaissance => (java::renaissance(output)?, "Renaissance"),
        };
        if samples.is_empty() { Err(format!("printed no result of {tool}")) } else { Ok(samples) }
    }

    /// One reading for each benchmark in `output`, unless any of them failed.
    pub fn read(self, output: &str) -> Result<Vec<Reading>, String> {
        let readings: Result<Vec<Reading>, _> = self.samples(output)?.into_iter().collect();
        readings.map(Reading::merged).map_err(|(_, why)| why)
    }
}

fn figure(metric: String, value: f64, unit: &str, better: Better) -> Sample {
    match check_figure(&metric, value) {
        Ok(()) => Ok(Reading { metric, value, unit: unit.to_owned(), better }),
        Err(why) => Err((metric, why)),
    }
}

fn rate(name: impl Into<String>, value: f64, unit: &str) -> Sample {
    figure(name.into(), value, unit, Better::Higher)
}

fn time(name: impl Into<String>, value: f64, unit: &str) -> Sample {
    figure(name.into(), value, unit, Better::Lower)
}

/// A plain number. Anything else gives one that is no figure.
fn plain(digits: &str) -> f64 {
    digits.parse().unwrap_or(f64::NAN)
}

/// The JSON document that starts at the first line to begin with `opening`, if a line does.
fn json(output: &str, opening: &str) -> Result<Option<Value>, String> {
    let Some(start) = compile(&format!(r"^\s*{opening}"))?.find(output) else { return Ok(None) };
    // Google Benchmark writes these bare, which JSON forbids.
    let text = compile(r"(:\s*)-?(?:NaN|Infinity)\b")?.replace_all(&output[start.start()..], "${1}null");
    let document = serde_json::Deserializer::from_str(&text).into_iter().next().transpose();
    document.map_err(|error| format!("printed JSON that is damaged: {error}"))
}
