//! Checks that random C programs from Csmith compute the same result when hardened, and verify.
//!
//! Each is compiled to assembly once. That text is built plainly, and through `spectax cc`, so that it is linked as
//! users' programs are. A compiler's output has no reason to be refused, so here a refusal is a failure.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use mitigations::policy::{Part, Policy};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::fault::verified;
use crate::{Failure, Fault, Tally, parallel, policies, tools};

const COMPILERS: &[&str] = &["gcc", "clang-19 -fno-integrated-as"];
const LEVELS: &[&str] = &["-O0", "-O1", "-O2", "-O2", "-O3", "-Os"];
const OPTIONS: &[&str] = &["", "", "-fno-pic -no-pie", "-fPIC", "-fcf-protection", "-fno-omit-frame-pointer"];
/// Csmith's own default is 10, which makes programs several times as slow to compile.
const MOST_FUNCTIONS: &str = "4";

/// Nearly all programs end within a few milliseconds, or never.
const PLAIN_LIMIT: Duration = Duration::from_millis(50);
const HARDENED_LIMIT: Duration = Duration::from_secs(20);

/// Checks `count` programs from seed `first` on, using the executable `spectax`. A program that does not end, or crashes
/// even unhardened, is skipped, and a later seed takes its place. With `only`, all the policies have that part.
pub fn run(first: u64, count: u64, only: Option<Part>, spectax: &Path) -> Tally {
    let (mut tally, mut seeds): (_, Range<u64>) = (Tally::default(), first..first + count);
    let wanted = policies::VERIFIABLE.iter().filter(|policy| only.is_none_or(|part| policy.has(part)));
    let wanted = Vec::from_iter(wanted.cloned());
    while !seeds.is_empty() {
        tally.add(parallel::tally(seeds.clone(), |seed| {
            check(seed, policies::in_turn(&wanted, seed), spectax)
        }));
        seeds = seeds.end..seeds.end + count - tally.all.total;
    }
    tally
}

fn check(seed: u64, policy: &Policy, spectax: &Path) -> Tally {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let compiler = [COMPILERS, LEVELS, OPTIONS].map(|all| *all.choose(&mut random).unwrap_or(&"")).join(" ");

    let folder = tempfile::tempdir().expect("a temporary folder can be made");
    let mut tally = Tally::default();
    match build_and_compare(
        folder.path(),
        seed,
        &Vec::from_iter(compiler.split_whitespace()),
        policy,
        spectax,
    ) {
        Ok(Outcome::Skipped) => tally.skipped += 1,
        outcome => {
            tally.all.count(outcome.is_ok());
            tally.verified += u64::from(outcome.is_ok());
            tally.failures.extend(outcome.err().map(|fault| Failure {
                seed,
                settings: format!("{policy}, {compiler}"),
                fault,
                file: format!("csmith-{seed}.s"),
                input: fs::read(folder.path().join("p.s")).unwrap_or_default(),
            }));
        }
    }
    tally
}

enum Outcome {
    Passed,
    /// The plain program gave no result to compare with.
    Skipped,
}

fn build_and_compare(
    folder: &Path,
    seed: u64,
    compiler: &[&str],
    policy: &Policy,
    spectax: &Path,
) -> Result<Outcome, Fault> {
    let run = |program: &Path, arguments: &[&[&str]]| {
        tools::run(Command::new(program).args(arguments.concat()).current_dir(folder))
    };
    let compile = |arguments: &[&str]| run(compiler[0].as_ref(), &[&compiler[1..], &["-w"], arguments]);
    run(
        "csmith".as_ref(),
        &[&["--seed", &seed.to_string(), "--max-funcs", MOST_FUNCTIONS, "--output", "p.c"]],
    )?;
    compile(&["-I/usr/include/csmith", "-S", "p.c"])?;
    compile(&["p.s", "-o", "plain"])?;
    let expected = match tools::output_of(&folder.join("plain"), PLAIN_LIMIT) {
        // A signal ended it: that of the time limit, or a crash.
        Err(Fault::Tool { status, .. }) if status.code().is_none() => return Ok(Outcome::Skipped),
        printed => printed?,
    };
    run(
        spectax,
        &[&["cc", "--policy", &policy.to_string(), "--"], compiler, &["-w", "p.s", "-o", "hardened"]],
    )?;
    tools::prints_the_same(&folder.join("hardened"), &expected, HARDENED_LIMIT)?;
    verified(&folder.join("hardened"), policy, &[])?;
    Ok(Outcome::Passed)
}
