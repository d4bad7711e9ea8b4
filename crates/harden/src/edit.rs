//! Collects a pass's edits and applies them to the text, such that labels, prefixes and `.cfi` directives keep their
//! meaning.

use std::collections::{BTreeMap, BTreeSet};

use crate::Error;
use crate::compact::Span;
use crate::program::{
    Address, CarriedPin, Fault, FunctionId, InstId, OWN_LABEL, Program, Reliance, Role, past_prefixes,
    refusal,
};
use crate::text::spelling::mnemonic;
use crate::text::{Emission, Kind, StatementId};

/// How inserted statements are laid out in the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each on a line of its own, which is easier to read.
    Lines,
    /// On the line that they belong to, so that messages and debug information keep their line numbers.
    SameLine,
}

/// Where a change goes relative to its statement. Changes at the same offset of the text are applied in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Behind,
    Ahead,
    Instead,
}

struct Change {
    statement: StatementId,
    side: Side,
    /// Statements, one to a line.
    text: String,
}

/// A place where the code grows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Growth {
    at: Address,
    /// An upper bound on the number of bytes added.
    bytes: u64,
    function: FunctionId,
}

/// The changes that one pass wants made to a program, and the reasons why it cannot make others.
pub(crate) struct Edits<'a> {
    pub program: &'a Program<'a>,
    changes: Vec<Change>,
    growth: Vec<Growth>,
    /// Definitions to add at the end, by the symbol that each defines.
    tail: BTreeMap<String, String>,
    labels: u64,
    faults: Vec<Fault>,
}

