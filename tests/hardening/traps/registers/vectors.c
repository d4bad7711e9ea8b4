/* Values that calling conventions and global variables keep in registers which System V leaves to scratch. */
#include <stdio.h>

#define APART __attribute__((noinline))
#define TEN(each) each(0) each(1) each(2) each(3) each(4) each(5) each(6) each(7) each(8) each(9)
double data[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
volatile int count = 3;

APART static void add(int n) {
    if (n > 1) data[11] = data[n] + data[1];
}

APART __attribute__((ms_abi)) void windows(int n) { add(n); }

APART double across_windows(void) {
#define START(i) double v##i = count + i;
#define GROW(i) v##i *= 1.5;
#define SUM(i) +v##i
    TEN(START)
    for (int n = 0; n < count; n++) {
        windows(n);
        TEN(GROW)
    }
    return 0 TEN(SUM);
}

#ifdef __clang__
#define PARAMETER(i) , double v##i
#define ARGUMENT(i) , data[i]
#define WEIGHED(i) +v##i * (1 << i)
APART __attribute__((regcall)) double many(int n TEN(PARAMETER)) { return n TEN(WEIGHED); }
__typeof__(many) *volatile pointer = many;

static double special(void) { return count ? many(0 TEN(ARGUMENT)) + pointer(1 TEN(ARGUMENT)) : 0; }
#else
register double total __asm__("xmm15");
register long calls __asm__("r11");

__attribute__((noipa)) void accumulate(double *from, int n) {
    if (n) total += from[n], calls += from[1];
}

__attribute__((noipa)) double other(double *from, int n) {
    while (n--)
        if (from[n] > 1) from[10] += n;
    return from[1];
}

APART static double special(void) {
    total = 1, calls = 1;
    accumulate(data, count);
    other(data, count);
    accumulate(data, count);
    return total * 100 + calls;
}
#endif

int main(void) {
    double first = special();
    printf("%g %g\n", first, across_windows());
}
