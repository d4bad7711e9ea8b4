//! The wrapper with toolchains other than the system's own: a compiler cache, a newer GCC, musl, and more linkers.

use super::libraries::crypto::NEWER_GCC;
use crate::hardening::reentry::{CHECK, program, with_deadline};
use crate::support::Sandbox;

const USES_LIBGCC: &str = "$ROOT/tests/hardening/traps/libgcc.c";

#[test]
fn ccaches_links_are_passed_over() {
    for make in ["make", "make CC=gcc", "make CC='ccache gcc'", "make CC=$PWD/links/gcc LINK=cc"] {
        let sandbox = program();
        sandbox.write("Makefile", "LINK = $(CC)\nprogram: main.o\n\t$(LINK) main.o -o program\n");
        sandbox
            .sh("mkdir links; for name in cc gcc; do ln -s $(command -v ccache) links/$name; done")
            .exits(0);
        let setting = "export CCACHE_DIR=$PWD/cached PATH=$PWD/links:$PATH; unset CC";
        // The cache holds an unhardened object first, which must never be served.
        let line = format!(
            "{setting}; {make} && rm main.o program && spectax build --policy strict -- {make} && {CHECK}"
        );
        with_deadline(&sandbox, &line).exits(0);
    }
}

#[test]
fn a_newer_gcc_gets_its_own_assembler_linker_and_libgcc() {
    let sandbox = Sandbox::new();
    // It writes this string with a directive that older assemblers do not know.
    sandbox.write("text.c", "const char *text(void) { return \"\\0\\1\\0\\0\\1\\2\"; }\n");
    sandbox.sh(&format!("{NEWER_GCC} -O2 -S text.c && ! as text.s")).exits(0);
    sandbox.wrapped("strict", &format!("{NEWER_GCC} -O2 -S text.c"));
    same_as_plain(&sandbox, "strict+retpoline", &format!("{NEWER_GCC} -O2 text.c {USES_LIBGCC}"));
    same_as_plain(&sandbox, "strict", &format!("{NEWER_GCC} -O2 -flto -static-libgcc {USES_LIBGCC}"));
}

#[test]
fn musl_links_and_verifies() {
    same_as_plain(&Sandbox::new(), "strict", &format!("musl-gcc -O2 {USES_LIBGCC}"));
}

#[test]
fn the_stubs_of_gold_and_mold_are_hardened() {
    for tools in ["gcc -fuse-ld=gold", "gcc -fuse-ld=mold", "clang-19 --ld-path=/usr/bin/ld.mold"] {
        same_as_plain(&Sandbox::new(), "strict+retpoline", &format!("{tools} -O2 -Wl,-z,lazy {USES_LIBGCC}"));
    }
}

#[track_caller]
fn same_as_plain(sandbox: &Sandbox, policy: &str, command: &str) {
    let expected = sandbox.sh(&format!("{command} -o plain && ./plain")).exits(0).stdout;
    sandbox.passes(policy, command);
    assert_eq!(sandbox.sh("./program").stdout, expected, "{command}");
    sandbox.sh("objdump -d program | grep -c 'jmp  *[*].*%rip'").exits(1);
}

#[test]
fn a_newer_clang_reserves_the_register_of_the_state_where_it_can() {
    let (sandbox, clang) = (Sandbox::new(), std::env::var("SPECTAX_TEST_CLANG").unwrap());
    let values = "a b c d e f g h i j k l m n".split(' ');
    let each = |text: &str| String::from_iter(values.clone().map(|name| text.replace('@', name)));
    let (loads, stores) = (each("long @ = *p;"), each("*p = @;"));
    sandbox.write(
        "full.c",
        format!("void full(volatile long *p, int turns) {{ {loads} while (turns--) {{ {stores} }} }}"),
    );
    sandbox.wrapped("mask", &format!("{clang} -O2 -c full.c"));
    sandbox.wrapped("mask", "clang-19 -O2 -c full.c -o older.o");
    let updates_stack =
        |object: &str| sandbox.sh(&format!("objdump -d {object} | grep -q 'cmov.*,%rsp'")).code == Some(0);
    assert!(!updates_stack("full.o") && updates_stack("older.o"));

    // This call needs the register, so Clang fails with it reserved. Its warning must still show only once.
    sandbox
        .write("tail.c", "int (*p)(int, ...); int g(int a) { int unused; return p(a, a, a, a, a, a, 1.0); }");
    let built = sandbox.wrapped("mask", &format!("{clang} -O2 -Wall -c tail.c"));
    assert_eq!(built.stderr.matches("warning: unused variable").count(), 1, "{}", built.stderr);
    sandbox.spectax("verify --policy mask full.o older.o tail.o").exits(0);
    sandbox.write("bad.c", "int f(void) { return missing; }");
    let failed = sandbox.spectax(&format!("cc --policy mask -- {clang} -c bad.c")).exits(1);
    assert_eq!(failed.stderr.matches("error: use of undeclared").count(), 1, "{}", failed.stderr);
}

#[test]
fn a_resolver_counts_its_call_under_every_linker() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "library.c",
        r#"__attribute__((target_clones("avx2", "default"))) int twice(int n) { return 2 * n; }
        int (*table[])(int) = {twice};
        int (*pointer(void))(int) { return twice; }"#,
    );
    sandbox.write("main.c", "int (*pointer(void))(int); __thread int n = 2; int main(void) { int *volatile p = &n; return pointer()(*p) != 4; }");
    for linker in ["bfd", "gold", "mold"] {
        sandbox.wrapped(
            "retpoline+call-depth",
            &format!("gcc -O2 -fPIC -shared -fuse-ld={linker} library.c -o library.so"),
        );
        sandbox.sh("gcc -O2 main.c ./library.so && ./a.out").exits(0);
    }
}

#[test]
fn ordinary_options_of_other_tools_work() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", "int puts(const char *); int main(void) { return puts(\"\") < 0; }");
    for tools in ["gcc -fuse-ld=mold -no-pie", "gcc -fuse-ld=mold -Wl,--emit-relocs", "clang-19 -faddrsig"] {
        sandbox.passes("strict", &format!("{tools} -O2 main.c"));
    }
    for object in ["one.o", "other.o"] {
        sandbox.wrapped("strict", &format!("clang-19 -frecord-command-line -c main.c && mv main.o {object}"));
    }
    sandbox.sh("cmp one.o other.o && spectax verify --policy strict one.o").exits(0);

    sandbox.write(
        "Makefile",
        "linked: one.o\n\t$(CC) $(FLAGS) one.o -o linked -Wl,--dependency-file=linked.d\n-include linked.d\n",
    );
    for linker in ["bfd", "mold"] {
        sandbox
            .sh(&format!(
                "rm -f linked*; spectax build --policy strict -- make FLAGS=-fuse-ld={linker} && make -q"
            ))
            .exits(0);
        sandbox.sh("grep -q one.o linked.d").exits(0);
    }
}

#[test]
fn a_switch_in_the_large_code_model_verifies() {
    let sandbox = Sandbox::new();
    let cases = String::from_iter((0..7).map(|n| format!("case {n}: return p[{n}] * {n};")));
    sandbox.write("main.c", format!("int pick(int k, int *p) {{ switch (k) {{ {cases} }} return 0; }} int main(void) {{ return pick(0, (int[]){{1}}); }}"));
    for compiler in ["gcc", "clang-19"] {
        sandbox.passes("strict", &format!("{compiler} -O2 -fPIC -mcmodel=large main.c"));
    }
}
