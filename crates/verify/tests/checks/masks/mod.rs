//! The rules of `mask`, on hand-written assembly.

mod mispredictions;

use verify::Cause;

use crate::workshop::{Workshop, rules};

/// The abbreviations in the tests' assembly.
const MACROS: [(&str, &str); 7] = [
    ("CHECK", "cmp %rsi,%rdi; jae 9f; cmovae ONES,%r11"),
    ("END", "jmp 8f; 9: cmovb ONES,%r11; 8: RET"),
    ("RET", "GIVE; ret"),
    ("TAKE", "mov %rsp,%r11; sar $63,%r11"),
    ("GIVE", "shl $47,%r11; or %r11,%rsp"),
    ("ONES", "ones(%rip)"),
    ("POISON", "poison(%rip)"),
];

const CONSTANTS: &str = "
    .size f,.-f
    .section .rodata; ones: .quad -1; poison: .quad 0xffffc00000000000; top: .quad 1<<63; half: .quad 0xffffffff
    .data; writable: .quad -1";

/// A load and a use of its value, with a mask between.
const MASKED: &str = "mov (%rdi),%rax; or %r11,%rax; mov %ecx,(%rax)";

fn expand(body: &str) -> String {
    let text = MACROS.iter().fold(body.to_owned(), |text, (name, meaning)| text.replace(name, meaning));
    format!(".cfi_startproc\n{text}\n.cfi_endproc{CONSTANTS}")
}

/// Asserts that each body breaks exactly the rules listed with it, as an object and as a stripped shared object.
#[track_caller]
fn expect(cases: &[(&str, &str)]) {
    let workshop = Workshop::new();
    for (body, expected) in cases {
        workshop.assemble(&expand(body)).run("ld -shared -s f.o -o f.so");
        for file in ["f.o", "f.so"] {
            assert_eq!(rules(&workshop.check(file, "mask")), *expected, "{file}: {body}");
        }
    }
}

/// Asserts that `body` has no finding, and that it has one with each of the `faults`. A fault replaces the first
/// occurrence of some text.
#[track_caller]
fn expect_tight(body: &str, faults: &[(&str, &str)]) {
    expect(&[(body, "")]);
    let workshop = Workshop::new();
    for (old, new) in faults {
        assert!(body.contains(old), "{old}");
        let faulty = body.replacen(old, new, 1);
        assert_ne!(rules(&workshop.assemble(&expand(&faulty)).check("f.o", "mask")), "", "{faulty}");
    }
}

/// As [`expect`], for code that runs after a bounds check and has the state in `%r11`.
#[track_caller]
fn expect_after_check(cases: &[(&str, &str)]) {
    cases.iter().for_each(|(body, rules)| expect(&[(&format!("TAKE; CHECK; {body}; END"), rules)]));
}

#[test]
fn each_edge_needs_an_update_on_the_flags_of_its_branch() {
    let body = format!(
        "TAKE; cmp %rsi,%rdi; jae 1f; cmovae ONES,%r11; {MASKED}; jmp 2f; 1: cmovb ONES,%r11; {MASKED}; 2: RET"
    );
    expect_tight(
        &body,
        &[
            ("cmovae", "cmova"),
            ("cmovae", "cmovb"),
            ("cmovae", "cmovge"),
            ("cmovae ONES,%r11", "nop"),
            ("cmovb ONES,%r11", "nop"),
            ("1: cmovb", "1: add $1,%rcx; cmovb"),
            ("1: cmovb", "1: shl %cl,%rdx; cmovb"),
            ("1: cmovb", "1: cmp %rsi,%rdx; cmovb"),
            ("cmovae ONES,%r11", "cmovae ONES,%r11d"),
            ("cmovae ONES", "cmovae half(%rip)"),
            ("cmovae ONES", "cmovae top(%rip)"),
            ("cmovae ONES", "cmovae writable(%rip)"),
            ("cmovae ONES", "cmovae %fs:ONES"),
            ("cmovae ONES", "cmovae %rdx"),
            ("TAKE", "xor %r11d,%r11d"),
            ("TAKE", "mov %rsp,%r11; shr $63,%r11"),
            ("2: RET", "2: ret"),
            ("2: RET", "2: shl $47,%r11; mov %r11,%rsp; push %rcx; jmp g@PLT"),
            ("2: RET", "2: call 3f; .long 0; 3: pop %rcx; mov (%rcx),%ecx; RET"),
            ("2: RET", "2: shl $63,%r11; or %r11,%rsp; ret"),
            ("2: RET", "2: or %r11,%rsp; pop %rcx; ret"),
        ],
    );
    expect(&[(&body.replace("1: cmovb", "1: inc %rcx; cmovb"), "")]);
}

