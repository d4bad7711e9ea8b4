//! Applies each configuration once, builds its workloads, and judges what came of it.

use std::collections::{BTreeMap, BTreeSet};

use agent::protocol::{Built, Fault, Job, Request as Ask, Seen, Setting};
use study::results::{Failure, Observation, State, Status};
use study::{Config, Study, Workload};

use crate::cells::{Cell, failure};
use crate::history::History;
use crate::judge::{self, Build, Finding};
use crate::{Error, Event, Listener, Request, Session};

/// A study, ready to be measured.
#[derive(Default)]
pub(crate) struct Prepared {
    /// Whether configurations are slow to reach, so that each is observed only in its first round.
    pub is_lazy: bool,
    /// The verdicts so far.
    pub observations: Vec<Observation>,
    /// What was found of each configuration's builds.
    findings: BTreeMap<String, Vec<Finding>>,
    /// Pairs of configurations, the first of which runs only programs that the second runs.
    alike: BTreeSet<(String, String)>,
    pub cells: Vec<Cell>,
    /// The builds that failed.
    pub failures: Vec<Failure>,
    /// Optional workloads that cannot run here, and why.
    pub left_out: BTreeMap<String, String>,
}

/// A configuration that is being prepared.
struct Attempt<'a> {
    config: &'a Config,
    findings: Vec<Finding>,
    state: State,
    cells: Vec<(Cell, Option<Built>)>,
}

/// `switching` tells whether the machine as a whole may be changed.
pub(crate) fn prepare(
    session: &mut Session,
    request: &Request,
    switching: bool,
    listener: Listener,
) -> Result<Prepared, Error> {
    let study = &request.study;
    let mut prepared = Prepared { is_lazy: study.boots() || study.stages() != [None], ..Prepared::default() };
    for workload in study.workloads.iter().filter(|workload| workload.optional) {
        prepared
            .left_out
            .extend(session.workload_obstacle(workload)?.map(|why| (workload.name.clone(), why)));
    }
    let watch: BTreeSet<String> =
        study.configs.iter().flat_map(|config| config.env.keys().cloned()).collect();

    // The baseline goes first: if it is not applied, no time is spent on the others.
    let mut order: Vec<&Config> = study.configs.iter().collect();
    order.sort_by_key(|config| config.name != study.baseline());
    let mut attempts = BTreeMap::new();
    for config in order {
        let sysctls = judge::systems::watched(&study.configs, session.machine());
        let setting = Setting { config: config.clone(), watch: watch.iter().cloned().collect(), sysctls };
        let attempt = attempt(session, request, (config, &setting), switching, &mut prepared, listener)?;
        let hopeless = config.name == study.baseline() && attempt.is_missing();
        attempts.insert(&config.name, attempt);
        if hopeless {
            break;
        }
    }
    let mut attempts: Vec<Attempt> =
        study.configs.iter().filter_map(|config| attempts.remove(&config.name)).collect();
    judge_builds(session, &mut attempts)?;
    look_again(session, &mut attempts)?;

    for attempt in &attempts {
        let alike = attempts.iter().filter(|other| attempt.builds_like(other));
        prepared.alike.extend(alike.map(|other| (attempt.config.name.clone(), other.config.name.clone())));
    }
    for attempt in attempts {
        let (config, decided) = (attempt.config, !prepared.is_lazy || attempt.is_missing());
        prepared.findings.insert(config.name.clone(), attempt.findings);
        prepared.cells.extend(attempt.cells.into_iter().map(|(cell, _)| cell));
        if decided {
            prepared.conclude(study, config, Vec::new(), attempt.state);
        }
    }
    prepared.cells.retain(|cell| cell.live);
    Ok(prepared)
}

