//! Stands in for the assembler: hardens the text, and hands it to the real one.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::scripts::real_program;
use super::{OPTIONS_VARIABLE, arguments, dialect, exit_code, failed, system};
use crate::assembler::as_input;
use crate::{Assembler, Error, Layout, Options, text};

/// The file whose presence tells the wrapper that its assembler ran.
pub(super) const RAN: &str = "ran";

const WITH_VALUE: &[&str] = &["-o", "-I", "--defsym", "--MD", "-MD", "--debug-prefix-map"];
/// Options that add output or bytes of their own, and so are for the final assembly alone.
const FINAL_ONLY: &[&str] = &[
    "-o",
    "-a",
    "-g",
    "-v",
    "--g",
    "--MD",
    "-MD",
    "--fatal-warnings",
    "--statistics",
    "-mlfence",
    "-malign-branch",
    "-mbranches-within",
];

/// What the wrapper tells its assembler.
#[derive(Serialize, Deserialize)]
pub(super) struct Settings {
    pub options: Options,
    pub folder: PathBuf,
}

impl Settings {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// Whether a program's name is that of the assembler.
pub fn is_assembler(program: &OsStr) -> bool {
    Path::new(program).file_name().is_some_and(|name| name == "as" || name.to_string_lossy().ends_with("-as"))
}

/// Acts as `as`, for a compiler that the wrapper started. Returns the exit status.
pub fn assemble(arguments: &[OsString]) -> Result<u8, Error> {
    let settings =
        std::env::var(OPTIONS_VARIABLE).ok().and_then(|json| serde_json::from_str::<Settings>(&json).ok());
    let settings =
        settings.ok_or_else(|| Error::Tool("spectax is an assembler only under `spectax cc`".into()))?;
    fs::write(settings.folder.join(RAN), "").map_err(failed("write to the wrapper's folder"))?;
    assemble_with(&real_assembler()?, arguments, &settings.options)
}

/// The one that the compiler would have run.
fn real_assembler() -> Result<PathBuf, Error> {
    let found =
        ["COMPILER_PATH", "PATH"].iter().find_map(|variable| real_program("as", std::env::var_os(variable)?));
    found.ok_or_else(|| Error::Tool("cannot find the GNU assembler, `as`; install binutils".into()))
}

/// The assembler, with those of `options` that decide what a text means.
pub(super) fn for_text<'a>(options: impl IntoIterator<Item = &'a str>) -> Result<Assembler, Error> {
    let (meaning, _, _) = sort(&Vec::from_iter(options.into_iter().map(OsString::from)));
    Ok(Assembler { program: real_assembler()?, options: meaning })
}

/// Splits arguments into the options that decide what a text means, all the options, and the inputs.
fn sort(arguments: &[OsString]) -> (Vec<OsString>, Vec<OsString>, Vec<OsString>) {
    let (mut meaning, mut all, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
    let mut arguments = arguments::expand(arguments, 0).into_iter();
    while let Some(argument) = arguments.next() {
        let word = argument.to_string_lossy().into_owned();
        if !word.starts_with('-') || word == "-" || word == "--" {
            inputs.push(argument);
            continue;
        }
        let option: Vec<OsString> = std::iter::once(argument)
            .chain(WITH_VALUE.contains(&word.as_str()).then(|| arguments.next()).flatten())
            .collect();
        if !FINAL_ONLY.iter().any(|start| word.starts_with(start)) {
            meaning.extend(option.clone());
        }
        all.extend(option);
    }
    (meaning, all, inputs)
}

fn read(input: &OsStr) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input == "-" || input == "--" {
        io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        fs::read(input)
    }
}

pub(super) fn assemble_with(program: &Path, arguments: &[OsString], options: &Options) -> Result<u8, Error> {
    let run = |command: &mut Command| {
        command.status().map(exit_code).map_err(failed(format!("run {}", program.display())))
    };
    let (meaning, all, mut inputs) = sort(arguments);
    if inputs.is_empty() {
        inputs.push("-".into());
    }
    let asks = all.iter().any(|option| {
        ["--version", "--help", "--target-help", "-version"].iter().any(|question| option == question)
    });
    let texts =
        if asks { None } else { inputs.iter().map(|input| read(input).ok()).collect::<Option<Vec<_>>>() };
    // A question or a missing file gets the real assembler's own answer.
    let Some(texts) = texts else { return run(Command::new(program).args(arguments)) };

    let names: Vec<_> = inputs
        .iter()
        .map(|input| if input == "-" { "{standard input}".into() } else { input.to_string_lossy() })
        .collect();
    let mut whole = Vec::new();
    for (name, text) in names.iter().zip(&texts) {
        whole.extend([text::named(name, "").as_bytes(), text, b"\n"].concat());
    }
    let whole = dialect::for_gnu(&whole);
    let assembler = Assembler { program: program.to_owned(), options: meaning };
    let output = all.iter().skip_while(|option| *option != "-o").nth(1).map_or(Path::new("a.out"), Path::new);
    let hardened = match crate::harden(&whole, &names[0], &assembler, options, Layout::SameLine) {
        // Text that does not assemble goes on as it is, to fail with the assembler's own messages and status.
        Err(invalid @ Error::Invalid(_)) => {
            let code = run(Command::new(program)
                .args(&all)
                .stdin(as_input(&whole).map_err(failed("write a temporary file"))?))?;
            if code != 0 {
                return Ok(code);
            }
            Err(invalid)
        }
        other => other,
    };
    let hardened = hardened.inspect_err(|_| super::remove(output))?;
    run(Command::new(program)
        .args(&all)
        .stdin(as_input(hardened.as_ref().unwrap_or(&whole)).map_err(failed("write a temporary file"))?))
}

/// Hardens one file of assembly. `-` stands for standard input or output.
pub fn harden_file(input: &Path, output: &Path, include: &[String], options: &Options) -> Result<(), Error> {
    harden_with(input, output, &for_text(include.iter().flat_map(|folder| ["-I", folder]))?, options)
}

pub(super) fn harden_with(
    input: &Path,
    output: &Path,
    assembler: &Assembler,
    options: &Options,
) -> Result<(), Error> {
    let text = read(input.as_os_str()).map_err(failed(format!("read {}", input.display())))?;
    let name = input.to_string_lossy();
    let text = dialect::for_gnu(&text);
    let hardened = crate::harden(&text, &name, assembler, options, Layout::Lines)?;
    let hardened = hardened.as_ref().unwrap_or(&text);
    // Only an outcome that assembles is written.
    assembler.assemble(&text::named(&name, &encoding_rs::mem::decode_latin1(hardened)), &[])?;
    write_whole(output, hardened).map_err(failed(format!("write {}", output.display())))
}

/// Writes a file so that it is never seen half-written.
fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path == Path::new("-") {
        return io::stdout().write_all(bytes);
    }
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut file = system::draft(path.parent().unwrap_or(&path), 0o666)?;
    file.write_all(bytes)?;
    Ok(file.persist(path).map(drop)?)
}
