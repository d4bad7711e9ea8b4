//! Recovers the program in an image: its boundary, instructions and functions, and every place at which control can
//! enter them.

mod boundary;
mod disassembly;
mod families;
mod functions;
mod indirect;
mod targets;

use std::collections::BTreeSet;

use boundary::Boundary;
use disassembly::{Hints, Map, Use, data, gaps, sweep};
use functions::Functions;
pub(crate) use functions::{Function, FunctionIndex, PerFunction};
use indirect::Indirect;
pub(crate) use targets::{Frame, LabelList, Targets};

use crate::decode::{Code, Decoded, InstructionIndex};
use crate::error::Problem;
use crate::idioms::Idioms;
use crate::image::{Image, Kernel, Pointer, Symbol, SymbolKind, Unwind};
use crate::report::Coverage;

pub(crate) struct Program<'a> {
    pub image: &'a Image<'a>,
    pub boundary: Boundary,
    pub code: Code,
    pub functions: Functions,
    pub indirect: Indirect,
    pub idioms: Idioms,
    /// The addresses of bytes that are neither code nor data, and of branches that lead to no instruction.
    pub faults: Vec<u64>,
    pub coverage: Coverage,
}

/// Facts that one attempt at disassembly discovered too late to use. The next attempt starts with them.
#[derive(Clone, Default, PartialEq)]
struct Corrections {
    /// Labels that a jump table leads to, and that were not taken for code.
    labels: BTreeSet<u64>,
    /// Addresses that were presumed to be code but turned out to be read as data, each with the hint that says how.
    reads: BTreeSet<(u64, Hints)>,
}

impl<'a> Program<'a> {
    /// Disassembles `image`, and repeats that while an attempt yields new corrections. Most files need one attempt. A
    /// file with data inside its functions needs one more for each jump table that can only be found through another.
    /// Bytes that are still unexplained after the last attempt become findings.
    pub fn recover(image: &'a Image) -> Result<Self, Problem> {
        const MOST_ATTEMPTS: usize = 24;
        let mut unwind = Unwind::read(image)?;
        let boundary = Boundary::find(image, &unwind.frames);
        // A linker's unwind table describes a whole section of stubs as one function. Each stub that leads to the
        // file's own code is treated as a separate function instead.
        unwind.frames.retain(|frame| !boundary.stubs.hold(frame.start));
        unwind.frames.extend(boundary.stubs.own.iter().map(|stub| stub.range.clone()));
        let mut corrections = Corrections::default();
        let mut program = Self::attempt(image, boundary, &unwind, &mut corrections);
        let mut applied = Corrections::default();
        for _ in 1..MOST_ATTEMPTS {
            if corrections == applied {
                break;
            }
            applied.clone_from(&corrections);
            // The last attempt is freed first, so that two are never in memory at once.
            let boundary = std::mem::take(&mut program.boundary);
            drop(program);
            program = Self::attempt(image, boundary, &unwind, &mut corrections);
        }
        Ok(program)
    }

    fn attempt(image: &'a Image, boundary: Boundary, unwind: &Unwind, corrections: &mut Corrections) -> Self {
        let entry = image.entry.map(|target| Pointer { site: 0, target, certain: true });
        let outside: Vec<_> = boundary.pointers.iter().copied().chain(entry).collect();
        let entries: Vec<u64> = symbols(image, SymbolKind::Function)
            .map(|symbol| symbol.address)
            .chain(unwind.frames.iter().map(|frame| frame.start))
            .chain(unwind.landing_pads.iter().copied())
            .chain(boundary.stubs.destinations.iter().copied())
            .chain(corrections.labels.iter().copied())
            .chain(image.entry)
            .chain(image.kernel.iter().flat_map(Kernel::entries))
            .collect();

        let mut coverage = Coverage::default();
        let mut map = hinted_map(image, unwind, &outside);
        corrections.reads.iter().for_each(|&(address, hint)| map.hint(address, hint));
        map.claim(boundary.pieces().iter().map(|piece| piece.range.clone()).collect(), Use::Boundary);
        entries.iter().for_each(|&entry| map.hint(entry, Hints::ENTRY));
        entries.iter().for_each(|&entry| map.descend(entry));
        map.claim(symbols(image, SymbolKind::Data).map(Symbol::extent).collect(), Use::Object);
        let fill = if image.kernel.is_some() { sweep::fill } else { gaps::fill };
        image.sections.keys().for_each(|section| fill(&mut map, section));
        image.sections.keys().for_each(|section| data::classify(&mut map, section, &mut coverage));

        let mut code = map.code();
        let mut functions = Functions::find(image, &code, &unwind.frames);
        functions
            .iter()
            .filter(|function| function.is_declared())
            .for_each(|function| code.add_way(function.start));
        for &target in image.kernel.iter().flat_map(|kernel| &kernel.hidden_targets) {
            code.at(target).into_iter().for_each(|target| code.add_way(target));
        }
        // The idioms show which instructions are indirect jumps, and those jumps reveal labels. A label inside a
        // sequence disqualifies it, so the idioms are recognised again once the labels are known.
        let landing_pads = unwind.landing_pads.iter().filter_map(|&pad| code.at(pad)).collect();
        let indirect = Indirect::find(
            image,
            &boundary,
            &code,
            &mut functions,
            &Idioms::find(image, &code),
            &outside,
            landing_pads,
        );
        let taken = functions.iter().filter(|function| function.taken).map(|function| function.start);
        let labels = indirect.labels.iter().map(|&(label, _)| label);
        for index in taken.chain(labels).chain(indirect.entries.iter().chain(&indirect.landing_pads).copied())
        {
            code.add_way(index);
        }
        let idioms = Idioms::find(image, &code);
        corrections.reads.extend(&map.late_reads);
        let is_free =
            |label: &u64| map.mark(*label).is_some_and(|mark| matches!(mark.usage, Use::Unknown | Use::Fill));
        let missed: Vec<u64> = indirect.targets.missed_labels.iter().copied().filter(is_free).collect();
        corrections.labels.extend(&missed);

        (coverage.functions, coverage.instructions) = (functions.len(), code.len());
        let mut program =
            Self { image, boundary, code, functions, indirect, idioms, faults: map.faults, coverage };
        program.faults.extend(program.strays(&entries));
        program.faults.extend(missed);
        program
    }

