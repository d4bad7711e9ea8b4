//! Works out where indirect branches and returns can go, from how their targets are computed.
//!
//! This is an abstract interpretation of the general registers and a few stack slots, one function at a time. It
//! runs only on functions that jump indirectly, may compute an address of code, or touch their return address.
//! `sums` finds the additions whose result may be branched to, and their functions are analysed too.
//! It finds:
//!
//! - labels that no table of addresses shows: label differences, stubs at a stride, and the tables of the large
//!   code model;
//! - whether each indirect jump stays in its function, and what it does to the stack;
//! - branches to an address of code plus an unknown amount, and returns to a changed address, which are findings.

mod context;
mod frames;
mod labels;
mod machine;
mod masks;
mod state;
mod sums;
mod value;
mod walk;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub(crate) use context::{Context, Evidence, Frame, LabelList, Targets};
use context::{Family, Reach};
use machine::Machine;
pub(super) use masks::{checks_own_label, moves_poison};
use walk::Walk;

use crate::decode::{Decoded, Flow, InstructionIndex};
use crate::idioms::{Role, register_behind};
use crate::image::Pointer;
use crate::program::functions::{Function, FunctionIndex};

/// The results of the analysis, including the labels and the pointers to code that it discovered.
pub(super) struct Found {
    pub targets: Targets,
    /// Each label, with a function that jumps to it.
    pub labels: Vec<(InstructionIndex, FunctionIndex)>,
    pub pointers: Vec<Pointer>,
    /// For each table of offsets that leads to code, whether its entries are ever added to its own address.
    pub is_own_base: HashMap<u64, bool>,
}

/// Analyses every function that needs it. `labels` are those that are known so far, each with a function that jumps to
/// it.
pub(super) fn find(context: &Context, labels: &[(InstructionIndex, FunctionIndex, Evidence)]) -> Found {
    analyse(context, labels, |_| true)
}

/// Analyses again, with other `labels`, only the families that hold the `unfollowed` branches. Returns those that remain.
pub(super) fn recheck(
    context: &Context,
    labels: &[(InstructionIndex, FunctionIndex, Evidence)],
    unfollowed: &[u64],
) -> Vec<u64> {
    let Context { code, functions, families, .. } = context;
    let holders = unfollowed.iter().filter_map(|&address| functions.holding(code.at(address)?));
    let suspects = BTreeSet::from_iter(holders.map(|function| families[function]));
    analyse(context, labels, |family| suspects.contains(&family)).targets.unfollowed
}

fn analyse(
    context: &Context,
    labels: &[(InstructionIndex, FunctionIndex, Evidence)],
    is_wanted: impl Fn(FunctionIndex) -> bool,
) -> Found {
    let mut targets = Targets::default();
    let (mut machine, mut visited) = (Machine::new(context), context.code.table(false));
    let (sums, traced) = sums::find(context, labels, &mut targets);
    let slots = labels.iter().filter(|label| label.2 == Evidence::Slot);
    machine.labels.with_slots.extend(slots.map(|label| context.families[label.1]));
    for family in families(context, labels, sums, is_wanted).values() {
        Walk::run(context, family, &mut machine, &mut visited, &mut targets);
    }
    targets.unfollowed.append(&mut machine.unfollowed_stores);
    targets.missed_labels.append(&mut machine.labels.missed);
    let is_own_base = std::mem::take(&mut machine.labels.is_own_base);
    let (labels, mut pointers) = machine.labels.finish();
    pointers.extend(traced);
    Found { targets, labels, pointers, is_own_base }
}

