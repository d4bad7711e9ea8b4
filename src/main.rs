//! The `spectax` command: arguments, progress and exit codes.

mod cli;
mod commands;
mod console;
mod progress;

use std::process::ExitCode;

use clap::Parser;

/// The answer is "no".
const NO: u8 = 1;
/// The job could not be done.
const FAILED: u8 = 2;

fn main() -> ExitCode {
    ExitCode::from(commands::dispatch(cli::Cli::parse().command).unwrap_or_else(|error| {
        console::say(&format!("error: {error:#}"));
        FAILED
    }))
}
