//! A kernel command line, split as the kernel splits it.

use std::fmt;

use super::options::{self, Setting};
use crate::suggest;

/// Starts the parameter by which spectax knows a boot for its own.
pub const TOKEN: &str = "spectax.boot";
/// x86 cuts a line at 2,048 bytes, and the machine's own parameters need room too.
const LONGEST_REQUEST: usize = 1024;

/// Real parameters that lie a slip away from one of ours.
const NEIGHBOURS: &[&str] = &[
    "mce", "md", "mem", "msi", "nopat", "nopku", "nopv", "nosmap", "nosmep", "nosmp", "nosgx", "pci", "psi",
    "tsc",
];
/// With these, a test boot might never reach the service that brings the machine back.
const STRANDING: &[&str] = &[
    "--",
    "_b",
    "1",
    "S",
    "break",
    "emergency",
    "init",
    "rd.break",
    "rd.systemd.unit",
    "rdinit",
    "rescue",
    "s",
    "single",
    "systemd.unit",
];
/// Make a boot that fails, in the kernel or in dracut, start again instead of waiting.
const ON_FAILURE: [&str; 3] = ["panic=10", "rd.shell=0", "rd.emergency=reboot"];
/// The names of flaws and features that people take for parameters.
const MISNOMERS: &[(&str, &str)] = &[
    ("bhi", "spectre_bhi"),
    ("downfall", "gather_data_sampling"),
    ("gds", "gather_data_sampling"),
    ("ht", "nosmt"),
    ("ibpb", "spectre_v2_user"),
    ("ibrs", "spectre_v2"),
    ("inception", "spec_rstack_overflow"),
    ("itlb_multihit", "kvm.nx_huge_pages"),
    ("its", "indirect_target_selection"),
    ("meltdown", "pti"),
    ("nomitigations", "mitigations"),
    ("retpoline", "spectre_v2"),
    ("rfds", "reg_file_data_sampling"),
    ("smt", "nosmt"),
    ("spec_store_bypass", "spec_store_bypass_disable"),
    ("spectre", "spectre_v2"),
    ("spectre_v1", "nospectre_v1"),
    ("srso", "spec_rstack_overflow"),
    ("stibp", "spectre_v2_user"),
    ("taa", "tsx_async_abort"),
];

/// The kernel's parameters, and the words after `--`, which are for init.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    words: Vec<String>,
    for_init: Vec<String>,
}

/// Why a request would not do what its author meant.
#[derive(Debug, PartialEq)]
pub struct Mistake {
    /// What is wrong.
    pub message: String,
    /// What to write instead.
    pub help: String,
}

/// A word's name, in which the kernel takes `-` for `_`, and its value.
pub(super) fn split(word: &str) -> (String, Option<&str>) {
    let word = word.trim_matches('"');
    let (key, value) =
        word.split_once('=').map_or((word, None), |(key, value)| (key, Some(value.trim_matches('"'))));
    (if key == "--" { key.to_owned() } else { key.replace('-', "_") }, value)
}

fn is_mitigation(word: &str) -> bool {
    options::keys().any(|key| key == split(word).0)
}

impl Line {
    /// Splits any line. Spaces between double quotes split nothing.
    pub fn of(text: &str) -> Self {
        let mut quoted = false;
        let ends_word = |c: char| {
            quoted ^= c == '"';
            c.is_whitespace() && !quoted
        };
        let mut all = text.split(ends_word).filter(|word| !word.is_empty()).map(str::to_owned);
        let words = all.by_ref().take_while(|word| word != "--").collect();
        Self { words, for_init: all.collect() }
    }

    /// Splits a configuration's `boot`, and finds what the kernel would ignore without a word.
    pub fn request(text: &str) -> Result<Self, Mistake> {
        let mistake = |message: String, help: &str| Err(Mistake { message, help: help.to_owned() });
        if text.len() > LONGEST_REQUEST {
            return mistake(
                format!("this is longer than {LONGEST_REQUEST} bytes"),
                "the kernel would cut it short",
            );
        }
        if let Some(odd) =
            text.chars().find(|c| !c.is_whitespace() && (!c.is_ascii_graphic() || "'\\".contains(*c)))
        {
            return mistake(
                format!("no boot loader passes {odd:?} on unchanged"),
                "use plain ASCII, and double quotes",
            );
        }
        if text.matches('"').count() % 2 == 1 {
            return mistake("a quote is never closed".into(), "it would swallow the parameters after it");
        }
        let line = Self::of(text);
        let separator = text.split_whitespace().filter(|word| *word == "--");
        for word in line.words().chain(separator) {
            let (key, value) = split(word);
            if key == TOKEN || STRANDING.contains(&key.as_str()) || key == "panic" && value == Some("0") {
                return mistake(format!("with `{word}`, a test boot may never come back"), "remove it");
            }
            if word.contains(['\n', '\r', '\t']) {
                return mistake(
                    format!("the value of `{key}` is not one plain line"),
                    "use spaces inside quotes",
                );
            }
            check_word(word, &key, value)?;
        }
        Ok(line)
    }

