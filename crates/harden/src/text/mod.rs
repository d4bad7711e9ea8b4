//! Assembly as text: its statements, the state that each is read in, and where each came from.

mod context;
mod control;
mod counters;
mod data;
mod includes;
mod lexer;
mod macros;
mod place;
mod sections;
pub(crate) mod spelling;

use mitigations::compiler::Family;
use typed_index_collections::TiVec;

pub(crate) use context::Context;
pub(crate) use lexer::{Kind, Statement, Token, tokens};
pub(crate) use macros::{check_data_repeats, expand};
pub(crate) use sections::Section;

use crate::compact::{Span, sequence_index_type};

sequence_index_type! {
    /// The index of a statement in [`Source::statements`].
    StatementId
}

/// A list with one value for each statement.
pub(crate) type PerStatement<T> = TiVec<StatementId, T>;

/// A text of assembly, split into statements.
pub(crate) struct Source<'a> {
    pub text: &'a str,
    name: &'a str,
    pub statements: PerStatement<Statement>,
    /// One for each statement.
    pub contexts: PerStatement<Context>,
    /// Where the assembler stops reading.
    pub end: usize,
}

/// `text`, with a line marker that makes the assembler's messages and debug information call it `name`.
pub(crate) fn named(name: &str, text: &str) -> String {
    format!("{}\n{text}", line_marker(name, 1))
}

fn line_marker(name: &str, line: usize) -> String {
    let escaped = name.bytes().map(|byte| {
        if byte.is_ascii_graphic() && !b"\"\\".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("\\{byte:03o}")
        }
    });
    format!("# {line} \"{}\"", String::from_iter(escaped))
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, name: &'a str, intel: bool) -> Self {
        Self::starting_in(text, name, Context { intel: intel.then_some(true), ..Context::default() })
    }

    fn starting_in(text: &'a str, name: &'a str, context: Context) -> Self {
        let mut lexer = lexer::statements(text);
        let (statements, contexts) = context::track(text, &mut lexer, context);
        Self { text, name, statements, contexts, end: lexer.at }
    }

    /// The statements from `start` to the last one.
    pub fn onwards(&self, start: StatementId) -> Span<StatementId> {
        start.until(self.statements.next_key())
    }

    /// The text of a statement.
    pub fn text_of(&self, statement: StatementId) -> &'a str {
        self.statements[statement].text(self.text)
    }

    /// A statement's first word and the rest; for a label, its name.
    pub fn words(&self, statement: StatementId) -> (&'a str, &'a str) {
        self.statements[statement].words(self.text)
    }

    /// The comment at the end of a statement's line, such as Clang's `# 8-byte Reload`. It is empty if there is none.
    pub fn remark(&self, statement: StatementId) -> &'a str {
        let rest = self.text[self.statements[statement].end..].trim_start_matches([' ', '\t']);
        if rest.starts_with('#') { rest.lines().next().unwrap_or_default().trim_end() } else { "" }
    }

    /// A `.loc` for the source line of a statement, if debug information gives it one.
    pub fn line_directive(&self, statement: StatementId) -> Option<String> {
        let place = self.words(self.contexts[statement].line?).1.split_whitespace();
        let numbers = place.take_while(|word| word.bytes().all(|byte| byte.is_ascii_digit()));
        Some(numbers.fold(".loc".to_owned(), |directive, number| directive + " " + number))
    }

    /// Whether a statement is the directive `name`.
    pub fn is(&self, statement: StatementId, name: &str) -> bool {
        self.statements[statement].kind == Kind::Directive
            && self.words(statement).0.eq_ignore_ascii_case(name)
    }

    /// Whether a `.cfi_startproc` comes directly before `statement`, with no bytes between them.
    pub fn starts_unwind_entry(&self, statement: StatementId) -> bool {
        let mut lead = statement.earlier().rev().take_while(|&earlier| self.emission(earlier).is_none());
        lead.any(|earlier| self.is(earlier, ".cfi_startproc"))
    }

    /// Whether a statement enters a section or a subsection.
    pub fn changes_section(&self, statement: StatementId) -> bool {
        sections::DIRECTIVES.iter().any(|name| self.is(statement, name))
    }

    /// Whether the text has macros, repeats, conditionals or includes that must be expanded.
    pub fn has_macros(&self) -> bool {
        self.statements.iter().any(|statement| {
            statement.kind == Kind::Directive && control::is_control(statement.words(self.text).0)
        })
    }

    /// Whether anything may be assembled into an executable section.
    pub fn has_code(&self) -> bool {
        self.statements.keys().any(|statement| {
            self.contexts[statement].section == Section::Code && self.emission(statement).is_some()
        })
    }

    /// The compiler that wrote it, if one did. Then all but its inline assembly keeps to a calling convention.
    pub fn compiler(&self) -> Option<Family> {
        self.statements.keys().find_map(|statement| {
            match (self.statements[statement].kind, self.words(statement)) {
                (Kind::Label, (name, _)) if name.starts_with(".LFB") => Some(Family::Gcc),
                (Kind::Label, (name, _)) if name.starts_with(".Lfunc_end") => Some(Family::Clang),
                (Kind::Directive, (".ident", who)) if who.contains("GCC:") => Some(Family::Gcc),
                (Kind::Directive, (".ident", who)) if who.contains("clang version") => Some(Family::Clang),
                _ => None,
            }
        })
    }

    /// What a statement puts into its section. A directive counts as data unless it is known to emit nothing.
    pub fn emission(&self, statement: StatementId) -> Option<Emission> {
        let word = match self.statements[statement].kind {
            Kind::Instruction => return Some(Emission::Mnemonic),
            Kind::Directive => self.words(statement).0.to_ascii_lowercase(),
            Kind::Label | Kind::Assignment | Kind::Inline(_) => return None,
        };
        match word.as_str() {
            ".align" | ".balign" | ".balignl" | ".balignw" | ".p2align" | ".p2alignl" | ".p2alignw"
            | ".org" | ".nop" | ".nops" => Some(Emission::Padding),
            ".ascii" | ".asciz" | ".string" | ".string8" | ".string16" | ".string32" => Some(Emission::Text),
            word if word.starts_with(".cfi_") || SILENT.contains(&word) => None,
            _ => Some(Emission::Data),
        }
    }
}

/// The kind of bytes that a statement stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Emission {
    Mnemonic,
    /// Numbers, which may spell instructions.
    Data,
    /// A string.
    Text,
    Padding,
}

#[rustfmt::skip]
const SILENT: &[&str] = &[
    ".loc", ".file", ".text", ".data", ".bss", ".section", ".pushsection", ".popsection", ".previous", ".subsection",
    ".globl", ".global", ".local", ".weak", ".weakref", ".hidden", ".internal", ".protected", ".extern", ".type", ".size",
    ".set", ".equ", ".equiv", ".eqv", ".comm", ".lcomm", ".largecomm", ".symver", ".ident", ".reloc", ".arch",
    ".intel_syntax", ".att_syntax", ".code16", ".code16gcc", ".code32", ".code64", ".addrsig", ".addrsig_sym", ".linefile",
    ".sect", ".struct", ".offset",
];
