//! The sections, symbols and pointers of an ELF file, laid out in one address space.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, CompressionHeader64, FileHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use typed_index_collections::TiVec;

use super::input::compression::Format;
use super::kernel::tables::Kernel;
use crate::error::Problem;
use crate::index::index_type;

pub(super) type Header = FileHeader64<LE>;
pub(super) type Sections<'a> = SectionTable<'a, Header>;

/// Sections that hold addresses of code only as metadata. The program never branches to those addresses, so they do not
/// count as function pointers.
const DESCRIPTIVE: &[&str] = &[
    ".eh_frame",
    ".gcc_except_table",
    ".sframe",
    "__patchable_function_entries",
    "__mcount_loc",
    // The rest are Linux's.
    ".altinstructions",
    ".call_sites",
    ".cfi_sites",
    ".ibt_endbr_seal",
    ".orc_",
    ".parainstructions",
    ".retpoline_sites",
    ".return_sites",
    ".smp_locks",
    ".static_call_sites",
    ".BTF",
    "__bug_table",
    "__ex_table",
    "__jump_table",
];

/// Where undefined symbols are taken to be.
pub(super) const UNDEFINED: Range<u64> = 0x4000_0000..0x5000_0000;
pub(super) const UNDEFINED_SPACING: u64 = 16;

/// The global offset table of an object. Each symbol has four slots in it: its address, its thread-local offset, its
/// index and its descriptor.
pub(super) const SLOTS: u64 = 0x5000_0000;
/// Where the symbols of an object go whose section has no contents, such as `.bss`.
pub(super) const WITHOUT_CONTENTS: u64 = 0x7000_0000;

pub(super) const SLIM_OBJECT: Problem = Problem::Intermediate("GCC's link-time form");

index_type! {
    /// The position of a section in [`Image::sections`].
    pub(crate) SectionIndex
}

/// A section that is loaded, or one of debug information.
pub(crate) struct Section<'a> {
    pub name: Cow<'a, str>,
    pub address: u64,
    pub bytes: Cow<'a, [u8]>,
    pub executable: bool,
    pub writable: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SymbolKind {
    Function,
    Untyped,
    Data,
}

/// A symbol in an executable section.
pub(crate) struct Symbol<'a> {
    pub name: &'a [u8],
    pub address: u64,
    pub size: u64,
    pub kind: SymbolKind,
    /// Code outside this file can name it.
    pub global: bool,
    /// Code outside the linked executable or shared object can name it as well.
    pub exported: bool,
}

/// An address that is stored or computed somewhere.
#[derive(Clone, Copy)]
pub(crate) struct Pointer {
    /// The address at which it is stored, or 0 if it is computed or its place does not matter.
    pub site: u64,
    pub target: u64,
    /// Whether a relocation or an instruction proves it to be an address. Otherwise it is a number that looks like one.
    pub certain: bool,
}

/// What the loader puts into a slot of the global offset table.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Slot<'a> {
    Symbol(&'a [u8]),
    /// The argument of `__tls_get_addr`.
    TlsIndex,
    TlsDescriptor,
}

#[derive(Default)]
pub(crate) struct Image<'a> {
    pub relocatable: bool,
    /// It is an executable that is not position-independent. Its pointers are plain numbers, with no relocations to
    /// identify them.
    pub fixed: bool,
    /// It is a linked file whose local symbols have been removed.
    pub is_stripped: bool,
    pub entry: Option<u64>,
    /// The addresses of `.bss`.
    pub(super) zeroed: Range<u64>,
    /// In order of address, none empty and none overlapping.
    pub sections: TiVec<SectionIndex, Section<'a>>,
    pub debug: Vec<Section<'a>>,
    /// In order of address. Among the symbols at one address, the one that findings should show comes first.
    pub symbols: Vec<Symbol<'a>>,
    /// In order of the address at which each is stored.
    pub pointers: Vec<Pointer>,
    /// In order, the addresses at which the linker or the loader is still to change the bytes.
    pub(super) relocated: Vec<u64>,
    pub slots: HashMap<u64, Slot<'a>>,
    pub imports: Vec<&'a [u8]>,
    pub needed: Vec<&'a [u8]>,
    pub claims_shadow_stack: bool,
    pub has_intermediate_code: bool,
    /// The tables of a Linux kernel or module.
    pub kernel: Option<Kernel>,
    /// The ELF file that holds its symbols: the file itself, or its debug file.
    pub(super) symbol_file: &'a [u8],
    /// In an object, the address at which each section was put, in the order of the file's section headers.
    pub(super) placed: Vec<Option<u64>>,
}

