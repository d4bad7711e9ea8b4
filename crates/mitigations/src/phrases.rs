//! The wording of each sysfs file, and what it means.
//!
//! A line is a head, then any number of fields. Phrases are compared by [`fold`], which forgets whatever
//! lscpu, the Phoronix Test Suite and line wrapping do to the text.

use crate::Boundary::{self, CrossThread, GuestGuest, GuestHost, UserKernel, UserUser};
use crate::State::{self, Mitigated, NotAffected, Partial, Unknown, Vulnerable};

/// One piece of the kernel's wording.
#[derive(Clone, Copy)]
pub(crate) struct Phrase {
    pub text: &'static str,
    /// For a head, the state it reports. For a field, `Partial` if it reports something open.
    pub state: State,
    /// The mechanism in plain words; empty where the phrase adds nothing.
    pub plain: &'static str,
    /// Boundaries protected beyond those that the catalogue lists.
    pub adds: &'static [Boundary],
    /// Boundaries not protected after all.
    pub leaves: &'static [Boundary],
}

impl Phrase {
    const fn adding(self, adds: &'static [Boundary]) -> Self {
        Self { adds, ..self }
    }

    const fn leaving(self, leaves: &'static [Boundary]) -> Self {
        Self { leaves, ..self }
    }
}

const fn phrase(state: State, text: &'static str, plain: &'static str) -> Phrase {
    Phrase { text, state, plain, adds: &[], leaves: &[] }
}

const fn on(text: &'static str, plain: &'static str) -> Phrase {
    phrase(Mitigated, text, plain)
}

const fn partly(text: &'static str, plain: &'static str) -> Phrase {
    phrase(Partial, text, plain)
}

const fn open(text: &'static str, plain: &'static str) -> Phrase {
    phrase(Vulnerable, text, plain)
}

/// Keeps letters and digits, in lower case, and undoes the Phoronix Test Suite's substitutions.
pub(crate) fn fold(text: &str) -> String {
    let letters: String = text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    letters
        .replace("mitigationof", "mitigation")
        .replace("speculativestorebypass", "ssb")
        .replace("ibrsplus", "ibrs")
        .replace("clearcpubuffers", "clearbuffers")
}

pub(crate) const IMMUNE: &str = "this CPU does not have the flaw";
pub(crate) const UNMITIGATED: &str = "no mitigation is active";
pub(crate) const NO_MICROCODE: &str = "the fix needs a microcode update that is not loaded";
pub(crate) const WIPED: &str = "the CPU's internal buffers are wiped (VERW) on leaving the kernel";

/// Heads that any file may have.
pub(crate) const ANY_FILE: &[Phrase] = &[
    phrase(NotAffected, "Not affected", IMMUNE),
    open("Vulnerable", UNMITIGATED),
    phrase(Unknown, "Unknown", "the kernel cannot tell"),
    phrase(Unknown, "Unknown: Dependent on hypervisor status", "only the hypervisor can tell"),
    open("Vulnerable: No microcode", NO_MICROCODE),
];

const CLEAR_BUFFERS: Phrase = on("Mitigation: Clear CPU buffers", WIPED);
const CLEAR_ATTEMPTED: Phrase = partly(
    "Vulnerable: Clear CPU buffers attempted, no microcode",
    "the kernel tries to wipe the CPU's buffers (VERW), but sees no microcode that would make that work",
)
.leaving(&Boundary::ALL);
const TSX_OFF: Phrase =
    on("Mitigation: TSX disabled", "transactional memory (TSX), which the flaw needs, is off");
const MICROCODE: Phrase = on("Mitigation: Microcode", "the CPU's microcode closes the leak");

const SMT_OPEN: Phrase =
    partly("SMT vulnerable", "the two threads of a core can still spy on each other").leaving(&[CrossThread]);
const SMT_OFF: Phrase = on("SMT disabled", "each core runs one thread");
const SMT: &[Phrase] = &[
    SMT_OPEN,
    SMT_OFF,
    on("SMT mitigated", "threads that share a core are covered too"),
    on("SMT Host state unknown", "whether the host shares this core with others cannot be seen from a guest")
        .leaving(&[CrossThread]),
    on("SMT enabled with STIBP protection", "threads that share a core keep separate predictions (STIBP)"),
];

