//! Finds code that counts on the size of other code.

use iced_x86::{Mnemonic, OpKind, Register};

use super::references::References;
use super::{Function, Inst, Pin, SLOT_SIZE};
use crate::text::{Source, Token, tokens};

/// How far a label's address is followed, on its way to an indirect branch.
const FOLLOWED: usize = 32;

/// Adds to the `named` pins those that only the instructions show, and drops those that are about data.
pub(super) fn assumed(
    source: &Source,
    insts: &[Inst],
    functions: &[Function],
    references: &References,
    mut named: Vec<Pin>,
) -> Vec<Pin> {
    let inst_at = |address| insts.binary_search_by_key(&address, Inst::address).ok();
    named.retain(|pin| inst_at(pin.anchor).is_some());
    named.extend(references.slots.iter().filter_map(|&slot| room_in_slot(&insts[inst_at(slot)?..])));
    for (index, inst) in
        insts.iter().enumerate().filter(|(_, inst)| !inst.stays_in_file && inst.code.op_count() > 0)
    {
        let pin = |from: (usize, u64), to| Pin { anchor: from, from, to, slack: 0, statement: inst.last() };
        if functions[inst.function()].compiled && !source.contexts[inst.first()].inline {
            continue;
        }
        if inst.code.is_ip_rel_memory_operand()
            && !inst.relocated
            && references.named_by(inst.last()).next().is_none()
            && !tokens(source.text_of(inst.last())).any(|token| token == Token::Name("."))
        {
            let (next, target) = (inst.code.next_ip(), inst.code.ip_rel_memory_address());
            named.push(pin((inst.section(), next.min(target)), next.max(target)));
        }
        // A table of distances from the label grows with the code. Any other sum assumes a stride.
        let base = references
            .named_by(inst.last())
            .find(|&base| !references.at(base).in_difference)
            .and_then(inst_at);
        if let Some(base) = base.filter(|_| is_summed_into_a_branch(&insts[index..])) {
            let end =
                insts[base..].iter().take_while(|later| later.section() == insts[base].section()).last();
            named.extend(end.map(|end| pin(insts[base].address(), end.code.next_ip())));
        }
    }
    named
}

/// By how much the slot that starts with the first instruction may grow.
fn room_in_slot(insts: &[Inst]) -> Option<Pin> {
    const LONGEST_JUMP: u64 = 5;
    let (from, exit) = (insts[0].address(), insts.iter().find(|inst| !inst.falls)?);
    let slack = (SLOT_SIZE - 1 - LONGEST_JUMP).saturating_sub(exit.code.ip() - from.1);
    Some(Pin { anchor: from, from, to: exit.code.next_ip(), slack, statement: exit.last() })
}

/// Whether the address that the first instruction takes is added to, and then branched through.
fn is_summed_into_a_branch(insts: &[Inst]) -> bool {
    let bit =
        |register: Register| if register.is_gpr() { 1_u32 << register.full_register().number() } else { 0 };
    let (mut address, mut sum) = (0, 0);
    for (step, inst) in insts.iter().take(FOLLOWED).enumerate() {
        let code = &inst.code;
        let (first, second) = (
            bit(code.op0_register()),
            if code.op1_kind() == OpKind::Register { bit(code.op1_register()) } else { 0 },
        );
        if inst.flow.is_indirect() && sum & first != 0 {
            return true;
        }
        let parts = bit(code.memory_base()) | bit(code.memory_index());
        let carried = |registers: u32| step == 0 || (address | sum) & registers != 0;
        let (is_address, is_sum) = match code.mnemonic() {
            Mnemonic::Lea if step == 0 && parts == 0 => (true, false),
            Mnemonic::Lea => (false, carried(parts)),
            Mnemonic::Mov if step == 0 => (!inst.has_memory_operand(), false),
            Mnemonic::Mov => (address & second != 0, sum & second != 0),
            Mnemonic::Add | Mnemonic::Sub => (false, carried(first | second)),
            _ => (address & first != 0, sum & first != 0),
        };
        (address, sum) = (
            address & !first | if is_address { first } else { 0 },
            sum & !first | if is_sum { first } else { 0 },
        );
        if !inst.falls {
            break;
        }
    }
    false
}
