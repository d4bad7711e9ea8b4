//! What one configuration gives up against another, judged for each vulnerability and boundary.
//!
//! In doubt, this reports a loss. Protection that is partial, optional or of unknown worth still counts as something to
//! lose, and a change that cannot be ranked counts as a loss.

use std::collections::BTreeSet;

use mitigations::boot::{Line, weakens};
use mitigations::compiler::{Mark, expected_marks};
use mitigations::policy::Part;
use mitigations::{Boundary, Level, Loss, Origin, State, Vulnerability, losses};

use crate::Exposure;
use crate::data::Subject;

/// Counts the pairs of a flaw and a boundary that one configuration protects better than another. Values are
/// compared by the first field, and then by the second.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Gains {
    /// The pairs that had no protection, and now have some.
    no_longer_open: usize,
    /// Those that are now fully protected.
    closed: usize,
}

impl Subject {
    /// Every flaw of the machine under this configuration, with the mitigations that the workloads asked for.
    fn status(&self) -> Vec<Vulnerability> {
        let mut status = self.machine.status();
        for (control, _) in self.observed.state.process.iter().filter(|(_, active)| **active) {
            let (name, boundary) = control.protects();
            status
                .iter_mut()
                .filter(|flaw| flaw.name == name)
                .for_each(|flaw| flaw.protection.request(boundary));
        }
        status
    }

    /// The kernel command line that chose its mitigations. A configuration's parameters replace the owner's.
    fn line(&self) -> Line {
        Line::of(self.asked.boot.as_ref().or(self.owner_line.as_ref()).map_or("", String::as_str))
    }
}

/// The protection that `before` has, and `subject` lacks.
pub(super) fn exposed(before: &Subject, subject: &Subject) -> Vec<Exposure> {
    let (then, now) = (before.line(), subject.line());
    // If an imported file does not list the machine's vulnerabilities, no loss can be inferred from their absence.
    let known = if subject.machine.vulnerabilities.is_empty() { Vec::new() } else { before.status() };
    let lost = losses(&known, &subject.status(), |name, boundary| weakens(&then, &now, name, boundary));
    let flaws = lost.into_iter().map(|Loss { flaw, boundaries }| Exposure::of(flaw, boundaries));
    flaws.chain(older_microcode(before, subject)).chain(lost_hardening(before, subject)).collect()
}

/// Whether the measured program is fully protected at that level.
fn is_full(level: Level) -> bool {
    level >= Level::Requested
}

/// What `subject` protects better than `before` on `boundaries`. A level that either side does not show is no gain.
pub(crate) fn gains(before: &Subject, subject: &Subject, boundaries: &[Boundary]) -> Gains {
    let (mut gains, after) = (Gains::default(), subject.status());
    for then in before.status() {
        let now = after.iter().find(|now| now.name == then.name && now.origin == Origin::Reported);
        let Some(now) = now else { continue };
        for &boundary in boundaries {
            let Some((then, now)) = then.protection.level(boundary).zip(now.protection.level(boundary))
            else {
                continue;
            };
            gains.no_longer_open += usize::from(then < Level::Unknown && now > Level::Unknown);
            gains.closed += usize::from(then != Level::Unknown && !is_full(then) && is_full(now));
        }
    }
    gains
}

/// Where `subject` falls short of full protection on `boundaries`; with `wholly`, only where it is known to be open.
pub(crate) fn gaps(subject: &Subject, boundaries: &[Boundary], wholly: bool) -> Vec<Exposure> {
    let gap = |flaw: Vulnerability| {
        let open_for_unknown_reason = flaw.state == State::Vulnerable && !flaw.protection.is_understood();
        let falls_short =
            |level| !is_full(level) && (!wholly || level < Level::Unknown || open_for_unknown_reason);
        let short = boundaries
            .iter()
            .copied()
            .filter(|&boundary| flaw.protection.level(boundary).is_some_and(falls_short));
        let short = Vec::from_iter(short);
        (!short.is_empty()).then(|| Exposure::of(flaw, short))
    };
    subject.status().into_iter().filter_map(gap).collect()
}

/// Older microcode counts as a loss, since an update may fix flaws on which the kernel does not report.
fn older_microcode(before: &Subject, subject: &Subject) -> Option<Exposure> {
    let revision = |of: &Subject| {
        u64::from_str_radix(of.machine.microcode.as_deref()?.trim_start_matches("0x"), 16).ok()
    };
    (before.machine.cpu == subject.machine.cpu && revision(subject)? < revision(before)?).then(|| Exposure {
        name: "microcode".to_owned(),
        title: "Whatever the newer microcode fixes".to_owned(),
        boundaries: Boundary::ALL.to_vec(),
        state: State::Unknown,
    })
}

/// One kind of hardening in a program: a part of a policy, or what a compiler's own flag adds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hardening {
    Policy(Part),
    Flag(Mark),
}

impl Hardening {
    fn of(subject: &Subject) -> BTreeSet<Self> {
        let config = &subject.asked;
        let flags = Vec::from_iter(config.cc.iter().chain(&config.cflags).map(String::as_str)).join(" ");
        let has = |&part: &Part| config.harden.as_ref().is_some_and(|policy| policy.has(part));
        let parts = Part::ALL.into_iter().filter(has).map(Self::Policy);
        parts.chain(expected_marks(&flags).into_iter().map(Self::Flag)).collect()
    }

    /// Whether a program with `others` has this protection too. `strict` stops every path that `mask` disarms, and
    /// either does all that a compiler's own masks do.
    fn is_covered_by(self, others: &BTreeSet<Self>) -> bool {
        let is_masking = matches!(self, Self::Policy(Part::Mask) | Self::Flag(Mark::Mask));
        let stands_in = [Part::Mask, Part::Strict].iter().any(|&part| others.contains(&Self::Policy(part)));
        others.contains(&self) || is_masking && stands_in
    }

    fn name(self) -> &'static str {
        match self {
            Self::Policy(part) => part.name(),
            Self::Flag(mark) => mark.plural(),
        }
    }
}

fn lost_hardening(before: &Subject, subject: &Subject) -> Option<Exposure> {
    let (now, loses_proof) =
        (Hardening::of(subject), before.asked.is_provable() && !subject.asked.is_provable());
    let lost = Hardening::of(before).into_iter().filter(|then| loses_proof || !then.is_covered_by(&now));
    let lost = Vec::from_iter(lost.map(Hardening::name));
    (!lost.is_empty()).then(|| Exposure {
        name: "hardening".to_owned(),
        title: format!("The program's own hardening ({})", lost.join(", ")),
        boundaries: Vec::new(),
        state: State::Vulnerable,
    })
}
