//! What can be wrong with a workload.

use mitigations::suggest;
use workloads::BUILTINS;

use super::{Checked, check_names, require};
use crate::mistake::Mistake;
use crate::{Command, Workload};

pub(super) fn check_workload(workload: &Workload, path: &str) -> Checked {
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
