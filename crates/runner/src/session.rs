//! A connection to the measured machine, and the order of a run's steps.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use agent::protocol::{Request as Ask, Survey};
use mitigations::compiler::Family;
use mitigations::process::Control;
use study::Config;
use study::presets::Facts;
use study::results::Record;

use crate::cells::Bench;
use crate::link::Link;
use crate::store::{Store, now};
use crate::{Error, Event, Listener, Request, pilot, prepare, rounds};

/// An agent, and what it has said of its machine.
pub struct Session {
    pub(crate) link: Link,
    pub(crate) survey: Survey,
    compilers: BTreeMap<Option<String>, Result<String, String>>,
}

/// How a run ended.
#[derive(Debug)]
pub struct Outcome {
    /// The results file.
    pub path: PathBuf,
    /// Whether the file was complete already, so that nothing was measured.
    pub replayed: bool,
}

impl Session {
    /// Starts an agent, and looks at the machine. Setting `stop` interrupts whatever is going on.
    pub fn open(stop: Arc<AtomicBool>) -> Result<Self, Error> {
        let mut link = Link::local(stop)?;
        Ok(Self { survey: link.ask(&Ask::Survey)?, link, compilers: BTreeMap::new() })
    }

    /// Undoes whatever an interrupted run left, and says what that was.
    pub fn restore() -> Result<Vec<String>, Error> {
        Link::local(Arc::default())?.ask(&Ask::Restore)
    }

    /// How a compiler, or the default one, signs its output; or why it does not work.
    pub fn compiler(&mut self, cc: Option<&str>) -> Result<Result<String, String>, Error> {
        let cc = cc.map(str::to_owned);
        if !self.compilers.contains_key(&cc) {
            self.compilers.insert(cc.clone(), self.link.ask(&Ask::Compiler(cc.clone()))?);
        }
        Ok(self.compilers[&cc].clone())
    }

    /// The machine, as it was when the session opened.
    pub fn machine(&self) -> &mitigations::Machine {
        &self.survey.machine
    }

    /// What presets need to know of the machine, and of a `source` tree if one is given.
    pub fn facts(&mut self, source: Option<&Path>) -> Result<Facts, Error> {
        let mut clang = None;
        // Debian and Ubuntu may have it only under a name with its version.
        let names = std::iter::once("clang".to_owned())
            .chain((14..=30).rev().map(|version| format!("clang-{version}")));
        for name in names.filter(|_| source.is_some()) {
            if self.compiler(Some(&name))?.is_ok() {
                clang = Some(name);
                break;
            }
        }
        Ok(Facts {
            x86_64: self.survey.machine.is_x86_64(),
            compiler: self.compiler(None)?.ok().and_then(|signature| Family::of(&signature)),
            stibp: self.survey.process[&Control::Stibp].fixed.is_none(),
            clang,
            bssl_speed: source.is_some_and(|tree| {
                ["tool", "src/tool"].iter().any(|tool| tree.join(tool).join("speed.cc").exists())
            }),
        })
    }

    /// Runs or resumes a study. Without `consent`, the machine as a whole is never changed.
    pub fn run(
        mut self,
        request: Request,
        out: Option<&Path>,
        consent: bool,
        listener: Listener,
    ) -> Result<Outcome, Error> {
        let outcome = self.steps(request, out, consent, listener);
        // The agent restores the machine as it ends. A second one checks that, and does it if the first was killed.
        self.link.close();
        match (Self::restore(), outcome) {
            (Ok(undone), outcome) => {
                undone.into_iter().for_each(|line| listener(Event::Note(line)));
                outcome
            }
            (Err(error), Err(first)) if first.to_string() != error.to_string() => {
                Err(Error::Agent(format!("{first}\nand then: {error}")))
            }
            (Err(error), _) => Err(error),
        }
    }

    fn steps(
        &mut self,
        mut request: Request,
        out: Option<&Path>,
        consent: bool,
        listener: Listener,
    ) -> Result<Outcome, Error> {
        let began = Instant::now();
        let switching =
            consent && request.study.configs.iter().any(|config| self.machine_change(config).is_some());
        if switching {
            self.link.ask::<()>(&Ask::Claim)?;
            if request.study.configs.iter().all(|config| config.name != CURRENT) {
                request.study.configs.push(Config::named(CURRENT));
            }
        }
        let mut store = Store::open(&request, &self.survey.machine, out)?;
        let mut prepared = prepare::prepare(self, &request, switching, listener)?;

        if let Some(why) = store.history.differs_from(&prepared) {
            if out.is_some() {
                return Err(Error::Stale { path: store.path().to_owned(), why });
            }
            listener(Event::Note(format!("{} {why}, so this run starts afresh", store.path().display())));
            store = Store::fresh(&request, &self.survey.machine)?;
        }
        let outcome = Outcome { path: store.path().to_owned(), replayed: store.history.finished };
        if outcome.replayed {
            return Ok(outcome);
        }
        store.begin(listener)?;

        let earlier = store.history.plan.clone();
        if earlier.is_some() {
            prepared.keep_to(&store.history);
        }
        let mut bench = Bench::new(&mut self.link, &request, prepared, store, listener);
        let plan = match earlier {
            Some(plan) => bench.ensure_baseline().map(|()| Some(plan))?,
            None => pilot::pilot(&mut bench, began)?,
        };
        if let Some(plan) = plan {
            rounds::run(&mut bench, &plan)?;
            bench.store.append(&Record::Finished { at: now() })?;
        }
        Ok(outcome)
    }
}

/// The configuration that stands for the machine as its owner has it.
pub const CURRENT: &str = "current";
