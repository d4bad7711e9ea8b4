//! `spectax plan`

mod duplicates;
mod hint;
mod page;
mod time;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use runner::{RunRequest, Session};
use study::Study;
use study::presets::EACH;

use crate::arguments::study_options::StudyOptions;
use crate::console::{print, say};
use crate::machines::fleet;

#[derive(Args)]
pub struct Plan {
    /// Save the study to this new file
    #[arg(long, value_name = "STUDY")]
    out: Option<PathBuf>,
    #[command(flatten)]
    choice: StudyOptions,
}

pub fn plan(arguments: &Plan) -> Result<u8> {
    let chosen = arguments.choice.read(EACH)?;
    let destinations = chosen.destinations();
    let planned = fleet::each(destinations.iter().flatten().collect(), |destination| {
        let mut session = Session::open(destination, chosen.fixed(), Default::default())?;
        session.ensure_not_leased()?;
        let request = chosen.request(Some(&mut session))?;
        let place = destination.host().unwrap_or(if session.is_guest() { "a guest" } else { "this machine" });
        page::describe(&mut session, &request, place).map(|described| (request, described))
    });
    if let Some(path) = &arguments.out {
        let first = planned.iter().flatten().next().map(|(request, ..)| Ok(request.clone()));
        keep(&first.unwrap_or_else(|| chosen.request(None))?, path)?;
    }
    let runnable = planned.iter().flatten().find(|(_, described)| described.status == 0);
    let hint = runnable.map(|(request, described)| {
        hint::write(&chosen, &request.study, arguments.out.as_deref(), described.cannot_reboot)
    });
    let mut worst = 0;
    for (destination, outcome) in destinations?.iter().zip(planned) {
        worst = worst.max(match outcome {
            Ok((_, described)) => print(&described.page).map(|()| described.status)?,
            Err(error) => fleet::blame(destination.host(), error)?,
        });
    }
    print(&hint.unwrap_or_default()).map(|()| worst)
}

fn keep(request: &RunRequest, path: &Path) -> Result<()> {
    save(&request.study, path).with_context(|| format!("cannot save the study as {}", path.display()))?;
    say(&format!("Saved the study as {}", path.display()));
    let moved = path.canonicalize()?.parent() != Some(&request.dir);
    if moved
        && request
            .study
            .workloads
            .iter()
            .any(|workload| workload.uses_study_folder() && workload.dir.is_none())
    {
        let dir = request.dir.display();
        say(&format!("warning: its commands expect $STUDY_DIR, which is a study's own folder, to be {dir}"));
    }
    Ok(())
}

/// Never replaces a file, which may be a study that somebody has edited.
fn save(study: &Study, path: &Path) -> Result<()> {
    let text = study.to_toml()?;
    if fs::read_to_string(path).is_ok_and(|there| there == text) {
        return Ok(());
    }
    Ok(fs::File::create_new(path)?.write_all(text.as_bytes())?)
}