fn attempt<'a>(
    session: &mut Session,
    request: &Request,
    (config, setting): (&'a Config, &Setting),
    switching: bool,
    prepared: &mut Prepared,
    listener: Listener,
) -> Result<Attempt<'a>, Error> {
    let mut attempt = Attempt { config, findings: Vec::new(), state: State::default(), cells: Vec::new() };
    let declined = session
        .machine_change(config)
        .filter(|_| !switching)
        .map(|change| format!("it would {change}, and that needs --yes"));
    if let Some(obstacle) = session.obstacle(&request.study, config)?.or(declined) {
        attempt.findings.push(Finding::Missing(obstacle));
        return Ok(attempt);
    }
    let observe = || session.link.ask::<Seen>(&Ask::Observe(Box::new(setting.clone())));
    let seen = (!prepared.is_lazy).then(observe).transpose()?;
    if let Some(seen) = &seen {
        (attempt.findings, attempt.state) =
            (judge::settings(config, seen), judge::state(config, seen, &session.survey.machine));
    }

    let mut broken = None;
    for workload in request.study.workloads.iter().filter(|workload| config.measures(workload)) {
        if attempt.is_missing() || prepared.left_out.contains_key(&workload.name) {
            continue;
        }
        let job =
            Box::new(Job { setting: setting.clone(), workload: workload.clone(), dir: session.dir.clone() });
        let built = if workload.is_built() {
            listener(Event::Preparing(format!("building {} for {}", workload.name, config.name)));
            session.link.ask::<Result<Built, Fault>>(&Ask::Build(job.clone()))?.map(Some)
        } else {
            Ok(None)
        };
        match built {
            Ok(built) => {
                let programs = session.programs(&job)?;
                attempt.cells.push((Cell::new(*job, seen.clone(), programs), built));
            }
            Err(fault) if workload.optional && config.name == request.study.baseline() => {
                prepared.left_out.insert(workload.name.clone(), in_brief(&fault));
            }
            Err(fault) if config.optional && config.changes_builds() => {
                attempt.findings.push(Finding::Missing(in_brief(&fault)))
            }
            Err(fault) => {
                broken = Some(in_brief(&fault));
                prepared.failures.push(failure(&job, None, fault));
            }
        }
    }
    if config.changes_builds()
        && !attempt.is_missing()
        && attempt.cells.iter().all(|(_, built)| built.is_none())
    {
        let why = broken.unwrap_or_else(|| "none of its workloads can be built here".to_owned());
        attempt.findings.push(Finding::Missing(format!("asked for {}, but {why}", config.summary())));
    }
    Ok(attempt)
}

fn in_brief(fault: &Fault) -> String {
    let telling = fault.output.lines().find(|line| line.contains("error")).or(fault.output.lines().last());
    telling.map_or_else(|| fault.message.clone(), |line| format!("{}: {}", fault.message, line.trim()))
}

/// A build that writes outside its own folder may have replaced the program of an earlier one.
fn look_again(session: &mut Session, attempts: &mut [Attempt]) -> Result<(), Error> {
    for attempt in attempts {
        for (cell, built) in &mut attempt.cells {
            let now = session.programs(&cell.job)?;
            attempt.findings.extend(Cell::changed(&cell.programs, &now).filter(|_| built.is_some()).map(|name| {
                Finding::Missing(format!("another configuration's build replaced {name}; a build must keep to the folder that it starts in"))
            }));
            cell.programs = now;
        }
    }
    Ok(())
}

/// Builds without flags of the workloads that have only hardened ones, to tell what the flags added.
fn references(
    session: &mut Session,
    attempts: &[Attempt],
    all: &[Build],
) -> Result<Vec<(Job, Built)>, Error> {
    let mut references: Vec<(Job, Built)> = Vec::new();
    for (cell, _) in attempts.iter().flat_map(|attempt| &attempt.cells).filter(|(cell, built)| {
        built.is_some() && judge::lacks_contrast(cell.config(), &cell.job.workload, all)
    }) {
        let mut job = cell.job.clone();
        job.setting.config =
            Config { cc: cell.config().cc.clone(), env: cell.config().env.clone(), ..Config::default() };
        references.extend(
            session
                .link
                .ask::<Result<Built, Fault>>(&Ask::Build(Box::new(job.clone())))?
                .ok()
                .map(|built| (job, built)),
        );
    }
    Ok(references)
}

