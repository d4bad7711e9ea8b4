//! Decides why an instruction takes an address in an executable section: to read data there, or possibly to branch
//! there.
//!
//! The register that receives the address is followed along every path, also into callees. The address is that of data
//! if memory is accessed through it, and if it is never branched to, stored or passed to unknown code.

use std::collections::HashSet;

use iced_x86::{ConditionCode, Instruction, Mnemonic, Register};

use super::map::{Hints, Map, Mark, Use};
use crate::decode::{Decoded, Effect, Flow, Places, decode, places};

/// How many instructions are followed for one address.
const REACH: usize = 4096;

const ARGUMENTS: [Register; 6] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9];

/// What the paths do with an address.
#[derive(Default)]
struct Uses {
    accessed: bool,
    /// It is branched to, stored outside the stack, or passed to unknown code.
    escapes: bool,
    compared: bool,
    /// It goes where it is not followed, such as to the stack or back to a caller.
    lost: bool,
}

impl Map<'_> {
    /// Marks `address`, which `instruction` takes, as data that is read or as a possible branch target. An address that
    /// is only compared with others, such as the end of a table, is neither.
    pub(super) fn weigh_reference(&mut self, instruction: &Instruction, address: u64) {
        let is_open = |mark: Mark| matches!(mark.usage, Use::Unknown | Use::Fill) && !mark.has(Hints::ENTRY);
        if !self.mark(address).is_some_and(is_open) && !self.is_presumed_code(address) {
            return;
        }
        let uses = match instruction.register(0).filter(|_| !self.starts_table_of_jumps(address)) {
            Some(register) => self.follow(instruction.next_ip(), places(register)),
            None => Uses { escapes: true, ..Uses::default() },
        };
        if uses.accessed {
            self.hint_read(address, Hints::READ);
        }
        if uses.escapes || (!uses.accessed && (uses.lost || !uses.compared)) {
            self.hint_taken(address);
        }
    }

    /// Whether two slots of a table of jumps lie at `address`: each is a jump or a trap, padded to 16, 32 or 64 bytes with `int3`.
    /// Following its address could mislead. A large function keeps that in a register for long, and a path that goes on
    /// after a call which never returns may read memory through the same register.
    fn starts_table_of_jumps(&self, address: u64) -> bool {
        let is_slot = |start: u64, size: u64| {
            let slot = decode(self.image, start).into_iter().take_while(|it| it.ip() < start + size);
            let mut rest = slot.skip_while(|it| it.flow() == Flow::Next).peekable();
            rest.next().is_some_and(|exit| matches!(exit.flow(), Flow::Jump | Flow::Stop))
                && rest.peek().is_some()
                && rest.all(|fill| fill.mnemonic() == Mnemonic::Int3)
        };
        [16, 32, 64]
            .into_iter()
            .any(|size| address.is_multiple_of(16) && is_slot(address, size) && is_slot(address + size, size))
    }

    /// Whether `call` only passes the address of the data behind it: its target pops the return address, reads
    /// through it, and does nothing else with it.
    pub(super) fn calls_over_data(&mut self, call: &Instruction) -> bool {
        const LONGEST_DATA: u64 = 4096;
        const LONGEST_PROLOGUE: usize = 16;
        let is_ahead = |target: &u64| (1..=LONGEST_DATA).contains(&target.wrapping_sub(call.next_ip()));
        let Some(target) = call.target().filter(is_ahead) else { return false };
        let mut depth = 0;
        let runs_straight_on =
            |it: &Instruction| it.flow() == Flow::Next && it.register(0) != Some(Register::RSP);
        let pop =
            decode(self.image, target).into_iter().take(LONGEST_PROLOGUE).take_while(runs_straight_on).find(
                |it| {
                    depth -= it.stack_pointer_increment();
                    depth < 0
                },
            );
        let Some((pop, register)) = pop.and_then(|pop| Some((pop, pop.register(0)?))) else { return false };
        let uses = self.follow(pop.next_ip(), places(register));
        uses.accessed && !uses.escapes && !uses.lost
    }

    /// Finds out how the code from `start` on uses the address that is in the registers `holders`.
    fn follow(&mut self, start: u64, holders: Places) -> Uses {
        let (mut uses, mut seen) = (Uses::default(), HashSet::new());
        let arguments = all_of(&ARGUMENTS);
        // Each pending path has its start, the registers that hold the address, and those of them that are argument
        // registers written since the last call.
        let mut pending = vec![(start, holders, holders & arguments)];
        let mut steps = 0;
        while let Some((start, mut holders, mut fresh)) = pending.pop() {
            if !seen.insert((start, holders, fresh)) {
                continue;
            }
            for instruction in decode(self.image, start) {
                if holders.is_empty() || uses.escapes {
                    break;
                }
                if steps == REACH || self.reference_budget == 0 {
                    return Uses { lost: true, ..uses };
                }
                (steps, self.reference_budget) = (steps + 1, self.reference_budget - 1);
                let effect = self.effects.of(&instruction);
                let after = uses.apply(&instruction, effect, holders);
                fresh = (fresh | effect.writes & arguments) & after;
                holders = after;
                let flow = instruction.flow();
                let is_code =
                    |&target: &u64| self.mark(target).is_some_and(|mark| mark.usage != Use::Boundary);
                match instruction.target().filter(is_code) {
                    Some(target) => pending.push((target, holders, fresh)),
                    None if flow == Flow::Return => uses.lost |= holders.intersects(places(Register::RAX)),
                    None if flow == Flow::IndirectJump => uses.lost = true,
                    None => uses.escapes |= (flow.is_call() || flow == Flow::Jump) && !fresh.is_empty(),
                }
                if flow.is_call() {
                    (holders, fresh) = (holders & !all_of(&[Register::RAX, Register::RDX]), Places::empty());
                }
                if flow == Flow::Conditional {
                    pending.push((instruction.next_ip(), holders, fresh));
                }
                if !flow.continues() || flow == Flow::Conditional || instruction.is_trap() {
                    break;
                }
            }
        }
        uses
    }
}

