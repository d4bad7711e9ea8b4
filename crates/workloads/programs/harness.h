/* The text of this file goes before each built-in program.
 *
 * A program defines prepare(), and work(), which does one job and tells whether the result was right.
 * main() repeats the job for the milliseconds given as its argument, and prints the mean time of one. */
#define _POSIX_C_SOURCE 200809L
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void prepare(void);
static int work(void);

#ifdef OWN_RETURN_THUNK
/* Clang jumps to this thunk, but leaves it to the program. The call makes the CPU predict a return into
 * the trap; the real return address is the one below it. */
__asm__(".pushsection .text\n"
        ".globl __x86_return_thunk\n"
        ".hidden __x86_return_thunk\n"
        ".type __x86_return_thunk, @function\n"
        "__x86_return_thunk:\n"
        "   call 2f\n"
        "1: pause\n"
        "   lfence\n"
        "   jmp 1b\n"
        "2: lea 8(%rsp), %rsp\n"
        "   ret\n"
        ".size __x86_return_thunk, . - __x86_return_thunk\n"
        ".popsection\n");
#endif

/* The same pseudo-random numbers on every run. */
static inline uint32_t random_below(uint32_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33) % limit;
}

/* Writes one of `kinds` made-up words, common ones more often, and returns its length. */
static inline size_t random_word(char *out, uint32_t kinds)
{
    static const char syllables[] = "tareniloskemupadigovethaunorcibe";
    uint32_t rank = random_below(random_below(kinds) + 1) + 16;
    size_t length = 0;
    for (; rank; rank /= 16, length += 2)
        memcpy(out + length, syllables + rank % 16 * 2, 2);
    return length;
}

static double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    double budget = (argc > 1 ? atof(argv[1]) : 100) * 1e6, start, spent;
    long jobs = 0;
    int right;

    prepare();
    right = work(); /* warms up */
    start = nanoseconds();
    do {
        right &= work();
        jobs++;
        spent = nanoseconds() - start;
    } while (spent < budget);
    if (!right) {
        fputs("the program computed a wrong result\n", stderr);
        return 1;
    }
    printf("time %.1f ns\n", spent / (double)jobs);
    return 0;
}
