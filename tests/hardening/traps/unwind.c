/* Steps through hardened code one instruction at a time, and unwinds from each. Every walk must reach check(). */
#define _GNU_SOURCE
#include <signal.h>
#include <ucontext.h>
#include <unwind.h>

#define APART __attribute__((noinline))

extern const char __executable_start[], etext[];
static volatile int stepping, steps, lost, input = 2;
static void *volatile caller;

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *found)
{
    *(int *)found |= (void *)_Unwind_GetIP(frame) == caller;
    return _URC_NO_REASON;
}

static void on_step(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    int found = 0;

    (void)signal, (void)info;
    if (!stepping) {
        registers[REG_EFL] &= ~0x100;
        return;
    }
    registers[REG_EFL] |= 0x100;
    if ((const char *)registers[REG_RIP] >= __executable_start && (const char *)registers[REG_RIP] < etext) {
        _Unwind_Backtrace(visit, &found);
        steps++;
        lost += !found;
    }
}

APART static int leaf(int which)
{
    switch (which) {
    case 0: return input * 3;
    case 1: return input + 9;
    case 2: return 1000 / which;
    case 3: return input ^ 1;
    case 4: return input - 7;
    default: return 0;
    }
}

/* Short of registers, so that a load which runs ahead of its branch must borrow one. */
APART long crowded(const unsigned char *codes, long size)
{
    long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10, k = 11;
    for (long at = 0; at < size && codes[codes[(at ^ k) & 3] & 3] != a; at++)
        a += b, b ^= c, c += d, d ^= e, e += f, f ^= g, g += h, h ^= i, i += j, j ^= k, k += a;
    return a + b + c + d + e + f + g + h + i + j + k;
}

static int (*volatile pointer)(int) = leaf;
APART static int tail(int which) { return pointer(which); }
APART static int deep(int depth) { return depth ? deep(depth - 1) / input + pointer(depth % 5) : tail(input); }

int check(void)
{
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};

    caller = __builtin_return_address(0);
    sigaction(SIGTRAP, &action, 0);
    stepping = 1;
    raise(SIGTRAP);
    input = deep(30) && crowded((const unsigned char[4]){0}, input * 3) ? 2 : 1;
    stepping = 0;
    return steps < 300 ? 1 : lost ? 2 : 0;
}
