//! The verifier's findings, for people.

use std::io::{self, Write};

use mitigations::policy::Policy;
use report::text::{Layout, Page, count};
use verify::output::Symbol;
use verify::{Count, Origin, OriginKind, Outcome, Patching, Report};

use super::escape::one_line;
use super::table;

/// How many findings of each rule the text shows for one file.
pub(super) const SHOWN_FINDINGS: usize = 10;
/// How many names of a list it shows.
const SHOWN_NAMES: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Style {
    /// Whether long lists are cut short.
    pub brief: bool,
    pub demangles: bool,
}

pub(super) fn write(outcome: &Outcome, style: Style, out: &mut impl Write) -> io::Result<()> {
    // A file from a folder has its row in the table, and needs no more unless there is something to read about it.
    let has_news = |report: &Report| !report.findings.is_empty() || !report.warnings.is_empty();
    let is_described = |report: &&Report| !report.was_found || !style.brief || has_news(report);
    let mut gap = "";
    for report in outcome.reports.iter().filter(is_described) {
        write!(out, "{}", std::mem::replace(&mut gap, "\n"))?;
        match &outcome.policy {
            _ if !report.holds_code => writeln!(out, "{}: holds no code to check", one_line(&report.file))?,
            Some(policy) => verdict(report, policy, style, out)?,
            None => standings(report, out)?,
        }
        write!(out, "\n{}", page(|page| scope(page, report, style)))?;
    }
    for waiver in outcome.unused_waivers() {
        writeln!(out, "warning: the waiver {} excused nothing", one_line(waiver))?;
    }
    if outcome.reports.len() > 1 || outcome.reports.iter().any(|report| report.was_found) {
        write!(out, "{gap}{}", table::files_by_policies(outcome, style.brief))?;
    }
    Ok(())
}

fn verdict(report: &Report, policy: &Policy, style: Style, out: &mut impl Write) -> io::Result<()> {
    let verdict = match report.count() {
        Count { findings: 0, known: 0, waived: 0 } => format!("meets {policy}"),
        Count { findings: 0, known: 0, waived } => {
            format!("meets {policy}, but for {}", count(waived, "waived finding"))
        }
        Count { findings, known: 0, .. } => format!("does not meet {policy}: {}", count(findings, "finding")),
        Count { findings, known, .. } => {
            format!("does not meet {policy}: {}, and {known} in the baseline", count(findings, "new finding"))
        }
    };
    writeln!(out, "{}: {verdict}", one_line(&report.file))?;
    origins(report, style.brief, out)?;
    for (rule, &Count { findings, .. }) in report.counts.iter().filter(|(_, count)| count.findings > 0) {
        let heading = format!("{rule} ({findings}): {}", rule.meaning());
        write!(out, "\n{}", page(|page| page.paragraph(&heading)))?;
        let mut shown = 0;
        // Findings and steps spell out any control characters in their names.
        let mut line = |indent: usize, item: &dyn std::fmt::Display| match style.demangles {
            true => writeln!(out, "{:indent$}{item}", ""),
            false => writeln!(out, "{:indent$}{item:#}", ""),
        };
        for finding in report.findings.iter().filter(|finding| finding.rule == *rule) {
            line(4, finding)?;
            finding.path.iter().try_for_each(|step| line(8, step))?;
            shown += 1;
        }
        if shown < findings {
            writeln!(out, "    and {} more; --all shows them", findings - shown)?;
        }
    }
    Ok(())
}

/// Where the findings come from, if there are too many to see that at a glance.
fn origins(report: &Report, brief: bool, out: &mut impl Write) -> io::Result<()> {
    let (origins, total) = (&report.origins, report.count().findings);
    if total <= SHOWN_FINDINGS || origins.iter().all(|origin| origin.kind == OriginKind::Unknown) {
        return Ok(());
    }
    let crates = origins.iter().filter(|origin| origin.kind == OriginKind::Crate);
    let heading = match crates.clone().map(|origin| origin.findings).sum() {
        0 => "By origin:".to_owned(),
        rust if rust == total => {
            format!("By origin: all are in Rust code, in {}.", count(crates.count(), "crate"))
        }
        rust => {
            format!("By origin: {rust} of {total} are in Rust code, in {}.", count(crates.count(), "crate"))
        }
    };
    writeln!(out, "\n  {heading}")?;
    let (shown, rest) =
        origins.split_at(if brief { origins.len().min(SHOWN_FINDINGS) } else { origins.len() });
    let width = origins[0].findings.to_string().len();
    for Origin { kind, name, findings, symbols } in shown {
        let origin = match kind {
            OriginKind::Crate => format!("crate {name}"),
            OriginKind::Member => format!("member {name}"),
            OriginKind::Folder => format!("folder {name}"),
            OriginKind::Unknown => "code without debug information".to_owned(),
        };
        writeln!(out, "    {findings:width$} in {} ({})", one_line(&origin), count(*symbols, "symbol"))?;
    }
    if !rest.is_empty() {
        let findings: usize = rest.iter().map(|origin| origin.findings).sum();
        writeln!(out, "    {findings:width$} in {}; --all shows them", count(rest.len(), "other origin"))?;
    }
    Ok(())
}

