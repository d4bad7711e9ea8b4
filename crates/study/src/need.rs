//! What a workload needs of a machine: a system, tools and space.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use workloads::{parse_number, units};

use crate::values::{self, Command, is_default};

/// An operating system, or a family of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum System {
    /// Linux.
    Linux,
    /// Linux and the BSDs.
    Unix,
    /// Windows.
    Windows,
}

/// A program that must be installed, or a check that must pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { program = \"fio\", package = \"fio\" }")]
pub struct Need {
    /// The names that the program goes by.
    #[serde(deserialize_with = "values::list", skip_serializing_if = "is_default")]
    pub program: Vec<String>,
    /// Folders to look in if it is not on the `PATH`. They may hold `*`.
    #[serde(deserialize_with = "values::list", skip_serializing_if = "is_default")]
    pub look_in: Vec<String>,
    /// The variable that is given its path.
    pub variable: Option<String>,
    /// A command that must succeed, instead of `program`.
    pub check: Option<Command>,
    /// What to tell the user if the need is not met.
    pub otherwise: Option<String>,
    /// The package that provides it.
    pub package: Option<Package>,
}

/// The name of a package.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a name, or a table such as { apt = \"redis-tools\", default = \"redis\" }"
)]
pub enum Package {
    /// The same on every system.
    Everywhere(String),
    /// By package manager, and under `default` for the others.
    ByManager(BTreeMap<String, String>),
}

impl Package {
    /// Its name under a package manager.
    pub fn under(&self, manager: &str) -> Option<&str> {
        match self {
            Self::Everywhere(name) => Some(name),
            Self::ByManager(names) => names.get(manager).or(names.get("default")).map(String::as_str),
        }
    }
}

/// A number of bytes, written with its unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl Size {
    /// A petabyte, below which every whole number survives a float.
    const LARGEST: f64 = 1e15;

    fn parse(text: &str) -> Option<Self> {
        let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
        // Nobody sizes a file in bits, so the case of a unit means nothing here.
        let unit = unit.to_uppercase().replace('I', "i").replace("BYTES", "B");
        let bytes = parse_number(number, None).ok()? * units::conversion(&unit, "B")?;
        #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the range is checked")]
        (1.0..=Self::LARGEST).contains(&bytes).then(|| Self(bytes.round() as u64))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1 << 30, "GiB"), (1_000_000_000, "GB"), (1 << 20, "MiB"), (1_000_000, "MB")];
        let (factor, unit) =
            units.into_iter().find(|(factor, _)| self.0.is_multiple_of(*factor)).unwrap_or((1, "B"));
        write!(f, "{} {unit}", self.0 / factor)
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = values::text(deserializer)?.unwrap_or_default();
        Self::parse(text.trim()).ok_or_else(|| {
            D::Error::custom(format!("`{text}` is not a size with its unit, such as \"256 MiB\""))
        })
    }
}
