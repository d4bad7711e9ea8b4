//! `spectax plan`

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use mitigations::boot::{self, Line};
use mitigations::{System, windows};
use report::text::{Page, count};
use runner::{DEFAULT_TIME, FEWEST_ROUNDS, Preview, Request, Schedule, Session};
use study::presets::{EACH, Preset};
use study::{CURRENT, Config, Span, Study, Workload};

use super::choice::Choice;
use super::fleet;
use crate::console::{print, say};
use crate::{FAILED, NO};

#[derive(Args)]
pub struct Plan {
    /// Save the study to this new file
    #[arg(long, value_name = "STUDY")]
    out: Option<PathBuf>,
    #[command(flatten)]
    choice: Choice,
}

pub fn plan(arguments: &Plan) -> Result<u8> {
    let chosen = arguments.choice.read(EACH)?;
    let destinations = chosen.destinations();
    let planned = fleet::each(destinations.iter().flatten().collect(), |destination| {
        let mut session = Session::open(destination, chosen.fixed(), Default::default())?;
        session.ensure_unsteered()?;
        let request = chosen.request(Some(&mut session))?;
        let place = destination.host().unwrap_or(if session.is_guest() { "a guest" } else { "this machine" });
        describe(&mut session, &request, place).map(|(page, status)| (request, page, status))
    });
    if let Some(path) = &arguments.out {
        let first = planned.iter().flatten().next().map(|(request, ..)| Ok(request.clone()));
        keep(&first.unwrap_or_else(|| chosen.request(None))?, path)?;
    }
    let mut worst = 0;
    for (destination, outcome) in destinations?.iter().zip(planned) {
        worst = worst.max(match (outcome, destination.host()) {
            (Ok((_, page, status)), _) => print(&page).map(|()| status)?,
            (Err(error), None) => return Err(error),
            (Err(error), Some(host)) => {
                say(&format!("{host}: error: {error:#}"));
                FAILED
            }
        });
    }
    Ok(worst)
}

