/* Compresses a text with zlib, and expands it again. */
#include "corpus.h"
#include "zlib.h"

static unsigned char packed[2 * SIZE], unpacked[SIZE];
static uLongf packed_size;

static int work(void)
{
    uLongf size = SIZE;

    packed_size = sizeof packed;
    return compress2(packed, &packed_size, (Bytef *)text, SIZE, Z_DEFAULT_COMPRESSION) == Z_OK &&
           uncompress(unpacked, &size, packed, packed_size) == Z_OK && size == SIZE &&
           crc32(0, unpacked, SIZE) == crc32(0, (Bytef *)text, SIZE);
}

static void prepare(void)
{
    write_text();
    work();
    absorb(packed, packed_size);
    print_digest();
}
