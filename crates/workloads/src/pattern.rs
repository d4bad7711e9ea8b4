//! Regular expressions over a run's output.

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

/// Text whose presence, or absence, shows that a run did not do its work.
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
        self.line(outputs)?.map(drop).ok_or_else(|| unmatched(&self.0))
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

/// `^` and `$` match at lines, however those end.
pub(crate) fn compile(regex: &str) -> Result<Regex, String> {
    RegexBuilder::new(regex).multi_line(true).crlf(true).build().map_err(|error| {
        let text = error.to_string();
        format!("the regex is not valid: {}", text.rsplit("error: ").next().unwrap_or(&text))
    })
}

pub(crate) fn unmatched(regex: &str) -> String {
    format!("printed nothing that matches '{regex}'")
}
