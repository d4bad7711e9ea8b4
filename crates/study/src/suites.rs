//! Turns the workloads as a study lists them into those that are measured.

use std::path::Path;

use crate::mistake::Mistake;
use crate::{Command, Study, Workload};

/// Gives each workload its name. `_folder` is the study's.
pub(crate) fn resolve(study: &mut Study, _folder: &Path) -> Result<(), Mistake> {
    for workload in study.workloads.iter_mut().filter(|workload| workload.name.is_empty()) {
        workload.name =
            workload.builtin.clone().or(workload.run.as_ref().map(Command::label)).unwrap_or_default();
    }
    Ok(())
}

impl Workload {
    /// The workloads that `--suite` names.
    pub fn chosen(names: &[String]) -> Result<Vec<Self>, String> {
        Ok(names.iter().map(|name| Self::from_builtin(name)).collect())
    }
}
