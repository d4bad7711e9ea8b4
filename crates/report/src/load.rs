//! Reads a results file into series, in one pass, keeping only numbers.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use stats::Series;
use study::results::{Conditions, Error, Failure, Header, Observation, Plan, Reader, Record, Sample};
use workloads::{Better, Reading};

use crate::FailureReport;
use crate::caveats::Disturbance;

/// The samples of one metric of one workload.
pub(crate) struct Column {
    pub metric: String,
    pub unit: String,
    pub better: Better,
    /// By the index of the configuration.
    pub by_config: BTreeMap<usize, Series>,
}

/// A results file's content.
pub(crate) struct Data {
    pub header: Header,
    pub observations: HashMap<String, Observation>,
    pub plan: Option<Plan>,
    /// By the index of the workload.
    pub columns: Vec<Vec<Column>>,
    pub failures: BTreeMap<(usize, usize), FailureReport>,
    pub disturbance: Disturbance,
    pub rounds: u32,
    /// Samples of rounds that were never closed.
    pub unused: usize,
    pub finished: bool,
    pub torn: bool,
}

struct Loader {
    data: Data,
    configs: HashMap<String, usize>,
    workloads: HashMap<String, usize>,
    /// Where each metric is among its workload's columns.
    metrics: HashMap<(usize, String), usize>,
    /// The records of the round, or the pilot, that is open.
    samples: Vec<(u32, usize, usize, usize, f64)>,
    failures: Vec<Failure>,
}

pub(crate) fn load(path: &Path) -> Result<Data, Error> {
    let (header, mut reader) = Reader::open(path)?;
    let study = &header.study;
    let mut loader = Loader {
        configs: study
            .configs
            .iter()
            .enumerate()
            .map(|(index, config)| (config.name.clone(), index))
            .collect(),
        workloads: study
            .workloads
            .iter()
            .enumerate()
            .map(|(index, workload)| (workload.name.clone(), index))
            .collect(),
        metrics: HashMap::new(),
        samples: Vec::new(),
        failures: Vec::new(),
        data: Data {
            columns: study.workloads.iter().map(|_| Vec::new()).collect(),
            header,
            observations: HashMap::new(),
            plan: None,
            failures: BTreeMap::new(),
            disturbance: Disturbance::default(),
            rounds: 0,
            unused: 0,
            finished: false,
            torn: false,
        },
    };
    while let Some(record) = reader.next() {
        loader.take(record?).map_err(|why| reader.damaged(why))?;
    }
    loader.keep_failures();
    Ok(Data { unused: loader.data.unused + loader.samples.len(), torn: reader.is_torn(), ..loader.data })
}

impl Loader {
    fn take(&mut self, record: Record) -> Result<(), String> {
        match record {
            Record::Header(_) | Record::Boot(_) | Record::Step(_) => {}
            Record::Observed(observed) => {
                drop(self.data.observations.insert(observed.config.clone(), observed))
            }
            Record::Plan(plan) => {
                self.data.plan = Some(plan);
                self.keep_failures();
            }
            Record::Sample(sample) => self.add(sample)?,
            Record::Failure(failure) => {
                self.cell(&failure.config, &failure.workload)?;
                self.failures.push(failure);
            }
            Record::Round(conditions) => self.close(&conditions)?,
            Record::Resumed { .. } => {
                self.data.unused += self.samples.drain(..).count();
                self.failures.clear();
            }
            Record::Finished { .. } => self.data.finished = true,
        }
        Ok(())
    }

    fn cell(&self, config: &str, workload: &str) -> Result<(usize, usize), String> {
        let found = self.configs.get(config).copied().zip(self.workloads.get(workload).copied());
        found.ok_or_else(|| format!("the study does not measure `{workload}` under `{config}`"))
    }

    fn add(&mut self, sample: Sample) -> Result<(), String> {
        let (config, workload) = self.cell(&sample.config, &sample.workload)?;
        for Reading { metric, value, unit, better } in sample.readings {
            if value <= 0.0 {
                return Err(format!("{value} is no measurement"));
            }
            let columns = &mut self.data.columns[workload];
            let index = *self.metrics.entry((workload, metric)).or_insert_with_key(|(_, metric)| {
                columns.push(Column {
                    metric: metric.clone(),
                    unit: unit.clone(),
                    better,
                    by_config: BTreeMap::new(),
                });
                columns.len() - 1
            });
            if (&columns[index].unit, columns[index].better) != (&unit, better) {
                return Err(format!(
                    "its unit is \"{unit}\", but earlier samples are in \"{}\"",
                    columns[index].unit
                ));
            }
            self.samples.push((sample.round, config, workload, index, value));
        }
        Ok(())
    }

    fn close(&mut self, conditions: &Conditions) -> Result<(), String> {
        for (round, config, workload, column, value) in self.samples.drain(..) {
            let series = self.data.columns[workload][column].by_config.entry(config).or_default();
            if round != conditions.round || !series.push(round, value) {
                return Err(format!(
                    "round {} holds a sample twice, or one of another round",
                    conditions.round
                ));
            }
        }
        self.data.rounds += 1;
        self.data.disturbance.add(conditions);
        self.keep_failures();
        Ok(())
    }

    fn keep_failures(&mut self) {
        for Failure { config, workload, message, output, .. } in std::mem::take(&mut self.failures) {
            let cell = (self.workloads[&workload], self.configs[&config]);
            self.data
                .failures
                .entry(cell)
                .or_insert(FailureReport { config, workload, count: 0, message, output })
                .count += 1;
        }
    }
}
