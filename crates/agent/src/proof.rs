//! Has the verifier judge a hardened build.

use std::collections::BTreeMap;
use std::path::Path;

use mitigations::policy::Policy;

use crate::files;
use crate::protocol::Checked;

/// Checks `binaries`, and every library in `folder` that they load, directly or not.
pub(crate) fn check(
    folder: &Path,
    binaries: &[String],
    policy: &Policy,
) -> BTreeMap<String, Result<Checked, String>> {
    let options = verify::Options { detail: Some(1), ..verify::Options::default() };
    let (mut checked, mut pending) = (BTreeMap::new(), binaries.to_vec());
    while let Some(name) = pending.pop() {
        if checked.contains_key(&name) {
            continue;
        }
        let report = verify::check(&folder.join(&name), policy, &options);
        pending
            .extend(report.iter().flat_map(|report| &report.needed).flat_map(|needed| named(folder, needed)));
        let summary = |report: verify::Report| Checked {
            instructions: report.coverage.instructions as u64,
            findings: report.findings.len(),
            first: report.findings.first().map(ToString::to_string),
        };
        checked.insert(name, report.map(summary).map_err(|error| error.to_string()));
    }
    checked
}

/// The files in `folder` that a library's name may stand for, whichever search path the program has.
fn named(folder: &Path, needed: &str) -> Vec<String> {
    files::under(folder, |entry| {
        Some(entry.file_name()) == Path::new(needed).file_name() && entry.path().is_file()
    })
}
