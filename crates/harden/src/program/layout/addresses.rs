//! Finds code whose address is added to or read through.

use iced_x86::{Mnemonic, Register};

use super::state::{State, Value};
use super::walk::{Seen, follows_a_product, indexes_by_stride, is_scaled, walk};
use super::{Findings, Survey};
use crate::program::{Fault, Flow, Inst, InstId, Pin, Reliance, past_prefixes};
use crate::text::{StatementId, Token, tokens};

/// Pins the hand-written code of this file that some instruction computes with, or reads as data. Returns the
/// indirect calls that were seen on the way, each with the instruction that it may call.
pub(super) fn in_this_file(survey: &Survey, pins: &mut Vec<Pin>) -> Vec<(InstId, InstId)> {
    let mut called = Vec::new();
    let (program, references) = (survey.program, survey.references);
    // Each table is pinned once, however many instructions use it.
    let mut tables = references.pointers.clone();
    tables.values_mut().for_each(|held| held.retain(|&address| survey.by_hand_at(address).is_some()));
    tables.retain(|_, held| !held.is_empty());
    for (index, inst) in program.insts.iter_enumerated() {
        let direct = matches!(inst.flow, Flow::Jump | Flow::Conditional | Flow::Call);
        if direct || !(inst.relocated || inst.code.is_ip_rel_memory_operand()) {
            continue;
        }
        let statement = inst.last();
        let loads =
            inst.has_memory_operand() && !inst.is(Mnemonic::Lea) && !goes_through_got(program.text(index));
        let mut named = references.named_by(statement);
        let own = tokens(program.text(index)).any(|token| token == Token::Name("."));
        let base = named.next().or(own.then(|| inst.address())).or_else(|| {
            (inst.code.is_ip_rel_memory_operand() && !inst.relocated)
                .then(|| (inst.section(), inst.code.ip_rel_memory_address()))
        });
        if let Some((address, base)) = base.and_then(|base| Some((base, survey.by_hand_at(base)?))) {
            // In `movq $label, 8(%rsp)` and `movq $label, pointer(%rip)` it is the immediate that names the code.
            let operands = past_prefixes(program.text(index)).1;
            let names_first = operands.strip_prefix('$').is_some_and(|immediate| {
                matches!(tokens(immediate).next(), Some(Token::Name(name)) if program.inst_named(name).is_some())
            });
            let immediate = inst.code.try_immediate(1).is_ok() && !inst.code.is_ip_rel_memory_operand();
            let is_stored = names_first || immediate && inst.code.memory_base() != Register::None;
            let seen = if loads && !is_stored {
                Seen { access: true, ..Seen::default() }
            } else if references.subtracts_a_label(statement) || program.text(index).contains("@GOTOFF") {
                continue;
            } else {
                follow(survey, index, Value::Code, Some(base))
            };
            called.extend(seen.call.map(|call| (call, base)));
            pins.extend(pin(survey, base, references.at(address).subtracted, seen, statement));
            continue;
        }
        let table = tokens(program.source.words(statement).1).find_map(|token| match token {
            Token::Name(name) if tables.contains_key(name) => Some(name),
            _ => None,
        });
        let Some(table) = table else { continue };
        let subject = if let [only] = tables[table][..] { survey.by_hand_at(only) } else { None };
        let seen = follow(survey, index, if loads { Value::Code } else { Value::Pointer }, subject);
        called.extend(seen.call.zip(subject));
        if seen.stride || seen.sum || seen.access {
            for address in tables.remove(table).unwrap_or_default() {
                let subtracted = references.at(address).subtracted;
                pins.extend(
                    survey
                        .by_hand_at(address)
                        .and_then(|base| pin(survey, base, subtracted, seen, statement)),
                );
            }
        }
    }
    called
}

pub(super) fn goes_through_got(text: &str) -> bool {
    text.contains("@GOTPCREL") || text.contains("@gotpcrel")
}

