//! Services of the kernel, where its mitigations are paid for.

use std::ffi::CString;
use std::hint::black_box;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::ptr;
use std::time::Duration;

use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use rustix::process::{self, Pid, WaitOptions};
use rustix::thread::{self, CpuSet};

use crate::timing::per_operation;

fn each(time: Duration, mut operation: impl FnMut() -> io::Result<()>) -> io::Result<f64> {
    let [nanoseconds] = per_operation(time, [&mut |count| (0..count).try_for_each(|_| operation())])?;
    Ok(nanoseconds)
}

/// `getppid`, which does next to nothing and which no C library caches.
pub(crate) fn syscall(time: Duration) -> io::Result<f64> {
    each(time, || {
        black_box(process::getppid());
        Ok(())
    })
}

/// Two processes on one CPU pass a byte back and forth. Threads would not do: the kernel skips IBPB and the
/// change of page tables between threads. Each switch includes one `write` and one `read`.
pub(crate) fn context_switch(time: Duration) -> io::Result<f64> {
    let mut here = CpuSet::new();
    here.set(thread::sched_getcpu());
    thread::sched_setaffinity(None, &here)?;
    let ((mut question, mut ask), (mut answer, mut reply)) = (io::pipe()?, io::pipe()?);
    let mut byte = [0];
    let Some(partner) = fork()? else {
        drop(ask);
        while question.read_exact(&mut byte).and_then(|()| reply.write_all(&byte)).is_ok() {}
        leave(0)
    };
    drop(reply);
    let round_trip = each(time, || ask.write_all(&byte).and_then(|()| answer.read_exact(&mut byte)))?;
    drop(ask);
    wait(partner)?;
    Ok(round_trip / 2.0)
}

/// Maps fresh pages, writes to each once, and unmaps them.
pub(crate) fn page_fault(time: Duration) -> io::Result<f64> {
    const PAGES: usize = 256;
    let page = rustix::param::page_size();
    let length = PAGES * page;
    let mapping = each(time, || {
        // SAFETY: the mapping is new and private, every write lies inside it, and nothing outlives it.
        unsafe {
            let start = mm::mmap_anonymous(
                ptr::null_mut(),
                length,
                ProtFlags::READ | ProtFlags::WRITE,
                MapFlags::PRIVATE,
            )?;
            // One huge page would serve many touches. A kernel that refuses the advice has no huge pages.
            let _ = mm::madvise(start, length, Advice::LinuxNoHugepage);
            for offset in (0..length).step_by(page) {
                start.cast::<u8>().add(offset).write_volatile(1);
            }
            Ok(mm::munmap(start, length)?)
        }
    })?;
    Ok(mapping / PAGES as f64)
}

/// Starts `true`, and waits for it.
pub(crate) fn fork_exec(time: Duration) -> io::Result<f64> {
    let path =
        which::which("true").map_err(|_| io::Error::other("cannot find the program `true` on the PATH"))?;
    let path = CString::new(path.into_os_string().into_vec())?;
    let arguments = [path.as_ptr(), ptr::null()];
    each(time, || {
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