#[test]
fn the_update_must_match_each_of_the_sixteen_conditions() {
    const CONDITIONS: [&str; 16] =
        ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];
    // The pairs in which the first condition implies the second.
    const IMPLIED: &str = "b:be e:be e:le l:le a:ae a:ne g:ne g:ge";
    let pairs = || CONDITIONS.iter().flat_map(|branch| CONDITIONS.map(|update| (*branch, update)));
    let function = |(branch, update)| {
        format!(
            ".globl {branch}_{update}; {branch}_{update}: TAKE; cmp %rsi,%rdi; j{branch} 1f; \
             cmov{update} ONES,%r11; RET; 1: ud2\n"
        )
    };
    let body = format!("ud2\n{}", String::from_iter(pairs().map(function)));
    let report = Workshop::new().assemble(&expand(&body)).check("f.o", "mask");
    for (branch, update) in pairs() {
        let suffices =
            branch == update || IMPLIED.split(' ').any(|pair| pair == format!("{branch}:{update}"));
        let is_found = report.findings.iter().any(|finding| finding.symbol == format!("{branch}_{update}"));
        assert_eq!(is_found, !suffices, "j{branch} with cmov{update}");
    }
}

#[test]
fn the_state_may_be_updated_in_many_ways() {
    let load = "cmpb $0,(%rsi)";
    let ahead = "mov $-1,%rdx; cmovne %r11,%rdx; cmovne ONES,%r11; test %r11,%r11; jz 1f; mov %rdx,%r11";
    expect_tight(
        &format!("TAKE; CHECK; {load}; {ahead}; {MASKED}; 1: {MASKED}; xor %edx,%edx; END"),
        &[("$-1", "$0"), ("cmovne %r11", "cmove %r11"), ("mov %rdx,%r11", "nop"), ("test %r11,%r11", "nop")],
    );
    let set = "setne %r11b; test %r11,%r11; jz 1f; xor $1,%r11; cmovnz ONES,%r11";
    expect_tight(
        &format!("TAKE; CHECK; {load}; {set}; {MASKED}; jmp 2f; 1: cmovnz ONES,%r11; {MASKED}; 2: END"),
        &[("xor $1,%r11", "nop"), ("test %r11,%r11", "test %r11b,%r11b"), ("1: cmovnz", "1: cmovz")],
    );
    expect_tight(
        &format!(
            "TAKE; CHECK; {load}; cmove ONES,%r11; test %r11,%r11; jnz 1f; cmovnz ONES,%r11; \
                  {MASKED}; jmp 2f; 1: lfence; mov $0,%r11d; 2: END"
        ),
        &[("lfence", "nop")],
    );
    expect_tight(
        "TAKE; cmp %rsi,%rdi; ja 1f; cmova ONES,%r11; je 2f; cmove ONES,%r11; RET
         1: cmovbe ONES,%r11; RET; 2: cmovne ONES,%r11; RET",
        &[("cmova ONES,%r11", "nop"), ("cmove ONES,%r11", "nop")],
    );
    expect_tight(
        "TAKE; ucomisd %xmm2,%xmm3; jne 1f; jp 2f; cmovne ONES,%r11; cmovp ONES,%r11; RET; 1: 2: lfence; ret",
        &[("cmovne ONES,%r11", "nop"), ("cmovp ONES,%r11", "nop")],
    );
    expect_tight(
        "TAKE; cmp %rsi,%rdi; mov %r11,%rdx; cmovb ONES,%r11; jae 1f; mov %rdx,%r11; cmovae ONES,%r11; RET
         1: je 2f; cmove ONES,%r11; RET; 2: cmovne ONES,%r11; RET",
        &[("cmovb ONES,%r11", "nop"), ("cmovae ONES,%r11", "nop")],
    );
    expect_tight(
        "cmp %rsi,%rdi; jae 1f; cmovae POISON,%rsp; mov (%rdi),%rax; test %rsp,%rsp; cmovs ONES,%rax
         push %rbx; mov (%rax),%rbx; pop %rbx; ret; 1: cmovb POISON,%rsp; ret",
        &[("cmovs", "cmovns"), ("cmovae POISON", "cmovae ONES"), ("cmovb POISON", "cmovb top(%rip)")],
    );
    expect_tight(
        &format!(
            "{load}; mov $-1,%rdx; cmove %rsp,%rdx; test %rdx,%rdx; jns 1f; cmovns POISON,%rsp; jmp 2f
                  1: cmovs POISON,%rsp; 2: xor %edx,%edx; ret"
        ),
        &[("$-1", "$0"), ("cmovs POISON,%rsp", "nop"), ("xor %edx,%edx", "test %rsp,%rsp")],
    );
    expect_tight(
        &format!("TAKE; 1: {MASKED}; dec %rsi; jz 2f; cmovz ONES,%r11; jmp 1b; 2: cmovnz ONES,%r11; RET"),
        &[("cmovz ONES,%r11", "nop")],
    );
    expect_tight("1: lfence; loop 1b; lfence; ret", &[("1b; lfence", "1b; cmovz POISON,%rsp")]);
}

