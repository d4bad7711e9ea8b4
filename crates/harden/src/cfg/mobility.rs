//! Decides which instructions may be moved, and which memory accesses must stay in order.
//!
//! Assembly does not say which accesses are volatile or atomic, and on x86 other threads can observe the order of
//! loads. So all stores, and all loads of memory that could be shared, keep their order. Only three things may move
//! past an access: register operations, loads of constants, and reloads of values that the compiler marks as spilled.
//! Nothing moves past a `.cfi` directive, a call or inline assembly.

use std::collections::BTreeSet;

use iced_x86::{CpuidFeature, Mnemonic, OpKind, Register};
use typed_index_collections::TiVec;

use super::graph::{Block, BlockId, Graph};
use crate::compact::Interned;
use crate::program::effects::{
    GENERAL, Locations, NONE, RSP, general, is_high_byte, locations, lowest_register,
};
use crate::program::{Flow, FunctionId, Inst, InstId, Program, Role};
use crate::text::{Kind, StatementId};

/// The kind of an instruction's memory access, which decides what it must stay in order with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    /// No access, or a load of a constant. It may move freely.
    Free,
    /// An indexed load from a constant table. It stays in order with stores, in case the index leaves the table.
    Lookup,
    /// A reload from this range of offsets from `%rsp`. It stays in order with spills to that range.
    Reload(i64, i64),
    /// A spill to this range. It stays in order with reloads of that range, and with every `Shared` access.
    Spill(i64, i64),
    /// Any other access. Another thread or a device may observe it.
    Shared,
}

/// The [`Access`] of each instruction.
pub(crate) type Accesses = Interned<InstId, Access>;

/// The functions that already contain fences. They were hardened before or tuned by hand, so nothing in them is moved.
pub(crate) fn fenced_functions(program: &Program) -> BTreeSet<FunctionId> {
    let fences = program.insts.iter().filter(|inst| inst.is(Mnemonic::Lfence) && inst.thunk.is_none());
    fences.map(|inst| inst.function()).collect()
}

/// The functions that optimising passes must skip: the fenced ones, and those where liveness cannot be trusted.
pub(crate) fn left_alone(program: &Program) -> BTreeSet<FunctionId> {
    &fenced_functions(program) | &with_hidden_edges(program)
}

/// The registers that may point to the stack frame at an instruction.
pub(crate) fn frame_registers(program: &Program, index: InstId) -> Locations {
    let on_rsp = program.source.contexts[program.insts[index].first()].frame_on_rsp;
    RSP | if on_rsp { NONE } else { general(Register::RBP) }
}

/// Whether an instruction may be moved: it is ordinary compiler output with no effect beyond its operands and the
/// flags.
pub(crate) fn may_move(program: &Program, index: InstId) -> bool {
    use CpuidFeature::*;
    let (inst, effects) = (&program.insts[index], &program.effects()[index]);
    let plain = |feature: &CpuidFeature| {
        matches!(
            feature,
            INTEL8086
                | INTEL186
                | INTEL386
                | INTEL486
                | X64
                | CMOV
                | SSE
                | SSE2
                | SSE3
                | SSSE3
                | SSE4_1
                | SSE4_2
                | AVX
                | AVX2
                | FMA
                | BMI1
                | BMI2
                | ADX
                | AES
                | PCLMULQDQ
                | SHA
                | POPCNT
                | LZCNT
                | MOVBE
        )
    };
    let special = inst.code.has_lock_prefix()
        || inst.code.is_string_instruction()
        || inst.code.op_count() == 0 && !effects.writes.intersects(GENERAL)
        || matches!(
            inst.code.mnemonic(),
            Mnemonic::Xchg
                | Mnemonic::Ldmxcsr
                | Mnemonic::Stmxcsr
                | Mnemonic::Vldmxcsr
                | Mnemonic::Vstmxcsr
                | Mnemonic::Div
                | Mnemonic::Idiv
                | Mnemonic::Nop
        );
    let fixed = inst.tls.member
        || inst.recorded
        || inst.thunk.is_some()
        || inst.spelled
        || inst.first() != inst.last()
        || effects.writes.intersects(RSP);
    inst.flow == Flow::Next
        && program.is_compiled(index)
        && !program.function(index).exempt
        && !special
        && !fixed
        && inst.code.cpuid_features().iter().all(plain)
}

/// Whether every register operand is a general register that could be renamed to any other.
pub(crate) fn has_plain_registers(program: &Program, index: InstId) -> bool {
    let code = &program.insts[index].code;
    let mut registers = (0..code.op_count()).filter(|&operand| code.op_kind(operand) == OpKind::Register);
    registers.all(|operand| code.op_register(operand).is_gpr() && !is_high_byte(code.op_register(operand)))
}

/// Whether the instruction's memory operand could be replaced by any general register.
pub(crate) fn takes_register(program: &Program, index: InstId) -> bool {
    use Mnemonic::{Adc, Add, And, Cmp, Imul, Or, Sbb, Sub, Test, Xor};
    let computes = matches!(
        program.insts[index].code.mnemonic(),
        Adc | Add | And | Cmp | Imul | Or | Sbb | Sub | Test | Xor
    );
    (computes || only_moves(program, index)) && has_plain_registers(program, index)
}

