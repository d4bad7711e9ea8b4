//! Pins: ranges of code that must keep their size, because something in the program relies on it.

use std::fmt;

use super::Address;
use crate::text::StatementId;

/// A stretch of code whose size or bytes something relies on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pin {
    pub from: Address,
    pub to: u64,
    /// By how many bytes it may grow all the same.
    pub slack: u64,
    /// The statement that a refusal points at.
    pub statement: StatementId,
    pub reliance: Reliance,
}

/// The way in which the statement of a [`Pin`] relies on the pinned code. Its `Display` text is the reason in a
/// refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reliance {
    Distance,
    Arithmetic,
    /// Arithmetic by an amount that the code does not show, so the places that it leads to cannot be listed.
    UnknownAmount,
    Slot,
    NumericSize,
    Unreached,
    Stubs,
    ReadAsData,
    DeclaredData,
    Template,
    ReturnAddress,
    NumbersAfterCall,
    ListedFault,
    ListedReturn,
    Branch,
    Alignment,
}

impl Pin {
    /// A stretch that may not change at all.
    pub fn fixed(from: Address, to: u64, statement: StatementId, reliance: Reliance) -> Self {
        Self { from, to, slack: 0, statement, reliance }
    }
}

impl fmt::Display for Reliance {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Distance => {
                "it assumes the size of code that hardening makes longer; give each place a label, and keep \
                 distances in `.long`"
            }
            Self::Arithmetic | Self::UnknownAmount => {
                "arithmetic on this address assumes the size of code that hardening makes longer; give each place \
                 a label, and keep their addresses in a table"
            }
            Self::Slot => "it assumes the size of the code in its slot, which hardening makes longer",
            Self::NumericSize => {
                "it gives the size of code as a number, and hardening makes that code longer; write `. - name`"
            }
            Self::Unreached => {
                "nothing in this file leads here, so it may be reached by its distance from a label, which \
                 hardening changes; delete it if it is dead, or else keep its address in a table"
            }
            Self::Stubs => {
                "it is one of a table of stubs at a fixed stride, which hardening changes; keep their addresses \
                 in a table"
            }
            Self::ReadAsData => "code that hardening changes is read or copied as data through this address",
            Self::DeclaredData => "it declares instructions to be data, and hardening would change them",
            Self::Template => {
                "it marks the end of code that may be copied or measured, and hardening changes that code"
            }
            Self::ReturnAddress => {
                "the code that it calls reads through its return address or adds to it, and hardening changes \
                 the code around that address"
            }
            Self::NumbersAfterCall => {
                "these numbers follow a call, so they may be code or data for the function that it calls; write \
                 instructions as mnemonics"
            }
            Self::ListedFault => {
                "this may be the address of a fault or the target of a jump, and new code cannot go on both sides of it; \
                 keep a table of faults in a section of its own, with local labels that nothing else uses, and a jump \
                 table in .rodata, named by the function that uses it"
            }
            Self::ListedReturn => "it may list a return address, and hardening must put code directly after that call",
            Self::Branch => "it must keep its bytes, but hardening lengthens the code that it branches over",
            Self::Alignment => {
                "it pads code that must keep its size, and hardening moves that code; align the code's start too"
            }
        })
    }
}
