//! `spectax verify`

mod escape;
mod table;
mod text;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use mitigations::policy::Policy;
use report::text::count;
use verify::output::{Json, Sarif};
use verify::{Audit, Baseline, DebugFiles, Options, Outcome, Waiver};

use self::escape::one_line;
use self::text::{SHOWN_FINDINGS, Style};
use crate::arguments::patterns;
use crate::console::{say, stream};
use crate::exit::{FAILED, NO};

#[derive(Args)]
pub struct Verify {
    /// Executables, shared objects, objects, archives, kernels, modules, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The policy, such as seses or strict+retpoline [default: tell which policies each file meets]
    #[arg(long)]
    policy: Option<Policy>,
    /// Excuse the findings in the symbols that match, or those of one rule in them; may be repeated
    #[arg(long, value_name = "[RULE:]PATTERN")]
    waive: Vec<Waiver>,
    /// Read waivers from a file, one on each line, with # for comments; may be repeated
    #[arg(long, value_name = "FILE")]
    waive_from: Vec<PathBuf>,
    /// Fail only on the findings that are not in this baseline
    #[arg(long, value_name = "FILE", requires = "policy")]
    baseline: Option<PathBuf>,
    /// Record the findings as a baseline, and do not fail on them
    #[arg(long, value_name = "FILE", requires = "policy", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,
    /// A separate debug file, or a folder of them, for stripped files; may be repeated
    #[arg(long, value_name = "PATH")]
    debug: Vec<PathBuf>,
    /// How many files to check at a time [default: the number of cores]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Show every file, finding, origin and import in the text, not just the first few
    #[arg(long)]
    all: bool,
    /// Show C++ and Rust symbols in the text as they are, which is how waivers name them
    #[arg(long)]
    no_demangle: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Sarif,
}

pub fn verify(arguments: &Verify) -> Result<u8> {
    let Verify { files, policy, format, .. } = arguments;
    let options = options(arguments)?;
    let jobs =
        arguments.jobs.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN);
    let audit = Audit::new(policy.as_ref(), &options, jobs)?;
    let mut checked = None;
    stream(|out| match format {
        Format::Text => {
            let style = Style { brief: !arguments.all, demangles: !arguments.no_demangle };
            text::write(checked.insert(audit.run(files, |_, finding| Some(finding))), style, out)
        }
        Format::Json => {
            let mut json = Json::new(policy.as_ref(), out);
            let outcome = audit.run(files, |file, finding| {
                json.finding(file, &finding);
                None
            });
            json.finish(checked.insert(outcome))
        }
        Format::Sarif => {
            let mut sarif = Sarif::default();
            let outcome = audit.run(files, |_, finding| sarif.wants(&finding).then_some(finding));
            Sarif::write(checked.insert(outcome), out)
        }
    })?;
    let outcome = checked.expect("every format runs the check");
    outcome.errors.iter().for_each(|error| say(&format!("error: {}", one_line(&error.to_string()))));
    if !arguments.debug.is_empty() && outcome.reports.iter().all(|report| report.debug_file.is_none()) {
        say(
            "warning: no debug file given with --debug was used; it must be of the same build as a stripped file",
        );
    }
    let status = match &arguments.write_baseline {
        Some(path) => write_baseline(&outcome, path).map(|()| 0)?,
        None if !outcome.errors.is_empty() => FAILED,
        None if policy.is_some() && outcome.count().findings > 0 => NO,
        None => 0,
    };
    // The process is about to end, and leaving a million findings to the system is faster than freeing each.
    std::mem::forget(outcome);
    Ok(status)
}

fn options(arguments: &Verify) -> Result<Options> {
    let read_baseline = |file: &PathBuf| {
        let context = || format!("cannot read the baseline {}", file.display());
        Baseline::parse(&study::read_file(file).with_context(context)?).with_context(context)
    };
    Ok(Options {
        waivers: waivers(arguments)?,
        detail: match arguments.format {
            Format::Text => (!arguments.all).then_some(SHOWN_FINDINGS),
            Format::Json => None,
            Format::Sarif => Some(Sarif::MOST_RESULTS),
        },
        baseline: arguments.baseline.as_ref().map(read_baseline).transpose()?.unwrap_or_default(),
        records_baseline: arguments.write_baseline.is_some(),
        debug_files: DebugFiles::list(&arguments.debug)?,
    })
}

fn write_baseline(outcome: &Outcome, path: &Path) -> Result<()> {
    let name = path.display();
    ensure!(
        outcome.errors.is_empty(),
        "the baseline {name} was not written, since not every file could be checked"
    );
    // The option is easily given without its value, and would then take the first file to check as its own.
    let is_replaceable =
        || study::read_file(path).is_ok_and(|text| text.is_empty() || Baseline::parse(&text).is_ok());
    ensure!(
        !path.is_file() || is_replaceable(),
        "{name} exists and is not a baseline; remove it or choose another name"
    );
    let mut text = Vec::new();
    outcome.baseline().write(&mut text)?;
    std::fs::write(path, text).with_context(|| format!("cannot write the baseline {name}"))?;
    say(&format!("Recorded {} in {name}.", count(outcome.count().findings, "finding")));
    Ok(())
}

/// The waivers of `--waive`, followed by those of each `--waive-from` file.
fn waivers(arguments: &Verify) -> Result<Vec<Waiver>> {
    let mut waivers = arguments.waive.clone();
    for file in &arguments.waive_from {
        waivers.extend(patterns::read::<Waiver>(file).context("cannot read waivers")?);
    }
    Ok(waivers)
}
