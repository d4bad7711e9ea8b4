//! Traces a pointer backwards, to the instructions that produced it: through registers, the stack, variables, and the
//! arguments and results of calls within this file.

use foldhash::{HashMap, HashSet};
use iced_x86::{Mnemonic, Register};

use super::linear::Term;
use crate::compact::Lists;
use crate::program::layout::Survey;
use crate::program::layout::addresses::goes_through_got;
use crate::program::layout::copies::{Assignment, Home, Writes, uses_of_address};
use crate::program::{Address, Flow, Inst, InstId, PerFunction, Program, Thunk, past_prefixes};
use crate::text::spelling::memory_operand;
use crate::text::{StatementId, Token, tokens};

/// How many calls deep a pointer is traced.
const DEEPEST_CALL: usize = 32;
/// The steps that the search for the operands of one addition may take.
const MOST_STEPS: usize = 4096;
/// How many stack slots are traced through one instruction. A loop that pushes would otherwise give endlessly many.
const MOST_SLOTS: usize = 64;

/// A home, just before an instruction runs.
type Point = (InstId, Home);

/// One backward search, and what it has found so far.
#[derive(Default)]
struct Search {
    pending: Vec<Point>,
    visited: HashMap<InstId, Vec<Home>>,
    /// The instructions that computed the pointer, or loaded it from somewhere that is not followed.
    makers: Vec<InstId>,
    /// The starts of functions at which it was an argument.
    arguments: Vec<Point>,
    /// The loads of variables, each with the variable that it reads.
    loads: Vec<(InstId, u64)>,
    /// Whether the pointer may be a return address.
    is_return_address: bool,
    /// The return addresses that it may be of calls which only lead to the next instruction, in order to read `%rip`.
    own_addresses: Vec<Address>,
}

pub(super) struct Origins {
    /// The instructions that computed or loaded the value.
    pub makers: Vec<InstId>,
    /// See [`Search::own_addresses`].
    pub own_addresses: Vec<Address>,
    /// Whether it may also come from somewhere else, such as a caller.
    pub is_unknown: bool,
}

pub(super) struct Tracer<'a> {
    pub survey: &'a Survey<'a>,
    writes: Writes,
    /// For each instruction, the direct jumps and calls that lead to it.
    branches: Lists<InstId, InstId>,
    /// For each function, its returns and its jumps that may leave it.
    exits: PerFunction<Vec<InstId>>,
    variables: HashMap<InstId, u64>,
    /// For each callee's name, how many more of its calls are followed by ordinary code than by a label.
    followed_calls: HashMap<&'a str, i64>,
    /// For a function and a home at its return, the homes at its start that it may copy there.
    handed_back: HashMap<Point, Vec<Home>>,
}

/// Where an indirect branch takes its target from. `push; ret` counts as one, and so does a retpoline.
pub(super) fn target_of(program: &Program, index: InstId, variable: Option<u64>) -> Option<Home> {
    let inst = &program.insts[index];
    let follows_push = || program.only_from(index).is_some_and(|previous| previous.is(Mnemonic::Push));
    match inst.flow {
        Flow::IndirectCall | Flow::IndirectJump => Home::of(&inst.code, 0, variable),
        Flow::Return if follows_push() => Some(Home::Stack(Register::RSP, 0)),
        _ => match inst.thunk? {
            Thunk::Start(register) => register.map(Home::Register),
            _ => None,
        },
    }
}

/// Whether it is an indirect jump that follows no epilogue, and so may lead to a label of its own function.
fn may_stay(program: &Program, index: InstId) -> bool {
    const REACH: usize = 12;
    let earlier = program.insts[..index].iter().rev().take(REACH);
    let frees_frame = |inst: &Inst| {
        inst.is(Mnemonic::Pop)
            || inst.is(Mnemonic::Leave)
            || inst.is(Mnemonic::Add) && inst.code.op0_register() == Register::RSP
    };
    program.insts[index].flow == Flow::IndirectJump
        && !earlier.take_while(|inst| inst.flow == Flow::Next).any(frees_frame)
}

