//! Presets for other systems than Linux.

use mitigations::sysctl::{MELTDOWN, SPECTRE};
use mitigations::{State, System};

use super::{EACH, Facts, ON_OFF, SWITCHES, loads, optional};
use crate::{CURRENT, Config, Factor, Study, factors};

pub(super) const WINDOWS_RETPOLINE: &str = "windows-retpoline";
pub(super) const RETPOLINE_NOTE: &str = "Retpoline has been on by default since May 2019, so the study's own values for \
    `on` and `retpoline` may now give the same state. Here `on` switches Retpoline off, and `retpoline` is left out on a CPU \
    where Windows does not use it. A machine whose firmware has the microcode already gets no cases from before it.";

const FIRMWARE_STEP: &str = "Update the firmware, so that its microcode can mitigate Spectre v2";

fn table(pairs: &[(&str, &str)]) -> std::collections::BTreeMap<String, String> {
    pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn factor(name: &str, levels: impl Into<Vec<Config>>) -> Factor {
    Factor { name: name.to_owned(), levels: levels.into() }
}

fn crossed(mut study: Study) -> Study {
    let crossed = factors::cross(&mut study);
    assert!(crossed.is_ok(), "a preset's factors contradict each other");
    study.baseline = Some(study.baseline().to_owned());
    study
}

pub(super) fn windows_retpoline(facts: &Facts) -> Study {
    let patch = |name, pairs: &[_]| Config { registry: table(pairs), ..optional(name) };
    let patches = [
        patch("off", &[("spectre_v2", "off")]),
        patch("on", &[("spectre_v2", "on"), ("retpoline", "off")]),
        patch("retpoline", &[("spectre_v2", "on"), ("retpoline", "on")]),
    ];
    let mut study = Study {
        factors: vec![factor("patch", patches)],
        workloads: loads::windows_retpoline(),
        ..Study::default()
    };
    // Firmware is not taken back, so a machine that has it has only the last three cases.
    if facts.machine.readings.get("BTIHardwarePresent").is_none_or(|present| present != "True") {
        let updated = Config { manual: Some(FIRMWARE_STEP.to_owned()), ..Config::named("after") };
        study.factors.insert(0, factor("firmware", [Config::named("before"), updated]));
    }
    let mut study = crossed(study);
    study.configs.retain(|config| config.levels != table(&[("firmware", "before"), ("patch", "retpoline")]));
    study
}

/// The author assumed the cost of Meltdown's isolation. A baseline without it measures that too.
pub(super) fn dragonfly_ibrs(_: &Facts) -> Study {
    let level = |name, mode| Config { sysctl: table(&[(SPECTRE, mode), (MELTDOWN, "1")]), ..optional(name) };
    crossed(Study {
        factors: vec![
            factor("IBRS", [level("0", "0"), level("1", "1"), level("2", "2")]),
            factor("IBPB", [level("0", "0"), level("1", "4")]),
        ],
        configs: vec![Config { sysctl: table(&[(SPECTRE, "0"), (MELTDOWN, "0")]), ..Config::named("off") }],
        workloads: loads::dragonfly_ibrs(),
        ..Study::default()
    })
}

/// A mitigation's name, its vulnerability, the key that switches it, and that key's values for off and for on.
type Switch = (&'static str, &'static str, &'static str, [&'static str; 2]);

const WINDOWS: &[Switch] = &[
    ("spectre-v2", "spectre_v2", "spectre_v2", ["off", "on"]),
    ("kva-shadow", "meltdown", "meltdown", ["off", "on"]),
    ("ssbd", "spec_store_bypass", "ssbd", ["off", "on"]),
];
const FREEBSD: &[Switch] = &[
    ("ibrs", "spectre_v2", "hw.ibrs_disable", ["1", "0"]),
    ("ssbd", "spec_store_bypass", "hw.spec_store_bypass_disable", ["0", "1"]),
    ("mds", "mds", "hw.mds_disable", ["0", "3"]),
];
const DRAGONFLY: &[Switch] = &[
    ("ibrs", "spectre_v2", SPECTRE, ["NONE", "IBRS"]),
    ("isolation", "meltdown", MELTDOWN, ["0", "1"]),
    ("mds", "mds", "machdep.mds_mitigation", ["NONE", "MD_CLEAR"]),
];

/// What a general preset is on another system: the machine as it is, against its mitigations the other way.
pub(super) fn instead(preset: &str, facts: &Facts) -> Option<Study> {
    let system = facts.machine.system();
    let switches = match system {
        _ if ![EACH, ON_OFF, SWITCHES].contains(&preset) => return None,
        System::Linux => return None,
        System::Windows if preset == SWITCHES => return None,
        System::Windows => WINDOWS,
        System::FreeBsd => FREEBSD,
        System::DragonFly => DRAGONFLY,
    };
    let config = |name: &str, pairs: &[_]| match system {
        System::Windows => Config { registry: table(pairs), ..optional(name) },
        _ => Config { sysctl: table(pairs), ..optional(name) },
    };
    let status = facts.machine.status();
    let is_on = |name: &str| match status.iter().find(|flaw| flaw.name == name)?.state {
        State::NotAffected => None,
        state => Some(matches!(state, State::Mitigated | State::Partial)),
    };
    let present =
        || switches.iter().filter_map(|&(name, flaw, key, values)| Some((name, key, values, is_on(flaw)?)));
    let pti =
        (system == System::FreeBsd && is_on("meltdown") == Some(true)).then(|| "vm.pmap.pti=0".to_owned());
    let mut configs = vec![Config::named(CURRENT)];
    if preset == ON_OFF {
        configs.push(Config {
            boot: pti,
            ..config("off", &Vec::from_iter(present().map(|(_, key, [off, _], _)| (key, off))))
        });
    } else {
        configs.extend(present().map(|(name, key, [off, on], is_on)| match is_on {
            true => config(&format!("no-{name}"), &[(key, off)]),
            false => config(name, &[(key, on)]),
        }));
        configs.extend(
            pti.filter(|_| preset == EACH).map(|line| Config { boot: Some(line), ..optional("no-pti") }),
        );
    }
    Some(Study {
        baseline: Some(CURRENT.to_owned()),
        configs,
        workloads: loads::default(),
        ..Study::default()
    })
}
