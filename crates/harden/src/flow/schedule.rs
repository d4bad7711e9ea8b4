//! Reorders a compiler's instructions, so that one fence serves several loads.
//!
//! Assembly does not say which accesses are volatile or atomic, and x86 lets other threads see the order of
//! loads. So every store keeps its place among the others, and so does every load of memory that could be
//! shared. Only three things move: work on registers, loads of constants, and reloads of what the compiler says
//! it spilled. Nothing moves past a label in use, an unwind note, a call or inline assembly.

use std::collections::BTreeSet;
use std::ops::Range;

use iced_x86::{CpuidFeature, Mnemonic};
use mitigations::policy::Policy;

use super::doubt::{self, Doubt, Step};
use super::graph::Graph;
use crate::Error;
use crate::edit::Edits;
use crate::program::effects::{FLAGS, GENERAL, Locations, RSP, locations};
use crate::program::{Flow, Inst, Program, Role};
use crate::text::Kind;

/// Longer runs are cut into windows, which keeps the work linear.
const WINDOW: usize = 96;

/// What an instruction's access to memory must keep its order with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    /// Nothing: it has none, or reads a constant.
    Free,
    /// A load from a constant table: the stores, in case its index leads elsewhere.
    Lookup,
    /// A reload: the spills to its bytes of the frame.
    Reload(i64, i64),
    /// A spill: the reloads of those bytes, and all that is `Shared`.
    Spill(i64, i64),
    Shared,
}

pub(crate) fn reorder<'a>(program: &'a Program<'a>, policy: &Policy) -> Result<Edits<'a>, Error> {
    let mut edits = Edits::new(program);
    // A function that has fences has been through this before, or was tuned by hand.
    let fenced: BTreeSet<usize> = program
        .insts
        .iter()
        .filter(|inst| inst.is(Mnemonic::Lfence) && inst.thunk.is_none())
        .map(|inst| inst.function)
        .collect();
    let (graph, steps) = (Graph::of(program), doubt::steps(program, policy));
    let accesses = accesses(program, &graph);
    for block in
        graph.blocks.iter().filter(|block| !fenced.contains(&program.insts[block.insts.start].function))
    {
        let mut doubt = block.incoming.iter().fold(0, |doubt, &edge| doubt | graph.edges[edge].adds);
        let mut start = block.insts.start;
        while start < block.insts.end {
            let length = (start..block.insts.end)
                .take(WINDOW)
                .take_while(|&index| {
                    may_move(program, index) && (index == start || follows_freely(program, index))
                })
                .count();
            let (run, original) = (start..start + length.max(1), doubt);
            let next = steps.get(run.end).filter(|_| run.end < block.insts.end);
            let (as_written, after) = cost(&steps, run.clone(), original, next);
            doubt = after;
            if length > 2 && as_written > (0, 0) {
                let order = best_order(program, &steps, &accesses, run.clone(), original);
                let (reordered, after) = cost(&steps, order.iter().copied(), original, next);
                if reordered < as_written {
                    doubt = after;
                    for (slot, moved) in run.clone().zip(order).filter(|(slot, moved)| slot != moved) {
                        edits.rewrite(
                            program.insts[slot].last,
                            program.source.text_of(program.insts[moved].last),
                        );
                    }
                }
            }
            start = run.end;
        }
    }
    Ok(edits)
}

/// The fences that an order needs, counting one for what comes `next`, and then the registers that it leaves
/// unsettled after its last. Also all that it leaves in doubt.
fn cost(
    steps: &[Step],
    order: impl Iterator<Item = usize>,
    mut doubt: Doubt,
    next: Option<&Step>,
) -> ((usize, u32), Doubt) {
    let mut fences = 0;
    for step in order.map(|index| &steps[index]) {
        if doubt & step.exposes != 0 {
            (fences, doubt) = (fences + 1, 0);
        }
        doubt = step.forward(doubt);
    }
    let exposed = next.is_some_and(|next| doubt & next.exposes != 0);
    (
        (
            fences + usize::from(exposed),
            if exposed || fences == 0 { 0 } else { (doubt & GENERAL).count_ones() },
        ),
        doubt,
    )
}

/// Runs whatever is safe, in the compiler's order, and fences only when nothing is left that is.
fn best_order(
    program: &Program,
    steps: &[Step],
    accesses: &[Access],
    run: Range<usize>,
    mut doubt: Doubt,
) -> Vec<usize> {
    let waits_for = dependencies(program, accesses, run.clone());
    let (mut left, mut done, mut order): (BTreeSet<usize>, u128, _) =
        ((0..run.len()).collect(), 0, Vec::new());
    while !left.is_empty() {
        match left
            .iter()
            .copied()
            .find(|&at| waits_for[at] & !done == 0 && steps[run.start + at].exposes & doubt == 0)
        {
            Some(at) => {
                left.remove(&at);
                (done, doubt) = (done | 1 << at, steps[run.start + at].forward(doubt));
                order.push(run.start + at);
            }
            None => doubt = 0,
        }
    }
    order
}

