//! Follows an address of code through registers, the stack and variables, to see whether it is added to or read through.
//!
//! Each walk starts from one place and takes a limited number of steps, so all of them together take linear time.

use foldhash::{HashMap, HashMapExt};
use iced_x86::{Mnemonic, Register};

use super::Survey;
use super::state::{State, Value, with_variable_resolved};
use crate::program::effects::{general, registers};
use crate::program::{Flow, FunctionId, Inst, InstId, Program, past_prefixes};
use crate::text::{Token, tokens};

/// The steps that a walk may take outside the function that it is asked to cover.
const MOST_STEPS: usize = 1024;
/// How many instructions before an addition are searched for one that multiplied its index.
const SCALED_WITHIN: usize = 8;
/// The functions of the C library that copy or compare the memory at their first or second argument.
pub(crate) const COPYING_FUNCTIONS: &[&str] = &[
    "memcpy",
    "memmove",
    "mempcpy",
    "memcmp",
    "bcopy",
    "bcmp",
    "__memcpy_chk",
    "__memmove_chk",
    "write",
    "fwrite",
];

/// What a walk saw done with the address.
#[derive(Clone, Copy, Default)]
pub(super) struct Seen {
    /// A constant or a scaled index is added to it.
    pub stride: bool,
    /// Something else is added to it, which may be a distance between labels.
    pub sum: bool,
    /// What is added to it is not seen to be a constant, or a multiple of one.
    pub unknown_amount: bool,
    /// Something is subtracted from it.
    pub backward: bool,
    /// The bytes that it points at are read or written.
    pub access: bool,
    /// The bytes at a constant or a scaled index from it are read or written.
    pub access_by_stride: bool,
    /// The indirect branch that goes to it, once a constant or a scaled index has been added, or its bits changed.
    pub branch_by_stride: Option<InstId>,
    /// The first indirect call that goes to it.
    pub call: Option<InstId>,
    /// A return goes to it, once a constant or a scaled index has been added.
    pub returns_by_stride: bool,
    /// The walk could not follow it to the end, because it is passed to code of another file or the walk ran out of
    /// steps.
    pub lost: bool,
    /// The registers that hold it at a return, one bit each.
    pub returned: u16,
}

/// Follows every path from the instruction `start`. Steps inside the function `covered` are not limited.
pub(super) fn walk(survey: &Survey, start: InstId, state: State, covered: Option<FunctionId>) -> Seen {
    let (program, insts) = (survey.program, &survey.program.insts);
    let (mut seen, mut pending, mut steps) = (Seen::default(), vec![(start, state)], 0);
    let mut visited: HashMap<InstId, u64> = HashMap::new();
    while let Some((mut index, mut state)) = pending.pop() {
        while let Some(inst) = insts.get(index) {
            if inst.is_branch_target() || program.previous(index).is_none() {
                // Not every path through compiled code can really be taken. To avoid false refusals, a sum is forgotten
                // there wherever paths join.
                if program.is_compiled(index) {
                    state.forget(Value::Stride);
                    state.forget(Value::Altered);
                }
                let known = visited.entry(index).or_default();
                if state.summary() & !*known == 0 {
                    break;
                }
                *known |= state.summary();
            }
            steps += usize::from(Some(inst.function()) != covered);
            seen.lost |= steps > MOST_STEPS;
            if steps > MOST_STEPS || state.summary() == 0 {
                break;
            }
            step(survey, index, &mut state, &mut seen);
            if let Some(target) = inst.target() {
                let mut there = state.clone();
                if inst.flow.is_call() {
                    there.push(Value::Unknown);
                }
                if !(inst.flow.is_call() && insts[target].entry)
                    || there.registers_with(Value::is_followed) != 0
                {
                    pending.push((target, there));
                }
            }
            if inst.flow.is_call() {
                let callee =
                    inst.target().or(state.subject.filter(|_| state.read(&inst.code, 0) == Value::Code));
                registers(survey.clobbered_by(callee))
                    .for_each(|register| state.set(register, Value::Unknown));
            }
            // In compiled code, a call that is directly followed by a jump's target is taken never to return.
            let ends =
                inst.flow.is_call() && program.is_compiled(index) && inst.falls && insts[index + 1].jumped_to;
            if !inst.falls || ends || inst.flow.is_call() && inst.target() == Some(index + 1) {
                break;
            }
            index += 1;
        }
    }
    seen
}

