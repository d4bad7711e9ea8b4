//! Follows the values along every path through one function and its parts.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use iced_x86::{Mnemonic, Register};

use super::context::{Context, Family, Frame, Jump, Reach, Targets};
use super::labels::{ALL_LABELS, POINTED_LABELS};
use super::machine::{Machine, push};
use super::state::State;
use super::value::{LabelSet, Value};
use crate::decode::{Decoded, Flow, InstructionIndex, PerInstruction};
use crate::idioms::{Role, register_behind};

/// A place where paths join. The jumps that choose among one set of labels all lead to that set, and the set leads
/// to each label, which takes far fewer edges than joining each pair.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Node {
    Instruction(InstructionIndex),
    Labels(LabelSet),
}

pub(super) struct Walk<'a, 'b> {
    context: &'a Context<'a>,
    family: &'b Family,
    machine: &'b mut Machine<'a>,
    visited: &'b mut PerInstruction<bool>,
    states: BTreeMap<Node, State>,
    pending: BTreeSet<Node>,
    /// The latest verdict on each branch. Values only become more general as paths are added, so the last verdict
    /// covers all paths.
    verdicts: HashMap<InstructionIndex, Verdict>,
    /// Those of [`Family::sums`] whose results cannot be listed.
    unfollowed_sums: BTreeSet<InstructionIndex>,
}

enum Verdict {
    Followed(Option<(Jump, LabelSet)>),
    Unfollowed,
    ChangedReturn,
}

impl<'a, 'b> Walk<'a, 'b> {
    pub fn run(
        context: &'a Context,
        family: &'b Family,
        machine: &'b mut Machine<'a>,
        visited: &'b mut PerInstruction<bool>,
        targets: &mut Targets,
    ) {
        machine.labels.start(
            family.functions[0],
            family.jumps,
            family.labels.clone(),
            family.pointed.clone(),
        );
        let (states, pending, verdicts, unfollowed_sums) = Default::default();
        let mut walk = Self { context, family, machine, visited, states, pending, verdicts, unfollowed_sums };
        let Context { code, functions, idioms, .. } = context;
        // A shared thunk is not analysed by itself. Each branch to it is judged with the values at that branch.
        for &entry in family.entries.iter().filter(|&&entry| !idioms.has(entry, Role::THUNK)) {
            walk.pass(Node::Instruction(entry), &State::entry(Value::ReturnAddress));
        }
        if family.entries.is_empty() {
            walk.pass(Node::Instruction(functions[family.functions[0]].start), &State::entry(Value::Unset));
        }
        walk.spread();
        // More labels may have been stored as pointers since the jumps through pointers were last followed, so those
        // jumps are followed again.
        walk.pending.extend(Some(Node::Labels(POINTED_LABELS)).filter(|node| walk.states.contains_key(node)));
        walk.spread();
        for index in
            family.functions.iter().flat_map(|&function| functions.instructions(function, code).iter())
        {
            if !walk.visited[index] && !code[index].is_padding() {
                walk.pass(Node::Instruction(index), &State::unset());
                walk.spread();
            }
        }
        // One finding is enough for a branch and the addition that leads to it.
        let has_finding = walk.verdicts.values().any(|verdict| matches!(verdict, Verdict::Unfollowed));
        let is_new = |sum: &&InstructionIndex| !has_finding || family.sums[sum] != Reach::OwnBranch;
        targets.unfollowed.extend(walk.unfollowed_sums.iter().filter(is_new).map(|&sum| code[sum].ip()));
        let mut lists = BTreeMap::new();
        for (index, verdict) in walk.verdicts {
            match verdict {
                Verdict::Followed(None) => {}
                Verdict::Followed(Some((jump, set))) => {
                    let list = || targets.lists.push_and_get_key(walk.machine.labels.sets[set.0].clone());
                    let labels = (set != ALL_LABELS).then(|| *lists.entry(set).or_insert_with(list));
                    targets.jumps.insert(index, Jump { labels, ..jump });
                }
                Verdict::Unfollowed => {
                    targets.unfollowed.push(code[index].ip());
                    targets.jumps.insert(
                        index,
                        Jump { stays: false, frame: Frame::Held, follows_pushed_label: false, labels: None },
                    );
                }
                Verdict::ChangedReturn => targets.changed_returns.push(code[index].ip()),
            }
        }
    }

