//! The agent's loop: a request in, an answer out, and the machine put back at the end.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, to_value};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::builds::Builds;
use crate::exec::{Launch, Runner};
use crate::measure::measure;
use crate::os::{self, Host, Switch};
use crate::programs::Digests;
use crate::protocol::{Job, Measured, Request, Seen, Setting, Survey};
use crate::scratch::{self, Scratch};

/// A controller that is silent for this long may be gone, so the machine goes back to its owner's settings.
/// Every request applies its configuration afresh, so nothing is lost if the controller was only paused.
const SILENCE: Duration = Duration::from_secs(30);

struct Agent {
    host: Host,
    runner: Runner,
    switch: Option<Switch>,
    scratch: Scratch,
    builds: Builds,
    digests: Digests,
}

/// Serves requests from standard input until it ends, or until a signal.
pub fn serve() -> Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    let (sender, requests) = mpsc::channel();
    let ended = Arc::clone(&stop);
    thread::spawn(move || {
        let _ = io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line));
        ended.store(true, Ordering::SeqCst);
    });

    let mut agent = Agent {
        host: Host::default(),
        runner: Runner::new(Arc::clone(&stop))?,
        switch: None,
        scratch: Scratch::default(),
        builds: Builds::default(),
        digests: Digests::default(),
    };
    let mut heard = Instant::now();
    while !stop.load(Ordering::SeqCst) {
        match requests.recv_timeout(Duration::from_millis(100)) {
            Ok(line) => {
                let answer = agent.answer(&line).map_err(|error| format!("{error:#}"));
                // What was cut short is neither a sample nor a failure, so it gets no answer.
                if stop.load(Ordering::SeqCst) || writeln!(io::stdout(), "{}", to_value(answer)?).is_err() {
                    break;
                }
                heard = Instant::now();
            }
            Err(RecvTimeoutError::Timeout) if heard.elapsed() > SILENCE => agent.put_back()?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    agent.put_back()
}

impl Agent {
    fn answer(&mut self, line: &str) -> Result<Value> {
        Ok(match serde_json::from_str(line)? {
            Request::Survey => {
                let Seen { machine, process, .. } = self.observe(&Setting::default())?;
                to_value(Survey { machine, process, privileged: self.host.may_switch() })?
            }
            Request::Compiler(cc) => to_value(Builds::signature(&mut self.runner, cc.as_deref()))?,
            Request::Claim => {
                self.switch = Some(Switch::claim(&self.host)?);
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
            Request::Measure(job) => to_value(self.measure(&job)?)?,
            Request::Counters => to_value(self.host.counters())?,
            Request::Restore => {
                self.put_back()?;
                let mut undone = scratch::clear_leftovers()?;
                if self.switch.is_none() {
                    undone.extend(Switch::recover(&self.host)?);
                }
                to_value(undone)?
            }
        })
    }

    fn put_back(&mut self) -> Result<()> {
        self.switch.as_mut().map_or(Ok(()), |switch| switch.restore().map(drop))
    }

    fn ensure_undisturbed(&self) -> Result<()> {
        if self.switch.is_none() { Switch::ensure_free(&self.host) } else { Ok(()) }
    }

    /// Applies `setting`, then starts a process the way that workloads start, and looks at it.
    fn observe(&mut self, setting: &Setting) -> Result<Seen> {
        let refusal = match (&mut self.switch, setting.config.smt) {
            (Some(switch), wanted) => switch.set(wanted)?,
            (None, Some(wanted)) if self.host.machine().smt.active != Some(wanted) => {
                bail!("asked to switch SMT without having claimed the machine")
            }
            (None, _) => None,
        };
        let machine = self.host.machine();
        let (status, mut env) = self.runner.probe(&Launch::under(&setting.config, &machine))?;
        env.retain(|name, _| setting.watch.contains(name));
        Ok(Seen { process: os::effects(&status, &machine), machine, env, refusal })
    }

    fn launch(&mut self, job: &Job) -> Result<Launch> {
        let mut launch = Launch::under(&job.setting.config, &self.host.machine());
        self.builds.place(job, self.scratch.path()?, &mut launch);
        Ok(launch)
    }

    fn measure(&mut self, job: &Job) -> Result<Measured> {
        self.ensure_undisturbed()?;
        let before = self.observe(&job.setting)?;
        let launch = self.launch(job)?;
        let (outcome, statuses) = measure(&mut self.runner, &job.workload, &launch)?;
        self.ensure_undisturbed()?;
        let machine = self.host.machine();
        let processes = statuses.iter().map(|status| os::effects(status, &machine)).collect();
        Ok(Measured { before, outcome, processes, machine, programs: self.digests.of(job, &launch) })
    }
}
