//! How instructions create suspect values, pass them on and leak them.

use iced_x86::{Mnemonic, Register};

use super::code::Code;
use super::homes::Home;
use crate::cfg::taint::string_counters;
use crate::program::effects::{Effects, GENERAL, Locations, NONE, RSP, general, generals, locations};
use crate::program::{Inst, InstId, Program};

/// With all ones in its registers, an address with a smaller displacement than this is never mapped.
const LARGEST_DISPLACEMENT: u64 = 1 << 15;

/// What may be true at a place in the code, on some path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Facts {
    /// The registers and flags that may depend on a load of a wrong path. `%rsp` is never among them.
    pub suspect: Locations,
    /// The registers that may still hold a floating-point or vector result of unhardened code. Most hold nothing that is
    /// needed, so each becomes suspect only once an instruction reads it. Until then it may pass calls and returns.
    pub unread_results: Locations,
    /// Whether this may be a wrong path: there has been a branch, a call or an entry since the last fence.
    pub speculative: bool,
    /// Whether `%rsp` may be unpoisoned on a wrong path.
    pub stack_is_stale: bool,
}

impl Facts {
    /// The facts as a function starts. Its caller may have left the result of an earlier call in a register.
    pub fn on_entry(stack_is_stale: bool) -> Self {
        let unread_results = locations(Register::ZMM0) | locations(Register::XMM1) | Locations::X87;
        Self { suspect: NONE, unread_results, speculative: true, stack_is_stale }
    }

    /// The facts after a call whose callee gives the state back in `home`. If that is the stack pointer, the callee may
    /// be unhardened, or end in a tail call to code that is.
    pub fn after_call(home: Home) -> Self {
        let suspect = if home == Home::Stack { generals(&[Register::RAX, Register::RDX]) } else { NONE };
        Self { suspect, ..Self::on_entry(home == Home::Register) }
    }

    /// Makes each unread result suspect that an instruction reads, and forgets those that it overwrites.
    pub fn read_results(&mut self, effects: &Effects) {
        self.suspect |= self.unread_results & (effects.reads | effects.writes & Locations::X87);
        self.unread_results &= !(effects.reads | effects.kills);
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            suspect: self.suspect | other.suspect,
            unread_results: self.unread_results | other.unread_results,
            speculative: self.speculative || other.speculative,
            stack_is_stale: self.stack_is_stale || other.stack_is_stale,
        }
    }

    /// Whether an instruction loads a value that is suspect. `masked` has the registers that are all ones on a wrong path.
    pub fn loads_suspect(&self, program: &Program, index: InstId, masked: Locations) -> bool {
        let (inst, effects) = (&program.insts[index], &program.effects()[index]);
        let is_exempt = match load_address(program, index) {
            NONE => inst.names_constant,
            RSP => !self.stack_is_stale && !has_segment(inst),
            addresses => masked.contains(addresses) && has_maskable_address(program, index),
        };
        self.speculative && effects.loads && !is_exempt
    }

    /// The code that moves the state between two homes, if any is needed.
    pub fn move_state(&mut self, from: Home, to: Home) -> Option<Code> {
        match (from, to) {
            (Home::Register, Home::Stack) => {
                std::mem::take(&mut self.stack_is_stale).then_some(Code::IntoStack)
            }
            (Home::Stack, Home::Register) => Some(Code::OutOfStack),
            _ => None,
        }
    }

    /// Steps over an instruction that is not a branch.
    pub fn step(&mut self, program: &Program, index: InstId, masked: Locations) {
        let (inst, effects) = (&program.insts[index], &program.effects()[index]);
        if inst.is(Mnemonic::Lfence) {
            *self = Self::default();
        } else if inst.is(Mnemonic::Vzeroupper) {
            let uppers =
                (0..16).map(|number: u32| locations(Register::YMM0 + number) & Locations::VECTORS_HIGH);
            self.suspect &= !uppers.collect::<Locations>();
        } else {
            let exact = string_counters(inst) | RSP;
            let taints = self.loads_suspect(program, index, masked) || self.suspect.intersects(effects.reads);
            // An AVX instruction on 128 bits fills the rest of its destination with zeros.
            let is_narrow = inst.code.op0_register().is_xmm();
            let written =
                effects.writes & !exact & if is_narrow { !Locations::VECTORS_HIGH } else { Locations::all() };
            self.suspect = self.suspect & !(effects.kills & !exact) | if taints { written } else { NONE };
            self.stack_is_stale |= self.speculative && replaces_stack_pointer(program, index);
        }
    }
}

/// The registers whose values an instruction could leak, other than through a conditional branch.
pub(super) fn transmitted(program: &Program, index: InstId) -> Locations {
    let (inst, effects) = (&program.insts[index], &program.effects()[index]);
    let leaks_operands = inst.flow.is_indirect()
        || inst.is(Mnemonic::Div)
        || inst.is(Mnemonic::Idiv)
        || replaces_stack_pointer(program, index);
    let count = if inst.repeats() { general(Register::RCX) } else { NONE };
    (effects.addresses | count | if leaks_operands { effects.reads } else { NONE }) & !RSP
}

/// Whether an instruction leaks what it loads, before any mask could reach that value.
pub(super) fn transmits_its_load(program: &Program, index: InstId) -> bool {
    let inst = &program.insts[index];
    inst.flow.is_indirect() && !inst.tls.member
        || inst.is(Mnemonic::Div)
        || inst.is(Mnemonic::Idiv)
        || replaces_stack_pointer(program, index) && !inst.is(Mnemonic::Leave)
}

/// Whether an instruction writes `%rsp` in a way that may lose its poison.
pub(super) fn replaces_stack_pointer(program: &Program, index: InstId) -> bool {
    let inst = &program.insts[index];
    let aligns =
        inst.is(Mnemonic::And) && inst.code.try_immediate(1).is_ok_and(|bits| bits.cast_signed() < 0);
    program.effects()[index].writes.intersects(RSP) && !inst.steps_stack() && !aligns
}

/// The registers that form the address of an instruction's load. A call's push is no load.
pub(super) fn load_address(program: &Program, index: InstId) -> Locations {
    let (inst, code) = (&program.insts[index], &program.insts[index].code);
    if inst.flow.is_call() {
        locations(code.memory_base()) | locations(code.memory_index())
    } else {
        program.effects()[index].addresses
    }
}

/// Whether masking the registers of an instruction's address makes that address one that is never mapped.
pub(super) fn has_maskable_address(program: &Program, index: InstId) -> bool {
    let (inst, addresses) = (&program.insts[index], load_address(program, index));
    let (base, scaled) = (inst.code.memory_base(), inst.code.memory_index());
    let is_whole = |register: Register| register == Register::None || register.is_gpr64();
    inst.has_memory_operand()
        && addresses != NONE
        && addresses == (locations(base) | locations(scaled)) & GENERAL & !RSP
        && is_whole(base)
        && is_whole(scaled)
        && !inst.relocated
        && !has_segment(inst)
        && inst.code.memory_displacement64().cast_signed().unsigned_abs() < LARGEST_DISPLACEMENT
}

fn has_segment(inst: &Inst) -> bool {
    matches!(inst.code.segment_prefix(), Register::FS | Register::GS)
}
