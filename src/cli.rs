//! The command line.

use std::path::PathBuf;

use agent::protocol::{AGENT_COMMAND, BUILTIN_COMMAND};
use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use study::presets::PRESETS;
use study::{MOST_ROUNDS, Span};

use crate::commands::harden;

/// Shows which CPU speculation mitigations are on, and measures what they cost your workload.
#[derive(Parser)]
#[command(version, after_help = "Start with `spectax run`. It needs no root, and takes about a minute.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show which mitigations are on, here or in a pasted capture
    Status(Status),
    /// Show what a run would do, without doing it
    Plan(Plan),
    /// Measure: a first look at this machine, a study, or your command after `--`
    Run(Run),
    /// Analyse a results file
    Report(Report),
    /// Undo whatever an interrupted run left
    Restore,
    /// List presets, workloads and settings, and which are usable here
    List(Output),
    /// Run a compiler so that all the code it makes is hardened
    Cc(harden::Wrapped),
    /// Run make, cmake or configure with hardening compilers
    Build(harden::Wrapped),
    /// Harden one file of assembly
    Harden(harden::File),
    /// Check that finished binaries meet a hardening policy
    Verify(crate::commands::verify::Verify),
    #[command(name = AGENT_COMMAND, hide = true)]
    Agent,
    #[command(name = BUILTIN_COMMAND, hide = true)]
    Builtin { name: String },
}

#[derive(Args)]
pub struct Status {
    /// Read a saved `grep` over sysfs, lscpu output or Phoronix security line; - for standard input
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: StatusFormat,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum StatusFormat {
    #[default]
    Text,
    Json,
    Prometheus,
    Nagios,
}

#[derive(Args)]
pub struct Output {
    /// The form of the output
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Which study, and how long.
#[derive(Args)]
pub struct Choice {
    /// A study file
    pub study: Option<PathBuf>,
    /// A ready-made study
    #[arg(long, value_name = "NAME", conflicts_with = "study", value_parser = PossibleValuesParser::new(PRESETS.iter().map(|preset| preset.name)))]
    pub preset: Option<String>,
    /// The source tree that the preset `seses` builds [default: the current folder]
    #[arg(long, value_name = "FOLDER", requires = "preset")]
    pub source: Option<PathBuf>,
    /// The number of rounds [default: sized by a pilot]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_ROUNDS)))]
    pub rounds: Option<u32>,
    /// As many rounds as fit into this time, such as 90s or 20m
    #[arg(long, conflicts_with = "rounds")]
    pub time: Option<Span>,
    /// Measure this command, instead of the study's workloads
    #[arg(last = true)]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    pub choice: Choice,
    /// Save the study to this new file
    #[arg(long, value_name = "STUDY")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub choice: Choice,
    /// The results file; the same one again resumes [default: spectax-NAME.jsonl]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Agree to changes to the whole machine, such as switching SMT
    #[arg(long, short)]
    pub yes: bool,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Report {
    /// A results file
    pub file: PathBuf,
    /// Compare with this configuration instead
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    pub baseline: Option<String>,
    #[command(flatten)]
    pub output: Output,
}