/// Follows the `value` that the instruction at `index` takes from a symbol, and returns what the program does with it.
/// `subject` is the instruction at the followed address, if that is known.
pub(super) fn follow(survey: &Survey, index: InstId, value: Value, subject: Option<InstId>) -> Seen {
    let inst = &survey.program.insts[index];
    let code = &inst.code;
    let indexed = code.memory_index() != Register::None || code.memory_base().is_gpr();
    let sum = |by_stride| {
        let seen = Seen { stride: by_stride, sum: !by_stride, ..Seen::default() };
        (seen, if by_stride { Value::Stride } else { Value::Unknown })
    };
    let (seen, value) = match code.mnemonic() {
        _ if value == Value::Pointer || !inst.falls => (Seen::default(), value),
        // Without position independence, one instruction can both name an address and add to it.
        Mnemonic::Lea if indexed => sum(indexes_by_stride(survey.program, index)),
        Mnemonic::Add => sum(is_scaled(survey.program, index, code.op0_register())),
        Mnemonic::Lea | Mnemonic::Mov | Mnemonic::Push => (Seen::default(), value),
        Mnemonic::Or | Mnemonic::Xor => (Seen::default(), Value::Altered),
        _ => return Seen::default(),
    };
    let mut state = State::written(code, value);
    state.subject = subject;
    let later = if inst.falls { walk(survey, index + 1, state, None) } else { seen };
    // An amount that has just been multiplied is a stride, even if one of its factors is a distance between labels.
    let by_product = later.sum && follows_a_product(survey.program, index);
    Seen { stride: later.stride || seen.stride || by_product, sum: later.sum || seen.sum, ..later }
}

/// A pin for the code that the program may reach or read from the address of the instruction `base`, given what was
/// `seen`. `is_measured_from` says that some expression subtracts `base` from a label. An unknown amount is then taken
/// to be such a difference, which the assembler keeps right as the code grows.
pub(super) fn pin(
    survey: &Survey,
    base: InstId,
    is_measured_from: bool,
    seen: Seen,
    statement: StatementId,
) -> Option<Pin> {
    let computes = seen.stride || seen.sum && !is_measured_from;
    if !computes && !seen.access {
        return None;
    }
    let (body, region) = (survey.body(base), survey.region(base));
    // A table of stubs may go on over several functions, but one that starts inside a function ends with it.
    // Unrolled code that runs into the address may be entered by counting back from there.
    let run = if computes && survey.program.insts[base].entry {
        (if seen.backward { region.start } else { base }).until(region.end)
    } else if computes && (seen.backward || survey.program.previous(base).is_some()) {
        body
    } else {
        base.until(body.end)
    };
    let (from, to) = survey.extent(run);
    let reliance = match (computes, seen.unknown_amount) {
        (true, true) => Reliance::UnknownAmount,
        (true, false) => Reliance::Arithmetic,
        (false, _) => Reliance::ReadAsData,
    };
    Some(Pin::fixed(from, to, statement, reliance))
}

/// Refuses a branch to another file's symbol plus an offset. Nothing in that other file shows that its layout is relied
/// on, so it would be hardened, and the branch would land in the wrong place.
pub(super) fn in_other_files(survey: &Survey, found: &mut Findings) {
    let program = survey.program;
    let mut branches_by_register = program.per_function(false);
    for inst in program.insts.iter().filter(|inst| inst.flow.is_indirect()) {
        branches_by_register[inst.function()] |=
            !inst.has_memory_operand() || !program.functions[inst.function()].compiled;
    }
    for (index, inst) in program.open().filter(|(_, inst)| inst.relocated && !inst.spelled) {
        let direct = matches!(inst.flow, Flow::Jump | Flow::Conditional | Flow::Call);
        if !(direct || branches_by_register[inst.function()]) || !program.names_undefined_symbol(inst) {
            continue;
        }
        let text = program.text(index);
        let operands = Vec::from_iter(tokens(past_prefixes(text).1));
        let has_offset = operands.windows(2).any(|pair| {
            matches!(
                pair,
                [Token::Other(b'+' | b'-'), Token::Number(1..)] | [Token::Number(1..), Token::Other(b'+')]
            )
        });
        let branch = if direct {
            has_offset.then_some(index)
        } else if takes_address(inst, text) {
            follow(survey, index, if has_offset { Value::Stride } else { Value::Code }, None).branch_by_stride
        } else {
            None
        };
        let reason = "it leads to a branch at a distance from a symbol of another file, where hardening would move \
                      the code; exempt that file with --exempt-source, as well as this function";
        found.faults.extend(branch.map(|_| Fault::at(program, index, reason)));
    }
}

/// Whether an instruction produces the address of a symbol, as opposed to loading the symbol's contents or its offset
/// in a table of the linker.
fn takes_address(inst: &Inst, text: &str) -> bool {
    let moves = inst.is(Mnemonic::Mov) || inst.is(Mnemonic::Add);
    if goes_through_got(text) {
        return moves;
    }
    !text.contains('@')
        && !text.contains("_GLOBAL_OFFSET_TABLE_")
        && (inst.is(Mnemonic::Lea) || moves && !inst.has_memory_operand())
}
