//! The basic blocks of a whole file, and the edges between them along which taint travels.

use typed_index_collections::{TiVec, ti_vec};

use super::taint::{SPECULATIVE, Taint, UNKNOWN};
use crate::compact::{Lists, Span, index_type};
use crate::program::effects::{NONE, RSP};
use crate::program::{Flow, Inst, InstId, PerInst, Program};

index_type! {
    /// The index of a block in [`Graph::blocks`].
    BlockId
}

index_type! {
    /// The index of an edge in [`Graph::edges`].
    EdgeId
}

/// How control passes along an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EdgeKind {
    /// Falls through to the next instruction.
    Fall,
    /// A direct jump, conditional or not.
    Jump,
    /// A direct call. The callee inherits the caller's taint.
    Call,
    /// An entry from code that is not visible: a caller in another file, or an indirect jump.
    Outside,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    /// The source block. An `Outside` edge has none, so there it equals `to`.
    pub from: BlockId,
    pub to: BlockId,
    pub kind: EdgeKind,
    risk: Risk,
}

/// A compact form of the few values that [`Edge::adds`] can return.
#[derive(Clone, Copy, Debug)]
enum Risk {
    None,
    Speculation,
    UnknownCode,
    /// Unknown code that follows no calling convention, so even the stack pointer may be tainted.
    UnknownStack,
}

impl Edge {
    /// The taint that taking this edge creates, whatever the state before it.
    pub fn adds(&self) -> Taint {
        match self.risk {
            Risk::None => NONE,
            Risk::Speculation => SPECULATIVE,
            Risk::UnknownCode => UNKNOWN,
            Risk::UnknownStack => UNKNOWN | RSP,
        }
    }
}

/// A basic block: consecutive instructions that are entered only at the first. A call ends a block too.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub insts: Span<InstId>,
}

/// The control-flow graph of all the functions in a file.
pub(crate) struct Graph {
    pub blocks: TiVec<BlockId, Block>,
    pub edges: TiVec<EdgeId, Edge>,
    incoming: Lists<BlockId, EdgeId>,
    outgoing: Lists<BlockId, EdgeId>,
}

impl Block {
    pub fn last(&self) -> InstId {
        self.insts.end - 1
    }
}

impl Graph {
    pub fn of(program: &Program) -> Self {
        let insts = &program.insts;
        let (mut blocks, mut block_of) =
            (TiVec::<BlockId, Block>::new(), PerInst::with_capacity(insts.len()));
        for (index, inst) in insts.iter_enumerated() {
            let joined = !inst.is_branch_target()
                && !follows_halt(program, index)
                && program.previous(index).is_some_and(|previous| previous.flow == Flow::Next);
            match blocks.last_mut().filter(|_| joined) {
                Some(block) => block.insts.end += 1,
                None => blocks.push(Block { insts: index.through(index) }),
            }
            block_of.push(BlockId::from(blocks.len() - 1));
        }

        let mut edges = TiVec::<EdgeId, Edge>::with_capacity(2 * blocks.len());
        for (from, block) in blocks.iter_enumerated() {
            let last = &insts[block.last()];
            let risk = if last.flow == Flow::Conditional { Risk::Speculation } else { Risk::None };
            let kind = if last.flow == Flow::Call { EdgeKind::Call } else { EdgeKind::Jump };
            edges.extend(last.falls.then_some(Edge {
                from,
                to: (usize::from(from) + 1).into(),
                kind: EdgeKind::Fall,
                risk,
            }));
            edges.extend(last.target().map(|target| Edge { from, to: block_of[target], kind, risk }));
        }
        let outgoing = Lists::new(blocks.len(), edges.iter().map(|edge| edge.from).zip(edges.keys()));

        let mut jumps = program.per_function(false);
        insts.iter().filter(|inst| is_computed_jump(inst)).for_each(|inst| jumps[inst.function()] = true);
        let explained = explained_blocks(program, &blocks, &edges, &outgoing);
        for (to, block) in blocks.iter_enumerated() {
            let risk = risk_from_outside(
                program,
                block.insts.start,
                explained[to] && !follows_halt(program, block.insts.start),
                jumps[insts[block.insts.start].function()],
            );
            edges.extend(risk.map(|risk| Edge { from: to, to, kind: EdgeKind::Outside, risk }));
        }
        let incoming = Lists::new(blocks.len(), edges.iter().map(|edge| edge.to).zip(edges.keys()));
        Self { blocks, edges, incoming, outgoing }
    }