pub(crate) fn only_moves(program: &Program, index: InstId) -> bool {
    matches!(
        program.insts[index].code.mnemonic(),
        Mnemonic::Mov | Mnemonic::Movsx | Mnemonic::Movsxd | Mnemonic::Movzx
    )
}

/// The register that an instruction overwrites completely, if the instruction is a plain move.
pub(crate) fn filled_by(program: &Program, index: InstId) -> Option<Register> {
    lowest_register(program.effects()[index].kills).filter(|_| only_moves(program, index))
}

/// Whether only debug information lies between an instruction and the one before.
pub(crate) fn follows_freely(program: &Program, index: InstId) -> bool {
    let source = program.source;
    program.only_from(index).is_some_and(|previous| {
        (previous.last() + 1).until(program.insts[index].first()).all(|between| {
            match (source.statements[between].kind, source.words(between).0) {
                (Kind::Label, name) => program.role(between) == Role::None && !name.starts_with(".LEH"),
                (_, word) => word == ".loc",
            }
        })
    })
}

/// Whether the compiler's comment marks the instruction as the reload of a spilled value.
pub(crate) fn is_reload(program: &Program, index: InstId) -> bool {
    program.source.remark(program.insts[index].last()).ends_with(" Reload")
        && !program.effects()[index].stores
}

pub(crate) fn accesses(program: &Program, graph: &Graph) -> Accesses {
    let tables = constant_pointers(program, graph);
    let access = |(index, inst): (InstId, &Inst)| {
        let (code, effects) = (&inst.code, &program.effects()[index]);
        let start = code.memory_displacement64().cast_signed();
        let end = start.saturating_add(code.memory_size().size().try_into().unwrap_or(i64::MAX));
        let remark = program.source.remark(inst.last());
        let to_table = tables[index].intersects(
            locations(code.memory_base())
                | if code.memory_index_scale() == 1 { locations(code.memory_index()) } else { NONE },
        );
        match (effects.touches_memory, effects.stores) {
            (false, _) => Access::Free,
            (_, false) if inst.names_constant && effects.addresses.is_empty() => Access::Free,
            (_, false) if inst.names_constant || to_table => Access::Lookup,
            // A frame may be addressed from both %rsp and %rbp, so offsets are compared only if they are from %rsp.
            (_, false) if is_reload(program, index) && effects.addresses == RSP => Access::Reload(start, end),
            (_, true) if remark.ends_with(" Spill") && effects.addresses == RSP => Access::Spill(start, end),
            (_, true) if remark.ends_with(" Spill") || effects.addresses == RSP => {
                Access::Spill(i64::MIN, i64::MAX)
            }
            _ => Access::Shared,
        }
    };
    program.insts.iter_enumerated().map(access).collect()
}

/// For each instruction, the registers that hold the address of read-only data on every path to it.
fn constant_pointers(program: &Program, graph: &Graph) -> Interned<InstId, Locations> {
    let (insts, effects) = (&program.insts, program.effects());
    let step = |index: InstId, held: Locations| match &insts[index] {
        inst if inst.is(Mnemonic::Lea) && inst.names_constant && inst.code.is_ip_rel_memory_operand() => {
            held | effects[index].kills
        }
        inst if inst.flow.is_call() => NONE,
        _ => held & !effects[index].writes,
    };
    let from_outside =
        |block: BlockId| insts[graph.blocks[block].insts.start].entry || graph.has_edge_from_outside(block);
    let mut at_start = TiVec::<BlockId, _>::from_iter(
        graph.blocks.keys().map(|block| if from_outside(block) { NONE } else { GENERAL }),
    );
    let mut pending = Vec::from_iter(graph.blocks.keys().rev());
    while let Some(block) = pending.pop() {
        let held = graph.blocks[block].insts.clone().fold(at_start[block], |held, index| step(index, held));
        for to in graph.outgoing(block).map(|edge| graph.edges[edge].to) {
            pending.extend((!held.contains(at_start[to])).then_some(to));
            at_start[to] &= held;
        }
    }
    let within = |(block, held): (&Block, Locations)| {
        block.insts.clone().scan(held, |held, index| Some(std::mem::replace(held, step(index, *held))))
    };
    graph.blocks.iter().zip(at_start).flat_map(within).collect()
}

/// The functions with control flow that no branch shows. A debugger or signal handler may resume after a trap, and with
/// GCC's `-fnon-call-exceptions` a faulting load may jump to an exception handler.
fn with_hidden_edges(program: &Program) -> BTreeSet<FunctionId> {
    let source = program.source;
    let starts_range = |statement: StatementId| {
        source.statements[statement].kind == Kind::Label && source.words(statement).0.starts_with(".LEHB")
    };
    let in_range = |first: StatementId| {
        first
            .earlier()
            .rev()
            .take_while(|&before| source.statements[before].kind != Kind::Instruction)
            .any(starts_range)
    };
    let hides = |&index: &InstId| {
        in_range(program.insts[index].first()) || program.may_resume(index) || program.may_divert(index)
    };
    program.insts.keys().filter(hides).map(|index| program.insts[index].function()).collect()
}
