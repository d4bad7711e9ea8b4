//! Faults that campaigns have found, each cut down to a few lines.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use campaign::{Tally, assembly, readers};

/// Checks a program that starts at `f`, under each of `policies`, as a fixed and as a position-independent executable.
fn tallies(policies: &[&str], body: &str) -> Vec<(String, Tally)> {
    let text = format!(".text\n.globl f\n{body}");
    let check =
        |policy: &str, pie| (policy.to_owned(), assembly::run_text(&text, policy.parse().unwrap(), pie));
    policies.iter().flat_map(|policy| [check(policy, false), check(policy, true)]).collect()
}

#[track_caller]
fn passes(policies: &[&str], body: &str) {
    for (policy, tally) in tallies(policies, body) {
        assert_eq!(tally.verified, 1, "{policy}:\n{tally}");
    }
}

#[test]
fn a_block_in_another_subsection_is_outside_the_unwind_notes_of_its_function() {
    for (enter, leave) in [(".pushsection .text.cold, \"ax\"", ".popsection"), (".subsection 1", ".text")] {
        let body = format!(
            "f: .cfi_startproc; call 1f; jmp 2f
             {enter}; 1: inc %rax; ret; 2: jmp *next(%rip); {leave}
             3: ret; .cfi_endproc
             .data; next: .quad 3b"
        );
        passes(&["call-depth", "retpoline"], &body);
    }
}

#[test]
fn a_label_like_the_hardeners_own_may_have_any_number() {
    // The length of the text picks the policy.
    for padding in 0..9 {
        let text = format!(".globl f\nf: .Lspectax{}: jmp *%rax{}", u64::MAX, " ".repeat(padding * 7));
        assert!(readers::assembly(text.as_bytes()));
    }
}

#[test]
fn a_table_among_code_without_types_is_not_mistaken_for_code() {
    // The first word reads as `jmp *%rax; ret`, and the second as the start of a long instruction.
    for label in ["1:", ".type .Ltable, @object; .Ltable: 1:"] {
        let body = format!(
            "f: and $1, %ecx; lea 1f(%rip), %rsi; lea (%rsi,%rcx,4), %rsi; mov (%rsi), %esi; jmp 2f
             {label} .long 0xc390e0ff, 0xb8489090
             2: add %rsi, %rax; ret"
        );
        passes(&["retpoline", "strict"], &body);
    }
}

#[test]
fn a_table_of_jumps_among_code_without_types_verifies() {
    let body = "f: and $1, %ecx; lea 1f(%rip), %rsi; movslq (%rsi,%rcx,4), %rcx; add %rsi, %rcx; jmp *%rcx
                .balign 8; 1: .long 2f - 1b, 3f - 1b
                2: inc %rax
                3: xor %ecx, %ecx; xor %esi, %esi; ret";
    passes(&["retpoline", "seses"], body);
}

#[test]
fn numbers_that_a_table_leads_to_are_not_left_unhardened() {
    // They spell a load that runs on through a label, and nothing reads them.
    let body = "f: lea next(%rip), %rsi; jmp *(%rsi)
                1: .byte 0x48, 0x8b, 0x76, 0x08; .p2align 3
                2: add %rsi, %rax; jc 2b; ret
                .data; next: .quad 1b, 5";
    for (policy, tally) in tallies(&["seses"], body) {
        assert!(tally.failures.is_empty(), "{policy}:\n{tally}");
    }
}

#[test]
fn a_jump_to_a_local_alias_of_a_function_is_a_tail_call() {
    passes(&["call-depth"], "f: call g; jmp .Lalias; .set .Lalias, g; g: inc %rax; ret");
}

#[track_caller]
fn is_refused(policies: &[&str], body: &str, words: &str) {
    for (policy, tally) in tallies(policies, body) {
        assert!(tally.refusals.keys().any(|refused| refused.reason.contains(words)), "{policy}:\n{tally}");
    }
}

