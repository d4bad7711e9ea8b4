//! Waits for what gives no notice.

use std::thread;
use std::time::{Duration, Instant};

/// Whether `done` came true within `limit`.
pub(crate) fn within(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > limit {
            return false;
        }
        thread::sleep((limit / 20).min(Duration::from_millis(50)));
    }
    true
}
