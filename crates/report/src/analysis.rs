//! From series to ratios, intervals and verdicts.

use std::path::Path;

use mitigations::process::Control;
use stats::{Estimate, Series, Spread, Verdict};
use study::results::{Observation, Status};
use study::{Config, Workload};
use workloads::{Better, Kind, WITH, WITHOUT};

use crate::load::{Column, Data, load};
use crate::{Block, ConfigReport, LeftOut, Ratio, Report, Row, caveats};

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file cannot be read.
    #[error(transparent)]
    Results(#[from] study::results::Error),
    /// The baseline that was asked for cannot be one.
    #[error("`{0}` cannot be the baseline: {1}")]
    Baseline(String, String),
}

/// Analyses a results file against `baseline`, or against the study's own.
pub fn analyse(path: &Path, baseline: Option<&str>) -> Result<Report, Error> {
    let mut data = load(path)?;
    let study = data.header.study.clone();
    let observed: Vec<Observation> = study.configs.iter().map(|config| observation(&data, config)).collect();
    for column in data.columns.iter_mut().flatten() {
        column.by_config.retain(|&config, _| observed[config].status.is_measured());
    }
    let name = baseline.unwrap_or(study.baseline());
    let names: Vec<&str> = study.configs.iter().map(|config| config.name.as_str()).collect();
    let base = names.iter().position(|known| *known == name).ok_or_else(|| {
        Error::Baseline(
            name.to_owned(),
            format!("no configuration has that name; {}", mitigations::suggest(name, &names)),
        )
    })?;
    if name != study.baseline() && !observed[base].status.is_measured() {
        return Err(Error::Baseline(
            name.to_owned(),
            format!("it was not measured ({})", observed[base].reason.as_deref().unwrap_or_default()),
        ));
    }

    let analysis = Analysis::new(&data, base);
    let (mut configs, mut left_out, mut family) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (config, observed)) in study.configs.iter().zip(observed).enumerate() {
        if observed.status == Status::LeftOut {
            left_out.push(LeftOut {
                name: observed.config,
                reason: observed.reason.unwrap_or_default(),
                asked: Some(config.clone()),
            });
            continue;
        }
        let (report, estimates) = analysis.config(index, observed);
        let tested = estimates.into_iter().enumerate().filter(|_| index != base);
        family.extend(tested.filter_map(|(row, estimate)| Some(((configs.len(), row), estimate?))));
        configs.push(report);
    }
    let (places, estimates): (Vec<(usize, usize)>, Vec<Estimate>) = family.into_iter().unzip();
    for ((config, row), verdict) in places.into_iter().zip(stats::verdicts(&estimates, study.margin())) {
        configs[config].results[row].verdict = verdict;
    }
    let missing = data.plan.iter().flat_map(|plan| plan.left_out.clone());
    left_out.extend(missing.map(|(name, reason)| LeftOut { name, reason, asked: None }));

    let (warnings, notes) =
        (caveats::warnings(&data, &configs, &analysis.incomplete()), caveats::notes(&configs));
    let blocks = analysis.blocks();
    Ok(Report {
        name: study.name.clone(),
        path: path.to_owned(),
        preset: data.header.preset,
        started: data.header.started,
        baseline: name.to_owned(),
        emulated: data.header.machine.emulated,
        complete: data.finished,
        rounds: data.rounds,
        margin: study.margin(),
        configs,
        blocks,
        left_out,
        failures: data.failures.into_values().collect(),
        warnings,
        notes,
        machine: data.header.machine,
    })
}

fn observation(data: &Data, config: &Config) -> Observation {
    data.observations.get(&config.name).cloned().unwrap_or_else(|| Observation {
        config: config.name.clone(),
        status: Status::Unverified,
        reason: Some("the run stopped before it was observed".to_owned()),
        evidence: Vec::new(),
        state: Default::default(),
    })
}

/// A row's part in a geometric mean.
struct Part {
    workload: usize,
    log_ratios: Series,
    control: bool,
}

struct Analysis<'a> {
    data: &'a Data,
    base: usize,
    /// For each workload, whether every configuration that ran it has all its figures. Leaving a failed
    /// workload out of one configuration's mean alone would flatter that one.
    whole: Vec<bool>,
}

impl<'a> Analysis<'a> {
    fn new(data: &'a Data, base: usize) -> Self {
        let study = &data.header.study;
        let sampled = |config: usize| {
            data.columns.iter().flatten().any(|column| column.by_config.contains_key(&config))
        };
        let sampled: Vec<(usize, &Config)> =
            study.configs.iter().enumerate().filter(|&(index, _)| sampled(index)).collect();
        let whole = |(workload, columns): (&Workload, &Vec<Column>)| {
            let mut expected = sampled.iter().filter(|(_, config)| config.measures(workload));
            expected.all(|(index, _)| columns.iter().all(|column| column.by_config.contains_key(index)))
        };
        Self { data, base, whole: study.workloads.iter().zip(&data.columns).map(whole).collect() }
    }

