//! Which general registers may still be needed.
//!
//! The calling convention is a poor guide. GCC keeps values in "scratch" registers across calls to functions
//! that it knows leave them alone, and attributes such as `preserve_most` make any function do so. So a
//! register is dead at a return only if its function is seen to spoil it. Code written by hand may follow any
//! convention at all, so there everything is live.

use iced_x86::Mnemonic;
use iced_x86::Register::{R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI};

use super::effects::{FLAGS, GENERAL, Locations, general, locations};
use super::{Flow, Program};
use crate::text::{Token, tokens};

/// Those that are neither kept for a caller by the usual convention, nor used to return a value.
const SCRATCH: Locations =
    general(RSI) | general(RDI) | general(R8) | general(R9) | general(R10) | general(R11);
/// What may be borrowed where it is dead. An unwinder or a debugger may still want any other.
pub(crate) const BORROWABLE: Locations = SCRATCH | general(RAX) | general(RCX) | general(RDX);
/// A call may read its arguments, and an exception may need all that it keeps.
const AT_CALL: Locations = GENERAL & !general(R11);

/// A call may read these too: the count of vector arguments, and the static chain. But few do, and they would be
/// live nearly everywhere. Where they are ignored, whoever takes one must know that it holds something else.
pub(crate) const SET_FOR_CALL: Locations = general(RAX) | general(R10);

/// A leaf function may keep data in this many bytes below `%rsp`, even across a jump.
pub(crate) const RED_ZONE: i32 = 128;

/// For each function, what is live as it returns.
fn at_returns(program: &Program) -> Vec<Locations> {
    let (mut spoiled, mut restored) = (vec![0; program.functions.len()], vec![0; program.functions.len()]);
    for (index, (inst, effects)) in program.insts.iter().zip(program.effects()).enumerate() {
        let leaves = inst.flow == Flow::IndirectJump && program.function(index).taken.is_empty();
        spoiled[inst.function] |=
            effects.kills | if leaves || inst.flow == Flow::IndirectCall { general(R11) } else { 0 };
        restored[inst.function] |=
            if inst.is(Mnemonic::Pop) { locations(inst.code.op0_register()) } else { 0 };
        // A register may be saved by a move too, and then the unwind table tells.
        let notes = (inst.last + 1..program.source.statements.len())
            .take_while(|&next| program.source.words(next).0.starts_with(".cfi_"));
        for note in notes.filter(|&note| program.source.is(note, ".cfi_offset")) {
            restored[inst.function] |= saved_by(program.source.words(note).1);
        }
    }
    spoiled
        .into_iter()
        .zip(restored)
        .map(|(spoiled, restored)| GENERAL & !(SCRATCH & spoiled & !restored))
        .collect()
}

/// The register of a `.cfi_offset`, by its DWARF number or its name.
fn saved_by(operands: &str) -> Locations {
    let known = [
        (RAX, "rax"),
        (RDX, "rdx"),
        (RCX, "rcx"),
        (RAX, "rbx"),
        (RSI, "rsi"),
        (RDI, "rdi"),
        (RAX, "rbp"),
        (RAX, "rsp"),
        (R8, "r8"),
        (R9, "r9"),
        (R10, "r10"),
        (R11, "r11"),
    ];
    let found = match tokens(operands.trim_start_matches('%')).next() {
        Some(Token::Number(number)) => usize::try_from(number).ok().and_then(|number| known.get(number)),
        Some(Token::Name(name)) => known.iter().find(|(_, known)| *known == name),
        _ => None,
    };
    found.map_or(0, |&(register, _)| general(register) & SCRATCH)
}

/// Here a register's low byte has a second bit of its own, since compilers write it alone and never read the rest.
fn whole(registers: Locations) -> Locations {
    low_byte(registers) | registers & GENERAL
}

fn any_part(live: Locations) -> Locations {
    (live | live >> 16) & GENERAL | live & FLAGS
}

fn low_byte(registers: Locations) -> Locations {
    (registers & GENERAL) << 16
}

