//! Repeats a link that was kept, once for each layout.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::error::RelinkError;
use super::inputs::Input;
use super::link::{KeptLink, Link};
use super::placement::Placement;
use super::{archive, object};
use crate::tools;
use crate::wrapper::linker::LinkLine;

/// The path in `folder` at which [`relink`] leaves a layout.
pub fn layout_file(folder: &Path, layout: u32) -> PathBuf {
    folder.join(layout.to_string())
}

/// Links the layouts from 1 to `count` into `folder`, which must exist and be given by its absolute path.
pub fn relink(kept: &KeptLink, seed: u32, count: u32, folder: &Path) -> Result<(), RelinkError> {
    let link = kept.read()?.link?;
    let link_one = |&layout: &u32| link.repeat(Placement::new(seed, layout), &layout_file(folder, layout));
    tools::in_parallel(&Vec::from_iter(1..=count), link_one).into_iter().collect()
}

impl Link {
    fn repeat(&self, mut placement: Placement, destination: &Path) -> Result<(), RelinkError> {
        let folder = tempfile::tempdir_in(destination.parent().unwrap_or(destination))?;
        let mut placed: BTreeMap<&String, PathBuf> = BTreeMap::new();
        for word in &self.words {
            let Some(Input { copy, .. }) = self.copies.get(word).filter(|_| !placed.contains_key(word))
            else {
                continue;
            };
            let bytes = fs::read(copy)?;
            let mut place = |bytes: &[u8]| object::place(bytes, &mut placement);
            let moved = if archive::is_archive(&bytes) {
                archive::rewrite(copy, &bytes, place)
            } else {
                place(&bytes)
            };
            let own_folder = folder.path().join(placed.len().to_string());
            fs::create_dir(&own_folder)?;
            let path = own_folder.join(copy.file_name().unwrap_or_default());
            fs::write(&path, moved.unwrap_or(bytes))?;
            placed.insert(word, path);
        }
        let words =
            self.words.iter().map(|word| placed.get(word).map_or_else(|| word.into(), OsString::from));
        let mut line = LinkLine::long(words.collect());
        // The output keeps its name, which a shared library may record.
        let output = folder.path().join("output").join(line.output().file_name().unwrap_or_default());
        fs::create_dir(folder.path().join("output"))?;
        line.redirect(&output);

        let mut linker = tools::command(&self.linker);
        let done = linker
            .args(line.arguments(folder.path())?)
            .current_dir(&self.cwd)
            .stdin(Stdio::null())
            .output()?;
        if !done.status.success() {
            return Err(RelinkError::Linker(String::from_utf8_lossy(&done.stderr).trim().to_owned()));
        }
        if let Some(stubs) = &self.stubs {
            stubs.connect(&output)?;
        }
        if self.is_reordered {
            crate::wrapper::linker::relocations::put_thread_offsets_first(&output)?;
        }
        Ok(fs::rename(output, destination)?)
    }
}
