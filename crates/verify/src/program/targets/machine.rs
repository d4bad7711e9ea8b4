//! The transfer function of the analysis: how each instruction other than a branch changes the abstract values.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::context::Context;
use super::labels::Labels;
use super::masks;
use super::state::{State, join};
use super::value::{Table, Value};
use crate::decode::{Decoded, Effects, Places};

pub(super) struct Machine<'a> {
    context: &'a Context<'a>,
    pub labels: Labels<'a>,
    effects: Effects,
    /// The addresses of instructions that store a label plus an unknown amount.
    pub unfollowed_stores: Vec<u64>,
    /// Whether the latest instruction added an entry of a table to its base.
    pub added_entry: bool,
}

impl<'a> Machine<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self {
            context,
            labels: Labels::new(context),
            effects: Effects::new(),
            unfollowed_stores: Vec::new(),
            added_entry: false,
        }
    }

    pub fn execute(&mut self, state: &mut State, it: &Instruction) {
        use Mnemonic::*;
        self.added_entry = false;
        if let Some(value) =
            masks::result(self.context.image, state, it, |number| self.operand(state, it, number))
        {
            return state.set(it.op0_register(), value);
        }
        if let Some(value) = self.altered_address(state, it) {
            return state.set(it.op0_register(), value);
        }
        let result = match it.mnemonic() {
            Nop | Lfence | Cmp | Test => return,
            Push if it.stack_pointer_increment() == -8 => {
                let value = self.operand(state, it, 0);
                return push(state, value);
            }
            Pop if it.stack_pointer_increment() == 8 => pop(state),
            Leave => {
                restore_stack(state, state.get(Register::RBP));
                let saved = pop(state);
                return state.set(Register::RBP, saved);
            }
            Cdqe => return state.set(Register::RAX, extended(state.get(Register::RAX), 4, true)),
            Mov | Movzx | Movsx | Movsxd => self.operand(state, it, 1),
            Lea => self.effective_address(state, it, true),
            Xchg => {
                let (first, second) = (self.operand(state, it, 0), self.operand(state, it, 1));
                self.write(state, it, 1, first);
                second
            }
            Cmova | Cmovae | Cmovb | Cmovbe | Cmove | Cmovne | Cmovg | Cmovge | Cmovl | Cmovle | Cmovs
            | Cmovns | Cmovo | Cmovno | Cmovp | Cmovnp => {
                let (first, second) = (self.operand(state, it, 0), self.operand(state, it, 1));
                join(first, second, &mut self.labels)
            }
            _ if keeps_operand(it) => return,
            Inc => self.operand(state, it, 0).offset(1),
            Dec => self.operand(state, it, 0).offset(u64::MAX),
            Add | Sub | Shl | Sal | Imul | And | Neg if it.op_count() > 1 || it.mnemonic() == Neg => {
                self.compute(state, it)
            }
            _ => return self.clobber(state, it),
        };
        self.write(state, it, 0, result);
    }

    /// The value that `it` leaves in a register, if it changes bits of an address of code. An `or` or an `xor` with a scaled
    /// index stands for an addition, since the table that it indexes is aligned.
    fn altered_address(&mut self, state: &State, it: &Instruction) -> Option<Value> {
        use Mnemonic::*;
        let target = it.register(0).filter(|register| register.is_gpr() && *register != Register::RSP)?;
        let is_bitwise =
            matches!(it.mnemonic(), And | Or | Xor | Shl | Shr | Sar | Rol | Ror | Bts | Btr | Btc);
        let is_partial = target.size() < 4 && matches!(it.mnemonic(), Mov | Add | Sub | Inc | Dec);
        // `mask` keeps its state in %r11, which changes no address on the right path.
        let masks = it.mnemonic() == Or && [target, it.op1_register()].contains(&Register::R11);
        if !(is_bitwise || is_partial) || masks || keeps_operand(it) || it.register(1) == Some(target) {
            return None;
        }
        let source = match it.register(1) {
            Some(register) if target.size() >= 4 => state.get(register),
            None if target.size() >= 4 && matches!(it.mnemonic(), Or | Xor) => {
                match self.operand(state, it, 1) {
                    Value::Stored(address) => Value::Address(address),
                    value => value,
                }
            }
            _ => Value::Unknown,
        };
        let is_code = |value: Value| match value {
            Value::Address(address) => self.context.code.at(address).is_some(),
            _ => matches!(value, Value::Label(_) | Value::Unfollowed { .. }),
        };

        match (state.get(target), source) {
            (base @ Value::Address(_), index @ Value::Multiple(2..))
            | (index @ Value::Multiple(2..), base @ Value::Address(_))
                if matches!(it.mnemonic(), Or | Xor) && is_code(base) =>
            {
                Some(base.plus(index))
            }
            // A small mask leaves an index, and no address.
            _ if it.mnemonic() == And && it.try_immediate(1).is_ok_and(|mask| mask < 1 << 16) => None,
            (one, other) => (is_code(one) || is_code(other)).then_some(Value::Unfollowed { local: false }),
        }
    }

    /// The value of operand number `number`.
    pub fn operand(&mut self, state: &State, it: &Instruction, number: u32) -> Value {
        let signed = matches!(it.mnemonic(), Mnemonic::Movsx | Mnemonic::Movsxd);
        match it.op_kind(number) {
            OpKind::Register => {
                let register = it.op_register(number);
                extended(state.get(register), register.size(), signed)
            }
            OpKind::Memory => self.load(state, it, signed),
            kind => match it.try_immediate(number) {
                Ok(constant) if self.is_address(constant) => Value::Address(constant),
                Ok(constant) if kind == OpKind::Immediate64 => Value::Number(constant),
                _ => Value::Unknown,
            },
        }
    }

    /// Whether a constant in an instruction may be an address.
    fn is_address(&self, constant: u64) -> bool {
        let image = self.context.image;
        (image.fixed || image.relocatable) && image.locate(constant).is_some()
    }

    fn compute(&mut self, state: &State, it: &Instruction) -> Value {
        let last = it.op_count() - 1;
        let (left, right) = (self.operand(state, it, last.saturating_sub(1)), self.operand(state, it, last));
        let constant = it.try_immediate(last).ok();
        let is_stack_pointer = it.register(0) == Some(Register::RSP);
        match (it.mnemonic(), constant) {
            (Mnemonic::Add, Some(constant)) => self.displaced(left, constant),
            (Mnemonic::Add, None) if it.register(0).is_some() && it.register(0) == it.register(1) => {
                left.times(2)
            }
            (Mnemonic::Add, None) => self.add([(left, it.op0_register()), (right, it.op1_register())]),
            (Mnemonic::Sub, Some(constant)) => left.offset(constant.wrapping_neg()),
            (Mnemonic::Sub | Mnemonic::And, _) if is_stack_pointer => {
                left.stack_bound().map_or(left, Value::StackAtMost)
            }
            (Mnemonic::Sub, None) => match (left, right) {
                (_, Value::Multiple(_)) => left.plus(right.times(-1)),
                (_, Value::Number(number)) => left.offset(number.wrapping_neg()),
                (Value::Address(a), Value::Address(b)) => Value::Number(a.wrapping_sub(b)),
                (Value::Address(a), _) if self.context.image.is_executable(a) => {
                    Value::Unfollowed { local: false }
                }
                _ if left.is_from_return_address() => Value::PastReturn,
                _ => Value::Unknown,
            },
            _ if left.is_from_return_address() => Value::PastReturn,
            (Mnemonic::Shl | Mnemonic::Sal, Some(count @ 1..32)) => left.times(1 << count),
            (Mnemonic::Imul, Some(factor)) => left.times(factor.cast_signed()),
            (Mnemonic::And, Some(mask)) if mask != 0 => {
                Value::Unknown.times(1 << mask.trailing_zeros().min(32))
            }
            (Mnemonic::Neg, _) => left.times(-1),
            _ => Value::Unknown,
        }
    }

    /// The sum of two values, each with the register that holds it.
    fn add(&mut self, [one, other]: [(Value, Register); 2]) -> Value {
        for ((entry, _), (base, holder)) in [(one, other), (other, one)] {
            let target = match (entry, base.address()) {
                (Value::Entry(table), _)
                    if table.width >= 4
                        && base == (Value::Element { start: table.start, step: table.step }) =>
                {
                    Some(self.labels.self_relative(table))
                }
                (Value::Entry(table), Some(base)) => self.labels.offsets(base, table),
                (Value::EntryOf(register), _) if register == holder => Some(Value::Case),
                (Value::Number(offset), Some(base)) => {
                    self.labels.take(base.wrapping_add(offset));
                    None
                }
                _ => None,
            };
            if let Some(target) = target {
                self.added_entry = true;
                return target;
            }
        }
        one.0.plus(other.0)
    }

    /// `value` plus a constant, which may be an address itself.
    fn displaced(&mut self, value: Value, constant: u64) -> Value {
        if self.is_address(constant) && value.address().is_none() && value.stack_bound().is_none() {
            self.add([(value, Register::None), (Value::Address(constant), Register::None)])
        } else {
            value.offset(constant)
        }
    }

    /// The address of the memory operand. `kept` says that the address itself is the result, as with `lea`. Only then
    /// can it become the target of a branch.
    fn effective_address(&mut self, state: &State, it: &Instruction, kept: bool) -> Value {
        if let Some(address) = it.relative_address() {
            return Value::Address(address);
        }
        let (base, index, scale) = (it.memory_base(), it.memory_index(), i64::from(it.memory_index_scale()));
        let displacement = it.memory_displacement64();
        let sum = match (base, index) {
            _ if matches!(it.memory_segment(), Register::FS | Register::GS) => return Value::Unknown,
            (Register::None, Register::None) if self.is_address(displacement) => {
                return Value::Address(displacement);
            }
            (_, Register::None) => state.get(base),
            (Register::None, _) => state.get(index).times(scale),
            _ if base == index => state.get(index).times(scale + 1),
            _ if kept => self.add([(state.get(base), base), (state.get(index).times(scale), index)]),
            _ => state.get(base).plus(state.get(index).times(scale)),
        };
        match sum {
            _ if kept => self.displaced(sum, displacement),
            // For a table whose indices do not start at 0, a compiler subtracts the lowest index in the displacement.
            // The table itself still starts at the base address.
            Value::Element { .. } if displacement.cast_signed() < 0 => sum,
            _ if self.is_address(displacement) && sum.address().is_none() => {
                sum.plus(Value::Address(displacement))
            }
            _ => sum.offset(displacement),
        }
    }

    fn load(&mut self, state: &State, it: &Instruction, signed: bool) -> Value {
        let Ok(width @ (1 | 2 | 4 | 8)) = u8::try_from(it.memory_size().size()) else {
            return Value::Unknown;
        };
        match self.effective_address(state, it, false) {
            Value::Stack(offset) if width == 8 => state.slot(offset),
            Value::Address(site) | Value::Stored(site) if width == 8 => self
                .context
                .image
                .pointer_at(site)
                .map_or(Value::Unknown, |pointer| Value::Stored(pointer.target)),
            Value::Address(start) => Value::Entry(Table { start, step: 0, width, signed }),
            Value::Element { start, step } => Value::Entry(Table { start, step, width, signed }),
            _ if width == 4 && it.memory_index_scale() == 4 && it.memory_base() != Register::None => {
                Value::EntryOf(it.memory_base())
            }
            _ => Value::Unknown,
        }
    }

    /// Gives `value` to operand number `number`.
    fn write(&mut self, state: &mut State, it: &Instruction, number: u32, value: Value) {
        match it.register(number) {
            Some(Register::RSP)
                if [it.op1_register(), it.memory_base()].contains(&Register::RBP)
                    && !self.effects.of(it).loads =>
            {
                restore_stack(state, value);
            }
            Some(register) if register.size() < 4 => {
                state.set(
                    register,
                    if state.get(register).is_from_return_address() {
                        Value::PastReturn
                    } else {
                        Value::Unknown
                    },
                );
            }
            Some(register) => state.set(register, value),
            None => {
                // An address of a label that is kept in memory can come back as the target of any indirect jump.
                let is_local =
                    matches!(value, Value::Element { start, .. } if self.labels.inner(start).is_some());
                let value = if is_local { self.labels.resolve(value) } else { value };
                self.labels.release(value);
                let image = self.context.image;
                let holds_address = it.memory_size().size() == 8 || image.fixed || image.relocatable;
                if holds_address && value == (Value::Unfollowed { local: true }) {
                    self.unfollowed_stores.push(it.ip());
                }
                if (it.memory_base(), it.memory_displacement64()) == (Register::RSP, 0) {
                    state.pushed = value;
                }
                let address = self.effective_address(state, it, false);
                self.store(state, it, address, value);
            }
        }
    }

    /// Handles an instruction that is not modelled, by making everything that it writes unknown.
    fn clobber(&mut self, state: &mut State, it: &Instruction) {
        let effect = self.effects.of(it);
        let (changes, stores) = (effect.writes | effect.steps, effect.stores);
        for (number, value) in state
            .registers
            .iter_mut()
            .enumerate()
            .filter(|(number, _)| changes.contains(Places::single(*number)))
        {
            *value = match *value {
                _ if number == Register::RSP.number() && it.stack_pointer_increment() != 0 => {
                    value.offset(i64::from(it.stack_pointer_increment()).cast_unsigned())
                }
                old if old.is_from_return_address() && effect.reads.contains(Places::single(number)) => {
                    Value::PastReturn
                }
                _ => Value::Unknown,
            };
        }
        if stores && it.has_memory_operand() {
            let address = self.effective_address(state, it, false);
            let changes_return = address == Value::Stack(0) && self.effects.of(it).loads;
            self.store(state, it, address, if changes_return { Value::PastReturn } else { Value::Unknown });
        }
    }

    /// Applies the store of `it`. A compiler may unroll a loop over a local array past the array's end, on a path that
    /// never runs. Such a store reaches the return address only by chance, and so is left out.
    fn store(&self, state: &mut State, it: &Instruction, address: Value, value: Value) {
        // Code that switches frames on purpose writes the saved frame pointer and the return address, so a run of two
        // stores proves nothing.
        const EARLIER_STORES: u64 = 4;
        const REACH: usize = 32;
        let (code, size) = (self.context.code, it.memory_size().size());
        let stores_below = |earlier: &Instruction, elements: u64| {
            (earlier.mnemonic(), earlier.op0_kind(), earlier.memory_base())
                == (it.mnemonic(), OpKind::Memory, it.memory_base())
                && earlier.memory_displacement64().wrapping_add(elements * size as u64)
                    == it.memory_displacement64()
        };
        let continues_an_array = || {
            (1..=EARLIER_STORES).all(|elements| {
                let earlier = std::iter::successors(code.at(it.ip()), |&index| code.before(index));
                earlier.skip(1).take(REACH).any(|index| stores_below(&code[index], elements))
            })
        };
        let reaches_return =
            matches!(address, Value::Stack(offset) if i64::from(offset) + size as i64 > 0 && offset < 8);
        let has_frame = state.stack_pointer().stack_bound().is_some_and(|bound| bound < 0);
        if !(reaches_return && has_frame && continues_an_array()) {
            state.store(address, size, value);
        }
    }
}

