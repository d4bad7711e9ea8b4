//! The subcommands. Each module has a command's arguments, and the function that carries it out.

pub mod advise;
pub mod compare;
pub mod estimate;
pub mod generate;
pub mod hardening;
pub mod list;
pub mod plan;
pub mod report;
pub mod restore;
pub mod run;
pub mod service;
pub mod status;
