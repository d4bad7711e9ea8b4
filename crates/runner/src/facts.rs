//! What presets choose their configurations by.

use std::path::Path;

use mitigations::compiler::Family;
use mitigations::process::Control;
use study::presets::Facts;

use crate::{Error, Session};

impl Session {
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
            machine: self.survey.machine.clone(),
            booted: self.survey.booted.clone(),
            guest: self.is_guest(),
            compiler: self.compiler(None)?.ok().and_then(|signature| Family::of(&signature)),
            stibp: self.survey.process[&Control::Stibp].fixed.is_none(),
            clang,
            bssl_speed: source.is_some_and(|tree| {
                ["tool", "src/tool"].iter().any(|tool| tree.join(tool).join("speed.cc").exists())
            }),
        })
    }
}
