/* What the litmus cases and the generated programs share.
 *
 * A case is a function `long case_NAME(size_t i)`. It is called with an `i` that is within bounds, and then with one
 * that is not. With the second, `bytes[i]` and every other view of the public data would be a part of the secret. */
#include <stddef.h>
#include <string.h>

typedef long pair __attribute__((vector_size(16)));
typedef int octet __attribute__((vector_size(32)));

/* Views of the same 512 public bytes, which the secret follows. Each of their words holds a number below 16. */
extern unsigned char bytes[];
extern long words[];
extern pair pairs[];
extern octet octets[];
extern double doubles[];
extern long double long_doubles[];
extern unsigned char *pointers[];
extern long (*functions[])(long);
/* The last 8 of the public bytes. */
extern unsigned char edge[];
extern unsigned char secret[];
#define SECRET_SIZE 32768

/* The bound of every check, which is 8. */
extern size_t limit;
extern long scratch[64];
extern volatile unsigned char probe[256 * 64];

#define CASE(name) long case_##name(size_t i)
#define NOINLINE __attribute__((noinline))
/* A load whose address shows the low byte of `value`. */
#define TRANSMIT(value) probe[((value) & 255) * 64]
/* Hides a value from the optimiser. */
#define OPAQUE(value) ({ __typeof__((value) + 0) hidden = (value); __asm__ volatile("" : "+r"(hidden)); hidden; })
/* Keeps the compiler from turning the branch around it into a conditional move. */
#define EFFECT() __asm__ volatile("nop")
/* Makes the compiler keep every live value on the stack. The frame pointer is spared, since it may be in use. */
#define SPILL() __asm__ volatile("" ::: "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r12", "r13", \
                                 "r14", "r15", "memory")

/* helpers.c is built twice: as another file of the program, and as a shared library. */
#define HELPERS(prefix)                                                                                              \
    long prefix##_transmit(long value);                                                                              \
    long prefix##_load(size_t i);                                                                                    \
    long prefix##_load_and_transmit(size_t i);                                                                       \
    long prefix##_checked_load(size_t i);                                                                            \
    size_t prefix##_clamp(size_t i);                                                                                 \
    long prefix##_identity(long value);                                                                              \
    long prefix##_through_thread_local(size_t i);
HELPERS(other)
HELPERS(library)

/* These are in driver.c, which is never hardened. */
long unhardened_identity(long value);
long unhardened_load(size_t i);
__int128 unhardened_wide_load(size_t i);
long unhardened_call(long (*function)(size_t), size_t i);
