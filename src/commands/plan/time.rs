//! How long a study will take, in a sentence.

use std::time::Duration;

use report::text::count;
use runner::{DEFAULT_TIME, FEWEST_ROUNDS, Preview, Schedule};
use study::{Span, Study, Workload};

pub fn with_boots(study: &Study, schedule: &Schedule) -> String {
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

pub fn without_boots(study: &Study, preview: &Preview) -> String {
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