/// Whether the instruction writes back the value that it read, as memory barriers and fenced returns do. A `not` of
/// memory counts too: fenced returns use it in pairs, and a single one would not leave a valid return address.
pub(super) fn keeps_operand(it: &Instruction) -> bool {
    match it.mnemonic() {
        Mnemonic::Or | Mnemonic::Shl | Mnemonic::Sal | Mnemonic::Add => {
            it.try_immediate(1).is_ok_and(|operand| operand == 0)
        }
        Mnemonic::Not => it.has_memory_operand(),
        _ => false,
    }
}

pub(super) fn push(state: &mut State, value: Value) {
    state.move_stack(-8);
    state.store(state.stack_pointer(), 8, value);
    state.pushed = value;
}

fn pop(state: &mut State) -> Value {
    let value =
        if let Value::Stack(offset) = state.stack_pointer() { state.slot(offset) } else { Value::Unknown };
    state.move_stack(8);
    value
}

/// Sets the stack pointer from the frame pointer, which points into the same stack even where its value was lost.
fn restore_stack(state: &mut State, value: Value) {
    state.set(
        Register::RSP,
        if value.stack_bound().is_some() || value == Value::Unset { value } else { Value::ANYWHERE_ON_STACK },
    );
}

/// The low `size` bytes of `value`, extended to 64 bits.
fn extended(value: Value, size: usize, signed: bool) -> Value {
    match value {
        Value::Entry(table) if usize::from(table.width) == size && size < 8 => {
            Value::Entry(Table { signed, ..table })
        }
        Value::Entry(table) if usize::from(table.width) > size => Value::Unknown,
        Value::Entry(_) | Value::Multiple(_) | Value::Unset => value,
        _ if size >= 4 => value,
        _ => Value::Unknown,
    }
}
