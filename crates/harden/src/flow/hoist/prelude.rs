//! Writes what goes ahead of a branch: the addresses, the choice between each and the stack, and the loads.

use iced_x86::{Mnemonic, Register};

use super::lead::memory_operand;
use super::trace::{Load, Trace};
use super::{Facts, frame_registers};
use crate::edit::Edits;
use crate::program::effects::{FLAGS, GENERAL, Locations, RSP, general, lowest_register, registers};
use crate::program::{BORROWABLE, Program, RED_ZONE};
use crate::spelling::{att_name, mnemonic, operands, part, renamed};

/// The bytes past the red zone for borrowed registers.
const ROOM: i32 = 32;

pub(super) struct Prelude {
    pub text: String,
    /// For each trace, the register that holds each of its loads.
    pub holders: Vec<Vec<Register>>,
}

/// The registers at one branch.
struct Pool {
    /// Those that may be written at all.
    usable: Locations,
    /// Those that some way out of the branch needs.
    live: Locations,
    /// The live ones that have been written, and so must be saved.
    borrowed: Locations,
}

impl Pool {
    /// Takes one of `among`, a dead one if possible.
    fn take(&mut self, among: Locations) -> Option<Register> {
        let among = among & self.usable;
        let choices = [!self.live, self.borrowed, GENERAL];
        let register = choices.into_iter().find_map(|choice| lowest_register(among & choice))?;
        self.borrowed |= general(register) & self.live;
        Some(register)
    }
}

impl Prelude {
    /// `None` if there are too few registers, or the flags would be lost.
    pub fn write(facts: &Facts, edits: &Edits, block: usize, traces: &[Trace]) -> Option<Self> {
        let (program, graph) = (facts.program, &facts.graph);
        let branch = graph.blocks[block].last();
        let loads: Vec<(&Trace, &Load)> =
            traces.iter().flat_map(|trace| trace.loads.iter().map(move |load| (trace, load))).collect();
        let spoils_flags = loads
            .iter()
            .flat_map(|(_, load)| &load.slice)
            .any(|&index| program.effects()[index].writes & FLAGS != 0);
        let comparison = if spoils_flags {
            Some(repeatable_comparison(program, graph.blocks[block].insts.start, branch)?)
        } else {
            None
        };
        let needed = |&edge: &usize| match traces.iter().find(|trace| trace.edge == edge) {
            Some(trace) => trace.live,
            None => facts.live.before[graph.blocks[graph.edges[edge].to].insts.start],
        };
        let mut pool = Pool {
            usable: GENERAL
                & !frame_registers(program, branch)
                & !comparison.map_or(0, |index| program.effects()[index].reads),
            live: graph.blocks[block].outgoing.iter().map(needed).fold(0, |all, live| all | live),
            borrowed: 0,
        };

        let mut addresses = Vec::new();
        for (position, &(trace, load)) in loads.iter().enumerate() {
            let awaited = loads[position + 1..].iter().fold(0, |inputs, (_, later)| inputs | later.inputs);
            let holder = pool.take(!(awaited | trace.live | trace.written_before(program, load)))?;
            let (lines, operand) = address(program, load, holder, awaited, &mut pool)?;
            pool.usable &= !general(holder);
            addresses.push((lines, operand, holder));
        }

        let slots = Vec::from_iter(registers(pool.borrowed).zip((0..).step_by(8)));
        let below = if slots.is_empty() { 0 } else { RED_ZONE + ROOM };
        if slots.last().is_some_and(|&(_, slot)| slot >= ROOM) {
            return None;
        }
        let step = |bytes: i32| {
            (bytes != 0).then(|| format!("lea {}(%rsp), %rsp{}", -bytes, edits.unwind(branch, bytes)))
        };
        let mut text = Vec::from_iter(step(below));
        text.extend(
            slots.iter().map(|&(register, slot)| format!("mov {}, {slot}(%rsp)", att_name(register))),
        );
        for (lines, operand, holder) in &addresses {
            let offset = if operand.contains("%rsp") && below != 0 {
                format!("{below}{}", if operand.starts_with('(') { "" } else { "+" })
            } else {
                String::new()
            };
            text.extend(
                lines.iter().cloned().chain([format!("lea {offset}{operand}, {}", att_name(*holder))]),
            );
        }
        text.extend(comparison.map(|index| program.source.text_of(program.insts[index].last).to_owned()));
        let mut restores =
            Vec::from_iter(slots.iter().map(|&(register, slot)| (register, slot, "mov".to_owned())));
        for (&(trace, load), &(_, _, holder)) in loads.iter().zip(&addresses) {
            let (otherwise, name) = (move_unless(program, branch, trace.taken), att_name(holder));
            let (kind, size) = match program.insts[load.index].code.memory_size().size() {
                1 => ("movzbl", 4),
                2 => ("movzwl", 4),
                size => ("mov", size),
            };
            text.push(format!("{otherwise} %rsp, {name}\n{kind} ({name}), {}", att_name(part(holder, size))));
            restores
                .iter_mut()
                .filter(|restore| restore.0 == holder)
                .for_each(|restore| restore.2.clone_from(&otherwise));
        }
        text.extend(
            restores
                .iter()
                .map(|(register, slot, how)| format!("{how} {slot}(%rsp), {}", att_name(*register))),
        );
        text.extend(step(-below));

        let mut holders = addresses.into_iter().map(|(.., holder)| holder);
        let holders = traces.iter().map(|trace| holders.by_ref().take(trace.loads.len()).collect()).collect();
        Some(Self { text: text.join("\n"), holders })
    }
}

