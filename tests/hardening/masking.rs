//! What is particular to the policy `mask`: where its state lives, and how it meets code that knows nothing of it.

use crate::TOOLS;
use crate::support::Sandbox;

/// The disassembly of one function of an object.
fn code_of(sandbox: &Sandbox, object: &str, function: &str) -> String {
    sandbox.sh(&format!("objdump -d --no-show-raw-insn --disassemble={function} {object}")).exits(0).stdout
}

#[test]
fn ordinary_code_needs_no_fence() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "plain.c",
        r#"
        struct node { struct node *next; double weight; unsigned char kind; };
        void note(double, int);
        long walk(struct node *node, const long *table) {
            long sum = 0;
            for (; node; node = node->next) {
                switch (node->kind) {
                case 0: sum += table[node->next->kind]; break;
                case 1: sum /= table[1]; break;
                case 2: note(node->weight, 1); break;
                case 3: sum ^= 7; break;
                case 4: sum *= 3; break;
                case 5: sum -= table[sum & 7]; break;
                }
            }
            return sum;
        }"#,
    );
    for tools in TOOLS {
        sandbox.wrapped("mask", &format!("{tools} -O2 -c plain.c"));
        sandbox.spectax("verify --policy mask plain.o").exits(0);
        let code = code_of(&sandbox, "plain.o", "walk");
        assert!(code.contains("or     %r11,") && !code.contains("lfence"), "{tools}: {code}");
    }
}

#[test]
fn a_local_leaf_function_that_fills_the_vector_registers_needs_no_fence() {
    let sandbox = Sandbox::new();
    let each = |text: &str| String::from_iter((0..16).map(|number| text.replace('N', &number.to_string())));
    let (loads, stores) = (each("pair vN = all[N];"), each("all[N] = vN ^ vN << 1;"));
    sandbox.write(
        "leaf.c",
        format!(
            r#"typedef long pair __attribute__((vector_size(16)));
            __attribute__((noinline)) static void mix(pair *all) {{ {loads} __asm__("" ::: "memory"); {stores} }}
            void rounds(pair *all, int count) {{ while (count--) mix(all); }}"#
        ),
    );
    // Clang has calling conventions that preserve vector registers, and its assembly does not show which one is in use.
    for tools in
        TOOLS.iter().filter(|tools| !sandbox.sh(&format!("{tools} --version")).stdout.contains("clang"))
    {
        sandbox.wrapped("mask", &format!("{tools} -O2 -c leaf.c"));
        sandbox.spectax("verify --policy mask leaf.o").exits(0);
        let code = code_of(&sandbox, "leaf.o", "mix");
        assert!(code.contains("%xmm15") && !code.contains("lfence"), "{tools}: {code}");
    }
}

#[test]
fn results_in_every_register_are_masked() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "results.c",
        r#"
        struct wide { long low, high; } wide(void);
        double real(void);
        long double extended(void);
        void note(long);
        __attribute__((noinline)) static void copy(long double *to, long double *from) { *to = *from + 1; }
        long use(const long *table, long double *place) {
            long sum = table[wide().high] + table[(long)real()] + table[(long)extended()];
            copy(place, place + 1);
            note(sum);
            return sum;
        }
        long given(const long *table, double index) { return table[(long)index]; }"#,
    );
    for tools in TOOLS {
        sandbox.wrapped("mask", &format!("{tools} -O2 -c results.c"));
        sandbox.spectax("verify --policy mask results.o").exits(0);
    }
}

#[test]
fn unhardened_callers_may_leave_anything_in_the_register_of_the_state() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "hard.c",
        r#"
        #include <setjmp.h>
        #include <signal.h>
        #include <stdlib.h>
        long through(long (*)(long **), long **), spoil(void);
        static long value = 42, *pointer = &value, *volatile chosen, handled;
        static jmp_buf back;
        __attribute__((noinline)) static long inner(long **place) { return *place ? **place + spoil() : 0; }
        long outer(long **place) { return *place ? inner(place) + **place : 0; }
        static int order(const void *a, const void *b) { return **(long **)a < **(long **)b ? -1 : inner((long **)a) > 0; }
        static void handler(int number) { if (chosen) handled = *chosen + number; longjmp(back, 1); }
        int main(void) {
            long other = 7, *list[] = { &value, &other };
            qsort(list, 2, sizeof *list, order);
            chosen = pointer;
            signal(SIGUSR1, handler);
            if (!setjmp(back)) raise(SIGUSR1);
            return through(outer, &pointer) != 85 || *list[0] != 7 || handled != 42 + SIGUSR1;
        }"#,
    );
    sandbox.write(
        "soft.s",
        ".globl through, spoil\nthrough: mov %rdi, %rax; mov %rsi, %rdi; mov $-1, %r11; jmp *%rax\n\
         spoil: mov $-1, %r11; mov $1, %eax; ret\n.section .note.GNU-stack,\"\",@progbits\n",
    );
    sandbox.sh("as soft.s -o soft.o").exits(0);
    for tools in TOOLS {
        for options in ["-O0", "-O2"] {
            sandbox.wrapped("mask", &format!("{tools} {options} hard.c soft.o -o program"));
            sandbox.sh("./program").exits(0);
        }
    }
}

