//! Turns a jump through a table of addresses into a jump into a table of jump instructions.
//!
//! Reading an entry of an ordinary jump table is a load, whose result needs a fence before it is jumped to. This pass
//! lays out one jump for each case in slots of equal size, so the target is found by arithmetic alone. A conditional
//! move keeps the target among the slots, which also replaces the bounds check and its fence.
//!
//! ```text
//! cmp $9, %eax                    cmp $9, %eax
//! ja default                      lea slots(%rip), %rcx
//! lfence                          lea (%rax,%rax), %rax
//! mov table(,%rax,8), %rax   ->   lea 16(%rcx,%rax,8), %rax
//! lfence                          cmova %rcx, %rax
//! jmp *%rax                       jmp *%rax
//!                                 slots: jmp default; jmp first; jmp second; ...
//! ```
//!
//! A table of absolute addresses is kept, because the program itself may read it. A table of relative offsets is
//! private to the compiler, so it is deleted and the slots take its name. Either all of a function's relative tables
//! are converted or none is, since an unconverted jump might read a deleted table.

mod bases;
mod check;
mod plan;
mod site;
mod table;

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};

use mitigations::policy::{Part, Policy};

use crate::Error;
use crate::cfg::graph::Graph;
use crate::cfg::mobility::left_alone;
use crate::edit::Edits;
use crate::program::{Flow, InstId, Program, SLOT_FILL, SLOT_SIZE, SlotShape, jump_label};
use crate::text::spelling::att_name;
use plan::{Plan, Planner, Restore, Slots};
use site::Site;
use table::Table;

pub(crate) fn without_loads<'a>(program: &'a Program<'a>, policy: &Policy) -> Result<Edits<'a>, Error> {
    let (mut edits, kept) = (Edits::new(program), LazyCell::new(|| left_alone(program)));
    let jumps = program
        .open()
        .filter(|(_, inst)| inst.flow == Flow::IndirectJump && !kept.contains(&inst.function()));
    let jumps = Vec::from_iter(jumps.map(|(index, _)| index));
    let sites = Vec::from_iter(jumps.iter().filter_map(|&jump| Site::at(program, jump)));
    if sites.is_empty() {
        return Ok(edits);
    }
    let (graph, tables) = (Graph::of(program), table::all(program));
    let numbers = bases::tables_of(program, &graph, &tables, &sites);
    let mut planner = Planner::new(program, policy, &graph, &tables, &numbers);
    let plans =
        Vec::from_iter(sites.iter().zip(&numbers).filter_map(|(site, &number)| planner.plan(site, number?)));

    let is_planned = |jump: InstId| plans.binary_search_by_key(&jump, |plan| plan.site.jump).is_ok();
    let may_read_a_table = |&&jump: &&InstId| {
        !is_planned(jump) && !program.source.remark(program.insts[jump].last()).ends_with("TAILCALL")
    };
    let partial = BTreeSet::from_iter(
        jumps.iter().filter(may_read_a_table).map(|&jump| program.insts[jump].function()),
    );
    let mut labels = HashMap::new();
    for plan in &plans {
        let table = &tables[plan.table];
        // The labels in a table that is kept would look like targets of the other jumps, and each would need a check.
        let is_all_or_none = table.relative || policy.has(Part::Mask) && table.name.starts_with(".LJTI");
        if !(is_all_or_none && partial.contains(&table.function)) {
            write(&mut edits, plan, table, policy, &mut labels);
        }
    }
    Ok(edits)
}

/// The instructions that the entries of any jump table lead to.
pub(super) fn targets(program: &Program) -> BTreeSet<InstId> {
    table::all(program).iter().flat_map(Table::targets).collect()
}

/// The size of a plan's slots. Under `mask` each slot gets a check of its own address, and may have to move the state.
fn slot_size(plan: &Plan, policy: &Policy) -> u64 {
    match plan.restore {
        _ if !policy.has(Part::Mask) => SLOT_SIZE,
        Restore::Nothing => 32,
        _ => 64,
    }
}

