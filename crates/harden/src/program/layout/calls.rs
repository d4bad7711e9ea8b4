//! Finds calls whose callee reads through the return address or adds to it, and bytes after a call that are data for
//! the callee. Inserting anything around such a call would break it.

use foldhash::{HashMap, HashMapExt};
use iced_x86::Mnemonic;

use super::state::State;
use super::walk::{Seen, walk};
use super::{Findings, Survey, is_by_hand};
use crate::program::{Fault, Flow, Inst, InstId, Pin, Reliance, Role};
use crate::text::{Emission, Kind, StatementId, Token, tokens};

/// Checks the hand-written functions and calls. `called` lists the indirect calls whose callee is known, each with that
/// callee.
pub(super) fn find(survey: &Survey, called: &[(InstId, InstId)], found: &mut Findings) {
    let program = survey.program;
    let mut callees: HashMap<InstId, Seen> = HashMap::new();
    let mut seen_in = |callee: InstId| {
        let inst = &program.insts[callee];
        let covered = (inst.entry && survey.body(callee).start == callee).then(|| inst.function());
        *callees.entry(callee).or_insert_with(|| walk(survey, callee, State::after_call(), covered))
    };
    let by_hand = || {
        let is_plain = |inst: &Inst| inst.thunk.is_none() && !inst.tls.member;
        survey.regions.iter().cloned().flatten().filter(move |&index| is_plain(&program.insts[index]))
    };
    // An indirect call may lead to any function whose address is known. If one of those relies on its return address,
    // this holds what it does, and every indirect call is checked against that.
    let mut worst = None;
    // Only the starts of functions are checked. A label inside a function is usually jumped to, so it has no return
    // address on the stack.
    for index in by_hand().filter(|&index| program.insts[index].entry) {
        let inst = &program.insts[index];
        if (inst.global || inst.taken) && is_relied_on(seen_in(index), false) {
            worst = Some(seen_in(index));
            let reason = "this function reads through its return address or adds to it, so it relies on the bytes \
                          around each call of it; exempt its callers in other files too";
            found.faults.extend((!program.function(index).exempt).then(|| Fault::at(program, index, reason)));
        }
    }
    // Code that adds to its return address is refused even if the policy changes nothing there. It returns to a place
    // that no call or label shows, so that place cannot be protected.
    let is_apart = |index| program.previous(index).is_none_or(|previous| previous.is(Mnemonic::Nop));
    let may_be_called = |inst: &Inst, index| inst.entry || inst.taken && is_apart(index);
    for index in by_hand().filter(|&index| may_be_called(&program.insts[index], index)) {
        let seen = seen_in(index);
        if !(seen.returns_by_stride || seen.branch_by_stride.is_some()) {
            continue;
        }
        // Even if it is exempt, its callers must stay as they are.
        worst = worst.or(program.insts[index].taken.then_some(seen));
        if !program.function(index).exempt {
            let reason =
                "this code adds to its return address, so it returns to a place that cannot be checked";
            found.faults.push(Fault::at(program, index, reason));
        }
    }
    for index in by_hand().filter(|&index| program.insts[index].flow.is_call()) {
        let call = &program.insts[index];
        let callee = if call.flow.is_indirect() { worst } else { call.target().map(&mut seen_in) };
        check_call(survey, index, callee, found);
    }
    for &(call, callee) in called.iter().filter(|&&(call, _)| is_by_hand(program, call)) {
        check_call(survey, call, Some(seen_in(callee)), found);
    }
}

/// Pins the `ret` that follows each call of `__morestack`, under `-fsplit-stack`. That helper goes on one byte past its
/// return address.
pub(super) fn of_split_stacks(survey: &Survey, pins: &mut Vec<Pin>) {
    let program = survey.program;
    if !program.source.text.contains("__morestack") {
        return;
    }
    for (index, call) in program.insts.iter_enumerated().filter(|(_, inst)| inst.flow.is_call()) {
        let is_helper = |name: &str| name == "__morestack" || name.starts_with("__morestack_large_model");
        let names_helper =
            tokens(program.text(index)).any(|token| matches!(token, Token::Name(name) if is_helper(name)));
        // The large code model calls it through a register.
        let is_before_return = program.adjacent(index).is_some_and(|next| next.flow == Flow::Return);
        if names_helper || call.flow.is_indirect() && is_before_return && program.is_compiled(index) {
            let last_byte = (call.section(), call.code.next_ip() - 1);
            pins.push(Pin::fixed(last_byte, call.code.next_ip() + 2, call.last(), Reliance::ReturnAddress));
        }
    }
}

