//! The agent's input, and whether anybody is still at the other end.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use crate::steward::Pulse;

/// A controller that gave signs of life, and then none for this long, has gone without closing the line.
const ABANDONED: Duration = Duration::from_secs(120);

/// The requests from standard input. Passes each sign of life on, and sets `stop` once there will be no more.
pub(super) fn requests(stop: Arc<AtomicBool>, pulse: Pulse) -> Receiver<String> {
    let (read, lines) = mpsc::channel();
    thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(|line| read.send(line)));
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        let mut patience = Duration::MAX;
        while let Ok(line) = lines.recv_timeout(patience) {
            if line.trim().is_empty() {
                patience = ABANDONED;
                pulse.beat();
                let _ = writeln!(io::stdout());
            } else if sender.send(line).is_err() {
                break;
            }
        }
        stop.store(true, Ordering::SeqCst);
    });
    requests
}
