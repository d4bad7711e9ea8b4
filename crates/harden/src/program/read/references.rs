//! Finds the references to each label in the code, and what kind each is.
//!
//! They are read from the text, because the assembler resolves a difference of two labels without leaving a relocation.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use typed_index_collections::ti_vec;

use super::elf::Address;
use super::probe::Probe;
use crate::compact::Position;
use crate::program::slots::{SLOT_SIZE, SlotShape};
use crate::program::{Pin, Reliance};
use crate::text::{Emission, Kind, PerStatement, Section, Source, StatementId, Token, tokens};

/// How a place in the code is used.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::program) struct Uses {
    /// A direct jump names it.
    pub branched: bool,
    /// It is called, or is a global or function symbol that may be called.
    pub called: bool,
    /// Its address is taken, so an indirect branch may reach it.
    pub taken: bool,
    /// Its address is taken by something other than the compiler's own data, such as an instruction or a table of
    /// landing pads. So it may be reached by more than its own function's indirect jumps.
    pub escapes: bool,
    /// A table for some tool, such as a list of places to patch, holds its address.
    pub recorded: bool,
    /// A table of faulting instructions may hold its address. See [`super::records`].
    pub faults: bool,
    /// A table of exceptions gives it as a landing pad.
    pub lands: bool,
    /// Another label is subtracted from it, or it from another, as in a table of offsets.
    pub in_difference: bool,
    /// It is subtracted from something, so that distances are counted from it.
    pub subtracted: bool,
}

impl Uses {
    pub fn any(self) -> bool {
        self.branched || self.called || self.taken || self.recorded
    }

    fn add(&mut self, other: Self) {
        self.branched |= other.branched;
        self.called |= other.called;
        self.taken |= other.taken;
        self.escapes |= other.escapes;
        self.recorded |= other.recorded;
        self.lands |= other.lands;
        self.in_difference |= other.in_difference;
        self.subtracted |= other.subtracted;
    }
}

/// An entry of a table outside the code, which names a place in the code.
#[derive(Clone, Copy)]
pub(super) struct Listing<'a> {
    pub statement: StatementId,
    pub token: Token<'a>,
    pub address: Address,
    /// The table's label, if it has one.
    pub table: Option<StatementId>,
}

pub(in crate::program) struct References<'a> {
    source: &'a Source<'a>,
    probe: &'a Probe,
    /// For each marked statement, its piece and its place among that piece's marks.
    marks: PerStatement<Option<(Position, Position)>>,
    /// The statements that define each numbered label, in order.
    numbered: HashMap<&'a str, Vec<StatementId>>,
    /// The labels in order of name, which few files need.
    named: OnceCell<Vec<StatementId>>,
    /// The uses of each of the probe's symbols, in the same order.
    by_symbol: Vec<Uses>,
    by_number: HashMap<StatementId, Uses>,
    pub by_address: BTreeMap<Address, Uses>,
    /// The sizes of code that expressions assume, each with the address that the expression counts from.
    pub pins: Vec<(Address, Pin)>,
    /// For each label of data that holds addresses of code, those addresses.
    pub pointers: HashMap<&'a str, Vec<Address>>,
    pub(super) listings: Vec<Listing<'a>>,
    /// The address of each slot that the `jump_tables` pass has written.
    pub slots: Vec<Address>,
}

/// An instruction's mnemonic and operands, past its prefixes.
pub(crate) fn past_prefixes(mut text: &str) -> (&str, &str) {
    const PREFIXES: &[&str] = &[
        "notrack", "bnd", "cs", "ds", "es", "fs", "gs", "ss", "data16", "addr32", "rep", "repe", "repz",
        "repne", "repnz", "lock",
    ];
    loop {
        let (word, rest) = text.split_at(text.find([' ', '\t', '*']).unwrap_or(text.len()));
        let lower = word.to_ascii_lowercase();
        if rest.is_empty()
            || !(PREFIXES.contains(&lower.as_str()) || lower.starts_with("rex") || lower.starts_with('{'))
        {
            return (word, rest.trim_start());
        }
        text = rest.trim_start();
    }
}

