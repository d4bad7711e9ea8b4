//! The passes, in the order in which they run. Each leaves alone what it has done before, so hardening twice
//! changes nothing.

mod call_depth;
mod division;
mod fences;
mod indirect;
mod notes;
mod operand;
mod plain;
mod prologue;
mod seses;
mod thunks;

use mitigations::policy::{Part, Policy};

pub(crate) use prologue::mark_prologues;

use crate::Error;
use crate::edit::Edits;
use crate::flow::schedule;
use crate::program::{Program, past_prefixes};

pub(crate) type Pass = for<'a> fn(&'a Program<'a>, &Policy) -> Result<Edits<'a>, Error>;

pub(crate) fn for_policy(policy: &Policy) -> Vec<Pass> {
    let any = |parts: &[Part]| parts.iter().any(|&part| policy.has(part));
    let passes: [(bool, Pass); 8] = [
        (true, plain::one_instruction_to_a_statement),
        (true, plain::branches_that_can_stretch),
        (any(&[Part::ReturnThunk]), thunks::returns),
        (any(&[Part::CallDepth]), call_depth::account),
        (any(&[Part::LviCfi, Part::Retpoline]), indirect::rewrite),
        (any(&[Part::Strict]), division::from_registers),
        (any(&[Part::Lvi, Part::Branch]) && !policy.has(Part::Seses), schedule::reorder),
        (any(&[Part::LviCfi, Part::Branch, Part::Sls]), fences::place),
    ];
    passes.into_iter().filter_map(|(wanted, pass)| wanted.then_some(pass)).collect()
}

/// A register's name in AT&T syntax.
fn att_name(register: iced_x86::Register) -> String {
    let name = format!("%{register:?}").to_lowercase();
    // The decoder calls the low byte of %r8 `r8l`.
    if register >= iced_x86::Register::R8L && register.is_gpr8() { name.replace('l', "b") } else { name }
}

fn mnemonic(code: &iced_x86::Instruction) -> String {
    format!("{:?}", code.mnemonic()).to_lowercase()
}

fn byte_directive(bytes: &[u8]) -> String {
    format!(".byte {}", Vec::from_iter(bytes.iter().map(|byte| format!("{byte:#04x}"))).join(", "))
}

/// Turns the condition round, so that the way to the target is the one that runs on, through `lines`.
fn on_taken_edge(edits: &mut Edits, index: usize, lines: &str) {
    let (mut opposite, [on]) = (edits.program.insts[index].code, edits.labels());
    opposite.negate_condition_code();
    let target = past_prefixes(edits.program.source.text_of(edits.program.insts[index].last)).1;
    edits.replace(index, &format!("{} {on}\n{lines}jmp {target}\n{on}:", mnemonic(&opposite)));
}
