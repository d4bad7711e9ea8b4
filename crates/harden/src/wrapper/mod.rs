//! A drop-in compiler.
//!
//! The real compiler driver does all its own work: languages, response files, dependency files, linking. It is
//! only made to run spectax as its assembler, which hardens whatever text it is given. So nothing that becomes
//! machine code can pass by, not even the code that GCC generates while linking with LTO.

mod additions;
mod arguments;
mod assembler;
mod compiler;
mod dialect;
mod file;
mod refusals;
mod scripts;
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(unix, path = "unix.rs")]
mod system;

use std::process::ExitStatus;

pub use assembler::{assemble, is_assembler};
pub use compiler::compile;
pub use file::harden_file;
pub use scripts::Scripts;

/// Holds the options, as JSON, for the assembler.
const OPTIONS_VARIABLE: &str = "SPECTAX_HARDEN";
/// Names a file that the wrapper creates, to show that it was used.
pub const USED_VARIABLE: &str = "SPECTAX_USED";

/// The status that a shell would give for a command that ended so.
pub fn exit_code(status: ExitStatus) -> u8 {
    status
        .code()
        .or(system::signal(status).map(|signal| 128 + signal))
        .and_then(|code| u8::try_from(code).ok())
        .unwrap_or(1)
}

/// Removes an output that must not be taken for hardened. A device, such as `/dev/null`, stays.
fn remove(output: &std::path::Path) {
    if output.symlink_metadata().is_ok_and(|found| found.is_file()) {
        let _ = std::fs::remove_file(output);
    }
}

/// For `map_err`: what was being done, and what the system said.
fn failed(doing: impl std::fmt::Display) -> impl FnOnce(std::io::Error) -> crate::Error {
    move |error| crate::Error::Tool(format!("cannot {doing}: {error}"))
}
