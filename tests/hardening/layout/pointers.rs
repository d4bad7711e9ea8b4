//! Arithmetic on an address of code, and reads of its bytes, where the address comes from another function or file.

use crate::TOOLS;
use crate::support::Sandbox;

/// Two exported functions that look ordinary. They are 16 bytes apart, until hardening makes them longer.
const STUBS: &str = ".section .note.GNU-stack,\"\"\n.text
    .p2align 4; .globl first; .type first, @function
    first: mov (%rdi), %rax; mov (%rax), %eax; ret; .size first, . - first
    .p2align 4; .globl second; .type second, @function
    second: mov (%rdi), %rax; mov 4(%rax), %eax; ret; .size second, . - second\n";

const PRELUDE: &str = "#include <string.h>
    typedef int (*Function)(int **);
    #define APART __attribute__((noinline))
    struct Box { char *pointer; };
    int first(int **), second(int **);
    char *step(char *, long);
    int byte_at(char *);
    void keep(struct Box *, char *);
    static int numbers[] = {10, 11}, *pointer = numbers;\n";

/// What a third file does with a pointer. Nothing in it shows that the pointer is to code.
const HELPERS: &str = "struct Box { char *pointer; };
    char *step(char *p, long n) { return p + 16 * n; }
    int byte_at(char *p) { return (unsigned char)*p; }
    void keep(struct Box *box, char *p) { box->pointer = p + 16; }\n";

const OPTIONS: &[&str] =
    &["-O0", "-O2 -fno-pic -no-pie", "-O2 -fPIC -s -ffunction-sections -Wl,--gc-sections"];

#[test]
fn a_branch_to_an_unknown_pointer_plus_an_amount_is_refused_where_the_verifier_would_object() {
    let sandbox = Sandbox::new();
    for (body, function) in [
        ("int f(char *p, long n) { return ((Function)(p + 16 * n))(0) + 1; }", "f"),
        ("int f(struct Box *box) { return ((Function)(box->pointer + 16))(0); }", "f"),
        (
            "APART static char *g(char *p) { return p + 16; } int f(char *p) { return ((Function)g(p))(0); }",
            "g",
        ),
        (
            "APART static int g(Function it) { return it(0) + 1; } int f(char *p) { return g((Function)(p + 16)); }",
            "f",
        ),
        ("char *held; void g(char *p) { held = p + 16; } int f(void) { return ((Function)held)(0); }", "g"),
    ] {
        sandbox.write("sum.c", format!("{PRELUDE}{body}\n"));
        for tools in TOOLS {
            for options in ["-O0", "-O2 -fPIC"] {
                let build = |exempt: &str| {
                    sandbox.sh(&format!("echo '{body}'; set -x; spectax cc --policy strict {exempt} -- {tools} {options} -c sum.c"))
                };
                let refusal = build("")
                    .says("its result may be branched to")
                    .says(&format!("add: --exempt {function} To leave"));
                assert!(refusal.code != Some(0));
                build(&format!("--exempt {function}")).exits(0);
                sandbox.spectax("verify --all --policy strict sum.o").exits(1).says("unfollowed-branch");
                sandbox.spectax(&format!("verify --policy strict --waive {function} sum.o")).exits(0);
            }
        }
    }
}

#[test]
fn a_link_that_relies_on_changed_code_is_refused_with_a_cure() {
    let sandbox = Sandbox::new();
    sandbox.write("stubs.s", STUBS);
    sandbox.write("helpers.c", HELPERS);
    let (adds, reads) = ("adds to the address of `first`", "reads or copies `first`");
    let cases = [
        ("int main(void) { return ((Function)step((char *)first, 1))(&pointer) != 11; }", "step", adds),
        (
            "Function held = first; int main(void) { return ((Function)step((char *)held, 1))(&pointer) != 11; }",
            "step",
            adds,
        ),
        (
            "int main(void) { struct Box box; keep(&box, (char *)first); return ((Function)box.pointer)(&pointer) != 11; }",
            "keep",
            adds,
        ),
        ("int main(void) { return byte_at((char *)first) != 0x48; }", "byte_at", reads),
        (
            "Function all[] = {first, second}; int main(int n, char **_) { return byte_at((char *)all[n - 1]) != 0x48; }",
            "byte_at",
            "reads or copies",
        ),
        (
            r#"int main(int n, char **_) { return memcmp((char *)first, "\x48\x8b\x07\x8b", 3 + n) != 0; }"#,
            "main",
            reads,
        ),
    ];
    for (number, (main, user, reason)) in cases.into_iter().enumerate() {
        sandbox.write("main.c", format!("{PRELUDE}{main}\n"));
        for tools in TOOLS {
            for options in OPTIONS.iter().cycle().skip(number).take(2) {
                let build = |exempt: &str| {
                    sandbox.sh(&format!("set -x; spectax cc --policy seses {exempt} -- {tools} {options} main.c helpers.c stubs.s -o program"))
                };
                let refusal =
                    build("").says(&format!("`{user}` {reason}")).says("add: --exempt-source stubs.s");
                assert!(refusal.code != Some(0) && !sandbox.path("program").exists());
                build("--exempt-source stubs.s").exits(0);
                sandbox.sh("./program").exits(0);
            }
        }
    }
}

