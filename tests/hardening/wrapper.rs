//! The wrapper as a drop-in compiler.

use crate::TOOLS;
use crate::support::{RUN, Sandbox, named, statuses};

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("part one.c", "#include \"part.h\"\nint part(int *p) { return *p + OFFSET; }\n");
    sandbox.write("part.h", "#define OFFSET 1\n");
    sandbox.write(
        "main.c",
        "int part(int *), other(void);\nint main(void) { int x = 1; return part(&x) - other(); }\n",
    );
    sandbox.write("other.S", "#define TWO 2\n.globl other\n.type other, @function\nother: mov $TWO, %eax\n ret\n.section .note.GNU-stack,\"\",@progbits\n");
    sandbox
}

#[test]
fn every_way_of_calling_a_compiler_gives_hardened_code() {
    for tools in TOOLS {
        let cc = format!("spectax cc --policy seses -- {tools} -w");
        for commands in [
            format!("{cc} -c 'part one.c' main.c other.S && {cc} *.o -o program"),
            format!("{cc} -O2 -pipe -g 'part one.c' main.c other.S -oprogram"),
            format!(
                "echo \"'part one.c' @more\" > list; echo 'main.c other.S -o program' > more; {cc} @list"
            ),
            format!("{cc} -S 'part one.c' main.c && {cc} -c other.S && {tools} *.s other.o -o program"),
            format!(
                "{cc} -S -x c - -o - < main.c > main.s && {cc} -c other.S 'part one.c' && {tools} main.s *.o -o program"
            ),
            format!("{cc} -O2 -flto -c 'part one.c' main.c && {cc} -O2 -flto *.o other.S -o program"),
            format!(
                "{cc} -c 'part one.c' other.S && ar rc libpart.a *.o && spectax verify --policy seses libpart.a && {cc} main.c -L. -lpart -o program"
            ),
        ] {
            // LLD cannot read GCC's LTO objects.
            if !(commands.contains("-flto") && tools.starts_with("gcc") && tools.contains("lld")) {
                let sandbox = project();
                sandbox
                    .sh(&format!("set -x; {commands} && ./program && spectax verify --policy seses program"))
                    .exits(0);
                assert!(sandbox.has_no_temporary_files());
            }
        }
    }
}

#[test]
fn diagnostics_status_and_side_files_are_the_compilers_own() {
    let sandbox = project();
    sandbox.write("warns.c", "int f(void) { int unused; return 0; }\n");
    sandbox.write("fails.c", "int f(void) { return missing; }\n");
    for tools in TOOLS {
        let compiler = tools.split(' ').next().unwrap();
        for arguments in [
            "-Wall -c warns.c",
            "-c fails.c",
            "-fPIC -c $ROOT/tests/hardening/traps/tls.c",
            "-x c-header main.c -o main.pch",
            "-c missing.c",
            "-E 'part one.c'",
            "--version",
            "main.c -o /dev/null 2>&1 | grep -c undefined",
            "-MMD -c 'part one.c' && cat 'part one.d'",
        ] {
            let [plain, wrapped] = ["", "spectax cc --policy strict --"]
                .map(|wrapper| sandbox.sh(&format!("{wrapper} {compiler} {arguments}")));
            assert_eq!(
                (plain.code, plain.stdout, plain.stderr),
                (wrapped.code, wrapped.stdout, wrapped.stderr),
                "{compiler} {arguments}"
            );
        }
        sandbox.write("fails.s", "nop\nno_such_instruction\n");
        sandbox
            .spectax(&format!("cc --policy seses -- {compiler} -c fails.s"))
            .exits(1)
            .says("fails.s:2")
            .says("no_such_instruction");
    }
}

#[test]
fn the_same_input_gives_the_same_object() {
    let sandbox = Sandbox::new();
    for output in ["first.o", "second.o"] {
        sandbox.wrapped("strict", &format!("{} -O2 -g -c $TRAPS/compiled.c -o {output}", TOOLS[0]));
    }
    sandbox.sh("cmp first.o second.o").exits(0);
}

#[test]
fn an_exempt_function_is_left_alone_and_verify_says_so() {
    let sandbox = project();
    sandbox
        .spectax(&format!(
            "cc --policy seses --exempt part -- {} 'part one.c' main.c other.S -o program",
            TOOLS[0]
        ))
        .exits(0);
    let found = sandbox.spectax("verify --policy seses program --format json").exits(1).json();
    assert!(found["findings"].as_array().unwrap().iter().all(|finding| finding["symbol"] == "part"));
    sandbox.spectax("verify --policy seses --waive part program").exits(0);
}