impl<'a> References<'a> {
    pub fn find(source: &'a Source<'a>, probe: &'a Probe) -> Self {
        let mut marks: PerStatement<_> = ti_vec![None; source.statements.len()];
        for (number, piece) in probe.pieces.iter().enumerate().filter(|(_, piece)| piece.executable) {
            for (position, &(_, statement)) in piece.marks.iter().enumerate() {
                marks[statement] = Some((number.into(), position.into()));
            }
        }
        let mut numbered: HashMap<&str, Vec<StatementId>> = HashMap::new();
        for statement in
            source.statements.keys().filter(|&statement| source.statements[statement].kind == Kind::Label)
        {
            let name = source.words(statement).0;
            if name.starts_with(|c: char| c.is_ascii_digit()) {
                numbered.entry(name).or_default().push(statement);
            }
        }
        let mut references = Self {
            source,
            probe,
            marks,
            numbered,
            named: OnceCell::new(),
            by_symbol: vec![Uses::default(); probe.symbols.len()],
            by_number: HashMap::new(),
            by_address: BTreeMap::new(),
            pins: Vec::new(),
            pointers: HashMap::new(),
            listings: Vec::new(),
            slots: Vec::new(),
        };
        let mut label = None;
        for statement in source.statements.keys() {
            if source.statements[statement].kind == Kind::Label {
                label = Some(statement);
            } else if source.changes_section(statement) {
                label = None;
            }
            references.read(statement, label);
        }
        references.find_slots();
        references
    }

    pub fn at(&self, address: Address) -> Uses {
        self.by_address.get(&address).copied().unwrap_or_default()
    }

    /// How the label that the statement `label` defines is used.
    pub fn of(&self, label: StatementId) -> Uses {
        let Some((number, _, symbol)) = self.probe.symbols.get_full(self.source.words(label).0) else {
            return self.by_number.get(&label).copied().unwrap_or_default();
        };
        let mut uses = self.by_symbol[number];
        uses.called |= symbol.global || symbol.kind == object::SymbolKind::Text;
        uses
    }

    /// Where a statement in the code starts, if it is a label or has bytes.
    pub fn address(&self, statement: StatementId) -> Option<Address> {
        let (piece, position) = self.marks[statement]?;
        let piece = &self.probe.pieces[piece.get()];
        Some((piece.index, piece.marks[position.get()].0))
    }

    /// Where a statement in the code ends, if it is a label or has bytes.
    pub fn end(&self, statement: StatementId) -> Option<Address> {
        let (piece, position) = self.marks[statement]?;
        let piece = &self.probe.pieces[piece.get()];
        Some((piece.index, piece.end_of(position.get())))
    }

    /// Whether a statement subtracts a place in the code from something.
    pub fn subtracts_a_label(&self, statement: StatementId) -> bool {
        let all = || tokens(self.source.words(statement).1);
        (all().zip(all().skip(1)))
            .any(|(sign, token)| sign == Token::Other(b'-') && self.resolve(statement, token).is_some())
    }

    fn definition(&self, statement: StatementId, number: &str, forward: bool) -> Option<StatementId> {
        let defined = self.numbered.get(number)?;
        let next = defined.partition_point(|&label| label < statement);
        defined.get(if forward { next } else { next.checked_sub(1)? }).copied()
    }

    /// The places in the code that a statement names, `.` apart.
    pub fn named_by(&self, statement: StatementId) -> impl Iterator<Item = Address> {
        tokens(self.source.words(statement).1)
            .filter(|token| *token != Token::Name("."))
            .filter_map(move |token| self.resolve(statement, token))
    }

    /// The statement that defines the label which `token` names in `statement`.
    pub fn label(&self, statement: StatementId, token: Token) -> Option<StatementId> {
        let source = self.source;
        let by_name = || {
            let labels =
                source.statements.keys().filter(|&label| source.statements[label].kind == Kind::Label);
            labels.sorted_by_key(|&label| source.words(label).0).collect()
        };
        match token {
            Token::Name(name) => {
                let labels = self.named.get_or_init(by_name);
                Some(labels[labels.binary_search_by_key(&name, |&label| source.words(label).0).ok()?])
            }
            Token::Numbered(number, forward) => self.definition(statement, number, forward),
            Token::Number(_) | Token::Other(_) => None,
        }
    }

