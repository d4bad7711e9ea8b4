//! Turns an object that a compiler made from plain C back into assembly, in which code may grow.
//!
//! This is sound only because such an object has nothing but instructions in its code sections, and every reference to
//! code is a branch, a `%rip`-relative address or a relocation. Each of those gets a label. Whatever does not fit that
//! pattern is [`Unsupported`].

mod frames;
mod statements;
mod symbols;

use object::{Object, ObjectSection, SectionFlags, SectionKind, elf};

use crate::text::spelling::byte_directive;
use statements::{Reader, Statement};
use symbols::{Marks, declarations};

/// Why an object cannot be turned back into assembly.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unsupported {
    #[error(transparent)]
    Object(#[from] object::Error),
    #[error(transparent)]
    UnwindTable(#[from] gimli::Error),
    #[error("it has unwind information of an unusual kind")]
    Unwinding,
    #[error("it has a relocation of an unusual kind")]
    Relocation,
    #[error("it has a section or a symbol of an unusual kind")]
    Layout,
    #[error("it refers to bytes among its code that are no instruction")]
    NotCode,
}

/// An offset in a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Place {
    section: usize,
    offset: u64,
}

impl Place {
    fn label(self) -> String {
        format!(".L{}_{}", self.section, self.offset)
    }
}

/// The assembly for an object.
pub(super) fn disassemble(object: &[u8]) -> Result<String, Unsupported> {
    let file = object::File::parse(object)?;
    let mut reader = Reader::new(&file);
    let is_for_unwinding = |name: &str| {
        let is_for_handlers =
            name.starts_with(".gcc_except_table") || name.ends_with(frames::RUST_PERSONALITY);
        name == ".eh_frame" || is_for_handlers && frames::has_only_rust_handlers(&file)
    };
    let mut sections =
        Vec::from_iter(file.sections().filter(|section| {
            has_flag(section, elf::SHF_ALLOC) && !section.name().is_ok_and(is_for_unwinding)
        }));
    // Code comes first, since its references show where the jump tables in the data start.
    sections.sort_by_key(|section| section.kind() != SectionKind::Text);
    let mut contents = Vec::new();
    for section in &sections {
        let is_code = section.kind() == SectionKind::Text;
        contents.push(if is_code { reader.code(section)? } else { reader.pointers(section)? });
    }

    let mut marks = Marks::new(&file, &reader.referenced)?;
    let mut lines = declarations(&file)?;
    for (section, statements) in sections.iter().zip(contents) {
        lines.extend([header(section)?, format!(".balign {}", section.align().max(1))]);
        let place = |offset| Place { section: section.index().0, offset };
        let (bytes, mut offset) = (section.data()?, 0);
        while offset < section.size() {
            lines.extend(marks.take(place(offset)));
            let single = || {
                let byte = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset));
                Statement {
                    size: 1,
                    text: byte.map_or_else(|| ".zero 1".to_owned(), |&byte| byte_directive(&[byte])),
                }
            };
            let statement = statements.get(&offset).cloned().unwrap_or_else(single);
            lines.push(statement.text);
            offset += statement.size;
        }
        lines.extend(marks.take(place(offset)));
    }
    if !marks.all_taken() {
        return Err(Unsupported::NotCode);
    }
    lines.push(".section .note.GNU-stack,\"\",@progbits\n".to_owned());
    Ok(lines.join("\n"))
}

fn has_flag(section: &object::Section, flag: elf::SectionFlags) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(flag))
}

/// The directive that opens a section. Constants are no longer marked for merging, which costs only a few bytes.
fn header(section: &object::Section) -> Result<String, Unsupported> {
    let has = |flag| has_flag(section, flag);
    if has(elf::SHF_GROUP) || has(elf::SHF_TLS) {
        return Err(Unsupported::Layout);
    }
    let flags = if has(elf::SHF_EXECINSTR) {
        "ax"
    } else if has(elf::SHF_WRITE) {
        "aw"
    } else {
        "a"
    };
    // The assembler knows the type of each usual section, such as `.bss` or `.init_array`, by its name.
    Ok(format!(".section {},\"{flags}\"", section.name()?))
}
