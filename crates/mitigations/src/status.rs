//! Turns one line of sysfs into a state and plain words.
//!
//! This errs towards alarm: a line counts as safe only if every word of it is understood.

use serde::Serialize;

use crate::System;
use crate::catalogue::{self, Boundary};
use crate::phrases::{self, Phrase, fold};

/// How a machine stands against one vulnerability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// The CPU does not have the flaw.
    NotAffected,
    /// A mitigation is active.
    Mitigated,
    /// A mitigation is active, but the system reports a part as open or leaves it to each process.
    Partial,
    /// Open.
    Vulnerable,
    /// The system cannot tell, or spectax does not know its wording.
    Unknown,
}

impl State {
    /// Every state.
    pub const ALL: [Self; 5] =
        [Self::Vulnerable, Self::Unknown, Self::Partial, Self::Mitigated, Self::NotAffected];

    /// The name that every output format uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::NotAffected => "not-affected",
            Self::Mitigated => "mitigated",
            Self::Partial => "partial",
            Self::Vulnerable => "vulnerable",
            Self::Unknown => "unknown",
        }
    }
}

/// One vulnerability on one machine.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Vulnerability {
    /// The name of its sysfs file.
    pub name: String,
    /// The name that people know it by.
    pub title: String,
    /// How the machine stands.
    pub state: State,
    /// What is being done about it, in plain words.
    pub mechanism: String,
    /// Its CVE identifiers.
    pub cves: &'static [&'static str],
    /// The boundaries that the flaw crosses.
    pub boundaries: Vec<Boundary>,
    /// The boundaries that the active mitigation protects for every process.
    pub protects: Vec<Boundary>,
    /// The text as it was read.
    pub raw: String,
}

impl Vulnerability {
    /// Interprets the text `raw` of the sysfs file `name`.
    pub fn read(name: &str, raw: &str) -> Self {
        let entry = catalogue::find(name);
        let mut read = Self {
            name: name.to_owned(),
            title: entry.map_or(name, |entry| entry.title).to_owned(),
            state: State::Unknown,
            mechanism: "spectax does not know this vulnerability".to_owned(),
            cves: entry.map_or(&[], |entry| entry.cves),
            boundaries: entry.map_or(&[][..], |entry| entry.boundaries).to_vec(),
            protects: Vec::new(),
            raw: raw.to_owned(),
        };
        if entry.is_some() {
            read.interpret();
        }
        read
    }

    fn interpret(&mut self) {
        if let Some(verdict) = System::interpret(&self.name, &self.raw) {
            (self.state, self.mechanism) = (verdict.state, verdict.mechanism.to_owned());
            return self.protect(|boundary| verdict.leaves.contains(boundary));
        }
        let (phrases, understood) = split(&self.name, &self.raw);
        let head = phrases.first().map(|head| head.state);
        if !understood {
            (self.state, self.mechanism) = match head {
                Some(State::Vulnerable) => {
                    (State::Vulnerable, "open, for a reason that spectax does not know".into())
                }
                Some(State::Unknown) => (State::Unknown, "the kernel cannot tell".into()),
                _ => (State::Unknown, "spectax does not know this wording".into()),
            };
            return;
        }
        self.state = match phrases[0].state {
            State::Mitigated if phrases.iter().any(|field| field.state == State::Partial) => State::Partial,
            state => state,
        };
        let plain: Vec<&str> =
            phrases.iter().map(|phrase| phrase.plain).filter(|plain| !plain.is_empty()).collect();
        self.mechanism = plain.join("; ");
        for added in phrases.iter().flat_map(|phrase| phrase.adds) {
            if !self.boundaries.contains(added) {
                self.boundaries.push(*added);
            }
        }
        self.protect(|boundary| phrases.iter().any(|phrase| phrase.leaves.contains(boundary)));
    }

    fn protect(&mut self, left: impl Fn(&Boundary) -> bool) {
        if matches!(self.state, State::Mitigated | State::Partial) {
            self.protects = self.boundaries.iter().copied().filter(|boundary| !left(boundary)).collect();
        }
    }
}

/// The known phrases that `raw` starts with, and whether they are the whole of it.
pub(crate) fn split(name: &str, raw: &str) -> (Vec<&'static Phrase>, bool) {
    let (heads, fields) = phrases::grammar(name);
    let folded = fold(raw);
    let mut rest = folded.as_str();
    let mut found: Vec<&Phrase> =
        take(&mut rest, heads.iter().chain(phrases::ANY_FILE)).into_iter().collect();
    if found.first().is_some_and(|head| head.state != State::NotAffected) {
        // No field is ever repeated, which bounds the work on a line of any length.
        found.extend(std::iter::from_fn(|| take(&mut rest, fields.iter())).take(fields.len()));
    }
    // A text that ends with a separator has lost its end.
    let understood = !found.is_empty() && rest.is_empty() && !raw.trim_end().ends_with([';', ',', ':', '+']);
    (found, understood)
}

/// Removes the longest of `phrases` that `rest` starts with.
fn take(rest: &mut &str, phrases: impl Iterator<Item = &'static Phrase>) -> Option<&'static Phrase> {
    let (phrase, after) = phrases
        .filter_map(|phrase| Some((phrase, rest.strip_prefix(&fold(phrase.text))?)))
        .min_by_key(|(_, after)| after.len())?;
    *rest = after;
    Some(phrase)
}
