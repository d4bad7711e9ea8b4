/* Every way of jumping by a table. What it prints must not depend on hardening. */
#include <stdio.h>

#define APART __attribute__((noinline))

static volatile long side = 3;

APART long noted(long value) { return side += value & 7; }

/* Its default needs the index, and the table starts below zero and has holes. */
APART long with_default(int which, long value)
{
    switch (which) {
    case -2: return value * side;
    case -1: return noted(value) + 1;
    case 0: return value - side;
    case 2: side ^= 5; /* fall through */
    case 3: return value ^ side;
    case 5: return value / (side | 1);
    default: return which * 1000L + value;
    }
}

APART long without_default(unsigned which, long value)
{
    switch (which) {
    case 0: return value + side;
    case 1: return noted(value) * 3;
    case 2: return value << (side & 3);
    case 3: return value | side;
    case 4: return value % (side | 1);
    default: __builtin_unreachable();
    }
}

/* Compilers keep both tables' addresses in registers here, across the calls too. */
APART long two_in_a_loop(const unsigned char *codes, int count)
{
    long sum = 1;
    for (int at = 0; at < count; at++) {
        switch (codes[at]) {
        case 0: sum += noted(sum); break;
        case 1: sum *= side; break;
        case 2: continue;
        case 3: sum ^= side << 3; break;
        case 4: sum -= side; break;
        case 6: sum += at * side; break;
        }
        switch (sum & 15) {
        case 1: sum += side; break;
        case 2: sum = noted(at) + sum / 2; break;
        case 3: sum ^= side; break;
        case 5: sum -= side * 7; break;
        case 8: side++; break;
        }
        sum &= 0xffffff;
    }
    return sum;
}

#define STEPS(next) \
    add: sum += side; next; \
    call: sum += noted(sum); next; \
    mix: sum ^= sum >> 3; next; \
    stop: return sum

APART long threaded(const unsigned char *code, long sum)
{
    static void *const steps[] = {&&stop, &&add, &&call, &&mix};
    goto *steps[*code++];
    STEPS(goto *steps[*code++]);
}

/* The table changes on the way. */
APART long swapped(const unsigned char *code, long sum)
{
    static void *const one[] = {&&stop, &&add, &&call, &&mix}, *const other[] = {&&stop, &&mix, &&add, &&call};
    void *const *steps = one;
    goto *steps[*code++];
    STEPS(if (sum & 4) steps = other; goto *steps[*code++]);
}

/* An entry changes on the way. */
APART long patched(const unsigned char *code, long sum)
{
    static void *steps[] = {&&stop, &&add, &&call, &&mix};
    goto *steps[*code++];
    STEPS(steps[1 + (sum & 1)] = steps[3]; goto *steps[*code++]);
}

/* The address that was jumped to is used again. */
APART long remembered(const unsigned char *code, long sum)
{
    static void *const steps[] = {&&stop, &&add, &&call, &&mix};
    void *now = steps[*code++];
    goto *now;
    STEPS(sum += now == steps[*code] ? 100 : 1; now = steps[*code++]; goto *now);
}

/* Entries follow one that is empty. */
APART long with_a_gap(const unsigned char *code, long sum)
{
    static void *const steps[] = {&&stop, &&add, 0, &&call, 0, 0, &&mix};
    goto *steps[*code * (*code + 1) / 2];
    STEPS(code++; goto *steps[*code * (*code + 1) / 2]);
}

static const unsigned char *cursor;
static unsigned long fetch(void) { return *cursor++; }
static unsigned long (*volatile next)(void) = fetch;
static void rest(void) {}
static void (*volatile other)(void) = rest, (*volatile third)(void) = rest;

/* Only some of its jumps check the index, and they hold it in different registers. */
APART long partly_checked(void)
{
    static void *const steps[] = {&&trusting, &&wary, &&two, &&one};
    unsigned long step = next();
    if (__builtin_expect(step > 3, 0))
        goto bad;
    goto *steps[step];
trusting:
    step = next();
    other();
    goto *steps[step];
wary:
    step = next();
    third();
    if (__builtin_expect(step > 3, 0))
        goto bad;
    goto *steps[step];
two:
    puts("two");
    return 2;
one:
    return 1;
bad:
    return -1;
}

static long negated(long value) { return -value; }
static long doubled(long value) { return 2 * value; }

/* A tail call by a table of functions looks much like a switch. */
APART long tail(unsigned which, long value)
{
    static long (*const functions[])(long) = {negated, doubled, noted};
    return functions[which](value);
}

int main(void)
{
    static const unsigned char codes[] = {1, 3, 2, 2, 1, 1, 3, 2, 1, 3, 3, 1, 2, 0, 4, 6, 5, 200, 7, 4, 0, 6};
    for (int turn = -5; turn < 40; turn++) {
        printf("%ld ", with_default(turn, turn * 77));
        printf("%ld ", with_default(turn * 0x1000001, 5));
        printf("%ld ", without_default((turn + 5) % 5, turn + 9));
        printf("%ld ", two_in_a_loop(codes, turn % (int)sizeof codes));
        printf("%ld ", threaded(codes, turn));
        printf("%ld ", swapped(codes, turn));
        printf("%ld ", patched(codes, turn));
        printf("%ld ", remembered(codes, turn));
        printf("%ld ", with_a_gap(codes, turn));
        cursor = (const unsigned char[]){0, 1, 2 + (turn & 7)};
        printf("%ld ", partly_checked());
        printf("%ld\n", tail((turn + 5) % 3, turn));
    }
}
