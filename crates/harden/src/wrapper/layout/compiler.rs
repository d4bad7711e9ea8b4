//! The compiler wrapper for a build that is not hardened. It only gives functions their own sections and keeps the
//! links. The compiler runs its usual assembler.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use super::link::keep;
use crate::wrapper::arguments::{Arguments, Stage};
use crate::wrapper::compiler::{function_sections, replace_linker, split_command, with_options};
use crate::wrapper::linker::{FinishedLink, LinkLine, lto};
use crate::wrapper::settings::LINKS_VARIABLE;
use crate::wrapper::toolchain::Toolchain;
use crate::wrapper::{failed, run};
use crate::{Error, tools};

/// Tells the linker's stand-in the path of the real linker.
const LINKER_VARIABLE: &str = "SPECTAX_LINKER";
/// Tells it the folder that it is in, which must be hidden from a compiler that the real linker starts.
const FOLDER_VARIABLE: &str = "SPECTAX_LINKER_FOLDER";

/// Runs a compiler's `command` so that what it links can be linked again in other layouts. Returns its exit status.
pub fn compile(command: &[OsString]) -> Result<u8, Error> {
    tools::refuse_reentry()?;
    let (named, given) = split_command(command)?;
    let compiler = tools::on_path(named).unwrap_or_else(|| named.into());
    let (arguments, mut driver) = (Arguments::read(given), tools::command(&compiler));
    let mut added = Vec::from_iter(function_sections(&arguments).map(OsString::from));
    if arguments.stage != Stage::Link || !arguments.has_input() || env::var_os(LINKS_VARIABLE).is_none() {
        return run(with_options(&mut driver, given, added));
    }
    let toolchain = Toolchain::new(compiler, &arguments);
    let folder = tempfile::tempdir().map_err(failed("create a temporary folder"))?;
    if let Some(linker) = toolchain.linker() {
        driver.env(LINKER_VARIABLE, linker).env(FOLDER_VARIABLE, folder.path());
        added.extend(replace_linker(&mut driver, toolchain.family, folder.path())?);
    }
    run(with_options(&mut driver, given, added))
}

/// Acts as `ld`, and returns the exit status. Returns `None` unless [`compile`] started the compiler.
pub(in crate::wrapper) fn stand_in_for_linker(arguments: &[OsString]) -> Option<Result<u8, Error>> {
    let [linker, folder] = [LINKER_VARIABLE, FOLDER_VARIABLE].map(env::var_os);
    Some(link(Path::new(&linker?), Path::new(&folder?), arguments))
}

fn link(linker: &Path, folder: &Path, arguments: &[OsString]) -> Result<u8, Error> {
    let mut command = tools::command(linker);
    command.env_remove(LINKER_VARIABLE);
    if let Some(searched) = env::var_os("COMPILER_PATH") {
        // GCC adds a slash to each folder, which a comparison of paths ignores.
        let others = env::split_paths(&searched).filter(|other| other != folder);
        command.env("COMPILER_PATH", env::join_paths(others).unwrap_or_default());
    }
    let mut line = LinkLine::read(arguments);
    if !line.makes_a_finished_file() {
        return run(command.args(arguments));
    }
    lto::keep_objects(&mut line, folder).map_err(failed("write a temporary file"))?;
    let code = run(command.args(line.arguments(folder)?))?;
    if code == 0 {
        keep(FinishedLink {
            linker,
            line: &line,
            generated: lto::objects(folder),
            stubs: None,
            is_reordered: false,
        });
    }
    Ok(code)
}