/// Whether it is the conditional move with which the `hoist` pass restores a register, on only one edge of the next branch.
fn restores_after_hoisting(program: &Program, index: InstId) -> bool {
    let mut later = program.insts[index..].iter().take_while(|inst| inst.code.memory_base() == Register::RSP);
    program.insts[index].code.rflags_read() != 0
        && later.any(|inst| inst.is(Mnemonic::Lea) && inst.code.op0_register() == Register::RSP)
}

/// The symbol and the offset that an instruction's memory operand names, if it is in AT&T syntax.
pub(super) fn named_variable<'a>(program: &Program<'a>, index: InstId) -> Option<(&'a str, u64)> {
    let inst = &program.insts[index];
    if !inst.relocated || !inst.has_memory_operand() || program.source.contexts[inst.last()].intel.is_some() {
        return None;
    }
    let text = program.text(index);
    let (mut name, mut offset) = (None, 0_u64);
    for token in tokens(&text[memory_operand(text)?]).take_while(|&token| token != Token::Other(b'(')) {
        match token {
            Token::Name(found) => name = name.or(Some(found)),
            Token::Number(number) => offset = offset.wrapping_add_signed(number),
            _ => {}
        }
    }
    Some((name?, offset))
}

/// For each instruction that accesses a variable, a number that identifies the variable.
fn variables(program: &Program) -> HashMap<InstId, u64> {
    let mut found = HashMap::default();
    for (index, inst) in program.insts.iter_enumerated() {
        let Some((name, offset)) = named_variable(program, index) else { continue };
        let variable = xxhash_rust::xxh3::xxh3_64(name.as_bytes()).wrapping_add(offset);
        if inst.is(Mnemonic::Lea) || goes_through_got(program.text(index)) {
            let later = program.onwards(index + 1).map(|at| (at, &program.insts[at].code));
            let uses = uses_of_address(
                inst.code.op0_register(),
                later.take_while(|&(at, _)| program.only_from(at).is_some()),
            );
            found.extend(
                uses.into_iter()
                    .filter(|_| inst.code.op0_register().is_gpr())
                    .map(|(at, offset)| (at, variable.wrapping_add(offset))),
            );
        } else {
            found.insert(index, variable);
        }
    }
    found
}

impl<'a> Tracer<'a> {
    pub fn new(survey: &'a Survey<'a>) -> Self {
        let (program, insts) = (survey.program, &survey.program.insts);
        let (mut exits, mut followed_calls) = (program.per_function(Vec::new()), HashMap::default());
        for (index, inst) in insts.iter_enumerated() {
            let stays = inst.target().is_some_and(|target| insts[target].function() == inst.function());
            if matches!(inst.flow, Flow::Return | Flow::IndirectJump | Flow::Jump | Flow::Conditional)
                && !stays
            {
                exits[inst.function()].push(index);
            } else if inst.flow.is_call() {
                let is_ordinary = inst.falls && program.only_from(index + 1).is_some();
                *followed_calls.entry(past_prefixes(program.text(index)).1).or_default() +=
                    if is_ordinary { 1 } else { -1 };
            }
        }
        let branches = insts.iter_enumerated().filter_map(|(index, inst)| Some((inst.target()?, index)));
        Self {
            survey,
            writes: Writes::new(),
            branches: Lists::new(insts.len(), branches),
            exits,
            variables: variables(program),
            followed_calls,
            handed_back: HashMap::default(),
        }
    }

    pub fn assignment(&self, index: InstId) -> Assignment {
        Assignment::by(&self.survey.program.insts[index].code, self.variables.get(&index).copied())
    }

