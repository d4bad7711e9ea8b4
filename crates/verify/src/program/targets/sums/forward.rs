//! Follows each address of code forwards, to find the sums with it that are stored where no search can follow them.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::graph::{DEEPEST_CALL, Graph, Visited};
use super::moves::{Direction, Place};
use crate::decode::{Decoded, Flow, InstructionIndex};
use crate::idioms::Role;
use crate::program::functions::FunctionIndex;
use crate::program::targets::context::Context;

const ARGUMENTS: [Register; 6] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9];
const RESULT: Place = Place::Register(Register::RAX);

/// The first addition that was applied to the address. It is `None` while the address is unchanged.
type Sum = Option<InstructionIndex>;

/// A followed value, and where it is just before an instruction runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Held {
    index: InstructionIndex,
    place: Place,
    sum: Sum,
}

/// Where a search has been.
#[derive(Default)]
struct Visits {
    with_address: Visited,
    with_sum: Visited,
    /// Where paths merge, how many of them have not yet brought an address in that place.
    awaited: HashMap<(InstructionIndex, Place), usize>,
}

struct Follower<'a, 'b> {
    graph: &'b mut Graph<'a>,
    /// For a value that is passed to a function, the forms in which that may return it.
    results: HashMap<Held, Vec<Sum>>,
    /// The variables that the value has been stored in, and whose loads are still to be followed.
    variables: Vec<(u64, Sum)>,
    stored: BTreeSet<InstructionIndex>,
    /// See [`lowest_taken`].
    lowest_taken: HashMap<(FunctionIndex, Register), i64>,
}

pub(super) fn stored_sums(graph: &mut Graph) -> BTreeSet<InstructionIndex> {
    let Context { image, code, functions, .. } = graph.context;
    // The labels of a function are left to the analysis of that function.
    let is_function = |address: u64| {
        image.is_executable(address)
            && code.at(address).is_some_and(|index| functions.starting_at(index).is_some())
    };
    let words =
        image.pointers.iter().filter(|it| it.site != 0 && image.is_likely(it) && is_function(it.target));
    let variables = words.map(|pointer| (pointer.site, None)).collect();
    let mut follower = Follower {
        graph,
        results: HashMap::default(),
        variables,
        stored: BTreeSet::new(),
        lowest_taken: HashMap::default(),
    };
    let mut pending = Vec::new();
    for (index, it) in code.iter() {
        if follower.graph.address_named_by(index).is_some_and(is_function) {
            let register = it.register(0).and_then(|register| Place::register(register.full_register()));
            follower.put(index, register.or(follower.graph.moved_by(index).to), None, &mut pending);
        }
    }
    let (mut visits, mut loaded, mut left) = (Visits::default(), HashSet::default(), HashSet::default());
    while !(pending.is_empty() && follower.variables.is_empty()) {
        while let Some((address, sum)) = follower.variables.pop() {
            if loaded.insert((address, sum.is_some())) {
                for index in follower.graph.accesses(address) {
                    follower.copy(Held { index, place: Place::Variable(address), sum }, &mut pending);
                }
            }
        }
        // The function did not get the value from a caller, so it returns it to all of them.
        for Held { index, sum, .. } in follower.follow(std::mem::take(&mut pending), 0, &mut visits) {
            let mut entries = Vec::from_iter(functions.holding(index));
            while let Some(entry) = entries.pop().map(|function| functions[function].start) {
                if !left.insert((entry, sum.is_some())) {
                    continue;
                }
                for from in Vec::from_iter(follower.graph.branches_to(entry)) {
                    if follower.graph.is_call(from) {
                        follower.put(from, Some(RESULT), sum, &mut pending);
                    } else {
                        entries.extend(functions.holding(from));
                    }
                }
            }
        }
    }
    follower.stored
}

/// The lowest offset from `base`, which is `%rsp` or `%rbp`, whose address `function` takes.
fn lowest_taken(context: &Context, function: FunctionIndex, base: Register) -> i64 {
    let Context { code, functions, .. } = context;
    let taken = |it: &Instruction| match (it.mnemonic(), it.register(0)) {
        // These move the stack pointer, or read the state of `mask` from it.
        (_, Some(Register::RSP | Register::R11)) => None,
        (Mnemonic::Lea, _) if it.memory_base() == base => Some(it.memory_displacement64().cast_signed()),
        (Mnemonic::Mov, _) if it.register(1) == Some(base) => Some(0),
        _ => None,
    };
    code.slice(functions.instructions(function, code)).iter().filter_map(taken).min().unwrap_or(i64::MAX)
}

impl Follower<'_, '_> {
    /// Notes that the value is in `place` after the instruction at `index`.
    fn put(&mut self, index: InstructionIndex, place: Option<Place>, sum: Sum, pending: &mut Vec<Held>) {
        match (place, self.graph.context.code.after(index)) {
            (Some(Place::Variable(address)), _) => self.variables.push((address, sum)),
            (Some(place), Some(index)) => pending.push(Held { index, place, sum }),
            _ => {}
        }
    }

    /// Whether the search goes on from `held`. It visits each place once.
    ///
    /// An unchanged address is followed past merging paths only if each of them brings one. Where a variable has no value on
    /// some path, a compiler leaves whatever its register or stack slot held before, and so the address would seem to reach
    /// code that never uses it.
    fn goes_on(&self, Held { index, place, sum }: Held, visits: &mut Visits) -> bool {
        if sum.is_some() {
            return visits.with_sum.insert(index, place);
        }
        if self.graph.context.code.ways(index) > 0 {
            let awaited = visits.awaited.entry((index, place)).or_insert_with(|| self.paths_to(index));
            *awaited = awaited.saturating_sub(1);
            if *awaited > 0 {
                return false;
            }
        }
        visits.with_address.insert(index, place)
    }