/// Those of the wanted families that need the analysis.
fn families(
    context: &Context,
    labels: &[(InstructionIndex, FunctionIndex, Evidence)],
    sums: BTreeMap<InstructionIndex, Reach>,
    is_wanted: impl Fn(FunctionIndex) -> bool,
) -> BTreeMap<FunctionIndex, Family> {
    let Context { code, functions, idioms, families: family_of, is_called, .. } = context;
    let family_at = |index: InstructionIndex| {
        functions.holding(index).map(|function| family_of[function]).filter(|&family| is_wanted(family))
    };
    let is_entry =
        |function: &&Function| !function.cold && (function.named || function.global || function.taken);
    let mut entries: Vec<InstructionIndex> =
        functions.iter().filter(is_entry).map(|function| function.start).collect();
    entries.extend(code.indices().filter(|&index| is_called[index]));
    entries.retain(|&entry| family_at(entry).is_some());
    entries.sort_unstable();
    entries.dedup();

    let mut families = BTreeMap::<FunctionIndex, Family>::new();
    let near_return = frames::near_return_address(context, entries.iter().copied());
    for family in near_return.into_iter().filter_map(family_at) {
        families.entry(family).or_default();
    }
    for (function, &family) in family_of.indices().zip(family_of.iter()) {
        if is_wanted(family) && computes_code_address(context, function) {
            families.entry(family).or_default();
        }
    }
    for (sum, reach) in sums {
        if let Some(family) = family_at(sum) {
            families.entry(family).or_default().sums.insert(sum, reach);
        }
    }
    for family in code.transfers().filter(|&at| idioms.has(at, Role::COMPUTED_JUMP)).filter_map(family_at) {
        families.entry(family).or_default().jumps = true;
    }

    for (function, family) in family_of.indices().zip(family_of.iter()) {
        families.entry(*family).and_modify(|family| family.functions.push(function));
    }
    for (entry, family) in entries.into_iter().filter_map(|entry| Some((entry, family_at(entry)?))) {
        families.entry(family).and_modify(|family| family.entries.push(entry));
    }
    for &(label, jumper, evidence) in labels {
        let Some(family) = families.get_mut(&family_of[jumper]) else { continue };
        family.labels.push(label);
        family
            .pointed
            .extend(matches!(evidence, Evidence::Pointer | Evidence::AbsoluteTable).then_some(label));
        family.has_relative_tables |= matches!(evidence, Evidence::RelativeTable(_));
        family.has_bases |= evidence == Evidence::Pointer;
    }
    // A jump into a table of jumps also looks like an unknown sum if the analysis lost track of the table's address.
    // Its slots are already known as labels, so such a sum is not a finding.
    for &(_, jumper, _) in labels.iter().filter(|label| label.2 == Evidence::Slot) {
        families.entry(family_of[jumper]).and_modify(|family| family.has_bases = false);
    }
    families
}

/// Whether `function` may compute an address of code. That is so if it takes its own address, as the large code model
/// does to locate everything else, or if it takes any address of code and also makes an indirect call.
fn computes_code_address(context: &Context, function: FunctionIndex) -> bool {
    let Context { image, code, functions, idioms, .. } = context;
    let range = functions.instructions(function, code);
    let instructions = code.slice(range);
    let own = instructions[0].ip()..instructions[instructions.len() - 1].next_ip();
    if instructions.iter().any(|it| it.taken_address().is_some_and(|address| own.contains(&address))) {
        return true;
    }
    let calls_indirectly = |index: InstructionIndex| match code[index].flow() {
        Flow::Call => {
            code.target(index).is_some_and(|callee| register_behind(idioms, code, callee).is_some())
        }
        flow => flow == Flow::IndirectCall && code[index].register(0).is_some(),
    };
    let names_code = |it: &iced_x86::Instruction| {
        let loaded = || Some(image.pointer_at(it.relative_address()?)?.target);
        let absolute = || it.absolute_constant().filter(|_| image.fixed || image.relocatable);
        it.taken_address()
            .or_else(loaded)
            .or_else(absolute)
            .is_some_and(|address| image.is_executable(address))
    };
    code.transfers_in(range).any(calls_indirectly) && instructions.iter().any(names_code)
}
