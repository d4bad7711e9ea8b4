//! The control flow of a whole file, calls included.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::idioms::Role;
use crate::program::{Decoded, Flow, Index, Program};

/// What an edge does to the state.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Passage {
    Plain,
    /// A fence lies on the way: in a callee's return, or in a thunk.
    Fenced,
    /// It ends at a label that is reached indirectly.
    Indirect,
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub to: usize,
    pub passage: Passage,
}

/// Blocks of instructions, in order. After them comes an empty block for each function that has labels:
/// its indirect jumps lead there and its labels follow, which takes far fewer edges than joining each pair.
pub(super) struct Graph {
    pub blocks: Vec<Range<Index>>,
    block_of: Vec<u32>,
    edges: Vec<Edge>,
    /// Where each block's edges start, and then where the last ones end.
    first_edges: Vec<usize>,
}

impl Graph {
    pub fn build(program: &Program) -> Self {
        let mut graph = Self::divide(program);
        let mut labels = BTreeMap::<usize, Vec<Index>>::new();
        program
            .indirect
            .labels
            .iter()
            .for_each(|&(label, family)| labels.entry(family).or_default().push(label));
        let hubs: BTreeMap<usize, usize> = labels.keys().copied().zip(graph.blocks.len()..).collect();
        for block in 0..graph.blocks.len() {
            graph.first_edges.push(graph.edges.len());
            graph.connect(program, graph.blocks[block].end - 1, &hubs);
        }
        for labels in labels.into_values() {
            graph.blocks.push(0..0);
            graph.first_edges.push(graph.edges.len());
            labels.into_iter().for_each(|label| graph.add_edge(label, Passage::Indirect));
        }
        graph.first_edges.push(graph.edges.len());
        graph
    }

    pub fn block_of(&self, index: Index) -> usize {
        self.block_of[index] as usize
    }

    pub fn edges(&self, block: usize) -> &[Edge] {
        &self.edges[self.first_edges[block]..self.first_edges[block + 1]]
    }

    fn divide(program: &Program) -> Self {
        let code = &program.code;
        let mut graph = Self {
            blocks: Vec::new(),
            block_of: Vec::with_capacity(code.len()),
            edges: Vec::new(),
            first_edges: Vec::new(),
        };
        let mut starts = program.functions.0.iter().map(|function| function.start).peekable();
        let (mut number, mut only_padding) = (0, false);
        for index in 0..code.len() {
            let is_padding = code[index].is_padding();
            // Padding gets a block of its own, so that it is no way into the code after it.
            let continues = starts.next_if_eq(&index).is_none()
                && code.only_before(index).is_some_and(|before| code[before].flow() == Flow::Next)
                && (is_padding || !only_padding);
            match graph.blocks.last_mut() {
                Some(block) if continues => block.end += 1,
                last => {
                    number += u32::from(last.is_some());
                    graph.blocks.push(index..index + 1);
                    only_padding = is_padding;
                }
            }
            graph.block_of.push(number);
        }
        graph
    }

    /// Adds the edges that leave the instruction at `last`.
    fn connect(&mut self, program: &Program, last: Index, hubs: &BTreeMap<usize, usize>) {
        let Program { code, functions, .. } = program;
        let flow = code[last].flow();
        if let Some(target) = code.target(last) {
            self.add_edge(target, Passage::Plain);
        }
        if let Some(next) = code.after(last).filter(|_| flow.continues()) {
            // A call at the very end of a function does not return, and so is no way into the next one.
            let resumes = || {
                let first = code.first_from(next, Decoded::is_padding);
                first.is_some_and(|first| functions.holding(first) == functions.holding(last))
            };
            if !flow.is_call() {
                self.add_edge(next, Passage::Plain);
            } else if resumes() {
                self.add_edge(next, Passage::Fenced);
            }
        }
        if program.idioms.has(last, Role::COMPUTED_JUMP) {
            let hub =
                functions.holding(last).and_then(|function| hubs.get(&program.indirect.families[function]));
            let passage = if code.target(last).is_some() { Passage::Fenced } else { Passage::Plain };
            self.edges.extend(hub.map(|&to| Edge { to, passage }));
        }
    }

    fn add_edge(&mut self, to: Index, passage: Passage) {
        self.edges.push(Edge { to: self.block_of(to), passage });
    }
}
