//! Finds the additions whose result may become the target of a branch, wherever in the file that branch is.
//!
//! The analysis in the parent module sees one function at a time. There, an addition to a pointer that came from
//! elsewhere looks like arithmetic on data. Two searches close that gap. Both follow copies of a value through registers,
//! stack slots, variables, and the arguments and results of direct calls:
//!
//! - `backward` starts at each indirect branch, and finds the additions that may have produced its target.
//! - `forward` starts at each address of code, and finds the additions to it whose result is stored where neither search
//!   can follow it, such as on the heap.
//!
//! The parent module then evaluates each of these additions. One whose results it cannot list is a finding.

mod backward;
mod forward;
mod graph;
mod moves;
mod relative;

use std::collections::BTreeMap;

use super::context::{Context, Evidence, Reach, Targets};
use crate::decode::InstructionIndex;
use crate::image::Pointer;
use crate::program::disassembly::reads_as_function;
use crate::program::functions::FunctionIndex;
use graph::Graph;

/// Returns the additions, each with how far its result travels, and the instructions that a target was traced back to.
/// `labels` are those that are known so far, each with a function that jumps to it.
///
/// The branches that may lead to no instruction are added to `targets`. So is the place where the searches stopped, if they
/// cannot finish.
pub(super) fn find(
    context: &Context,
    labels: &[(InstructionIndex, FunctionIndex, Evidence)],
    targets: &mut Targets,
) -> (BTreeMap<InstructionIndex, Reach>, Vec<Pointer>) {
    let Context { image, boundary, code, .. } = context;
    let mut graph = Graph::new(context, labels);
    let mut sums =
        BTreeMap::from_iter(forward::stored_sums(&mut graph).into_iter().map(|sum| (sum, Reach::Memory)));
    let traced = backward::trace_targets(&mut graph);
    sums.extend(traced.sums);
    targets.unfollowed.extend(graph.exhausted_at.map(|index| code[index].ip()));

    let mut reached = relative::functions(&graph, &traced.forms);
    for (branch, address) in traced.addresses {
        if code.at(address).is_some() {
            reached.push(address);
        // A union may hold either a function or data, so other addresses count only if they read as code.
        } else if !boundary.contains(address) && reads_as_function(image, address) {
            targets.strays.push(code[branch].ip());
        }
    }
    (sums, reached.into_iter().map(|target| Pointer { site: 0, target, certain: true }).collect())
}
