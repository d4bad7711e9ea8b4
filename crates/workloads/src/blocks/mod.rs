//! The building blocks of mitigations, each as a loop with the block and the same loop without it.

use std::io;
use std::time::Duration;

use crate::timing::per_operation;

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "elsewhere.rs")]
mod arch;

pub(crate) use arch::{CALL_DEPTH, FENCE, RETPOLINE, RETURN_THUNK, RSB_FILL, VERW};

/// Two loops that each run a given, non-zero number of times.
#[derive(Clone, Copy, Debug)]
pub struct Loops {
    with: arch::Loop,
    without: arch::Loop,
}

impl Loops {
    /// Nanoseconds per turn, with the block and without.
    pub(crate) fn measure(self, time: Duration) -> io::Result<[f64; 2]> {
        let batch = |body: arch::Loop| {
            move |count| {
                body(count);
                Ok(())
            }
        };
        per_operation(time, [&mut batch(self.with), &mut batch(self.without)])
    }
}
