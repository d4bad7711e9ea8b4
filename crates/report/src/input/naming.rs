//! Names for the configurations and machines of files, which often have none of their own.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use study::results::Status;

use super::{Part, Source};

use crate::data::Data;

fn tally<T: Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

/// For each file, its stem; or its folder, where files are named alike, as Phoronix's are; or else its path.
pub(super) fn tags(sources: &[Source]) -> Vec<String> {
    let forms = |path: &Path| {
        [path.file_stem(), path.parent().and_then(Path::file_name), Some(path.as_os_str())]
            .map(|form| form.map(|form| form.to_string_lossy().into_owned()))
    };
    let counts = tally(sources.iter().flat_map(|source| forms(&source.path).into_iter().enumerate()));
    let tag = |source: &Source| {
        let unique = forms(&source.path)
            .into_iter()
            .enumerate()
            .filter(|form| counts[form] == 1)
            .find_map(|(_, form)| form);
        source.name.clone().or(unique).unwrap_or_else(|| source.path.display().to_string())
    };
    sources.iter().map(tag).collect()
}

impl Data {
    pub(super) fn rename_config(&mut self, index: usize, name: &str) {
        let old = std::mem::replace(&mut self.subjects[index].asked.name, name.to_owned());
        let uses = self.failures.iter_mut().map(|failure| &mut failure.config).chain([&mut self.baseline]);
        uses.filter(|used| **used == old).for_each(|used| name.clone_into(used));
    }

    /// Its configuration, if it has only one.
    fn only_config(&self) -> Option<usize> {
        let mut present =
            (0..self.subjects.len()).filter(|&index| self.subjects[index].observed.status != Status::LeftOut);
        present.next().filter(|_| present.next().is_none())
    }

    fn is_nameless_import(&self) -> bool {
        self.seed.is_none() && self.label.is_empty()
    }

    fn cells(&self) -> HashSet<(&str, &str)> {
        let cells = self.columns().flat_map(|(_, workload, column)| {
            column
                .by_config
                .keys()
                .map(|&config| (self.subjects[config].asked.name.as_str(), workload.name.as_str()))
        });
        cells.collect()
    }
}

/// A file with one configuration gives it a name. Files with several are different machines, if they were
/// named or if they measure the same things.
pub(super) fn name(parts: &mut [Part]) {
    let own_name = |part: &Part| Some(part.data.subjects[part.data.only_config()?].asked.name.clone());
    let names = tally(parts.iter().filter(|part| part.data.is_nameless_import()).filter_map(own_name));
    let is_table = |data: &Data| data.is_nameless_import() && data.only_config().is_none();
    let tables = parts.iter().map(|part| &part.data).filter(|data| is_table(data));
    let repeated = tally(tables.flat_map(Data::cells)).into_values().any(|files| files > 1);
    for part in parts {
        let named = part.source.name.is_some();
        if let Some((index, own)) = part.data.only_config().zip(own_name(part)) {
            if named || own.is_empty() || part.data.is_nameless_import() && names[&own] > 1 {
                part.data.rename_config(index, &part.tag);
            }
        } else if is_table(&part.data) && (named || repeated) || named && part.data.seed.is_some() {
            part.data.label.clone_from(&part.tag);
        }
        if part.data.name.is_empty() {
            part.data.name.clone_from(&part.tag);
        }
    }
}
