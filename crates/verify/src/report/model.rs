//! The results for one file. The names in them come from the checked file, and may hold any character.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use mitigations::policy::Part;
use serde::Serialize;

use super::baseline::Known;
use super::waiver::Waiver;
use crate::rule::{KERNEL_POLICIES, Rule};

/// The outcome for one file.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The file, as it was named.
    pub file: String,
    /// Whether it was found in a folder, rather than named.
    #[serde(skip)]
    pub was_found: bool,
    /// What breaks the policy and is neither waived nor in the baseline, in order of address. It may hold fewer than
    /// [`Self::count`] says: see [`crate::Options::detail`].
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// How often each rule is broken. A rule that is never broken is left out.
    pub counts: BTreeMap<Rule, Count>,
    /// Where the findings come from, with the origin that has the most first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub origins: Vec<Origin>,
    /// How many findings the baseline holds for this file that are no longer there.
    #[serde(skip_serializing_if = "is_default")]
    pub fixed: usize,
    #[serde(skip)]
    pub(crate) recorded: Known,
    /// What the kernel patches in it, if it is a kernel or a module.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<Patching>,
    /// The separate file that its symbols and source lines were read from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debug_file: Option<String>,
    /// Whether there was any code to check. A file without any meets no policy, although it has no findings.
    pub holds_code: bool,
    /// Whether the file meets each policy. Only [`crate::survey`] fills this in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<Standing>,
    /// The libraries that it asks the loader for.
    pub needed: Vec<String>,
    /// How much was checked.
    pub coverage: Coverage,
    /// The code that was not checked, and to which no guarantee applies.
    pub boundary: Boundary,
    /// Each waiver given, used or not.
    pub waivers: Vec<Waived>,
    /// Problems that the user should know of, but that break no policy.
    pub warnings: Vec<String>,
}

/// One instruction that breaks one rule.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The rule.
    pub rule: Rule,
    /// The symbol that it lies in; `sub_` and the function's address if there is none.
    pub symbol: String,
    /// Bytes from the start of the symbol.
    pub offset: u64,
    /// Its address, or in a relocatable object its offset in the section.
    pub address: u64,
    /// The member, in an archive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<Arc<str>>,
    /// The instruction, in AT&T syntax.
    pub instruction: String,
    /// Its source line, if the file has debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The path by which the taint reached this instruction, starting where it arose.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<Arc<Step>>,
}

/// How often one rule, or any of several, is broken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Count {
    /// The places that are neither waived nor in the baseline.
    pub findings: usize,
    /// The places that are in the baseline.
    pub known: usize,
    /// The places that are waived.
    pub waived: usize,
}

/// The findings in the code that came from one crate, archive member or source folder.
#[derive(Clone, Debug, Serialize)]
pub struct Origin {
    /// Which of those it is.
    pub kind: OriginKind,
    /// Its name, which is empty if the origin is unknown.
    pub name: String,
    /// How many findings.
    pub findings: usize,
    /// How many symbols they lie in.
    pub symbols: usize,
}

/// What tells where some code came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum OriginKind {
    /// A Rust crate, named by a symbol or by debug information.
    Crate,
    /// A member of the archive.
    Member,
    /// The folder of a source file, named by debug information.
    Folder,
    /// Nothing does.
    Unknown,
}

/// What the kernel changes in a kernel or module before the code runs.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Patching {
    /// Jumps to the return thunk that are listed for patching.
    pub returns: usize,
    /// Calls and jumps to retpolines that are listed for patching, or lie in an alternative.
    pub retpolines: usize,
    /// Entries in the table of alternatives.
    pub alternatives: usize,
    /// Jump labels. In vmlinux, only its symbols tell where their table is.
    pub jump_labels: usize,
    /// Static calls. Likewise, only the symbols of vmlinux show them.
    pub static_calls: usize,
    /// Indirect branches that are no findings because patching replaces them. Most are paravirtual calls.
    pub replaced_branches: usize,
    /// Indirect branches that are no findings because they lie in the code that vmlinux frees after booting.
    pub boot_branches: usize,
}

/// A line of source code.
#[derive(Clone, Debug, Serialize)]
pub struct Source {
    /// The file, as the compiler named it.
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: u32,
}

