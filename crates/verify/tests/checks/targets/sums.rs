//! Sums that become the target of a branch, in the same function or in another.

use crate::workshop::{RETURN, Workshop, rules, source};

const PRELUDE: &str = "typedef int (*Function)(void);
    #define APART __attribute__((noinline, noclone, used))
    APART static int stubs(void) { return 1; }
    struct Box { char *pointer; int offset; };
    char *volatile variable, *table[4];
    void puts_and_exits(const char *) __attribute__((noreturn));
    int other(void *);";

const BUILDS: &[&str] = &[
    "-O0 -c",
    "-O2 -c",
    "-O2 -fno-pic -c",
    "-O0 -fPIC -shared",
    "-O2 -fPIC -shared -s",
    "-O2 -fPIC -fno-plt -shared",
    "-O2 -fPIC -shared -mindirect-branch=thunk -mfunction-return=thunk -fcf-protection=none",
];

fn expect(has_finding: bool, programs: &[&str]) {
    expect_rule("unfollowed-branch", has_finding, programs);
}

/// Asserts whether each of `programs` breaks `rule`, however it is built.
fn expect_rule(rule: &str, has_finding: bool, programs: &[&str]) {
    let workshop = Workshop::new();
    let is_gcc = !std::process::Command::new("cc")
        .arg("--version")
        .output()
        .unwrap()
        .stdout
        .windows(5)
        .any(|it| it == b"clang");
    for program in programs {
        workshop.write("p.c", format!("{PRELUDE}\n{program}\n"));
        for flags in BUILDS.iter().filter(|flags| is_gcc || !flags.contains("thunk")) {
            let report = workshop.run(&format!("cc -w {flags} p.c -o p")).check("p", "lvi-cfi");
            let found = report.findings.iter().any(|finding| finding.rule.name() == rule);
            assert_eq!(found, has_finding, "{flags}: {program}");
        }
    }
}

#[test]
fn a_branch_to_any_pointer_plus_an_amount_is_a_finding() {
    expect(
        true,
        &[
            "int f(char *p) { return ((Function)(p + 16))(); }",
            "int f(char *p, long n) { char *q = p + 16 * n; other(0); return ((Function)q)() + 1; }",
            "int f(struct Box *box) { return ((Function)(box->pointer + box->offset))() + 1; }",
        ],
    );
}

#[test]
fn a_sum_is_followed_from_function_to_function() {
    expect(
        true,
        &[
            // As a result, as an argument, and through a function that hands its argument back.
            "APART char *step(char *p, long n) { return p + 16 * n; } int f(long n) { return ((Function)step((char *)stubs, n))(); }",
            "APART int run(Function it) { return it() + 1; } int f(char *p, long n) { return run((Function)(p + n)); }",
            "APART char *same(char *p) { return p; } int f(char *p) { return ((Function)same(p + 8))(); }",
            // On the stack, in a variable and in an array.
            "APART int run(int a, int b, int c, int d, int e, int g, Function it) { return it() + 1; }
             int f(char *p) { return run(1, 2, 3, 4, 5, 6, (Function)(p + 8)) + 1; }",
            "void set(char *p, long n) { variable = p + 16 * n; } int f(void) { return ((Function)variable)(); }",
            "void set(char *p, long n) { table[n] = p + 16; } int f(long n) { return ((Function)table[n])(); }",
        ],
    );
}

#[test]
fn a_sum_with_an_address_of_code_may_not_be_stored_out_of_sight() {
    let keep = "APART void keep(struct Box *box, char *p, long n) { box->pointer = p + n; }";
    expect(
        true,
        &[
            &format!("{keep} void f(struct Box *box, long n) {{ keep(box, (char *)stubs, n); }}"),
            &format!(
                "{keep} char *first = (char *)stubs; void f(struct Box *box, long n) {{ keep(box, first, n); }}"
            ),
            "APART char *get(void) { return (char *)stubs; } void f(struct Box *box, long n) { box->pointer = get() + n; }",
            // Past merging paths that each bring an address, and across a call.
            "APART static int more(void) { return 2; } void f(struct Box *box, long n) {
                 char *p; if (n & 1) { other(0); p = (char *)stubs; } else p = (char *)more; other(box); box->pointer = p + n; }",
            "void f(struct Box *box, long n) { char *volatile p = (char *)stubs; other(box); box->pointer = p + n; }",
        ],
    );
}

