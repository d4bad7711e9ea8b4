//! Plans the masks and fences of one block, given what may be suspect at its start.

use iced_x86::Mnemonic;

use super::code::Code;
use super::dispatch::{Dispatch, Handover};
use super::flow::{ControlFlow, PerBlock};
use super::homes::{Home, Homes};
use super::spare::{STATE, Spare};
use super::suspicion::{
    Facts, has_maskable_address, load_address, replaces_stack_pointer, transmits_its_load, transmitted,
};
use super::update::{Situation, Update};
use crate::cfg::graph::{BlockId, EdgeKind};
use crate::program::effects::{
    EVERYTHING, FLAGS, GENERAL, Locations, NONE, RSP, STATUS, general, vector_registers, vectors,
};
use crate::program::{Flow, InstId};

/// All that was decided for the whole file, before any block is planned.
#[derive(Clone, Copy)]
pub(super) struct Planner<'a> {
    pub flow: &'a ControlFlow<'a>,
    pub spare: &'a Spare,
    pub homes: &'a Homes,
    pub dispatch: &'a Dispatch,
    /// For each block, the registers that are best masked by its end.
    pub early: &'a PerBlock<Locations>,
}

#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub home: Home,
    /// The code to insert, each piece before its instruction. One past the block's last instruction is the block's end.
    pub code: Vec<(InstId, Code)>,
    /// The update of the conditional branch that ends the block.
    pub update: Option<Update>,
    /// The facts on the edges that leave the block, and where the state is there.
    pub after: Facts,
    pub home_after: Home,
}

/// A walk through one block, which adds code wherever something suspect would leak.
struct Walk<'a> {
    planner: Planner<'a>,
    block: BlockId,
    home: Home,
    facts: Facts,
    code: Vec<(InstId, Code)>,
    /// The registers that have been masked in this block, and not written since.
    masked: Locations,
    /// The last place so far where the flags are dead, so that a mask can go there.
    mask_place: Option<InstId>,
    written_since_mask_place: Locations,
}

impl Planner<'_> {
    pub fn plan(self, block: BlockId, home: Home, facts: Facts) -> Plan {
        let mut walk = Walk {
            planner: self,
            block,
            home,
            facts,
            code: Vec::new(),
            masked: NONE,
            mask_place: None,
            written_since_mask_place: NONE,
        };
        let update = walk.run();
        let (mut after, mut home_after) = (walk.facts, walk.home);
        let last = self.flow.last(block);
        if last.flow.is_call() {
            let returns = self.homes.callee(self.flow, block).returns;
            after = Facts::after_call(returns);
            home_after = if home == Home::Fences { home } else { returns };
        } else if matches!(last.flow, Flow::Conditional | Flow::IndirectJump) {
            after = Facts { speculative: true, stack_is_stale: home_after != Home::Stack, ..after };
        }
        Plan { home, code: walk.code, update, after, home_after }
    }
}

