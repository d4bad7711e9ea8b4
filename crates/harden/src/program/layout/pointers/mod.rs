//! Checks how the target of each indirect branch is computed, by tracing it backwards.
//!
//! - A pointer of unknown origin plus some amount is refused. It may lead to hand-written code of any file, whose distances
//!   hardening changes, and the place that the branch reaches could not be protected.
//! - A target that is computed from hand-written code of this file pins that code, unless [`formula`] shows that the
//!   assembler keeps the computation right.

mod formula;
mod linear;
mod tables;
mod tracer;

use iced_x86::{Code, Mnemonic, OpKind, Register};

use super::addresses::{self, goes_through_got};
use super::copies::Home;
use super::walk::Seen;
use super::{Findings, Survey};
use crate::program::{Address, Fault, InstId, Reliance};
use tracer::{Tracer, named_variable, target_of};

pub(super) fn find(survey: &Survey, found: &mut Findings) {
    let program = survey.program;
    let branches =
        |index| target_of(program, index, None).is_some() || program.insts[index].flow.is_indirect();
    if !program.insts.keys().any(branches) {
        return;
    }
    let mut tracer = Tracer::new(survey);
    for maker in tracer.makers_of_targets() {
        let bases = formula::bases_relied_on(&mut tracer, maker);
        let has_unknown_base =
            tracer.assignment(maker).adds && !program.function(maker).exempt && !tracer.is_understood(maker);
        // Where a callee hands back its return address, `calls` has pinned the code that computes with it.
        if bases.is_empty() && !has_unknown_base
            || is_pinned(found, program.insts[maker].address(), &[Reliance::ReturnAddress])
        {
            continue;
        }
        for base in bases {
            if !is_pinned(
                found,
                program.insts[base].address(),
                &[Reliance::Arithmetic, Reliance::UnknownAmount],
            ) {
                let seen = Seen { sum: true, unknown_amount: true, backward: true, ..Seen::default() };
                found.pins.extend(addresses::pin(survey, base, false, seen, program.insts[maker].last()));
            }
        }
        if has_unknown_base {
            let reason = "its result may be branched to, and it adds to a pointer that may lead to any code, whose \
                          distances hardening changes; keep the addresses in a table, or else exempt that code as well \
                          as this function";
            found.faults.push(Fault::at(program, maker, reason));
        }
    }
}

/// Whether the code at an address is pinned already, for one of `reasons`.
fn is_pinned(found: &Findings, (section, offset): Address, reasons: &[Reliance]) -> bool {
    let mut pins = found.pins.iter().filter(|pin| reasons.contains(&pin.reliance));
    pins.any(|pin| pin.from.0 == section && (pin.from.1..pin.to).contains(&offset))
}

impl Tracer<'_> {
    /// Whether the addition at `sum` has a base that is known, or is of a kind by which compilers reach functions and labels.
    fn is_understood(&mut self, sum: InstId) -> bool {
        let (program, insts) = (self.survey.program, &self.survey.program.insts);
        let sources = self.assignment(sum).sources;
        let mut terms = vec![sum];
        for &source in &sources {
            // Arithmetic on a return address is left to `calls`.
            let Some(more) = self.terms(sum, source) else { return true };
            terms.extend(more);
        }
        let is_relative = terms.iter().any(|&term| {
            let (code, base) = (&insts[term].code, Home::Register(insts[term].code.memory_base()));
            code.code() == Code::Movsxd_r64_rm32
                && (sources.contains(&base)
                    || sources.iter().any(|&source| self.are_copies((term, base), (sum, source))))
        });
        let is_load = |term: InstId| {
            insts[term].has_memory_operand()
                && !insts[term].is(Mnemonic::Lea)
                && !goes_through_got(program.text(term))
        };
        // A load from the stack is of a local variable, unless it has an index.
        let is_entry = |term: InstId| {
            let code = &insts[term].code;
            let is_local = matches!(code.memory_base(), Register::RSP | Register::RBP)
                && code.memory_index() == Register::None;
            code.mnemonic() == Mnemonic::Cdqe || is_load(term) && !is_local
        };
        let names_address = |term: InstId| {
            (insts[term].relocated || insts[term].code.is_ip_rel_memory_operand()) && !is_load(term)
        };
        // The large code model adds 64-bit constants to the address of the global offset table.
        let is_large = |term: InstId| insts[term].code.op1_kind() == OpKind::Immediate64;
        // The trampoline of a nested function is made on the stack.
        let is_on_stack = |term: InstId| {
            let code = &insts[term].code;
            code.op1_register() == Register::RSP && code.rflags_read() == 0
                || insts[term].is(Mnemonic::Lea) && code.memory_base() == Register::RSP
        };
        is_relative
            || terms.iter().any(|&term| is_large(term) || is_on_stack(term) || self.names_label(term))
            || terms.iter().any(|&term| names_address(term)) && terms.iter().any(|&term| is_entry(term))
    }

    /// Whether an instruction gives the address of a label or of hand-written code, perhaps by way of a pointer in
    /// data.
    fn names_label(&self, index: InstId) -> bool {
        let (Survey { program, references, .. }, inst) = (self.survey, &self.survey.program.insts[index]);
        let held = named_variable(program, index).and_then(|(name, _)| references.pointers.get(name));
        let mut named = references.named_by(inst.last()).chain(held.into_iter().flatten().copied());
        inst.code.is_ip_rel_memory_operand() && !inst.relocated
            || named.any(|address| {
                program
                    .inst_at(address)
                    .is_none_or(|at| !(program.insts[at].entry && program.is_compiled(at)))
            })
    }
}
