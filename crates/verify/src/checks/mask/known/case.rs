//! A case of the analysis: what is known on the right path, or on some of the wrong paths.

use iced_x86::Register;

use super::flags::Flags;
use super::value::Value;
use super::vectors::Vectors;
use crate::checks::trails::Trail;
use crate::decode::{Effect, Places};

/// The kinds of case that are kept apart where paths join.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Path {
    Right,
    /// A wrong path whose state may still be waiting for its update. The update is a conditional move, which has no
    /// effect on earlier wrong paths, so what is known of this one's flags must not be mixed with theirs.
    NewlyWrong,
    /// Any other wrong path.
    Wrong,
}

/// The values of the general registers, by their numbers. They are kept as plain numbers, which compare and hash much
/// faster.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Registers([u16; 16]);

impl Registers {
    pub fn get(&self, number: usize) -> Value {
        Value::unpacked(self.0[number])
    }

    /// Forgets the values of the registers among `locations`.
    pub fn forget(&mut self, locations: Places) {
        let mut bits = general(locations);
        while bits != 0 {
            self.0[bits.trailing_zeros() as usize] = Value::UNKNOWN.packed();
            bits &= bits - 1;
        }
    }

    fn values(&self) -> impl Iterator<Item = Value> {
        self.0.iter().map(|&packed| Value::unpacked(packed))
    }

    /// Forgets each value that does not matter.
    fn retain(&mut self, matters: impl Fn(Value) -> bool) {
        for packed in &mut self.0 {
            *packed = if matters(Value::unpacked(*packed)) { *packed } else { Value::UNKNOWN.packed() };
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Case {
    pub path: Path,
    pub registers: Registers,
    pub flags: Flags,
    pub vectors: Vectors,
    /// Nothing is suspect on the right path.
    pub suspect: Places,
    /// The registers that may still hold a floating-point or vector result of unknown code. Most hold nothing that is
    /// needed, so each becomes suspect only once an instruction reads it. Until then it may pass calls and returns.
    pub unread_results: Places,
    /// The general registers that hold the target of the indirect jump that led to this block, one bit for each. That
    /// target is the start of the block on the right path, and is not on a wrong one.
    pub targets: u16,
    /// Whether the word at the top of the stack was just masked, or pushed from a value that is not suspect.
    pub top_is_safe: bool,
    /// Where one of the wrong paths began. It serves only to explain findings.
    pub origin: Trail,
}

impl Case {
    /// The right path, of which nothing is known.
    pub fn right() -> Self {
        let mut case = Self {
            path: Path::Right,
            registers: Registers::default(),
            flags: Flags::ANY,
            vectors: Vectors::default(),
            suspect: Places::empty(),
            unread_results: Places::empty(),
            targets: 0,
            top_is_safe: false,
            origin: Trail::default(),
        };
        case.set(Register::RSP, Value::ADDRESS);
        case
    }

    /// A wrong path of which nothing is known but the stack pointer.
    pub fn wrong(origin: Trail, stack_pointer: Value, suspect: Places) -> Self {
        let mut case = Self { path: Path::Wrong, origin, suspect, ..Self::right() };
        case.set(Register::RSP, stack_pointer);
        case
    }

    /// The wrong path that begins when this case, which is the right path, is mispredicted at `origin`.
    pub fn mispredicted(self, origin: Trail) -> Self {
        Self { path: Path::NewlyWrong, origin, ..self }
    }

    pub fn is_wrong(&self) -> bool {
        self.path != Path::Right
    }

    /// Makes each unread result suspect that `effect` reads, and returns those. Forgets the ones that it overwrites.
    pub fn read_results(&mut self, effect: &Effect) -> Places {
        let read = self.unread_results & effect.reads;
        self.suspect |= read;
        self.unread_results -= read | effect.replaces;
        read
    }

    /// Notes that the time for an update has passed.
    pub fn settle(&mut self) {
        if self.path == Path::NewlyWrong {
            self.path = Path::Wrong;
        }
    }

    /// Whether `other` is the right path, and a register is poisoned here that is zero there.
    pub fn is_poisoned_beyond(&self, other: &Self) -> bool {
        let mut pairs = self.registers.values().zip(other.registers.values());
        !other.is_wrong() && pairs.any(|(own, other)| own.is_poisoned() && other == Value::ZERO)
    }

    /// The value of the whole register that `register` is part of.
    pub fn get(&self, register: Register) -> Value {
        self.registers.get(register.full_register().number())
    }

    pub fn set(&mut self, register: Register, value: Value) {
        self.registers.0[register.full_register().number()] = value.packed();
    }

    /// Forgets what is known only for the sake of the block that ends, so that the next ones need fewer visits.
    pub fn leave_block(&mut self) {
        let stack_pointer = self.get(Register::RSP);
        self.registers.retain(|value| value.is_constant() | value.is_poisoned());
        self.set(Register::RSP, stack_pointer.stepped());
        self.targets = 0;
    }

    /// Forgets all that is not a state at a call or a return. Otherwise each caller with other arguments would have the
    /// callee and all its callers visited again.
    pub fn leave_function(&mut self) {
        let kept = [Register::RSP, Register::R11].map(|register| (register, self.get(register)));
        let is_wrong = self.is_wrong();
        self.registers.retain(|value| is_wrong & value.is_poisoned());
        kept.into_iter().for_each(|(register, value)| self.set(register, value));
        (self.flags, self.top_is_safe) = (Flags::ANY, false);
        self.settle();
    }

    /// Makes a wrong path keep to every convention between functions.
    pub fn repair(&mut self) {
        self.set(Register::RSP, Value::POISONED);
        self.set(Register::R11, Value::ONES);
        self.suspect = Places::empty();
    }

    /// Widens the case so that it covers `other` too.
    pub fn absorb(&mut self, other: &Self) {
        // Each bit of a packed value is one fact, so this joins them.
        self.registers.0.iter_mut().zip(other.registers.0).for_each(|(own, other)| *own &= other);
        self.flags = self.flags | other.flags;
        self.vectors = self.vectors.join(other.vectors);
        self.suspect |= other.suspect;
        self.unread_results |= other.unread_results;
        self.targets &= other.targets;
        self.top_is_safe &= other.top_is_safe;
    }

    /// The origin that best explains a finding in the union of two cases. That of the case with fewer poisoned registers
    /// is the likelier to be a branch that the state misses.
    pub fn likelier_origin(&self, other: &Self) -> Trail {
        let poisoned =
            |case: &Self| case.registers.values().map(|it| u16::from(it.is_poisoned())).sum::<u16>();
        if poisoned(other) < poisoned(self) { other.origin } else { self.origin }
    }
}

/// Unites the cases that `belong_together`.
pub(crate) fn merge(cases: &mut Vec<Case>, belong_together: impl Fn(&Case, &Case) -> bool) {
    for later in (1..cases.len()).rev() {
        if let Some(earlier) = cases[..later].iter().position(|case| belong_together(case, &cases[later])) {
            let other = cases.swap_remove(later);
            cases[earlier].origin = cases[earlier].likelier_origin(&other);
            cases[earlier].absorb(&other);
        }
    }
}

/// The locations that are suspect in any of `cases`.
pub(crate) fn suspects(cases: &[Case]) -> Places {
    cases.iter().fold(Places::empty(), |all, case| all | case.suspect)
}

/// The general registers among `locations`, one bit for each.
pub(crate) fn general(locations: Places) -> u16 {
    u16::try_from((locations & Places::GENERAL).bits()).unwrap_or_default()
}
