//! Checks a file against what a compiler's own hardening flags promise, which is less than a policy demands.
//!
//! The aim is to find code that a flag missed. Linker stubs are left out, because no compiler flag reaches them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use iced_x86::{Instruction, Mnemonic, Register};
use itertools::Itertools;
use mitigations::compiler::{Mark, Promise};

use crate::checks::{Hit, Hits, local, taint};
use crate::decode::{Decoded, Effects, Flow, InstructionIndex};
use crate::describe::Describer;
use crate::error::Error;
use crate::idioms::Role;
use crate::image::{Image, input};
use crate::program::Program;
use crate::rule::Rule;

/// The loads that GNU as 2.40 leaves without a fence, in some or all of their forms, under `-mlfence-after-load=yes`.
const NEVER_FENCED: &[Mnemonic] = {
    use Mnemonic::*;
    &[Push, Cmpxchg, Bt, Btc, Btr, Bts, Shld, Shrd]
};

/// The hardening that a file has, and the places that lack what the compiler's flags promise.
#[derive(Clone, Debug, Default)]
pub struct FlagReport {
    /// How often each hardening sequence is used. A thunk that nothing uses is not counted.
    pub marks: BTreeMap<Mark, u64>,
    /// The number of indirect calls and jumps that use no retpoline.
    pub plain_branches: u64,
    /// The number of instructions that were checked.
    pub instructions: usize,
    /// The number of places that break a promise, or could not be decoded.
    pub findings: usize,
    /// The first such place: its symbol, offset and instruction.
    pub first: Option<String>,
}

/// Counts the hardening in the file at `path`, and checks that all its code keeps `promises`.
pub fn check_flags(path: &Path, promises: &BTreeSet<Promise>) -> Result<FlagReport, Error> {
    let mut report = FlagReport::default();
    input::each_object(path, |member, bytes| {
        let image = Image::load(bytes)?;
        let program = Program::recover(&image)?;
        report.instructions += program.code.len();
        for index in program.code.indices().filter(|&index| !is_stub(&program, program.code[index].ip())) {
            if let Some(mark) = mark_at(&program, index) {
                *report.marks.entry(mark).or_default() += 1;
            }
            let is_indirect = matches!(program.code[index].flow(), Flow::IndirectCall | Flow::IndirectJump);
            report.plain_branches += u64::from(is_indirect && !program.idioms.has(index, Role::TLS_CALL));
        }
        if promises.is_empty() {
            return Ok(());
        }

        let mut hits = Hits::new(None);
        local::check(&program, &mut hits);
        let needs_paths = promises.contains(&Promise::FencedTargets);
        let trails = if needs_paths { taint::check(&program, &mut hits) } else { hits.trails() };
        let is_broken = |hit: &Hit| !is_stub(&program, hit.address) && breaks(&program, hit, promises);
        let mut broken: Vec<_> = hits.into_sorted().filter(is_broken).collect();
        // No policy has a rule for the next two promises. Only the addresses of these hits are reported, so the rule
        // that they carry does not matter.
        let at = |index: InstructionIndex| Hit {
            rule: Rule::UnfencedAccess,
            address: program.code[index].ip(),
            trail: None,
        };
        if promises.contains(&Promise::FencedLoads) {
            broken.extend(unfenced_loads(&program).map(at));
        }
        if promises.contains(&Promise::Masks) {
            broken.extend(unmasked_returns(&program).map(at));
        }

        report.findings += broken.len();
        if let (None, Some(hit)) = (&report.first, broken.first()) {
            let found = Describer::new(&program, &trails, member).finding(hit);
            let symbol = crate::output::Escaped(&found.symbol);
            report.first = Some(format!("{symbol}+{:#x}: {}", found.offset, found.instruction));
        }
        Ok(())
    })?;
    Ok(report)
}

fn is_stub(program: &Program, address: u64) -> bool {
    program.boundary.stubs.hold(address)
}

