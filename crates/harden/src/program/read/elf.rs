//! What the probe keeps of an assembled object: its sections, symbols and relocations.

use object::SymbolKind;

use crate::compact::index_type;
use crate::text::{Emission, Source, StatementId};

index_type! {
    /// The index of a section in the assembled object.
    SectionId
}

/// A place in the object: the index of a section, and an offset.
pub(crate) type Address = (SectionId, u64);

#[derive(Clone, Copy)]
pub(in crate::program) struct Symbol {
    pub at: Address,
    pub kind: SymbolKind,
    /// Whether other files can name it.
    pub global: bool,
    /// What `.size` gives it, or zero.
    pub size: u64,
}

#[derive(Clone, Copy)]
pub(in crate::program) struct Relocation {
    pub offset: u64,
    pub kind: RelocationKind,
    /// Its symbol plus its addend, if the symbol is defined here.
    pub target: Option<(SectionId, i64)>,
    /// Whether the symbol may turn out to be another module's.
    pub replaceable: bool,
    /// Whether it leads to memory that never changes while the program runs.
    pub constant: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::program) enum RelocationKind {
    /// It begins a thread-local storage sequence, which ends with a call and which the linker may rewrite as a whole.
    TlsSequence,
    TlsDescriptor,
    TlsDescriptorCall,
    Other,
}

/// A section of the assembled object: an executable one, or `.note.gnu.property`.
pub(crate) struct Piece {
    pub index: SectionId,
    pub executable: bool,
    /// Whether its name is an identifier, so that the linker marks its ends with `__start_NAME` and `__stop_NAME`.
    pub has_bounds: bool,
    pub bytes: Vec<u8>,
    /// The relocations, sorted by offset.
    pub(super) relocations: Vec<Relocation>,
    /// The offset of each marked statement, and its index, in order.
    pub marks: Vec<(u64, StatementId)>,
}

impl Piece {
    pub(in crate::program) fn relocations_in(&self, start: u64, end: u64) -> &[Relocation] {
        let from = |offset| self.relocations.partition_point(|relocation| relocation.offset < offset);
        &self.relocations[from(start)..from(end)]
    }

    /// Where the marked statement at `position` among the marks ends.
    pub fn end_of(&self, position: usize) -> u64 {
        self.marks.get(position + 1).map_or(self.bytes.len() as u64, |next| next.0)
    }

    /// Whether the statement at `position` only repeats a byte that is commonly used to pad code: zero, `nop` or
    /// `int3`.
    pub(in crate::program) fn is_filler(&self, source: &Source, position: usize) -> bool {
        let (offset, statement) = self.marks[position];
        source.emission(statement) == Some(Emission::Data)
            && [".fill", ".skip", ".space", ".zero"].iter().any(|name| source.is(statement, name))
            && [0, 0x90, 0xcc]
                .iter()
                .any(|fill| self.slice(offset, self.end_of(position)).iter().all(|byte| byte == fill))
    }

    pub fn slice(&self, start: u64, end: u64) -> &[u8] {
        let index = |offset| usize::try_from(offset).unwrap_or(usize::MAX).min(self.bytes.len());
        &self.bytes[index(start)..index(end)]
    }
}
