//! Traces the target of each indirect branch back to the instructions that produced it.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use iced_x86::{Code, Instruction, Mnemonic, OpKind, Register};

use super::graph::{DEEPEST_CALL, Graph, Visited};
use super::moves::{Direction, Place, TOP_OF_STACK};
use super::relative::{self, Form, Read};
use crate::decode::{Decoded, Flow, InstructionIndex};
use crate::idioms::{Role, register_behind};
use crate::program::targets::context::{Context, Reach};

/// The most bytes of arguments on the stack that are followed.
const STACK_ARGUMENTS: i64 = 256;

/// A place, just before an instruction runs.
type Point = (InstructionIndex, Place);

/// Where a value may have come from.
#[derive(Default)]
struct Origins {
    /// The instructions that computed or loaded it.
    producers: Vec<InstructionIndex>,
    /// The entries of functions at which it was passed in.
    arguments: Vec<Point>,
    /// The loads of variables, each with the address that it reads.
    variables: Vec<(InstructionIndex, u64)>,
}

impl Origins {
    /// Whether `other` has all of these origins, as it does if the two values are copies on some path.
    fn is_within(&self, other: &Self) -> bool {
        !(self.producers.is_empty() && self.arguments.is_empty() && self.variables.is_empty())
            && self.producers.iter().all(|it| other.producers.contains(it))
            && self.arguments.iter().all(|it| other.arguments.contains(it))
            && self.variables.iter().all(|it| other.variables.contains(it))
    }
}

/// How far one trace goes.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    /// Only a limited way through its own function.
    Nearby,
    /// Also into the callees that return the value. It is this many calls deep already.
    Callees(usize),
}

struct Tracer<'a, 'b> {
    graph: &'b mut Graph<'a>,
    /// For a function and a place at its return, the places at its entry that it may copy there.
    passed_through: HashMap<Point, Vec<Place>>,
}

/// What the targets of indirect branches are made of.
#[derive(Default)]
pub(super) struct Traced {
    /// The additions that may have produced one, apart from those of known idioms.
    pub sums: Vec<(InstructionIndex, Reach)>,
    /// Each branch, with an address that may be its target.
    pub addresses: Vec<(InstructionIndex, u64)>,
    /// The forms of the relative pointers that one is read from, outside any `switch`.
    pub forms: BTreeSet<Form>,
}

/// What several traces through the whole file have covered. A later one does not find the same origins again.
#[derive(Default)]
struct Covered {
    visited: Visited,
    variables: HashSet<u64>,
}

pub(super) fn trace_targets(graph: &mut Graph) -> Traced {
    let context @ Context { code, .. } = graph.context;
    let mut tracer = Tracer { graph, passed_through: HashMap::default() };
    let (mut traced, mut targets, mut bases) = (Traced::default(), Covered::default(), Covered::default());
    for branch in code.transfers() {
        let Some(target) = tracer.target_of(branch) else { continue };
        let (producers, mut addresses) = tracer.trace_through_file(branch, target, &mut targets);
        for sum in producers {
            if !tracer.graph.moved_by(sum).is_sum {
                continue;
            }
            match tracer.idiom(sum, branch) {
                None if tracer.graph.family(sum) == tracer.graph.family(branch) => {
                    traced.sums.push((sum, Reach::OwnBranch))
                }
                None => traced.sums.push((sum, Reach::OtherFunction)),
                Some(Idiom::RelativePointer { base, read }) => {
                    let (steps, tables) = tracer.trace_through_file(sum, base, &mut bases);
                    let steps = steps
                        .into_iter()
                        .filter(|&at| tracer.graph.moved_by(at).is_sum)
                        .map(|at| constant_added(&code[at]));
                    let is_packed = steps.chain([read.displacement]).any(|bytes| !bytes.is_multiple_of(4));
                    traced.forms.insert(Form { bias: read.bias, is_packed });
                    addresses
                        .extend(tables.into_iter().flat_map(|table| relative::targets(context, table, read)));
                }
                Some(Idiom::Other) => {}
            }
        }
        traced.addresses.extend(addresses.into_iter().map(|address| (branch, address)));
    }
    traced
}

