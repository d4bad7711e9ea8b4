//! What each function's calling convention may ask of the general registers.
//!
//! The usual convention is a poor guide. GCC keeps values in "scratch" registers across calls to functions that
//! it knows leave them alone, and attributes such as `preserve_most` make any function do so. So a register is
//! dead at a return only if its function is seen to spoil it. A call may read nearly any register as an
//! argument, and an exception may need all that the call keeps.

use iced_x86::Mnemonic;
use iced_x86::Register::{R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};
use mitigations::compiler::Family;

use super::effects::{GENERAL, Locations, general, locations};
use super::{Flow, Inst, Program};
use crate::text::{Token, tokens};

/// Those that are neither kept for a caller by the usual convention, nor used to return a value.
const SCRATCH: Locations =
    general(RSI) | general(RDI) | general(R8) | general(R9) | general(R10) | general(R11);
/// What may be borrowed where it is dead. An unwinder or a debugger may still want any other.
pub(crate) const BORROWABLE: Locations = SCRATCH | general(RAX) | general(RCX) | general(RDX);

/// A call may read these too: the count of vector arguments, and the static chain. But few do, and they would be
/// live nearly everywhere. Where they are ignored, whoever takes one must know that it holds something else.
pub(crate) const SET_FOR_CALL: Locations = general(RAX) | general(R10);

/// A leaf function may keep data in this many bytes below `%rsp`, even across a jump.
pub(crate) const RED_ZONE: i32 = 128;

/// Clang's `preserve_none` passes its first arguments in these, and its eleventh in %r11.
const FIRST_OF_MANY: Locations = general(R12) | general(R13) | general(R14) | general(R15);
/// The usual convention keeps these for a caller, and `preserve_none` does not.
const KEPT: Locations = FIRST_OF_MANY | general(RBX);

pub(crate) struct Conventions {
    /// For each function, what is live as it returns.
    pub at_return: Vec<Locations>,
    /// For each function, whether it changes a register that every convention but the usual one keeps.
    pub usual: Vec<bool>,
    /// For each function, what it changes anywhere.
    pub written: Vec<Locations>,
    /// For each instruction, whether a call there might have an argument in %r11.
    pub may_pass_r11: Vec<bool>,
}

/// What one function is seen to do with registers.
#[derive(Clone, Default)]
struct Seen {
    read: Locations,
    written: Locations,
    spoiled: Locations,
    saved: Locations,
    restored: Locations,
    is_called: bool,
    calls_out: bool,
}

pub(super) fn find(program: &Program) -> Conventions {
    let mut seen = vec![Seen::default(); program.functions.len()];
    for (index, inst) in program.insts.iter().enumerate() {
        let effects = &program.effects()[index];
        if let Some(target) = inst.target().filter(|&target| program.insts[target].entry) {
            seen[program.insts[target].function()].is_called = true;
        }
        let seen = &mut seen[inst.function()];
        seen.calls_out |= inst.flow.is_call() && !inst.stays_in_file;
        let leaves = inst.flow == Flow::IndirectJump && program.function(index).taken.is_empty();
        seen.spoiled |=
            effects.kills | if leaves || inst.flow == Flow::IndirectCall { general(R11) } else { 0 };
        (seen.read, seen.written) = (seen.read | effects.reads, seen.written | effects.writes);
        // A function that never returns pops nothing, but a push of a scratch register may be an argument.
        let operand = locations(inst.code.op0_register());
        seen.restored |= if inst.is(Mnemonic::Pop) { operand } else { 0 };
        seen.saved |= match inst.code.mnemonic() {
            Mnemonic::Pop => operand,
            Mnemonic::Push => operand & FIRST_OF_MANY,
            _ => 0,
        };
        // A register may be saved by a move too, and then the unwind table tells.
        let notes = (inst.last() + 1..program.source.statements.len())
            .take_while(|&next| program.source.words(next).0.starts_with(".cfi_"));
        for note in notes.filter(|&note| program.source.is(note, ".cfi_offset")) {
            seen.saved |= saved_by(program.source.words(note).1);
        }
    }
    // A function with that many arguments may hand some on untouched, so one that shows it speaks for its file.
    let takes_many = |seen: &Seen| {
        seen.read & (FIRST_OF_MANY & !seen.saved | general(R11) & !seen.written & !seen.saved) != 0
    };
    let any_takes_many =
        seen.iter().zip(&program.functions).any(|(seen, function)| function.compiled && takes_many(seen));
    let by_clang = program.source.compiler() == Some(Family::Clang);
    // Such a function saves nothing for its caller. Any other must fill the first registers itself.
    let may_forward = |function: usize| seen[function].restored & KEPT == 0;
    let may_pass = |(inst, holds): (&Inst, bool)| {
        let gives_many = FIRST_OF_MANY & !seen[inst.function()].written == 0;
        by_clang && (any_takes_many || holds && (gives_many || may_forward(inst.function())))
    };
    let usual = |seen: &Seen| seen.written & !seen.saved & (general(RSI) | general(RDI)) != 0;
    let dead_at_return = |seen: &Seen| {
        let spoiled = SCRATCH & seen.spoiled & !seen.saved;
        // No caller can count on what is left alone by a function that it does not see, or that calls the unknown.
        let all = if usual(seen) && (!seen.is_called || seen.calls_out) { SCRATCH } else { spoiled };
        // Clang's `swiftcall` returns a fourth word in %r8.
        if by_clang { all & !general(R8) } else { spoiled }
    };
    Conventions {
        at_return: seen.iter().map(|seen| GENERAL & !dead_at_return(seen)).collect(),
        usual: seen.iter().map(usual).collect(),
        written: seen.iter().map(|seen| seen.written).collect(),
        may_pass_r11: program.insts.iter().zip(r11_has_value(program, may_forward)).map(may_pass).collect(),
    }
}

/// For each instruction, whether every path to it has written %r11 since its last call, or still has what its
/// function may have been given there.
fn r11_has_value(program: &Program, may_be_given: impl Fn(usize) -> bool) -> Vec<bool> {
    let (insts, mut has) = (&program.insts, vec![true; program.insts.len()]);
    // Clang says so where it leaves a variable without a value on some path.
    if program.source.text.contains("implicit-def: $r11") {
        return has;
    }
    // A call before a label may never return.
    let lacks = |&index: &usize| {
        insts[index].entry && !may_be_given(insts[index].function())
            || program.only_from(index).is_some_and(|inst| inst.flow.is_call())
    };
    let mut pending = Vec::from_iter((0..insts.len()).filter(lacks));
    let mut labels: Vec<&[usize]> = program.functions.iter().map(|function| &function.taken[..]).collect();
    while let Some(index) = pending.pop() {
        let inst = &insts[index];
        if std::mem::take(&mut has[index])
            && program.effects()[index].writes & general(R11) == 0
            && !inst.flow.is_call()
        {
            pending.extend(program.successors(index).filter(|&next| !insts[next].entry));
            if inst.flow == Flow::IndirectJump {
                pending.extend(std::mem::take(&mut labels[inst.function()]));
            }
        }
    }
    has
}

/// The register of a `.cfi_offset`, by its DWARF number or its name.
fn saved_by(operands: &str) -> Locations {
    let known = [
        (RAX, "rax"),
        (RDX, "rdx"),
        (RCX, "rcx"),
        (RBX, "rbx"),
        (RSI, "rsi"),
        (RDI, "rdi"),
        (RBP, "rbp"),
        (RSP, "rsp"),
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