/// For each instruction, the general registers and flags that may still be needed.
pub(crate) struct Liveness {
    pub before: Vec<Locations>,
    pub after: Vec<Locations>,
}

/// Calls are taken not to read the registers in `ignored`.
pub(crate) fn liveness(program: &Program, ignored: Locations) -> Liveness {
    let (insts, effects, at_return) = (&program.insts, program.effects(), at_returns(program));
    let mut jumpers: Vec<Vec<usize>> = vec![Vec::new(); insts.len()];
    let mut indirect: Vec<Vec<usize>> = vec![Vec::new(); program.functions.len()];
    for (index, inst) in insts.iter().enumerate() {
        inst.target
            .filter(|_| inst.flow != Flow::Call)
            .into_iter()
            .for_each(|target| jumpers[target].push(index));
        indirect[inst.function].extend((inst.flow == Flow::IndirectJump).then_some(index));
    }
    // For each function, what is live at any of its taken labels.
    let mut at_taken: Vec<Locations> = vec![0; program.functions.len()];
    let (mut live, mut afterwards): (Vec<Locations>, _) = (vec![0; insts.len()], vec![0; insts.len()]);
    let mut pending: Vec<usize> = (0..insts.len()).collect();
    while let Some(index) = pending.pop() {
        let inst = &insts[index];
        let leaving = whole(AT_CALL | at_return[inst.function]);
        let inside = |other: usize| {
            if insts[other].function == inst.function && !insts[other].entry { live[other] } else { leaving }
        };
        let onward = if inst.falls { inside(index + 1) } else { 0 };
        // The compilers' own helpers, such as `__morestack`, take arguments in any register.
        let helper = || program.source.words(inst.last).1.starts_with("__");
        let after = match inst.flow {
            _ if !program.function(index).compiled || inst.thunk.is_some() => whole(GENERAL),
            Flow::Next | Flow::Trap if !inst.is(Mnemonic::Syscall) && !inst.is(Mnemonic::Int) => onward,
            Flow::Jump | Flow::Conditional => {
                onward
                    | match inst
                        .target
                        .filter(|&target| !insts[target].entry && insts[target].function == inst.function)
                    {
                        Some(target) => live[target],
                        None => whole(GENERAL),
                    }
            }
            _ if !program.is_compiled(index) => whole(GENERAL),
            Flow::Call
                if helper()
                    || inst
                        .target
                        .is_some_and(|target| !program.function(target).compiled || !insts[target].entry) =>
            {
                whole(GENERAL)
            }
            Flow::Call | Flow::IndirectCall => whole(AT_CALL & !ignored) & !general(RAX) | onward,
            // With its frame still on the stack, a jump cannot be a tail call.
            Flow::IndirectJump if program.source.contexts[inst.first].in_frame => at_taken[inst.function],
            Flow::IndirectJump => leaving | at_taken[inst.function],
            Flow::Return if inst.popped() == 0 => whole(at_return[inst.function]),
            _ => whole(GENERAL),
        };
        // No convention passes flags to or from a function, but other code may.
        let after = if program.is_compiled(index) && inst.flow.is_call() {
            after & !FLAGS
        } else if program.is_compiled(index) || inst.flow == Flow::Next {
            after
        } else {
            after | FLAGS
        };
        afterwards[index] = any_part(after);
        let effects = &effects[index];
        let now = after & !(whole(effects.kills) | low_byte(effects.kills_low_byte) | effects.kills & FLAGS)
            | effects.reads & FLAGS
            | low_byte(effects.reads)
            | effects.reads_past_low_byte
            | live[index];
        if now != live[index] {
            live[index] = now;
            pending.extend(index.checked_sub(1).into_iter().chain(jumpers[index].iter().copied()));
            if inst.taken && !inst.entry && now & !at_taken[inst.function] != 0 {
                at_taken[inst.function] |= now;
                pending.extend(&indirect[inst.function]);
            }
        }
    }
    Liveness { before: live.into_iter().map(any_part).collect(), after: afterwards }
}
