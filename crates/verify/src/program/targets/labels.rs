//! Works out which instructions a value may lead to, by reading tables and stepping through code.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::context::Context;
use super::value::{LabelSet, Table, Value};
use crate::decode::{Decoded, InstructionIndex};
use crate::image::Pointer;
use crate::program::functions::FunctionIndex;

/// Every label of the function.
pub(super) const ALL_LABELS: LabelSet = LabelSet(0);
/// The labels whose address the program holds as a pointer.
pub(super) const POINTED_LABELS: LabelSet = LabelSet(1);

/// A way to compute addresses of code.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Formula {
    /// A base address plus an entry of a table. Without a base, each entry is relative to its own address.
    Offsets(Option<u64>, Table),
    /// An entry of a table of addresses.
    Pointers(Table),
    /// An address plus a multiple of a step.
    Stride(u64, i32),
}

/// What an entry of a table turns out to be.
enum Entry {
    Label(u64),
    /// It leads to code outside the function.
    OtherFunction(u64),
    /// No index ever selects it.
    Unused,
    /// It lies past the end of the table.
    End,
    /// It shows that the table is not one of labels.
    Foreign,
}

/// An instruction that a formula leads to.
struct Target {
    index: InstructionIndex,
    /// The address of the table, and that of the entry in it.
    entry: Option<(u64, u64)>,
    /// The function that jumps to it as one of its labels. If there is none, it is an entry that any code may reach.
    jumper: Option<FunctionIndex>,
}

pub(super) struct Labels<'a> {
    context: &'a Context<'a>,
    /// The first function of the family that is being analysed, and whether that family has indirect jumps.
    function: FunctionIndex,
    jumps: bool,
    pub sets: Vec<Vec<InstructionIndex>>,
    known: HashMap<Formula, Value>,
    /// The result of [`Self::union`] for each pair of sets, and the sets that it has made.
    unions: BTreeMap<(LabelSet, LabelSet), LabelSet>,
    joined: BTreeSet<LabelSet>,
    /// The sets that were added to [`POINTED_LABELS`].
    released: BTreeSet<LabelSet>,
    targets: Vec<Target>,
    table_starts: BTreeSet<u64>,
    /// For each table of offsets, whether the code ever adds its entries to the table's own address.
    pub is_own_base: HashMap<u64, bool>,
    /// The families that have a table of jumps.
    pub with_slots: BTreeSet<FunctionIndex>,
    /// See [`super::Targets::missed_labels`].
    pub missed: Vec<u64>,
    /// How many more entries may be read. It keeps the work linear, however tables overlap.
    budget: usize,
}

impl<'a> Labels<'a> {
    pub fn new(context: &'a Context) -> Self {
        let budget = 4 * context.image.sections.iter().map(|section| section.bytes.len()).sum::<usize>();
        let (sets, known, released, targets, table_starts, missed) = Default::default();
        Self {
            context,
            function: FunctionIndex::default(),
            jumps: false,
            sets,
            known,
            unions: BTreeMap::new(),
            joined: BTreeSet::new(),
            released,
            targets,
            table_starts,
            missed,
            is_own_base: HashMap::new(),
            with_slots: BTreeSet::new(),
            budget,
        }
    }

    /// Resets the state for the family of `function`. `all` are its labels that are known so far, and `pointed` are
    /// those of them whose address the program holds as a pointer.
    pub fn start(
        &mut self,
        function: FunctionIndex,
        jumps: bool,
        all: Vec<InstructionIndex>,
        pointed: Vec<InstructionIndex>,
    ) {
        (self.function, self.jumps, self.sets) = (function, jumps, vec![all, pointed]);
        self.known = HashMap::new();
        self.unions.clear();
        self.joined.clear();
        self.released.clear();
    }

    /// Returns each label that was found, with the function that jumps to it, and a pointer to each other instruction
    /// that a computed address leads to.
    pub fn finish(self) -> (Vec<(InstructionIndex, FunctionIndex)>, Vec<Pointer>) {
        let (mut labels, mut pointers) = (Vec::new(), Vec::new());
        // A table ends where the next one starts, and only now are all of them known.
        let is_own = |(start, site): (u64, u64)| {
            site <= start || self.table_starts.range(start + 1..=site).next().is_none()
        };
        for target in self.targets.iter().filter(|target| target.entry.is_none_or(is_own)) {
            match target.jumper {
                Some(jumper) => labels.push((target.index, jumper)),
                None => pointers.push(Pointer {
                    site: 0,
                    target: self.context.code[target.index].ip(),
                    certain: true,
                }),
            }
        }
        (labels, pointers)
    }