fn keep(request: &Request, path: &Path) -> Result<()> {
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

/// The plan for one machine, and the exit status that it calls for.
fn describe(session: &mut Session, request: &Request, place: &str) -> Result<(String, u8)> {
    let study = &session.completed(request.study.clone());
    let mut preview = session.preview(study)?;
    let misplaced = session.misplaced(study);
    let schedule = (study.boots() && misplaced.is_none())
        .then(|| session.schedule(study, &|config| preview.blocks(study, config)))
        .transpose()?;
    for (config, forecast) in study.configs.iter().zip(&mut preview.configs) {
        if schedule.as_ref().is_some_and(|schedule| schedule.unfit.contains(&config.name)) {
            forecast.obstacle = Some("its boots do not fit into the time".to_owned());
        }
    }

    let (mut page, linux) = (Page::default(), session.machine().system() == System::Linux);
    page.line(&format!("{}, on {place}:", study.name));
    page.line(&report::status::describe(session.machine()));
    page.heading("Configurations");
    let configs = study.configs.iter().zip(&preview.configs);
    page.table(
        "ww",
        configs.map(|(config, forecast)| config_row(session, study, config, &forecast.obstacle)),
    );
    page.heading("Changes to the machine");
    let obstacle = schedule.as_ref().and_then(|schedule| schedule.obstacle.as_ref());
    if let Some(why) = &misplaced {
        page.paragraph(&format!("This study cannot run here: {why}."));
    } else if let Some(why) = obstacle {
        let guest = if linux { " With --guest, a guest is booted instead." } else { "" };
        page.paragraph(&format!("This study cannot run here as it is: {why}.{guest}"));
    } else if session.changes_machine(study) {
        page.paragraph("These need a yes, and are undone afterwards:");
        changes(session, study, schedule.as_ref()).iter().for_each(|change| page.item("- ", change));
    } else if session.is_guest() {
        page.paragraph("None. A guest prices the mitigations of its own kernel, and not the host's.");
    } else {
        page.paragraph("None. Only the run's own processes and files are touched.");
    }
    schedule
        .iter()
        .flat_map(|schedule| &schedule.warnings)
        .for_each(|warning| page.item("Warning: ", warning));
    page.heading("Workloads");
    let workloads = study.workloads.iter().zip(&preview.workloads);
    page.table(
        "ww",
        workloads.map(|(one, obstacle)| {
            vec![one.name.clone(), with_obstacle(one.describe(), one.optional, obstacle)]
        }),
    );
    page.heading("Time");
    page.paragraph(
        &schedule.as_ref().map_or_else(|| length(study, &preview), |schedule| boots(study, schedule)),
    );
    for step in study.stages().into_iter().flatten() {
        page.item("- ", &format!("The run stops once, for this step by hand: {step}"));
    }
    if let Some(note) = request.preset.as_deref().and_then(|name| Preset::find(name)?.note()) {
        page.gap();
        page.paragraph(note);
    }
    if request.preset.as_deref() == Some(EACH) {
        page.gap();
        page.paragraph(&format!(
            "`spectax run --preset {EACH}` runs this. `--out FILE` saves it as a study to edit."
        ));
    }

    let configs = study
        .configs
        .iter()
        .zip(&preview.configs)
        .map(|(config, forecast)| (config.optional, &forecast.obstacle));
    let mut all =
        configs.chain(study.workloads.iter().map(|workload| workload.optional).zip(&preview.workloads));
    // A proposal of spectax's own is no failure where it cannot run.
    let blocked = misplaced.is_some() || obstacle.is_some() && request.preset.as_deref() != Some(EACH);
    Ok((
        page.finish(),
        NO * u8::from(blocked || all.any(|(optional, obstacle)| !optional && obstacle.is_some())),
    ))
}

fn with_obstacle(text: String, optional: bool, obstacle: &Option<String>) -> String {
    match obstacle {
        Some(why) => format!("{text}\n{}: {why}", if optional { "left out" } else { "not-applied" }),
        None => text,
    }
}

fn config_row(session: &Session, study: &Study, config: &Config, obstacle: &Option<String>) -> Vec<String> {
    let name = if config.name == study.baseline() {
        format!("{} (baseline)", config.name)
    } else {
        config.name.clone()
    };
    let mut text = match config.summary() {
        _ if *config == Config::named(CURRENT) => "the machine as it is now".to_owned(),
        summary if config.workloads.is_empty() => summary,
        summary => format!("{summary}, on {}", count(config.workloads.len(), "workload")),
    };
    let opened = boot::opens(&Line::of(config.boot.as_deref().unwrap_or_default()), session.machine());
    if !opened.is_empty() && config.cpu.is_none() {
        let each = opened.iter().map(|(title, boundaries)| match boundaries[..] {
            [boundary] if opened.len() == 1 => {
                format!("{title}, so nothing there protects {}", boundary.words())
            }
            _ => (*title).to_owned(),
        });
        text += &format!("\nleaves open: {}", Vec::from_iter(each).join(", "));
    }
    let opened = windows::Request::parse(&config.registry).map(|request| request.opens()).unwrap_or_default();
    if !opened.is_empty() {
        text += &format!("\nleaves open: {}", opened.join(", "));
    }
    vec![name, with_obstacle(text, config.optional, obstacle)]
}

/// What a study does to a real machine as a whole.
pub fn changes(session: &Session, study: &Study, schedule: Option<&Schedule>) -> Vec<String> {
    let reboots = schedule.map(|schedule| {
        format!(
            "reboot it {} (at most {}){}, and once more into its own settings; if it hears nothing for {}, it does that by itself",
            count(schedule.boots as usize, "time"),
            schedule.most_boots,
            schedule.method.map(|method| format!(" by {method}")).unwrap_or_default(),
            Span(study.target.deadline()),
        )
    });
    let each = study.configs.iter().filter_map(|config| {
        let boot = (study.boots() && config.name != CURRENT).then(|| match config.boot_part().summary() {
            _ if !config.needs_boot() && session.machine().system() != System::Linux => {
                "boot as it is".to_owned()
            }
            _ if !config.needs_boot() => "boot with the kernel's defaults".to_owned(),
            summary => summary,
        });
        let parts = Vec::from_iter(boot.into_iter().chain(session.machine_change(config)));
        (!parts.is_empty()).then(|| format!("{}: {}", config.name, parts.join(", and ")))
    });
    reboots.into_iter().chain(each).collect()
}

fn boots(study: &Study, schedule: &Schedule) -> String {
    let unknown = study.workloads.iter().any(|workload| workload.estimate().is_none());
    let over = study.time.filter(|time| schedule.time > time.0);
    format!(
        "{} and {} of about {} each: about {}{}.{}",
        count(schedule.rounds as usize, "round"),
        count(schedule.boots as usize, "boot"),
        Span(schedule.boot_time),
        Span(schedule.time),
        if unknown { ", and the time of your own commands" } else { "" },
        match over {
            Some(time) => format!(" No comparison fits into {time}."),
            None if unknown && study.time.is_some() => " The first round shows how many fit.".to_owned(),
            None => String::new(),
        }
    )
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
        (Some(rounds), _) if cells.iter().all(|workload| workload.estimate().is_some()) => {
            let round: Duration = cells.iter().filter_map(|workload| workload.estimate()).sum();
            let seconds = (round.as_secs_f64() * f64::from(rounds + 1)).ceil();
            format!(
                "{each} {}: about {}, and the builds.",
                count(rounds as usize, "round"),
                Span(Duration::from_secs_f64(seconds))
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
