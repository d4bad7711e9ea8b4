//! Looks at the builds of all configurations together, once they are made.

use agent::protocol::{Built, Job};
use study::Config;

use super::Attempt;
use crate::cells::Cell;
use crate::judge::{self, Build, Finding};
use crate::{Error, Session};

/// A build that writes outside its own folder may have replaced the program of an earlier one.
pub(super) fn look_again(session: &mut Session, attempts: &mut [Attempt]) -> Result<(), Error> {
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
        references.extend(session.build(&job)?.ok().map(|built| (job, built)));
    }
    Ok(references)
}

pub(super) fn judge_builds(session: &mut Session, attempts: &mut [Attempt]) -> Result<(), Error> {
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
