//! Turns an object's unwind table back into the `.cfi_` directives that it was made from.

use std::collections::HashMap;

use gimli::{BaseAddresses, CallFrameInstruction, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

use super::{Place, Unsupported};

/// The directives, by the place where they stand.
#[derive(Default)]
pub(super) struct Frames {
    /// The directives that go before the labels of a place. They describe the instruction before it, or end a function.
    pub before_labels: HashMap<Place, Vec<String>>,
    /// The directives that go after the labels of a place. They start a function.
    pub after_labels: HashMap<Place, Vec<String>>,
}

impl Frames {
    fn add(&mut self, function: Place, place: Place, directive: String) {
        let lists = if place == function { &mut self.after_labels } else { &mut self.before_labels };
        lists.entry(place).or_default().push(directive);
    }
}

/// The name of the routine by which Rust unwinds.
pub(super) const RUST_PERSONALITY: &str = "rust_eh_personality";

/// Whether the object's exception handlers are Rust's. Those of `compiler_builtins` only trap if a panic should reach the
/// edge of a helper. None of its code can panic, so they are left out.
pub(super) fn has_only_rust_handlers(file: &object::File) -> bool {
    file.symbol_by_name(RUST_PERSONALITY).is_some()
}

pub(super) fn read(file: &object::File) -> Result<Frames, Unsupported> {
    let mut frames = Frames::default();
    let Some(section) = file.section_by_name(".eh_frame") else { return Ok(frames) };
    let (table, bases) =
        (EhFrame::new(section.data()?, LittleEndian), BaseAddresses::default().set_eh_frame(0));
    let relocations: HashMap<u64, _> = section.relocations().collect();
    let mut entries = table.entries(&bases);
    while let Some(entry) = entries.next()? {
        let CieOrFde::Fde(entry) = entry else { continue };
        let entry = entry.parse(EhFrame::cie_from_offset)?;
        let common = entry.cie();
        if common.personality().is_some() && !has_only_rust_handlers(file) || common.is_signal_trampoline() {
            return Err(Unsupported::Unwinding);
        }
        // The function's address is 8 bytes into its frame description entry (FDE), after the length and the pointer to
        // the common information entry (CIE).
        let relocation = relocations.get(&(entry.offset() as u64 + 8)).ok_or(Unsupported::Unwinding)?;
        let RelocationTarget::Symbol(symbol) = relocation.target() else {
            return Err(Unsupported::Unwinding);
        };
        let symbol = file.symbol_by_index(symbol)?;
        let start = Place {
            section: symbol.section_index().ok_or(Unsupported::Unwinding)?.0,
            offset: symbol.address().wrapping_add_signed(relocation.addend()),
        };
        frames.add(start, start, ".cfi_startproc".to_owned());

        let mut place = start;
        let mut instructions = entry.instructions(&table, &bases);
        while let Some(instruction) = instructions.next()? {
            let directive = match instruction {
                CallFrameInstruction::Nop => continue,
                CallFrameInstruction::AdvanceLoc { delta } => {
                    place.offset += u64::from(delta) * common.code_alignment_factor();
                    continue;
                }
                CallFrameInstruction::DefCfa { register, offset } => {
                    format!(".cfi_def_cfa {}, {offset}", register.0)
                }
                CallFrameInstruction::DefCfaRegister { register } => {
                    format!(".cfi_def_cfa_register {}", register.0)
                }
                CallFrameInstruction::DefCfaOffset { offset } => format!(".cfi_def_cfa_offset {offset}"),
                CallFrameInstruction::Offset { register, factored_offset } => {
                    let offset = factored_offset.cast_signed() * common.data_alignment_factor();
                    format!(".cfi_offset {}, {offset}", register.0)
                }
                CallFrameInstruction::Restore { register } => format!(".cfi_restore {}", register.0),
                CallFrameInstruction::RememberState => ".cfi_remember_state".to_owned(),
                CallFrameInstruction::RestoreState => ".cfi_restore_state".to_owned(),
                _ => return Err(Unsupported::Unwinding),
            };
            frames.add(start, place, directive);
        }
        frames.add(start, Place { offset: start.offset + entry.len(), ..start }, ".cfi_endproc".to_owned());
    }
    Ok(frames)
}