#[test]
fn patterns_files_of_them_and_whole_sources_are_exempt() {
    let cc = TOOLS[0];
    let all = "'part one.c' main.c other.S";
    for (exemptions, build, unhardened) in [
        ("--exempt 'p*t'", format!("{cc} {all} -o program"), &["part"][..]),
        ("--exempt-from list", format!("{cc} {all} -o program"), &["other", "part"]),
        ("--exempt-source '*.S'", format!("{cc} {all} -o program"), &["other"]),
        ("--exempt-source 'part one.c'", format!("{cc} -c -g {all} && {cc} *.o -o program"), &["part"]),
        (
            "--exempt-source main.c",
            format!("{cc} -flto -c ./main.c && {cc} -flto main.o part*.c other.S -o program"),
            &["main"],
        ),
        (
            "--exempt-source main.c",
            format!("{cc} -S main.c part*.c && {cc} -c other.S && PATH=/usr/bin:/bin cc *.s *.o -o program"),
            &["main"],
        ),
    ] {
        let sandbox = project();
        sandbox.write("list", "\u{feff}# Saved on Windows\r\n\r\n par?  # a comment\r\nother");
        sandbox.script("make", &build);
        sandbox.sh(&format!("spectax build --policy seses {exemptions} -- ./make && ./program")).exits(0);
        let found = sandbox.spectax("verify --policy seses program --format json").exits(1).json();
        let symbols =
            found["findings"].as_array().unwrap().iter().map(|finding| finding["symbol"].as_str().unwrap());
        assert_eq!(
            Vec::from_iter(std::collections::BTreeSet::from_iter(symbols)),
            unhardened,
            "{exemptions}: {build}"
        );
    }
    project()
        .spectax("cc --policy seses --exempt-from absent -- cc -c main.c")
        .exits(2)
        .says("cannot read absent");
}

#[test]
fn the_compilers_own_assembler_is_used() {
    let sandbox = project();
    // This one alone knows the symbol.
    sandbox.script("own/as", "exec as --defsym ONLY_HERE=1 \"$@\"");
    sandbox.write("needs.c", "int main(void) { __asm__(\".ifndef ONLY_HERE; .err; .endif\"); return 0; }\n");
    for tools in TOOLS {
        sandbox.passes("strict", &format!("{tools} -B own/ needs.c"));
    }
}

#[test]
fn a_compiler_that_goes_round_the_wrapper_is_an_error() {
    let sandbox = project();
    sandbox.script("stubborn-gcc", "exec cc -c main.c");
    sandbox
        .spectax("cc --policy seses -- ./stubborn-gcc -c main.c")
        .exits(2)
        .says("did not run spectax as its assembler");
    assert!(!sandbox.path("main.o").exists());
}

#[test]
fn build_reaches_compilers_that_a_script_names_outright() {
    let sandbox = project();
    sandbox.script(
        "make",
        "cc -c main.c && $CC -c 'part one.c' && cc -E other.S | as -o other.o && $CC *.o -o program",
    );
    sandbox
        .sh("spectax build --policy seses -- ./make && ./program && spectax verify --policy seses program")
        .exits(0);
    sandbox.spectax("build --policy seses -- true").exits(0).says("hardened nothing");
    sandbox.spectax("build --policy seses -- sh -c 'exit 7'").exits(7);
}

#[test]
fn modifiers_leave_out_the_fences_that_they_name() {
    let sandbox = Sandbox::new();
    // Four blocks: three loads and a branch; a store and a jump; one load and a branch; a vector load and a store.
    let code = "f: mov (%rdi),%rax\n add (%rax),%rdx\n cmp (%rsi),%rdx\n jz 1f\n mov %rax,(%rsi)\n jmp 2f\n\
                1: cmpb $0,(%rdi)\n jz f\n 2: paddd (%rdi),%xmm0\n movaps %xmm0,(%rsi)\n ud2\n";
    sandbox.write("f.s", code);
    for (modifier, fenced) in [
        ("", "mov add cmp jz mov jmp cmpb jz paddd movaps"),
        ("+skip-loadless", "mov add cmp jz cmpb jz paddd movaps"),
        ("+skip-single-load", "mov add cmp jz mov jmp paddd movaps"),
        ("+skip-invariant", "cmp jz mov jmp cmpb jz movaps"),
        ("+one-per-block", "mov mov cmpb paddd"),
        ("+skip-constant-branches", "mov add cmp jz mov cmpb jz paddd movaps"),
        ("+skip-branches", "mov add cmp mov cmpb paddd movaps"),
    ] {
        let text = sandbox.spectax(&format!("harden --policy seses{modifier} f.s")).exits(0).stdout;
        let after_fences = text.split("lfence").skip(1).map(|rest| rest.split_whitespace().next().unwrap());
        assert_eq!(Vec::from_iter(after_fences).join(" "), fenced, "{modifier}");
    }
}

#[test]
fn fences_are_shared_without_reordering_what_others_can_see() {
    shares_fences("lvi");
    shares_fences("lvi --no-tuning");
}

