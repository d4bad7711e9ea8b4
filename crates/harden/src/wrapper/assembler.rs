//! Stands in for the assembler: hardens the text, and hands it to the real one.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::scripts::real_program;
use super::{OPTIONS_VARIABLE, arguments, dialect, exit_code, failed};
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

pub(super) fn read(input: &OsStr) -> io::Result<Vec<u8>> {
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
    for (name, text) in names.iter().zip(texts) {
        whole.extend([text::named(name, "").as_bytes(), &dialect::for_gnu(&text), b"\n"].concat());
    }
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
