//! The compiler wrapper, a drop-in replacement for a compiler.
//!
//! The real compiler driver still handles languages, response files, dependency files and linking. The wrapper only
//! makes it run spectax in place of its assembler and its linker; spectax in those roles is called a stand-in. The
//! assembler stand-in hardens all assembly before it becomes machine code, even what GCC generates during link-time
//! optimisation (LTO). The linker stand-in hardens the code that linking adds.

mod arguments;
mod assembler;
pub mod cargo;
mod compiler;
mod file;
pub mod layout;
mod linker;
pub mod log;
mod scripts;
mod settings;
#[cfg_attr(windows, path = "system/windows.rs")]
#[cfg_attr(unix, path = "system/unix.rs")]
mod system;
mod toolchain;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, ExitStatus};

pub use compiler::compile;
pub use file::harden_file;
pub use scripts::Scripts;

use crate::Error;
use settings::Settings;

/// A tool that spectax acts as, for a compiler that the wrapper is running.
#[derive(Clone, Copy, Debug)]
pub enum StandIn {
    /// Hardens assembly, and hands it to the real assembler.
    Assembler,
    /// Runs the real linker, and hardens the code that linking adds.
    Linker,
    /// Gives `rustc`'s linker the hardened object of a crate.
    RustLinker,
}

impl StandIn {
    /// The tool that spectax stands in for when it is started under `name`, if any.
    pub fn named(name: &OsStr) -> Option<Self> {
        let name = Path::new(name).file_name()?;
        if assembler::is_assembler(name) {
            Some(Self::Assembler)
        } else if cargo::is_linker(name) {
            Some(Self::RustLinker)
        } else {
            linker::is_linker(name).then_some(Self::Linker)
        }
    }

    /// Does the tool's job, and returns its exit status.
    pub fn run(self, arguments: &[OsString]) -> Result<u8, Error> {
        match self {
            Self::RustLinker => cargo::link(arguments),
            Self::Assembler => assembler::assemble(&Settings::received()?, arguments),
            Self::Linker => layout::stand_in_for_linker(arguments)
                .unwrap_or_else(|| linker::link(&Settings::received()?, arguments, layout::keep)),
        }
    }
}

/// Runs a tool to its end, and returns its exit status.
fn run(command: &mut Command) -> Result<u8, Error> {
    command.status().map(exit_code).map_err(failed(format!("run {}", command.get_program().display())))
}

/// The status that a shell would give for a command that ended so.
pub fn exit_code(status: ExitStatus) -> u8 {
    status
        .code()
        .or(system::signal(status).map(|signal| 128 + signal))
        .and_then(|code| u8::try_from(code).ok())
        .unwrap_or(1)
}

/// Removes an output that must not be taken for hardened. A device, such as `/dev/null`, stays.
fn remove(output: &Path) {
    if output.symlink_metadata().is_ok_and(|found| found.is_file()) {
        let _ = std::fs::remove_file(output);
    }
}

/// For `map_err`: turns an I/O error into "cannot DOING: ERROR".
fn failed(doing: impl std::fmt::Display) -> impl FnOnce(std::io::Error) -> Error {
    move |error| Error::Tool(format!("cannot {doing}: {error}"))
}
