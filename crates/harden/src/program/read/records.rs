//! Finds the hand-written instructions whose exact address something records, and keeps new code from spoiling that.
//!
//! What a recorded label needs depends on its use:
//!
//! - A signal handler looks up the address of a fault, so nothing may come between the label and its instruction.
//! - A jump to the label must run any new code, which therefore goes behind the label.
//! - A garbage collector looks up a return address, so nothing may come between the call and the label.
//!
//! The name of a table's section is only a hint at the use. Where a label may have two uses that conflict, the place is pinned.

use foldhash::HashSet;
use iced_x86::Mnemonic;

use super::references::{Listing, References};
use crate::program::{Flow, FunctionId, InstId, Pin, Program, Reliance, Role};
use crate::text::{Section, StatementId, tokens};

/// Marks the instructions and labels, and returns the pins.
pub(in crate::program) fn settle(program: &mut Program, references: &References) -> Vec<Pin> {
    let by_hand = |listing: &Listing| {
        let index = program.inst_at(listing.address).filter(|&index| !program.is_compiled(index))?;
        // An assignment such as `.set here, .` is no label.
        let label = references.label(listing.statement, listing.token);
        let is_written = label.is_none_or(|label| program.source.contexts[label].inline);
        (is_written || !program.function(index).compiled).then_some((
            index,
            label,
            listing.statement,
            listing.table,
        ))
    };
    let listed = Vec::from_iter(references.listings.iter().filter_map(by_hand));
    let named = if listed.is_empty() { HashSet::default() } else { labels_named(program, references) };
    let (mut faults, mut pins) = (named_just_before(program, references), Vec::new());
    for (index, label, statement, table) in listed {
        let inst = program.insts[index];
        let is_own_table = table.is_some_and(|table| named.contains(&(inst.function(), table)));
        let is_for_a_tool = program.source.contexts[statement].section == Section::Records;
        let has_other_way_in = inst.entry || inst.jumped_to || program.previous(index).is_some();
        let is_function = label.map_or(inst.entry, |label| program.role(label) == Role::Entry);
        let call =
            program.previous(index).filter(|it| it.flow.is_call() && it.code.next_ip() == inst.code.ip());
        // Inline assembly does not know what the compiler puts before it.
        let follows_call = call.is_some() && !program.is_compiled(index - 1) && !inst.entry && !is_own_table;
        let may_be_fault = has_other_way_in
            && program.may_fault(index)
            && (is_for_a_tool || !(is_own_table || is_function || follows_call));
        if may_be_fault {
            faults.push((index, label, statement));
        }
        if follows_call {
            // The pin starts inside the call, so that new code may go before that but not behind it.
            let end = inst.code.ip() + u64::from(is_for_a_tool);
            pins.push(Pin::fixed(
                (inst.section(), inst.code.ip() - 1),
                end,
                statement,
                Reliance::ListedReturn,
            ));
        }
        if let Some(label) = label.filter(|_| is_for_a_tool && is_own_table) {
            program.labels[label].taken = true;
            if !(inst.taken || inst.entry) {
                program.functions[inst.function()].taken.push(index);
                program.functions[inst.function()].taken.sort_unstable();
            }
            program.insts[index].taken = true;
        }
    }
    for (index, label, statement) in faults {
        let inst = &mut program.insts[index];
        inst.recorded = true;
        let pin = Pin::fixed(inst.address(), inst.code.ip() + 1, statement, Reliance::ListedFault);
        match label.filter(|&label| program.role(label) == Role::Record) {
            Some(label) => program.labels[label].faults = true,
            None => pins.push(pin),
        }
    }
    pins
}

/// The instructions that may fault, and whose address is put into a register just before they run, where no jump needs it. Each
/// comes with its label and the statement that names it.
fn named_just_before(
    program: &Program,
    references: &References,
) -> Vec<(InstId, Option<StatementId>, StatementId)> {
    const REACH: usize = 4;
    let mut jumps = program.per_function(false);
    program
        .insts
        .iter()
        .for_each(|inst| jumps[inst.function()] |= inst.flow == Flow::IndirectJump || inst.thunk.is_some());
    let labels = program
        .functions
        .iter_enumerated()
        .filter(|&(number, _)| !jumps[number])
        .flat_map(|(_, it)| &it.taken);
    let labels = labels.copied().filter(|&index| !program.is_compiled(index) && program.may_fault(index));
    let named = |index: InstId| {
        let runs_on = |&at: &InstId| program.insts[at].flow == Flow::Next && program.insts[at].falls;
        let mut before =
            index.earlier().rev().take(REACH).take_while(runs_on).map(|at| program.insts[at].last());
        let names = |&statement: &StatementId| {
            references.named_by(statement).any(|it| it == program.insts[index].address())
        };
        before.find(names).map(|statement| (index, None, statement))
    };
    labels.filter_map(named).collect()
}

/// Each function, with each label in another section that it names.
fn labels_named(program: &Program, references: &References) -> HashSet<(FunctionId, StatementId)> {
    let named = program.insts.iter().filter(|inst| inst.relocated).flat_map(|inst| {
        let names = tokens(program.source.words(inst.last()).1);
        names.filter_map(|token| Some((inst.function(), references.label(inst.last(), token)?)))
    });
    named.collect()
}

impl Program<'_> {
    /// Whether the instruction is one from which a signal handler may expect a signal.
    pub fn may_fault(&self, index: InstId) -> bool {
        let inst = &self.insts[index];
        let accesses = self.effects()[index].touches_memory
            && (inst.has_memory_operand() || !inst.code.is_stack_instruction());
        accesses || inst.is(Mnemonic::Div) || inst.is(Mnemonic::Idiv) || inst.is_system_call()
    }
}
