//! Sees through speculative load hardening. Its masks and updates change nothing on the path that the program really
//! takes, and on any other they give an address that cannot be used. So they add no target to a branch.

use iced_x86::{ConditionCode, Instruction, Mnemonic, Register};

use super::state::State;
use super::value::Value;
use crate::decode::{Code, Decoded, InstructionIndex};
use crate::image::Image;

/// The most bytes from a label to the instruction that checks whether it was the real target.
const CHECK_REACH: u64 = 32;

/// The value that `it` leaves in its first operand, if it computes a predicate state or applies one. `operand` gives
/// the values of its operands.
pub(super) fn result(
    image: &Image,
    state: &State,
    it: &Instruction,
    mut operand: impl FnMut(u32) -> Value,
) -> Option<Value> {
    const STATE: Value = Value::Predicate;
    let own = state.get(it.op0_register());
    let immediate = it.try_immediate(1).ok().filter(|_| it.register(0).is_some());
    match (it.mnemonic(), immediate) {
        (Mnemonic::Mov, Some(0 | u64::MAX)) | (Mnemonic::Sar, Some(63)) if it.op0_register().size() >= 4 => {
            Some(STATE)
        }
        (Mnemonic::Shl, Some(47)) | (Mnemonic::Xor, Some(1)) => (own == STATE).then_some(STATE),
        (Mnemonic::Xor, None) if it.op0_register().size() >= 4 => {
            (it.register(0) == it.register(1)).then_some(STATE)
        }
        (Mnemonic::Or, None) if it.op0_register().size() >= 4 || it.register(0).is_none() => {
            match (operand(0), operand(1)) {
                (value, STATE) => Some(value),
                (STATE, value) if it.register(0).is_some() => Some(value),
                _ => None,
            }
        }
        (Mnemonic::Sub, None) => {
            let label = state.get(it.op1_register()).address().filter(|&label| is_checked_at(label, it));
            label.map(|_| STATE)
        }
        _ if it.condition_code() == ConditionCode::None => None,
        _ if it.op_count() == 1 => (own == STATE && it.op0_register() == Register::R11L).then_some(STATE),
        _ => {
            // A load that runs ahead of its branch reads the top of the stack instead on the edge that does not use it.
            let copies_stack = it.op1_register() == Register::RSP
                && (it.mnemonic() == Mnemonic::Cmovs || matches!(own, Value::Element { .. }));
            (state.get(it.op1_register()) == STATE || copies_stack || moves_poison(image, it)).then_some(own)
        }
    }
}

/// Whether `it` is a conditional move of a read-only constant whose top 17 bits are set.
pub(crate) fn moves_poison(image: &Image, it: &Instruction) -> bool {
    let address =
        it.relative_address().filter(|_| it.op_count() == 2 && it.condition_code() != ConditionCode::None);
    address.and_then(|address| image.constant_at(address)).is_some_and(|word| !word >> 47 == 0)
}

/// Whether the instruction at `index` takes the address of a label just before it, only to compare that with the target
/// of the branch that led there.
pub(crate) fn checks_own_label(code: &Code, index: InstructionIndex) -> bool {
    let Some(label) = code[index].taken_address() else { return false };
    let holder = code[index].register(0);
    code.after(index).map(|next| &code[next]).is_some_and(|next| {
        is_checked_at(label, next)
            && match next.mnemonic() {
                Mnemonic::Cmp => next.register(0) == holder || next.register(1) == holder,
                mnemonic => mnemonic == Mnemonic::Sub && next.register(1) == holder,
            }
    })
}

fn is_checked_at(label: u64, comparison: &Instruction) -> bool {
    comparison.ip().checked_sub(label).is_some_and(|distance| distance <= CHECK_REACH)
}
