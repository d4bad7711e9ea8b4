//! Digests of the programs that a workload runs, so that samples of two different programs are never mixed.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection, SectionKind};
use study::Command;
use study::results::Programs;
use xxhash_rust::xxh3::Xxh3;

use crate::builds::binaries;
use crate::exec::Launch;
use crate::measure::command_of;
use crate::os;
use crate::protocol::Job;

/// Files that are programs without being executable.
const SCRIPTS: &[&str] = &[
    "awk", "bash", "class", "jar", "java", "js", "lua", "mjs", "php", "pl", "py", "r", "rb", "sh", "so",
    "sql", "tcl", "ts", "wasm",
];

#[derive(Default)]
pub(crate) struct Digests {
    files: HashMap<PathBuf, ([i128; 4], String)>,
    /// The shared libraries in each build folder.
    libraries: HashMap<PathBuf, Vec<String>>,
}

impl Digests {
    /// Covers the job's `binary`, each program, script or inherited variable that its commands name, and the
    /// shared libraries of its build.
    pub fn of(&mut self, job: &Job, launch: &Launch) -> Programs {
        let cwd = launch.cwd.clone().unwrap_or_default();
        let build = job.workload.is_built().then_some(cwd.as_path());
        let mut files: Vec<(String, PathBuf)> = Vec::new();
        let libraries = build.map(|folder| {
            self.libraries.entry(folder.to_owned()).or_insert_with(|| libraries(folder)).clone()
        });
        files.extend(
            binaries(job)
                .into_iter()
                .chain(libraries.unwrap_or_default())
                .map(|name| (name.clone(), cwd.join(name))),
        );

        let builtin = job.workload.as_builtin().map(command_of);
        let mut inherited = Programs::new();
        for command in job.workload.steps().map(|(_, command)| command).chain(&builtin) {
            let (words, mut cwd) = (words(command), cwd.clone());
            for (index, word) in words.iter().enumerate() {
                if index > 0 && words[index - 1] == "cd" {
                    cwd.extend(expand(word, launch));
                }
                files.extend(resolve(word, &cwd, launch).map(|path| (word.clone(), path)));
            }
            inherited.extend(inherited_variables(command, launch));
        }
        // Where a variable names a program, the program says more.
        inherited.extend(
            files.into_iter().filter_map(|(name, path)| Some((name, self.digest(&path, build).ok()?))),
        );
        inherited
    }

    fn digest(&mut self, path: &Path, build: Option<&Path>) -> io::Result<String> {
        let found = fs::metadata(path).ok().filter(Metadata::is_file).ok_or(io::ErrorKind::NotFound)?;
        let stamp = os::stamp(&found);
        if let Some((_, digest)) = self.files.get(path).filter(|(known, _)| *known == stamp) {
            return Ok(digest.clone());
        }
        let mut hasher = Xxh3::new();
        match build.filter(|folder| path.starts_with(folder)) {
            Some(folder) => hash_built(&fs::read(path)?, folder, &mut hasher),
            None => {
                let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
                while let chunk @ [_, ..] = file.fill_buf()? {
                    hasher.update(chunk);
                    let length = chunk.len();
                    file.consume(length);
                }
            }
        }
        let digest = format!("{:032x}", hasher.digest128());
        self.files.insert(path.to_owned(), (stamp, digest.clone()));
        Ok(digest)
    }
}

/// Hashes only what a build's file does when it runs: no debug information, build id or name of its folder.
fn hash_built(bytes: &[u8], folder: &Path, hasher: &mut Xxh3) {
    let loaded = |section: &object::Section| section.address() != 0 && section.kind() != SectionKind::Note;
    let sections = object::File::parse(bytes)
        .map(|file| file.sections().filter(loaded).filter_map(|s| s.data().ok()).collect());
    let parts: Vec<&[u8]> = sections.ok().filter(|parts: &Vec<_>| !parts.is_empty()).unwrap_or(vec![bytes]);
    let name = folder.as_os_str().as_encoded_bytes();
    for mut part in parts {
        while let Some(at) = memchr::memmem::find(part, name) {
            hasher.update(&part[..at]);
            part = &part[at + name.len()..];
        }
        hasher.update(part);
    }
}

fn libraries(folder: &Path) -> Vec<String> {
    let files = walkdir::WalkDir::new(folder)
        .into_iter()
        .filter_map(Result::ok)
        .filter(|entry| entry.file_type().is_file());
    files
        .filter(|entry| entry.file_name().to_string_lossy().split('.').skip(1).any(|part| part == "so"))
        .filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.to_owned()))
        .collect()
}

fn words(command: &Command) -> Vec<String> {
    match command {
        Command::Words(words) => words.clone(),
        Command::Shell(line) => {
            shlex::Shlex::new(&line.replace([';', '|', '&', '(', ')', '<', '>', '`'], " ")).collect()
        }
    }
}

/// Digests of the variables that a command names, and that come from whoever started spectax.
fn inherited_variables(command: &Command, launch: &Launch) -> Vec<(String, String)> {
    let Command::Shell(line) = command else { return Vec::new() };
    let names = line.split('$').skip(1).filter_map(|rest| {
        rest.trim_start_matches('{').split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()
    });
    let digest =
        |name| xxhash_rust::xxh3::xxh3_64(std::env::var_os(name).unwrap_or_default().as_encoded_bytes());
    let inherited = names.filter(|name| {
        !name.is_empty() && !launch.env.contains_key(*name) && !matches!(*name, "PWD" | "OLDPWD")
    });
    inherited.map(|name| (format!("${name}"), format!("{:016x}", digest(name)))).collect()
}

fn variable(name: &str, launch: &Launch) -> Option<OsString> {
    launch.env.get(name).cloned().or_else(|| std::env::var_os(name))
}

/// `word`, with a variable or `~` at its start replaced.
fn expand(word: &str, launch: &Launch) -> Option<String> {
    let (first, rest) = word.split_at(word.find('/').unwrap_or(word.len()));
    Some(
        match first
            .strip_prefix('$')
            .map(|name| name.trim_matches(['{', '}']))
            .or((first == "~").then_some("HOME"))
        {
            Some(name) => format!("{}{rest}", variable(name, launch)?.to_str()?),
            None => word.to_owned(),
        },
    )
}

/// The program that `word` names, if it names one.
fn resolve(word: &str, cwd: &Path, launch: &Launch) -> Option<PathBuf> {
    let expanded = expand(word, launch)?;
    let path = cwd.join(&expanded);
    let script =
        path.extension().is_some_and(|ending| SCRIPTS.iter().any(|known| ending.eq_ignore_ascii_case(known)));
    if path.metadata().is_ok_and(|found| found.is_file() && (script || os::is_executable(&found))) {
        return Some(path);
    }
    which::which_in(expanded, variable("PATH", launch), cwd).ok()
}
