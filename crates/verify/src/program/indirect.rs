//! Finds the code that is reached indirectly: functions whose address is taken, and the labels of jump tables and
//! computed `goto`s.
//!
//! Tables are found from their contents and not from the instructions that index them, because hardening separates
//! those instructions and optimisers hoist or spill them. A table starts at an address that is used by a function with
//! an indirect jump. It continues while its entries lead to instructions of that function, and until the next table
//! starts. A table of jumps, whose entries are pieces of code of equal size, lies in the function itself and is
//! recognised by its shape. Targets that need arithmetic are left to [`super::targets`].

use std::collections::{BTreeMap, BTreeSet, HashSet};

use iced_x86::{Instruction, Mnemonic, Register};

use super::boundary::Boundary;
use super::families::Families;
use super::functions::{FunctionIndex, Functions, PerFunction};
use super::targets::{self, Context, Evidence, Targets};
use crate::decode::{Code, Decoded, Flow, InstructionIndex};
use crate::idioms::{Idioms, Role};
use crate::image::{Image, Pointer};

pub(crate) struct Indirect {
    /// Each label that indirect jumps reach, with the family whose jumps those are.
    pub labels: BTreeSet<(InstructionIndex, FunctionIndex)>,
    /// Instructions inside functions that any code may branch to, because their address is taken.
    pub entries: Vec<InstructionIndex>,
    pub landing_pads: Vec<InstructionIndex>,
    /// The family of each function. A function and its parts have the same one.
    pub families: PerFunction<FunctionIndex>,
    pub targets: Targets,
}

struct Finder<'a> {
    image: &'a Image<'a>,
    code: &'a Code,
    functions: &'a mut Functions,
    families: Families,
    /// For each function, whether it or one of its parts has an indirect jump.
    jumps: PerFunction<bool>,
    /// Each label, with a function that jumps to it.
    labels: Vec<(InstructionIndex, FunctionIndex, Evidence)>,
    entries: Vec<InstructionIndex>,
    /// The addresses of the stored pointers that are entries of jump tables.
    tabled: HashSet<u64>,
}