    /// The place that `token` names in `statement`.
    pub fn resolve(&self, statement: StatementId, token: Token) -> Option<Address> {
        match token {
            Token::Name(".") => self.address(statement),
            Token::Name(name) => Some(self.probe.symbols.get(name)?.at),
            Token::Numbered(number, forward) => self.address(self.definition(statement, number, forward)?),
            Token::Number(_) | Token::Other(_) => None,
        }
    }

    /// Finds the slots that the `jump_tables` pass has written, and marks each as the target of an indirect jump.
    fn find_slots(&mut self) {
        for (number, (name, symbol)) in self.probe.symbols.iter().enumerate() {
            let (Some((_, shape)), (section, start)) = (SlotShape::of(name), symbol.at) else { continue };
            let end = self.probe.piece(section).map_or(0, |piece| piece.bytes.len() as u64);
            self.by_symbol[number].taken = true;
            for offset in shape.offsets(start).take_while(|&offset| offset < end) {
                let uses = self.by_address.entry((section, offset)).or_default();
                (uses.taken, uses.escapes) = (true, false);
                // The assembler itself keeps the code of larger slots inside them.
                self.slots.extend((shape.size == SLOT_SIZE).then_some((section, offset)));
            }
        }
    }

    /// Records the references in one statement. `label` is the last label since its section was entered.
    fn read(&mut self, statement: StatementId, label: Option<StatementId>) {
        let source = self.source;
        let (word, operands) = source.words(statement);
        let uses = match (source.statements[statement].kind, source.contexts[statement].section) {
            // A hand-written unwind table stores differences of labels in single bytes, which limits how far the code
            // may grow.
            (Kind::Directive, Section::Debug) if word == ".byte" && operands.contains('-') => Uses::default(),
            (Kind::Label | Kind::Inline(_), _) | (_, Section::Debug | Section::Properties) => return,
            (Kind::Instruction, _) => {
                let (mnemonic, operand) = past_prefixes(source.text_of(statement));
                let mnemonic = mnemonic.to_ascii_lowercase();
                let branch = ["j", "call", "loop", "xbegin"].iter().any(|start| mnemonic.starts_with(start));
                let (direct, call) = (branch && !operand.contains(['*', '[']), mnemonic.starts_with("call"));
                Uses { branched: direct && !call, called: direct && call, taken: !direct, ..Uses::default() }
            }
            // An alias is a symbol of its own at the same place, which may be branched to.
            (Kind::Assignment, _) => Uses { branched: true, ..Uses::default() },
            (Kind::Directive, _) if matches!(word, ".set" | ".equ" | ".equiv" | ".eqv") => {
                Uses { branched: true, ..Uses::default() }
            }
            (Kind::Directive, _) if source.emission(statement) != Some(Emission::Data) => return,
            (Kind::Directive, Section::Exceptions) if self.bounds_a_call_site(statement) => return,
            (Kind::Directive, Section::Exceptions) => Uses { taken: true, lands: true, ..Uses::default() },
            (Kind::Directive, Section::Records) => Uses { recorded: true, ..Uses::default() },
            (Kind::Directive, _) => Uses { taken: true, ..Uses::default() },
        };
        let context = source.contexts[statement];
        let uses =
            Uses { escapes: uses.taken && (context.section != Section::Data || context.inline), ..uses };
        let all: Vec<Token> = tokens(operands).collect();
        for expression in all.split(|token| *token == Token::Other(b',')) {
            let mut places: Vec<(Token, Address)> = expression
                .iter()
                .filter_map(|&token| Some((token, self.resolve(statement, token)?)))
                .collect();
            if source.contexts[statement].section == Section::Debug {
                self.pins.extend(pin(statement, word, expression, &places).filter(|_| places.len() == 2));
                continue;
            }
            let is_address = !places.is_empty()
                && [".quad", ".long", ".8byte", ".dc.a"].iter().any(|name| source.is(statement, name))
                && !expression.contains(&Token::Other(b'-'));
            if let Some((_, held)) = places.first().filter(|_| is_address && uses.taken) {
                self.pointers.entry(label.map_or("", |label| source.words(label).0)).or_default().push(*held);
            }
            let wide = word == ".quad" && expression.contains(&Token::Other(b'-'));
            let in_difference =
                (places.len() > 1 || wide) && source.contexts[statement].section != Section::Exceptions;
            // A landing pad is given by its distance from the start of its function.
            places.truncate(if source.contexts[statement].section == Section::Exceptions {
                1
            } else {
                usize::MAX
            });
            for &(token, address) in places.iter().filter(|(token, _)| *token != Token::Name(".")) {
                let subtracted = expression.windows(2).any(|pair| pair == [Token::Other(b'-'), token]);
                let uses = Uses { in_difference, subtracted, ..uses };
                if matches!(context.section, Section::Data | Section::Records)
                    && !subtracted
                    && !uses.branched
                {
                    self.listings.push(Listing { statement, token, address, table: label });
                }
                match token {
                    Token::Name(name) => {
                        let symbol = self.probe.symbols.get_index_of(name);
                        symbol.into_iter().for_each(|symbol| self.by_symbol[symbol].add(uses));
                    }
                    Token::Numbered(number, forward) => {
                        let label = self.definition(statement, number, forward);
                        label
                            .into_iter()
                            .for_each(|label| self.by_number.entry(label).or_default().add(uses));
                    }
                    Token::Number(_) | Token::Other(_) => {}
                }
                self.by_address.entry(address).or_default().add(uses);
            }
            // Branches are rewritten to name their targets, so they assume nothing.
            if uses.taken || source.statements[statement].kind != Kind::Instruction {
                self.pins.extend(pin(statement, word, expression, &places));
            }
        }
    }

