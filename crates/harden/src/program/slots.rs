//! How the slots of a table of jumps are written, and so how they are known again.
//!
//! One label counts them all. With a label for each, the assembler's table of symbols would be twice the size.

use super::OWN_LABEL;

/// In the name of one of the hardener's labels, it comes before the number of slots that start there.
pub(crate) const SLOTS_MARK: &str = ".slots";
/// The bytes from one slot to the next. The last stays empty, so that no jump ends where assemblers would pad it.
pub(crate) const SLOT_SIZE: u64 = 16;
/// The statement that fills the rest of a slot.
pub(crate) const SLOT_FILL: &str = ".balign 16, 0xcc";

/// The number of slots that a label starts, if it starts any.
pub(super) fn counted_by(label: &str) -> Option<u64> {
    label.strip_prefix(OWN_LABEL)?.split_once(SLOTS_MARK)?.1.parse().ok()
}