    fn workloads(&self) -> impl Iterator<Item = (usize, &'a Workload, &'a [Column])> + use<'a> {
        let both = self.data.header.study.workloads.iter().zip(&self.data.columns);
        both.enumerate().map(|(index, (workload, columns))| (index, workload, columns.as_slice()))
    }

    fn incomplete(&self) -> Vec<&'a str> {
        self.workloads()
            .filter(|&(index, ..)| !self.whole[index])
            .map(|(_, workload, _)| workload.name.as_str())
            .collect()
    }

    /// A configuration's report, and the log ratio behind each of its rows.
    fn config(&self, index: usize, observed: Observation) -> (ConfigReport, Vec<Option<Estimate>>) {
        let configs = &self.data.header.study.configs;
        let (config, baseline) = (&configs[index], &configs[self.base]);
        let only_builds_differ = config.runs_like(baseline) && !config.builds_like(baseline);
        let (mut results, mut estimates, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        for (workload_index, workload, columns) in self.workloads() {
            let control = workload.control || only_builds_differ && !workload.is_built();
            for column in columns {
                let Some((mut row, log_ratios)) = self.row(index, workload, column) else { continue };
                row.control = control;
                results.push(row);
                estimates.push(log_ratios.estimate());
                if self.whole[workload_index] && !log_ratios.values().is_empty() {
                    parts.push(Part { workload: workload_index, log_ratios, control });
                }
            }
        }
        let report = ConfigReport {
            name: observed.config,
            status: observed.status,
            reason: observed.reason,
            asked: config.clone(),
            evidence: observed.evidence,
            state: observed.state,
            geomean: geomean(parts.iter().collect()),
            geomean_without_controls: geomean(parts.iter().filter(|part| !part.control).collect()),
            spread: Spread::of(
                parts.iter().filter_map(|part| Some(part.log_ratios.estimate()?.mean.exp())).collect(),
            ),
            results,
        };
        (report, estimates)
    }

    fn row(&self, config: usize, workload: &Workload, column: &Column) -> Option<(Row, Series)> {
        let own = column.by_config.get(&config)?.map(f64::ln);
        let base = column.by_config.get(&self.base).map(|series| series.map(f64::ln)).unwrap_or_default();
        let log_ratios = own
            .pair(&base, |own, base| if column.better == Better::Higher { own - base } else { base - own });
        let estimate = log_ratios.estimate();
        let value =
            if estimate.is_some() { own.pair(&base, |own, _| own) } else { own.clone() }.estimate()?;
        let row = Row {
            workload: workload.name.clone(),
            metric: column.metric.clone(),
            rounds: value.count,
            value: value.mean.exp(),
            baseline_value: base.pair(&own, |base, _| base).estimate().map(|base| base.mean.exp()),
            unit: column.unit.clone(),
            better: column.better,
            ratio: estimate.map(Ratio::from_logs).unwrap_or_default(),
            verdict: if config == self.base { Verdict::Same } else { Verdict::Unclear },
            control: false,
        };
        Some((row, log_ratios))
    }

    /// Costs are differences, so unlike ratios they are averaged as they are.
    fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for (_, workload, columns) in self.workloads() {
            let Some(builtin) = workload.as_builtin() else { continue };
            let series = |metric: &str| {
                columns.iter().find(|column| column.metric == metric)?.by_config.get(&self.base)
            };
            let block = |name: &str, title, about, cost: Series, without: Option<&Series>| {
                let Estimate { mean, interval, .. } = cost.estimate()?;
                let without = without.and_then(Series::estimate).map(|without| without.mean);
                Some(Block {
                    name: name.to_owned(),
                    title,
                    about,
                    ns: mean,
                    low: interval.map(|i| i.low),
                    high: interval.map(|i| i.high),
                    without,
                })
            };
            let added = |with: &Series, without: &Series| with.pair(without, |with, without| with - without);
            let base = columns.first().and_then(|column| column.by_config.get(&self.base));
            blocks.extend(match (&builtin.kind, series(WITH).zip(series(WITHOUT)), base) {
                (Kind::Block(_), Some((with, without)), _) => {
                    block(&workload.name, builtin.title, builtin.about, added(with, without), Some(without))
                }
                (Kind::Kernel(_), _, Some(base)) => {
                    block(&workload.name, builtin.title, builtin.about, base.clone(), None)
                }
                _ => None,
            });
            let with_ibpb = self.ibpb_alone().and_then(|config| columns.first()?.by_config.get(&config));
            if let Some((with, base)) = with_ibpb.zip(base).filter(|_| builtin.name == "context-switch") {
                blocks.extend(block(
                    "ibpb",
                    "IBPB",
                    "wipes the CPU's guesses, at a context switch",
                    added(with, base),
                    Some(base),
                ));
            }
        }
        blocks
    }

    /// The configuration that adds IBPB to the baseline, and asks for nothing else.
    fn ibpb_alone(&self) -> Option<usize> {
        let configs = &self.data.header.study.configs;
        let has_ibpb = |config: &Config| {
            self.data.observations.get(&config.name)?.state.process.get(&Control::Ibpb).copied()
        };
        let mut wanted = configs[self.base].clone();
        wanted.process.insert(Control::Ibpb, true);
        let found =
            configs.iter().position(|config| config.runs_like(&wanted) && has_ibpb(config) == Some(true));
        found.filter(|_| has_ibpb(&configs[self.base]) == Some(false))
    }
}

/// Each workload weighs the same, however many rows it has.
fn geomean(parts: Vec<&Part>) -> Option<Ratio> {
    let workloads = parts.chunk_by(|a, b| a.workload == b.workload);
    let weighted =
        workloads.flat_map(|rows| rows.iter().map(|part| (&part.log_ratios, 1.0 / rows.len() as f64)));
    Series::weighted_mean(weighted).estimate().map(Ratio::from_logs)
}
