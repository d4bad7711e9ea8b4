//! How one instruction copies a 64-bit value from place to place, or adds to it.

use iced_x86::{ConditionCode, Instruction, Mnemonic, OpKind, Register};

use crate::decode::{Decoded, Effect, Flow, places};
use crate::program::targets::machine::keeps_operand;

/// A place that holds a 64-bit value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Register(Register),
    /// The word at this offset from the present value of `%rsp` or `%rbp`.
    Slot(Register, i64),
    /// The word at this fixed address. For an array, it stands for every element.
    Variable(u64),
}

pub(super) const TOP_OF_STACK: Place = Place::Slot(Register::RSP, 0);

impl Place {
    /// The place that a register is, if it can hold an address of code.
    pub fn register(register: Register) -> Option<Self> {
        (register.is_gpr64() && register != Register::RSP || register.is_xmm())
            .then_some(Self::Register(register))
    }

    /// The place that operand `number` of `it` is. `variable` is the address of its memory operand, if that is fixed.
    pub fn operand(it: &Instruction, number: u32, variable: Option<u64>) -> Option<Self> {
        match it.op_kind(number) {
            OpKind::Register => Self::register(it.op_register(number)),
            OpKind::Memory if it.memory_size().size() == 8 => {
                variable.map(Self::Variable).or_else(|| slot(it))
            }
            _ => None,
        }
    }

    /// Whether the calling convention makes a callee preserve it.
    pub fn survives_calls(self) -> bool {
        use Register::{R12, R13, R14, R15, RBP, RBX};
        matches!(self, Self::Slot(..) | Self::Register(RBX | RBP | R12 | R13 | R14 | R15))
    }

    /// The same place, as it is called once `base` has grown by `bytes`.
    pub fn shifted(self, base: Register, bytes: i64) -> Self {
        match self {
            Self::Slot(own, offset) if own == base => Self::Slot(own, offset.wrapping_sub(bytes)),
            _ => self,
        }
    }
}

fn slot(it: &Instruction) -> Option<Place> {
    let is_slot =
        matches!(it.memory_base(), Register::RSP | Register::RBP) && it.memory_index() == Register::None;
    is_slot.then(|| Place::Slot(it.memory_base(), it.memory_displacement64().cast_signed()))
}

/// A copy or an addition. `from` is named as before the instruction, and `to` as after it.
#[derive(Clone, Copy, Default)]
pub(super) struct Move {
    pub to: Option<Place>,
    pub from: [Option<Place>; 2],
    pub is_sum: bool,
}

impl Move {
    /// `earlier` gives the instruction that always runs just before `it`, if there is one.
    pub fn of<'a>(
        it: &Instruction,
        variable: Option<u64>,
        earlier: impl Fn() -> Option<&'a Instruction>,
    ) -> Self {
        use Mnemonic::*;
        let operand = |number: u32| Place::operand(it, number, variable).filter(|_| number < it.op_count());
        let copy = |to, from| Self { to, from: [from, None], is_sum: false };
        let with_both = |is_sum| Self { to: operand(0), from: [operand(0), operand(1)], is_sum };
        let is_wide = it.register(0).is_none_or(Register::is_gpr64);
        match it.mnemonic() {
            _ if it.flow() != Flow::Next || keeps_operand(it) => Self::default(),
            Mov | Movq | Vmovq => copy(operand(0), operand(1)),
            Push => copy(Some(TOP_OF_STACK), operand(0)),
            Pop => copy(operand(0), Some(TOP_OF_STACK)),
            Add | Adc | Sub | Sbb | Inc | Dec
                if is_wide && (it.register(0).is_none() || it.register(0) != it.register(1)) =>
            {
                with_both(true)
            }
            // An address on the stack is not one of the file's code.
            Lea if is_wide && !it.is_ip_rel_memory_operand() && it.memory_base() != Register::RSP => Self {
                to: operand(0),
                from: [it.memory_base(), it.memory_index()].map(Place::register),
                is_sum: it.memory_index() != Register::None || it.memory_displacement64() != 0,
            },
            // Clang loads a target into %r11, and masks it there with a state from another register.
            Or if it.register(0) == Some(Register::R11) && earlier().is_some_and(loads_r11) => {
                copy(operand(0), operand(0))
            }
            // Masking combines a value with a state in %r11, and leaves the value unchanged on the right path.
            Or if it.register(0) == Some(Register::R11) => copy(operand(0), operand(1)),
            Or if it.register(1) == Some(Register::R11) => copy(operand(0), operand(0)),
            _ if it.condition_code() != ConditionCode::None && it.op_count() == 2 => with_both(false),
            _ => Self::default(),
        }
    }
}

