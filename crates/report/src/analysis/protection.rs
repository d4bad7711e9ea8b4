//! What one configuration gives up against another, judged for each vulnerability and boundary.
//!
//! This errs towards alarm. Protection that is partial, optional or of unknown worth still counts as something to
//! lose, and a change that cannot be ranked counts as a loss.

use std::collections::BTreeSet;

use mitigations::Boundary::{self, CrossThread, UserUser};
use mitigations::compiler::expected_marks;
use mitigations::policy::Part;
use mitigations::process::Control;
use mitigations::{State, Vulnerability};
use serde::Serialize;

use crate::data::Subject;

/// Protection that is given up, or lacking.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Exposure {
    /// The vulnerability's file, or `microcode`, or `hardening`.
    pub name: String,
    /// What people call it.
    pub title: String,
    /// The boundaries at stake. The hardening of a program's own code has none.
    pub boundaries: Vec<Boundary>,
    /// How the configuration stands.
    pub state: State,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Grade {
    Open,
    /// A control acts only in some places, or for programs that ask.
    Optional,
    Partial,
    Full,
}

/// One vulnerability under one configuration.
struct Standing<'a> {
    flaw: Vulnerability,
    subject: &'a Subject,
}

impl<'a> Standing<'a> {
    /// A kernel without the file has never heard of the flaw.
    fn of(subject: &'a Subject, name: &str) -> Self {
        let raw = subject.machine.vulnerabilities.get(name).map_or("Vulnerable", String::as_str);
        Self { flaw: Vulnerability::read(name, raw), subject }
    }

    fn boundaries(&self) -> &[Boundary] {
        let all = self.flaw.name == "spectre_v2" || self.flaw.boundaries.is_empty();
        if all { &Boundary::ALL } else { &self.flaw.boundaries }
    }

    /// The main mechanism, without the fields that follow it.
    fn head(&self) -> &str {
        self.flaw.mechanism.split("; ").next().unwrap_or_default()
    }

    fn grade(&self, boundary: Boundary) -> Grade {
        let flaw = &self.flaw;
        let control = match (flaw.name.as_str(), boundary) {
            ("spec_store_bypass", UserUser) => Some(Control::Ssbd),
            ("spectre_v2", UserUser) => Some(Control::Ibpb),
            ("spectre_v2", CrossThread) => Some(Control::Stibp),
            _ => None,
        };
        let asked =
            control.is_some_and(|control| self.subject.observed.state.process.get(&control) == Some(&true));
        let on_offer = control.is_some_and(|control| flaw.mechanism.contains(&format!("({control})")));
        let no_sibling = boundary == CrossThread && self.subject.machine.smt.active == Some(false);
        let bare = flaw.raw.split([';', ',']).next().unwrap_or_default().trim().to_lowercase();
        // Linux calls a mitigation that it finds too weak `Vulnerable: ...`, and it still acts.
        let acts = flaw.state != State::Vulnerable
            || bare.starts_with("vulnerable:") && bare != "vulnerable: no microcode";
        let in_reach = flaw.boundaries.is_empty() || flaw.boundaries.contains(&boundary);
        if flaw.state == State::NotAffected || flaw.protects.contains(&boundary) || asked || no_sibling {
            Grade::Full
        } else if in_reach && acts {
            Grade::Partial
        } else if on_offer {
            Grade::Optional
        } else {
            Grade::Open
        }
    }

    fn is_weaker(&self, before: &Self, boundary: Boundary) -> bool {
        let (now, then) = (self.grade(boundary), before.grade(boundary));
        // The words for a line that is not understood are all alike, so there the text itself decides.
        let unread =
            [self, before].iter().any(|side| matches!(side.flaw.state, State::Unknown | State::Vulnerable));
        let replaced = self.head() != before.head() || unread && self.flaw.raw != before.flaw.raw;
        let improved = before.flaw.state == State::Vulnerable
            && matches!(self.flaw.state, State::Partial | State::Mitigated);
        now < then || (now, then) == (Grade::Partial, Grade::Partial) && replaced && !improved
    }

    fn exposure(&self, at_stake: impl Fn(Boundary) -> bool) -> Option<Exposure> {
        let boundaries = Vec::from_iter(Boundary::ALL.into_iter().filter(|&boundary| at_stake(boundary)));
        let Vulnerability { name, title, state, .. } = self.flaw.clone();
        (!boundaries.is_empty()).then_some(Exposure { name, title, boundaries, state })
    }
}

/// The protection that `before` has, and `subject` lacks.
pub(super) fn exposed(before: &Subject, subject: &Subject) -> Vec<Exposure> {
    // A file that says nothing of its machine shows nothing to be lost.
    let known = !subject.machine.vulnerabilities.is_empty();
    let flaws = before.machine.vulnerabilities.keys().filter(|_| known).filter_map(|name| {
        let (then, now) = (Standing::of(before, name), Standing::of(subject, name));
        let crosses =
            |boundary| then.boundaries().contains(&boundary) || now.boundaries().contains(&boundary);
        let unlisted =
            then.flaw.state == State::NotAffected && !subject.machine.vulnerabilities.contains_key(name);
        now.exposure(|boundary| !unlisted && crosses(boundary) && now.is_weaker(&then, boundary))
    });
    flaws.chain(older_microcode(before, subject)).chain(lost_hardening(before, subject)).collect()
}

/// Where `subject` falls short of full protection on `boundaries`; with `wholly`, only where it has none.
pub(crate) fn gaps(subject: &Subject, boundaries: &[Boundary], wholly: bool) -> Vec<Exposure> {
    let enough = if wholly { Grade::Optional } else { Grade::Full };
    let gap = |name: &String| {
        let own = Standing::of(subject, name);
        own.exposure(|boundary| {
            boundaries.contains(&boundary)
                && own.boundaries().contains(&boundary)
                && own.grade(boundary) < enough
        })
    };
    subject.machine.vulnerabilities.keys().filter_map(gap).collect()
}

/// Microcode also fixes flaws that have no file.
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

fn lost_hardening(before: &Subject, subject: &Subject) -> Option<Exposure> {
    let hardening = |of: &Subject| {
        let config = &of.asked;
        let flags = Vec::from_iter(config.cc.iter().chain(&config.cflags).map(String::as_str)).join(" ");
        let has = |part| config.harden.as_ref().is_some_and(|policy| policy.has(part));

        let parts = Part::ALL.into_iter().filter(|&(part, ..)| has(part)).map(|(_, name, _)| name);
        let marks = expected_marks(&flags).into_iter().map(|mark| mark.plural());
        (BTreeSet::from_iter(parts.chain(marks)), config.is_provable())
    };
    let ((then, was_proved), (now, proved)) = (hardening(before), hardening(subject));
    let lost: Vec<&str> =
        then.iter().copied().filter(|name| !now.contains(name) || was_proved && !proved).collect();
    (!lost.is_empty()).then(|| Exposure {
        name: "hardening".to_owned(),
        title: format!("The program's own hardening ({})", lost.join(", ")),
        boundaries: Vec::new(),
        state: State::Vulnerable,
    })
}