    fn pass(&mut self, node: Node, state: &State) {
        if let Some(known) = self.states.get_mut(&node) {
            if known.absorb(state, &mut self.machine.labels) {
                self.pending.insert(node);
            }
            return;
        }
        // A new label may lie inside code that was already walked. That code is walked again, so that its state flows
        // into the label.
        if matches!(node, Node::Instruction(index) if self.visited[index]) {
            self.pending.extend(self.states.range(..node).next_back().map(|(&earlier, _)| earlier));
        }
        self.states.insert(node, state.clone());
        self.pending.insert(node);
    }

    /// Sweeps over the pending nodes in order, until none is left.
    fn spread(&mut self) {
        let mut position = Node::Instruction(InstructionIndex::FIRST);
        while let Some(&node) = self.pending.range(position..).next().or(self.pending.first()) {
            self.pending.remove(&node);
            position = node;
            let state = self.states[&node].clone();
            match node {
                Node::Instruction(start) => self.walk(start, state),
                Node::Labels(set) => {
                    for label in self.machine.labels.sets[set.0].clone() {
                        self.follow(label, &state);
                    }
                }
            }
        }
    }

    fn decide(&mut self, index: InstructionIndex, verdict: Verdict) {
        self.verdicts.insert(index, verdict);
    }

    fn is_own(&self, index: InstructionIndex) -> bool {
        let Context { functions, families, .. } = self.context;
        functions.holding(index).is_some_and(|holder| families[holder] == families[self.family.functions[0]])
    }

    fn is_own_label(&self, value: Value) -> bool {
        matches!(value, Value::Address(address) if self.context.code.at(address).is_some_and(|at| self.is_own(at)))
    }

    fn follow(&mut self, to: InstructionIndex, state: &State) {
        if self.is_own(to) {
            self.pass(Node::Instruction(to), state);
        }
    }

    /// Runs from `start` to the next place where paths join.
    fn walk(&mut self, start: InstructionIndex, mut state: State) {
        let Context { code, functions, .. } = self.context;
        let end =
            functions.holding(start).map_or(start, |function| functions.instructions(function, code).end);
        let joins = self
            .states
            .range(Node::Instruction(start + 1)..Node::Labels(ALL_LABELS))
            .next()
            .map(|(&node, _)| node);
        let mut index = start;
        loop {
            self.visited[index] = true;
            let goes_on = self.step(index, &mut state);
            let Some(next) = code.after(index).filter(|_| goes_on) else { return };
            if next >= end {
                // A call at the very end of a function does not return.
                let last = code.back_over(index + 1, Decoded::is_padding).unwrap_or(index);
                return if code[last].flow().is_call() || code[index].is_padding() {
                } else {
                    self.follow(next, &state)
                };
            }
            if code.ways(next) > 0 || joins == Some(Node::Instruction(next)) {
                return self.pass(Node::Instruction(next), &state);
            }
            index = next;
        }
    }

    /// Applies the instruction at `index`, and tells whether the next one may follow it.
    fn step(&mut self, index: InstructionIndex, state: &mut State) -> bool {
        let Context { code, idioms, .. } = self.context;
        let (instruction, flow) = (&code[index], code[index].flow());
        match flow {
            Flow::Next
                if instruction.mnemonic() == Mnemonic::Pop && idioms.has(index, Role::RETURN_ACCESS) =>
            {
                self.leave(index, state, true);
                self.machine.execute(state, instruction);
            }
            Flow::Next => {
                self.machine.execute(state, instruction);
                if let Some(&reach) = self.family.sums.get(&index) {
                    self.judge_sum(index, reach, state);
                }
            }
            Flow::Jump | Flow::Conditional => self.direct_jump(index, state),
            Flow::Call if idioms.has(index, Role::INNER_CALL) => return self.inner_call(index, state),
            Flow::Call | Flow::IndirectCall => self.call(index, state),
            Flow::IndirectJump if idioms.has(index, Role::COMPUTED_JUMP) => {
                let target = self.machine.operand(state, instruction, 0);
                self.jump(index, target, state);
            }
            Flow::Return if idioms.has(index, Role::RETPOLINE_RETURN) => {}
            // A push that puts a popped return address back is no jump, unless it has a known label instead.
            Flow::Return
                if idioms.has(index, Role::COMPUTED_JUMP)
                    && (state.stack_pointer() != Value::Stack(0) || self.is_own_label(state.pushed)) =>
            {
                state.move_stack(instruction.stack_pointer_increment().into());
                self.jump(index, state.pushed, state);
            }
            Flow::Return => self.leave(index, state, true),
            Flow::IndirectJump | Flow::Stop => {}
        }
        flow.continues() && !instruction.is_trap()
    }

