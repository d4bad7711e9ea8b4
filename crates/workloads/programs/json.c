/* A recursive JSON parser that calls back for each value, as streaming parsers do. */

struct totals {
    long sum, letters, containers;
};

struct listener {
    void (*number)(struct totals *, long);
    void (*string)(struct totals *, const char *, size_t);
    void (*container)(struct totals *);
};

struct parser {
    const char *at;
    const struct listener *listener;
    struct totals totals;
};

static void on_number(struct totals *t, long value) { t->sum += value; }
static void on_string(struct totals *t, const char *text, size_t size) { (void)text; t->letters += (long)size; }
static void on_container(struct totals *t) { t->containers++; }

/* Volatile, because a parser in a library cannot see its caller's callbacks either. */
static const struct listener counter = {on_number, on_string, on_container}, *volatile chosen = &counter;

static char document[1 << 18], *end = document;
static struct totals expected;

static int eat(struct parser *p, char wanted)
{
    while (*p->at == ' ' || *p->at == '\n')
        p->at++;
    return *p->at == wanted && ++p->at;
}

static int parse_string(struct parser *p)
{
    const char *start = p->at;
    for (; *p->at != '"'; p->at++)
        if (!*p->at || (*p->at == '\\' && !*++p->at))
            return 0;
    p->listener->string(&p->totals, start, (size_t)(p->at++ - start));
    return 1;
}

static int parse_number(struct parser *p)
{
    long sign = eat(p, '-') ? -1 : 1, value = 0;
    const char *start = p->at;
    while (*p->at >= '0' && *p->at <= '9')
        value = value * 10 + (*p->at++ - '0');
    p->listener->number(&p->totals, sign * value);
    return p->at > start;
}

static int parse_value(struct parser *p)
{
    char close = eat(p, '{') ? '}' : eat(p, '[') ? ']' : 0;
    if (!close)
        return eat(p, '"') ? parse_string(p) : parse_number(p);
    p->listener->container(&p->totals);
    if (eat(p, close))
        return 1;
    do {
        if (close == '}' && !(eat(p, '"') && parse_string(p) && eat(p, ':')))
            return 0;
        if (!parse_value(p))
            return 0;
    } while (eat(p, ','));
    return eat(p, close);
}

static void write_string(void)
{
    size_t size = random_word(end + 1, 4000);
    end[0] = end[size + 1] = '"';
    end += size + 2;
    expected.letters += (long)size;
}

static void write_value(int depth)
{
    uint32_t kind = depth < 2 ? 2 + random_below(2) : random_below(depth < 5 ? 4 : 2);
    uint32_t items = depth ? random_below(6) : 150;
    long number = (long)random_below(200000) - 50000;

    if (kind == 0) {
        end += sprintf(end, "%ld", number);
        expected.sum += number;
    } else if (kind == 1) {
        write_string();
    } else {
        *end++ = kind == 2 ? '{' : '[';
        expected.containers++;
        while (items--) {
            if (kind == 2)
                write_string(), *end++ = ':';
            write_value(depth + 1);
            end += sprintf(end, items ? ", " : "\n");
        }
        *end++ = kind == 2 ? '}' : ']';
    }
}

static void prepare(void) { write_value(0); }

static int work(void)
{
    struct parser p = {document, chosen, {0, 0, 0}};
    return parse_value(&p) && p.at == end && !memcmp(&p.totals, &expected, sizeof expected);
}
