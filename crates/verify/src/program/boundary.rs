//! Finds the linker's stubs and the C runtime's start-up code.
//!
//! A piece must both lie where that piece belongs and consist of the instructions that it is known to have.
//! The file's own symbols play no part, so a stripped file is read alike and a name excuses nothing.

use std::ops::Range;

use iced_x86::Mnemonic::{self, *};
use iced_x86::{Instruction, OpKind, Register};

use super::instruction::{Decoded, Flow, decode};
use crate::image::{Image, Pointer, Slot};

/// Mnemonics in order, without padding and `endbr64`, and with `lea` read as `mov`: linkers swap the two.
type Shape = &'static [Mnemonic];

const STUB_SECTIONS: [&str; 5] = [".plt", ".plt.got", ".plt.sec", ".plt.bnd", ".iplt"];
const START: &[Shape] = &[
    &[Xor, Mov, Pop, Mov, And, Push, Push, Xor, Xor, Mov, Call, Hlt],
    &[Xor, Mov, Pop, Mov, And, Push, Push, Mov, Mov, Mov, Call, Hlt],
];
const INIT: &[Shape] = &[&[Sub, Mov, Test, Je, Call, Add, Ret]];
const FINI: &[Shape] = &[&[Sub, Add, Ret]];
/// The four functions of GCC's `crtbegin`, in their order: for executables, position-independent and static.
const CRTBEGIN: [(&str, &[Shape]); 4] = [
    (
        "deregister_tm_clones",
        &[&[Mov, Cmp, Je, Mov, Test, Je, Mov, Jmp, Ret], &[Mov, Mov, Cmp, Je, Mov, Test, Je, Jmp, Ret]],
    ),
    (
        "register_tm_clones",
        &[
            &[Mov, Sub, Mov, Shr, Sar, Add, Sar, Je, Mov, Test, Je, Mov, Jmp, Ret],
            &[Mov, Mov, Sub, Mov, Shr, Sar, Add, Sar, Je, Mov, Test, Je, Jmp, Ret],
        ],
    ),
    (
        "__do_global_dtors_aux",
        &[
            &[Cmp, Jne, Push, Mov, Call, Mov, Pop, Ret, Ret],
            &[Cmp, Jne, Push, Cmp, Mov, Je, Mov, Call, Call, Mov, Pop, Ret, Ret],
            &[Cmp, Jne, Push, Mov, Call, Mov, Test, Je, Mov, Call, Mov, Pop, Ret, Ret],
        ],
    ),
    ("frame_dummy", &[&[Jmp], &[Mov, Test, Je, Push, Mov, Mov, Mov, Call, Pop, Jmp, Jmp]]),
];
/// The wrappers of `libc_nonshared.a`: name, shape, and the import that the last instruction goes to.
const WRAPPERS: [(&str, Shape, &str); 4] = [
    ("atexit", &[Mov, Xor, Jmp], "__cxa_atexit"),
    ("at_quick_exit", &[Mov, Jmp], "__cxa_at_quick_exit"),
    ("pthread_atfork", &[Mov, Jmp], "__register_atfork"),
    ("__stack_chk_fail_local", &[Sub, Call], "__stack_chk_fail"),
];
/// No piece of start-up code has more instructions, padding included.
const LONGEST: usize = 64;

pub(crate) struct Piece {
    pub name: &'static str,
    pub range: Range<u64>,
    pub is_stubs: bool,
}

#[derive(Default)]
pub(crate) struct Boundary {
    /// In order of address.
    pieces: Vec<Piece>,
    /// The addresses that start-up code uses, such as that of `main`.
    pub pointers: Vec<Pointer>,
}

