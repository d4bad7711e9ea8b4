//! A project of C, C++ and assembly, with a shared library, under each build system; and its debugging.

use crate::TOOLS;
use crate::hardening::POLICIES;
use crate::support::Sandbox;

const CXX: &str = r#"
#include <execinfo.h>
#include <memory>
#include <stdexcept>
#include <vector>
extern "C" int twice(int), two(void);
static int cleaned;
struct Guard { ~Guard() { cleaned++; } };
struct Shape { virtual int sides(int) = 0; virtual ~Shape() = default; };
struct Square : Shape { int sides(int depth) override; };
static thread_local std::vector<int> seen;
__attribute__((noinline)) static void fail(int depth) {
    void *frames[32];
    seen.push_back(backtrace(frames, 32));
    if (depth < 9) throw std::runtime_error("out");
}
__attribute__((noinline)) int Square::sides(int depth) {
    Guard guard;
    if (!depth) fail(depth);
    Shape *volatile again = this;
    return again->sides(depth - 1) + 1;
}
int main() {
    try { std::make_unique<Square>()->sides(twice(two())); }
    catch (const std::logic_error &) { return 1; }
    catch (const std::exception &) { return !(cleaned == 5 && seen.at(0) >= 8); }
    return 2;
}
"#;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("main.cpp", CXX);
    sandbox.write("twice.c", "int factor = 2;\nint twice(int x) { return x * factor; }\n");
    sandbox.write("two.S", ".globl two\n.type two, @function\ntwo: mov $2, %eax\n ret\n.section .note.GNU-stack,\"\",@progbits\n");
    sandbox
}

/// Only the first command is run under `spectax build`: what it configured must stay hardened.
fn builds(files: &[(&str, &str)], first: &str, then: &str) {
    for (cc, policy) in [("gcc", "seses+retpoline"), ("clang-19", "strict")] {
        let sandbox = project();
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox
            .sh(&format!(
                "mkdir out && cd out && CC={cc} spectax build --policy {policy} -- sh -c '{first}' && {then}"
            ))
            .exits(0);
        sandbox.sh(&format!("cd out && LD_LIBRARY_PATH=. ./program && spectax verify --policy {policy} program libtwice.so")).exits(0);
    }
}

const RULES: &str = "libtwice.so: ../twice.c\n\t$(CC) -O2 -shared -fPIC $^ -o $@\n";

#[test]
fn make_with_its_compilers_named_outright() {
    let rules = format!(
        "CC = gcc\nCXX = g++\nprogram: ../main.cpp ../two.S libtwice.so\n\t$(CXX) -O2 $^ -o $@\n{RULES}"
    );
    builds(&[("Makefile", &rules)], "make -j2 -f ../Makefile", "true");
}

#[test]
fn cmake_with_link_time_optimisation() {
    let lists = "cmake_minimum_required(VERSION 3.13)\nproject(p C CXX ASM)\nset(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)\n\
                 add_library(twice SHARED twice.c)\nadd_executable(program main.cpp two.S)\ntarget_link_libraries(program twice)\n";
    builds(&[("CMakeLists.txt", lists)], "cmake .. -DCMAKE_BUILD_TYPE=RelWithDebInfo", "cmake --build .");
}

#[test]
fn meson() {
    let build = "project('p', 'c', 'cpp')\nexecutable('program', 'main.cpp', 'two.S', link_with: shared_library('twice', 'twice.c'))\n";
    builds(&[("meson.build", build)], "meson setup ..", "ninja");
}

#[test]
fn autoconf() {
    let configure = "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_PROG_CXX\nAM_PROG_AS\n\
                     AC_CHECK_SIZEOF([long])\nAC_CHECK_FUNCS([backtrace no_such_function])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    let makefile = format!(
        "bin_PROGRAMS = program\nprogram_SOURCES = main.cpp two.S\nprogram_LDADD = libtwice.so\n{RULES}"
    );
    let then = "grep -q 'SIZEOF_LONG=8.*HAVE_BACKTRACE=1$' Makefile && make";
    builds(
        &[("configure.ac", configure), ("Makefile.am", &makefile)],
        "(cd .. && autoreconf -i) && ../configure",
        then,
    );
}

#[test]
fn exceptions_and_backtraces_work_under_every_policy() {
    let sandbox = project();
    for (index, policy) in POLICIES.iter().enumerate() {
        for (turn, tools) in TOOLS.iter().enumerate().filter(|(turn, _)| turn % 2 == index % 2) {
            sandbox.passes(
                policy,
                &format!(
                    "{tools} {} main.cpp twice.c two.S -lstdc++",
                    ["-O2", "-O0", "-Os -fPIC"][(index + turn) % 3]
                ),
            );
        }
    }
}

#[test]
fn gdb_finds_lines_values_and_callers() {
    let sandbox = project();
    for (cc, policy) in [("gcc", "seses+retpoline"), ("clang-19", "strict"), ("gcc", "call-depth")] {
        sandbox.passes(policy, &format!("{cc} -g main.cpp twice.c two.S -lstdc++"));
        let session = sandbox.sh(
            "gdb -nx -batch -ex 'break two' -ex 'break twice' -ex run -ex continue -ex backtrace ./program",
        );
        session
            .exits(0)
            .says("two () at two.S:3")
            .says("twice (x=2) at twice.c:2")
            .says("main () at main.cpp:24");
    }
}

#[test]
fn registers_that_a_convention_preserves_are_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "p.c",
        "volatile long input = 3, sink;\nstatic void plain(void) { sink = 0; }\nvoid (*volatile pointer)(void) = plain;\n\
         __attribute__((preserve_all, noinline)) void keeps(int n) { switch (n) { case 0: sink = 1; break; case 1: sink += 2; break;\n\
         case 2: pointer(); break; case 3: sink = 9 / input; break; case 4: sink ^= 5; } }\n\
         int main(void) { long a = input, b = input, c = input, d = input, e = input, f = input, g = input, h = input, i = input;\n\
         for (int n = 0; n < input + 2; n++) keeps(n);\n return a + b + c + d + e + f + g + h + i != 27; }\n",
    );
    POLICIES.iter().for_each(|policy| sandbox.passes(policy, "clang-19 -O2 -fno-pic -no-pie p.c"));
}

#[test]
fn bitcode_never_reaches_the_linker_unhardened() {
    let sandbox = project();
    sandbox.sh("clang-19 -flto -c twice.c && ar rc libtwice.a twice.o && ar rcT thin.a twice.o").exits(0);
    for input in
        ["twice.o", "libtwice.a", "thin.a", "-L. -ltwice", "-L . -l:libtwice.a", "-Wl,--as-needed,libtwice.a"]
    {
        sandbox
            .spectax(&format!("cc --policy seses -- clang++-19 -flto -fuse-ld=lld-19 main.cpp two.S {input}"))
            .exits(2)
            .says("LLVM bitcode");
    }
}

#[test]
fn clangs_own_ways_draw_no_warning() {
    let sandbox = project();
    sandbox.write("m.cppm", "export module m;\nexport int load(int *p) { return *p; }\n");
    for arguments in [
        "-std=c++20 -c -o x.o -- main.cpp",
        "-flto -fwhole-program-vtables -fvisibility=hidden -c main.cpp",
        "-O2 -fembed-bitcode -c main.cpp",
        "-std=c++20 -S m.cppm && grep lfence m.s",
    ] {
        assert_eq!(
            sandbox.spectax(&format!("cc --policy strict -- clang++-19 {arguments}")).exits(0).stderr,
            ""
        );
    }
}