/// Makes the edits for one jump. `labels` holds the fresh label that names each set of slots written so far.
fn write(
    edits: &mut Edits,
    plan: &Plan,
    table: &Table,
    policy: &Policy,
    labels: &mut HashMap<Slots, String>,
) {
    let Plan { site, check, .. } = plan;
    let size = slot_size(plan, policy);
    let (mut slots, otherwise) = (String::new(), check.as_ref().map(|check| check.remove(edits)));
    let own: &str = labels.entry(plan.slots()).or_insert_with(|| {
        let [own] = edits.labels();
        slots = write_slots(&own, size, otherwise.as_deref(), table, plan.restore);
        table.statements().filter(|_| table.relative).for_each(|statement| edits.rewrite(statement, ""));
        own
    });
    let label = if table.relative { table.name } else { own };
    let [index, first, chosen] = [site.index, plan.first, plan.chosen].map(att_name);
    let scaled =
        if size == SLOT_SIZE { format!("({index},{index})") } else { format!("(,{index},{})", size / 8) };
    let lines = [
        check.is_none().then(|| format!("cmp ${}, {index}", table.entries.len())),
        plan.loads_first.then(|| format!("lea {label}(%rip), {first}")),
        Some(format!("lea {scaled}, {chosen}\nlea {size}({first},{chosen},8), {chosen}")),
        Some(format!("{} {first}, {chosen}", check.as_ref().map_or("cmovae", |check| &check.choice))),
        plan.restores_first.then(|| format!("lea {}(%rip), {first}", table.name)),
        policy.has(Part::Mask).then(|| format!("{}:", jump_label(&edits.labels::<1>()[0], own))),
        Some(format!(
            "{}jmp *{chosen}{slots}",
            if site.is_untracked(edits.program) { "notrack " } else { "" }
        )),
    ];
    plan.dropped.iter().for_each(|&index| edits.replace(index, ""));
    edits.replace(site.jump, &Vec::from_iter(lines.into_iter().flatten()).join("\n"));
}

/// The text of a table's slots. The first slot handles an index that is out of range. A last slot that holds only a
/// trap marks the end.
fn write_slots(own: &str, size: u64, otherwise: Option<&str>, table: &Table, restore: Restore) -> String {
    let label = if table.relative { table.name } else { own };
    let shape = SlotShape { count: 1 + table.entries.len() as u64, size }.label(own);
    // `.org` is an error if the code before it has outgrown its slot.
    let fill = |slots: usize| match size {
        SLOT_SIZE => SLOT_FILL.to_owned(),
        _ if slots == 0 => ".balign 32, 0xcc".to_owned(),
        _ => format!(".org {shape} + {}, 0xcc", slots as u64 * size),
    };
    let table_address = |register| format!("lea {}(%rip), {}\n", table.name, att_name(register));
    let first = match (otherwise, restore) {
        (Some(otherwise), Restore::Table(register)) => format!("{}jmp {otherwise}", table_address(register)),
        (Some(otherwise), _) => format!("jmp {otherwise}"),
        (None, _) => "ud2".to_owned(),
    };
    let mut slots = format!("\n{}\n{label}:\n{shape}:\n{first}", fill(0));
    for (index, &(case, _)) in table.entries.iter().enumerate() {
        let restoring = match restore {
            Restore::Nothing => String::new(),
            Restore::Index(register) => format!("mov ${index}, {}\n", att_name(register)),
            Restore::Entry(register) => format!("lea {case}(%rip), {}\n", att_name(register)),
            Restore::Table(register) => table_address(register),
        };
        slots += &format!("\n{}\n{restoring}jmp {case}", fill(index + 1));
    }
    let end = if size == SLOT_SIZE { format!("\n{SLOT_FILL}") } else { String::new() };
    format!("{slots}\n{}\nint3{end}", fill(table.entries.len() + 1))
}