    /// Records the instructions that the result of the addition at `index` may lead to, or that they cannot be listed.
    fn judge_sum(&mut self, index: InstructionIndex, reach: Reach, state: &State) {
        let Context { image, code, .. } = self.context;
        let it = &code[index];
        let added_entry = self.machine.added_entry;
        let is_tracked =
            it.register(0).is_some() || matches!(it.memory_base(), Register::RSP | Register::RBP);
        let result = if is_tracked { self.machine.operand(state, it, 0) } else { Value::Unknown };
        let is_followed = match self.destination(result) {
            Value::Label(_) => reach == Reach::OwnBranch,
            Value::Address(address) | Value::Stored(address) => !image.is_undefined(address),
            // A changed return address has a rule of its own.
            Value::PastReturn | Value::ReturnAddress => true,
            // The trampoline of a nested function is made on the stack at run time.
            Value::Stack(_) | Value::StackAtMost(_) => true,
            Value::Unfollowed { .. } => false,
            // The results are listed all the same if they are other functions, or lie in those.
            _ => added_entry || matches!(result, Value::Element { start, .. } if image.is_executable(start)),
        };
        if is_followed {
            self.unfollowed_sums.remove(&index);
        } else {
            self.unfollowed_sums.insert(index);
        }
    }

    fn direct_jump(&mut self, index: InstructionIndex, state: &mut State) {
        let Context { code, idioms, .. } = self.context;
        let target = code.target(index);
        let enters_thunk = target.is_some_and(|target| self.is_shared_thunk(target));
        match target {
            Some(target) if self.is_own(target) && !enters_thunk => {
                self.pass(Node::Instruction(target), state)
            }
            Some(target) if idioms.has(index, Role::COMPUTED_JUMP) => {
                let mut after = state.clone();
                let value = match register_behind(idioms, code, target) {
                    Some(register) => state.get(register),
                    None if enters_thunk => {
                        after.move_stack(8);
                        state.pushed
                    }
                    None => Value::Unknown,
                };
                self.jump(index, value, &after);
            }
            _ => self.leave(index, state, enters_thunk),
        }
        if code[index].is_loop() || code[index].is_loopcc() {
            state.set(Register::RCX, Value::Unknown);
        }
    }

    /// Whether `index` is where a thunk starts that is a function of its own.
    fn is_shared_thunk(&self, index: InstructionIndex) -> bool {
        let Context { functions, idioms, is_called, .. } = self.context;
        idioms.has(index, Role::THUNK) && (is_called[index] || functions.starting_at(index).is_some())
    }

    fn call(&mut self, index: InstructionIndex, state: &mut State) {
        let Context { code, functions, idioms, .. } = self.context;
        let target = match code.target(index) {
            Some(callee) if idioms.has(callee, Role::DEPTH_THUNK) => return,
            Some(callee) => register_behind(idioms, code, callee).map(|register| state.get(register)),
            None if code[index].flow() == Flow::Call => None,
            None => Some(self.machine.operand(state, &code[index], 0)),
        };
        if let Some(target) = target {
            let verdict = match self.destination(target) {
                Value::Unfollowed { .. } => Verdict::Unfollowed,
                _ => Verdict::Followed(None),
            };
            self.decide(index, verdict);
        }
        let advanced = code.target(index).map(|callee| self.advanced_by(callee, state)).unwrap_or_default();
        state.call();
        // A function's address on the stack is usually a field of something that a callee may fill anew.
        state.forget_slots(|address| code.at(address).is_some_and(|at| functions.starting_at(at).is_some()));
        advanced.into_iter().for_each(|register| state.set(register, Value::Unfollowed { local: false }));
    }

    /// The registers that hold an address of code, and that `callee` adds to before its first branch. Hand-written
    /// assembly sometimes has a subroutine compute a branch target in this way.
    fn advanced_by(&self, callee: InstructionIndex, state: &State) -> Vec<Register> {
        const REACH: usize = 16;
        let code = self.context.code;
        let start =
            code.slice(callee.up_to(code.end())).iter().take(REACH).take_while(|it| it.flow() == Flow::Next);
        let adds = start.take_while(|it| it.mnemonic() != Mnemonic::Push).filter(|it| match it.mnemonic() {
            Mnemonic::Lea => [it.memory_base(), it.memory_index()].contains(&it.op0_register()),
            mnemonic => matches!(mnemonic, Mnemonic::Add | Mnemonic::Sub),
        });
        let holds_code = |register: &Register| {
            state.get(*register).address().is_some_and(|address| code.at(address).is_some())
        };
        adds.filter_map(|it| it.register(0)).filter(holds_code).collect()
    }

