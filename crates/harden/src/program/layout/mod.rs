//! Decides which code must stay exactly as it is, because something may rely on its size or its bytes. Each such range
//! of code gets a [`Pin`], and a pass that would change pinned code is refused.
//!
//! A compiler promises nothing about the layout of its code, so that code may always change. Hand-written code may
//! change only where nothing suggests otherwise: every instruction is reached through a label, no address of it is
//! added to or read through, and no directive fixes its size. The submodules each look for one kind of reliance.
//!
//! This is decided once, on the original text, because the edits of one pass may hide the evidence from the next. After
//! each pass, the pins are moved to their places in the edited text.

mod addresses;
mod calls;
pub(crate) mod copies;
mod directives;
mod knock_on;
mod pointers;
mod red_zone;
mod state;
mod tables;
mod unreached;
mod walk;

use std::cell::OnceCell;

use iced_x86::{Mnemonic, Register};

pub(crate) use tables::Table;
pub(crate) use walk::COPYING_FUNCTIONS;

use super::effects::{GENERAL, Locations, NONE, RSP};
use super::read::references::References;
use super::{Address, BORROWABLE, Fault, Flow, PerFunction, Pin, Program};
use crate::compact::Span;
use crate::program::InstId;
use crate::text::{Source, StatementId};

/// The code that may not change, and the code that cannot be hardened whether it changes or not.
#[derive(Default)]
pub(super) struct Findings {
    pub pins: Vec<Pin>,
    pub faults: Vec<Fault>,
    /// The tables among the code that have no symbol with a size.
    pub tables: Vec<Table>,
}

/// A program with the facts that all the searches need.
struct Survey<'a> {
    program: &'a Program<'a>,
    references: &'a References<'a>,
    /// Each longest run of hand-written instructions in one section, in order.
    regions: Vec<Span<InstId>>,
    /// The regions, split wherever one function ends and another starts.
    bodies: Vec<Span<InstId>>,
    /// For each function, the registers that a call of it may leave changed.
    clobbered: OnceCell<PerFunction<Locations>>,
}

pub(super) fn find(program: &Program, references: &References) -> Findings {
    let (survey, mut found) = (Survey::new(program, references), Findings::default());
    addresses::in_other_files(&survey, &mut found);
    calls::of_split_stacks(&survey, &mut found.pins);

    if !survey.regions.is_empty() {
        let called = addresses::in_this_file(&survey, &mut found.pins);
        calls::find(&survey, &called, &mut found);
        tables::find(&survey, &mut found);
        directives::find(&survey, &mut found.pins);
        unreached::find(&survey, &mut found.pins);
        red_zone::find(&survey, &mut found.faults);
    }
    pointers::find(&survey, &mut found);
    if !survey.regions.is_empty() {
        knock_on::add(&survey, &mut found.pins);
    }
    found
}

impl<'a> Survey<'a> {
    fn new(program: &'a Program<'a>, references: &'a References<'a>) -> Self {
        let insts = &program.insts;
        let runs = |together: &dyn Fn(InstId) -> bool| {
            let mut runs: Vec<Span<InstId>> = Vec::new();
            for index in insts.keys().filter(|&index| is_by_hand(program, index)) {
                match runs.last_mut().filter(|run| run.end == index && together(index)) {
                    Some(run) => run.end += 1,
                    None => runs.push(index.through(index)),
                }
            }
            runs
        };
        let same_section = |index: InstId| insts[index - 1].section() == insts[index].section();
        let regions = runs(&same_section);
        let bodies =
            runs(&|index| same_section(index) && insts[index - 1].function() == insts[index].function());
        Self { program, references, regions, bodies, clobbered: OnceCell::new() }
    }

    /// The hand-written instruction that runs first when control goes to `address`.
    fn by_hand_at(&self, address: Address) -> Option<InstId> {
        self.program.inst_at(address).filter(|&index| is_by_hand(self.program, index))
    }

    /// The last instruction before `address` in its section, if it is hand-written.
    fn by_hand_before(&self, address: Address) -> Option<InstId> {
        let insts = &self.program.insts;
        let index = insts.partition_point(|inst| inst.address() < address).checked_sub(1)?;
        (insts[index].section() == address.0 && is_by_hand(self.program, index)).then_some(index)
    }

