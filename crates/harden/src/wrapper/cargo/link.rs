//! Stands in for the linker of `rustc`, which is a C compiler: it swaps in the hardened object, and links through the
//! compiler wrapper.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde::{Deserialize, Serialize};

use super::object::{self, Unit};
use crate::wrapper::{arguments, compiler, failed, log, run, system};
use crate::{Error, tools};

/// The name under which spectax is this stand-in.
const NAME: &str = "spectax-rust-link";

/// What the wrapper tells the stand-in, as JSON in its first argument.
#[derive(Serialize, Deserialize)]
struct Settings {
    unit: Unit,
    /// The linker that `rustc` would have run.
    linker: PathBuf,
}

pub(in crate::wrapper) fn is_linker(name: &OsStr) -> bool {
    name == NAME
}

/// Makes `rustc` run the stand-in in place of `chosen`, or of its default linker. Returns the option to add for that, if any.
///
/// `rustc` decides how to call a linker by its name, and by whether one was chosen. So a script of the same name leads to
/// the stand-in, and the default linker is replaced through the `PATH`.
pub(super) fn intercept(
    rustc: &mut Command,
    chosen: Option<&str>,
    unit: &Unit,
) -> Result<Option<OsString>, Error> {
    let linker = Path::new(chosen.unwrap_or("cc"));
    let scripts = unit.folder.join("linker");
    let script = scripts.join(linker.file_name().unwrap_or_default());
    let stand_in = compiler::install(&unit.folder, NAME)?;
    let write = || -> std::io::Result<()> {
        let settings = serde_json::to_string(&Settings { unit: unit.clone(), linker: linker.to_owned() })?;
        let line =
            shlex::try_join([&*stand_in.to_string_lossy(), &settings]).map_err(std::io::Error::other)?;
        fs::create_dir(&scripts)?;
        fs::write(scripts.join(tools::SCRIPTS_MARK), "")?;
        let mut file = system::draft(&scripts, 0o755)?;
        file.write_all(format!("#!/bin/sh\nexec {line} \"$@\"\n").as_bytes())?;
        Ok(file.persist(&script).map(drop)?)
    };
    write().map_err(failed("write a script for the linker"))?;
    // The stand-in runs the compiler wrapper, which must not take that for a loop.
    rustc.env_remove(tools::STARTED_VARIABLE);
    if chosen.is_some() {
        return Ok(Some(OsString::from_iter(["-Clinker=".as_ref(), script.as_os_str()])));
    }
    let path = env::join_paths([scripts].into_iter().chain(tools::path_without_scripts()));
    rustc.env("PATH", path.map_err(|error| Error::Tool(error.to_string()))?);
    Ok(None)
}

fn mark(unit: &Unit) -> PathBuf {
    unit.folder.join("linked")
}

/// Whether the stand-in has linked `unit`.
pub(super) fn has_run(unit: &Unit) -> bool {
    mark(unit).exists()
}

/// Acts as the linker. Returns the exit status.
pub(in crate::wrapper) fn link(given: &[OsString]) -> Result<u8, Error> {
    let read =
        given.split_first().and_then(|(json, rest)| Some((serde_json::from_str(json.to_str()?).ok()?, rest)));
    let (Settings { unit, linker }, given) = read.ok_or(Error::NotFromRustc)?;
    let words = arguments::expand(given, 0);
    let objects = Vec::from_iter(words.iter().filter(|word| object::is_generated(&word.to_string_lossy())));
    // A procedural macro runs inside `rustc`, and may start a C compiler for ends of its own.
    if objects.is_empty() {
        return run(tools::command(&linker).args(given));
    }
    fs::copy(unit.hardened()?, unit.only(objects)?).map_err(failed("replace the crate's object"))?;
    fs::write(mark(&unit), "").map_err(failed("write to the wrapper's folder"))?;
    if is_compiler(&linker) {
        return compiler::compile(&unit.options, &[&[linker.into()], given].concat());
    }
    if let Some(output) = words.iter().skip_while(|word| *word != "-o").nth(1) {
        log::add_output(output.as_ref());
    }
    run(tools::command(&linker).args(given))
}

/// Whether `rustc` calls a linker of this name as a C compiler, and not as `ld`.
fn is_compiler(linker: &Path) -> bool {
    let name = linker.file_stem().unwrap_or_default().to_string_lossy();
    !["ld", "lld"].contains(&name.rsplit('-').next().unwrap_or_default())
}
