//! Finds hand-written code that keeps data below `%rsp` across a call, or takes a result from there.
//!
//! That works only while the callee is known to leave those bytes alone. Hardening adds code to the callee that pushes.

use std::ops::Range;

use foldhash::{HashSet, HashSetExt};
use iced_x86::{Mnemonic, Register};

use super::{Survey, is_by_hand};
use crate::program::effects::{Locations, RSP, general, registers};
use crate::program::{Fault, Flow, InstId, Program, RED_ZONE};

/// How many instructions after a call are searched.
const MOST_STEPS: usize = 256;

pub(super) fn find(survey: &Survey, faults: &mut Vec<Fault>) {
    let program = survey.program;
    let mut visited = HashSet::new();
    for start in survey.regions.iter().cloned().flatten() {
        let mut pending = vec![(start, Pointers::new())];
        while let Some((index, mut pointers)) = pending.pop() {
            if !is_by_hand(program, index) || !visited.insert(index) {
                continue;
            }
            let inst = &program.insts[index];
            if !inst.flow.is_call() {
                pointers.step(program, index);
                pending.extend(program.successors(index).map(|next| (next, pointers)));
            } else if inst.falls && inst.thunk.is_none() && inst.target() != Some(index + 1) {
                pointers.forget(survey.clobbered_by(inst.target()));
                faults.extend(
                    first_stale_read(program, index, pointers).and_then(|read| fault(program, index, read)),
                );
                pending.push((index + 1, pointers));
            }
        }
    }
}

/// It is the callee that must stay as it is. If that is not in this file, the caller stands in for it.
fn fault(program: &Program, call: InstId, read: InstId) -> Option<Fault> {
    let reason = "it reads data that stayed below %rsp across a call, where hardening makes the callee push; lower %rsp \
                  before the call";
    let changed = program.insts[call].target().unwrap_or(call);
    let function = program.function(changed);
    (!function.exempt && !function.own)
        .then(|| Fault { statement: program.insts[read].last(), ..Fault::at(program, changed, reason) })
}

/// The first instruction after `call` that reads bytes of the red zone of which none has been written since.
fn first_stale_read(program: &Program, call: InstId, pointers: Pointers) -> Option<InstId> {
    // The zone lies below the return address, and has one bit for each byte, from the lowest address up.
    let bottom = pointers.get(Register::RSP)? - 8 - i64::from(RED_ZONE);
    let in_zone = |bytes: Range<i64>| {
        let bits = (bytes.start - bottom).max(0)..(bytes.end - bottom).min(RED_ZONE.into());
        bits.fold(0_u128, |zone, bit| zone | 1 << bit)
    };
    let (mut pending, mut visited) = (vec![(call + 1, pointers, u128::MAX)], HashSet::new());
    while let Some((index, mut pointers, mut stale)) = pending.pop().filter(|_| visited.len() < MOST_STEPS) {
        if !visited.insert(index) || !is_by_hand(program, index) {
            continue;
        }
        let (inst, effects) = (&program.insts[index], &program.effects()[index]);
        let is_exact = inst.has_memory_operand() && inst.code.memory_index() == Register::None;
        match pointers.operand(program, index).filter(|_| is_exact) {
            Some(start) if effects.touches_memory => {
                let bytes =
                    in_zone(start..start + i64::try_from(inst.code.memory_size().size()).unwrap_or(0));
                // A locked instruction on the red zone is the usual memory barrier, and its value does not matter.
                if effects.loads && bytes != 0 && stale & bytes == bytes && !inst.code.has_lock_prefix() {
                    return Some(index);
                }
                stale &= !bytes;
            }
            // A store to an unknown place may have filled the zone.
            None if effects.stores
                && !inst.code.is_stack_instruction()
                && !inst.code.is_ip_rel_memory_operand() =>
            {
                continue;
            }
            _ => {}
        }
        let before = pointers.get(Register::RSP)?;
        if !pointers.step(program, index) {
            continue;
        }
        // Bytes that are pushed or allocated hold nothing of before the call.
        stale &= !in_zone(pointers.get(Register::RSP)?..before);
        if matches!(inst.flow, Flow::Next | Flow::Jump | Flow::Conditional) && !inst.is_system_call() {
            pending.extend(program.successors(index).map(|next| (next, pointers, stale)));
        }
    }
    None
}

/// For each general register that points into the stack, its offset from where `%rsp` was at the start of the search.
#[derive(Clone, Copy)]
struct Pointers([Option<i64>; 16]);

impl Pointers {
    fn new() -> Self {
        let mut offsets = [None; 16];
        offsets[Register::RSP.number()] = Some(0);
        Self(offsets)
    }

    fn get(&self, register: Register) -> Option<i64> {
        register.is_gpr64().then(|| self.0[register.number()])?
    }

    fn forget(&mut self, set: Locations) {
        registers(set & !RSP).for_each(|register| self.0[register.number()] = None);
    }

    /// The offset that the memory operand of an instruction names, without its index.
    fn operand(&self, program: &Program, index: InstId) -> Option<i64> {
        let code = &program.insts[index].code;
        self.get(code.memory_base())?.checked_add(code.memory_displacement64().cast_signed())
    }

    /// Applies an instruction that is no call. Returns `false` if it has given `%rsp` an unknown value, and so offsets start anew.
    fn step(&mut self, program: &Program, index: InstId) -> bool {
        let (code, writes) = (&program.insts[index].code, program.effects()[index].writes);
        let (target, immediate) = (code.op0_register(), code.try_immediate(1).ok().map(u64::cast_signed));
        let value = match code.mnemonic() {
            Mnemonic::Mov => self.get(code.op1_register()),
            Mnemonic::Lea => self.operand(program, index).filter(|_| code.memory_index() == Register::None),
            Mnemonic::Add => self.get(target).zip(immediate).map(|(offset, bytes)| offset + bytes),
            Mnemonic::Sub => self.get(target).zip(immediate).map(|(offset, bytes)| offset - bytes),
            _ => None,
        };
        let pushed = i64::from(code.stack_pointer_increment());
        let stack = self.get(Register::RSP).map(|offset| offset + pushed);
        if writes.intersects(RSP) && pushed == 0 && (target != Register::RSP || value.is_none()) {
            *self = Self::new();
            return false;
        }
        self.forget(writes);
        self.0[Register::RSP.number()] = stack;
        if target.is_gpr64() && writes.intersects(general(target)) && value.is_some() {
            self.0[target.number()] = value;
        }
        true
    }
}