#[test]
fn a_branch_without_an_opposite_may_be_a_tail_call() {
    for branch in ["and $1, %ecx; jrcxz", "and $1, %ecx; inc %ecx; loop", "and $3, %ecx; loopne"] {
        passes(&["call-depth"], &format!("f: {branch} g; inc %rax; .globl g; g: rol %rax; inc %rax; ret"));
    }
}

#[test]
fn a_loop_at_the_end_of_a_function_runs_on_into_the_next() {
    let body = "f: and $3, %ecx; inc %ecx; jb 2f
                1: and $7, %edx; jz 2f; add %rdx, %rax
                2: dec %ecx; jnz 1b
                .globl g; g: ret";
    passes(&["branch+call-depth"], body);
}

#[test]
fn a_red_zone_that_runs_on_into_another_function_is_not_overwritten() {
    let body = "f: mov %rbx, -8(%rsp); .globl g; g: add -8(%rsp), %rax; ret";
    is_refused(&["call-depth"], body, "red zone");
    passes(&["strict+retpoline"], body);
}

#[test]
fn a_call_over_data_that_reads_as_code_verifies() {
    passes(&["seses", "call-depth"], "f: call 1f; .long 0xc3078b48; 1: pop %rsi; mov (%rsi), %esi; ret");
}

#[test]
fn a_changed_return_address_is_refused_even_where_nothing_would_change() {
    let body = "f: call *callee(%rip); jmp 1f; not %rax; 1: ret
                2: addq $2, (%rsp); ret
                .data; callee: .quad 2b";
    is_refused(&["sls"], body, "return address");
    is_refused(&["sls"], &body.replace("2: ", "nop; 2: "), "return address");
}

#[test]
fn a_return_by_pop_and_jump_needs_no_thunk() {
    passes(
        &["branch+return-thunk"],
        "f: call 1f; xor %esi, %esi; ret; 1: jc 2f; inc %rax; 2: pop %rsi; jmp *%rsi",
    );
}

#[test]
fn entries_that_count_from_themselves_are_not_also_counted_from_their_table() {
    // Counted from the table, the second entry leads between the first case's jump and its fence.
    let body =
        "f: and $1, %ecx; lea 9f(%rip), %rsi; lea (%rsi,%rcx,4), %rsi; movslq (%rsi), %rcx; add %rsi, %rcx
                   jmp *%rcx
                1: cmp %rax, %rbx; jne 3f; jmp 3f
                2: inc %rax
                3: xor %ecx, %ecx; xor %esi, %esi; ret
                .section .rodata; 9: .long 1b - ., 2b - .";
    passes(&["seses"], body);
}

#[test]
fn code_without_types_is_told_from_the_padding_and_text_that_it_resembles() {
    // A case that only a table leads to, and that ends with a jump over padding and data.
    let case = "f: and $1, %ecx; lea 9f(%rip), %rsi; movslq (%rsi,%rcx,4), %rcx; add %rsi, %rcx; jmp *%rcx
                1: inc %rax; jmp 2f; .balign 16; 8: .long 0x06562519
                2: add 8b(%rip), %eax; xor %ecx, %ecx; xor %esi, %esi; ret
                .section .rodata; 9: .long 1b - 9b, 2b - 9b";
    passes(&["lvi", "retpoline"], case);
    // A dead return behind a trap, and a function whose first bytes spell `L3` and a zero.
    passes(&["sls"], "f: rep ret; int3; ret; int3; .globl g; g: ret");
    passes(&["sls"], "f: ret; .globl g; g: xor (%rax), %r8; inc %rax; ret; .data; .quad g");
}

