//! Runs the real compiler, with spectax as its assembler and its linker.

mod additions;
mod refusals;
mod reserve;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mitigations::compiler::Family;

use super::arguments::{Arguments, Stage};
use super::toolchain::Toolchain;
use super::{Settings, assembler, exit_code, failed, file, log, remove, run, system};
use crate::{Error, Layout, Options, tools};
use additions::additions;
pub(super) use additions::function_sections;

/// Runs a compiler's `command` so that all the code that it makes is hardened. Returns its exit status.
pub fn compile(options: &Options, command: &[OsString]) -> Result<u8, Error> {
    tools::refuse_reentry()?;
    log::add(&log::Entry::Compiled);
    let (named, given) = split_command(command)?;
    // A compiler that cannot be found keeps its name, so that the attempt to run it reports the error.
    let compiler = tools::on_path(named).unwrap_or_else(|| named.into());
    if assembler::is_assembler(named) {
        return assembler::assemble_with(&compiler, given, options, &[], |input, _| {
            options.exempt.covers_source(input)
        });
    }
    let arguments = Arguments::read(given);
    let mut driver = tools::command(&compiler);
    let makes_code = arguments.stage != Stage::Nothing && arguments.has_input();
    if !makes_code && !arguments.involves_precompiled() {
        return run(driver.args(given));
    }
    let toolchain = Toolchain::new(compiler, &arguments);
    // Tuning keeps copies of stack slots in registers, so a debugger's changes to memory would be missed.
    let options =
        &Options { tune: options.tune && !matches!(arguments.level(), "-O0" | "-Og"), ..options.clone() };
    if !makes_code {
        return run(with_options(&mut driver, given, to_fit_precompiled(&arguments, options, &toolchain)));
    }
    let exempt_sources = exempt_sources(&arguments, options)?;
    // LTO is switched off, or the exempt code would be generated while linking and be hardened after all. That is not
    // possible where other files may need it.
    let no_lto = (!exempt_sources.is_empty() && arguments.others.is_empty()).then_some("-fno-lto");
    if arguments.stage != Stage::Link
        && !exempt_sources.is_empty()
        && exempt_sources.len() == arguments.sources.len()
    {
        let added = to_fit_precompiled(&arguments, options, &toolchain).into_iter().chain(no_lto);
        return run(with_options(&mut driver, given, added));
    }
    refusals::check(&arguments, &options.policy, toolchain.family)?;

    let folder = tempfile::tempdir().map_err(failed("create a temporary folder"))?;
    let settings = Settings {
        options: options.clone(),
        folder: folder.path().to_owned(),
        assembler: toolchain.assembler()?,
        linker: (arguments.stage == Stage::Link).then(|| toolchain.linker()).flatten(),
        nested_links: 0,
        sources: arguments
            .sources
            .iter()
            .filter_map(|source| source.file_name())
            .map(OsString::from)
            .collect(),
        exempt_sources,
    };
    let mut added = Vec::from_iter(
        additions(&arguments, options, toolchain.family).into_iter().chain(no_lto).map(OsString::from),
    );
    added.extend(install_stand_ins(&mut driver, &arguments, &toolchain, &settings)?);
    // A script between the wrapper and the compiler may run ccache too.
    with_options(&mut driver, given, added).env("CCACHE_DISABLE", "1");

    if arguments.stage == Stage::Assembly {
        return to_assembly(&mut driver, &arguments, &settings);
    }
    let code = if reserve::suits_clang(&toolchain, &arguments, &options.policy) {
        reserve::run_clang(&mut driver)?
    } else {
        run(&mut driver)?
    };
    if code == 0 && !arguments.sources.is_empty() && !settings.assembler_ran().exists() {
        arguments.outputs().iter().for_each(|output| remove(output));
        return Err(Error::Tool(format!(
            "{} did not run spectax as its assembler, so its output was not hardened and is removed",
            named.display()
        )));
    }
    Ok(code)
}

/// The options that a command which hardens nothing needs, to agree with the others about a precompiled header.
fn to_fit_precompiled(arguments: &Arguments, options: &Options, toolchain: &Toolchain) -> Vec<&'static str> {
    if !arguments.involves_precompiled() {
        return Vec::new();
    }
    let mut added = additions::for_code(arguments, options, toolchain.family);
    added.extend(reserve::is_known_to_clang(toolchain, &options.policy).then_some(reserve::OPTION));
    additions::quietly(added, toolchain.family)
}

/// Splits a command into the compiler and its arguments. Launchers such as `ccache` in front of it are dropped.
pub(super) fn split_command(command: &[OsString]) -> Result<(&OsString, &[OsString]), Error> {
    let launchers = command.iter().take_while(|word| tools::is_launcher(Path::new(word))).count();
    command[launchers..].split_first().ok_or_else(|| Error::Tool("no compiler was named".into()))
}

/// Gives `driver` the user's arguments and `added`, which goes before a `--`, since every word after that is a file.
pub(super) fn with_options<'a>(
    driver: &'a mut Command,
    given: &[OsString],
    added: impl IntoIterator<Item = impl Into<OsString>>,
) -> &'a mut Command {
    let (options, files) = given.split_at(given.iter().position(|word| word == "--").unwrap_or(given.len()));
    driver.args(options).args(added.into_iter().map(Into::into)).args(files)
}