    /// Notes that the program computes `address`, and so may go there if it is code.
    pub fn take(&mut self, address: u64) {
        let taken = self.context.code.at(address).map(|index| Target { index, entry: None, jumper: None });
        self.targets.extend(taken);
        let value = self.resolve(Value::Address(address));
        self.release(value);
    }

    /// Notes that `value` leaves the analysis, as by a store, and may be loaded again as a pointer. If it is a label,
    /// any jump through an unknown pointer may then go there.
    pub fn release(&mut self, value: Value) {
        if let Value::Label(set) = value
            && set > POINTED_LABELS
            && self.released.insert(set)
        {
            let labels = self.sets[set.0].clone();
            self.sets[POINTED_LABELS.0].extend(labels);
        }
    }

    /// A set that has the labels of both, and perhaps more.
    pub fn union(&mut self, one: LabelSet, other: LabelSet) -> LabelSet {
        let pair = (one.min(other), one.max(other));
        if one == other {
            return one;
        }
        if pair.0 <= POINTED_LABELS {
            return ALL_LABELS;
        }
        if let Some(&known) = self.unions.get(&pair) {
            return known;
        }
        let union = self.exact_union(pair.0, pair.1).unwrap_or(ALL_LABELS);
        self.unions.insert(pair, union);
        union
    }

    /// A union is extended further only while it is small, which bounds how often a value can grow.
    fn exact_union(&mut self, older: LabelSet, newer: LabelSet) -> Option<LabelSet> {
        const SMALL: usize = 4;
        self.budget = self.budget.checked_sub(self.sets[older.0].len() + self.sets[newer.0].len())?;
        let [first, second] = [older, newer].map(|set| BTreeSet::from_iter(self.sets[set.0].iter().copied()));
        let both = Vec::from_iter(first.union(&second).copied());
        if both.len() == second.len() {
            return Some(newer);
        }
        if both.len() == first.len() {
            return Some(older);
        }
        if both.len() > SMALL && [older, newer].iter().any(|set| self.joined.contains(set)) {
            return None;
        }
        self.sets.push(both);
        let union = LabelSet(self.sets.len() - 1);
        self.joined.insert(union);
        Some(union)
    }

    /// The instruction at `address`, if it lies in the middle of this function or one of its parts.
    pub fn inner(&self, address: u64) -> Option<InstructionIndex> {
        let Context { code, functions, families, .. } = self.context;
        let index = code.at(address)?;
        let holder = functions.holding(index)?;
        let is_own = families[holder] == families[self.function];
        (is_own && (functions[holder].start != index || functions[holder].cold)).then_some(index)
    }

    /// The sum of `base` and an entry of `table`, if that is an address of code.
    pub fn offsets(&mut self, base: u64, table: Table) -> Option<Value> {
        let is_code = self.context.code.at(base).is_some();
        // Entries of one or two bytes that are added to an address of data are indices into that data, not offsets of
        // labels.
        let value = if is_code || table.width >= 4 {
            self.evaluate(Formula::Offsets(Some(base), table))
        } else {
            return None;
        };
        Some(value)
            .filter(|value| is_code || base == table.start || !matches!(value, Value::Unfollowed { .. }))
    }

    /// The sum of an entry of `table` and that entry's own address.
    pub fn self_relative(&mut self, table: Table) -> Value {
        self.evaluate(Formula::Offsets(None, table))
    }

    /// If `value` is a computation that may give an address of code, records the instructions that it may lead to and
    /// reduces it to `Label`, `Unfollowed`, `Sum` or `Unknown`. Other values are returned unchanged.
    pub fn resolve(&mut self, value: Value) -> Value {
        match value {
            Value::Address(address) if self.jumps && self.inner(address).is_some() => {
                self.evaluate(Formula::Stride(address, 0))
            }
            Value::Element { start, step } if self.context.image.is_executable(start) => {
                self.evaluate(Formula::Stride(start, step))
            }
            Value::Element { .. } => Value::Sum,
            Value::Entry(table) if table.width == 8 && self.jumps => self.evaluate(Formula::Pointers(table)),
            _ => value,
        }
    }

    fn evaluate(&mut self, formula: Formula) -> Value {
        if let Some(&value) = self.known.get(&formula) {
            return value;
        }
        let (found, base) = match formula {
            Formula::Offsets(base, table) => (self.read_offsets(base, table), base.or(Some(table.start))),
            Formula::Pointers(table) => (self.read_pointers(table), None),
            Formula::Stride(start, step) => (self.step_through(start, step), Some(start)),
        };
        if let Formula::Offsets(base, table) = formula
            && found.as_ref().is_some_and(|found| !found.is_empty())
        {
            *self.is_own_base.entry(table.start).or_default() |= base == Some(table.start);
        }
        let value = match (found.filter(|found| !found.is_empty()), base) {
            (Some(found), _) => self.record(found),
            (None, Some(base)) => Value::Unfollowed { local: self.jumps && self.inner(base).is_some() },
            (None, None) => Value::Unknown,
        };
        self.known.insert(formula, value);
        value
    }

