//! The fastest measured configuration that keeps the protection asked for.

use mitigations::Boundary;
use mitigations::boot::{Role, role};
use serde::Serialize;
use stats::Verdict;
use study::{CURRENT, Config};

use crate::analysis::gaps;
use crate::words::exposures;
use crate::words::figures::change;
use crate::{ConfigReport, Difference, Error, Exposure, Ratio, Report};

const IN_PROCESS: &str = "None of the kernel's boundaries protects code inside one process from other code there, such as \
                          a browser from the scripts that it runs.";

/// What is to be advised on.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// The boundaries to protect. With none, nothing that the machine has now is given up.
    pub protect: Vec<Boundary>,
    /// Whether the advice is for guests like the one that was measured.
    pub for_guests: bool,
}

/// The advice for one machine.
#[derive(Debug, Default, Serialize)]
pub struct Advice {
    /// Its label.
    pub machine: String,
    /// The boundaries that were asked for.
    pub protect: Vec<Boundary>,
    /// The configuration that stands for the machine as it is.
    pub current: Option<String>,
    /// What to use; absent if the results support no advice.
    pub advice: Option<Choice>,
    /// Why they support none.
    pub reason: Option<String>,
    /// Why each other configuration was not chosen.
    pub passed_over: Vec<String>,
    /// What the advice does not cover.
    pub notes: Vec<String>,
    /// The report's warnings.
    pub warnings: Vec<String>,
}

/// The configuration to use.
#[derive(Debug, Serialize)]
pub struct Choice {
    /// Its name.
    pub config: String,
    /// What to set; absent if nothing is to change.
    pub setting: Option<String>,
    /// Its kernel parameters, which replace the mitigation options on the machine's command line.
    pub boot: Option<String>,
    /// Its speed against the machine as it is.
    #[serde(flatten)]
    pub speed: Ratio,
    /// The protection that the machine has now, and would lose.
    pub gives_up: Vec<Exposure>,
    /// Everything in its state that differs.
    pub differences: Vec<Difference>,
    /// Where it protects the boundaries asked for only in part, or not at all.
    pub not_fully_protected: Vec<Exposure>,
    /// Those of them where it does nothing.
    pub unprotected: Vec<Exposure>,
}

impl Advice {
    /// Advises on one machine. It changes nothing.
    pub fn on(report: &Report, question: &Question) -> Result<Self, Error> {
        let mut advice =
            Self { machine: report.label.clone(), protect: question.protect.clone(), ..Self::default() };
        advice.notes.push(IN_PROCESS.to_owned());
        if report.guest || report.machine.hypervisor.is_some() {
            advice
                .notes
                .push("The measured machine is a guest. Nothing here is advice for its host.".to_owned());
        }
        let current = match refusal(report, question).map_or_else(|| present(report), Err) {
            Ok(current) => current,
            Err(why) => return Ok(Self { reason: Some(why.to_owned()), ..advice }),
        };
        let report = report.against(&current.name)?;
        advice.current = Some(report.baseline.clone());
        match choose(&report, &question.protect, &mut advice.passed_over) {
            Ok(chosen) => advice.advice = Some(choice(&report, chosen, &question.protect)),
            Err(why) => advice.reason = Some(why),
        }
        Ok(Self { warnings: report.warnings, ..advice })
    }

    /// Whether there is advice, and it leaves none of the boundaries asked for wide open.
    pub fn is_yes(&self) -> bool {
        self.advice.as_ref().is_some_and(|choice| choice.unprotected.is_empty())
    }
}

fn refusal(report: &Report, question: &Question) -> Option<&'static str> {
    let of_hosts = question
        .protect
        .iter()
        .any(|boundary| matches!(boundary, Boundary::GuestHost | Boundary::GuestGuest));
    let own = [
        (
            report.guest && of_hosts,
            "guest-host and guest-guest are a host's to protect, and these results are a guest's",
        ),
        (
            report.guest && !question.for_guests,
            "these results are a guest's, and say nothing of its host; with --guest, the advice is for guests like it",
        ),
        (report.machine.vulnerabilities.is_empty(), "the system did not report what it protects against"),
    ];
    report.doubt().or_else(|| own.into_iter().find_map(|(applies, why)| applies.then_some(why)))
}

