//! One function for each subcommand. Each returns the exit status.

mod choice;
pub mod harden;
mod list;
mod plan;
mod run;
mod status;
pub mod verify;

use anyhow::{Context, Result};
use report::Report;
use runner::Session;
use workloads::{Builtin, SLICE};

use crate::cli::{Command, Format};
use crate::console::{print, print_json};

pub fn dispatch(command: Command) -> Result<u8> {
    match command {
        Command::Status(arguments) => return status::status(&arguments),
        Command::Plan(arguments) => return plan::plan(&arguments),
        Command::Run(arguments) => return run::run(&arguments),
        Command::Report(arguments) => {
            show(&report::analyse(&arguments.file, arguments.baseline.as_deref())?, arguments.output.format)?
        }
        Command::Restore => restore()?,
        Command::List(output) => list::list(output.format)?,
        Command::Cc(arguments) => return harden::cc(arguments),
        Command::Build(arguments) => return harden::build(arguments),
        Command::Harden(arguments) => harden::harden(arguments)?,
        Command::Verify(arguments) => return verify::verify(&arguments),
        Command::Agent => agent::serve()?,
        Command::Builtin { name } => {
            print(&Builtin::find(&name).context("no built-in has that name")?.run(SLICE)?)?
        }
    }
    Ok(0)
}

fn show(report: &Report, format: Format) -> Result<()> {
    match format {
        Format::Text => print(&report::text::render(report)),
        Format::Json => print_json(report),
    }
}

fn restore() -> Result<()> {
    let undone = Session::restore()?;
    let text = if undone.is_empty() {
        "Nothing to restore: no run has left a change or a process behind.".to_owned()
    } else {
        undone.join("\n")
    };
    print(&(report::text::printable(&text) + "\n"))
}
