//! Follows each address of code forwards, to find the sums with it that are stored where no search can follow them.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use iced_x86::{Mnemonic, OpKind, Register};

use super::graph::{DEEPEST_CALL, Graph, Visited};
use super::moves::{Direction, Place};
use crate::decode::{Decoded, Flow, InstructionIndex};
use crate::idioms::Role;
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

/// Where a search has been with an unchanged address, and with a sum.
type Visits = [Visited; 2];

struct Follower<'a, 'b> {
    graph: &'b mut Graph<'a>,
    /// For a value that is passed to a function, the forms in which that may return it.
    results: HashMap<Held, Vec<Sum>>,
    /// The variables that the value has been stored in, and whose loads are still to be followed.
    variables: Vec<(u64, Sum)>,
    stored: BTreeSet<InstructionIndex>,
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
    let mut follower = Follower { graph, results: HashMap::default(), variables, stored: BTreeSet::new() };
    let mut pending = Vec::new();
    for (index, it) in code.iter() {
        let constant = || it.moved_constant().filter(|_| image.fixed || image.relocatable);
        if it.taken_address().or_else(constant).is_some_and(is_function) {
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

impl Follower<'_, '_> {
    /// Notes that the value is in `place` after the instruction at `index`.
    fn put(&mut self, index: InstructionIndex, place: Option<Place>, sum: Sum, pending: &mut Vec<Held>) {
        match (place, self.graph.context.code.after(index)) {
            (Some(Place::Variable(address)), _) => self.variables.push((address, sum)),
            (Some(place), Some(index)) => pending.push(Held { index, place, sum }),
            _ => {}
        }
    }

    /// Whether several paths of one function lead to `index`, not counting those that close a loop. An unchanged address is not
    /// followed past there. Where a variable has no value on some path, a compiler leaves whatever its register or stack slot
    /// held before, and so the address would seem to reach code that never uses it.
    fn paths_merge_at(&self, index: InstructionIndex) -> bool {
        let Context { code, functions, .. } = self.graph.context;
        if code.ways(index) == 0 || functions.starting_at(index).is_some() {
            return false;
        }
        let last = code.back_over(index, Decoded::is_padding);
        let falls_in = last.is_some_and(|last| code[last].flow().continues() && !code[last].is_trap());
        let (ahead, behind): (Vec<_>, Vec<_>) =
            self.graph.branches_to(index).take(3).partition(|&from| from < index);
        // Blocks that a compiler has moved out of the way jump back too, but unconditionally.
        let returns_from_afar = behind.into_iter().any(|from| code[from].flow() == Flow::Jump);
        usize::from(falls_in) + ahead.len() + usize::from(returns_from_afar) > 1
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
            if !visits[usize::from(sum.is_some())].insert(index, place)
                || code[index].is_trap()
                || sum.is_none() && self.paths_merge_at(index)
                || !self.graph.spend(index)
            {
                continue;
            }
            let flow = code[index].flow();
            if self.graph.is_call(index) {
                if self.graph.may_return(index) {
                    // A stack slot may be a field of something that the callee fills.
                    let survives =
                        |place: &Place| matches!(place, Place::Register(_)) && place.survives_calls();
                    self.put(index, Some(place).filter(survives), sum, &mut pending);
                }
                for sum in self.through_callee(held, depth) {
                    self.put(index, Some(RESULT), sum, &mut pending);
                }
            } else if idioms.has(index, Role::COMPUTED_JUMP) && self.graph.callee(index).is_none() {
                if let Some(&switch) = self.graph.jump_switches.get(&index)
                    && dispatched.insert((switch, place, sum.is_some()))
                {
                    pending.extend(
                        self.graph.dispatches[&switch].labels.iter().map(|&index| Held { index, ..held }),
                    );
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
