//! The probe: assembles a copy of the text with markers on its statements, and reads back the offset of each.

use std::cell::LazyCell;
use std::collections::HashSet;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use object::read::elf::ElfFile64;
use object::{
    Architecture, Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionKind, SymbolKind, elf,
};

use super::elf::{Piece, Relocation, RelocationKind, SectionId, Symbol};
use super::markers::{self, Marked, Marker};
use crate::text::{Kind, Source, StatementId};
use crate::{Assembler, Error};

pub(in crate::program) struct Probe {
    pub pieces: Vec<Piece>,
    /// The symbols in executable sections. They are in the order of the text, so that consecutive lookups hit the CPU's
    /// cache.
    pub symbols: IndexMap<String, Symbol, RandomState>,
}

impl Probe {
    pub fn run(source: &Source, assembler: &Assembler) -> Result<Self, Error> {
        let Marked { text, followers, labels } = Marked::copy_of(source);
        let object = assembler.assemble(&text, &["--keep-locals", "--no-warn"])?.object;
        drop(text);
        let file = ElfFile64::<Endianness>::parse(&*object)
            .ok()
            .filter(|file| file.architecture() == Architecture::X86_64);
        let Some(file) = file else {
            let first = source
                .statements
                .keys()
                .find(|&statement| source.statements[statement].kind == Kind::Instruction);
            return Err(source.refuse(
                first.unwrap_or(StatementId::FIRST),
                "only 64-bit x86 code in ELF files can be hardened",
            ));
        };

        let wanted = file.sections().filter(|section| {
            section.kind() == SectionKind::Text || section.name() == Ok(".note.gnu.property")
        });
        let piece = |section: object::read::elf::ElfSection64<Endianness>| {
            let mut relocations: Vec<Relocation> =
                section.relocations().map(|(offset, found)| relocation(&file, offset, &found)).collect();
            relocations.sort_by_key(|relocation| relocation.offset);
            let (executable, bytes) =
                (section.kind() == SectionKind::Text, section.data().unwrap_or_default().to_vec());
            let has_bounds =
                section.name().is_ok_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
            Piece {
                index: section.index().0.into(),
                executable,
                has_bounds,
                bytes,
                relocations,
                marks: Vec::new(),
            }
        };
        let mut probe = Self { pieces: wanted.map(piece).collect(), symbols: IndexMap::default() };

        let mut found = vec![Vec::new(); probe.pieces.len()];
        for symbol in file.symbols() {
            let position = symbol.section_index().and_then(|index| probe.position_of(index.0.into()));
            let Some((position, name)) = position.zip(symbol.name_bytes().ok()) else { continue };
            let (piece, name) = (&probe.pieces[position], encoding_rs::mem::decode_latin1(name));
            if let Some(marker) = Marker::named(&name, symbol.address()) {
                found[position].push(marker);
            } else if piece.executable && symbol.kind() != SymbolKind::Section {
                let kind = if symbol.elf_symbol().st_type() == elf::STT_NOTYPE {
                    SymbolKind::Unknown
                } else {
                    symbol.kind()
                };
                probe.symbols.insert(
                    name.into_owned(),
                    Symbol {
                        at: (piece.index, symbol.address()),
                        kind,
                        global: symbol.is_global(),
                        size: symbol.size(),
                    },
                );
            }
        }
        let names = LazyCell::new(|| {
            HashSet::<_>::from_iter(file.symbols().filter_map(|symbol| symbol.name_bytes().ok()))
        });
        for label in labels {
            let name = source.words(label).0;
            let Some(&Symbol { at: (section, offset), .. }) = probe.symbols.get(name) else {
                if names.contains(&*encoding_rs::mem::encode_latin1_lossy(name)) {
                    continue;
                }
                return Err(source
                    .refuse(label, "the assembler drops this label, so the code after it cannot be found"));
            };
            if let Some(position) = probe.position_of(section) {
                found[position].push(Marker::at(label, offset));
            }
        }
        for (piece, found) in probe.pieces.iter_mut().zip(found) {
            piece.marks = markers::in_order(found);
            piece.marks = followers.among(source, piece).map_err(|statement| {
                source.refuse(statement, "the statements from here on are not one instruction each")
            })?;
        }
        Ok(probe)
    }

    fn position_of(&self, section: SectionId) -> Option<usize> {
        self.pieces.binary_search_by_key(&section, |piece| piece.index).ok()
    }

    pub fn piece(&self, section: SectionId) -> Option<&Piece> {
        Some(&self.pieces[self.position_of(section)?])
    }
}

fn relocation(file: &ElfFile64<Endianness>, offset: u64, found: &object::Relocation) -> Relocation {
    let symbol = if let RelocationTarget::Symbol(index) = found.target() {
        file.symbol_by_index(index).ok()
    } else {
        None
    };
    let target = symbol.and_then(|symbol| {
        Some((SectionId::from(symbol.section_index()?.0), symbol.address().cast_signed() + found.addend()))
    });
    let kind = match found.flags() {
        RelocationFlags::Elf { r_type: elf::R_X86_64_TLSGD | elf::R_X86_64_TLSLD } => {
            RelocationKind::TlsSequence
        }
        RelocationFlags::Elf { r_type: elf::R_X86_64_GOTPC32_TLSDESC } => RelocationKind::TlsDescriptor,
        RelocationFlags::Elf { r_type: elf::R_X86_64_TLSDESC_CALL } => RelocationKind::TlsDescriptorCall,
        _ => RelocationKind::Other,
    };
    let section =
        target.and_then(|(index, _)| file.section_by_index(object::SectionIndex(index.into())).ok());
    let read_only = section.is_some_and(|section| {
        section.name().is_ok_and(|name| name.starts_with(".rodata") || name.starts_with(".data.rel.ro"))
    });
    let through_table = matches!(
        found.flags(),
        RelocationFlags::Elf {
            r_type: elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX
        }
    );
    // The resolver of a GNU indirect function (ifunc) may choose code in any module.
    let replaceable = symbol.is_some_and(|symbol| {
        symbol.scope() == object::SymbolScope::Dynamic
            || matches!(symbol.flags(), object::SymbolFlags::Elf { st_info, .. } if st_info.st_type() == elf::STT_GNU_IFUNC)
    });
    Relocation { offset, kind, target, replaceable, constant: read_only || through_table }
}
