//! The instructions of a text, with their control flow and their functions.

pub(crate) mod changed;
mod convention;
pub(crate) mod effects;
mod fault;
mod functions;
mod instruction;
mod layout;
mod liveness;
mod pin;
mod read;
mod slots;

use std::cell::OnceCell;
use std::rc::Rc;

use iced_x86::Mnemonic;
use typed_index_collections::ti_vec;

pub(crate) use convention::{BORROWABLE, RED_ZONE, SET_FOR_CALL, has_value};
pub(crate) use fault::{Fault, refusal};
pub(crate) use functions::{Function, PerFunction};
pub(crate) use instruction::{Flow, FunctionId, Inst, InstId, PerInst, Thunk};
pub(crate) use layout::{COPYING_FUNCTIONS, CarriedPin, copies};
pub(crate) use liveness::{Liveness, liveness};
pub(crate) use pin::{Pin, Reliance};
pub(crate) use read::elf::{Address, SectionId};
pub(crate) use read::references::past_prefixes;
pub(crate) use slots::{SLOT_FILL, SLOT_SIZE, SlotSet, SlotShape, jump_label, slot_sets};

use crate::compact::{Interned, Span};
use crate::text::{Emission, Kind, PerStatement, Source, StatementId, Token, tokens};
use crate::{Assembler, Error};
use convention::Conventions;
use effects::{Effects, Locations};
use read::elf::Piece;
use read::probe::Probe;
use read::references::{References, Uses};
use read::{decode, link, records, sizes, units};

/// Every symbol and label that the hardener adds starts with one of these.
pub(crate) const OWN_SYMBOL: &str = "__spectax_";
pub(crate) const OWN_LABEL: &str = ".Lspectax";

/// A text together with its decoded instructions.
pub(crate) struct Program<'a> {
    pub source: &'a Source<'a>,
    /// In order of section and offset.
    pub insts: PerInst<Inst>,
    pub functions: PerFunction<Function>,
    /// The ranges of code whose size an expression in this text assumes. They are found again for each pass.
    pub pins: Vec<Pin>,
    /// The ranges of code that must not change, as found in the original text and carried from pass to pass.
    pub fixed: Vec<Pin>,
    /// The faults that prevent hardening under any policy.
    pub faults: Vec<Fault>,
    /// The data tables inside the code that need a symbol. They are found only in the original text.
    pub tables: Vec<layout::Table>,
    /// For each statement that is a label, how it is used.
    labels: PerStatement<Uses>,
    probe: Rc<Probe>,
    effects: OnceCell<Interned<InstId, Effects>>,
    conventions: OnceCell<Conventions>,
    live: OnceCell<Interned<InstId, Locations>>,
}

/// How a label is used, which decides on which side of it an edit goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// No label, or one that only describes the code.
    None,
    /// It is called.
    Entry,
    /// It is jumped to.
    Target,
    /// A table records it, and it must go on pointing at its instruction.
    Record,
}

impl<'a> Program<'a> {
    /// Assembles and analyses `source`. `carried` is `None` for the original text, and otherwise holds the pins that
    /// the previous pass handed on.
    pub fn read(
        source: &'a Source<'a>,
        assembler: &Assembler,
        is_exempt: &dyn Fn(&str) -> bool,
        carried: Option<&[CarriedPin]>,
    ) -> Result<Self, Error> {
        let probe = Rc::new(Probe::run(source, assembler)?);
        let references = References::find(source, &probe);
        let mut insts = decode::instructions(source, &probe, &references)?;
        link::join(source, &probe, &references, &mut insts)?;
        units::mark_tls(source, &mut insts)?;
        units::mark_thunks(&mut insts);
        let functions = functions::assign(source, &probe, &mut insts, is_exempt);
        let label = |index: StatementId| {
            if source.statements[index].kind == Kind::Label { references.of(index) } else { Uses::default() }
        };
        let labels = source.statements.keys().map(label).collect();
        let mut program = Self {
            source,
            insts,
            functions,
            pins: Vec::new(),
            fixed: Vec::new(),
            faults: Vec::new(),
            tables: Vec::new(),
            labels,
            probe: Rc::clone(&probe),
            effects: OnceCell::new(),
            conventions: OnceCell::new(),
            live: OnceCell::new(),
        };
        let listed = records::settle(&mut program, &references);
        program.pins = sizes::assumed(&program, &references);
        program.pins.extend(listed);
        if let Some(carried) = carried {
            program.fixed = carried.iter().filter_map(|pin| pin.arrive(source, &references)).collect();
        } else {
            let found = layout::find(&program, &references);
            (program.fixed, program.faults, program.tables) = (found.pins, found.faults, found.tables);
        }
        Ok(program)
    }

    /// The instructions outside exempt functions, with their indices.
    pub fn open(&self) -> impl Iterator<Item = (InstId, &Inst)> {
        self.insts.iter_enumerated().filter(|(_, inst)| !self.functions[inst.function()].exempt)
    }

    /// The instructions from `start` to the last one.
    pub fn onwards(&self, start: InstId) -> Span<InstId> {
        start.until(self.insts.next_key())
    }

