/* All that differs between instruction sets: vector types, and what C cannot say about them. */
#ifndef TENON_CPU_VECTOR_H
#define TENON_CPU_VECTOR_H

#include "../isa.h"

#include <string.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#else
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16
#endif

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

#define LANES(T) ((int64_t)(VECTOR_BYTES / sizeof(T)))
#define FLOAT_LANES LANES(float)

typedef float float_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef double double_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t mask_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t bits_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t int64_t_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t uint64_t_vector __attribute__((vector_size(VECTOR_BYTES)));

/* For functions whose sizes and counts are constants at each call. */
#define SPECIALISED static inline __attribute__((always_inline))
#define PRAGMA(text) _Pragma(#text)
#define UNROLLED_BY(count) PRAGMA(GCC unroll count)
#define UNROLLED UNROLLED_BY(16)

/* Before a loop in which no iteration reads what another wrote. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

static inline float_vector load_floats(const float *from)
{
    float_vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline void store_floats(float *to, float_vector value)
{
    memcpy(to, &value, sizeof value);
}

static inline float_vector broadcast_float(float value)
{
    return value - (float_vector){0}; /* x - 0 is x, even for -0, so no arithmetic is left */
}

/* a * b + c, fused where the instruction set can. */
static inline float_vector multiply_add(float_vector a, float_vector b, float_vector c)
{
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_ps(a, b, c);
#else
    return a * b + c;
#endif
}

