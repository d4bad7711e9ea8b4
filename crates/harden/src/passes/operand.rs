//! Copies an instruction's memory operand into a separate load or push.

use iced_x86::Register;

use crate::edit::Edits;
use crate::program::{InstId, past_prefixes};
use crate::text::spelling::att_name;

/// Assembly that loads an instruction's memory operand `into` a register, or pushes it if that is `None`. `below` is
/// how many bytes lower `%rsp` will be than at the original instruction.
pub(super) fn fetch(
    edits: &Edits,
    index: InstId,
    into: Option<Register>,
    below: i32,
) -> Result<String, &'static str> {
    fetch_by("mov", edits, index, into, below)
}

/// Like [`fetch`], but the operand goes into the register by `operation`, such as `or`.
pub(super) fn fetch_by(
    operation: &str,
    edits: &Edits,
    index: InstId,
    into: Option<Register>,
    below: i32,
) -> Result<String, &'static str> {
    let (program, inst) = (edits.program, &edits.program.insts[index]);
    let code = &inst.code;
    let att = |operand: &str| {
        into.map_or_else(
            || format!("pushq {operand}"),
            |register| format!("{operation} {operand}, {}", att_name(register)),
        )
    };
    let segment =
        Some(code.segment_prefix()).filter(|segment| matches!(segment, Register::FS | Register::GS));
    let moved = code.memory_base() == Register::RSP && below != 0;

    // Reuse the operand's text where possible, since that keeps its symbols. Otherwise it is rebuilt from the decoded
    // bytes.
    let operand = past_prefixes(program.text(index)).1;
    if !inst.spelled && !moved && (segment.is_none() || operand.contains(':')) {
        return Ok(match (program.source.contexts[inst.last()].intel, into) {
            (None, _) => att(&operand.replacen('*', "", 1)),
            (Some(prefix), Some(register)) => {
                format!("{operation} {}, {operand}", &att_name(register)[usize::from(!prefix)..])
            }
            (Some(_), None) if operand.to_lowercase().contains("qword") => format!("push {operand}"),
            (Some(_), None) => format!("push qword ptr {operand}"),
        });
    }
    if inst.relocated || code.is_ip_rel_memory_operand() {
        return Err(
            "its operand cannot be reused; write the instruction with a mnemonic, and any segment in its operand",
        );
    }
    let name = |register| if register == Register::None { String::new() } else { att_name(register) };
    let displacement = code.memory_displacement64().cast_signed() + if moved { i64::from(below) } else { 0 };
    let registers = match (code.memory_base(), code.memory_index()) {
        (Register::None, Register::None) => String::new(),
        (base, Register::None) => format!("({})", name(base)),
        (base, scaled) => format!("({},{},{})", name(base), name(scaled), code.memory_index_scale()),
    };
    let segment = segment.map(|segment| att_name(segment) + ":").unwrap_or_default();
    Ok(edits.att(index, &att(&format!("{segment}{displacement}{registers}"))))
}