#[test]
fn only_a_constant_clears_a_suspect_value() {
    const LEAK: &str = "unmasked-address";
    let used = |between: &str| format!("mov (%rdi),%rax; {between}; mov %ecx,(%rax); xor %eax,%eax");
    for (between, expected) in [
        ("or %r11,%rax", ""),
        ("or %r11d,%eax", ""),
        ("movzbl %al,%eax; or %r11b,%al", ""),
        ("mov %rsi,%rax", ""),
        ("lfence", ""),
        ("nop", LEAK),
        ("or %r11b,%al", LEAK),
        ("add %r11,%rax", LEAK),
        ("xor %r11,%rax", LEAK),
        ("and %r11,%rax", LEAK),
        ("shrx %r11,%rax,%rax", LEAK),
        ("or %rsp,%rax", LEAK),
        ("or %r11,%rax; mov (%rdi),%rax", LEAK),
        ("mov %r11,-8(%rsp); or -8(%rsp),%rax", LEAK),
        ("push %r11; pop %rdx; or %rdx,%rax; xor %edx,%edx", LEAK),
        ("mov %rax,%rdx; or %r11,%rax; add %rdx,%rax; xor %edx,%edx", LEAK),
        ("or %r11,%rax; mov %rax,(%rdi); mov (%rdi),%rax", LEAK),
    ] {
        expect_after_check(&[(&used(between), expected)]);
    }
    // A state that misses a branch still clears what was loaded before that branch, but nothing later.
    let stale = "jz 1f; 1: or %r11,%rax; mov %ecx,(%rax); lfence";
    expect_after_check(&[
        (&format!("mov (%rdi),%rax; {stale}"), ""),
        (&stale.replace("1: ", "1: mov (%rdi),%rax; "), LEAK),
    ]);
}

#[test]
fn some_loads_cannot_give_a_secret() {
    for (load, is_suspect) in [
        ("or %r11,%rdi; mov 0xfff0(%rdi),%rax", false),
        ("or %r11,%rdi; or %r11,%rsi; mov (%rdi,%rsi,8),%rax", false),
        ("mov half(%rip),%rax", false),
        ("mov g@GOTPCREL(%rip),%rax", false),
        ("GIVE; mov 0x20000(%rsp),%rax; TAKE", false),
        ("or %r11,%rdi; mov 0x10000(%rdi),%rax", true),
        ("or %r11,%rdi; mov (%rdi,%rsi),%rax", true),
        ("or %r11,%rdi; add %rsi,%rdi; mov (%rdi),%rax", true),
        ("or %r11d,%edi; mov (%rdi),%rax", true),
        ("or %r11,%rdi; mov (%edi),%rax", true),
        ("or %r11,%rdi; mov %fs:(%rdi),%rax", true),
        ("or %r11,%rdi; bt %rsi,(%rdi); setc %al", true),
        ("GIVE; mov %rsp,%rdi; TAKE; mov (%r11,%rdi,8),%rax", true),
        ("mov writable(%rip),%rax", true),
        ("mov 8(%rsp),%rax", true),
    ] {
        let body = format!("{load}; mov %ecx,(%rax); xor %eax,%eax");
        expect_after_check(&[(&body, if is_suspect { "unmasked-address" } else { "" })]);
    }
    // The linker may put any number in the place of a symbol.
    let workshop = Workshop::new();
    for body in ["or %r11,%rdi; mov x@dtpoff(%rdi),%rax", "mov $x@tpoff,%rdx; and (%rdi),%rdx; mov %rdx,%rax"]
    {
        let body = expand(&format!("TAKE; CHECK; {body}; mov %ecx,(%rax); lfence; END"));
        assert_eq!(rules(&workshop.assemble(&body).check("f.o", "mask")), "unmasked-address");
    }
}

