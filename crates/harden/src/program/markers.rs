//! The copy of a text that the probe assembles, with as few markers as will show where each statement went.
//!
//! Symbols and debug information are most of the assembler's work, and the part that grows faster than the text. So
//! the information is left out, since it moves no instruction, and so is a marker whose place follows from the
//! statement before.

use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions, Mnemonic};

use super::past_prefixes;
use super::probe::Piece;
use super::slots::{SLOT_FILL, SLOT_SIZE};
use crate::compact::Position;
use crate::text::{Emission, Kind, Section, Source};

const MARKER: &str = ".Lspectax.at";
/// This one stands where the text may leave a section, and so shows where the statement before it ends.
const END: &str = ".Lspectax.end";

pub(super) struct Marked {
    pub text: String,
    pub followers: Followers,
    /// The statements of the labels that stand for their own markers.
    pub labels: Vec<usize>,
}

/// For each statement, the one that directly follows it unmarked.
pub(super) struct Followers(Vec<Option<Position>>);

/// Where a marker went.
#[derive(Clone, Copy)]
pub(super) struct Marker {
    statement: usize,
    offset: u64,
    is_end: bool,
}

impl Marker {
    pub fn at(statement: usize, offset: u64) -> Self {
        Self { statement, offset, is_end: false }
    }

    /// The marker that a symbol is, if it is one.
    pub fn named(symbol: &str, offset: u64) -> Option<Self> {
        let end = symbol.strip_prefix(END);
        let statement = end.or(symbol.strip_prefix(MARKER))?.parse().ok()?;
        Some(Self { statement, offset, is_end: end.is_some() })
    }
}

/// The marks of one section, in the order of its bytes. Of those at one offset, the one that has the bytes comes last.
/// With subsections, it need not be the last in the text.
pub(super) fn in_order(mut markers: Vec<Marker>) -> Vec<(u64, usize)> {
    markers.sort_unstable_by_key(|marker| marker.statement);
    let starts = markers.iter().enumerate().filter(|(_, marker)| !marker.is_end);
    let mut marks = Vec::from_iter(starts.map(|(position, marker)| {
        let has_bytes = markers.get(position + 1).is_none_or(|next| next.offset > marker.offset);
        (marker.offset, has_bytes, marker.statement)
    }));
    marks.sort_unstable();
    marks.into_iter().map(|(offset, _, statement)| (offset, statement)).collect()
}

/// What is known of a marked statement's size.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Size {
    /// It has no bytes, or fills a slot.
    Known,
    /// It is one whole instruction.
    Decoded,
    /// That is a jump or a return. Once it is decoded as one, no statement before it can have been miscounted.
    Confirmed,
    /// It is padding, and so may take in more padding.
    Padding,
    Unknown,
}

impl Size {
    fn of(source: &Source, statement: usize) -> Self {
        let (context, text) = (source.contexts[statement], source.text_of(statement));
        match source.emission(statement) {
            _ if context.section != Section::Code || context.narrow => Self::Unknown,
            None => Self::Known,
            Some(Emission::Padding) if text == SLOT_FILL => Self::Known,
            Some(Emission::Padding) => Self::Padding,
            Some(Emission::Data | Emission::Text) => Self::Unknown,
            Some(Emission::Mnemonic) => match past_prefixes(text) {
                ("jmp" | "jmpq" | "ret" | "retq", _) => Self::Confirmed,
                // Without operands it may be a prefix, and some x87 mnemonics stand for two instructions.
                (mnemonic, operands) if operands.is_empty() || mnemonic.starts_with(['f', 'F']) => {
                    Self::Unknown
                }
                _ => Self::Decoded,
            },
        }
    }
}

