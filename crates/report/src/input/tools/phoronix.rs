//! The Phoronix Test Suite's `composite.xml`.

use std::collections::{HashMap, HashSet};

use mitigations::Machine;

use serde_json::Value;
use workloads::Better;

use crate::composite::{Composite, Entry, SCALAR, System, Test};
use crate::input::sheet::{Sheet, metric_of, reading};

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

impl System {
    fn machine(&self) -> Machine {
        let item = |list: &str, key: &str| {
            list.trim().split(", ").find_map(|item| item.strip_prefix(key)).map(str::to_owned)
        };
        let notes = json(&self.json);
        // Early clients do not name the items, and then nothing can be told from them.
        let security = notes["security"]
            .as_str()
            .and_then(|line| mitigations::capture::parse(&format!("Security: {line}")).ok());
        Machine {
            cpu: item(&self.hardware, "Processor: "),
            kernel: item(&self.software, "Kernel: "),
            hypervisor: item(&self.software, "System Layer: "),
            microcode: notes["cpu-microcode"].as_str().map(str::to_owned),
            emulated: notes["emulated"] == true,
            ..security.unwrap_or_default()
        }
    }
}

impl Test {
    fn name(&self) -> String {
        let (title, description) = (self.title.trim(), self.description.trim());
        if description.is_empty() { title.to_owned() } else { format!("{title}: {description}") }
    }
}

impl Entry {
    /// Its runs, unless its value is not of their scale; then that value alone.
    fn samples(&self) -> Result<Vec<f64>, String> {
        let text = self.value.trim();
        let value: f64 = text.parse().map_err(|_| match json(&self.json)["error"].as_str() {
            Some(error) => error.to_owned(),
            None if text.is_empty() => "it gave no result".to_owned(),
            None => format!("`{text}` is not a number"),
        })?;
        let runs: Vec<f64> = self
            .raw_string
            .split(':')
            .map(|run| run.trim().parse())
            .collect::<Result<_, _>>()
            .unwrap_or_default();
        let rounding =
            0.01 * value + 10_f64.powf(-(text.split_once('.').map_or(0, |(_, digits)| digits.len()) as f64));
        let spans = runs.iter().any(|&run| run <= value + rounding)
            && runs.iter().any(|&run| run >= value - rounding);
        Ok(if spans { runs } else { vec![value] })
    }
}

/// Each result is a workload, so that they weigh the same, as in Phoronix's own mean.
pub(super) fn read(text: &str) -> Result<Sheet, String> {
    let file: Composite = quick_xml::de::from_str(text.trim_start())
        .map_err(|error| format!("the Phoronix XML is damaged: {error}"))?;
    let mut sheet = Sheet::new("the Phoronix Test Suite");
    file.generated.title.trim().clone_into(&mut sheet.data.name);
    for system in &file.system {
        let config = sheet.config(system.identifier.trim())?;
        *sheet.machine(config) = system.machine();
    }
    let tests = Vec::from_iter(file.result.iter().filter(|test| !test.identifier.trim().is_empty()));
    if tests.len() < file.result.len() {
        sheet.data.notes.push(
            "Phoronix's side results, such as the time that a test took to install, are passed over."
                .to_owned(),
        );
    }
    let mut variants: HashMap<String, HashSet<_>> = HashMap::new();
    for test in &tests {
        variants.entry(test.name()).or_default().insert((&test.identifier, &test.arguments));
    }
    for test in tests {
        let mut name = test.name();
        if variants[&name].len() > 1 {
            name = format!(
                "{name} ({})",
                format!("{} {}", test.identifier.trim(), test.arguments.trim()).trim_end()
            );
        }
        let better = match (test.display_format.trim(), test.proportion.trim()) {
            (SCALAR, "HIB") => Better::Higher,
            (SCALAR, "LIB") => Better::Lower,
            (format, _) => {
                let why = if format == SCALAR {
                    "it does not say which way is better"
                } else {
                    "it is not a single figure"
                };
                sheet.data.left_out.push((name, why.to_owned()));
                continue;
            }
        };
        let unit = test.scale.trim();
        for entry in &test.data.entry {
            let config = sheet.config(entry.identifier.trim())?;
            match entry.samples() {
                Ok(runs) => runs.into_iter().try_for_each(|run| {
                    sheet.sample(config, &name, reading(&metric_of(unit), run, unit, better))
                })?,
                Err(why) => sheet.fail(config, &name, &why),
            }
        }
    }
    Ok(sheet)
}
