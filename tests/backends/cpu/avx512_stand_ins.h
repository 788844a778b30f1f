/* The AVX-512 intrinsics of simd/, made of AVX2's. scripts/check-avx512 reads it first. */
#include <immintrin.h>
#include <math.h>
#include <sleef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define __AVX512F__ 1
#define __AVX512DQ__ 1
#define CPU_STAND_INS 1 /* no register holds such a vector */

/* Calls an AVX2 function on the low halves of one to three arguments, and on the high ones. */
#define HALF(type, i, value) \
    (((union { \
         __typeof__(value) whole; \
         type halves[2]; \
     }){value}) \
         .halves[i])
#define HALVES_1(type, i, a) HALF(type, i, a)
#define HALVES_2(type, i, a, b) HALF(type, i, a), HALF(type, i, b)
#define HALVES_3(type, i, a, b, c) HALVES_2(type, i, a, b), HALF(type, i, c)
#define JOINED(suffix, low, high) \
    (((union { \
         __m256##suffix halves[2]; \
         __m512##suffix whole; \
     }){{low, high}}) \
         .whole)
#define BY_HALVES(suffix, count, function, ...) \
    JOINED(suffix, function(HALVES_##count(__m256##suffix, 0, __VA_ARGS__)), \
           function(HALVES_##count(__m256##suffix, 1, __VA_ARGS__)))

#define _mm512_fmadd_ps(...) BY_HALVES(, 3, _mm256_fmadd_ps, __VA_ARGS__)
#define _mm512_max_ps(...) BY_HALVES(, 2, _mm256_max_ps, __VA_ARGS__)
#define _mm512_min_ps(...) BY_HALVES(, 2, _mm256_min_ps, __VA_ARGS__)
#define _mm512_min_pd(...) BY_HALVES(d, 2, _mm256_min_pd, __VA_ARGS__)
#define _mm512_or_ps(...) BY_HALVES(, 2, _mm256_or_ps, __VA_ARGS__)
#define _mm512_or_pd(...) BY_HALVES(d, 2, _mm256_or_pd, __VA_ARGS__)
#define _mm512_sqrt_ps(...) BY_HALVES(, 1, _mm256_sqrt_ps, __VA_ARGS__)
#define _mm512_max_epu32(...) BY_HALVES(i, 2, _mm256_max_epu32, __VA_ARGS__)
#define _mm512_mul_epu32(...) BY_HALVES(i, 2, _mm256_mul_epu32, __VA_ARGS__)
#define SIGNS(i, a) _mm256_movemask_ps(HALF(__m256, i, a))
#define _mm512_movepi32_mask(a) ((__mmask16)(SIGNS(0, a) | SIGNS(1, a) << 8))
/* The upper half is undefined, so it gets what would do the most harm. */
#define _mm512_castps256_ps512(a) JOINED(, a, _mm256_set1_ps(NAN))
#define _mm512_stream_ps(to, a) ((uintptr_t)(to) % 64 ? abort() : (void)memcpy(to, &(a), 64))
#define _mm512_mask_storeu_ps(to, mask, a) copy_lanes(to, &(a), mask)
#define _mm512_mask_loadu_ps(rest, mask, from) (copy_lanes(&(rest), from, mask), rest)

static inline void copy_lanes(void *to, const void *from, __mmask16 mask)
{
    for (int lane = 0; lane < 16; lane++)
        if (mask >> lane & 1)
            memcpy((char *)to + 4 * lane, (const char *)from + 4 * lane, 4);
}
