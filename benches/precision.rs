//! How often spectax sees a difference that is not there, and how far off it is, beside hyperfine at the same
//! number of runs. Needs `hyperfine` and a C compiler.

mod support;

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use serde_json::Value;
use support::{Targets, output, run_study};

const TRIALS: usize = 40;
const RUNS: &str = "60";
const STEPS: u32 = 8_000_000;

/// spectax's ratio and interval for two amounts of work.
fn ours(dir: &Path, steps: [u32; 2], drift: f64) -> [f64; 3] {
    let configs = steps
        .iter()
        .zip(["first", "second"])
        .map(|(steps, name)| format!("[[config]]\nname = '{name}'\nenv.STEPS = {steps}\n"));
    let study = String::from_iter(configs) + &format!("[[workload]]\nrun = 'exec ./spin $STEPS {drift}'\n");
    let report = run_study(dir, &study, &["--rounds", RUNS]);
    ["ratio", "low", "high"].map(|key| report["configs"][1]["results"][0][key].as_f64().unwrap())
}

/// The ratio of hyperfine's means for two identical commands.
fn theirs(dir: &Path, drift: f64) -> f64 {
    let command = format!("./spin {STEPS} {drift}");
    let options =
        ["-N", "--warmup", "1", "--runs", RUNS, "--export-json", "hyperfine.json", &command, &command];
    output(Command::new("hyperfine").current_dir(dir).args(options));
    let results: Value = serde_json::from_slice(&fs::read(dir.join("hyperfine.json")).unwrap()).unwrap();
    let mean = |index: usize| results["results"][index]["mean"].as_f64().unwrap();
    mean(0) / mean(1)
}

fn rms_error(ratios: impl Iterator<Item = f64>) -> f64 {
    (ratios.map(|ratio| (ratio - 1.0).powi(2)).sum::<f64>() / TRIALS as f64).sqrt()
}

fn main() -> ExitCode {
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/support/spin.c");
    output(Command::new("cc").current_dir(dir).args(["-O2", source, "-o", "spin", "-lm"]));

    let mut targets = Targets::default();
    for (name, drift) in [("steady", 0.0), ("drifting", 0.1)] {
        let trials: Vec<([f64; 3], f64)> =
            (0..TRIALS).map(|_| (ours(dir, [STEPS; 2], drift), theirs(dir, drift))).collect();
        let alarms = trials.iter().filter(|([_, low, high], _)| !(low..=high).contains(&&1.0)).count();
        let (our_error, their_error) =
            (rms_error(trials.iter().map(|trial| trial.0[0])), rms_error(trials.iter().map(|trial| trial.1)));
        println!("{name}: RMS error {:.2}%, hyperfine's {:.2}%", our_error * 100.0, their_error * 100.0);
        targets.at_most(&format!("{name}: intervals that exclude 1, of {TRIALS}"), alarms as f64, 5.0);
        if drift > 0.0 {
            targets.at_most(&format!("{name}: RMS error over hyperfine's"), our_error / their_error, 0.5);
        }
    }
    let ratios: Vec<f64> = (0..5).map(|_| ours(dir, [STEPS, STEPS / 4 * 5], 0.0)[0]).collect();
    println!("25% more work reads {ratios:.3?}");
    targets.at_most(
        "the furthest from 0.80",
        ratios.iter().map(|ratio| (ratio - 0.8).abs()).fold(0.0, f64::max),
        0.02,
    );
    targets.finish()
}