/// A kind of addition by which compilers reach a function or a label, whatever its base.
enum Idiom {
    /// The address in `base`, plus a 32-bit offset that is read through it, as in a relative vtable.
    RelativePointer { base: Place, read: Read },
    /// - The same in a `switch`. Hardening may hide where the offset is read, so in a function with such a table any 32-bit
    ///   offset counts.
    /// - The global offset table plus a 64-bit constant, as in the large code model.
    /// - The slot of a table of jumps.
    Other,
}

/// The constant among the terms of an addition.
fn constant_added(it: &Instruction) -> u64 {
    match it.mnemonic() {
        Mnemonic::Lea => it.memory_displacement64(),
        Mnemonic::Inc | Mnemonic::Dec => 1,
        _ => it.try_immediate(1).unwrap_or(0),
    }
}

fn queue(index: InstructionIndex, place: Place, pending: &mut Vec<Point>, origins: &mut Origins) {
    match place {
        Place::Variable(address) => origins.variables.push((index, address)),
        _ => pending.push((index, place)),
    }
}

impl Tracer<'_, '_> {
    /// Where the instruction at `index` takes its target from, if it is an indirect branch or stands for one.
    fn target_of(&self, index: InstructionIndex) -> Option<Place> {
        let Context { code, idioms, .. } = self.graph.context;
        match code[index].flow() {
            Flow::IndirectCall | Flow::IndirectJump => self.graph.operand(index, 0),
            Flow::Return => idioms.has(index, Role::COMPUTED_JUMP).then_some(TOP_OF_STACK),
            _ => match idioms.retpoline(index).or_else(|| register_behind(idioms, code, code.target(index)?))
            {
                Some(register) => Place::register(register),
                None => {
                    // A jump to a fenced indirect jump stands for that one, which is traced by itself.
                    let first =
                        code.target(index).and_then(|target| code.first_from(target, Decoded::is_fence));
                    let is_pushed = first.is_none_or(|first| code[first].flow() != Flow::IndirectJump);
                    (idioms.has(index, Role::COMPUTED_JUMP) && is_pushed).then_some(TOP_OF_STACK)
                }
            },
        }
    }

    /// The instructions that may have produced the value in `place` at `index`, and the addresses that it may be.
    fn trace_through_file(
        &mut self,
        index: InstructionIndex,
        place: Place,
        covered: &mut Covered,
    ) -> (Vec<InstructionIndex>, Vec<u64>) {
        let image = self.graph.context.image;
        let (mut origins, mut pending, mut addresses) = (Origins::default(), Vec::new(), Vec::new());
        queue(index, place, &mut pending, &mut origins);
        while !(pending.is_empty() && origins.variables.is_empty()) {
            self.trace(std::mem::take(&mut pending), Scope::Callees(0), &mut covered.visited, &mut origins);
            // No other place holds an argument, so the path that led there from the entry is impossible.
            let is_passed = |&(_, place): &Point| {
                !place.survives_calls() || matches!(place, Place::Slot(Register::RSP, 8..STACK_ARGUMENTS))
            };
            for (entry, place) in origins.arguments.drain(..).filter(is_passed) {
                pending
                    .extend(self.graph.branches_to(entry).filter_map(|from| self.before_branch(from, place)));
            }
            while let Some((load, address)) = origins.variables.pop() {
                let stores = match self.store_just_before(load, address) {
                    Some(store) => vec![store],
                    None if covered.variables.insert(address) => {
                        addresses.extend(
                            image.pointer_at(address).filter(|it| image.is_likely(it)).map(|it| it.target),
                        );
                        self.graph.accesses(address)
                    }
                    None => Vec::new(),
                };
                for store in stores {
                    self.step_back(store, Place::Variable(address), &mut pending, &mut origins);
                }
            }
        }
        addresses.extend(origins.producers.iter().filter_map(|&at| self.graph.address_named_by(at)));
        (origins.producers, addresses)
    }

    /// The store that always gives the variable at `address` its value shortly before `load`, if there is one.
    fn store_just_before(&self, load: InstructionIndex, address: u64) -> Option<InstructionIndex> {
        const REACH: usize = 32;
        let code = self.graph.context.code;
        let earlier = std::iter::successors(code.only_before(load), |&at| code.only_before(at)).take(REACH);
        earlier
            .take_while(|&at| !self.graph.is_call(at))
            .find(|&at| self.graph.moved_by(at).to == Some(Place::Variable(address)))
    }

