//! Follows one way out of a branch, and finds the loads there that are worth running ahead of it.

use iced_x86::{Mnemonic, OpKind, Register};

use super::{Facts, frame_registers};
use crate::flow::doubt::{GUESSED, fewest_fences};
use crate::flow::mobility::{Access, follows_freely, may_move};
use crate::program::effects::{FLAGS, GENERAL, Locations, RSP, is_high_byte, locations};
use crate::program::{Flow, Program};

const LONGEST: usize = 40;
const MOST_LOADS: usize = 4;
/// The most instructions that are run again to form one address.
const LONGEST_SLICE: usize = 6;

pub(super) struct Load {
    pub index: usize,
    /// The instructions since the branch that form its address, in order.
    pub slice: Vec<usize>,
    /// The registers that those start from.
    pub inputs: Locations,
}

pub(super) struct Trace {
    pub edge: usize,
    /// Whether it is the branch's own target that it starts at.
    pub taken: bool,
    /// The instructions up to the last load, jumps included.
    pub path: Vec<usize>,
    /// Those of them that are no longer needed, since they only formed an address.
    pub idle: Vec<usize>,
    /// In order.
    pub loads: Vec<Load>,
    /// The registers that are needed at its start, once the loads have moved.
    pub live: Locations,
    /// Nothing else leads onto the path.
    pub private: bool,
}

impl Trace {
    pub fn find(facts: &Facts, edge: usize) -> Option<Self> {
        let (program, graph) = (facts.program, &facts.graph);
        let (mut path, private_length) = follow(facts, graph.edges[edge].to);
        let mut loads = movable_loads(facts, &path);
        let fences = |moved: &[Load]| {
            let has_moved = |index: usize| moved.iter().any(|load| load.index == index);
            let step = |&index: &usize| {
                if has_moved(index) { facts.steps[index].without_load() } else { facts.steps[index] }
            };
            // The moved loads count as settled, since the guess puts a fence ahead of every transmitter.
            fewest_fences(path.iter().map(step), GUESSED).0.max(1)
        };
        loads.truncate((0..=loads.len()).min_by_key(|&count| fences(&loads[..count]))?);
        let last = loads.last()?.index;
        path.truncate(path.iter().position(|&index| index == last)? + 1);

        let (mut live, mut idle) = (facts.live.after[last] | flags_needed_after(program, last), Vec::new());
        for &index in path.iter().rev() {
            let effects = &program.effects()[index];
            if loads.iter().any(|load| load.index == index) {
                live = live & !effects.kills | reads_beside_address(program, index);
            } else if is_arithmetic(program, index) && effects.writes & live == 0 {
                idle.push(index);
            } else {
                live = live & !effects.kills | effects.reads;
            }
        }
        // The whole program's liveness knows where only a low byte matters.
        let live = live & facts.live.before[path[0]];
        Some(Self {
            edge,
            taken: facts.is_taken(edge),
            private: path.len() <= private_length,
            path,
            idle,
            loads,
            live,
        })
    }

    /// The registers that its addresses are formed from.
    pub fn inputs(&self) -> Locations {
        self.loads.iter().fold(0, |inputs, load| inputs | load.inputs)
    }

    /// The registers that change on the way to a load.
    pub fn written_before(&self, program: &Program, load: &Load) -> Locations {
        let before = self.path.iter().take_while(|&&index| index != load.index);
        let running = before.filter(|index| !self.idle.contains(index));
        running.fold(0, |written, &index| written | program.effects()[index].writes)
    }
}

/// The instructions that run from the start of `block` to the next branch or call, and how many of the first
/// are reached in no other way.
fn follow(facts: &Facts, mut block: usize) -> (Vec<usize>, usize) {
    let (graph, insts) = (&facts.graph, &facts.program.insts);
    let (mut path, mut private) = (Vec::new(), usize::MAX);
    let function = insts[graph.blocks[block].insts.start].function;
    loop {
        let found = &graph.blocks[block];
        let first = &insts[found.insts.start];
        if first.entry || first.function != function || path.contains(&found.insts.start) {
            return (path, private);
        }
        if found.incoming.len() > 1 {
            private = private.min(path.len());
        }
        path.extend(found.insts.clone().take(LONGEST - path.len()));
        match (insts[found.last()].flow, &found.outgoing[..]) {
            (Flow::Next | Flow::Jump, &[edge]) if path.len() < LONGEST => block = graph.edges[edge].to,
            _ => return (path, private),
        }
    }
}

