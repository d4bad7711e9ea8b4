//! Decides whether the computation of a branch's target stays right when hardening makes code longer.
//!
//! It does if it only adds one distance between labels to an address, because the assembler works that distance out again.
//! The distance may be written in an instruction, or be read from a table that holds nothing else. Any other computation
//! with the address of hand-written code is taken to rely on the layout of that code.

use foldhash::{HashMap, HashMapExt};
use iced_x86::{ConditionCode, Mnemonic, Register};

use super::tracer::Tracer;
use crate::program::effects::{NONE, RSP, locations, registers};
use crate::program::layout::addresses::goes_through_got;
use crate::program::layout::copies::Home;
use crate::program::layout::{Survey, is_by_hand};
use crate::program::{InstId, past_prefixes};
use crate::text::{Emission, Source, StatementId, Token, tokens};

/// How many instructions deep a computation is followed. A deeper one counts as unknown.
const DEEPEST: usize = 32;

/// How many distances between labels a value holds, or `None` if it also holds something that is neither a distance nor an
/// address.
type Distances = Option<u32>;

struct Formula<'a, 'b> {
    tracer: &'b mut Tracer<'a>,
    /// The result of each instruction that was visited. It is `None` during the visit, since a value that is computed from
    /// itself is a sum in a loop.
    results: HashMap<InstId, Distances>,
    /// The hand-written instructions that the computation names, directly or through a table.
    bases: Vec<InstId>,
    /// Whether any step does more than load, copy or extend a value.
    computes: bool,
}

/// The hand-written instructions from which the result of `maker` is computed in a way that hardening would break.
pub(super) fn bases_relied_on(tracer: &mut Tracer, maker: InstId) -> Vec<InstId> {
    let survey = tracer.survey;
    // Compilers' own hardening combines targets with a state, and changes none.
    if survey.regions.is_empty() || !(tracer.assignment(maker).adds || is_by_hand(survey.program, maker)) {
        return Vec::new();
    }
    let mut formula = Formula { tracer, results: HashMap::new(), bases: Vec::new(), computes: false };
    let is_safe = matches!(formula.result(maker, 0), Some(0 | 1));
    if is_safe || !formula.computes { Vec::new() } else { formula.bases }
}

impl Formula<'_, '_> {
    fn result(&mut self, index: InstId, depth: usize) -> Distances {
        if let Some(&known) = self.results.get(&index) {
            return known;
        }
        self.results.insert(index, None);
        let bases_before = self.bases.len();
        let mut result = if depth < DEEPEST { self.evaluate(index, depth) } else { None };
        if result.is_none() && self.bases.len() == bases_before && self.finds_self_relative_entry(index) {
            result = Some(0);
        }
        self.results.insert(index, result);
        result
    }

    fn evaluate(&mut self, index: InstId, depth: usize) -> Distances {
        use Mnemonic::{Add, Cdqe, Lea, Mov, Movq, Movsx, Movsxd, Movzx, Push, Sub};
        let program = self.tracer.survey.program;
        let (code, effects) = (&program.insts[index].code, &program.effects()[index]);
        let (target, source) = (code.op0_register(), code.op1_register());
        let is_partial = target.is_gpr8() || target.is_gpr16();
        let is_copy =
            matches!(code.mnemonic(), Mov | Movq | Movsx | Movsxd | Movzx | Cdqe | Push) && !is_partial;
        let is_load = effects.loads && !goes_through_got(program.text(index));

        // The registers of a load's address only choose the entry, and are no part of the result.
        let kept = if is_partial || is_load && !is_copy { locations(target) } else { NONE };
        let operands = kept | if is_load { locations(source) } else { effects.reads };
        let mut homes = Vec::from_iter(registers(operands & !RSP).map(Home::Register));
        let slot =
            self.tracer.assignment(index).sources.into_iter().find(|home| matches!(home, Home::Stack(..)));
        homes.extend(slot);
        let finds_symbol = homes.len() == 2 && homes.iter().any(|&home| self.is_offset_from_got(index, home));
        let mut parts = Vec::from_iter(homes.into_iter().map(|home| self.value(index, home, depth)));
        parts.extend((is_load && slot.is_none()).then(|| self.loaded(index)));
        parts.push(self.constant(index, is_load));

        if is_copy || code.condition_code() != ConditionCode::None && code.op_count() == 2 {
            return most(parts);
        }
        self.computes |= parts.len() > 1;
        let is_scaled = code.mnemonic() == Lea
            && code.memory_index() != Register::None
            && (code.memory_index_scale() > 1 || code.memory_base() == code.memory_index());
        let is_doubled = target.is_gpr() && target == source;
        let is_sum = matches!(code.mnemonic(), Add | Sub | Lea) && !is_scaled && !is_doubled;
        if finds_symbol { Some(0) } else { parts.into_iter().sum() }.filter(|_| is_sum)
    }

    /// Whether the instruction at `index` computes an address in a table whose entries each count from their own address.
    fn finds_self_relative_entry(&mut self, index: InstId) -> bool {
        let source = self.tracer.survey.program.source;
        let counts_from_itself = |label| {
            entries_of(source, label)
                .next()
                .is_some_and(|entry| tokens(source.words(entry).1).any(|token| token == Token::Name(".")))
        };
        !self.tracer.survey.program.effects()[index].loads
            && self.tables(index).into_iter().any(counts_from_itself)
    }