const BUFFERS: &[Phrase] = &[
    CLEAR_BUFFERS,
    CLEAR_ATTEMPTED,
    TSX_OFF,
    phrase(Unknown, "Unknown: No mitigations", "the vendor does not say whether this CPU is affected"),
];

const MELTDOWN: &[Phrase] = &[
    on("Mitigation: PTI", "kernel memory is unmapped while programs run (page table isolation)"),
    phrase(
        Unknown,
        "Unknown (XEN PV detected, hypervisor mitigation required)",
        "only the Xen host can mitigate it",
    ),
];

const SPECTRE_V1: &[Phrase] = &[
    on(
        "Mitigation: usercopy/swapgs barriers and __user pointer sanitization",
        "the kernel masks pointers from programs, and pauses speculation at risky spots",
    ),
    on("Mitigation: __user pointer sanitization", "the kernel masks pointers from programs"),
    open(
        "Vulnerable: __user pointer sanitization and usercopy barriers only; no swapgs barriers",
        "pointers from programs are masked, but the barriers on entering the kernel are off",
    ),
];

const RETPOLINES: &str = "the kernel's indirect jumps avoid the branch predictor (retpolines)";
const FENCED_JUMPS: &str = "a fence precedes the kernel's indirect jumps, which newer kernels call too weak";
const IBRS: &str = "the CPU restricts branch prediction on each entry to the kernel (IBRS)";
const EIBRS: &str = "the CPU keeps the kernel's branch predictions apart by itself (enhanced IBRS)";
const HALF_RETPOLINES: &str = "the kernel was built by a compiler without retpolines";
const EBPF: &str = "any user may load eBPF programs, which gets round the hardware's protection";

const SPECTRE_V2: &[Phrase] = &[
    on("Mitigation: Retpolines", RETPOLINES),
    on("Mitigation: Full generic retpoline", RETPOLINES),
    on("Mitigation: Full retpoline", RETPOLINES),
    on("Mitigation: Full AMD retpoline", FENCED_JUMPS),
    on("Mitigation: LFENCE", FENCED_JUMPS),
    on("Mitigation: IBRS", IBRS),
    on("Mitigation: IBRS (kernel)", IBRS),
    on("Mitigation: Enhanced IBRS", EIBRS),
    on("Mitigation: Enhanced / Automatic IBRS", EIBRS),
    on("Mitigation: CSV2", "the CPU keeps branch predictions apart by design (CSV2)"),
    on(
        "Mitigation: Branch predictor hardening",
        "the kernel resets the branch predictor when it changes context",
    ),
    open("Vulnerable: LFENCE", "a fence precedes the kernel's indirect jumps, which is too weak"),
    open("Vulnerable: Minimal generic ASM retpoline", HALF_RETPOLINES),
    open("Vulnerable: Minimal AMD ASM retpoline", HALF_RETPOLINES),
    open("Vulnerable: eIBRS with unprivileged eBPF", EBPF),
    open("Vulnerable: eIBRS+LFENCE with unprivileged eBPF and SMT", EBPF),
    open("Vulnerable: Unprivileged eBPF enabled", EBPF),
];

const ALWAYS_IBPB: &str = "predictions are wiped between all programs (IBPB)";
const ALWAYS_STIBP: &str = "threads that share a core keep separate predictions (STIBP)";
const HISTORY_CLEARED: &str = "branch history is cleared on entering the kernel";
const HISTORY_OPEN: &str = "branch history can still steer the kernel (BHI)";

