//! Reads relative pointers: 32-bit offsets that are added to their own address, or to that of their table.

use iced_x86::{Instruction, Register};
use itertools::Itertools;

use crate::image::Image;
use crate::program::targets::context::Context;

/// Where the offset at `site` leads, if it is added to `base`.
fn target(image: &Image, base: u64, site: u64) -> Option<u64> {
    let offset = i32::from_le_bytes(*image.bytes_from(site).first_chunk()?);
    Some(base.wrapping_add_signed(offset.into()))
}

/// The places at which a table that starts at `start` may have entries: up to where any other object may start.
fn sites(context: &Context, start: u64) -> impl Iterator<Item = u64> + Clone + use<> {
    let Context { image, objects, .. } = context;
    let next = objects.get(objects.partition_point(|&object| object <= start)).copied().unwrap_or(u64::MAX);
    (start..next.min(start.saturating_add(image.bytes_from(start).len() as u64))).step_by(4)
}

/// Where `base` plus the offset that `load` reads through it may lead. With an index, that is each entry up to the first that
/// leads to no instruction.
pub(super) fn targets(context: &Context, base: u64, load: &Instruction) -> Vec<u64> {
    let Context { image, code, .. } = context;
    let first = base.wrapping_add(load.memory_displacement64());
    if load.memory_index() == Register::None {
        return Vec::from_iter(target(image, base, first));
    }
    sites(context, first)
        .map_while(|site| target(image, base, site).filter(|&to| code.at(to).is_some()))
        .collect()
}

/// The functions that a relative pointer anywhere in the file's data may lead to.
pub(super) fn functions(context: &Context) -> Vec<u64> {
    let Context { image, code, functions, objects, .. } = context;
    let is_function = |&address: &u64| {
        let function = code.at(address).and_then(|index| functions.starting_at(index));
        function.is_some_and(|function| function.is_declared())
    };
    let is_label = |address: u64| image.is_executable(address) && !is_function(&address);
    let mut found = Vec::new();
    for &start in objects.iter().dedup() {
        let is_data = image.section_at(start).is_some_and(|it| !it.executable && !it.is_descriptive());
        // A table of labels, such as that of a `switch`, leads to functions only by chance.
        if !is_data || target(image, start, start).is_some_and(is_label) {
            continue;
        }
        let sites = sites(context, start);
        found.extend(sites.clone().filter_map(|site| target(image, site, site)).filter(is_function));
        found.extend(sites.map_while(|site| target(image, start, site).filter(is_function)));
    }
    found
}