impl Indirect {
    /// Finds the labels and entries, and marks the functions whose address is taken. `outside` are the pointers that
    /// the boundary holds.
    pub(super) fn find(
        image: &Image,
        boundary: &Boundary,
        code: &Code,
        functions: &mut Functions,
        idioms: &Idioms,
        outside: &[Pointer],
        mut landing_pads: Vec<InstructionIndex>,
    ) -> Self {
        landing_pads.sort_unstable();
        let mut families = Families::of(code, functions, idioms);
        let mut jumps = functions.table(|_| false);
        let computed = code.transfers().filter(|&at| idioms.has(at, Role::COMPUTED_JUMP));
        computed
            .filter_map(|at| functions.holding(at))
            .for_each(|function| jumps[families.root(function)] = true);
        let jumps = functions.table(|function| jumps[families.root(function)]);
        let (labels, entries, tabled) = Default::default();
        let mut finder = Finder { image, code, functions, families, jumps, labels, entries, tabled };

        let (mut pointers, bases, checked) = finder.references();
        let mut objects: Vec<u64> = pointers
            .iter()
            .chain(&image.pointers)
            .filter(|pointer| image.is_likely(pointer))
            .map(|pointer| pointer.target)
            .collect();
        objects.extend(bases.iter().map(|&(base, _)| base));
        objects.extend(finder.function_pointers());
        objects.sort_unstable();
        finder.read_tables(&bases, &objects);
        pointers.extend(image.pointers.iter().filter(|pointer| !finder.tabled.contains(&pointer.site)));
        pointers.extend(outside);
        finder.sort_pointers(pointers);

        let mut is_called = code.table(false);
        let calls =
            code.transfers().filter(|&at| code[at].flow() == Flow::Call && !idioms.has(at, Role::INNER_CALL));
        calls.filter_map(|call| code.target(call)).for_each(|entry| is_called[entry] = true);
        let families = &finder.join_families();
        let (functions, is_called, objects) = (&*finder.functions, &is_called, &objects);
        let loaded_constants = &loaded_constants(image, code);
        let context = Context {
            image,
            boundary,
            code,
            functions,
            idioms,
            families,
            is_called,
            objects,
            loaded_constants,
            landing_pads: &landing_pads,
        };
        let mut found = targets::find(&context, &finder.labels);
        // A table whose offsets are relative to another address may, by chance, also lead to instructions when they are
        // added to the table's own address. So may a table of mere numbers, which shows if every jump of the function was
        // followed to other labels. Such labels are dropped, and so are the findings that only they led to.
        let mut is_followed = BTreeMap::new();
        for (&index, jump) in &found.targets.jumps {
            if let Some(function) = functions.holding(index) {
                *is_followed.entry(families[function]).or_insert(true) &= jump.labels.is_some();
            }
        }
        let is_chance = |jumper: FunctionIndex, evidence| match evidence {
            Evidence::RelativeTable(table) => found
                .is_own_base
                .get(&table)
                .map_or(is_followed.get(&families[jumper]) == Some(&true), |is_own| !is_own),
            _ => false,
        };
        let labels_before = finder.labels.len();
        finder.labels.retain(|&(_, jumper, evidence)| !is_chance(jumper, evidence));
        if finder.labels.len() < labels_before && !found.targets.unfollowed.is_empty() {
            found.targets.unfollowed = targets::recheck(&context, &finder.labels, &found.targets.unfollowed);
        }
        finder
            .labels
            .extend(found.labels.into_iter().map(|(label, jumper)| (label, jumper, Evidence::Pointer)));
        finder.sort_pointers(found.pointers);
        // A label or a return address that is only compared with the real target gets no other way in from that.
        let known: HashSet<_> = finder.labels.iter().map(|&(label, ..)| label).collect();
        let follows_call = |index| code.before(index).is_some_and(|before| code[before].flow().is_call());
        let is_new =
            |it: &Pointer| code.at(it.target).is_some_and(|at| !known.contains(&at) && !follows_call(at));
        finder.sort_pointers(checked.into_iter().filter(is_new).collect());

        let families = finder.join_families();
        let labels = finder.labels.iter().map(|&(label, jumper, _)| (label, families[jumper])).collect();
        Self { labels, entries: finder.entries, landing_pads, families, targets: found.targets }
    }
}

/// Whether the instruction at `index` passes a constant to a call, and it looks more like an address than like a size or a mask.
fn is_callback(code: &Code, index: InstructionIndex) -> bool {
    use Register::{R8, R9, RCX, RDI, RDX, RSI};
    const REACH: usize = 6;
    let is_round = |number: u64| {
        [256, 100].into_iter().any(|unit| number.is_multiple_of(unit) || number % unit == unit - 1)
    };
    let mut later =
        std::iter::successors(code.after(index), |&at| code.after(at)).take(REACH).map(|at| code[at].flow());
    [RDI, RSI, RDX, RCX, R8, R9].contains(&code[index].op0_register().full_register())
        && code[index].moved_constant().is_some_and(|number| !is_round(number))
        && later.find(|&flow| flow != Flow::Next).is_some_and(Flow::is_call)
}

/// See [`Context::loaded_constants`].
fn loaded_constants(image: &Image, code: &Code) -> Vec<u64> {
    let loads = code
        .iter()
        .filter(|(_, it)| it.op0_register().is_vector_register() || targets::moves_poison(image, it));
    let mut addresses = Vec::from_iter(loads.filter_map(|(_, instruction)| instruction.relative_address()));
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}

