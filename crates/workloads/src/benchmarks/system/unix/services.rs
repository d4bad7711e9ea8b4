//! Benchmarks of system calls, context switches, signals and process creation on Linux and the BSDs.

use std::ffi::CString;
use std::hint::black_box;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::process::{self, Pid, WaitOptions};

use crate::benchmarks::signature::Operation;
use crate::benchmarks::timing::{check_result, time_each};

/// Keeps this process and its children on one CPU. NetBSD and OpenBSD let no ordinary process ask for that.
fn pin() -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "freebsd", target_os = "dragonfly"))]
    {
        use rustix::thread::{self, CpuSet};

        // rustix would find this function in the vDSO by an offset, which a hardened build of spectax refuses.
        #[cfg(not(target_os = "freebsd"))]
        // SAFETY: the call takes nothing.
        let cpu = usize::try_from(unsafe { libc::sched_getcpu() }).map_err(|_| io::Error::last_os_error())?;
        #[cfg(target_os = "freebsd")]
        let cpu = {
            let allowed = thread::sched_getaffinity(None)?;
            (0..CpuSet::MAX_CPU).rfind(|&cpu| allowed.is_set(cpu)).unwrap_or_default()
        };
        let mut here = CpuSet::new();
        here.set(cpu);
        thread::sched_setaffinity(None, &here)?;
    }
    Ok(())
}

/// `getppid`, which does next to nothing and which no C library caches. It goes through the library, as programs
/// do: where the kernel disturbs the return stack, the first return after it is mispredicted.
pub(crate) fn syscall(time: Duration) -> io::Result<f64> {
    time_each(time, || {
        // SAFETY: the call takes nothing, and cannot fail.
        black_box(unsafe { libc::getppid() });
        Ok(())
    })
}

/// Two processes on one CPU pass a byte back and forth. Threads would not do: the kernel skips IBPB and the
/// change of page tables between threads. Each switch includes one `write` and one `read`.
pub(crate) fn context_switch(time: Duration) -> io::Result<f64> {
    pin()?;
    let ((mut question, mut ask), (mut answer, mut reply)) = (io::pipe()?, io::pipe()?);
    let mut byte = [0];
    let Some(partner) = fork()? else {
        drop(ask);
        while question.read_exact(&mut byte).and_then(|()| reply.write_all(&byte)).is_ok() {}
        leave(0)
    };
    drop(reply);
    let round_trip = time_each(time, || ask.write_all(&byte).and_then(|()| answer.read_exact(&mut byte)))?;
    drop(ask);
    wait(partner)?;
    Ok(round_trip / 2.0)
}

pub(crate) const SIGNAL: Option<Operation> = Some(signal);

/// Sends this process a signal, whose handler runs before the call returns.
fn signal(time: Duration) -> io::Result<f64> {
    static HANDLED: AtomicU64 = AtomicU64::new(0);
    extern "C" fn handle(_: libc::c_int) {
        HANDLED.fetch_add(1, Ordering::Relaxed);
    }
    // SAFETY: the handler touches nothing but an atomic.
    unsafe { libc::signal(libc::SIGUSR1, handle as *const () as libc::sighandler_t) };
    let (own, mut sent) = (process::getpid(), 0);
    time_each(time, || {
        process::kill_process(own, process::Signal::USR1)?;
        sent += 1;
        check_result(HANDLED.load(Ordering::Relaxed) == sent)
    })
}

/// Starts `true`, and waits for it.
pub(crate) fn fork_exec(time: Duration) -> io::Result<f64> {
    let path =
        which::which("true").map_err(|_| io::Error::other("cannot find the program `true` on the PATH"))?;
    let path = CString::new(path.into_os_string().into_vec())?;
    let arguments = [path.as_ptr(), ptr::null()];
    time_each(time, || {
        let Some(child) = fork()? else {
            // SAFETY: the path is a C string, and the arguments are C strings that end with a null pointer.
            unsafe { libc::execv(path.as_ptr(), arguments.as_ptr()) };
            leave(127)
        };
        wait(child)
    })
}

/// Returns the child to the parent, and `None` to the child.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: our children make only plain system calls, which need no lock of the parent's.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

fn leave(status: i32) -> ! {
    // SAFETY: `_exit` is always sound, and skips the exit handlers that belong to the parent.
    unsafe { libc::_exit(status) }
}

fn wait(child: Pid) -> io::Result<()> {
    match process::waitpid(Some(child), WaitOptions::empty())? {
        Some((_, status)) if status.exit_status() == Some(0) => Ok(()),
        other => Err(io::Error::other(format!("a child process failed: {other:?}"))),
    }
}