const SPECTRE_V2_FIELDS: &[Phrase] = &[
    on("+ Retpolines", RETPOLINES),
    on("+ LFENCE", "a fence precedes the kernel's indirect jumps"),
    on("IBPB", "predictions are wiped between some programs (IBPB)").adding(&[GuestGuest]),
    on("IBPB: conditional", "a program may ask for predictions to be wiped around it (IBPB)")
        .adding(&[GuestGuest]),
    on("IBPB: always-on", ALWAYS_IBPB).adding(&[UserUser, GuestGuest]),
    on("IBPB: disabled", ""),
    on("IBRS_FW", "prediction is restricted during firmware calls"),
    on("STIBP", ALWAYS_STIBP).adding(&[CrossThread]),
    on(
        "STIBP: conditional",
        "a program may ask not to share predictions with its core's other thread (STIBP)",
    ),
    on("STIBP: forced", ALWAYS_STIBP).adding(&[CrossThread]),
    on("STIBP: always-on", ALWAYS_STIBP).adding(&[CrossThread]),
    on("STIBP: disabled", ""),
    on("RSB filling", "the return predictor is refilled on each context switch"),
    on("PBRSB-eIBRS: Not affected", ""),
    on("PBRSB-eIBRS: SW sequence", "a stale return prediction is flushed on leaving a guest"),
    partly("PBRSB-eIBRS: Vulnerable", "a guest can leave a return prediction behind").leaving(&[GuestHost]),
    on("BHI: Not affected", ""),
    on("BHI: Retpoline", ""),
    on("BHI: BHI_DIS_S", "the CPU ignores programs' branch history in the kernel"),
    on("BHI: SW loop, KVM: SW loop", HISTORY_CLEARED),
    on(
        "BHI: Syscall hardening, KVM: SW loop",
        "system calls avoid indirect jumps, and guests' history is cleared",
    ),
    partly("BHI: Vulnerable", HISTORY_OPEN).leaving(&[UserKernel, GuestHost]),
    partly("BHI: Vulnerable (Syscall hardening enabled)", HISTORY_OPEN).leaving(&[UserKernel, GuestHost]),
    partly("BHI: Vulnerable, KVM: SW loop", HISTORY_OPEN).leaving(&[UserKernel]),
    on("BHB", "branch history is covered too"),
    partly("but not BHB", "branch history can still steer the kernel (BHB)")
        .leaving(&[UserKernel, GuestHost]),
    partly("- vulnerable module loaded", "a loaded module was built without retpolines")
        .leaving(&[UserKernel, GuestHost]),
];

const STORE_BYPASS: &[Phrase] = &[
    on("Mitigation: Speculative Store Bypass disabled", "no program's loads may overtake its stores (SSBD)"),
    partly(
        "Mitigation: Speculative Store Bypass disabled via prctl",
        "only programs that ask are protected (SSBD)",
    )
    .leaving(&[UserUser]),
    partly(
        "Mitigation: Speculative Store Bypass disabled via prctl and seccomp",
        "only programs that ask, or run in a seccomp sandbox, are protected (SSBD)",
    )
    .leaving(&[UserUser]),
];

const L1TF: &[Phrase] =
    &[on("Mitigation: PTE Inversion", "unused page table entries point at no real memory")];

const L1TF_FIELDS: &[Phrase] = &[
    partly("VMX: vulnerable", "guests can read the level 1 cache").leaving(&[GuestHost, CrossThread]),
    on("VMX: conditional cache flushes", "the level 1 cache is flushed before entering a guest, when needed"),
    on("VMX: cache flushes", "the level 1 cache is flushed before every entry to a guest"),
    on("VMX: EPT disabled", "guests do not control their own page tables"),
    on("VMX: flush not necessary", "the hypervisor below flushes the cache"),
    SMT_OPEN,
    SMT_OFF,
];

const ITLB: &[Phrase] = &[
    on("KVM: Mitigation: VMX unsupported", "this machine cannot run guests"),
    on("KVM: Mitigation: VMX disabled", "virtualisation is switched off"),
    on("KVM: Mitigation: Split huge pages", "guests' code runs from small pages only"),
    open("KVM: Vulnerable", "a guest can crash this machine"),
    open("Processor vulnerable", "the CPU has the flaw, and the kernel was built without KVM"),
];

const GATHER: &[Phrase] = &[
    MICROCODE,
    on(
        "Mitigation: Microcode (locked)",
        "the CPU's microcode closes the leak, and firmware has locked it on",
    ),
    on(
        "Mitigation: AVX disabled, no microcode",
        "AVX instructions are switched off, for lack of fixed microcode",
    ),
];

const IBPB_ON_ENTRY: Phrase =
    on("Mitigation: IBPB", "predictions are wiped on each entry to the kernel (IBPB)");
const IBPB_ON_EXIT: &str = "predictions are wiped on leaving a guest (IBPB)";

const RETBLEED: &[Phrase] = &[
    on("Mitigation: IBRS", IBRS),
    on("Mitigation: Enhanced IBRS", EIBRS),
    on("Mitigation: Stuffing", "the kernel counts its call depth, and refills the return predictor in time"),
    on(
        "Mitigation: untrained return thunk",
        "the kernel's returns all go through one guarded spot (return thunk)",
    ),
    IBPB_ON_ENTRY,
    open(
        "Vulnerable: untrained return thunk / IBPB on non-AMD based uarch",
        "the chosen mitigation works only on AMD CPUs",
    ),
];

