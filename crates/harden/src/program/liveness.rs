//! Liveness analysis of the general registers and flags. Hand-written code may follow any convention, so there
//! everything counts as live.

use std::iter::repeat_n;

use iced_x86::Mnemonic;
use iced_x86::Register::{R11, RAX};

use super::effects::{FLAGS, GENERAL, Locations, NONE, general};
use super::{BORROWABLE, Flow, InstId, PerFunction, Program};
use crate::compact::{Interned, Lists};

const ALL: Locations = whole(GENERAL).union(FLAGS);

/// Both bits of each of `registers`. This analysis tracks a register's low byte by a second bit, because compilers
/// often write just that byte and never read the rest. The second bits are those of the
/// vector registers, which it does not track.
const fn whole(registers: Locations) -> Locations {
    low_byte(registers).union(registers.intersection(GENERAL))
}

fn any_part(live: Locations) -> Locations {
    (live | Locations::from_bits_retain(live.bits() >> 16)) & GENERAL | live & FLAGS
}

const fn low_byte(registers: Locations) -> Locations {
    Locations::from_bits_retain(registers.intersection(GENERAL).bits() << 16)
}

/// The general registers and flags that are live before and after each instruction.
pub(crate) struct Liveness {
    pub before: Interned<InstId, Locations>,
    pub after: Interned<InstId, Locations>,
}

/// Runs the analysis. Calls are assumed not to read the registers in `ignored`.
pub(crate) fn liveness(program: &Program, ignored: Locations) -> Liveness {
    let (insts, effects, conventions) = (&program.insts, program.effects(), program.conventions());
    let jumps = insts.iter_enumerated().filter(|(_, inst)| inst.flow != Flow::Call);
    let jumpers = Lists::new(insts.len(), jumps.filter_map(|(index, inst)| Some((inst.target()?, index))));
    let mut indirect: PerFunction<Vec<InstId>> = program.per_function(Vec::new());
    for (index, inst) in insts.iter_enumerated() {
        indirect[inst.function()].extend((inst.flow == Flow::IndirectJump).then_some(index));
    }
    // For each function, what is live at any of its labels whose address is taken.
    let mut at_taken: PerFunction<Locations> = program.per_function(NONE);
    let [mut live, mut afterwards] =
        [NONE; 2].map(|nothing| Interned::<InstId, _>::from_iter(repeat_n(nothing, insts.len())));
    let (mut pending, mut unseen) = (Vec::new(), insts.keys());
    while let Some(index) = pending.pop().or_else(|| unseen.next_back()) {
        let inst = &insts[index];
        let at_return = whole(conventions.at_return[inst.function()]);
        // Unless it has an argument in %r11, a call reads no more of %rax than its low byte.
        let unread = if conventions.may_pass_r11[index] { NONE } else { whole(general(R11)) | general(RAX) };
        let at_call = whole(GENERAL) & !unread;
        let leaving = at_call | at_return;
        let inside = |other: InstId| {
            if insts[other].is_inside(inst.function()) { live[other] } else { leaving }
        };
        let onward = if inst.falls { inside(index + 1) } else { NONE };
        // The compilers' own helpers, such as `__morestack`, take arguments in any register.
        let is_ordinary = || {
            program.is_compiled(index)
                && !program.source.words(inst.last()).1.starts_with("__")
                && inst.target().is_none_or(|target| program.function(target).compiled && insts[target].entry)
        };
        let after = match inst.flow {
            _ if !program.function(index).compiled || inst.thunk.is_some() => ALL,
            Flow::Trap if program.may_resume(index) => ALL,
            Flow::Next | Flow::Trap if !inst.is(Mnemonic::Syscall) && !inst.is(Mnemonic::Int) => onward,
            Flow::Jump | Flow::Conditional => {
                onward
                    | match inst.target().filter(|&target| insts[target].is_inside(inst.function())) {
                        Some(target) => live[target],
                        None if is_ordinary() => leaving,
                        None if program.is_compiled(index) && !inst.stays_in_file => whole(GENERAL),
                        None => ALL,
                    }
            }
            _ if !program.is_compiled(index) => ALL,
            Flow::Call if !is_ordinary() => whole(GENERAL) | onward,
            Flow::Call | Flow::IndirectCall => at_call & !whole(ignored) | onward,
            // With its frame still on the stack, a jump cannot be a tail call.
            Flow::IndirectJump if program.source.contexts[inst.first()].in_frame => at_taken[inst.function()],
            Flow::IndirectJump => leaving | at_taken[inst.function()],
            Flow::Return if inst.popped() == 0 => at_return,
            _ => ALL,
        };
        // An exception may unwind from anywhere, even from an endless loop, so untouched callee-saved registers are
        // always live.
        let after = after | whole(!(BORROWABLE | conventions.written[inst.function()]));
        afterwards.set(index, any_part(after));
        let effects = &effects[index];
        let now = after & !(whole(effects.kills) | low_byte(effects.kills_low_byte) | effects.kills & FLAGS)
            | effects.reads & FLAGS
            | low_byte(effects.reads)
            | effects.reads_past_low_byte
            | if program.may_divert(index) { ALL } else { NONE }
            | live[index];
        if now != live[index] {
            live.set(index, now);
            pending.extend(index.checked_sub(1).into_iter().chain(jumpers.of(index)));
            if inst.taken && !inst.entry && !at_taken[inst.function()].contains(now) {
                at_taken[inst.function()] |= now;
                pending.extend(&indirect[inst.function()]);
            }
        }
    }
    Liveness { before: insts.keys().map(|index| any_part(live[index])).collect(), after: afterwards }
}
