//! Infers what each function's calling convention may require of the general registers.
//!
//! The System V convention cannot simply be assumed. GCC keeps values in caller-saved registers across calls to
//! functions that it knows leave them alone, and attributes such as `preserve_most` make a function keep them. So a
//! register is dead at a return only if its function is seen to clobber it. A call may read nearly any register as an
//! argument, and an exception handler may need every register that the call preserves.

use iced_x86::Register::{R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};
use iced_x86::{Mnemonic, Register};
use mitigations::compiler::Family;

use super::effects::{GENERAL, Locations, NONE, general, generals, locations};
use super::{Flow, FunctionId, Inst, InstId, PerFunction, PerInst, Program, past_prefixes};
use crate::text::spelling::att_name;
use crate::text::{Token, tokens};

/// The caller-saved registers of the System V convention that do not hold return values.
const SCRATCH: Locations = generals(&[RSI, RDI, R8, R9, R10, R11]);
/// The registers that hardening may use where they are dead. An unwinder or a debugger may still need any other.
pub(crate) const BORROWABLE: Locations = SCRATCH.union(generals(&[RAX, RCX, RDX]));

/// A call may also read %rax (the number of vector arguments) and %r10 (the static chain). Few calls do, and counting
/// them would make both live nearly everywhere. A pass that ignores them in its liveness analysis must check in some
/// other way that they are free.
pub(crate) const SET_FOR_CALL: Locations = generals(&[RAX, R10]);

/// A leaf function may keep data in this many bytes below `%rsp`, even across a jump.
pub(crate) const RED_ZONE: i32 = 128;

/// Clang's `preserve_none` passes its first arguments in these, and its eleventh in %r11.
const FIRST_OF_MANY: Locations = generals(&[R12, R13, R14, R15]);
/// The registers that are callee-saved in the System V convention, but not in `preserve_none`.
const KEPT: Locations = FIRST_OF_MANY.union(general(RBX));

pub(crate) struct Conventions {
    /// For each function, the registers that are live when it returns.
    pub at_return: PerFunction<Locations>,
    /// For each function, whether it is known to follow the System V convention, because it clobbers a register that
    /// the special conventions preserve.
    pub usual: PerFunction<bool>,
    /// For each function, the registers that it writes anywhere.
    pub written: PerFunction<Locations>,
    /// For each function, the registers that it writes and does not save, so that its callers cannot rely on them.
    pub clobbered: PerFunction<Locations>,
    /// For each function, whether it uses `%rdi` or `%rsi` without saving it, as no function of the Windows convention does.
    pub takes_system_v_arguments: PerFunction<bool>,
    /// For each instruction, whether a call there might have an argument in %r11.
    pub may_pass_r11: PerInst<bool>,
    /// For each function, those of this file that it may call through a register while GCC knows which one it is.
    pub named_callees: PerFunction<Vec<FunctionId>>,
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
    let (mut seen, named_callees) = (program.per_function(Seen::default()), named_callees(program));
    for (index, inst) in program.insts.iter_enumerated() {
        let effects = &program.effects()[index];
        if let Some(target) = inst.target().filter(|&target| program.insts[target].entry) {
            seen[program.insts[target].function()].is_called = true;
        }
        let seen = &mut seen[inst.function()];
        seen.calls_out |= inst.flow.is_call() && !inst.stays_in_file;
        let leaves = inst.flow == Flow::IndirectJump && program.function(index).taken.is_empty();
        let is_unknown =
            (leaves || inst.flow == Flow::IndirectCall) && named_callees[inst.function()].is_empty();
        seen.spoiled |= effects.kills | if is_unknown { general(R11) } else { NONE };
        (seen.read, seen.written) = (seen.read | effects.reads, seen.written | effects.writes);
        // A function that never returns pops nothing, so pushes count too. But a push of a scratch register may be
        // passing an argument.
        let operand = locations(inst.code.op0_register());
        seen.restored |= if inst.is(Mnemonic::Pop) { operand } else { NONE };
        seen.saved |= match inst.code.mnemonic() {
            Mnemonic::Pop => operand,
            Mnemonic::Push => operand & FIRST_OF_MANY,
            _ => NONE,
        };
        // A register may also be saved by a `mov`, which the `.cfi_offset` after it reveals.
        let notes = program
            .source
            .onwards(inst.last() + 1)
            .take_while(|&next| program.source.words(next).0.starts_with(".cfi_"));
        for note in notes.filter(|&note| program.source.is(note, ".cfi_offset")) {
            seen.saved |= saved_by(program.source.words(note).1);
        }
    }
    // A function with that many register arguments may pass some on untouched. So if any function is seen to take them,
    // every call in the file is assumed to.
    let takes_many = |seen: &Seen| {
        seen.read.intersects(FIRST_OF_MANY & !seen.saved | general(R11) & !seen.written & !seen.saved)
    };
    let any_takes_many =
        seen.iter().zip(&program.functions).any(|(seen, function)| function.compiled && takes_many(seen));
    let by_clang = program.source.compiler() == Some(Family::Clang);
    // Only a function that restores no callee-saved register can be a `preserve_none` one that passes %r11 on. Any
    // other must first fill the registers of the earlier arguments itself.
    let may_forward = |function: FunctionId| !seen[function].restored.intersects(KEPT);
    let may_pass = |(inst, holds): (&Inst, bool)| {
        let gives_many = seen[inst.function()].written.contains(FIRST_OF_MANY | general(R11));
        by_clang && (any_takes_many || holds && (gives_many || may_forward(inst.function())))
    };
    let usual = |seen: &Seen| seen.written.intersects(!seen.saved & (general(RSI) | general(RDI)));
    let dead_at_return = |seen: &Seen| {
        let spoiled = SCRATCH & seen.spoiled & !seen.saved;
        // A caller can rely on untouched scratch registers only if it sees this function, and the function calls no
        // unknown code.
        let all = if usual(seen) && (!seen.is_called || seen.calls_out) { SCRATCH } else { spoiled };
        // Clang's `swiftcall` returns a fourth word in %r8.
        if by_clang { all & !general(R8) } else { spoiled }
    };
    Conventions {
        at_return: seen.iter().map(|seen| GENERAL & !dead_at_return(seen)).collect(),
        usual: seen.iter().map(usual).collect(),
        written: seen.iter().map(|seen| seen.written).collect(),
        clobbered: seen.iter().map(|seen| seen.written & !seen.saved).collect(),
        takes_system_v_arguments: seen
            .iter()
            .map(|seen| seen.read.intersects(generals(&[RDI, RSI]) & !seen.saved))
            .collect(),
        may_pass_r11: program.insts.iter().zip(has_value(program, R11, may_forward)).map(may_pass).collect(),
        named_callees,
    }
}