    /// The instructions that may have produced the target of any indirect branch, in order.
    pub fn makers_of_targets(&mut self) -> Vec<InstId> {
        let program = self.survey.program;
        let mut search = Search::default();
        for index in program.insts.keys() {
            target_of(program, index, self.variables.get(&index).copied())
                .into_iter()
                .for_each(|home| search.add(index, home));
        }
        let mut stores = HashMap::<u64, Vec<InstId>>::default();
        for (&index, &variable) in &self.variables {
            stores.entry(variable).or_default().push(index);
        }
        while !(search.pending.is_empty() && search.loads.is_empty()) {
            self.run(&mut search, Some(0));
            // No other home holds an argument, so the path that led there from the start is impossible.
            let is_passed = |&(_, home): &Point| {
                home.is_clobbered_by_calls() || matches!(home, Home::Stack(Register::RSP, 8..256))
            };
            for (start, home) in std::mem::take(&mut search.arguments).into_iter().filter(is_passed) {
                search
                    .pending
                    .extend(self.branches.of(start).filter_map(|from| before_branch(program, from, home)));
            }
            for (load, variable) in std::mem::take(&mut search.loads) {
                let just_before = self.store_just_before(load, variable).map(|store| vec![store]);
                for store in just_before.or_else(|| stores.remove(&variable)).unwrap_or_default() {
                    self.step_back(store, Home::Variable(variable), &mut search);
                }
            }
        }
        search.makers.sort_unstable();
        search.makers.dedup();
        search.makers
    }

    /// The store that always gives `variable` its value shortly before the instruction at `load`, if there is one.
    fn store_just_before(&self, load: InstId, variable: u64) -> Option<InstId> {
        const REACH: usize = 16;
        let program = self.survey.program;
        let is_plain = |inst: &Inst| {
            inst.flow == Flow::Next || inst.target().is_some_and(|thunk| program.function(thunk).own)
        };
        let runs_on = |&at: &InstId| program.only_from(at + 1).is_some_and(is_plain);
        load.earlier()
            .rev()
            .take(REACH)
            .take_while(runs_on)
            .find(|&at| self.assignment(at).destination == Some(Home::Variable(variable)))
    }

    /// Runs a search back to the starts of the functions that it is in. `depth` is how many calls deep it is, or `None` if it
    /// is a short one that enters no callee.
    fn run(&mut self, search: &mut Search, depth: Option<usize>) {
        let (program, insts) = (self.survey.program, &self.survey.program.insts);
        let mut dispatched = HashSet::default();
        while let Some((index, home)) = search.pending.pop() {
            let is_too_long = depth.is_none() && search.visited.len() > MOST_STEPS;
            let seen = search.visited.entry(index).or_default();
            if is_too_long || seen.contains(&home) || seen.len() > MOST_SLOTS {
                continue;
            }
            seen.push(home);
            let inst = &insts[index];
            search.arguments.extend(inst.entry.then_some((index, home)));
            search.is_return_address |= home == Home::Stack(Register::RSP, 0)
                && (inst.entry || self.branches.of(index).any(|from| insts[from].flow == Flow::Call));
            let reads_rip = |from: InstId| from + 1 == index && insts[from].flow == Flow::Call;
            if home == Home::Stack(Register::RSP, 0) && self.branches.of(index).any(reads_rip) {
                search.own_addresses.push((inst.section(), insts[index - 1].code.next_ip()));
                continue;
            }
            let is_inner = |&from: &InstId| {
                !inst.entry || insts[from].flow != Flow::Call && insts[from].function() == inst.function()
            };
            search.pending.extend(
                self.branches
                    .of(index)
                    .filter(is_inner)
                    .filter_map(|from| before_branch(program, from, home)),
            );
            if inst.taken
                && !inst.entry
                && !self.is_landing_pad(index)
                && dispatched.insert((inst.function(), home))
            {
                // With several jumps it is not known which leads here, so they are followed only to find a sum's base.
                // The register that a jump goes through is dead at its labels.
                let jumps = Vec::from_iter(self.exits[inst.function()].iter().copied().filter(|&jump| {
                    insts[jump].flow == Flow::IndirectJump && depth.is_none() || may_stay(program, jump)
                }));
                if jumps.len() == 1 || depth.is_none() {
                    let others =
                        jumps.into_iter().filter(|&jump| target_of(program, jump, None) != Some(home));
                    search.pending.extend(others.map(|jump| (jump, home)));
                }
            }
            match program.previous(index) {
                Some(previous)
                    if previous.flow.is_call()
                        && (inst.entry || self.is_landing_pad(index) || !self.may_return(index - 1)) => {}
                Some(previous) if previous.flow.is_call() && !home.is_clobbered_by_calls() => {
                    search.add(index - 1, self.before_call(index - 1, home))
                }
                Some(previous) if previous.flow.is_call() => {
                    depth.into_iter().for_each(|depth| self.through_callee(index - 1, home, depth, search))
                }
                Some(_) => self.step_back(index - 1, home, search),
                None => {}
            }
        }
    }