    /// A list with a copy of `value` for each instruction.
    pub fn per_inst<T: Clone>(&self, value: T) -> PerInst<T> {
        ti_vec![value; self.insts.len()]
    }

    /// A list with a copy of `value` for each function.
    pub fn per_function<T: Clone>(&self, value: T) -> PerFunction<T> {
        ti_vec![value; self.functions.len()]
    }

    /// The function that holds the instruction at `index`.
    pub fn function(&self, index: InstId) -> &Function {
        &self.functions[self.insts[index].function()]
    }

    /// The text of an instruction, without any prefix that is a statement of its own.
    pub fn text(&self, index: InstId) -> &'a str {
        self.source.text_of(self.insts[index].last())
    }

    /// Prepares `texts`, each derived from the instruction with its index, for insertion at the instruction `at`. It
    /// adds `.loc` directives so that each keeps its own source line.
    pub fn on_own_lines(&self, at: InstId, texts: impl Iterator<Item = (InstId, String)>) -> Vec<String> {
        let line = |index: InstId| self.source.line_directive(self.insts[index].last());
        let (mut now, mut lines) = (line(at), Vec::new());
        for (wanted, text) in texts.map(|(index, text)| (line(index), Some(text))).chain([(line(at), None)]) {
            if wanted != now {
                lines.extend(wanted.clone());
                now = wanted;
            }
            lines.extend(text);
        }
        lines
    }

    /// Whether a compiler wrote this instruction, as opposed to a person in an assembly file or inline assembly.
    pub fn is_compiled(&self, index: InstId) -> bool {
        self.function(index).compiled && !self.source.contexts[self.insts[index].first()].inline
    }

    /// Whether it is a compiler's conditional jump in AT&T syntax, which may be rewritten.
    pub fn is_plain_branch(&self, index: InstId) -> bool {
        let inst = &self.insts[index];
        inst.code.is_jcc_short_or_near()
            && self.is_compiled(index)
            && !(self.function(index).exempt || inst.recorded || inst.spelled)
            && self.source.contexts[inst.last()].intel.is_none()
    }

    /// The instruction that a label stands before.
    pub fn inst_named(&self, label: &str) -> Option<InstId> {
        self.inst_at(self.probe.symbols.get(label)?.at)
    }

    /// The instruction that runs first when control goes to `address`.
    pub fn inst_at(&self, address: Address) -> Option<InstId> {
        link::inst_at(self.source, &self.probe, &self.insts, address, InstId::FIRST)
    }

    /// Whether it is a direct branch within this file whose target is a number of bytes, as in `jmp .+5`, and not a
    /// label.
    pub fn branches_by_distance(&self, index: InstId) -> bool {
        let inst = &self.insts[index];
        let counts = |token| matches!(token, Token::Name(".") | Token::Number(_) | Token::Other(b'+' | b'-'));
        inst.stays_in_file
            && if inst.spelled {
                !inst.relocated
            } else {
                tokens(past_prefixes(self.text(index)).1).any(counts)
            }
    }

    /// The address in this file that an instruction's memory operand refers to through a relocation.
    fn operand_address(&self, inst: &Inst) -> Option<Address> {
        let code = &inst.code;
        let field = self.probe.piece(inst.section())?.relocations_in(code.ip(), code.next_ip()).first()?;
        let (section, offset) = field.target?;
        let rest = if code.is_ip_rel_memory_operand() { code.next_ip() - field.offset } else { 0 };
        Some((section, rest.wrapping_add_signed(offset)))
    }

    fn names_undefined_symbol(&self, inst: &Inst) -> bool {
        let fields = self
            .probe
            .piece(inst.section())
            .map(|piece| piece.relocations_in(inst.code.ip(), inst.code.next_ip()));
        matches!(fields, Some([field]) if field.target.is_none())
    }

    /// The instruction that falls through to this one.
    pub fn previous(&self, index: InstId) -> Option<&Inst> {
        self.insts.get(index.checked_sub(1)?).filter(|previous| previous.falls)
    }

    /// Whether it is a reachable trap after which a debugger or a signal handler may resume.
    pub fn may_resume(&self, index: InstId) -> bool {
        let inst = &self.insts[index];
        inst.flow == Flow::Trap
            && (inst.is(Mnemonic::Int3) || !self.is_compiled(index))
            && (inst.is_branch_target() || self.previous(index).is_some())
    }

    /// Whether a table lists this hand-written instruction, so that a signal handler or a patch may send control from there
    /// to another label. A one-byte `nop` has no room for a jump, and only marks a place for a tracer.
    pub fn may_divert(&self, index: InstId) -> bool {
        let inst = &self.insts[index];
        inst.recorded && !self.is_compiled(index) && !(inst.is(Mnemonic::Nop) && inst.code.len() == 1)
    }

    /// The instructions that this one branches or falls through to.
    pub fn successors(&self, index: InstId) -> impl Iterator<Item = InstId> + use<> {
        self.insts[index].target().into_iter().chain(self.insts[index].falls.then_some(index + 1))
    }

    /// The instruction directly before this one, if there is no other way here.
    pub fn only_from(&self, index: InstId) -> Option<&Inst> {
        let inst = &self.insts[index];
        self.previous(index)
            .filter(|previous| !inst.is_branch_target() && previous.code.next_ip() == inst.code.ip())
    }

    /// Whether it is a return that is written as a pop into a register, perhaps a fence, and a jump through that register.
    pub fn returns_by_jump(&self, index: InstId) -> bool {
        let jump = &self.insts[index];
        let mut before = InstId::FIRST.through(index).rev().take(4).map_while(|later| self.only_from(later));
        jump.flow == Flow::IndirectJump
            && !jump.has_memory_operand()
            && before.find(|inst| !inst.is(Mnemonic::Lfence)).is_some_and(|pop| {
                pop.is(Mnemonic::Pop) && pop.code.op0_register() == jump.code.op0_register()
            })
    }

    /// The instruction whose bytes come directly after this one's.
    pub fn adjacent(&self, index: InstId) -> Option<&Inst> {
        let inst = &self.insts[index];
        self.insts.get(index + 1).filter(|next| next.address() == (inst.section(), inst.code.next_ip()))
    }

    /// The first instruction from `index` on that is not an `endbr64`, a patchable `nop` or a call to `__fentry__`.
    /// Those must stay at the very start of their function.
    pub fn past_preamble(&self, index: InstId) -> InstId {
        let stays = |at: InstId| {
            let inst = &self.insts[at];
            let traced = inst.flow.is_call() && self.text(at).contains("__fentry__");
            inst.falls
                && (inst.is(Mnemonic::Endbr64) || inst.is(Mnemonic::Nop) && !inst.jumped_to || traced)
                && (at == index || !inst.is_branch_target())
        };
        self.onwards(index).find(|&at| !stays(at)).unwrap_or(index)
    }

    /// Whether a fence can go between a function's symbol and its first instruction, such that every entry passes it.
    pub fn can_fence_entry(&self, index: InstId) -> bool {
        let labels = self.insts[index].first().earlier().rev().take_while(|&statement| {
            matches!(self.source.emission(statement), None | Some(Emission::Padding))
        });
        let behind: Vec<Uses> =
            labels.map(|label| self.labels[label]).take_while(|uses| !uses.called).collect();
        !behind.iter().any(|uses| uses.taken)
    }

    pub fn effects(&self) -> &Interned<InstId, Effects> {
        self.effects.get_or_init(|| effects::of_all(&self.insts))
    }

    pub fn conventions(&self) -> &Conventions {
        self.conventions.get_or_init(|| convention::find(self))
    }

    /// For each instruction, the general registers that may still be needed once it has run.
    pub fn live_after(&self) -> &Interned<InstId, Locations> {
        self.live.get_or_init(|| liveness(self, SET_FOR_CALL).after)
    }

    pub fn role(&self, statement: StatementId) -> Role {
        match self.labels[statement] {
            Uses { called: true, .. } => Role::Entry,
            Uses { branched: true, .. } | Uses { taken: true, .. } => Role::Target,
            Uses { recorded: true, .. } => Role::Record,
            _ => Role::None,
        }
    }

    /// The first label at an instruction that a table of faults may list, or that marks a `nop` for patching. Statements of
    /// other sections may lie between the two.
    pub fn listed_label(&self, index: InstId) -> Option<StatementId> {
        let inst = Some(&self.insts[index]).filter(|inst| inst.recorded)?;
        let marks = &self.probe.piece(inst.section())?.marks;
        let here = marks[marks.partition_point(|mark| mark.0 < inst.code.ip())..].iter();
        here.map(|mark| mark.1).take_while(|&statement| statement < inst.first()).find(|&label| {
            self.labels[label].faults || inst.is(Mnemonic::Nop) && self.role(label) == Role::Record
        })
    }

    pub fn defines(&self, symbol: &str) -> bool {
        self.probe.symbols.contains_key(symbol)
    }

    /// The bytes of an instruction.
    pub fn bytes(&self, inst: &Inst) -> &[u8] {
        self.probe.piece(inst.section()).map_or(&[], |piece| piece.slice(inst.code.ip(), inst.code.next_ip()))
    }

    /// The offset and bytes of a statement that holds part of `inst`. Returns `None` if a relocation applies to them.
    pub fn fixed_bytes(&self, inst: &Inst, statement: StatementId) -> Option<(u64, &[u8])> {
        let piece = self.probe.piece(inst.section())?;
        let position = piece.marks.partition_point(|&(offset, _)| offset <= inst.code.ip()) - 1;
        let (start, end) = (piece.marks[position].0, piece.end_of(position));
        (piece.marks[position].1 == statement && piece.relocations_in(start, end).is_empty())
            .then(|| (start, piece.slice(start, end)))
    }

    /// The section `.note.gnu.property`, if there is one.
    pub fn property_note(&self) -> Option<&Piece> {
        self.probe.pieces.iter().find(|piece| !piece.executable)
    }
}
