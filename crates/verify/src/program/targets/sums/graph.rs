//! The edges that both searches follow: branches, calls and returns, and the loads and stores of each variable.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use iced_x86::{ConditionCode, Instruction, Mnemonic, Register};
use itertools::Itertools;

use super::moves::{Direction, Move, Place, across};
use crate::decode::{Decoded, Effects, Flow, InstructionIndex, decode, places};
use crate::idioms::Role;
use crate::program::functions::FunctionIndex;
use crate::program::targets::context::{Context, Evidence};

/// How many calls deep a value is followed.
pub(super) const DEEPEST_CALL: usize = 32;

/// The most instructions between a conditional move and the branch that shares its flags.
const MOST_RESTORES: usize = 8;

/// A family, and the address of one of its tables of offsets. `None` stands for all its other labels and jumps.
pub(super) type Switch = (FunctionIndex, Option<u64>);

/// Some labels of a family, and the indirect jumps that may lead to them.
#[derive(Default)]
pub(super) struct Dispatch {
    pub labels: Vec<InstructionIndex>,
    pub jumps: Vec<InstructionIndex>,
}

pub(super) struct Graph<'a> {
    pub context: &'a Context<'a>,
    effects: Effects,
    /// The target and the source of each direct jump and call, in order.
    branches: Vec<(InstructionIndex, InstructionIndex)>,
    /// The calls and jumps that reach a function of this file through the linker's tables, each with that function.
    interposable: HashMap<InstructionIndex, InstructionIndex>,
    /// The switch that each label and each indirect jump belongs to. A tail call belongs to none.
    pub label_switches: HashMap<InstructionIndex, Switch>,
    pub jump_switches: HashMap<InstructionIndex, Switch>,
    pub dispatches: BTreeMap<Switch, Dispatch>,
    /// The families that have a table of jumps.
    pub with_slots: BTreeSet<FunctionIndex>,
    /// For each callee's address, how many more of its calls are followed by ordinary code than by a label or padding.
    followed_calls: HashMap<u64, i64>,
    /// The fixed address that each instruction accesses, where it has one.
    variables: HashMap<InstructionIndex, u64>,
    /// The same pairs, in order of address.
    accesses: Vec<(u64, InstructionIndex)>,
    exits: HashMap<InstructionIndex, Vec<InstructionIndex>>,
    /// How many more steps the searches may take. It keeps the work linear, however functions overlap.
    budget: usize,
    /// The instruction at which the budget ran out.
    pub exhausted_at: Option<InstructionIndex>,
}

/// Remembers where a search has been.
#[derive(Default)]
pub(super) struct Visited {
    places: HashSet<(InstructionIndex, Place)>,
    slots: HashMap<InstructionIndex, u8>,
}

impl Visited {
    /// Whether this is the first visit. A loop that moves the stack pointer would give one slot a new offset on every
    /// round, so only a limited number of slots is followed through each instruction.
    pub fn insert(&mut self, index: InstructionIndex, place: Place) -> bool {
        const MOST_SLOTS: u8 = 64;
        if !self.places.insert((index, place)) {
            return false;
        }
        !matches!(place, Place::Slot(..)) || {
            let count = self.slots.entry(index).or_default();
            *count = count.saturating_add(1);
            *count <= MOST_SLOTS
        }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }
}

