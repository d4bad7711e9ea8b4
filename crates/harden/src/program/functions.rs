//! Groups instructions into functions.

use std::collections::{HashMap, HashSet};

use mitigations::compiler::Family;
use object::SymbolKind;
use typed_index_collections::{TiVec, ti_vec};

use super::read::link::inst_at;
use super::read::probe::Probe;
use super::{FunctionId, Inst, InstId, OWN_SYMBOL, PerInst};

use crate::text::{Kind, Source, StatementId};

/// A list with one value for each function.
pub(crate) type PerFunction<T> = TiVec<FunctionId, T>;

/// The code from one function symbol to the next, together with parts that the compiler has split off, such as
/// `f.cold`.
#[derive(Debug, Default)]
pub(crate) struct Function {
    /// One of its symbols, unless it has none.
    pub name: Option<String>,
    /// The largest size in bytes that `.size` gives any of its symbols.
    pub size: u64,
    /// Whether a compiler wrote it, so that it follows a known calling convention.
    pub compiled: bool,
    pub exempt: bool,
    /// Whether it is one of the hardener's own thunks.
    pub own: bool,
    /// The instructions inside it whose address is taken, so that an indirect jump may reach them.
    pub taken: Vec<InstId>,
}

/// The function that `name` was split off from, such as `f` for `f.cold`.
fn parent(name: &str) -> Option<&str> {
    [".cold", ".__part.", ".eh"]
        .iter()
        .find_map(|mark| {
            name.rsplit_once(mark)
                .filter(|(_, rest)| rest.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit()))
        })
        .map(|(parent, _)| parent)
}

/// The first statement of the first function that Clang compiled. Anything before that is file-scope inline assembly,
/// which Clang does not mark. `starts` has the first statement of each function.
fn first_by_clang(source: &Source, starts: impl Iterator<Item = StatementId>) -> Option<StatementId> {
    let end = source.statements.keys().find(|&statement| source.words(statement).0.starts_with(".Lfunc_end"));
    end.map(|end| starts.filter(|&start| start < end).max().unwrap_or(StatementId::FIRST))
}

pub(super) fn assign(
    source: &Source,
    probe: &Probe,
    insts: &mut PerInst<Inst>,
    is_exempt: &dyn Fn(&str) -> bool,
) -> PerFunction<Function> {
    let labels =
        source.statements.keys().filter(|&statement| source.statements[statement].kind == Kind::Label);
    let inline: HashSet<&str> =
        labels.filter(|&label| source.contexts[label].inline).map(|label| source.words(label).0).collect();

    let mut starts: Vec<(InstId, &str, bool)> = Vec::new();
    for (name, symbol) in
        probe.symbols.iter().filter(|(_, symbol)| symbol.kind == SymbolKind::Text || symbol.global)
    {
        let near = starts.last().map_or(InstId::FIRST, |start| start.0);
        starts.extend(
            inst_at(source, probe, insts, symbol.at, near).map(|index| (index, name.as_str(), symbol.global)),
        );
    }
    starts.sort_unstable();

    // The first function is a placeholder for code that no symbol names.
    let mut functions: PerFunction<_> = ti_vec![Function::default()];
    let (mut by_name, mut at): (_, PerInst<_>) = (HashMap::new(), ti_vec![None; insts.len()]);
    let (parts, whole): (Vec<_>, Vec<_>) = starts
        .chunk_by(|a, b| a.0 == b.0)
        .partition(|names| names.iter().all(|(_, name, global)| !global && parent(name).is_some()));
    let first_compiled = match source.compiler() {
        Some(Family::Clang) => first_by_clang(source, whole.iter().map(|names| insts[names[0].0].first())),
        Some(_) => Some(StatementId::FIRST),
        None => None,
    };
    for names in whole.into_iter().chain(parts) {
        let (index, name, _) = names[0];
        let of = parent(name).filter(|_| names.len() == 1).and_then(|parent| by_name.get(parent).copied());
        if let Some(function) = of {
            at[index] = Some(function);
            continue;
        }
        let any = |test: &dyn Fn(&str) -> bool| names.iter().any(|(_, name, _)| test(name));
        at[index] = Some(functions.next_key());
        by_name.extend(names.iter().map(|(_, name, _)| (*name, functions.next_key())));
        functions.push(Function {
            name: names
                .iter()
                .max_by_key(|(_, name, global)| (*global, !name.starts_with(".L")))
                .map(|found| found.1.to_owned()),
            size: names.iter().map(|(_, name, _)| probe.symbols[*name].size).max().unwrap_or(0),
            compiled: first_compiled.is_some_and(|first| insts[index].first() >= first)
                && !any(&|name| {
                    inline.contains(name) || name.contains("__regcall") || name.starts_with(OWN_SYMBOL)
                }),
            exempt: any(is_exempt),
            own: any(&|name| name.starts_with(OWN_SYMBOL)),
            taken: Vec::new(),
        });
        let inst = &mut insts[index];
        inst.entry = true;
        inst.global = names.iter().any(|&(_, _, global)| global);
    }

    let (mut function, mut section) = (FunctionId::unnamed(), None);
    for (index, inst) in insts.iter_mut_enumerated() {
        function = at[index].unwrap_or(if Some(inst.section()) == section {
            function
        } else {
            FunctionId::unnamed()
        });
        section = Some(inst.section());
        inst.set_function(function);
        // If a tool's table holds a function's address, the function is assumed to be called through that table.
        if inst.entry {
            (inst.taken, inst.recorded) = (inst.taken || inst.recorded, false);
        }
        // Hand-written code often gives a function no `.type`, and shows that it is one only by its own unwind entry.
        inst.entry |= inst.taken && !functions[function].compiled && source.starts_unwind_entry(inst.first());
        if inst.taken && !inst.entry {
            functions[function].taken.push(index);
        }
    }
    functions
}