fn step(survey: &Survey, index: InstId, state: &mut State, seen: &mut Seen) {
    let inst = &survey.program.insts[index];
    let code = &with_variable_resolved(survey.program, inst);
    let (first, second) = (state.read(code, 0), state.read(code, 1));
    seen.access |= accesses_code(survey, index, state);
    seen.access_by_stride |=
        inst.has_memory_operand() && !inst.is(Mnemonic::Lea) && state.address(code) == Value::Stride;
    match code.mnemonic() {
        _ if alters_address(survey.program, index, state, [first, second]) => match code.op0_register() {
            Register::None => state.write(code, 0, Value::Altered),
            register => state.set(register.full_register(), Value::Altered),
        },
        Mnemonic::Mov => state.write(code, 0, second),
        Mnemonic::Xchg => {
            state.write(code, 0, second);
            state.write(code, 1, first);
        }
        Mnemonic::Push => state.push(first),
        Mnemonic::Pushfq => state.push(Value::Unknown),
        Mnemonic::Popfq => _ = state.pop(),
        Mnemonic::Pop => {
            let value = state.pop();
            state.write(code, 0, value);
        }
        Mnemonic::Leave => {
            state.set(Register::RSP, state.get(Register::RBP));
            let value = state.pop();
            state.set(Register::RBP, value);
        }
        Mnemonic::Lea => {
            let plain = code.memory_index() == Register::None && code.memory_displacement64() == 0;
            let value = match state.address(code) {
                Value::Code if !plain || inst.relocated => sum(survey, index, seen),
                value => value,
            };
            state.write(code, 0, value);
        }
        Mnemonic::Add | Mnemonic::Sub | Mnemonic::Adc | Mnemonic::Sbb | Mnemonic::Inc | Mnemonic::Dec => {
            let constant = code.try_immediate(1).ok().map(u64::cast_signed).filter(|_| !inst.relocated);
            let value = match (first, constant, code.mnemonic()) {
                (_, _, Mnemonic::Sub | Mnemonic::Sbb)
                    if code.op0_register().is_gpr() && code.op0_register() == code.op1_register() =>
                {
                    Value::Unknown
                }
                (_, Some(0), Mnemonic::Add | Mnemonic::Sub) => first,
                (Value::Place(offset), Some(bytes), Mnemonic::Add) => {
                    Value::Place(offset.wrapping_add(bytes))
                }
                (Value::Place(offset), Some(bytes), Mnemonic::Sub) => {
                    Value::Place(offset.wrapping_sub(bytes))
                }
                _ if first == Value::Code || second == Value::Code => sum(survey, index, seen),
                _ => [first, second].into_iter().find(|value| value.is_followed()).unwrap_or(Value::Unknown),
            };
            state.write(code, 0, value);
        }
        // The sequences that harden a return write its address back as it was.
        Mnemonic::Shl | Mnemonic::Or | Mnemonic::Xor
            if code.try_immediate(1).is_ok_and(|count| count == 0) => {}
        Mnemonic::Not => {}
        Mnemonic::Ret => {
            seen.returns_by_stride |= state.load(state.get(Register::RSP)) == Value::Stride;
            seen.returned |= state.registers_with(|value| value == Value::Code);
        }
        _ if inst.flow != Flow::Next => {
            let is_passed = !inst.flow.is_call() || state.registers_with(Value::is_followed) != 0;
            seen.lost |=
                is_passed && inst.target().is_none() && inst.flow != Flow::Trap && !first.is_followed();
            if inst.flow == Flow::IndirectCall && first == Value::Code {
                seen.call.get_or_insert(index);
            }
            if inst.flow.is_indirect() && matches!(first, Value::Stride | Value::Altered) {
                seen.branch_by_stride.get_or_insert(index);
            }
            if inst.flow.is_indirect() && first == Value::Altered {
                (seen.stride, seen.backward, seen.unknown_amount) = (true, true, true);
            }
        }
        _ => {
            let effects = &survey.program.effects()[index];
            if effects.stores && inst.has_memory_operand() {
                state.store(state.address(code), Value::Unknown);
            }
            // A conditional move writes its operand without always replacing it.
            let chooses = code.rflags_read() != 0 && code.op_count() == 2 && code.op0_register().is_gpr();
            registers(effects.writes).for_each(|register| state.set(register, Value::Unknown));
            if let Some(value) = [first, second].into_iter().find(|value| chooses && value.is_followed()) {
                state.write(code, 0, value);
            }
        }
    }
    state.keep_a_stack(index);
}

/// Whether an instruction computes with the bits of the followed address, other than by adding to all of it. `operands` are
/// the values of its first two.
fn alters_address(program: &Program, index: InstId, state: &State, operands: [Value; 2]) -> bool {
    use Mnemonic::{And, Btc, Btr, Bts, Or, Rol, Ror, Sar, Shl, Shr, Xor};
    let code = &program.insts[index].code;
    let (target, source) = (code.op0_register(), code.op1_register());
    let is_address = |value| matches!(value, Value::Code | Value::Stride | Value::Altered);
    if program.is_compiled(index) {
        // Speculative load hardening combines addresses with its state, which leaves them as they are.
        let has_index = [target, source].into_iter().any(|register| is_scaled(program, index, register));
        return matches!(code.mnemonic(), Or | Xor)
            && target != source
            && has_index
            && operands.contains(&Value::Code);
    }
    if target.is_gpr8() || target.is_gpr16() {
        let whole = target.full_register();
        return is_address(state.get(whole)) && program.effects()[index].writes.intersects(general(whole));
    }
    let is_idiom = target.is_gpr() && target == source
        || code.mnemonic() != And && code.try_immediate(1).is_ok_and(|it| it == 0);
    matches!(code.mnemonic(), And | Or | Xor | Shl | Shr | Sar | Rol | Ror | Bts | Btr | Btc)
        && !is_idiom
        && operands.into_iter().any(is_address)
}