#[test]
fn a_branch_by_an_unknown_amount_is_refused_where_its_targets_matter() {
    let body = "f: and $1, %ecx; imul size(%rip), %rcx; lea 1f(%rip), %rsi; add %rcx, %rsi; jmp *%rsi
                1: inc %rax; inc %rbx
                .globl g; g: xor %esi, %esi; jmp h
                .section .text.other, \"ax\"; .globl h; h: ret
                .data; size: .quad 3";
    is_refused(&["branch"], body, "");
    // The stride is a distance between labels, and a subroutine adds it.
    let body = "f: and $3, %ecx; imul size(%rip), %rcx; lea 1f(%rip), %rsi; call 3f; jmp *%rsi
                1: add (%rsp), %rdx
                2: add $1, %rbx; add (%rsp), %rdx; add $1, %rbx; xor %esi, %esi; xor %edx, %edx; ret
                3: add %rcx, %rsi; ret
                .data; size: .quad 2b - 1b";
    is_refused(&["seses"], body, "unknown amount");
}

#[test]
fn small_constants_in_an_object_are_not_addresses() {
    // Had the object been laid out from 65,536 on, one of these would point into the table and cut it short.
    let constants = String::from_iter((0x1_0800..0x1_1000).step_by(4).map(|it| format!("mov ${it}, %edx\n")));
    let body = format!(
        "f: and $1, %ecx; lea 9f(%rip), %rsi; lea (%rsi,%rcx,4), %rsi; movslq (%rsi), %rcx; add %rsi, %rcx
            jmp *%rcx
         1: inc %rax; jmp 3f
         2: call g
         3: {constants} xor %ecx, %ecx; xor %esi, %esi; ret
         g: ret
         .section .rodata; 9: .long 1b - ., 2b - ."
    );
    passes(&["seses+lvi"], &body);
}

#[test]
fn a_call_through_the_stack_at_a_label_is_no_tail_call() {
    let body = ".type f, @function; f: jmp *next(%rip)
                1: call *callee(%rip); ret; .size f, . - f
                .type g, @function; g: inc %rax; ret
                .data; next: .quad 1b; callee: .quad g";
    passes(&["retpoline+call-depth"], body);
}

#[test]
fn a_choice_between_two_labels_leads_to_no_third() {
    // Were the first jump taken to reach label 3, it would bring a label's address in %rdx to the addition.
    let body = ".type f, @function; f: lea 1f(%rip), %rax; lea 2f(%rip), %rdx; cmovae %rdx, %rax; jmp *%rax
                1: inc %rbx
                2: xor %eax, %eax; xor %edx, %edx; lea 3f(%rip), %rsi; lea 4f(%rip), %rdi; cmovnp %rdi, %rsi; jmp *%rsi
                3: add %rdx, total(%rip)
                4: xor %esi, %esi; xor %edi, %edi; ret; .size f, . - f
                .data; total: .quad 0";
    passes(&["branch+call-depth", "strict"], body);
}

#[test]
fn a_label_that_is_only_a_base_may_be_entered_with_any_stack() {
    let body = ".type f, @function; f: lea 1f+3(%rip), %r8; jmp *%r8
                1: inc %rdx; xor %r8d, %r8d; call g; ret; .size f, . - f
                .type g, @function; g: ret";
    passes(&["lvi+retpoline+sls"], body);
}

#[test]
fn a_table_of_distances_ends_at_a_vector_constant() {
    // Read as an entry, the constant would lead between a fence and its access.
    let body = ".type f, @function; f: and $1, %ecx; lea 9f(%rip), %rsi; movslq (%rsi,%rcx,4), %rcx
                lea 1f(%rip), %rsi; add %rsi, %rcx; jmp *%rcx
                1: movdqa 8f(%rip), %xmm0
                2: xor %ecx, %ecx; xor %esi, %esi; ret; .size f, . - f
                .section .rodata; .balign 16; 9: .long 1b - 1b, 2b - 1b; .balign 16; 8: .long 3, 3, 3, 3";
    passes(&["seses"], body);
}