/// The instructions that form a load's address anew in other registers, and its operand in terms of those.
/// The registers in `awaited` stay as they are.
fn address(
    program: &Program,
    load: &Load,
    holder: Register,
    awaited: Locations,
    pool: &mut Pool,
) -> Option<(Vec<String>, String)> {
    let effects = program.effects();
    let (mut lines, mut names) = (Vec::new(), Vec::<(Register, Register)>::new());
    for (position, &index) in load.slice.iter().enumerate() {
        let needed_later =
            load.slice[position + 1..].iter().rfold(effects[load.index].addresses, |needed, &later| {
                needed & !effects[later].kills | effects[later].reads
            });
        let result = lowest_register(effects[index].writes)?;
        let place = |register| names.iter().find(|pair| pair.0 == register).map_or(register, |pair| pair.1);
        let places =
            |set: Locations| registers(set).fold(0, |held, register| held | general(place(register)));
        let text = if program.insts[index].is(Mnemonic::Cdqe) {
            "movslq %eax, %rax"
        } else {
            program.source.text_of(program.insts[index].last)
        };
        let last = operands(text).pop()?;
        let sources = renamed(&text[..last.start], &names);
        // Most instructions work on their result's old value, so that is copied first, and must spoil no source.
        let updates = !overwrites(program, index);
        let own = places(general(result));
        let held = awaited
            | places(needed_later & !general(result))
            | if updates { places(effects[index].reads) & !own } else { 0 };
        let target =
            if held & general(holder) == 0 { holder } else { pool.take(!held & (BORROWABLE | !pool.live))? };
        if updates && target != place(result) {
            lines.push(format!("mov {}, {}", att_name(place(result)), att_name(target)));
        }
        names.retain(|pair| pair.0 != result);
        names.push((result, target));
        lines.push(sources + &renamed(&text[last], &names));
    }
    let text = program.source.text_of(program.insts[load.index].last);
    Some((lines, renamed(&text[memory_operand(text)?], &names)))
}

/// Whether an instruction's result owes nothing to what its register held.
fn overwrites(program: &Program, index: usize) -> bool {
    use Mnemonic::{Cdqe, Imul, Lea, Mov, Movsx, Movsxd, Movzx};
    let code = &program.insts[index].code;
    let has_source = matches!(code.mnemonic(), Cdqe | Lea | Mov | Movsx | Movsxd | Movzx)
        || code.mnemonic() == Imul && code.op_count() == 3;
    has_source && program.effects()[index].kills & GENERAL != 0
}

/// The instruction that sets a branch's flags, if it would set them just the same directly before it.
fn repeatable_comparison(program: &Program, start: usize, branch: usize) -> Option<usize> {
    let effects = program.effects();
    let setter = (start..branch).rfind(|&index| effects[index].writes & FLAGS != 0)?;
    let compares = program.insts[setter].is(Mnemonic::Cmp) || program.insts[setter].is(Mnemonic::Test);
    let undisturbed = (setter..branch)
        .all(|index| program.is_compiled(index) && effects[index].writes & effects[setter].reads == 0);
    (compares && undisturbed && !effects[setter].touches_memory && effects[setter].reads & RSP == 0)
        .then_some(setter)
}

/// The conditional move that happens unless a branch goes the way given.
fn move_unless(program: &Program, branch: usize, taken: bool) -> String {
    let mut condition = program.insts[branch].code;
    if taken {
        condition.negate_condition_code();
    }
    mnemonic(&condition).replacen('j', "cmov", 1)
}