    /// Whether a statement of an exception table gives the bounds of a call site. Those are two entries, `start -
    /// function` and `end - start`, and nothing jumps to either label.
    fn bounds_a_call_site(&self, statement: StatementId) -> bool {
        let difference =
            |statement: StatementId| match *Vec::from_iter(tokens(self.source.words(statement).1)) {
                [Token::Name(a), Token::Other(b'-'), Token::Name(b)] => Some((a, b)),
                _ => None,
            };
        let chained = |first: StatementId| {
            first + 1 < self.source.statements.next_key()
                && difference(first).zip(difference(first + 1)).is_some_and(|(a, b)| a.0 == b.1)
        };
        chained(statement) || statement.checked_sub(1).is_some_and(chained)
    }
}

/// The size that an expression assumes: `label + 5`, or a difference of labels that must fit a narrow field.
fn pin(
    statement: StatementId,
    directive: &str,
    expression: &[Token],
    places: &[(Token, Address)],
) -> Option<(Address, Pin)> {
    let (a, b, slack) = match *places {
        [(_, at)] => {
            let term = |(index, token): (usize, &Token)| match (
                index.checked_sub(1).map(|before| expression[before]),
                token,
                expression.get(index + 1),
            ) {
                (Some(Token::Other(b'-')), Token::Number(number), _) => -number,
                (Some(Token::Other(b'+')), Token::Number(number), _)
                | (_, Token::Number(number), Some(Token::Other(b'+'))) => *number,
                _ => 0,
            };
            let offset = expression.iter().enumerate().map(term).fold(0, i64::saturating_add);
            // In `other - . - 4`, the constant belongs to the distance to another place, and assumes nothing about the
            // code here.
            let subtracted = expression.windows(2).any(|pair| pair == [Token::Other(b'-'), places[0].0]);
            (at, at.1.saturating_add_signed(if subtracted { 0 } else { offset }), 0)
        }
        [(_, a), (_, b)] if a.0 == b.0 => {
            let room: u64 = match &*directive.to_ascii_lowercase() {
                ".byte" => i8::MAX.unsigned_abs().into(),
                ".short" | ".word" | ".value" | ".2byte" | ".hword" => i16::MAX.unsigned_abs().into(),
                _ => return None,
            };
            (a, b.1, room.saturating_sub(a.1.abs_diff(b.1)))
        }
        _ => return None,
    };
    // Code that is inserted before this very statement moves `.` too, so the range includes its first byte.
    let to = a.1.max(b) + u64::from(places[0].0 == Token::Name(".") && b < a.1);
    (a.1 != b)
        .then(|| (a, Pin { from: (a.0, a.1.min(b)), to, slack, statement, reliance: Reliance::Distance }))
}