#[test]
fn a_jump_by_one_long_table_leads_to_no_label_of_another() {
    // The first jump leaves a label's address in %rax, which only the second jump's labels would add to and store.
    let body = ".type f, @function; f: and $3, %ecx; lea 8f(%rip), %rsi; movslq (%rsi,%rcx,4), %rax; add %rsi, %rax
                lea 5f(%rip), %rsi; cmovc %rsi, %rax; jmp *%rax
                1: inc %rbx; 2: inc %rbx; 3: inc %rbx; 4: inc %rbx
                5: xor %eax, %eax; and $1, %ecx; lea 9f(%rip), %rsi; movslq (%rsi,%rcx,4), %rdx; add %rsi, %rdx; jmp *%rdx
                6: add $8, %rax; mov %rax, total(%rip)
                7: xor %edx, %edx; xor %esi, %esi; ret; .size f, . - f
                .section .rodata; 8: .long 1b - 8b, 2b - 8b, 3b - 8b, 4b - 8b; 9: .long 6b - 9b, 7b - 9b
                .data; total: .quad 0";
    passes(&["strict"], body);
}

#[test]
fn a_table_of_distances_ends_with_its_section() {
    // The unwind table follows, and its first word, 20, would lead between a fence and its access.
    let body =
        ".type f, @function; f: .cfi_startproc; and $1, %ecx; lea 9f(%rip), %rsi; movslq (%rsi,%rcx,4), %rcx
                lea 1f(%rip), %rsi; add %rsi, %rcx; jmp *%rcx
                1: mov $1, %eax; mov $2, %edx; mov $3, %ebx; xor %ecx, %ecx; add total(%rip), %rax
                2: xor %ecx, %ecx; xor %esi, %esi; ret; .cfi_endproc; .size f, . - f
                .section .rodata; .balign 8; 9: .long 1b - 1b, 2b - 1b
                .data; total: .quad 0";
    passes(&["seses"], body);
}

#[test]
fn a_function_after_a_jump_back_to_its_call_is_still_a_function() {
    let body = "f: mov $2, %ecx; 1: call g; dec %ecx; jz 2f; jmp 1b
                g: inc %rax; ret
                2: ret";
    passes(&["retpoline+call-depth"], body);
}

#[test]
fn code_that_only_an_address_leads_to_may_hold_a_rare_instruction() {
    let body = "f: lea 1f+3(%rip), %rsi; jmp *%rsi
                1: inc %rax; xor %esi, %esi; inc %rbx; mov $3, %ecx
                2: add %rcx, %rax; loopne 2b; jmp g
                .globl g; g: ret";
    passes(&["sls"], body);
}

#[test]
fn a_label_that_is_both_called_and_jumped_to_indirectly_is_fenced_under_mask() {
    let body = "f: .cfi_startproc; call g; lea 1f(%rip), %rsi; jmp *%rsi
                1: xor %esi, %esi; inc %rax
                g: ret; .cfi_endproc
                .data; .quad g";
    passes(&["mask", "mask+sls"], body);
}

#[test]
fn a_label_with_its_own_unwind_entry_is_a_function() {
    let body = "f: .cfi_startproc; call *pointer(%rip); ret; .cfi_endproc
                g: .cfi_startproc; lea 1f(%rip), %rsi; jmp *%rsi; 1: xor %esi, %esi; ret; .cfi_endproc
                .data; pointer: .quad g";
    passes(&["retpoline+call-depth", "mask", "strict"], body);
}

#[test]
fn a_callee_that_pops_its_argument_uncovers_the_return_address() {
    let body = "f: lea (%rax,%rbx), %rax; push %rax; call g; pop %r12; jmp *%r12
                .type g, @function; g: add 8(%rsp), %rbx; ret $8";
    let clear = "f: call h; xor %r12d, %r12d; ret\nh:";
    passes(&["lvi-cfi+retpoline", "return-thunk", "call-depth", "sls"], &body.replacen("f:", clear, 1));
}

