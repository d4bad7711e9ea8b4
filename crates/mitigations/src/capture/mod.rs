//! Reads the state of a machine from what people paste: `grep` over sysfs, lscpu, the security line of
//! the Phoronix Test Suite, `Get-SpeculationControlSettings` or `sysctl`. Prompts, prose and code fences around it
//! are ignored.

mod bsd;
mod lscpu;
mod phoronix;
mod powershell;
mod rejoin;
mod sysfs;

use crate::phrases::fold;
use crate::{Machine, Readings, System, catalogue};

/// Why a capture could not be read.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// Nothing in it names a vulnerability.
    #[error(
        "found no vulnerability lines; on Linux, save the output of `lscpu` or of \
         `grep . /sys/devices/system/cpu/vulnerabilities/*`; on Windows, of `Get-SpeculationControlSettings`; \
         on a BSD, of `sysctl hw machdep vm.pmap`"
    )]
    Empty,
    /// It holds more than one machine or boot.
    #[error(
        "`{name}` appears twice, as \"{first}\" and as \"{second}\"; this looks like two machines or two boots, so \
         save each in a file of its own"
    )]
    Conflict {
        /// The vulnerability.
        name: String,
        /// Its first text.
        first: String,
        /// Its other text.
        second: String,
    },
    /// It starts like lscpu's JSON, but is not.
    #[error("this looks like the output of `lscpu --json`, but it is damaged: {0}")]
    Json(String),
}

/// A vulnerability's file name, and its text.
type Line = (String, String);

/// Reads a capture in any of the known forms.
pub fn parse(text: &str) -> Result<Machine, Error> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let text = anstream::adapter::strip_str(&text).to_string();
    // Mail and issue trackers quote with `>`.
    let lines = rejoin::rejoin(text.lines().map(|line| line.trim_start_matches('>')));
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();

    let mut machine = Machine::default();
    // The forms resemble each other, so each reader hands on only the lines that it did not take.
    let mut found = Vec::new();
    let lines = phoronix::read(&lines, &mut found);
    let lines = lscpu::read(&lines, &mut found, &mut machine)?;
    sysfs::read(&lines, &mut found);
    for system in [System::Windows, System::FreeBsd, System::DragonFly] {
        let readings =
            if system == System::Windows { powershell::read(&text) } else { bsd::read(&text, system) }?;
        if system.lines(&readings).next().is_some() {
            // A wrapped sentence may look like one of Linux's files, as "MDS: False" does.
            found.retain(|(name, text)| {
                catalogue::find(name).is_some() && is_verdict(text) || machine.os.is_some()
            });
            found.extend(system.lines(&readings));
            (machine.os, machine.readings) = (Some(system.name().to_owned()), readings);
        }
    }
    for (name, text) in found {
        note(&mut machine.vulnerabilities, &name, &text, |first, second| fold(first) == fold(second))?;
    }
    if machine.vulnerabilities.is_empty() { Err(Error::Empty) } else { Ok(machine) }
}

/// Whether `word` could name a sysfs file.
fn is_file_name(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

/// Whether `text` starts the way that the kernel's verdicts do.
fn is_verdict(text: &str) -> bool {
    let start = fold(&text.chars().take(32).collect::<String>());
    ["notaffected", "mitigation", "vulnerable", "unknown", "kvm", "processorvulnerable"]
        .iter()
        .any(|verdict| start.starts_with(verdict))
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Adds a value, which must be `alike` any earlier one of its name.
fn note(values: &mut Readings, name: &str, value: &str, alike: fn(&str, &str) -> bool) -> Result<(), Error> {
    let first = values.entry(name.to_owned()).or_insert_with(|| value.to_owned());
    if alike(first, value) {
        return Ok(());
    }
    Err(Error::Conflict { name: name.to_owned(), first: first.clone(), second: value.to_owned() })
}
