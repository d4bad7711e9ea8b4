//! The command line.

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::arguments::output::Output;
use crate::commands::hardening::{build, harden, verify};
use crate::commands::{
    advise, compare, estimate, generate, list, plan, report, restore, run, service, status,
};

/// Shows which CPU speculation mitigations are on, and measures what they cost your workload.
#[derive(Parser)]
#[command(version, after_help = "Start with `spectax run`. It needs no root, and takes about a minute.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show which mitigations are on, here, in captures or on other machines
    Status(status::Status),
    /// Estimate what the kernel's mitigations cost a command or a running process, with no reboot
    Estimate(estimate::Estimate),
    /// Show what a run would do, without doing it
    Plan(plan::Plan),
    /// Measure: a first look at this machine, a study, or your command after `--`
    Run(run::Run),
    /// Time some commands against each other, in interleaved rounds
    Compare(Box<compare::Compare>),
    /// Analyse results, ours or another tool's
    Report(report::Report),
    /// Name the fastest measured configuration that keeps the protection you need
    Advise(advise::Advise),
    /// Undo whatever an interrupted run left
    Restore(restore::Restore),
    /// List presets, workloads and settings, and which are usable here
    List(Output),
    /// Run a compiler so that all the code it makes is hardened
    Cc(harden::Wrapped),
    /// Run rustc so that the programs and finished libraries that it makes are hardened
    Rustc(harden::Wrapped),
    /// Run make, cmake, configure or cargo with hardening compilers
    Build(harden::Wrapped),
    /// Harden one file of assembly
    Harden(harden::File),
    /// Check that finished binaries meet a hardening policy
    Verify(verify::Verify),
    /// Write man pages, shell completions or the study file's JSON schema
    #[command(subcommand)]
    Generate(generate::Generate),
    #[command(flatten)]
    Service(service::Service),
}

impl Command {
    /// Runs the command, and returns its exit status.
    pub fn dispatch(self) -> Result<u8> {
        match self {
            Self::Status(arguments) => return status::status(&arguments),
            Self::Estimate(arguments) => estimate::estimate(&arguments)?,
            Self::Plan(arguments) => return plan::plan(&arguments),
            Self::Run(arguments) => return run::run(&arguments),
            Self::Compare(arguments) => return compare::compare(&arguments),
            Self::Report(arguments) => return report::report(&arguments),
            Self::Advise(arguments) => return advise::advise(&arguments),
            Self::Generate(what) => generate::generate(what, &Cli::command())?,
            Self::Restore(arguments) => return restore::restore(&arguments),
            Self::List(output) => list::list(output.format)?,
            Self::Cc(arguments) => return harden::cc(arguments),
            Self::Build(arguments) => return build::build(arguments),
            Self::Rustc(arguments) => return harden::rustc(arguments),
            Self::Harden(arguments) => harden::harden(arguments)?,
            Self::Verify(arguments) => return verify::verify(&arguments),
            Self::Service(service) => return service::serve(service),
        }
        Ok(0)
    }
}