impl<'a> Graph<'a> {
    pub fn new(context: &'a Context, labels: &[(InstructionIndex, FunctionIndex, Evidence)]) -> Self {
        let Context { code, idioms, families, .. } = context;
        let interposable = HashMap::from_iter(
            code.transfers().filter_map(|index| Some((index, behind_slot(context, &code[index])?))),
        );
        let target = |index| interposable.get(&index).copied().or(code.target(index));
        let mut branches = Vec::from_iter(code.transfers().filter_map(|index| Some((target(index)?, index))));
        branches.sort_unstable();
        let variables = fixed_addresses(context);
        let mut accesses = Vec::from_iter(variables.iter().map(|(&index, &address)| (address, index)));
        accesses.sort_unstable();
        let (label_switches, jump_switches, dispatches, with_slots, followed_calls, exits) =
            Default::default();
        let mut graph = Self {
            context,
            effects: Effects::new(),
            branches,
            interposable,
            budget: 64 * code.len() + (1 << 20),
            exhausted_at: None,
            label_switches,
            jump_switches,
            with_slots,
            dispatches,
            followed_calls,
            variables,
            accesses,
            exits,
        };
        for &(label, jumper, evidence) in labels {
            let switch = (
                families[jumper],
                if let Evidence::RelativeTable(table) = evidence { Some(table) } else { None },
            );
            graph.dispatches.entry(switch).or_default().labels.push(label);
            graph.label_switches.insert(label, switch);
            graph.with_slots.extend((evidence == Evidence::Slot).then_some(switch.0));
        }
        for index in code.transfers() {
            if idioms.has(index, Role::COMPUTED_JUMP) {
                graph.add_jump(index);
            } else if let Some(callee) =
                named_callee(&code[index]).filter(|_| !idioms.has(index, Role::INNER_CALL))
            {
                let is_ordinary = |next: InstructionIndex| {
                    code.ways(next) == 0
                        && !code[next].is_padding()
                        && !code[next].is_trap()
                        && !graph.label_switches.contains_key(&next)
                        && context.landing_pads.binary_search(&next).is_err()
                };
                let vote = if code.after(index).is_some_and(is_ordinary) { 1 } else { -1 };
                *graph.followed_calls.entry(callee).or_default() += vote;
            }
        }
        // Where several jumps share labels that come from no table of offsets, it is not known which leads to which.
        for (_, dispatch) in
            graph.dispatches.iter_mut().filter(|((_, table), it)| table.is_none() && it.jumps.len() > 1)
        {
            dispatch.jumps.drain(..).for_each(|jump| _ = graph.jump_switches.remove(&jump));
        }
        graph
    }

    /// The switches of a family.
    pub fn switches(&self, family: FunctionIndex) -> impl Iterator<Item = Switch> {
        self.dispatches.range((family, None)..=(family, Some(u64::MAX))).map(|(&switch, _)| switch)
    }

    /// Notes which labels the indirect jump at `index` leads to: those of the table that it has just named, or else
    /// those of its family's only switch, unless it follows an epilogue. Other jumps are not followed, because mixing
    /// the registers of unrelated paths would give false findings.
    fn add_jump(&mut self, index: InstructionIndex) {
        const REACH: usize = 12;

        let (code, Some(family)) = (self.context.code, self.family(index)) else { return };
        let earlier = std::iter::successors(code.before(index), |&at| code.before(at)).map(|at| &code[at]);
        let mut earlier =
            earlier.take_while(|it| matches!(it.flow(), Flow::Next | Flow::Conditional)).take(REACH);
        let named = earlier.clone().find_map(|it| {
            Some((family, Some(it.taken_address()?))).filter(|switch| self.dispatches.contains_key(switch))
        });
        let frees_frame = |it: &Instruction| {
            matches!(it.mnemonic(), Mnemonic::Pop | Mnemonic::Leave)
                || it.mnemonic() == Mnemonic::Add && it.register(0) == Some(Register::RSP)
        };
        let only = || self.switches(family).exactly_one().ok().filter(|_| !earlier.any(frees_frame));
        if let Some(switch) = named.or_else(only) {
            self.dispatches.entry(switch).or_default().jumps.push(index);
            self.jump_switches.insert(index, switch);
        }
    }

    /// Uses one step of the budget at `index`. Returns whether there was one.
    pub fn spend(&mut self, index: InstructionIndex) -> bool {
        self.budget = self.budget.saturating_sub(1);
        self.exhausted_at = self.exhausted_at.or((self.budget == 0).then_some(index));
        self.budget > 0
    }

    pub fn family(&self, index: InstructionIndex) -> Option<FunctionIndex> {
        self.context.functions.holding(index).map(|function| self.context.families[function])
    }

    /// The direct jumps and calls that lead to `index`.
    pub fn branches_to(&self, index: InstructionIndex) -> impl Iterator<Item = InstructionIndex> {
        with_key(&self.branches, index)
    }

    /// The instructions that load or store the variable at `address`.
    pub fn accesses(&self, address: u64) -> Vec<InstructionIndex> {
        with_key(&self.accesses, address).collect()
    }

    pub fn operand(&self, index: InstructionIndex, number: u32) -> Option<Place> {
        Place::operand(&self.context.code[index], number, self.variables.get(&index).copied())
    }

    /// The address that the instruction at `index` takes, or may hold as a constant.
    pub fn address_named_by(&self, index: InstructionIndex) -> Option<u64> {
        let Context { image, code, .. } = self.context;
        code[index]
            .taken_address()
            .or_else(|| code[index].moved_constant().filter(|_| image.fixed || image.relocatable))
    }

    pub fn moved_by(&self, index: InstructionIndex) -> Move {
        let code = self.context.code;
        let earlier = || code.only_before(index).map(|before| &code[before]);
        Move::of(&code[index], self.variables.get(&index).copied(), earlier)
    }

