//! Takes one measurement of a cell, a workload under a configuration, and decides whether it may be kept.

use agent::protocol::{Fault, Job, Measured, Request as Ask, Seen};
use study::Config;
use study::results::{Failure, Programs, Record};
use workloads::Reading;

use crate::judge::{self, Finding};
use crate::link::Link;
use crate::prepare::Prepared;
use crate::store::Store;
use crate::{Error, Event, Listener, Request};

/// A cell that has worked is given up after this many failures in a row.
const FAILURES_IN_A_ROW: u32 = 3;

pub(crate) struct Cell {
    pub job: Job,
    /// The state that its configuration was judged in.
    expected: Seen,
    pub programs: Programs,
    /// Whether it has ever given a measurement.
    pub worked: bool,
    failures: u32,
    /// Whether it is still being measured.
    pub live: bool,
}

impl Cell {
    pub fn new(job: Job, expected: Seen, programs: Programs) -> Self {
        Self { job, expected, programs, worked: false, failures: 0, live: true }
    }

    pub fn config(&self) -> &Config {
        &self.job.setting.config
    }

    /// Takes up a cell that passed the pilot of an interrupted run.
    pub fn resume(&mut self, programs: Programs) {
        (self.programs, self.worked) = (programs, true);
    }

    /// The first of its programs that is not among `now`, unchanged.
    pub fn changed<'a>(recorded: &'a Programs, now: &Programs) -> Option<&'a str> {
        recorded.iter().find(|(name, digest)| now.get(*name) != Some(digest)).map(|(name, _)| name.as_str())
    }
}

pub(crate) fn failure(job: &Job, round: Option<u32>, fault: Fault) -> Failure {
    let (config, workload) = (job.setting.config.name.clone(), job.workload.name.clone());
    Failure { round, config, workload, message: fault.message, output: fault.output }
}

/// All that the pilot and the rounds work with.
pub(crate) struct Bench<'a> {
    pub link: &'a mut Link,
    pub request: &'a Request,
    pub prepared: Prepared,
    pub store: Store,
    pub listener: Listener<'a>,
}

impl<'a> Bench<'a> {
    pub fn new(
        link: &'a mut Link,
        request: &'a Request,
        prepared: Prepared,
        store: Store,
        listener: Listener<'a>,
    ) -> Self {
        Self { link, request, prepared, store, listener }
    }

    /// The indices of the cells that are still being measured.
    pub fn live(&self) -> Vec<usize> {
        (0..self.prepared.cells.len()).filter(|&index| self.prepared.cells[index].live).collect()
    }

    pub fn ensure_baseline(&self) -> Result<(), Error> {
        let name = self.request.study.baseline();
        match self
            .prepared
            .observations
            .iter()
            .find(|observed| observed.config == name && !observed.status.is_measured())
        {
            Some(observed) => Err(Error::Baseline {
                name: name.to_owned(),
                reason: observed.reason.clone().unwrap_or_default(),
            }),
            None => Ok(()),
        }
    }

    pub fn record_failure(&mut self, failure: Failure) -> Result<(), Error> {
        (self.listener)(Event::Failed(&failure));
        self.store.append(&Record::Failure(failure))
    }

    /// Measures a cell in `round`, or for the pilot. Gives no figures if the run failed, or if the state was
    /// not what its configuration says, before it or after.
    pub fn measure(&mut self, index: usize, round: Option<u32>) -> Result<Option<Vec<Reading>>, Error> {
        let measured: Measured =
            self.link.ask(&Ask::Measure(Box::new(self.prepared.cells[index].job.clone())))?;
        let cell = &self.prepared.cells[index];
        let changes = [&measured.before.machine, &measured.machine]
            .map(|now| now.changes_since(&cell.expected.machine));
        if let Some(changes) = changes.iter().find(|changes| !changes.is_empty()) {
            return Err(Error::Changed(format!(
                "the machine changed during the run: {}",
                changes.join("; ")
            )));
        }
        let after = measured.processes.iter().flat_map(|effects| judge::process(cell.config(), effects));
        if let Some(reason) = judge::settings(cell.config(), &measured.before)
            .into_iter()
            .chain(after)
            .find_map(Finding::into_missing)
        {
            self.withdraw(index, format!("while running `{}`: {reason}", cell.job.workload.name))?;
            return Ok(None);
        }
        self.watch_programs(index, round, &measured.programs)?;

        let cell = &mut self.prepared.cells[index];
        match measured
            .outcome
            .and_then(|readings| self.store.history.in_known_units(&cell.job.workload.name, readings))
        {
            Ok(readings) => {
                (cell.worked, cell.failures) = (true, 0);
                Ok(Some(readings))
            }
            Err(fault) => {
                cell.failures += 1;
                // One that has never worked gets a second try, unless each try costs a whole timeout.
                let allowed = if cell.worked { FAILURES_IN_A_ROW } else { 2 - u32::from(fault.hung) };
                cell.live = cell.failures < allowed;
                let failure = failure(&cell.job, round, fault);
                self.record_failure(failure).map(|()| None)
            }
        }
    }

    /// A program that changes in the pilot is one that the workload itself writes, and is watched no more.
    fn watch_programs(&mut self, index: usize, round: Option<u32>, now: &Programs) -> Result<(), Error> {
        let workload = self.prepared.cells[index].job.workload.name.clone();
        while let Some(name) = Cell::changed(&self.prepared.cells[index].programs, now).map(str::to_owned) {
            if round.is_some() {
                return Err(Error::Changed(format!(
                    "{name}, which `{workload}` runs, changed during the run"
                )));
            }
            for cell in self.prepared.cells.iter_mut().filter(|cell| cell.job.workload.name == workload) {
                cell.programs.remove(&name);
            }
        }
        Ok(())
    }

    /// Takes back the verdict on a cell's configuration, and with it every one of its samples.
    fn withdraw(&mut self, index: usize, reason: String) -> Result<(), Error> {
        let config = self.prepared.cells[index].config().clone();
        self.prepared
            .cells
            .iter_mut()
            .filter(|cell| cell.config().name == config.name)
            .for_each(|cell| cell.live = false);
        (self.listener)(Event::Note(format!("`{}` is not applied: {reason}", config.name)));
        for observed in
            self.prepared.observations.iter_mut().filter(|observed| observed.config == config.name)
        {
            *observed = judge::conclude(
                &config,
                vec![Finding::Missing(reason.clone())],
                observed.state.clone(),
                None,
            );
            self.store.append(&Record::Observed(observed.clone()))?;
        }
        self.ensure_baseline()
    }
}
