//! The agent's loop: a request in, an answer out, and the machine put back at the end.

use std::io::{self, Write};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, from_value, to_value};

use crate::builds::Builds;
use crate::deputy::{self, Deputy};
use crate::exec::{Launch, Runner};
use crate::platform::{self, Platform};
use crate::programs::Digests;
use crate::protocol::{Counters, Job, Measured, Request, Seen, Setting, Survey, Switched};
use crate::scratch::{self, Scratch};
use crate::steward::{Rebooter, Stage, Steward};
use crate::switch::Switch;
use crate::{Restarter, files, input, measure, needs, os, settle};

/// A controller that is silent for this long may be gone, so the machine goes back to its owner's settings.
/// Every request applies its configuration afresh, so nothing is lost if the controller was only paused.
const SILENCE: Duration = Duration::from_secs(30);

struct Agent<S> {
    requests: Receiver<String>,
    host: Rc<dyn Platform>,
    runner: Runner,
    deputy: Option<Deputy>,
    /// Whether this is a deputy, for which another agent switches the machine.
    is_deputy: bool,
    /// Whether the deputy is serving a load from elsewhere.
    hosting: bool,
    switch: Option<Switch>,
    /// What came of the latest configuration's requests for the whole machine, and the sysctls that it watches.
    switched: (Switched, Vec<String>),
    steward: Steward<S>,
    scratch: Scratch,
    builds: Builds,
    digests: Digests,
    /// The folder to remove at the end.
    own: Option<PathBuf>,
}

/// Serves requests from standard input until it ends, or until a signal.
pub fn serve() -> Result<()> {
    run(Rc::new(os::host()), Steward::new(os::rebooter()))
}

/// The same, for a machine that the caller stands in for. Workloads still run on this one.
pub fn serve_on(host: Rc<dyn Platform>, restarter: Restarter) -> Result<()> {
    run(host, Steward::new(restarter))
}

