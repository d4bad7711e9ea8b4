//! The tables that put configurations, mitigations and machines side by side.

use stats::Verdict;

use super::figures::{loss_cells, percent, quantity, ratio, ratio_cells};
use super::{Layout, SHADED, SOLID, cells, exposures};
use crate::analysis::{Cell, Grid, Share};
use crate::{ConfigReport, LossMatrix, Ratio, Report};

const BAR: u32 = 20;

pub(crate) fn has_one_row(report: &Report) -> bool {
    report.data.columns().nth(1).is_none()
}

/// The configurations that have a mean, if any of them is not the baseline.
pub(crate) fn compared(report: &Report) -> Vec<&ConfigReport> {
    let any = report.others().any(|config| config.geomean.is_some());
    report.configs.iter().filter(|config| any && config.geomean.is_some()).collect()
}

/// Where an axis from zero ends. An interval from very few samples may run past it.
pub(crate) fn axis_end(ratios: impl Iterator<Item = Ratio>) -> f64 {
    let (point, high) = ratios.fold((1.0_f64, 1.0_f64), |(point, high), of| {
        (point.max(of.ratio.unwrap_or(0.0)), high.max(of.high.or(of.ratio).unwrap_or(0.0)))
    });
    high.min(point * 1.5)
}

/// The verdict on a configuration's mean, or that it is the baseline.
pub(crate) fn standing(report: &Report, config: &ConfigReport) -> &'static str {
    if config.name == report.baseline {
        "baseline"
    } else {
        config.geomean.map_or("-", |mean| mean.verdict.name())
    }
}

fn bar(of: Ratio, end: f64) -> String {
    let reaches = |value: Option<f64>, cell: u32| {
        value.or(of.ratio).unwrap_or(0.0) / end * f64::from(BAR) >= f64::from(cell) + 0.5
    };
    (0..BAR)
        .filter(|&cell| cell == 0 || reaches(of.high, cell))
        .map(|cell| if reaches(of.low, cell) { SOLID } else { SHADED })
        .collect()
}

/// A bar for each configuration.
pub(super) fn speeds(page: &mut dyn Layout, report: &Report) {
    let configs = compared(report);
    if configs.is_empty() {
        return;
    }
    let end = axis_end(configs.iter().map(|config| config.mean()));
    let valued = has_one_row(report) && !report.imported_from.is_empty();
    let row = |config: &&ConfigReport| {
        let [speed, interval] = ratio_cells(config.mean());
        let interval = if config.name == report.baseline { String::new() } else { interval };
        let value = config.results.first().filter(|_| valued).map(|row| quantity(row.value, &row.unit));
        let rest = [bar(config.mean(), end), speed, interval, standing(report, config).to_owned()];
        std::iter::once(config.name.clone()).chain(value).chain(rest).collect()
    };
    page.heading(&format!("Speed overall{}", if report.emulated { " (emulated)" } else { "" }));
    let head = [
        cells([""]),
        Vec::from_iter(valued.then(|| "value".to_owned())),
        cells(["", "speed", "95% interval", ""]),
    ];
    page.table(
        if valued { "nrlrll" } else { "nlrll" },
        std::iter::once(head.concat()).chain(configs.iter().map(row)).collect(),
    );
}

/// Several configurations side by side, once each has enough rows for a spread.
pub(super) fn spreads(page: &mut dyn Layout, report: &Report) {
    let row = |config: &ConfigReport| {
        let spread = config.spread.filter(|_| config.results.len() > 1)?;
        let spread = [spread.min, spread.q1, spread.median, spread.q3, spread.max].map(ratio);
        Some([std::slice::from_ref(&config.name), &spread].concat())
    };
    let rows: Vec<_> = report.others().filter_map(row).collect();
    if rows.len() > 1 {
        page.heading("Spread of speeds over the rows");
        page.table("nrrrrr", [vec![cells(["", "min", "q1", "median", "q3", "max"])], rows].concat());
    }
}

