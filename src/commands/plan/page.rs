//! The plan for one machine, for people.

use anyhow::Result;
use mitigations::{System, boot, windows};
use report::text::{Layout, Page, count};
use runner::{RunRequest, Session};
use study::presets::{EACH, Preset};
use study::{CURRENT, Config, Study};

use super::{duplicates, time};
use crate::exit::NO;
use crate::machines::consent::changes;

/// The plan for one machine.
pub struct Described {
    pub page: String,
    /// The exit status that it calls for.
    pub status: u8,
    /// Whether the study needs reboots that the machine is not ready for.
    pub cannot_reboot: bool,
}

pub fn describe(session: &mut Session, request: &RunRequest, place: &str) -> Result<Described> {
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

    let study = &study.masked();
    let (mut page, linux) = (Page::default(), session.machine().system() == System::Linux);
    page.line(&format!("{}, on {place}:", study.name));
    page.line(&report::status::describe(session.machine()));
    page.heading("Configurations");
    let configs = study.configs.iter().zip(&preview.configs).zip(duplicates::twins(session, study, &preview));
    page.table(
        "ww",
        configs
            .map(|((config, forecast), twin)| config_row(session, study, config, &forecast.obstacle, twin))
            .collect(),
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
        workloads
            .map(|(one, obstacle)| {
                vec![one.name.clone(), with_obstacle(one.describe(), one.optional, obstacle)]
            })
            .collect(),
    );
    page.heading("Time");
    page.paragraph(
        &schedule.as_ref().map_or_else(
            || time::without_boots(study, &preview),
            |schedule| time::with_boots(study, schedule),
        ),
    );
    for step in study.stages().into_iter().flatten() {
        page.item("- ", &format!("The run stops once, for this step by hand: {step}"));
    }
    if let Some(note) = request.preset.as_deref().and_then(|name| Preset::find(name)?.note()) {
        page.gap();
        page.paragraph(note);
    }

    let configs = study
        .configs
        .iter()
        .zip(&preview.configs)
        .map(|(config, forecast)| (config.optional, &forecast.obstacle));
    let mut all =
        configs.chain(study.workloads.iter().map(|workload| workload.optional).zip(&preview.workloads));
    // `each` is only what `plan` shows by default, so a machine that cannot reboot for it does not fail the
    // command.
    let blocked = misplaced.is_some() || obstacle.is_some() && request.preset.as_deref() != Some(EACH);
    let status = NO * u8::from(blocked || all.any(|(optional, obstacle)| !optional && obstacle.is_some()));
    Ok(Described { page: page.finish(), status, cannot_reboot: obstacle.is_some() })
}

fn with_obstacle(text: String, optional: bool, obstacle: &Option<String>) -> String {
    match obstacle {
        Some(why) => format!("{text}\n{}: {why}", if optional { "left out" } else { "not-applied" }),
        None => text,
    }
}

fn config_row(
    session: &Session,
    study: &Study,
    config: &Config,
    obstacle: &Option<String>,
    twin: Option<&str>,
) -> Vec<String> {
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
    let opened = boot::opens(&config.boot_line(), session.machine());
    if !opened.is_empty() && config.cpu.is_none() {
        let each = opened.iter().map(|(title, boundaries)| match boundaries[..] {
            [boundary] if opened.len() == 1 => {
                format!("{title}, so nothing there protects {}", boundary.prose())
            }
            _ => (*title).to_owned(),
        });
        text += &format!("\nleaves open: {}", Vec::from_iter(each).join(", "));
    }
    let opened =
        windows::RegistryRequest::parse(&config.registry).map(|request| request.opens()).unwrap_or_default();
    if !opened.is_empty() {
        text += &format!("\nleaves open: {}", opened.join(", "));
    }
    if let Some(twin) = twin {
        text += &format!("\nwill end in the same state as `{twin}`, so the two differ only by noise");
    }
    vec![name, with_obstacle(text, config.optional, obstacle)]
}