#[test]
fn a_branch_to_code_that_is_kept_as_data_is_a_finding() {
    let calls = [
        "int f(void) { Function volatile it = (Function)bytes; return it() + 1; }",
        "APART int run(Function it) { return it() + 1; } int f(void) { return run((Function)bytes); }",
        "Function first = (Function)bytes; int f(void) { return first() + 1; }",
    ];
    for (is_code, bytes) in
        [(true, "0x48, 0x8b, 0x07, 0xc3"), (false, "1, 0, 0, 0, 0, 0, 0, 0xc3"), (false, "0xc2, 3, 0, 0")]
    {
        let programs = calls.map(|call| format!("static const unsigned char bytes[] = {{{bytes}}}; {call}"));
        expect_rule("undecoded", is_code, &programs.each_ref().map(String::as_str));
    }
}

#[test]
fn arithmetic_on_data_and_tables_of_offsets_are_no_findings() {
    expect(
        false,
        &[
            "int f(Function *all, long n) { return all[n + 1]() + other(all + n); }",
            "void keep(struct Box *box, char *p, long n) { box->pointer = p + n; } int f(void) { return other(stubs); }",
            // One function hands back both a sum and a function, each to its own caller.
            "APART void *same(void *p) { return p; } char g(char *p) { return *(char *)same(p + 1); }
             int f(void) { return ((Function)same(stubs))(); }",
            "void set(char *p) { table[0] = p + 1; } int f(void) { return ((Function)variable)(); }",
            "int f(char *p, Function it, int n) { if (n) { p += n; other(p); puts_and_exits(p); } other(0); return it() + 1; }",
        ],
    );
    let relative_vtable = "mov (%rdi),%rcx; movslq 4(%rcx),%rax; add %rcx,%rax; lfence; jmp *%rax";
    crate::workshop::expect(
        "lvi-cfi",
        &[(relative_vtable, ""), (&relative_vtable.replace("4(%rcx)", "4(%rsi)"), "unfollowed-branch")],
    );
}

#[test]
fn a_jump_to_a_fenced_indirect_jump_takes_no_target_from_the_stack() {
    let text = "lea 8(%rdi),%rax; mov %rax,(%rsp); test %esi,%esi; je 1f; ud2; 1: lfence; jmp *%rdx";
    crate::workshop::expect("lvi-cfi", &[(&format!("push %rbx; {text}"), "")]);
}

#[test]
fn an_index_may_enter_an_address_by_any_operation() {
    let table = |operation: &str| {
        format!(
            "lea 1f(%rip),%rax; {operation}; lfence; jmp *%rax
             .balign 256; 1: lfence; nopl 1(%rax,%rax); mov (%rsi),%rsi; ud2"
        )
    };
    crate::workshop::expect(
        "branch",
        &[
            (&table("nop"), ""),
            (&table("and $8,%edi; add %rdi,%rax"), "guessed-access"),
            (&table("and $8,%edi; or %rdi,%rax"), "guessed-access"),
            (&table("and $8,%edi; xor %rdi,%rax"), "guessed-access"),
            (&table("or %rdi,%rax"), "unfollowed-branch"),
            (&table("mov %dil,%al"), "unfollowed-branch"),
            (&table("and %rdi,%rax"), "unfollowed-branch"),
        ],
    );
}

#[test]
fn paths_that_never_run_give_no_finding() {
    // The call before a landing pad is one that does not return, such as that of `_Unwind_Resume`.
    let before_landing_pad = ".cfi_startproc; .cfi_personality 0x1b,.Lpad; .cfi_lsda 0x1b,.Lsites
        .Lcall: call g@PLT; add %rax,%rbx; call resume@PLT
        .Lpad: lfence; call *%rbx; ud2; .cfi_endproc
        .pushsection .gcc_except_table,\"a\"; .Lsites: .byte 0xff,0xff,1,4; .uleb128 0, 5, .Lpad-.Lcall, 0; .popsection";
    let is_filled_by_callee = "sub $24,%rsp; lea f(%rip),%rax; mov %rax,8(%rsp); mov %rsp,%rdi; call fill
        mov 8(%rsp),%rax; add %rsi,%rax; mov %rax,(%rbx); ud2";
    crate::workshop::expect(
        "lvi-cfi",
        &[
            (before_landing_pad, ""),
            (&before_landing_pad.replace("call resume@PLT", "nop"), "unfollowed-branch"),
            (is_filled_by_callee, ""),
            (&is_filled_by_callee.replace("call fill", "nop"), "unfollowed-branch"),
        ],
    );
}