/// Whether the use of an address that was `seen` relies on the layout of the code there. `is_measured_from` says that
/// some expression subtracts this address from a label. An unknown amount is then taken to be such a difference, which
/// the assembler keeps right as the code grows.
fn is_relied_on(seen: Seen, is_measured_from: bool) -> bool {
    seen.access || seen.stride || seen.sum && !is_measured_from
}

/// Pins or refuses the code around the call at `index`, where that is needed. `callee` is what the called code does
/// with the return address, if that code is in this file.
fn check_call(survey: &Survey, index: InstId, callee: Option<Seen>, found: &mut Findings) {
    let (program, call) = (survey.program, &survey.program.insts[index]);
    let is_measured_from = survey.references.at((call.section(), call.code.next_ip())).subtracted;
    let relied_on = callee.is_some_and(|seen| {
        // The callee may leave its return address in a register, for the caller to compute with.
        let later = || walk(survey, index + 1, State::holding(seen.returned), None);
        is_relied_on(seen, is_measured_from)
            || seen.returned != 0 && call.falls && is_relied_on(later(), is_measured_from)
    });
    let data = data_after(survey, call);
    // A call over data to the code just behind it is a way to take the address of that data.
    if data.is_some() && !call.falls && call.target() == Some(index + 1) {
        return;
    }
    if relied_on {
        let (from, to) = survey.extent(survey.body(index));
        found.pins.push(Pin::fixed(from, to, call.last(), Reliance::ReturnAddress));
    }
    let Some(statement) = data else { return };
    if relied_on || !call.falls {
        if !program.function(index).exempt {
            let reason = "these bytes follow a call, and seem to be data for the function that it calls; pass \
                          their address in a register";
            found.faults.push(Fault { statement, ..Fault::at(program, index, reason) });
        }
    } else if callee.is_none_or(|seen| seen.lost) {
        found.pins.extend(numbers_after(survey, index, statement));
    }
}

/// The statement of numbers or text that comes next after a call, unless it has a label that is in use.
fn data_after(survey: &Survey, call: &Inst) -> Option<StatementId> {
    let (program, source) = (survey.program, survey.program.source);
    let piece = program.probe.piece(call.section())?;
    for position in piece.marks.partition_point(|mark| mark.0 < call.code.next_ip())..piece.marks.len() {
        let (offset, statement) = piece.marks[position];
        match source.emission(statement) {
            _ if piece.is_filler(source, position) && piece.slice(offset, offset + 1) != [0] => {}
            Some(Emission::Data | Emission::Text) if piece.end_of(position) > offset => {
                return Some(statement);
            }
            Some(Emission::Mnemonic) => return None,
            None if source.statements[statement].kind != Kind::Label
                || program.role(statement) != Role::None =>
            {
                return None;
            }
            _ => {}
        }
    }
    None
}

/// Numbers that follow a call to unknown code may be data for that code, even if they decode as instructions. So they
/// are pinned, unless they end with a return or a jump, which data is unlikely to do.
fn numbers_after(survey: &Survey, call: InstId, statement: StatementId) -> Option<Pin> {
    let (program, insts) = (survey.program, &survey.program.insts);
    let is_numbers = |&index: &InstId| {
        is_by_hand(program, index)
            && insts[index - 1].falls
            && !insts[index].flow.is_call()
            && program.source.emission(insts[index].first()) != Some(Emission::Mnemonic)
    };
    let last = &insts[program.onwards(call + 1).take_while(is_numbers).last()?];
    let is_for_patching = last.is(Mnemonic::Nop) && last.recorded;
    let is_code = is_for_patching
        || last.spelled && matches!(last.flow, Flow::Return | Flow::Jump | Flow::IndirectJump);
    // The pin starts inside the call, so that a fence may go before it but not behind it.
    let from = (insts[call].section(), insts[call].code.next_ip() - 1);
    (!is_code).then(|| Pin::fixed(from, last.code.next_ip(), statement, Reliance::NumbersAfterCall))
}
