//! Builds workloads, each toolchain in a folder of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mitigations::compiler::cxx_beside;
use study::{Command, Toolchain};
use workloads::{Kind, PROGRAM_BINARY};

use crate::exec::{Launch, Runner, Step};
use crate::protocol::{Built, Fault, Job};
use crate::{census, compiler, files, folder, os, proof, scratch, variables};

/// Stands in for the time of day in builds, so that a resumed run can tell that it built the same program.
const BUILD_DATE: &str = "1700000000";

struct Folder {
    path: PathBuf,
    /// The variables that lead its commands to hardening compilers.
    wrapped: Vec<(&'static str, OsString)>,
    outcome: Result<(), Fault>,
}

/// A build's command, what its configuration adds, and the files and variables that its workload brings.
type Recipe = (Command, Toolchain, BTreeMap<String, String>, BTreeMap<String, String>);

/// The builds so far. Workloads with the same recipe share one.
#[derive(Default)]
pub(crate) struct Builds {
    done: BTreeMap<Recipe, Folder>,
    /// A folder that lasts through boots, to build in instead of the scratch folder.
    pub kept: Option<PathBuf>,
}

fn recipe(job: &Job) -> Option<Recipe> {
    let workload = &job.workload;
    let (command, source) = match workload.as_builtin().map(|builtin| (builtin.name, &builtin.kind)) {
        Some((name, &Kind::Program(source))) => (
            Command::Shell(format!("$CC -O2 $CFLAGS {name}.c -o {PROGRAM_BINARY}")),
            Some((format!("{name}.c"), source.to_owned())),
        ),
        _ => (workload.build.clone()?, None),
    };
    let files = workload.files.clone().into_iter().chain(source).collect();
    Some((command, job.setting.config.toolchain(workload), files, workload.env.clone()))
}

/// The files of a job that are inspected and watched.
pub(crate) fn binaries(job: &Job) -> Vec<String> {
    let program = job.workload.builtin.is_some() && job.workload.is_built();
    if program { vec![PROGRAM_BINARY.to_owned()] } else { job.workload.binary.clone() }
}

impl Builds {
    /// Gives `launch` the folder and the variables that a job's commands run with.
    pub fn place(&self, job: &Job, scratch: &Path, launch: &mut Launch) {
        launch.env.insert(scratch::VARIABLE.to_owned(), scratch.into());
        self.place_build(job, launch);
        variables::give(&job.workload, &job.dir, launch);
    }

    fn place_build(&self, job: &Job, launch: &mut Launch) {
        let Some(recipe) = recipe(job) else {
            launch.cwd =
                Some(job.workload.dir.as_ref().map_or_else(|| job.dir.clone(), |dir| job.dir.join(dir)));
            return;
        };
        let folder = self.done.get(&recipe);
        launch.cwd = folder.map(|folder| folder.path.clone());
        let Toolchain { cc, cflags, env, .. } = recipe.1;
        // The flags are set even when empty, so that none inherited by the baseline alone skew the comparison.
        let own = [
            ("CXX", cc.as_deref().and_then(cxx_beside)),
            ("CC", Some(cc.unwrap_or_else(compiler::default))),
            ("CXXFLAGS", Some(cflags.clone())),
            ("CFLAGS", Some(cflags)),
        ];
        let own = own.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        launch.env.extend(own.chain(env).map(|(name, value)| (name, value.into())));
        launch.env.extend(
            folder
                .iter()
                .flat_map(|folder| &folder.wrapped)
                .map(|(name, value)| ((*name).to_owned(), value.clone())),
        );
    }

    /// Builds a job's workload unless that is done, and inspects its binaries.
    pub fn build(&mut self, runner: &mut Runner, job: &Job, scratch: &Path) -> Result<Result<Built, Fault>> {
        if let Some(why) = compiler::ABSENCE.filter(|_| job.workload.builtin.is_some()) {
            return Ok(Err(Fault::plain(why.to_owned())));
        }
        let recipe = recipe(job).context("the workload has no build")?;
        if !self.done.contains_key(&recipe) {
            self.make(runner, job, &recipe, scratch)?;
        }
        let (Folder { path, outcome, .. }, binaries) = (&self.done[&recipe], binaries(job));
        let policy = recipe.1.harden.filter(|policy| !policy.is_experiment());
        let checked = || policy.map(|policy| proof::check(path, &binaries, &policy)).unwrap_or_default();
        Ok(outcome
            .clone()
            .and_then(|()| inspect(path, &binaries))
            .map(|built| Built { checked: checked(), ..built }))
    }

    /// Runs a build, unless it was finished in an earlier boot.
    fn make(&mut self, runner: &mut Runner, job: &Job, recipe: &Recipe, scratch: &Path) -> Result<()> {
        let parent = self.kept.clone().unwrap_or_else(|| scratch.to_owned());
        // Names of one length, so that a path compiled into a program shifts nothing.
        let path =
            parent.join(format!("build-{:016x}", xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(recipe)?)));
        let finished = path.with_extension("finished");
        let wrapped = compiler::wrapped(&recipe.1, &parent)?;
        self.done.insert(recipe.clone(), Folder { path: path.clone(), wrapped, outcome: Ok(()) });
        if finished.exists() {
            return Ok(());
        }
        if path.exists() {
            files::remove_tree(&path).with_context(|| format!("cannot clear {}", path.display()))?;
        }
        fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
        folder::write_files(&recipe.2, &path)
            .with_context(|| format!("cannot write to {}", path.display()))?;
        let mut launch = Launch::default();
        self.place(job, scratch, &mut launch);
        launch.env.insert(
            "SOURCE_DATE_EPOCH".to_owned(),
            std::env::var_os("SOURCE_DATE_EPOCH").unwrap_or(BUILD_DATE.into()),
        );
        let ran = runner.run(Step::new("build", &recipe.0, job.workload.build_timeout()), &launch);
        runner.children.end_all()?;
        if ran.is_ok() && self.kept.is_some() {
            os::flush();
            fs::write(&finished, "")?;
        }
        self.done
            .entry(recipe.clone())
            .and_modify(|folder| folder.outcome = ran.map(drop).map_err(Fault::from));
        Ok(())
    }
}

fn inspect(folder: &Path, binaries: &[String]) -> Result<Built, Fault> {
    let mut built = Built::default();
    for name in binaries {
        let path = folder.join(name);
        // A file elsewhere would be overwritten by the next toolchain's build, and measured under both names.
        let inside = path.canonicalize().and_then(|real| Ok(real.starts_with(folder.canonicalize()?)));
        let bytes = match inside.and_then(|inside| inside.then(|| fs::read(&path)).transpose()) {
            Ok(Some(bytes)) => bytes,
            Ok(None) => {
                return Err(Fault::plain(format!("`binary` {name} lies outside the build's own folder")));
            }
            Err(error) => {
                return Err(Fault::plain(format!("`build` left no binary {name} in its folder: {error}")));
            }
        };
        census::add(&bytes, &mut built);
    }
    Ok(built)
}