/// For each instruction of a run, the earlier ones that must stay before it, as bits.
fn dependencies(program: &Program, accesses: &[Access], run: Range<usize>) -> Vec<u128> {
    let (effects, accesses) = (&program.effects()[run.clone()], &accesses[run]);
    // Most instructions write flags that nothing reads, and those may pass each other.
    let (mut used_flags, mut live) = (vec![0; effects.len()], FLAGS);
    for (at, effects) in effects.iter().enumerate().rev() {
        used_flags[at] = effects.writes & live;
        live = live & !effects.kills | effects.reads & FLAGS;
    }
    let conflict = |first: usize, second: usize| {
        let (a, b) = (&effects[first], &effects[second]);
        let both = a.writes & b.writes;
        let overlap = |a: Range<i64>, b: Range<i64>| a.start < b.end && b.start < a.end;
        let memory = match (accesses[first], accesses[second]) {
            (Access::Reload(a, b), Access::Spill(c, d)) | (Access::Spill(a, b), Access::Reload(c, d)) => {
                overlap(a..b, c..d)
            }
            (Access::Lookup, Access::Spill(start, _)) | (Access::Spill(start, _), Access::Lookup) => {
                start == i64::MIN
            }
            (Access::Lookup, _) | (_, Access::Lookup) => a.stores || b.stores,
            (Access::Free | Access::Reload(..), _) | (_, Access::Free | Access::Reload(..)) => false,
            _ => true,
        };
        memory
            || a.writes & b.reads != 0
                && (a.writes & b.reads & !FLAGS != 0 || used_flags[first] & b.reads != 0)
            || a.reads & b.writes != 0
            || both & !FLAGS != 0
            || both & used_flags[second] != 0
    };
    (0..effects.len())
        .map(|second| {
            (0..second).filter(|&first| conflict(first, second)).fold(0, |bits, first| bits | 1 << first)
        })
        .collect()
}

/// Whether all that an instruction does is in its operands.
fn may_move(program: &Program, index: usize) -> bool {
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
        || inst.code.op_count() == 0 && effects.writes & GENERAL == 0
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
        || inst.first != inst.last
        || effects.writes & RSP != 0;
    inst.flow == Flow::Next
        && program.is_compiled(index)
        && !program.function(index).exempt
        && !special
        && !fixed
        && inst.code.cpuid_features().iter().all(plain)
}

/// Whether only debug information lies between an instruction and the one before.
fn follows_freely(program: &Program, index: usize) -> bool {
    let source = program.source;
    program.only_from(index).is_some_and(|previous| {
        (previous.last + 1..program.insts[index].first).all(|between| {
            match (source.statements[between].kind, source.words(between).0) {
                (Kind::Label, name) => program.role(between) == Role::None && !name.starts_with(".LEH"),
                (_, word) => word == ".loc",
            }
        })
    })
}

fn accesses(program: &Program, graph: &Graph) -> Vec<Access> {
    let tables = constant_pointers(program, graph);
    let access = |(index, inst): (usize, &Inst)| {
        let (code, effects) = (&inst.code, &program.effects()[index]);
        let start = code.memory_displacement64().cast_signed();
        let end = start.saturating_add(code.memory_size().size().try_into().unwrap_or(i64::MAX));
        let remark = program.source.remark(inst.last);
        let to_table = tables[index]
            & (locations(code.memory_base())
                | if code.memory_index_scale() == 1 { locations(code.memory_index()) } else { 0 })
            != 0;
        match (effects.touches_memory, effects.stores) {
            (false, _) => Access::Free,
            (_, false) if inst.names_constant && effects.addresses == 0 => Access::Free,
            (_, false) if inst.names_constant || to_table => Access::Lookup,
            // One frame may be addressed from both %rsp and %rbp, so only offsets from the first compare.
            (_, false) if remark.ends_with(" Reload") && effects.addresses == RSP => {
                Access::Reload(start, end)
            }
            (_, true) if remark.ends_with(" Spill") && effects.addresses == RSP => Access::Spill(start, end),
            (_, true) if remark.ends_with(" Spill") || effects.addresses == RSP => {
                Access::Spill(i64::MIN, i64::MAX)
            }
            _ => Access::Shared,
        }
    };
    program.insts.iter().enumerate().map(access).collect()
}

/// For each instruction, the registers that hold the address of read-only data on every path to it.
fn constant_pointers(program: &Program, graph: &Graph) -> Vec<Locations> {
    let (insts, effects) = (&program.insts, program.effects());
    let step = |index: usize, held: Locations| match &insts[index] {
        inst if inst.is(Mnemonic::Lea) && inst.names_constant && inst.code.is_ip_rel_memory_operand() => {
            held | effects[index].kills
        }
        inst if inst.flow.is_call() => 0,
        _ => held & !effects[index].writes,
    };
    let mut before = vec![GENERAL; insts.len()];
    let (mut at_end, mut pending) =
        (vec![GENERAL; graph.blocks.len()], Vec::from_iter((0..graph.blocks.len()).rev()));
    while let Some(block) = pending.pop() {
        let found = &graph.blocks[block];
        let unknown = insts[found.insts.start].entry
            || found.incoming.iter().any(|&edge| graph.edges[edge].way == super::graph::Way::Outside);
        let mut held = found
            .incoming
            .iter()
            .fold(if unknown { 0 } else { GENERAL }, |held, &edge| held & at_end[graph.edges[edge].from]);
        for index in found.insts.clone() {
            (before[index], held) = (held, step(index, held));
        }
        if std::mem::replace(&mut at_end[block], held) != held {
            pending.extend(found.outgoing.iter().map(|&edge| graph.edges[edge].to));
        }
    }
    before
}
