//! Runs tools, and the programs that they make.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use harden::{Assembler, Exemptions, Layout, Options};
use mitigations::policy::Policy;

use crate::Fault;

fn succeeded(program: impl Into<PathBuf>, output: Output) -> Result<String, Fault> {
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let messages = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
    Err(Fault::Tool { program: program.into(), status: output.status, messages })
}

/// Runs a tool, which must succeed.
pub(crate) fn run(command: &mut Command) -> Result<(), Fault> {
    let output = command.output()?;
    succeeded(command.get_program(), output).map(drop)
}

/// Assembles `text` into `NAME.o` in `folder`.
pub(crate) fn assemble(folder: &Path, name: &str, text: &[u8]) -> Result<PathBuf, Fault> {
    let (source, object) = (folder.join(format!("{name}.s")), folder.join(format!("{name}.o")));
    std::fs::write(&source, text)?;
    run(Command::new("as").arg(source).arg("-o").arg(&object))?;
    Ok(object)
}

/// Hardens `text` with the system's assembler.
pub(crate) fn harden(text: &[u8], policy: &Policy, exempt: Option<&str>) -> Result<Vec<u8>, harden::Error> {
    let assembler = Assembler { program: "as".into(), options: Vec::new() };
    let options = Options {
        policy: policy.clone(),
        exempt: Exemptions { functions: Vec::from_iter(exempt.map(str::to_owned)), ..Exemptions::default() },
        tune: true,
    };
    let layout = if text.len().is_multiple_of(2) { Layout::Lines } else { Layout::SameLine };
    Ok(harden::harden(text, "program.s", &assembler, &options, layout)?.unwrap_or_else(|| text.to_vec()))
}

/// Runs `program`, and ends it after `limit` of CPU time, which does not depend on how busy the machine is.
fn execute(program: &Path, limit: Duration) -> Result<Output, Fault> {
    let mut command = Command::new(program);
    #[cfg(unix)]
    {
        let zero = libc::timeval { tv_sec: 0, tv_usec: 0 };
        let it_value = libc::timeval {
            tv_sec: limit.as_secs().try_into().unwrap_or_default(),
            tv_usec: i32::try_from(limit.subsec_micros()).unwrap_or_default() as libc::suseconds_t,
        };
        let start_timer = move || {
            // SAFETY: the first pointer is to a live value, and the second may be null.
            unsafe {
                libc::setitimer(
                    libc::ITIMER_PROF,
                    &libc::itimerval { it_interval: zero, it_value },
                    std::ptr::null_mut(),
                )
            };
            Ok(())
        };
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe { std::os::unix::process::CommandExt::pre_exec(&mut command, start_timer) };
    }
    #[cfg(not(unix))]
    let _ = limit;
    Ok(command.output()?)
}

/// What a plain program prints. It must succeed within `limit`.
pub(crate) fn output_of(program: &Path, limit: Duration) -> Result<String, Fault> {
    succeeded(program, execute(program, limit)?)
}

/// Checks that a hardened program prints what the `plain` one did, and succeeds within `limit`.
pub(crate) fn prints_the_same(program: &Path, plain: &str, limit: Duration) -> Result<(), Fault> {
    let Output { status, stdout, .. } = execute(program, limit)?;
    let hardened = String::from_utf8_lossy(&stdout).into_owned();
    if status.success() && hardened == plain {
        return Ok(());
    }
    Err(Fault::Miscompile { plain: plain.to_owned(), hardened, status })
}
