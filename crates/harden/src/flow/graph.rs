//! The blocks of a whole file, and the edges that doubt travels along.

use std::ops::Range;

use super::doubt::{Doubt, GUESSED, UNKNOWN};
use crate::program::effects::RSP;
use crate::program::{Flow, Program};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    /// On to the next instruction.
    Fall,
    /// By a direct jump.
    Jump,
    /// By a direct call, into a function that inherits its callers' state.
    Call,
    /// From code that we cannot see: an open function's callers, or an indirect jump.
    Outside,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    /// For `Outside`, the same as `to`.
    pub from: usize,
    pub to: usize,
    pub way: Way,
    /// What is in doubt on it, whatever came before.
    pub adds: Doubt,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    pub insts: Range<usize>,
    pub incoming: Vec<usize>,
    pub outgoing: Vec<usize>,
}

pub(super) struct Graph {
    pub blocks: Vec<Block>,
    pub edges: Vec<Edge>,
}

impl Block {
    pub fn last(&self) -> usize {
        self.insts.end - 1
    }
}

impl Graph {
    pub fn of(program: &Program) -> Self {
        let insts = &program.insts;
        let (mut blocks, mut block_of) = (Vec::<Block>::new(), Vec::with_capacity(insts.len()));
        for (index, inst) in insts.iter().enumerate() {
            let joined = !inst.is_reached_from_afar()
                && program.previous(index).is_some_and(|previous| previous.flow == Flow::Next);
            match blocks.last_mut().filter(|_| joined) {
                Some(block) => block.insts.end += 1,
                None => blocks.push(Block { insts: index..index + 1, ..Block::default() }),
            }
            block_of.push(blocks.len() - 1);
        }

        let mut graph = Self { blocks, edges: Vec::new() };
        for from in 0..graph.blocks.len() {
            let last = &insts[graph.blocks[from].last()];
            let adds = if last.flow == Flow::Conditional { GUESSED } else { 0 };
            if last.falls {
                graph.join(Edge { from, to: from + 1, way: Way::Fall, adds });
            }
            if let Some(target) = last.target {
                graph.join(Edge {
                    from,
                    to: block_of[target],
                    way: if last.flow == Flow::Call { Way::Call } else { Way::Jump },
                    adds,
                });
            }
        }
        for to in 0..graph.blocks.len() {
            let (block, first) = (&graph.blocks[to], &insts[graph.blocks[to].insts.start]);
            let unexplained = block.incoming.iter().all(|&edge| graph.edges[edge].from == to) && !first.taken;
            // Outside a compiler's functions, a label whose address is taken may as well be called.
            let open =
                first.global || first.taken && (first.entry || !program.is_compiled(block.insts.start));
            let adds = if (unexplained || first.obscure) && !first.entry {
                UNKNOWN | RSP
            } else if open || unexplained {
                UNKNOWN
            } else if first.taken {
                GUESSED
            } else {
                continue;
            };
            graph.join(Edge { from: to, to, way: Way::Outside, adds });
        }
        graph
    }

    pub fn block_of(&self, index: usize) -> usize {
        self.blocks.partition_point(|block| block.insts.end <= index)
    }

    /// Whether code that we cannot see leads to `block`.
    pub fn has_way_from_outside(&self, block: &Block) -> bool {
        block.incoming.iter().any(|&edge| self.edges[edge].way == Way::Outside)
    }

    fn join(&mut self, edge: Edge) {
        self.blocks[edge.to].incoming.push(self.edges.len());
        if edge.way != Way::Outside {
            self.blocks[edge.from].outgoing.push(self.edges.len());
        }
        self.edges.push(edge);
    }
}
