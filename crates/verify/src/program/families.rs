//! Which functions are parts of one another, so that an indirect jump in one may lead into the others.

use super::code::Code;
use super::functions::Functions;
use super::instruction::{Decoded, Flow};
use crate::idioms::{Idioms, Role};

/// Disjoint sets of functions.
pub(super) struct Families(Vec<usize>);

impl Families {
    /// Joins each function with those that it jumps into the midst of, and with what may be its parts.
    pub fn of(code: &Code, functions: &Functions, idioms: &Idioms) -> Self {
        let mut families = Self((0..functions.0.len()).collect());
        for index in
            code.transfers().filter(|&index| matches!(code[index].flow(), Flow::Jump | Flow::Conditional))
        {
            let Some(target) = code.target(index).filter(|&target| !idioms.has(target, Role::THUNK)) else {
                continue;
            };
            let (Some(from), Some(to)) = (functions.holding(index), functions.holding(target)) else {
                continue;
            };
            // Without a symbol, a plain jump to a function's start is far more often a tail call.
            let function = &functions.0[to];
            let enters_part =
                function.may_be_part() && (function.cold || code[index].flow() == Flow::Conditional);
            if function.start != target || enters_part {
                families.join(from, to);
            }
        }
        families
    }

    pub fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    pub fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.root(one), self.root(other));
        self.0[one.max(other)] = one.min(other);
    }
}