impl<'a> Image<'a> {
    /// The section that holds `address`, and the offset in it.
    pub fn locate(&self, address: u64) -> Option<(SectionIndex, usize)> {
        let after = self.sections.raw.partition_point(|section| section.address <= address);
        let number = SectionIndex::from(after.checked_sub(1)?);
        let offset = usize::try_from(address - self.sections[number].address).ok()?;
        (offset < self.sections[number].bytes.len()).then_some((number, offset))
    }

    pub fn section_at(&self, address: u64) -> Option<&Section<'a>> {
        self.locate(address).map(|(number, _)| &self.sections[number])
    }

    pub fn section_named(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// The bytes from `address` to the end of its section.
    pub fn bytes_from(&self, address: u64) -> &[u8] {
        self.locate(address).map_or(&[], |(number, offset)| &self.sections[number].bytes[offset..])
    }

    /// The 64-bit word that the file holds at `address`.
    pub fn word_at(&self, address: u64) -> Option<u64> {
        self.bytes_from(address).first_chunk().copied().map(u64::from_le_bytes)
    }

    /// Whether `pointer` is certain, or is an aligned word in an executable that is not position-independent.
    pub fn is_likely(&self, pointer: &Pointer) -> bool {
        pointer.certain || (self.fixed && pointer.site.is_multiple_of(8))
    }

    /// Where a table that starts at `start` ends at the latest: with its section, or with its own symbol if it lies among code.
    pub fn end_of_table(&self, start: u64) -> u64 {
        let sized = self.symbols_at(start).filter(|it| it.kind == SymbolKind::Data && it.size > 0);
        let in_section = self.bytes_from(start).len() as u64;
        start + sized.map(|symbol| symbol.size).max().unwrap_or(in_section).min(in_section)
    }

    pub fn is_executable(&self, address: u64) -> bool {
        self.section_at(address).is_some_and(|section| section.executable)
    }

    /// Whether a branch to `address` goes to a symbol that the file leaves undefined.
    pub fn is_undefined(&self, address: u64) -> bool {
        // A linker resolves a missing weak symbol to 0.
        if self.relocatable { UNDEFINED.contains(&address) } else { address == 0 }
    }

    /// The stored pointers whose sites lie in `sites`.
    pub fn pointers_in(&self, sites: Range<u64>) -> &[Pointer] {
        let before = |site| self.pointers.partition_point(|pointer| pointer.site < site);
        &self.pointers[before(sites.start)..before(sites.end.max(sites.start))]
    }

    /// The pointer that is stored at `site`.
    pub fn pointer_at(&self, site: u64) -> Option<&Pointer> {
        self.pointers_in(site..site.saturating_add(1)).first().filter(|_| site != 0)
    }

    /// The symbols at `address`, starting with the one that findings should show.
    pub fn symbols_at(&self, address: u64) -> impl Iterator<Item = &Symbol<'a>> {
        const MOST_ALIASES: usize = 64;
        let first = self.symbols.partition_point(|symbol| symbol.address < address);
        self.symbols[first..].iter().take(MOST_ALIASES).take_while(move |symbol| symbol.address == address)
    }

    /// Whether `address` lies in the file's data, the part that starts as zeros included.
    pub fn is_data(&self, address: u64) -> bool {
        self.zeroed.contains(&address) || self.section_at(address).is_some_and(|section| !section.executable)
    }

    /// The symbol whose address the loader puts into `slot`.
    pub fn symbol_in_slot(&self, slot: u64) -> Option<&'a [u8]> {
        match self.slots.get(&slot)? {
            Slot::Symbol(name) => Some(name),
            Slot::TlsIndex | Slot::TlsDescriptor => None,
        }
    }

    /// In an object, the name of the undefined symbol that is taken to be at `address`.
    pub fn undefined_name(&self, address: u64) -> Option<&'a [u8]> {
        let position = address.checked_sub(UNDEFINED.start)? / UNDEFINED_SPACING;
        self.imports.get(usize::try_from(position).ok()?).copied().filter(|_| self.relocatable)
    }

    /// Records `symbol`, which is defined at `address`.
    pub(super) fn define(&mut self, symbol: &Sym64<LE>, name: &'a [u8], address: u64) {
        let kind = match symbol.st_type() {
            elf::STT_FUNC | elf::STT_GNU_IFUNC => SymbolKind::Function,
            elf::STT_NOTYPE if !name.is_empty() => SymbolKind::Untyped,
            elf::STT_OBJECT => SymbolKind::Data,
            _ => return,
        };
        let bound = symbol.st_bind() != elf::STB_LOCAL;
        let exported = bound && matches!(symbol.st_visibility(), elf::STV_DEFAULT | elf::STV_PROTECTED);
        let global = exported || (bound && self.relocatable) || symbol.st_type() == elf::STT_GNU_IFUNC;
        self.symbols.push(Symbol { name, address, size: symbol.st_size(LE), kind, global, exported });
    }
}

