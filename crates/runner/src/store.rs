//! Chooses the results file, and makes sure that a run only ever adds to its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use agent::protocol::Fault;
use mitigations::Machine;
use study::Study;
use study::results::{Header, Observation, Plan, Problem, Programs, Reader, Record, VERSION, Writer};
use workloads::Reading;

use crate::cells::Cell;
use crate::prepare::Prepared;
use crate::{Error, Event, Listener, Request};

pub(crate) struct Store {
    writer: Writer,
    header: Header,
    /// Whether the file was there before this run.
    old: bool,
    pub history: History,
}

/// How far an earlier run came.
#[derive(Default)]
pub(crate) struct History {
    pub observations: BTreeMap<String, Observation>,
    pub plan: Option<Plan>,
    pub closed_rounds: u32,
    pub finished: bool,
    /// The unit of each workload's metrics.
    units: BTreeMap<(String, String), String>,
}

pub(crate) fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

impl Store {
    /// Opens `out`. Without it, takes up the newest unfinished file of the same study in the current folder,
    /// or starts a new one.
    pub fn open(request: &Request, machine: &Machine, out: Option<&Path>) -> Result<Self, Error> {
        let wanted = header(request, machine);
        if let Some(path) = out {
            let store = Self::at(path, wanted.clone())?;
            return mismatch(&store.header, &wanted)
                .map_or(Ok(store), |why| Err(Error::Stale { path: path.to_owned(), why }));
        }
        let existing: Vec<PathBuf> = default_paths(&request.study).take_while(|path| path.exists()).collect();
        let same =
            |path: &&PathBuf| Reader::open(path).is_ok_and(|(found, _)| mismatch(&found, &wanted).is_none());
        match existing.iter().rev().find(same).map(|path| Self::at(path, wanted.clone())) {
            Some(Ok(store)) if !store.history.finished => Ok(store),
            Some(Err(busy @ Error::Results(study::results::Error { problem: Problem::Busy, .. }))) => {
                Err(busy)
            }
            _ => Self::fresh(request, machine),
        }
    }

    /// Starts a file under the first default name that is free.
    pub fn fresh(request: &Request, machine: &Machine) -> Result<Self, Error> {
        let mut paths = default_paths(&request.study);
        loop {
            let path = paths.find(|path| path.symlink_metadata().is_err()).unwrap_or_default();
            let store = Self::at(&path, header(request, machine))?;
            if !store.old {
                return Ok(store);
            }
        }
    }

    /// A file with no header yet takes `wanted`.
    fn at(path: &Path, wanted: Header) -> Result<Self, Error> {
        let mut history = History::default();
        let (mut writer, found) = Writer::open(path, |record| history.note(record))?;
        if found.is_none() {
            writer.append(&Record::Header(Box::new(wanted.clone())))?;
        }
        Ok(Self { writer, old: found.is_some(), header: found.unwrap_or(wanted), history })
    }

    pub fn path(&self) -> &Path {
        self.writer.path()
    }

    pub fn seed(&self) -> u32 {
        self.header.seed
    }

    /// Marks where this run's records begin.
    pub fn begin(&mut self, listener: Listener) -> Result<(), Error> {
        if !self.old {
            return Ok(());
        }
        if let Some(plan) = &self.history.plan {
            let (path, done) = (self.path().display(), self.history.closed_rounds);
            listener(Event::Note(format!("resuming {path}, which has {done} of {} rounds", plan.rounds)));
        }
        self.append(&Record::Resumed { at: now() })
    }

    pub fn append(&mut self, record: &Record) -> Result<(), Error> {
        Ok(self.writer.append(record)?)
    }
}

fn header(request: &Request, machine: &Machine) -> Header {
    Header {
        version: VERSION,
        tool: env!("CARGO_PKG_VERSION").to_owned(),
        started: now(),
        seed: request.study.seed.unwrap_or_else(rand::random),
        preset: request.preset.clone(),
        dir: request.dir.clone(),
        study: request.study.clone(),
        machine: machine.clone(),
    }
}

