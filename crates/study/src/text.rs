//! Reads the small text files that people save: studies, recipes and captures.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const LARGEST: u64 = 1 << 20;

/// Reads UTF-8, or whatever its byte-order mark says.
pub fn read_text(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if source.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 > LARGEST {
        return Err(io::Error::other("it is larger than the limit of 1 MiB"));
    }
    // TOML keeps the line ends inside a string, and a shell would take the carriage return for part of a word.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"))
}

/// [`read_text`], from a file.
pub fn read_file(path: &Path) -> io::Result<String> {
    read_text(File::open(path)?)
}
