//! Checks the rules that depend only on an instruction and its neighbours.

use iced_x86::Mnemonic;

use super::hits::Hits;
use crate::decode::{Access, Decoded, Effects, Flow, InstructionIndex, is_repeated};
use crate::idioms::{Role, TlsKind, counts_call};
use crate::program::{Frame, Program};
use crate::rule::Rule;

pub(crate) fn check(program: &Program, hits: &mut Hits) {
    program.faults.iter().for_each(|&address| hits.add(Rule::Undecoded, address));
    let targets = &program.indirect.targets;
    targets.strays.iter().for_each(|&address| hits.add(Rule::Undecoded, address));
    targets.unfollowed.iter().for_each(|&address| hits.add(Rule::UnfollowedBranch, address));
    targets.changed_returns.iter().for_each(|&address| hits.add(Rule::ChangedReturn, address));
    let mut checker = Checker { program, hits };
    let mut effects = Effects::new();
    for index in program.code.indices() {
        checker.transfer(index);
        if checker.hits.wants(Rule::UnfencedAccess) {
            checker.fences(index, &mut effects);
        }
    }
    checker.thread_local_units();
    checker.missing_thunks();
    if checker.hits.wants(Rule::UntrackedEntry) {
        checker.call_depth();
    }
}

/// How the names of the thunks of GCC, Clang, Linux and spectax start.
const THUNK_NAMES: [&str; 9] = [
    "__x86_return_thunk",
    "__x86_indirect_",
    "__llvm_retpoline_",
    "__llvm_external_retpoline_",
    "__llvm_lvi_thunk_",
    "__indirect_thunk_",
    "__spectax_retpoline_",
    "__spectax_return",
    "__spectax_depth_return",
];

struct Checker<'a> {
    program: &'a Program<'a>,
    hits: &'a mut Hits,
}