fn shares_fences(policy: &str) {
    let sandbox = Sandbox::new();
    let hardened = |body: &str| {
        sandbox.write(
            "f.s",
            format!(
                ".ident \"GCC: test\"\n.section .rodata\ntable: .zero 64\n.text\n.globl f\nf:\n{}\nud2\n",
                body.replace("; ", "\n")
            ),
        );
        let text =
            sandbox.spectax(&format!("harden --policy {policy} f.s")).exits(0).stdout.replace(", ", ",");
        let lines = text.lines().skip(6).map(|line| line.split('#').next().unwrap().trim());
        Vec::from_iter(lines.filter(|line| !["", "ud2"].contains(line))).join("; ").replace("lfence", "|")
    };
    // A lookup in a constant table waits for the next load, and then one fence serves both.
    assert_eq!(
        hardened(
            "lea table(%rip),%r8; mov 8(%rsp),%eax; mov (%r8,%rax),%edx; mov 16(%rsp),%ecx; add (%r8,%rcx),%edx"
        ),
        "lea table(%rip),%r8; mov 8(%rsp),%eax; mov 16(%rsp),%ecx; |; mov (%r8,%rax),%edx; add (%r8,%rcx),%edx"
    );
    // Loads that another thread could watch keep their order, at the price of a fence.
    assert_eq!(
        hardened("mov 8(%rsp),%rax; mov (%rax),%edx; mov 16(%rsp),%rcx; add (%rcx),%edx"),
        "mov 8(%rsp),%rax; |; mov (%rax),%edx; mov 16(%rsp),%rcx; |; add (%rcx),%edx"
    );
    // A reload passes them, but not the spill that it reads.
    assert_eq!(
        hardened("mov 8(%rsp),%rax; mov (%rax),%edx; mov 16(%rsp),%rcx # 8-byte Reload; add (%rcx),%edx"),
        "mov 8(%rsp),%rax; mov 16(%rsp),%rcx; |; mov (%rax),%edx; add (%rcx),%edx"
    );
    assert_eq!(hardened("mov 8(%rsp),%rax; mov (%rax),%rdx; mov %rdx,16(%rsp) # 8-byte Spill; mov 16(%rsp),%rcx # 8-byte Reload; add (%rcx),%edx").matches('|').count(), 2);
    // What comes into a loop is fenced on the way in.
    assert_eq!(
        hardened("1:; add (%rdi),%eax; add $4,%rdi; dec %esi; jnz 1b"),
        "|; 1:; add (%rdi),%eax; add $4,%rdi; dec %esi; jnz 1b"
    );
}

#[test]
fn a_study_is_judged_by_the_verifier_over_its_libraries_too() {
    let study = |library_compiler: &str| {
        let sandbox = project();
        sandbox.write(
            "study.toml",
            format!(
                "rounds = 1\n\
                 config = [{{ name = 'plain' }}, {{ name = 'seses', harden = 'seses' }}, {{ name = 'less', harden = 'seses+skip-branches' }}]\n\
                 [[workload]]\nbinary = 'p'\nrun = './p'\n\
                 build = '''mkdir lib; {library_compiler} -shared -fPIC \"$STUDY_DIR/part one.c\" -o lib/libpart.so\n\
                 $CC $STUDY_DIR/main.c $STUDY_DIR/other.S -Llib -lpart -Wl,-rpath,$PWD/lib -o p'''"
            ),
        );
        sandbox.spectax(RUN)
    };
    // With no branch in the program, the modifier has nothing to leave out.
    assert_eq!(statuses(&study("$CC").exits(0).json()), ["verified", "verified", "duplicate"]);
    let report = study("PATH=/usr/bin:/bin cc").exits(1).json();
    let config = named(&report["configs"], "seses");
    assert!(
        config["status"] == "not-applied" && config["reason"].as_str().unwrap().contains("lib/libpart.so"),
        "{config}"
    );
}

#[test]
fn a_precompiled_header_fits_hardened_and_exempt_sources() {
    let sandbox = project();
    for tools in TOOLS {
        let (compiler, ending) =
            (tools.split(' ').next().unwrap(), if tools.contains("clang") { "pch" } else { "gch" });
        for policy in ["strict", "mask"] {
            let cc = format!(
                "spectax cc --policy {policy} --exempt-source main.c -- {compiler} -O2 -Werror -Winvalid-pch"
            );
            sandbox.write("all.h", "#define FROM_HEADER 1\n");
            sandbox.sh(&format!("rm -f all.h.*; {cc} -x c-header all.h -o all.h.{ending}")).exits(0);
            for rest in ["-c 'part one.c'", "-c main.c", "-fsyntax-only main.c"] {
                sandbox.sh(&format!("{cc} -include all.h {rest}")).exits(0);
            }
        }
    }
}

#[test]
fn a_source_can_be_exempt_from_link_time_optimisation() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", r#"int main(void) { __asm__("lea 1f(%%rip), %%rax; add $2, %%rax; jmp *%%rax; 1: ret; nop; nop" ::: "rax"); return 0; }"#);
    let build = |line: &str| sandbox.sh(&format!("set -e; cc='spectax cc --policy strict'; {line}"));
    build("$cc --exempt-source main.c -- gcc -O2 -flto main.c && ./a.out").exits(0);
    let refused =
        build("$cc -- gcc -O2 -flto -c main.c; $cc -- gcc -O2 -flto main.o").says("add: --exempt main");
    assert!(!refused.stderr.contains("--exempt-source"), "{}", refused.stderr);
}