    /// Where the direct call or jump at `index` goes, if that is an undefined symbol, a stub or start-up code.
    pub fn outside_target(&self, index: InstructionIndex) -> Option<u64> {
        let target = self.code[index].target().filter(|_| self.code.target(index).is_none());
        target.filter(|&to| self.boundary.contains(to) || self.image.is_undefined(to))
    }

    /// Whether the direct call or jump at `index` may enter code that is not checked. In an object, any
    /// undefined symbol may turn out to be an import.
    pub fn enters_boundary(&self, index: InstructionIndex) -> bool {
        self.outside_target(index).is_some_and(|to| !self.boundary.stubs.forwards(to))
    }

    /// The name of the symbol outside this file that the direct call or jump at `index` leads to.
    pub fn import_called(&self, index: InstructionIndex) -> Option<&'a [u8]> {
        let target = self.outside_target(index)?;
        let behind_stub =
            || boundary::import_behind(self.image, target).filter(|_| self.boundary.stubs.hold(target));
        self.image.undefined_name(target).or_else(behind_stub)
    }

    /// Branches and `entries` that lead to no instruction.
    fn strays(&self, entries: &[u64]) -> Vec<u64> {
        let mut stray = Vec::new();
        for index in self.code.transfers() {
            let instruction = &self.code[index];
            let Some(target) = instruction.target().filter(|_| self.code.target(index).is_none()) else {
                continue;
            };
            // Compilers send impossible cases to the end of the function, which may be that of the section.
            let to_end = self.image.section_at(instruction.ip()).is_some_and(|own| own.range().end == target);
            if !to_end && self.outside_target(index).is_none() {
                stray.push(instruction.ip());
            }
        }
        let lost = |entry: &&u64| self.code.at(**entry).is_none() && !self.boundary.contains(**entry);
        stray.extend(entries.iter().filter(lost));
        stray
    }
}

/// A new map, with the hints that symbols, unwind tables and stored pointers give about the executable bytes.
fn hinted_map<'a>(image: &'a Image, unwind: &Unwind, outside: &[Pointer]) -> Map<'a> {
    let mut map = Map::new(image);
    let sized = symbols(image, SymbolKind::Function).filter(|symbol| symbol.size > 0).map(Symbol::extent);
    map.declare(sized.chain(unwind.frames.iter().cloned()).collect());
    for symbol in &image.symbols {
        let data = if symbol.kind == SymbolKind::Data { Hints::ACCESSED } else { Hints::empty() };
        map.hint(
            symbol.address,
            Hints::NAMED | data | if symbol.global { Hints::GLOBAL } else { Hints::empty() },
        );
    }
    // In an object, a pointer without a site is a constant in an instruction. It is judged later, by how the code uses
    // it.
    let stored = image.pointers.iter().filter(|pointer| pointer.site != 0 || !image.relocatable);
    for pointer in stored.chain(outside).filter(|pointer| image.is_likely(pointer)) {
        map.hint_taken(pointer.target);
    }
    map
}

fn symbols<'a>(image: &'a Image, kind: SymbolKind) -> impl Iterator<Item = &'a Symbol<'a>> {
    image.symbols.iter().filter(move |symbol| symbol.kind == kind)
}
