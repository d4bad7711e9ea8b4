//! Follows the addresses of changed code through registers, stack slots, variables, and the arguments and results of
//! direct calls, until another file's code adds to one or accesses memory through it.
//!
//! An address that is compared with something, but that no pointer is called with, is relied on too. That is how a signal handler
//! recognises the instruction that faulted.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::linked::{Linked, SubjectId, Word};
use crate::program::copies::{Assignment, Home, Writes};
use crate::program::{COPYING_FUNCTIONS, OWN_SYMBOL};
use crate::refusal::Use;

/// How many calls deep an address is followed.
const DEEPEST_CALL: usize = 32;
/// How many homes are followed through one instruction. A loop that pushes would otherwise give endlessly many.
const MOST_SLOTS: usize = 64;
const RESULT: Home = Home::Register(Register::RAX);

pub(super) struct Found {
    pub user: String,
    pub how: Use,
    pub subject: SubjectId,
}

/// A home, just before the instruction at this address runs.
type Point = (u64, Home);

/// What is shared by the searches for all subjects.
struct Index {
    /// The variable that each instruction accesses, and the instructions that access each variable.
    variables: HashMap<u64, u64>,
    accesses: BTreeSet<(u64, u64)>,
    /// The target and the address of each direct call and jump.
    branches: BTreeSet<(u64, u64)>,
}

/// The search for the uses of one subject's address.
struct Search<'a> {
    linked: &'a Linked<'a>,
    index: &'a Index,
    subject: SubjectId,
    writes: Writes,
    /// The variables that the address is stored in, and whose loads are still to be followed.
    stored: Vec<u64>,
    /// For the start of a function and an argument, whether the function may return that argument.
    hands_back: HashMap<Point, bool>,
    /// The instructions that compare the address with something.
    comparisons: BTreeSet<u64>,
    /// Whether the address is branched to, or is stored where it is not followed, as a pointer to a function would be.
    is_pointer: bool,
}

/// Where a subject's address first appears.
#[derive(Default)]
struct Sources<'a> {
    instructions: Vec<&'a Instruction>,
    words: Vec<u64>,
}

pub(super) fn first_reliance(linked: &Linked) -> Option<Found> {
    let mut sources = BTreeMap::<SubjectId, Sources>::new();
    for (&site, &word) in linked.words.iter().filter(|(site, _)| !linked.call_slots.contains(site)) {
        linked
            .subject(word)
            .into_iter()
            .for_each(|subject| sources.entry(subject).or_default().words.push(site));
    }
    let mut branches = BTreeSet::new();
    for code in &linked.code {
        let named = linked.constant(code).into_iter().chain(linked.named_address(code));
        named
            .filter_map(|address| linked.subject(Word::Address(address)))
            .for_each(|subject| sources.entry(subject).or_default().instructions.push(code));
        if code.flow_control() != FlowControl::Next
            && let Some(Word::Address(target)) = linked.destination(code)
        {
            branches.insert((target, code.ip()));
        }
    }
    let variables = linked.variables();
    let accesses = variables.iter().map(|(&user, &variable)| (variable, user)).collect();
    let index = &Index { variables, accesses, branches };
    sources.into_iter().find_map(|(subject, Sources { instructions, words })| {
        let mut search = Search {
            linked,
            index,
            subject,
            writes: Writes::new(),
            stored: words,
            hands_back: HashMap::default(),
            comparisons: BTreeSet::new(),
            is_pointer: false,
        };
        search.run(&instructions).err()
    })
}

fn paired_with(pairs: &BTreeSet<(u64, u64)>, key: u64) -> impl Iterator<Item = u64> {
    pairs.range((key, 0)..=(key, u64::MAX)).map(|pair| pair.1)
}

