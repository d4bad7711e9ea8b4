//! Trial decoding, which decides whether bytes that nothing is known to reach are plausible as code.

use iced_x86::{Instruction, Mnemonic};

use super::map::{ALIGNMENT, Hints, Map, SHORTEST_TEXT, Use, is_text};
use crate::decode::{Decoded, Flow, decode};
use crate::image::{Image, SectionIndex};

const NOP: u8 = 0x90;
const TRAP: u8 = 0xcc;

/// Decodes consecutive instructions from offset `start`. Returns `Ok` with the end of the code if they are plausible,
/// and otherwise `Err` with the offset from which another trial is worthwhile.
///
/// `demanding` asks for more evidence. It is for bytes among data, which would otherwise sometimes pass by chance.
pub(super) fn trial(map: &Map, section: SectionIndex, start: usize, demanding: bool) -> Result<usize, usize> {
    let (image, marks) = (map.image, &map.marks[section]);
    let bytes = &image.sections[section].bytes;
    let text = bytes[start..].iter().take(2 * SHORTEST_TEXT).take_while(|byte| is_text(byte)).count();
    // Short conditional jumps are printable too, so short text must also end as a string does.
    let is_string = text == 2 * SHORTEST_TEXT
        || match (text > SHORTEST_TEXT, bytes.get(start + text) == Some(&0)) {
            (true, true) => true,
            (false, false) => false,
            _ => text > 1 && only_strings(map, section, start),
        };
    // An access to a nearby variable can read as text, since the last bytes of its displacement are zeros.
    let names_variable = || {
        let first = decode(image, image.sections[section].address + start as u64).decode();
        first.relative_address().is_some_and(|address| image.is_data(address))
    };
    let demanding = demanding || (is_string && marks[start].has(Hints::TAKEN) && !names_variable());
    let declared = marks[start].has(Hints::DECLARED) && !demanding;
    // Bytes that control may enter are a finding unless they are code, so even unusual instructions are accepted there.
    let follows_nop = start > 0 && bytes[start - 1] == NOP && marks[start - 1].has(Hints::WAY_IN);
    let is_way_in =
        (marks[start].has(Hints::WAY_IN) || follows_nop) && !marks[start].has(Hints::READ) && !demanding;
    let (mut offset, mut last_exit) = (start, None);
    for (count, instruction) in (1..).zip(decode(image, image.sections[section].address + start as u64)) {
        let end = offset + instruction.len();
        let clashes =
            marks[offset..end].iter().any(|mark| mark.usage != Use::Unknown || mark.has(Hints::ACCESSED))
                || (offset > start && marks[offset..end].iter().any(|mark| mark.has(Hints::READ)))
                || marks[offset + 1..end].iter().any(|mark| mark.has(Hints::NAMED))
                || (demanding && offset > start && marks[offset].has(Hints::NAMED));
        let strays = instruction.target().is_some_and(|target| !may_branch_to(map, target));
        // Hand-written code does use these few, so they count for nothing once several instructions have made sense.
        let is_excused = count > 3
            && !demanding
            && matches!(instruction.mnemonic(), Mnemonic::Xlatb | Mnemonic::Loope | Mnemonic::Loopne);
        let odd = bytes[offset..].starts_with(&[0, 0])
            || (!declared && !is_way_in && !is_excused && is_unlikely(&instruction));
        if instruction.is_invalid() || clashes || strays || odd {
            break;
        }
        offset = end;
        let exits = !instruction.flow().continues();
        let meets_code = marks.get(end).is_none_or(|next| next.usage != Use::Unknown || next.has(Hints::END));
        let runs_into_code = marks.get(end).is_some_and(|next| next.usage == Use::Start);
        if meets_code && !demanding && (declared || runs_into_code || instruction.flow().is_call()) {
            return Ok(end);
        }
        if is_way_in
            && (instruction.flow().is_call() || marks.get(end).is_some_and(|next| next.has(Hints::WAY_IN)))
        {
            last_exit = Some(end);
        }
        if exits && (count > 1 || !demanding) {
            let has_trap = (!demanding || count > 3) && bytes.get(end) == Some(&TRAP);
            if meets_code || has_trap || is_break(map, section, end, demanding) {
                return Ok(end);
            }
            last_exit = Some(end).filter(|_| is_way_in || declared || (count > 2 && !demanding));
        }
    }
    // If these bytes include another address that control may enter, the next trial must start there.
    let way_in = (start + 1..offset).find(|&at| marks[at].has(Hints::TAKEN));
    last_exit.ok_or(way_in.unwrap_or(offset))
}

