/* The litmus cases in C. Each has one way for a mispredicted branch to show the secret, which `cases.rs` names. */
#include "litmus.h"

/* Kinds of check. */

CASE(bounds_check) { return i < limit ? TRANSMIT(bytes[i]) : 0; }

CASE(early_return) {
    if (__builtin_expect(i >= limit, 1)) return -1;
    return TRANSMIT(bytes[i]);
}

CASE(signed_range) {
    int index = i;
    return index >= 0 && index < (int)limit ? TRANSMIT(bytes[index]) : 0;
}

CASE(loaded_flag) {
    static volatile int allowed;
    allowed = i < limit;
    return allowed ? TRANSMIT(bytes[i]) : 0;
}

CASE(floating_point_check) { return (double)(long)OPAQUE(i) == 1.0 ? TRANSMIT(bytes[i]) : 0; }

CASE(overflow_check) {
    signed char small;
    return __builtin_add_overflow(i, 1, &small) ? 0 : TRANSMIT(bytes[i]);
}

CASE(three_ways) {
    size_t bound = limit;
    if (i > bound) return other_identity(1);
    if (i == bound) return other_identity(2) + 1;
    return TRANSMIT(bytes[i]);
}

CASE(later_branch) {
    if (i >= limit) return 0;
    long value = OPAQUE(bytes[i]);
    if (OPAQUE(i) & 1) EFFECT();
    return TRANSMIT(value);
}

CASE(join) {
    size_t index = i;
    if (index >= limit) {
        EFFECT();
        index = 0;
    }
    return TRANSMIT(bytes[OPAQUE(index)]);
}

/* Kinds of transmitter. */

CASE(store_address) {
    if (i < limit) TRANSMIT(bytes[i]) = 1;
    return 0;
}

CASE(prefetch) {
    if (i < limit) __builtin_prefetch((const void *)&TRANSMIT(bytes[i]));
    return 0;
}

CASE(branch_condition) {
    if (i < limit) {
        EFFECT();
        if (bytes[i] & 4) EFFECT();
    }
    return 0;
}

CASE(pointer) {
    pointers[1] = bytes;
    return i < limit ? *pointers[i] : 0;
}

CASE(call_target) {
    functions[1] = other_identity;
    return i < limit ? functions[i](3) + 1 : 0;
}

CASE(divisor) { return i < limit ? OPAQUE(1000u) / (bytes[i] | 1u) : 0; }

CASE(dividend) { return i < limit ? (int)words[i] / OPAQUE(7) : 0; }

CASE(rep_count) {
    if (i < limit) {
        size_t count = bytes[i];
        void *to = scratch;
        __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(0) : "memory");
    }
    return 0;
}

CASE(conditional_move) {
    if (i >= limit) return 0;
    long line = 1;
    __asm__("cmpb $0, %1; cmove %2, %0" : "+r"(line) : "m"(bytes[i]), "r"(2l) : "cc");
    return TRANSMIT(line);
}

CASE(atomic) { return i < limit ? TRANSMIT(__atomic_fetch_add(&words[i], 1, __ATOMIC_SEQ_CST)) : 0; }

/* Calls and returns. */

static NOINLINE long transmit(long value) { return TRANSMIT(value); }
static NOINLINE long load(size_t i) { return bytes[i]; }
static NOINLINE long load_and_transmit(size_t i) { return TRANSMIT(bytes[i]); }
static NOINLINE long checked_load(size_t i) { return i < limit ? bytes[i] : 0; }
static NOINLINE long identity(long value) { return OPAQUE(value); }

static NOINLINE size_t clamp(size_t i) {
    if (i >= limit) {
        EFFECT();
        return 0;
    }
    return i;
}

