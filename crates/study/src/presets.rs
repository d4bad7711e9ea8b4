//! Studies that spectax writes itself. Whatever they ask for is optional: a machine that lacks it gets a note.

use std::time::Duration;

use mitigations::compiler::Family;
use mitigations::process::Control;
use workloads::{BUILTINS, Kind};

use crate::{Config, Span, Study, Workload};

/// The preset that `spectax run` runs with no arguments.
pub const FIRST_RUN: &str = "first-run";
/// The preset that `spectax run -- COMMAND` runs.
pub const SWITCHES: &str = "switches";

/// The name of every preset's baseline.
pub const BASELINE: &str = "default";

/// What a preset needs to know of the machine.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// Whether it is x86-64.
    pub x86_64: bool,
    /// The family of its C compiler, if it has one.
    pub compiler: Option<Family>,
    /// Whether a process can choose STIBP. The same request then brings IBPB.
    pub stibp: bool,
}

/// A named study.
pub struct Preset {
    /// Its name.
    pub name: &'static str,
    /// What it answers.
    pub about: &'static str,
    write: fn(Facts) -> Study,
}

/// Every preset.
pub const PRESETS: &[Preset] = &[
    Preset {
        name: FIRST_RUN,
        about: "what is on, and what each kind of mitigation costs here, in a minute",
        write: first_run,
    },
    Preset {
        name: SWITCHES,
        about: "what can be switched without a reboot: SSBD, STIBP, IBPB and SMT",
        write: switches,
    },
    Preset {
        name: "compiler",
        about: "the C compiler's retpolines, return thunks and fences",
        write: compiler,
    },
];

impl Preset {
    /// The preset of that name.
    pub fn find(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name == name)
    }

    /// The study for a machine.
    pub fn study(&self, facts: Facts) -> Study {
        let mut study = (self.write)(facts);
        study.name = self.name.to_owned();
        study.configs.insert(0, Config::named(BASELINE));
        study
    }
}

fn builtins(wanted: impl Fn(&Kind) -> bool) -> Vec<Workload> {
    let chosen = BUILTINS.iter().filter(|builtin| wanted(&builtin.kind));
    chosen.map(|builtin| Workload { optional: true, ..Workload::from_builtin(builtin.name) }).collect()
}

fn optional(name: &str) -> Config {
    Config { optional: true, ..Config::named(name) }
}

fn process(control: Control) -> Config {
    Config { process: [(control, true)].into(), ..optional(control.name()) }
}

fn hardened(facts: Facts) -> Vec<Config> {
    let flags = facts.compiler.unwrap_or(Family::Gcc).hardening_flags();
    let names = ["retpolines", "return-thunks", "load-fences"].into_iter().zip(flags);
    names.map(|(name, flags)| Config { cflags: Some(flags.to_owned()), ..optional(name) }).collect()
}

fn only(mut configs: Vec<Config>, workloads: &[Workload]) -> Vec<Config> {
    for config in &mut configs {
        config.workloads = workloads.iter().map(|workload| workload.name.clone()).collect();
    }
    configs
}

fn first_run(facts: Facts) -> Study {
    let programs = builtins(|kind| matches!(kind, Kind::Program(_)));
    let kernel = ["syscall", "context-switch"].map(Workload::from_builtin);
    let blocks = builtins(|kind| matches!(kind, Kind::Block(_)));
    let configs = [
        only(vec![process(Control::Ssbd), process(Control::Stibp)], &[&kernel[..], &programs].concat()),
        only(vec![process(Control::Ibpb)], &kernel[1..]),
        only(if facts.x86_64 { hardened(facts) } else { Vec::new() }, &programs),
    ];
    Study {
        time: Some(Span(Duration::from_secs(50))),
        configs: configs.concat(),
        workloads: [blocks, kernel.into(), programs].concat(),
        ..Study::default()
    }
}

fn switches(facts: Facts) -> Study {
    let mut configs = vec![process(Control::Ssbd), process(Control::Stibp)];
    if !facts.stibp {
        configs.push(process(Control::Ibpb));
    }
    configs.push(Config { smt: Some(false), ..optional("smt-off") });
    Study { configs, workloads: builtins(|kind| !matches!(kind, Kind::Block(_))), ..Study::default() }
}

fn compiler(facts: Facts) -> Study {
    Study {
        configs: hardened(facts),
        workloads: builtins(|kind| matches!(kind, Kind::Program(_))),
        ..Study::default()
    }
}