const ONLY_MICROCODE: Phrase = partly(
    "Vulnerable: Microcode, no safe RET",
    "microcode separates programs and guests, but the kernel's returns are open",
)
.adding(&[UserUser, GuestGuest])
.leaving(&[UserKernel, GuestHost]);
const ONLY_SAFE_RET: Phrase = partly(
    "Vulnerable: Safe RET, no microcode",
    "the kernel's returns are guarded, but a microcode update is missing",
);

const RETURN_STACK: &[Phrase] = &[
    on("Mitigation: Safe RET", "the kernel's returns are steered to a harmless prediction (Safe RET)"),
    IBPB_ON_ENTRY,
    on("Mitigation: IBPB on VMEXIT only", IBPB_ON_EXIT).leaving(&[UserKernel]),
    on("Mitigation: Reduced Speculation", "the CPU speculates less while guests run").leaving(&[UserKernel]),
    on("Mitigation: SMT disabled", "this CPU is safe with one thread per core"),
    ONLY_MICROCODE,
    Phrase { text: "Mitigation: microcode", ..ONLY_MICROCODE },
    ONLY_SAFE_RET,
    Phrase { text: "Mitigation: safe RET, no microcode", ..ONLY_SAFE_RET },
];

const TARGET_SELECTION: &[Phrase] = &[
    on(
        "Mitigation: Aligned branch/return thunks",
        "the kernel's indirect jumps and returns sit at safe addresses",
    ),
    on(
        "Mitigation: Retpolines, Stuffing RSB",
        "the kernel uses retpolines, and refills the return predictor",
    ),
    open(
        "Mitigation: Vulnerable, KVM: Not affected",
        "the kernel is open to programs; guests cannot use the flaw",
    ),
];

const SCHEDULER: &[Phrase] = &[
    CLEAR_BUFFERS,
    CLEAR_ATTEMPTED,
    on(
        "Mitigation: Clear CPU buffers: user/kernel boundary",
        "the CPU's internal buffers are wiped (VERW) on returning to a program, but not on entering a guest",
    )
    .leaving(&[GuestHost, GuestGuest]),
    on(
        "Mitigation: Clear CPU buffers: VM",
        "the CPU's internal buffers are wiped (VERW) on entering a guest, but not on returning to a program",
    )
    .leaving(&[UserKernel, UserUser]),
];

const VMSCAPE: &[Phrase] = &[
    on(
        "Mitigation: IBPB before exit to userspace",
        "predictions are wiped between a guest and its monitor (IBPB)",
    ),
    on("Mitigation: IBPB on VMEXIT", IBPB_ON_EXIT),
];

const REGISTER_FILE: &[Phrase] = &[on(
    "Mitigation: Clear Register File",
    "stale register contents are wiped (VERW) on leaving the kernel",
)];
const SRBDS: &[Phrase] = &[MICROCODE, TSX_OFF];
const GHOSTWRITE: &[Phrase] =
    &[on("Mitigation: xtheadvector disabled", "the faulty vector unit is switched off")];

/// The heads and the fields of one file, besides [`ANY_FILE`].
pub(crate) fn grammar(name: &str) -> (&'static [Phrase], &'static [Phrase]) {
    match name {
        "gather_data_sampling" => (GATHER, &[]),
        "ghostwrite" => (GHOSTWRITE, &[]),
        "indirect_target_selection" => (TARGET_SELECTION, &[]),
        "itlb_multihit" => (ITLB, &[]),
        "l1tf" => (L1TF, L1TF_FIELDS),
        "mds" | "mmio_stale_data" | "tsx_async_abort" => (BUFFERS, SMT),
        "meltdown" => (MELTDOWN, &[]),
        "reg_file_data_sampling" => (REGISTER_FILE, &[]),
        "retbleed" => (RETBLEED, SMT),
        "spec_rstack_overflow" => (RETURN_STACK, &[]),
        "spec_store_bypass" => (STORE_BYPASS, &[]),
        "spectre_v1" => (SPECTRE_V1, &[]),
        "spectre_v2" => (SPECTRE_V2, SPECTRE_V2_FIELDS),
        "srbds" => (SRBDS, &[]),
        "tsa" => (SCHEDULER, &[]),
        "vmscape" => (VMSCAPE, &[]),
        _ => (&[], &[]),
    }
}
