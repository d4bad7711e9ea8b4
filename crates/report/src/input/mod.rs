//! Reads files, ours and other tools', into one [`Data`] for each machine.

mod merge;
mod naming;
mod own;
mod sheet;
mod tools;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

pub(crate) use own::own;
use study::results::Problem;
pub(crate) use tools::phoronix;

use crate::Error;
use crate::data::Data;

/// The size limit on another tool's file, and on anything that comes through a pipe.
const LARGEST: u64 = 64 << 20;
const MOST_FILES: usize = 1024;

/// A file to read, and perhaps a name for what it holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// Names its configuration or, if it has several, its machine.
    pub name: Option<String>,
    /// The file; `-` for standard input.
    pub path: PathBuf,
}

impl From<&OsStr> for Source {
    /// Reads `FILE` or `NAME=FILE`. Both parts may hold `=`, so the files that exist decide.
    fn from(word: &OsStr) -> Self {
        let exists = |path: &Path| path == Path::new("-") || path.exists();
        let text = word.to_str().filter(|_| !exists(Path::new(word))).unwrap_or_default();
        let splits = || text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
        match splits().find(|(_, path)| exists(Path::new(path))) {
            Some((name, path)) => {
                Self { name: Some(name.trim().to_owned()).filter(|name| !name.is_empty()), path: path.into() }
            }
            None => Self { name: None, path: word.into() },
        }
    }
}

/// One file's results on one machine.
struct Part<'a> {
    source: &'a Source,
    /// The shortest name that tells the file from the others.
    tag: String,
    data: Data,
}

impl Source {
    fn error(&self, why: impl ToString) -> Error {
        Error::File { path: self.path.clone(), why: why.to_string() }
    }

    /// `alone` says that no other file was given.
    fn read(&self, alone: bool) -> Result<Vec<Data>, Error> {
        let failed = |cause: io::Error| self.error(cause);
        let stream: Option<Box<dyn Read>> = match File::open(&self.path) {
            _ if self.path == Path::new("-") => Some(Box::new(io::stdin())),
            Ok(_) if self.path.is_file() => None,
            opened => Some(Box::new(opened.map_err(failed)?)),
        };
        // A pipe can be read only once, and which reader it needs is not known yet.
        let copy = stream.map(spool).transpose().map_err(failed)?;
        let path = copy.as_ref().map_or(self.path.as_path(), |copy| copy.path());
        let mut machines = match own(path) {
            Ok(data) => vec![data],
            Err(error) if matches!(error.problem, Problem::Foreign) => {
                let bytes = File::open(path).and_then(limited).map_err(failed)?;
                let text = encoding_rs::UTF_8.decode(&bytes).0;
                tools::read(&text, self.name.is_some() && !alone).map_err(|why| self.error(why))?
            }
            Err(error) => return Err(self.error(error.problem)),
        };
        machines.iter_mut().for_each(|data| data.paths = vec![self.path.clone()]);
        Ok(machines)
    }
}

fn limited(stream: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if stream.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 > LARGEST {
        return Err(io::Error::other(
            "it is larger than 64 MiB, the limit on a pipe and on another tool's file",
        ));
    }
    Ok(bytes)
}

fn spool(stream: Box<dyn Read>) -> io::Result<tempfile::NamedTempFile> {
    let mut copy = tempfile::NamedTempFile::new()?;
    copy.write_all(&limited(stream)?)?;
    Ok(copy)
}

pub(crate) fn read(sources: &[Source]) -> Result<Vec<Data>, Error> {
    if let Some(source) = sources.get(MOST_FILES) {
        return Err(source.error(format!("one report takes at most {MOST_FILES} files")));
    }
    let (mut parts, mut files, mut runs) = (Vec::new(), HashSet::new(), HashSet::new());
    for (source, tag) in sources.iter().zip(naming::tags(sources)) {
        let machines = source.read(sources.len() == 1)?;
        // The same samples twice would narrow every interval.
        let new_run = |data: &Data| {
            data.seed.is_none()
                || runs.insert((source.name.clone(), data.label.clone(), data.started.clone(), data.seed))
        };
        if !files.insert((&source.name, source.path.canonicalize().unwrap_or(source.path.clone())))
            || !machines.iter().all(new_run)
        {
            return Err(source.error("its results were given twice"));
        }
        parts.extend(machines.into_iter().map(|data| Part { source, tag: tag.clone(), data }));
    }
    naming::name(&mut parts);
    let mut machines = merge::by_machine(parts)?;
    naming::settle(&mut machines)?;
    Ok(machines)
}
