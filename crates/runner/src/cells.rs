//! Takes one measurement of a cell, a workload under a configuration, and decides whether it may be kept.

use std::collections::BTreeMap;

use agent::protocol::{Fault, Job, Seen};
use study::Config;
use study::results::{Boot, Failure, Programs, Record, Sample};
use workloads::Reading;

use crate::judge::{self, Finding};
use crate::prepare::Prepared;
use crate::store::Store;
use crate::{Error, Event, Listener, Request, Session};

/// A cell that has worked is given up after this many failures in a row.
const FAILURES_IN_A_ROW: u32 = 3;
/// One that has never worked, after this many.
const FAILURES_AT_FIRST: u32 = 2;

pub(crate) struct Cell {
    pub job: Job,
    /// The state that its configuration was judged in, once it has been.
    pub expected: Option<Seen>,
    pub programs: Programs,
    /// Whether it has ever given a measurement.
    pub worked: bool,
    failures: u32,
    /// Whether it is still being measured.
    pub live: bool,
}

impl Cell {
    pub fn new(job: Job, expected: Option<Seen>, programs: Programs) -> Self {
        Self { job, expected, programs, worked: false, failures: 0, live: true }
    }

    pub fn config(&self) -> &Config {
        &self.job.setting.config
    }

    /// The names of its configuration and its workload.
    pub fn key(&self) -> (String, String) {
        (self.config().name.clone(), self.job.workload.name.clone())
    }

    /// Takes up a cell of an interrupted run.
    pub fn resume(&mut self, programs: Programs, worked: bool, failures: u32) {
        (self.programs, self.worked) = (programs, worked);
        self.live = worked || failures < FAILURES_AT_FIRST;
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

    pub fn record_failure(&mut self, failure: Failure) -> Result<(), Error> {
        (self.listener)(Event::Failed(&failure));
        self.store.append(&Record::Failure(failure))
    }

    /// Measures a cell in `round`, or for the pilot. Gives no figures if the run failed, or if the state was
    /// not what its configuration says, before it or after.
    pub fn measure(&mut self, index: usize, round: Option<u32>) -> Result<Option<Vec<Reading>>, Error> {
        let measured = self.session.measure(&self.prepared.cells[index].job)?;
        let cell = &self.prepared.cells[index];
        let expected = &cell.expected.as_ref().unwrap_or(&measured.before).machine;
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
                let allowed =
                    if cell.worked { FAILURES_IN_A_ROW } else { FAILURES_AT_FIRST - u32::from(fault.hung) };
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
    pub fn withdraw(&mut self, index: usize, reason: String) -> Result<(), Error> {
        let config = self.prepared.cells[index].config().clone();
        (self.listener)(Event::Note(format!("`{}` is not applied: {reason}", config.name)));
        let observed = self.prepared.drop_out(&config, reason);
        self.store.append(&Record::Observed(observed))?;
        self.ensure_baseline()
    }
}
