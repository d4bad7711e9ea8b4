//! Tells code from data in the executable sections.
//!
//! `descent` follows control flow from the known entry points. `gaps` then tries to decode the bytes that were not
//! reached, and `data` decides whether what still remains is data or a finding. In kernel code, `sweep` takes the
//! place of `gaps`. All record their results in a [`Map`].

pub(super) mod data;
mod descent;
pub(super) mod gaps;
mod map;
mod references;
pub(super) mod sweep;
mod trial;

pub(super) use map::{Hints, Map, Use};
pub(super) use trial::reads_as_function;
