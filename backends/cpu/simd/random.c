/* Random bits. These are the steps of the lowerings in core/ops/random.c, kept in registers. */
#include "loops.h"

enum { ROUNDS = 10, STRANDS = 3 };
#define WORD_LANES LANES(uint64_t)
_Static_assert(CPU_RANDOM_BATCH % (STRANDS * WORD_LANES) == 0, "a batch has no tail");

static inline uint64_t_vector each_lane(uint64_t value)
{
    return value + (uint64_t_vector){0};
}

/* A 32-bit word has a lane of 64 bits, whose upper half nothing reads. */
SPECIALISED void philox_round(uint64_t_vector state[4], const uint64_t_vector key[2])
{
    const uint64_t_vector first = multiply_low_halves(state[0], each_lane(0xd2511f53));
    const uint64_t_vector second = multiply_low_halves(state[2], each_lane(0xcd9e8d57));
    state[0] = second >> 32 ^ state[1] ^ key[0];
    state[1] = second;
    state[2] = first >> 32 ^ state[3] ^ key[1];
    state[3] = first;
}

static inline void store_words(uint64_t *to, uint64_t_vector low, uint64_t_vector high)
{
    const uint64_t_vector whole = (low & UINT32_MAX) | high << 32;
    memcpy(to, &whole, sizeof whole);
}

static void philox(cpu_random_words *words, uint64_t seed, uint64_t draw, int64_t first)
{
    uint64_t_vector keys[ROUNDS][2], next = {0};
    for (uint64_t round = 0; round < ROUNDS; round++) {
        keys[round][0] = each_lane(seed + round * 0x9e3779b9);
        keys[round][1] = each_lane((seed >> 32) + round * 0xbb67ae85);
    }
    for (int lane = 0; lane < WORD_LANES; lane++)
        next[lane] = (uint64_t)(first + lane);
    for (int64_t at = 0; at < CPU_RANDOM_BATCH; at += STRANDS * WORD_LANES) {
        uint64_t_vector states[STRANDS][4];
        UNROLLED
        for (int i = 0; i < STRANDS; i++, next += WORD_LANES) {
            states[i][0] = next, states[i][1] = next >> 32;
            states[i][2] = each_lane(draw), states[i][3] = each_lane(draw >> 32);
        }
        for (int round = 0; round < ROUNDS; round++) {
            UNROLLED
            for (int i = 0; i < STRANDS; i++)
                philox_round(states[i], keys[round]);
        }
        UNROLLED
        for (int i = 0; i < STRANDS; i++) {
            store_words(words->low + at + i * WORD_LANES, states[i][0], states[i][1]);
            store_words(words->high + at + i * WORD_LANES, states[i][2], states[i][3]);
        }
    }
}

static void swap_or_not(int32_t places[CPU_RANDOM_BATCH], int32_t count, int32_t pivot,
                        uint64_t coin_key)
{
    for (int i = 0; i < CPU_RANDOM_BATCH; i++) {
        const int32_t place = places[i], partner = pivot - place + (place > pivot ? count : 0);
        uint32_t coin = (uint32_t)(place > partner ? place : partner) + (uint32_t)coin_key;
        coin *= 0x9e3779b1;
        coin = ((coin ^ coin >> 15) + (uint32_t)(coin_key >> 32)) * 0x85ebca6b;
        coin = (coin ^ coin >> 15) * 0xc2b2ae35;
        places[i] = (int32_t)coin < 0 ? partner : place;
    }
}

const cpu_random_loops FOR_ISA(random) = {philox, swap_or_not};
