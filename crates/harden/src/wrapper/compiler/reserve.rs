//! Asks the compiler to leave `%r11` alone, so that `mask` can keep its state there in every function.

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use mitigations::compiler::Family;
use mitigations::policy::{Part, Policy};

use crate::Error;
use crate::wrapper::arguments::{Arguments, Stage};
use crate::wrapper::toolchain::Toolchain;
use crate::wrapper::{failed, run};

pub(super) const OPTION: &str = "-ffixed-r11";

/// The first version of Clang that has the option.
const FIRST_CLANG: u32 = 23;

/// Whether to try Clang with the option. GCC always gets it.
///
/// Clang cannot do without the register in a few functions, such as one with a variadic tail call through a pointer. It
/// then fails, and must be run again without the option. So it gets the option only where a second run is possible.
pub(super) fn suits_clang(toolchain: &Toolchain, arguments: &Arguments, policy: &Policy) -> bool {
    let is_file = |source: &Path| source != Path::new("-") && source.is_file();
    arguments.stage != Stage::Assembly
        && !arguments.sources.is_empty()
        && arguments.sources.iter().all(|source| is_file(source))
        && is_known_to_clang(toolchain, policy)
}

/// Whether `policy` wants the option, and the compiler is a Clang that has it.
pub(super) fn is_known_to_clang(toolchain: &Toolchain, policy: &Policy) -> bool {
    policy.has(Part::Mask)
        && toolchain.family == Family::Clang
        && toolchain.major_version().is_some_and(|version| version >= FIRST_CLANG)
}

/// Runs `driver` with the option, and without it if that fails. The user sees the messages of the last run only.
pub(super) fn run_clang(driver: &mut Command) -> Result<u8, Error> {
    let mut reserving = Command::new(driver.get_program());
    for (name, value) in driver.get_envs() {
        match value {
            Some(value) => reserving.env(name, value),
            None => reserving.env_remove(name),
        };
    }
    // These go first, so that the user's own choice of colours wins.
    reserving.args(["--start-no-unused-arguments", OPTION]);
    reserving.args(std::io::stderr().is_terminal().then_some("-fcolor-diagnostics"));
    reserving.arg("--end-no-unused-arguments").args(driver.get_args());
    let done = reserving.stdin(Stdio::null()).output().map_err(failed("run the compiler"))?;
    if !done.status.success() {
        return run(driver);
    }
    std::io::stdout().write_all(&done.stdout).map_err(failed("write the output"))?;
    std::io::stderr().write_all(&done.stderr).map_err(failed("write the output"))?;
    Ok(0)
}
