//! Keeps the links of a build, and finds the one that made a file.
//!
//! A link is filed under a digest of what its output loads into memory. So it is found even if the build has since
//! copied, renamed or stripped that output.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs, io};

use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectSection};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::error::NoLayouts;
use super::inputs::{self, Input, read_file, write_whole};
use super::object::Code;
use crate::wrapper::linker::{FinishedLink, Stubs};
use crate::wrapper::settings::LINKS_VARIABLE;

/// An empty file whose timestamp tells the inputs that the build made from those that were there before.
const START_MARK: &str = "started";

/// The folder in which the links of one build are kept.
pub struct Links(pub PathBuf);

/// The path of the description of one link.
pub struct KeptLink(pub PathBuf);

/// What is kept of one link.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    output: Summary,
    pub link: Result<Link, NoLayouts>,
}

/// All that is needed to repeat a link.
#[derive(Serialize, Deserialize)]
pub(super) struct Link {
    pub linker: PathBuf,
    pub cwd: PathBuf,
    pub words: Vec<String>,
    /// A copy of each object and static library that the build made, by the word that names it.
    pub copies: BTreeMap<String, Input>,
    /// The stubs of a hardened PLT, which have to be connected after each link.
    pub stubs: Option<Stubs>,
    /// See [`FinishedLink::is_reordered`].
    pub is_reordered: bool,
}

/// Enough about a linked file to recognise it, or a stripped copy of it.
#[derive(Serialize, Deserialize)]
struct Summary {
    /// A digest of the sections that are loaded into memory.
    loaded: String,
    sections: BTreeSet<String>,
    /// A digest of the whole file.
    whole: u128,
    /// Whether anything follows the table of sections, with which `strip` ends a file.
    has_trailer: bool,
}

impl Summary {
    fn of(bytes: &[u8]) -> Option<Self> {
        let file = ElfFile64::<LittleEndian>::parse(bytes).ok()?;
        let mut loaded = Xxh3::new();
        for section in file.sections().filter(|section| section.address() != 0) {
            loaded.update(&section.address().to_le_bytes());
            loaded.update(section.data().ok()?);
        }
        let header = file.elf_header();
        let table = file.elf_section_table().len() as u64 * u64::from(header.e_shentsize(LittleEndian));
        Some(Self {
            loaded: format!("{:032x}", loaded.digest128()),
            sections: file.sections().filter_map(|section| section.name().ok().map(str::to_owned)).collect(),
            whole: xxh3_128(bytes),
            has_trailer: bytes.len() as u64 > header.e_shoff(LittleEndian).saturating_add(table),
        })
    }

    /// Whether this file, which loads the same sections as `linked`, holds nothing that a new link would lack.
    fn adds_nothing_to(&self, linked: &Self) -> bool {
        self.whole == linked.whole
            || !self.has_trailer
                && self.sections.difference(&linked.sections).all(|name| name == ".gnu_debuglink")
    }
}

impl Links {
    /// Creates the folder, and returns the variable that makes the compiler wrapper keep a build's links in it.
    pub fn start(&self) -> io::Result<(&'static str, OsString)> {
        fs::create_dir_all(&self.0)?;
        fs::write(self.0.join(START_MARK), "")?;
        Ok((LINKS_VARIABLE, self.0.clone().into()))
    }

    /// Finds the link that made the file whose contents are `bytes`.
    pub fn find(&self, bytes: &[u8]) -> Result<KeptLink, NoLayouts> {
        let file = Summary::of(bytes).ok_or(NoLayouts::NotSeen)?;
        let kept = self.place_for(&file);
        let entry = kept.read().ok().filter(|entry| file.adds_nothing_to(&entry.output));
        entry.ok_or(NoLayouts::NotSeen)?.link.map(|_| kept)
    }

    fn place_for(&self, output: &Summary) -> KeptLink {
        KeptLink(self.0.join(&output.loaded).with_extension("json"))
    }

    fn add(&self, finished: FinishedLink) -> Option<()> {
        let started = fs::metadata(self.0.join(START_MARK)).ok()?.modified().ok()?;
        let output = Summary::of(&read_file(finished.line.output())?)?;
        let text = |word: &OsStr| word.to_str().map(str::to_owned);
        let words: Vec<String> =
            finished.line.words().iter().map(|word| text(word)).collect::<Option<_>>()?;
        let generated: Vec<String> =
            finished.generated.iter().map(|path| text(path.as_os_str())).collect::<Option<_>>()?;
        let words = inputs::without_plugins(inputs::with_archives_named(&words));
        let mut copies = BTreeMap::new();
        for word in BTreeSet::from_iter(words.iter().chain(&generated)) {
            if is_new(Path::new(word), started) {
                copies.extend(Input::copy(Path::new(word), &self.0).ok()?.map(|copy| (word.clone(), copy)));
            }
        }
        let words = inputs::with_generated(words, generated, &copies).and_then(|words| {
            let is_movable = |word| copies.get(word).is_some_and(|input: &Input| input.code == Code::Movable);
            if words.iter().any(is_movable) { Ok(words) } else { Err(NoLayouts::NoObjects) }
        });
        let kept = self.place_for(&output);
        let (linker, cwd) = (finished.linker.to_owned(), env::current_dir().ok()?);
        let link = words.map(|words| Link {
            linker,
            cwd,
            words,
            copies,
            stubs: finished.stubs,
            is_reordered: finished.is_reordered,
        });
        write_whole(&kept.0, &serde_json::to_vec(&Entry { output, link }).ok()?).ok()
    }
}

impl KeptLink {
    pub(super) fn read(&self) -> io::Result<Entry> {
        Ok(serde_json::from_slice(&fs::read(&self.0)?)?)
    }
}

/// Keeps a link that has just succeeded, if the build asks for that. A link that cannot be kept is no reason to fail
/// the build: its output is then reported as [`NoLayouts::NotSeen`].
pub(in crate::wrapper) fn keep(finished: FinishedLink) {
    if let Some(folder) = env::var_os(LINKS_VARIABLE) {
        Links(folder.into()).add(finished);
    }
}

/// Whether the build may have made a file. Timestamps in the temporary folder are not compared, because in a guest they
/// come from another clock than those on a file system that the host shares.
fn is_new(path: &Path, started: SystemTime) -> bool {
    path.starts_with(env::temp_dir())
        || fs::metadata(path).and_then(|found| found.modified()).is_ok_and(|time| time >= started)
}