impl Walk<'_> {
    /// Walks through the block. Returns the update for its conditional branch, if it ends in one.
    fn run(&mut self) -> Option<Update> {
        let Planner { flow, .. } = self.planner;
        let (program, insts) = (flow.program, flow.graph.blocks[self.block].insts.clone());
        let (last, ending) = (insts.end - 1, flow.last(self.block).flow);
        let situation = (ending == Flow::Conditional && self.home != Home::Fences).then(|| self.situation());
        let comparison = insts.clone().rfind(|&index| program.effects()[index].writes.intersects(STATUS));
        // Nothing can go inside a thread-local storage sequence, so what its call needs goes before it.
        let exit = insts.clone().rfind(|&index| !program.insts[index].tls.attached).unwrap_or(last);
        // Code can go before each instruction, and also after the last one unless that is a branch.
        let places = insts.start.through(last + usize::from(ending == Flow::Next));
        let last_for_masks = places.clone().rfind(|&index| self.can_mask_before(index));

        let mut inputs_are_cheap = false;
        for index in places {
            if self.can_mask_before(index) {
                (self.mask_place, self.written_since_mask_place) = (Some(index), NONE);
            }
            if Some(index) == last_for_masks {
                self.mask_early(index);
            }
            if index > last {
                break;
            }
            let effects = &program.effects()[index];
            self.facts.read_results(effects);
            if index == exit && flow.leaves(self.block) {
                self.leave(index, last);
                break;
            }
            self.guard(index);
            if let Some(situation) = situation.filter(|_| Some(index) == comparison) {
                inputs_are_cheap = self.guard_comparison(index, situation);
            }
            if program.insts[index].flow == Flow::Next {
                self.facts.step(program, index, self.masked);
                self.masked &= !effects.writes;
                self.written_since_mask_place |= effects.writes;
            }
        }
        (ending == Flow::Conditional).then(|| self.choose_update(last, situation, inputs_are_cheap))?
    }

    /// Whether a mask, which overwrites the flags, can go before the instruction at `index`, or at the block's end.
    fn can_mask_before(&self, index: InstId) -> bool {
        let Planner { flow, spare, .. } = self.planner;
        let (insts, first) = (&flow.graph.blocks[self.block].insts, flow.first(self.block));
        let start = if first.entry {
            flow.program.past_preamble(insts.start)
        } else {
            insts.start + usize::from(first.is(Mnemonic::Endbr64))
        };
        let is_end = index == insts.end;
        let live = if is_end { spare.live_after(index - 1) } else { spare.live_before(index) };
        index >= start && !live.intersects(STATUS) && (is_end || !flow.program.insts[index].tls.attached)
    }

    /// Masks the inputs of the comparison that the block's branch tests, unless an update can deal with suspect flags.
    /// Returns whether those inputs are cheap to mask, since they are all in general registers.
    fn guard_comparison(&mut self, index: InstId, situation: Situation) -> bool {
        let program = self.planner.flow.program;
        let inputs = program.effects()[index].reads & self.facts.suspect;
        let are_cheap = GENERAL.contains(inputs) && !self.facts.loads_suspect(program, index, self.masked);
        if situation.for_suspect_flags(are_cheap).is_none() {
            self.clear(index, inputs);
            self.exempt_load(index, index);
        }
        are_cheap
    }

    /// The update for the conditional branch at `branch`. If its flags are suspect and no update can hide them, the
    /// branch gets a fence. There is no `situation`, and so no update, in a function that keeps no state.
    fn choose_update(
        &mut self,
        branch: InstId,
        situation: Option<Situation>,
        inputs_are_cheap: bool,
    ) -> Option<Update> {
        if self.facts.suspect.intersects(self.planner.flow.program.effects()[branch].reads) {
            let update = situation.and_then(|it| it.for_suspect_flags(inputs_are_cheap));
            match update {
                // Its sign is the same on every wrong path, but its other bits show the comparison.
                Some(Update::InSign { temporary }) => self.facts.suspect |= general(temporary),
                Some(_) => {}
                None => self.fence(branch),
            }
            return update.or(situation.map(Situation::for_clean_flags));
        }
        situation.map(Situation::for_clean_flags)
    }

    fn situation(&self) -> Situation {
        let Planner { flow, spare, .. } = self.planner;
        let branch = flow.graph.blocks[self.block].last();
        let taken = flow.edge(self.block, EdgeKind::Jump).filter(|&edge| flow.is_inner(edge));
        let runs = flow.frequencies.blocks[self.block];
        Situation {
            home: self.home,
            flags_stay_live: spare.live_after(branch).intersects(STATUS),
            temporary: spare.temporary_after(branch, self.reserved()),
            owns_target: taken.is_some_and(|edge| flow.is_only_way(edge)),
            taken_chance: taken
                .filter(|_| runs > 0.0)
                .map_or(0.5, |edge| flow.frequencies.edges[edge] / runs),
        }
    }

    /// The register that holds the state, if one does.
    fn reserved(&self) -> Locations {
        if self.home == Home::Register { general(STATE) } else { NONE }
    }

    /// Makes sure that an instruction leaks nothing suspect.
    fn guard(&mut self, index: InstId) {
        let Planner { flow, dispatch, .. } = self.planner;
        let (program, inst) = (flow.program, &flow.program.insts[index]);
        let handover = dispatch.handovers[self.block].filter(|_| inst.flow == Flow::IndirectJump);
        if let Some(handover) = handover {
            // The code of the jump masks a target that it hands over in the state, or that it loads.
            let in_state = handover == Handover::InState;
            self.clear(
                index,
                if in_state { program.effects()[index].addresses } else { transmitted(program, index) },
            );
            return self.move_state(index, handover.home());
        }
        self.clear(index, if inst.is_system_call() { EVERYTHING } else { transmitted(program, index) });
        if transmits_its_load(program, index) {
            self.exempt_load(index, index);
        }
        let loses_state = self.home == Home::Stack && replaces_stack_pointer(program, index);
        if self.facts.speculative && (loses_state || inst.is_repeated_comparison()) {
            self.fence(index);
        }
    }

    /// Prepares the call, return or tail call at `last`, by code before `index`.
    fn leave(&mut self, index: InstId, last: InstId) {
        let Planner { flow, homes, dispatch, .. } = self.planner;
        let (program, inst) = (flow.program, &flow.program.insts[last]);
        let wanted = homes.on_leaving(flow, self.block);
        let handover = dispatch.handovers[self.block].filter(|_| inst.flow == Flow::IndirectJump);
        self.clear(index, EVERYTHING);
        // An operand on the stack is exempt once the state is there, as it will be.
        let is_on_stack = load_address(program, last) == RSP;
        if transmits_its_load(program, last)
            && inst.has_memory_operand()
            && !is_on_stack
            && handover.is_none()
        {
            self.exempt_load(index, last);
        }
        self.move_state(index, wanted);
        if inst.flow == Flow::Return && wanted == Home::Register && self.facts.speculative {
            self.code.push((index, Code::MaskReturnAddress));
        }
        if let Some(handover) = handover {
            self.move_state(index, handover.home());
        }
    }

    /// Moves the state to another home, before an instruction at which the flags are dead.
    fn move_state(&mut self, index: InstId, to: Home) {
        match (self.home, to) {
            (Home::Fences, _) if self.facts.stack_is_stale => self.fence(index),
            (Home::Fences, _) => {}
            (from, to) => {
                self.code.extend(self.facts.move_state(from, to).map(|code| (index, code)));
                self.home = to;
            }
        }
    }

    /// Masks what later blocks will want masked, at the last place in this block that can take a mask.
    fn mask_early(&mut self, place: InstId) {
        let Planner { flow, early, dispatch, .. } = self.planner;
        let rest = place.until(flow.graph.blocks[self.block].insts.end).rev();
        let wanted =
            rest.fold(early[self.block], |wanted, index| wanted & !flow.program.effects()[index].writes);
        if !(flow.leaves(self.block) || dispatch.is_slot[self.block]) {
            self.clear(place, wanted & GENERAL);
        }
    }

    /// Makes the load of the instruction at `load` one that is not suspect, by code before `index`.
    fn exempt_load(&mut self, index: InstId, load: InstId) {
        let program = self.planner.flow.program;
        if !self.facts.loads_suspect(program, load, self.masked) {
            return;
        }
        let addresses = load_address(program, load);
        if !(has_maskable_address(program, load) && self.try_to_mask(addresses & !self.masked)) {
            self.fence(index);
        }
    }

    /// Makes sure that none of `wanted` is suspect before the instruction at `index`.
    fn clear(&mut self, index: InstId, wanted: Locations) {
        let suspect = self.facts.suspect & wanted;
        if suspect != NONE && !self.try_to_mask(suspect) {
            self.fence(index);
        }
    }

    /// Masks all of `set` at the latest place that can take a mask. Returns `false`, and adds nothing, if that cannot be done.
    fn try_to_mask(&mut self, set: Locations) -> bool {
        let Some(place) = self.mask_place.filter(|_| self.home != Home::Fences) else { return false };
        if !(GENERAL | STATUS | vectors(0, 15)).contains(set) || set.intersects(self.written_since_mask_place)
        {
            return false;
        }
        let Some(for_vectors) = self.for_vectors(place, set & vectors(0, 15)) else { return false };
        self.code.extend(for_vectors.into_iter().flatten().map(|code| (place, code)));
        match self.code.last_mut() {
            _ if !set.intersects(GENERAL | FLAGS) => {}
            Some((at, Code::Mask(_, earlier))) if *at == place => *earlier |= set & GENERAL,
            _ => self.code.push((place, Code::Mask(self.home, set & GENERAL))),
        }
        self.facts.suspect &= !set;
        self.masked |= set & GENERAL;
        true
    }

    /// The code that clears a set of vector registers before an instruction, or `None` if no register is spare for it.
    fn for_vectors(&self, place: InstId, set: Locations) -> Option<[Option<Code>; 2]> {
        if set == NONE {
            return Some([None; 2]);
        }
        let spare = self.planner.spare;
        let live = spare.live_before(place);
        let zero = Some(Code::ZeroVectors(set & !live)).filter(|_| !live.contains(set));
        if !set.intersects(live) {
            return Some([zero, None]);
        }
        // More conventions preserve the higher registers.
        let vector = vector_registers(!live).next()?;
        let general =
            if self.home == Home::Register { None } else { Some(spare.temporary_before(place, NONE)?) };
        Some([Some(Code::MaskVectors { set: set & live, vector, general }), zero])
    }

    fn fence(&mut self, index: InstId) {
        self.code.push((index, Code::Fence));
        self.facts = Facts::default();
    }
}
