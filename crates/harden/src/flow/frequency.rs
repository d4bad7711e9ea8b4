//! Estimates how often each block and edge runs, from the shape of the code alone.

use super::graph::{Edge, Graph, Way};
use crate::program::{Flow, Program};

/// The chance of leaving a loop at a branch that can.
const LEAVES_LOOP: f64 = 0.12;
/// The chance of a branch to code that never returns, or that the compiler set aside as cold.
const UNLIKELY: f64 = 0.01;
/// Compilers lay the likelier successor out next.
const FALLS: f64 = 0.6;
const SWEEPS: usize = 40;
const CALL_DEPTH: usize = 4;

pub(super) struct Frequencies {
    /// For each run of the block's own function.
    pub blocks: Vec<f64>,
    pub edges: Vec<f64>,
    /// For each block, how often its function runs.
    pub scale: Vec<f64>,
}

pub(super) fn estimate(program: &Program, graph: &Graph) -> Frequencies {
    let first = |block: usize| &program.insts[graph.blocks[block].insts.start];
    let last = |block: usize| &program.insts[graph.blocks[block].last()];
    // Within a function: a call or a jump to another is not followed, and an indirect jump leads to its labels.
    let inner = |edge: &Edge| match edge.way {
        Way::Fall => !first(edge.to).entry,
        Way::Jump => !first(edge.to).entry || first(edge.to).function == last(edge.from).function,
        Way::Call => !first(edge.to).entry,
        Way::Outside => false,
    };
    let count = graph.blocks.len();
    // One more node for each function stands for its indirect jumps.
    let mut successors: Vec<Vec<(usize, Option<usize>)>> = vec![Vec::new(); count + program.functions.len()];
    for (index, edge) in graph.edges.iter().enumerate().filter(|(_, edge)| inner(edge)) {
        successors[edge.from].push((edge.to, Some(index)));
    }
    for block in 0..count {
        if last(block).flow == Flow::IndirectJump
            || last(block).flow == Flow::Return && last(block).popped() > 0
        {
            successors[block].push((count + last(block).function, None));
        }
        if first(block).taken && !first(block).entry {
            successors[count + first(block).function].push((block, None));
        }
    }
    let mut predecessors: Vec<Vec<usize>> = vec![Vec::new(); successors.len()];
    successors
        .iter()
        .enumerate()
        .for_each(|(from, all)| all.iter().for_each(|&(to, _)| predecessors[to].push(from)));

    let order = reverse_postorder(
        &successors,
        (0..count).filter(|&block| first(block).entry).chain(0..successors.len()),
    );
    let depth = loop_depths(&order, &predecessors);
    let leaves = |block: usize| {
        matches!(last(block).flow, Flow::Return | Flow::IndirectJump)
            || matches!(last(block).flow, Flow::Jump | Flow::Conditional)
                && successors[block].len() < 1 + usize::from(last(block).falls)
    };
    let returns = reaching((0..count).filter(|&block| leaves(block)).collect(), &predecessors);

    let weight =
        |from: usize, &(to, edge): &(usize, Option<usize>)| match edge.map(|edge| graph.edges[edge].way) {
            None => 1.0,
            _ if returns[from] && !returns[to] || first(to).section != last(from).section => UNLIKELY,
            _ if depth[to] < depth[from] => LEAVES_LOOP * (1.0 - FALLS),
            Some(Way::Fall) => FALLS,
            Some(_) => 1.0 - FALLS,
        };
    let chances: Vec<Vec<f64>> = successors
        .iter()
        .enumerate()
        .map(|(from, all)| {
            let total: f64 = all.iter().map(|to| weight(from, to)).sum::<f64>()
                + if from < count && all.len() == 1 && last(from).flow == Flow::Conditional {
                    1.0 - FALLS
                } else {
                    0.0
                };
            all.iter().map(|to| weight(from, to) / total).collect()
        })
        .collect();

    // Each sweep carries what is new one more turn round every loop.
    let start = |node: usize| {
        if node < count && first(node).entry {
            1.0
        } else if node < count && graph.blocks[node].incoming.iter().all(|&edge| !inner(&graph.edges[edge])) {
            UNLIKELY * UNLIKELY
        } else {
            0.0
        }
    };
    let (mut arriving, mut runs): (Vec<f64>, _) =
        ((0..successors.len()).map(start).collect(), vec![0.0; successors.len()]);
    // In one list, since the sweeps read it many times over.
    let ways = order.iter().flat_map(|&node| {
        successors[node].iter().zip(&chances[node]).map(|(&(to, _), &chance)| (to, chance))
    });
    let ways = Vec::from_iter(ways);
    let stops = Vec::from_iter(order.iter().map(|&node| (node, successors[node].len())));
    for _ in 0..SWEEPS {
        if arriving.iter().all(|&new| new == 0.0) {
            break;
        }
        let mut rest = &ways[..];
        for &(node, count) in &stops {
            let (new, own) =
                (std::mem::take(&mut arriving[node]), rest.split_off(..count).unwrap_or_default());
            if new > 0.0 {
                runs[node] += new;
                own.iter().for_each(|&(to, chance)| arriving[to] += new * chance);
            }
        }
    }

    let mut edges: Vec<f64> = graph
        .edges
        .iter()
        .map(|edge| {
            if last(edge.from).flow == Flow::Conditional {
                runs[edge.from] * (1.0 - FALLS)
            } else {
                runs[edge.from]
            }
        })
        .collect();
    let mut from_outside: Vec<f64> = (0..count).map(start).collect();
    for (from, all) in successors.iter().enumerate() {
        for (&(to, edge), chance) in all.iter().zip(&chances[from]) {
            match edge {
                Some(edge) => edges[edge] = runs[from] * chance,
                None if to < count => from_outside[to] += runs[from] * chance,
                None => {}
            }
        }
    }
    let mut scale = vec![1.0; program.functions.len()];
    for _ in 0..CALL_DEPTH {
        let mut calls = vec![0.0; scale.len()];
        for (edge, frequency) in
            graph.edges.iter().zip(&edges).filter(|(edge, _)| first(edge.to).entry && !inner(edge))
        {
            let (caller, callee) = (last(edge.from).function, first(edge.to).function);
            calls[callee] +=
                if edge.way == Way::Outside || caller == callee { 1.0 } else { frequency * scale[caller] };
        }
        scale = calls.into_iter().map(|calls: f64| if calls > 0.0 { calls } else { 1.0 }).collect();
    }
    for (edge, frequency) in graph.edges.iter().zip(&mut edges).filter(|(edge, _)| edge.way == Way::Outside) {
        *frequency = from_outside[edge.to];
    }
    runs.truncate(count);
    Frequencies { blocks: runs, edges, scale: (0..count).map(|block| scale[first(block).function]).collect() }
}

