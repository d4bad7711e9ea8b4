//! `spectax harden`, `spectax cc` and `spectax rustc`

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use harden::wrapper;
use harden::{Exemptions, Options};
use mitigations::policy::Policy;

use crate::allocator::keep_freed_memory;
use crate::arguments::patterns;

#[derive(Args)]
pub struct Hardening {
    /// What to harden against, such as seses or retpoline+sls; `spectax list` names them all
    #[arg(long)]
    policy: Policy,
    /// Leave this function as it is, or those that match a pattern such as 'lj_*'; may be repeated
    #[arg(long, value_name = "FUNCTION")]
    exempt: Vec<String>,
    /// A file of such functions or patterns, one to a line
    #[arg(long, value_name = "FILE")]
    exempt_from: Vec<PathBuf>,
    /// Leave this whole source file as it is, or those that match a pattern; may be repeated
    #[arg(long, value_name = "SOURCE")]
    exempt_source: Vec<String>,
    /// Add no compiler options for speed, and leave reloads, jump tables and loads after a branch as they are
    #[arg(long)]
    no_tuning: bool,
}

impl Hardening {
    pub(super) fn options(self) -> Result<Options> {
        let mut exempt = Exemptions { functions: self.exempt, sources: self.exempt_source };
        for path in &self.exempt_from {
            exempt.functions.extend(patterns::read::<String>(path)?);
        }
        Ok(Options { policy: self.policy, exempt, tune: !self.no_tuning })
    }
}

#[derive(Args)]
pub struct File {
    #[command(flatten)]
    hardening: Hardening,
    /// Assembly for the GNU assembler; - for standard input
    input: PathBuf,
    /// Where to write it
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// A folder for `.include` to search
    #[arg(short = 'I', value_name = "FOLDER")]
    include: Vec<String>,
}

#[derive(Args)]
pub struct Wrapped {
    #[command(flatten)]
    pub(super) hardening: Hardening,
    /// The command, after `--`
    #[arg(required = true, trailing_var_arg = true)]
    pub(super) command: Vec<OsString>,
}

pub fn harden(arguments: File) -> Result<()> {
    keep_freed_memory();
    Ok(wrapper::harden_file(
        &arguments.input,
        &arguments.output,
        &arguments.include,
        &arguments.hardening.options()?,
    )?)
}

pub fn cc(arguments: Wrapped) -> Result<u8> {
    keep_freed_memory();
    Ok(wrapper::compile(&arguments.hardening.options()?, &arguments.command)?)
}

pub fn rustc(arguments: Wrapped) -> Result<u8> {
    keep_freed_memory();
    Ok(wrapper::cargo::compile(Some(&arguments.hardening.options()?), &arguments.command)?)
}
