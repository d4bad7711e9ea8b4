//! `spectax build`

use std::collections::BTreeSet;
use std::env;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use harden::wrapper::log::{self, Entry};
use harden::wrapper::{self, Scripts};
use mitigations::compiler::cxx_beside;
use mitigations::policy::Policy;
use verify::{Error, Problem};

use super::harden::Wrapped;
use crate::console::say;

/// How many functions a warning names.
const MOST_NAMED: usize = 3;
/// How many findings of each rule are searched for those functions.
const MOST_FINDINGS: usize = 10_000;

pub fn build(arguments: Wrapped) -> Result<u8> {
    let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
    let cc = variable("CC").unwrap_or_else(|| "cc".to_owned());
    let cxx = variable("CXX").or_else(|| cxx_beside(&cc)).unwrap_or_else(|| "c++".to_owned());
    // CMake and configure store the scripts' paths, so the scripts must outlive this command.
    let cache =
        variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache =
        cache.context("there is no home folder to keep the compiler scripts in; set XDG_CACHE_HOME")?;
    let options = arguments.hardening.options()?;
    let variables =
        Scripts::new(&options, &cc, &cxx)?.install(&std::path::absolute(cache)?.join("spectax/compilers"))?;

    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    let (log, program) = (folder.path().join("log"), &arguments.command[0]);
    let status = Command::new(program)
        .args(&arguments.command[1..])
        .envs(variables)
        .env(log::VARIABLE, &log)
        // Cargo then asks `rustc` for its version even if there is nothing to build, which shows that it is reached.
        .env("CARGO_CACHE_RUSTC_INFO", "0")
        .status();
    let status = status.with_context(|| format!("cannot run {}", program.display()))?;
    if status.success() {
        warn_of_unhardened_code(&log::read(&log), &options.policy);
    }
    Ok(wrapper::exit_code(status))
}

fn warn_of_unhardened_code(entries: &[Entry], policy: &Policy) {
    if !entries.contains(&Entry::Compiled) {
        say(
            "warning: the command ran no compiler through spectax, so it hardened nothing. If it was configured or built \
             before without spectax, start from a clean folder.",
        );
    }
    let (mut outputs, mut archives) = (Vec::new(), Vec::new());
    for entry in entries {
        match entry {
            Entry::Compiled => {}
            Entry::Output(file) => outputs.push((file, unhardened_functions(file, policy))),
            Entry::Archive(file) => archives.push(file),
            Entry::Unreached(unreached) => say(&format!("warning: {unreached}")),
        }
    }
    outputs.retain(|(_, functions)| !functions.is_empty());
    if outputs.is_empty() {
        return;
    }
    let archives =
        Vec::from_iter(archives.into_iter().map(|file| (file, unhardened_functions(file, policy))));
    for (file, functions) in &outputs {
        let sources = archives.iter().filter(|(_, theirs)| !theirs.is_disjoint(functions));
        let sources = Vec::from_iter(sources.map(|(archive, _)| shown(archive)));
        let cause = if sources.is_empty() {
            "It was exempt, or did not go through the wrapper".to_owned()
        } else {
            format!("Such code comes from {}", sources.join(" and "))
        };
        let named = Vec::from_iter(functions.iter().take(MOST_NAMED).map(|name| readable(name)));
        let more = functions.len() - named.len();
        let more = if more > 0 { format!(" and at least {more} more functions") } else { String::new() };
        say(&format!(
            "warning: {} holds code that is not hardened, in {}{more}. {cause}. `spectax verify --policy {policy}` lists it all.",
            shown(file),
            named.join(", ")
        ));
    }
}

/// The functions of `file` that do not meet `policy`. Warns if the file could not be checked, unless nothing depends on that.
fn unhardened_functions(file: &Path, policy: &Policy) -> BTreeSet<String> {
    let options = verify::Options { detail: Some(MOST_FINDINGS), ..verify::Options::default() };
    match verify::check(file, policy, &options) {
        Ok(report) => return report.findings.into_iter().map(|finding| finding.symbol).collect(),
        Err(Error::Experiment(_)) => {}
        // Tests of the toolchain link to /dev/null, or remove what they have linked.
        Err(Error::File { problem: Problem::Unreadable(error), .. })
            if error.kind() == ErrorKind::NotFound => {}
        Err(Error::File {
            problem: Problem::NotRegular | Problem::NoCode | Problem::EmptyArchive, ..
        }) => {}
        Err(error) => say(&format!(
            "warning: {}. So it may hold code that is not hardened.",
            readable_text(&error.to_string())
        )),
    }
    BTreeSet::new()
}

/// A symbol's name, demangled, and with no character that could control a terminal.
fn readable(symbol: &str) -> String {
    readable_text(verify::demangled(symbol).as_deref().unwrap_or(symbol))
}

fn readable_text(text: &str) -> String {
    text.replace(char::is_control, "?")
}

/// A path from the current folder, if it lies below that.
fn shown(path: &Path) -> String {
    let here = env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}
