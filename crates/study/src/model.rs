//! A study: configurations to compare, and workloads to compare them on.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use mitigations::policy::Policy;
use mitigations::process::Control;
use serde::{Deserialize, Serialize};
use workloads::{Builtin, Kind, Metric, Parser};

use crate::values::{self, Command, Span};

const DEFAULT_MARGIN: f64 = 0.02;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_BUILD_TIMEOUT: Duration = Duration::from_secs(3600);

/// Variables that build tools read without a command line naming them.
const BUILD_VARIABLES: &[&str] =
    &["CPPFLAGS", "CXX", "CXXFLAGS", "GOFLAGS", "LDFLAGS", "LDLIBS", "RUSTFLAGS"];

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A whole study.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a study")]
pub struct Study {
    /// Its name; by default, the file's.
    pub name: String,
    /// The configuration that the others are compared with; by default, the first.
    pub baseline: Option<String>,
    /// The number of rounds; by default, sized by a pilot.
    pub rounds: Option<u32>,
    /// The time to fit the whole run into, instead of `rounds`.
    pub time: Option<Span>,
    /// Changes within this fraction count as `same`.
    #[serde(deserialize_with = "values::fraction")]
    pub margin: Option<f64>,
    /// Seeds the order of configurations; by default, random.
    pub seed: Option<u32>,
    /// Where to measure.
    #[serde(skip_serializing_if = "is_default")]
    pub target: Target,
    /// What to compare.
    #[serde(rename = "config")]
    pub configs: Vec<Config>,
    /// What to measure.
    #[serde(rename = "workload")]
    pub workloads: Vec<Workload>,
}

/// The machine to measure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [target] table")]
pub struct Target {
    /// How it is reached.
    pub kind: TargetKind,
}

/// A way to reach a machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TargetKind {
    /// This machine, without a reboot.
    #[default]
    Local,
}

/// A set of requests, under one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [[config]] table")]
pub struct Config {
    /// Its name in reports.
    pub name: String,
    /// Per-process mitigations to switch on or off.
    #[serde(deserialize_with = "values::controls", skip_serializing_if = "is_default")]
    pub process: BTreeMap<Control, bool>,
    /// Simultaneous multithreading, for the whole machine.
    #[serde(deserialize_with = "values::switch")]
    pub smt: Option<bool>,
    /// Environment variables for the workloads.
    #[serde(deserialize_with = "values::variables", skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// The C compiler, as `$CC` in builds.
    pub cc: Option<String>,
    /// Compiler flags, as `$CFLAGS` in builds.
    #[serde(deserialize_with = "values::words")]
    pub cflags: Option<String>,
    /// The policy that builds are hardened by.
    pub harden: Option<Policy>,
    /// The workloads to measure under it; by default, all.
    #[serde(deserialize_with = "values::list", skip_serializing_if = "is_default")]
    pub workloads: Vec<String>,
    /// Leave it out with a note, instead of failing, on a machine that lacks it.
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
}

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

/// All of a configuration that can change a build.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Toolchain {
    /// The compiler; by default, `$CC` or `cc`.
    pub cc: Option<String>,
    /// Its flags.
    pub cflags: String,
    /// The policy that it is hardened by.
    pub harden: Option<Policy>,
    /// The configuration's variables that the build may read.
    pub env: BTreeMap<String, String>,
}

impl Study {
    /// The name of the baseline.
    pub fn baseline(&self) -> &str {
        self.baseline
            .as_deref()
            .or(self.configs.first().map(|config| config.name.as_str()))
            .unwrap_or_default()
    }

    /// The fraction within which a change counts as `same`.
    pub fn margin(&self) -> f64 {
        self.margin.unwrap_or(DEFAULT_MARGIN)
    }

    /// Measures `command` in `dir`, instead of the study's own workloads.
    pub fn measure_only(&mut self, command: Command, dir: PathBuf) {
        self.workloads = vec![Workload {
            name: command.label(),
            run: Some(command),
            dir: Some(dir),
            ..Workload::default()
        }];
        self.configs.iter_mut().for_each(|config| config.workloads.clear());
    }
}

impl Config {
    /// A configuration that asks for nothing.
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// Whether `workload` is measured under it.
    pub fn measures(&self, workload: &Workload) -> bool {
        self.workloads.is_empty() || self.workloads.contains(&workload.name)
    }

    /// Whether it asks for a compiler, flags or hardening.
    pub fn changes_builds(&self) -> bool {
        self.cc.is_some()
            || self.harden.is_some()
            || self.cflags.as_ref().is_some_and(|flags| !flags.trim().is_empty())
    }

    /// Whether it runs programs as `other` does, however it builds them.
    pub fn runs_like(&self, other: &Self) -> bool {
        (&self.process, self.smt, &self.env) == (&other.process, other.smt, &other.env)
    }

    /// Whether it builds programs as `other` does.
    pub fn builds_like(&self, other: &Self) -> bool {
        (&self.cc, &self.cflags, &self.harden) == (&other.cc, &other.cflags, &other.harden)
    }

    /// What it asks of the build of `workload`.
    pub fn toolchain(&self, workload: &Workload) -> Toolchain {
        let command = workload.build.as_ref().map(Command::to_string).unwrap_or_default();
        let named =
            |name: &str| command.contains(&format!("${name}")) || command.contains(&format!("${{{name}"));
        let mut env = self.env.clone();
        env.retain(|name, _| BUILD_VARIABLES.contains(&name.as_str()) || named(name));
        Toolchain {
            cc: self.cc.clone(),
            cflags: self.cflags.clone().unwrap_or_default(),
            harden: self.harden.clone(),
            env,
        }
    }

    /// Its requests, in a line.
    pub fn summary(&self) -> String {
        let switch = |on: bool| if on { "on" } else { "off" };
        let mut parts: Vec<String> =
            self.process.iter().map(|(control, &on)| format!("{control} {}", switch(on))).collect();
        parts.extend(self.smt.map(|on| format!("SMT {}", switch(on))));
        parts.extend(self.env.iter().map(|(name, value)| format!("{name}={value}")));
        parts.extend(self.cc.iter().chain(&self.cflags).cloned());
        parts.extend(self.harden.iter().map(|policy| format!("hardened by {policy}")));
        if parts.is_empty() { "nothing changed".to_owned() } else { parts.join(", ") }
    }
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
