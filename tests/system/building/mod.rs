//! Hardening and verifying with real compilers, linkers, build systems and libraries.

mod build_systems;
mod compilers;
mod kernels;
mod layouts;
mod libraries;
mod litmus;
mod other_toolchains;
mod project;
mod rust;
mod toolchains;
mod verify;
