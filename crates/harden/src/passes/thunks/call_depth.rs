//! `call-depth`: refills the return stack buffer before it runs empty.
//!
//! On Skylake-class CPUs, a return that finds the buffer empty is predicted from state that an attacker can poison. To
//! track the depth, a thread-local word is shifted right on each function entry and left on each return. When it
//! becomes zero the buffer may be empty, and the return thunk refills it.
//!
//! The count is only an estimate: unhardened libraries, signals, `longjmp` and exceptions all skew it.

use iced_x86::{Mnemonic, Register};
use mitigations::policy::Policy;

use super::cet_note::{self, SHADOW_STACK};
use super::returns::{ret, shared};
use crate::Error;
use crate::cfg::taint::functions_switching_stacks;
use crate::edit::Edits;
use crate::program::{Flow, Inst, InstId, PerFunction, PerInst, Program, RED_ZONE, past_prefixes};
use crate::text::{Source, StatementId};

/// The symbol of the depth counter. Other modules can see it, so that a process has one counter for each thread.
const DEPTH: &str = "__spectax_call_depth";
const BUFFER_ENTRIES: usize = 16;

pub(crate) fn account<'a>(program: &'a Program<'a>, policy: &Policy) -> Result<Edits<'a>, Error> {
    let mut edits = Edits::new(program);
    let red_zone = functions_using_the_red_zone(program);
    let is_handed_red_zone = entries_handed_a_red_zone(program, &red_zone);
    let switching = functions_switching_stacks(program);
    for (index, inst) in
        program.open().filter(|&(index, inst)| !program.function(index).own && inst.thunk.is_none())
    {
        // Code written by hand may pass flags into a function, or out of one.
        let keep_flags = !program.is_compiled(index);
        if inst.entry && !is_accounted(program, program.past_preamble(index)) {
            if program.defines("_start") {
                edits.refuse(index, "start-up code runs before there is any thread-local storage");
            }
            if returns_from_signal(program, index) {
                edits.refuse(index, "unwinders know the return from a signal handler by its first bytes");
            }
            if keep_flags && red_zone[inst.function()] && is_handed_red_zone[index] {
                edits.refuse(
                    index,
                    "the code that leads here may leave values in the red zone, where the call is counted",
                );
            }
            let unwind = |bytes| edits.unwind(index, bytes);
            let (save, restore) = saving(keep_flags, &unwind);
            // The `nop` keeps a breakpoint off `pushfq`, which would save the debugger's trap flag for `popfq` to
            // restore.
            let first = if keep_flags { "nop\n" } else { "" };
            edits.on_entry(
                index,
                &edits.att(index, &format!("{first}{save}\nsarq $5, %fs:(%rax)\n{restore}")),
            );
        }
        if inst.flow == Flow::Return {
            let thunk = return_thunk(&mut edits, policy, keep_flags, inst.popped());
            edits.replace(index, &format!("jmp {thunk}"));
        } else if is_tail_call(&edits, index, switching[inst.function()]) && !has_left(program, index) {
            let may_stay = inst.flow == Flow::IndirectJump && !program.function(index).taken.is_empty();
            if keep_flags && red_zone[inst.function()] && !may_stay {
                edits
                    .refuse(index, "it jumps to another function, which may go on using this one's red zone");
            }
            // The target of a tail call counts its own entry, so this function's must be undone. A call to the return
            // thunk does that.
            let mut leave = format!("call {}", return_thunk(&mut edits, policy, keep_flags, 0));
            if may_stay && (keep_flags || red_zone[inst.function()]) {
                let (down, up) = (edits.lower_stack(index, RED_ZONE), edits.lower_stack(index, -RED_ZONE));
                leave = edits.att(index, &format!("{down}\n{leave}\n{up}"));
            }
            if inst.flow == Flow::Conditional {
                edits.on_taken_edge(index, &format!("{leave}\n"), None);
            } else {
                edits.before(index, &leave);
            }
        }
    }
    if !edits.is_empty() {
        cet_note::withdraw(&mut edits, SHADOW_STACK);
        if !program.source.statements.keys().any(|statement| program.source.words(statement).0 == DEPTH) {
            edits.define(DEPTH, |_| {
                format!(
                    ".section .tdata.{DEPTH},\"awTG\",@progbits,{DEPTH},comdat\n.p2align 3\n.weak {DEPTH}\n\
                     .type {DEPTH}, @object\n.size {DEPTH}, 8\n{DEPTH}:\n.quad 1 << 63"
                )
            });
        }
    }
    Ok(edits)
}

