//! Decodes the bytes of each statement, and tells instructions written as numbers (`.byte`) from data.
//!
//! Numbers are code if control visibly reaches them, or if they run straight into an ordinary instruction. If they
//! could be either, that is an error: hardening might corrupt a table, and skipping might leave code unprotected.

use std::collections::{HashMap, HashSet};

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, Register};
use object::SymbolKind;

use super::elf::{Address, Piece, Symbol};
use super::probe::Probe;
use super::references::{References, past_prefixes};
use crate::Error;
use crate::program::PerInst;
use crate::program::instruction::{Flow, Inst};
use crate::text::{Emission, Kind, Source, StatementId};

/// Whether control falls through from the last decoded instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Onward {
    No,
    /// After a call, which may never return.
    Perhaps,
    Yes,
}

/// One linear pass of the decoder over a section.
struct Sweep<'a> {
    source: &'a Source<'a>,
    references: &'a References<'a>,
    symbols: &'a HashMap<Address, Symbol>,
    piece: &'a Piece,
    insts: &'a mut PerInst<Inst>,
    onward: Onward,
    /// Whether only padding lies between the last instruction and here.
    joined: bool,
    /// Whether a label that is in use lies between the last instruction and here.
    entered: bool,
    /// The offsets that branches written as numbers lead to. Such targets have no label.
    targets: &'a mut HashSet<u64>,
    /// The offsets of the statements that were taken for data.
    data: Vec<u64>,
}

/// The most times that a section is decoded. It is decoded again if a branch leads back into what was taken for data.
const MOST_SWEEPS: usize = 8;

/// Every instruction, in order of section and offset.
pub(in crate::program) fn instructions(
    source: &Source,
    probe: &Probe,
    references: &References,
) -> Result<PerInst<Inst>, Error> {
    // Of several symbols at one address, prefer one that has a type, and then a global one.
    let rank = |symbol: &Symbol| {
        (symbol.kind == SymbolKind::Text, symbol.kind != SymbolKind::Unknown, symbol.global)
    };
    let mut symbols: HashMap<Address, Symbol> = HashMap::new();
    for symbol in probe.symbols.values().filter(|symbol| symbol.global || symbol.kind != SymbolKind::Unknown)
    {
        symbols
            .entry(symbol.at)
            .and_modify(|kept| *kept = if rank(symbol) > rank(kept) { *symbol } else { *kept })
            .or_insert(*symbol);
    }
    let mut insts = PerInst::with_capacity(probe.pieces.iter().map(|piece| piece.marks.len()).sum());
    for piece in probe.pieces.iter().filter(|piece| piece.executable && !piece.bytes.is_empty()) {
        if piece.marks.first().is_none_or(|&(offset, _)| offset > 0) {
            return Err(source.refuse(
                StatementId::FIRST,
                "this file has an executable section that spectax did not recognise as one",
            ));
        }
        let (start, mut targets) = (insts.len(), HashSet::new());
        for _ in 0..MOST_SWEEPS {
            insts.truncate(start);
            let mut sweep = Sweep {
                source,
                references,
                symbols: &symbols,
                piece,
                insts: &mut insts,
                onward: Onward::No,
                joined: false,
                entered: false,
                targets: &mut targets,
                data: Vec::new(),
            };
            sweep.run()?;
            if !sweep.data.iter().any(|offset| sweep.targets.contains(offset)) {
                break;
            }
        }
    }
    Ok(insts)
}

