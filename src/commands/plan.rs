//! `spectax plan`

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use report::text::{Page, count};
use runner::{CURRENT, DEFAULT_TIME, FEWEST_ROUNDS, Preview, Session};
use study::{Span, Study, Workload};
use workloads::SLICE;

use crate::NO;
use crate::cli::Plan;
use crate::console::{print, say};

pub fn plan(arguments: &Plan) -> Result<u8> {
    let mut session = Session::open(Default::default())?;
    let request = arguments.choice.request(&mut session)?;
    let study = &request.study;
    if let Some(path) = &arguments.out {
        save(study, path).with_context(|| format!("cannot save the study as {}", path.display()))?;
        say(&format!("Saved the study as {}", path.display()));
        let moved = path.canonicalize()?.parent() != Some(&request.dir);
        if moved
            && study.workloads.iter().any(|workload| workload.builtin.is_none() && workload.dir.is_none())
        {
            say(&format!(
                "warning: its commands expect $STUDY_DIR, which is a study's own folder, to be {}",
                request.dir.display()
            ));
        }
    }
    let preview = session.preview(study)?;

    let mut page = Page::default();
    page.line(&format!("{}, on this machine:", study.name));
    page.line(&report::status::describe(session.machine()));
    configs(&mut page, study, &preview);
    page.heading("Workloads");
    let workloads = study.workloads.iter().zip(&preview.workloads);
    page.table(
        "ww",
        workloads.map(|(workload, obstacle)| {
            vec![workload.name.clone(), with_obstacle(describe(workload), workload.optional, obstacle)]
        }),
    );
    page.heading("Time");
    page.paragraph(&length(study, &preview));
    print(&page.finish())?;

    let configs = study
        .configs
        .iter()
        .zip(&preview.configs)
        .map(|(config, forecast)| (config.optional, &forecast.obstacle));
    let mut all =
        configs.chain(study.workloads.iter().map(|workload| workload.optional).zip(&preview.workloads));
    Ok(if all.any(|(optional, obstacle)| !optional && obstacle.is_some()) { NO } else { 0 })
}

/// Never replaces a file, which may be a study that somebody has edited.
fn save(study: &Study, path: &Path) -> Result<()> {
    let text = study.to_toml()?;
    if fs::read_to_string(path).is_ok_and(|there| there == text) {
        return Ok(());
    }
    Ok(fs::File::create_new(path)?.write_all(text.as_bytes())?)
}

fn with_obstacle(text: String, optional: bool, obstacle: &Option<String>) -> String {
    match obstacle {
        Some(why) => format!("{text}\n{}: {why}", if optional { "left out" } else { "not-applied" }),
        None => text,
    }
}

fn configs(page: &mut Page, study: &Study, preview: &Preview) {
    page.heading("Configurations");
    let configs = || study.configs.iter().zip(&preview.configs);
    let mut rows: Vec<Vec<String>> = configs()
        .map(|(config, forecast)| {
            let name = if config.name == study.baseline() {
                format!("{} (baseline)", config.name)
            } else {
                config.name.clone()
            };
            let only = if config.workloads.is_empty() {
                String::new()
            } else {
                format!(", on {}", count(config.workloads.len(), "workload"))
            };
            vec![name, with_obstacle(config.summary() + &only, config.optional, &forecast.obstacle)]
        })
        .collect();
    let changes: Vec<String> = configs()
        .filter_map(|(config, forecast)| {
            Some(format!("{}: {}", config.name, forecast.machine_change.as_ref()?))
        })
        .collect();
    if !changes.is_empty() && study.configs.iter().all(|config| config.name != CURRENT) {
        rows.push(vec![CURRENT.to_owned(), "the machine as it is now".to_owned()]);
    }
    page.table("ww", rows);
    page.heading("Changes to the machine");
    page.paragraph(if changes.is_empty() {
        "None. Only the run's own processes and files are touched."
    } else {
        "These need a yes, and are undone afterwards:"
    });
    changes.iter().for_each(|change| page.item("- ", change));
}

fn describe(workload: &Workload) -> String {
    let own = workload.as_builtin().map(|builtin| format!("built-in: {}", builtin.about));
    let build = workload.build.iter().map(|command| ("build", command));
    let commands = build.chain(workload.steps()).map(|(key, command)| format!("{key}: {command}"));
    let metrics = workload.metrics.iter().map(|metric| format!("metric: {}", metric.label()));
    own.into_iter().chain(commands).chain(metrics).collect::<Vec<_>>().join("\n")
}

fn length(study: &Study, preview: &Preview) -> String {
    let configs =
        study.configs.iter().zip(&preview.configs).filter(|(_, forecast)| forecast.obstacle.is_none());
    let workloads =
        || study.workloads.iter().zip(&preview.workloads).filter(|(_, obstacle)| obstacle.is_none());
    let cells: Vec<&Workload> = configs
        .flat_map(|(config, _)| {
            workloads().map(|(workload, _)| workload).filter(|workload| config.measures(workload))
        })
        .collect();
    let each = format!("A round is {}, in random order.", count(cells.len(), "run"));
    match (study.rounds, study.time) {
        (Some(rounds), _) if cells.iter().all(|workload| workload.builtin.is_some()) => {
            let seconds = (SLICE.as_secs_f64() * 1.3 * cells.len() as f64 * f64::from(rounds + 1)).ceil();
            format!(
                "{each} {}: about {}, and the builds.",
                count(rounds as usize, "round"),
                Span(std::time::Duration::from_secs_f64(seconds))
            )
        }
        (Some(rounds), _) => format!(
            "{each} {}, and one as a pilot, which gives the time that they will take.",
            count(rounds as usize, "round")
        ),
        (None, Some(time)) => format!("{each} As many rounds as fit into {time}."),
        (None, None) => format!(
            "{each} A pilot fixes the number of rounds: as many as the noise calls for within {}, and at least {FEWEST_ROUNDS}.",
            Span(DEFAULT_TIME)
        ),
    }
}