fn reverse_postorder(
    successors: &[Vec<(usize, Option<usize>)>],
    roots: impl Iterator<Item = usize>,
) -> Vec<usize> {
    let (mut seen, mut order) = (vec![false; successors.len()], Vec::new());
    for root in roots {
        let mut path = Vec::from_iter((!std::mem::replace(&mut seen[root], true)).then_some((root, 0)));
        while let Some((node, next)) = path.last_mut() {
            match successors[*node].get(std::mem::replace(next, *next + 1)) {
                Some(&(to, _)) => path.extend((!std::mem::replace(&mut seen[to], true)).then_some((to, 0))),
                None => order.extend(path.pop().map(|(node, _)| node)),
            }
        }
    }
    order.reverse();
    order
}

/// The number of loops around each node. Inner loops are found first and folded into their heads, so that no
/// node is walked twice.
fn loop_depths(order: &[usize], predecessors: &[Vec<usize>]) -> Vec<u32> {
    let mut rank = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &node)| rank[node] = position);
    let (mut folded, mut head_of): (Vec<usize>, Vec<Option<usize>>) =
        ((0..order.len()).collect(), vec![None; order.len()]);
    let mut is_head = vec![false; order.len()];
    for &head in order.iter().rev() {
        let mut pending: Vec<usize> =
            predecessors[head].iter().copied().filter(|&from| rank[from] >= rank[head]).collect();
        is_head[head] = !pending.is_empty();
        while let Some(mut node) = pending.pop() {
            while folded[node] != node {
                folded[node] = folded[folded[node]];
                node = folded[node];
            }
            if rank[node] > rank[head] {
                (folded[node], head_of[node]) = (head, Some(head));
                pending.extend(&predecessors[node]);
            }
        }
    }
    let mut depth = vec![0; order.len()];
    for &node in order {
        depth[node] = head_of[node].map_or(0, |head| depth[head]) + u32::from(is_head[node]);
    }
    depth
}

/// For each node, whether it can reach one of `goals`.
fn reaching(mut goals: Vec<usize>, predecessors: &[Vec<usize>]) -> Vec<bool> {
    let mut reaches = vec![false; predecessors.len()];
    while let Some(node) = goals.pop() {
        if !std::mem::replace(&mut reaches[node], true) {
            goals.extend(&predecessors[node]);
        }
    }
    reaches
}
