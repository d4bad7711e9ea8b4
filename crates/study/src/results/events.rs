//! What an estimate is made from: the events that a workload caused, and the times of short instruction sequences on
//! its CPU. The `estimate` crate turns them into costs.

use std::collections::{BTreeMap, BTreeSet};

use mitigations::process::Control;
use serde::{Deserialize, Serialize};

/// One extra run of a workload, in which its events were counted and its figures were not used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CountedRun {
    /// The workload.
    pub workload: String,
    /// The configuration that it ran under.
    pub config: String,
    /// What it did.
    pub events: Events,
    /// The times of instruction sequences in the same boot.
    pub timings: Timings,
}

/// What a process did, with its threads and children, while it was observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Events {
    /// The length of the observation.
    pub seconds: f64,
    /// The CPU time used, without the time that counting added.
    pub cpu_seconds: f64,
    /// The part of that time which the kernel attributes to itself.
    pub kernel_seconds: f64,
    /// The period of the kernel's timer. The kernel splits CPU time by looking where a process is at each tick.
    pub tick_seconds: f64,
    /// The step in which `kernel_seconds` was read.
    pub resolution_seconds: f64,
    /// Minor and major page faults.
    pub page_faults: u64,
    /// Voluntary and involuntary context switches.
    pub context_switches: u64,
    /// The kernel's accounting of reads and writes, if this user may see it.
    pub io: Option<Io>,
    /// The system calls, if this user may count them.
    pub calls: Option<Calls>,
    /// The per-process mitigations that acted on any of the threads that were seen.
    pub controls: BTreeSet<Control>,
    /// Whether it ran a virtual machine.
    pub runs_guests: bool,
}

/// The counters of `/proc/PID/io`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Io {
    /// Calls of `read`, `write` and their variants. `send` and `recv` are not among them.
    pub calls: u64,
    /// The bytes that those calls moved.
    pub bytes: u64,
}

/// A count of system calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calls {
    /// What counted them.
    pub source: CallSource,
    /// The calls that were seen one by one.
    pub seen: u64,
    /// The calls that are inferred for the pauses in counting, which keep a running process from being slowed down.
    pub extrapolated: u64,
    /// Whether that inference rests on the kernel's count of reads and writes, and not only on CPU time.
    #[serde(default)]
    pub scaled_by_io: bool,
    /// Each kind's share of the calls. It is empty if too few calls were made for any to be sampled.
    pub kinds: BTreeMap<CallKind, f64>,
    /// The return instructions that the kernel executed in the whole observation, if a hardware counter counted them.
    pub kernel_returns: Option<u64>,
}

impl Calls {
    /// The best figure for the number of calls.
    pub fn total(&self) -> u64 {
        self.seen.saturating_add(self.extrapolated)
    }
}

/// A way to count system calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallSource {
    /// A perf event on the kernel's tracepoint `raw_syscalls:sys_enter`.
    Tracepoint,
    /// A second run of the command, under `ptrace`.
    Ptrace,
}

/// A group of system calls that take the kernel through a similar number of functions.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[expect(missing_docs, reason = "the agent's table of system calls defines each")]
pub enum CallKind {
    Invalid,
    Null,
    ProcessId,
    Simple,
    Yield,
    Control,
    Futex,
    Poll,
    Signal,
    Open,
    Close,
    Stat,
    StatPath,
    List,
    ChangeName,
    Map,
    Connect,
    Process,
    ReadDevice,
    ReadFile,
    ReadPipe,
    ReadSocket,
    ReadTcp,
    /// A read from a descriptor that was closed before its type could be looked up.
    Read,
    WriteDevice,
    WriteFile,
    WritePipe,
    WriteSocket,
    WriteTcp,
    /// A write to a descriptor that was closed before its type could be looked up.
    Write,
    /// A call that may do any amount of work, such as `ioctl` or `io_uring_enter`.
    #[serde(other)]
    Other,
}

/// The nanoseconds that each sequence takes, or adds to the code around it. A CPU that lacks one has no entry for it.
pub type Timings = BTreeMap<Sequence, f64>;

/// A sequence of instructions that an ordinary process can time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sequence {
    /// One clock cycle.
    Cycle,
    /// A system call that does nothing, with all the mitigations on its way.
    NullCall,
    /// A return that is always mispredicted, as under Safe RET.
    ReturnThunk,
    /// A jump to a shared return instruction.
    JumpThunk,
    /// The accounting of call depth, for one call and its return.
    CallDepth,
    /// An indirect call through a retpoline.
    Retpoline,
    /// An `lfence` before an indirect call.
    Fence,
    /// A refill of the return stack buffer.
    RsbFill,
    /// The instruction `verw`.
    Verw,
    /// The loop of branches that overwrites the branch history.
    HistoryLoop,
}