#[test]
fn a_register_that_a_caller_relies_on_is_not_taken_for_the_state() {
    let sandbox = Sandbox::new();
    // Without the wrapper, GCC keeps values in %r10 and %r11 across calls to functions that it knows leave them alone.
    sandbox.write(
        "kept.c",
        r#"
        volatile long table[4] = { 1, 2, 3, 4 }, sink;
        __attribute__((noinline)) static long leaf(long n) { long sum = 0; while (n--) if (table[n & 3] & 1) sum += table[table[n & 3] & 3]; return sum; }
        __attribute__((noinline)) static long middle(long n) { return leaf(n) + 1; }
        int main(void) {
            long a = table[0], b = table[1], c = table[2], d = table[3], e = table[0], f = table[1];
            long g = table[2], h = table[3], i = table[0], j = table[1];
            sink = middle(9);
            sink = a; sink = b; sink = c; sink = d; sink = e; sink = f; sink = g; sink = h; sink = i; sink = j;
            return a + b + c + d + e + f + g + h + i + j != 23;
        }"#,
    );
    sandbox.sh("cc -O2 -S kept.c && sed -n '/^main:/,$p' kept.s | grep -q r11").exits(0);
    sandbox.passes("mask", &format!("{} kept.s", TOOLS[0]));
}

#[test]
fn a_loop_that_only_computes_on_its_data_gets_one_fence_and_no_state() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sum.s",
        ".globl sum\n.type sum, @function\nsum: xor %eax, %eax\n1: adc (%rdi), %rax\nlea 8(%rdi), %rdi\n\
         dec %rsi\njnz 1b\nret\n.size sum, . - sum\n",
    );
    sandbox.wrapped("mask", &format!("{} -c sum.s", TOOLS[0]));
    sandbox.spectax("verify --policy mask sum.o").exits(0);
    let code = code_of(&sandbox, "sum.o", "sum");
    let (in_loop, after) = code.split_once("jne").unwrap();
    assert!(!in_loop.contains("lfence") && after.contains("lfence") && !code.contains("cmov"), "{code}");
}

#[test]
fn functions_added_to_masked_text_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("f.s", ".globl f\nf: mov (%rdi), %rax\nret\n");
    sandbox.spectax("harden --policy mask f.s -o once.s").exits(0);
    sandbox.sh("printf '.text\\n.globl g\\ng: ret\\n' >> once.s").exits(0);
    sandbox.spectax("harden --policy mask once.s").exits(2).says("harden the original");
}

#[test]
fn the_trap_after_a_return_is_no_way_into_the_next_function() {
    let sandbox = Sandbox::new();
    // `first` returns the state in the register, and `second`, which follows it with no padding, in the stack pointer.
    sandbox.write(
        "two.c",
        r#"
        #include <stdio.h>
        unsigned char table[256], at;
        __attribute__((noinline)) static void first(long a, long b, long c, long d) { at = table[table[at ^ a] + b * d] + (c << d); }
        __attribute__((noinline)) static void second(long n) { printf("%ld %d\n", n, at); }
        int main(int n, char **_) { first(n, n, n, n - 1); second(table[at]); first(at, n + 1, 1, n); second(table[at]); }"#,
    );
    sandbox.passes("mask+sls", &format!("{} -Os two.c", TOOLS[0]));
}

#[test]
fn registers_that_other_conventions_and_global_variables_use_are_kept() {
    let sandbox = Sandbox::new();
    // GCC then saves registers with `mov`, and no unwind table shows that it does.
    let quiet_saves = "-mtune=k8 -fno-asynchronous-unwind-tables";
    for (tools, options) in TOOLS.iter().flat_map(|tools| [(tools, ""), (tools, quiet_saves)]) {
        let command =
            format!("{tools} -O2 -w {options} $ROOT/tests/hardening/traps/registers/vectors.c -o program");
        let expected = sandbox.sh(&format!("{command} && ./program")).exits(0).stdout;
        sandbox.wrapped("mask", &command);
        assert_eq!(sandbox.sh("./program").exits(0).stdout, expected, "{command}");
        sandbox.spectax("verify --policy mask program").exits(0);
    }
}

#[test]
fn a_register_that_gcc_keeps_across_an_indirect_call_of_a_known_function_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "static __attribute__((noinline)) long pick(long **place, long index) {
            long *row = *place;
            switch (index) {
            case 0: return row[1] << row[0];
            case 1: return row[2];
            case 2: return row[row[0]];
            case 3: return row[3] * 5;
            case 4: return row[4] + row[7];
            }
            return row[5] > 2 ? row[index] : index;
        }
        long numbers[] = {1, 2, 3, 4, 5, 6, 7, 8};
        __attribute__((weak)) long mix(long **place, long count) {
            long a = numbers[0], b = numbers[1], c = numbers[2];
            for (long index = 0; index < count; index++) a += pick(place, index), b += a, c ^= b;
            return a + b + c;
        }
        int main(void) { long *row = numbers; return mix(&row, 6) != 408; }",
    );
    for options in ["-mcmodel=large", "-mcmodel=large -fno-pie -no-pie", "-mforce-indirect-call"] {
        for policy in ["mask", "mask+retpoline", "strict"] {
            sandbox.passes(policy, &format!("gcc -O2 {options} main.c"));
        }
    }
}

#[test]
fn a_table_of_addresses_ends_where_a_converted_one_begins() {
    let sandbox = Sandbox::new();
    let cases = |count| {
        String::from_iter((0..count).map(|n| format!("case {n}: sum += p[p[{n}] & 3] * {n}; break;")))
    };
    sandbox.write(
        "main.c",
        format!(
            "long (*volatile next)(long *, long);
            __attribute__((weak)) long one(long *p, long sum) {{
                switch (*p) {{ {} }}
                switch (p[1]) {{ {} }}
                return sum > 99 ? next(p, sum) : sum;
            }}
            __attribute__((weak)) long other(long *p, long sum) {{ switch (*p) {{ {} }} return sum; }}
            int main(void) {{ long p[8] = {{1, 2}}; return one(p, 0) + other(p, 0) != 2; }}",
            cases(7),
            cases(6),
            cases(5)
        ),
    );
    for tools in TOOLS {
        sandbox.passes("mask", &format!("{tools} -O2 -fno-pie -no-pie main.c"));
    }
}
