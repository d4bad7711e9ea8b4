//! One run of one workload, from its set-up to its tear-down.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::Signal;
use study::{Command, Span, Workload};
use workloads::{Builtin, Kind, Metric, PROGRAM_BINARY, Parser, Reading, SLICE};

use crate::exec::{Failed, Finished, Launch, Runner, Started, Step, ending};
use crate::protocol::{BUILTIN_COMMAND, Fault};
use crate::{os, output};

/// The limit on tear-down once somebody is waiting for the agent to stop.
const HURRIED: Duration = Duration::from_secs(10);

type Outcome = Result<Vec<Reading>, Fault>;

/// Returns the figures, and the `/proc/PID/status` of the measured process and of its servers.
pub(crate) fn measure(
    runner: &mut Runner,
    workload: &Workload,
    launch: &Launch,
) -> Result<(Outcome, Vec<String>)> {
    let builtin = workload.as_builtin();
    let command =
        builtin.map(command_of).or(workload.run.clone()).context("the workload has nothing to run")?;
    let metrics = builtin.map_or_else(|| workload.metrics.clone(), Builtin::metrics);
    let keep = if metrics.is_empty() && workload.parser.is_none() { output::END } else { output::WHOLE };

    let mut session = Session { runner, workload, launch, server: None };
    let ran = session
        .prepare()
        .and_then(|()| session.run(Step { keep, ..Step::new("run", &command, workload.timeout()) }));
    let ran = session.check_server().and(ran);
    let mut statuses: Vec<String> = ran.iter().map(|finished| finished.status.clone()).collect();
    statuses.extend(session.servers());
    let torn_down = session.tear_down();
    runner.children.end_all()?;

    let outcome = ran.and_then(|finished| torn_down.map(|()| finished)).map_err(Fault::from);
    Ok((outcome.and_then(|finished| read(&finished, workload.parser, &metrics)), statuses))
}

/// Sets a workload up, lets `load` run its command from another machine, and tears it down. Gives no figures.
pub(crate) fn host(
    runner: &mut Runner,
    workload: &Workload,
    launch: &Launch,
    load: impl FnOnce(),
) -> Result<(Outcome, Vec<String>)> {
    let workload = &Workload { warmup: None, ..workload.clone() };
    let mut session = Session { runner, workload, launch, server: None };
    let served = session.prepare().map(|()| load());
    let served = session.check_server().and(served);
    let statuses = session.servers();
    let torn_down = session.tear_down();
    runner.children.end_all()?;
    Ok((served.and(torn_down).map(|()| Vec::new()).map_err(Fault::from), statuses))
}

/// The command that runs a built-in workload.
pub(crate) fn command_of(builtin: &Builtin) -> Command {
    Command::Words(match builtin.kind {
        Kind::Program(_) => vec![format!("./{PROGRAM_BINARY}"), SLICE.as_millis().to_string()],
        _ => [os::OWN_PROGRAM, BUILTIN_COMMAND, builtin.name].map(str::to_owned).into(),
    })
}

fn read(finished: &Finished, parser: Option<Parser>, metrics: &[Metric]) -> Outcome {
    if metrics.is_empty() && parser.is_none() {
        return Ok(vec![Reading::wall_time(finished.time)]);
    }
    let printed = finished.output.printed();
    let readings = if printed.cut {
        Err(format!("printed more than the {} MiB that are searched for metrics", output::WHOLE >> 20))
    } else if let Some(parser) = parser {
        parser.read(&printed.stdout)
    } else {
        metrics.iter().map(|metric| metric.read(&[&printed.stdout, &printed.stderr])).collect()
    };
    readings.map_err(|problem| Fault {
        message: format!("`run` {problem}"),
        output: printed.tail(),
        hung: false,
    })
}

struct Session<'a> {
    runner: &'a mut Runner,
    workload: &'a Workload,
    launch: &'a Launch,
    server: Option<Started>,
}

impl Session<'_> {
    /// Runs a step, and ends what it leaves in the background, which would disturb the next.
    fn run(&mut self, step: Step) -> Result<Finished, Failed> {
        self.runner
            .run(step, self.launch)
            .inspect(|finished| os::signal_leftovers(finished.pid, Signal::KILL))
    }

    fn prepare(&mut self) -> Result<(), Failed> {
        let (workload, timeout) = (self.workload, self.workload.timeout());
        if let Some(setup) = &workload.setup {
            self.runner.run(Step::new("setup", setup, timeout), self.launch).map_err(|mut failed| {
                if failed.hung {
                    failed.message += "; a command that keeps running belongs in `server`";
                }
                failed
            })?;
        }
        if let Some(server) = &workload.server {
            self.server = Some(Runner::start(Step::new("server", server, timeout), self.launch)?);
        }
        if let Some(ready) = &workload.ready {
            self.await_ready(Step::new("ready", ready, timeout))?;
        }
        if let Some(warmup) = &workload.warmup {
            self.run(Step::new("warmup", warmup, timeout))?;
        }
        Ok(())
    }

    fn await_ready(&mut self, step: Step) -> Result<(), Failed> {
        let (start, mut pause) = (Instant::now(), Duration::from_millis(10));
        loop {
            let attempt = Step { timeout: step.timeout.saturating_sub(start.elapsed()), ..step };
            let Err(failed) = self.run(attempt) else { return Ok(()) };
            self.check_server()?;
            if failed.output.is_none() {
                return Err(failed);
            }
            if start.elapsed() + pause >= step.timeout {
                let message = format!("`ready` did not succeed within {}", Span(step.timeout));
                return Err(Failed { message, hung: true, ..failed });
            }
            thread::sleep(pause);
            pause = Duration::from_millis(250).min(pause * 2);
        }
    }

    /// A server may exit with success, having put itself in the background. Any other end is a failure:
    /// whatever answers in its place was not started under this configuration.
    fn check_server(&mut self) -> Result<(), Failed> {
        let exit = self.server.as_ref().and_then(|server| self.runner.children.exit_status(server.pid));
        match exit.filter(|exit| !exit.success()) {
            Some(exit) => Err(Failed {
                message: format!("`server` {}", ending(exit)),
                output: self.server.take().map(|server| server.output),
                hung: false,
            }),
            None => Ok(()),
        }
    }

    /// The status of each process that is still running.
    fn servers(&mut self) -> Vec<String> {
        self.runner.children.living().into_iter().filter_map(|pid| os::process_status(pid).ok()).collect()
    }

    fn tear_down(&mut self) -> Result<(), Failed> {
        let Some(teardown) = &self.workload.teardown else { return Ok(()) };
        let always = self.runner.is_stopping();
        let timeout = if always { self.workload.timeout().min(HURRIED) } else { self.workload.timeout() };
        self.run(Step { always, ..Step::new("teardown", teardown, timeout) }).map(drop)
    }
}
