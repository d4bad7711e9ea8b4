//! Finds hand-written code that keeps data below `%rsp` across a call, or takes a result from there.
//!
//! That works only while the callee is known to leave those bytes alone. Hardening adds code to the callee that pushes.

use foldhash::{HashSet, HashSetExt};
use iced_x86::{Mnemonic, Register};

use super::{Survey, is_by_hand};
use crate::program::effects::RSP;
use crate::program::{Fault, Flow, Inst, InstId, Program, RED_ZONE};

/// How many instructions after a call are searched.
const MOST_STEPS: usize = 256;
/// The bytes of the red zone in which a call leaves its return address.
const RETURN_ADDRESS: u128 = 0xff << (RED_ZONE - 8);

pub(super) fn find(survey: &Survey, faults: &mut Vec<Fault>) {
    let program = survey.program;
    let is_call = |&index: &InstId| {
        let inst = &program.insts[index];
        inst.flow.is_call() && inst.falls && inst.thunk.is_none() && inst.target() != Some(index + 1)
    };
    for call in survey.regions.iter().cloned().flatten().filter(is_call) {
        let Some(read) = first_stale_read(program, call) else { continue };
        // It is the callee that must stay as it is. If that is not in this file, the caller stands in for it.
        let changed = program.insts[call].target().unwrap_or(call);
        if !program.function(changed).exempt && !program.function(changed).own {
            let reason = "it reads data that stayed below %rsp across a call, where hardening makes the callee push; \
                          lower %rsp before the call";
            faults
                .push(Fault { statement: program.insts[read].last(), ..Fault::at(program, changed, reason) });
        }
    }
}

/// The first instruction after `call` that reads bytes of the red zone which have not been written since.
fn first_stale_read(program: &Program, call: InstId) -> Option<InstId> {
    let (mut pending, mut visited) = (vec![(call + 1, RETURN_ADDRESS)], HashSet::new());
    while let Some((index, written)) = pending.pop().filter(|_| visited.len() < MOST_STEPS) {
        if !visited.insert(index) || !is_by_hand(program, index) {
            continue;
        }
        let (inst, effects) = (&program.insts[index], &program.effects()[index]);
        let bytes = accessed_bytes(inst);
        // A locked instruction on the red zone is the usual memory barrier, and its value does not matter.
        if effects.loads && bytes & !written != 0 && !inst.code.has_lock_prefix() {
            return Some(index);
        }
        // Once %rsp has moved or has been copied, offsets no longer show which bytes are written.
        let loses_track = effects.writes.intersects(RSP)
            || inst.code.op1_register() == Register::RSP
            || inst.code.memory_base() == Register::RSP
                && (inst.is(Mnemonic::Lea) || inst.code.memory_index() != Register::None);
        if !loses_track && matches!(inst.flow, Flow::Next | Flow::Jump | Flow::Conditional) {
            pending.extend(program.successors(index).map(|next| (next, written | bytes)));
        }
    }
    None
}

/// One bit for each byte of the red zone that the memory operand of `inst` covers, from the lowest address up.
fn accessed_bytes(inst: &Inst) -> u128 {
    let code = &inst.code;
    if code.memory_base() != Register::RSP || code.memory_index() != Register::None {
        return 0;
    }
    let start = code.memory_displacement64().cast_signed() + i64::from(RED_ZONE);
    let bits = (start..).take(code.memory_size().size()).filter(|bit| (0..i64::from(RED_ZONE)).contains(bit));
    bits.fold(0, |bytes, bit| bytes | 1 << bit)
}
