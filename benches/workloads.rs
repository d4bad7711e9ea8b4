//! The built-ins beside `perf bench` and fio, the length of the suite `quick`, and one run of every workload whose
//! tool is installed. Needs perf, fio and taskset. Arguments choose among `agreement`, `quick` and `all`.

mod support;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use serde_json::Value;
use support::{Targets, median, output, run_study, shell, wanted};

const TRIALS: usize = 15;
const TOLERANCE: f64 = 0.15;

fn printed_by(line: &str) -> String {
    output(shell(".", line).env("LC_ALL", "C"))
}

/// The number before `unit`.
fn figure(text: &str, unit: &str) -> f64 {
    let words: Vec<&str> = text.split_whitespace().collect();
    let pair = words.windows(2).find(|pair| pair[1] == unit).unwrap_or_else(|| panic!("no {unit} in {text}"));
    pair[0].parse().unwrap()
}

fn agree(targets: &mut Targets, what: &str, ours: f64, theirs: f64, ratio: f64) {
    println!("{what}: ours {ours:.1}, theirs {theirs:.1}, ratio {ratio:.3}");
    targets.at_most("  apart", (ratio - 1.0).abs(), TOLERANCE);
}

/// The two take turns to go first, and the median of the paired ratios counts.
fn beside_perf(targets: &mut Targets) {
    // perf's gigabytes are powers of two, and its pipe operation is two switches.
    let gibibytes = f64::from(1 << 30) / 1e6;
    for (name, unit, bytes, perf, their_unit, factor) in [
        ("syscall", "ns", 256, "syscall basic -l 3000000", "usecs/op", 1e3),
        ("context-switch", "ns", 256, "sched pipe -l 100000", "usecs/op", 1e3 / 2.0),
        ("memory-write", "MB/s", 256, "mem memset -f default -s 256MB -l 16", "GB/sec", gibibytes),
        ("memory-copy", "MB/s", 512, "mem memcpy -f default -s 256MB -l 16", "GB/sec", gibibytes),
    ] {
        let budget = format!("SPECTAX_THREADS=1 SPECTAX_MILLISECONDS=300 SPECTAX_BYTES={}", bytes << 20);
        let ours =
            || figure(&printed_by(&format!("{budget} taskset -c 0 \"$SPECTAX\" builtin {name}")), unit);
        let theirs = || figure(&printed_by(&format!("taskset -c 0 perf bench {perf}")), their_unit) * factor;
        let trial = |turn: usize| {
            let first = (!turn.is_multiple_of(2)).then(theirs);
            (ours(), first.unwrap_or_else(theirs))
        };
        let trials: Vec<(f64, f64)> = (0..TRIALS).map(trial).collect();
        let middle = |of: fn(&(f64, f64)) -> f64| median(trials.iter().map(of));
        agree(targets, &format!("{name}, {unit}"), middle(|t| t.0), middle(|t| t.1), middle(|t| t.0 / t.1));
    }
}

/// Runs a study of one configuration, and returns its report and its records.
fn run(folder: &Path, rounds: usize, workloads: &str) -> (Value, Vec<Value>) {
    let folder = tempfile::tempdir_in(folder).unwrap();
    let study = format!("rounds = {rounds}\nconfig = [{{ name = 'a' }}]\nworkload = [{workloads}]\n");
    let report = run_study(folder.path(), &study, &["--out", "out.jsonl"]);
    let records = fs::read_to_string(folder.path().join("out.jsonl")).unwrap();
    (report, records.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

fn beside_fio(targets: &mut Targets, folder: &Path) {
    let (_, records) =
        run(folder, TRIALS, "{ builtin = 'io-disk', time = 2 }, { builtin = 'fio-disk', time = 2 }");
    let samples = |name: &str| -> Vec<&Value> {
        let ours = records.iter().filter(|record| record["sample"]["workload"] == name);
        ours.map(|record| &record["sample"]["readings"]).collect()
    };
    let (ours, theirs) = (samples("io-disk"), samples("fio-disk"));
    for (row, first) in ours[0].as_array().unwrap().iter().enumerate() {
        let value = |readings: &&Value| readings[row]["value"].as_f64().unwrap();
        let ratio = median(ours.iter().zip(&theirs).map(|(ours, theirs)| value(ours) / value(theirs)));
        let what = format!("{}, {}", first["metric"].as_str().unwrap(), first["unit"].as_str().unwrap());
        agree(targets, &what, median(ours.iter().map(value)), median(theirs.iter().map(value)), ratio);
    }
}

fn quick(targets: &mut Targets, folder: &Path) {
    let (report, records) = run(folder, 5, "{ suite = 'quick' }");
    assert_eq!(report["left_out"], Value::Array(Vec::new()));
    let longest = records.iter().filter_map(|record| record["round"]["seconds"].as_f64()).fold(0.0, f64::max);
    targets.at_most("seconds for the longest round of `quick`", longest, 10.0);
}

fn all(folder: &Path) {
    let listed: Value = serde_json::from_str(&printed_by("\"$SPECTAX\" list --format json")).unwrap();
    for workload in listed["workloads"].as_array().unwrap() {
        let name = workload["name"].as_str().unwrap();
        if let Some(why) = workload["reason"].as_str() {
            println!("{name}: not run: {why}");
            continue;
        }
        let (_, records) = run(folder, 1, &format!("{{ builtin = '{name}' }}"));
        let one = |kind: &str| records.iter().find_map(|record| record.get(kind)).unwrap();
        let reading = |reading: &Value| {
            format!("{} {:.4e} {}", reading["metric"], reading["value"].as_f64().unwrap(), reading["unit"])
        };
        let readings = Vec::from_iter(one("sample")["readings"].as_array().unwrap().iter().map(reading));
        let (took, planned) = (one("round")["seconds"].as_f64().unwrap(), &workload["seconds"]);
        println!("{name}: {took:.2} s, planned {planned}: {}", readings.join(", ").replace('"', ""));
    }
}

fn main() -> ExitCode {
    let (mut targets, folder) = (Targets::default(), Path::new(env!("CARGO_TARGET_TMPDIR")));
    if wanted("agreement") {
        beside_perf(&mut targets);
        beside_fio(&mut targets, folder);
    }
    if wanted("quick") {
        quick(&mut targets, folder);
    }
    if wanted("all") {
        all(folder);
    }
    targets.finish()
}
