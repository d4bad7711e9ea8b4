//! Finds the file and line that a statement came from.

use super::{Kind, Section, Source, StatementId, Token, tokens};
use crate::{Error, Obstacle, Refusal};

/// Walks forward through a text, following the preprocessor's line markers.
pub(super) struct Lines<'a> {
    text: &'a str,
    name: &'a str,
    at: usize,
    /// The file name, and below it the line numbers, of the line that starts at `at`.
    file: &'a str,
    line: usize,
    physical: usize,
}

impl<'a> Lines<'a> {
    pub fn new(source: &Source<'a>) -> Self {
        Self { text: source.text, name: source.name, at: 0, file: source.name, line: 1, physical: 1 }
    }

    /// The file and line of the byte `offset`, which is no earlier than the last one asked for.
    pub fn of(&mut self, offset: usize) -> (&'a str, usize) {
        while let Some(length) = self.text[self.at..offset].find('\n') {
            let line = &self.text[self.at..self.at + length];
            (self.at, self.line, self.physical) = (self.at + length + 1, self.line + 1, self.physical + 1);
            let mut marker =
                tokens(line.strip_prefix("# ").filter(|rest| rest.contains('"')).unwrap_or_default());
            if let (Some(Token::Number(number)), Some(Token::Name(file))) = (marker.next(), marker.next()) {
                // After inline assembly, GCC returns to its own file with an empty name.
                (self.file, self.line) = if file.is_empty() {
                    (self.name, self.physical)
                } else {
                    (file, usize::try_from(number).unwrap_or(0))
                };
            }
        }
        (self.file, self.line)
    }
}

impl Source<'_> {
    /// The error for a statement that keeps its whole file from being hardened.
    pub fn refuse(&self, statement: StatementId, reason: impl Into<String>) -> Error {
        let (obstacles, source) = (vec![self.obstacle(statement, reason)], self.file_name().to_owned());
        Error::Refused(Box::new(Refusal { obstacles, more: 0, functions: Vec::new(), source }))
    }

    /// What messages call the text.
    pub fn file_name(&self) -> &str {
        self.name
    }

    /// A statement and its place, for a message.
    pub fn obstacle(&self, statement: StatementId, reason: impl Into<String>) -> Obstacle {
        let (file, line) = Lines::new(self).of(self.statements[statement].start);
        let own = format!("{file}:{line}");
        let compiled = file == self.name && self.compiler().is_some();
        let mut place = compiled.then(|| self.compiled_from(statement, line)).flatten().unwrap_or(own);
        let is_in_code = self.contexts[statement].section == Section::Code && !self.is(statement, ".size");
        let named = |&earlier: &StatementId| {
            self.statements[earlier].kind == Kind::Label
                && self.contexts[earlier].section == Section::Code
                && !self.words(earlier).0.starts_with(|c: char| c == '.' || c.is_ascii_digit())
        };
        if let Some(function) = statement.earlier().rev().find(named).filter(|_| is_in_code) {
            place += &format!(" (in {})", self.words(function).0);
        }
        Obstacle {
            place,
            statement: self.text_of(statement).split_whitespace().collect::<Vec<_>>().join(" "),
            reason: reason.into(),
        }
    }

    /// The compiler's source file, with its line where there is debug information.
    fn compiled_from(&self, statement: StatementId, assembly_line: usize) -> Option<String> {
        let operands = |directive: &'static str, end: StatementId| {
            end.earlier()
                .filter(move |&at| self.is(at, directive))
                .map(|at| Vec::from_iter(tokens(self.words(at).1)))
        };
        if let Some([number, Token::Number(line), ..]) = operands(".loc", statement).next_back().as_deref() {
            let file =
                operands(".file", self.statements.next_key()).find(|file| file.first() == Some(number))?;
            // A folder may come before the name, and a checksum after it.
            let Token::Name(name) =
                file.iter().rev().find(|token| matches!(token, Token::Name(name) if *name != "md5"))?
            else {
                return None;
            };
            return Some(format!("{name}:{line}"));
        }
        let Token::Name(name) = *operands(".file", statement).next()?.first()? else { return None };
        Some(format!("{name}, line {assembly_line} of its assembly"))
    }
}
