//! Sums of labels and a number, such as `.Lcase - .Ltable + 4`, which is all that an assembler can keep right as code moves.

use std::collections::BTreeMap;

use crate::program::Address;
use crate::text::{StatementId, Token};

/// What a name in an expression stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Term<'a> {
    /// A place in an executable section.
    Code(Address),
    /// A label of data, by the statement that defines it.
    Data(StatementId),
    /// A symbol of another file, or one that was assigned a value.
    Symbol(&'a str),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Linear<'a> {
    /// How often each term is added. None has the count zero.
    counts: BTreeMap<Term<'a>, i64>,
    constant: i64,
    /// Whether an unknown amount is added too. The counts then only show which terms took part.
    is_unknown: bool,
}

impl<'a> Linear<'a> {
    pub fn number(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub fn term(term: Term<'a>) -> Self {
        Self { counts: BTreeMap::from([(term, 1)]), ..Self::default() }
    }

    /// An unknown value that was computed from `parts`.
    pub fn unknown<'b>(parts: impl IntoIterator<Item = &'b Self>) -> Self
    where
        'a: 'b,
    {
        let terms = parts.into_iter().flat_map(Self::terms);
        Self { counts: terms.map(|term| (term, 1)).collect(), constant: 0, is_unknown: true }
    }

    /// The value of an expression. `meaning` gives the term of each name, or `None` for a register or a keyword.
    pub fn parse(tokens: &[Token<'a>], meaning: impl Fn(Token<'a>) -> Option<Term<'a>>) -> Self {
        let (mut sum, mut sign, mut outer_signs, mut is_linear) = (Self::default(), 1, vec![1], true);
        for &token in tokens {
            let effective = sign * outer_signs.last().unwrap_or(&1);
            match token {
                Token::Other(b'-') => sign = -sign,
                Token::Other(b'+' | b'$' | b'[' | b']') => {}
                Token::Other(b'(') => outer_signs.push(effective),
                Token::Other(b')') => _ = outer_signs.pop(),
                Token::Other(_) => is_linear = false,
                Token::Number(number) => sum = sum.plus(&Self::number(number), effective),
                name => {
                    sum = meaning(name).into_iter().fold(sum, |sum, it| sum.plus(&Self::term(it), effective))
                }
            }
            sign = if token == Token::Other(b'-') { sign } else { 1 };
        }
        if is_linear { sum } else { Self::unknown([&sum]) }
    }

    /// This plus `other` times `sign`.
    pub fn plus(&self, other: &Self, sign: i64) -> Self {
        if self.is_unknown || other.is_unknown {
            return Self::unknown([self, other]);
        }
        let mut counts = self.counts.clone();
        other.counts.iter().for_each(|(&term, count)| *counts.entry(term).or_default() += sign * count);
        counts.retain(|_, count| *count != 0);
        Self {
            counts,
            constant: self.constant.wrapping_add(other.constant.wrapping_mul(sign)),
            is_unknown: false,
        }
    }

    pub fn terms(&self) -> impl Iterator<Item = Term<'a>> + '_ {
        self.counts.keys().copied()
    }

    /// Whether it is just one label, or names no code at all. Either way, no change to the size of code can break it.
    pub fn is_safe(&self) -> bool {
        let is_label = !self.is_unknown && self.constant == 0 && self.counts.values().eq([&1]);
        is_label || !self.terms().any(|term| matches!(term, Term::Code(_)))
    }
}