    /// Records `found` as targets. Returns a `Label` for them if they all lie in this function, and otherwise
    /// `Unknown`.
    fn record(&mut self, mut found: Vec<Target>) -> Value {
        // Without symbols, a table of function pointers looks like a jump table that leads to parts of this function.
        // It counts as a jump table only if some entry leads inside the function.
        let is_inner = |target: &Target| self.inner(self.context.code[target.index].ip()).is_some();
        if !(self.jumps && found.iter().any(is_inner)) {
            found.iter_mut().for_each(|target| target.jumper = None);
        }
        let stays = found.iter().all(|target| target.jumper.is_some());
        if stays {
            self.sets.push(found.iter().map(|target| target.index).collect());
        }
        self.table_starts.extend(found[0].entry.map(|(start, _)| start));
        self.targets.append(&mut found);
        if stays { Value::Label(LabelSet(self.sets.len() - 1)) } else { Value::Unknown }
    }

    /// The addresses of the entries that `table` can have: it ends where any other object may start, or
    /// with its section.
    fn sites(&self, table: Table) -> impl Iterator<Item = u64> + use<> {
        let Context { image, objects, loaded_constants, .. } = self.context;
        let next = |starts: &[u64]| {
            starts.get(starts.partition_point(|&start| start <= table.start)).copied().unwrap_or(u64::MAX)
        };
        // If the table itself is loaded into a vector register, it is being copied, and later loads may be more of it.
        let is_copied = loaded_constants.binary_search(&table.start).is_ok();
        let end = if is_copied { next(objects) } else { next(objects).min(next(loaded_constants)) };
        let end = end.min(image.end_of_table(table.start));
        let step = table.step.unsigned_abs().max(table.width.into()) as usize;
        (table.start..end).step_by(step).take(if table.step == 0 { 1 } else { usize::MAX })
    }

    /// Uses one unit of the budget, or returns `None` if none is left.
    fn spend(&mut self) -> Option<()> {
        self.budget = self.budget.checked_sub(1)?;
        Some(())
    }

    fn admits(&self, target: u64) -> bool {
        let Context { code, functions, families, .. } = self.context;
        functions.may_have_label(code, target, |other| families[other] == families[self.function])
    }

    /// Whether `target` is the end of this function or of one of its parts. Compilers point the entries for impossible
    /// cases there.
    fn is_end(&self, target: u64) -> bool {
        let Context { code, functions, families, .. } = self.context;
        functions.ending_at(code, target).is_some_and(|other| families[other] == families[self.function])
    }

    /// Whether `target` lies in the middle of a function that has a table of jumps.
    fn is_beside_slots(&self, target: u64) -> bool {
        let Context { code, functions, families, .. } = self.context;
        let inner = code.at(target).filter(|&index| functions.starting_at(index).is_none());
        inner
            .and_then(|index| functions.holding(index))
            .is_some_and(|it| self.with_slots.contains(&families[it]))
    }

    /// Whether `target` may be a label of this function although no instruction was found there. That happens when code
    /// follows data and was taken for more of the data.
    fn is_missed(&self, target: u64, table: Table) -> bool {
        let Context { image, code, functions, families, .. } = self.context;
        let holder = functions.last_from(code, target);
        let is_own = |holder: FunctionIndex| {
            families[holder] == families[self.function]
                && functions[holder].end.is_none_or(|end| target < end)
        };
        self.jumps
            && target != table.start
            && image.is_executable(target)
            && !code.covers(target)
            && holder.is_some_and(is_own)
    }

    /// Reads the entries of `table`, classifying each with `entry`, until the table ends. Returns `None` if it is not a
    /// table of labels or the budget runs out.
    fn read(&mut self, table: Table, entry: impl Fn(&Self, u64) -> Entry) -> Option<Vec<Target>> {
        let code = self.context.code;
        // A table among the code ends where code starts, at the latest.
        let (mut found, mut end) = (Vec::new(), u64::MAX);
        for site in self.sites(table) {
            self.spend()?;
            let (target, jumper) = match entry(self, site) {
                _ if site >= end || code.covers(site) && !found.is_empty() && !code.covers(table.start) => {
                    break;
                }
                Entry::Label(target) => (target, Some(self.function)),
                Entry::OtherFunction(target) => (target, None),
                Entry::Unused => continue,
                Entry::End => break,
                Entry::Foreign => return None,
            };
            end = if target > site { end.min(target) } else { end };
            match code.at(target) {
                Some(index) => found.push(Target { index, entry: Some((table.start, site)), jumper }),
                None => self.missed.push(target),
            }
        }
        Some(found)
    }

