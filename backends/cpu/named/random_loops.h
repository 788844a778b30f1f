/* The inner loops of the random ops that each instruction set supplies. */
#ifndef TENON_CPU_NAMED_RANDOM_LOOPS_H
#define TENON_CPU_NAMED_RANDOM_LOOPS_H

#include <stdint.h>

/* Both loops fill a whole batch, which any instruction set's vectors divide. */
#define CPU_RANDOM_BATCH 384

/* Philox4x32-10's 128 bits for each of a run of elements. */
typedef struct cpu_random_words {
    _Alignas(64) uint64_t low[CPU_RANDOM_BATCH];
    uint64_t high[CPU_RANDOM_BATCH];
} cpu_random_words;

typedef struct cpu_random_loops {
    void (*philox)(cpu_random_words *words, uint64_t seed, uint64_t draw, int64_t first);
    /* One round of `permutation`'s shuffle on places below `count`, as is the pivot. */
    void (*swap_or_not)(int32_t places[CPU_RANDOM_BATCH], int32_t count, int32_t pivot,
                        uint64_t coin_key);
} cpu_random_loops;

#endif
