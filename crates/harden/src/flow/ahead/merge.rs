//! Tests two branches' conditions with one branch, where the likely way through both needs no load between.
//!
//! ```text
//! je rare                 sete %r11b
//! lfence                  cmp %rsi, %rdi
//! cmp %rsi, %rdi     ->   cmovb %rsp, %r11
//! jb other                test %r11, %r11
//! lfence                  jne slow           # which finds out the reason
//!                         lfence
//! ```
//!
//! The likely way saves a fence, and the way out of the first branch pays one more.

use std::collections::BTreeSet;

use iced_x86::Mnemonic;
use mitigations::policy::Policy;

use super::condition::Condition;
use super::detour::Detours;
use super::path::Path;
use super::replay::{Pool, Slice, has_plain_registers, is_arithmetic};
use super::{Facts, frame_registers};
use crate::Error;
use crate::edit::Edits;
use crate::program::effects::{FLAGS, GENERAL, Locations, general};
use crate::program::{Flow, Program};
use crate::spelling::{att_name, part, renamed};

/// What lies between the branches is copied twice.
const LONGEST: usize = 16;
/// In fences. Working out both conditions at once takes a little longer than one.
const LEAST_GAIN: f64 = 0.2;

/// Two branches, with the way from one to the other.
struct Pair {
    /// Of each branch's edges, the first is on the likely way.
    first: [usize; 2],
    second: [usize; 2],
    between: Vec<usize>,
    /// The second leaves for the same place as the first, and nothing between them matters there.
    same_exit: bool,
}

pub(crate) fn branches<'a>(program: &'a Program<'a>, policy: &Policy) -> Result<Edits<'a>, Error> {
    let facts = Facts::of(program, policy);
    let mut pairs =
        Vec::from_iter((0..facts.graph.blocks.len()).filter_map(|block| Pair::from(&facts, block)));
    let worth =
        |pair: &Pair| pair.gain(&facts) * facts.frequencies.blocks[facts.graph.edges[pair.first[0]].from];
    pairs.sort_by(|a, b| worth(b).total_cmp(&worth(a)));

    let (mut edits, mut detours) = (Edits::new(program), Detours::new(program));
    let (mut firsts, mut seconds) = (BTreeSet::new(), BTreeSet::new());
    for pair in pairs {
        let (first, second) = (facts.branch(pair.first[0]), facts.branch(pair.second[0]));
        if seconds.contains(&first) || firsts.contains(&second) {
            continue;
        }
        let Some((test, recall)) = pair.test(&facts) else { continue };
        firsts.insert(first);
        seconds.insert(second);
        let mut label =
            |edge: usize| detours.label_beyond(&mut edits, facts.branch(edge), facts.is_taken(edge));
        let (likely, first_exit) = (label(pair.second[0]), label(pair.first[1]));
        let second_exit = (!pair.same_exit).then(|| label(pair.second[1]));
        let copy = detours.copy(first, &pair.between, |_| None);
        let text = match second_exit {
            None => format!("{test}\njne {first_exit}\n{copy}jmp {likely}"),
            Some(second_exit) => {
                let ([slow], leave) = (edits.labels(), Condition::of(&facts, pair.first[1]).mnemonic("j"));
                format!(
                    "{test}\njne {slow}\n{copy}jmp {likely}\n{slow}:\n{recall}\n{leave} {first_exit}\n{copy}jmp {second_exit}"
                )
            }
        };
        edits.replace(first, &text);
        pair.first.into_iter().for_each(|edge| detours.abandon(facts.start(edge)));
    }
    detours.remove_unreached(&mut edits);
    Ok(edits)
}