fn all_of(registers: &[Register]) -> Places {
    registers.iter().copied().map(places).collect()
}

impl Uses {
    /// Notes what `it` does with the address in `holders`, and gives the registers that hold it afterwards.
    fn apply(&mut self, it: &Instruction, effect: &Effect, holders: Places) -> Places {
        let holds =
            |operand| it.register(operand).is_some_and(|register| holders.intersects(places(register)));
        let written = effect.writes & Places::GENERAL;
        if effect.address.intersects(holders) {
            self.accessed = true;
            return holders & !written;
        }
        if !effect.reads.intersects(holders) {
            return holders & !effect.replaces;
        }
        match it.mnemonic() {
            Mnemonic::Call | Mnemonic::Jmp => self.escapes |= holds(0),
            Mnemonic::Cmp | Mnemonic::Test => self.compared = true,
            // A store to the stack is only a spill, except at the top of the stack, from where a retpoline takes its
            // target.
            _ if effect.stores => {
                let is_spill = it.mnemonic() == Mnemonic::Push
                    || it.memory_base() == Register::RBP
                    || (it.memory_base() == Register::RSP && it.memory_displacement64() != 0);
                *if is_spill { &mut self.lost } else { &mut self.escapes } = true;
            }
            // After memory was read through the address, adding it to another register is how a jump table's entry
            // becomes a target. The sum is no longer the table's address.
            Mnemonic::Add if self.accessed && it.register(1).is_some() => return holders & !written,
            Mnemonic::Lea if self.accessed && it.memory_index() != Register::None => {
                return holders & !written;
            }
            Mnemonic::Xchg if holds(0) != holds(1) => return holders ^ written,
            Mnemonic::Mov | Mnemonic::Lea | Mnemonic::Add | Mnemonic::Xchg => return holders | written,
            _ if it.condition_code() != ConditionCode::None => return holders | written,
            Mnemonic::Sub | Mnemonic::Inc | Mnemonic::Dec if holds(0) => {}
            _ => {
                self.lost = true;
                return holders & !written;
            }
        }
        holders
    }
}
