//! Tells whether a configuration's flags reached every source of a file, from the compilers that its build ran.
//!
//! This holds for any flag, including those that leave nothing recognisable in the code.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mitigations::compiler::{has_flags, sources_of};
use protocol::Reach;

use super::elf;
use super::trace::Compilation;

/// With one of these options, a compiler either generates no code or is Clang's internal front end, which gets
/// rewritten flags. Such commands are ignored.
const NO_CODE: &[&str] = &["-E", "-M", "-MM", "-fsyntax-only", "-cc1", "-cc1as"];

/// The sources of a build, by their names without folders.
#[derive(Default)]
pub(super) struct Sources {
    /// The sources that were compiled with the flags.
    flagged: BTreeSet<String>,
    /// The sources that were compiled without the flags at least once, and the sources of any prebuilt objects that
    /// were linked.
    unflagged: BTreeSet<String>,
    /// A prebuilt object or archive that was linked, and that does not name its sources.
    opaque: Option<String>,
}

impl Sources {
    /// Classifies the sources of a build from the compiler commands that it ran. A file older than `began` is prebuilt.
    pub fn new(compilations: &BTreeSet<Compilation>, began: SystemTime, flags: &[String]) -> Self {
        let (mut sources, mut linked) = (Self::default(), BTreeSet::new());
        for Compilation { cwd, words } in compilations {
            let words = with_response_files(words, Path::new(cwd));
            if words.iter().any(|word| NO_CODE.contains(&word.as_str())) {
                continue;
            }
            let list = if has_flags(&words, flags) { &mut sources.flagged } else { &mut sources.unflagged };
            list.extend(sources_of(&words).into_iter().map(str::to_owned));
            linked.extend(linked_files(&words).map(|file| Path::new(cwd).join(file)));
        }
        for path in linked {
            let names = elf::sources(&fs::read(&path).unwrap_or_default());
            let is_old =
                fs::metadata(&path).and_then(|found| found.modified()).is_ok_and(|time| time < began);
            if is_old && names.is_empty() {
                sources.opaque = Some(path.display().to_string());
            }
            // An object that the build merely copied has a new timestamp. It is recognised by naming a source that the
            // build never compiled with the flags.
            sources
                .unflagged
                .extend(names.into_iter().filter(|name| is_old || !sources.flagged.contains(name)));
        }
        sources
    }

    /// Tells whether all sources of the ELF file in `bytes` were compiled with the flags.
    pub fn reach(&self, bytes: &[u8]) -> Reach {
        let names = elf::sources(bytes);
        if let Some(source) = elf::file_names(bytes).intersection(&self.unflagged).next() {
            return Reach::Missed(source.clone());
        }
        let is_listed = object::File::parse(bytes).is_ok_and(|file| elf::names_its_sources(&file));
        // A file that does not name its sources may contain anything that the build compiled or linked.
        let suspect = self.unflagged.first().filter(|_| !is_listed).or(self.opaque.as_ref());
        match (suspect, names.difference(&self.flagged).next()) {
            (Some(source), _) => Reach::PerhapsMissed(source.clone()),
            (None, Some(source)) => Reach::Foreign(source.clone()),
            (None, None) if is_listed => Reach::Whole,
            (None, None) => Reach::PresumablyWhole,
        }
    }
}

/// Replaces each `@FILE` argument with the arguments in that response file, if the file still exists.
fn with_response_files(words: &[String], cwd: &Path) -> Vec<String> {
    let contents = |word: &str| shlex::split(&fs::read_to_string(cwd.join(word.strip_prefix('@')?)).ok()?);
    words.iter().flat_map(|word| contents(word).unwrap_or_else(|| vec![word.clone()])).collect()
}

/// The objects and archives that a command names, and the archives that its `-L` and `-l` may find.
fn linked_files(words: &[String]) -> impl Iterator<Item = PathBuf> {
    let values = move |option: &'static str| {
        words.iter().enumerate().filter_map(move |(at, word)| match word.strip_prefix(option)? {
            "" => words.get(at + 1).map(String::as_str),
            value => Some(value),
        })
    };
    let found = values("-L")
        .flat_map(move |folder| values("-l").map(move |name| Path::new(folder).join(format!("lib{name}.a"))));
    words.iter().filter(|word| word.ends_with(".o") || word.ends_with(".a")).map(PathBuf::from).chain(found)
}
