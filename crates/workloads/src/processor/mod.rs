//! Pure computation, on every thread. None of it enters the kernel, so no mitigation of the kernel's should show.

mod codecs;
mod fractals;
mod integers;
mod rays;

use std::hint::black_box;
use std::io;

pub(crate) use codecs::{aes, deflate, sha};
pub(crate) use fractals::{julia, julia_sine, mandelbrot};
pub(crate) use integers::{blur, queens};
pub(crate) use rays::rays;

use crate::Budget;
use crate::timing::jobs_per_second;

/// Units per second, where a job is worth `units`.
fn speed<Job: FnMut() -> bool>(
    budget: &Budget,
    units: f64,
    prepare: impl Fn() -> Job + Sync,
) -> io::Result<Vec<f64>> {
    Ok(vec![jobs_per_second(budget.threads, budget.time, || Ok(prepare()))? * units])
}

/// Pixels per second of a picture from -1 to 1 in both directions. It is right if it is not blank, and if each pixel
/// equals its image under `mirror`, which is drawn apart.
fn picture<Shade: PartialEq + Copy>(
    budget: &Budget,
    mirror: [bool; 2],
    shade: impl Fn(f32, f32) -> Shade + Sync,
) -> io::Result<Vec<f64>> {
    const SIDE: u8 = 64;
    let place = |index: u8| black_box((f32::from(index) * 2.0 + 1.0) / f32::from(SIDE) - 1.0);
    let pixels = || (0..SIDE).flat_map(|y| (0..SIDE).map(move |x| [x, y]));
    let job = || {
        let drawn: Vec<Shade> = pixels().map(|[x, y]| shade(place(x), place(y))).collect();
        let image = |pixel: [u8; 2]| {
            let [x, y] = [0, 1]
                .map(|axis| usize::from(if mirror[axis] { SIDE - 1 - pixel[axis] } else { pixel[axis] }));
            drawn[y * usize::from(SIDE) + x]
        };
        drawn.iter().any(|shade| *shade != drawn[0]) && pixels().map(image).eq(drawn.iter().copied())
    };
    speed(budget, f64::from(SIDE).powi(2), || &job)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_blank_or_lopsided_picture_is_wrong() {
        let budget = Budget { time: Duration::ZERO, threads: 1, bytes: None, direct: false };
        assert!(picture(&budget, [true, false], |x, y| x * x + y).is_ok());
        assert!(picture(&budget, [true, true], |x, y| x * x + y).is_err());
        assert!(picture(&budget, [true, false], |_, _| 1).is_err());
    }
}
