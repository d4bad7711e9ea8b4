//! Times an operation that is far shorter than a reading of the clock.

use std::io;
use std::time::{Duration, Instant};

/// A batch this long makes the two readings of the clock around it negligible.
const BATCH: Duration = Duration::from_micros(400);

/// Does an operation a given number of times.
pub(crate) type Batch<'a> = &'a mut dyn FnMut(u64) -> io::Result<()>;

/// The mean nanoseconds per operation of each job, over about `time` in all. The jobs take turns in short
/// batches, so that they meet the same conditions. Finding the size of a batch serves as the warm-up.
pub(crate) fn per_operation<const N: usize>(time: Duration, mut jobs: [Batch; N]) -> io::Result<[f64; N]> {
    let mut sizes = [1; N];
    for (job, size) in jobs.iter_mut().zip(&mut sizes) {
        // One slow batch may be a page fault or an interrupt, so a size must be long enough twice.
        while timed(job, *size)? < BATCH || timed(job, *size)? < BATCH {
            *size *= 2;
        }
    }
    let (mut spent, mut turns) = ([Duration::ZERO; N], 0);
    while turns == 0 || spent.iter().sum::<Duration>() < time {
        for ((job, size), spent) in jobs.iter_mut().zip(sizes).zip(&mut spent) {
            *spent += timed(job, size)?;
        }
        turns += 1;
    }
    Ok(std::array::from_fn(|job| spent[job].as_secs_f64() * 1e9 / (sizes[job] * turns) as f64))
}

fn timed(job: &mut Batch, count: u64) -> io::Result<Duration> {
    let start = Instant::now();
    job(count)?;
    Ok(start.elapsed())
}
