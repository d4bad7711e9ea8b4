//! Everything that can be found wrong with a study before anything runs.

use std::collections::HashSet;

use mitigations::suggest;
use workloads::BUILTINS;

use crate::mistake::Mistake;
use crate::{Command, Config, Study, Workload};

/// The most rounds that a study may ask for.
pub const MOST_ROUNDS: u32 = 1_000_000;
const MOST_CONFIGS: usize = 256;
const MOST_WORKLOADS: usize = 1024;

type Checked = Result<(), Mistake>;

fn require(holds: bool, mistake: impl FnOnce() -> Mistake) -> Checked {
    if holds { Ok(()) } else { Err(mistake()) }
}

pub(crate) fn check(study: &Study) -> Checked {
    let top = |key: &str, message: String| Mistake::at(key.to_owned(), message);
    require(study.rounds.is_none_or(|rounds| (1..=MOST_ROUNDS).contains(&rounds)), || {
        top("rounds", format!("the number of rounds must be from 1 to {MOST_ROUNDS}"))
    })?;
    require(study.rounds.is_none() || study.time.is_none(), || {
        top("time", "both `rounds` and `time` set the length of the study".into()).help("remove one of them")
    })?;
    require(!study.configs.is_empty(), || {
        top("config", "the study has no configuration".into()).help("add a [[config]] table with a name")
    })?;
    require(!study.workloads.is_empty(), || {
        top("workload", "the study has no workload".into())
            .help("add a [[workload]] table with `run` or `builtin`, or give a command after `--`")
    })?;
    require(study.configs.len() <= MOST_CONFIGS && study.workloads.len() <= MOST_WORKLOADS, || {
        top(
            "config",
            format!("a study may have at most {MOST_CONFIGS} configurations and {MOST_WORKLOADS} workloads"),
        )
    })?;

    for (index, workload) in study.workloads.iter().enumerate() {
        check_workload(workload, &format!("workload.{index}"))?;
    }
    let configs: Vec<&str> = study.configs.iter().map(|config| config.name.as_str()).collect();
    let workloads: Vec<&str> = study.workloads.iter().map(|workload| workload.name.as_str()).collect();
    check_names(&configs, "config")?;
    check_names(&workloads, "workload")?;
    require(configs.contains(&study.baseline()), || {
        top("baseline", format!("no configuration is named `{}`", study.baseline()))
            .help(suggest(study.baseline(), &configs))
    })?;
    for (index, config) in study.configs.iter().enumerate() {
        check_config(study, config, &workloads, &format!("config.{index}"))?;
    }
    Ok(())
}

/// `path` leads to an array of tables, and `names` holds their names.
fn check_names(names: &[&str], path: &str) -> Checked {
    let kind = path.rsplit('.').next().unwrap_or(path);
    let mut seen = HashSet::new();
    for (index, name) in names.iter().enumerate() {
        let here = |message: String| Mistake::at(format!("{path}.{index}.name"), message);
        require(!name.trim().is_empty(), || {
            here(format!("this {kind} has no name")).help("add name = \"...\"")
        })?;
        require(!name.contains(char::is_control), || {
            here("a name must be one line of printable text".into())
        })?;
        require(seen.insert(name), || {
            here(format!("another {kind} is named `{name}` too")).help("give each its own name")
        })?;
    }
    Ok(())
}

fn check_config(study: &Study, config: &Config, workloads: &[&str], path: &str) -> Checked {
    let at = |key: &str, message: &str| Mistake::at(format!("{path}.{key}"), message);
    for (index, name) in config.workloads.iter().enumerate() {
        require(workloads.contains(&name.as_str()), || {
            at(&format!("workloads.{index}"), &format!("no workload is named `{name}`"))
                .help(suggest(name, workloads))
        })?;
    }
    require(config.name != study.baseline() || config.workloads.is_empty() && !config.optional, || {
        at(
            if config.optional { "optional" } else { "workloads" },
            "the baseline must be measured, on every workload",
        )
    })?;
    let builds = study.workloads.iter().any(|workload| config.measures(workload) && workload.is_built());
    require(builds || !config.changes_builds(), || {
        at(
            if config.harden.is_some() {
                "harden"
            } else if config.cc.is_some() {
                "cc"
            } else {
                "cflags"
            },
            "no workload is built, so this would change nothing",
        )
        .help("give a workload a `build` command that uses $CC and $CFLAGS")
    })?;
    require(config.cc.as_ref().is_none_or(|cc| !cc.trim().is_empty()), || {
        at("cc", "the compiler's name is empty")
    })?;
    for (name, value) in &config.env {
        require(!name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0'), || {
            at("env", &format!("`{name}` cannot be an environment variable"))
        })?;
        require(!builds || !matches!(name.as_str(), "CC" | "CFLAGS"), || {
            at("env", &format!("spectax sets {name} itself, so that it can check the build"))
                .help(format!("write {} = \"{value}\" instead", name.to_lowercase()))
        })?;
    }
    require(config.name != "current" || config.smt.is_none(), || {
        at("name", "`current` means the machine as its owner has it, so it cannot set `smt`")
            .help("choose another name")
    })
}

fn check_workload(workload: &Workload, path: &str) -> Checked {
    let at = |key: &str, message: &str| Mistake::at(format!("{path}.{key}"), message);
    if let Some(name) = &workload.builtin {
        let names: Vec<&str> = BUILTINS.iter().map(|builtin| builtin.name).collect();
        require(names.contains(&name.as_str()), || {
            at("builtin", &format!("no built-in workload is named `{name}`")).help(suggest(name, &names))
        })?;
        let own = [
            ("run", workload.run.is_some()),
            ("build", workload.build.is_some()),
            ("binary", !workload.binary.is_empty()),
            ("parser", workload.parser.is_some()),
            ("metric", !workload.metrics.is_empty()),
        ];
        for (key, given) in own {
            require(!given, || {
                at(key, &format!("a built-in workload brings its own `{key}`"))
                    .help(format!("remove `{key}` or `builtin`"))
            })?;
        }
    }
    require(workload.builtin.is_some() || workload.run.is_some(), || {
        at("run", "this workload has nothing to run").help("add run = \"...\" or builtin = \"...\"")
    })?;
    require(workload.parser.is_none() || workload.metrics.is_empty(), || {
        at("parser", "both `parser` and `metric` say how to read the output").help("remove one of them")
    })?;
    require(workload.dir.is_none() || !workload.is_built(), || {
        at("dir", "a workload that is built runs in its build folder")
            .help("remove `dir`; $STUDY_DIR names the study's folder")
    })?;
    for (key, command) in workload.steps().chain(workload.build.iter().map(|command| ("build", command))) {
        let empty = match command {
            Command::Shell(line) => line.trim().is_empty(),
            Command::Words(words) => words.first().is_none_or(String::is_empty),
        };
        require(!empty, || at(key, "the command is empty"))?;
    }
    for (index, metric) in workload.metrics.iter().enumerate() {
        metric.check().map_err(|(key, problem)| at(&format!("metric.{index}.{key}"), &problem))?;
    }
    let labels: Vec<&str> = workload.metrics.iter().map(|metric| metric.label()).collect();
    check_names(&labels, &format!("{path}.metric"))
}