#[test]
fn only_a_real_return_takes_arguments_off_the_stack() {
    let calls = |callee: &str| {
        format!(
            "lea 8(%rdi),%rax; push %rax; push %rsi; call g; mov (%rsp),%rax; lfence; call *%rax; ud2
             .size f,.-f; .type g,@function; g: {callee}"
        )
    };
    let retpoline =
        "lea -8(%rsp),%rsp; lfence; call 1f; int3; 1: mov %rdx,(%rsp); shlq $0,(%rsp); lfence; ret $8";
    crate::workshop::expect(
        "lvi-cfi",
        &[(&calls("shlq $0,(%rsp); lfence; ret $8"), "unfollowed-branch"), (&calls(retpoline), "")],
    );
}

#[test]
fn a_relative_pointer_is_a_way_in() {
    let workshop = Workshop::new();
    let follows = "movslq (%rsi),%rcx; add %rsi,%rcx; lfence; mov (%rdi),%rdi; jmp *%rcx";
    for (pointer, base, expected) in [
        ("f", "lea p(%rip),%rsi", ""),
        ("g", "lea p(%rip),%rsi", "unsettled-address"),
        ("g", "lea p(%rip),%rax; mov (%rdx),%rsi; lfence", "unsettled-address"),
        (".Lreturn", "lea p(%rip),%rsi", "unfenced-return"),
        (".Lconstant+1", "lea p(%rip),%rsi", "undecoded"),
    ] {
        let body = format!(
            "lfence; call g; {base}; call d; .Lconstant: mov $0xc3,%eax; shlq $0,(%rsp); lfence; .Lreturn: ret
             .type d,@function; d: {follows}
             .type g,@function; g: mov (%rdi),%eax; {RETURN}
             .hidden f; .section .rodata; p: .long {pointer}-."
        );
        let found = rules(&workshop.link(&body, "").check("f.so", "lvi"));
        assert!(found.contains(expected) && found.is_empty() == expected.is_empty(), "{pointer}: {found}");
    }
}

#[test]
fn a_relative_pointer_is_found_in_each_usual_form() {
    let workshop = Workshop::new();
    for (read, table) in [
        ("movslq (%rsi,%rdx,4),%rcx; lfence; add %rsi,%rcx", ".long 0, f-p, 0, g-p"),
        ("add $4,%rsi; movslq (%rsi),%rcx; add %rsi,%rcx", ".long .Lsite-., g-."),
        ("movslq (%rsi),%rcx; lea 4(%rsi,%rcx),%rcx", ".long g-.-4"),
        ("inc %rsi; movslq (%rsi),%rcx; add %rsi,%rcx", ".byte 1; .long g-."),
        ("mov %rsi,%rax; movslq (%rsi),%rcx; add %rax,%rcx", ".long g-."),
        ("lea 4(%rsi),%rcx; cmovz %rsp,%rcx; movslq (%rcx),%rcx; add %rsi,%rcx", ".long f-p, g-p"),
    ] {
        for (table, expected) in [(table.to_owned(), "unsettled-address"), (table.replace("g-", "f-"), "")] {
            let body = format!(
                "lfence; call g; .Lsite: lea p(%rip),%rax; mov (%rbx),%rsi; lfence; {read}; lfence; mov (%rdi),%rdi; call *%rcx; ud2; .size f,.-f
                 .type g,@function; g: mov (%rdi),%eax; {RETURN}
                 .hidden f; .section .rodata; p: {table}"
            );
            assert_eq!(rules(&workshop.link(&body, "").check("f.so", "lvi")), expected, "{read}: {table}");
        }
    }
}

#[test]
fn a_label_that_only_other_functions_jump_to_has_an_untainted_stack_pointer() {
    let body = format!("lfence; lea 1f(%rip),%rax; {RETURN}; 1: push %rbp; lfence; jmp *%rbx; .size f,.-f");
    crate::workshop::expect(
        "lvi",
        &[(&body, ""), (&body.replace("1f(%rip)", "(%rdi)"), "unsettled-address")],
    );
}

#[test]
fn a_constant_that_is_used_as_an_address_is_a_way_in() {
    let workshop = Workshop::new();
    for (uses, expected) in [
        ("mov $.Lreturn,%eax", ""),
        ("movq $.Lreturn,p(%rip); mov p(%rip),%rcx; lfence; call *%rcx", "unfenced-return"),
        ("mov $.Lreturn,%edi; call atexit", "unfenced-return"),
    ] {
        let body = format!(
            "{uses}; {RETURN}; .size f,.-f
             .type g,@function; g: shlq $0,(%rsp); lfence; .Lreturn: ret; .size g,.-g; .data; p: .quad 0"
        );
        workshop.write("f.s", source(&body)).run("cc -no-pie f.s -Wl,--defsym=main=f -o f");
        assert_eq!(rules(&workshop.check("f", "lvi-cfi")), expected, "{uses}");
    }
}

