//! How the slots of a table of jumps are written, and so how they are known again.

use super::OWN_LABEL;

/// One of the hardener's labels has this in its name if it starts a slot. Only a computed jump leads there.
pub(crate) const SLOT_MARK: &str = ".slot";
/// The bytes from one such label to the next. The last stays empty, so that no jump ends where assemblers would pad it.
pub(crate) const SLOT_SIZE: u64 = 16;
/// The statement that fills the rest of a slot,
pub(crate) const SLOT_FILL: &str = ".balign 16, 0xcc";
/// and the byte that it does so with.
pub(super) const FILLER: u8 = 0xcc;

pub(super) fn starts_slot(label: &str) -> bool {
    label.starts_with(OWN_LABEL) && label.contains(SLOT_MARK)
}
