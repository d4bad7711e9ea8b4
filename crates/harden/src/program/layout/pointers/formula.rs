//! Decides whether the computation of a branch's target stays right when hardening makes code longer.
//!
//! The computation is evaluated with labels in place of addresses. In a jump table, the entry `.Lcase - .Ltable` is added to
//! `.Ltable`, which leaves just `.Lcase`, wherever that moves to. A result that is anything but one label is taken to rely
//! on the layout of the hand-written code that it names.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashMapExt};
use iced_x86::{ConditionCode, Mnemonic, Register};
use itertools::iproduct;

use super::linear::{Linear, Term};
use super::tables::Tables;
use super::tracer::Tracer;
use crate::program::effects::{NONE, RSP, locations, registers};
use crate::program::layout::copies::Home;
use crate::program::layout::is_by_hand;
use crate::program::{InstId, past_prefixes};
use crate::text::{Token, tokens};

/// How many instructions deep a computation is followed. A deeper one counts as unknown.
const DEEPEST: usize = 32;
/// The most pairs of values that one addition is evaluated for. With more, its result counts as unknown.
const MOST_PAIRS: usize = 1 << 14;

/// The values that something may have, on different paths or for different entries of a table.
type Values<'a> = BTreeSet<Linear<'a>>;

struct Formula<'a, 'b> {
    tracer: &'b mut Tracer<'a>,
    /// The result of each instruction that was visited. It is unknown during the visit, since a value that is computed from
    /// itself is a sum in a loop.
    results: HashMap<InstId, Values<'a>>,
}

/// The hand-written instructions from which the result of `maker` is computed in a way that hardening would break.
pub(super) fn bases_relied_on(tracer: &mut Tracer, maker: InstId) -> Vec<InstId> {
    let survey = tracer.survey;
    // Compilers' own hardening combines targets with a state, and changes none.
    let computes =
        tracer.assignment(maker).adds || is_by_hand(survey.program, maker) && !is_copy(tracer, maker);
    if survey.regions.is_empty() || !computes {
        return Vec::new();
    }
    let results = Formula { tracer, results: HashMap::new() }.result(maker, 0);
    let terms = results.iter().filter(|result| !result.is_safe()).flat_map(Linear::terms);
    let by_hand = |term| if let Term::Code(address) = term { survey.by_hand_at(address) } else { None };
    terms.filter_map(by_hand).collect()
}

/// Whether an instruction only loads, copies, extends or chooses a value, or names an address.
fn is_copy(tracer: &Tracer, index: InstId) -> bool {
    use Mnemonic::{Cdqe, Lea, Mov, Movq, Movsx, Movsxd, Movzx, Push};
    let code = &tracer.survey.program.insts[index].code;
    let is_partial = code.op0_register().is_gpr8() || code.op0_register().is_gpr16();
    matches!(code.mnemonic(), Mov | Movq | Movsx | Movsxd | Movzx | Cdqe | Push) && !is_partial
        || code.mnemonic() == Lea && code.is_ip_rel_memory_operand()
        || code.condition_code() != ConditionCode::None && code.op_count() == 2
}

fn unknown<'a>(parts: &[Values<'a>]) -> Values<'a> {
    Values::from([Linear::unknown(parts.iter().flatten())])
}

/// The sums of `left` and `right` times `sign`. Two tables that share an addition each come with their own base, so if every
/// value has a partner with which it is safe, the other pairs are taken never to meet.
fn add<'a>(left: Values<'a>, right: Values<'a>, sign: i64) -> Values<'a> {
    if left.len() * right.len() > MOST_PAIRS {
        return unknown(&[left, right]);
    }
    let is_safe = |one: &Linear, other: &Linear| one.plus(other, sign).is_safe();
    let all_have_partners = left.iter().all(|one| right.iter().any(|other| is_safe(one, other)))
        && right.iter().all(|other| left.iter().any(|one| is_safe(one, other)));
    let sums = iproduct!(&left, &right).map(|(one, other)| one.plus(other, sign));
    sums.filter(|sum| !all_have_partners || sum.is_safe()).collect()
}

