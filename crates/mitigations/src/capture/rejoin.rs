//! Undoes the wrapping that mail and terminals do. Cut at "disabled | via prctl", a line would read as safe.

use super::indent;
use crate::catalogue;
use crate::phrases::{ANY_FILE, fold, grammar};

/// lscpu's tree wraps in a column of its own, at least this far in, and its reader knows that.
const TREE_COLUMN: usize = 16;

/// `lines`, with each that goes on in the kernel's words joined to the one before.
pub(super) fn rejoin<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let grammars = catalogue::ENTRIES.iter().map(|entry| grammar(entry.name));
    let wording: Vec<String> = grammars
        .flat_map(|(heads, fields)| heads.iter().chain(fields))
        .chain(ANY_FILE)
        .flat_map(|phrase| phrase.text.split(' '))
        .chain(["SSB", "of", "plus"])
        .map(fold)
        .collect();
    // A line may be cut inside a word too.
    let is_wording = |word: &str| {
        !word.is_empty()
            && wording.iter().any(|known| known.ends_with(word))
            && catalogue::find(word).is_none()
    };

    let (mut joined, mut open) = (Vec::<String>::new(), false);
    for line in lines {
        let label = line.split(':').next().unwrap_or_default().trim().to_lowercase().replace(' ', "_");
        let first = line.split_whitespace().map(fold).find(|word| !word.is_empty());
        let goes_on = first.is_some_and(|word| is_wording(&word)) && catalogue::find(&label).is_none();
        match joined.last_mut().filter(|_| open && goes_on && indent(line) < TREE_COLUMN) {
            Some(previous) => previous.extend([" ", line.trim()]),
            None => {
                open = ["Mitigation", "ulnerable", "Not affected", "vulnerabilities/", "Vulnerability "]
                    .iter()
                    .any(|word| line.contains(word))
                    && !line.contains("==>");
                joined.push(line.to_owned());
            }
        }
    }
    joined
}
