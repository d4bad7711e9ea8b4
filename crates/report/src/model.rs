//! A report's content. As JSON, its field names are a contract with other programs.

use std::path::PathBuf;

use mitigations::Machine;
use serde::Serialize;
use stats::{Estimate, Spread, Verdict};
use study::Config;
use study::results::{State, Status};
use workloads::Better;

/// All that a results file says.
#[derive(Debug, Serialize)]
pub struct Report {
    /// The study's name.
    pub name: String,
    /// The results file.
    #[serde(skip)]
    pub path: PathBuf,
    /// The preset that wrote the study.
    pub preset: Option<String>,
    /// When the run began.
    pub started: String,
    /// The configuration that ratios refer to.
    pub baseline: String,
    /// Whether the CPU was emulated, so that no timing is a cost.
    pub emulated: bool,
    /// Whether the run came to its end.
    pub complete: bool,
    /// The number of whole rounds.
    pub rounds: u32,
    /// Changes within this fraction count as `same`.
    pub margin: f64,
    /// The configurations, the baseline among them.
    pub configs: Vec<ConfigReport>,
    /// What building blocks cost under the baseline.
    pub blocks: Vec<Block>,
    /// Optional configurations and workloads that the machine lacked.
    pub left_out: Vec<LeftOut>,
    /// Builds and runs that gave no measurement.
    pub failures: Vec<FailureReport>,
    /// What may make the figures mislead.
    pub warnings: Vec<String>,
    /// What the figures do and do not cover.
    pub notes: Vec<String>,
    /// The machine, before any change.
    pub machine: Machine,
}

/// One configuration.
#[derive(Debug, Serialize)]
pub struct ConfigReport {
    /// Its name.
    pub name: String,
    /// Whether the machine lived up to it.
    pub status: Status,
    /// Why it is anything but verified.
    pub reason: Option<String>,
    /// What it asked for.
    #[serde(skip)]
    pub asked: Config,
    /// What showed its requests to be in effect.
    pub evidence: Vec<String>,
    /// The state that it ended in.
    pub state: State,
    /// The geometric mean of its ratios.
    pub geomean: Option<Ratio>,
    /// The same, over the workloads that are not controls.
    pub geomean_without_controls: Option<Ratio>,
    /// The spread of its ratios.
    pub spread: Option<Spread>,
    /// One for each metric of each workload.
    pub results: Vec<Row>,
}

/// Performance relative to the baseline: below 1 is slower, whatever the unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Ratio {
    /// Absent where the baseline has nothing to compare with.
    pub ratio: Option<f64>,
    /// The lower end of the 95% interval; absent for a single round.
    pub low: Option<f64>,
    /// Its upper end.
    pub high: Option<f64>,
}

impl Ratio {
    pub(crate) fn from_logs(estimate: Estimate) -> Self {
        let interval = estimate.interval;
        Self {
            ratio: Some(estimate.mean.exp()),
            low: interval.map(|i| i.low.exp()),
            high: interval.map(|i| i.high.exp()),
        }
    }
}

/// One metric of one workload under one configuration.
#[derive(Debug, Serialize)]
pub struct Row {
    /// The workload.
    pub workload: String,
    /// The metric.
    pub metric: String,
    /// The number of rounds behind the figures.
    pub rounds: usize,
    /// The geometric mean of the samples.
    pub value: f64,
    /// The baseline's, over the same rounds.
    pub baseline_value: Option<f64>,
    /// The unit of both.
    pub unit: String,
    /// Which way the metric improves.
    pub better: Better,
    /// Against the baseline.
    #[serde(flatten)]
    pub ratio: Ratio,
    /// The conclusion.
    pub verdict: Verdict,
    /// Whether the configuration is expected to leave it alone.
    pub control: bool,
}

/// The cost of one operation, in nanoseconds.
#[derive(Debug, Serialize)]
pub struct Block {
    /// The workload.
    pub name: String,
    /// What people call it.
    pub title: &'static str,
    /// What it is for.
    pub about: &'static str,
    /// What it takes, or what it adds to `without`.
    pub ns: f64,
    /// The lower end of the 95% interval.
    pub low: Option<f64>,
    /// Its upper end.
    pub high: Option<f64>,
    /// The time of the same loop without it.
    pub without: Option<f64>,
}

/// Something optional that the machine lacked.
#[derive(Debug, Serialize)]
pub struct LeftOut {
    /// The configuration or workload.
    pub name: String,
    /// Why.
    pub reason: String,
    /// What it asked for, if it is a configuration.
    #[serde(skip)]
    pub asked: Option<Config>,
}

/// The failures of one workload under one configuration.
#[derive(Debug, Serialize)]
pub struct FailureReport {
    /// The configuration.
    pub config: String,
    /// The workload.
    pub workload: String,
    /// How often it failed.
    pub count: u64,
    /// What went wrong the first time.
    pub message: String,
    /// The end of its output then.
    pub output: String,
}

impl Report {
    /// Whether the machine failed to live up to a configuration.
    pub fn any_not_applied(&self) -> bool {
        self.configs.iter().any(|config| config.status == Status::NotApplied)
    }
}
