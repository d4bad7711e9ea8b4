//! Recognises the start-up code of glibc, musl and GCC, and the wrappers that glibc links statically.

use std::ops::Range;

use iced_x86::Instruction;
use iced_x86::Mnemonic::{self, *};

use super::pieces::{Boundary, Piece};
use super::stubs::import_behind;
use crate::decode::{Decoded, Flow, decode};
use crate::image::{Image, Pointer};

/// The mnemonics of a known function, in order. Padding and `endbr64` are left out, and `lea` is written as `mov`
/// because linkers replace one with the other.
type Shape = &'static [Mnemonic];

/// The `_start` of glibc since 2.34, and before.
const START: &[Shape] = &[
    &[Xor, Mov, Pop, Mov, And, Push, Push, Xor, Xor, Mov, Call, Hlt],
    &[Xor, Mov, Pop, Mov, And, Push, Push, Mov, Mov, Mov, Call, Hlt],
];
/// The `_start` of musl, and the `_start_c` that it calls.
const MUSL_START: &[Shape] = &[&[Xor, Mov, Mov, And, Call]];
const MUSL_START_C: &[Shape] = &[&[Mov, Mov, Mov, Xor, Mov, Mov, Jmp], &[Mov, Mov, Xor, Mov, Mov, Mov, Jmp]];
/// How `_init` and `_fini` start, in glibc and then in musl, and how both end.
const INIT: &[Shape] = &[&[Sub, Mov, Test, Je, Call], &[Push]];
const FINI: &[Shape] = &[&[Sub], &[Push]];
const EPILOGUES: [&[u8]; 2] = [b"\x48\x83\xc4\x08\xc3", b"\x58\xc3"];
/// How `__libc_csu_init` ends: the loop that calls each constructor, and the epilogue. Compilers order what comes
/// before it in many ways.
const CSU_INIT_END: Shape = &[Mov, Mov, Mov, Call, Add, Cmp, Jne, Add, Pop, Pop, Pop, Pop, Pop, Pop, Ret];
/// The four functions of GCC's `crtbegin` in order, each with its shapes in ordinary, position-independent and static
/// executables.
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
/// A function of `libc_nonshared.a` that only passes its arguments on to one import.
struct Wrapper {
    name: &'static str,
    import: &'static str,
    shapes: &'static [Shape],
    /// It starts by loading `__dso_handle`.
    passes_handle: bool,
}

impl Wrapper {
    const fn plain(name: &'static str, import: &'static str, shapes: &'static [Shape]) -> Self {
        Self { name, import, shapes, passes_handle: false }
    }

    const fn with_handle(name: &'static str, import: &'static str, shapes: &'static [Shape]) -> Self {
        Self { name, import, shapes, passes_handle: true }
    }
}

/// In each pair of shapes, the second is that of older versions, where the handle may be absent.
const AT_EXIT: &[Shape] = &[&[Mov, Xor, Jmp], &[Mov, Test, Je, Mov, Xor, Jmp, Xor, Jmp]];
const HANDLE_ONLY: &[Shape] = &[&[Mov, Jmp], &[Mov, Test, Je, Mov, Jmp, Xor, Jmp]];
/// Before glibc 2.33, `stat` and its kin were wrappers that added a version number.
const STAT: &[Shape] = &[&[Mov, Mov, Mov, Jmp]];
const STAT_AT: &[Shape] = &[&[Mov, Mov, Mov, Mov, Mov, Jmp]];
const WRAPPERS: [Wrapper; 14] = [
    Wrapper::with_handle("atexit", "__cxa_atexit", AT_EXIT),
    Wrapper::with_handle("at_quick_exit", "__cxa_at_quick_exit", HANDLE_ONLY),
    Wrapper::with_handle("pthread_atfork", "__register_atfork", HANDLE_ONLY),
    Wrapper::plain("__stack_chk_fail_local", "__stack_chk_fail", &[&[Sub, Call], &[Push, Pop, Sub, Call]]),
    Wrapper::plain("stat", "__xstat", STAT),
    Wrapper::plain("fstat", "__fxstat", STAT),
    Wrapper::plain("lstat", "__lxstat", STAT),
    Wrapper::plain("stat64", "__xstat64", STAT),
    Wrapper::plain("fstat64", "__fxstat64", STAT),
    Wrapper::plain("lstat64", "__lxstat64", STAT),
    Wrapper::plain("fstatat", "__fxstatat", STAT_AT),
    Wrapper::plain("fstatat64", "__fxstatat64", STAT_AT),
    Wrapper::plain("mknod", "__xmknod", &[&[Sub, Mov, Mov, Mov, Mov, Xor, Call, Add, Ret]]),
    Wrapper::plain("mknodat", "__xmknodat", &[&[Sub, Mov, Mov, Mov, Mov, Mov, Xor, Call, Add, Ret]]),
];
/// The size in bytes of the longest wrapper.
const LONGEST_WRAPPER: u64 = 40;
/// An upper bound on the instructions in one start-up function, padding included.
const LONGEST: usize = 64;