impl Sweep<'_> {
    fn emission(&self, position: usize) -> Option<Emission> {
        let &(offset, statement) = self.piece.marks.get(position)?;
        self.source.emission(statement).filter(|_| self.piece.end_of(position) > offset)
    }

    fn run(&mut self) -> Result<(), Error> {
        let mut position = 0;
        while let Some(&(_, statement)) = self.piece.marks.get(position) {
            self.entered |=
                self.source.statements[statement].kind == Kind::Label && self.references.of(statement).any();
            let code = match self.emission(position) {
                None if self.onward == Onward::Perhaps
                    && matches!(self.source.words(statement).0, ".size" | ".cfi_endproc") =>
                {
                    self.onward = Onward::No;
                    None
                }
                None | Some(Emission::Padding) => None,
                Some(Emission::Data) if self.is_padding(position) => None,
                Some(Emission::Mnemonic) => {
                    Some(self.decode(position).map_err(|reason| self.source.refuse(statement, reason))?)
                }
                Some(Emission::Data | Emission::Text) => {
                    let code = self.as_code(position)?;
                    if code.is_none() {
                        // Once one statement is data, so are the data statements that follow it, up to a branch target.
                        self.data.push(self.piece.marks[position].0);
                        while matches!(self.emission(position + 1), Some(Emission::Data | Emission::Text))
                            && !self.targets.contains(&self.piece.marks[position + 1].0)
                        {
                            position += 1;
                            self.data.push(self.piece.marks[position].0);
                        }
                        (self.onward, self.joined) = (Onward::No, false);
                    }
                    code
                }
            };
            position += 1;
            if let Some((insts, next)) = code {
                insts.into_iter().try_for_each(|inst| self.push(inst))?;
                position = next;
            }
        }
        Ok(())
    }

    /// Whether the statement at `position` is filler after an instruction that does not fall through.
    fn is_padding(&self, position: usize) -> bool {
        let address = (self.piece.index, self.piece.marks[position].0);
        self.joined
            && self.onward == Onward::No
            && self.insts.last().is_some_and(|last| !last.flow.may_go_on())
            && self.piece.is_filler(self.source, position)
            && !(self.references.at(address).any()
                || self.symbols.contains_key(&address)
                || self.targets.contains(&address.1))
    }

    fn push(&mut self, inst: Inst) -> Result<(), Error> {
        if self.source.contexts[inst.last()].narrow {
            return Err(self.source.refuse(inst.last(), "only 64-bit code can be hardened"));
        }
        if let Some(previous) = self.insts.last_mut().filter(|_| self.joined) {
            previous.falls = previous.flow.may_go_on();
        }
        let is_entered = std::mem::take(&mut self.entered) || self.targets.contains(&inst.code.ip());
        self.onward = match inst.flow {
            _ if inst.is(Mnemonic::Nop) && self.joined && self.onward == Onward::No && !is_entered => {
                Onward::No
            }
            Flow::Call | Flow::IndirectCall => Onward::Perhaps,
            _ if matches!(inst.code.mnemonic(), Mnemonic::Syscall | Mnemonic::Int | Mnemonic::Hlt) => {
                Onward::Perhaps
            }
            flow if flow.may_go_on() => Onward::Yes,
            _ => Onward::No,
        };
        if inst.stays_in_file && !inst.relocated && inst.spelled {
            self.targets.insert(inst.code.near_branch_target());
        }
        self.joined = true;
        self.insts.push(inst);
        Ok(())
    }

    /// Decodes from the mark at `position` until an instruction ends where a statement does. Returns the instructions,
    /// and the position of the next mark.
    fn decode(&self, mut position: usize) -> Result<(Vec<Inst>, usize), &'static str> {
        let (piece, mut insts) = (self.piece, Vec::new());
        let start = piece.marks[position].0;
        let mut decoder = Decoder::with_ip(64, piece.slice(start, u64::MAX), start, DecoderOptions::NONE);
        loop {
            let code: Instruction = decoder.decode();
            if code.is_invalid() {
                return Err("its bytes are no instruction that spectax knows");
            }
            let (offset, first) = piece.marks[position];
            if self.is_narrow_branch(&code, first) {
                return Err("it is a 16-bit branch, whose length differs between AMD's CPUs and Intel's");
            }
            let mut spelled = self.emission(position) != Some(Emission::Mnemonic);
            while piece.end_of(position) < code.next_ip() {
                position += 1;
                let statement = piece.marks[position].1;
                if self.source.statements[statement].kind == Kind::Label
                    && self.references.of(statement).any()
                {
                    return Err("a label that is in use lies inside this instruction");
                }
                spelled = self.emission(position) != Some(Emission::Mnemonic);
            }
            let relocations = piece.relocations_in(code.ip(), code.next_ip());
            insts.push(Inst::new(
                code,
                piece.index,
                (first, piece.marks[position].1),
                offset < code.ip(),
                spelled,
                relocations,
            ));
            if piece.end_of(position) == code.next_ip() {
                return Ok((insts, position + 1));
            }
        }
    }

    /// Whether it is a branch with a 16-bit operand. The assembler encodes that as AMD's CPUs read it, while the
    /// decoder reads it as Intel's do and would consume the bytes after it.
    fn is_narrow_branch(&self, code: &Instruction, statement: StatementId) -> bool {
        let for_amd =
            || Decoder::new(64, self.piece.slice(code.ip(), code.next_ip()), DecoderOptions::AMD).decode();
        (code.is_jmp_near() || code.is_call_near() || code.is_jcc_near())
            && for_amd().len() != code.len()
            && self.source.statements[statement].kind == Kind::Instruction
            && !past_prefixes(self.source.text_of(statement)).1.is_empty()
    }

    /// Decodes a whole run of numbers, up to any filler behind it. Gives its last instruction, and the position after the run.
    fn decode_run(&self, mut position: usize) -> Option<(Inst, usize)> {
        loop {
            let (insts, next) = self.decode(position).ok()?;
            // Stop at the next call, so that a long run of numbers is not decoded again after each of its calls.
            if self.onward == Onward::Perhaps && insts.last()?.flow.is_call() {
                return Some((*insts.last()?, next));
            }
            if self.emission(next) != Some(Emission::Data)
                || !insts.last()?.spelled
                || !insts.last()?.flow.may_go_on() && self.piece.is_filler(self.source, next)
            {
                return Some((*insts.last()?, next));
            }
            position = next;
        }
    }

    /// The instructions that the numbers at `position` spell, if they are code.
    fn as_code(&self, position: usize) -> Result<Option<(Vec<Inst>, usize)>, Error> {
        let (offset, statement) = self.piece.marks[position];
        let address = (self.piece.index, offset);
        let (uses, symbol) = (self.references.at(address), self.symbols.get(&address));
        let kind = symbol.map(|symbol| symbol.kind);
        if self.onward == Onward::Yes
            || kind == Some(SymbolKind::Text)
            || (uses.branched
                || uses.called
                || self.targets.contains(&offset)
                || self.source.starts_unwind_entry(statement))
                && kind != Some(SymbolKind::Data)
        {
            let refuse =
                |reason| self.source.refuse(statement, format!("control reaches these bytes, but {reason}"));
            return self.decode(position).map(Some).map_err(refuse);
        }
        if kind == Some(SymbolKind::Data) || self.emission(position) == Some(Emission::Text) {
            return Ok(None);
        }
        let Some((last, after)) = self.decode_run(position) else { return Ok(None) };
        let ends = matches!(last.flow, Flow::Return | Flow::Jump | Flow::IndirectJump);
        if self.is_called_over(position, ends) {
            return Ok(None);
        }
        // A table may list a `nop` in order to patch it.
        let is_for_patching = last.is(Mnemonic::Nop) && uses.recorded && !uses.taken;
        let named = uses.any() && !is_for_patching || symbol.is_some_and(|symbol| symbol.global);
        // Bytes that nothing refers to cannot be a table, so a label after them does not separate them from the code.
        let is_label = |position: &usize| {
            !named
                && self
                    .piece
                    .marks
                    .get(*position)
                    .is_some_and(|mark| self.source.statements[mark.1].kind == Kind::Label)
        };
        let next = after + (after..).take_while(is_label).count();
        let leads_on =
            !last.spelled || last.flow.may_go_on() && self.emission(next) == Some(Emission::Mnemonic);
        // Unreferenced numbers that follow code and end with a jump or return are dead code, or are reached by address
        // arithmetic.
        if leads_on || !named && (self.onward == Onward::Perhaps || self.joined && ends) {
            return Ok(self.decode(position).ok());
        }
        if named && matches!(last.flow, Flow::Return | Flow::IndirectJump) && last.code.len() <= 3 {
            let reason =
                "these bytes may be code or data; give their label a `.type` of @function or @object";
            return Err(self.source.refuse(statement, reason));
        }
        Ok(None)
    }

    /// Whether the call before `position` jumps over these bytes in order to push their address, which makes them data.
    /// If they also end with a jump or return, the call's target must read that address at once.
    fn is_called_over(&self, position: usize, end_as_code: bool) -> bool {
        let Some(call) =
            self.insts.last().filter(|call| self.joined && call.flow == Flow::Call && !call.relocated)
        else {
            return false;
        };
        let (piece, target) = (self.piece, call.code.near_branch_target());
        let Some(behind) = piece.marks.partition_point(|mark| mark.0 <= target).checked_sub(1) else {
            return false;
        };
        let is_mnemonic = |position: usize| self.emission(position) == Some(Emission::Mnemonic);
        let first = Decoder::new(64, piece.slice(target, u64::MAX), DecoderOptions::NONE).decode();
        let takes_address = first.mnemonic() == Mnemonic::Pop || first.memory_base() == Register::RSP;
        behind > position
            && matches!(self.emission(behind), Some(Emission::Mnemonic | Emission::Padding))
            && (takes_address || !end_as_code)
            && !(position..behind).any(is_mnemonic)
    }
}