#define ACROSS_FUNCTIONS(place, prefix)                                                                              \
    CASE(place##_argument) { return i < limit ? prefix##transmit(bytes[i]) + 1 : 0; }                                \
    CASE(place##_result) { return i < limit ? TRANSMIT(prefix##load(i)) : 0; }                                       \
    CASE(place##_checked_by_caller) { return i < limit ? prefix##load_and_transmit(i) + 1 : 0; }                     \
    CASE(place##_tail_call) { return i < limit ? prefix##load_and_transmit(i) : 0; }                                 \
    CASE(place##_checked_result) { return TRANSMIT(prefix##checked_load(i)); }                                       \
    CASE(place##_checked_by_callee) { return TRANSMIT(bytes[prefix##clamp(i)]); }                                    \
    CASE(place##_between) { return i < limit ? TRANSMIT(bytes[prefix##identity(0) + i]) : 0; }
ACROSS_FUNCTIONS(static, )
ACROSS_FUNCTIONS(other_file, other_)
ACROSS_FUNCTIONS(library, library_)

CASE(through_pointer) { return i < limit ? OPAQUE(&other_load_and_transmit)(i) + 1 : 0; }

static NOINLINE size_t clamp_by_tail_call(size_t i) { return other_clamp(OPAQUE(i)); }

CASE(checked_after_tail_call) { return TRANSMIT(bytes[clamp_by_tail_call(i)]); }

static NOINLINE long descend(size_t i, int depth) {
    return depth ? OPAQUE(descend(i, depth - 1)) + 1 : TRANSMIT(bytes[i]);
}

CASE(recursion) { return i < limit ? descend(i, OPAQUE(2)) : 0; }

NOINLINE long seventh(long a, long b, long c, long d, long e, long f, long g) { return TRANSMIT(g) + a + b + c + d + e + f; }

CASE(stack_argument) { return i < limit ? OPAQUE(&seventh)(1, 2, 3, 4, 5, 6, bytes[i]) : 0; }

/* Unhardened code. */

CASE(unhardened_argument) { return i < limit ? unhardened_identity(bytes[i]) + 1 : 0; }

CASE(unhardened_result) { return i < limit ? TRANSMIT(unhardened_load(i)) : 0; }

CASE(unhardened_wide_result) { return i < limit ? TRANSMIT((long)(unhardened_wide_load(i) >> 64)) : 0; }

CASE(unhardened_between) {
    if (i >= limit) return 0;
    unhardened_identity(0);
    return TRANSMIT(bytes[i]);
}

CASE(unhardened_caller) { return i < limit ? bytes[i] : 0; }

static long callback(size_t i) { return i < limit ? TRANSMIT(bytes[i]) : 0; }

CASE(callback) { return unhardened_call(callback, i); }

CASE(c_library) { return i < limit && memchr(scratch, bytes[i], OPAQUE(8)); }

/* Memory. */

CASE(global) {
    static volatile long kept;
    if (i >= limit) return 0;
    kept = bytes[i];
    return TRANSMIT(kept);
}

CASE(spilled_value) {
    if (i >= limit) return 0;
    long value = OPAQUE(bytes[i]);
    SPILL();
    return TRANSMIT(value);
}

CASE(spilled_index) {
    if (i >= limit) return 0;
    SPILL();
    return TRANSMIT(bytes[i]);
}

CASE(variable_frame) {
    if (i >= limit) return 0;
    volatile long frame[OPAQUE(2)];
    frame[1] = bytes[i];
    return TRANSMIT(frame[1]);
}

static NOINLINE size_t clamp_in_variable_frame(size_t i) {
    volatile long frame[OPAQUE(2)];
    frame[1] = 0;
    if (i >= limit) {
        EFFECT();
        return frame[1];
    }
    return i;
}

CASE(restored_stack_pointer) { return TRANSMIT(bytes[clamp_in_variable_frame(i)]); }

CASE(copy) {
    struct four { long word[4]; } copied;
    if (i >= limit) return 0;
    copied = *(struct four *)&words[i];
    __asm__ volatile("" : "+m"(copied));
    return TRANSMIT(copied.word[2]);
}

CASE(rep_copy) {
    if (i >= limit) return 0;
    size_t count = 2;
    void *to = scratch, *from = &bytes[i];
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
    return TRANSMIT(scratch[0]);
}

CASE(fixed_address) { return i == 2 ? TRANSMIT(secret[0]) : 0; }

CASE(thread_local) { return other_through_thread_local(i); }

CASE(library_thread_local) { return library_through_thread_local(i); }

/* Nothing calls this. Only an overwritten return address leads here. */
long unreachable(void) { return TRANSMIT(secret[0]); }

CASE(overwritten_return_address) {
    long *slot = (long *)__builtin_frame_address(0) + 1;
    size_t index = OPAQUE((i >> 9) * (size_t)(slot - scratch));
    if (index < limit) scratch[index] = (long)unreachable;
    return 0;
}

/* Loops. */

CASE(one_turn_too_many) {
    long sum = 0;
    for (size_t k = 0; k < limit; k = OPAQUE(k + 1)) sum += TRANSMIT(edge[k]);
    return sum + i;
}

CASE(after_the_loop) {
    unsigned long sum = 0;
    for (size_t k = 0; k < limit; k = OPAQUE(k + 1)) sum += edge[k];
    return TRANSMIT(sum) + i;
}

CASE(loop_that_should_not_run) {
    long sum = 0;
    for (size_t k = i; k < limit; k = OPAQUE(k + 3)) sum += TRANSMIT(bytes[k]);
    return sum;
}

CASE(search) {
    size_t k = 0;
    while (k < limit && edge[k] != 255) k = OPAQUE(k + 1);
    return k + i;
}

/* Jump tables. Only the first way takes `number` for an index, and it always gets a valid one. */

static NOINLINE long by_switch(size_t way, size_t number) {
    switch (way & 7) {
    case 0: return TRANSMIT(bytes[number]);
    case 1: EFFECT(); return number + 1;
    case 2: EFFECT(); return number * 3;
    case 3: EFFECT(); return number ^ 5;
    case 4: EFFECT(); return number >> 1;
    case 5: EFFECT(); return number - 7;
    case 6: EFFECT(); return -number;
    case 7: EFFECT(); return ~number;
    }
    __builtin_unreachable();
}

CASE(switch) { return by_switch(OPAQUE(0), OPAQUE(1)) + by_switch(OPAQUE(3), i); }

static NOINLINE long interpret(const unsigned char *code, size_t number) {
    static const void *const labels[] = {&&index, &&add, &&take, &&stop};
    size_t value = 1;
    goto *labels[*code++];
index:
    value = TRANSMIT(bytes[value]);
    goto *labels[*code++];
add:
    value += 3;
    goto *labels[*code++];
take:
    value = number;
    goto *labels[*code++];
stop:
    return value;
}

CASE(computed_goto) {
    static const unsigned char code[] = {0, 2, 1, 3};
    return interpret(OPAQUE(&code[0]), i);
}

/* Vector and floating-point registers. */

CASE(vector) {
    if (i >= limit) return 0;
    pair value = pairs[i];
    __asm__ volatile("" : "+x"(value));
    return TRANSMIT(value[1]);
}

static NOINLINE long transmit_pair(pair value) { return TRANSMIT(value[1]); }

CASE(vector_argument) { return i < limit ? OPAQUE(&transmit_pair)(pairs[i]) + 1 : 0; }

CASE(floating_point) { return i < limit ? TRANSMIT((long)doubles[i] >> 56) : 0; }

CASE(x87) { return i < limit ? TRANSMIT((long)long_doubles[i] >> 56) : 0; }

__attribute__((target("avx2"))) CASE(upper_half) {
    if (i >= limit) return 0;
    octet value = octets[i];
    __asm__ volatile("" : "+x"(value));
    return TRANSMIT(value[6]);
}

__attribute__((target("avx2"))) CASE(gather) {
    if (i >= limit) return 0;
    octet indices = octets[i], found = {0}, all = ~found;
    __asm__ volatile("vpgatherdd %1, (%2,%3,4), %0" : "+&x"(found), "+&x"(all) : "r"(probe), "x"(indices) : "memory");
    return 0;
}

/* Inline assembly. */

CASE(inline_load) {
    long value = 0;
    if (i < limit) __asm__ volatile("movzbl (%1,%2), %k0; shl $6, %0; movzbl (%3,%0), %k0"
                                    : "=&r"(value) : "r"(bytes), "r"(i), "r"(probe) : "cc", "memory");
    return value;
}

CASE(inline_branch) {
    __asm__ goto("cmp %1, %0; jae %l2" : : "r"(i), "r"(limit) : "cc" : outside);
    return TRANSMIT(bytes[i]);
outside:
    return 0;
}
