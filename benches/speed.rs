//! The speed of `status` beside spectre-meltdown-checker, and how `report` scales. Needs that script and GNU
//! time.

mod support;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, ExitCode};

use study::results::{Conditions, Reader, Record};
use support::{SPECTAX, Targets, median, run_study, seconds, seconds_and_megabytes};

const TRIALS: usize = 7;

fn status(targets: &mut Targets) {
    let trials = (0..TRIALS).map(|_| {
        // The script's exit status tells what it found.
        let theirs = seconds(Command::new("spectre-meltdown-checker").arg("--sysfs-only"), &[0, 2, 3]);
        (seconds(Command::new(SPECTAX).arg("status"), &[0]), theirs)
    });
    let (ours, theirs): (Vec<f64>, Vec<f64>) = trials.unzip();
    let (ours, theirs) = (median(ours), median(theirs));
    println!("status: {:.1} ms, spectre-meltdown-checker: {:.0} ms", ours * 1e3, theirs * 1e3);
    targets.at_most("status over spectre-meltdown-checker", ours / theirs, 1.0 / 30.0);
}

/// Stretches a real results file to `samples` samples, by repeating its first round with other values.
fn stretch(real: &Path, path: &Path, samples: usize) {
    let (header, reader) = Reader::open(real).unwrap();
    let mut file = BufWriter::new(File::create(path).unwrap());
    let mut write = |record: &Record| writeln!(file, "{}", serde_json::to_string(record).unwrap()).unwrap();
    write(&Record::Header(Box::new(header)));
    let mut first = Vec::new();
    for record in reader.map(Result::unwrap).take_while(|record| !matches!(record, Record::Round(_))) {
        if let Record::Sample(sample) = record { first.push(sample) } else { write(&record) }
    }
    for round in (1..).take(samples / first.len()) {
        for (index, mut sample) in first.iter().cloned().enumerate() {
            sample.round = round;
            sample.readings[0].value *= 1.0 + 0.05 * (f64::from(round) * (index + 1) as f64).sin();
            write(&Record::Sample(sample));
        }
        write(&Record::Round(Conditions { round, ..Conditions::default() }));
    }
}

fn report(targets: &mut Targets) {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let study = "config = [{ name = 'a' }, { name = 'b', env.B = 1 }]\nworkload = [{ run = 'true' }]\n";
    run_study(folder.path(), study, &["--rounds", "1", "--out", "real.jsonl"]);
    let files = [100_000, 1_000_000].map(|samples| {
        let file = path(&format!("{samples}.jsonl"));
        stretch(&path("real.jsonl"), &file, samples);
        file.to_string_lossy().into_owned()
    });
    let trials: Vec<[(f64, f64); 2]> = (0..TRIALS)
        .map(|_| files.each_ref().map(|file| seconds_and_megabytes(&[SPECTAX, "report", file])))
        .collect();
    let [small, large] = [0, 1].map(|size| median(trials.iter().map(|trial| trial[size].0)));
    println!("report: {small:.3} s for 100,000 samples, {large:.3} s for a million");
    targets.at_most("a million samples over 100,000, in time", large / small, 12.0);
    targets.at_most(
        "megabytes for a million samples",
        trials.iter().map(|trial| trial[1].1).fold(0.0, f64::max),
        300.0,
    );
}

fn main() -> ExitCode {
    let mut targets = Targets::default();
    status(&mut targets);
    report(&mut targets);
    targets.finish()
}
