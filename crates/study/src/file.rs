//! Reads and writes the study file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::check::check;
use crate::mistake::Mistake;
use crate::{Study, factors, suites};

/// The size limit on a study or a capture.
const LARGEST: u64 = 1 << 20;

/// Why a study cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The study holds a mistake, shown with its line.
    #[error("{0}")]
    Mistake(String),
}

/// Reads a small text file that a person saved: UTF-8, or whatever its byte-order mark says.
pub fn read_text(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if source.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 > LARGEST {
        return Err(io::Error::other("it is larger than the limit of 1 MiB"));
    }
    // TOML keeps the line ends inside a string, and a shell would take the carriage return for part of a word.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"))
}

/// Reads the study at `path`, lets `adjust` apply the command line to it, and checks the outcome.
pub fn load(path: &Path, adjust: impl FnOnce(&mut Study)) -> Result<Study, Error> {
    let text =
        File::open(path).and_then(read_text).map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
    let shown = |mistake: Mistake| Error::Mistake(mistake.render(&text, &path.to_string_lossy()));
    let mut study: Study = toml::from_str(&text).map_err(|error| shown(Mistake::from_toml(&error, &text)))?;
    if let Some(mistake) = Mistake::in_encoding(&text) {
        return Err(shown(mistake));
    }
    if study.name.is_empty() {
        study.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    }
    suites::resolve(&mut study, path.parent().unwrap_or(Path::new(""))).map_err(shown)?;
    let origins = factors::cross(&mut study).map_err(shown)?;
    adjust(&mut study);
    check(&study).map_err(|mistake| shown(origins.trace(mistake)))?;
    Ok(study)
}

impl Study {
    /// Checks a study that came from no file.
    pub fn check(&self) -> Result<(), Error> {
        check(self).map_err(|mistake| Error::Mistake(mistake.message))
    }

    /// The study as a file.
    pub fn to_toml(&self) -> Result<String, Error> {
        toml::to_string(self)
            .map_err(|error| Error::Mistake(format!("the study cannot be written down: {error}")))
    }
}
