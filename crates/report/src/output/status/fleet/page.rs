//! A fleet's status, as one HTML page that needs no other file and has no script.

use maud::{Markup, PreEscaped, html};

use super::entry::state_name;
use super::model::Fleet;
use super::prose::{self, mark};
use crate::escape::one_line;
use crate::output::html::{Document, section};

const TABLE_STYLE: &str = "
.fleet thead th { vertical-align: bottom; }
.fleet .flaw { padding: .4rem 0; writing-mode: vertical-rl; transform: rotate(180deg); white-space: nowrap; font-weight: 400; }
.fleet td[class] { min-width: 1.9rem; padding: .25rem 0; border: 2px solid var(--page); text-align: center; }
.fleet .vulnerable { background: var(--slower); color: #000; font-weight: 700; }
.fleet .unknown, .fleet .not-checked { background: var(--hatch); }
.fleet .partial { background: var(--warn-fill); color: var(--warn); font-weight: 700; }
.fleet .mitigated { background: color-mix(in srgb, var(--faster) 30%, var(--page)); }
";

/// The status as a page.
pub fn html(fleet: &Fleet) -> String {
    let body = html! {
        header { h1 { "Speculation mitigations" } }
        main {
            p.answer { (prose::headline(fleet)) "." }
            (section(|page| { prose::failures(page, fleet); prose::changes(page, fleet); }))
            @if fleet.columns_of_concern().next().is_some() {
                (table(fleet))
                (section(|page| prose::flaws(page, fleet, false)))
            }
            (section(|page| prose::groups(page, fleet)))
        }
    };
    let style = PreEscaped(TABLE_STYLE.to_owned());
    Document { title: "Status", style, body, footnote: html! {}, script: None }.render()
}

fn table(fleet: &Fleet) -> Markup {
    html! {
        h2 { "Groups of like machines, by flaws" }
        p.note { (prose::legend()) }
        .scroll { table.fleet {
            thead { tr {
                th scope="col" { "Group" } th scope="col" { "Machines" }
                @for column in fleet.columns_of_concern() { th scope="col" { .flaw { (one_line(&column.name)) } } }
            } }
            tbody { @for (number, group) in (1_usize..).zip(&fleet.groups) { tr {
                th scope="row" { (number) }
                td {
                    (one_line(&group.members[0].name))
                    @if group.members.len() > 1 { " and " (group.members.len() - 1) " more" }
                }
                @for column in fleet.columns_of_concern() {
                    @let state = group.states.get(&column.name).copied();
                    @let name = state.map_or("not-affected", state_name);
                    td class=(name) title=(name) { (mark(state)) }
                }
            } } }
        } }
    }
}