    /// The kernel's parameters.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(String::as_str)
    }

    /// Every word, those for init too.
    pub fn all_words(&self) -> impl Iterator<Item = &str> {
        let separator = (!self.for_init.is_empty()).then_some("--");
        self.words().chain(separator).chain(self.for_init.iter().map(String::as_str))
    }

    /// Whether it has a parameter of that name.
    pub fn has(&self, key: &str) -> bool {
        self.words().any(|word| split(word).0 == key)
    }

    /// The last value of the parameter of that name.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.words.iter().rev().map(|word| split(word)).find(|(known, _)| known == key)?.1
    }

    /// Its parameters that choose mitigations.
    pub fn mitigations(&self) -> Vec<&str> {
        self.words().filter(|word| is_mitigation(word)).collect()
    }

    /// The catalogue's entries for its parameters.
    pub(super) fn settings(&self) -> impl Iterator<Item = &'static Setting> {
        self.words().filter_map(options::find).flatten()
    }

    /// The mark of the test boot that it belongs to.
    pub fn token(&self) -> Option<&str> {
        self.value(TOKEN)
    }

    /// The owner's line, as a test boot has it. With a `request`, that replaces the owner's mitigations.
    pub fn for_test(&self, request: Option<&Self>) -> Self {
        let mut line = self.clone();
        // A boot loader adds the first two by itself.
        line.words
            .retain(|word| !matches!(split(word).0.as_str(), "BOOT_IMAGE" | "initrd" | "panic" | TOKEN));
        line.words.retain(|word| request.is_none() || !is_mitigation(word));
        line.words.extend(ON_FAILURE.map(str::to_owned));
        line.words.extend(request.iter().flat_map(|request| request.words.clone()));
        line
    }

    /// The line with a mark at its end, where it also proves that nothing was cut off.
    pub fn marked(mut self, token: &str) -> Self {
        self.words.push(format!("{TOKEN}={token}"));
        self
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.all_words()).join(" "))
    }
}

fn check_word(word: &str, key: &str, value: Option<&str>) -> Result<(), Mistake> {
    let spellings = |key: &str| Vec::from_iter(options::words().filter(|known| split(known).0 == key));
    let mistake = |key: &str, message: String| Err(Mistake { message, help: suggest(word, &spellings(key)) });
    if key.is_empty() {
        let help = "write NAME=VALUE, with no spaces".to_owned();
        return Err(Mistake { message: format!("`{word}` has no name"), help });
    }
    if is_mitigation(word) {
        let message = format!("the kernel would ignore `{word}`");
        return options::find(word).map_or_else(|| mistake(key, message), |_| Ok(()));
    }
    if let Some((_, meant)) = MISNOMERS.iter().find(|(typed, _)| key.eq_ignore_ascii_case(typed)) {
        let close =
            value.map(|value| format!("{meant}={value}")).filter(|word| options::find(word).is_some());
        let help = suggest(close.as_deref().unwrap_or(meant), &spellings(meant));
        return Err(Mistake { message: format!("the kernel has no parameter `{key}`"), help });
    }
    if word.split([',', ';']).any(|part| part != word && options::find(part).is_some()) && !word.contains('"')
    {
        let help = "separate parameters by spaces".to_owned();
        return Err(Mistake { message: format!("the kernel reads `{word}` as one parameter"), help });
    }
    // With a short name, a slip is as likely to be another real parameter, unless the value fits ours too.
    let is_slip_of = |known: &&str| {
        let fits = || {
            options::find(&value.map_or((*known).to_owned(), |value| format!("{known}={value}"))).is_some()
        };
        match strsim::damerau_levenshtein(&key.to_lowercase(), known) {
            0 => true,
            1 => known.len() > 4 || fits(),
            2 => known.len() > 7,
            _ => false,
        }
    };
    let near = options::keys().filter(is_slip_of).min_by_key(|known| strsim::damerau_levenshtein(key, known));
    match near.filter(|_| !NEIGHBOURS.contains(&key)) {
        Some(known) => mistake(known, format!("the kernel has no parameter `{key}`")),
        None => Ok(()),
    }
}