    fn region(&self, index: InstId) -> Span<InstId> {
        around(&self.regions, index)
    }

    fn body(&self, index: InstId) -> Span<InstId> {
        around(&self.bodies, index)
    }

    /// The registers that a call may leave changed. Hand-written code need not follow a calling convention. So if
    /// `callee` is known and hand-written, the result is the registers that it writes and does not restore from the
    /// stack.
    fn clobbered_by(&self, callee: Option<InstId>) -> Locations {
        let program = self.program;
        let Some(callee) = callee.filter(|&callee| is_by_hand(program, callee)) else { return BORROWABLE };
        let all = self.clobbered.get_or_init(|| {
            let mut all = program.per_function((NONE, NONE));
            for (index, inst) in program.insts.iter_enumerated() {
                let ((written, restored), writes) =
                    (&mut all[inst.function()], program.effects()[index].writes);
                let stays =
                    inst.target().is_some_and(|target| program.insts[target].function() == inst.function());
                let restores = inst.is(Mnemonic::Pop)
                    || inst.is(Mnemonic::Leave)
                    || inst.is(Mnemonic::Mov) && inst.code.memory_base() == Register::RSP;
                *restored |= if restores { writes & !BORROWABLE } else { NONE };
                *written |= writes
                    | if stays || matches!(inst.flow, Flow::Next | Flow::Return) { NONE } else { BORROWABLE };
            }
            all.into_iter().map(|(written, restored)| written & !restored & GENERAL & !RSP).collect()
        });
        all[program.insts[callee].function()]
    }

    /// Where a run of instructions starts and ends.
    fn extent(&self, run: Span<InstId>) -> (Address, u64) {
        (self.program.insts[run.start].address(), self.program.insts[run.end - 1].code.next_ip())
    }
}

fn is_by_hand(program: &Program, index: InstId) -> bool {
    !program.is_compiled(index) && !program.function(index).own
}

/// The run that holds an instruction, or else the instruction alone.
fn around(runs: &[Span<InstId>], index: InstId) -> Span<InstId> {
    let run = runs.get(runs.partition_point(|run| run.end <= index));
    run.filter(|run| run.contains(&index)).cloned().unwrap_or(index.through(index))
}

/// A pin in a form that survives a pass. Addresses change when the edited text is assembled again, so it holds byte
/// offsets into the text instead.
#[derive(Clone, Copy)]
pub(crate) struct CarriedPin {
    /// The pin as it was in the text before.
    pin: Pin,
    /// Where the first statement inside the pin starts, or else the statement that holds the whole pin.
    start: usize,
    /// The bytes from the start of that statement to the start of the pin.
    skipped: i64,
    /// Where the statement that caused the pin starts.
    cause: usize,
}

impl CarriedPin {
    /// `moved` gives the offset in the next text of each offset in this one.
    pub fn new(program: &Program, pin: Pin, moved: impl Fn(usize) -> usize) -> Option<Self> {
        let marks = &program.probe.piece(pin.from.0)?.marks;
        let holder = marks.partition_point(|mark| mark.0 <= pin.from.1).checked_sub(1)?;
        // A statement that starts before the pin may be replaced by one of another length, as a call is by a retpoline.
        let inside = marks.get(holder + 1).filter(|next| marks[holder].0 < pin.from.1 && next.0 < pin.to);
        let (offset, first) = *inside.unwrap_or(&marks[holder]);
        let start_of = |statement: StatementId| moved(program.source.statements[statement].start);
        Some(Self {
            pin,
            start: start_of(first),
            skipped: pin.from.1.wrapping_sub(offset).cast_signed(),
            cause: start_of(pin.statement),
        })
    }

    /// Turns the offsets back into addresses, once the edited text has been assembled.
    pub(super) fn arrive(&self, source: &Source, references: &References) -> Option<Pin> {
        let statement_at = |offset| {
            source
                .statements
                .partition_point(|statement| statement.start < offset)
                .min(source.statements.next_key() - 1)
        };
        let (section, offset) =
            source.onwards(statement_at(self.start)).find_map(|statement| references.address(statement))?;
        let from = offset.saturating_add_signed(self.skipped);
        let to = from + (self.pin.to - self.pin.from.1);
        Some(Pin { from: (section, from), to, statement: statement_at(self.cause), ..self.pin })
    }
}
