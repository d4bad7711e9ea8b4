/* spin STEPS DRIFT: a fixed amount of arithmetic, scaled by a wave of the given height with a period of four
 * seconds. The wave stands for a machine whose speed drifts. */
#include <math.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv)
{
    struct timespec now;
    unsigned long state = 1;

    if (argc != 3)
        return 2;
    clock_gettime(CLOCK_MONOTONIC, &now);
    double phase = (now.tv_sec % 4 + now.tv_nsec / 1e9) / 4 * 2 * M_PI;
    for (long steps = atof(argv[1]) * (1 + atof(argv[2]) * sin(phase)); steps > 0; steps--)
        state = (state ^ state >> 29) * 6364136223846793005u + 1;
    return state == 0;
}