fn standings(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let met: Vec<_> = report.policies.iter().filter(|it| it.met).map(|it| it.policy).collect();
    let met = if met.is_empty() { "no policy".to_owned() } else { met.join(", ") };
    let rows = report.policies.iter().map(|standing| {
        let verdict = match standing {
            _ if standing.inapplicable => "not for kernel code".to_owned(),
            _ if standing.met => "met".to_owned(),
            _ => count(standing.findings, "finding"),
        };
        vec![standing.policy.to_owned(), verdict]
    });
    write!(
        out,
        "{}: meets {met}\n\n{}",
        one_line(&report.file),
        page(|page| page.table("lr", rows.collect()))
    )
}

fn page(fill: impl FnOnce(&mut Page)) -> String {
    let mut page = Page::default();
    fill(&mut page);
    page.finish()
}

/// What the verdict covers, and what it does not.
fn scope(page: &mut Page, report: &Report, style: Style) {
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
    report.kernel.iter().for_each(|kernel| patching(page, kernel));
    report.debug_file.iter().for_each(|file| page.item("Debug:     ", &one_line(file)));
    let boundary = &report.boundary;
    let name = |name: &String| if style.demangles { Symbol(name).to_string() } else { name.clone() };
    let imports = boundary.imports.iter().map(name).collect();
    let lists = [
        ("Boundary:  ", &[&boundary.stubs[..], &boundary.start_up].concat(), usize::MAX),
        ("Imports:   ", &imports, if style.brief { SHOWN_NAMES } else { usize::MAX }),
        ("Libraries: ", &report.needed, usize::MAX),
    ];
    for (label, names, most) in lists.into_iter().filter(|(_, names, _)| !names.is_empty()) {
        let mut list = one_line(&names[..names.len().min(most)].join(", "));
        if names.len() > most {
            list += &format!(" and {} more", names.len() - most);
        }
        page.item(label, &list);
    }
    if boundary.unchecked_stubs > 0 {
        page.item(
            "Stubs:     ",
            &format!("{} for imports, not checked", count(boundary.unchecked_stubs, "linker stub")),
        );
    }
    for waived in report.waivers.iter().filter(|waived| waived.findings > 0) {
        page.item("Waived:    ", &format!("{} ({})", waived.waiver, count(waived.findings, "finding")));
    }
    if report.fixed > 0 {
        page.item("Fixed:     ", &format!("{} of the baseline", count(report.fixed, "finding")));
    }
    report.warnings.iter().for_each(|warning| page.item("Warning:   ", &one_line(warning)));
}

/// What the kernel changes in the code, and the indirect branches that were accepted for that reason.
fn patching(page: &mut Page, kernel: &Patching) {
    let tables = [
        (kernel.returns, "return"),
        (kernel.retpolines, "retpoline"),
        (kernel.alternatives, "alternative"),
        (kernel.jump_labels, "jump label"),
        (kernel.static_calls, "static call"),
    ];
    let patched =
        Vec::from_iter(tables.iter().filter(|it| it.0 > 0).map(|&(number, noun)| count(number, noun)));
    page.item("Patched:   ", &if patched.is_empty() { "nothing".to_owned() } else { patched.join(", ") });
    let accepted = [
        (kernel.replaced_branches, "that patching replaces"),
        (kernel.boot_branches, "in .init.text, which is freed after booting"),
    ];
    for (number, why) in accepted.into_iter().filter(|it| it.0 > 0) {
        page.item(
            "Accepted:  ",
            &format!("{number} indirect {} {why}", if number == 1 { "branch" } else { "branches" }),
        );
    }
}
