//! The one estimate behind every figure: a weighted sum of configurations' log speeds, over some rows.

use std::collections::{BTreeMap, BTreeSet};

use stats::{Estimate, Series};
use study::Workload;

use crate::Comparison;
use crate::data::{Column, Data};

/// One metric of one workload.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    /// The workload's index.
    pub place: usize,
    pub workload: &'a Workload,
    pub column: &'a Column,
    /// Whether every configuration that was to run it has figures for it. Leaving a failed row out of one
    /// configuration's mean alone would flatter that one.
    pub whole: bool,
}

impl<'a> Line<'a> {
    pub fn all(data: &'a Data) -> Vec<Self> {
        let sampled = data.sampled();
        let line = |(place, workload, column): (usize, &'a Workload, &'a Column)| {
            let mut expected =
                sampled.iter().filter(|&&config| data.subjects[config].asked.measures(workload));
            Self {
                place,
                workload,
                column,
                whole: expected.all(|config| column.by_config.contains_key(config)),
            }
        };
        data.columns().map(line).collect()
    }

    pub fn has(&self, config: usize) -> bool {
        self.column.by_config.contains_key(&config)
    }
}

/// Estimates the sum of `terms`, each a configuration and its factor, averaged over `lines`. Each workload
/// weighs the same, however many lines it has. One configuration less another gives their log ratio.
///
/// Lines that ran in the same rounds share their noise, so they are averaged within each round. Such batches
/// are independent of each other.
pub(super) fn contrast(data: &Data, lines: &[Line], terms: &[(usize, f64)]) -> Option<Estimate> {
    let comparison = data.comparison(terms.iter().map(|&(config, _)| config));
    let alone = terms.iter().map(|&(config, _)| config).collect::<BTreeSet<_>>().len() == 1;
    let workloads = lines.chunk_by(|a, b| a.place == b.place);
    let share = 1.0 / workloads.clone().count() as f64;
    let mut batches: BTreeMap<_, Vec<(&Column, f64)>> = BTreeMap::new();
    for (line, siblings) in workloads.flat_map(|rows| rows.iter().map(|line| (line, rows.len()))) {
        let counts =
            terms.iter().map(|(config, _)| line.column.by_config.get(config).map(|own| own.values().len()));
        let apart = (comparison == Comparison::SingleBoot).then(|| (line.place, Vec::from_iter(counts)));
        batches.entry((&line.column.files, apart)).or_default().push((line.column, share / siblings as f64));
    }
    let lone = batches.len() == 1;
    let batch = |columns: Vec<(&Column, f64)>| {
        let mean = |&(config, factor): &(usize, f64)| {
            let speeds = columns.iter().map(|&(column, weight)| Some((column.speeds(config)?, weight)));
            let speeds: Vec<(Series, f64)> = speeds.collect::<Option<_>>()?;
            let mean = Series::weighted_mean(speeds.iter().map(|(series, weight)| (series, *weight)));
            Some(mean.map(|speed| speed * factor))
        };
        let means: Vec<Series> = terms.iter().map(mean).collect::<Option<_>>()?;
        let estimate = if alone || comparison == Comparison::Interleaved {
            means.into_iter().reduce(|sum, next| sum.pair(&next, |a, b| a + b))?.estimate()?
        } else {
            let sides: Option<Vec<_>> = means.iter().map(|side| Some((side.estimate()?, 1.0))).collect();
            Estimate::sum(&sides?)?
        };
        Some((estimate, if lone { 1.0 } else { columns.iter().map(|(_, weight)| weight).sum() }))
    };
    Estimate::sum(&batches.into_values().map(batch).collect::<Option<Vec<_>>>()?)
}
