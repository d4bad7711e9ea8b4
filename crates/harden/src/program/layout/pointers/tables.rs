//! Finds the table or the variable that a load reads, and what its entries are.

use std::collections::BTreeSet;

use super::linear::Linear;
use super::tracer::Tracer;
use crate::program::effects::{NONE, RSP, locations, registers};
use crate::program::layout::copies::Home;
use crate::program::{InstId, past_prefixes};
use crate::text::{Emission, Source, StatementId, Token, tokens};

/// How many instructions back a table's label is searched for.
const MOST_STEPS: usize = 3;
const HERE: Token = Token::Name(".");

pub(super) struct Tables<'a, 'b>(pub &'b mut Tracer<'a>);

impl<'a> Tables<'a, '_> {
    /// The values that the instruction at `index` may load. Data that names no label may be filled at run time.
    pub fn entries_read_by(&mut self, index: InstId) -> BTreeSet<Linear<'a>> {
        let (source, mut entries) = (self.0.survey.program.source, BTreeSet::new());
        for label in self.behind(index) {
            for statement in data_at(source, label) {
                let meaning = |token| {
                    if token == HERE {
                        Some(self.0.term_of_label(label))
                    } else {
                        self.0.term(statement, token)
                    }
                };
                let all = Vec::from_iter(tokens(source.words(statement).1));
                entries.extend(
                    all.split(|token| *token == Token::Other(b','))
                        .map(|entry| Linear::parse(entry, meaning)),
                );
            }
        }
        if entries.iter().all(|entry| entry.terms().next().is_none()) {
            BTreeSet::from([Linear::unknown([])])
        } else {
            entries
        }
    }

    /// The tables in which the instruction at `index` computes an address, if their entries each count from their own address.
    pub fn self_relative(&mut self, index: InstId) -> Vec<Linear<'a>> {
        let source = self.0.survey.program.source;
        if self.0.loads_data(index) {
            return Vec::new();
        }
        let counts_from_itself = |&label: &StatementId| {
            data_at(source, label)
                .next()
                .is_some_and(|first| tokens(source.words(first).1).any(|token| token == HERE))
        };
        self.behind(index)
            .into_iter()
            .filter(counts_from_itself)
            .map(|label| Linear::term(self.0.term_of_label(label)))
            .collect()
    }

    /// The labels of the tables that the address at `index` may lie in. They are the nearest that its computation names, since
    /// any further back belong to the index.
    fn behind(&mut self, index: InstId) -> Vec<StatementId> {
        let (program, references) = (self.0.survey.program, self.0.survey.references);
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
                    earlier.extend(self.0.origins(at, Home::Register(register)).makers);
                }
            }
            earlier.retain(|&at| !self.0.loads_data(at));
            steps = earlier;
        }
        steps.iter().filter_map(label).collect()
    }
}

/// The statements of data that follow `label`, up to anything else.
fn data_at<'a>(source: &'a Source, label: StatementId) -> impl Iterator<Item = StatementId> + 'a {
    let statements = source.onwards(label).skip_while(|&at| source.emission(at).is_none());
    statements.take_while(|&at| source.emission(at) == Some(Emission::Data))
}
