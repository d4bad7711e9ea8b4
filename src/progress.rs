//! Shows how far a run has come: a bar on a terminal, and a line now and then in a log.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use report::text::printable;
use runner::Event;
use study::Span;

use crate::console::say;

const STEPS: u32 = 1000;
const LOG_EVERY: Duration = Duration::from_secs(10);

pub struct Progress {
    bar: ProgressBar,
    /// When the last line went to the log, and whether it was about the rounds.
    logged: Option<(Instant, bool)>,
    /// The failures that have been mentioned. The report has them all, with their output.
    failed: HashSet<String>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("[{bar:24}] {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        Self {
            bar: ProgressBar::new(STEPS.into()).with_style(style.progress_chars("=> ")),
            logged: None,
            failed: HashSet::new(),
        }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Preparing(what) => self.update(&what, false),
            Event::Measuring { round, rounds, done, left } => {
                self.bar.set_position(
                    (1..=STEPS).take_while(|&step| f64::from(step) <= done * f64::from(STEPS)).count() as u64,
                );
                let left = Span(Duration::from_secs(left.as_secs() + 1));
                self.update(&format!("round {round} of {rounds}, about {left} left"), true);
            }
            Event::Note(note) => self.bar.suspend(|| say(&format!("note: {note}"))),
            Event::Failed(failure) => {
                let line =
                    format!("failed: {} under {}: {}", failure.workload, failure.config, failure.message);
                if self.failed.insert(line.clone()) {
                    let output = failure.output.lines().map(|line| format!("\n  | {line}"));
                    self.bar.suspend(|| say(&output.fold(line, |all, more| all + &more)));
                }
            }
        }
    }

    fn update(&mut self, message: &str, measuring: bool) {
        if !self.bar.is_hidden() {
            self.bar.set_message(printable(message));
        } else if self
            .logged
            .is_none_or(|(at, was_measuring)| at.elapsed() >= LOG_EVERY || was_measuring != measuring)
        {
            self.logged = Some((Instant::now(), measuring));
            say(message);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
