//! Results go to standard output, and everything else to standard error.

use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use report::text::printable;

/// Writes a result. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    write(io::stdout().lock(), text)
}

/// Writes a result that has styles. They are left out for a pipe, a dumb terminal and `NO_COLOR`.
pub fn print_styled(text: &str) -> Result<()> {
    write(anstream::stdout().lock(), text)
}

fn write(mut out: impl Write, text: &str) -> Result<()> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes a result as JSON.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Tells the user something. A run goes on even if nobody is listening.
pub fn say(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

/// Asks a question that takes yes or no; `None` if there is nobody to ask.
pub fn confirm(question: &str) -> Result<Option<bool>> {
    if !io::stdin().is_terminal() {
        return Ok(None);
    }
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")))
}
