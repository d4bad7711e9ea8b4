//! Programs on which the verifier's verdict is easy to get wrong: what is unhardened must have findings, and what
//! the wrapper builds must have none.

use super::POLICIES;
use crate::TOOLS;
use crate::support::{Ran, Sandbox};

const CASES: &str = "$ROOT/tests/hardening/verdicts";

/// Runs `command`, which makes the file `t`, and verifies that.
fn verdict(command: &str, policy: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("{command} -o t")).exits(0);
    sandbox.sh(&format!("echo '{policy}: {command}'; spectax verify --all --policy {policy} t"))
}

fn wrapped(policy: &str, command: &str) -> String {
    format!("spectax cc --policy {policy} -- {command}")
}

#[test]
fn nothing_loaded_enters_the_c_library() {
    for tools in TOOLS {
        for source in [
            "-fno-plt no-plt-loop.c",
            "-mcmodel=large no-plt-loop.c",
            " pointer-to-libc.c",
            "-c object-calls-import.c",
        ] {
            let command = format!("{tools} -O2 {}", source.replace(' ', &format!(" {CASES}/boundary/")));
            verdict(&wrapped("lvi+branch", &command), "strict").exits(1).says("doubt-at-boundary: call");
            verdict(&wrapped("strict", &command), "strict").exits(0);
            verdict(&wrapped("strict+retpoline", &command), "strict+retpoline").exits(0);
        }
    }
}

#[test]
fn what_is_not_hardened_is_found() {
    let gcc = "gcc -O2 -fcf-protection=none";
    let thunks = "-mfunction-return=thunk-extern -mindirect-branch=thunk-extern";
    for (options, source, policy, finding) in [
        ("", "gotos/labeldiff-nofence.s", "branch", "guessed-access: movzbl (%rbx),%eax"),
        ("-fno-pie -no-pie -c", "gotos/labeldiff-nofence.s", "branch", "guessed-access: movzbl (%rbx),%eax"),
        ("", "tail-uncounted.s", "retpoline+call-depth", "untracked-tail-call"),
        ("", "data-after-call.s", "retpoline", "changed-return"),
        (
            &format!("-c {thunks}"),
            "extern-thunk-meets-lvi.c",
            "lvi-cfi",
            "missing-thunk: jmp __x86_return_thunk",
        ),
        ("-fPIC -shared -mindirect-branch=thunk", "own-plt.c", "retpoline", "inner@plt+0x0: indirect-branch"),
        ("-fno-asynchronous-unwind-tables", "stripped-odd-function.c", "retpoline", "indirect-branch"),
        ("-fno-asynchronous-unwind-tables -s", "stripped-odd-function.c", "retpoline", "indirect-branch"),
    ] {
        verdict(&format!("{gcc} {options} {CASES}/{source}"), policy).exits(1).says(finding);
    }
}

#[test]
fn uncalled_functions_and_non_local_gotos_verify() {
    for policy in ["lvi", "branch", "strict", "retpoline+call-depth", "mask"] {
        for (options, source) in [
            ("-O2 -fno-toplevel-reorder -fno-reorder-functions -c", "uncalled-static.c"),
            ("-O3 -fPIC -Wl,-z,execstack", "gotos/nonlocal-goto.c"),
            ("-O0 -c", "gotos/nonlocal-goto.c"),
        ] {
            verdict(&wrapped(policy, &format!("gcc {options} {CASES}/{source}")), policy).exits(0);
        }
    }
}

#[test]
fn computed_gotos_of_every_kind_verify() {
    let sandbox = Sandbox::new();
    let options = ["-O2", "-O0", "-Os -fno-pic -no-pie", "-O2 -fPIC -mcmodel=large", "-O2 -s"];
    for (number, policy) in POLICIES.iter().enumerate() {
        for tools in TOOLS {
            let command = format!("{tools} {} {CASES}", options[number % options.len()]);
            sandbox.passes(policy, &format!("{command}/gotos/threaded.c"));
            verdict(&wrapped(policy, &format!("{command}/gotos/labeldiff.c -c")), policy).exits(0);
        }
    }
}

#[test]
fn a_loop_unrolled_past_its_array_changes_no_return_address() {
    let sandbox = Sandbox::new();
    // The return address is at offset 32.
    for (offsets, code) in [(&[0, 8, 16, 24, 32][..], 0), (&[0, 32], 1), (&[24, 32], 1)] {
        let stores = String::from_iter(offsets.iter().map(|offset| format!("xor %rax, {offset}(%rsp); ")));
        let body = format!("sub $32, %rsp; test %edi, %edi; jz 1f; {stores}1: add $32, %rsp; ret");
        sandbox.write("f.s", format!(".globl f; .type f, @function; f: {body}; .size f, . - f\n"));
        sandbox.sh("as f.s -o f.o && spectax verify --policy retpoline f.o").exits(code);
    }
}
