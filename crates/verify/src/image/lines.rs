//! Source lines, from DWARF. They only adorn findings, so faulty debug information is no error.

use std::sync::Arc;

use addr2line::Context;
use gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};

use super::Image;
use crate::Source;

pub(crate) struct Lines<'a> {
    context: Option<Context<EndianSlice<'a, LittleEndian>>>,
    last_file: Arc<str>,
}

impl<'a> Lines<'a> {
    pub fn new(image: &'a Image) -> Self {
        let section = |id: SectionId| {
            let section = image.debug.iter().find(|section| section.name == id.name());
            Ok::<_, gimli::Error>(EndianSlice::new(section.map_or(&[], |found| &found.bytes), LittleEndian))
        };
        Self { context: Dwarf::load(section).and_then(Context::from_dwarf).ok(), last_file: Arc::default() }
    }

    pub fn source(&mut self, address: u64) -> Option<Source> {
        let location = self.context.as_ref()?.find_location(address).ok()??;
        let file = location.file?;
        if *self.last_file != *file {
            self.last_file = file.into();
        }
        Some(Source { file: self.last_file.clone(), line: location.line? })
    }
}

/// Whether finding a line may need the section `name`.
pub(super) fn is_needed(name: &[u8]) -> bool {
    let parts =
        ["abbrev", "addr", "aranges", "info", "line", "line_str", "ranges", "rnglists", "str", "str_offsets"];
    name.strip_prefix(b".debug_").is_some_and(|part| parts.iter().any(|known| known.as_bytes() == part))
}

/// The contents of a compressed section; nothing, unless zlib made it.
pub(super) fn inflate(section: &[u8]) -> Vec<u8> {
    const HEADER: usize = size_of::<object::elf::CompressionHeader64<object::LittleEndian>>();
    const BEST_RATIO: usize = 64;
    let stream = section.get(HEADER..).unwrap_or_default();
    miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(stream, stream.len().saturating_mul(BEST_RATIO))
        .unwrap_or_default()
}
