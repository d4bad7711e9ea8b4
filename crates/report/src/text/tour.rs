//! The report on the first run, for someone who is new to all this.

use mitigations::State;
use mitigations::process::Control;
use study::Config;
use workloads::{Builtin, Kind};

use super::figures::count;
use super::page::Page;
use super::results::{blocks, caveats, comparison};
use crate::status::describe;
use crate::{ConfigReport, Report};

pub(super) fn write(page: &mut Page, report: &Report) {
    page.line("What speculation mitigations cost on this machine");
    page.line(&describe(&report.machine));
    page.gap();
    page.line(
        "A CPU runs ahead by guessing what a program will do next. Its wrong guesses can leak secrets: that is \
         Spectre and its relatives. Mitigations stop the guessing where it is dangerous, and that takes time.",
    );
    what_is_on(page, report);
    building_blocks(page, report);
    per_process(page, report);
    compiler(page, report);
    caveats(page, report);
    next(page, report);
}

fn what_is_on(page: &mut Page, report: &Report) {
    page.heading("1. Which mitigations are on");
    let (spared, affected): (Vec<_>, Vec<_>) =
        report.machine.status().into_iter().partition(|flaw| flaw.state == State::NotAffected);
    if spared.is_empty() && affected.is_empty() {
        page.paragraph("This kernel does not say.");
    }
    page.table(
        "llw",
        affected.into_iter().map(|flaw| vec![flaw.title, flaw.state.name().to_owned(), flaw.mechanism]),
    );
    if !spared.is_empty() {
        page.paragraph(&format!("This CPU is not affected by {}.", count(spared.len(), "other known flaw")));
    }
}

fn building_blocks(page: &mut Page, report: &Report) {
    page.heading("2. What each building block costs, in nanoseconds");
    page.paragraph("Mitigations are made of these. A + marks what one use adds to the same code without it.");
    page.gap();
    blocks(page, &report.blocks.iter().collect::<Vec<_>>());
    let absent = report.left_out.iter().filter_map(|left| {
        Builtin::find(&left.name).filter(|builtin| matches!(builtin.kind, Kind::Block(_)))
    });
    let absent: Vec<&str> = absent.map(|builtin| builtin.title).collect();
    if !absent.is_empty() {
        page.paragraph(&format!("These exist only on x86-64: {}.", absent.join(", ")));
    }
    left_out(page, report, Control::Ibpb);
}

fn asks(config: &Config, control: Control) -> bool {
    config.process.contains_key(&control)
}

/// One line on why a control was not measured. The kernel's own words are in the JSON report.
fn left_out(page: &mut Page, report: &Report, control: Control) {
    for left in
        report.left_out.iter().filter(|left| left.asked.as_ref().is_some_and(|config| asks(config, control)))
    {
        let cause = left.reason.split_once(", but ").map_or(left.reason.as_str(), |(_, cause)| cause);
        page.paragraph(&format!("{control} is not measured: {}.", cause.split(" (").next().unwrap_or(cause)));
    }
}

fn measured(page: &mut Page, config: &ConfigReport) {
    let proof = config.reason.clone().unwrap_or_else(|| config.evidence.join("; "));
    page.paragraph(&format!("{}: {proof}", config.status.name()));
    comparison(page, config, &|name| Builtin::find(name).map_or(name, |builtin| builtin.title).to_owned());
    page.gap();
}

fn per_process(page: &mut Page, report: &Report) {
    page.heading("3. What it costs a program to ask for more protection");
    for control in [Control::Ssbd, Control::Stibp] {
        page.gap();
        page.paragraph(&format!("{}.", control.plain()));
        for config in report.configs.iter().filter(|config| asks(&config.asked, control)) {
            if control == Control::Stibp && config.state.process.get(&Control::Ibpb) == Some(&true) {
                page.paragraph("Asking for it brings IBPB too, so both are in these figures.");
            }
            measured(page, config);
        }
        left_out(page, report, control);
    }
}

fn compiler(page: &mut Page, report: &Report) {
    page.heading("4. What the C compiler's hardening costs, on small programs");
    if !report.machine.is_x86_64() {
        return page
            .paragraph("Not measured: retpolines, return thunks and load fences exist only on x86-64.");
    }
    for config in report.configs.iter().filter(|config| config.asked.changes_builds()) {
        page.gap();
        page.paragraph(&format!("{} ({})", config.name, config.asked.summary()));
        measured(page, config);
    }
    let absent: Vec<_> = report
        .left_out
        .iter()
        .filter(|left| left.asked.as_ref().is_some_and(Config::changes_builds))
        .collect();
    for alike in absent.chunk_by(|a, b| a.reason == b.reason) {
        let names: Vec<&str> = alike.iter().map(|left| left.name.as_str()).collect();
        page.paragraph(&format!("Not measured ({}): {}", names.join(", "), alike[0].reason));
    }
}

fn next(page: &mut Page, report: &Report) {
    page.heading("What to run next");
    let path = report.path.to_string_lossy();
    let again = format!("spectax report {} --format json", shlex::try_quote(&path).unwrap_or_default());
    for (purpose, command) in [
        ("Price your own command under all that can be switched here:", "spectax run -- YOUR COMMAND"),
        (
            "Start a study of your own build, with and without hardening:",
            "spectax plan --preset compiler --out study.toml",
        ),
        ("See each flaw with its CVEs and the kernel's own words:", "spectax status"),
        ("Get these figures as data:", &again),
    ] {
        page.paragraph(purpose);
        page.verbatim("  ", command);
    }
}