fn run(host: Rc<dyn Platform>, steward: Steward<impl Rebooter>) -> Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    for &signal in os::STOP_SIGNALS {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    let mut agent = Agent {
        requests: input::requests(Arc::clone(&stop), steward.pulse.clone()),
        host,
        runner: Runner::new(Arc::clone(&stop))?,
        deputy: None,
        is_deputy: false,
        hosting: false,
        switch: None,
        switched: Default::default(),
        steward,
        scratch: Scratch::default(),
        builds: Builds::default(),
        digests: Digests::default(),
        own: None,
    };
    let mut heard = Instant::now();
    while !stop.load(Ordering::SeqCst) {
        match agent.requests.recv_timeout(Duration::from_millis(100)) {
            Ok(line) => {
                let answer = agent.answer(&line);
                // What was cut short is neither a sample nor a failure, so it gets no answer.
                if stop.load(Ordering::SeqCst) || reply(answer).is_err() {
                    break;
                }
                heard = Instant::now();
            }
            Err(RecvTimeoutError::Timeout) if heard.elapsed() > SILENCE && !agent.hosting => {
                agent.put_back()?
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    agent.deputy = None;
    if let Some(folder) = &agent.own {
        // The controller removes what is left, if it can still reach the machine.
        let _ = files::remove_tree(folder);
    }
    agent.put_back()
}

fn reply(answer: Result<Value>) -> Result<()> {
    let line = to_value(answer.map_err(|error| format!("{error:#}")))?.to_string() + "\n";
    Ok(io::stdout().write_all(line.as_bytes())?)
}

impl<S: Rebooter> Agent<S> {
    fn answer(&mut self, line: &str) -> Result<Value> {
        let request = serde_json::from_str(line).context("the controller is another release of spectax")?;
        if let Some(answer) = self.delegate(&request)? {
            return Ok(answer);
        }
        Ok(match request {
            Request::Survey => to_value(self.survey()?)?,
            Request::Compiler(cc) => to_value(Builds::signature(&mut self.runner, cc.as_deref()))?,
            Request::Obstacle(workload, dir) => to_value(needs::obstacle(&mut self.runner, &workload, &dir))?,
            Request::Account => to_value(deputy::account())?,
            Request::Delegate(account) => {
                self.deputy = Some(Deputy::start(&account)?);
                Value::Null
            }
            Request::Deputise => {
                self.is_deputy = true;
                Value::Null
            }
            Request::Keep(folder) => {
                // Root must not run what a user could have replaced.
                self.builds.kept = Some(folder).filter(|_| self.deputy.is_none());
                Value::Null
            }
            Request::Own(folder) => {
                self.own = folder;
                Value::Null
            }
            Request::Settle => {
                settle::settle(&*self.host, || self.runner.is_stopping());
                Value::Null
            }
            Request::Steer(steer) => self.steward.serve(steer)?,
            Request::Claim => {
                if self.switch.is_none() {
                    self.switch = Some(Switch::claim(&self.host)?);
                }
                Value::Null
            }
            Request::Observe(setting) => to_value(self.observe(&setting)?)?,
            Request::Build(job) => {
                to_value(self.builds.build(&mut self.runner, &job, self.scratch.path()?)?)?
            }
            Request::Programs(job) => {
                let launch = self.launch(&job)?;
                to_value(self.digests.of(&job, &launch))?
            }
            Request::Measure(job) => to_value(self.measure(&job, false)?)?,
            Request::Host(job) => to_value(self.measure(&job, true)?)?,
            Request::Unhost => bail!("no workload is being served"),
            Request::Counters => to_value(self.host.counters())?,
            Request::Restore => {
                self.put_back()?;
                let mut undone = scratch::clear_leftovers()?;
                undone.extend(crate::folder::clear_leftovers());
                if self.switch.is_none() {
                    undone.extend(Switch::recover(&self.host)?);
                }
                to_value(undone)?
            }
        })
    }

    /// The answer to a request that is the deputy's business.
    fn delegate(&mut self, request: &Request) -> Result<Option<Value>> {
        if self.deputy.is_none() {
            return Ok(None);
        }
        match request {
            Request::Compiler(_) => self.relay(request).map(Some),
            Request::Obstacle(workload, _) if !workload.needs_root() => self.relay(request).map(Some),
            Request::Build(job) | Request::Programs(job) if !job.workload.needs_root() => {
                self.relay(request).map(Some)
            }
            Request::Observe(setting) => {
                let switched = self.apply(setting)?;
                Ok(Some(to_value(Seen { switched, ..from_value(self.relay(request)?)? })?))
            }
            Request::Measure(job) | Request::Host(job) if !job.workload.needs_root() => {
                self.ensure_undisturbed()?;
                self.apply(&job.setting)?;
                let answer = self.relay(request)?;
                self.hosting = answer.is_null();
                self.vouch(answer).map(Some)
            }
            Request::Unhost if std::mem::take(&mut self.hosting) => {
                let answer = self.relay(request)?;
                self.vouch(answer).map(Some)
            }
            Request::Keep(_) => self.relay(request).map(|_| None),
            Request::Counters => {
                let (theirs, ours): (Counters, _) = (from_value(self.relay(request)?)?, self.host.counters());
                Ok(Some(to_value(Counters { own: ours.own + theirs.own, ..ours })?))
            }
            _ => Ok(None),
        }
    }

    /// Completes a deputy's measurement with what only root can see.
    fn vouch(&self, answer: Value) -> Result<Value> {
        self.ensure_steady()?;
        let mut measured: Option<Measured> = from_value(answer)?;
        measured.iter_mut().for_each(|measured| measured.before.switched = self.switched.0.clone());
        Ok(to_value(measured)?)
    }

    fn relay(&mut self, request: &Request) -> Result<Value> {
        self.deputy.as_mut().context("there is no deputy")?.ask(request, || self.runner.is_stopping())
    }

    fn survey(&mut self) -> Result<Survey> {
        let Seen { machine, process, .. } = self.observe(&Setting::default())?;
        let stage = self.steward.system.stage();
        Ok(Survey {
            machine,
            process,
            privileged: self.host.may_switch(),
            booted: self.host.booted(),
            steered: stage != Stage::Free,
            in_test_boot: stage == Stage::Testing,
            version: env!("CARGO_PKG_VERSION").to_owned(),
        })
    }

    fn put_back(&mut self) -> Result<()> {
        self.switch.as_mut().map_or(Ok(()), |switch| switch.restore().map(drop))
    }

    fn ensure_undisturbed(&self) -> Result<()> {
        if self.switch.is_none() && !self.is_deputy { Switch::ensure_free(&*self.host) } else { Ok(()) }
    }

    /// Fails if another run, or anything else, may have switched the machine since `apply`.
    fn ensure_steady(&self) -> Result<()> {
        let (switched, watched) = &self.switched;
        for name in watched {
            let steady = self.host.sysctl(name).as_ref() == switched.sysctls.get(name);
            ensure!(
                steady,
                "stopped, because something else changed {name} during a measurement; the same command resumes"
            );
        }
        self.ensure_undisturbed()
    }

    /// Makes the changes to the whole machine.
    fn apply(&mut self, setting: &Setting) -> Result<Switched> {
        // Without a claim nothing is switched, and the observation shows that.
        let switched = self.switch.as_mut().map(|switch| switch.set(&setting.config)).transpose()?;
        let sysctls = platform::sysctls(&*self.host, &setting.sysctls);
        self.switched = (Switched { sysctls, ..switched.unwrap_or_default() }, setting.sysctls.clone());
        Ok(self.switched.0.clone())
    }

    /// Applies `setting`, then starts a process the way that workloads start, and looks at it.
    fn observe(&mut self, setting: &Setting) -> Result<Seen> {
        let switched = self.apply(setting)?;
        let machine = self.host.machine();
        let (status, mut env) = os::probe(&Launch::under(&setting.config, &machine))?;
        env.retain(|name, _| setting.watch.contains(name));
        Ok(Seen { process: os::effects(&status, &machine), machine, env, switched })
    }

    fn launch(&mut self, job: &Job) -> Result<Launch> {
        let mut launch = Launch::under(&job.setting.config, &self.host.machine());
        self.builds.place(job, self.scratch.path()?, &mut launch);
        Ok(launch)
    }

    /// With `hosted`, the controller is told when the workload is ready, and says when its load has ended.
    fn measure(&mut self, job: &Job, hosted: bool) -> Result<Measured> {
        self.ensure_undisturbed()?;
        let before = self.observe(&job.setting)?;
        let launch = self.launch(job)?;
        let (outcome, statuses) = if hosted {
            let load = || drop(reply(Ok(Value::Null)).map(|()| self.requests.recv()));
            measure::host(&mut self.runner, &job.workload, &launch, load)?
        } else {
            measure::measure(&mut self.runner, &job.workload, &launch)?
        };
        self.ensure_steady()?;
        let machine = self.host.machine();
        let processes = statuses.iter().map(|status| os::effects(status, &machine)).collect();
        Ok(Measured { before, outcome, processes, machine, programs: self.digests.of(job, &launch) })
    }
}
