//! The values of the registers and of some stack slots at one place, and how paths join.

use iced_x86::Register;

use super::labels::Labels;
use super::value::Value;

/// How many stack slots are followed. Compilers spill few addresses of tables or labels.
const MOST_SLOTS: usize = 12;
const CALLER_SAVED: [Register; 7] =
    [Register::RCX, Register::RSI, Register::RDI, Register::R8, Register::R9, Register::R10, Register::R11];

#[derive(Clone)]
pub(super) struct State {
    pub registers: [Value; 16],
    /// What was pushed last. A return that stands for an indirect jump goes there.
    pub pushed: Value,
    /// The value in the stack slot where the call stored the return address.
    pub return_slot: Value,
    /// The known stack slots, by their offset from the stack pointer at entry. It is `None` until a path has reached
    /// this place.
    slots: Option<Vec<(i32, Value)>>,
}

impl State {
    /// The state in code that nothing is known to reach. It adds nothing where it joins another.
    pub fn unset() -> Self {
        Self { registers: [Value::Unset; 16], pushed: Value::Unset, return_slot: Value::Unset, slots: None }
    }

    /// The state at the entry of a function.
    pub fn entry(return_slot: Value) -> Self {
        let mut state = Self {
            registers: [Value::Unknown; 16],
            pushed: Value::Unknown,
            return_slot,
            slots: Some(Vec::new()),
        };
        state.set(Register::RSP, Value::Stack(0));
        // No calling convention passes anything else in this register.
        state.set(Register::R11, Value::Predicate);
        state
    }

    pub fn get(&self, register: Register) -> Value {
        if register.is_gpr() { self.registers[register.full_register().number()] } else { Value::Unknown }
    }

    pub fn set(&mut self, register: Register, value: Value) {
        if register.is_gpr() {
            self.registers[register.full_register().number()] = value;
        }
    }

    pub fn stack_pointer(&self) -> Value {
        self.get(Register::RSP)
    }

    pub fn move_stack(&mut self, bytes: i64) {
        self.set(Register::RSP, self.stack_pointer().offset(bytes.cast_unsigned()));
    }

    pub fn slot(&self, offset: i32) -> Value {
        let stored = self.slots.iter().flatten().find(|(at, _)| *at == offset);
        match self.return_slot {
            value if offset == 0 && value != Value::Unset => value,
            _ => stored.map_or(Value::Unknown, |&(_, value)| value),
        }
    }

    /// Stores `value` in the `size` bytes at `address`, if that is a known place on the stack.
    pub fn store(&mut self, address: Value, size: usize, value: Value) {
        let Value::Stack(offset) = address else { return };
        let overlaps = |at: i32| (-7..size.max(1) as i64).contains(&(i64::from(at) - i64::from(offset)));
        if overlaps(0) && self.return_slot != Value::Unset {
            self.return_slot = if (offset, size) == (0, 8) { value } else { Value::PastReturn };
        }
        // Compilers spill too many loaded pointers to follow them all, but one that is pushed may be computed with in place.
        let is_top = address == self.stack_pointer();
        let Some(slots) = &mut self.slots else { return };
        slots.retain(|&(at, _)| !overlaps(at));
        let matters = matches!(value, Value::Address(_) | Value::Label(_) | Value::Unfollowed { .. })
            || is_top && matches!(value, Value::Stored(_));
        if (matters || value.is_from_return_address()) && size == 8 && slots.len() < MOST_SLOTS {
            slots.push((offset, value));
        }
    }

    /// Applies the effect of a call. A compiler only uses a caller-saved register after a call if it knows that the
    /// callee preserves it. So an address in such a register, or on the stack, is still used to find tables, but no
    /// longer counts as proof of where a branch goes.
    pub fn call(&mut self) {
        let weakened = |value: Value| match value {
            Value::Address(address) | Value::Stored(address) => Value::Stored(address),
            Value::Unfollowed { .. } | Value::ReturnAddress | Value::PastReturn | Value::Predicate => value,
            _ => Value::Unknown,
        };
        CALLER_SAVED.into_iter().for_each(|register| self.set(register, weakened(self.get(register))));
        self.slots.iter_mut().flatten().for_each(|(_, value)| *value = weakened(*value));
        if self.get(Register::R11) == Value::Unknown {
            self.set(Register::R11, Value::Predicate);
        }
        self.set(Register::RAX, Value::Unknown);
        self.set(Register::RDX, Value::Unknown);
    }

    /// Forgets the stack slots that hold an address for which `is_lost` holds.
    pub fn forget_slots(&mut self, is_lost: impl Fn(u64) -> bool) {
        self.slots
            .iter_mut()
            .for_each(|slots| slots.retain(|(_, value)| !value.address().is_some_and(&is_lost)));
    }

    /// Joins the state of another path into this one, and returns whether anything changed.
    pub fn absorb(&mut self, other: &Self, labels: &mut Labels) -> bool {
        let mut changed = false;
        let mut merge = |own: &mut Value, other: Value| {
            let joined = join(*own, other, labels);
            changed |= std::mem::replace(own, joined) != joined;
        };
        self.registers.iter_mut().zip(other.registers).for_each(|(own, other)| merge(own, other));
        merge(&mut self.pushed, other.pushed);
        merge(&mut self.return_slot, other.return_slot);
        match (&mut self.slots, &other.slots) {
            (_, None) => {}
            (Some(slots), _) => slots.iter_mut().for_each(|(offset, own)| merge(own, other.slot(*offset))),
            (None, slots) => (self.slots, changed) = (slots.clone(), true),
        }
        changed
    }
}

/// The join of two values: one that covers both. A value can be widened only a few times, which bounds the time of the
/// whole analysis.
pub(super) fn join(old: Value, new: Value, labels: &mut Labels) -> Value {
    use Value::*;
    match (old, new) {
        _ if old == new => return old,
        (Unset, value) | (value, Unset) => return value,
        (Address(a) | Stored(a), Address(b) | Stored(b)) if a == b => return Stored(a),
        (Stack(a), Stack(b) | StackAtMost(b)) => return StackAtMost(a.max(b)),
        (StackAtMost(a), Stack(b) | StackAtMost(b)) => {
            return if b <= a { old } else { Value::ANYWHERE_ON_STACK };
        }
        _ => {}
    }
    match (labels.resolve(old), labels.resolve(new)) {
        (a, b) if a == PastReturn || b == PastReturn => PastReturn,
        (Unfollowed { local: a }, Unfollowed { local: b }) => Unfollowed { local: a || b },
        (value @ Unfollowed { .. }, _) | (_, value @ Unfollowed { .. }) => value,
        (Label(a), Label(b)) => Label(labels.union(a, b)),
        (Case | Label(_), Case | Label(_)) => Case,
        (Sum, _) | (_, Sum) => Sum,
        _ => Unknown,
    }
}