#[test]
fn an_inline_retpoline_for_a_call_changes_registers_as_any_call_does() {
    let body = "f: mov pointer(%rip), %rdi; push %rdi; call *(%rsp); lea 8(%rsp), %rsp
                lea total(%rip), %rsi; mov $0, %ecx; add %rdi, 1(%rsi,%rcx); xor %esi, %esi; ret
                .type g, @function; g: mov $1, %edi; ret
                .data; pointer: .quad g; total: .quad 0, 0";
    passes(&["retpoline", "seses+retpoline"], body);
}

#[test]
fn numbers_after_an_indirect_call_stay_as_they_are_once_it_is_a_retpoline() {
    // They read as instructions, two of which access memory.
    let body = "f: call *%rsi; .long 0xf6129896, 0x2a; ret";
    for (policy, tally) in tallies(&["seses", "seses+retpoline", "strict+retpoline"], body) {
        assert!(
            tally.refusals.keys().any(|it| it.reason.contains("numbers follow a call")),
            "{policy}:\n{tally}"
        );
    }
}

#[test]
fn a_jump_to_a_word_that_was_just_pushed_is_no_return() {
    let body = "f: push %rdi; call g; and $1, %eax; imul $3, %rax, %rax; lea 1f(%rip), %rbx
                push %rbx; add %rax, (%rsp); pop %rbx; jmp *%rbx
                1: inc %r12; inc %r13
                2: xor %ebx, %ebx; jmp h
                .globl h; h: ret
                .type g, @function; g: ret $8";
    passes(&["lvi-cfi", "strict+sls"], body);
}

#[test]
fn a_table_that_is_relative_to_each_entry_has_no_labels_from_its_start() {
    // Counted from the table's start, the second entry leads to the call.
    let body = "f: lea (%rcx,%rbp), %rcx; and $1, %esi; lea 3f(%rip), %rbp; lea (%rbp,%rsi,4), %rbp
                movslq (%rbp), %rsi; add %rbp, %rsi; jmp *%rsi
                1: lea g(%rip), %rcx; call *%rcx; jmp 2f
                2: xor %ecx, %ecx; xor %esi, %esi; xor %ebp, %ebp
                .globl g; g: ret
                .section .rodata; 3: .long 1b - ., 2b - .";
    passes(&["mask", "sls"], body);
}

#[test]
fn a_called_label_that_a_push_and_a_return_may_reach_is_fenced_under_mask() {
    let body = "f: call 2f; call *pointer(%rip); call g; ret
                .globl g; .type g, @function; g: .cfi_startproc; lea 1f(%rip), %rdi; push %rdi; ret
                1: xor %edi, %edi
                2: rep ret; .cfi_endproc
                .data; pointer: .quad 2b";
    passes(&["mask", "mask+retpoline"], body);
}

#[test]
fn code_that_starts_like_a_string_is_still_code() {
    // The first instruction's bytes read as "H-ABC" and a zero.
    let body = "f: call 3f; jmp 4f
                3: lea 1f(%rip), %rbx; lea 2f(%rip), %rcx; cmovp %rcx, %rbx; mov %rbx, -8(%rsp); jmp *-8(%rsp)
                1: sub $0x434241, %rax
                2: setl %bpl; xor %ebx, %ebx; xor %ecx, %ecx; add %rbp, %rax; ret
                4: inc %rax; inc %rax; ret";
    passes(&["sls", "strict+sls"], body);
}

#[test]
fn a_stride_from_a_pointer_in_data_may_be_added_on_the_stack() {
    let body = "f: and $1, %edi; imul $3, %rdi; mov pointer(%rip), %rcx; push %rcx; add %rdi, (%rsp); pop %rcx; jmp *%rcx
                1: inc %r12; inc %r13; xor %ecx, %ecx; jmp g
                .globl g; g: ret
                .data; pointer: .quad 1b";
    passes(&["sls", "lvi-cfi+retpoline"], body);
}

