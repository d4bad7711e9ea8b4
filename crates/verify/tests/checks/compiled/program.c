/* Has what compilers treat specially: a jump table, a computed goto, calls through pointers, a cold part. */
#include <stdio.h>
#include <stdlib.h>

static int twice(int x) { return 2 * x; }
int (*volatile step)(int) = twice;

__attribute__((noinline)) int choose(int which, int *values) {
    switch (which) {
    case 0: values[0] += step(values[1]); /* fall through */
    case 1: return values[values[2]];
    case 2: return puts("two");
    case 3: return values[3] / which;
    case 4: abort();
    case 5: return step(values[0]);
    case 6: return printf("%d", values[4]) + 1;
    }
    return -1;
}

__attribute__((noinline)) int interpret(const unsigned char *code) {
    static void *const labels[] = {&&add, &&scale, &&done};
    int total = 0;
    goto *labels[*code++];
add:
    total += *code++;
    goto *labels[*code++];
scale:
    total = step(total);
    goto *labels[*code++];
done:
    return total;
}

int main(int count, char **words) {
    int values[5] = {count};
    return choose(count, values) + interpret((unsigned char *)words[0]);
}