#[test]
fn every_kind_of_transmitter_counts() {
    expect_after_check(&[
        ("mov (%rdi),%rax; prefetcht0 (%rax); lfence", "unmasked-address"),
        ("mov (%rdi),%rsp; push %rax; lfence", "unmasked-address"),
        ("vmovdqu (%rdi),%ymm1; vpgatherdd %ymm2,(%r11,%ymm1),%ymm3; lfence", "unmasked-address"),
        ("cmpb $0,(%rdi); jz 1f; 1: lfence", "unmasked-condition"),
        ("cmpb $0,(%rdi); cmovz %rsi,%rdx; mov %ecx,(%rdx); lfence", "unmasked-address"),
        ("mov (%rdi),%rcx; rep stosb; lfence", "unmasked-condition"),
        ("repe cmpsb; lfence", "unmasked-condition"),
        ("mov (%rdi),%rcx; div %rcx; lfence", "unmasked-division"),
        ("divq (%rdi); lfence", "unmasked-division"),
        ("mov (%rdi),%rcx; or %r11,%rcx; div %rcx", ""),
        ("GIVE; call *(%rdi); lfence", "unmasked-target"),
        ("mov (%rdi),%rax; GIVE; call *%rax; lfence", "unmasked-target unmasked-register"),
        ("or %r11,%rdi; GIVE; call *8(%rdi); lfence", ""),
        ("mov (%rdi),%rdx; syscall; lfence", "unmasked-register"),
        ("fldl (%rdi)", "unmasked-register"),
    ]);
}

#[test]
fn vectors_are_masked_in_every_lane() {
    const LEFT: &str = "unmasked-register";
    let spread = "movq %r11,%xmm7; punpcklqdq %xmm7,%xmm7";
    let wide = "vmovq %r11,%xmm7; vpunpcklqdq %xmm7,%xmm7,%xmm7";
    expect_after_check(&[
        (&format!("movdqu (%rdi),%xmm0; {spread}; por %xmm7,%xmm0"), ""),
        (&format!("vmovdqu (%rdi),%xmm0; {spread}; por %xmm7,%xmm0"), ""),
        (&format!("vmovdqu (%rdi),%ymm0; {spread}; por %xmm7,%xmm0; vzeroupper"), ""),
        (
            &format!(
                "vmovdqu (%rdi),%ymm0; {wide}; vinsertf128 $1,%xmm7,%ymm7,%ymm7; vorps %ymm7,%ymm0,%ymm0"
            ),
            "",
        ),
        ("vmovdqu64 (%rdi),%zmm17; vpbroadcastq %r11,%zmm7; vporq %zmm7,%zmm17,%zmm17", ""),
        ("movdqu (%rdi),%xmm0; pxor %xmm0,%xmm0; kmovw (%rdi),%k1; kxorw %k1,%k1,%k1", ""),
        ("vmovdqu64 (%rdi),%zmm17; vpxord %xmm17,%xmm17,%xmm17; movss (%rdi),%xmm1; xorps %xmm1,%xmm1", ""),
        ("movdqu (%rdi),%xmm0; movq %r11,%xmm7; por %xmm7,%xmm0", LEFT),
        (&format!("movdqu (%rdi),%xmm0; {spread}; paddq %xmm1,%xmm7; por %xmm7,%xmm0"), LEFT),
        (&format!("vmovdqu (%rdi),%ymm0; {spread}; por %xmm7,%xmm0"), LEFT),
        (&format!("vmovdqu (%rdi),%ymm0; {wide}; vorps %ymm7,%ymm0,%ymm0"), LEFT),
        ("vmovdqu64 (%rdi),%zmm1; vpbroadcastq %r11,%zmm7; vporq %zmm7,%zmm1,%zmm1{%k1}", LEFT),
    ]);
}