/// Two pieces of assembly: one saves `%rax` and loads the counter's thread-local offset into it, and the other restores
/// it. With `keep_flags` they save and restore the flags too.
fn saving(keep_flags: bool, unwind: &dyn Fn(i32) -> String) -> (String, String) {
    let (more, less) = (unwind(8), unwind(-8));
    let (save, restore) =
        (format!("push %rax{more}\nmovq {DEPTH}@gottpoff(%rip), %rax"), format!("pop %rax{less}"));
    if keep_flags {
        (format!("pushfq{more}\n{save}"), format!("{restore}\npopfq{less}"))
    } else {
        (save, restore)
    }
}

/// Defines the thunk that counts a return and refills the buffer if needed, and returns its name.
fn return_thunk(edits: &mut Edits, policy: &Policy, keep_flags: bool, popped: u16) -> String {
    shared(
        edits,
        &format!("depth_return{popped}{}", if keep_flags { "_flags" } else { "" }),
        policy,
        |edits| {
            let (save, restore) = saving(keep_flags, &|bytes| format!("\n.cfi_adjust_cfa_offset {bytes}"));
            let (leave, [refill]) = (format!("{restore}\n{}\nint3", ret(popped)), edits.labels());
            let calls = edits
                .labels::<BUFFER_ENTRIES>()
                .map(|next| format!("call {next}\nint3\n{next}:\n.cfi_adjust_cfa_offset 8\n"))
                .concat();
            let pushed = BUFFER_ENTRIES * 8;
            format!(
                "{save}\nshlq $5, %fs:(%rax)\njz {refill}\n.cfi_remember_state\n{leave}\n{refill}:\n.cfi_restore_state\n\
             {calls}lea {pushed}(%rsp), %rsp\n.cfi_adjust_cfa_offset -{pushed}\nmovq $-1, %fs:(%rax)\n{leave}"
            )
        },
    )
}

/// Whether the code at `start` does nothing but call `rt_sigreturn`.
fn returns_from_signal(program: &Program, start: InstId) -> bool {
    const RT_SIGRETURN: u64 = 15;
    let code = &program.insts[start].code;
    code.mnemonic() == Mnemonic::Mov
        && code.op0_register().full_register() == Register::RAX
        && code.try_immediate(1).is_ok_and(|number| number == RT_SIGRETURN)
        && program.adjacent(start).is_some_and(Inst::is_system_call)
}

/// Whether the function whose code begins at `start` already counts its entry.
fn is_accounted(program: &Program, start: InstId) -> bool {
    let is_padding = |inst: &Inst| inst.is(Mnemonic::Lfence) || inst.is(Mnemonic::Nop);
    let mut first = program.insts[start..].iter().filter(|inst| !is_padding(inst)).take(4).peekable();
    while let Some(inst) = first.next() {
        if program.source.text_of(inst.last()).contains(DEPTH) {
            return first
                .peek()
                .is_some_and(|shift| shift.is(Mnemonic::Sar) && shift.code.segment_prefix() == Register::FS);
        }
    }
    false
}

fn is_tail_call(edits: &Edits, index: InstId, switches_stack: bool) -> bool {
    let (program, inst) = (edits.program, &edits.program.insts[index]);
    match (inst.flow, inst.target()) {
        (Flow::Jump | Flow::Conditional, Some(target)) => {
            program.insts[target].entry && !program.function(target).own && !loops_back(edits, inst, target)
        }
        (Flow::Jump | Flow::Conditional, None) => !inst.stays_in_file,
        (Flow::IndirectJump, _) if program.is_compiled(index) => {
            // Mistaking a computed `goto` for a tail call is safe, since it only makes the refill happen sooner.
            let source = program.source;
            let keeps_frame = source.contexts[inst.first()].in_frame && !switches_stack;
            program.function(index).taken.is_empty()
                || source.remark(inst.last()).contains("TAILCALL")
                || !keeps_frame && !is_switch(program, index)
        }
        // In hand-written code every indirect jump counts as a tail call, even one that may stay in its function.
        (Flow::IndirectJump, _) => true,
        _ => false,
    }
}

