//! Hardens the compiler's helper functions that a link copies into its output, from `libgcc.a` or from Rust's
//! `compiler_builtins`.
//!
//! Most of libgcc can come from its shared library instead. But the detection of the CPU, behind `__builtin_cpu_supports`
//! and `target_clones`, exists only in the archive, and some toolchains have no shared library. Each such member is turned
//! back into assembly, and hardened like any other. It then comes earlier in the link, so that the original is not needed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;

use super::Objects;
use super::disassemble::{Unsupported, disassemble};
use super::line::{LinkLine, holds_helpers};
use crate::wrapper::log;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Unreadable(#[from] std::io::Error),
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    #[error(transparent)]
    Refused(#[from] crate::Error),
}

/// Hardened objects for the helpers that a link map names. The other archives in the map go into the build's log.
pub(super) fn hardened_members(map: &[u8], objects: &Objects) -> Vec<PathBuf> {
    let (map, mut hardened) = (String::from_utf8_lossy(map), Vec::new());
    for (archive, names) in members(&map) {
        if !holds_helpers(archive) {
            log::add_archive(archive);
            continue;
        }
        let bytes = fs::read(archive).unwrap_or_default();
        let all = ArchiveFile::parse(&*bytes).into_iter().flat_map(|file| file.members().flatten());
        for member in all {
            if let (Some(name), Ok(object)) =
                (names.get(&*String::from_utf8_lossy(member.name())), member.data(&*bytes))
            {
                hardened.extend(harden_helper(archive, name, object, objects));
            }
        }
    }
    hardened
}

/// The hardened form of the member `name` of `archive`. One that cannot be hardened is linked as it is, like the members
/// of any other archive that was built elsewhere, and `verify` reports it.
pub(in crate::wrapper) fn harden_helper(
    archive: &Path,
    name: &str,
    object: &[u8],
    objects: &Objects,
) -> Option<PathBuf> {
    let harden = || -> Result<_, Failure> { Ok(objects.make(name, &disassemble(object)?)?) };
    harden()
        .inspect_err(|why| eprintln!("warning: {}({name}) stays unhardened: {why}", archive.display()))
        .ok()
}

/// The members that a link map names, by their archives. Every linker names one as `/path/to/libx.a(member.o)`, after
/// columns that have no slash.
fn members(map: &str) -> BTreeMap<&Path, BTreeSet<&str>> {
    let mut members: BTreeMap<&Path, BTreeSet<&str>> = BTreeMap::new();
    for line in map.lines() {
        let Some(end) = [".a(", ".rlib("].iter().find_map(|mark| Some(line.find(mark)? + mark.len() - 1))
        else {
            continue;
        };
        let start = line[..line[..end].find('/').unwrap_or(end)].rfind(' ').map_or(0, |space| space + 1);
        let member = line[end + 1..].split_once(')').map(|(member, _)| member);
        members.entry(Path::new(&line[start..end])).or_default().extend(member);
    }
    // A line may also name another file before the archive. The member then has a line of its own elsewhere.
    members.retain(|archive, _| archive.is_file());
    members
}

/// Replaces the objects that the compiler links in to set the floating-point mode, for options such as `-ffast-math`.
pub(super) fn harden_mode_setters(line: &mut LinkLine, objects: &Objects) {
    const NAMES: [&str; 4] = ["crtfastmath.o", "crtprec32.o", "crtprec64.o", "crtprec80.o"];
    for (index, path) in line.words().to_vec().iter().map(Path::new).enumerate() {
        let Some(name) = NAMES.into_iter().find(|name| path.ends_with(name)) else { continue };
        let harden =
            || -> Result<PathBuf, Failure> { Ok(objects.make(name, &disassemble(&fs::read(path)?)?)?) };
        match harden() {
            Ok(object) => line.replace(index, object.into()),
            Err(why) => eprintln!("warning: {} stays unhardened: {why}", path.display()),
        }
    }
}
