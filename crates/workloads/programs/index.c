/* Counts words in a chained hash table, then ranks them with a merge sort. It chases pointers, and calls
 * back to hash and to compare, as general-purpose containers do. */

enum { WORDS = 4000, BUCKETS = 512 };

struct entry {
    const char *word;
    int count;
    struct entry *in_bucket, *in_list;
};

typedef int order(const struct entry *, const struct entry *);

static uint32_t hash_word(const char *word)
{
    uint32_t hash = 2166136261u;
    while (*word)
        hash = (hash ^ (unsigned char)*word++) * 16777619u;
    return hash;
}

static int by_word(const struct entry *a, const struct entry *b)
{
    const char *x = a->word, *y = b->word;
    while (*x && *x == *y)
        x++, y++;
    return *x - *y;
}

static int by_count(const struct entry *a, const struct entry *b)
{
    return a->count != b->count ? b->count - a->count : by_word(a, b);
}

/* Volatile, because a container in a library cannot see its caller's callbacks either. */
static uint32_t (*volatile hash)(const char *) = hash_word;
static order *volatile same_key = by_word, *volatile ranking = by_count;

static char words[WORDS][12];
static struct entry entries[WORDS], *buckets[BUCKETS];

static struct entry *sort(struct entry *list, int length, order *compare)
{
    struct entry *left = list, *right, *merged = NULL, **tail = &merged;

    if (length < 2)
        return list;
    for (int skip = 1; skip < length / 2; skip++)
        list = list->in_list;
    right = list->in_list;
    list->in_list = NULL;
    left = sort(left, length / 2, compare);
    right = sort(right, length - length / 2, compare);
    while (left && right) {
        struct entry **first = compare(left, right) <= 0 ? &left : &right;
        *tail = *first;
        tail = &(*first)->in_list;
        *first = *tail;
    }
    *tail = left ? left : right;
    return merged;
}

static void prepare(void)
{
    for (int i = 0; i < WORDS; i++)
        random_word(words[i], 1500);
}

static int work(void)
{
    struct entry *list = NULL, *e;
    int distinct = 0, total = 0;

    memset(buckets, 0, sizeof buckets);
    for (int i = 0; i < WORDS; i++) {
        struct entry **bucket = &buckets[hash(words[i]) % BUCKETS], fresh = {words[i], 0, *bucket, list};
        for (e = *bucket; e && same_key(e, &fresh); e = e->in_bucket) {}
        if (!e) {
            entries[distinct] = fresh;
            e = list = *bucket = &entries[distinct++];
        }
        e->count++;
    }
    for (e = sort(list, distinct, ranking); e; e = e->in_list) {
        if (e->in_list && by_count(e, e->in_list) >= 0)
            return 0;
        total += e->count;
    }
    return total == WORDS;
}