/// `frames` are the functions that the unwind tables know.
pub(super) fn find(boundary: &mut Boundary, image: &Image, frames: &[Range<u64>]) {
    for (section, name, shapes) in [(".init", "_init", INIT), (".fini", "_fini", FINI)] {
        add_init_or_fini(boundary, image, section, name, shapes);
    }
    let crtbegin = crtbegin(image).unwrap_or_default();
    if let Some(entry) = image.entry {
        add_glibc_start(boundary, image, entry, crtbegin.first().map(|first| first[0].ip()));
        add_musl_start(boundary, image, entry);
    }
    CRTBEGIN.iter().zip(crtbegin).for_each(|((name, _), body)| add(boundary, name, Some(body)));
    add_wrappers(boundary, image, frames);
}

fn add(boundary: &mut Boundary, name: &'static str, body: Option<Vec<Instruction>>) {
    let Some(body) = body else { return };
    for instruction in &body {
        let certain = instruction.target().or(instruction.relative_address());
        let target = certain.or(instruction.moved_constant());
        boundary.pointers.extend(target.map(|target| Pointer {
            site: 0,
            target,
            certain: certain.is_some(),
        }));
    }
    boundary.pieces.push(Piece { name, range: extent(&body), is_stubs: false });
}

/// Recognises `_init` or `_fini`, which the linker joins from a prologue, whatever the objects have in that section, and
/// an epilogue. What lies between is the program's own code, as OpenSSL's call of its CPU detection is.
fn add_init_or_fini(
    boundary: &mut Boundary,
    image: &Image,
    section: &str,
    name: &'static str,
    prologues: &[Shape],
) -> Option<()> {
    let section = image.section_named(section)?;
    let epilogue = EPILOGUES.iter().find(|epilogue| section.bytes.ends_with(epilogue))?;
    let mut prologue = matched(image, section.address, prologues)?;
    let (own, end) =
        (extent(&prologue).end..section.range().end - epilogue.len() as u64, section.range().end);
    let epilogue = Vec::from_iter(decode(image, own.end).iter().take_while(|it| it.ip() < end));
    if own.start > own.end {
        return None;
    }
    if own.is_empty() {
        prologue.extend(epilogue);
    } else {
        boundary.pointers.push(Pointer { site: 0, target: own.start, certain: true });
        add(boundary, name, Some(epilogue));
    }
    add(boundary, name, Some(prologue));
    Some(())
}

/// Recognises glibc's `_start` at `entry`, and the functions that come with it. `crtbegin` is the address of the first
/// function of GCC's `crtbegin`.
fn add_glibc_start(boundary: &mut Boundary, image: &Image, entry: u64, crtbegin: Option<u64>) {
    let Some(start) = matched(image, entry, START) else { return };
    // In an executable that is not position-independent, an empty function lies between `_start` and `crtbegin`.
    let next = |body: &[Instruction]| after_padding(image, extent(body).end);
    let empty = matched(image, next(&start), &[&[Ret]]);
    add(
        boundary,
        "_dl_relocate_static_pie",
        empty.filter(|empty| image.fixed && crtbegin == Some(next(empty))),
    );
    // Before glibc 2.34, `_start` passes on the addresses of two more functions, ahead of that of `main`.
    let passed: Vec<_> = start.iter().filter_map(|instruction| moved_address(image, instruction)).collect();
    if let [fini, init, _main] = passed[..] {
        add(boundary, "__libc_csu_fini", matched(image, fini, &[&[Ret]]));
        add(boundary, "__libc_csu_init", csu_init(image, init));
    }
    add(boundary, "_start", Some(start));
}

