//! The inputs and the results of the analysis of branch targets.

use std::collections::{BTreeMap, HashMap};

use typed_index_collections::TiVec;

use crate::decode::{Code, InstructionIndex, PerInstruction};
use crate::idioms::Idioms;
use crate::image::Image;
use crate::index::index_type;
use crate::program::boundary::Boundary;
use crate::program::functions::{FunctionIndex, Functions, PerFunction};

/// The state of the stack at an indirect jump.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Frame {
    /// The function's frame is still there, so this is no tail call.
    Held,
    /// The frame may be gone.
    Released,
    /// The stack pointer was replaced, as by a non-local `goto`.
    Switched,
}

#[derive(Clone, Copy)]
pub(crate) struct Jump {
    /// Whether its target is proved to be a label of the same function.
    pub stays: bool,
    pub frame: Frame,
    /// Whether an address of code was pushed last, so that the jump may stand for a call.
    pub follows_pushed_label: bool,
    /// The labels that it may reach. Without a list, they are all those of its family.
    pub labels: Option<LabelList>,
}

index_type! {
    /// The position of a list in [`Targets::lists`].
    pub(crate) LabelList
}

#[derive(Default)]
pub(crate) struct Targets {
    /// Each indirect jump. A jump through a retpoline is listed at the instruction that enters the retpoline.
    pub jumps: HashMap<InstructionIndex, Jump>,
    /// The sets of labels among which jumps choose.
    pub lists: TiVec<LabelList, Vec<InstructionIndex>>,
    /// The addresses of branches whose targets could not be listed, and of the additions and stores of such targets.
    pub unfollowed: Vec<u64>,
    /// The addresses of indirect branches whose target may be code that is kept as data, or lies inside an instruction.
    pub strays: Vec<u64>,
    /// The addresses of returns that do not go to the instruction after the call.
    pub changed_returns: Vec<u64>,
    /// Places in its own function that a jump table leads to, but that were not taken for code.
    pub missed_labels: Vec<u64>,
}

/// What the analysis starts from.
pub(crate) struct Context<'a> {
    pub image: &'a Image<'a>,
    pub boundary: &'a Boundary,
    pub code: &'a Code,
    pub functions: &'a Functions,
    pub idioms: &'a Idioms,
    /// The family of each function. A function and its parts have the same one.
    pub families: &'a PerFunction<FunctionIndex>,
    /// For each instruction, whether a call enters a function there.
    pub is_called: &'a PerInstruction<bool>,
    /// The addresses at which a table or any other object may start, in order.
    pub objects: &'a [u64],
    /// The fixed addresses that are loaded into vector registers or as poison, in order. No instruction takes such a
    /// constant's address.
    pub loaded_constants: &'a [u64],
    /// The places at which an unwinder enters, in order.
    pub landing_pads: &'a [InstructionIndex],
}

/// How a label was discovered before this analysis.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Evidence {
    /// It is an entry of the table at this address, which holds 32-bit offsets from its own start.
    RelativeTable(u64),
    AbsoluteTable,
    /// It is a slot in a table of jumps.
    Slot,
    /// Its address is taken on its own, outside any table.
    Pointer,
}

/// Where the result of an addition may become the target of a branch.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// At a branch in the same family.
    OwnBranch,
    OtherFunction,
    /// Anywhere, since it is stored in memory that is not followed.
    Memory,
}

/// A function with its parts.
#[derive(Default)]
pub(super) struct Family {
    pub functions: Vec<FunctionIndex>,
    /// Where calls enter it.
    pub entries: Vec<InstructionIndex>,
    pub jumps: bool,
    pub labels: Vec<InstructionIndex>,
    /// The labels whose address the program may hold as a pointer.
    pub pointed: Vec<InstructionIndex>,
    pub has_relative_tables: bool,
    /// Whether the address of a label is taken. If so, a sum of unknown values may be that label plus an offset.
    pub has_bases: bool,
    /// The additions whose result may become the target of a branch.
    pub sums: BTreeMap<InstructionIndex, Reach>,
}
