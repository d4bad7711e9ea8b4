//! Does one thing on several machines at once.

use std::thread;

use anyhow::{Result, anyhow};

/// The outcome for each of `items`, in order. One that fails does not stop the others.
pub fn each<T: Send, U: Send>(items: Vec<T>, work: impl Fn(T) -> Result<U> + Sync) -> Vec<Result<U>> {
    // A guest ends with the thread that started it, and there is only ever one.
    if items.len() == 1 {
        return items.into_iter().map(work).collect();
    }
    thread::scope(|scope| {
        let threads = Vec::from_iter(items.into_iter().map(|item| scope.spawn(|| work(item))));
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|_| Err(anyhow!("an internal error"))))
            .collect()
    })
}
