//! Turns the arguments that `plan` and `run` share into a study.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use runner::{Request, Session};
use study::presets::{FIRST_RUN, Preset, SESES, SWITCHES};
use study::{Command, Study};

use crate::cli::Choice;

impl Choice {
    pub fn request(&self, session: &mut Session) -> Result<Request> {
        let request = self.resolve(session)?;
        ensure!(
            request.dir.to_str().is_some(),
            "the name of the folder {} is not UTF-8, so results cannot record it",
            request.dir.display()
        );
        Ok(request)
    }

    fn resolve(&self, session: &mut Session) -> Result<Request> {
        let here = std::env::current_dir().context("cannot tell the current folder")?;
        let adjust = |study: &mut Study| {
            if self.rounds.is_some() || self.time.is_some() {
                (study.rounds, study.time) = (self.rounds, self.time);
            }
            if !self.command.is_empty() {
                study.measure_only(Command::typed(self.command.clone()), here.clone());
            }
        };
        if let Some(path) = &self.study {
            let study = study::load(path, adjust)?;
            let folder = here.join(path.parent().unwrap_or(Path::new("")));
            return Ok(Request { study, dir: folder.canonicalize().unwrap_or(folder), preset: None });
        }
        let name = match (self.preset.as_deref(), self.command.is_empty()) {
            (None, true) => FIRST_RUN,
            (None | Some(SWITCHES), false) => SWITCHES,
            (Some(name), true) => name,
            (Some(name), false) => {
                bail!("the preset `{name}` builds its own programs; leave --preset out to measure a command")
            }
        };
        let tree = self.tree(name, &here)?;
        let mut study =
            Preset::find(name).context("no preset has that name")?.study(&session.facts(tree.as_deref())?);
        adjust(&mut study);
        study.check()?;
        Ok(Request { study, dir: tree.unwrap_or(here), preset: Some(name.to_owned()) })
    }

    /// The source tree that a preset builds, if it builds one.
    fn tree(&self, preset: &str, here: &Path) -> Result<Option<PathBuf>> {
        if preset != SESES {
            ensure!(self.source.is_none(), "the preset `{preset}` takes no --source");
            return Ok(None);
        }
        let tree = self.source.as_ref().map_or(here.to_owned(), |source| here.join(source));
        let has_headers = ["include", "src/include"]
            .iter()
            .any(|include| tree.join(include).join("openssl/base.h").exists());
        ensure!(
            has_headers && tree.join("CMakeLists.txt").exists(),
            "{} is no BoringSSL tree; name one with --source",
            tree.display()
        );
        Ok(Some(tree.canonicalize()?))
    }
}
