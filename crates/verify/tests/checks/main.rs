//! Builds real files with the system's C compiler and assembler, and checks them.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod compiled;
mod discovery;
mod files;
mod kernel;
mod masks;
mod paths;
mod properties;
mod sequences;
mod stubs;
mod targets;
mod workshop;