    /// If the instruction at `index` is a conditional move from the stack that shares its flags with a branch just after it,
    /// returns that branch, and whether the move happens when the branch is taken. Hardening restores a borrowed register
    /// in this way, on only one of the two edges.
    pub fn branch_deciding(&self, index: InstructionIndex) -> Option<(InstructionIndex, bool)> {
        let code = self.context.code;
        let (condition, later) =
            (code[index].condition_code(), std::iter::successors(code.after(index), |&at| code.after(at)));
        let is_move = condition != ConditionCode::None
            && code[index].op_count() == 2
            && code[index].memory_base() == Register::RSP;
        let branch = later
            .take_while(|&at| is_move && code.ways(at) == 0)
            .take(MOST_RESTORES)
            .find(|&at| !is_restoring(&code[at]))?;
        let mut opposite = Some(code[branch]).filter(Instruction::is_jcc_short_or_near)?;
        opposite.negate_condition_code();
        let when_taken = condition == code[branch].condition_code();
        (when_taken || condition == opposite.condition_code()).then_some((branch, when_taken))
    }

    /// Where a value comes from, given its `place` on one edge of the branch at `index`.
    pub fn before_edge(
        &self,
        index: InstructionIndex,
        is_taken: bool,
        place: Place,
    ) -> (InstructionIndex, Place) {
        let code = self.context.code;
        let earlier = std::iter::successors(code.only_before(index), |&at| code.only_before(at));
        let writer = earlier
            .take_while(|&at| is_restoring(&code[at]))
            .take(MOST_RESTORES)
            .find(|&at| code[at].register(0).map(Place::Register) == Some(place));
        match writer.and_then(|writer| Some((writer, self.branch_deciding(writer)?))) {
            Some((writer, (branch, when_taken))) if branch == index => {
                (writer, self.operand(writer, 1).filter(|_| when_taken == is_taken).unwrap_or(place))
            }
            _ => (index, place),
        }
    }

    /// See [`across`].
    pub fn across(&mut self, index: InstructionIndex, place: Place, direction: Direction) -> Option<Place> {
        let it = &self.context.code[index];
        if it.flow() == Flow::Next { across(it, self.effects.of(it), place, direction) } else { Some(place) }
    }

    /// Whether the instruction at `index` calls a function, and does not only push an address or count a return.
    pub fn is_call(&self, index: InstructionIndex) -> bool {
        let Context { code, idioms, .. } = self.context;
        code[index].flow().is_call()
            && (!idioms.has(index, Role::INNER_CALL) || self.ends_inline_retpoline(index))
            && !code.target(index).is_some_and(|callee| idioms.has(callee, Role::DEPTH_THUNK))
    }

    /// Whether `index` is the last call in `jmp 2f; 1: push TARGET; ...; ret; 2: call 1b`, which stands for an indirect call.
    pub fn ends_inline_retpoline(&self, index: InstructionIndex) -> bool {
        let Context { code, idioms, .. } = self.context;
        idioms.has(index, Role::INNER_CALL) && code.target(index).is_some_and(|body| body < index)
    }

    /// Where a value that survives the call at `index` was before it.
    pub fn before_call(&mut self, index: InstructionIndex, place: Place) -> Place {
        let Place::Slot(Register::RSP, _) = place else { return place };
        place.shifted(Register::RSP, -self.popped_by_callee(index))
    }

    /// The bytes that the indirect jump at `index` takes off the stack. One that is written as a return pops its target,
    /// and what was skipped to keep the red zone.
    pub fn popped_by_jump(&self, index: InstructionIndex) -> i64 {
        let is_retpoline = |thunk| self.context.idioms.retpoline(thunk).is_some();
        // A retpoline that takes its target in a register pushes the word that it pops.
        let own_word = if self.context.code.target(index).is_some_and(is_retpoline) { 8 } else { 0 };
        self.popped_by_return(index).map_or(0, |bytes| bytes - own_word)
    }

    /// The bytes of arguments that the callee of the call at `index` takes off the stack, as with `ret $8`. It may leave that
    /// to a function that it jumps to.
    fn popped_by_callee(&mut self, index: InstructionIndex) -> i64 {
        const MOST_TAIL_CALLS: usize = 4;
        let mut branch = index;
        for _ in 0..=MOST_TAIL_CALLS {
            let mut exits = self.callee(branch).map_or_else(Vec::new, |callee| self.exits(callee).to_vec());
            // A return that stands for a jump, in a retpoline or after a push, pops only what was pushed for it.
            exits.retain(|&exit| !self.context.idioms.has(exit, Role::COMPUTED_JUMP));
            if let Some(bytes) = exits.iter().filter_map(|&exit| self.popped_by_return(exit)).max() {
                return bytes - 8;
            }
            let Some(&tail_call) = exits.first() else { break };
            branch = tail_call;
        }
        0
    }