#[test]
fn a_push_and_a_return_may_follow_a_call_over_data() {
    let body = "f: call 1f; .long 7
                1: pop %rsi; mov (%rsi), %esi; lea 2f(%rip), %rcx; push %rcx; ret
                2: add %rsi, %rax; xor %ecx, %ecx; ret";
    passes(&["sls", "seses", "retpoline"], body);
}

#[test]
fn a_call_may_find_its_target_where_it_puts_its_return_address() {
    let body = "f: lea 1f(%rip), %rcx; mov %rcx, -8(%rsp); xor %ecx, %ecx; call *-8(%rsp); ret
                1: inc %rax; ret";
    passes(&["retpoline", "lvi", "seses", "mask+retpoline"], body);
}

#[test]
fn a_popped_word_is_still_there_after_an_indirect_jump() {
    let body = "f: push $5; pop %rcx; lea 1f(%rip), %rax; jmp *%rax
                1: lea -8(%rsp), %rsp; pop %rax; ret";
    passes(&["call-depth"], body);
}

#[test]
fn a_segment_may_be_a_word_before_the_mnemonic() {
    let offset = "lea word(%rip), %rcx; sub %fs:0, %rcx";
    let call =
        format!("f: {offset}; fs call *(%rcx); xor %ecx, %ecx; ret; 1: inc %rax; ret; .data; word: .quad 1b");
    passes(&["retpoline", "strict"], &call);
    let division =
        format!("f: {offset}; xor %edx, %edx; fs divq (%rcx); xor %ecx, %ecx; ret; .data; word: .quad 7");
    passes(&["strict", "mask"], &division);
}

#[test]
fn the_address_of_the_next_instruction_needs_no_label() {
    let body = "f: mov $3, %esi; lea 0(%rip), %rdx; mov pointer(%rip), %rcx; add 8(%rcx), %rax; dec %esi; jz 1f; jmp *%rdx
                1: xor %ecx, %ecx; xor %edx, %edx; ret
                .data; pointer: .quad pointer, 9";
    passes(&["mask", "strict"], body);
}

#[test]
fn a_retpoline_may_lie_inside_the_function_that_calls_it() {
    let body = ".type f, @function; f: lea 3f(%rip), %rcx; call 1f; xor %ecx, %ecx; ret
                3: inc %rax; ret
                1: call 2f; int3; 2: mov %rcx, (%rsp); ret
                .size f, . - f";
    passes(&["mask"], body);
}

#[test]
fn a_function_may_start_with_an_access_that_faults() {
    let body = "f: xor %ecx, %ecx; call g; ret
                .globl g; g: 1: add (%rcx), %rax; inc %rax; 2: inc %rbx; ret
                .section faults, \"a\"; .long 1b - ., 2b - .";
    passes(&["strict", "seses", "mask", "call-depth"], body);
}

#[test]
fn a_label_that_may_be_for_both_a_jump_and_a_fault_is_refused() {
    let start = "f: mov null(%rip), %rcx; 1: add (%rcx), %rax";
    let end = "2: inc %rax; ret; .data; null: .quad 0";
    for body in [
        format!("{start}; js 1b; {end}; .section faults, \"a\"; .long 1b - ., 2b - ."),
        format!(
            "f: mov null(%rip), %rcx; .globl g; g: add (%rcx), %rax; {end}; .section faults, \"a\"; .long g - ., 2b - ."
        ),
        format!(
            "f: mov null(%rip), %rcx; .set g, .; add (%rcx), %rax; {end}; .section faults, \"a\"; .long g - ., 2b - ."
        ),
        format!("f: mov null(%rip), %rcx; lea 1f(%rip), %r10; 1: add (%rcx), %rax; {end}"),
        format!("{start}; {end}; .section .rodata; .long 1b - ., 2b - ."),
        format!("{start}; jmp *cases+8(%rip); {end}; .section dispatch, \"aw\"; cases: .quad 1b, 2b"),
    ] {
        is_refused(&["strict", "seses"], &body, "address of a fault");
    }
}

