//! The record of which hand-written functions of a file hardening has changed.
//!
//! Each file is hardened alone, so it cannot show whether another file relies on the size or the bytes of its code. The
//! wrapper therefore stores this record in each object that has such functions, and its link step checks their uses.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Program;
use crate::text::spelling::byte_directive;

/// The section that holds the records, as JSON. It is not loaded when the program runs.
pub(crate) const SECTION: &str = ".spectax.changed";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The name of the source file, without its folder.
    pub source: String,
    /// The hand-written functions that were changed.
    pub changed: Vec<String>,
    /// Those that were not, but whose distance from a neighbour may have been.
    pub beside_changed: Vec<String>,
    /// The symbols that no longer have the address of their own instruction, where that may fault.
    pub displaced: BTreeSet<String>,
    /// The changed functions that a compiler has put into a section whose ends have symbols, as it does for code that is to be copied.
    pub bounded: Vec<String>,
    /// The other functions of the file. What they do with its code was checked when it was hardened.
    pub others: Vec<String>,
}

/// Collects the facts for a [`Record`] while the passes run.
#[derive(Default)]
pub(crate) struct Recorder {
    /// The names in each run of consecutive hand-written functions.
    runs: Vec<Vec<String>>,
    compiled: Vec<String>,
    bounded: Vec<String>,
    /// The functions that some pass has made longer.
    pub grown: BTreeSet<String>,
    /// See [`Record::displaced`].
    pub displaced: BTreeSet<String>,
}

impl Recorder {
    /// Starts from the original text.
    pub fn new(program: &Program) -> Self {
        let mut recorder = Self::default();
        let mut open_section = None;
        for inst in
            program.insts.chunk_by(|a, b| a.function() == b.function()).map(|function| &function.raw[0])
        {
            let function = &program.functions[inst.function()];
            let name = function.name.clone().filter(|_| !function.own);
            if function.compiled {
                let has_bounds = program.probe.piece(inst.section()).is_some_and(|piece| piece.has_bounds);
                recorder.bounded.extend(name.clone().filter(|_| has_bounds));
                recorder.compiled.extend(name);
                open_section = None;
                continue;
            }
            if open_section.replace(inst.section()) != Some(inst.section()) {
                recorder.runs.push(Vec::new());
            }
            recorder.runs.last_mut().into_iter().zip(name).for_each(|(run, name)| run.push(name));
        }
        recorder
    }

    pub fn finish(self) -> Record {
        let mut record = Record { others: self.compiled, displaced: self.displaced, ..Record::default() };
        record.bounded.extend(self.bounded.into_iter().filter(|name| self.grown.contains(name)));
        for run in self.runs {
            let (changed, kept): (Vec<_>, Vec<_>) =
                run.into_iter().partition(|name| self.grown.contains(name));
            if changed.is_empty() { &mut record.others } else { &mut record.beside_changed }.extend(kept);
            record.changed.extend(changed);
        }
        record
    }
}

impl Record {
    /// The assembly that stores the record in an object. It is empty if there is nothing for a link to check.
    pub fn assembly(&self) -> String {
        let is_empty = self.changed.is_empty() && self.displaced.is_empty() && self.bounded.is_empty();
        let json = serde_json::to_vec(self).ok().filter(|_| !is_empty);
        json.map(|json| format!("\n.section {SECTION},\"\",@progbits\n{}\n", byte_directive(&json)))
            .unwrap_or_default()
    }

    /// The records in the contents of a linked file's [`SECTION`].
    pub fn all_in(section: &[u8]) -> Vec<Self> {
        serde_json::Deserializer::from_slice(section).into_iter().map_while(Result::ok).collect()
    }
}