    fn read_offsets(&mut self, base: Option<u64>, table: Table) -> Option<Vec<Target>> {
        let Context { image, code, functions, .. } = self.context;
        let holder_of_base = base.and_then(|base| functions.holding(code.at(base)?));
        self.read(table, |labels, site| {
            let Some(offset) = number(image.bytes_from(site), table) else { return Entry::End };
            let target = base.unwrap_or(site).wrapping_add_signed(offset);
            match code.at(target) {
                _ if offset != 0 && labels.is_end(target) => Entry::Unused,
                Some(_) if labels.admits(target) => Entry::Label(target),
                Some(index)
                    if functions.starting_at(index).is_some()
                        || functions.holding(index) == holder_of_base =>
                {
                    Entry::OtherFunction(target)
                }
                None if offset != 0 && labels.is_missed(target, table) => Entry::Label(target),
                // A table that is indexed from 1 is named by the address one entry before it.
                None if site == table.start => Entry::Unused,
                _ => Entry::End,
            }
        })
    }

    fn read_pointers(&mut self, table: Table) -> Option<Vec<Target>> {
        // A null pointer is a gap in the table if more labels follow, and otherwise its end.
        let (image, follows_null) = (self.context.image, Cell::new(false));
        self.read(table, |labels, site| {
            let plain = || image.word_at(site).filter(|&word| image.fixed && image.is_executable(word));
            let other = || if follows_null.get() { Entry::End } else { Entry::Foreign };
            match image.pointer_at(site).map(|pointer| pointer.target).or_else(plain) {
                _ if image.slots.contains_key(&site) => other(),
                Some(target) if labels.is_end(target) => Entry::Unused,
                Some(target) if labels.admits(target) || labels.is_missed(target, table) => {
                    Entry::Label(target)
                }
                // The table that a table of jumps stands for is still there, but nothing refers to its start.
                Some(target) if site != table.start && labels.is_beside_slots(target) => Entry::End,
                Some(_) => other(),
                None if image.word_at(site) == Some(0) => {
                    follows_null.set(true);
                    Entry::Unused
                }
                None => Entry::End,
            }
        })
    }

    /// The instructions at `start` and at each `step` from there, to the end of their function or to padding.
    fn step_through(&mut self, start: u64, step: i32) -> Option<Vec<Target>> {
        let Context { code, functions, families, .. } = self.context;
        let first = code.at(start)?;
        let holder = functions.holding(first)?;
        let jumper = Some(self.function).filter(|&own| families[own] == families[holder]);
        let mut found = vec![Target { index: first, entry: None, jumper }];
        if step == 0 {
            return Some(found);
        }
        let next = |index: InstructionIndex| {
            code.at(code[index].ip().checked_add_signed(step.into())?).filter(|_| step.abs_diff(0) > 1)
        };
        let is_fallen_into = |index| {
            let before = std::iter::successors(code.before(index), |&at| code.before(at));
            before
                .take(step.unsigned_abs() as usize)
                .find(|&at| !code[at].is_padding())
                .is_some_and(|at| code[at].flow().continues())
        };
        // The targets are either separate stubs or the steps of an unrolled loop. Control never falls from one stub
        // into the next, so a run of stubs ends where it does. In an unrolled loop it always falls through, so every
        // step to the end of the function counts.
        let second = next(first)?;
        let are_stubs = !is_fallen_into(second);
        for index in std::iter::successors(Some(second), |&index| next(index)) {
            self.spend()?;
            let ends = are_stubs && (code[index].is_padding() || is_fallen_into(index));
            if ends || functions.holding(index) != Some(holder) {
                break;
            }
            found.push(Target { index, entry: None, jumper });
        }
        Some(found)
    }
}

/// The entry of `table` that `bytes` start with. One of 32 bits is always signed, as a sum in 32 bits wraps.
fn number(bytes: &[u8], table: Table) -> Option<i64> {
    Some(match (table.width, table.signed) {
        (1, false) => u8::from_le_bytes(*bytes.first_chunk()?).into(),
        (1, true) => i8::from_le_bytes(*bytes.first_chunk()?).into(),
        (2, false) => u16::from_le_bytes(*bytes.first_chunk()?).into(),
        (2, true) => i16::from_le_bytes(*bytes.first_chunk()?).into(),
        (4, _) => i32::from_le_bytes(*bytes.first_chunk()?).into(),
        _ => i64::from_le_bytes(*bytes.first_chunk()?),
    })
}
