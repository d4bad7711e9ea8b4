//! Code is told from data and from the boundary, with symbols and without.

use crate::workshop::{RETURN, Workshop, expect, rules, source};

/// Bytes that hold a return and an indirect jump, but do not read as code.
const TABLE: &str = ".long 0x428a2f98, 0x71374491, 0xe0ffc306, 0xc3c3c3c3, 0x3956c25b, 0x59f111f1";

#[test]
fn data_among_code_is_not_code() {
    let workshop = Workshop::new();
    for tail in [
        format!(
            "lea 1f+8(%rip),%rax; call 2f; {RETURN}; .p2align 8; 1: {TABLE}; .p2align 4; 2: mov (%rax),%eax; {RETURN}"
        ),
        format!("movdqa 1f(%rip),%xmm0; {RETURN}; 1: .fill 16,1,0xc3"),
        format!("{RETURN}; .asciz \"written for some processor\"; .p2align 6"),
    ] {
        for flags in ["", "-s"] {
            let report = workshop.link(&tail, flags).check("f.so", "lvi-cfi");
            assert_eq!(rules(&report), "", "{tail}");
            assert!(report.coverage.data_bytes >= 16 && report.coverage.undecoded_bytes == 0);
        }
    }
    expect("lvi-cfi", &[(&format!("RET; .type t,@object; t: {TABLE}; .size t,.-t"), "")]);
}

#[test]
fn what_cannot_be_explained_is_a_finding() {
    expect(
        "retpoline",
        &[
            (&format!("ret; {TABLE}"), "undecoded"),
            ("nop; .byte 0x06", "undecoded"),
            ("jz 1f+1; 1: mov $0xe0ff,%eax; ret", "undecoded"),
            ("jmp 1f; .data; 1: jmp *%rax", "undecoded"),
            ("jmp t; .type t,@object; t: jmp *%rax; .size t,2", "indirect-branch"),
        ],
    );
}

#[test]
fn unreferenced_code_is_checked() {
    let workshop = Workshop::new();
    for body in [
        "ret; jmp *%rax".to_owned(),
        "ret; .p2align 4; mov (%rdi),%rax; call *%rax; ret".to_owned(),
        "ret; .section .other,\"ax\"; jmp *%rax".to_owned(),
        format!(
            "lea 1f(%rip),%rax; mov (%rax),%eax; ret; 1: {TABLE}; .p2align 4; mov (%rdi),%rax; jmp *%rax; .p2align 4"
        ),
    ] {
        assert_eq!(
            rules(&workshop.link(&body, "-s").check("f.so", "retpoline")),
            "indirect-branch",
            "{body}"
        );
    }
}

#[test]
fn stripping_turns_no_finding_into_data() {
    let odd = ".type g,@function; g: out %al,$0x80; jmp *hook(%rip); .data; .p2align 3; hook: .quad 0";
    let table = format!("lea 1f(%rip),%rcx; mov (%rcx,%rdi),%eax; ret; 1: {TABLE}");
    let workshop = Workshop::new();
    for body in [
        format!("lea g(%rip),%rax; mov %rax,(%rdi); ret; {odd}"),
        format!("lea g(%rip),%rax; ret; {odd}"),
        format!("lea g(%rip),%rdi; jmp atexit@PLT; {odd}"),
        format!("lea g(%rip),%rdi; cmpb $0,(%rdi); jmp atexit@PLT; {odd}"),
        format!("lea g(%rip),%rax; mov %rax,(%rdi); movzbl g(%rip),%eax; ret; {odd}"),
        format!("ret; {odd}; .quad g"),
        format!("ret; {odd}"),
        format!("{table}; {odd}; .quad g"),
        format!("{table}; {odd}"),
        format!("{table}; .type g,@function; g: jmp *%rax"),
        "mov 1f(%rip),%eax; ret; 1: .long 6; .type g,@function; g: jmp *%rax".to_owned(),
        "call 1f; jmp *%rax; 1: pop %rcx; mov (%rcx),%eax; push %rcx; ret".to_owned(),
        "mov 1f(%rip),%al; call puts@PLT; 1: jmp *%rax".to_owned(),
    ] {
        for flags in ["", "-s"] {
            assert_ne!(rules(&workshop.link(&body, flags).check("f.so", "retpoline")), "", "{body} {flags}");
        }
    }
}

