//! Writes an object's symbols as declarations and labels.

use std::collections::{BTreeSet, HashMap};

use object::{Object, ObjectSymbol, SectionIndex, SymbolKind, SymbolScope, elf};

use super::frames::{self, Frames};
use super::{Place, Unsupported};

/// The lines that stand between statements: labels, sizes and unwind information.
pub(super) struct Marks {
    frames: Frames,
    sizes: HashMap<Place, Vec<String>>,
    labels: HashMap<Place, Vec<String>>,
}

impl Marks {
    pub fn new(file: &object::File, referenced: &BTreeSet<Place>) -> Result<Self, Unsupported> {
        let mut marks = Self { frames: frames::read(file)?, sizes: HashMap::new(), labels: HashMap::new() };
        for symbol in file.symbols().filter(is_kept) {
            let Some(SectionIndex(section)) = symbol.section_index() else { continue };
            let (name, start) = (symbol.name()?, symbol.address());
            marks.labels.entry(Place { section, offset: start }).or_default().push(format!("{name}:"));
            if symbol.size() > 0 {
                let end = Place { section, offset: start + symbol.size() };
                marks.sizes.entry(end).or_default().push(format!(".size {name}, . - {name}"));
            }
        }
        for &place in referenced {
            marks.labels.entry(place).or_default().push(format!("{}:", place.label()));
        }
        Ok(marks)
    }

    /// The four lists, in the order in which their lines must be written at one place.
    fn lists(&mut self) -> [&mut HashMap<Place, Vec<String>>; 4] {
        [&mut self.frames.before_labels, &mut self.sizes, &mut self.labels, &mut self.frames.after_labels]
    }

    pub fn take(&mut self, place: Place) -> Vec<String> {
        self.lists().into_iter().filter_map(|list| list.remove(&place)).flatten().collect()
    }

    /// Whether every line has been written. One that is left belongs to a place in the middle of an instruction or a
    /// pointer.
    pub fn all_taken(&mut self) -> bool {
        self.lists().iter().all(|list| list.is_empty())
    }
}

/// Whether a symbol is written to the assembly. Global symbols are needed for linking, and the names of functions and
/// variables are kept for debuggers and profilers.
fn is_kept(symbol: &object::Symbol) -> bool {
    let is_for_handlers = symbol.name().is_ok_and(|name| name.ends_with(frames::RUST_PERSONALITY));
    !is_for_handlers
        && (symbol.is_global()
            || matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data) && symbol.size() > 0)
}

/// The binding, visibility and type of each symbol.
pub(super) fn declarations(file: &object::File) -> Result<Vec<String>, Unsupported> {
    let mut lines = Vec::new();
    for symbol in file.symbols().filter(is_kept) {
        let (name, raw) = (symbol.name()?, symbol.flags());
        let object::SymbolFlags::Elf { st_info, st_other } = raw else { return Err(Unsupported::Layout) };
        let kind = match st_info.st_type() {
            elf::STT_FUNC => Some("function"),
            elf::STT_OBJECT => Some("object"),
            elf::STT_NOTYPE => None,
            _ => return Err(Unsupported::Layout),
        };
        if symbol.is_common()
            || name.contains('@')
            || !symbol.is_undefined() && symbol.section_index().is_none()
        {
            return Err(Unsupported::Layout);
        }
        let binding = if symbol.is_weak() { ".weak" } else { ".globl" };
        lines.extend((symbol.scope() != SymbolScope::Compilation).then(|| format!("{binding} {name}")));
        lines.extend((st_other.visibility() == elf::STV_HIDDEN).then(|| format!(".hidden {name}")));
        lines.extend(kind.map(|kind| format!(".type {name}, @{kind}")));
    }
    Ok(lines)
}