impl Checker<'_> {
    fn demand(&mut self, rule: Rule, index: InstructionIndex, holds: bool) {
        if !holds {
            self.hits.add(rule, self.program.code[index].ip());
        }
    }

    /// Checks that a return or an indirect branch has a hardened form, and that a repeated string instruction does not
    /// branch on what it loads.
    fn transfer(&mut self, index: InstructionIndex) {
        let Program { code, idioms, .. } = self.program;
        let (instruction, flow) = (&code[index], code[index].flow());
        if flow == Flow::Next {
            let compares = is_repeated(instruction) && instruction.rflags_modified() != 0;
            return self.demand(Rule::RepeatedCompare, index, !compares);
        }
        let has = |roles| idioms.has(index, roles);
        if flow == Flow::Return || has(Role::POPPED_RETURN) {
            self.demand(Rule::UnfencedReturn, index, has(Role::FENCED_RETURN | Role::POPPED_RETURN));
            self.demand(Rule::BareReturn, index, has(Role::THUNK_RETURN | Role::RETPOLINE_RETURN));
            self.demand(Rule::UntrackedReturn, index, has(Role::COUNTED_RETURN | Role::RETPOLINE_RETURN));
        }
        if matches!(flow, Flow::IndirectCall | Flow::IndirectJump) && !has(Role::TLS_CALL) {
            self.demand(Rule::IndirectBranch, index, false);
            self.demand(Rule::BranchThroughMemory, index, instruction.register(0).is_some());
        }
        if matches!(flow, Flow::Return | Flow::IndirectJump) {
            self.demand(Rule::MissingTrap, index, code.after(index).is_some_and(|next| code[next].is_trap()));
        }
    }

    /// Checks that a memory access or a jump has the fence before it that the `seses` policy demands.
    fn fences(&mut self, index: InstructionIndex, effects: &mut Effects) {
        let Program { code, idioms, .. } = self.program;
        let instruction = &code[index];
        match instruction.flow() {
            Flow::Jump | Flow::Conditional | Flow::IndirectJump
                if instruction.mnemonic() != Mnemonic::Xbegin =>
            {
                let in_group =
                    code.only_before(index).is_some_and(|before| code[before].flow() == Flow::Conditional);
                self.demand(Rule::UnfencedBranch, index, in_group || code.is_fenced_before(index));
            }
            Flow::Next
                if !instruction.is_nop() && !idioms.has(index, Role::RETURN_ACCESS | Role::INSIDE_TLS) =>
            {
                let mut accesses = || effects.of(instruction).access != Access::None;
                self.demand(Rule::UnfencedAccess, index, code.is_fenced_before(index) || !accesses());
            }
            _ => {}
        }
    }

    fn thread_local_units(&mut self) {
        let Program { code, idioms, .. } = self.program;
        // A sequence without a call is ordinary code to the taint analysis. Only the `seses` policy demands a fence
        // after it.
        let everywhere = self.hits.wants(Rule::UnfencedAccess);
        for unit in &idioms.tls {
            let (before, after) = (code.is_fenced_before(unit.first), code.is_fenced_after(unit.last));
            match unit.kind {
                TlsKind::Call => self.demand(Rule::UnfencedTls, unit.first, before && after),
                TlsKind::Relaxed if everywhere => self.demand(Rule::UnfencedAccess, unit.last, after),
                TlsKind::DescriptorAddress => self.demand(Rule::UnfencedAccess, unit.first, before),
                TlsKind::Relaxed => {}
            }
        }
    }

    /// Reports branches to undefined symbols that are named like thunks. Such a branch stands for a return or an
    /// indirect branch whose code is not in the file, and so cannot be checked. This is the one place where a name
    /// counts, and it can only add findings.
    fn missing_thunks(&mut self) {
        let program = self.program;
        let is_thunk = |name: &[u8]| THUNK_NAMES.iter().any(|start| name.starts_with(start.as_bytes()));
        if program.image.imports.iter().any(|name| is_thunk(name)) {
            for index in program.code.transfers() {
                self.demand(Rule::MissingThunk, index, !program.import_called(index).is_some_and(is_thunk));
            }
        }
    }

    fn call_depth(&mut self) {
        let Program { code, idioms, functions, .. } = self.program;
        let mut is_entry = code.table(false);
        for function in functions.iter() {
            // Code in `.init` and `.fini` is the middle of a function whose entry and return belong to the boundary.
            let is_in = |name| {
                let section = self.program.image.section_named(name);
                section.is_some_and(|section| section.range().contains(&code[function.start].ip()))
            };
            is_entry[function.start] = function.named || function.taken && !is_in(".init") && !is_in(".fini");
        }
        for call in
            code.transfers().filter(|&at| code[at].flow() == Flow::Call && !idioms.has(at, Role::INNER_CALL))
        {
            // A call over data, to the instruction just behind it, only pushes the address of that data.
            if let Some(entry) = code.target(call).filter(|&to| to != call + 1 || code.after(call).is_some())
            {
                is_entry[entry] = true;
            }
        }
        let is_entry = |index: InstructionIndex| is_entry[index] && !idioms.has(index, Role::THUNK);
        for index in code.indices() {
            // A function that only traps never returns, and so has nothing to count.
            if is_entry(index) && !code[index].is_trap() {
                self.demand(Rule::UntrackedEntry, index, counts_call(code, index));
            }
            if !matches!(code[index].flow(), Flow::Jump | Flow::Conditional) {
                continue;
            }
            let leaves =
                |to: InstructionIndex| is_entry(to) && functions.holding(to) != functions.holding(index);
            let leaves_file = self.program.outside_target(index).is_some();
            if leaves_file || code.target(index).is_some_and(leaves) {
                self.demand(Rule::UntrackedTailCall, index, self.has_counted_return(index));
            }
        }
        for (&index, jump) in &self.program.indirect.targets.jumps {
            if !jump.stays && jump.frame != Frame::Held {
                self.demand(Rule::UntrackedTailCall, index, self.has_counted_return(index));
            }
        }
    }

    /// Whether the only way to the jump at `index` has just called the thunk that counts a return. The jump's target
    /// may be loaded in between.
    fn has_counted_return(&self, index: InstructionIndex) -> bool {
        const REACH: usize = 16;
        let Program { code, idioms, .. } = self.program;
        let before = std::iter::successors(code.only_before(index), |&at| code.only_before(at));
        let call = before
            .take(REACH)
            .find(|&at| code[at].flow() != Flow::Next)
            .filter(|&at| code[at].flow() == Flow::Call);
        call.and_then(|call| code.target(call)).is_some_and(|callee| idioms.has(callee, Role::DEPTH_THUNK))
    }
}
