//! Rewrites the way from a branch to its loads, so that it takes their values from registers.
//!
//! A path that only the branch leads to is changed where it is. Any other is copied onto the branch's own edge.

use std::ops::Range;

use iced_x86::Register;

use super::trace::Trace;
use crate::edit::Edits;
use crate::program::{Flow, Program};
use crate::spelling::{att_name, operands, part};

/// Where the operand that is neither a register nor a number lies in an instruction's text.
pub(super) fn memory_operand(text: &str) -> Option<Range<usize>> {
    operands(text).into_iter().find(|at| !text[at.clone()].starts_with(['%', '$']))
}

pub(super) fn rewrite(
    edits: &mut Edits,
    ways_in: &mut WaysIn,
    branch: usize,
    trace: &Trace,
    holders: &[Register],
) {
    let program = edits.program;
    let original = |index: usize| program.source.text_of(program.insts[index].last);
    let changed = |index: usize| {
        if trace.idle.contains(&index) {
            return Some(String::new());
        }
        let (_, &holder) = trace.loads.iter().zip(holders).find(|(load, _)| load.index == index)?;
        let mut text = original(index).to_owned();
        let size = program.insts[index].code.memory_size().size();
        text.replace_range(memory_operand(&text)?, &att_name(part(holder, size)));
        Some(text)
    };
    if trace.private {
        let changes = trace.path.iter().filter_map(|&index| Some((index, changed(index)?)));
        return changes.for_each(|(index, text)| edits.replace(index, &text));
    }
    let copied = trace.path.iter().filter(|&&index| program.insts[index].flow != Flow::Jump);
    let lines = copied.map(|&index| changed(index).unwrap_or_else(|| original(index).to_owned()));
    let copy = String::from_iter(lines.filter(|line| !line.is_empty()).map(|line| line + "\n"));
    let (last, [resume]) = (trace.path[trace.path.len() - 1], edits.labels());
    edits.after(last, &format!("{resume}:"));
    if trace.taken {
        edits.on_taken_edge(branch, &copy, Some(&resume));
    } else {
        edits.after(branch, &format!("{copy}jmp {resume}"));
    }
    ways_in.redirect(trace.path[0], last + 1);
}

/// For each instruction, the number of ways that lead to it.
pub(super) struct WaysIn {
    counts: Vec<usize>,
    /// The instruction that each copied edge used to lead to.
    abandoned: Vec<usize>,
}

impl WaysIn {
    pub fn count(program: &Program) -> Self {
        let mut counts = vec![0; program.insts.len() + 1];
        for (index, inst) in program.insts.iter().enumerate() {
            counts[index] += usize::from(inst.taken || inst.entry);
            successors(program, index).for_each(|next| counts[next] += 1);
        }
        Self { counts, abandoned: Vec::new() }
    }

    fn redirect(&mut self, from: usize, to: usize) {
        self.abandoned.push(from);
        self.counts[to] += 1;
    }

    /// Takes out what only copied edges led to.
    pub fn remove_unreached(mut self, edits: &mut Edits) {
        while let Some(index) = self.abandoned.pop() {
            self.counts[index] -= 1;
            if self.counts[index] == 0 {
                edits.replace(index, "");
                self.abandoned.extend(successors(edits.program, index));
            }
        }
    }
}

fn successors(program: &Program, index: usize) -> impl Iterator<Item = usize> {
    let inst = &program.insts[index];
    inst.target.into_iter().chain(inst.falls.then_some(index + 1))
}
