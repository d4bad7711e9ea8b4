/* Compresses a text with bzip2, and expands it again. */
#include "corpus.h"
#include "bzlib.h"

static char packed[2 * SIZE], unpacked[SIZE];
static unsigned packed_size;

static int work(void)
{
    unsigned size = SIZE;

    packed_size = sizeof packed;
    return BZ2_bzBuffToBuffCompress(packed, &packed_size, text, SIZE, 1, 0, 0) == BZ_OK &&
           BZ2_bzBuffToBuffDecompress(unpacked, &size, packed, packed_size, 0, 0) == BZ_OK && size == SIZE &&
           !memcmp(unpacked, text, SIZE);
}

static void prepare(void)
{
    write_text();
    work();
    absorb(packed, packed_size);
    print_digest();
}
