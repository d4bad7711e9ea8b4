//! Reads what an ELF file records about how it was built. Its instructions are left to the verifier.

use std::collections::BTreeSet;

use mitigations::compiler::is_source;
use object::read::archive::ArchiveFile;
use object::{File, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

/// The sources of the C runtime's start-up objects, which every program has whatever its flags.
const START_UP: &[&str] = &[
    "crtstuff.c",
    "crtbegin.c",
    "crtend.c",
    "crt1.c",
    "crtfastmath.c",
    "crtprec.c",
    "Scrt1.c",
    "abi-note.c",
    "elf-init.c",
    "static-reloc.c",
];

/// Returns the signatures that compilers left in a file's `.comment` section.
pub(super) fn signatures(file: &File) -> Vec<String> {
    let notes = file.section_by_name(".comment").and_then(|section| section.data().ok()).unwrap_or_default();
    String::from_utf8_lossy(notes).split('\0').filter(|note| !note.is_empty()).map(str::to_owned).collect()
}

/// A digest of each section of code, apart from those that the linker writes.
pub(super) fn code(file: &File) -> Vec<u64> {
    let is_linkers = |name: &str| name.contains("plt") || matches!(name, ".init" | ".fini");
    file.sections()
        .filter(|section| section.kind() == SectionKind::Text && !section.name().is_ok_and(is_linkers))
        .filter_map(|section| section.data().ok().map(xxhash_rust::xxh3::xxh3_64))
        .collect()
}

/// The C and C++ sources that the symbols of a file or an archive name, without their folders.
pub(super) fn sources(bytes: &[u8]) -> BTreeSet<String> {
    file_names(bytes).into_iter().filter(|name| is_source(name)).collect()
}

/// The same for sources with any name.
pub(super) fn file_names(bytes: &[u8]) -> BTreeSet<String> {
    let members = match ArchiveFile::parse(bytes) {
        Ok(archive) => archive.members().filter_map(|member| member.ok()?.data(bytes).ok()).collect(),
        Err(_) => vec![bytes],
    };
    let mut sources = BTreeSet::new();
    for file in members.into_iter().filter_map(|member| File::parse(member).ok()) {
        let symbols = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::File);
        let names = symbols.filter_map(|symbol| symbol.name().ok()?.rsplit('/').next());
        sources.extend(names.filter(|name| !START_UP.contains(name)).map(str::to_owned));
    }
    sources
}

/// Whether a linked file's symbols name all of its sources. They do not if it is stripped, or if link-time optimisation
/// has replaced the names with a placeholder.
pub(super) fn names_its_sources(file: &File) -> bool {
    let files = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::File);
    let names = Vec::from_iter(files.filter_map(|symbol| symbol.name().ok()));
    // GNU ld ends every list with one nameless symbol of its own.
    names.iter().any(|name| is_source(name) && !START_UP.contains(name))
        && names.iter().filter(|name| name.is_empty()).count() <= 1
        && !names.iter().any(|&name| matches!(name, "<artificial>" | "ld-temp.o"))
}