#[test]
fn the_return_from_a_signal_handler_keeps_its_bytes() {
    is_refused(&["call-depth"], "f: ret; .globl restore; restore: mov $15, %rax; syscall", "signal handler");
}

#[test]
fn no_jump_table_leads_to_a_landing_pad() {
    // %rbx holds a sum at the jump, and a function wherever an exception may be thrown.
    let body = "f: .cfi_startproc; .cfi_lsda 0x1b, .Lsites; add $8, %rbx; jmp *case(%rip)
                1: ret
                .Lpad: call *%rbx; ud2; .cfi_endproc
                .data; case: .quad 1b
                .section .gcc_except_table, \"a\"; .Lsites: .byte 0xff, 0xff, 1, 4; .uleb128 0, 1, .Lpad - f, 0";
    passes(&["retpoline"], body);
}

#[test]
fn other_sections_may_come_between_a_listed_label_and_its_instruction() {
    let body = "f: mov null(%rip), %rcx
                1: .pushsection faults, \"a\"; .long 1b - ., 2f - .; .popsection; add (%rcx), %rax
                2: inc %rax; ret
                .data; null: .quad 0";
    passes(&["strict", "seses", "mask"], body);
}

#[test]
fn a_listed_return_address_stays_behind_its_call() {
    let body = "f: lea word(%rip), %rsi; call g; 1: add (%rsi), %rax; xor %esi, %esi; ret
                .globl g; g: mov (%rsp), %rcx; cmp frames(%rip), %rcx; sete %al; mov $0, %ecx; ret
                .data; word: .quad 5; frames: .quad 1b";
    passes(&["lvi", "seses", "retpoline"], body);
    is_refused(
        &["seses"],
        &body.replace("frames:", ".section maps, \"aw\"; frames:"),
        "list a return address",
    );
}

#[test]
fn a_nop_for_patching_may_be_spelled_after_a_call() {
    let body = "f: lea 3f(%rip), %rcx; call *%rcx; 1: .byte 0x0f, 0x1f, 0x44, 0, 0
                2: xor %ecx, %ecx; ret
                3: inc %rax; ret
                4: jmp 2b
                .section keys, \"a\"; .long 1b - ., 4b - .";
    passes(&["sls", "strict"], body);
}

#[test]
fn a_relative_pointer_may_be_added_to_a_copy_of_its_address() {
    let body = "f: lea pointer(%rip), %rsi; call g; xor %esi, %esi; ret
                .globl g; g: mov %rsi, %rdx; movslq (%rsi), %rcx; add %rdx, %rcx; call *%rcx; xor %ecx, %ecx; xor %edx, %edx; ret
                .globl h; h: inc %rax; ret
                .section .rodata; pointer: .long h - .";
    passes(&["retpoline", "strict"], body);
}

#[test]
fn a_handler_may_go_on_at_the_start_of_a_local_function() {
    let body = "f: call g; mov null(%rip), %rcx; 1: add (%rcx), %rax
                2: g: inc %rax; ret
                .data; null: .quad 0
                .section faults, \"a\"; .long 1b - ., 2b - .";
    passes(&["branch", "strict"], body);
}

#[test]
fn code_that_no_branch_reaches_may_be_padded_up_to_a_table() {
    let trap = "f: jmp 2f
                .balign 16; 1: ret; ud2; .balign 8; table: .long 0x2397fa90
                2: add table(%rip), %eax; jmp 1b";
    let resumes = "f: mov null(%rip), %rcx; 1: add (%rcx), %rax; jmp 4f
                   .balign 16; 2: ret; 3: jmp 4f; .balign 8; table: .long 0x2397fa90
                   4: add table(%rip), %eax; jmp 2b
                   .data; null: .quad 0
                   .section faults, \"a\"; .long 1b - ., 3b - .";
    for body in [trap, resumes] {
        passes(&["sls", "lvi", "lvi+sls"], body);
    }
}

