//! A second agent without root, which builds and runs workloads for one that has it.

use std::io::{BufRead, BufReader, Write};
use std::process::ChildStdin;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::os;
use crate::protocol::{Account, Request, read_answer};

/// This process's user and environment.
pub fn account() -> Account {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    Account { env: std::env::vars_os().filter_map(text).collect(), ..os::identity() }
}

pub(crate) struct Deputy {
    input: Option<ChildStdin>,
    answers: Receiver<String>,
}

impl Deputy {
    pub fn start(account: &Account) -> Result<Self> {
        let (input, output) = os::start_as(account)?;
        let (sender, answers) = mpsc::channel();
        let lines = output.into_iter().flat_map(|output| BufReader::new(output).lines());
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut deputy = Self { input, answers };
        deputy.ask(&Request::Deputise, || false)?;
        Ok(deputy)
    }

    pub fn ask(&mut self, request: &Request, stopping: impl Fn() -> bool) -> Result<Value> {
        let gone = "the agent that runs workloads without root has ended";
        let line = serde_json::to_string(request)? + "\n";
        self.input.as_mut().context(gone)?.write_all(line.as_bytes()).context(gone)?;
        loop {
            match self.answers.recv_timeout(Duration::from_millis(100)) {
                Ok(line) => return read_answer(&line),
                Err(RecvTimeoutError::Timeout) if !stopping() => {}
                Err(_) => bail!(gone),
            }
        }
    }
}

impl Drop for Deputy {
    /// Its output ends once it has cleaned up.
    fn drop(&mut self) {
        self.input = None;
        self.answers.iter().for_each(drop);
    }
}
