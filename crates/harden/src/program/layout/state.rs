//! The abstract state of a [walk](super::walk): which registers and words of memory hold the address of code that the
//! walk follows.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use crate::program::effects::{Locations, registers};
use crate::program::{Inst, InstId, Program};

/// The number of words of memory that are remembered.
const MOST_SLOTS: usize = 16;
/// When a stack pointer gets an unknown value, it is given a new offset that is this far from the others, so that their
/// slots do not overlap.
const FRAME_DISTANCE: i64 = 1 << 32;
/// Variables and stack slots share one range of numbers. Those of variables start here, above all those of the stack.
const VARIABLES: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Unknown,
    /// An address on the stack, or that of a variable of this file.
    Place(i64),
    /// The address of data that holds the address that is followed.
    Pointer,
    /// The address that is followed.
    Code,
    /// That address plus a constant or a scaled index.
    Stride,
    /// That address with some of its bits changed, as by `or`, `xor` or a write to its low byte. `setjmp` hides addresses
    /// in this way, so it relies on the code's layout only if a branch goes to it.
    Altered,
}

impl Value {
    pub fn is_followed(self) -> bool {
        !matches!(self, Self::Unknown | Self::Place(_))
    }
}

#[derive(Clone)]
pub(super) struct State {
    registers: [Value; 16],
    slots: Vec<(i64, Value)>,
    /// The instruction whose address is followed, if that is known.
    pub subject: Option<InstId>,
}

impl State {
    /// The state in which nothing is known, except that `%rsp` and `%rbp` point into the stack.
    pub fn new() -> Self {
        let mut state = Self { registers: [Value::Unknown; 16], slots: Vec::new(), subject: None };
        state.set(Register::RSP, Value::Place(0));
        state.set(Register::RBP, Value::Place(-FRAME_DISTANCE));
        state
    }

    /// The state at the start of a callee, for following its return address.
    pub fn after_call() -> Self {
        Self { slots: vec![(0, Value::Code)], ..Self::new() }
    }

    /// The state in which the followed address is in each register of `set`, which has one bit for each.
    pub fn holding(set: u16) -> Self {
        let mut state = Self::new();
        registers(Locations::from_bits_retain(set.into()))
            .for_each(|register| state.set(register, Value::Code));
        state
    }

    /// The state just after the instruction `code` has written `value` to its first operand, or pushed it.
    pub fn written(code: &Instruction, value: Value) -> Self {
        let mut state = Self::new();
        if code.mnemonic() == Mnemonic::Push {
            state.store(Value::Place(0), value);
        } else {
            state.write(code, 0, value);
        }
        state
    }

    pub fn get(&self, register: Register) -> Value {
        if register.is_gpr64() || register.is_gpr32() {
            self.registers[register.number()]
        } else {
            Value::Unknown
        }
    }

    pub fn set(&mut self, register: Register, value: Value) {
        if register.is_gpr() {
            let whole = register.size() >= 4;
            self.registers[register.full_register().number()] = if whole { value } else { Value::Unknown };
        }
    }

    /// The abstract value of the address that the memory operand of `code` refers to.
    pub fn address(&self, code: &Instruction) -> Value {
        let is_variable = code.memory_displacement64() / VARIABLES == 1;
        match (self.get(code.memory_base()), code.memory_index()) {
            (Value::Place(offset), Register::None) => {
                Value::Place(offset.wrapping_add(code.memory_displacement64().cast_signed()))
            }
            (Value::Unknown, Register::None) if code.memory_base() == Register::None && is_variable => {
                Value::Place(code.memory_displacement64().cast_signed())
            }
            (base, _) if base.is_followed() => base,
            (_, index) => Some(self.get(index)).filter(|index| index.is_followed()).unwrap_or(Value::Unknown),
        }
    }

    pub fn load(&self, address: Value) -> Value {
        match address {
            Value::Place(offset) => {
                self.slots.iter().find(|slot| slot.0 == offset).map_or(Value::Unknown, |slot| slot.1)
            }
            Value::Pointer => Value::Code,
            _ => Value::Unknown,
        }
    }

    pub fn store(&mut self, address: Value, value: Value) {
        let Value::Place(offset) = address else { return };
        self.slots.retain(|slot| slot.0 != offset);
        if value != Value::Unknown && self.slots.len() < MOST_SLOTS {
            self.slots.push((offset, value));
        }
    }

    pub fn read(&self, code: &Instruction, operand: u32) -> Value {
        match code.op_kind(operand) {
            _ if operand >= code.op_count() => Value::Unknown,
            OpKind::Register => self.get(code.op_register(operand)),
            OpKind::Memory => match self.address(code) {
                // A narrower load from the stack is of some variable, and not of an address.
                Value::Place(_) if operand > 0 && code.memory_size().size() < 8 => Value::Unknown,
                address => self.load(address),
            },
            _ => Value::Unknown,
        }
    }

    pub fn write(&mut self, code: &Instruction, operand: u32, value: Value) {
        match code.op_kind(operand) {
            OpKind::Register => self.set(code.op_register(operand), value),
            OpKind::Memory => self.store(self.address(code), value),
            _ => {}
        }
    }

    /// Moves the stack pointer, and returns what it was.
    pub fn move_stack(&mut self, bytes: i64) -> Value {
        let before = self.get(Register::RSP);
        if let Value::Place(offset) = before {
            self.set(Register::RSP, Value::Place(offset.wrapping_add(bytes)));
        }
        before
    }

    pub fn push(&mut self, value: Value) {
        self.move_stack(-8);
        self.store(self.get(Register::RSP), value);
    }

    pub fn pop(&mut self) -> Value {
        let top = self.move_stack(8);
        self.load(top)
    }

    pub fn registers_with(&self, test: impl Fn(Value) -> bool) -> u16 {
        self.registers.iter().rev().fold(0, |set, &value| set << 1 | u16::from(test(value)))
    }

    /// A bit set of where the followed address is: one bit for each register that holds it, and one for each word of
    /// memory that does. A walk visits a place again only if this gains a bit.
    pub fn summary(&self) -> u64 {
        let slots = self.slots.iter().filter(|slot| slot.1.is_followed()).count();
        u64::from(self.registers_with(Value::is_followed)) | ((1 << slots) - 1) << 16
    }

    pub fn forget(&mut self, forgotten: Value) {
        self.registers
            .iter_mut()
            .filter(|value| **value == forgotten)
            .for_each(|value| *value = Value::Unknown);
        self.slots.retain(|slot| slot.1 != forgotten);
    }

    /// If the instruction at `index` has made the stack pointer unknown, gives it a new offset, so that later pushes
    /// and pops can still be followed.
    pub fn keep_a_stack(&mut self, index: InstId) {
        if !matches!(self.get(Register::RSP), Value::Place(_)) {
            let frame = i64::try_from(usize::from(index) + 1).unwrap_or(1).wrapping_mul(FRAME_DISTANCE);
            self.set(Register::RSP, Value::Place(frame));
        }
    }
}

/// The instruction, with a memory operand that names a variable turned into a number that stands for that variable.
pub(super) fn with_variable_resolved(program: &Program, inst: &Inst) -> Instruction {
    let mut code = inst.code;
    if inst.relocated
        && (code.is_ip_rel_memory_operand()
            || code.memory_base() == Register::None && inst.has_memory_operand())
    {
        let (section, offset) = program
            .operand_address(inst)
            .map_or((0, inst.code.ip()), |(section, offset)| (usize::from(section), offset));
        code.set_memory_base(Register::None);
        code.set_memory_displacement64(VARIABLES | (section as u64) << 32 | offset);
    }
    code
}