/* The whole products of the low 32 bits of each lane. */
static inline uint64_t_vector multiply_low_halves(uint64_t_vector a, uint64_t_vector b)
{
#if defined(__AVX512F__)
    return (uint64_t_vector)_mm512_mul_epu32((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (uint64_t_vector)_mm256_mul_epu32((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
    return (uint64_t_vector)_mm_mul_epu32((__m128i)a, (__m128i)b);
#else
    return (a & UINT32_MAX) * (b & UINT32_MAX);
#endif
}

/* IEEE's minimum. The two choices differ only for two zeros, or for a NaN, which one of them is. */
#if defined(__AVX512F__)
#define MINIMUM_OF(suffix, a, b) \
    _mm512_or_##suffix(_mm512_min_##suffix(a, b), _mm512_min_##suffix(b, a))
#elif defined(__AVX2__)
#define MINIMUM_OF(suffix, a, b) \
    _mm256_or_##suffix(_mm256_min_##suffix(a, b), _mm256_min_##suffix(b, a))
#else
#define MINIMUM_OF(suffix, a, b) \
    (__typeof__(a))((~((b) < (a)) & (__typeof__((a) < (b)))(a)) | \
                    (~((a) < (b)) & (__typeof__((a) < (b)))(b)))
#endif

static inline float_vector minimum_of_float(float_vector a, float_vector b)
{
    return MINIMUM_OF(ps, a, b);
}

static inline double_vector minimum_of_double(double_vector a, double_vector b)
{
    return MINIMUM_OF(pd, a, b);
}

/* a > b ? a : b */
static inline float_vector greater_or_second(float_vector a, float_vector b)
{
#if defined(__AVX512F__)
    return _mm512_max_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_max_ps(a, b);
#elif defined(__SSE2__)
    return _mm_max_ps(a, b);
#else
    return (float_vector)(((a > b) & (__typeof__(a > b))a) | (~(a > b) & (__typeof__(a > b))b));
#endif
}

/* a < b ? a : b */
static inline float_vector lesser_or_second(float_vector a, float_vector b)
{
#if defined(__AVX512F__)
    return _mm512_min_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_min_ps(a, b);
#else
    return -greater_or_second(-a, -b);
#endif
}

static inline bits_vector greater_bits(bits_vector a, bits_vector b)
{
#if defined(__AVX512F__)
    return (bits_vector)_mm512_max_epu32((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (bits_vector)_mm256_max_epu32((__m256i)a, (__m256i)b);
#else
    return b ^ ((a ^ b) & (bits_vector)(a > b));
#endif
}

static inline float_vector only_where(mask_vector mask, float_vector value)
{
    return (float_vector)(mask & (mask_vector)value);
}

/* Each lane of the mask is all ones or all zeros. */
static inline float_vector choice_of(mask_vector mask, float_vector value, float_vector otherwise)
{
#if defined(__AVX2__) && !defined(__AVX512F__)
    return _mm256_blendv_ps(otherwise, value, (float_vector)mask);
#else
    return (float_vector)((mask & (mask_vector)value) | (~mask & (mask_vector)otherwise));
#endif
}

static inline float_vector square_root_of(float_vector value)
{
#if defined(__AVX512F__)
    return _mm512_sqrt_ps(value);
#elif defined(__AVX2__)
    return _mm256_sqrt_ps(value);
#else
    for (int lane = 0; lane < FLOAT_LANES; lane++)
        value[lane] = __builtin_sqrtf(value[lane]);
    return value;
#endif
}

static inline float_vector magnitude_of(float_vector value)
{
    return (float_vector)((bits_vector)value & INT32_MAX);
}

static inline bool all_lanes(mask_vector mask)
{
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)mask) == 0xffff;
#elif defined(__AVX2__)
    return _mm256_movemask_ps((float_vector)mask) == 0xff;
#else
    return mask[0] & mask[1] & mask[2] & mask[3];
#endif
}

/* Bit i is set if lane i is. */
static inline uint32_t bits_of_lanes(mask_vector mask)
{
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)mask);
#elif defined(__AVX2__)
    return (uint32_t)_mm256_movemask_ps((float_vector)mask);
#elif defined(__SSE2__)
    return (uint32_t)_mm_movemask_ps((float_vector)mask);
#else
    return (uint32_t)((mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8));
#endif
}

/* Keeps the compiler from loading a value again for each of its uses. */
static inline float_vector in_register(float_vector value)
{
#if defined(__AVX2__) && !defined(CPU_STAND_INS)
    __asm__("" : "+v"(value));
#endif
    return value;
}

/* Keeps loads in the order of memory. Against it, a processor may not see a stream to read ahead.
 */
static inline float_vector in_order(float_vector value)
{
#if defined(__AVX2__) && !defined(CPU_STAND_INS)
    __asm__ volatile("" : "+v"(value));
#endif
    return value;
}

/* Lane i of the result is lane sources[i] of `a` followed by `b`. */
SPECIALISED float_vector shuffle_two(float_vector a, float_vector b, mask_vector sources)
{
#ifdef __clang__
    float_vector result = a;
    UNROLLED
    for (int lane = 0; lane < FLOAT_LANES; lane++)
        result[lane] =
            sources[lane] < FLOAT_LANES ? a[sources[lane]] : b[sources[lane] - FLOAT_LANES];
    return result;
#else
    return __builtin_shuffle(a, b, sources);
#endif
}

/* 0, 1, 2 and so on. */
SPECIALISED mask_vector lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    mask_vector lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

#if defined(__AVX2__) && !defined(__AVX512F__)
static inline __m256i first_lanes(int64_t count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
#endif

/* `rest`, with its first `count` 4-byte words, at most a vector's, loaded. It touches no others. */
static inline float_vector load_some_words(float_vector rest, const void *from, int64_t count)
{
#if defined(__AVX512F__)
    return _mm512_mask_loadu_ps(rest, (__mmask16)((1U << count) - 1), from);
#elif defined(__AVX2__)
    return _mm256_blendv_ps(rest, _mm256_maskload_ps(from, first_lanes(count)),
                            (float_vector)first_lanes(count));
#else
    memcpy(&rest, from, (size_t)count * 4);
    return rest;
#endif
}

static inline void store_some_words(void *to, float_vector value, int64_t count)
{
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
#elif defined(__AVX2__)
    _mm256_maskstore_ps(to, first_lanes(count), value);
#else
    memcpy(to, &value, (size_t)count * 4);
#endif
}

/* These two move a vector, or `count` floats if that is less. The other lanes load as 0. */
static inline float_vector load_up_to(const float *from, int64_t count)
{
    return count >= FLOAT_LANES ? load_floats(from)
                                : load_some_words((float_vector){0}, from, count);
}

static inline void store_up_to(float *to, float_vector value, int64_t count)
{
    if (count >= FLOAT_LANES)
        store_floats(to, value);
    else
        store_some_words(to, value, count);
}

/* Into the first half of the lanes. The others hold anything. */
static inline float_vector load_half_vector(const float *from)
{
#if defined(__AVX512F__)
    return _mm512_castps256_ps512(_mm256_loadu_ps(from));
#elif defined(__AVX2__)
    return _mm256_castps128_ps256(_mm_loadu_ps(from));
#else
    return (float_vector){from[0], from[1]};
#endif
}

/* Swaps each part of `bytes`, a power of two from 4, with its neighbour. */
SPECIALISED float_vector swap_parts(float_vector value, int bytes)
{
    return shuffle_two(value, value, lane_numbers() ^ bytes / 4);
}

static inline float sum_of_lanes(float_vector vector)
{
    UNROLLED
    for (int bytes = VECTOR_BYTES / 2; bytes >= 4; bytes /= 2)
        vector += swap_parts(vector, bytes);
    return vector[0];
}

/* Copies one vector past the caches. `to` is aligned to it. */
static inline void stream_vector(char *to, const char *from)
{
    float_vector value;
    memcpy(&value, from, sizeof value);
#if defined(__AVX512F__)
    _mm512_stream_ps((float *)to, value);
#elif defined(__AVX2__)
    _mm256_stream_ps((float *)to, value);
#elif defined(__SSE2__)
    _mm_stream_ps((float *)to, value);
#else
    memcpy(to, &value, sizeof value);
#endif
}

static inline void fence_streams(void)
{
#ifdef __SSE2__
    _mm_sfence();
#endif
}

/* Transposes work on pairs of 16-byte halves, and interleave within each half. */
#ifdef __AVX2__
#define HAS_PAIRS 1
typedef __m256i pair_vector;

static inline pair_vector load_pair(const char *low, const char *high)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128((const __m128i *)low)),
                                   _mm_loadu_si128((const __m128i *)high), 1);
}

#define INTERLEAVE(side, a, b, size) \
    ((size) == 1   ? _mm256_unpack##side##_epi8(a, b) \
     : (size) == 2 ? _mm256_unpack##side##_epi16(a, b) \
     : (size) == 4 ? _mm256_unpack##side##_epi32(a, b) \
                   : _mm256_unpack##side##_epi64(a, b))
#else
#define HAS_PAIRS 0
#endif

/* Eight at a time between float16 and float32. */
#ifdef __F16C__
#define HAS_FLOAT16 1

static inline void widen_eight_float16(float *to, const uint16_t *from)
{
    _mm256_storeu_ps(to, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from)));
}

static inline void narrow_eight_float16(uint16_t *to, const float *from)
{
    _mm_storeu_si128((__m128i *)to,
                     _mm256_cvtps_ph(_mm256_loadu_ps(from), _MM_FROUND_TO_NEAREST_INT));
}
#else
#define HAS_FLOAT16 0
#endif

#endif