    /// Where a value was before the direct jump or call `from`, given its `place` at the target.
    fn before_branch(&self, from: InstructionIndex, place: Place) -> Option<Point> {
        match place {
            _ if !self.graph.context.code[from].flow().is_call() => {
                Some(self.graph.before_edge(from, true, place))
            }
            Place::Slot(Register::RSP, ..8) => None,
            _ => Some((from, place.shifted(Register::RSP, 8))),
        }
    }

    /// Follows each of `pending` backwards, and adds what it finds to `origins`.
    fn trace(&mut self, mut pending: Vec<Point>, scope: Scope, visited: &mut Visited, origins: &mut Origins) {
        const NEARBY: usize = 4096;
        let Context { code, functions, is_called, .. } = self.graph.context;
        let mut dispatched = HashSet::default();
        while let Some((index, place)) = pending.pop() {
            if scope == Scope::Nearby && visited.len() > NEARBY
                || !visited.insert(index, place)
                || !self.graph.spend(index)
            {
                continue;
            }
            if code.ways(index) > 0 {
                let is_entry = is_called[index] || functions.starting_at(index).is_some();
                origins.arguments.extend(is_entry.then_some((index, place)));
                let is_inner = |&from: &InstructionIndex| {
                    !is_entry
                        || !self.graph.is_call(from) && self.graph.family(from) == self.graph.family(index)
                };
                let sources = self.graph.branches_to(index).filter(is_inner);
                pending.extend(sources.filter_map(|from| self.before_branch(from, place)));
            }
            if let Some(&switch) = self.graph.label_switches.get(&index)
                && dispatched.insert((switch, place))
            {
                let dispatch = &self.graph.dispatches[&switch];
                let before = |jump| place.shifted(Register::RSP, -self.graph.popped_by_jump(jump));
                let jumps = dispatch.jumps.iter().map(|&jump| (jump, before(jump)));
                // The register that a jump goes through is dead at its labels.
                pending.extend(jumps.filter(|&(jump, place)| self.target_of(jump) != Some(place)));
            }
            let falls =
                |&before: &InstructionIndex| code[before].flow().continues() && !code[before].is_trap();
            let Some(before) = code.before(index).filter(falls) else { continue };
            if code[before].flow() == Flow::Conditional {
                pending.push(self.graph.before_edge(before, false, place));
            } else if !self.graph.is_call(before) {
                self.step_back(before, place, &mut pending, origins);
            } else if !self.graph.may_return(before) {
            } else if place.survives_calls() {
                pending.push((before, self.graph.before_call(before, place)));
            } else if let Scope::Callees(depth) = scope {
                self.through_callee(before, place, depth, &mut pending, origins);
            }
        }
    }

    /// Steps from just after the instruction at `index`, which is no call, to just before it.
    fn step_back(
        &mut self,
        index: InstructionIndex,
        place: Place,
        pending: &mut Vec<Point>,
        origins: &mut Origins,
    ) {
        let moved = self.graph.moved_by(index);
        if moved.to != Some(place) {
            match self.graph.across(index, place, Direction::Backward) {
                Some(earlier) => queue(index, earlier, pending, origins),
                None if matches!(place, Place::Register(_)) => origins.producers.push(index),
                None => {}
            }
        } else if moved.is_sum || moved.from == [None; 2] {
            origins.producers.push(index);
        } else {
            moved.from.into_iter().flatten().for_each(|from| queue(index, from, pending, origins));
        }
    }

