//! The verifier on the output of Clang and LLD.

use verify::{Cause, Options, Report};

use crate::support::Sandbox;

const PROGRAM: &str = include_str!("../../../crates/verify/tests/checks/compiled/program.c");
const FORMS: [&str; 5] = [
    "-c",
    "-fuse-ld=lld",
    "-fuse-ld=lld -fno-pie -no-pie -s",
    "-fuse-ld=lld -fPIC -shared -s -Wl,-Bsymbolic",
    "-s",
];

/// Builds `source`, which is C unless `flags` say otherwise, and checks the result.
fn check(source: &str, flags: &str, policy: &str) -> Report {
    let sandbox = Sandbox::new();
    sandbox.write("p.c", source);
    sandbox.sh(&format!("clang-19 -O2 {flags} p.c -o p")).exits(0);
    verify::check(&sandbox.path("p"), &policy.parse().unwrap(), &Options::default()).unwrap()
}

fn lines(report: &Report) -> Vec<String> {
    report.findings.iter().map(ToString::to_string).collect()
}

#[test]
fn clangs_own_hardening_verifies_clean() {
    for (flags, policy) in [
        ("-mretpoline", "retpoline"),
        ("-mlvi-cfi", "lvi-cfi"),
        ("-mharden-sls=all", "sls"),
        ("-mseses -fno-optimize-sibling-calls", "seses"),
    ] {
        for form in FORMS {
            assert_eq!(lines(&check(PROGRAM, &format!("{flags} {form}"), policy)), [""; 0], "{flags} {form}");
            assert!(!check(PROGRAM, form, policy).findings.is_empty(), "{policy} {form}");
        }
    }
}

#[test]
fn every_kind_of_lld_stub_is_boundary() {
    for stubs in ["retpolineplt", "retpolineplt,-z,now", "force-ibt"] {
        let report = check(PROGRAM, &format!("-mretpoline -fuse-ld=lld -s -Wl,-z,{stubs}"), "retpoline");
        assert!(report.findings.is_empty() && !report.boundary.stubs.is_empty(), "{stubs}");
    }
}

#[test]
fn an_own_stub_meets_only_what_its_instructions_do() {
    let source = "int inner(int x) { return x + 1; } int outer(int x) { return inner(x) * 2; }";
    let own = |linker: &str, policy: &str| {
        let report =
            check(source, &format!("-fPIC -fsemantic-interposition -shared -fuse-ld={linker}"), policy);
        Vec::from_iter(report.findings.iter().filter(|it| it.symbol == "inner@plt").map(|it| it.rule.name()))
    };
    for linker in ["lld", "lld -Wl,-z,force-ibt", "gold", "mold"] {
        assert_eq!(own(linker, "retpoline"), ["indirect-branch"], "{linker}");
    }
    for linker in ["lld -Wl,-z,retpolineplt", "lld -Wl,-z,retpolineplt,-z,now"] {
        assert_eq!(own(linker, "retpoline+sls"), [""; 0], "{linker}");
        assert_eq!(own(linker, "lvi-cfi"), ["unfenced-target"], "{linker}");
    }
}

#[test]
fn clangs_labels_are_all_explained() {
    let throws = "void g(); int f(int *p) { try { g(); } catch (int) { return *p; } return 0; }";
    let builds = FORMS
        .map(|form| (PROGRAM, form))
        .into_iter()
        .chain([(throws, "-xc++ -c"), (throws, "-xc++ -fPIC -shared -s")]);
    for (source, form) in builds {
        let report = check(source, form, "branch");
        let causes: Vec<_> = report.findings.iter().flat_map(|it| &it.path).map(|step| step.cause).collect();
        assert!(!causes.contains(&Cause::UnknownEntry), "{form}");
        assert!(causes.contains(&Cause::IndirectLabel) || source == throws, "{form}");
    }
}