impl<'a> Formula<'a, '_> {
    fn result(&mut self, index: InstId, depth: usize) -> Values<'a> {
        if let Some(known) = self.results.get(&index) {
            return known.clone();
        }
        self.results.insert(index, unknown(&[]));
        if depth < DEEPEST {
            let (program, mut result) = (self.tracer.survey.program, self.evaluate(index, depth));
            // In a table whose entries each count from their own address, the table's label stands for any of those addresses.
            let is_instruction =
                |term| matches!(term, Term::Code(address) if program.inst_at(address).is_some());
            let is_target = result.iter().flat_map(Linear::terms).any(is_instruction);
            let tables = if is_target { Vec::new() } else { Tables(self.tracer).self_relative(index) };
            if !tables.is_empty() {
                result = tables.into_iter().collect();
            }
            self.results.insert(index, result);
        }
        self.results[&index].clone()
    }

    fn evaluate(&mut self, index: InstId, depth: usize) -> Values<'a> {
        let program = self.tracer.survey.program;
        let (code, effects) = (&program.insts[index].code, &program.effects()[index]);
        let (target, source) = (code.op0_register(), code.op1_register());
        let (is_copy, is_load) = (is_copy(self.tracer, index), self.tracer.loads_data(index));

        // The registers of a load's address only choose the entry, and are no part of the result.
        let is_kept = !is_copy && (is_load || target.is_gpr8() || target.is_gpr16());
        let operands = if is_kept { locations(target) } else { NONE }
            | if is_load { locations(source) } else { effects.reads };
        let mut homes = Vec::from_iter(registers(operands & !RSP).map(Home::Register));
        let slot =
            self.tracer.assignment(index).sources.into_iter().find(|home| matches!(home, Home::Stack(..)));
        homes.extend(slot);
        // What is subtracted from comes first.
        homes.sort_by_key(|&home| {
            Some(home) != Home::of(code, 0, None) && home != Home::Register(target.full_register())
        });

        if let [one, other] = homes[..]
            && let Some(offset) = [one, other].into_iter().find(|&home| self.is_offset_from_got(index, home))
        {
            return self.value(index, offset, depth);
        }
        let mut parts = Vec::from_iter(homes.into_iter().map(|home| self.value(index, home, depth)));
        parts.extend((is_load && slot.is_none()).then(|| Tables(self.tracer).entries_read_by(index)));
        parts.extend(self.constant(index, is_load).map(|constant| Values::from([constant])));

        let is_scaled = code.memory_index_scale() > 1
            || code.memory_index() != Register::None && code.memory_base() == code.memory_index();
        let sign = match code.mnemonic() {
            _ if is_copy => return parts.into_iter().flatten().collect(),
            _ if target.is_gpr() && (target == source || target.size() < 4) => return unknown(&parts),
            Mnemonic::Lea if !is_scaled => 1,
            Mnemonic::Add => 1,
            Mnemonic::Sub => -1,
            _ => return unknown(&parts),
        };
        parts.into_iter().reduce(|sum, part| add(sum, part, sign)).unwrap_or_default()
    }

    /// Whether `home` holds a symbol's distance from the global offset table. The large code model adds that table's address to
    /// it, from wherever it has kept that.
    fn is_offset_from_got(&mut self, index: InstId, home: Home) -> bool {
        let (program, origins) = (self.tracer.survey.program, self.tracer.origins(index, home));
        let is_offset =
            |&maker: &InstId| program.is_compiled(maker) && program.text(maker).contains("@GOTOFF");
        !origins.makers.is_empty() && origins.makers.iter().all(is_offset)
    }

    /// The values that may be in `home` before the instruction at `index`.
    fn value(&mut self, index: InstId, home: Home, depth: usize) -> Values<'a> {
        let origins = self.tracer.origins(index, home);
        let mut values =
            Values::from_iter(origins.own_addresses.into_iter().map(|it| Linear::term(Term::Code(it))));
        values.extend(origins.is_unknown.then(|| Linear::unknown([])));
        values.extend(origins.makers.into_iter().flat_map(|maker| self.result(maker, depth + 1)));
        values
    }

    /// The immediate of an instruction, the displacement of a `lea`, or the symbol whose address it gets from the global
    /// offset table.
    fn constant(&self, index: InstId, is_load: bool) -> Option<Linear<'a>> {
        let survey = self.tracer.survey;
        let (program, inst) = (survey.program, &survey.program.insts[index]);
        let immediate = inst.code.try_immediate(inst.code.op_count().checked_sub(1)?).ok();
        if immediate.is_none() && (is_load || !inst.has_memory_operand()) {
            return None;
        }
        let is_intel = program.source.contexts[inst.last()].intel.is_some();
        let meaning = |token| {
            self.tracer.term(inst.last(), token).filter(|term| !(is_intel && matches!(term, Term::Symbol(_))))
        };
        // The value is in the first operand in AT&T syntax, and in the last in Intel's.
        let all = Vec::from_iter(tokens(past_prefixes(program.text(index)).1));
        let mut operands = all.split(|token| *token == Token::Other(b','));
        let operand = if is_intel { operands.next_back() } else { operands.next() }?;
        Some(if operand.iter().any(|&token| meaning(token).is_some()) {
            Linear::parse(operand, meaning)
        } else if inst.code.is_ip_rel_memory_operand() && !inst.relocated {
            Linear::term(Term::Code((inst.section(), inst.code.ip_rel_memory_address())))
        } else {
            Linear::number(immediate.unwrap_or(inst.code.memory_displacement64()).cast_signed())
        })
    }
}