fn default_paths(study: &Study) -> impl Iterator<Item = PathBuf> {
    let name: String =
        study.name.chars().take(50).map(|c| if c.is_alphanumeric() || c == '_' { c } else { '-' }).collect();
    (1_u64..).map(move |number| {
        if number == 1 { format!("spectax-{name}.jsonl") } else { format!("spectax-{name}-{number}.jsonl") }
            .into()
    })
}

/// Why a file with the header `found` cannot take the run that `wanted` describes.
fn mismatch(found: &Header, wanted: &Header) -> Option<String> {
    let resized = Study { rounds: wanted.study.rounds, time: wanted.study.time, ..found.study.clone() };
    let changes = wanted.machine.changes_since(&found.machine);
    if resized != wanted.study {
        Some("holds the results of a different study".to_owned())
    } else if found.study != wanted.study {
        Some(
            "was planned with another number of rounds, which must be fixed beforehand for intervals to hold"
                .to_owned(),
        )
    } else if found.dir != wanted.dir {
        Some(format!("holds the results of a study in another folder, {}", found.dir.display()))
    } else if found.tool != wanted.tool {
        Some(format!("was measured by spectax {}", found.tool))
    } else {
        (!changes.is_empty()).then(|| format!("is from before the machine changed ({})", changes.join("; ")))
    }
}

impl History {
    fn note(&mut self, record: Record) {
        match record {
            Record::Observed(observed) => drop(self.observations.insert(observed.config.clone(), observed)),
            Record::Plan(plan) => self.plan = Some(plan),
            Record::Round(conditions) => self.closed_rounds = conditions.round,
            Record::Finished { .. } => self.finished = true,
            Record::Sample(sample) => _ = self.in_known_units(&sample.workload, sample.readings),
            Record::Header(_) | Record::Failure(_) | Record::Resumed { .. } => {}
        }
    }

    /// Passes `readings` on, unless one is in another unit than that metric had before.
    pub fn in_known_units(&mut self, workload: &str, readings: Vec<Reading>) -> Result<Vec<Reading>, Fault> {
        for Reading { metric, unit, .. } in &readings {
            let known =
                self.units.entry((workload.to_owned(), metric.clone())).or_insert_with(|| unit.clone());
            if known != unit {
                return Err(Fault::plain(format!(
                    "`run` printed {metric} in \"{unit}\", which does not convert to the \"{known}\" of earlier runs"
                )));
            }
        }
        Ok(readings)
    }

    /// The programs of a cell that was planned, and whose configuration still stands.
    pub fn programs(&self, config: &str, workload: &str) -> Option<&Programs> {
        self.observations.get(config).filter(|observed| observed.status.is_measured())?;
        self.plan.as_ref()?.programs.get(config)?.get(workload)
    }

    /// Why what has been `prepared` now is not what the earlier run measured.
    pub fn differs_from(&self, prepared: &Prepared) -> Option<String> {
        let cells: BTreeMap<_, _> = prepared
            .cells
            .iter()
            .map(|cell| ((&cell.config().name, &cell.job.workload.name), cell))
            .collect();
        for (config, workloads) in &self.plan.as_ref()?.programs {
            for (workload, recorded) in
                workloads.keys().filter_map(|workload| Some((workload, self.programs(config, workload)?)))
            {
                let now = prepared.observations.iter().find(|observed| observed.config == *config);
                let Some(cell) = cells.get(&(config, workload)) else {
                    let why = now.and_then(|now| now.reason.as_deref()).unwrap_or("it no longer builds");
                    return Some(format!(
                        "measured `{workload}` under `{config}`, which cannot be repeated now ({why})"
                    ));
                };
                if now.map(|now| &now.state) != self.observations.get(config).map(|then| &then.state) {
                    return Some(format!("is from when `{config}` ended in another state"));
                }
                if let Some(name) = Cell::changed(recorded, &cell.programs) {
                    let name = if cell.job.workload.builtin.is_some() && name.starts_with('/') {
                        "spectax itself"
                    } else {
                        name
                    };
                    return Some(format!("is from before {name} changed, which `{workload}` runs"));
                }
            }
        }
        None
    }
}