/// The loads that come before any other access that they would have to pass.
fn movable_loads(facts: &Facts, path: &[usize]) -> Vec<Load> {
    let (program, mut loads, mut frame) = (facts.program, Vec::new(), 0);
    for (position, &index) in path.iter().enumerate() {
        let (inst, effects) = (&program.insts[index], &program.effects()[index]);
        let starts_block = position == 0 || inst.is_reached_from_afar();
        let jumps = inst.flow == Flow::Jump && program.is_compiled(index) && !inst.recorded;
        if !(may_move(program, index) || jumps) || !(starts_block || follows_freely(program, index)) {
            break;
        }
        let passable = match facts.accesses[index] {
            Access::Free | Access::Reload(..) => continue,
            // A spill has its bytes to itself, but a reload of them may have lost its remark.
            Access::Spill(start, _) if start != i64::MIN => {
                frame = frame_registers(program, index);
                continue;
            }
            _ if effects.addresses & frame != 0 => break,
            Access::Lookup => true,
            Access::Spill(..) | Access::Shared => false,
        };
        match Some(index).filter(|_| !effects.stores).and_then(|_| load_at(program, &path[..position], index))
        {
            Some(load) if loads.len() < MOST_LOADS => loads.push(load),
            _ if passable => {}
            _ => break,
        }
    }
    loads
}

/// The load at `index`, if a register can stand for its operand and its address follows from registers alone.
fn load_at(program: &Program, before: &[usize], index: usize) -> Option<Load> {
    use Mnemonic::{Adc, Add, And, Cmp, Imul, Mov, Movsx, Movsxd, Movzx, Or, Sbb, Sub, Test, Xor};
    let (inst, effects) = (&program.insts[index], program.effects());
    let (code, text) = (&inst.code, program.source.text_of(inst.last));
    let wide = |register: Register| register == Register::None || register.size() == 8;
    let takes_register = matches!(
        code.mnemonic(),
        Adc | Add | And | Cmp | Imul | Mov | Movsx | Movsxd | Movzx | Or | Sbb | Sub | Test | Xor
    );
    // A linker may rewrite an instruction whose symbol has an `@`, and `movabs` has no other form.
    let plain = !text.contains(['@', '"']) && !text.starts_with("movabs") && !code.has_segment_prefix();
    if !(takes_register && plain && inst.has_memory_operand() && has_plain_registers(program, index))
        || !(wide(code.memory_base()) && wide(code.memory_index()))
    {
        return None;
    }
    let (mut slice, mut inputs) = (Vec::new(), effects[index].addresses);
    for &earlier in before.iter().rev() {
        if effects[earlier].writes & inputs != 0 {
            slice.push(
                Some(earlier).filter(|_| is_arithmetic(program, earlier) && slice.len() < LONGEST_SLICE)?,
            );
            inputs = inputs & !effects[earlier].kills | effects[earlier].reads;
        }
    }
    slice.reverse();
    Some(Load { index, slice, inputs })
}

/// Whether it only works out one general register from others, and cannot fault.
fn is_arithmetic(program: &Program, index: usize) -> bool {
    use Mnemonic::{
        Add, And, Cdqe, Dec, Imul, Inc, Lea, Mov, Movsx, Movsxd, Movzx, Neg, Not, Or, Sar, Shl, Shr, Sub, Xor,
    };
    let (inst, effects) = (&program.insts[index], &program.effects()[index]);
    let explicit = match inst.code.mnemonic() {
        Add | And | Cdqe | Dec | Inc | Lea | Mov | Movsx | Movsxd | Movzx | Neg | Not | Or | Sub | Xor => {
            true
        }
        Imul => inst.code.op_count() > 1,
        Sar | Shl | Shr => inst.code.op1_kind() != OpKind::Register,
        _ => false,
    };
    explicit
        && !effects.touches_memory
        && effects.reads & RSP == 0
        && has_plain_registers(program, index)
        && !program.source.text_of(inst.last).contains(['@', '"'])
}

/// Whether every register operand is a general one that any other could replace.
fn has_plain_registers(program: &Program, index: usize) -> bool {
    let code = &program.insts[index].code;
    let mut registers = (0..code.op_count()).filter(|&operand| code.op_kind(operand) == OpKind::Register);
    registers.all(|operand| code.op_register(operand).is_gpr() && !is_high_byte(code.op_register(operand)))
}

/// What a load reads for other ends than its address. An operand that it only writes in part counts too.
fn reads_beside_address(program: &Program, index: usize) -> Locations {
    let (code, effects) = (&program.insts[index].code, &program.effects()[index]);
    let only_writes =
        matches!(code.mnemonic(), Mnemonic::Mov | Mnemonic::Movsx | Mnemonic::Movsxd | Mnemonic::Movzx);
    let operands =
        (0..code.op_count()).fold(0, |named, operand| named | locations(code.op_register(operand)));
    let kept = effects.reads & GENERAL & (operands | effects.writes | !effects.addresses);
    if only_writes { 0 } else { kept }
}

/// The flags that may be read after an instruction, before they are written again.
fn flags_needed_after(program: &Program, index: usize) -> Locations {
    let (mut needed, mut open) = (0, FLAGS);
    for next in (index..program.insts.len()).take(LONGEST) {
        if next > index {
            needed |= program.effects()[next].reads & open;
            open &= !program.effects()[next].kills;
        }
        if program.insts[next].flow != Flow::Next || !program.insts[next].falls {
            break;
        }
    }
    needed | open
}