    /// The block that holds the instruction at `index`.
    pub fn block_of(&self, index: InstId) -> BlockId {
        self.blocks.partition_point(|block| block.insts.end <= index)
    }

    /// The edges into a block.
    pub fn incoming(&self, block: BlockId) -> impl ExactSizeIterator<Item = EdgeId> {
        self.incoming.of(block)
    }

    /// The edges out of a block.
    pub fn outgoing(&self, block: BlockId) -> impl ExactSizeIterator<Item = EdgeId> {
        self.outgoing.of(block)
    }

    /// The taint that the incoming edges create at the start of a block, whatever the state before them.
    pub fn added_on_entry(&self, block: BlockId) -> Taint {
        self.incoming(block).fold(NONE, |taint, edge| taint | self.edges[edge].adds())
    }

    /// Whether control can enter `block` from code that is not visible.
    pub fn has_edge_from_outside(&self, block: BlockId) -> bool {
        self.incoming(block).any(|edge| self.edges[edge].kind == EdgeKind::Outside)
    }
}

/// In a process `hlt` faults, and C libraries use it to crash. So the code after it runs only once a handler has.
fn follows_halt(program: &Program, index: InstId) -> bool {
    program.previous(index).is_some_and(|previous| previous.is(iced_x86::Mnemonic::Hlt))
}

/// For each block, whether a visible path of at least one edge leads to it from a possible entry. A block without such
/// a path must be entered in some way that is not visible.
fn explained_blocks(
    program: &Program,
    blocks: &TiVec<BlockId, Block>,
    edges: &TiVec<EdgeId, Edge>,
    outgoing: &Lists<BlockId, EdgeId>,
) -> TiVec<BlockId, bool> {
    let first = |block: BlockId| &program.insts[blocks[block].insts.start];
    // A call at the very end of a function never returns, so it does not fall through into the next function.
    let is_followed = |edge: &&Edge| {
        let follows_call =
            edge.kind == EdgeKind::Fall && program.insts[blocks[edge.from].last()].flow.is_call();
        let starts_function = |inst: &Inst| inst.entry || program.source.starts_unwind_entry(inst.first());
        edge.from != edge.to && !(follows_call && starts_function(first(edge.to)))
    };
    let mut is_root: TiVec<BlockId, _> = ti_vec![true; blocks.len()];
    edges.iter().filter(is_followed).for_each(|edge| is_root[edge.to] = false);
    let mut pending = Vec::from_iter(
        blocks.keys().filter(|&block| is_root[block] || first(block).global || first(block).taken),
    );
    let mut explained: TiVec<BlockId, _> = ti_vec![false; blocks.len()];
    while let Some(block) = pending.pop() {
        for edge in outgoing.of(block).map(|edge| &edges[edge]).filter(is_followed) {
            if !std::mem::replace(&mut explained[edge.to], true) {
                pending.push(edge.to);
            }
        }
    }
    explained
}

/// Whether it is an indirect jump, or a return that is used as one.
fn is_computed_jump(inst: &Inst) -> bool {
    inst.flow == Flow::IndirectJump
        || inst.flow == Flow::Return && (inst.thunk.is_some() || inst.popped() > 0)
}

/// The risk of entering an instruction from code that is not visible, or `None` if that cannot happen. `led_to` tells
/// whether another block branches or falls through to it, and `jumps` whether its function has an indirect jump.
fn risk_from_outside(program: &Program, index: InstId, led_to: bool, jumps: bool) -> Option<Risk> {
    let first = &program.insts[index];
    let unexplained = !led_to && !first.taken;
    // In hand-written code, a label whose address is taken may be called like a function. In a function with no
    // indirect jump, such a label must be reached from another function, as by a non-local `goto`.
    let open = first.global || first.taken && (first.entry || !program.is_compiled(index) || !jumps);
    // Whoever enters the middle of a function from another may have loaded the stack pointer, as `longjmp` does.
    if (unexplained || first.obscure || first.taken && !jumps) && !first.entry {
        Some(Risk::UnknownStack)
    } else if open || unexplained {
        Some(Risk::UnknownCode)
    } else {
        first.taken.then_some(Risk::Speculation)
    }
}
