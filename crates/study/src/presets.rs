//! Studies that spectax writes itself. Whatever they ask for is optional: a machine that lacks it gets a note.

use std::time::Duration;

use mitigations::compiler::Family;
use mitigations::process::Control;
use workloads::{BUILTINS, Kind, Parser};

use crate::{Command, Config, Span, Study, Workload};

/// The preset that `spectax run` runs with no arguments.
pub const FIRST_RUN: &str = "first-run";
/// The preset that `spectax run -- COMMAND` runs.
pub const SWITCHES: &str = "switches";

/// The preset that builds a BoringSSL tree.
pub const SESES: &str = "seses";

/// The name of every preset's baseline.
pub const BASELINE: &str = "default";

/// What a preset needs to know of the machine.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Whether it is x86-64.
    pub x86_64: bool,
    /// The family of its C compiler, if it has one.
    pub compiler: Option<Family>,
    /// Whether a process can choose STIBP. The same request then brings IBPB.
    pub stibp: bool,
    /// The command for Clang, if it is installed.
    pub clang: Option<String>,
    /// Whether the source tree that was given has BoringSSL's older benchmark, `bssl speed`.
    pub bssl_speed: bool,
}

/// A named study.
pub struct Preset {
    /// Its name.
    pub name: &'static str,
    /// What it answers.
    pub about: &'static str,
    write: fn(&Facts) -> Study,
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
    Preset {
        name: SESES,
        about: "the 2020 study of SESES and its variants, on the BoringSSL tree given by --source",
        write: seses,
    },
];

impl Preset {
    /// The preset of that name.
    pub fn find(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name == name)
    }

    /// The study for a machine.
    pub fn study(&self, facts: &Facts) -> Study {
        let mut study = (self.write)(facts);
        study.name = self.name.to_owned();
        let cc = study.configs.first().and_then(|config| config.cc.clone());
        study.configs.insert(0, Config { cc, ..Config::named(BASELINE) });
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

fn hardened(facts: &Facts) -> Vec<Config> {
    let flags = facts.compiler.unwrap_or(Family::Gcc).hardening_flags();
    let names = ["retpolines", "return-thunks", "load-fences"].into_iter().zip(flags);
    names.map(|(name, flags)| Config { cflags: Some(flags.to_owned()), ..optional(name) }).collect()
}

fn by_policy(policy: &str) -> Config {
    Config { harden: policy.parse().ok(), ..optional(policy) }
}

fn only(mut configs: Vec<Config>, workloads: &[Workload]) -> Vec<Config> {
    for config in &mut configs {
        config.workloads = workloads.iter().map(|workload| workload.name.clone()).collect();
    }
    configs
}

fn first_run(facts: &Facts) -> Study {
    let programs = builtins(|kind| matches!(kind, Kind::Program(_)));
    let kernel = ["syscall", "context-switch"].map(Workload::from_builtin);
    let blocks = builtins(|kind| matches!(kind, Kind::Block(_)));
    let own = ["retpoline", "seses", "strict"].map(by_policy);
    let configs = [
        only(vec![process(Control::Ssbd), process(Control::Stibp)], &[&kernel[..], &programs].concat()),
        only(vec![process(Control::Ibpb)], &kernel[1..]),
        only(if facts.x86_64 { [hardened(facts), own.into()].concat() } else { Vec::new() }, &programs),
    ];
    Study {
        time: Some(Span(Duration::from_secs(50))),
        configs: configs.concat(),
        workloads: [blocks, kernel.into(), programs].concat(),
        ..Study::default()
    }
}

fn switches(facts: &Facts) -> Study {
    let mut configs = vec![process(Control::Ssbd), process(Control::Stibp)];
    if !facts.stibp {
        configs.push(process(Control::Ibpb));
    }
    configs.push(Config { smt: Some(false), ..optional("smt-off") });
    Study { configs, workloads: builtins(|kind| !matches!(kind, Kind::Block(_))), ..Study::default() }
}

fn compiler(facts: &Facts) -> Study {
    Study {
        configs: hardened(facts),
        workloads: builtins(|kind| matches!(kind, Kind::Program(_))),
        ..Study::default()
    }
}

/// Filters for `bssl speed`, one for each group of algorithms.
const BSSL_GROUPS: &[&str] = &[
    "AES-128-GCM-SIV",
    "AES-256-CBC-SHA1",
    "AES-128-CCM",
    "ChaCha20-Poly1305",
    "DES-EDE3",
    "SHA-1",
    "SHA-256",
    "SHA-512",
    "BLAKE2b",
    "siphash",
    "base64",
    "RSA",
    "ECDSA P-256",
    "ECDH P-384",
    "25519",
    "HRSS",
];

/// Every configuration uses Clang if it is there, so that its own pass can stand beside ours.
fn seses(facts: &Facts) -> Study {
    let ours = ["seses", "seses+skip-loadless", "seses+skip-single-load", "seses+skip-invariant"];
    let theirs = facts
        .clang
        .iter()
        .map(|_| Config { cflags: Some("-mseses".to_owned()), ..optional("clang -mseses") });
    let configs =
        ours.into_iter().map(|policy| Config { optional: false, ..by_policy(policy) }).chain(theirs);

    let workload = |name: &str, parser, arguments: &[&str]| Workload {
        name: name.to_owned(),
        build: Some(Command::Shell(include_str!("boringssl.sh").to_owned())),
        binary: vec!["benchmark".to_owned()],
        run: Some(Command::Words(
            ["./benchmark"].iter().chain(arguments).map(|&word| word.to_owned()).collect(),
        )),
        parser: Some(parser),
        ..Workload::default()
    };
    let workloads = if facts.bssl_speed {
        BSSL_GROUPS
            .iter()
            .map(|group| {
                workload(
                    group,
                    Parser::Bssl,
                    &["-timeout", "20", "-chunks", "16,1350,16384", "-filter", group],
                )
            })
            .collect()
    } else {
        vec![workload(
            "bssl_bench",
            Parser::Gbench,
            &[
                "--benchmark_format=json",
                "--benchmark_min_time=0.01s",
                "--benchmark_filter=-KeyGen|SLHDSA|Scrypt|TrustToken",
            ],
        )]
    };
    Study {
        rounds: Some(6),
        configs: configs.map(|config| Config { cc: facts.clang.clone(), ..config }).collect(),
        workloads,
        ..Study::default()
    }
}