impl Symbol<'_> {
    pub fn extent(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

impl<'a> Section<'a> {
    pub(super) fn read(
        sections: &Sections<'a>,
        header: &SectionHeader64<LE>,
        file: &'a [u8],
        address: u64,
    ) -> Result<Self, Problem> {
        let name = String::from_utf8_lossy(sections.section_name(LE, header)?);
        let bytes = header.data(LE, file)?;
        // The margin keeps every later sum of an address and an instruction's length in range.
        if address.checked_add(bytes.len() as u64 + 4096).is_none() {
            return Err(Problem::corrupt("a section lies beyond the address space"));
        }
        let bytes = match header.compression(LE, file)? {
            Some(_) if has_flag(header, elf::SHF_ALLOC) => {
                return Err(Problem::corrupt("a loaded section is compressed"));
            }
            Some((compression, ..)) => Cow::Owned(unpack(compression, bytes)),
            None => Cow::Borrowed(bytes),
        };
        let [executable, writable] = [elf::SHF_EXECINSTR, elf::SHF_WRITE].map(|flag| has_flag(header, flag));
        Ok(Self { name, address, bytes, executable, writable })
    }

    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }

    pub fn is_descriptive(&self) -> bool {
        DESCRIPTIVE.iter().any(|name| self.name.starts_with(name))
    }
}

pub(super) fn has_flag(section: &SectionHeader64<LE>, flag: elf::SectionFlags) -> bool {
    section.sh_flags(LE).0 & flag.0 != 0
}

pub(super) fn is_debug(sections: &Sections, section: &SectionHeader64<LE>) -> bool {
    sections.section_name(LE, section).is_ok_and(is_needed_for_lines)
}

/// Whether finding a line may need the section `name`.
fn is_needed_for_lines(name: &[u8]) -> bool {
    let parts =
        ["abbrev", "addr", "aranges", "info", "line", "line_str", "ranges", "rnglists", "str", "str_offsets"];
    name.strip_prefix(b".debug_").is_some_and(|part| parts.iter().any(|known| known.as_bytes() == part))
}

/// The contents of a compressed section. The result is empty if the section is damaged.
fn unpack(header: &CompressionHeader64<LE>, section: &[u8]) -> Vec<u8> {
    const BEST_RATIO: usize = 64;
    let stream = section.get(size_of_val(header)..).unwrap_or_default();
    let format = if header.ch_type.get(LE) == elf::ELFCOMPRESS_ZSTD { Format::Zstd } else { Format::Zlib };
    format.unpack(stream, stream.len().saturating_mul(BEST_RATIO)).unwrap_or_default()
}

/// The sections of an ELF file that has been loaded before, or of its debug file.
pub(super) fn sections_of(file: &[u8]) -> Result<Sections<'_>, Problem> {
    Ok(Header::parse(file)?.sections(LE, file)?)
}
