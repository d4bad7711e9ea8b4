//! The controller's end of the line to an agent.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use agent::protocol::{AGENT_COMMAND, Request};
use serde::de::DeserializeOwned;

use crate::Error;

pub(crate) struct Link {
    agent: Child,
    answers: Receiver<String>,
    stop: Arc<AtomicBool>,
}

impl Link {
    /// Starts an agent on this machine. Once `stop` is set, every request fails.
    pub fn local(stop: Arc<AtomicBool>) -> Result<Self, Error> {
        let start = || {
            // In a process group of its own, it survives what kills ours, and can clean up.
            let mut command = Command::new(std::env::current_exe()?);
            command.arg(AGENT_COMMAND).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
        };
        let mut agent = start().map_err(|error| Error::Agent(format!("cannot start the agent: {error}")))?;
        let (sender, answers) = mpsc::channel();
        if let Some(output) = agent.stdout.take() {
            thread::spawn(move || {
                BufReader::new(output).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
            });
        }
        Ok(Self { agent, answers, stop })
    }

    /// Sends a request, and waits for its answer.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Error> {
        let gone = || {
            Error::Agent(
                "the agent ended unexpectedly; every finished sample is kept, and the same command resumes"
                    .into(),
            )
        };
        let garbled = |error| Error::Agent(format!("cannot talk to the agent: {error}"));
        let line = serde_json::to_string(request).map_err(garbled)? + "\n";
        let sent = self.agent.stdin.as_mut().is_some_and(|input| input.write_all(line.as_bytes()).is_ok());
        loop {
            let answer = self.answers.recv_timeout(Duration::from_millis(100));
            if self.stop.load(Ordering::SeqCst) {
                return Err(Error::Interrupted);
            }
            match answer {
                Ok(line) => {
                    return serde_json::from_str::<Result<T, String>>(&line)
                        .map_err(garbled)?
                        .map_err(Error::Agent);
                }
                Err(RecvTimeoutError::Timeout) if sent => {}
                Err(_) => return Err(gone()),
            }
        }
    }

    /// Ends the agent's input, and waits while it cleans up.
    pub fn close(&mut self) {
        drop(self.agent.stdin.take());
        let _ = self.agent.wait();
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}
