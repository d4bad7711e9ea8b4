//! The steps that turn a text into instructions: assemble a marked copy (`probe`), find how labels are used
//! (`references`), decode the bytes (`decode`), and join branches to their targets (`link`).

pub(super) mod decode;
pub(super) mod elf;
mod followers;
pub(super) mod link;
mod markers;
pub(super) mod probe;
pub(super) mod records;
pub(super) mod references;
pub(super) mod sizes;
pub(super) mod units;
