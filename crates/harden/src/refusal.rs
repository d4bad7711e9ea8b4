//! Why a file cannot be hardened, and the options that would let it through.

use std::fmt;
use std::path::Path;

/// A message shows this many statements, and counts the rest. The suggested exemptions still name every function.
pub(crate) const MOST_SHOWN: usize = 10;

/// Everything that prevents one file from being hardened.
#[derive(Debug)]
pub struct Refusal {
    /// The first few statements at fault.
    pub obstacles: Vec<Obstacle>,
    /// The number of further statements at fault.
    pub more: usize,
    /// The functions to exempt so that the rest of the file can be hardened. Empty if no such list would help.
    pub functions: Vec<String>,
    /// The source file. It is empty if there is no single one.
    pub source: String,
}

/// One statement that cannot be hardened, or that relies on code staying as it is.
#[derive(Debug, PartialEq, Eq)]
pub struct Obstacle {
    /// The file and line, and the function if it is known.
    pub place: String,
    /// The text of the statement.
    pub statement: String,
    /// Why it is in the way, and how the source could be changed.
    pub reason: String,
}

impl Refusal {
    /// Adds the obstacles and functions of a later attempt at the same file.
    pub(crate) fn add(&mut self, later: Self) {
        self.more += later.more;
        for obstacle in later.obstacles {
            if self.obstacles.contains(&obstacle) {
                continue;
            }
            if self.obstacles.len() < MOST_SHOWN {
                self.obstacles.push(obstacle);
            } else {
                self.more += 1;
            }
        }
        self.functions.extend(later.functions);
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for Obstacle { place, statement, reason } in &self.obstacles {
            writeln!(out, "{place}: cannot harden `{statement}`: {reason}")?;
        }
        if self.more > 0 {
            writeln!(out, "... and {} more", self.more)?;
        }

        let mut lines = Vec::new();
        if !self.functions.is_empty() {
            let options = self.functions.iter().map(|name| format!(" --exempt {}", quoted(name)));
            let which = match self.functions.len() {
                1 => "the function that is".to_owned(),
                count => format!("the {count} functions that are"),
            };
            lines.push(format!("To leave {which} in the way unhardened, add:{}", String::from_iter(options)));
        }
        // Standard input has no name to exempt.
        if let Some(file) = Path::new(&self.source)
            .file_name()
            .filter(|_| !["-", "{standard input}"].contains(&&*self.source))
        {
            let file = quoted(&file.to_string_lossy());
            lines.push(format!("To leave the whole file unhardened, add: --exempt-source {file}"));
        }
        out.write_str(&lines.join("\n"))
    }
}

/// A link in which one file relies on hand-written code that hardening has changed in another.
#[derive(Debug)]
pub struct RefusedLink {
    /// The function that relies on the code, and what it does with the code's address.
    pub(crate) user: String,
    pub(crate) how: Use,
    /// The hand-written function, and the name of its source file if that is known.
    pub(crate) function: String,
    pub(crate) source: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    Arithmetic,
    Access,
    Comparison,
}

impl fmt::Display for RefusedLink {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { user, function, source, .. } = self;
        let (does, changed) = match self.how {
            Use::Arithmetic => ("adds to the address of", "the distances in"),
            Use::Access => ("reads or copies", "the bytes of"),
            Use::Comparison => ("may recognise a fault by the address of", "the first instruction of"),
        };
        writeln!(
            out,
            "cannot link: `{user}` {does} `{function}`, and hardening has changed {changed} that code"
        )?;
        if source.is_empty() {
            write!(out, "To leave the function unhardened, rebuild it and add: --exempt {}", quoted(function))
        } else {
            write!(
                out,
                "To leave the whole file unhardened, rebuild it and add: --exempt-source {}",
                quoted(source)
            )
        }
    }
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), String::from)
}