/// Whether the bytes at `address` read as code up to a return or a jump, although they are also accessed as data.
pub(super) fn runs_to_an_exit(map: &Map, address: u64) -> bool {
    let fits = |instruction: &Instruction| {
        instruction.target().is_none_or(|target| may_branch_to(map, target))
            && map.mark(instruction.ip()).is_some_and(|mark| !mark.has(Hints::END | Hints::ENTRY))
    };
    reaches_an_exit(map.image, address, fits)
}

/// Whether the data at `address` reads as a function, whose branches all lead to places near it.
pub(in crate::program) fn reads_as_function(image: &Image, address: u64) -> bool {
    const NEAR: u64 = 4096;
    // A small number whose low byte is 0xc2 reads as a return that pops a few bytes. A real one pops whole words.
    let fits = |it: &Instruction| {
        it.target().is_none_or(|target| target.abs_diff(address) < NEAR)
            && (it.flow() != Flow::Return || it.stack_pointer_increment() % 8 == 0)
    };
    reaches_an_exit(image, address, fits)
}

/// Whether the bytes at `address` are plausible instructions up to a return or a jump, each of which `fits`.
fn reaches_an_exit(image: &Image, address: u64, fits: impl Fn(&Instruction) -> bool) -> bool {
    const REACH: usize = 64;
    let is_code = |instruction: &Instruction| {
        !instruction.is_invalid()
            && !is_unlikely(instruction)
            && !image.bytes_from(instruction.ip()).starts_with(&[0, 0])
            && fits(instruction)
    };
    decode(image, address).into_iter().take(REACH).take_while(is_code).any(|it| !it.flow().continues())
}

/// Whether the bytes from `start` are text and zeros, up to padding or to something else that is known.
fn only_strings(map: &Map, section: SectionIndex, start: usize) -> bool {
    const REACH: usize = 256;
    let (marks, own) = (&map.marks[section], &map.image.sections[section]);
    let is_more = |&at: &usize| {
        marks[at].usage == Use::Unknown && !marks[at].has(Hints::REFERENCED | Hints::NAMED | Hints::END)
    };
    let mut rest = (start + 1..marks.len()).take(REACH).take_while(is_more);
    rest.find(|&at| !is_text(&own.bytes[at]) && own.bytes[at] != 0)
        .is_none_or(|at| decode(map.image, own.address + at as u64).decode().is_padding())
}

fn may_branch_to(map: &Map, target: u64) -> bool {
    match map.mark(target) {
        Some(mark) => !matches!(mark.usage, Use::Inside | Use::Object),
        None => map.image.is_undefined(target) || map.mark(target.wrapping_sub(1)).is_some(),
    }
}

/// Whether the code plausibly ends at `offset`: padding follows up to an aligned address or a data symbol, or a symbol or a
/// reference marks the start of something else.
fn is_break(map: &Map, section: SectionIndex, offset: usize, demanding: bool) -> bool {
    let start = map.image.sections[section].address + offset as u64;
    let mut padding = decode(map.image, start).into_iter().take(64).take_while(Decoded::is_padding);
    let is_object = |address| !demanding && map.mark(address).is_some_and(|mark| mark.usage == Use::Object);
    padding.any(|last| last.next_ip().is_multiple_of(ALIGNMENT) || is_object(last.next_ip()))
        || (!demanding && map.marks[section][offset].has(Hints::REFERENCED | Hints::NAMED))
}

/// Whether the instruction is so rare in programs that its bytes are far more likely to be data.
fn is_unlikely(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    (instruction.is_privileged() && instruction.mnemonic() != Hlt)
        || matches!(
            instruction.mnemonic(),
            Retf | Iret | Iretd | Int1 | Enter | Wait | Xlatb | Loope | Loopne
        )
        || instruction.is_call_far_indirect()
        || instruction.is_jmp_far_indirect()
}
