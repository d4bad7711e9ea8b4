//! Runs the real compiler, with spectax as its assembler.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mitigations::compiler::Family;

use super::additions::additions;
use super::arguments::{Arguments, Stage};
use super::assembler::{self, RAN};
use super::{OPTIONS_VARIABLE, USED_VARIABLE, exit_code, failed, file, refusals, remove};
use crate::{Error, Layout, Options};

/// These are passed over: a cache would serve unhardened objects, and another machine would not run our assembler.
const LAUNCHERS: &[&str] = &["ccache", "distcc", "icecc", "sccache"];

/// Runs a compiler's `command` so that all the code that it makes is hardened. Returns its exit status.
pub fn compile(options: &Options, command: &[OsString]) -> Result<u8, Error> {
    if let Some(path) = std::env::var_os(USED_VARIABLE) {
        // The build that asked may be long over, and its folder gone.
        let _ = File::create(path);
    }
    let name =
        |word: &OsString| Path::new(word).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let skipped = command.iter().take_while(|word| LAUNCHERS.contains(&name(word).as_str())).count();
    let (compiler, given) =
        command[skipped..].split_first().ok_or_else(|| Error::Tool("no compiler was named".into()))?;
    if assembler::is_assembler(compiler) {
        return assembler::assemble_with(Path::new(compiler), given, options);
    }
    let arguments = Arguments::read(given);
    let mut driver = Command::new(compiler);
    let run = |driver: &mut Command| {
        driver.status().map(exit_code).map_err(failed(format!("run {}", compiler.display())))
    };
    if arguments.stage == Stage::Nothing
        || arguments.sources.is_empty()
            && arguments.others.is_empty()
            && !arguments.words.iter().any(|word| word.starts_with("-l"))
    {
        return run(driver.args(given));
    }
    let family = family(compiler);
    refusals::check(&arguments, &options.policy, family)?;
    // Code that is built for a debugger must see what the debugger changes in memory.
    let tune = options.tune && !matches!(arguments.level(), "-O0" | "-Og");
    let options = &Options { tune, ..options.clone() };

    let folder = tempfile::tempdir().map_err(failed("create a temporary folder"))?;
    let own = std::env::current_exe().map_err(failed("find spectax itself"))?;
    super::system::link(&own, &folder.path().join("as")).map_err(failed("link to spectax"))?;
    // -B would add the folder to the linker's search path too, so it is used only to get ahead of another -B.
    if arguments.words.iter().any(|word| word.starts_with("-B")) {
        driver.arg("-B").arg(folder.path());
    }
    let searched = std::env::var_os("COMPILER_PATH").unwrap_or_default();
    let searched = std::iter::once(folder.path().to_owned())
        .chain(std::env::split_paths(&searched).filter(|path| path != Path::new("")));
    driver.env(
        "COMPILER_PATH",
        std::env::join_paths(searched).map_err(|error| Error::Tool(error.to_string()))?,
    );
    driver.env(
        OPTIONS_VARIABLE,
        assembler::Settings { options: options.clone(), folder: folder.path().to_owned() }.to_json(),
    );
    // After `--`, every word is a file.
    let (own, files) = given.split_at(given.iter().position(|word| word == "--").unwrap_or(given.len()));
    driver.env("CCACHE_DISABLE", "1").args(own).args(additions(&arguments, options, family)).args(files);

    if arguments.stage == Stage::Assembly {
        return to_assembly(&mut driver, &arguments, options, run);
    }
    let code = run(&mut driver)?;
    if code == 0 && !arguments.sources.is_empty() && !folder.path().join(RAN).exists() {
        arguments.outputs().iter().for_each(|output| remove(output));
        return Err(Error::Tool(format!(
            "{} did not run spectax as its assembler, so its output was not hardened and is removed",
            compiler.display()
        )));
    }
    Ok(code)
}

fn family(compiler: &OsString) -> Family {
    let real = which::which(compiler)
        .map(|path| path.canonicalize().unwrap_or(path))
        .unwrap_or_else(|_| PathBuf::from(compiler));
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    // Asking costs Clang a fiftieth of a second, so a plain name is believed.
    let clang = name.contains("clang")
        || !["gcc", "g++"].iter().any(|gcc| name.contains(gcc)) && {
            let answer = Command::new(compiler).arg("--version").stdin(Stdio::null()).output();
            answer.is_ok_and(|answer| String::from_utf8_lossy(&answer.stdout).contains("clang"))
        };
    if clang { Family::Clang } else { Family::Gcc }
}

/// With `-S` no assembler runs, so each output is hardened afterwards.
fn to_assembly(
    driver: &mut Command,
    arguments: &Arguments,
    options: &Options,
    run: impl Fn(&mut Command) -> Result<u8, Error>,
) -> Result<u8, Error> {
    let assembler = assembler::for_text(
        arguments
            .words
            .iter()
            .filter_map(|word| word.strip_prefix("-Wa,"))
            .flat_map(|options| options.split(',')),
    )?;
    let outputs = arguments.outputs();
    if outputs.iter().any(|output| ["-", "/dev/stdout"].iter().any(|name| output == Path::new(name))) {
        let done = driver
            .stdin(Stdio::inherit())
            .stderr(Stdio::inherit())
            .output()
            .map_err(failed("run the compiler"))?;
        if done.status.success() {
            let hardened = crate::harden(&done.stdout, "-", &assembler, options, Layout::Lines)?;
            std::io::stdout()
                .write_all(hardened.as_ref().unwrap_or(&done.stdout))
                .map_err(failed("write the output"))?;
        }
        return Ok(exit_code(done.status));
    }
    let stamp = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
    let before: Vec<_> = outputs.iter().map(|output| stamp(output)).collect();
    let code = run(driver)?;
    // Only what the compiler has just written: it writes nothing for a source that failed or is assembly already.
    let is_source = |output: &Path| {
        arguments.sources.iter().any(|source| source.canonicalize().ok() == output.canonicalize().ok())
    };
    let written = outputs.iter().zip(before).filter(|(output, before)| {
        output.is_file() && !is_source(output) && (code == 0 || stamp(output) != *before)
    });
    let outcomes: Vec<_> = written
        .map(|(output, _)| {
            file::harden_with(output, output, &assembler, options).inspect_err(|_| remove(output))
        })
        .collect();
    outcomes.into_iter().collect::<Result<(), _>>().map(|()| code)
}
