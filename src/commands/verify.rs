//! `spectax verify`

use std::collections::BTreeMap;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use mitigations::policy::Policy;
use report::text::{Page, count, printable};
use verify::output::{self, Outcome};
use verify::{Error, Finding, Options, Report, Rule, Waiver};

use crate::console::say;
use crate::{FAILED, NO};

/// How many findings of each rule the text shows for one file.
const SHOWN_FINDINGS: usize = 10;
/// How many names of a list it shows.
const SHOWN_NAMES: usize = 12;

#[derive(Args)]
pub struct Verify {
    /// Executables, shared objects, objects or archives
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The policy, such as seses or strict+retpoline [default: tell which policies each file meets]
    #[arg(long)]
    policy: Option<Policy>,
    /// Excuse the findings in one symbol, or those of one rule in it; may be repeated
    #[arg(long, value_name = "[RULE:]SYMBOL")]
    waive: Vec<Waiver>,
    /// Show every finding and every import in the text, not just the first few
    #[arg(long)]
    all: bool,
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
    let brief = arguments.format == Format::Text && !arguments.all;
    let options = Options { waivers: arguments.waive.clone(), detail: brief.then_some(SHOWN_FINDINGS) };
    let mut outcome = Outcome { policy: arguments.policy.clone(), reports: Vec::new(), errors: Vec::new() };
    for file in &arguments.files {
        let checked = match &outcome.policy {
            Some(policy) => verify::check(file, policy, &options),
            None => verify::survey(file, &options),
        };
        match checked {
            Ok(report) => outcome.reports.push(report),
            Err(error @ Error::Experiment(_)) => return Err(error.into()),
            Err(error) => {
                say(&format!("error: {}", one_line(&error.to_string())));
                outcome.errors.push(error);
            }
        }
    }
    match arguments.format {
        Format::Text if outcome.reports.is_empty() => {}
        Format::Text => stream(|out| text(&outcome, brief, out))?,
        Format::Json => stream(|out| output::json(&outcome, out))?,
        Format::Sarif => stream(|out| output::sarif(&outcome, out))?,
    }
    let status = match (outcome.errors.is_empty(), outcome.findings().next()) {
        (false, _) => FAILED,
        (true, Some(_)) => NO,
        (true, None) => 0,
    };
    // The process ends here, which frees a million findings faster than we could.
    std::mem::forget(outcome);
    Ok(status)
}

/// Writes a result that may be too large to hold twice. A reader that has seen enough is no error.
fn stream(write: impl FnOnce(&mut BufWriter<io::StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the report"),
        _ => Ok(()),
    }
}

fn text(outcome: &Outcome, brief: bool, out: &mut impl Write) -> io::Result<()> {
    for (number, report) in outcome.reports.iter().enumerate() {
        if number > 0 {
            writeln!(out)?;
        }
        match &outcome.policy {
            Some(policy) => verdict(report, policy, brief, out)?,
            None => standings(report, out)?,
        }
        write!(out, "\n{}", page(|page| scope(page, report, brief)))?;
    }
    let mut unused = outcome.unused_waivers().into_iter();
    unused.try_for_each(|waiver| writeln!(out, "warning: the waiver {} excused nothing", one_line(waiver)))
}

fn verdict(report: &Report, policy: &Policy, brief: bool, out: &mut impl Write) -> io::Result<()> {
    let waived: usize = report.waivers.iter().map(|waived| waived.findings).sum();
    let verdict = match (report.findings.len(), waived) {
        (0, 0) => format!("meets {policy}"),
        (0, _) => format!("meets {policy}, but for {}", count(waived, "waived finding")),
        (found, _) => format!("does not meet {policy}: {}", count(found, "finding")),
    };
    writeln!(out, "{}: {verdict}", one_line(&report.file))?;
    let mut by_rule = BTreeMap::<Rule, Vec<&Finding>>::new();
    report.findings.iter().for_each(|finding| by_rule.entry(finding.rule).or_default().push(finding));
    for (rule, findings) in by_rule {
        let heading = format!("{rule} ({}): {}", findings.len(), rule.meaning());
        write!(out, "\n{}", page(|page| page.paragraph(&heading)))?;
        let shown = if brief { findings.len().min(SHOWN_FINDINGS) } else { findings.len() };
        // Findings and steps spell out any control characters in their names.
        for finding in &findings[..shown] {
            writeln!(out, "    {finding}")?;
            finding.path.iter().try_for_each(|step| writeln!(out, "        {step}"))?;
        }
        if shown < findings.len() {
            writeln!(out, "    and {} more; --all shows them", findings.len() - shown)?;
        }
    }
    Ok(())
}

fn standings(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let met: Vec<_> = report.policies.iter().filter(|it| it.met).map(|it| it.policy).collect();
    let met = if met.is_empty() { "no policy".to_owned() } else { met.join(", ") };
    let rows = report.policies.iter().map(|standing| {
        let verdict = if standing.met { "met".to_owned() } else { count(standing.findings, "finding") };
        vec![standing.policy.to_owned(), verdict]
    });
    write!(out, "{}: meets {met}\n\n{}", one_line(&report.file), page(|page| page.table("lr", rows)))
}

fn page(write: impl FnOnce(&mut Page)) -> String {
    let mut page = Page::default();
    write(&mut page);
    page.finish()
}

/// What the verdict covers, and what it does not.
fn scope(page: &mut Page, report: &Report, brief: bool) {
    let coverage = report.coverage;
    let mut checked = [
        count(coverage.functions, "function"),
        count(coverage.instructions, "instruction"),
        count(coverage.bytes, "byte"),
    ];
    let rest = [
        (coverage.data_bytes, "data"),
        (coverage.boundary_bytes, "boundary"),
        (coverage.undecoded_bytes, "unknown use"),
    ];
    let rest: Vec<_> = rest
        .iter()
        .filter(|(bytes, _)| *bytes > 0)
        .map(|(bytes, what)| format!("{} of {what}", count(*bytes, "byte")))
        .collect();
    if !rest.is_empty() {
        checked[2] += &format!("; not checked: {}", rest.join(", "));
    }
    page.item("Checked:   ", &checked.join(", "));
    let boundary = &report.boundary;
    let lists = [
        ("Boundary:  ", &[&boundary.stubs[..], &boundary.start_up].concat(), usize::MAX),
        ("Imports:   ", &boundary.imports, if brief { SHOWN_NAMES } else { usize::MAX }),
        ("Libraries: ", &report.needed, usize::MAX),
    ];
    for (label, names, most) in lists.into_iter().filter(|(_, names, _)| !names.is_empty()) {
        let mut list = one_line(&names[..names.len().min(most)].join(", "));
        if names.len() > most {
            list += &format!(" and {} more", names.len() - most);
        }
        page.item(label, &list);
    }
    for waived in report.waivers.iter().filter(|waived| waived.findings > 0) {
        page.item("Waived:    ", &format!("{} ({})", waived.waiver, count(waived.findings, "finding")));
    }
    report.warnings.iter().for_each(|warning| page.item("Warning:   ", &one_line(warning)));
}

/// Keeps a name from driving the terminal, or passing for a line of ours.
fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}