/// The cost of each mitigation, beside what it protects.
pub(crate) fn attribution(page: &mut dyn Layout, report: &Report) {
    let Some(whole) = &report.attribution else { return };
    let row = |name: &str, cost: Share, protects: String| {
        let share = cost.share.map_or("-".to_owned(), percent);
        [&[name.to_owned()][..], &loss_cells(cost.loss), &[share, protects]].concat()
    };
    let protects = |exposed| {
        Some(exposures(exposed)).filter(|text| !text.is_empty()).unwrap_or("nothing that was seen".to_owned())
    };
    let mut rows = vec![cells(["", "cost", "95% interval", "share", "protects against"])];
    rows.extend(whole.parts.iter().map(|part| row(part.mitigation, part.cost, protects(&part.exposes))));
    rows.extend((!whole.parts.is_empty()).then(|| row("unexplained", whole.unexplained, String::new())));
    rows.push(row("all together", whole.total, protects(&whole.exposes)));
    page.heading(&format!(
        "What each mitigation costs{}",
        if report.emulated { " (emulated, so not real costs)" } else { "" }
    ));
    page.table("wrlrw", rows);
    let (with, without) = (&whole.with, &whole.without);
    page.gap();
    page.paragraph(&if whole.parts.is_empty() {
        format!("The cost is the speed that `{with}` loses against `{without}`. The preset `each` splits it up.")
    } else {
        format!(
            "A cost is the speed that `{with}` loses against the same with that mitigation off; for all together, against \
             `{without}`. The unexplained part comes from mitigations that were not switched off alone, and is negative \
             where savings overlap."
        )
    });
}

/// A cell of the loss matrix, marked where its interval does not settle it.
pub(crate) fn loss(cell: &Cell) -> String {
    percent(cell.loss.cost)
        + if cell.verdict == Verdict::Unclear && cell.loss.low.is_some() { "?" } else { "" }
}

/// What the loss matrix shows.
pub(crate) fn matrix_key(matrix: &LossMatrix, reports: &[Report]) -> String {
    let mut baselines: Vec<&str> = matrix.machines.iter().map(|grid| grid.baseline.as_str()).collect();
    baselines.dedup();
    let mut key = format!(
        "The speed that is lost against {}, by the geometric mean.",
        super::quoted(baselines.into_iter())
    );
    if matrix
        .machines
        .iter()
        .flat_map(|grid| grid.cells.iter().flatten().flatten())
        .any(|cell| loss(cell).ends_with('?'))
    {
        key += " A ? marks a loss that is unclear.";
    }
    if reports.iter().any(|report| report.emulated) {
        key += " Emulated timings are not costs.";
    }
    key
}

/// As many machines side by side as fit, and the rest below.
pub(super) fn matrix(page: &mut dyn Layout, matrix: &LossMatrix, reports: &[Report]) {
    const WIDEST_LABEL: usize = 24;
    let wide = |text: &str| textwrap::core::display_width(text).clamp(6, WIDEST_LABEL) + 2;
    let named = matrix.machines.len() > 1;
    let columns =
        matrix.machines.iter().flat_map(|grid| (0..matrix.columns.len()).map(move |column| (grid, column)));
    let width = |&(grid, column): &(&Grid, usize)| {
        wide(&matrix.columns[column]).max(if named && column == 0 { wide(&grid.machine) } else { 0 })
    };
    let room = page.width() - matrix.rows.iter().map(|row| wide(row)).max().unwrap_or(0);
    let (mut tables, mut used) = (vec![Vec::new()], 0);
    let columns: Vec<(&Grid, usize)> = columns.collect();
    for (index, column) in columns.iter().enumerate() {
        // A machine stays in one piece, if it fits at all.
        let wanted = if column.1 == 0 {
            columns[index..][..matrix.columns.len()].iter().map(width).sum()
        } else {
            width(column)
        };
        if used > 0 && used + wanted > room {
            tables.push(Vec::new());
            used = 0;
        }
        used += width(column);
        tables.last_mut().into_iter().for_each(|table| table.push(*column));
    }
    page.heading("Loss matrix");
    for table in tables {
        let line = |first: &str, cell: &dyn Fn(&Grid, usize) -> String| {
            std::iter::once(first.to_owned())
                .chain(table.iter().map(|&(grid, column)| cell(grid, column)))
                .collect()
        };
        let machine = |grid: &Grid, column| {
            if column == 0 || column == table[0].1 { grid.machine.clone() } else { String::new() }
        };
        let mut rows = Vec::from_iter(named.then(|| line("", &machine)));
        rows.push(line("", &|_, column| matrix.columns[column].clone()));
        for (row, name) in matrix.rows.iter().enumerate() {
            rows.push(line(name, &|grid, column| {
                grid.cells[row][column].as_ref().map_or("-".to_owned(), loss)
            }));
        }
        page.table(&format!("w{}", "f".repeat(table.len())), rows);
        page.gap();
    }
    page.paragraph(&matrix_key(matrix, reports));
}
