//! Hand-written code that relies on its own layout in ways that are easy to overlook.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use campaign::{Tally, assembly};

/// Four unrolled steps of eight bytes, which `entry` jumps into through `%rcx`, by the index in `%rdi`.
fn unrolled(entry: &str, data: &str, policy: &str) -> Tally {
    let step = "mov (%rsp), %rsi; mov (%rsi), %dl; nop; nop";
    let text = format!(
        ".globl f; f: and $3, %edi; {entry}; jmp *%rcx
         .balign 64; first: {step}; second: {step}; third: {step}; fourth: {step}
         end: xor %ecx, %ecx; xor %edx, %edx; xor %esi, %esi; xor %edi, %edi; ret
         .data; {data}"
    );
    assembly::run_text(&text, policy.parse().unwrap(), false)
}

const BY_TABLE: &str =
    "lea table(%rip), %rcx; movslq (%rcx,%rdi,4), %rdi; lea first(%rip), %rcx; add %rdi, %rcx";

#[test]
fn a_target_that_is_more_than_a_label_is_refused() {
    for (entry, data) in [
        ("shl $3, %edi; or $first, %rdi; mov %rdi, %rcx", ""),
        ("shl $3, %edi; lea first(%rip), %rcx; or %rdi, %rcx", ""),
        ("shl $3, %edi; lea first(%rip), %rcx; xor %rdi, %rcx", ""),
        ("shl $3, %edi; lea first(%rip), %rcx; add %dil, %cl", ""),
        ("shl $3, %edi; lea first(%rip), %rcx; movq %rcx, %xmm0; movq %xmm0, %rcx; add %rdi, %rcx", ""),
        ("shl $3, %edi; call 1f; 1: pop %rcx; lea first-1b(%rcx,%rdi), %rcx", ""),
        ("shl $3, %edi; 1: lea 1b(%rip), %rcx; add $first-1b, %rcx; add %rdi, %rcx", ""),
        ("shl $3, %edi; xor %ecx, %ecx; cmovz pointer(%rip), %rcx; add %rdi, %rcx", "pointer: .quad first"),
        (
            "shl $3, %edi; lea table(%rip), %rcx; movslq (%rcx), %rdx; add %rdx, %rcx; add %rdi, %rcx",
            "table: .long first - table",
        ),
        // Here the start is also subtracted from a label, as it is in a table of distances.
        ("mov $second-first, %eax; mul %rdi; lea first(%rip), %rcx; add %rax, %rcx", ""),
        ("lea first(%rip), %rcx; 1: add $second-first, %rcx; dec %edi; jg 1b", ""),
        ("lea first(%rip), %rcx; add $second-first, %rcx; add $second-first, %rcx", ""),
        ("lea third(%rip), %rcx; add $second-first, %rcx", ""),
        ("lea fourth(%rip), %rcx; sub $second-first, %rcx", ""),
        (BY_TABLE, "STEP = second - first; table: .long 0, STEP, 2 * STEP, 3 * STEP"),
        (BY_TABLE, "table: .long 0, 8, 16, 24; length: .long end - first"),
    ] {
        for policy in ["strict", "seses", "mask"] {
            let tally = unrolled(entry, data, policy);
            assert!(
                tally.refusals.keys().any(|it| it.reason.contains("address")),
                "{entry}, {policy}:\n{tally}"
            );
        }
    }
}

#[test]
fn a_target_whose_distances_cancel_out_is_hardened() {
    let from = |base: &str| {
        ["first", "second", "third", "fourth"].map(|label| format!("{label} - {base}")).join(", ")
    };
    let switch = "movslq (%rcx,%rdi,4), %rdi; add %rdi, %rcx";
    for (entry, data) in [
        (BY_TABLE, "table: .long 0, second - first, (third - first), fourth - first"),
        ("lea first(%rip), %rcx; add $third-first, %rcx", ""),
        ("lea fourth(%rip), %rcx; sub $fourth-first, %rcx", ""),
        (&format!("lea table(%rip), %rcx; {switch}"), &format!("table: .long {}; .byte 1, 2", from("table"))),
        (
            &format!("and $1, %edi; add %edi, %edi; lea table(%rip), %rcx; {switch}"),
            "table: .long first - table, 1, third - table, 2",
        ),
    ] {
        for policy in ["strict", "seses", "mask"] {
            let tally = unrolled(entry, data, policy);
            assert!(tally.refusals.is_empty() && tally.verified == 1, "{entry}, {policy}:\n{tally}");
        }
    }
}

#[test]
fn data_may_not_stay_in_the_red_zone_across_a_call() {
    let check = |caller: &str, callee: &str| {
        let text = format!(".globl f; f: {caller}; ret; .type g, @function; g: {callee}; ret");
        assembly::run_text(&text, "return-thunk".parse().unwrap(), true)
    };
    for (caller, callee) in [
        ("mov %rdi, -24(%rsp); call g; add -24(%rsp), %rax", "nop"),
        ("mov %rdi, -16(%rsp); mov $2, %ecx; 1: add -16(%rsp), %rax; call g; dec %ecx; jnz 1b", "nop"),
        ("call g; mov -16(%rsp), %rax", "mov %rdi, -8(%rsp)"),
        ("push %rbx; mov %rdi, -16(%rsp); call g; pop %rbx; add -24(%rsp), %rax", "nop"),
        ("push %rbp; mov %rsp, %rbp; mov %rdi, -16(%rbp); call g; add -16(%rbp), %rax; pop %rbp", "nop"),
        ("lea -16(%rsp), %r8; mov %rdi, (%r8); call g; add (%r8), %rax; xor %r8d, %r8d", "nop"),
    ] {
        let tally = check(caller, callee);
        assert!(tally.refusals.keys().any(|it| it.reason.contains("below %rsp")), "{caller}:\n{tally}");
    }
    for caller in [
        "call g; movups %xmm0, -32(%rsp); add -24(%rsp), %rax",
        "call g; lock orl $0, -64(%rsp); cmp %eax, %eax",
    ] {
        assert_eq!(check(caller, "nop").verified, 1, "{caller}");
    }
}
