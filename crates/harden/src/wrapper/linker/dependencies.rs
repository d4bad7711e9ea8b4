//! Mends the Makefile fragment that a linker writes for `--dependency-file`.

use std::fs;
use std::path::Path;

use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};

use super::line::LinkLine;
use crate::Error;
use crate::wrapper::failed;

/// Removes the files in `folder` from the link's list of its inputs. They are about to be deleted, so make and Ninja would
/// repeat the link in every build.
pub(super) fn drop_temporary(line: &LinkLine, folder: &Path) -> Result<(), Error> {
    let Some(path) = line.value_of(&["--dependency-file"]).filter(|path| path.is_file()) else {
        return Ok(());
    };
    let bytes = fs::read(path).map_err(failed(format!("read {}", path.display())))?;
    let folder = decode_latin1(folder.as_os_str().as_encoded_bytes());
    let kept = decode_latin1(&bytes);
    let kept = String::from_iter(
        kept.split_inclusive([' ', '\n'])
            .map(|word| if word.starts_with(&*folder) { &word[word.trim_end().len()..] } else { word }),
    );
    fs::write(path, encode_latin1_lossy(&kept)).map_err(failed(format!("write {}", path.display())))
}