    /// The bytes that are popped by the return at `index`, or by that of the thunk which it jumps to.
    fn popped_by_return(&self, index: InstructionIndex) -> Option<i64> {
        let Context { code, idioms, .. } = self.context;
        let is_return = |&at: &InstructionIndex| code[at].flow() == Flow::Return;
        let end = match code.target(index) {
            Some(thunk) if idioms.has(thunk, Role::THUNK) => {
                code.transfers_in(thunk.up_to(code.end())).find(is_return)
            }
            _ => Some(index).filter(is_return),
        };
        end.map(|end| code[end].stack_pointer_increment().into())
    }

    /// The function of this file that the direct call or jump at `index` leads to, unless that is a thunk.
    pub fn callee(&self, index: InstructionIndex) -> Option<InstructionIndex> {
        self.interposable.get(&index).copied().or(self.context.code.target(index)).filter(|&callee| {
            !self.context.idioms.has(callee, Role::THUNK) && !self.ends_inline_retpoline(index)
        })
    }

    /// Whether the call at `index`, which is direct or goes through `register`, leads to code that starts by overwriting that
    /// register. Hand-written code need not keep to the convention.
    pub fn callee_overwrites(&mut self, index: InstructionIndex, register: Register) -> bool {
        const REACH: usize = 16;
        let (Context { image, code, .. }, place) = (self.context, places(register));
        let mut earlier =
            std::iter::successors(code.only_before(index), |&at| code.only_before(at)).take(REACH);
        let named = earlier.find(|&at| self.effects.of(&code[at]).writes.intersects(place)).and_then(|at| {
            let loaded = || Some(image.pointer_at(*self.variables.get(&at)?)?.target);
            code.at(self.address_named_by(at).or_else(loaded)?)
        });
        let entry = self.callee(index).or(named);
        let start =
            std::iter::successors(entry, |&at| code.after(at).filter(|_| code[at].flow() == Flow::Next));
        let mut start = start.take(REACH);
        let first_use = |at: InstructionIndex| {
            let effect = self.effects.of(&code[at]);
            let is_read = (effect.reads | effect.address).intersects(place);
            (is_read || effect.writes.intersects(place))
                .then(|| !is_read && effect.replaces.intersects(place))
        };
        start.find_map(first_use).unwrap_or(false)
    }

    /// Whether the call at `index` may return. Otherwise the code after it belongs to some other path, where the registers
    /// hold unrelated values. None returns into a landing pad. An import is taken to return unless most calls of it are followed by a label, a landing pad or padding.
    pub fn may_return(&mut self, index: InstructionIndex) -> bool {
        let votes =
            named_callee(&self.context.code[index]).and_then(|callee| self.followed_calls.get(&callee));
        let Context { code, functions, landing_pads, .. } = self.context;
        let is_last = code
            .after(index)
            .and_then(|next| code.first_from(next, Decoded::is_padding))
            .is_none_or(|next| {
                functions.holding(next) != functions.holding(index)
                    || landing_pads.binary_search(&next).is_ok()
            });
        let seems_to_return = votes.is_none_or(|&votes| votes >= 0);
        !is_last && self.callee(index).map_or(seems_to_return, |callee| !self.exits(callee).is_empty())
    }

    /// The returns of the function that starts at `entry`, and its jumps to other functions.
    pub fn exits(&mut self, entry: InstructionIndex) -> &[InstructionIndex] {
        let Context { code, functions, idioms, .. } = self.context;
        let is_call = |index| code[index].flow() == Flow::Call && !idioms.has(index, Role::INNER_CALL);
        self.exits.entry(entry).or_insert_with(|| {
            let Some(function) = functions.holding(entry) else { return Vec::new() };
            let own = functions.instructions(function, code);
            let leaves = |&index: &InstructionIndex| match code[index].flow() {
                Flow::Return | Flow::IndirectJump => true,
                Flow::Jump | Flow::Conditional => {
                    code.target(index).is_none_or(|target| !own.contains(target))
                }
                _ => false,
            };
            // A function may hold subroutines with returns of their own, so only the exits that the entry leads to count.
            let (mut pending, mut seen, mut exits) = (vec![entry], HashSet::default(), Vec::new());
            while let Some(start) = pending.pop() {
                let Some(index) =
                    code.transfers_in(start.up_to(own.end)).next().filter(|&index| seen.insert(index))
                else {
                    continue;
                };
                if code[index].flow() == Flow::IndirectJump && entry == own.start {
                    return code.transfers_in(own).filter(leaves).collect();
                }
                exits.extend(Some(index).filter(leaves));
                pending.extend(code.target(index).filter(|&target| own.contains(target) && !is_call(index)));
                pending.extend(code.after(index).filter(|_| code[index].flow().continues()));
            }
            exits
        })
    }
}

