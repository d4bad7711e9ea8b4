//! What an assembly rewriter must not break. Each fixture checks itself when it runs.

use std::fs;

use super::{POLICIES, fixtures};
use crate::TOOLS;
use crate::support::Sandbox;

/// The folders of hand-written assembly that every policy must accept.
const ACCEPTED: &[&str] = &["control", "spelling"];

#[test]
fn assembly_by_hand_keeps_its_meaning_under_every_policy() {
    let sandbox = Sandbox::new();
    for fixture in fixtures(ACCEPTED) {
        let command = format!("{} $TRAPS/main.c {fixture} -Wa,-I$TRAPS", TOOLS[0]);
        for policy in POLICIES {
            sandbox.passes(policy, &command);
        }
    }
}

#[test]
fn hardening_twice_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .sh(&format!(
            "{} -O2 -g -fPIC -S $ROOT/tests/hardening/traps/compiled.c $ROOT/tests/hardening/traps/guarded.c $ROOT/tests/hardening/traps/tls.c $ROOT/tests/hardening/traps/cases.c",
            TOOLS[0].replace("clang-19", "clang-19 -fno-integrated-as")
        ))
        .exits(0);
    for fixture in fixtures(ACCEPTED)
        .into_iter()
        .chain(["compiled.s", "guarded.s", "tls.s", "cases.s"].map(String::from))
    {
        for policy in POLICIES.iter().chain(&["seses+one-per-block", "seses+skip-single-load"]) {
            let harden = format!("spectax harden --policy {policy} -I $ROOT/tests/hardening/traps");
            sandbox.sh(&format!("set -x; {harden} {fixture} -o once.s && {harden} once.s -o twice.s && diff once.s twice.s")).exits(0);
        }
    }
}

#[test]
fn what_cannot_be_hardened_is_refused_at_its_line() {
    let sandbox = Sandbox::new();
    for fixture in fixtures(&["refused"]) {
        let text = fs::read_to_string(&fixture).unwrap();
        let (reason, line) = (
            &text.lines().next().unwrap()[2..],
            text.lines().position(|line| line.contains("# here")).unwrap() + 1,
        );
        let place = format!("{fixture}:{line}");
        sandbox
            .spectax(&format!("harden --policy seses {fixture} -o out.s"))
            .exits(2)
            .says(reason)
            .says(&place);
        let wrapped = sandbox
            .spectax(&format!("cc --policy seses -- {} -c {fixture} -o out.o", TOOLS[0]))
            .says(reason)
            .says(&place);
        assert!(
            wrapped.code != Some(0) && !sandbox.path("out.s").exists() && !sandbox.path("out.o").exists()
        );
    }
}

#[test]
fn compiled_code_keeps_its_meaning() {
    let sandbox = Sandbox::new();
    let options = [
        "-O0",
        "-O2 -g",
        "-Os -fno-pic -no-pie",
        "-O2 -masm=intel",
        "-O3 -fPIC -fno-plt -ffunction-sections -fcf-protection",
    ];
    for (index, policy) in POLICIES.iter().enumerate() {
        for tools in TOOLS {
            for options in options.iter().cycle().skip(index).step_by(2).take(3) {
                sandbox.passes(policy, &format!("{tools} {options} $TRAPS/main.c $TRAPS/compiled.c"));
            }
        }
    }
}

#[test]
fn no_register_that_carries_an_argument_is_borrowed() {
    let sandbox = Sandbox::new();
    for tools in TOOLS {
        for policy in ["lvi-cfi", "retpoline", "strict", "mask"] {
            for options in ["-O1", "-O2 -fno-pic -no-pie"] {
                sandbox.passes(
                    policy,
                    &format!("{tools} {options} $TRAPS/main.c $TRAPS/registers/conventions.c"),
                );
                sandbox.passes(policy, &format!("{tools} {options} $TRAPS/main.c $TRAPS/registers/swift.c"));
            }
        }
    }
}

#[test]
fn registers_that_a_function_only_hands_on_arrive() {
    let sandbox = Sandbox::new();
    for tools in TOOLS {
        let ends = format!("{tools} -O2 -no-pie $TRAPS/main.c $TRAPS/registers/forwarded.c");
        for (policy, level) in
            [("lvi-cfi", "-O2"), ("retpoline", "-O2"), ("strict", "-O2"), ("strict", "-Oz"), ("mask", "-O2")]
        {
            let compile = format!("{tools} {level} -fno-pic -fno-plt -fcf-protection -w");
            sandbox.wrapped(policy, &format!("{compile} -c $TRAPS/registers/forwarders.c"));
            sandbox.passes(policy, &format!("{ends} forwarders.o"));
            if policy != "retpoline" {
                sandbox.sh("readelf -n forwarders.o").exits(0).says("SHSTK");
            }
            // Without the wrapper's options, the calls go through memory.
            let text = format!(
                "{compile} -S $ROOT/tests/hardening/traps/registers/forwarders.c -o - | grep -v addrsig"
            );
            sandbox.sh(&format!("{text} | spectax harden --policy {policy} - | as -o hard.o")).exits(0);
            sandbox.passes(policy, &format!("{ends} hard.o"));
        }
    }
}

