//! The operating systems, and how those other than Linux get a line for each vulnerability.
//!
//! They report named values instead of sentences. A vulnerability's text quotes the values that bear on it, after
//! the system's name, so that the text alone can be interpreted again from a results file.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Boundary, Machine, State, sysctl, windows};

/// What a system reports, by its own names.
pub type Readings = BTreeMap<String, String>;

/// The reading that holds the CPU's vendor, as CPUID spells it.
pub const VENDOR: &str = "cpuid.vendor";
/// The reading that is 1 where the microcode makes `VERW` wipe the CPU's buffers.
pub const MD_CLEAR: &str = "cpuid.md_clear";

/// An operating system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    /// Linux.
    Linux,
    /// Windows.
    Windows,
    /// FreeBSD.
    FreeBsd,
    /// DragonFly BSD.
    DragonFly,
}

/// A vulnerability, as one system reports on it.
pub(crate) struct Flaw {
    /// The name of its file on Linux.
    pub name: &'static str,
    /// The readings that bear on it.
    pub shown_by: &'static [&'static str],
    /// Gives nothing if the readings do not tell.
    pub read: fn(&Quoted) -> Option<Verdict>,
}

/// What the readings on one vulnerability mean.
pub(crate) struct Verdict {
    pub state: State,
    pub mechanism: &'static str,
    /// Boundaries that the mitigation leaves open, or of which the system says nothing.
    pub leaves: &'static [Boundary],
}

impl Verdict {
    pub const IMMUNE: Self = Self::of(State::NotAffected, "this CPU does not have the flaw");
    pub const OPEN: Self = Self::of(State::Vulnerable, "no mitigation is active");
    pub const ISOLATED: Self = Self::on("the kernel's memory is unmapped while programs run");
    pub const NO_BYPASS: Self = Self::on("store bypass is disabled for every process");
    pub const CLEARED: Self = Self::on("the CPU's internal buffers are wiped (VERW) on leaving the kernel")
        .leaving(&[Boundary::CrossThread]);

    pub const fn of(state: State, mechanism: &'static str) -> Self {
        Self { state, mechanism, leaves: &[] }
    }

    pub const fn on(mechanism: &'static str) -> Self {
        Self::of(State::Mitigated, mechanism)
    }

    pub const fn leaving(self, leaves: &'static [Boundary]) -> Self {
        Self { leaves, ..self }
    }

    /// For a flaw of Intel's CPUs, on a system that says only that its mitigation is off.
    pub fn off_on_intel(quoted: &Quoted) -> Self {
        if quoted.get(VENDOR).is_some_and(is_amd) {
            return Self::IMMUNE;
        }
        Self::of(
            State::Unknown,
            "no mitigation is active, and the system does not say whether this CPU needs one",
        )
    }
}

/// Hygon's CPUs are AMD's design.
pub(crate) fn is_amd(vendor: &str) -> bool {
    matches!(vendor, "AuthenticAMD" | "HygonGenuine")
}

/// The readings in one vulnerability's text.
pub(crate) struct Quoted<'a>(&'a str);

impl Quoted<'_> {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.split("; ").find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        truth(self.get(name)?)
    }

    pub fn is(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }
}

pub(crate) fn truth(value: &str) -> Option<bool> {
    match value {
        "True" | "1" => Some(true),
        "False" | "0" => Some(false),
        _ => None,
    }
}

impl System {
    const ALL: [Self; 4] = [Self::Linux, Self::Windows, Self::FreeBsd, Self::DragonFly];

    /// Its name in [`Machine::os`].
    pub fn name(self) -> &'static str {
        match self {
            Self::Linux => "Linux",
            Self::Windows => "Windows",
            Self::FreeBsd => "FreeBSD",
            Self::DragonFly => "DragonFly",
        }
    }

    pub(crate) fn flaws(self) -> &'static [Flaw] {
        match self {
            Self::Linux => &[],
            Self::Windows => windows::FLAWS,
            Self::FreeBsd => sysctl::freebsd::FLAWS,
            Self::DragonFly => sysctl::dragonfly::FLAWS,
        }
    }

    /// The name and text of each vulnerability that `readings` bear on.
    pub(crate) fn lines(self, readings: &Readings) -> impl Iterator<Item = (String, String)> {
        self.flaws().iter().filter_map(move |flaw| {
            let present = || flaw.shown_by.iter().filter_map(|name| readings.get_key_value(*name));
            let pairs = Vec::from_iter(present().map(|(name, value)| format!("{name}={value}")));
            let reported = present().any(|(name, _)| name != VENDOR && name != MD_CLEAR);
            reported.then(|| (flaw.name.to_owned(), format!("{self}: {}", pairs.join("; "))))
        })
    }

    /// Interprets a text that `lines` wrote. Any other gives nothing.
    pub(crate) fn interpret(name: &str, raw: &str) -> Option<Verdict> {
        let (system, quoted) = raw.split_once(": ")?;
        let flaw = Self::named(system)?.flaws().iter().find(|flaw| flaw.name == name)?;
        Some((flaw.read)(&Quoted(quoted)).unwrap_or(Verdict::of(State::Unknown, "the system does not tell")))
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|system| system.name() == name)
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Machine {
    /// Its operating system. A capture that names none is of Linux.
    pub fn system(&self) -> System {
        self.os.as_deref().and_then(System::named).unwrap_or(System::Linux)
    }

    /// Takes its vulnerabilities from what a system other than Linux reports.
    pub fn read_system(&mut self, system: System, readings: Readings) {
        self.os = Some(system.name().to_owned());
        self.vulnerabilities = system.lines(&readings).collect();
        self.readings = readings;
    }
}