impl Search<'_> {
    /// Follows the address from the instructions that name it, and from the variables that hold it.
    fn run(&mut self, naming: &[&Instruction]) -> Result<(), Found> {
        let (linked, index, mut pending) = (self.linked, self.index, Vec::new());
        let loads = |&word: &u64| paired_with(&index.accesses, word).count().max(1);
        let uses = naming.len() + self.stored.iter().map(loads).sum::<usize>();
        for code in naming {
            self.start_at(code, &mut pending)?;
        }
        let (mut visited, mut loaded, mut left) =
            (HashMap::default(), HashSet::default(), HashSet::default());
        while !(pending.is_empty() && self.stored.is_empty()) {
            while let Some(variable) = self.stored.pop() {
                for code in paired_with(&index.accesses, variable)
                    .filter(|&user| loaded.insert(user))
                    .filter_map(|user| linked.at(user))
                {
                    self.observe(code, Home::Variable(variable));
                    self.assign(code, Home::Variable(variable), &mut pending)?;
                }
            }
            let mut exits = self.follow(std::mem::take(&mut pending), 0, &mut visited)?;
            // The function did not get the address from a caller, so it returns it to all of them.
            while let Some(exit) = exits.pop() {
                let Some((extent, _)) = linked.function(exit).filter(|(extent, _)| left.insert(extent.start))
                else {
                    continue;
                };
                for caller in
                    paired_with(&index.branches, extent.start).filter_map(|caller| linked.at(caller))
                {
                    if is_call(caller) {
                        pending.push((caller.next_ip(), RESULT))
                    } else {
                        exits.push(caller.ip())
                    }
                }
            }
        }
        // If the address is used more often than it is compared, it also goes somewhere that is not followed.
        let is_relied_on =
            linked.subjects[self.subject].is_displaced && !self.is_pointer && self.comparisons.len() >= uses;
        match self.comparisons.first().filter(|_| is_relied_on).and_then(|&address| linked.function(address))
        {
            Some((_, user)) => {
                Err(Found { user: user.name.to_string(), how: Use::Comparison, subject: self.subject })
            }
            None => Ok(()),
        }
    }

    /// Starts at an instruction whose constant or memory operand is an address in the subject.
    fn start_at(&mut self, code: &Instruction, pending: &mut Vec<Point>) -> Result<(), Found> {
        let linked = self.linked;
        let constant =
            linked.constant(code).filter(|&it| linked.subject(Word::Address(it)) == Some(self.subject));
        let address = constant.unwrap_or(code.memory_displacement64());
        let is_inside = linked.function(address).is_some_and(|(extent, _)| extent.start != address);
        let assignment = self.assignment(code);
        // Without position independence, a number that points into the middle of a function is more likely just a number.
        if is_inside
            && !code.is_ip_rel_memory_operand()
            && (constant.is_some() || code.mnemonic() == Mnemonic::Lea)
        {
            return Ok(());
        }
        if constant.is_none() && code.mnemonic() != Mnemonic::Lea {
            return self.note(code, Use::Access);
        }
        if code.mnemonic() == Mnemonic::Cmp {
            self.comparisons.insert(code.ip());
            return Ok(());
        }
        let is_plain = code.memory_base() == Register::None
            && code.memory_index() == Register::None
            && code.mnemonic() == Mnemonic::Lea;
        if is_inside || code.mnemonic() == Mnemonic::Add || assignment.adds && !is_plain {
            return self.note(code, Use::Arithmetic);
        }
        let register = Some(code.op0_register().full_register()).filter(|register| register.is_gpr());
        let home = register.map(Home::Register).or(assignment.destination);
        self.is_pointer |= home.is_none();
        self.put(code, home, pending);
        Ok(())
    }

    fn assignment(&self, code: &Instruction) -> Assignment {
        Assignment::by(code, self.index.variables.get(&code.ip()).copied())
    }

    /// Fails if the use that `code` makes of the address is by another file, and hardening has broken it.
    fn note(&self, code: &Instruction, how: Use) -> Result<(), Found> {
        let subject = &self.linked.subjects[self.subject];
        let Some((_, user)) = self.linked.function(code.ip()) else { return Ok(()) };
        let mut own = [&subject.record.changed, &subject.record.beside_changed, &subject.record.others]
            .into_iter()
            .flatten()
            .chain(&subject.record.displaced);
        let whole = user.name.split(".cold").next().unwrap_or_default();
        let is_checked = !subject.record.bounded.iter().any(|name| name == subject.name);
        if is_checked && own.any(|name| *name == user.name || name == whole)
            || how == Use::Access && !subject.is_changed
        {
            return Ok(());
        }
        Err(Found { user: user.name.to_string(), how, subject: self.subject })
    }

    fn put(&mut self, code: &Instruction, home: Option<Home>, pending: &mut Vec<Point>) {
        match home {
            Some(Home::Variable(variable)) => self.stored.push(variable),
            _ => pending.extend(home.map(|home| (code.next_ip(), home))),
        }
    }

    /// Notes whether `code` compares the address in `home`, or treats it as a pointer to a function.
    fn observe(&mut self, code: &Instruction, home: Home) {
        let variable = self.index.variables.get(&code.ip()).copied();
        let [first, second] = [0, 1].map(|number| Home::of(code, number, variable));
        if code.mnemonic() == Mnemonic::Cmp && [first, second].contains(&Some(home)) {
            self.comparisons.insert(code.ip());
        }
        self.is_pointer |= match code.flow_control() {
            FlowControl::Next => {
                code.op0_kind() == OpKind::Memory
                    && code.mnemonic() != Mnemonic::Cmp
                    && second == Some(home)
                    && first.is_none()
            }
            // A fenced branch takes its target through the stack if no register is free.
            FlowControl::Return => home == Home::Stack(Register::RSP, 0),
            _ => [first, self.linked.retpoline_register(code).map(Home::Register)].contains(&Some(home)),
        };
    }

    /// Follows the copy that `code` makes of the address in `home`, if it makes one.
    fn assign(&mut self, code: &Instruction, home: Home, pending: &mut Vec<Point>) -> Result<(), Found> {
        let assignment = self.assignment(code);
        // Subtracting the address from something gives a distance, as in a test of whether a pointer lies in a function.
        let is_subtracted = code.mnemonic() == Mnemonic::Sub && assignment.destination != Some(home);
        match assignment.adds {
            _ if !assignment.sources.contains(&home) || is_subtracted => {}
            true => self.note(code, Use::Arithmetic)?,
            false => self.put(code, assignment.destination, pending),
        }
        Ok(())
    }

    /// Follows the address through a function and its callees. Returns the instructions that return it.
    fn follow(
        &mut self,
        mut pending: Vec<Point>,
        depth: usize,
        visited: &mut HashMap<u64, Vec<Home>>,
    ) -> Result<Vec<u64>, Found> {
        let (linked, mut exits) = (self.linked, Vec::new());
        while let Some((address, home)) = pending.pop() {
            let seen = visited.entry(address).or_default();
            let Some(code) = linked.at(address).filter(|_| !seen.contains(&home) && seen.len() < MOST_SLOTS)
            else {
                continue;
            };
            seen.push(home);
            self.observe(code, home);
            if matches!(home, Home::Register(register) if self.writes.accesses_through(code, register)) {
                self.note(code, Use::Access)?;
            }
            match code.flow_control() {
                FlowControl::Next => {
                    self.assign(code, home, &mut pending)?;
                    let later = self.writes.after(code, home);
                    self.put(code, later, &mut pending);
                }
                FlowControl::Return => exits.extend((home == RESULT).then_some(address)),
                _ if is_call(code) => {
                    pending.extend((self.passes_on(code, home, depth)?).then_some((code.next_ip(), RESULT)));
                    // A call at the end of a function does not return.
                    let goes_on =
                        linked.function(address).is_none_or(|(extent, _)| extent.contains(&code.next_ip()));
                    pending
                        .extend((goes_on && !home.is_clobbered_by_calls()).then_some((code.next_ip(), home)));
                }
                FlowControl::UnconditionalBranch
                | FlowControl::ConditionalBranch
                | FlowControl::IndirectBranch => {
                    pending.extend(
                        (code.flow_control() == FlowControl::ConditionalBranch)
                            .then_some((code.next_ip(), home)),
                    );
                    let is_inner = |target: u64| {
                        linked.function(target).is_none_or(|(extent, function)| {
                            extent.start != target
                                || extent.contains(&address)
                                || function.name.contains(".cold")
                        })
                    };
                    match linked.destination(code) {
                        Some(Word::Address(target)) if is_inner(target) => pending.push((target, home)),
                        _ => exits.extend(self.passes_on(code, home, depth)?.then_some(address)),
                    }
                }
                _ => {}
            }
        }
        Ok(exits)
    }

    /// Follows the address in `home` into the function that `branch` leads to. Returns whether that may return it.
    fn passes_on(&mut self, branch: &Instruction, home: Home, depth: usize) -> Result<bool, Found> {
        use Register::{R8, R9, RCX, RDI, RDX, RSI};
        let (start, name) = match self.linked.destination(branch) {
            Some(Word::Address(start)) => {
                (Some(start), self.linked.function(start).map_or("", |(_, function)| &function.name))
            }
            Some(Word::Import(name)) => (None, name),
            None => return Ok(false),
        };
        if let Some(thunk) = name.strip_prefix(OWN_SYMBOL) {
            return Ok(home == RESULT && thunk.contains("return"));
        }
        if COPYING_FUNCTIONS.contains(&name) && matches!(home, Home::Register(RDI | RSI)) {
            self.note(branch, Use::Access)?;
        }
        let is_argument = matches!(home, Home::Register(RDI | RSI | RDX | RCX | R8 | R9));
        let Some(start) = start.filter(|_| is_argument && depth < DEEPEST_CALL) else { return Ok(false) };
        if !self.hands_back.contains_key(&(start, home)) {
            self.hands_back.insert((start, home), false);
            let exits = self.follow(vec![(start, home)], depth + 1, &mut HashMap::default())?;
            self.hands_back.insert((start, home), !exits.is_empty());
        }
        Ok(self.hands_back[&(start, home)])
    }
}

fn is_call(code: &Instruction) -> bool {
    matches!(code.flow_control(), FlowControl::Call | FlowControl::IndirectCall)
}
