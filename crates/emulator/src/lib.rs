//! A dynamic test for Spectre v1, as a second opinion on the hardener and the verifier. It shares no code with either.
//!
//! A test program is single-stepped from one `int3` to the next. At each conditional branch, and each dispatch of a jump
//! table, the emulator also takes the wrong way for a bounded window of instructions or up to a fence, and then undoes
//! it. It does so under different secrets, and records what a side channel could show. Two records that differ are a
//! leak. Nothing is timed, and the CPU's own speculation plays no part.
//!
//! On a wrong path:
//!
//! - A fault does not end the window. A load that would fault gives zero, and a store that would fault is dropped.
//! - A return goes to the address on the stack if that can be read and is code, and else where the return stack predicts.
//!   An indirect branch whose target is no code goes where it last went.
//! - Code outside the files under test is the boundary, and is not run. It sees every register, and returns a secret in
//!   `%rax` and `%rdx`.
//!
//! The emulator sees only the paths that the program's inputs lead to. So it can miss a leak, and proves nothing.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod address_space;
mod instruction;
mod model;
mod process;
mod registers;
mod right_path;
mod wrong_path;

pub use model::{Channel, Error, Leak, Options, Outcome, Patch, Place, Secrets};
pub use right_path::run;