/// Whether `it` is a fence, or only reloads a register from the stack or moves the stack pointer. None changes a flag.
fn is_restoring(it: &Instruction) -> bool {
    let moves =
        matches!(it.mnemonic(), Mnemonic::Mov | Mnemonic::Lea) || it.condition_code() != ConditionCode::None;
    it.is_fence() || moves && it.register(0).is_some() && it.memory_base() == Register::RSP
}

fn with_key<K: Ord + Copy>(
    pairs: &[(K, InstructionIndex)],
    key: K,
) -> impl Iterator<Item = InstructionIndex> {
    let rest = &pairs[pairs.partition_point(|pair| pair.0 < key)..];
    rest.iter().take_while(move |pair| pair.0 == key).map(|pair| pair.1)
}

/// The function of this file that `branch` reaches through a slot of the global offset table, by itself or by a linker's
/// stub.
fn behind_slot(context: &Context, branch: &Instruction) -> Option<InstructionIndex> {
    const LONGEST_STUB: usize = 12;
    let Context { image, boundary, code, .. } = context;
    let in_slot = |it: &Instruction| {
        let slot = it.relative_address().filter(|slot| image.slots.contains_key(slot))?;
        code.at(image.pointer_at(slot)?.target)
    };
    let Some(stub) = branch.target() else { return in_slot(branch) };
    let exit = |stub| decode(image, stub).into_iter().take(LONGEST_STUB).find(|it| it.flow() != Flow::Next);
    let entry = boundary.stubs.hold(stub).then(|| exit(stub))??;
    match entry.target() {
        // The entry has been sent to a hardened stub, which loads the slot.
        Some(hardened) => decode(image, hardened)
            .into_iter()
            .take(LONGEST_STUB)
            .take_while(|it| it.flow() == Flow::Next)
            .find_map(|it| in_slot(&it)),
        None => in_slot(&entry),
    }
}

/// The address that identifies what a call leads to: its target, or its slot in the global offset table.
fn named_callee(it: &Instruction) -> Option<u64> {
    it.flow().is_call().then(|| it.target().or(it.relative_address()))?
}

/// Finds the instructions that access a word at a fixed address: directly, or through a register that has just been
/// given that address.
fn fixed_addresses(context: &Context) -> HashMap<InstructionIndex, u64> {
    const REACH: usize = 12;
    let Context { image, code, .. } = context;
    // In an object, a field of one undefined variable may have the address that stands for another.
    let is_variable = |&address: &u64| !image.is_undefined(address);
    let accesses_word = |it: &Instruction| {
        it.has_memory_operand() && it.memory_size().size() == 8 && !it.has_segment_prefix()
    };
    let mut found = HashMap::default();
    for (index, it) in code.iter() {
        let is_absolute = (image.fixed || image.relocatable)
            && it.memory_base() == Register::None
            && it.has_memory_operand();
        let Some(address) = it.relative_address().or(is_absolute.then(|| it.memory_displacement64())) else {
            continue;
        };
        if accesses_word(it) && is_variable(&address) {
            found.insert(index, address);
        }
        let held = match it.mnemonic() {
            Mnemonic::Lea => Some(address),
            Mnemonic::Mov => image.pointer_at(address).map(|pointer| pointer.target),
            _ => None,
        };
        let Some((held, holder)) = held.filter(is_variable).zip(it.register(0)) else { continue };
        let later = std::iter::successors(code.after(index), |&at| code.after(at));
        for at in later.take(REACH).take_while(|&at| code.ways(at) == 0) {
            let it = &code[at];
            let is_used =
                it.memory_base() == holder || it.memory_index() == holder && it.memory_index_scale() == 1;
            if is_used && accesses_word(it) {
                found.insert(at, held.wrapping_add(it.memory_displacement64()));
            }
            if it.op0_register().full_register() == holder
                || !matches!(it.flow(), Flow::Next | Flow::Conditional)
            {
                break;
            }
        }
    }
    found
}
