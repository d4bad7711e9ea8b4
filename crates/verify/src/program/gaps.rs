//! Explains the executable bytes that no known entry reaches.
//!
//! Whatever reads as code is taken for code, and checked. Of the rest, a stretch is data if something refers
//! to it, and a fault otherwise.

use iced_x86::{Instruction, Mnemonic};

use super::descent::{Map, Mark, Use, occupy};
use super::instruction::{Decoded, decode};
use crate::Coverage;

/// The alignment at which code is looked for in the midst of data.
const ALIGNMENT: u64 = 16;
const SHORTEST_TEXT: usize = 8;
const REFERENCED: u8 = Mark::TAKEN | Mark::ACCESSED;

/// Finds the code, padding and text in the gaps of section number `section`.
pub(super) fn fill(map: &mut Map, section: usize) {
    let base = map.image.sections[section].address;
    // Bytes before `trusted` passed a trial. Those before `tried` failed one, and are not tried again.
    let (mut offset, mut trusted, mut tried) = (0, 0, 0);
    let mut in_data = false;
    while let Some(&mark) = map.marks[section].get(offset) {
        let address = base + offset as u64;
        if mark.usage != Use::Unknown {
            in_data = false;
        } else if mark.has(Mark::ACCESSED) {
            in_data = true;
        } else if offset < trusted {
            map.descend(address);
        } else if !in_data && !mark.has(Mark::TAKEN) && take_filler(map, section, offset) {
            continue;
        } else if offset >= tried
            && (!in_data || mark.has(Mark::NAMED | Mark::TAKEN) || address.is_multiple_of(ALIGNMENT))
        {
            match trial(map, section, offset, in_data && !mark.has(Mark::NAMED)) {
                Ok(end) => {
                    trusted = end;
                    map.descend(address);
                    in_data = false;
                }
                Err(end) => (tried, in_data) = (end, true),
            }
        } else {
            in_data = true;
        }
        offset += 1;
    }
}

/// Judges what is left of section number `section`, and counts its bytes.
pub(super) fn settle(map: &mut Map, section: usize, coverage: &mut Coverage) {
    let loose = |mark: &Mark| matches!(mark.usage, Use::Unknown | Use::Fill);
    let mut address = map.image.sections[section].address;
    let together =
        |a: &Mark, b: &Mark| if loose(a) { loose(b) && !b.has(Mark::GLOBAL) } else { a.usage == b.usage };
    for stretch in map.marks[section].chunk_by(together) {
        let unknown = stretch.iter().position(|mark| mark.usage == Use::Unknown);
        let total = match (stretch[0].usage, unknown) {
            (_, Some(first)) if !stretch.iter().any(|mark| mark.has(REFERENCED)) => {
                map.faults.push(address + first as u64);
                &mut coverage.undecoded_bytes
            }
            (Use::Start | Use::Inside, _) => &mut coverage.bytes,
            (Use::Boundary, _) => &mut coverage.boundary_bytes,
            _ => &mut coverage.data_bytes,
        };
        *total += stretch.len();
        address += stretch.len() as u64;
    }
}

/// Marks the padding, zeros or text at `offset`, if there is any.
fn take_filler(map: &mut Map, section: usize, offset: usize) -> bool {
    let address = map.image.sections[section].address + offset as u64;
    let bytes = &map.image.sections[section].bytes[offset..];
    let marks = &mut map.marks[section][offset..];
    let first = decode(map.image, address).decode();
    if first.is_padding() && !marks[1..first.len()].iter().any(|mark| mark.has(REFERENCED)) {
        return occupy(marks, &first);
    }
    let free = |mark: &Mark| mark.usage == Use::Unknown && !mark.has(REFERENCED);
    let run = |fits: fn(&u8) -> bool| {
        bytes.iter().zip(&*marks).take_while(|(byte, mark)| fits(byte) && free(mark)).count()
    };
    let stops = |length: usize| marks.get(length).is_none_or(|mark| !free(mark) || mark.has(Mark::NAMED));
    let length = if bytes[0] == 0 {
        Some(run(|&byte| byte == 0))
            .filter(|&zeros| zeros > 1 || stops(zeros) || (address + 1).is_multiple_of(ALIGNMENT))
    } else {
        let text = run(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        let terminated = bytes.get(text) == Some(&0) && !stops(text);
        let unterminated = !marks[0].has(Mark::DECLARED) && text >= 2 * SHORTEST_TEXT && stops(text);
        (text >= SHORTEST_TEXT && (terminated || unterminated)).then_some(text + usize::from(terminated))
    };
    marks[..length.unwrap_or(0)].iter_mut().for_each(|mark| mark.usage = Use::Fill);
    length.is_some_and(|length| length > 0)
}

/// Decodes straight on from `start`, to see whether the bytes read as code. Either way, tells how far it got.
/// `doubtful` asks for more evidence, as data would otherwise pass now and then.
fn trial(map: &Map, section: usize, start: usize, doubtful: bool) -> Result<usize, usize> {
    let (image, marks) = (map.image, &map.marks[section]);
    let bytes = &image.sections[section].bytes;
    let declared = marks[start].has(Mark::DECLARED) && !doubtful;
    let (mut offset, mut last_exit) = (start, None);
    for (count, instruction) in (1..).zip(decode(image, image.sections[section].address + start as u64)) {
        let end = offset + instruction.len();
        let clashes =
            marks[offset..end].iter().any(|mark| mark.usage != Use::Unknown || mark.has(Mark::ACCESSED))
                || marks[offset + 1..end].iter().any(|mark| mark.has(Mark::NAMED))
                || (doubtful && offset > start && marks[offset].has(Mark::NAMED));
        let strays = instruction.target().is_some_and(|to| {
            !image.is_executable(to) && !image.is_executable(to.wrapping_sub(1)) && !image.is_undefined(to)
        });
        let odd = bytes[offset..].starts_with(&[0, 0]) || (!declared && is_unlikely(&instruction));
        if instruction.is_invalid() || clashes || strays || odd {
            break;
        }
        offset = end;
        let exits = !instruction.flow().continues();
        let meets_code = marks.get(end).is_none_or(|next| next.usage != Use::Unknown || next.has(Mark::END));
        if meets_code && !doubtful && (exits || !marks[start].has(Mark::TAKEN) || declared) {
            return Ok(end);
        }
        if exits && (count > 1 || !doubtful) {
            if meets_code || is_break(map, section, end, doubtful) {
                return Ok(end);
            }
            last_exit = Some(end).filter(|_| count > 2 && !doubtful && !marks[start].has(Mark::TAKEN));
        }
    }
    last_exit.ok_or(offset)
}

/// Whether something else evidently begins at `offset`, or after padding there.
fn is_break(map: &Map, section: usize, offset: usize, doubtful: bool) -> bool {
    let start = map.image.sections[section].address + offset as u64;
    let mut padding = decode(map.image, start).into_iter().take(64).take_while(Decoded::is_padding);
    padding.any(|last| last.next_ip().is_multiple_of(ALIGNMENT))
        || (!doubtful && map.marks[section][offset].has(REFERENCED | Mark::NAMED))
}

/// Whether it is far more often data than an instruction of a program.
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
