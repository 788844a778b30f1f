/* Prints what the pool's threads can do at best: GFLOP/s of float32 multiply-adds in registers, and
 * GB/s of copying (read plus written) and of reading. Each is the best of several short trials. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>
#include <time.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { TRIALS = 25, STEPS = 2000000, CHAINS = 12, STREAMS = 8, LINE = 64 };
static const size_t total_bytes = (size_t)512 << 20; /* well past any cache */

typedef struct trial {
    char *from, *to;
    size_t bytes; /* of each thread */
} trial;

typedef void (*task)(void *context, int64_t thread);

/* The chains are independent, and enough to hide the latency of two units. */
#define DEFINE_COMPUTATION(name, attributes, vector_bytes, multiply_add) \
    typedef float name##_vector __attribute__((vector_size(vector_bytes))); \
    attributes static void compute_##name(void *context, int64_t thread) \
    { \
        volatile float seed = 0.5F; \
        name##_vector half = (name##_vector){0} + seed, chains[CHAINS]; \
        for (int i = 0; i < CHAINS; i++) \
            chains[i] = half + (float)i; \
        for (int step = 0; step < STEPS; step++) \
            _Pragma("GCC unroll 16") for (int i = 0; i < CHAINS; i++) chains[i] = \
                multiply_add(chains[i], half, half); \
        const trial *t = context; \
        memcpy(t->to + (size_t)thread * t->bytes, chains, sizeof chains); \
    }

#define UNFUSED(a, b, c) ((a) * (b) + (c))
DEFINE_COMPUTATION(baseline, , 16, UNFUSED)
#ifdef __x86_64__
DEFINE_COMPUTATION(avx2, __attribute__((target("avx2,fma"))), 32, _mm256_fmadd_ps)
DEFINE_COMPUTATION(avx512, __attribute__((target("avx512f"))), 64, _mm512_fmadd_ps)
#endif

static task widest_computation(int *lanes)
{
#ifdef __x86_64__
    *lanes = 16;
    if (__builtin_cpu_supports("avx512f"))
        return compute_avx512;
    *lanes = 8;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return compute_avx2;
#endif
    *lanes = 4;
    return compute_baseline;
}

static void copy_part(void *context, int64_t thread)
{
    const trial *t = context;
    size_t start = (size_t)thread * t->bytes;
    memcpy(t->to + start, t->from + start, t->bytes);
}

/* One byte brings in its whole cache line. Several streams keep more of them on the way. */
static void read_part(void *context, int64_t thread)
{
    const trial *t = context;
    size_t start = (size_t)thread * t->bytes, stream = t->bytes / STREAMS - LINE;
    const volatile char *from = t->from + start;
    for (size_t at = 0; at < stream; at += LINE)
        for (size_t i = 0; i < STREAMS; i++)
            (void)from[i * stream + at];
}

static double least_seconds(task work, trial *t)
{
    double least = INFINITY;
    for (int i = 0; i < TRIALS; i++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        tn_parallel_for(tn_thread_count(), work, t);
        clock_gettime(CLOCK_MONOTONIC, &end);
        least = fmin(least, (double)(end.tv_sec - start.tv_sec) +
                                1e-9 * (double)(end.tv_nsec - start.tv_nsec));
    }
    return least;
}

int main(void)
{
    int threads = tn_thread_count(), lanes = 0;
    char *memory = malloc(2 * total_bytes);
    if (!memory) {
        fprintf(stderr, "tenon_ceilings: no memory for two buffers of %zu bytes\n", total_bytes);
        return 2;
    }
    memset(memory, 1, 2 * total_bytes);
    trial t = {memory, memory + total_bytes, total_bytes / (size_t)threads};
    double step_seconds = least_seconds(widest_computation(&lanes), &t) / STEPS;
    double copying = least_seconds(copy_part, &t), reading = least_seconds(read_part, &t);
    printf("%.1f %.1f %.1f\n", 2e-9 * CHAINS * lanes * threads / step_seconds,
           2e-9 * (double)total_bytes / copying, 1e-9 * (double)total_bytes / reading);
    free(memory);
    return 0;
}