    /// Whether the unwinder enters there. No jump table leads to such a place, and no call returns to it.
    fn is_landing_pad(&self, index: InstId) -> bool {
        let inst = &self.survey.program.insts[index];
        inst.taken && self.survey.references.at(inst.address()).lands
    }

    /// Where a value that survives `call` was before it. A callee that returns by `ret $8` moves the stack's slots.
    fn before_call(&self, call: InstId, home: Home) -> Home {
        let insts = &self.survey.program.insts;
        let (Home::Stack(Register::RSP, offset), Some(callee)) = (home, insts[call].target()) else {
            return home;
        };
        let exits = self.exits[insts[callee].function()].iter().map(|&exit| &insts[exit]);
        let first_return = exits
            .filter(|exit| exit.flow == Flow::Return)
            .find(|exit| exit.address() >= insts[callee].address());
        Home::Stack(Register::RSP, offset + first_return.map_or(0, |exit| i64::from(exit.popped())))
    }

    /// Whether a call may return. A function of another file is taken to, unless most calls of it are followed by a label.
    fn may_return(&self, call: InstId) -> bool {
        let program = self.survey.program;
        self.followed_calls[past_prefixes(program.text(call)).1] >= 0
            || program.insts[call]
                .target()
                .is_some_and(|callee| !self.exits[program.insts[callee].function()].is_empty())
    }

    /// Steps from just after the instruction at `index`, which is no call, to just before it.
    fn step_back(&mut self, index: InstId, home: Home, search: &mut Search) {
        let assignment = self.assignment(index);
        if assignment.destination != Some(home) {
            match self.writes.before(&self.survey.program.insts[index].code, home) {
                Some(earlier) => search.add(index, earlier),
                None => search.makers.extend(matches!(home, Home::Register(_)).then_some(index)),
            }
        } else if restores_after_hoisting(self.survey.program, index) {
            search.add(index, home);
        } else if assignment.adds || assignment.sources.is_empty() {
            search.makers.push(index);
        } else {
            assignment.sources.into_iter().for_each(|source| search.add(index, source));
        }
    }

    /// Steps back over a call or a tail call, by tracing `home` through the callee. What the callee copies from its arguments
    /// is remembered, so that it is traced once and its callers are not mixed up.
    fn through_callee(&mut self, call: InstId, home: Home, depth: usize, search: &mut Search) {
        let program = self.survey.program;
        // The returns of a subroutine in the middle of a function cannot be told from those of the function.
        let is_start = |&callee: &InstId| {
            callee
                .checked_sub(1)
                .is_none_or(|before| program.insts[before].function() != program.insts[callee].function())
        };
        let Some(callee) = program.insts[call].target().filter(is_start).filter(|_| depth < DEEPEST_CALL)
        else {
            return;
        };
        if !self.handed_back.contains_key(&(callee, home)) {
            self.handed_back.insert((callee, home), Vec::new());
            let mut inside = Search::default();
            for exit in self.exits[program.insts[callee].function()].clone() {
                if program.insts[exit].flow == Flow::Return || program.returns_by_jump(exit) {
                    inside.add(exit, home);
                } else {
                    self.through_callee(exit, home, depth + 1, &mut inside);
                }
            }
            self.run(&mut inside, Some(depth + 1));
            search.makers.append(&mut inside.makers);
            search.loads.append(&mut inside.loads);
            let own = inside.arguments.iter().filter(|argument| argument.0 == callee);
            self.handed_back.insert((callee, home), own.map(|argument| argument.1).collect());
        }
        search.pending.extend(
            self.handed_back[&(callee, home)].iter().filter_map(|&home| before_branch(program, call, home)),
        );
    }

