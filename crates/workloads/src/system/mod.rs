//! What the built-ins do differently on each operating system.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

pub(crate) use os::{
    BYPASSES_CACHE, SIGNAL, context_switch, fork_exec, open_for_queue, page_size, read_at, syscall, write_at,
};
pub use os::{create_private_folder, free_bytes, is_in_memory};