/// The remaining slots of the table of jumps that starts at `first`, if one does. A slot is code without branches that
/// ends in a jump or a trap, and is padded with `int3` to 16 bytes, or to 32 if it checks its own address.
fn later_slots(code: &Code, first: InstructionIndex) -> impl Iterator<Item = InstructionIndex> {
    const ALIGNMENT: u64 = 16;
    let is_checked =
        code.first_from(first, Decoded::is_lead_in).is_some_and(|at| targets::checks_own_label(code, at));
    let stride = if is_checked { 2 * ALIGNMENT } else { ALIGNMENT };
    // The instruction after the slot at `start`, if that is one.
    let past = move |start: InstructionIndex| {
        let end = Some(code[start].ip() + stride).filter(|end| end.is_multiple_of(ALIGNMENT))?;
        let next = code.at(end)?;
        let fill =
            start.up_to(next).iter().rev().take_while(|&at| code[at].mnemonic() == Mnemonic::Int3).count();
        let exit = start.up_to(next).iter().find(|&at| code[at].flow() != Flow::Next)?;
        let leaves = matches!(code[exit].flow(), Flow::Jump | Flow::Stop);
        (leaves && fill > 0 && exit + 1 + fill == next).then_some(next)
    };
    std::iter::successors(past(first), move |&slot| past(slot)).take_while(move |&slot| past(slot).is_some())
}

