//! A second agent without root, which builds and runs workloads for one that has it.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use crate::os;
use crate::protocol::{AGENT_COMMAND, Account, Request};

/// This process's user and environment.
pub fn account() -> Account {
    let mut groups = vec![rustix::process::getgid()];
    groups.extend(rustix::process::getgroups().unwrap_or_default());
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    Account {
        user: rustix::process::geteuid().as_raw(),
        groups: groups.into_iter().map(|group| group.as_raw()).collect(),
        env: std::env::vars_os().filter_map(text).collect(),
    }
}

pub(crate) struct Deputy {
    input: Option<ChildStdin>,
    answers: Receiver<String>,
}

impl Deputy {
    pub fn start(account: &Account) -> Result<Self> {
        // The shell leaves at once, so the deputy is not among the processes that a workload is cleared of.
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", r#"exec 3<&0; "$@" <&3 3<&- &"#, "sh"])
            .arg(std::env::current_exe()?)
            .arg(AGENT_COMMAND);
        shell.env_clear().envs(&account.env).current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped());
        let (user, groups) = (account.user, account.groups.clone());
        let group = *groups.first().context("the user has no group")?;
        // SAFETY: between fork and exec, the closure makes system calls on memory that it owns.
        unsafe {
            shell.pre_exec(move || {
                let failed = libc::setgroups(groups.len() as _, groups.as_ptr()) != 0
                    || libc::setgid(group) != 0
                    || libc::setuid(user) != 0;
                if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
            })
        };
        let (input, output) = os::detached(|| {
            let mut child = shell.spawn()?;
            let pipes = (child.stdin.take(), child.stdout.take());
            child.wait().map(|_| pipes)
        })
        .with_context(|| format!("cannot start a process as user {user}"))?;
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
                Ok(line) => {
                    return serde_json::from_str::<Result<Value, String>>(&line)?.map_err(|why| anyhow!(why));
                }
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