/// Whether a hit of one of the verifier's rules goes against `promises`.
fn breaks(program: &Program, hit: &Hit, promises: &BTreeSet<Promise>) -> bool {
    let is_return = || program.code.at(hit.address).is_some_and(|at| program.code[at].flow() == Flow::Return);
    promises.contains(&match hit.rule {
        Rule::Undecoded | Rule::MissingThunk => return true,
        Rule::IndirectBranch => Promise::Retpolines,
        Rule::BareReturn => Promise::ReturnThunks,
        Rule::UnfencedReturn => Promise::FencedReturns,
        Rule::BranchThroughMemory => Promise::RegisterTargets,
        Rule::UnfencedTarget => Promise::FencedTargets,
        Rule::MissingTrap if is_return() => Promise::TrappedReturns,
        Rule::MissingTrap => Promise::TrappedJumps,
        _ => return false,
    })
}

/// The loads through a memory operand that no fence follows. Loads of thread-local storage are left out, because the
/// linker writes them after the assembler has placed its fences.
fn unfenced_loads<'a>(program: &'a Program) -> impl Iterator<Item = InstructionIndex> + 'a {
    let (code, mut effects) = (&program.code, Effects::new());
    code.indices().filter(move |&index| {
        let instruction = &code[index];
        instruction.flow() == Flow::Next
            && instruction.has_memory_operand()
            && !NEVER_FENCED.contains(&instruction.mnemonic())
            && instruction.segment_prefix() != Register::FS
            && !program.idioms.has(index, Role::RETURN_ACCESS | Role::INSIDE_TLS)
            && !code.is_fenced_after(index)
            && effects.of(instruction).loads
            && !is_stub(program, instruction.ip())
    })
}

/// The first return of each function that has a conditional branch but never merges the mask of speculative load
/// hardening into `%rsp`. Functions without a conditional branch are left out, because Clang leaves some of them
/// unchanged.
fn unmasked_returns<'a>(program: &'a Program) -> impl Iterator<Item = InstructionIndex> + 'a {
    let Program { code, functions, .. } = program;
    let starts = functions.iter().map(|function| function.start);
    starts.chain([code.end()]).tuple_windows().filter_map(move |(start, end)| {
        let has_flow = |flow| start.up_to(end).iter().filter(move |&index| code[index].flow() == flow);
        // A variadic function has a branch that skips saving the vector registers. Clang adds it after the hardening
        // pass, so it does not count.
        let saves_vectors = |next: InstructionIndex| {
            matches!(code[next].mnemonic(), Mnemonic::Movaps | Mnemonic::Vmovaps)
                && code[next].register(1) == Some(Register::XMM0)
        };
        let branches = has_flow(Flow::Conditional).any(|index| !code.after(index).is_some_and(saves_vectors));
        let is_masked = start.up_to(end).iter().any(|index| merges_mask(&code[index]));
        has_flow(Flow::Return).next().filter(|_| branches && !is_masked)
    })
}

fn merges_mask(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Or && instruction.register(0) == Some(Register::RSP)
}

/// The kind of hardening sequence that the instruction at `index` is part of or branches to, if any.
fn mark_at(program: &Program, index: InstructionIndex) -> Option<Mark> {
    let Program { code, idioms, functions, .. } = program;
    let before = || code.before(index).map(|before| &code[before]);
    match code[index].mnemonic() {
        // The fence in a thunk's trap is never executed.
        Mnemonic::Lfence => before().is_none_or(|it| it.mnemonic() != Mnemonic::Pause).then_some(Mark::Fence),
        Mnemonic::Int3 => matches!(before()?.flow(), Flow::Return | Flow::IndirectJump).then_some(Mark::Trap),
        _ if merges_mask(&code[index]) => Some(Mark::Mask),
        _ => {
            let target = code.target(index)?;
            let is_inlined = || {
                functions.starting_at(index).is_none()
                    && before().is_some_and(|it| it.flow().continues() && !it.is_nop())
            };
            let is_use = idioms.has(target, Role::THUNK) || idioms.has(index, Role::THUNK) && is_inlined();
            let end = is_use
                .then(|| target.up_to(code.end()).iter().find(|&at| code[at].flow() == Flow::Return))??;
            Some(if idioms.has(end, Role::RETPOLINE_RETURN) { Mark::Retpoline } else { Mark::ReturnThunk })
        }
    }
}