    /// Whether `home` holds a symbol's distance from the global offset table. The large code model adds that table's address to
    /// it, from wherever it has kept that.
    fn is_offset_from_got(&mut self, index: InstId, home: Home) -> bool {
        let (program, origins) = (self.tracer.survey.program, self.tracer.origins(index, home));
        let is_offset =
            |&maker: &InstId| program.is_compiled(maker) && program.text(maker).contains("@GOTOFF");
        !origins.makers.is_empty() && origins.makers.iter().all(is_offset)
    }

    /// The value that is in `home` before the instruction at `index`, on any path.
    fn value(&mut self, index: InstId, home: Home, depth: usize) -> Distances {
        let origins = self.tracer.origins(index, home);
        most(origins.makers.into_iter().map(|maker| self.result(maker, depth + 1)).collect())
            .filter(|_| !origins.is_unknown)
    }

    /// The immediate of an instruction, or the displacement of a `lea`.
    fn constant(&mut self, index: InstId, is_load: bool) -> Distances {
        let survey = self.tracer.survey;
        let (program, inst) = (survey.program, &survey.program.insts[index]);
        let immediate = inst.code.try_immediate(1).ok();
        if is_load && immediate.is_none() {
            return Some(0);
        }
        let named = Vec::from_iter(survey.references.named_by(inst.last()));
        self.bases.extend(named.iter().filter_map(|&address| survey.by_hand_at(address)));
        if survey.references.subtracts_a_label(inst.last()) {
            // The distance to a table only finds that table.
            let leads_to_code = named.len() > 1 && program.inst_at(named[0]).is_some();
            return (!program.text(index).contains('*')).then_some(u32::from(leads_to_code));
        }
        let number = immediate.unwrap_or(inst.code.memory_displacement64());
        (inst.relocated || inst.code.is_ip_rel_memory_operand() || number == 0).then_some(0)
    }

    /// What the instruction at `index` loads, from a variable or from a table.
    fn loaded(&mut self, index: InstId) -> Distances {
        let tables = self.tables(index);
        let entries = Vec::from_iter(tables.into_iter().map(|label| self.entries(label)));
        Some(entries).filter(|entries| !entries.is_empty()).and_then(most)
    }

    /// The labels of the tables that the memory operand of the instruction at `index` may lie in. They are the nearest that
    /// the computation of its address names, since any further back belong to the index.
    fn tables(&mut self, index: InstId) -> Vec<StatementId> {
        const MOST_STEPS: usize = 3;
        let Survey { program, references, .. } = self.tracer.survey;
        let label = |&at: &InstId| {
            tokens(past_prefixes(program.text(at)).1)
                .find_map(|token| references.label(program.insts[at].last(), token))
        };
        let mut steps = vec![index];
        for _ in 0..MOST_STEPS {
            if steps.iter().any(|at| label(at).is_some()) {
                break;
            }
            let mut earlier = Vec::new();
            for at in steps {
                let (code, effects) = (&program.insts[at].code, &program.effects()[at]);
                let scaled =
                    if code.memory_index_scale() > 1 { locations(code.memory_index()) } else { NONE };
                let parts = if effects.loads { effects.addresses } else { effects.reads };
                for register in registers(parts & !(scaled | RSP)) {
                    earlier.extend(self.tracer.origins(at, Home::Register(register)).makers);
                }
            }
            earlier.retain(|&at| !program.effects()[at].loads || goes_through_got(program.text(at)));
            steps = earlier;
        }
        steps.iter().filter_map(label).collect()
    }

    /// What the entries of the table at `label` hold. A table of nothing but zeros is filled at run time.
    fn entries(&mut self, label: StatementId) -> Distances {
        let survey = self.tracer.survey;
        let source = survey.program.source;

        let mut entries = Vec::new();
        for statement in entries_of(source, label) {
            self.bases.extend(
                survey.references.named_by(statement).filter_map(|address| survey.by_hand_at(address)),
            );
            let all = Vec::from_iter(
                tokens(source.words(statement).1).filter(|token| !matches!(token, Token::Other(b'(' | b')'))),
            );
            let is_place = |&token: &Token| {
                survey.references.label(statement, token).is_some()
                    || survey.references.resolve(statement, token).is_some()
            };
            for expression in all.split(|token| *token == Token::Other(b',')) {
                match expression {
                    [Token::Number(0)] => {}
                    [Token::Name(_) | Token::Numbered(..), Token::Other(b'-'), Token::Name("."), ..] => {
                        entries.push(Some(1))
                    }
                    [Token::Name(_) | Token::Numbered(..), Token::Other(b'-'), from] if is_place(from) => {
                        entries.push(Some(1))
                    }
                    [address] if is_place(address) => entries.push(Some(0)),
                    _ => entries.push(None),
                }
            }
        }
        Some(entries).filter(|entries| !entries.is_empty()).and_then(most)
    }
}

/// The statements of data that follow `label`, up to anything else.
fn entries_of<'a>(source: &'a Source, label: StatementId) -> impl Iterator<Item = StatementId> + 'a {
    let statements = source.onwards(label).skip_while(|&at| source.emission(at).is_none());
    statements.take_while(|&at| source.emission(at) == Some(Emission::Data))
}

/// The most distances that any of several alternatives holds.
fn most(alternatives: Vec<Distances>) -> Distances {
    alternatives.into_iter().try_fold(0, |most, one| Some(most.max(one?)))
}
