//! Real libraries and programs, built through the wrapper.

pub mod crypto;
mod musl;
mod real_code;
