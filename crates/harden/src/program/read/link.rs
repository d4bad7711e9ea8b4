//! Resolves branches and other references to the instructions that they lead to.

use iced_x86::Mnemonic;

use super::elf::Address;
use super::probe::Probe;
use super::references::References;
use crate::Error;
use crate::program::{Flow, Inst, InstId, PerInst};
use crate::text::{Emission, Source};

/// The instruction that runs first when control goes to `address`. The search starts around the index `near`.
pub(in crate::program) fn inst_at(
    source: &Source,
    probe: &Probe,
    insts: &PerInst<Inst>,
    address: Address,
    near: InstId,
) -> Option<InstId> {
    const CLOSE: usize = 64;
    let is_before = |inst: &Inst| inst.address() < address;
    let (start, end) = (near.checked_sub(CLOSE).unwrap_or(InstId::FIRST), insts.next_key().min(near + CLOSE));
    let index = match start + start.until(end).of(insts).partition_point(is_before) {
        index if start < index && index < end => index,
        _ => insts.partition_point(is_before),
    };
    let inst = insts.get(index).filter(|inst| inst.section() == address.0)?;
    if inst.address() == address {
        return Some(index);
    }
    let piece = probe.piece(address.0)?;
    let from = piece.marks.partition_point(|&(offset, _)| offset < address.1);
    let mut between =
        piece.marks[from..].iter().take_while(|&&(offset, _)| offset < inst.code.ip()).peekable();
    let starts_at_mark = between.peek().is_some_and(|&&(offset, _)| offset == address.1);
    (starts_at_mark
        && between
            .all(|&(_, statement)| matches!(source.emission(statement), None | Some(Emission::Padding))))
    .then_some(index)
}

/// The place that a direct branch names, if that is in this file.
fn destination(probe: &Probe, inst: &Inst) -> Option<Address> {
    if !inst.stays_in_file {
        return None;
    }
    let (code, piece) = (&inst.code, probe.piece(inst.section())?);
    let Some(field) = piece.relocations_in(code.ip(), code.next_ip()).last() else {
        return Some((inst.section(), code.near_branch_target()));
    };
    // A PC-relative addend is counted from the field, but the CPU counts from the end of the instruction.
    field
        .target
        .map(|(section, offset)| (section, (code.next_ip() - field.offset).wrapping_add_signed(offset)))
}

/// Joins branches to their targets, and notes how else each instruction may be reached.
pub(in crate::program) fn join(
    source: &Source,
    probe: &Probe,
    references: &References,
    insts: &mut PerInst<Inst>,
) -> Result<(), Error> {
    for index in insts.keys() {
        let inst = insts[index];
        let Some(place) = destination(probe, &inst) else { continue };
        let Some(target) = inst_at(source, probe, insts, place, index) else {
            let around = insts
                .partition_point(|other| other.address() < place)
                .checked_sub(1)
                .map(|before| &insts[before]);
            if around.is_some_and(|other| other.section() == place.0 && other.code.next_ip() > place.1) {
                return Err(source.refuse(inst.last(), "it branches into the middle of an instruction"));
            }
            continue;
        };
        insts[index].set_target(target);
        // A call to the next instruction only pushes an address and enters no function. Nor does the last call of
        // `jmp 2f; 1: ...; ret; 2: call 1b`, which stands for an indirect call.
        let skipped_to = target < index
            && target.checked_sub(1).is_some_and(|before| {
                insts[before].flow == Flow::Jump && destination(probe, &insts[before]) == Some(inst.address())
            })
            && insts[target..]
                .iter()
                .find(|it| !it.is(Mnemonic::Lfence))
                .is_some_and(|first| first.is(Mnemonic::Push) || first.flow == Flow::Call);
        let enters = inst.flow == Flow::Call && (inst.relocated || target != index + 1 && !skipped_to);
        insts[target].entry |= enters;
        insts[target].jumped_to |= !enters;
    }
    let mut near = InstId::FIRST;
    for (&address, uses) in &references.by_address {
        let Some(index) = inst_at(source, probe, insts, address, near) else { continue };
        near = index;
        let fallen_into = index.checked_sub(1).is_some_and(|before| insts[before].falls);
        let inst = &mut insts[index];
        inst.obscure |= uses.taken && uses.in_difference;
        inst.escapes |= uses.escapes || uses.recorded;
        inst.recorded |= uses.recorded && fallen_into;
        // If a tool's table is the only way to this code, the code must be entered by an indirect branch.
        inst.taken |= uses.taken || uses.recorded && !fallen_into;
    }
    // `lea 0(%rip)` takes the address of the next instruction, with no label.
    for index in insts.keys().skip(1) {
        let before = &insts[index - 1];
        let is_taken = before.is(Mnemonic::Lea)
            && !before.relocated
            && before.code.is_ip_rel_memory_operand()
            && (before.section(), before.code.ip_rel_memory_address()) == insts[index].address();
        insts[index].taken |= is_taken;
        insts[index].escapes |= is_taken;
    }
    // Where the text takes the address `label + 5`, the finished bytes do not show the label itself.
    for &(anchor, _) in &references.pins {
        if let Some(index) = inst_at(source, probe, insts, anchor, near) {
            insts[index].obscure |= insts[index].taken;
        }
    }
    Ok(())
}
