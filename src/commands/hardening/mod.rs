//! The commands that harden code, and the one that verifies it.

pub mod build;
pub mod harden;
pub mod verify;
