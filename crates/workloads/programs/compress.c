/* LZ77 compression with hash chains, and back. Tight loops full of loads, with few calls: thunks hardly
 * touch such code, and fences hurt it badly. */

enum { SIZE = 16384, SHORTEST = 4, LONGEST = 127 + SHORTEST, TRIES = 8, HASH_BITS = 12 };

static unsigned char text[SIZE + 16], packed[2 * SIZE], unpacked[SIZE];
static int newest[1 << HASH_BITS], older[SIZE];

/* Records position `at`, and returns the previous one that starts alike, or -1. */
static int remember(int at)
{
    uint32_t start;
    memcpy(&start, text + at, sizeof start);
    int *slot = &newest[start * 2654435761u >> (32 - HASH_BITS)];
    older[at] = *slot;
    *slot = at;
    return older[at];
}

/* A byte below 128 is a literal. Any other gives a match's length, and two more give its distance. */
static int compress(void)
{
    int size = 0;

    memset(newest, -1, sizeof newest);
    for (int at = 0; at < SIZE;) {
        int best = 0, distance = 0, from = remember(at);
        for (int tries = TRIES; from >= 0 && tries--; from = older[from]) {
            int length = 0;
            while (length < LONGEST && at + length < SIZE && text[from + length] == text[at + length])
                length++;
            if (length > best)
                best = length, distance = at - from;
        }
        if (best < SHORTEST) {
            packed[size++] = text[at++];
            continue;
        }
        packed[size++] = (unsigned char)(128 + best - SHORTEST);
        packed[size++] = (unsigned char)distance;
        packed[size++] = (unsigned char)(distance >> 8);
        for (at++; --best; at++)
            remember(at);
    }
    return size;
}

static int expand(int size)
{
    int at = 0;

    for (const unsigned char *in = packed; in < packed + size;) {
        if (*in < 128) {
            unpacked[at++] = *in++;
            continue;
        }
        int length = in[0] - 128 + SHORTEST, distance = in[1] | in[2] << 8;
        for (in += 3; length--; at++)
            unpacked[at] = unpacked[at - distance];
    }
    return at;
}

static void prepare(void)
{
    for (size_t at = 0; at < SIZE; text[at++] = ' ')
        at += random_word((char *)text + at, 600);
}

static int work(void)
{
    int size = compress();
    memset(unpacked, 0, SIZE);
    return size < SIZE && expand(size) == SIZE && !memcmp(text, unpacked, SIZE);
}
