//! Marks the instructions that control reaches from known entries.

use iced_x86::{Instruction, Mnemonic, Register};

use super::instruction::{Decoded, decode};
use super::map::{Map, Mark, Use, occupy};

impl Map<'_> {
    /// Marks all that is reached from `entry` by falling through, by direct jumps and by direct calls.
    pub fn descend(&mut self, entry: u64) {
        let mut pending = vec![entry];
        while let Some(address) = pending.pop() {
            if self.marks_from(address).first().is_some_and(|mark| mark.usage == Use::Unknown) {
                self.run(address, &mut pending);
            }
        }
    }

    fn run(&mut self, address: u64, pending: &mut Vec<u64>) {
        let Some((section, mut offset)) = self.image.locate(address) else { return };
        let bytes = &self.image.sections[section].bytes;
        // A call may never return, and then anything may follow it and its padding.
        let mut after_call = false;
        for instruction in decode(self.image, address) {
            let marks = &mut self.marks[section][offset..];
            let ends = marks[0].has(Mark::END | Mark::ACCESSED) || bytes[offset..].starts_with(&[0, 0]);
            if matches!(marks[0].usage, Use::Start | Use::Boundary) || (after_call && ends) {
                return;
            }
            if !occupy(marks, &instruction) {
                return self.faults.push(instruction.ip());
            }
            offset += instruction.len();
            pending.extend(instruction.target());
            self.note_references(&instruction);
            let flow = instruction.flow();
            if !flow.continues() || instruction.is_trap() {
                return;
            }
            after_call = flow.is_call() || (after_call && instruction.is_nop());
        }
    }

    fn note_references(&mut self, instruction: &Instruction) {
        let fixed = self.image.fixed;
        let absolute = (fixed || self.image.relocatable)
            && instruction.memory_displ_size() >= 4
            && instruction.segment_prefix() == Register::None;
        if let Some(address) = instruction.relative_address() {
            if instruction.mnemonic() == Mnemonic::Lea {
                self.hint(address, Mark::TAKEN);
            } else {
                let accessed =
                    self.marks_from(address).iter_mut().take(instruction.memory_size().size().max(1));
                accessed.for_each(|mark| mark.hints |= Mark::ACCESSED);
            }
        } else if absolute {
            self.hint(instruction.memory_displacement64(), Mark::TAKEN);
        }
        if let Some(constant) = instruction.moved_constant().filter(|_| fixed) {
            self.hint(constant, Mark::TAKEN);
        }
    }
}