impl Marked {
    pub fn copy_of(source: &Source) -> Self {
        let (mut text, mut labels) = (String::with_capacity(source.text.len()), Vec::new());
        let mut followers = vec![None; source.statements.len()];
        // The last marked statement, unless the text may have left its section since.
        let mut last: Option<(usize, Size)> = None;
        for (index, (statement, context)) in source.statements.iter().zip(&source.contexts).enumerate() {
            let (word, emits) = (source.words(index).0, source.emission(index).is_some());
            let ends_function = matches!(word, ".size" | ".cfi_endproc");
            let marks = match context.section {
                Section::Code => statement.kind == Kind::Label || ends_function || emits,
                Section::Properties => emits,
                Section::Debug if emits => continue,
                _ => false,
            };
            let directive = if statement.kind == Kind::Directive { word } else { "" };
            if marks {
                let own = Size::of(source, index);
                match (last, statement.kind) {
                    // A compiler's label marks its own place.
                    (_, Kind::Label) if word.starts_with(".L") => labels.push(index),
                    (Some((leader, Size::Known | Size::Confirmed)), _)
                    | (Some((leader, Size::Decoded)), Kind::Instruction) => {
                        followers[leader] = Some(index.into())
                    }
                    (Some((_, Size::Padding)), _) if own == Size::Padding => {}
                    _ => _ = writeln!(text, "{MARKER}{index}:"),
                }
                last = Some((index, own));
            }
            if matches!(directive, ".loc" | ".file") || directive.starts_with(".cfi_") {
                continue;
            }
            let stays = marks || matches!(directive, ".globl" | ".hidden" | ".type" | ".weak");
            if !stays && last.take().is_some() {
                _ = writeln!(text, "{END}{index}:");
            }
            if !matches!(statement.kind, Kind::Inline(_)) {
                text.extend([source.text_of(index), "\n"]);
            }
        }
        if last.is_some() {
            _ = writeln!(text, "{END}{}:", source.statements.len());
        }
        Self { text, followers: Followers(followers), labels }
    }
}

impl Followers {
    /// The marks of a piece, with those of the unmarked statements among them. Fails with a marked statement if the
    /// bytes from there on are not what the statements make.
    pub fn among(&self, source: &Source, piece: &Piece) -> Result<Vec<(u64, usize)>, usize> {
        let mut marks = Vec::new();
        for (position, &(mut offset, first)) in piece.marks.iter().enumerate() {
            let (mut statement, end) = (first, piece.end_of(position));
            marks.push((offset, statement));
            while let Some(next) = self.0[statement].map(Position::get) {
                let is_instruction =
                    |statement: usize| source.statements[statement].kind == Kind::Instruction;
                let mut fits = true;
                if is_instruction(statement) {
                    let code =
                        Decoder::with_ip(64, piece.slice(offset, end), offset, DecoderOptions::NONE).decode();
                    // An instruction that cannot be decoded is reported later, as itself.
                    if code.is_invalid() {
                        break;
                    }
                    offset = code.next_ip();
                    fits = is_instruction(next) || matches!(code.mnemonic(), Mnemonic::Jmp | Mnemonic::Ret);
                } else if source.text_of(statement) == SLOT_FILL {
                    offset = offset.next_multiple_of(SLOT_SIZE);
                }
                if !fits || offset + u64::from(is_instruction(next)) > end {
                    return Err(first);
                }
                statement = next;
                marks.push((offset, statement));
            }
        }
        Ok(marks)
    }
}

#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use proptest::collection::vec;
    use proptest::sample::select;

    use super::*;
    use crate::Assembler;
    use crate::program::Program;

    /// `@` stands for the number of the line.
    #[rustfmt::skip]
    const LINES: &[&str] = &[
        "mov $@, %eax", "mov $@, %eax", "mov $@, %eax", "ret", "jmp f", "leave", "f@:", ".L@:", "9:", ".size f, 1",
        ".p2align 3", ".p2align 4,,10", SLOT_FILL, ".globl f", ".set a@, 1", ".subsection 1", ".text 2", ".text",
        ".previous", ".section .text.other, \"ax\"", ".pushsection .rodata; .byte 1; .popsection",
    ];

    proptest::proptest! {
        #[test]
        fn every_instruction_is_found_at_its_own_statement(lines in vec(select(LINES), 0..30)) {
            let numbered = lines.iter().enumerate().map(|(number, line)| line.replace('@', &number.to_string()) + "\n");
            let text = format!(".text\nf:\n{}", String::from_iter(numbered));
            let source = Source::new(&text, "test.s", false);
            let program = Program::read(&source, &Assembler { program: "as".into(), options: Vec::new() }, &[])?;
            let mut found = Vec::from_iter(program.insts.iter().map(|inst| match inst.code.mnemonic() {
                Mnemonic::Mov => (inst.last(), format!("mov ${}, %eax", inst.code.immediate32())),
                Mnemonic::Jmp => (inst.last(), "jmp f".to_owned()),
                _ => (inst.last(), crate::spelling::mnemonic(&inst.code)),
            }));
            found.sort();
            let written = (0..source.statements.len()).filter(|&at| source.statements[at].kind == Kind::Instruction);
            proptest::prop_assert_eq!(found, Vec::from_iter(written.map(|at| (at, source.text_of(at).to_owned()))));
        }
    }
}
