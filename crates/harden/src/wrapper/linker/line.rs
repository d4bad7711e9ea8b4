//! The command line that a compiler gives its linker.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use crate::Error;
use crate::wrapper::{arguments, failed};

#[derive(Clone)]
pub(in crate::wrapper) struct LinkLine {
    /// Every word, with response files read in.
    words: Vec<OsString>,
    /// Whether it used a response file, and so may be too long for a command line.
    is_long: bool,
}

/// Whether a file's name is that of an archive of a compiler's helpers.
pub(super) fn holds_helpers(archive: &Path) -> bool {
    let name = archive.file_name().unwrap_or_default().to_string_lossy();
    name == "libgcc.a" || name.starts_with("libcompiler_builtins-") && name.ends_with(".rlib")
}

impl LinkLine {
    pub fn read(given: &[OsString]) -> Self {
        let words = arguments::expand(given, 0);
        Self { is_long: words != given, words }
    }

    /// A line that is handed to the linker in a response file, since it may be too long for a command line.
    pub fn long(words: Vec<OsString>) -> Self {
        Self { words, is_long: true }
    }

    pub fn words(&self) -> &[OsString] {
        &self.words
    }

    pub fn replace(&mut self, index: usize, word: OsString) {
        self.words[index] = word;
    }

    /// Makes the linker write to `output` instead.
    pub fn redirect(&mut self, output: &Path) {
        self.words.extend(["-o".into(), output.into()]);
    }

    /// Whether it makes a program or a shared library, as opposed to merging objects with `-r` or only printing
    /// information.
    pub fn makes_a_finished_file(&self) -> bool {
        let others = ["-r", "-i", "-Ur", "--relocatable", "--version", "-version", "--help", "--target-help"];
        !others.iter().any(|option| self.position(option).is_some())
    }

    pub fn output(&self) -> &Path {
        self.value_of(&["-o", "--output"]).unwrap_or(Path::new("a.out"))
    }

    /// The file that the last of `options` names, in the next word or after a `=`.
    pub fn value_of(&self, options: &[&str]) -> Option<&Path> {
        self.words.iter().enumerate().rev().find_map(|(index, word)| {
            let word = word.to_str()?;
            match word.split_once('=').filter(|_| word.starts_with("--")) {
                Some((option, value)) => options.contains(&option).then_some(Path::new(value)),
                None => self.words.get(index + 1).filter(|_| options.contains(&word)).map(Path::new),
            }
        })
    }

    /// Makes the link take libgcc's helpers, such as 128-bit division, from the shared libgcc if the compiler offers
    /// that. They are then imports, which are outside the policy like the C library. Some toolchains, such as musl's,
    /// have no shared libgcc.
    pub fn prefer_shared_libgcc(&mut self) {
        if self.words.iter().any(|word| word == "-lgcc_s" || word == "-lgcc_s_asneeded")
            && let Some(archive) = self.position("-lgcc")
        {
            let shared = ["--push-state", "--as-needed", "-lgcc_s", "--pop-state"];
            self.words.splice(archive..archive, shared.map(OsString::from));
        }
    }

    /// Adds words after the user's own inputs. They go before the helpers, so that they can replace them, and before
    /// `crtend.o`, which must be the last file with unwind tables.
    pub fn add(&mut self, words: impl IntoIterator<Item = impl Into<OsString>>) {
        let ends_the_inputs = |word: &OsString| {
            let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy();
            // `libgcc_s.so` is a linker script, which brings in the archive too.
            ["-lgcc", "-lgcc_s"].contains(&&*name)
                || holds_helpers(word.as_ref())
                || name.contains("crtend") && name.ends_with(".o")
        };
        let at = self.words.iter().position(ends_the_inputs).unwrap_or(self.words.len());
        self.words.splice(at..at, words.into_iter().map(Into::into));
    }

    /// The same link, but to `output`, with its symbols, a link map and a list of its inputs. Leaving out debug
    /// information saves most of a large link's time.
    pub fn for_trial(&self, output: &Path, map: &Path) -> Self {
        let mut trial = self.clone();
        // Some linkers cannot keep relocations while they leave out debug information.
        let dropped =
            ["-s", "--strip-all", "-strip-all", "-x", "--discard-all", "-q", "--emit-relocs", "-emit-relocs"];
        trial.words.retain(|word| !dropped.iter().any(|option| word == option));
        trial.words.extend([
            "-S".into(),
            "--trace".into(),
            "-o".into(),
            output.into(),
            "-Map".into(),
            map.into(),
        ]);
        trial
    }

    /// The arguments for the linker. A long line goes into a response file in `folder`.
    pub fn arguments(&self, folder: &Path) -> Result<Vec<OsString>, Error> {
        if !self.is_long {
            return Ok(self.words.clone());
        }
        let quoted = self.words.iter().map(|word| {
            format!("\"{}\"\n", word.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
        });
        let path = folder.join("arguments");
        fs::write(&path, String::from_iter(quoted)).map_err(failed("write a temporary file"))?;
        Ok(vec![OsString::from_iter(["@".as_ref(), path.as_os_str()])])
    }

    fn position(&self, option: &str) -> Option<usize> {
        self.words.iter().position(|word| word == option)
    }
}
