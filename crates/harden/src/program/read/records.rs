//! Finds the hand-written instructions that may be listed in a table of faults.
//!
//! A signal handler looks up the faulting address in such a table, so nothing may come between the label and its
//! instruction. A jump table needs the opposite, since new code must run after a jump to the label. The name of a table's
//! section is only a hint at which kind it is. A label that may be of both kinds counts as both, and so is refused if code
//! must be put there.

use foldhash::HashSet;
use iced_x86::Mnemonic;

use super::references::{Listing, References};
use crate::program::{FunctionId, InstId, Program};
use crate::text::{Section, StatementId, tokens};

pub(in crate::program) fn settle(program: &mut Program, references: &References) {
    let by_hand = |listing: &Listing| {
        let index = program.inst_at(listing.address).filter(|&index| !program.is_compiled(index))?;
        let label = references.label(listing.statement, listing.token)?;
        let is_written = program.source.contexts[label].inline || !program.function(index).compiled;
        // A table that names a function's own symbol is there to call it.
        (is_written && !program.labels[label].called).then_some((
            index,
            label,
            listing.statement,
            listing.table,
        ))
    };
    let listed = Vec::from_iter(references.listings.iter().filter_map(by_hand));
    if listed.is_empty() {
        return;
    }
    let named = labels_named(program, references);
    for (index, label, statement, table) in listed {
        let inst = program.insts[index];
        let is_own_table = table.is_some_and(|table| named.contains(&(inst.function(), table)));
        let is_for_a_tool = program.source.contexts[statement].section == Section::Records;
        let has_other_way_in = inst.entry || inst.jumped_to || program.previous(index).is_some();
        if has_other_way_in && may_fault(program, index) && (is_for_a_tool || !is_own_table) {
            program.insts[index].recorded = true;
            program.labels[label].faults = true;
        }
        if is_for_a_tool && is_own_table {
            program.labels[label].taken = true;
            if !(inst.taken || inst.entry) {
                program.functions[inst.function()].taken.push(index);
            }
            program.insts[index].taken = true;
        }
    }
    program.functions.iter_mut().for_each(|function| function.taken.sort_unstable());
}

/// Each function, with each label in another section that it names.
fn labels_named(program: &Program, references: &References) -> HashSet<(FunctionId, StatementId)> {
    let named = program.insts.iter().filter(|inst| inst.relocated).flat_map(|inst| {
        let names = tokens(program.source.words(inst.last()).1);
        names.filter_map(|token| Some((inst.function(), references.label(inst.last(), token)?)))
    });
    named.collect()
}

fn may_fault(program: &Program, index: InstId) -> bool {
    let inst = &program.insts[index];
    let accesses = program.effects()[index].touches_memory
        && (inst.has_memory_operand() || !inst.code.is_stack_instruction());
    accesses || inst.is(Mnemonic::Div) || inst.is(Mnemonic::Idiv) || inst.is_system_call()
}
