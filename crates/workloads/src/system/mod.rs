//! What the built-ins do differently on each operating system.

#[cfg_attr(unix, path = "unix/files.rs")]
#[cfg_attr(windows, path = "windows/files.rs")]
mod files;
#[cfg_attr(unix, path = "unix/services.rs")]
#[cfg_attr(windows, path = "windows/services.rs")]
mod services;

pub(crate) use files::{BYPASSES_CACHE, open_for_queue, page_size, read_at, write_at};
pub use files::{create_private_folder, free_bytes, is_in_memory};
pub(crate) use services::{SIGNAL, context_switch, fork_exec, syscall};

#[cfg(windows)]
fn succeeded(outcome: i32) -> std::io::Result<()> {
    if outcome == 0 { Err(std::io::Error::last_os_error()) } else { Ok(()) }
}