/// Whether a compiler's indirect jump belongs to a `switch`. GCC puts the jump table directly after it. Clang either
/// names the table in the jump, or adds the table's address to an entry just before.
fn is_switch(program: &Program, index: InstId) -> bool {
    let (source, jump) = (program.source, &program.insts[index]);
    let next = jump.last() + 1;
    let target = jump.code.op0_register();
    let earlier = program.insts[..index].iter().rev().take_while(|inst| inst.flow == Flow::Next);
    let writer = earlier.take(16).find(|inst| inst.code.op0_register() == target);
    next < source.statements.next_key() && source.is(next, ".section")
        || program.text(index).contains(".LJTI")
        || is_clangs_label(source, next)
            && !jump.has_memory_operand()
            && writer.is_some_and(|sum| sum.is(Mnemonic::Add) && sum.code.op1_register() != Register::None)
}

fn is_clangs_label(source: &Source, statement: StatementId) -> bool {
    statement < source.statements.next_key()
        && [".LBB", ".Ltmp", ".Lfunc_end"].iter().any(|start| source.words(statement).0.starts_with(start))
}

/// Whether a jump to the first instruction of its own function is a loop, whose label comes after the code that counts
/// the function's entry.
fn loops_back(edits: &Edits, jump: &Inst, target: InstId) -> bool {
    let program = edits.program;
    let label = past_prefixes(program.source.text_of(jump.last())).1;
    let is_numbered = label.starts_with(|c: char| c.is_ascii_digit());
    program.insts[target].function() == jump.function()
        && (is_numbered || label.starts_with('.') && !label.contains('$'))
        && edits.is_past_entry(target, if is_numbered { label.trim_end_matches(['b', 'f']) } else { label })
}

/// Whether an earlier run of this pass has already put a call to the thunk before this jump.
fn has_left(program: &Program, index: InstId) -> bool {
    let near = program.insts[..index].iter().rev().take_while(|inst| inst.falls).find(|inst| {
        !(inst.is(Mnemonic::Lfence) || inst.is(Mnemonic::Lea) && inst.code.op0_register() == Register::RSP)
    });
    near.is_some_and(|call| {
        call.flow == Flow::Call && call.target().is_some_and(|target| program.function(target).own)
    })
}

fn functions_using_the_red_zone(program: &Program) -> PerFunction<bool> {
    let mut using = program.per_function(false);
    for inst in &program.insts {
        // Once %rsp is copied, the red zone may be used through the copy. For hand-written code that is assumed only if
        // an indirect jump may stay in the function.
        let function = &program.functions[inst.function()];
        let copies = inst.code.op1_register() == Register::RSP
            || !function.compiled && inst.is(Mnemonic::Lea) && inst.code.memory_base() == Register::RSP;
        using[inst.function()] |= copies && (function.compiled || !function.taken.is_empty());
        using[inst.function()] |= inst.code.memory_base() == Register::RSP
            && inst.code.memory_displacement64().cast_signed() < 0
            && inst.code.op0_register() != Register::RSP;
    }
    using
}

/// For each instruction, whether it may be entered with live data in the red zone: code that uses the red zone falls
/// through to it, or is exempt and jumps to it.
fn entries_handed_a_red_zone(program: &Program, red_zone: &PerFunction<bool>) -> PerInst<bool> {
    let mut handed = program.per_inst(false);
    for (index, inst) in program.insts.iter_enumerated().filter(|(_, inst)| red_zone[inst.function()]) {
        let jumps = program.function(index).exempt && !inst.flow.is_call();
        let runs_on = inst.falls && !program.is_compiled(index);
        let next = inst.target().filter(|_| jumps).into_iter().chain(runs_on.then_some(index + 1));
        next.for_each(|next| handed[next] = true);
    }
    handed
}