/// The functions whose address each function with an indirect branch takes. In the large code model, and with
/// `-mforce-indirect-call`, GCC calls even these through a register, and still relies on the registers that they leave alone.
fn named_callees(program: &Program) -> PerFunction<Vec<FunctionId>> {
    let (mut named, mut branches) = (program.per_function(Vec::new()), program.per_function(false));
    if program.source.compiler() != Some(Family::Gcc) {
        return named;
    }
    for inst in &program.insts {
        branches[inst.function()] |= inst.flow.is_indirect()
            || inst.thunk.is_some()
            || inst.target().is_some_and(|to| program.insts[to].thunk.is_some());
    }
    let may_name =
        |inst: &Inst| inst.flow == Flow::Next && (inst.relocated || inst.code.is_ip_rel_memory_operand());
    for (index, inst) in
        program.insts.iter_enumerated().filter(|(_, inst)| branches[inst.function()] && may_name(inst))
    {
        let callee = |token| match token {
            Token::Name(name) => program.inst_named(name).filter(|&start| program.insts[start].entry),
            _ => None,
        };
        let callees = tokens(past_prefixes(program.text(index)).1).filter_map(callee);
        named[inst.function()].extend(callees.map(|start| program.insts[start].function()));
    }
    named
}

/// For each instruction, whether `register` may hold an argument: on every path, it has been written since the last call, or
/// still holds what the function may have received in it.
pub(crate) fn has_value(
    program: &Program,
    register: Register,
    may_be_given: impl Fn(FunctionId) -> bool,
) -> PerInst<bool> {
    let (insts, mut has) = (&program.insts, program.per_inst(true));
    // Clang writes this comment where it leaves a register undefined on some path, so the analysis below would be wrong.
    if program.source.text.contains(&format!("implicit-def: ${}", &att_name(register)[1..])) {
        return has;
    }
    // A call that is followed by a label may never return, so only a call that is the sole predecessor counts.
    let lacks = |&index: &InstId| {
        insts[index].entry && !may_be_given(insts[index].function())
            || program.only_from(index).is_some_and(|inst| inst.flow.is_call())
    };
    let mut pending = Vec::from_iter(insts.keys().filter(lacks));
    let mut labels: PerFunction<&[InstId]> =
        program.functions.iter().map(|function| &function.taken[..]).collect();
    while let Some(index) = pending.pop() {
        let inst = &insts[index];
        if std::mem::take(&mut has[index])
            && !program.effects()[index].writes.intersects(general(register))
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
    found.map_or(NONE, |&(register, _)| general(register) & SCRATCH)
}