/// The configuration that stands for the machine as it is.
fn present(report: &Report) -> Result<&ConfigReport, &'static str> {
    let find = |wanted: &dyn Fn(&Config) -> bool| {
        let mut found = report.base().into_iter().chain(&report.configs);
        found.find(|config| !config.results.is_empty() && wanted(&config.asked))
    };
    let untouched =
        |config: &Config| config.runs_like(&Config { env: config.env.clone(), ..Config::default() });
    // A guest of ours has no owner, so the kernel's defaults stand for it.
    let default = |config: &Config| {
        report.guest && config.boot.as_deref().is_some_and(|line| matches!(role(line), Role::Default))
    };
    find(&|config| config.name == CURRENT).or_else(|| find(&untouched)).or_else(|| find(&default)).ok_or(
        "no measured configuration is the machine as it is; add one named `current` that asks for nothing",
    )
}

fn gaps_of(report: &Report, config: &ConfigReport, protect: &[Boundary], wholly: bool) -> Vec<Exposure> {
    let subject = report.data.subjects.iter().find(|subject| subject.asked.name == config.name);
    subject.map(|subject| gaps(subject, protect, wholly)).unwrap_or_default()
}

/// `report` is against the machine as it is.
fn choose<'a>(
    report: &'a Report,
    protect: &[Boundary],
    passed_over: &mut Vec<String>,
) -> Result<&'a ConfigReport, String> {
    let current = report.base().ok_or("the machine as it is was not measured")?;
    if let Some(why) = report.doubt_about(current) {
        return Err(why);
    }

    // Protection comes before speed: first the holes that are wide open, then those that are partly closed.
    let holes = |config: &ConfigReport| {
        [true, false].map(|wholly| {
            gaps_of(report, config, protect, wholly).iter().map(|gap| gap.boundaries.len()).sum::<usize>()
        })
    };
    let speed = |config: &ConfigReport| config.mean().ratio.unwrap_or(0.0);
    let (mut fit, mut unsettled) = (vec![current], None);
    for config in report.others() {
        let (name, verdict) = (&config.name, config.geomean.map(|mean| mean.verdict));
        let mut lost = config.exposes.clone();
        lost.retain(|exposure| {
            protect.is_empty() || exposure.boundaries.iter().any(|boundary| protect.contains(boundary))
        });
        let safer = holes(config) < holes(current);
        let doubt = report.doubt_about(config).or_else(|| {
            (config.rows_in_mean() != current.rows_in_mean())
                .then(|| format!("`{name}` was not measured on every workload"))
        });
        passed_over.push(if !lost.is_empty() {
            format!("`{name}` gives up protection against {}", exposures(&lost))
        } else if config.state == current.state
            && config.asked.builds_like(&current.asked)
            && config.status.is_measured()
        {
            format!("`{name}` ends in the same state as `{}`", current.name)
        } else if let Some(why) = doubt {
            why
        } else if safer || verdict == Some(Verdict::Faster) {
            fit.push(config);
            continue;
        } else if verdict == Some(Verdict::Unclear) && config.mean().high > Some(1.0 + report.margin) {
            let why = format!(
                "whether `{name}` is faster is unclear, at {}; measure more rounds",
                change(config.mean())
            );
            unsettled.get_or_insert_with(|| why.clone());
            why
        } else {
            format!("`{name}` is no faster, at {}", change(config.mean()))
        });
    }
    fit.sort_by(|a, b| holes(a).cmp(&holes(b)).then(speed(b).total_cmp(&speed(a))));
    let best = fit[0];
    passed_over.extend(fit[1..].iter().filter(|config| config.name != current.name).map(|config| {
        let why = if holes(config) > holes(best) { "protects less" } else { "measured slower" };
        format!("`{}` {why} than `{}`, at {}", config.name, best.name, change(config.mean()))
    }));
    unsettled.filter(|_| best.name == current.name).map_or(Ok(best), Err)
}

fn choice(report: &Report, config: &ConfigReport, protect: &[Boundary]) -> Choice {
    let changes = config.name != report.baseline;
    Choice {
        config: config.name.clone(),
        setting: changes.then(|| config.asked.summary()),
        boot: config.asked.boot.clone().filter(|_| changes),
        speed: config.mean(),
        gives_up: config.exposes.clone(),
        differences: config.differences.clone(),
        not_fully_protected: gaps_of(report, config, protect, false),
        unprotected: gaps_of(report, config, protect, true),
    }
}
