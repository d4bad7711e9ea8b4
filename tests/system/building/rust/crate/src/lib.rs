use std::collections::HashMap;
use std::hint::black_box;
use std::{panic, thread};

std::arch::global_asm!(
    ".globl twice",
    ".hidden twice",
    ".type twice, @function",
    "twice:",
    "lea rax, [rdi + rdi]",
    "ret",
    ".size twice, . - twice"
);

unsafe extern "C" {
    safe fn twice(number: u64) -> u64;
}

/// Uses threads, unwinding, C, assembly, and the helpers of `compiler_builtins`.
///
/// ```
/// assert_eq!(sample::compute(3), 1124);
/// ```
#[unsafe(no_mangle)]
pub extern "C" fn compute(threads: u64) -> u64 {
    let spawned = Vec::from_iter(
        (0..threads)
            .map(|index| thread::spawn(move || (index, native_sys::lookup(&[10, 20, 30, 40], index)))),
    );
    let found = HashMap::<u64, u64>::from_iter(spawned.into_iter().map(|thread| thread.join().unwrap()));
    let caught = panic::catch_unwind(|| panic::resume_unwind(Box::new(1000_u64))).unwrap_err();
    let quotient = black_box(u128::MAX) / black_box(u128::MAX / 5);
    let mut rotated = 16_u64;
    // SAFETY: this only changes the one register.
    unsafe { std::arch::asm!("rol {0}, 1", inout(reg) rotated) };
    found.values().sum::<u64>()
        + caught.downcast_ref::<u64>().unwrap()
        + black_box(quotient) as f64 as u64
        + rotated
        + native_sys::follow(&&macros::seven!())
        + twice(5)
}