    /// Steps back over the call or tail call at `index`, by tracing `place` through the callee. Each callee is traced once
    /// for each place, and what it copies from its arguments is remembered, so that callers are not mixed up.
    fn through_callee(
        &mut self,
        index: InstructionIndex,
        place: Place,
        depth: usize,
        pending: &mut Vec<Point>,
        origins: &mut Origins,
    ) {
        let Some(callee) = self.graph.callee(index).filter(|_| depth < DEEPEST_CALL) else { return };
        if !self.passed_through.contains_key(&(callee, place)) {
            self.passed_through.insert((callee, place), Vec::new());
            let (outer_arguments, mut inside) = (std::mem::take(&mut origins.arguments), Vec::new());
            let Context { code, idioms, .. } = self.graph.context;
            for exit in self.graph.exits(callee).to_vec() {
                let is_return = code[exit].flow() == Flow::Return
                    || idioms.has(exit, Role::POPPED_RETURN)
                    || code.target(exit).is_some_and(|thunk| idioms.has(thunk, Role::THUNK));
                if !is_return {
                    self.through_callee(exit, place, depth + 1, &mut inside, origins);
                } else if !idioms.has(exit, Role::COMPUTED_JUMP | Role::RETPOLINE_RETURN) {
                    inside.push((exit, place));
                }
            }
            self.trace(inside, Scope::Callees(depth + 1), &mut Visited::default(), origins);
            let arguments = std::mem::replace(&mut origins.arguments, outer_arguments);
            let own = arguments.into_iter().filter(|&(entry, _)| entry == callee).map(|(_, place)| place);
            self.passed_through.insert((callee, place), own.collect());
        }
        pending.extend(
            self.passed_through[&(callee, place)]
                .iter()
                .filter_map(|&place| self.before_branch(index, place)),
        );
    }

    fn nearby_origins(&mut self, point: Point) -> Origins {
        let mut origins = Origins::default();
        self.trace(vec![point], Scope::Nearby, &mut Visited::default(), &mut origins);
        origins
    }

    /// The idiom, if any, by which the addition at `sum` makes the target of `branch`.
    fn idiom(&mut self, sum: InstructionIndex, branch: InstructionIndex) -> Option<Idiom> {
        let (code, family) = (self.graph.context.code, self.graph.family(sum)?);
        let has_tables = self.graph.switches(family).any(|(_, table)| table.is_some());
        let has_slots = self.graph.with_slots.contains(&family);
        if has_slots && code[sum].mnemonic() == Mnemonic::Lea && code[sum].memory_index_scale() == 8 {
            return Some(Idiom::Other);
        }
        let may_be_switch =
            has_tables && !self.graph.is_call(branch) && self.graph.family(branch) == Some(family);
        let [Some(one), Some(other)] = self.graph.moved_by(sum).from else { return None };
        [(one, other), (other, one)].into_iter().find_map(|(offset, base)| {
            self.nearby_origins((sum, offset)).producers.into_iter().find_map(|producer| {
                let it = &code[producer];
                let is_entry = it.code() == Code::Movsxd_r64_rm32 && it.has_memory_operand();
                if is_entry
                    && !may_be_switch
                    && let Some(read) = self.read_through(producer, (sum, base))
                {
                    return Some(Idiom::RelativePointer {
                        base,
                        read: Read { bias: constant_added(&code[sum]), ..read },
                    });
                }
                let is_case = has_tables && matches!(it.mnemonic(), Mnemonic::Movsxd | Mnemonic::Cdqe);
                (is_case || it.op1_kind() == OpKind::Immediate64).then_some(Idiom::Other)
            })
        })
    }

    /// Where the memory operand of the instruction at `index` lies, if it is counted from `pointer` or from a copy of that.
    fn read_through(&mut self, index: InstructionIndex, pointer: Point) -> Option<Read> {
        let code = self.graph.context.code;
        let base = (index, Place::register(code[index].memory_base())?);
        let displacement = code[index].memory_displacement64();
        let read = Read { displacement, has_index: code[index].memory_index() != Register::None, bias: 0 };
        let [own, other] = [base, pointer].map(|point| self.nearby_origins(point));
        if base.1 == pointer.1 || own.is_within(&other) {
            return Some(read);
        }
        // Hardening may compute the address first, in order to load ahead of a branch.
        let [lea] = own.producers[..] else { return None };
        let is_direct = code[lea].mnemonic() == Mnemonic::Lea && displacement == 0 && !read.has_index;
        let base = Place::register(code[lea].memory_base()).filter(|_| is_direct)?;
        let (displacement, has_index) =
            (code[lea].memory_displacement64(), code[lea].memory_index() != Register::None);
        self.nearby_origins((lea, base)).is_within(&other).then_some(Read {
            displacement,
            has_index,
            bias: 0,
        })
    }
}