impl Finder<'_> {
    /// Classifies each pointer to code as a label of its function, the address of a function, or an entry into the
    /// middle of one.
    fn sort_pointers(&mut self, pointers: Vec<Pointer>) {
        let (code, mut tried) = (self.code, HashSet::new());
        for pointer in pointers {
            let Some(index) = code.at(pointer.target) else { continue };
            let Some(number) = self.functions.holding(index) else { continue };
            let function = &mut self.functions[number];
            let is_start = function.start == index;
            let is_label = self.jumps[number]
                && function.is_declared()
                && (!is_start || (function.cold && function.may_be_part()));
            let likely = self.image.is_likely(&pointer);
            let follows_exit =
                || code.back_over(index, Decoded::is_padding).is_none_or(|at| !code[at].flow().continues());
            if is_label && likely {
                if tried.insert(index) {
                    let slots: Vec<_> =
                        later_slots(code, index).map(|slot| (slot, number, Evidence::Slot)).collect();
                    self.labels.push((
                        index,
                        number,
                        if slots.is_empty() { Evidence::Pointer } else { Evidence::Slot },
                    ));
                    self.labels.extend(slots);
                }
            } else if is_start {
                // An offset that leads to unnamed code is more likely the entry of a table of faults.
                function.taken |= likely || function.is_declared() || function.called;
            } else if pointer.certain || (likely && function.end.is_none() && follows_exit()) {
                self.entries.push(index);
            }
        }
    }

    /// Joins each function with those that hold its labels, and gives the family of each.
    fn join_families(&mut self) -> PerFunction<FunctionIndex> {
        for &(label, jumper, _) in &self.labels {
            self.families.join(self.functions.holding(label).unwrap_or(jumper), jumper);
        }
        self.functions.table(|function| self.families.root(function))
    }

    /// Returns the addresses that instructions take as pointers; the addresses at which a jump table may start, each with
    /// the function that uses it; and the labels that take their own address for a check.
    fn references(&self) -> (Vec<Pointer>, BTreeSet<(u64, FunctionIndex)>, Vec<Pointer>) {
        let (mut pointers, mut bases, mut checked) = (Vec::new(), BTreeSet::new(), Vec::new());
        for (index, instruction) in self.code.iter() {
            let relative = instruction.taken_address();
            let indexed =
                instruction.memory_base() == Register::None && instruction.memory_index() != Register::None;
            let absolute =
                instruction.moved_constant().or(indexed.then(|| instruction.memory_displacement64()));
            let absolute = absolute.filter(|_| self.image.fixed || self.image.relocatable);
            let Some(target) = relative.or(absolute).filter(|&target| self.image.locate(target).is_some())
            else {
                continue;
            };
            if relative.is_some() || self.image.fixed {
                let list =
                    if targets::checks_own_label(self.code, index) { &mut checked } else { &mut pointers };
                list.push(Pointer {
                    site: 0,
                    target,
                    certain: relative.is_some() || is_callback(self.code, index),
                });
            }
            if let Some(function) = self.functions.holding(index).filter(|&at| self.jumps[at]) {
                bases.insert((target, function));
            }
        }
        (pointers, bases, checked)
    }

    /// The addresses of variables that are accessed by name and point to another function. Without symbols, one that
    /// follows a table of labels would look like an entry that leads to a part of the table's function.
    fn function_pointers(&mut self) -> Vec<u64> {
        let (image, code, functions, families) =
            (self.image, self.code, &*self.functions, &mut self.families);
        let variable = |(index, instruction): (InstructionIndex, &Instruction)| {
            let site = instruction.relative_address()?;
            let entry = code.at(image.pointer_at(site)?.target)?;
            let callee = functions.holding(entry).filter(|&callee| functions[callee].start == entry)?;
            (families.root(callee) != families.root(functions.holding(index)?)).then_some(site)
        };
        code.iter().filter_map(variable).collect()
    }

    /// Reads the jump tables that start at `bases`. `objects` are the sorted addresses at which any other data may
    /// start.
    fn read_tables(&mut self, bases: &BTreeSet<(u64, FunctionIndex)>, objects: &[u64]) {
        let mut relative = BTreeMap::new();
        let mut absolute = BTreeMap::new();
        for &(base, function) in bases.iter().filter(|(base, _)| self.code.at(*base).is_none()) {
            if self.relative_entry(base, base).is_some_and(|to| self.admits(function, to)) {
                relative.entry(base).or_insert(function);
            } else if self.absolute_entry(base).is_some_and(|to| self.admits(function, to)) {
                absolute.entry(base).or_insert(function);
            }
        }
        for (&base, &function) in &relative {
            let end = relative.range(base + 1..).next().map_or(u64::MAX, |(&next, _)| next);
            let end = end.min(self.image.end_of_table(base));
            let entries = self
                .entries(function, (base..end).step_by(4), |finder, site| finder.relative_entry(base, site));
            self.accept(function, &entries, Evidence::RelativeTable(base));
        }
        // An array of function pointers looks like a jump table of absolute addresses. So such a table is taken to end
        // where any other object may start, and at least one entry must lead inside a function. If that cuts a real
        // table short, its remaining entries are still found as single pointers.
        for (&base, &function) in &absolute {
            let end =
                objects.get(objects.partition_point(|&object| object <= base)).copied().unwrap_or(u64::MAX);
            let entries = self.entries(function, (base..end).step_by(8), Self::absolute_entry);
            let inner = |&(_, to): &(u64, u64)| {
                self.code.at(to).is_some_and(|at| self.functions.starting_at(at).is_none())
            };
            if entries.iter().any(inner) {
                self.accept(function, &entries, Evidence::AbsoluteTable);
            }
        }
    }

    /// The address and the target of each entry, up to the first that cannot be a label of `function`.
    fn entries(
        &mut self,
        function: FunctionIndex,
        sites: impl Iterator<Item = u64>,
        read: impl Fn(&Self, u64) -> Option<u64>,
    ) -> Vec<(u64, u64)> {
        sites
            .map_while(|site| read(self, site).filter(|&to| self.admits(function, to)).map(|to| (site, to)))
            .collect()
    }

    fn accept(&mut self, function: FunctionIndex, entries: &[(u64, u64)], evidence: Evidence) {
        for &(site, target) in entries {
            self.tabled.insert(site);
            // Compilers point the entries for impossible cases at the end of the function, which is not one of its
            // instructions.
            if self.functions[function].end != Some(target) {
                self.labels.extend(self.code.at(target).map(|label| (label, function, evidence)));
            }
        }
    }

    fn relative_entry(&self, base: u64, site: u64) -> Option<u64> {
        let entry = i32::from_le_bytes(*self.image.bytes_from(site).first_chunk()?);
        Some(base.wrapping_add_signed(entry.into()))
    }

    fn absolute_entry(&self, site: u64) -> Option<u64> {
        self.image.pointer_at(site).map(|pointer| pointer.target)
    }

    /// Whether a table of `function` may lead to `target`.
    fn admits(&mut self, function: FunctionIndex, target: u64) -> bool {
        let own = self.families.root(function);
        self.functions.may_have_label(self.code, target, |other| self.families.root(other) == own)
    }
}
