//! The table of built-in workloads.

use std::io;
use std::time::Duration;

use crate::{Metric, blocks, kernel};

/// How long one run of a built-in measures. Short runs, finely interleaved, beat long ones on a noisy machine.
pub const SLICE: Duration = Duration::from_millis(30);

/// The metric of a building block's loop with the block in it.
pub const WITH: &str = "with";
/// The metric of the same loop without the block.
pub const WITHOUT: &str = "without";
/// The executable that a built-in C program is compiled to.
pub const PROGRAM_BINARY: &str = "program";

const TIME: &str = "time";

/// A workload that needs no file from the user.
#[derive(Debug)]
pub struct Builtin {
    /// Its name in a study.
    pub name: &'static str,
    /// What people call it.
    pub title: &'static str,
    /// What it does, or what its building block is for.
    pub about: &'static str,
    /// How it is run.
    pub kind: Kind,
}

/// How a built-in is run.
#[derive(Debug)]
pub enum Kind {
    /// A service of the kernel, timed by spectax itself. Returns nanoseconds per operation.
    Kernel(fn(Duration) -> io::Result<f64>),
    /// A few instructions, timed in a loop against the same loop without them. `None` on other architectures.
    Block(Option<blocks::Loops>),
    /// A C program, compiled as each configuration asks.
    Program(&'static str),
}

macro_rules! program {
    ($file:literal) => {
        Kind::Program(concat!(
            include_str!("../programs/harness.h"),
            include_str!(concat!("../programs/", $file))
        ))
    };
}

const fn builtin(name: &'static str, title: &'static str, about: &'static str, kind: Kind) -> Builtin {
    Builtin { name, title, about, kind }
}

/// Every built-in workload.
pub const BUILTINS: &[Builtin] = &[
    builtin(
        "syscall",
        "System call",
        "into the kernel and back, where most mitigations act",
        Kind::Kernel(kernel::syscall),
    ),
    builtin(
        "context-switch",
        "Context switch",
        "one program hands a CPU to another, by a pipe",
        Kind::Kernel(kernel::context_switch),
    ),
    builtin(
        "page-fault",
        "Page fault",
        "the first touch of a page of memory",
        Kind::Kernel(kernel::page_fault),
    ),
    builtin(
        "fork-exec",
        "Fork and exec",
        "starting a program and waiting for its end",
        Kind::Kernel(kernel::fork_exec),
    ),
    builtin("fence", "Fence", "stops guessing until earlier work is done", Kind::Block(blocks::FENCE)),
    builtin(
        "retpoline",
        "Retpoline",
        "a call by pointer that the CPU cannot guess",
        Kind::Block(blocks::RETPOLINE),
    ),
    builtin(
        "return-thunk",
        "Return thunk",
        "a return that the CPU cannot guess",
        Kind::Block(blocks::RETURN_THUNK),
    ),
    builtin(
        "call-depth",
        "Call depth accounting",
        "counts calls, to know when a refill is due",
        Kind::Block(blocks::CALL_DEPTH),
    ),
    builtin(
        "rsb-fill",
        "Return stack buffer refill",
        "overwrites 32 remembered return addresses",
        Kind::Block(blocks::RSB_FILL),
    ),
    builtin("verw", "VERW", "wipes the CPU's buffers, if its microcode asks", Kind::Block(blocks::VERW)),
    builtin(
        "c-interpreter",
        "Interpreter",
        "C: a bytecode machine that counts primes",
        program!("interpreter.c"),
    ),
    builtin("c-json", "JSON parser", "C: parses a document, calling back for each value", program!("json.c")),
    builtin("c-index", "Word index", "C: a hash table and a merge sort, with callbacks", program!("index.c")),
    builtin("c-compress", "Compressor", "C: LZ77 compression and back", program!("compress.c")),
];

impl Builtin {
    /// The built-in of that name.
    pub fn find(name: &str) -> Option<&'static Self> {
        BUILTINS.iter().find(|builtin| builtin.name == name)
    }

    /// Whether it exists for the architecture that spectax was built for.
    pub fn supported(&self) -> bool {
        !matches!(self.kind, Kind::Block(None))
    }

    /// How to read its output, in which every line is `METRIC VALUE ns`.
    pub fn metrics(&self) -> Vec<Metric> {
        let names: &[&str] = if matches!(self.kind, Kind::Block(_)) { &[WITH, WITHOUT] } else { &[TIME] };
        let metric = |name: &&str| Metric {
            name: Some((*name).to_owned()),
            regex: format!("^{name} (\\S+) ns$"),
            unit: Some("ns".to_owned()),
            better: None,
            decimal: None,
        };
        names.iter().map(metric).collect()
    }

    /// Measures in this process for about `time`, and returns the output. The process must have one thread.
    pub fn run(&self, time: Duration) -> io::Result<String> {
        match self.kind {
            Kind::Kernel(measure) => Ok(format!("{TIME} {} ns\n", measure(time)?)),
            Kind::Block(Some(loops)) => {
                let [with, without] = loops.measure(time)?;
                Ok(format!("{WITH} {with} ns\n{WITHOUT} {without} ns\n"))
            }
            Kind::Block(None) => {
                Err(io::Error::other("this building block does not exist on this architecture"))
            }
            Kind::Program(_) => Err(io::Error::other("this workload is a C program, which a study compiles")),
        }
    }
}
