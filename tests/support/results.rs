//! Results files of machines that are not here, in which every speed is known.

use serde_json::{Value, json};

/// A Skylake with the usual mitigations, as far as these tests need it.
const FLAWS: [(&str, &str); 5] = [
    ("meltdown", "Mitigation: PTI"),
    ("retbleed", "Mitigation: IBRS"),
    ("spec_store_bypass", "Mitigation: Speculative Store Bypass disabled via prctl"),
    ("spectre_v2", "Mitigation: IBRS; IBPB: conditional; STIBP: conditional; RSB filling"),
    ("vmscape", "Mitigation: IBPB before exit to userspace"),
];

/// A results file that is being made up. Its fields may be changed until `text` is called.
#[derive(Clone)]
pub struct Results {
    pub header: Value,
    pub observed: Vec<Value>,
    /// By configuration and workload.
    pub speeds: Vec<Vec<f64>>,
    pub rounds: u32,
    /// How far a sample may stray from its speed, as a fraction.
    pub noise: f64,
}

impl Results {
    /// Workloads whose names start with `control` are controls.
    pub fn new(workloads: &[&str]) -> Self {
        let workload =
            |name: &&str| json!({"name": name, "run": "true", "control": name.starts_with("control")});
        let machine = json!({
            "host": "lab", "cpu": "Xeon E3-1280 v5", "cpus": 8, "kernel": "6.12.0", "microcode": "0xf0", "emulated": false,
            "smt": {"active": true}, "vulnerabilities": Value::from_iter(FLAWS),
        });
        let study = json!({"name": "kernel", "config": [], "workload": Vec::from_iter(workloads.iter().map(workload))});
        let header = json!({
            "version": 1, "tool": "0.1.0", "started": "2026-01-02T03:04:05Z", "seed": 1, "dir": "/", "study": study, "machine": machine,
        });
        Self { header, observed: Vec::new(), speeds: Vec::new(), rounds: 8, noise: 0.0 }
    }

    /// Adds a verified configuration. `flaws` are the files that differ; the last speed serves for all further workloads.
    pub fn with(mut self, asked: Value, flaws: &[(&str, &str)], speeds: &[f64]) -> Self {
        let state = json!({"process": {}, "smt": true, "env": {}, "vulnerabilities": Value::from_iter(flaws.iter().copied())});
        self.observed
            .push(json!({"config": asked["name"], "status": "verified", "evidence": [], "state": state}));
        self.header["study"]["config"].as_array_mut().unwrap().push(asked);
        self.speeds.push(speeds.to_vec());
        self
    }

    /// Everything off, and each of three mitigations off or replaced alone. Against `off`, PTI costs 20%, Retbleed's
    /// IBRS 10% and VMScape's 5%, and 4% more has no such cause.
    pub fn skylake(workloads: &[&str]) -> Self {
        let default = 0.8 * 0.9 * 0.95 * 0.96;
        let retpolines =
            ("spectre_v2", "Mitigation: Retpolines; IBPB: conditional; STIBP: conditional; RSB filling");
        let open = FLAWS.map(|(name, _)| (name, "Vulnerable"));
        let booted = |name: &str, line: &str| json!({"name": name, "boot": line});
        Self::new(workloads)
            .with(json!({"name": "current"}), &[], &[default])
            .with(booted("off", "mitigations=off"), &open, &[1.0])
            .with(booted("no-pti", "pti=off"), &open[..1], &[default / 0.8])
            .with(booted("no-retbleed", "retbleed=off"), &[open[1], retpolines], &[default / 0.9])
            .with(booted("no-vmscape", "vmscape=off"), &open[4..], &[default / 0.95])
            .with(
                booted("stuff", "retbleed=stuff"),
                &[("retbleed", "Mitigation: Stuffing"), retpolines],
                &[default * 1.04],
            )
    }

    pub fn text(&self) -> String {
        let mut lines = vec![json!({"spectax": self.header})];
        lines.extend(self.observed.iter().map(|observed| json!({"observed": observed})));
        lines.push(
            json!({"plan": {"rounds": self.rounds, "round_seconds": 1, "programs": {}, "left_out": {}}}),
        );
        let [configs, workloads] =
            ["config", "workload"].map(|key| self.header["study"][key].as_array().unwrap());
        let stages = if configs.iter().any(|config| config["manual"].is_string()) { 2 } else { 1 };
        for round in 1..=self.rounds * stages {
            let due = |(_, config): &(usize, &Value)| config["manual"].is_string() == (round > self.rounds);
            for (index, config) in configs.iter().enumerate().filter(due) {
                for (place, workload) in workloads.iter().enumerate() {
                    let speed = self.speeds[index][place.min(self.speeds[index].len() - 1)];
                    let stray =
                        (f64::from(round) * (1.7 + index as f64) + (place * (index + 1)) as f64).sin();
                    let reading = json!({"metric": "time", "value": (self.noise * stray).exp() / speed, "unit": "s", "better": "lower"});
                    lines.push(json!({"sample": {"round": round, "config": config["name"], "workload": workload["name"], "readings": [reading]}}));
                }
            }
            lines.push(
                json!({"round": {"round": round, "seconds": 1, "load": 0, "own": 1, "busy": 1, "steal": 0}}),
            );
        }
        lines.push(json!({"finished": {"at": "2026-01-02T04:00:00Z"}}));
        String::from_iter(lines.iter().map(|line| format!("{line}\n")))
    }

    /// A sandbox that holds it as `out.jsonl`.
    pub fn saved(&self) -> super::Sandbox {
        let sandbox = super::Sandbox::new();
        sandbox.write("out.jsonl", self.text());
        sandbox
    }
}

/// A name that is markup, a formula and a terminal escape all at once.
pub const HOSTILE: &str = "=1+1 </script><img src=x onerror=\"document.title='owned'\"> [a](http://b) *c* | &amp; @d \u{1b}[31m\n]]>";

/// The losses of the 2018 study of DragonFly BSD, in percent: by machine, IBRS and IBPB.
pub const DRAGONFLY: [(&str, [[f64; 2]; 3]); 3] = [
    ("Haswell", [[4.0, 16.0], [16.0, 25.0], [62.0, 64.0]]),
    ("Skylake", [[2.0, 19.0], [4.4, 17.0], [25.0, 34.0]]),
    ("Kaby Lake-U", [[2.0, 19.0], [4.0, 20.0], [21.0, 31.0]]),
];

/// One line for each cell of one machine, written by `line` from the two levels and the loss.
pub fn dragonfly_lines(losses: [[f64; 2]; 3], line: impl Fn(usize, usize, f64) -> String) -> String {
    (0..6).map(|cell| line(cell / 2, cell % 2, losses[cell / 2][cell % 2]) + "\n").collect()
}

/// That study as a table of speeds.
pub fn dragonfly() -> String {
    let machine = |(name, losses): (&str, _)| {
        format!("{name},off,kernel build,100,%,higher\n")
            + &dragonfly_lines(losses, |ibrs, ibpb, loss| {
                format!("{name},IBRS={ibrs} IBPB={ibpb},kernel build,{},%,higher", 100.0 - loss)
            })
    };
    "machine,config,workload,value,unit,better\n".to_owned() + &DRAGONFLY.map(machine).concat()
}
