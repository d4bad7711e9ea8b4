//! Findings and their steps, each as one line of text. Symbols are demangled, except in the alternate form, `{:#}`.

use std::fmt;

use crate::report::demangle::demangled;
use crate::report::{Cause, Finding, Step};

impl fmt::Display for Finding {
    /// Writes exactly one line. Line breaks in names are escaped.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(member) = &self.member {
            write!(f, "{}: ", Escaped(member))?;
        }
        Symbol(&self.symbol).fmt(f)?;
        write!(f, "+{:#x}: {}: ", self.offset, self.rule)?;
        Instruction(&self.instruction).fmt(f)?;
        match &self.source {
            Some(source) => write!(f, " ({}:{})", Escaped(&source.file), source.line),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.cause {
            Cause::Load => "loaded at",
            Cause::Computation => "passed on at",
            Cause::OpenEntry => "open entry at",
            Cause::UnknownEntry => "unknown way in at",
            Cause::Prediction => "guessed at",
            Cause::IndirectLabel => "reached indirectly at",
            Cause::UnknownCallee => "unknown code called at",
            Cause::Result => "result of unknown code read at",
            Cause::StackChange => "stack moved at",
        };
        write!(f, "{what} ")?;
        Symbol(&self.symbol).fmt(f)?;
        write!(f, "+{:#x}: ", self.offset)?;
        Instruction(&self.instruction).fmt(f)
    }
}

/// Shows a symbol with its control characters spelled out. It is demangled, except in the alternate form.
pub struct Symbol<'a>(pub &'a str);

impl fmt::Display for Symbol<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = Some(self.0).filter(|_| !f.alternate()).and_then(demangled);
        Escaped(name.as_deref().unwrap_or(self.0)).fmt(f)
    }
}

/// Shows an instruction, which is already escaped, with the symbols in it demangled.
pub(super) struct Instruction<'a>(pub &'a str);

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ends_word = |it: char| !it.is_ascii_alphanumeric() && !"_.$".contains(it);
        for piece in self.0.split_inclusive(ends_word) {
            // `$` marks an immediate, and also occurs inside Rust's symbols.
            let symbol = piece.trim_start_matches('$').trim_end_matches(ends_word);
            match (demangled(symbol).filter(|_| !f.alternate()), piece.split_once(symbol)) {
                (Some(name), Some((before, after))) => write!(f, "{before}{}{after}", Escaped(&name))?,
                _ => f.write_str(piece)?,
            }
        }
        Ok(())
    }
}

/// Shows a name with its control characters spelled out.
pub(crate) struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
            f.write_str(self.0)
        } else {
            self.0.escape_debug().fmt(f)
        }
    }
}
