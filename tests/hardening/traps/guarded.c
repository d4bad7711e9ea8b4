/* Loads that only a branch allows. None may happen on the other way, twice, or out of order. */
#define _GNU_SOURCE
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define APART __attribute__((noinline))
enum { PAGE = 4096, TRAP_FLAG = 0x100 };

struct node {
    struct node *next;
    signed char small;
    unsigned short middle;
    long large;
};

static volatile long *watched;
static volatile char touched[64];
static volatile int touches, one = 1;

APART long total(const struct node *list)
{
    long sum = 0;
    for (; list && list->small; list = list->next)
        if (list->next && list->next->middle > 7)
            sum += list->next->large * list->small;
    return sum;
}

APART size_t span(const unsigned char *text, size_t size, const unsigned char *classes)
{
    size_t at = 0;
    while (at < size && classes[text[at]])
        at++;
    return at;
}

/* Every register is in use, and so is the red zone. */
APART long crowded(const unsigned char *codes, const long *table, long size)
{
    volatile long kept[4] = {1, 2, 3, 4};
    long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10;
    for (long at = 0; at < size && table[codes[(at ^ 1) & 7]] != a; at++) {
        if (a & 1 && table[(b >> 1) & 3] > c)
            break;
        a += b, b ^= c, c += d, d ^= e, e += f, f ^= g, g += h, h ^= i, i += j, j ^= a;
    }
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + j + kept[0] * kept[3];
}

APART long device(volatile long *ports, int ready)
{
    if (ready && ports[0] == 0 && ports[2] + 1 != 0 && ports[1] == 0) {
        ports[3] = 1;
        if (ports[4] == 0 && ports[3] != 1)
            return ports[5];
        return ports[6];
    }
    return -1;
}

/* Control goes on from the trap, into code that seems to have one way in. */
APART long resumed(const long *const *place, int stop)
{
    if (stop)
        __asm__ volatile("int3");
    return **place;
}

/* Each access to the watched page faults, is noted, and runs alone. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    if (number == SIGSEGV)
        touched[touches++ & 31] = (char)('0' + ((volatile long *)info->si_addr - watched));
    *flags = number == SIGSEGV ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    mprotect((void *)watched, PAGE, number == SIGSEGV ? PROT_READ | PROT_WRITE : PROT_NONE);
}

int check(void)
{
    unsigned char *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct node last = {NULL, -3, 9, 100}, middle = {&last, -2, 7, 10}, first = {&middle, 5, 8, 1};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    static const unsigned char codes[8] = {0, 1, 2, 3, 3, 2, 1, 0};
    static const long table[4] = {-1, -2, -3, -4};

    watched = (volatile long *)(pages + PAGE);
    mprotect(pages + PAGE, PAGE, PROT_NONE);
    memset(pages, 1, PAGE);
    if (total(one ? &first : NULL) != -200 || total(one ? NULL : &first) != 0)
        return 1;
    if (span(pages + PAGE - 5, 5 * one, pages) != 5 || span(pages + PAGE, one - 1, NULL) != 0)
        return 2;
    if (crowded(codes, table, 20 * one) != 1955170 || crowded(NULL, NULL, one - 1) != 299)
        return 3;
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGTRAP, &action, NULL);
    if (device(watched, one - 1) != -1 || touches != 0 || device(watched, one) != 0)
        return 4;
    if (resumed(&(const long *){&last.large}, one) != 100)
        return 6;
    return strcmp((const char *)touched, "0213436") ? 5 : 0;
}
