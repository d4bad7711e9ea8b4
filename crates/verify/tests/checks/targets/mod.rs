//! Indirect branches and returns whose targets are computed.

mod sums;

use verify::Cause;

use crate::compiled::PROGRAM;
use crate::workshop::{RETURN, Workshop, expect, rules, source};

#[test]
fn any_pointer_may_lead_into_the_boundary() {
    let (taint, trap) = ("doubt-at-boundary", "call 2f; 1: pause; lfence; jmp 1b; 2:");
    let thunk = format!(".type t,@function; t: {trap} mov %rsi,(%rsp); RET");
    let switch = "lea 8f(%rip),%rdx; movslq (%rdx,%rdi,4),%rax; add %rdx,%rax; lfence; pop %rcx; jmp *%rax
        .section .rodata; 8: .long 3f-8b, 4f-8b; .text; 3: lfence; 4: lfence";
    let through = |entries| {
        format!(
            "lea 8f(%rip),%rdx; mov (%rdx,%rdi,8),%rax; lfence; mov (%rdi),%rdi; jmp *%rax; 3: RET; .data; 8: .quad {entries}"
        )
    };
    let cases = [
        ("mov (%rdi),%rdi; call *%rsi; RET".to_owned(), taint),
        ("mov (%rdi),%rdi; lfence; call *%rsi; RET".to_owned(), ""),
        ("mov (%rdi),%rdi; jmp *%rsi".to_owned(), taint),
        (format!("mov (%rdi),%rdi; call t; RET; {thunk}"), taint),
        (format!("mov (%rdi),%rdi; jmp t; {thunk}"), taint),
        (format!("mov (%rdi),%rdi; {trap} mov %rsi,(%rsp); RET"), taint),
        (format!("push %rcx; {switch}; RET"), ""),
        (format!("push %rcx; {switch}; mov (%rdi),%rdi; jmp *%rsi"), taint),
        (through("3b, 3b"), ""),
        (through("3b, strlen"), taint),
    ];
    for (body, expected) in cases {
        expect("strict", &[(&format!("lfence; {body}"), expected)]);
    }
}

#[test]
fn a_jump_out_of_the_function_needs_an_untainted_stack_pointer() {
    expect(
        "lvi",
        &[
            ("lfence; leave; jmp g", "unsettled-address"),
            ("lfence; leave; jmp *%rdi", "unsettled-address"),
            ("lfence; pop %rbp; jmp g", ""),
            ("lfence; mov 8(%rdi),%rsp; lfence; mov (%rdi),%rbp; jmp *%rsi", "unsettled-address"),
        ],
    );
}

/// Each form computes the address of label 2, which is also fallen into. So only that form shows that it is speculative.
#[test]
fn computed_labels_are_speculative() {
    let base = "lea 1f(%rip),%rcx; lea 8f(%rip),%rdx";
    let large = "0: lea 0b(%rip),%rbx; movabs $_GLOBAL_OFFSET_TABLE_-0b,%r11; add %r11,%rbx; lfence
        movabs $8f@GOTOFF,%rdx; add %rbx,%rdx; mov (%rdx,%rdi,8),%rax";
    let forms = [
        (format!("{base}; movslq (%rdx,%rdi,4),%rax; add %rcx,%rax"), ".long 0, 2f-1f"),
        (format!("{base}; movzwl (%rdx,%rdi,2),%eax; lea (%rcx,%rax),%rax"), ".short 0, 2f-1f"),
        (format!("{base}; movsbq (%rdx,%rdi),%rax; add %rcx,%rax"), ".byte 0, 2f-1f"),
        (format!("{base}; mov (%rdx,%rdi,8),%rax; add %rdx,%rax"), ".quad 1f-8b, 2f-8b"),
        (
            format!(
                "{base}; push %rcx; call puts@PLT; lea 8f(%rip),%rdx; mov (%rdx,%rax,4),%eax; cltq; add (%rsp),%rax"
            ),
            ".long 0, 2f-1f",
        ),
        (format!("{base}; add (%rdx,%rdi,8),%rcx; mov %rcx,(%rsi); mov 8(%rsi),%rax"), ".quad 0, 2f-1f"),
        (format!("{base}; lea (%rdx,%rdi,4),%rdx; movslq (%rdx),%rax; add %rdx,%rax"), ".long 1f-., 2f-."),
        (format!("{large}; add %rdx,%rax"), ".quad 1f-8b, 2f-8b"),
        (format!("{large}; add %rbx,%rax"), ".quad 1f@GOTOFF, 2f@GOTOFF"),
        ("lea 1f(%rip),%rax; add $2f-1f,%rax".to_owned(), ""),
        ("call 0f; 0: pop %rax; add $2f-0b,%rax".to_owned(), ""),
        ("lea 1f(%rip),%rcx; lea (%rcx,%rdi,4),%rax".to_owned(), ""),
    ];
    let workshop = Workshop::new();
    for (dispatch, table) in forms {
        for (second, expected) in [("lfence", ""), ("", "guessed-access")] {
            let body = format!(
                "lfence; {dispatch}; lfence; jmp *%rax; .section .rodata; 8: {table}; .text
                 1: lfence; nop; 2: {second}; incl (%rsi); movl $0,%eax; ud2; .size f,.-f"
            );
            assert_eq!(rules(&workshop.assemble(&body).check("f.o", "branch")), expected, "{body}");
            assert_eq!(rules(&workshop.link(&body, "").check("f.so", "branch")), expected, "linked: {body}");
        }
    }
}

