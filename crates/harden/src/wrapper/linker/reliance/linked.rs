//! What the search needs to know of a linked file: its instructions, its functions, and the pointers in its data.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use object::{
    Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget,
    SectionKind, SymbolKind,
};
use typed_index_collections::TiVec;

use crate::compact::index_type;
use crate::program::changed::Record;
use crate::program::copies::{Home, uses_of_address};

index_type! {
    /// The index of a function in [`Linked::subjects`].
    SubjectId
}

/// A hand-written function that was changed, or that lies beside one.
pub(super) struct Subject<'a> {
    pub name: &'a str,
    pub record: &'a Record,
    pub is_changed: bool,
    /// Whether it is one of [`Record::displaced`].
    pub is_displaced: bool,
}

pub(super) struct Function<'a> {
    pub name: Cow<'a, str>,
    end: u64,
    subject: Option<SubjectId>,
}

/// What the loader or the linker puts into a word of data.
#[derive(Clone, Copy)]
pub(super) enum Word<'a> {
    Address(u64),
    Import(&'a str),
}

pub(super) struct Linked<'a> {
    /// In order of address.
    pub code: Vec<Instruction>,
    functions: BTreeMap<u64, Function<'a>>,
    /// The tables among the code, by their start, each with its end.
    tables: BTreeMap<u64, u64>,
    pub subjects: TiVec<SubjectId, Subject<'a>>,
    /// The subjects that shared libraries define, by name.
    imported: HashMap<&'a str, SubjectId>,
    pub words: BTreeMap<u64, Word<'a>>,
    /// The words that serve only the procedure linkage table.
    pub call_slots: HashSet<u64>,
    /// Whether constants in instructions may be addresses.
    is_fixed: bool,
}