#[test]
fn every_result_of_unhardened_code_is_suspect() {
    let call = "GIVE; call g@PLT; TAKE; or %r11,%rax";
    let cases = [
        ("mov %ecx,(%rdx); or %r11,%rdx", "unmasked-address"),
        ("or %r11,%rdx; mov %ecx,(%rdx)", ""),
        ("movq %xmm0,%rdx; mov %ecx,(%rdx); or %r11,%rdx; pxor %xmm0,%xmm0", "unmasked-address"),
        ("movq %xmm1,%rdx; mov %ecx,(%rdx); or %r11,%rdx; pxor %xmm1,%xmm1", "unmasked-address"),
        ("movq %xmm0,%rdx; or %r11,%rdx; mov %ecx,(%rdx); pxor %xmm0,%xmm0", ""),
        ("or %r11,%rdx; movq %rcx,%xmm0; movq %xmm0,%rdx; mov %ecx,(%rdx)", ""),
        ("or %r11,%rdx; vextractf128 $1,%ymm0,%xmm2; pxor %xmm0,%xmm0; vzeroupper", "unmasked-register"),
        ("or %r11,%rdx; fld %st(0)", "unmasked-register"),
    ];
    cases.iter().for_each(|(after, rules)| expect_after_check(&[(&format!("{call}; {after}"), rules)]));
    // The caller may have passed such a result on, unread.
    expect(&[("TAKE; movq %xmm0,%rdx; mov %ecx,(%rdx); lfence; ret", "unmasked-address")]);
}

#[test]
fn the_state_crosses_calls_and_returns() {
    expect_tight(
        &format!(
            "TAKE; CHECK; GIVE; call g@PLT; TAKE; or %r11,%rax; or %r11,%rdx; mov %ecx,(%rax); {MASKED}; END"
        ),
        &[("GIVE", "nop"), ("PLT; TAKE", "PLT"), ("or %r11,%rax", "nop"), ("GIVE", "mov (%rdi),%r9; GIVE")],
    );
    let closed = format!(
        "TAKE; CHECK; call inner; {MASKED}; END
         .cfi_endproc; inner: .cfi_startproc; {MASKED}; jmp tail
         .cfi_endproc; tail: .cfi_startproc; test %esi,%esi; jz 1f; cmovz ONES,%r11; or %r11,(%rsp); ret
         1: lfence; mov $0,%r11d; ret"
    );
    expect_tight(
        &closed,
        &[
            ("or %r11,(%rsp)", "nop"),
            ("or %r11,(%rsp)", "or %r11d,(%rsp)"),
            ("or %r11,(%rsp)", "or %r11,8(%rsp)"),
            ("or %r11,(%rsp)", "or %r11,(%rsp); mov %rsi,(%rdi)"),
            ("or %r11,(%rsp)", "or %r11,(%rsp); xor %r11d,%r11d"),
            ("or %r11,(%rsp)", "or %r11,(%rsp); mov (%rdi),%rdx"),
            ("inner:", ".globl inner; inner:"),
            ("call inner", "call inner; lea inner(%rip),%rdx"),
            ("jmp tail", "GIVE; jmp g@PLT"),
        ],
    );
    expect(&[
        ("ret", ""),
        ("call g; ret; .cfi_endproc; .type g,@function; g: .cfi_startproc; jz 1f; 1: ret", "unmasked-return"),
        ("mov (%rdi),%rax; ret", "unmasked-register"),
        ("TAKE; CHECK; ret; 9: ud2", "unmasked-return"),
        ("TAKE; CHECK; or %r11,(%rsp); ret; 9: ud2", "missing-state"),
        ("TAKE; CHECK; jmp g@PLT; 9: ud2", "missing-state"),
        ("TAKE; CHECK; jmp *%rdx; 9: ud2", "missing-state"),
        ("test %edi,%edi; jz g@PLT; lfence; ret", "missing-state"),
        (
            "push %rbp; mov %rsp,%rbp; TAKE; CHECK; GIVE; leave; ret; 9: ud2",
            "unmasked-register unmasked-return",
        ),
        ("lfence; mov (%rdi),%rax; mov (%rax),%rax; jz 1f; 1: lfence; mov (%rax),%rax; ret", ""),
        ("lfence; call g@PLT; mov (%rdi),%rax; ret", "unmasked-register"),
        ("ret; mov (%rdi),%rax; lfence; ret", "unmasked-address"),
    ]);
}

