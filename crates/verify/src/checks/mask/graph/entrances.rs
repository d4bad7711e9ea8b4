//! Finds the places where unknown code enters the graph, and the returns that go back to such code.

use std::collections::{BTreeMap, BTreeSet};

use typed_index_collections::TiVec;

use super::paths::{Entrance, Passage, Paths, family_of, is_open};
use super::transfer::Transfer;
use crate::checks::flow::{BlockIndex, starts_function};
use crate::decode::Decoded;
use crate::program::Program;

impl Paths {
    pub fn find_entrances(&mut self, program: &Program) {
        let Program { functions, indirect, code, idioms, .. } = program;
        let open = functions.iter().filter(|function| is_open(function)).map(|function| function.start);
        let open = open.chain(indirect.entries.iter().copied()).map(|index| (index, Entrance::Open));
        let pads = indirect.landing_pads.iter().map(|&pad| (pad, Entrance::LandingPad));
        self.entrances = open.chain(pads).map(|(index, kind)| (self.graph.block_of(index), kind)).collect();

        let mut reached: TiVec<BlockIndex, bool> = vec![false; self.graph.blocks.len()].into();
        let leads_on = |passage| !matches!(passage, Passage::Return);
        for &(block, _) in &self.entrances {
            self.visit(block, &mut reached, leads_on, |_, _| {});
        }
        // An exit must not make the callers of a function look like its callees.
        let mut seen = reached.clone();
        for (block, seen) in seen.iter_mut_enumerated().skip(self.ends.len()) {
            *seen |= self.graph.edges(block).iter().all(|edge| edge.passage == Passage::Return);
        }
        // A call of a retpoline is judged as one of an open function, wherever that retpoline lies.
        let calls = code.transfers().filter(|&at| code[at].flow().is_call());
        let called_retpolines = BTreeSet::from_iter(
            calls.filter_map(|call| code.target(call)).filter(|&to| idioms.retpoline(to).is_some()),
        );
        for block in self.graph.unseen_from_the_top(seen) {
            let range = self.graph.blocks[block];
            if !reached[block] && range.last().is_some() && !code[range.start].is_padding() {
                let is_function =
                    starts_function(program, range.start) || called_retpolines.contains(&range.start);
                self.entrances.push((block, if is_function { Entrance::Open } else { Entrance::Unknown }));
                self.visit(block, &mut reached, leads_on, |_, _| {});
            }
        }
    }

    /// Marks the returns that may go back to unknown code: those that an open entry reaches without a call. Code that is
    /// entered in another way is taken to belong to the function around it.
    pub fn find_open_returns(&mut self, program: &Program) {
        let family = |block: BlockIndex| family_of(program, self.graph.blocks[block].last()?);
        let (mut roots, mut attached) = (Vec::new(), BTreeMap::<_, Vec<BlockIndex>>::new());
        for &(block, entrance) in &self.entrances {
            match family(block).filter(|_| entrance != Entrance::Open) {
                Some(family) => attached.entry(family).or_default().push(block),
                None => roots.push(block),
            }
        }
        let mut is_open: TiVec<BlockIndex, bool> = vec![false; self.graph.blocks.len()].into();
        let stays = |passage| !matches!(passage, Passage::Return | Passage::Call);
        for root in roots {
            self.visit(root, &mut is_open, stays, |block, pending| {
                if !attached.is_empty() {
                    pending.extend(
                        family(block).and_then(|family| attached.remove(&family)).unwrap_or_default(),
                    );
                }
            });
        }
        for (end, is_open) in self.ends.iter_mut().zip(is_open) {
            end.is_open |= is_open && end.transfer == Transfer::Return;
        }
    }

    /// Marks the blocks that `root` leads to by the passages that `follows` accepts. `also` sees each of them, and may
    /// add others to visit.
    fn visit(
        &self,
        root: BlockIndex,
        marked: &mut TiVec<BlockIndex, bool>,
        follows: impl Fn(Passage) -> bool,
        mut also: impl FnMut(BlockIndex, &mut Vec<BlockIndex>),
    ) {
        let mut pending = vec![root];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut marked[block], true) {
                let edges = self.graph.edges(block).iter();
                pending.extend(edges.filter(|edge| follows(edge.passage)).map(|edge| edge.to));
                also(block, &mut pending);
            }
        }
    }
}
