/* The shared library that is never hardened. It holds `main`, which runs the case that its argument names. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "litmus.h"

long unhardened_identity(long value) { return value; }

long unhardened_load(size_t i) { return bytes[i]; }

__int128 unhardened_wide_load(size_t i) { return (__int128)bytes[i] << 64; }

long unhardened_call(long (*function)(size_t), size_t i) { return function(i) + 1; }

int main(int count, char **arguments) {
    long (*run)(size_t) = count == 2 ? (long (*)(size_t))dlsym(RTLD_DEFAULT, arguments[1]) : NULL;
    if (!run) return 2;
    for (size_t line = 0; line < 256; line++) probe[line * 64] = line * 7;

    /* The emulator works between the two traps. The first tells it where the secret is, and the second the result. */
    __asm__ volatile("int3" : : "D"(secret), "S"((size_t)SECRET_SIZE) : "memory");
    unsigned long result = run(1);
    result = result * 1000003 + run(600);
    __asm__ volatile("int3" : : "D"(result) : "memory");
    return 0;
}