impl Boundary {
    /// `frames` are the functions that the unwind tables know.
    pub fn find(image: &Image, frames: &[Range<u64>]) -> Self {
        let mut boundary = Self::default();
        if image.relocatable {
            return boundary;
        }
        for name in STUB_SECTIONS {
            let section = image.section_named(name).filter(|section| section.executable);
            if let Some(section) = section.filter(|section| holds_only_stubs(image, section.address)) {
                boundary.pieces.push(Piece { name, range: section.range(), is_stubs: true });
            }
        }
        for (section, name, shapes) in [(".init", "_init", INIT), (".fini", "_fini", FINI)] {
            let Some(range) = image.section_named(section).map(|section| section.range()) else { continue };
            boundary.add(name, matched(image, range.start, shapes).filter(|body| extent(body) == range));
        }
        let crtbegin = crtbegin(image).unwrap_or_default();
        if let Some(start) = image.entry.and_then(|entry| matched(image, entry, START)) {
            // In a fixed executable, an empty function lies between `_start` and `crtbegin`.
            let next = |body: &[Instruction]| after_padding(image, extent(body).end);
            let empty = matched(image, next(&start), &[&[Ret]]).filter(|empty| {
                image.fixed && crtbegin.first().is_some_and(|first| first[0].ip() == next(empty))
            });
            boundary.add("_dl_relocate_static_pie", empty);
            boundary.add("_start", Some(start));
        }
        CRTBEGIN.iter().zip(crtbegin).for_each(|((name, _), body)| boundary.add(name, Some(body)));
        boundary.add_wrappers(image, frames);
        boundary.pieces.sort_by_key(|piece| piece.range.start);
        boundary
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub fn contains(&self, address: u64) -> bool {
        let before = &self.pieces[..self.pieces.partition_point(|piece| piece.range.start <= address)];
        before.last().is_some_and(|piece| piece.range.contains(&address))
    }

    fn add(&mut self, name: &'static str, body: Option<Vec<Instruction>>) {
        let Some(body) = body else { return };
        for instruction in &body {
            let certain = instruction.target().or(instruction.relative_address());
            let target = certain.or(instruction.moved_constant());
            self.pointers.extend(target.map(|target| Pointer {
                site: 0,
                target,
                certain: certain.is_some(),
            }));
        }
        self.pieces.push(Piece { name, range: extent(&body), is_stubs: false });
    }

    /// A wrapper is a whole function that only passes this file's handle on to one import. The C library
    /// comes last on a link line, so of several such functions only the last is taken for it.
    fn add_wrappers(&mut self, image: &Image, frames: &[Range<u64>]) {
        let mut missing = WRAPPERS.to_vec();
        missing.retain(|(_, _, import)| image.imports.contains(&import.as_bytes()));
        for frame in frames.iter().rev().filter(|frame| frame.end.saturating_sub(frame.start) <= 18) {
            missing.retain(|&(name, shape, import)| {
                let body = matched(image, frame.start, &[shape]).filter(|body| {
                    let first = body.iter().find(|instruction| instruction.mnemonic() != Endbr64);
                    let callee = body.last().and_then(Decoded::target);
                    extent(body) == *frame
                        && first.is_some_and(|first| first.mnemonic() == Sub || reads_handle(image, first))
                        && callee.and_then(|stub| import_behind(image, stub)) == Some(import.as_bytes())
                });
                let found = body.is_some();
                self.add(name, body);
                !found
            });
        }
    }
}

/// Whether it loads `__dso_handle`: a word that is null or points to itself.
fn reads_handle(image: &Image, instruction: &Instruction) -> bool {
    instruction.relative_address().is_some_and(|address| {
        let word = image.word_at(address).unwrap_or(0);
        word == 0 || word == address
    })
}

/// The symbol that the stub at `address` leads to, perhaps by way of a fence and a second stub.
fn import_behind<'a>(image: &Image<'a>, mut address: u64) -> Option<&'a [u8]> {
    for _ in 0..2 {
        let first = decode(image, address).iter().take(3).find(|it| !it.is_lead_in())?;
        match first.relative_address().and_then(|slot| image.slots.get(&slot)) {
            Some(&Slot::Symbol(name)) => return Some(name),
            _ => address = first.target()?,
        }
    }
    None
}

/// GCC's `crtbegin`: its third function is a destructor that calls the first, and its fourth a constructor.
fn crtbegin(image: &Image) -> Option<Vec<Vec<Instruction>>> {
    let listed = |name| image.section_named(name).map_or(&[][..], |array| image.pointers_in(array.range()));
    listed(".fini_array").iter().find_map(|destructor| {
        let calls = matched(image, destructor.target, CRTBEGIN[2].1)?;
        calls.iter().filter(|call| call.flow() == Flow::Call).find_map(|call| {
            let mut address = call.target()?;
            let bodies = CRTBEGIN.iter().map(|(_, shapes)| {
                let body = matched(image, address, shapes)?;
                address = after_padding(image, extent(&body).end);
                Some(body)
            });
            let bodies: Vec<_> = bodies.collect::<Option<_>>()?;
            let constructs = listed(".init_array").iter().any(|entry| entry.target == bodies[3][0].ip());
            (bodies[2][0].ip() == destructor.target && constructs).then_some(bodies)
        })
    })
}

/// The instructions at `address`, if they have one of `shapes`.
fn matched(image: &Image, address: u64, shapes: &[Shape]) -> Option<Vec<Instruction>> {
    let (mut body, mut seen) = (Vec::new(), Vec::new());
    for instruction in decode(image, address).iter().take(LONGEST) {
        body.push(instruction);
        match instruction.mnemonic() {
            Nop | Endbr64 => continue,
            Lea => seen.push(Mov),
            other => seen.push(other),
        }
        if shapes.contains(&&seen[..]) {
            return image.is_executable(address).then_some(body);
        }
        if !shapes.iter().any(|shape| shape.starts_with(&seen)) {
            break;
        }
    }
    None
}

fn extent(body: &[Instruction]) -> Range<u64> {
    body[0].ip()..body[body.len() - 1].next_ip()
}

fn after_padding(image: &Image, address: u64) -> u64 {
    decode(image, address)
        .iter()
        .take(LONGEST)
        .find(|next| !next.is_padding())
        .map_or(address, |next| next.ip())
}

fn holds_only_stubs(image: &Image, address: u64) -> bool {
    // Only a retpoline stub returns.
    let has_trap = decode(image, address).iter().any(|it| it.mnemonic() == Pause);
    decode(image, address).iter().all(|it| fits_stub(it) || (has_trap && it.mnemonic() == Ret))
}

/// Whether linkers use such an instruction in a stub, LLD's retpoline stubs included.
fn fits_stub(instruction: Instruction) -> bool {
    let through_slot = instruction.relative_address().is_some();
    let scratch = |operand| instruction.register(operand).map(Register::full_register) == Some(Register::R11);
    match instruction.mnemonic() {
        Nop | Int3 | Endbr64 | Pause | Lfence => true,
        Jmp => through_slot || instruction.target().is_some(),
        Call => instruction.target().is_some(),
        Push => through_slot || scratch(0) || instruction.try_immediate(0).is_ok(),
        Mov if scratch(0) => through_slot || instruction.op1_kind() == OpKind::Immediate32,
        Mov => scratch(1) && instruction.memory_base() == Register::RSP,
        _ => false,
    }
}
