/* Inline assembly that may fault, with a table from which a signal handler learns where to go on. */
#define _GNU_SOURCE
#include <signal.h>
#include <stddef.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define LOAD(value, pointer, label)                                                                    \
    asm goto("1: mov (%1), %0\n.pushsection faults, \"a\"\n.long 1b - ., %l2 - .\n.popsection"          \
             : "=r"(value) : "r"(pointer) : : label)

struct entry {
    int instruction, resume;
};
extern const struct entry __start_faults[], __stop_faults[];

static void handler(int signal, siginfo_t *info, void *context)
{
    greg_t *rip = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    for (const struct entry *entry = __start_faults; entry < __stop_faults; entry++)
        if ((greg_t)&entry->instruction + entry->instruction == *rip) {
            *rip = (greg_t)&entry->resume + entry->resume;
            return;
        }
    _exit(9);
}

/* The load is the first instruction of the function. */
APART long at_the_start(const long *pointer, const long *table)
{
    long value;
    LOAD(value, pointer, failed);
    return table[value];
failed:
    return -table[0];
}

/* The load follows a branch, and `index` is needed only if it faults. */
APART long after_a_branch(const long **pointer, const long *table, int index)
{
    long value;
    if (index > 3)
        return 0;
    LOAD(value, *pointer, failed);
    return table[value];
failed:
    return table[table[index]] + 100;
}

int check(void)
{
    static const long table[] = {1, 2, 7};
    const long *volatile good = table, *volatile bad = NULL;
    const long *pointers[] = {good, bad};
    volatile int one = 1;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
    if (at_the_start(good, good) != 2 || at_the_start(bad, good) != -1)
        return 1;
    return after_a_branch(&pointers[0], good, one) == 2 && after_a_branch(&pointers[1], good, one) == 107 ? 0 : 2;
}