    /// Where the value that is in `home` before the instruction at `index` may have come from, within its function.
    pub fn origins(&mut self, index: InstId, home: Home) -> Origins {
        let mut search = Search::default();
        search.add(index, home);
        self.run(&mut search, None);
        search.makers.extend(search.loads.iter().map(|load| load.0));
        let is_unknown =
            !search.arguments.is_empty() || search.makers.is_empty() && search.own_addresses.is_empty();
        Origins { makers: search.makers, own_addresses: search.own_addresses, is_unknown }
    }

    /// Whether two homes hold the same pointer, since it comes from the same places.
    pub fn are_copies(&mut self, one: Point, other: Point) -> bool {
        let [one, other] = [one, other].map(|(index, home)| {
            let mut search = Search::default();
            search.add(index, home);
            self.run(&mut search, None);
            (
                HashSet::from_iter(search.makers),
                HashSet::from_iter(search.arguments),
                HashSet::from_iter(search.loads),
            )
        });
        one == other && one != Default::default()
    }

    /// Whether the instruction at `index` loads anything but an address from the global offset table.
    pub fn loads_data(&self, index: InstId) -> bool {
        let program = self.survey.program;
        program.effects()[index].loads && !goes_through_got(program.text(index))
    }

    /// What `token` stands for in `statement`, if it is a name.
    pub fn term(&self, statement: StatementId, token: Token<'a>) -> Option<Term<'a>> {
        let references = self.survey.references;
        let symbol = if let Token::Name(name) = token { Some(Term::Symbol(name)) } else { None };
        let place = references.resolve(statement, token).map(Term::Code);
        place.or_else(|| references.label(statement, token).map(Term::Data)).or(symbol)
    }

    pub fn term_of_label(&self, label: StatementId) -> Term<'a> {
        self.survey.references.address(label).map_or(Term::Data(label), Term::Code)
    }

    /// The instructions of the same function that may have made the value in `home`, with those that made the operands of
    /// any addition among them. Returns `None` if one of the values is a return address.
    pub fn terms(&mut self, index: InstId, home: Home) -> Option<Vec<InstId>> {
        let (mut search, mut terms) = (Search::default(), Vec::new());
        search.add(index, home);
        while !search.pending.is_empty() {
            self.run(&mut search, None);
            for maker in std::mem::take(&mut search.makers) {
                let assignment = self.assignment(maker);
                assignment
                    .sources
                    .into_iter()
                    .filter(|_| assignment.adds)
                    .for_each(|source| search.add(maker, source));
                terms.push(maker);
            }
        }
        terms.extend(search.loads.iter().map(|load| load.0));
        (!search.is_return_address).then_some(terms)
    }
}

impl Search {
    fn add(&mut self, index: InstId, home: Home) {
        match home {
            Home::Variable(variable) => self.loads.push((index, variable)),
            _ => self.pending.push((index, home)),
        }
    }
}

/// Where a pointer was before the direct jump or call `from`, given its `home` at the target. A return address was nowhere.
fn before_branch(program: &Program, from: InstId, home: Home) -> Option<Point> {
    match home {
        Home::Stack(Register::RSP, offset) if program.insts[from].flow == Flow::Call => {
            (offset >= 8).then(|| (from, Home::Stack(Register::RSP, offset - 8)))
        }
        _ => Some((from, home)),
    }
}
