//! Recognises fenced returns, and indirect jumps that are written as a push and a return.

use iced_x86::{Instruction, Mnemonic, Register};

use super::cursor::{inverts_return_slot, is_near_return, keeps_return_slot, push_before};
use super::roles::{Idioms, Role};
use crate::decode::{Code, Decoded, InstructionIndex};

/// `shlq $0,(%rsp); lfence; ret`, or the same with `orq $0` or two `notq`.
pub(super) fn recognise_return(idioms: &mut Idioms, code: &Code, index: InstructionIndex) {
    let mut first = index;
    if let Some(last) = fenced_step(code, index).filter(|_| is_near_return(&code[index])) {
        let other_inversion =
            || code.back_over(last, Decoded::is_fence).filter(|&at| inverts_return_slot(&code[at]));
        let start = match &code[last] {
            access if keeps_return_slot(access) => Some(last),
            access if inverts_return_slot(access) => other_inversion(),
            _ => None,
        };
        if let Some(start) = start {
            idioms.give(index, Role::FENCED_RETURN);
            idioms.give(last, Role::RETURN_ACCESS);
            idioms.give(start, Role::RETURN_ACCESS);
            first = start;
        }
    }
    if push_before(code, first).is_some() {
        idioms.give(index, Role::COMPUTED_JUMP);
        idioms.upsets_shadow_stack = true;
    }
}

/// `pop %reg; lfence; jmp *%reg` is a return. Any other indirect jump may lead to a label.
pub(super) fn recognise_jump(idioms: &mut Idioms, code: &Code, index: InstructionIndex) {
    let target = code[index].register(0);
    let pops_return_address = |&at: &InstructionIndex| {
        code[at].mnemonic() == Mnemonic::Pop && code[at].register(0) == target && !undoes_push(code, at)
    };
    match fenced_step(code, index).filter(|_| target.is_some()).filter(pops_return_address) {
        Some(pop) => {
            idioms.give(pop, Role::RETURN_ACCESS);
            idioms.give(index, Role::POPPED_RETURN);
            idioms.upsets_shadow_stack = true;
        }
        None => idioms.give(index, Role::COMPUTED_JUMP),
    }
}

/// Whether `pop` takes a word that was pushed shortly before it, and so no return address.
fn undoes_push(code: &Code, pop: InstructionIndex) -> bool {
    const REACH: usize = 8;
    let earlier =
        std::iter::successors(code.only_before(pop), |&at| code.only_before(at)).map(|at| &code[at]);
    let moves_stack = |it: &&Instruction| it.is_stack_instruction() || it.register(0) == Some(Register::RSP);
    earlier.take(REACH).find(moves_stack).is_some_and(|it| it.mnemonic() == Mnemonic::Push)
}

/// The instruction before the fence that is directly before `index`.
fn fenced_step(code: &Code, index: InstructionIndex) -> Option<InstructionIndex> {
    code.back_over(index, |before| before.is_fence() || before.is_nop())
        .filter(|_| code.is_fenced_before(index))
}