#[test]
fn changed_code_in_a_shared_library_or_an_archive_counts_too() {
    let sandbox = Sandbox::new();
    sandbox.write("stubs.s", STUBS);
    sandbox.write("main.c", format!("{PRELUDE}int main(void) {{ return *(volatile char *)first; }}\n"));
    for tools in TOOLS {
        sandbox.wrapped("seses", &format!("{tools} -shared -s stubs.s -o libshared.so"));
        sandbox.wrapped("seses", &format!("{tools} -c stubs.s && ar rc libstatic.a stubs.o"));
        for library in ["-lshared", "-lstatic"] {
            sandbox
                .spectax(&format!("cc --policy seses -- {tools} -O2 -fPIC main.c -L. {library}"))
                .says("`main` reads or copies `first`");
        }
    }
}

#[test]
fn changed_code_may_be_called_through_pointers_and_unchanged_code_may_be_read() {
    let sandbox = Sandbox::new();
    sandbox.write("stubs.s", STUBS);
    sandbox.write("helpers.c", format!("{HELPERS}void *same(void *p) {{ return p; }}\n"));
    let calls = "void *same(void *); Function all[] = {first, second};
        int main(int n, char **words) {
            Function it = same(all[n]);
            return byte_at(step(same(words[0]), 0)) != '.' || it(&pointer) != 11 || it == first;
        }";
    sandbox.write("calls.c", format!("{PRELUDE}{calls}\n"));
    sandbox
        .write("reads.c", format!("{PRELUDE}int main(void) {{ return byte_at((char *)first) != 0x48; }}\n"));
    for tools in TOOLS {
        for options in OPTIONS {
            sandbox.passes("strict+retpoline", &format!("{tools} {options} calls.c helpers.c stubs.s"));
        }
        // The stubs have no indirect branch, so this policy leaves them alone.
        sandbox.passes("retpoline", &format!("{tools} -O2 reads.c helpers.c stubs.s"));
    }
}

#[test]
fn a_handler_that_knows_a_fault_by_its_symbol_works_or_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        r#"#define _GNU_SOURCE
        #include <signal.h>
        #include <unistd.h>
        int fetch(int **, int);
        extern char fault[], resume[];
        static void handle(int signal, siginfo_t *info, void *context) {
            greg_t *place = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
            if (*place != (greg_t)fault) _exit(3);
            *place = (greg_t)resume;
        }
        int main(void) {
            int *nowhere = 0;
            sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO}, 0);
            return fetch(FIRST ? 0 : &nowhere, 7) != 7;
        }"#,
    );
    let mut refused = 0;
    for (first, start) in
        [(1, "fetch: fault: mov (%rdi), %eax"), (0, "fetch: mov (%rdi), %rdi; fault: mov (%rdi), %eax")]
    {
        sandbox.write(
            "fetch.s",
            format!(
                ".section .note.GNU-stack,\"\"\n.text; .globl fetch, fault, resume; .type fetch, @function
                {start}; ret
                resume: mov %esi, %eax; ret\n"
            ),
        );
        let policies = ["strict", "seses", "mask", "retpoline+call-depth", "lvi", "sls"];
        for (policy, options) in policies.into_iter().zip(OPTIONS.iter().cycle().skip(first)) {
            for tools in TOOLS {
                let build = |exempt: &str| {
                    sandbox.spectax(&format!("cc --policy {policy} {exempt} -- {tools} {options} -DFIRST={first} main.c fetch.s -o program"))
                };
                let built = build("");
                if built.code != Some(0) {
                    assert_ne!(policy, "sls");
                    built.says("`handle` may recognise a fault by the address of");
                    build("--exempt-source fetch.s").exits(0);
                    refused += 1;
                }
                sandbox.sh("./program").exits(0);
            }
        }
    }
    assert!(refused > 0);
    sandbox
        .spectax("cc --policy strict -- gcc -O2 -shared -fPIC -DFIRST=0 main.c fetch.s")
        .says("`handle` may recognise a fault by the address of `fault`");
}