/// Whether `it` loads `%r11` through a pointer. The state of masking never comes from there.
fn loads_r11(it: &Instruction) -> bool {
    (it.mnemonic(), it.register(0)) == (Mnemonic::Mov, Some(Register::R11))
        && it.memory_base().is_gpr64()
        && it.memory_base() != Register::RSP
}

/// Which way a search goes through the code.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

/// Where the value in `place` is on the other side of `it`, which is no call. It is nowhere if `it` overwrites it.
pub(super) fn across(it: &Instruction, effect: &Effect, place: Place, direction: Direction) -> Option<Place> {
    if it.mnemonic() == Mnemonic::Xchg {
        let [one, other] = [0, 1].map(|number| Place::operand(it, number, None));
        if let Some(swapped) = (one == Some(place)).then_some(other).or((other == Some(place)).then_some(one))
        {
            return swapped;
        }
    }
    let (base, offset) = match place {
        _ if keeps_operand(it) => return Some(place),
        Place::Register(register) => return (!effect.writes.intersects(places(register))).then_some(place),
        Place::Slot(base, offset) => (base, offset),
        Place::Variable(_) => return None,
    };
    let sets_frame = (it.mnemonic(), it.register(0), it.register(1))
        == (Mnemonic::Mov, Some(Register::RBP), Some(Register::RSP));
    if sets_frame && base == Register::RBP && direction == Direction::Backward {
        return Some(Place::Slot(Register::RSP, offset));
    }
    let growth = growth(it, effect, base)?;
    let (before, after) = match direction {
        Direction::Forward => (offset, offset.wrapping_sub(growth)),
        Direction::Backward => (offset.wrapping_add(growth), offset),
    };
    let is_overwritten = match slot(it) {
        _ if it.mnemonic() == Mnemonic::Push => base == Register::RSP && after == 0,
        // Once the address of a slot is taken, other code may fill it.
        Some(named) if it.mnemonic() == Mnemonic::Lea => growth == 0 && named == place,
        Some(Place::Slot(named, start)) if named == base && effect.stores => {
            (-7..it.memory_size().size().max(1) as i64).contains(&before.wrapping_sub(start))
        }
        _ => place == TOP_OF_STACK && it.mnemonic() == Mnemonic::Mov && it.register(1) == Some(Register::RSP),
    };
    (!is_overwritten)
        .then_some(Place::Slot(base, if direction == Direction::Forward { after } else { before }))
}

/// How much `it` adds to the register `base`, if that is a constant.
fn growth(it: &Instruction, effect: &Effect, base: Register) -> Option<i64> {
    if !(effect.writes | effect.steps).intersects(places(base)) {
        return Some(0);
    }
    let constant = it.try_immediate(1).ok().map(u64::cast_signed);
    match (it.mnemonic(), slot(it)) {
        _ if base != Register::RSP => None,
        (Mnemonic::Add, _) => constant,
        (Mnemonic::Sub, _) => constant.map(i64::wrapping_neg),
        (Mnemonic::Lea, Some(Place::Slot(Register::RSP, bytes))) => Some(bytes),
        // Masking leaves the stack pointer unchanged on the right path.
        (Mnemonic::Or, _) => Some(0),
        _ if it.condition_code() != ConditionCode::None => Some(0),
        _ => Some(it.stack_pointer_increment().into()).filter(|&bytes| bytes != 0),
    }
}
