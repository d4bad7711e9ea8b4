/* What the drivers share: the harness of spectax's built-in programs, a text to work on, and a digest. */
#include "harness.h"

enum { SIZE = 1 << 16 };

static char text[SIZE + 64];

/* Words and numbers, in lines like a log's. */
static inline void write_text(void)
{
    for (char *at = text; at < text + SIZE; *at++ = random_below(9) ? ' ' : '\n')
        at += random_below(6) ? random_word(at, 3000) : (size_t)sprintf(at, "%u", random_below(100000));
}

static uint64_t digest = 14695981039346656037u;

static inline void absorb(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        digest = (digest ^ ((const unsigned char *)bytes)[i]) * 1099511628211u;
}

static inline void print_digest(void)
{
    printf("digest %016llx\n", (unsigned long long)digest);
}