/// A `switch` whose jump is `jump`, and whose two cases start with `check`. In that, `L` stands for the case's label.
fn switch(jump: &str, check: &str) -> String {
    let case =
        |label: &str| format!("{label}: {}; {MASKED}; jmp 3f", check.replace("L(", &format!("{label}(")));
    format!(
        "TAKE; CHECK; lea table(%rip),%rdx; or %r11,%rdi; or %r11,%rdx; movslq (%rdx,%rdi,4),%rax; add %rdx,%rax
         {jump}; {}; {}; 3: END; .pushsection .rodata; table: .long .La-table, .Lb-table; .popsection",
        case(".La"),
        case(".Lb")
    )
}

#[test]
fn a_label_compares_the_target_with_itself() {
    expect_tight(
        &switch("or %rax,%r11; jmp *%r11", "endbr64; lea L(%rip),%rax; sub %rax,%r11; cmovne ONES,%r11"),
        &[
            ("lea .La", "lea .Lb"),
            ("cmovne", "cmove"),
            ("jmp *%r11", "jmp *%rax"),
            ("or %rax,%r11", "mov %rax,%r11"),
        ],
    );
    expect_tight(
        &switch("or %r11,%rax; jmp *%rax", "lea L(%rip),%rdx; cmp %rdx,%rax; cmovne ONES,%r11"),
        &[
            ("cmp %rdx,%rax", "cmp %rdx,%rcx"),
            ("cmp %rdx,%rax", "cmp %edx,%eax"),
            ("lea .Lb", "inc %rax; lea .Lb"),
        ],
    );
    expect_tight(&switch("jmp *%rax", "lfence; mov $0,%r11d"), &[("lfence", "nop")]);
    // A tail call from the same function does not lead to those labels.
    let checked = switch("or %rax,%r11; jmp *%r11", "lea L(%rip),%rax; sub %rax,%r11; cmovne ONES,%r11");
    expect(&[(&checked.replace("3: END", "3: GIVE; jmp *%rsi; 9: ud2"), "")]);
}