    /// Applies a call that only serves to push an address: in a thunk, in an inline retpoline, or to read `%rip`.
    /// Returns whether the next instruction may run after it.
    fn inner_call(&mut self, index: InstructionIndex, state: &mut State) -> bool {
        let Context { code, idioms, .. } = self.context;
        let Some(body) = code.target(index) else { return false };
        if !idioms.has(index, Role::THUNK) {
            let mut inside = state.clone();
            let reads_own_address = body == index + 1;
            push(
                &mut inside,
                if reads_own_address { Value::Address(code[index].next_ip()) } else { Value::Unknown },
            );
            // The return address is on the stack now, even where nothing is known of the stack before.
            if !reads_own_address && inside.stack_pointer() == Value::Unset {
                inside.set(Register::RSP, Value::StackAtMost(-8));
            }
            self.follow(body, &inside);
            state.call();
            return !reads_own_address && !code.after(index).is_some_and(|next| code[next].is_trap());
        }
        let Some(end) = code.first_from(body, |instruction| instruction.flow() == Flow::Next) else {
            return false;
        };
        index.up_to(end + 1).iter().for_each(|at| self.visited[at] = true);
        let lead_in =
            std::iter::successors(Some(index), |&at| code.before(at).filter(|&at| code[at].is_lead_in()));
        if !idioms.has(end, Role::RETPOLINE_RETURN) {
            self.leave(index, state, true);
        } else if !lead_in.take(8).any(|at| self.is_shared_thunk(at)) {
            let register = idioms.retpoline(index);
            let popped = code[end].stack_pointer_increment() - if register.is_some() { 8 } else { 0 };
            state.move_stack(popped.into());
            self.jump(index, register.map_or(state.pushed, |register| state.get(register)), state);
        }
        false
    }

    /// Records the instructions that a branch to `target` may reach, and returns the value that
    /// [`super::labels::Labels::resolve`] reduces it to.
    fn destination(&mut self, target: Value) -> Value {
        let Context { image, code, .. } = self.context;
        let resolved = self.machine.labels.resolve(target);
        match resolved.address() {
            Some(address) if code.at(address).is_some() => self.machine.labels.take(address),
            Some(address) if image.is_executable(address) && !self.context.boundary.contains(address) => {
                return Value::Unfollowed { local: false };
            }
            _ => {}
        }
        resolved
    }

    /// Judges the indirect jump at `index`, which may also be a retpoline or a push and a return, and passes `state` to
    /// the labels that it may reach.
    fn jump(&mut self, index: InstructionIndex, target: Value, state: &State) {
        let frame = match state.stack_pointer() {
            Value::Stack(bound) | Value::StackAtMost(bound) if bound < 0 => Frame::Held,
            Value::Stack(_) | Value::StackAtMost(_) | Value::Unset => Frame::Released,
            _ => Frame::Switched,
        };
        let (set, stays) = match self.destination(target) {
            Value::Label(set) => (set, true),
            Value::Case if self.family.has_relative_tables => (ALL_LABELS, true),
            Value::PastReturn => return self.decide(index, Verdict::ChangedReturn),
            Value::Unfollowed { .. } => return self.decide(index, Verdict::Unfollowed),
            Value::Sum if self.family.has_bases => {
                return self.decide(index, Verdict::Unfollowed);
            }
            Value::Sum => (ALL_LABELS, false),
            _ => (POINTED_LABELS, false),
        };
        let follows_pushed_label = matches!(state.pushed, Value::Label(_))
            || state.pushed.address().is_some_and(|address| self.context.image.is_executable(address));
        let jump = Jump { stays, frame, follows_pushed_label, labels: None };
        self.decide(index, Verdict::Followed(Some((jump, set))));
        let mut arriving = state.clone();
        if !stays && frame != Frame::Held {
            // It may be a tail call, which says nothing about the stack at the labels.
            arriving.set(Register::RSP, Value::Unset);
        }
        self.pass(Node::Labels(set), &arriving);
    }

    /// Checks the return address at a return, or at a direct tail call if `returns` is false. Assembly may jump between
    /// functions while a frame is still on the stack, so at a jump only arithmetic on the return address is a finding.
    fn leave(&mut self, index: InstructionIndex, state: &State, returns: bool) {
        let changed = match state.return_slot {
            Value::Unset | Value::ReturnAddress => false,
            Value::PastReturn => true,
            _ => returns,
        };
        if changed && state.stack_pointer() == Value::Stack(0) {
            self.decide(index, Verdict::ChangedReturn);
        } else {
            self.decide(index, Verdict::Followed(None));
        }
    }
}