#[test]
fn thread_local_storage_works_in_every_form() {
    let sandbox = Sandbox::new();
    for tools in TOOLS {
        for options in ["", "-fno-plt", "-mtls-dialect=gnu2", "-mcmodel=large", "-ftls-model=initial-exec"] {
            // LLD cannot relax the large model's sequence, hardened or not.
            let relaxes = !(options.contains("large") && tools.contains("lld"));
            for policy in ["seses", "strict", "retpoline+call-depth", "mask"] {
                let compile = format!("{tools} -O2 -fPIC {options}");
                sandbox.wrapped(policy, &format!("{compile} -shared $TRAPS/tls.c -o libtls.so"));
                sandbox.sh(&format!("echo '{compile}'; spectax verify --policy {policy} libtls.so")).exits(0);
                sandbox.passes(policy, &format!("{tools} $TRAPS/main.c ./libtls.so"));
                if relaxes {
                    sandbox.passes(policy, &format!("{compile} $TRAPS/main.c $TRAPS/tls.c"));
                }
            }
        }
    }
}

#[test]
fn the_stack_unwinds_from_every_instruction() {
    let sandbox = Sandbox::new();
    for tools in TOOLS {
        for policy in POLICIES {
            sandbox.passes(policy, &format!("{tools} -O2 -fno-pic -no-pie $TRAPS/main.c $TRAPS/unwind.c"));
        }
        sandbox.passes("strict", &format!("{tools} -O0 $TRAPS/main.c $TRAPS/unwind.c"));
    }
}

#[test]
fn the_cet_note_claims_only_what_still_holds() {
    let sandbox = Sandbox::new();
    for (policy, claims) in
        [("seses", "IBT, SHSTK"), ("return-thunk", "IBT"), ("call-depth", "IBT"), ("retpoline", "<None>")]
    {
        sandbox
            .wrapped(policy, &format!("{} -O2 -fcf-protection -c $TRAPS/unwind.c -o compiled.o", TOOLS[0]));
        let notes = sandbox.sh("readelf -n compiled.o").stdout;
        assert!(
            notes.lines().any(|line| line.ends_with(&format!("x86 feature: {claims}"))),
            "{policy}: {notes}"
        );
        sandbox
            .sh("objdump -d --no-show-raw-insn compiled.o | grep -A1 '<check>:' | tail -n 1")
            .says("endbr64");
    }
    sandbox
        .spectax(&format!("cc --policy retpoline -- {} compiled.o -Wl,-z,shstk", TOOLS[0]))
        .exits(2)
        .says("claim a shadow stack");
}

#[test]
fn room_for_tracers_stays_at_the_entry() {
    let sandbox = Sandbox::new();
    for (option, first) in [("-fpatchable-function-entry=5", "nop"), ("-pg -mfentry -fno-pic", "call")] {
        for policy in ["call-depth", "lvi", "seses", "mask"] {
            sandbox.wrapped(
                policy,
                &format!("{} -O2 -fcf-protection=none {option} -c $TRAPS/compiled.c", TOOLS[0]),
            );
            sandbox
                .sh("objdump -d --no-show-raw-insn compiled.o | grep -A1 '<check>:' | tail -n 1")
                .says(first);
        }
    }
}

#[test]
fn a_signal_handler_finds_the_instruction_that_faulted() {
    let sandbox = Sandbox::new();
    for tools in TOOLS {
        for policy in ["lvi", "strict", "seses", "mask"] {
            sandbox.passes(policy, &format!("{tools} -O2 $TRAPS/main.c $TRAPS/faults.c"));
        }
    }
}

#[test]
fn a_recorded_address_still_names_its_instruction() {
    let sandbox = Sandbox::new();
    sandbox.wrapped("seses", &format!("{} $TRAPS/main.c $TRAPS/records.S -Wa,-I$TRAPS -o program", TOOLS[0]));
    sandbox.sh("./program").exits(0);
    // The verifier cannot know that nothing jumps there, past the fence.
    sandbox.spectax("verify --policy seses program").exits(1).says("1 finding");
}

#[test]
fn the_depth_word_follows_calls_and_refills() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "depth.c",
        r#"
        extern __thread long __spectax_call_depth;
        #define WORD (*(volatile long *)&__spectax_call_depth)
        static long at_bottom;
        static volatile int side;
        static int last(void) { return side; }
        static int (*volatile pointer)(void) = last;
        __attribute__((noinline)) static int tail(void) {
            switch (side) { case 1: side += 3; break; case 2: side *= 5; break; case 3: side ^= 7; break; case 4: side -= 9; break; case 5: side = 1; }
            return pointer();
        }
        __attribute__((noinline)) static void dive(int depth) {
            if (depth) dive(depth - 1); else at_bottom = WORD;
            side = 0;
        }
        int main(void) {
            long start = WORD;
            if (start != (long)0xfc00000000000000 || tail() || WORD != start) return 1;
            dive(1);
            if (at_bottom != start >> 10 || WORD != start) return 2;
            /* Deeper than the word can count: it is refilled on the way back, and so ends fuller than it began. */
            dive(14);
            return at_bottom == -1 && WORD != start && WORD != 0 ? 0 : 3;
        }"#,
    );
    TOOLS.iter().for_each(|tools| sandbox.passes("call-depth", &format!("{tools} -O2 depth.c")));
    sandbox
        .spectax(&format!("cc --policy call-depth -- {} -static depth.c", TOOLS[0]))
        .exits(2)
        .says("thread-local storage");
}
