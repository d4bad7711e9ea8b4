//! Excuses for findings that the user has judged.

use std::fmt;
use std::str::FromStr;

use crate::Rule;

/// Excuses the findings in one symbol: `SYMBOL` for all, or `RULE:SYMBOL` for those of one rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waiver {
    /// The one rule that it excuses, if it is so narrow.
    pub rule: Option<Rule>,
    /// The symbol, exactly as findings name it.
    pub symbol: String,
}

impl FromStr for Waiver {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (rule, symbol) = match text.split_once(':') {
            Some((rule, symbol)) => (Some(rule.parse()?), symbol),
            None => (None, text),
        };
        if symbol.is_empty() {
            return Err("a waiver needs a symbol: write SYMBOL or RULE:SYMBOL".to_owned());
        }
        Ok(Self { rule, symbol: symbol.to_owned() })
    }
}

impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rule {
            Some(rule) => write!(f, "{rule}:{}", self.symbol),
            None => f.write_str(&self.symbol),
        }
    }
}
