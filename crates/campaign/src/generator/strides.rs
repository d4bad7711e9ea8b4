//! Code that relies on the size of other code.

use super::{Generator, Register};

impl Generator {
    /// Four stubs of one size, and a branch to one of them by arithmetic.
    pub(super) fn stride(&mut self) {
        let ([base, index, value], [stubs, second, end]) = (self.temporaries(), self.labels());
        // Stubs return, jump to the end, or run on into each other as the steps of an unrolled loop do.
        let exit = self.pick(&["ret", "jmp", ""]);
        let size = if exit.is_empty() { 7 } else { self.pick(&[16, 32]) };
        emit!(self, "and $3, {}", index.long());
        if self.chance(0.2) {
            emit!(self, "imul {}(%rip), {index}", self.variable(&format!(".quad {second} - {stubs}")));
        } else {
            emit!(self, "imul ${size}, {index}, {index}");
        }
        let is_aligned = self.chance(0.2);
        if is_aligned {
            // The first stub's address has no bit in common with the offset, so `or` and `xor` add them.
            self.load_address(&stubs, base);
            emit!(self, "{} {index}, {base}", self.pick(&["or", "xor"]));
        } else if exit.is_empty() && self.chance(0.5) {
            emit!(self, "neg {index}");
            self.add_address(&end, base, index);
        } else {
            self.add_address(&stubs, base, index);
        }
        if exit == "ret" {
            emit!(self, "call *{base}; jmp {end}");
        } else {
            self.jump_through(base);
        }
        let (labelled, by_origin) = (self.chance(0.3), self.chance(0.3));
        for stub in 0..4 {
            match stub {
                0 if is_aligned => emit!(self, ".balign 128"),
                _ if exit.is_empty() => {}
                1.. if by_origin => emit!(self, ".org {stubs} + {}, 0xcc", stub * size),
                _ => emit!(self, ".balign {size}"),
            }
            match stub {
                0 => emit!(self, "{stubs}:"),
                1 => emit!(self, "{second}:"),
                _ if labelled => emit!(self, "{}:", self.label()),
                _ => {}
            }
            // With a 64-bit register, this has seven bytes.
            emit!(self, "xor {}, {value}", self.fixed_operand());
            match exit {
                "ret" => emit!(self, "bswap {value}; ret"),
                "jmp" => emit!(self, "bswap {value}; jmp {end}"),
                _ => {}
            }
        }
        emit!(self, "{end}:");
        self.forget(&[base, index]);
        self.define_flags();
    }

    /// Puts the address of `label` plus `offset` into `base`. Some of the forms hide the addition in a subroutine or on
    /// the stack, to test that the hardener still finds it.
    fn add_address(&mut self, label: &str, base: Register, offset: Register) {
        if self.chance(0.3) {
            let pointer = self.symbol("v");
            emit!(
                self,
                ".pushsection .data; {pointer}:; .quad {label}; .popsection; mov {pointer}(%rip), {base}"
            );
        } else {
            self.load_address(label, base);
        }
        match self.number(0..5) {
            0 => emit!(self, "call {}", self.subroutine(|it| emit!(it, "add {offset}, {base}; ret"))),
            1 => emit!(self, "push {base}; add {offset}, (%rsp); pop {base}"),
            2 => emit!(self, "lea ({base},{offset}), {base}"),
            _ => emit!(self, "add {offset}, {base}"),
        }
    }

    pub(super) fn fixed_distance(&mut self) {
        let ([target, value], [from, to]) = (self.temporaries(), self.labels());
        let condition = self.condition();
        // Each form branches over the first of two instructions, which are seven bytes long.
        match self.number(0..8) {
            0 | 1 => return self.narrow_jump_table(),
            2 => emit!(self, "j{condition} .+9"),
            3 => emit!(self, "j{condition} {from}+7"),
            4 => emit!(self, ".byte 0x74, {to} - {from}"),
            5 => emit!(self, "lea {from}+7(%rip), {target}; jmp *{target}"),
            6 => emit!(self, "lea {from}(%rip), {target}; lea 7({target}), {target}; jmp *{target}"),
            // The assembler cannot give a symbol a second value while the first still waits for a later label.
            _ if self.place.repeated => emit!(self, "j{condition} {from}+7"),
            _ => {
                let alias = self.symbol("a");
                emit!(self, ".set {alias}, {from} + 7; j{condition} {alias}");
            }
        }
        emit!(
            self,
            "{from}:; add {}, {value}; {to}:; xor {}, {value}",
            self.fixed_operand(),
            self.fixed_operand()
        );
        self.forget(&[target]);
    }
}