impl<'a> Edits<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        let own = program.source.statements.keys().filter_map(|statement| {
            let rest = program.source.words(statement).0.strip_prefix(OWN_LABEL)?;
            rest.split('.').next()?.parse::<u32>().ok()
        });
        Self {
            program,
            changes: Vec::new(),
            growth: Vec::new(),
            tail: BTreeMap::new(),
            labels: own.max().unwrap_or(0).into(),
            faults: program.faults.clone(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.faults.is_empty()
    }

    /// Whether any inserted code names `symbol`.
    pub fn inserts(&self, symbol: &str) -> bool {
        self.changes.iter().any(|change| change.text.contains(symbol))
    }

    /// The names of the functions that these edits make longer.
    pub fn grown_functions(&self) -> impl Iterator<Item = String> {
        let grown = BTreeSet::from_iter(
            self.growth.iter().filter(|growth| growth.bytes > 0).map(|growth| growth.function),
        );
        grown.into_iter().filter_map(|function| self.program.functions[function].name.clone())
    }

    /// The symbols of hand-written instructions that may fault, where these edits put new code between the two.
    pub fn displaced_symbols(&self) -> impl Iterator<Item = String> {
        let program = self.program;
        let displaced = self.growth.iter().filter(|growth| growth.bytes > 0).filter_map(|growth| {
            let index = program.insts.partition_point(|inst| inst.address() < growth.at);
            program.insts.get(index).filter(|inst| inst.entry && inst.address() == growth.at).map(|_| index)
        });
        displaced
            .filter(|&index| !program.is_compiled(index) && program.may_fault(index))
            .flat_map(|index| self.lead(index))
            .filter(|&label| program.role(label) == Role::Entry)
            .map(|label| program.source.words(label).0.to_owned())
    }

    /// Fresh labels, which the text does not use yet.
    pub fn labels<const N: usize>(&mut self) -> [String; N] {
        std::array::from_fn(|_| {
            self.labels += 1;
            format!("{OWN_LABEL}{}", self.labels)
        })
    }

    /// Wraps AT&T `text` in syntax directives if the instruction at `index` is in Intel syntax.
    pub fn att(&self, index: InstId, text: &str) -> String {
        match self.program.source.contexts[self.program.insts[index].last()].intel {
            Some(prefix) => format!(
                ".att_syntax prefix\n{text}\n.intel_syntax {}",
                if prefix { "prefix" } else { "noprefix" }
            ),
            None => text.to_owned(),
        }
    }

    /// The `.cfi` line for `bytes` more on the stack at an instruction. It is empty unless the frame is found from
    /// `%rsp`.
    pub fn unwind(&self, index: InstId, bytes: i32) -> String {
        let needed = self.program.source.contexts[self.program.insts[index].first()].frame_on_rsp;
        if needed { format!("\n.cfi_adjust_cfa_offset {bytes}") } else { String::new() }
    }

    /// The lines that lower `%rsp` by `bytes` at an instruction, and leave the flags alone.
    pub fn lower_stack(&self, index: InstId, bytes: i32) -> String {
        format!("lea {}(%rsp), %rsp{}", -bytes, self.unwind(index, bytes))
    }

    /// Inserts `text` so that it runs before the instruction at `index`, however that is reached.
    pub fn before(&mut self, index: InstId, text: &str) {
        let (program, inst) = (self.program, &self.program.insts[index]);
        if inst.inner || inst.tls.attached {
            return self.refuse(index, "nothing can be put before this instruction");
        }
        let lead = self.lead(index);
        let record = lead.clone().find(|&label| inst.recorded && program.role(label) == Role::Record);
        if record.is_some_and(|record| {
            record.until(inst.first()).any(|label| matches!(program.role(label), Role::Target | Role::Entry))
        }) {
            return self.refuse(
                index,
                "a table records this instruction's address, and a later label is jumped to; swap the labels",
            );
        }
        self.change(record.unwrap_or(inst.first()), Side::Ahead, index, text);
    }

    /// Puts a label directly before the instruction at `index`. That adds no byte, so it is possible anywhere.
    pub fn label(&mut self, index: InstId, name: &str) {
        self.change(self.program.insts[index].first(), Side::Ahead, index, &format!("{name}:"));
    }

    /// Inserts `text` so that it runs only when the instruction at `index` falls through to the next.
    pub fn after(&mut self, index: InstId, text: &str) {
        self.change(self.last_note(self.program.insts[index].last()), Side::Behind, index, text);
    }

    /// Inserts `text` so that it runs when the function at `index` is entered, but not when a loop goes back to its
    /// start. An `endbr64`, and the `nop`s or call that tracers patch, stay first.
    pub fn on_entry(&mut self, index: InstId, text: &str) {
        let program = self.program;
        match program.past_preamble(index) {
            start if start > index => self.after(start - 1, text),
            _ => match self.entry_point(index) {
                Some(last) => self.change(self.last_note(last), Side::Behind, index, text),
                None => self.before(index, text),
            },
        }
    }

    /// Whether `label` precedes the first instruction of the function at `index`, but follows what `on_entry` inserts.
    pub fn is_past_entry(&self, index: InstId, label: &str) -> bool {
        let (source, lead) = (self.program.source, self.lead(index));
        let mut behind = self.entry_point(index).map_or(lead.start, |last| last + 1).until(lead.end);
        behind.any(|statement| {
            source.statements[statement].kind == Kind::Label && source.words(statement).0 == label
        })
    }

    /// Whether the direct jump at `index` stays in its function, and so does not pass what `on_entry` inserts.
    pub fn stays_inside(&self, index: InstId) -> bool {
        let (program, inst) = (self.program, &self.program.insts[index]);
        inst.target().is_some_and(|target| {
            let loops_to_start = || {
                program.insts[target].function() == inst.function()
                    && program.is_compiled(index)
                    && self.is_past_entry(target, past_prefixes(program.text(index)).1)
            };
            program.insts[target].is_inside(inst.function()) || loops_to_start()
        })
    }

    /// Whether every label that leads to the instruction at `index` keeps that instruction's own address, however the
    /// code before it grows. Padding after a label would come between the two.
    pub fn has_one_address(&self, index: InstId) -> bool {
        let mut from_first_label =
            self.lead(index).skip_while(|&label| self.program.role(label) != Role::Target);
        from_first_label.all(|statement| self.program.source.emission(statement).is_none())
    }

    /// The statement after which entry code goes: the function's label, or its `.cfi_startproc` if it has one, since no
    /// code may come before that.
    fn entry_point(&self, index: InstId) -> Option<StatementId> {
        let program = self.program;
        let label = self.lead(index).rfind(|&label| program.role(label) == Role::Entry)?;
        let notes = label
            .until(program.insts[index].first())
            .rfind(|&note| program.source.is(note, ".cfi_startproc"));
        Some(notes.unwrap_or(label))
    }

    /// Inserts `text` so that it runs only when the conditional jump at `index` is taken. It is followed by a jump to
    /// `target`, or to the original target if that is `None`. Where possible the condition is negated, so that `text`
    /// is on the fall-through path.
    pub fn on_taken_edge(&mut self, index: InstId, text: &str, target: Option<&str>) {
        let (program, inst, [on]) = (self.program, &self.program.insts[index], self.labels());
        let target = target.unwrap_or(past_prefixes(program.text(index)).1);
        let test = if inst.is_short_only() {
            // `jrcxz` and `loop` cannot be negated. `loop` counts in %ecx if it has an address-size prefix.
            let is_narrow = !inst.code.is_jcx_short() && program.bytes(inst).first() == Some(&0x67);
            let ([taken], prefix) = (self.labels(), if is_narrow { "addr32 " } else { "" });
            format!("{prefix}{} {taken}\njmp {on}\n{taken}:", mnemonic(&inst.code))
        } else {
            let mut opposite = inst.code;
            opposite.negate_condition_code();
            format!("{} {on}", mnemonic(&opposite))
        };
        // A fall-through into the next function must not become a jump to it, which would look like a tail call.
        let runs_into_function = inst.falls && program.insts[index + 1].entry;
        let landing = if runs_into_function { "\nnop" } else { "" };
        self.replace(index, &format!("{test}\n{text}jmp {target}\n{on}:{landing}"));
    }

    pub fn replace(&mut self, index: InstId, text: &str) {
        let (source, inst) = (self.program.source, &self.program.insts[index]);
        if inst.recorded && self.lead(index).any(|label| self.program.role(label) == Role::Record) {
            return self.refuse(index, "it must be rewritten, but a table records its address");
        }
        for prefix in
            inst.first().until(inst.last()).filter(|&statement| source.emission(statement).is_some())
        {
            self.rewrite(prefix, "");
        }
        self.change(inst.last(), Side::Instead, index, text);
    }

    /// Replaces an instruction by `text`, or refuses it if `text` holds the reason why that is impossible.
    pub fn replace_or_refuse(&mut self, index: InstId, text: Result<String, &'static str>) {
        match text {
            Ok(text) => self.replace(index, &text),
            Err(reason) => self.refuse(index, reason),
        }
    }

    /// Replaces a statement by others that assemble to the same size, so no growth is recorded.
    pub fn rewrite(&mut self, statement: StatementId, text: &str) {
        self.changes.push(Change { statement, side: Side::Instead, text: text.to_owned() });
    }

    /// Adds the definition of `symbol` at the end, unless the text has one.
    pub fn define(&mut self, symbol: &str, text: impl FnOnce(&mut Self) -> String) {
        if !self.program.defines(symbol) && !self.tail.contains_key(symbol) {
            let text = text(self);
            self.tail.insert(symbol.to_owned(), text);
        }
    }

    /// Notes that an instruction cannot be hardened. The pass goes on, so that one refusal reports all such places.
    pub fn refuse(&mut self, index: InstId, reason: &'static str) {
        self.faults.push(Fault::at(self.program, index, reason));
    }

    /// Refuses code to whose address an unknown amount is added, since a branch to that sum may land behind any check.
    pub fn refuse_unknown_targets(&mut self) {
        let program = self.program;
        let bases = program.fixed.iter().filter(|pin| pin.reliance == Reliance::UnknownAmount);
        for base in
            bases.filter_map(|pin| program.inst_at(pin.from)).filter(|&base| !program.function(base).exempt)
        {
            self.refuse(
                base,
                "an unknown amount is added to an address in this code; keep its labels in a table",
            );
        }
    }

    fn change(&mut self, statement: StatementId, side: Side, index: InstId, text: &str) {
        let size = |line: &str| {
            if line == "lfence" {
                3
            } else if line.starts_with(".cfi") || line.ends_with(':') {
                0
            } else {
                15
            }
        };
        let inst = &self.program.insts[index];
        // Growth after an instruction is recorded at its last byte, and all other growth at its first.
        let is_behind = side == Side::Behind && statement >= inst.last();
        let at = (inst.section(), if is_behind { inst.code.next_ip() - 1 } else { inst.code.ip() });
        self.growth.push(Growth { at, bytes: text.lines().map(size).sum(), function: inst.function() });
        self.changes.push(Change { statement, side, text: text.to_owned() });
    }

    /// The labels and directives that lead up to an instruction, back to the last statement that has bytes or to its
    /// [listed label](Program::listed_label). They also
    /// stop at the end of inline assembly, since a label inside that marks its end and not this instruction.
    fn lead(&self, index: InstId) -> Span<StatementId> {
        let (source, first) = (self.program.source, self.program.insts[index].first());
        let bounds = |&statement: &StatementId| {
            !matches!(source.emission(statement), None | Some(Emission::Padding))
                || source.statements[statement].kind == Kind::Inline(false)
        };
        let start = first.earlier().rfind(bounds).map_or(StatementId::FIRST, |bound| bound + 1);
        let is_in_reach = |label: &StatementId| {
            label.until(first).all(|it| source.statements[it].kind != Kind::Inline(false))
        };
        self.program
            .listed_label(index)
            .filter(is_in_reach)
            .map_or(start, |label| label.min(start))
            .until(first)
    }

    /// The last `.cfi` directive that describes the state after `statement`, or `statement` itself if there is none.
    fn last_note(&self, statement: StatementId) -> StatementId {
        let (program, source) = (self.program, self.program.source);
        let describes = |&next: &StatementId| match (source.statements[next].kind, source.words(next).0) {
            (Kind::Label, _) => program.role(next) == Role::None,
            (Kind::Directive, word) => {
                word.starts_with(".cfi_") && word != ".cfi_endproc"
                    || matches!(word, ".loc" | ".file" | ".type")
            }
            _ => false,
        };
        // Only `.cfi` directives are skipped. A label after the last of them may mark the end of a range, and must stay
        // behind the new code.
        let notes = source.onwards(statement + 1).take_while(describes);
        notes.filter(|&next| source.words(next).0.starts_with(".cfi_")).last().unwrap_or(statement)
    }

    /// Adds a fault for each function that grows inside a [pinned](crate::program::Pin) range by more than the pin
    /// allows.
    fn check_pins(&mut self) {
        self.growth.retain(|growth| growth.bytes > 0);
        self.growth.sort_unstable();
        let (growth, mut totals) = (&self.growth, vec![0]);
        growth.iter().for_each(|growth| totals.push(totals[totals.len() - 1] + growth.bytes));
        let position = |address: Address| growth.partition_point(|growth| growth.at < address);
        let pins = self.program.pins.iter().chain(&self.program.fixed);
        let spans = pins.map(|pin| (pin, position(pin.from)..position((pin.from.0, pin.to.max(pin.from.1)))));
        let broken =
            Vec::from_iter(spans.filter(|(pin, span)| totals[span.end] - totals[span.start] > pin.slack));
        // Where pins overlap, only the first is reported, so that each growth is examined once.
        let mut unreported = BTreeSet::from_iter(if broken.is_empty() { 0..0 } else { 0..growth.len() });
        for (pin, span) in broken {
            let mut inside = Vec::from_iter(unreported.range(span).copied());
            inside.iter().for_each(|position| _ = unreported.remove(position));
            inside.dedup_by_key(|position| growth[*position].function);
            self.faults.extend(inside.into_iter().map(|position| Fault {
                statement: pin.statement,
                reason: pin.reliance.to_string().into(),
                function: growth[position].function,
            }));
        }
    }

    /// Returns the text with every change made, and the pins moved to their places in that text.
    pub fn apply(mut self, layout: Layout) -> Result<(String, Vec<CarriedPin>), Error> {
        self.check_pins();
        if !self.faults.is_empty() {
            return Err(refusal(self.program, &self.faults));
        }
        let source = self.program.source;
        let separator = if layout == Layout::Lines { "\n\t" } else { "; " };
        let span = |change: &Change| match (change.side, source.statements[change.statement]) {
            (Side::Behind, statement) => (statement.end, statement.end),
            (Side::Ahead, statement) => (statement.start, statement.start),
            (Side::Instead, statement) => (statement.start, statement.end),
        };
        self.changes.sort_by_key(|change| (span(change).0, change.side));

        let (mut text, mut done) = (String::with_capacity(source.text.len() * 5 / 4), 0);
        // Where each change ends, in the old text and in the new.
        let mut ends = vec![(0, 0)];
        for change in &self.changes {
            let ((start, end), lines) = (span(change), change.text.replace('\n', separator));
            text.extend([
                &source.text[done..start],
                if change.side == Side::Behind { separator } else { "" },
                &lines,
            ]);
            // A label needs no separator, so another statement may follow it directly.
            let after_label =
                change.side == Side::Behind && source.statements[change.statement].kind == Kind::Label;
            text.push_str(if change.side == Side::Ahead || after_label { separator } else { "" });
            done = end;
            ends.extend((!self.program.fixed.is_empty()).then_some((done, text.len())));
        }
        text.push_str(&source.text[done..source.end]);
        if !self.tail.is_empty() {
            text.push_str("\n\t.att_syntax prefix\n\t.code64\n");
            self.tail
                .values()
                .flat_map(|definition| definition.lines())
                .for_each(|line| text.extend([if line.ends_with(':') { "" } else { "\t" }, line, "\n"]));
        }
        let moved = |offset: usize| {
            let (old, new) = ends[ends.partition_point(|end| end.0 <= offset) - 1];
            new + (offset - old)
        };
        let pins =
            self.program.fixed.iter().filter_map(|&pin| CarriedPin::new(self.program, pin, moved)).collect();
        Ok((text, pins))
    }
}