fn judge_builds(session: &mut Session, attempts: &mut [Attempt]) -> Result<(), Error> {
    let cells = attempts.iter().flat_map(|attempt| &attempt.cells);
    let mut all: Vec<Build> = cells
        .filter_map(|(cell, built)| {
            Some(Build { config: cell.config(), workload: &cell.job.workload, built: built.as_ref()? })
        })
        .collect();
    let references = references(session, attempts, &all)?;
    all.extend(references.iter().map(|(job, built)| Build {
        config: &job.setting.config,
        workload: &job.workload,
        built,
    }));
    let mut findings = Vec::new();
    for attempt in attempts.iter() {
        let config = attempt.config;
        let signature = if config.cc.is_some() { session.compiler(config.cc.as_deref())?.ok() } else { None };
        findings.push(if attempt.is_missing() {
            Vec::new()
        } else {
            judge::builds(config, signature.as_deref(), &all)
        });
    }
    attempts.iter_mut().zip(findings).for_each(|(attempt, findings)| attempt.findings.extend(findings));
    Ok(())
}

impl Attempt<'_> {
    fn is_missing(&self) -> bool {
        self.findings.iter().any(|finding| matches!(finding, Finding::Missing(_)))
    }

    /// Whether every one of its workloads runs the same program as under `other`.
    fn builds_like(&self, other: &Self) -> bool {
        let same_build = |workload: &Workload, ours: &Cell, theirs: &Cell| {
            let inspected = workload.builtin.is_some() || !workload.binary.is_empty();
            self.config.toolchain(workload) == other.config.toolchain(workload)
                || inspected && ours.programs == theirs.programs
        };
        !self.cells.is_empty()
            && self.cells.iter().all(|(ours, _)| {
                let workload = &ours.job.workload;
                let theirs = other.cells.iter().find(|(theirs, _)| theirs.job.workload.name == workload.name);
                theirs.is_some_and(|(theirs, _)| !workload.is_built() || same_build(workload, ours, theirs))
            })
    }
}

impl Prepared {
    /// Gives the verdict on a configuration, from `findings` and those on its builds.
    pub fn conclude(
        &mut self,
        study: &Study,
        config: &Config,
        mut findings: Vec<Finding>,
        state: State,
    ) -> Observation {
        findings.extend(self.findings.remove(&config.name).unwrap_or_default());
        let is_twin = |earlier: &&Observation| {
            let pair = (config.name.clone(), earlier.config.clone());
            earlier.status.is_measured() && earlier.state == state && self.alike.contains(&pair)
        };
        let twin = self.observations.iter().find(is_twin).map(|twin| twin.config.as_str());
        let mut observed = judge::conclude(config, findings, state, twin);
        if config.optional && twin == Some(study.baseline()) {
            observed.status = Status::LeftOut;
        }
        self.note(observed)
    }

    /// Ends the measuring of a configuration, whatever was thought of it before.
    pub fn drop_out(&mut self, config: &Config, reason: String) -> Observation {
        let earlier = self.observations.iter().find(|observed| observed.config == config.name);
        let state = earlier.map(|observed| observed.state.clone()).unwrap_or_default();
        self.note(judge::conclude(config, vec![Finding::Missing(reason)], state, None))
    }

    fn note(&mut self, observed: Observation) -> Observation {
        for cell in self.cells.iter_mut().filter(|cell| cell.config().name == observed.config) {
            cell.live &= observed.status.is_measured();
        }
        self.observations.retain(|earlier| earlier.config != observed.config);
        self.observations.push(observed.clone());
        observed
    }

    /// Whether any workload is still measured under `config`.
    pub fn measures(&self, config: &Config) -> bool {
        self.cells.iter().any(|cell| cell.live && cell.config().name == config.name)
    }

    /// Narrows a resumed run to what its first part measured and concluded.
    pub fn keep_to(&mut self, history: &History) {
        self.observations = history.observations.values().cloned().collect();
        let piloted = !self.is_lazy;
        self.cells.retain_mut(|cell| {
            let key = cell.key();
            let (worked, failures) =
                (piloted || history.worked.contains(&key), history.failures.get(&key).copied());
            let planned = history.programs(&key.0, &key.1);
            planned.map(|programs| cell.resume(programs.clone(), worked, failures.unwrap_or(0))).is_some()
        });
    }
}