/// The file names of the command's exempt sources, without folders, since that is all that the assembler learns.
fn exempt_sources(arguments: &Arguments, options: &Options) -> Result<Vec<OsString>, Error> {
    let (exempt, others): (Vec<&PathBuf>, Vec<&PathBuf>) =
        arguments.sources.iter().partition(|source| options.exempt.covers_source(source));
    if let Some(twin) =
        others.iter().find(|other| exempt.iter().any(|it| it.file_name() == other.file_name()))
    {
        return Err(Error::Tool(format!(
            "{} has the same name as an exempt source; compile the two with separate commands",
            twin.display()
        )));
    }
    Ok(exempt.iter().filter_map(|source| source.file_name()).map(OsString::from).collect())
}

/// Makes `driver` find spectax where it looks for its assembler and linker. Returns the options to add for that.
fn install_stand_ins(
    driver: &mut Command,
    arguments: &Arguments,
    toolchain: &Toolchain,
    settings: &Settings,
) -> Result<Vec<OsString>, Error> {
    settings.hand_to(driver)?;

    // -B takes a prefix of a tool's path. A bare folder would also join the linker's search path, and CMake and libtool
    // would store that temporary path.
    const PREFIX: &str = "spectax-";
    install(&settings.folder, &format!("{PREFIX}as"))?;
    let mut added = vec![OsString::from_iter(["-B".as_ref(), settings.folder.join(PREFIX).as_os_str()])];
    let is_recorded =
        |word: &String| word.ends_with("record-command-line") || word.ends_with("record-gcc-switches");
    if arguments.values("-B").next().is_some() {
        // The first -B takes precedence, so ours must come before the user's.
        driver.args(added.drain(..));
    } else if toolchain.family == Family::Clang && arguments.words.iter().any(is_recorded) {
        // The temporary path would get into the object, which would then differ in every build.
        added.clear();
        install(&settings.folder, "as")?;
        search_first(driver, &settings.folder)?;
    }

    if settings.linker.is_some() {
        added.extend(replace_linker(driver, toolchain.family, &settings.folder)?);
    }
    Ok(added)
}

/// Makes `driver` run spectax as its linker, through a link in `folder`. Returns the option to add for that, if any.
pub(super) fn replace_linker(
    driver: &mut Command,
    family: Family,
    folder: &Path,
) -> Result<Option<OsString>, Error> {
    if family == Family::Clang {
        return Ok(Some(OsString::from_iter(["--ld-path=".into(), install(folder, "ld")?])));
    }
    // GCC links through collect2, which looks for this name in all its folders before it looks for any other.
    install(folder, "real-ld")?;
    search_first(driver, folder).map(|()| None)
}

/// Makes `driver` look for its tools in `folder` before it looks among its own.
fn search_first(driver: &mut Command, folder: &Path) -> Result<(), Error> {
    let searched = std::env::var_os("COMPILER_PATH").unwrap_or_default();
    let searched = std::iter::once(folder.to_owned())
        .chain(std::env::split_paths(&searched).filter(|path| path != Path::new("")));
    let searched = std::env::join_paths(searched).map_err(|error| Error::Tool(error.to_string()))?;
    driver.env("COMPILER_PATH", searched);
    Ok(())
}

/// Creates a symbolic link to spectax, and returns its path.
pub(super) fn install(folder: &Path, name: &str) -> Result<OsString, Error> {
    // If spectax was replaced while it runs, the link would dangle, and the compiler would fall back on the real linker.
    let own =
        std::env::current_exe().and_then(std::fs::canonicalize).map_err(failed("find spectax itself"))?;
    let path = folder.join(name);
    system::link(&own, &path).map(|()| path.into_os_string()).map_err(failed("link to spectax"))
}

/// With `-S` no assembler runs, so each output is hardened afterwards.
fn to_assembly(driver: &mut Command, arguments: &Arguments, settings: &Settings) -> Result<u8, Error> {
    let options = &settings.options;
    let assembler = assembler::for_text(
        settings.assembler.clone(),
        arguments
            .words
            .iter()
            .filter_map(|word| word.strip_prefix("-Wa,"))
            .flat_map(|options| options.split(',')),
    );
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
    // Harden only what the compiler has just written. It writes nothing for a source that failed or is assembly
    // already.
    let is_source = |output: &Path| {
        arguments.sources.iter().any(|source| source.canonicalize().ok() == output.canonicalize().ok())
    };
    // With several sources, each output is named after its own.
    let is_exempt = |output: &Path| {
        settings.exempt_sources.iter().any(|source| Path::new(source).with_extension("s") == output)
    };
    let written = outputs.iter().zip(before).filter(|(output, before)| {
        output.is_file()
            && !is_source(output)
            && !is_exempt(output)
            && (code == 0 || stamp(output) != *before)
    });
    let outcomes: Vec<_> = written
        .map(|(output, _)| {
            file::harden_with(output, output, &assembler, options).inspect_err(|_| remove(output))
        })
        .collect();
    outcomes.into_iter().collect::<Result<(), _>>().map(|()| code)
}
