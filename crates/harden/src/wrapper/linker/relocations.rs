//! Puts the relocation of `call-depth`'s counter ahead of any that makes the loader run an ifunc's resolver.
//!
//! A hardened resolver counts its call like any function. If the counter's offset were still zero then, it would shift the
//! first word of the thread's control block instead. The gold linker writes the relocations in that order.

use std::fs;
use std::path::Path;

use object::elf::{R_X86_64_RELATIVE, R_X86_64_TPOFF64, Rela64};
use object::{Endianness, Object, ObjectSection, pod};

use crate::Error;
use crate::wrapper::failed;

/// Reorders the dynamic relocations of the linked file at `path`, if any thread-local offset could come too late.
pub(in crate::wrapper) fn put_thread_offsets_first(path: &Path) -> Result<(), Error> {
    let mut bytes = fs::read(path).map_err(failed(format!("read {}", path.display())))?;
    if reorder(&mut bytes).is_some() {
        fs::write(path, bytes).map_err(failed(format!("write {}", path.display())))?;
    }
    Ok(())
}

/// Returns `None` if nothing has changed.
fn reorder(linked: &mut [u8]) -> Option<()> {
    let (start, size) = object::File::parse(&*linked).ok()?.section_by_name(".rela.dyn")?.file_range()?;
    let bytes = linked.get_mut(usize::try_from(start).ok()?..)?.get_mut(..usize::try_from(size).ok()?)?;
    let relocations = pod::slice_from_all_bytes_mut::<Rela64<Endianness>>(bytes).ok()?;
    // The relative ones stay in front, since `DT_RELACOUNT` promises that.
    let rank = |relocation: &Rela64<Endianness>| match relocation.r_type(Endianness::Little, false) {
        R_X86_64_RELATIVE => 0,
        R_X86_64_TPOFF64 => 1,
        _ => 2,
    };
    (!relocations.is_sorted_by_key(rank)).then(|| relocations.sort_by_key(rank))
}
