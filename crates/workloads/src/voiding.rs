//! Text whose presence, or absence, shows that a run did not do its work.

use serde::{Deserialize, Serialize};

use crate::metric::compile;

/// A regular expression to look for in a run's output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Pattern(pub String);

impl Pattern {
    /// Says what is wrong with it, if anything is.
    pub fn check(&self) -> Result<(), String> {
        compile(&self.0).map(drop)
    }

    /// Fails unless one of `outputs` holds it.
    pub fn expect(&self, outputs: &[&str]) -> Result<(), String> {
        self.line(outputs)?.map(drop).ok_or_else(|| format!("printed nothing that matches '{}'", self.0))
    }

    /// Fails if one of `outputs` holds it.
    pub fn reject(&self, outputs: &[&str]) -> Result<(), String> {
        self.line(outputs)?.map_or(Ok(()), |line| Err(format!("printed \"{line}\", which voids the run")))
    }

    /// The start of the line on which it first matches.
    fn line(&self, outputs: &[&str]) -> Result<Option<String>, String> {
        let regex = compile(&self.0)?;
        Ok(outputs.iter().find_map(|output| {
            let start = output[..regex.find(output)?.start()].rfind('\n').map_or(0, |at| at + 1);
            Some(output[start..].lines().next().unwrap_or_default().trim().chars().take(200).collect())
        }))
    }
}
