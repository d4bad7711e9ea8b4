//! A workload: something to measure.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use workloads::{Builtin, Kind, Metric, Parser, SLICE};

use crate::values::{self, Command, Span, is_default};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_BUILD_TIMEOUT: Duration = Duration::from_secs(3600);

/// Something to measure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [[workload]] table")]
pub struct Workload {
    /// Its name in reports; by default, the built-in's or the command's.
    pub name: String,
    /// A built-in workload, instead of `run`.
    pub builtin: Option<String>,
    /// Builds it, once per toolchain, in a folder of its own.
    pub build: Option<Command>,
    /// The files to inspect for the compiler's hardening, and to watch for changes.
    #[serde(deserialize_with = "values::list", skip_serializing_if = "is_default")]
    pub binary: Vec<String>,
    /// Where a workload without `build` runs; by default, in the study's folder.
    pub dir: Option<PathBuf>,
    /// Runs to its end before each measurement.
    pub setup: Option<Command>,
    /// Starts after `setup`, and keeps running through the measurement.
    pub server: Option<Command>,
    /// Is repeated until it succeeds.
    pub ready: Option<Command>,
    /// Runs once, unmeasured, before `run`.
    pub warmup: Option<Command>,
    /// The measured command.
    pub run: Option<Command>,
    /// Where `warmup` and `run` run. The other commands always run on the target.
    #[serde(skip_serializing_if = "is_default")]
    pub on: Side,
    /// Runs after each measurement, whatever happened.
    pub teardown: Option<Command>,
    /// The limit on each of the commands but `build`.
    pub timeout: Option<Span>,
    /// The limit on `build`.
    pub build_timeout: Option<Span>,
    /// Figures to read from the output; by default, wall time.
    #[serde(
        rename = "metric",
        alias = "metrics",
        deserialize_with = "values::list",
        skip_serializing_if = "is_default"
    )]
    pub metrics: Vec<Metric>,
    /// The tool whose output to read, instead of `metric`.
    pub parser: Option<Parser>,
    /// No configuration is expected to change it.
    #[serde(skip_serializing_if = "is_default")]
    pub control: bool,
    /// Leave it out with a note, instead of failing, where it cannot be built.
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
}

/// Where a workload's measured command runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// On the machine that is measured.
    #[default]
    Target,
    /// On the machine that runs the study, to load a service on the target.
    Controller,
}

impl Workload {
    /// The built-in workload of that name.
    pub fn from_builtin(name: &str) -> Self {
        Self { name: name.to_owned(), builtin: Some(name.to_owned()), ..Self::default() }
    }

    /// Its entry in the table of built-ins.
    pub fn as_builtin(&self) -> Option<&'static Builtin> {
        Builtin::find(self.builtin.as_deref()?)
    }

    /// Whether it is compiled, and so can show a compiler's hardening.
    pub fn is_built(&self) -> bool {
        self.build.is_some()
            || self.as_builtin().is_some_and(|builtin| matches!(builtin.kind, Kind::Program(_)))
    }

    /// Whether it is a building block, timed against a loop without it.
    pub fn is_block(&self) -> bool {
        self.as_builtin().is_some_and(|builtin| matches!(builtin.kind, Kind::Block(_)))
    }

    /// Whether its commands may read files of the study's folder.
    pub fn uses_study_folder(&self) -> bool {
        self.builtin.is_none()
    }

    /// Whether it works only as root.
    pub fn needs_root(&self) -> bool {
        false
    }

    /// About how long one run takes, if that is known beforehand.
    pub fn estimate(&self) -> Option<Duration> {
        self.builtin.as_ref().map(|_| SLICE.mul_f64(1.3))
    }

    /// What it does, a line for each part.
    pub fn describe(&self) -> String {
        let own = self.as_builtin().map(|builtin| format!("built-in: {}", builtin.about));
        let build = self.build.iter().map(|command| ("build", command));
        let commands = build.chain(self.steps()).map(|(key, command)| format!("{key}: {command}"));
        let metrics = self.metrics.iter().map(|metric| format!("metric: {}", metric.label()));
        own.into_iter().chain(commands).chain(metrics).collect::<Vec<_>>().join("\n")
    }

    /// The limit on each of its commands but `build`.
    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, |span| span.0)
    }

    /// The limit on its build.
    pub fn build_timeout(&self) -> Duration {
        self.build_timeout.map_or(DEFAULT_BUILD_TIMEOUT, |span| span.0)
    }

    /// Its commands but `build`, by their keys, in the order in which they run.
    pub fn steps(&self) -> impl Iterator<Item = (&'static str, &Command)> {
        [
            ("setup", &self.setup),
            ("server", &self.server),
            ("ready", &self.ready),
            ("warmup", &self.warmup),
            ("run", &self.run),
            ("teardown", &self.teardown),
        ]
        .into_iter()
        .filter_map(|(key, command)| Some((key, command.as_ref()?)))
    }
}