fn add_musl_start(boundary: &mut Boundary, image: &Image, entry: u64) {
    let Some(start) = matched(image, entry, MUSL_START) else { return };
    let callee = |body: &[Instruction]| body.last().and_then(Decoded::target);
    let enters_libc = |body: &Vec<Instruction>| {
        callee(body).and_then(|stub| import_behind(image, stub)) == Some(b"__libc_start_main")
    };
    if let Some(rest) = callee(&start).and_then(|rest| matched(image, rest, MUSL_START_C)).filter(enters_libc)
    {
        add(boundary, "_start", Some(start));
        add(boundary, "_start_c", Some(rest));
    }
}

/// The address of code that `instruction` puts into a register, perhaps from the global offset table.
fn moved_address(image: &Image, instruction: &Instruction) -> Option<u64> {
    let address = match (instruction.mnemonic(), instruction.relative_address()) {
        (Lea, address) => address,
        (Mov, Some(slot)) => image.pointer_at(slot).map(|pointer| pointer.target),
        (Mov, None) => instruction.moved_constant(),
        _ => None,
    };
    address.filter(|&address| image.is_executable(address))
}

/// The instructions at `address`, if they are `__libc_csu_init`: it calls `_init`, and then each function of
/// `.init_array`.
fn csu_init(image: &Image, address: u64) -> Option<Vec<Instruction>> {
    let mut body: Vec<_> = decode(image, address).iter().take(LONGEST).collect();
    body.truncate(body.iter().position(|instruction| instruction.mnemonic() == Ret)? + 1);
    let shape: Vec<_> = body.iter().filter_map(shape_of).collect();
    let start = shape.strip_suffix(CSU_INIT_END)?;
    let only_prepares = start.iter().all(|it| matches!(it, Push | Mov | Sub | Xor | Sar | Test | Je | Call));
    let init = image.section_named(".init").map(|section| section.address);
    let calls_init = body.iter().filter(|it| it.flow().is_call()).map(Decoded::target).eq([init, None]);
    (only_prepares && calls_init).then_some(body)
}

/// The C library comes last on a link line, so of several functions that look like one wrapper, only the last is
/// taken for it.
fn add_wrappers(boundary: &mut Boundary, image: &Image, frames: &[Range<u64>]) {
    let mut missing: Vec<_> = WRAPPERS.iter().collect();
    missing.retain(|wrapper| image.imports.contains(&wrapper.import.as_bytes()));
    for frame in frames.iter().rev().filter(|frame| frame.end.saturating_sub(frame.start) <= LONGEST_WRAPPER)
    {
        missing.retain(|wrapper| {
            let body = matched(image, frame.start, wrapper.shapes).filter(|body| {
                let first = body.iter().find(|instruction| instruction.mnemonic() != Endbr64);
                let callee = body.iter().filter_map(Decoded::target).find(|to| !frame.contains(to));
                extent(body) == *frame
                    && (!wrapper.passes_handle || first.is_some_and(|first| reads_handle(image, first)))
                    && callee.and_then(|stub| import_behind(image, stub)) == Some(wrapper.import.as_bytes())
            });
            let found = body.is_some();
            add(boundary, wrapper.name, body);
            !found
        });
    }
}

/// Whether it loads `__dso_handle` or takes its address. That is a word that is null or points to itself.
fn reads_handle(image: &Image, instruction: &Instruction) -> bool {
    instruction.relative_address().is_some_and(|address| {
        let word = image.word_at(address).unwrap_or(0);
        word == 0 || word == address
    })
}

/// Finds the four functions of GCC's `crtbegin`. The third is listed in `.fini_array` and calls the first, and the
/// fourth is listed in `.init_array`.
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
        let Some(mnemonic) = shape_of(&instruction) else { continue };
        seen.push(mnemonic);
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
    // mold pads with zeros.
    let aligned = address.next_multiple_of(16);
    if image.bytes_from(address).iter().zip(address..aligned).all(|(&byte, _)| byte == 0)
        && aligned != address
    {
        return aligned;
    }
    decode(image, address)
        .iter()
        .take(LONGEST)
        .find(|next| !next.is_padding())
        .map_or(address, |next| next.ip())
}

/// What `instruction` adds to a [`Shape`].
fn shape_of(instruction: &Instruction) -> Option<Mnemonic> {
    match instruction.mnemonic() {
        Nop | Endbr64 => None,
        Lea => Some(Mov),
        other => Some(other),
    }
}
