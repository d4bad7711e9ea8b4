//! Accesses that may fault, and the table in which the driver's signal handler finds where to go on.

use super::{Generator, Place};

impl Generator {
    pub(super) fn faulting_access(&mut self) {
        let ([pointer, value], [access, resume, over]) = (self.temporaries(), self.labels());
        let variable = self.variable(&format!(".quad {}, 0", self.memory()));
        // About half of the accesses go through a null pointer.
        self.load_address(&variable, pointer);
        emit!(self, "movzbl {}, {}; and $1, {}", value.byte(), value.long(), value.long());
        emit!(self, "mov ({pointer},{value},8), {pointer}");
        match self.number(0..4) {
            0 => emit!(self, "jmp {over}; .p2align 3; {over}:"),
            1 => emit!(self, "j{} {over}; inc {value}; {over}:", self.condition()),
            _ => {}
        }
        emit!(self, "{access}:; {} ({pointer}), {value}", self.pick(&["mov", "add", "xor"]));
        emit!(self, ".pushsection faults, \"a\"; .long {access} - ., {resume} - .; .popsection");
        self.forget(&[pointer]);
        if self.chance(0.6) {
            self.block();
        }
        if self.place.repeated || self.chance(0.6) {
            return emit!(self, "{resume}:");
        }
        let back = self.label();
        let lines = self.apart(Place { cold: true, unwound: false, ..self.place }, |generator| {
            emit!(generator, "{resume}:");
            generator.block();
            emit!(generator, "jmp {back}");
        });
        self.after_function.extend(lines);
        emit!(self, "{back}:");
    }
}
