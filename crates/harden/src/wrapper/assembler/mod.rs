//! Stands in for the assembler: hardens the text, and hands it to the real one.

pub(super) mod dialect;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{Settings, arguments, failed, run};
use crate::program::changed::Record;
use crate::tools::assembler::as_input;
use crate::{Assembler, Error, Layout, Options, text, tools};

const WITH_VALUE: &[&str] = &["-o", "-I", "--defsym", "--MD", "-MD", "--debug-prefix-map"];
/// Options that add output or bytes of their own. They are passed only to the final run of the assembler, not to
/// probes.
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

/// Whether a program's name is that of the assembler.
pub(super) fn is_assembler(program: &OsStr) -> bool {
    Path::new(program).file_name().is_some_and(|name| name == "as" || name.to_string_lossy().ends_with("-as"))
}

/// Acts as `as`, for a compiler that the wrapper started. Returns the exit status.
pub(super) fn assemble(settings: &Settings, arguments: &[OsString]) -> Result<u8, Error> {
    fs::write(settings.assembler_ran(), "").map_err(failed("write to the wrapper's folder"))?;
    let is_exempt = |input: &Path, text: &[u8]| {
        let listed = |path: &Path| settings.exempt_sources.iter().any(|name| path.file_name() == Some(name));
        !settings.exempt_sources.is_empty()
            && (listed(input) || made_from(text).is_some_and(|path| listed(&path)))
    };
    assemble_with(&settings.assembler, arguments, &settings.options, &settings.sources, is_exempt)
}

/// The source file that a compiler or the preprocessor made `text` from. They name it in the first lines.
fn made_from(text: &[u8]) -> Option<PathBuf> {
    let lines = text.split(|&byte| byte == b'\n').take(4).map(String::from_utf8_lossy);
    lines
        .filter(|line| ["# 0 ", "# 1 ", ".file"].iter().any(|start| line.trim_start().starts_with(start)))
        .find_map(|line| line.split('"').nth(1).map(PathBuf::from))
}

/// The assembler `program`, with those of `options` that decide what a text means.
pub(super) fn for_text<'a>(program: PathBuf, options: impl IntoIterator<Item = &'a str>) -> Assembler {
    let (meaning, _, _) = sort(&Vec::from_iter(options.into_iter().map(OsString::from)));
    Assembler { program, options: meaning }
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

/// Runs the assembler `program` on hardened text. `is_exempt` is asked about each input, by its path and its text.
/// `sources` names the files that a compiler was given, if a compiler made the input.
pub(super) fn assemble_with(
    program: &Path,
    arguments: &[OsString],
    options: &Options,
    sources: &[OsString],
    is_exempt: impl Fn(&Path, &[u8]) -> bool,
) -> Result<u8, Error> {
    let (meaning, all, mut inputs) = sort(arguments);
    if inputs.is_empty() {
        inputs.push("-".into());
    }
    let asks = all.iter().any(|option| {
        ["--version", "--help", "--target-help", "-version"].iter().any(|question| option == question)
    });
    let texts =
        if asks { None } else { inputs.iter().map(|input| read(input).ok()).collect::<Option<Vec<_>>>() };
    // For an option such as `--version`, or a missing input, let the real assembler answer.
    let Some(texts) = texts else { return run(tools::command(program).args(arguments)) };

    let names: Vec<_> = inputs
        .iter()
        .map(|input| if input == "-" { "{standard input}".into() } else { input.to_string_lossy() })
        .collect();
    let exempt = inputs.iter().zip(&texts).all(|(input, text)| is_exempt(Path::new(input), text));
    let is_made =
        !sources.is_empty() && !sources.iter().any(|name| Path::new(&inputs[0]).file_name() == Some(name));
    let is_by_lto = made_from(&texts[0]).is_some_and(|path| path == Path::new("<artificial>"));
    let source = made_from(&texts[0]).filter(|_| is_made);
    let mut whole = Vec::new();
    for (name, text) in names.iter().zip(texts) {
        whole.extend([text::named(name, "").as_bytes(), &dialect::for_gnu(&text), b"\n"].concat());
    }
    let assembler = Assembler { program: program.to_owned(), options: meaning };
    let output = all.iter().skip_while(|option| *option != "-o").nth(1).map_or(Path::new("a.out"), Path::new);
    let outcome = if exempt {
        Ok(None)
    } else {
        // The inputs that GCC makes for link-time optimisation have temporary names, which must not get into the object.
        let file_name = source
            .as_deref()
            .unwrap_or(Path::new(&inputs[0]))
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let file_name = if is_by_lto { String::new() } else { file_name.into_owned() };
        let with_record = |(text, record): (Vec<u8>, Record)| {
            [text, Record { source: file_name, ..record }.assembly().into_bytes()].concat()
        };
        crate::harden_and_record(&whole, &names[0], &assembler, options, Layout::SameLine)
            .map(|outcome| outcome.map(with_record))
    };
    let hardened = match outcome {
        // Text that does not assemble is passed on unchanged, so that it fails with the assembler's own messages and
        // status.
        Err(invalid @ Error::Invalid(_)) => {
            let code = run(tools::command(program)
                .args(&all)
                .stdin(as_input(&whole).map_err(failed("write a temporary file"))?))?;
            if code != 0 {
                return Ok(code);
            }
            Err(invalid)
        }
        Err(Error::Refused(mut refusal)) => {
            // What link-time optimisation has made comes from many sources, so there is none to exempt.
            refusal.source = if is_by_lto {
                String::new()
            } else {
                source.map_or(refusal.source, |path| path.display().to_string())
            };
            Err(Error::Refused(refusal))
        }
        other => other,
    };
    let hardened = hardened.inspect_err(|_| super::remove(output))?;
    run(tools::command(program)
        .args(&all)
        .stdin(as_input(hardened.as_ref().unwrap_or(&whole)).map_err(failed("write a temporary file"))?))
}
