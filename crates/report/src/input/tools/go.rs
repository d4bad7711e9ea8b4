//! The text of Go's benchmarks, which benchstat reads.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use workloads::Better;

use crate::input::sheet::{Sheet, metric_of, reading};

/// These count memory, not speed. In a mean they would water down any change in time.
const MEMORY: &[&str] = &["B/op", "allocs/op"];
/// Keys that say what a benchmark is or what ran it, and name no configuration.
const DESCRIPTIVE: &[&str] = &["pkg", "emulated", "status", "warning"];

type Keys<'a> = BTreeMap<&'a str, &'a str>;

fn key_line(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let proper =
        key.starts_with(char::is_lowercase) && !key.contains(|c: char| c.is_uppercase() || c.is_whitespace());
    (proper && (value.is_empty() || value.starts_with([' ', '\t']))).then(|| (key, value.trim()))
}

/// A benchmark's name, and the words after its count of iterations.
fn result_line(line: &str) -> Option<(&str, Vec<&str>)> {
    let mut words = line.strip_prefix("Benchmark").filter(|rest| !rest.starts_with(' '))?.split_whitespace();
    let (name, _) = (words.next()?, words.next()?.parse::<u64>().ok()?);
    Some((name, words.collect()))
}

/// The name of a benchmark that failed.
fn failure_line(line: &str) -> Option<&str> {
    line.split_once("--- FAIL: Benchmark")?.1.split_whitespace().next()
}

/// Calls `visit` with the keys that stand over each benchmark, its name, and its figures unless it failed.
fn results<'a>(
    text: &'a str,
    mut visit: impl FnMut(&Keys<'a>, &'a str, Option<&[&'a str]>) -> Result<(), String>,
) -> Result<(), String> {
    let mut keys = Keys::new();
    for line in text.lines() {
        if let Some((name, words)) = result_line(line) {
            visit(&keys, name, Some(&words))?;
        } else if let Some(name) = failure_line(line) {
            visit(&keys, name, None)?;
        } else if let Some((key, value)) =
            key_line(line).filter(|(key, _)| keys.len() < 64 || keys.contains_key(key))
        {
            keys.insert(key, value);
        }
    }
    Ok(())
}

/// The `-8` that ends a name.
fn processors(name: &str) -> &str {
    name.rfind('-').map(|at| &name[at..]).filter(|end| end[1..].parse::<u32>().is_ok()).unwrap_or_default()
}

fn directions(text: &str) -> HashMap<&str, Better> {
    let direction = |words: &[&str]| {
        let known = [("better=higher", Better::Higher), ("better=lower", Better::Lower)];
        known.into_iter().find(|(word, _)| words.contains(word)).map(|(_, better)| better)
    };
    let lines =
        text.lines().filter_map(|line| Some(Vec::from_iter(line.strip_prefix("Unit ")?.split_whitespace())));
    lines.filter_map(|words| Some((*words.first()?, direction(&words)?))).collect()
}

/// Keys that change within the file make its configurations.
pub(super) fn read(text: &str) -> Result<Sheet, String> {
    let (mut first, mut varying, mut endings) = (None, BTreeSet::new(), BTreeSet::new());
    results(text, |keys, name, words| {
        // A failure may follow any output, and its name may lack the ending.
        if words.is_none() {
            return Ok(());
        }
        let first: &Keys = first.get_or_insert_with(|| keys.clone());
        varying
            .extend(keys.iter().filter(|&(key, value)| first.get(key) != Some(value)).map(|(key, _)| *key));
        endings.insert(processors(name));
        Ok(())
    })?;
    // Switching SMT off changes that number, and the rows must still match.
    let ending = endings.first().copied().filter(|_| endings.len() == 1).unwrap_or_default();
    let packages = varying.contains("pkg");
    varying.retain(|key| !DESCRIPTIVE.contains(key));

    let (mut sheet, directions, mut passed) =
        (Sheet::new("Go benchmarks"), directions(text), BTreeSet::new());

    results(text, |keys, name, words| {
        let value = |key: &str| keys.get(key).copied().unwrap_or_default();
        let config = match Vec::from_iter(varying.iter().copied())[..] {
            [] | ["config"] => value("config").to_owned(),
            ref several => {
                Vec::from_iter(several.iter().map(|key| format!("{key}={}", value(key)))).join(" ")
            }
        };
        let config = sheet.config(&config)?;
        let machine = sheet.machine(config);
        (machine.cpu, machine.emulated) =
            (keys.get("cpu").map(|&cpu| cpu.to_owned()), value("emulated") == "true");
        let name = name.strip_suffix(ending).unwrap_or(name);
        let workload = if packages { format!("{}.{name}", value("pkg")) } else { name.to_owned() };
        let Some(words) = words else {
            sheet.fail(config, &workload, "the benchmark failed");
            return Ok(());
        };
        for pair in words.chunks_exact(2) {
            let (Ok(figure), unit) = (pair[0].parse(), pair[1]) else { break };
            let better = directions.get(unit).copied().or_else(|| Better::evident(unit));
            match better.filter(|_| !MEMORY.contains(&unit)) {
                Some(better) => {
                    sheet.sample(config, &workload, reading(&metric_of(unit), figure, unit, better))?
                }
                None => drop(passed.insert(unit)),
            }
        }
        Ok(())
    })?;
    let why = |unit| {
        if MEMORY.contains(&unit) {
            "it counts memory, not speed"
        } else {
            "no `Unit ... better=` line says which way is better"
        }
    };
    sheet.data.left_out = passed.into_iter().map(|unit| (unit.to_owned(), why(unit).to_owned())).collect();
    Ok(sheet)
}