#[test]
fn a_subroutine_may_lie_between_a_jump_and_its_call() {
    let body = "f: jmp 2f
                1: inc %rax; ret
                2: call 1b; ret";
    passes(&["call-depth", "retpoline+call-depth+sls", "mask"], body);
}

#[test]
fn a_call_may_return_into_the_next_unwind_entry() {
    let body = "f: .cfi_startproc; call g; .cfi_endproc
                .cfi_startproc; endbr64; and $1, %ecx; jrcxz 1f; inc %rax; 1: ret; .cfi_endproc
                g: .cfi_startproc; dec %rdx; ret; .cfi_endproc";
    passes(&["lvi", "lvi+retpoline"], body);
}

#[test]
fn a_callee_may_overwrite_the_register_that_it_was_called_through() {
    let body = "f: lea sum(%rip), %r12; mov callee(%rip), %r13; call *%r13; add %r13, (%r12,%r15,1)
                xor %r12d, %r12d; ret
                .globl g; g: mov $5, %r13d; xor %r15d, %r15d; ret
                .data; callee: .quad g; sum: .quad 0";
    passes(&["seses", "lvi+retpoline"], body);
}

#[test]
fn numbers_that_start_an_unwind_entry_are_code() {
    let body = "f: .cfi_startproc; .byte 0x4d, 0x2b, 0xd1, 0x4c, 0x2b, 0xc8
                .globl g; g: inc %rax; ret; .cfi_endproc";
    passes(&["call-depth", "strict"], body);
}

#[test]
fn a_table_of_numbers_is_no_jump_table_even_if_one_leads_to_an_instruction() {
    let body = ".type f, @function
                f: and $0, %ebx; lea 1f(%rip), %rsi; movslq (%rsi,%rbx,4), %rbx; add %rsi, %rbx; jmp *%rbx
                1: .long 2f - 1b
                numbers: .long 10
                2: xor %ebx, %ebx; xor %esi, %esi; xor %ecx, %ecx; xor %edx, %edx; lea numbers(%rip), %rsi
                xor (%rsi,%rbx,4), %eax; xor %esi, %esi; ret
                .size f, . - f";
    // The hardened code is longer, so every nearby offset is tried.
    for number in 4..40 {
        passes(&["branch"], &body.replace(".long 10", &format!(".long {number}")));
    }
}

#[test]
fn a_callee_that_jumps_by_a_push_and_a_return_pops_no_arguments() {
    let body = "f: sbb word(%rip), %rdi; call g; xor %esi, %esi; ret
                h: lea 1f(%rip), %r8; push %r8; ret; 1: xor %r8d, %r8d; ret
                3: call *next(%rip); ret $8
                g: push %rdi; call 3b
                and $1, %edx; lea 1f(%rip), %r12; movslq (%r12,%rdx,4), %rdx; add %r12, %rdx; jmp *%rdx
                2: call h
                4: xor %edx, %edx; xor %r12d, %r12d; pop %rsi; jmp *%rsi
                .section .rodata; 1: .long 2b - 1b, 4b - 1b
                .data; word: .quad 5; next: .quad h";
    passes(&["mask+retpoline+return-thunk+sls", "return-thunk"], body);
}

#[test]
fn a_function_may_start_with_jumps_that_read_as_text() {
    let body = format!(
        "f: js 1f; jle 1f; jl 1f; jp 1f; lea (%r12,%r11), %r12; {}
         named: inc %rax; 1: ret",
        "add %rcx, %rax; ".repeat(12)
    );
    passes(&["lvi-cfi+sls", "retpoline"], &body);
}
