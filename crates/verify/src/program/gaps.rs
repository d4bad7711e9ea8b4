//! Explains the executable bytes that no known entry reaches.
//!
//! Whatever reads as code is taken for code, and checked. Of the rest, a stretch is data if something refers
//! to it, and a fault otherwise.

use super::instruction::{Decoded, Flow, decode};
use super::map::{Map, Mark, Use, occupy};
use super::trial::trial;
use crate::Coverage;
use crate::image::Image;

/// The alignment at which code is looked for in the midst of data.
pub(super) const ALIGNMENT: u64 = 16;
pub(super) const SHORTEST_TEXT: usize = 8;
pub(super) const REFERENCED: u8 = Mark::TAKEN | Mark::ACCESSED;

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
    let length = filler_length(map.image, address, bytes, marks);
    marks[..length].iter_mut().for_each(|mark| mark.usage = Use::Fill);
    length > 0
}

/// The length of the zeros, text or long padding that `bytes` start with.
fn filler_length(image: &Image, address: u64, bytes: &[u8], marks: &[Mark]) -> usize {
    let free = |mark: &Mark| mark.usage == Use::Unknown && !mark.has(REFERENCED);
    let run = |fits: fn(&u8) -> bool| {
        bytes.iter().zip(marks).take_while(|(byte, mark)| fits(byte) && free(mark)).count()
    };
    let stops = |length: usize| marks.get(length).is_none_or(|mark| !free(mark) || mark.has(Mark::NAMED));
    if bytes[0] == 0 {
        let zeros = run(|&byte| byte == 0);
        return if zeros > 1 || stops(zeros) || (address + 1).is_multiple_of(ALIGNMENT) { zeros } else { 0 };
    }
    if let Some(length) = long_padding(image, address) {
        return if marks[..length].iter().all(|mark| free(mark) && !mark.has(Mark::NAMED)) {
            length
        } else {
            0
        };
    }
    let text = run(is_text);
    if text >= SHORTEST_TEXT && bytes.get(text) == Some(&0) && !stops(text) {
        text + 1
    } else if text >= 2 * SHORTEST_TEXT && stops(text) && !marks[0].has(Mark::DECLARED) {
        text
    } else {
        0
    }
}

/// GNU as starts long padding with a jump over the rest of it.
fn long_padding(image: &Image, address: u64) -> Option<usize> {
    let mut decoder = decode(image, address);
    let jump = Some(decoder.decode()).filter(|jump| jump.flow() == Flow::Jump)?;
    let end = jump.target().filter(|&end| end.is_multiple_of(128) && end.saturating_sub(address) > 64)?;
    let reaches = decoder.iter().take_while(Decoded::is_nop).any(|nop| nop.next_ip() == end);
    usize::try_from(end - address).ok().filter(|_| reaches)
}

pub(super) fn is_text(byte: &u8) -> bool {
    byte.is_ascii_graphic() || byte.is_ascii_whitespace()
}