/// One instruction on the way to a finding.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// What happens there.
    pub cause: Cause,
    /// The symbol that it lies in.
    pub symbol: Arc<str>,
    /// Bytes from the start of the symbol.
    pub offset: u64,
    /// The instruction, in AT&T syntax.
    pub instruction: String,
}

/// How taint arises, or passes from one place to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// A value is loaded.
    Load,
    /// A value is computed from a tainted one.
    Computation,
    /// An open function is entered: one that unknown code may call.
    OpenEntry,
    /// Code is entered in a way that is not known.
    UnknownEntry,
    /// A conditional branch is predicted, so the code after it runs speculatively.
    #[serde(rename = "guess")]
    Prediction,
    /// A label is reached indirectly.
    IndirectLabel,
    /// The stack pointer changes by a variable amount.
    StackChange,
    /// A call returns from unknown code, perhaps on a mispredicted path.
    UnknownCallee,
    /// This instruction reads a vector or x87 register that may hold a result of code that is not checked.
    Result,
}

/// Whether a file meets one policy.
#[derive(Clone, Debug, Serialize)]
pub struct Standing {
    /// The policy's name.
    pub policy: &'static str,
    /// Whether the file meets it.
    pub met: bool,
    /// How many findings a check would give.
    pub findings: usize,
    /// Whether the policy is for user space and the file is kernel code. It is then not met, and has no findings.
    #[serde(skip_serializing_if = "is_default")]
    pub inapplicable: bool,
}

/// How the executable bytes were classified.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Coverage {
    /// Functions checked.
    pub functions: usize,
    /// Instructions checked.
    pub instructions: usize,
    /// The bytes of those instructions.
    pub bytes: usize,
    /// Bytes of data and zero fill among the code.
    pub data_bytes: usize,
    /// Bytes of the boundary.
    pub boundary_bytes: usize,
    /// Bytes that could not be explained. They are findings.
    pub undecoded_bytes: usize,
}

/// The code that a build cannot harden: imports, the linker's stubs for them, and the C runtime.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Boundary {
    /// Symbols that the file, or a member of the archive, uses and does not define.
    pub imports: Vec<String>,
    /// Sections of linker stubs.
    pub stubs: Vec<String>,
    /// How many of those stubs lead to an import by the linker's own, unhardened instructions.
    pub unchecked_stubs: usize,
    /// Pieces of the C runtime, by their usual names.
    pub start_up: Vec<String>,
}

/// What a waiver excused.
#[derive(Clone, Debug, Serialize)]
pub struct Waived {
    /// The waiver, as it is written.
    pub waiver: String,
    /// How many findings; 0 if it was not used.
    pub findings: usize,
}

impl Report {
    pub(crate) fn new(path: &Path, waivers: &[Waiver]) -> Self {
        let waivers = waivers.iter().map(|waiver| Waived { waiver: waiver.to_string(), findings: 0 });
        Self { file: path.display().to_string(), waivers: waivers.collect(), ..Self::default() }
    }

    /// The total over all rules.
    pub fn count(&self) -> Count {
        self.counts.values().copied().sum()
    }

    /// The total over the rules of `part`, or `None` if that policy does not apply to this file.
    pub fn count_for(&self, part: Part) -> Option<Count> {
        let own = self.counts.iter().filter(|(rule, _)| rule.belongs_to(&part.into()));
        (self.kernel.is_none() || KERNEL_POLICIES.contains(&part)).then(|| own.map(|(_, &count)| count).sum())
    }

    pub(crate) fn standing(&self, part: Part) -> Standing {
        let findings = self.count_for(part).map(|count| count.findings);
        Standing {
            policy: part.name(),
            met: self.holds_code && findings == Some(0),
            findings: findings.unwrap_or(0),
            inapplicable: findings.is_none(),
        }
    }
}

impl std::ops::AddAssign for Patching {
    fn add_assign(&mut self, other: Self) {
        self.returns += other.returns;
        self.retpolines += other.retpolines;
        self.alternatives += other.alternatives;
        self.jump_labels += other.jump_labels;
        self.static_calls += other.static_calls;
        self.replaced_branches += other.replaced_branches;
        self.boot_branches += other.boot_branches;
    }
}

impl std::iter::Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |total, count| Self {
            findings: total.findings + count.findings,
            known: total.known + count.known,
            waived: total.waived + count.waived,
        })
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
