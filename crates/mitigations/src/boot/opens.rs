//! What a boot gives up.

use super::Line;
use super::options::{ITS, NOT_AFFECTED};
use crate::{Boundary, Machine, catalogue};

/// The flaws of `machine` that a request leaves open, by title, each with the boundaries that it crosses.
pub fn opens(request: &Line, machine: &Machine) -> Vec<(&'static str, Vec<Boundary>)> {
    let affected = machine.vulnerabilities.iter().filter(|(_, text)| *text != NOT_AFFECTED);
    let asks = |words: &[&str]| {
        request.settings().any(|setting| words.iter().any(|word| setting.word.starts_with(word)))
    };
    let v2_off = asks(&["spectre_v2=off", "nospectre_v2"]);
    // These two rest on what is done about Spectre v2.
    let follows = |name: &str| match name {
        "retbleed" if machine.vulnerabilities[name].contains("IBRS") => {
            v2_off || asks(&["spectre_v2=retpoline"]) && !asks(&["retbleed=stuff"])
        }
        ITS => {
            v2_off
                || asks(&[
                    "spectre_v2=retpoline,lfence",
                    "spectre_v2=retpoline,amd",
                    "spectre_v2=eibrs,lfence",
                ])
        }
        _ => false,
    };
    let open = |entry: &'static catalogue::Entry| {
        let bearing =
            request.settings().filter(|setting| setting.file.is_empty() || setting.file == entry.name);
        let mut open = if follows(entry.name) { entry.boundaries.to_vec() } else { Vec::new() };
        for setting in bearing {
            let crosses =
                |boundary: &&Boundary| !setting.file.is_empty() || entry.boundaries.contains(boundary);
            for boundary in setting.leaves.unwrap_or(entry.boundaries).iter().filter(crosses) {
                open.extend((!open.contains(boundary)).then_some(*boundary));
            }
        }
        (!open.is_empty()).then_some((entry.title, open))
    };
    affected.filter_map(|(file, _)| open(catalogue::find(file)?)).collect()
}