/// Whether an instruction reads or writes the bytes at the followed address, or has the C library do so.
fn accesses_code(survey: &Survey, index: InstId, state: &State) -> bool {
    let (program, inst) = (survey.program, &survey.program.insts[index]);
    let holds = |set| registers(set).any(|register| state.get(register) == Value::Code);
    if inst.flow != Flow::Next
        && holds(general(Register::RDI) | general(Register::RSI))
        && copies(program.text(index))
    {
        return true;
    }
    (inst.has_memory_operand() || inst.code.is_string_instruction())
        && holds(program.effects()[index].addresses)
        && !counts_from_a_label(survey, inst)
}

/// Whether a branch goes to one of the C library's functions that copy or compare memory.
fn copies(branch: &str) -> bool {
    tokens(past_prefixes(branch).1)
        .any(|token| matches!(token, Token::Name(name) if COPYING_FUNCTIONS.contains(&name)))
}

/// Whether the amount that the instruction adds is a difference of labels, as in `lea table - 1b(%rax), %rax`. The
/// assembler or the linker keeps such an amount right as the code grows.
fn counts_from_a_label(survey: &Survey, inst: &Inst) -> bool {
    let text = survey.program.source.text_of(inst.last());
    text.contains("_GLOBAL_OFFSET_TABLE_") || survey.references.subtracts_a_label(inst.last())
}

/// Notes an addition to the followed address, and gives its result.
fn sum(survey: &Survey, index: InstId, seen: &mut Seen) -> Value {
    let inst = &survey.program.insts[index];
    if counts_from_a_label(survey, inst) {
        return Value::Unknown;
    }
    seen.backward |= !matches!(inst.code.mnemonic(), Mnemonic::Add | Mnemonic::Lea | Mnemonic::Inc);
    let is_stride = adds_a_stride(survey.program, index);
    seen.unknown_amount |= !is_stride || follows_a_product(survey.program, index);
    if is_stride {
        seen.stride = true;
        Value::Stride
    } else {
        seen.sum = true;
        Value::Unknown
    }
}

/// Whether two variables were multiplied shortly before the instruction at `index`.
pub(super) fn follows_a_product(program: &Program, index: InstId) -> bool {
    let mut earlier = program.insts[..index].iter().rev().take(SCALED_WITHIN);
    earlier.any(|inst| inst.is(Mnemonic::Imul) && inst.code.op_count() == 2)
}

/// Whether an addition is of a constant, or of an index that has been multiplied.
fn adds_a_stride(program: &Program, index: InstId) -> bool {
    let code = &program.insts[index].code;
    let is_scaled = |register| is_scaled(program, index, register);
    if code.mnemonic() == Mnemonic::Lea {
        code.memory_index() == Register::None || indexes_by_stride(program, index)
    } else {
        code.op_count() == 1
            || code.try_immediate(1).is_ok()
            || [code.op0_register(), code.op1_register()].into_iter().any(is_scaled)
    }
}

/// Whether one of the registers in an instruction's memory operand is multiplied, there or just before.
pub(super) fn indexes_by_stride(program: &Program, index: InstId) -> bool {
    let code = &program.insts[index].code;
    let (base, scaled) = (code.memory_base(), code.memory_index());
    code.memory_index_scale() > 1
        || base == scaled
        || is_scaled(program, index, base)
        || is_scaled(program, index, scaled)
}

/// Whether the value that a register has before the instruction at `index` has just been multiplied.
pub(super) fn is_scaled(program: &Program, index: InstId, mut register: Register) -> bool {
    for earlier in index
        .earlier()
        .rev()
        .take(SCALED_WITHIN)
        .take_while(|&earlier| program.only_from(earlier + 1).is_some())
    {
        let code = &program.insts[earlier].code;
        if !register.is_gpr() || code.op0_register().full_register() != register.full_register() {
            continue;
        }
        match code.mnemonic() {
            Mnemonic::Shl | Mnemonic::Imul => return true,
            Mnemonic::Lea => {
                return code.memory_index_scale() > 1 || code.memory_base() == code.memory_index();
            }
            Mnemonic::Add => return code.op0_register() == code.op1_register(),
            Mnemonic::Mov | Mnemonic::Movsxd | Mnemonic::Movzx | Mnemonic::Sub => {
                register = code.op1_register()
            }
            Mnemonic::Cmp | Mnemonic::Test | Mnemonic::And | Mnemonic::Neg => {}
            _ => return false,
        }
    }
    false
}