#[test]
fn stripped_tables_and_strings_are_data_where_their_use_shows_it() {
    let workshop = Workshop::new();
    for body in [
        format!(
            "lea 1f(%rip),%rcx; lea 2f(%rip),%rdx; 3: add (%rcx),%eax; add $4,%rcx; cmp %rdx,%rcx; jne 3b; ret; 1: {TABLE}; 2: {TABLE}"
        ),
        format!("lea 1f(%rip),%rcx; mov %rcx,%rdx; jz 2f; ret; 2: movdqu (%rdx),%xmm0; ret; 1: {TABLE}"),
        format!(
            "lea 1f(%rip),%rcx; cmovz %rdx,%rcx; mov (%rcx),%eax; call 2f; call puts@PLT; 2: ret; 1: {TABLE}"
        ),
        format!("call 1f; jmp *%rax; {TABLE}; 1: pop %rcx; mov (%rcx),%eax; ret"),
        "lea 1f(%rip),%rax; ret; 1: .asciz \"one\", \"another\"; .p2align 4".to_owned(),
        "lea 1f(%rip),%rdi; jmp puts@PLT; 1: .asciz \"rc4(8x,int)\"; .p2align 4".to_owned(),
        "lea 1f(%rip),%rax; ret; 1: .asciz \"before long padding\"; .nops 80; .nops 80; .nops 80".to_owned(),
        "lea 1f(%rip),%rdx; movslq (%rdx,%rdi,4),%rax; add %rdx,%rax; call 4f; 3: pause; lfence; jmp 3b
         4: mov %rax,(%rsp); ret; 2: ret; .p2align 2; 1: .long 2b-1b, 2b-1b"
            .to_owned(),
    ] {
        let report = workshop.link(&body, "-s").check("f.so", "retpoline");
        assert!(
            report.findings.is_empty() && report.coverage.data_bytes >= 8,
            "{body}: {:?}",
            report.findings
        );
    }
}

#[test]
fn code_behind_data_in_the_midst_of_a_function_is_found() {
    let switch = |next: &str| {
        format!(
            "lea 1f(%rip),%rdx; movslq (%rdx,%rdi,4),%rax; add %rdx,%rax; jmp *%rax; int3; 1: .long 2f-1b, 3f-1b
             2: mov 4f(%rip),%eax; jmp 3f; .byte 0xc3,0x90; 4: .long 0xc3c3c3c3, 0xe0ffc3c3; 3: {next}"
        )
    };
    let body = format!("{}; .size f,.-f", switch(&switch(&switch("ret"))));
    let workshop = Workshop::new();
    assert_eq!(rules(&workshop.assemble(&body).check("f.o", "sls")), "missing-trap");
    assert_eq!(rules(&workshop.link(&body, "-s").check("f.so", "sls")), "missing-trap");
}

#[test]
fn the_boundary_is_known_by_shape() {
    let workshop = Workshop::new();
    workshop.write("m.s", source(&format!(".globl main; main: call atexit@PLT; {RETURN}")));
    for flags in ["-pie", "-no-pie", "-shared", "-Wl,-z,now", "-Wl,-z,ibtplt", "-Wl,--gc-sections"] {
        for strip in ["", "-s"] {
            let report = workshop.run(&format!("cc m.s -o m {flags} {strip}")).check("m", "seses+retpoline");
            assert_eq!(rules(&report), "", "{flags} {strip}");
            assert!(report.boundary.start_up.contains(&"frame_dummy".to_owned()));
            assert!(!report.boundary.stubs.is_empty() && report.needed[0].starts_with("libc.so"));
        }
    }
}

#[test]
fn a_name_excuses_nothing() {
    let workshop = Workshop::new();
    for name in ["_start", "_init", "frame_dummy", "register_tm_clones", "atexit", "__x86_indirect_thunk_rax"]
    {
        let report = workshop
            .link(&format!("ret; .type {name},@function; {name}: jmp *%rax"), "")
            .check("f.so", "retpoline");
        assert_eq!(report.findings[0].symbol, name);
    }
    for section in [".plt.mine", ".iplt", ".init"] {
        let report = workshop
            .link(&format!("ret; .section {section},\"ax\"; call *%rbx"), "")
            .check("f.so", "retpoline");
        assert!(report.findings.iter().any(|finding| finding.instruction == "call *%rbx"), "{section}");
    }
    workshop
        .write("m.s", source(".globl _start; _start: call *%rax; hlt"))
        .run("cc -nostdlib -static m.s -o m");
    assert_eq!(rules(&workshop.check("m", "retpoline")), "indirect-branch");
}

#[test]
fn an_access_to_a_variable_is_code_even_if_it_reads_as_text() {
    // The load's bytes are "H3", a carriage return, "AA" and two zeros.
    let body = "jmp *pointer(%rip); int3; 1: xor variable(%rip),%rcx; next: ret; int3; .size f,.-f
        .data; pointer: .quad 1b; .section .variable,\"aw\"; variable: .quad 0";
    let workshop = Workshop::new();
    workshop
        .assemble(body)
        .run("ld -e f -Ttext=0x10000 --section-start=.variable=0x1414f -Tdata=0x20000 f.o -o f");
    assert_eq!(workshop.check("f", "sls").coverage.data_bytes, 0);
}
