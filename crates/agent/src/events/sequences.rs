//! The x86-64 sequences that are timed inside code like a real program's.
//!
//! A mispredicted branch costs more among real instructions than in an empty loop, because it also stops the work
//! before it from overlapping with the work after it. So each sequence is placed in a set of small functions that save
//! a register, hash a value, look it up in a table and call another function. They are written in assembly so that
//! every build of spectax times the same code.

use std::arch::naked_asm;
use std::time::Instant;

use study::results::events::Sequence;

/// Runs a loop `turns` times. `turns` must not be zero.
type Loop = extern "sysv64" fn(turns: u64);

/// The number of outer functions in each loop. Each of them calls one inner function through a pointer.
const FUNCTIONS: u32 = 48;
/// Each timing takes about a tenth of a millisecond.
const TURNS: u32 = 100;

/// A loop over the functions. `enter` starts each function, `leave` ends it, and `call` calls the one at `%rax`.
/// The lines in `thunks` follow the loop. `%rsi` points to a table of 32 words, and `%r8` to a counter.
macro_rules! functions {
    (enter $enter:literal, leave $leave:literal, call $call:literal, thunks $thunks:literal) => {{
        #[unsafe(naked)]
        extern "sysv64" fn run(turns: u64) {
            naked_asm!(
                "mov $33, %ecx",
                "2: pushq $-1", "dec %ecx", "jnz 2b",
                "lea 8(%rsp), %rsi",
                "mov %rsp, %r8",
                "2:",
                ".rept {functions}",
                "mov %edi, %edx",
                "call 3f",
                "jmp 5f",
                ".p2align 4",
                "3:", $enter,
                "push %rbx",
                "imul $0x2545f491, %edx, %ebx", "shr $27, %ebx",
                "mov (%rsi,%rbx,8), %rdx",
                // As a real pointer does, this one waits for a load, though the move changes nothing.
                "lea 4f(%rip), %rax", "test %rdx, %rdx", "cmovz %rax, %rax",
                $call,
                "add %rbx, %rdx", "rol $7, %rdx", "add %rdx, %r9",
                "pop %rbx",
                $leave,
                ".p2align 4",
                "4:", $enter,
                "xor %rdi, %rdx", "and $31, %edx",
                "mov (%rsi,%rdx,8), %rdx",
                "test %rdx, %rdx", "jz 5f",
                $leave,
                "5:",
                ".endr",
                "dec %rdi",
                "jnz 2b",
                "add $264, %rsp",
                "ret",
                ".p2align 6",
                $thunks,
                "int3",
                functions = const FUNCTIONS,
                options(att_syntax),
            )
        }
        run
    }};
}

macro_rules! bare {
    ($($line:literal),*) => {{
        #[unsafe(naked)]
        extern "sysv64" fn run(turns: u64) {
            naked_asm!(
                "2:", ".rept {functions}", $($line,)* ".endr", "dec %rdi", "jnz 2b", "ret",
                functions = const FUNCTIONS,
                options(att_syntax),
            )
        }
        run
    }};
}

const PLAIN: Loop = functions!(enter "", leave "ret", call "call *%rax", thunks "");

/// A loop with a sequence, and the same loop without it.
pub(super) struct Pair {
    pub sequence: Sequence,
    with: Loop,
    without: Option<Loop>,
    /// How often the sequence runs for each outer function.
    uses: u32,
}

const fn pair(sequence: Sequence, uses: u32, with: Loop) -> Pair {
    Pair { sequence, with, without: Some(PLAIN), uses }
}

pub(super) const ALL: &[Pair] = &[
    // An addition that depends on the one before it takes one cycle on every x86 CPU.
    Pair {
        sequence: Sequence::Cycle,
        with: bare!(".rept 16", "add %rdi, %rax", ".endr"),
        without: None,
        uses: 16,
    },
    pair(
        Sequence::ReturnThunk,
        2,
        functions!(enter "", leave "jmp 6f", call "call *%rax",
            thunks "6: call 7f; int3; .p2align 6; 7: lea 8(%rsp), %rsp; ret"),
    ),
    pair(Sequence::JumpThunk, 2, functions!(enter "", leave "jmp 6f", call "call *%rax", thunks "6: ret")),
    // The counter starts with all bits set, and so never reaches zero at this depth.
    pair(
        Sequence::CallDepth,
        2,
        functions!(enter "sarq $5, (%r8)", leave "jmp 6f", call "call *%rax",
            thunks "6: shlq $5, (%r8); jz 7f; ret; 7: ret"),
    ),
    pair(
        Sequence::Retpoline,
        1,
        functions!(enter "", leave "ret", call "call 6f", thunks "6: call 7f; int3; 7: mov %rax, (%rsp); ret"),
    ),
    pair(Sequence::Fence, 1, functions!(enter "", leave "ret", call "lfence; call *%rax", thunks "")),
    // Five nested calls, each after five turns of two taken jumps, and then a fence: the shape that Intel describes.
    Pair {
        sequence: Sequence::HistoryLoop,
        with: bare!(
            "mov $5, %ecx",
            "call 3f",
            "jmp 8f",
            ".p2align 6",
            "3: call 4f",
            "ret",
            ".p2align 6",
            "4: mov $5, %eax",
            "5: jmp 6f",
            "nop",
            "6: dec %eax",
            "jnz 5b",
            "dec %ecx",
            "jnz 3b",
            "ret",
            "8: lfence"
        ),
        without: None,
        uses: 1,
    },
];

impl Pair {
    /// The nanoseconds that one use of the sequence adds, from one short run of each loop.
    pub fn time(&self) -> f64 {
        let nanoseconds = |run: Loop| {
            // A short run first trains the predictors.
            run(8);
            let start = Instant::now();
            run(TURNS.into());
            start.elapsed().as_secs_f64() * 1e9
        };
        (nanoseconds(self.with) - self.without.map_or(0.0, nanoseconds))
            / f64::from(TURNS * FUNCTIONS * self.uses)
    }
}

/// Executes one return instruction for each of `count`, and one more. `count` must not be zero.
#[cfg(target_os = "linux")]
#[unsafe(naked)]
pub(super) extern "sysv64" fn known_returns(count: u64) {
    naked_asm!(
        "jmp 2f",
        ".p2align 4",
        "3: ret",
        "2: call 3b",
        "dec %rdi",
        "jnz 2b",
        "ret",
        options(att_syntax)
    )
}
