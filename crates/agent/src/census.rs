//! Counts the fences and thunks in an ELF file.
//!
//! Thunks are known by their instructions, so a stripped file counts the same. This shows that a compiler's
//! hardening is present, never that it is complete.

use std::collections::HashMap;
use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use mitigations::compiler::Mark;
use object::{Architecture, Object, ObjectSection, ObjectSymbol, SectionKind};

use crate::protocol::{Built, Census};

/// Code that the C runtime brings, whatever the flags.
const START_UP: &[&str] = &["_start", "deregister_tm_clones", "register_tm_clones", "__libc_csu_init"];

/// Adds what the file `bytes` holds to `built`. Any other kind of file adds nothing.
pub(crate) fn add(bytes: &[u8], built: &mut Built) {
    let Ok(file) = object::File::parse(bytes) else { return };
    if let Some(notes) = file.section_by_name(".comment").and_then(|section| section.data().ok()) {
        built.signatures.extend(
            String::from_utf8_lossy(notes).split('\0').filter(|note| !note.is_empty()).map(str::to_owned),
        );
    }
    let code: Vec<(u64, &[u8])> = file
        .sections()
        .filter(|section| section.kind() == SectionKind::Text)
        .filter(|section| {
            !section.name().is_ok_and(|name| name.contains("plt") || matches!(name, ".init" | ".fini"))
        })
        .filter_map(|section| Some((section.address(), section.data().ok()?)))
        .collect();
    built.code.extend(code.iter().map(|(_, bytes)| xxhash_rust::xxh3::xxh3_64(bytes)));
    if file.architecture() != Architecture::X86_64 || code.is_empty() {
        return;
    }

    let mut symbols: Vec<(u64, &str)> =
        file.symbols().filter_map(|s| Some((s.address(), s.name().ok()?))).collect();
    symbols.sort_unstable();
    let next_symbol = |start: u64| {
        symbols.get(symbols.partition_point(|&(address, _)| address <= start)).map_or(start, |next| next.0)
    };
    let start_up: Vec<Range<u64>> = symbols
        .iter()
        .filter(|(_, name)| START_UP.contains(name))
        .map(|&(start, _)| start..next_symbol(start))
        .collect();

    let census = built.census.get_or_insert_default();
    let mut thunks = HashMap::new();
    for &(address, bytes) in &code {
        let calls = decode(address, bytes).filter(|instruction| instruction.is_call_near());
        thunks.extend(calls.filter_map(|call| Some((call.ip(), thunk(&call, address, bytes)?))));
    }
    for &(address, bytes) in &code {
        count(decode(address, bytes), &thunks, &start_up, census);
    }
}

fn decode(address: u64, bytes: &[u8]) -> impl Iterator<Item = Instruction> {
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).into_iter()
}

/// A thunk calls just ahead, over a trap. There it replaces the pushed address, or drops it, and returns.
fn thunk(call: &Instruction, address: u64, bytes: &[u8]) -> Option<Mark> {
    let target = call.near_branch_target();
    target.checked_sub(call.next_ip()).filter(|trap| (1..=32).contains(trap))?;
    let mut landing = decode(target, bytes.get(usize::try_from(target.checked_sub(address)?).ok()?..)?);
    let (adjust, leave) = (landing.next()?, landing.next()?);
    if leave.flow_control() != FlowControl::Return || adjust.memory_base() != Register::RSP {
        return None;
    }
    match (adjust.mnemonic(), adjust.op0_kind(), adjust.memory_displacement64()) {
        (Mnemonic::Mov, OpKind::Memory, 0) => Some(Mark::Retpoline),
        (Mnemonic::Lea, OpKind::Register, 8) if adjust.op0_register() == Register::RSP => {
            Some(Mark::ReturnThunk)
        }
        _ => None,
    }
}

fn count(
    code: impl Iterator<Item = Instruction>,
    thunks: &HashMap<u64, Mark>,
    start_up: &[Range<u64>],
    census: &mut Census,
) {
    let mut previous = Instruction::default();
    let mut add = |mark| *census.marks.entry(mark).or_default() += 1;
    for instruction in code {
        let left = matches!(previous.flow_control(), FlowControl::Return | FlowControl::IndirectBranch);
        match instruction.mnemonic() {
            // The fence in a thunk's trap is never executed.
            Mnemonic::Lfence if previous.mnemonic() != Mnemonic::Pause => add(Mark::Fence),
            Mnemonic::Int3 if left => add(Mark::Trap),
            Mnemonic::Or if instruction.op0_register() == Register::RSP => add(Mark::Mask),
            _ => {}
        }
        if let Some(&mark) = thunks.get(&instruction.near_branch_target()) {
            add(mark);
        }
        // An inlined thunk is reached by falling into it. One that only sits in the file proves nothing.
        let falls = matches!(
            previous.flow_control(),
            FlowControl::Next | FlowControl::Call | FlowControl::ConditionalBranch
        );
        if let Some(&mark) = thunks.get(&instruction.ip()).filter(|_| falls && !is_padding(&previous)) {
            add(mark);
        }
        let indirect =
            matches!(instruction.flow_control(), FlowControl::IndirectBranch | FlowControl::IndirectCall);
        census.plain_branches +=
            u64::from(indirect && !start_up.iter().any(|range| range.contains(&instruction.ip())));
        previous = instruction;
    }
}

fn is_padding(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Xchg)
}