#[test]
fn a_function_on_the_stack_is_no_base_once_a_callee_may_have_replaced_it() {
    let body = "lfence; sub $24,%rsp; lea g(%rip),%rax; mov %rax,8(%rsp); mov %rsp,%rdi; call fill
        mov 8(%rsp),%rax; lfence; shl $3,%rsi; add %rsi,%rax; test %edx,%edx; je 1f; mov %rbx,%rax
        1: lfence; call *%rbx; ud2; .size f,.-f
        .type g,@function; g: lfence; nopl 1(%rax,%rax); mov (%rsi),%rsi; ud2; .size g,.-g";
    crate::workshop::expect("branch", &[(body, ""), (&body.replace("call fill", "nop"), "guessed-access")]);
}

#[test]
fn a_sum_on_the_stack_is_followed_through_a_switch_however_that_jumps() {
    const CAPTURE: &str = "call 6f; 5: pause; lfence; jmp 5b; 6:";
    let workshop = Workshop::new();
    for jump in [
        "jmp *%rdx".to_owned(),
        "push %rdx; ret".to_owned(),
        "jmp by_register".to_owned(),
        "lea -128(%rsp),%rsp; push %rdx; jmp past_red_zone".to_owned(),
        format!("{CAPTURE} mov %rdx,(%rsp); ret"),
        format!("lea -128(%rsp),%rsp; {CAPTURE} mov %rdx,(%rsp); ret $128"),
    ] {
        for (pushes, is_target) in [("push %r8; push %r9", true), ("push %r9; push %r8", false)] {
            let body = format!(
                "add %rsi,%r9; {pushes}
                 and $1,%edx; lea 1f(%rip),%rcx; movslq (%rcx,%rdx,4),%rdx; add %rcx,%rdx; {jump}
                 2: inc %edi; 3: pop %rax; call g; pop %rcx; ret; .size f,.-f
                 .type g,@function; g: jmp *%rax; .size g,.-g
                 .type by_register,@function; by_register: {CAPTURE} mov %rdx,(%rsp); ret
                 .type past_red_zone,@function; past_red_zone: {CAPTURE} lea 8(%rsp),%rsp; ret $128
                 .section .rodata; 1: .long 2b - 1b, 3b - 1b"
            );
            let report = workshop.write("f.s", source(&body)).run("cc -c f.s").check("f.o", "lvi-cfi");
            assert_eq!(rules(&report).contains("unfollowed-branch"), is_target, "{pushes}; {jump}");
        }
    }
}

#[test]
fn a_masked_target_is_told_from_its_state() {
    let workshop = Workshop::new();
    for (masks, is_target) in [
        ("mov %rsp,%r11; sar $63,%r11; or %rcx,%r11", true),
        ("mov 8(%rax),%r11; or %rcx,%r11", false),
        ("mov %rcx,8(%rbp); mov 8(%rbp),%r11; or %rdx,%r11", true),
    ] {
        let body = format!(
            "add %rsi,%rcx; {masks}; call g; ret; .size f,.-f; .type g,@function; g: jmp *%r11; .size g,.-g"
        );
        let report = workshop.write("f.s", source(&body)).run("cc -c f.s").check("f.o", "lvi-cfi");
        assert_eq!(rules(&report).contains("unfollowed-branch"), is_target, "{masks}");
    }
}

#[test]
fn a_function_on_the_stack_is_followed_through_a_switch_to_a_stored_sum() {
    let workshop = Workshop::new();
    for jump in ["jmp *%rdx", "push %rdx; ret", "lea -128(%rsp),%rsp; push %rdx; ret $128"] {
        for (pushes, is_base) in [("push %r8; push %r9", true), ("push %r9; push %r8", false)] {
            let body = format!(
                "lea g(%rip),%r9; {pushes}
                 and $1,%edx; lea 1f(%rip),%rcx; movslq (%rcx,%rdx,4),%rdx; add %rcx,%rdx; {jump}
                 2: pop %rax; add %rsi,%rax; mov %rax,(%rdi); pop %rcx; ret
                 3: ud2; .size f,.-f
                 .type g,@function; g: ret; .size g,.-g
                 .section .rodata; 1: .long 2b - 1b, 3b - 1b"
            );
            let report = workshop.write("f.s", source(&body)).run("cc -c f.s").check("f.o", "lvi-cfi");
            assert_eq!(rules(&report).contains("unfollowed-branch"), is_base, "{pushes}; {jump}");
        }
    }
}