#[test]
fn a_pointer_to_changed_code_may_be_compared() {
    let sandbox = Sandbox::new();
    sandbox.write("stubs.s", STUBS);
    let is_first = "struct Pair { Function one, other; };
        __attribute__((weak)) int is_first(const struct Pair *pair) { return pair->one == first; }";
    for main in [
        "static const struct Pair pair = {first, second}; int main(void) { return !is_first(&pair); }",
        "int main(void) { struct Pair pair = {first, second}; return !is_first(&pair); }",
    ] {
        sandbox.write("main.c", format!("{PRELUDE}{is_first}{main}\n"));
        for tools in TOOLS {
            for options in OPTIONS {
                sandbox.passes("strict", &format!("{tools} {options} main.c stubs.s"));
            }
        }
    }
}

#[test]
fn a_compilers_own_sums_are_accepted() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sums.c",
        r#"
        __attribute__((noinline)) static int count_down(int *counter) {
            __asm__ goto("lock decl %0; jz %l1" : : "m"(*counter) : "cc", "memory" : zero);
            return 1;
        zero:
            return 2;
        }
        __attribute__((noinline)) int interpret(const unsigned char *code) {
            static const int offsets[] = {&&add - &&add, &&multiply - &&add, &&stop - &&add};
            int sum = 1;
            goto *(&&add + offsets[*code++]);
        add:
            sum += 3;
            goto *(&&add + offsets[*code++]);
        multiply:
            sum *= 5;
            goto *(&&add + offsets[*code++]);
        stop:
            return sum;
        }
        int start = 1;
        unsigned char code[] = {0, 1, 2};
        void *buffer[5];
        int main(void) {
            if (__builtin_setjmp(buffer)) return 1;
            int counter = start;
            return count_down(&counter) + count_down(&counter) != 3 || interpret(code) != 20;
        }"#,
    );
    for (tools, options) in TOOLS.iter().flat_map(|tools| ["-Oz", "-O2 -mcmodel=large"].map(|it| (tools, it)))
    {
        sandbox.wrapped("strict", &format!("{tools} -fPIC {options} sums.c -o program"));
        sandbox.sh("./program").exits(0);
        sandbox.spectax("verify --policy strict program").exits(0);
    }
}

#[test]
fn split_stacks_are_refused_where_the_return_after_their_helper_would_change() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "deep.c",
        "long deep(int n) { volatile char b[9000]; b[n] = n; return n ? deep(n - 1) + b[n] : 0; }",
    );
    for tools in TOOLS {
        let compile =
            |policy| sandbox.spectax(&format!("cc --policy {policy} -- {tools} -O2 -fsplit-stack -c deep.c"));
        for policy in ["strict", "mask", "sls", "return-thunk", "call-depth"] {
            assert_ne!(compile(policy).says("reads through its return address or adds to it").code, Some(0));
        }
        compile("retpoline").exits(0);
    }
}

#[test]
fn data_after_a_call_is_refused_if_an_exempt_label_without_a_type_may_skip_it() {
    let sandbox = Sandbox::new();
    // The data reads as a load and a return.
    sandbox.write(
        "skips.s",
        ".globl f; f: call *pointer(%rip); .long 0xc3078b48; ret
         .type g, @function; g: ret
         1: pop %rcx; add $4, %rcx; jmp *%rcx
         .data; pointer: .quad 1b\n",
    );
    sandbox.spectax("harden --policy seses --exempt g skips.s -o out.s").exits(2).says("follow a call");
}

#[test]
fn a_compiled_function_that_is_copied_by_the_ends_of_its_section_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        r#"#include <string.h>
        #include <sys/mman.h>
        __attribute__((section("movable"), used)) int load(int *place) { return *place; }
        extern char __start_movable[], __stop_movable[];
        int main(void) {
            void *copy = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            memcpy(copy, __start_movable, __stop_movable - __start_movable);
            return ((int (*)(int *))copy)(&(int){0});
        }"#,
    );
    for tools in TOOLS {
        let build = |exempt| {
            sandbox.spectax(&format!("cc --policy return-thunk {exempt} -- {tools} -O2 main.c -o program"))
        };
        assert!(build("").says("`main` reads or copies `load`").code != Some(0));
        build("--exempt load").exits(0);
        sandbox.sh("./program").exits(0);
    }
}
