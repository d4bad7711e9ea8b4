//! Reads relative pointers: 32-bit offsets that are added to their own address, or to that of their table.

use std::collections::BTreeSet;

use foldhash::HashSet;
use itertools::Itertools;

use super::graph::Graph;
use crate::program::targets::context::Context;

/// How code reads a relative pointer, given the address that it adds the offset to.
#[derive(Clone, Copy)]
pub(super) struct Read {
    /// The distance from that address to the offset, or to the first of a table.
    pub displacement: u64,
    pub has_index: bool,
    /// A constant that is added too, as when an offset counts from its own end.
    pub bias: u64,
}

/// What to look for in the data.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Form {
    /// See [`Read::bias`].
    pub bias: u64,
    /// Whether an offset may lie at any byte of a record.
    pub is_packed: bool,
}

/// The address and the value of each offset from `start` to where any other object may begin. Zero stands for no pointer.
fn offsets<'a>(
    context: &'a Context,
    start: u64,
    step: usize,
) -> impl Iterator<Item = (u64, i64)> + Clone + use<'a> {
    let Context { image, objects, .. } = context;
    let next = objects.get(objects.partition_point(|&object| object <= start)).copied().unwrap_or(u64::MAX);
    let words = image
        .bytes_from(start)
        .windows(4)
        .filter_map(|bytes| Some(i32::from_le_bytes(*bytes.first_chunk()?)));
    // In an object, only a relocation can lead from data to code.
    let needs_relocation = image.relocatable && !image.is_executable(start);
    let may_point = move |&(site, offset): &(u64, i64)| {
        offset != 0 && (!needs_relocation || image.is_relocated(site..site + 1))
    };
    (start..next).zip(words.map(i64::from)).step_by(step).filter(may_point)
}

/// Where `read` may lead from `base`. With an index, that is each entry up to the first that leads to no instruction.
pub(super) fn targets(context: &Context, base: u64, read: Read) -> Vec<u64> {
    let first = base.wrapping_add(read.displacement);
    let entries = offsets(context, first, 4).take_while(|&(site, _)| read.has_index || site == first);
    let targets = entries.map(|(_, offset)| base.wrapping_add(read.bias).wrapping_add_signed(offset));
    targets.take_while(|&to| !read.has_index || context.code.at(to).is_some()).collect()
}

/// The functions that a relative pointer anywhere in the file's data may lead to, in any of `forms`.
pub(super) fn functions(graph: &Graph, forms: &BTreeSet<Form>) -> Vec<u64> {
    let context @ Context { image, code, functions, objects, .. } = graph.context;
    let function_at = |address: u64| functions.starting_at(code.at(address)?);
    let switches = HashSet::from_iter(graph.dispatches.keys().filter_map(|&(_, table)| table));
    let is_data = |start| image.section_at(start).is_some_and(|it| !it.executable && !it.is_descriptive());
    let mut found = Vec::new();
    for &start in objects.iter().dedup().filter(|&&start| is_data(start) && !switches.contains(&start)) {
        for &Form { bias, is_packed } in forms {
            let target = |base: u64, offset| base.wrapping_add(bias).wrapping_add_signed(offset);
            let from_start = offsets(context, start, 4).map(|(_, offset)| target(start, offset));
            found.extend(from_start.take_while(|&to| function_at(to).is_some()));
            let from_site = offsets(context, start, if is_packed { 1 } else { 4 })
                .map(|(site, offset)| target(site, offset));
            found.extend(from_site.filter(|&to| function_at(to).is_some()));
        }
    }
    // Other code is open already, and is more likely where a table of faults goes on.
    found.retain(|&to| function_at(to).is_some_and(|function| function.is_declared() || function.called));
    found
}
