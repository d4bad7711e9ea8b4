//! Takes one measurement of a cell, decides whether it may be kept, and records what came of it.

use std::collections::BTreeMap;
use std::time::Duration;

use study::results::{Boot, Failure, Observation, Programs, Record, Sample, Status};
use workloads::Reading;

use crate::cells::{Cell, failure};
use crate::judge::{self, Finding};
use crate::prepare::Prepared;
use crate::store::Store;
use crate::{Error, Event, Listener, Request, Session};

/// All that the pilot and the rounds work with.
pub(crate) struct Bench<'a> {
    pub session: &'a mut Session,
    pub request: &'a Request,
    pub prepared: Prepared,
    pub store: Store,
    pub listener: Listener<'a>,
}

impl Bench<'_> {
    /// The programs of the cells that are still being measured, by configuration and then workload.
    pub fn programs(&self) -> BTreeMap<String, BTreeMap<String, Programs>> {
        let mut programs: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for cell in self.prepared.cells.iter().filter(|cell| cell.live) {
            let (config, workload) = cell.key();
            programs.entry(config).or_default().insert(workload, cell.programs.clone());
        }
        programs
    }

    /// Measures a cell in `round`, if it is still being measured, and keeps its figures.
    pub fn sample(&mut self, index: usize, round: u32) -> Result<(), Error> {
        let readings = if self.prepared.cells[index].live { self.measure(index, Some(round))? } else { None };
        readings.map_or(Ok(()), |readings| self.keep(index, round, readings))
    }

    pub fn keep(&mut self, index: usize, round: u32, readings: Vec<Reading>) -> Result<(), Error> {
        let ((config, workload), present) = (self.prepared.cells[index].key(), &self.session.present);
        let (kernel, microcode) = (present.machine.kernel.clone(), present.machine.microcode.clone());
        let boot = Some(Boot { id: present.booted.id.clone(), kernel, microcode });
        self.store.append(&Record::Sample(Sample { round, config, workload, readings, boot }))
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

    /// Records the verdicts and the failures that are known before anything is measured.
    pub fn record_prepared(&mut self) -> Result<(), Error> {
        self.prepared
            .observations
            .clone()
            .into_iter()
            .try_for_each(|observed| self.record_verdict(observed))?;
        std::mem::take(&mut self.prepared.failures)
            .into_iter()
            .try_for_each(|failure| self.record_failure(failure))?;
        self.ensure_baseline()
    }

    /// A baseline that is not applied gets no note, since it is the run's error.
    pub fn record_verdict(&mut self, observed: Observation) -> Result<(), Error> {
        if observed.status == Status::NotApplied && observed.config != self.request.study.baseline() {
            self.tell_not_applied(&observed);
        }
        self.store.append(&Record::Observed(observed))
    }

    fn tell_not_applied(&mut self, observed: &Observation) {
        let reason = observed.reason.as_deref().unwrap_or_default();
        (self.listener)(Event::Note(format!("`{}` is not applied: {reason}", observed.config)));
    }

    /// Tells that `step` of the `steps` in a round has begun, where a round takes `pace` seconds.
    pub fn tell_progress(&mut self, (round, rounds): (u32, u32), (step, steps): (usize, usize), pace: f64) {
        let done = f64::from(round - 1) + step as f64 / steps as f64;
        let left = Duration::try_from_secs_f64((f64::from(rounds) - done) * pace).unwrap_or_default();
        (self.listener)(Event::Measuring { round, rounds, done: done / f64::from(rounds), left });
    }

    pub fn record_failure(&mut self, failure: Failure) -> Result<(), Error> {
        (self.listener)(Event::Failed(&failure));
        self.store.append(&Record::Failure(failure))
    }

    /// Measures a cell in `round`, or for the pilot. Gives no figures if the run failed, or if the state was
    /// not what its configuration says, before it or after.
    pub fn measure(&mut self, index: usize, round: Option<u32>) -> Result<Option<Vec<Reading>>, Error> {
        let measured = self.session.measure(&self.prepared.cells[index].job)?;
        let cell = &self.prepared.cells[index];
        let expected = cell.expected.as_ref().unwrap_or(&measured.before.machine);
        let changes = [&measured.before.machine, &measured.machine].map(|now| now.changes_since(expected));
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
        let outcome = measured
            .outcome
            .and_then(|readings| self.store.history.in_known_units(&cell.job.workload.name, readings));
        cell.count(outcome.as_ref().err());
        match outcome {
            Ok(readings) => Ok(Some(readings)),
            Err(fault) => {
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
    pub fn withdraw(&mut self, index: usize, reason: String) -> Result<(), Error> {
        let config = self.prepared.cells[index].config().clone();
        let observed = self.prepared.drop_out(&config, reason);
        self.tell_not_applied(&observed);
        self.store.append(&Record::Observed(observed))?;
        self.ensure_baseline()
    }
}