#[test]
fn tables_of_labels_end_in_the_right_place() {
    let label = |name: &str| format!("{name}: lea {name}(%rip),%rax; sub %rax,%r11; cmovne ONES,%r11; RET");
    let labels = format!("{}; {}", label(".La"), label(".Lb"));
    expect_tight(
        &format!(
            "TAKE; lea table(%rip),%rdx; or (%rdx,%rdi,8),%r11; jmp *%r11; {labels}
                  .pushsection .data.rel.ro; table: .quad .La, 0, .Lb; .popsection"
        ),
        &[("lea .Lb", "lea .La")],
    );
    // The variable that follows this table points to a function, which has no symbol once the file is stripped.
    let callee = ".cfi_endproc; .type g,@function; g: .cfi_startproc; ret";
    expect(&[(
        &format!("mov pointer(%rip),%rcx; TAKE; or %r11,%rcx; lea table(%rip),%rdx; or (%rdx,%rdi,8),%r11; jmp *%r11
                  {labels}; {callee}; .pushsection .data; table: .quad .La, .Lb; pointer: .quad g; .popsection"),
        "",
    )]);
    // The address of a table of jumps is taken, but a tail call through a pointer does not lead there.
    let slot = |name: &str| {
        format!(".balign 32,0xcc; {name}: lea {name}(%rip),%rax; sub %rax,%r11; cmovne ONES,%r11; jmp 1f")
    };
    expect(&[(
        &format!("TAKE; lea .La(%rip),%rdx; cmp $1,%edi; lea (,%rdi,4),%rax; lea 32(%rdx,%rax,8),%rax; cmova %rdx,%rax
                  or %rax,%r11; jmp *%r11; {}; {}; {}; .balign 32,0xcc; int3; 1: GIVE; jmp *%rsi", slot(".La"), slot(".Lb"), slot(".Lc")),
        "",
    )]);
    // The constant of all ones follows this table, and is no entry of -1.
    expect_tight(
        &format!("TAKE; lea table(%rip),%rdx; movslq (%rdx,%rdi,4),%rax; lea .Lb(%rip),%rdx; add %rdx,%rax
                  or %rax,%r11; jmp *%r11; {labels}; .pushsection .rodata; table: .long 0, .La-.Lb; .popsection"),
        &[("lea .La", "lea .Lb")],
    );
}

#[test]
fn thunks_count_as_what_they_stand_for() {
    let retpoline = "call 5f; int3; 5: mov %rax,(%rsp); ret";
    let thunks = format!(
        ".cfi_endproc; thunk: .cfi_startproc; {retpoline}
         .cfi_endproc; back: .cfi_startproc; call 5f; int3; 5: lea 8(%rsp),%rsp; ret"
    );
    expect_tight(
        &format!(
            "TAKE; CHECK; mov (%rdi),%rax; or %r11,%rax; GIVE; call thunk; TAKE; or %r11,%rax; or %r11,%rdx; GIVE; jmp back
                  9: lfence; jmp back; {thunks}"
        ),
        &[("or %r11,%rax", "nop"), ("GIVE", "nop"), ("9: lfence", "9: nop"), ("TAKE; or %r11,%rax", "TAKE")],
    );
    // A retpoline is not predicted, so its labels need no check.
    expect_tight(&switch(retpoline, "nop"), &[("or %r11,%rdx", "nop")]);
    expect_tight(&format!("{}; {thunks}", switch("jmp thunk", "nop")), &[("jmp thunk", "jmp *%rax")]);
    let framed = "jmp 2f; 1: push 8(%rdi); call 5f; int3; 5: lea 8(%rsp),%rsp; ret; 2: call 1b";
    expect(&[(
        &format!("TAKE; CHECK; or %r11,%rdi; GIVE; {framed}; TAKE; or %r11,%rax; or %r11,%rdx; END"),
        "",
    )]);
}

#[test]
fn thread_local_calls_and_landing_pads_are_followed() {
    let general = ".byte 0x66; lea x@tlsgd(%rip),%rdi; .value 0x6666; rex64 call __tls_get_addr@PLT";
    for access in [general, "lea x@tlsdesc(%rip),%rax; call *x@tlscall(%rax)"] {
        expect_tight(
            &format!("TAKE; CHECK; GIVE; {access}; TAKE; or %r11,%rax; or %r11,%rdx; mov %ecx,(%rax); END"),
            &[("GIVE", "nop"), ("or %r11,%rax", "nop")],
        );
    }
    expect_tight(
        "lea x@tlsdesc(%rip),%rax; test %edi,%edi; jz 1f; lfence; ret; .p2align 4
         1: cmovnz POISON,%rsp; call *x@tlscall(%rax); lfence; ret",
        &[("lfence; ret;", "lfence; mov %rsi,%rax; jz 1f; lfence; ret;")],
    );
    expect_tight(
        ".cfi_personality 0x1b,.Lpad; .cfi_lsda 0x1b,.Lsites; .Lcall: call g@PLT; xor %eax,%eax; xor %edx,%edx; ret
         .Lpad: lfence; ret; .pushsection .gcc_except_table,\"a\"
         .Lsites: .byte 0xff,0xff,1,4; .uleb128 0, 5, .Lpad-.Lcall, 0; .popsection",
        &[("lfence", "TAKE; GIVE")],
    );
}

#[test]
fn a_finding_shows_the_branch_and_the_load() {
    let body =
        "TAKE; CHECK; test %edx,%edx; js 1f; mov (%rdi),%rax; or %r11,%rax; mov %ecx,(%rax); 1: lfence; END";
    let workshop = Workshop::new();
    let report = workshop.assemble(&expand(body)).check("f.o", "mask");
    let [finding] = &report.findings[..] else { panic!("{}", rules(&report)) };
    let path = finding.path.iter().map(|step| (step.cause, step.instruction.split(' ').next().unwrap()));
    assert_eq!(
        Vec::from_iter(path),
        [(Cause::Prediction, "js"), (Cause::Load, "mov"), (Cause::Computation, "or")]
    );

    let survey = verify::survey(&workshop.path("f.o"), &verify::Options::default()).unwrap();
    assert!(survey.policies.iter().any(|it| (it.policy, it.met, it.findings) == ("mask", false, 1)));
}
