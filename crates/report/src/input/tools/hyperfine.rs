//! hyperfine's `--export-json`.

use std::collections::BTreeMap;

use serde::Deserialize;
use workloads::Better;

use crate::input::sheet::{Sheet, reading};

#[derive(Deserialize)]
struct Export {
    results: Vec<Command>,
}

#[derive(Deserialize)]
struct Command {
    command: String,
    mean: f64,
    times: Option<Vec<f64>>,
    exit_codes: Option<Vec<Option<i64>>>,
    parameters: Option<BTreeMap<String, String>>,
}

/// Each command is a configuration or, with `as_one`, a workload.
pub(super) fn read(text: &str, as_one: bool) -> Result<Sheet, String> {
    let Export { results } = Export::deserialize(&mut serde_json::Deserializer::from_str(text))
        .map_err(|error| format!("hyperfine's JSON is damaged: {error}"))?;
    let mut sheet = Sheet::new("hyperfine");
    let as_workloads = as_one && results.len() > 1;
    for (Command { command, mean, times, exit_codes, parameters }, number) in results.into_iter().zip(1..) {
        let (config, workload) = if as_workloads {
            (sheet.config("")?, command.as_str())
        } else {
            let name =
                if sheet.has_config(&command) { format!("{command} ({number})") } else { command.clone() };
            let config = sheet.config(&name)?;
            sheet.set_levels(config, parameters.filter(|_| !as_one).unwrap_or_default());
            (config, "command")
        };
        let (mut times, codes) = (times.unwrap_or_default(), exit_codes.unwrap_or_default());
        let failure = |run: usize| match codes.get(run)? {
            Some(0) => None,
            Some(code) => Some(format!("it exited with status {code}")),
            None => Some("a signal ended it".to_owned()),
        };
        // Dropping only the zeros would make the command look slower than it is.
        let zeros = times.iter().filter(|&&time| time == 0.0).count();
        if times.is_empty() || zeros > 0 && (0..codes.len()).all(|run| failure(run).is_none()) {
            sheet.data.warnings.extend((zeros > 0).then(|| {
                let runs = times.len();
                format!("{zeros} of {runs} runs of `{command}` were too short to time, so their mean stands as one sample.")
            }));
            times = vec![mean];
        }
        for (run, time) in times.into_iter().enumerate() {
            match failure(run) {
                Some(why) => sheet.fail(config, workload, &why),
                None => sheet.sample(config, workload, reading("wall time", time, "s", Better::Lower))?,
            }
        }
    }
    Ok(sheet)
}