#[test]
fn the_large_code_model_takes_addresses_by_sums() {
    let take = "0: lea 0b(%rip),%rbx; movabs $_GLOBAL_OFFSET_TABLE_-0b,%r11; add %r11,%rbx; movabs $g@GOTOFF,%rax; add %rbx,%rax";
    let body = format!("{take}; lfence; call g; {RETURN}; .type g,@function; g: incl (%rdi); {RETURN}");
    let workshop = Workshop::new();
    assert_eq!(rules(&workshop.link(&body, "").check("f.so", "branch")), "guessed-access");
    workshop.write("p.c", PROGRAM);
    for flags in ["-O0 -c", "-O2 -c", "-O2 -shared", "-O2 -shared -s"] {
        let report = workshop.run(&format!("cc -fPIC -mcmodel=large {flags} p.c -o p")).check("p", "branch");
        let unexplained =
            report.findings.iter().flat_map(|it| &it.path).any(|step| step.cause == Cause::UnknownEntry);
        assert!(!unexplained && !rules(&report).contains("unfollowed"), "{flags}");
    }
}

#[test]
fn what_cannot_be_followed_is_a_finding() {
    let (unfollowed, end) = ("unfollowed-branch", "lfence; jmp *%rax; 1: lfence; nop; ret; .size f,.-f");
    for (dispatch, expected) in [
        ("lea 1f(%rip),%rax; add %rdi,%rax", unfollowed),
        ("lea 1f(%rip),%rax; add (%rdi),%rax", unfollowed),
        ("lea 1f(%rip),%rax; inc %rax", unfollowed),
        ("lea 1f+1(%rip),%rax", unfollowed),
        // Both the function that adds and the one that branches have a finding.
        (
            "lea 1f(%rip),%rax; call 2f; .text 1; 2: add %rdi,%rax; lfence; ret; .text",
            "unfollowed-branch unfollowed-branch",
        ),
        ("lea 1f(%rip),%rcx; lea (%rcx,%rdi,2),%rax", unfollowed),
        ("lea 1f(%rip),%rcx; add %rdi,%rcx; mov %rcx,(%rsi)", unfollowed),
        ("mov 2f(%rip),%rax; add %rdi,%rax; .data; 2: .quad 1f; .text", unfollowed),
        ("mov (%rsi),%rax; add %rdi,%rax; .data; .quad 1f; .text", unfollowed),
        (
            "lea g(%rip),%rax; add %rdi,%rax; call *%rax; .text 1; .type g,@function; g: lfence; ret; .text",
            unfollowed,
        ),
        ("mov (%rsi),%rax; add %rdi,%rax", unfollowed),
        ("mov (%rsi),%rax", ""),
    ] {
        expect("branch", &[(&format!("lfence; {dispatch}; {end}"), expected)]);
    }
}

#[test]
fn a_changed_return_address_is_a_finding() {
    let changed = "changed-return";
    for (callee, expected) in [
        ("mov (%rsp),%rdx; mov (%rdx),%eax; addq $4,(%rsp); ret", changed),
        ("incl (%rsp); ret", changed),
        ("pop %rdx; add $4,%rdx; push %rdx; ret", changed),
        ("pop %rsi; 1: lodsb; test %al,%al; jnz 1b; push %rsi; ret", changed),
        ("xchg %rdi,(%rsp); ret", changed),
        ("push %rbp; mov %rsp,%rbp; and $-32,%rsp; mov %rdi,8(%rbp); leave; ret", changed),
        ("sub $24,%rsp; lea 24(%rsp),%rax; addq $4,(%rax); add $24,%rsp; ret", changed),
        ("addq $4,(%rsp); jmp puts@PLT", changed),
        ("pop %rdx; add $4,%rdx; call 2f; 1: pause; lfence; jmp 1b; 2: mov %rdx,(%rsp); ret", changed),
        ("mov (%rsp),%rax; ret", ""),
        ("lock orq $0,(%rsp); ret", ""),
        ("pop %rdi; syscall; push %rdi; ret", ""),
        ("push %rax; mov %rdi,(%rsp); pop %rax; ret", ""),
    ] {
        let workshop = Workshop::new();
        workshop.write("m.s", source(&format!("call .Lg; .long 0x90909090; ret; .Lg: {callee}")));
        for flags in ["-c", "-shared -s"] {
            assert_eq!(
                rules(&workshop.run(&format!("cc {flags} m.s -o m")).check("m", "retpoline")),
                expected,
                "{callee}"
            );
        }
    }
}

#[test]
fn a_table_of_jumps_is_code_even_if_its_register_seems_to_be_read_through() {
    // Following the table's address, the way past the call reads memory, and is too long to come back from.
    let body = "push %rbx; lea 8f(%rip),%rbx; test %esi,%esi; jnz 3f; call abort; lfence; mov (%rbx),%eax; .fill 5000,1,0xf8; ud2
        3: lfence; cmp $2,%rdi; lea (%rdi,%rdi),%rdi; lea 16(%rbx,%rdi,8),%rdi; cmovae %rbx,%rdi; jmp *%rdi
        .balign 16,0xcc; 8: ud2; .balign 16,0xcc; jmp 4f; .balign 16,0xcc; jmp 5f; .balign 16,0xcc
        4: pop %rbx; ret; 5: pop %rbx; ret";
    for (size, scale) in [("16", "lea (%rdi,%rdi)"), ("32", "lea (,%rdi,4)"), ("64", "lea (,%rdi,8)")] {
        let body = body.replace("16", size).replace("lea (%rdi,%rdi)", scale);
        expect("sls", &[(&body, "missing-trap missing-trap")]);
    }
}
