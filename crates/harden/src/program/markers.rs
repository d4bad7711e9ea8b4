//! The copy of a text that the probe assembles, with as few markers as will show where each statement went.
//!
//! Symbols and debug information are most of the assembler's work, and the part that grows faster than the text. So
//! the information is left out, since it moves no instruction, and so is a marker whose place follows from the
//! statement before.

use std::fmt::Write;
use std::iter::successors;

use iced_x86::{Decoder, DecoderOptions};

use super::past_prefixes;
use super::probe::Piece;
use super::slots::{FILLER, SLOT_FILL, SLOT_SIZE};
use crate::compact::Position;
use crate::text::{Kind, Section, Source};

const MARKER: &str = ".Lspectax.at";

pub(super) struct Marked {
    pub text: String,
    pub followers: Followers,
    /// The statements of the labels that stand for their own markers.
    pub labels: Vec<usize>,
}

/// For each statement, the one that directly follows it unmarked.
pub(super) struct Followers(Vec<Option<Position>>);

/// The statement that a symbol marks, if it is a marker.
pub(super) fn statement_of(symbol: &str) -> Option<usize> {
    symbol.strip_prefix(MARKER)?.parse().ok()
}

impl Marked {
    pub fn copy_of(source: &Source) -> Self {
        let (mut text, mut labels) = (String::with_capacity(source.text.len()), Vec::new());
        let mut followers = vec![None; source.statements.len()];
        // The last statement, if it is a label, a slot's fill, or certain to be one whole instruction.
        let mut measurable: Option<usize> = None;
        for (index, (statement, context)) in source.statements.iter().zip(&source.contexts).enumerate() {
            let word = source.words(index).0;
            let emits = || source.emission(index).is_some();
            let ends_function = matches!(word, ".size" | ".cfi_endproc");
            let marks = match context.section {
                Section::Code => statement.kind == Kind::Label || ends_function || emits(),
                Section::Properties => emits(),
                Section::Debug if emits() => continue,
                _ => false,
            };
            let describes = statement.kind == Kind::Directive
                && (matches!(word, ".loc" | ".file") || word.starts_with(".cfi_"));
            if describes && !marks {
                continue;
            }
            let is = |kind: Kind| statement.kind == kind && context.section == Section::Code;
            let instruction = is(Kind::Instruction) && !context.narrow;
            let fill = is(Kind::Directive) && source.text_of(index) == SLOT_FILL;
            match measurable.take().filter(|_| instruction || fill) {
                Some(leader) => followers[leader] = Some(index.into()),
                // A compiler's label marks its own place.
                None if is(Kind::Label) && word.starts_with(".L") => labels.push(index),
                None if marks => _ = writeln!(text, "{MARKER}{index}:"),
                None => {}
            }
            let is_measurable = is(Kind::Label) || fill || instruction && is_whole(source.text_of(index));
            measurable = is_measurable.then_some(index);
            if !describes && !matches!(statement.kind, Kind::Inline(_)) {
                text.extend([source.text_of(index), "\n"]);
            }
        }
        Self { text, followers: Followers(followers), labels }
    }
}

/// Without operands it may be a prefix, and some x87 mnemonics stand for two instructions.
fn is_whole(instruction: &str) -> bool {
    let (mnemonic, operands) = past_prefixes(instruction);
    !operands.is_empty() && !mnemonic.starts_with(['f', 'F'])
}

impl Followers {
    /// The marks of a piece, with those of the unmarked statements among them. Fails with a marked statement if the
    /// bytes from there on are not what the statements make.
    pub fn among(&self, source: &Source, piece: &Piece) -> Result<Vec<(u64, usize)>, usize> {
        let mut marks = Vec::new();
        for (position, &(mut offset, first)) in piece.marks.iter().enumerate() {
            let end = piece.end_of(position);
            for statement in successors(Some(first), |&statement| self.0[statement].map(Position::get)) {
                marks.push((offset, statement));
                let (rest, next) = (piece.slice(offset, end), self.0[statement]);
                if source.text_of(statement) == SLOT_FILL {
                    let start = offset;
                    offset = start.next_multiple_of(SLOT_SIZE);
                    if offset > end || piece.slice(start, offset).iter().any(|&byte| byte != FILLER) {
                        return Err(first);
                    }
                } else if let Some(next) =
                    next.filter(|_| source.statements[statement].kind == Kind::Instruction)
                {
                    let code = Decoder::with_ip(64, rest, offset, DecoderOptions::NONE).decode();
                    // An instruction that cannot be decoded is reported later, as itself.
                    if code.is_invalid() {
                        break;
                    }
                    offset = code.next_ip();
                    if offset == end && source.statements[next.get()].kind == Kind::Instruction {
                        return Err(first);
                    }
                }
            }
        }
        Ok(marks)
    }
}
