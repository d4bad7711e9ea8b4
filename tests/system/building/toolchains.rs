//! Hardening keeps what toolchains offer: exceptions, debugging, calling conventions and link-time optimisation.

use super::project::project;
use crate::TOOLS;
use crate::hardening::POLICIES;
use crate::support::Sandbox;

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
fn a_load_that_throws_is_still_caught() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "fault.cpp",
        r#"
        #include <csignal>
        __attribute__((noipa)) long follow(long **place, int wanted) {
            if (!wanted) return 1;
            try { return **place; } catch (int) { return 0; }
        }
        __attribute__((noipa)) long choose(unsigned which, long *place, long otherwise) {
            try {
                switch (which) {
                case 0: return place[0] + 1;
                case 1: return place[1] * 3;
                case 2: return place[2] - 7;
                case 3: return place[3] ^ 9;
                case 4: return place[4] | 5;
                default: return 0;
                }
            } catch (int) { return otherwise; }
        }
        int main() {
            struct sigaction action = {};
            action.sa_handler = [](int) { throw 0; };
            action.sa_flags = SA_NODEFER;
            sigaction(SIGSEGV, &action, nullptr);
            return follow(nullptr, 1) || choose(2, nullptr, 42) != 42;
        }"#,
    );
    for policy in ["strict", "branch", "mask"] {
        sandbox.passes(policy, "gcc -O2 -fnon-call-exceptions fault.cpp -lstdc++");
    }
}

#[test]
fn a_load_that_crashes_ahead_of_its_branch_shows_its_own_line() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "crash.c",
        "long follow(long **place, int wanted) {\nif (!wanted) return 1;\nreturn **place;\n}\n",
    );
    sandbox.write("main.c", "long follow(long **, int); int main(void) { return follow(0, 1); }");
    for tools in TOOLS {
        sandbox.wrapped("strict", &format!("{tools} -O2 -g crash.c main.c -o program"));
        sandbox.sh("gdb -nx -batch -ex run -ex 'x/i $pc - 4' ./program").says("crash.c:3").says("cmov");
    }
}

#[test]
fn the_standard_library_inlines_with_debug_information() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "words.cpp",
        "#include <map>\n#include <regex>\nint main() {\n\
         std::string text = \"to be or not to be\"; std::regex word(\"[a-z]+\"); std::map<std::string, int> seen;\n\
         for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at) seen[at->str()]++;\n\
         return seen.size() != 4 || seen[\"be\"] != 2; }\n",
    );
    // `TOOLS` has each compiler twice, with two linkers, so each compiler meets both policies.
    for (tools, policy) in TOOLS.iter().zip(["strict", "mask"].iter().cycle()) {
        sandbox.passes(policy, &format!("{tools} -O2 -g words.cpp -lstdc++"));
    }
}

#[test]
fn gdb_finds_lines_values_and_callers() {
    let sandbox = project();
    for (cc, policy) in
        [("gcc", "seses+retpoline"), ("clang-19", "strict"), ("gcc", "call-depth"), ("gcc", "mask")]
    {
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