impl<'a> Linked<'a> {
    pub fn new(file: &'a object::File<'a>, own: &'a [Record], imported: &'a [Record]) -> Self {
        let mut subjects = TiVec::new();
        let mut list = |records: &'a [Record]| {
            let mut by_name = HashMap::default();
            for record in records {
                let beside = record.beside_changed.iter().map(|name| (name, false));
                for (name, is_changed) in beside.chain(
                    record
                        .changed
                        .iter()
                        .chain(&record.displaced)
                        .chain(&record.bounded)
                        .map(|name| (name, true)),
                ) {
                    let subject =
                        Subject { name, record, is_changed, is_displaced: record.displaced.contains(name) };
                    by_name.insert(name.as_str(), subjects.push_and_get_key(subject));
                }
            }
            by_name
        };
        let (own, imported) = (list(own), list(imported));
        let (code, functions, tables, words, call_slots) = Default::default();
        let is_fixed = file.kind() == ObjectKind::Executable;
        let mut linked = Self { code, functions, tables, subjects, imported, words, call_slots, is_fixed };
        linked.read_symbols(file, &own);
        linked.read_code(file);
        linked.read_words(file);
        linked
    }

    fn read_symbols(&mut self, file: &'a object::File<'a>, subjects: &HashMap<&str, SubjectId>) {
        for symbol in file.symbols() {
            let section = symbol.section_index().and_then(|index| file.section_by_index(index).ok());
            let Some(section) = section.filter(|section| section.kind() == SectionKind::Text) else {
                continue;
            };
            let name = encoding_rs::mem::decode_latin1(symbol.name_bytes().unwrap_or_default());
            let (start, subject) = (symbol.address(), subjects.get(&*name).copied());
            let end =
                if symbol.size() > 0 { start + symbol.size() } else { section.address() + section.size() };
            let is_typed = |wanted| matches!(symbol.flags(), object::SymbolFlags::Elf { st_info, .. } if st_info.st_type() == wanted);
            if is_typed(object::elf::STT_OBJECT) {
                self.tables.insert(start, start + symbol.size().max(1));
            } else if subject.is_some() {
                self.functions.insert(start, Function { name, end, subject });
            } else if symbol.is_global() || symbol.kind() == SymbolKind::Text {
                self.functions.entry(start).or_insert(Function { name, end, subject });
            }
        }
    }

    /// Decoding starts again at each function and after each table, so that data cannot put it out of step for long.
    fn read_code(&mut self, file: &object::File) {
        for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
            let (bytes, whole) =
                (section.data().unwrap_or_default(), section.address()..section.address() + section.size());
            let mut cuts = Vec::from_iter(self.functions.range(whole.clone()).map(|(&start, _)| start));
            cuts.extend(
                self.tables.range(whole.clone()).flat_map(|(&start, &end)| [start, end.min(whole.end)]),
            );
            cuts.extend([whole.start, whole.end]);
            cuts.sort_unstable();
            for pair in cuts.windows(2).filter(|pair| !self.tables.contains_key(&pair[0])) {
                let offset = |address: u64| usize::try_from(address - whole.start).unwrap_or(usize::MAX);
                let bytes = bytes.get(offset(pair[0])..offset(pair[1])).unwrap_or_default();
                self.code.extend(Decoder::with_ip(64, bytes, pair[0], DecoderOptions::NONE));
            }
        }
        self.code.sort_by_key(Instruction::ip);
    }

    fn read_words(&mut self, file: &'a object::File<'a>) {
        // Where the addresses are fixed, or their relocations are packed, the words hold the addresses themselves.
        if self.is_fixed || file.section_by_name(".relr.dyn").is_some() {
            let is_data = |kind| {
                matches!(
                    kind,
                    SectionKind::Data | SectionKind::ReadOnlyData | SectionKind::ReadOnlyDataWithRel
                )
            };
            for section in file.sections().filter(|section| is_data(section.kind())) {
                let start = section.address().next_multiple_of(8);
                let bytes = section
                    .data()
                    .unwrap_or_default()
                    .get(usize::try_from(start - section.address()).unwrap_or(0)..)
                    .unwrap_or_default();
                for (site, word) in (start..).step_by(8).zip(bytes.as_chunks().0) {
                    let address = u64::from_le_bytes(*word);
                    if self.functions.contains_key(&address) || section.name() == Ok(".got") {
                        self.words.insert(site, Word::Address(address));
                    }
                }
            }
        }
        for (site, relocation) in file.dynamic_relocations().into_iter().flatten() {
            let symbol = match relocation.target() {
                RelocationTarget::Symbol(index) => {
                    file.dynamic_symbol_table().and_then(|table| table.symbol_by_index(index).ok())
                }
                _ => None,
            };
            let word = match symbol {
                Some(symbol) if symbol.is_undefined() => Word::Import(symbol.name().unwrap_or_default()),
                _ => Word::Address(
                    symbol.map_or(0, |symbol| symbol.address()).wrapping_add_signed(relocation.addend()),
                ),
            };
            self.words.insert(site, word);
            if relocation.flags() == (RelocationFlags::Elf { r_type: object::elf::R_X86_64_JUMP_SLOT }) {
                self.call_slots.insert(site);
            }
        }
    }

    pub fn at(&self, address: u64) -> Option<&Instruction> {
        self.code.binary_search_by_key(&address, Instruction::ip).ok().map(|position| &self.code[position])
    }

    /// The function that holds `address`, with its extent.
    pub fn function(&self, address: u64) -> Option<(Range<u64>, &Function<'a>)> {
        let (&start, function) = self.functions.range(..=address).next_back()?;
        (address < function.end).then_some((start..function.end, function))
    }

    /// The subject whose code `word` points into.
    pub fn subject(&self, word: Word) -> Option<SubjectId> {
        match word {
            Word::Import(name) => self.imported.get(name).copied(),
            Word::Address(address)
                if self.tables.range(..=address).next_back().is_some_and(|(_, &end)| address < end) =>
            {
                None
            }
            Word::Address(address) => self.function(address)?.1.subject,
        }
    }

    /// The address that an instruction's memory operand names, if that is a constant or a constant plus an index.
    pub fn named_address(&self, code: &Instruction) -> Option<u64> {
        let is_absolute =
            self.is_fixed && code.op_kinds().any(|kind| kind == OpKind::Memory) && !code.has_segment_prefix();
        (code.is_ip_rel_memory_operand() || is_absolute).then(|| code.memory_displacement64())
    }

    /// The constant operand of an instruction that moves, pushes, adds or compares one, if that may be an address.
    pub fn constant(&self, code: &Instruction) -> Option<u64> {
        let takes = matches!(code.mnemonic(), Mnemonic::Mov | Mnemonic::Push | Mnemonic::Add | Mnemonic::Cmp);
        (self.is_fixed && takes).then(|| code.try_immediate(code.op_count() - 1).ok())?
    }

    /// For each instruction that accesses a variable, by its own address, the address of that variable.
    pub fn variables(&self) -> HashMap<u64, u64> {
        let mut found = HashMap::<u64, u64>::default();
        for (position, code) in self.code.iter().enumerate() {
            let is_direct = code.is_ip_rel_memory_operand() || code.memory_base() == Register::None;
            let named = self.named_address(code).filter(|_| is_direct);
            found.extend(named.map(|address| (code.ip(), address)));
            let held = match (code.mnemonic(), named.and_then(|site| self.words.get(&site))) {
                (Mnemonic::Lea, _) => named,
                (Mnemonic::Mov, Some(&Word::Address(address))) => Some(address),
                (Mnemonic::Mov, _) => self.constant(code),
                _ => None,
            };
            if let Some(held) = held.filter(|_| code.op0_register().is_gpr()) {
                let later = self.code[position + 1..].iter().map(|code| (code.ip(), code));
                let uses = uses_of_address(code.op0_register().full_register(), later);
                found.extend(uses.into_iter().map(|(user, offset)| (user, held.wrapping_add(offset))));
            }
        }
        // Compilers fold the `- 1` of `table[n - 1]` into the displacement, which then names the word before the table.
        let holds_subject =
            |site: u64| self.words.get(&site).is_some_and(|&word| self.subject(word).is_some());
        for (&user, variable) in &mut found {
            let is_indexed = self.at(user).is_some_and(|code| code.memory_index_scale() == 8);
            if is_indexed && !holds_subject(*variable) && holds_subject(variable.wrapping_add(8)) {
                *variable = variable.wrapping_add(8);
            }
        }
        found
    }

    /// The register that holds the target, if `branch` enters a retpoline, which writes that over its return address.
    pub fn retpoline_register(&self, branch: &Instruction) -> Option<Register> {
        let next = |code: &&Instruction| match code.op0_kind() {
            OpKind::NearBranch64 => self.at(code.near_branch_target()),
            _ => self.at(code.next_ip()).filter(|_| code.mnemonic() == Mnemonic::Lfence),
        };
        let last = std::iter::successors(Some(branch), next).take(8).last()?;
        let is_over_top = last.mnemonic() == Mnemonic::Mov
            && Home::of(last, 0, None) == Some(Home::Stack(Register::RSP, 0));
        is_over_top.then(|| last.op1_register())
    }

    /// Where a call or a jump leads, if it is direct or goes through the linker's tables.
    pub fn destination(&self, branch: &Instruction) -> Option<Word<'a>> {
        let through_slot = |code: &Instruction| self.words.get(&self.named_address(code)?).copied();
        if branch.op0_kind() != OpKind::NearBranch64 {
            return through_slot(branch);
        }
        let target = branch.near_branch_target();
        // An entry of the procedure linkage table has no symbol, and soon jumps through its slot.
        let entry = std::iter::successors(self.at(target), |code| self.at(code.next_ip()));
        let exit = entry.take(4).find(|code| code.flow_control() != FlowControl::Next);
        let jump = exit.filter(|exit| exit.is_jmp_near_indirect() && self.function(target).is_none());
        jump.and_then(through_slot).or(Some(Word::Address(target)))
    }
}
