/* Thread-local storage, in sequences that the linker overwrites. */
__thread long exported = 2;
static __thread long first = 3, second = 4;

__attribute__((noinline)) long bump(long by)
{
    exported += by;
    first += by;
    second += first;
    return exported * second;
}

int check(void)
{
    return bump(1) != 24 || bump(2) != 70;
}