    /// How many paths of one function merge at `index`, not counting those that close a loop.
    fn paths_to(&self, index: InstructionIndex) -> usize {
        let Context { code, functions, .. } = self.graph.context;
        if functions.starting_at(index).is_some() {
            return 1;
        }
        let last = code.back_over(index, Decoded::is_padding);
        let falls_in = last.is_some_and(|last| code[last].flow().continues() && !code[last].is_trap());
        // Blocks that a compiler has moved out of the way jump back too, but unconditionally.
        let is_merging = |&from: &InstructionIndex| from < index || code[from].flow() == Flow::Jump;
        usize::from(falls_in) + self.graph.branches_to(index).filter(is_merging).count()
    }

    /// Whether a value in `place` is still there after the call at `index`. A stack slot may be a field of something that the
    /// callee fills, if the function takes its address or a lower one.
    fn survives(&mut self, index: InstructionIndex, place: Place) -> bool {
        let context = self.graph.context;
        match (place, context.functions.holding(index)) {
            (Place::Slot(Register::RBP, 0..), _) => false,
            (Place::Slot(base, offset), Some(function)) => {
                let lowest = self.lowest_taken.entry((function, base));
                offset < *lowest.or_insert_with(|| lowest_taken(context, function, base))
            }
            (Place::Register(register), _) if place.survives_calls() => {
                !self.graph.callee_overwrites(index, register)
            }
            _ => place.survives_calls(),
        }
    }

    /// Follows the copy or the sum that the instruction makes of the value, if it makes one.
    fn copy(&mut self, Held { index, place, sum }: Held, pending: &mut Vec<Held>) {
        let (moved, it) = (self.graph.moved_by(index), &self.graph.context.code[index]);
        // The difference of an address and another value is no address if the other value is one too.
        let is_difference = it.mnemonic() == Mnemonic::Sub && moved.from[1].is_some();
        if moved.from.contains(&Some(place)) && !is_difference {
            let sum = sum.or(moved.is_sum.then_some(index));
            self.stored.extend(sum.filter(|_| moved.to.is_none() && it.op0_kind() == OpKind::Memory));
            match self.graph.branch_deciding(index).filter(|_| moved.from[1] == Some(place)).zip(moved.to) {
                Some(((branch, when_taken), place)) => {
                    let code = self.graph.context.code;
                    let edge = if when_taken { code.target(branch) } else { code.after(branch) };
                    pending.extend(edge.map(|index| Held { index, place, sum }));
                }
                None => self.put(index, moved.to, sum, pending),
            }
        }
    }

    /// Follows each of `pending` through its function and that function's callees. Returns the places at which the
    /// function returns the value.
    fn follow(&mut self, mut pending: Vec<Held>, depth: usize, visits: &mut Visits) -> Vec<Held> {
        let Context { code, idioms, .. } = self.graph.context;
        let (mut returned, mut dispatched) = (Vec::new(), HashSet::default());
        while let Some(held @ Held { index, place, sum }) = pending.pop() {
            if !self.goes_on(held, visits) || code[index].is_trap() || !self.graph.spend(index) {
                continue;
            }
            let flow = code[index].flow();
            if self.graph.is_call(index) {
                if self.graph.may_return(index) && self.survives(index, place) {
                    self.put(index, Some(place), sum, &mut pending);
                }
                for sum in self.through_callee(held, depth) {
                    self.put(index, Some(RESULT), sum, &mut pending);
                }
            } else if idioms.has(index, Role::COMPUTED_JUMP) && self.graph.callee(index).is_none() {
                let place = place.shifted(Register::RSP, self.graph.popped_by_jump(index));
                if let Some(&switch) = self.graph.jump_switches.get(&index)
                    && dispatched.insert((switch, place, sum.is_some()))
                {
                    pending.extend(self.graph.dispatches[&switch].labels.iter().map(|&index| Held {
                        index,
                        place,
                        sum,
                    }));
                }
            } else if flow == Flow::Return || idioms.has(index, Role::THUNK) {
                returned
                    .extend((place == RESULT && !idioms.has(index, Role::RETPOLINE_RETURN)).then_some(held));
            } else {
                if let Some(target) =
                    self.graph.callee(index).or(code.target(index)).filter(|_| flow != Flow::Call)
                {
                    if self.graph.family(target) == self.graph.family(index) {
                        pending.push(Held { index: target, ..held });
                    } else if idioms.has(target, Role::THUNK) {
                        returned.extend((place == RESULT).then_some(held));
                    } else {
                        returned.extend(
                            self.through_callee(held, depth).into_iter().map(|sum| Held { sum, ..held }),
                        );
                    }
                }
                self.copy(held, &mut pending);
                let later = self.graph.across(index, place, Direction::Forward);
                self.put(index, later.filter(|_| flow.continues()), sum, &mut pending);
            }
        }
        returned
    }

    /// Follows a value into the function that a call or a tail call passes it to. Returns the forms in which it comes
    /// back. Each function is followed once for each argument.
    fn through_callee(&mut self, held: Held, depth: usize) -> Vec<Sum> {
        let is_argument = matches!(held.place, Place::Register(register) if ARGUMENTS.contains(&register));
        let callee = self.graph.callee(held.index).filter(|_| is_argument && depth < DEEPEST_CALL);
        let Some(index) = callee else { return Vec::new() };
        let passed = Held { index, ..held };
        if !self.results.contains_key(&passed) {
            self.results.insert(passed, Vec::new());
            let returned = self.follow(vec![passed], depth + 1, &mut Visits::default());
            self.results.insert(
                passed,
                BTreeSet::from_iter(returned.into_iter().map(|it| it.sum)).into_iter().collect(),
            );
        }
        self.results[&passed].clone()
    }
}
