//! Tells whether bytes that nothing is known to reach read as code.

use iced_x86::{Instruction, Mnemonic};

use super::gaps::{ALIGNMENT, REFERENCED, SHORTEST_TEXT, is_text};
use super::instruction::{Decoded, decode};
use super::map::{Map, Mark, Use};

/// Decodes straight on from `start`, to see whether the bytes read as code. Either way, tells how far it got.
/// `doubtful` asks for more evidence, as data would otherwise pass now and then.
pub(super) fn trial(map: &Map, section: usize, start: usize, doubtful: bool) -> Result<usize, usize> {
    let (image, marks) = (map.image, &map.marks[section]);
    let bytes = &image.sections[section].bytes;
    let doubtful = doubtful
        || bytes[start..]
            .iter()
            .take_while(|byte| is_text(byte))
            .nth(SHORTEST_TEXT)
            .is_some_and(|_| marks[start].has(Mark::TAKEN));
    let declared = marks[start].has(Mark::DECLARED) && !doubtful;
    let (mut offset, mut last_exit) = (start, None);
    for (count, instruction) in (1..).zip(decode(image, image.sections[section].address + start as u64)) {
        let end = offset + instruction.len();
        let clashes =
            marks[offset..end].iter().any(|mark| mark.usage != Use::Unknown || mark.has(Mark::ACCESSED))
                || marks[offset + 1..end].iter().any(|mark| mark.has(Mark::NAMED))
                || (doubtful && offset > start && marks[offset].has(Mark::NAMED));
        let strays = instruction.target().is_some_and(|target| !may_branch_to(map, target));
        let odd = bytes[offset..].starts_with(&[0, 0]) || (!declared && is_unlikely(&instruction));
        if instruction.is_invalid() || clashes || strays || odd {
            break;
        }
        offset = end;
        let exits = !instruction.flow().continues();
        let meets_code = marks.get(end).is_none_or(|next| next.usage != Use::Unknown || next.has(Mark::END));
        let runs_into_code =
            marks.get(end).is_some_and(|next| next.usage == Use::Start) && !marks[start].has(Mark::TAKEN);
        if meets_code && !doubtful && (declared || runs_into_code || instruction.flow().is_call()) {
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

fn may_branch_to(map: &Map, target: u64) -> bool {
    match map.mark(target) {
        Some(mark) => !matches!(mark.usage, Use::Inside | Use::Object),
        None => map.image.is_undefined(target) || map.mark(target.wrapping_sub(1)).is_some(),
    }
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