#[test]
fn thread_local_units_as_lld_relaxes_them() {
    let general = ".byte 0x66; lea v@tlsgd(%rip),%rdi";
    for unit in [
        format!("{general}; .value 0x6666; rex64; call __tls_get_addr@PLT"),
        format!("{general}; .byte 0x66; rex64; call *__tls_get_addr@GOTPCREL(%rip)"),
        "lea v@tlsld(%rip),%rdi; call __tls_get_addr@PLT".to_owned(),
        "lea v@tlsld(%rip),%rdi; call *__tls_get_addr@GOTPCREL(%rip)".to_owned(),
        "lea v@tlsdesc(%rip),%rax; lfence; call *v@tlscall(%rax)".to_owned(),
    ] {
        let source = format!(
            ".globl main; main: lfence; {unit}; lfence; shlq $0,(%rsp); lfence; ret
             .section .tbss,\"awT\",@nobits; v: .zero 4\n"
        );
        for form in ["-pie", "-shared"] {
            let report =
                check(&source, &format!("-xassembler -fuse-ld=lld {form}"), "seses+strict+retpoline");
            assert_eq!(lines(&report), [""; 0], "{unit} {form}");
        }
    }
}

#[test]
fn the_gaps_in_clangs_passes_are_found() {
    let chase = r#"long f(long **p) { long r; __asm__("mov (%1),%0; mov (%0),%0" : "=r"(r) : "r"(p) : "memory"); return r; }"#;
    let copy = "struct s { long a[12]; }; void f(struct s **to, struct s **from) { **to = **from; }";
    for (source, flags, policy, finding) in [
        ("void g(void); void f(void) { g(); }", "-mseses", "seses", "unfenced-branch: jmp"),
        (chase, "-mseses", "seses", "unfenced-access: mov (%rax),%rax"),
        (chase, "-mlvi-hardening", "lvi", "unsettled-address: mov (%rax),%rax"),
        (copy, "-mlvi-hardening -Oz", "lvi", "unsettled-address: rep movs"),
        (
            "void g(char *); void f(long *n) { char b[*n]; g(b); }",
            "-mlvi-hardening",
            "lvi",
            "unsettled-address: call",
        ),
    ] {
        let lines = lines(&check(source, &format!("{flags} -c"), policy));
        assert!(lines.iter().any(|line| line.contains(finding)), "{source}: {lines:?}");
    }
}

#[test]
fn clangs_speculative_load_hardening_is_followed_up_to_its_gaps() {
    let rules = |source: &str| {
        let report = check(source, "-mspeculative-load-hardening -c", "mask");
        Vec::from_iter(
            report.findings.iter().map(|finding| (finding.rule.name(), finding.path[0].instruction.clone())),
        )
    };
    for source in [
        "int f(unsigned long i, unsigned long n, unsigned char *a, int *b) { return i < n ? b[a[i]] : 0; }",
        "int f(int *p, int n) { int s = 0; for (int i = 0; i < n; i++) if (p[i] > 0) s += p[p[i]]; return s; }",
    ] {
        assert_eq!(rules(source), [], "{source}");
    }
    for (source, rule, start) in [
        ("int f(double x, double y, int **p) { return x == y ? **p : 0; }", "unmasked-address", "jne"),
        (
            "void g(char *); int f(long n) { if (n < 100) { char b[n]; g(b); } return 0; }",
            "unmasked-return",
            "",
        ),
        (
            "int f(int *p, int k) { volatile long x[4]; if (k) x[1] = *p; return p[x[1]]; }",
            "unmasked-address",
            "j",
        ),
        ("long double f(long double *p, int k) { return k ? *p : 0; }", "unmasked-register", "j"),
        ("int g(void); int f(int *p) { return p[g()]; }", "unmasked-address", "call"),
    ] {
        let found = rules(source);
        assert!(found.iter().any(|it| it.0 == rule && it.1.starts_with(start)), "{source}: {found:?}");
    }
}
