//! Rewrites indirect calls and jumps, for `retpoline` and `lvi-cfi`.
//!
//! `retpoline` defends against a target that is predicted from poisoned state (Spectre v2), and `lvi-cfi` against one
//! that is injected into the load that fetches it. A branch through memory loads and jumps in one step, so it is split
//! into a load and a branch through a register. If no register is free, the target is pushed below the red zone and
//! reached by a return.

use iced_x86::Register;
use mitigations::policy::{Part, Policy};

use super::cet_note::{self, BRANCH_TRACKING, SHADOW_STACK};
use super::returns::{call_over_trap, shared};
use crate::Error;
use crate::edit::Edits;
use crate::passes::operand::fetch;
use crate::program::effects::{general, lowest_register};
use crate::program::{BORROWABLE, Flow, InstId, Program, RED_ZONE, SET_FOR_CALL};
use crate::text::spelling::att_name;

pub(crate) fn rewrite<'a>(program: &'a Program<'a>, policy: &Policy) -> Result<Edits<'a>, Error> {
    let (mut edits, retpoline) = (Edits::new(program), policy.has(Part::Retpoline));
    let mut returns_elsewhere = false;
    for (index, inst) in program.open().filter(|(_, inst)| inst.flow.is_indirect() && !inst.tls.member) {
        let text = if !inst.has_memory_operand() {
            if !retpoline {
                continue;
            }
            Ok(through_retpoline(&mut edits, index, inst.code.op0_register(), policy))
        } else if let Some(register) = free_register(program, index) {
            let branch = if retpoline {
                through_retpoline(&mut edits, index, register, policy)
            } else {
                through_register(&edits, index, register)
            };
            fetch(&edits, index, Some(register), 0).map(|load| format!("{load}\n{branch}"))
        } else {
            returns_elsewhere = true;
            through_stack(&mut edits, index, retpoline)
        };
        returns_elsewhere |= retpoline;
        edits.replace_or_refuse(index, text);
    }
    if returns_elsewhere {
        cet_note::withdraw(&mut edits, SHADOW_STACK | BRANCH_TRACKING);
    }
    Ok(edits)
}

fn free_register(program: &Program, index: InstId) -> Option<Register> {
    let inst = &program.insts[index];
    if program.is_compiled(index)
        && (inst.flow == Flow::IndirectCall || program.function(index).taken.is_empty())
    {
        return free_on_leaving(program, index);
    }
    // A register that only forms the operand's address is free once the target has been loaded.
    let addresses = program.effects()[index].addresses;
    let free = BORROWABLE & !(SET_FOR_CALL & !addresses) & !program.live_after()[index];
    lowest_register(if free.intersects(general(Register::R11)) { general(Register::R11) } else { free })
}

/// A register that is free at a compiler's indirect call or tail call. That is normally %r11, which compilers do not
/// keep across a call to an unknown function. If the call may pass an argument in %r11, %r10 is used instead, unless it
/// may hold a static chain or a value that a caller relies on.
fn free_on_leaving(program: &Program, index: InstId) -> Option<Register> {
    let (conventions, inst) = (program.conventions(), &program.insts[index]);
    // The target may be a known function, whose address was spilled.
    if matches!(inst.code.memory_base(), Register::RSP | Register::RBP)
        && !conventions.named_callees[inst.function()].is_empty()
    {
        return None;
    }
    if !(inst.flow.is_call() && conventions.may_pass_r11[index]) {
        return Some(Register::R11);
    }
    let unused = !conventions.written[inst.function()].intersects(general(Register::R10));
    (unused && conventions.usual[inst.function()]).then_some(Register::R10)
}

fn through_register(edits: &Edits, index: InstId, register: Register) -> String {
    let inst = &edits.program.insts[index];
    let untracked = if inst.code.segment_prefix() == Register::DS { "notrack " } else { "" };
    edits.att(
        index,
        &format!("{untracked}{} *{}", if inst.flow.is_call() { "call" } else { "jmp" }, att_name(register)),
    )
}

fn through_retpoline(edits: &mut Edits, index: InstId, register: Register, policy: &Policy) -> String {
    let name = att_name(register);
    if edits.program.insts[index].flow.is_call() {
        let body = |edits: &mut Edits| {
            format!("{}\n.cfi_adjust_cfa_offset 8\nmov {name}, (%rsp)\nret\nint3", call_over_trap(edits))
        };
        return format!("call {}", shared(edits, &format!("retpoline_{}", &name[1..]), policy, body));
    }
    // A jump gets its retpoline inline, so that the unwind table of its own function covers it.
    let (call, unwind) = (call_over_trap(edits), |bytes| edits.unwind(index, bytes));
    let text = format!(
        "{}\n{call}{}\nmov {name}, (%rsp)\nret ${RED_ZONE}{}",
        edits.lower_stack(index, RED_ZONE),
        unwind(8),
        unwind(-RED_ZONE - 8)
    );
    edits.att(index, &text)
}

fn through_stack(edits: &mut Edits, index: InstId, retpoline: bool) -> Result<String, &'static str> {
    let call = retpoline.then(|| call_over_trap(edits));
    let [inner, outer] = edits.labels();
    let unwind = |bytes| edits.unwind(index, bytes);
    let steer = call
        .map(|call| format!("{call}{}\n{}\n", unwind(8), edits.lower_stack(index, -8)))
        .unwrap_or_default();
    let inst = &edits.program.insts[index];
    let (open, below, close) = if inst.flow.is_call() {
        (
            format!("jmp {outer}\n{inner}:{}", unwind(8)),
            8,
            format!("ret{}\n{outer}:\ncall {inner}", unwind(-16)),
        )
    } else {
        (edits.lower_stack(index, RED_ZONE), RED_ZONE, format!("ret ${RED_ZONE}{}", unwind(-RED_ZONE - 8)))
    };
    // The return address would overwrite a target that lies just below %rsp, so that is first copied further down.
    let may_be_overwritten = inst.flow.is_call()
        && !edits.program.is_compiled(index)
        && matches!(inst.code.memory_base(), Register::RSP | Register::RBP)
        && inst.code.memory_displacement64().cast_signed() < 0;
    let (save, push) = if may_be_overwritten {
        let copy = edits.att(index, &format!("popq -16(%rsp){}", unwind(-8)));
        (
            format!("{}{}\n{copy}\n", fetch(edits, index, None, 0)?, unwind(8)),
            edits.att(index, "pushq -8(%rsp)"),
        )
    } else {
        (String::new(), fetch(edits, index, None, below)?)
    };
    Ok(format!(
        "{save}{}\n{push}{}\n{}",
        edits.att(index, &open),
        unwind(8),
        edits.att(index, &(steer + &close))
    ))
}