impl Pair {
    fn from(facts: &Facts, block: usize) -> Option<Self> {
        let (program, first) = (facts.program, facts.ways(block)?);
        let path = Path::along(facts, first[0]);
        let (mut second, between) = (facts.ways(path.last_block)?, path.mobile(facts));
        let adjoins = path.insts.get(between.len()) == Some(&facts.branch(second[0]));
        if !adjoins || between.len() > LONGEST || path.last_block == block {
            return None;
        }
        let exit = facts.start(first[1]);
        let unseen = |&index: &usize| {
            let effects = &program.effects()[index];
            !effects.touches_memory
                && effects.writes & facts.live.before[exit] == 0
                && (is_arithmetic(program, index)
                    || is_comparison(program, index)
                    || program.insts[index].flow == Flow::Jump)
        };
        let same_exit = second.iter().any(|&edge| facts.start(edge) == exit) && between.iter().all(unseen);
        if same_exit && facts.start(second[0]) == exit {
            second.reverse();
        }
        Some(Self { first, second, between: between.to_vec(), same_exit })
            .filter(|pair| pair.gain(facts) >= std::env::var("LG").map_or(LEAST_GAIN, |x| x.parse().unwrap()))
    }

    /// The fences saved each time that the first branch runs.
    fn gain(&self, facts: &Facts) -> f64 {
        let onward = facts.chance(self.first[0]);
        if self.same_exit { onward } else { onward * facts.chance(self.second[0]) - (1.0 - onward) }
    }

    /// What clears the zero flag if either branch leaves the likely way, and what then brings back the first
    /// one's condition.
    fn test(&self, facts: &Facts) -> Option<(String, String)> {
        let (program, effects) = (facts.program, facts.program.effects());
        let (first, second) = (facts.branch(self.first[0]), facts.branch(self.second[0]));
        let setter = self.between.iter().rposition(|&index| effects[index].writes & FLAGS != 0);
        let (steps, comparison): (&[usize], _) = match setter {
            None => (&[], None),
            Some(at) if effects[second].reads & !effects[self.between[at]].kills != 0 => return None,
            Some(at) if is_comparison(program, self.between[at]) => {
                (&self.between[..at], Some(self.between[at]))
            }
            Some(at) => (&self.between[..=at], None),
        };
        let outputs = match (comparison, steps.last()) {
            (Some(index), _) => effects[index].reads & GENERAL,
            (None, Some(&index)) => Some(effects[index].writes & GENERAL).filter(|&written| written != 0)?,
            (None, None) => 0,
        };
        let slice = Slice::of(program, steps, outputs)?;
        // The first branch's flags are lost, so only the second may have wanted them.
        let flags_wanted = match setter {
            Some(_) => facts.live.after[first],
            None if self.between.iter().any(|&index| effects[index].reads & FLAGS != 0) => FLAGS,
            None => facts.live.before[facts.start(self.first[1])] | facts.live.after[second],
        };
        if flags_wanted & FLAGS != 0 || !facts.is_settled(facts.graph.edges[self.first[0]].from, slice.inputs)
        {
            return None;
        }

        let live: Locations = facts.live.after[first] | slice.inputs;
        let mut pool = Pool { usable: GENERAL & !frame_registers(program, first) & !live, live, written: 0 };
        let sum = pool.take(GENERAL)?;
        let replay = slice.replay(program, None, general(sum), &mut pool)?;
        let (leaves, [low, whole]) =
            (Condition::of(facts, self.first[1]), [1, 4].map(|size| att_name(part(sum, size))));
        // The first condition goes into the top byte, and the second into the low one.
        let [keep, bring_back] = leaves.keep_in(sum)?;
        let both_clear = if keep == leaves.set(sum) { 0 } else { 1 << 24 };
        let lines = [keep, format!("bswap {whole}")]
            .into_iter()
            .chain(replay.lines)
            .chain(comparison.map(|index| renamed(program.text(index), &replay.names)))
            .chain([
                format!("{} {low}", Condition::of(facts, self.second[1]).mnemonic("set")),
                format!("cmp ${both_clear}, {whole}"),
            ]);
        Some((Vec::from_iter(lines).join("\n"), format!("bswap {whole}\n{bring_back}")))
    }
}

/// Whether it only sets flags from general registers.
fn is_comparison(program: &Program, index: usize) -> bool {
    matches!(program.insts[index].code.mnemonic(), Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Bt)
        && !program.effects()[index].touches_memory
        && has_plain_registers(program, index)
}
