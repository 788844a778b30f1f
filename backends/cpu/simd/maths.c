/* The loops of the transcendental opcodes, over SLEEF and glibc's libmvec. */
#include "error_function.h"
#include "loops.h"

#include <sleef.h>

/* SLEEF's plain functions pick one method for a whole vector by looking at all its lanes. Its
 * "finz" and "cinz" ones give each lane a result that depends on that lane alone. */
#if defined(__AVX512F__)
#define SLEEF_float(name, ulps) Sleef_finz_##name##f16_##ulps##avx512f
#define SLEEF_double(name, ulps) Sleef_finz_##name##d8_##ulps##avx512f
#define LIBMVEC_float(name) "_ZGVeN16v_" #name "f"
#define LIBMVEC_double(name) "_ZGVeN8v_" #name
#elif defined(__AVX2__)
#define SLEEF_float(name, ulps) Sleef_finz_##name##f8_##ulps##avx2
#define SLEEF_double(name, ulps) Sleef_finz_##name##d4_##ulps##avx2
#define LIBMVEC_float(name) "_ZGVdN8v_" #name "f"
#define LIBMVEC_double(name) "_ZGVdN4v_" #name
#elif defined(__SSE2__)
#define SLEEF_float(name, ulps) Sleef_cinz_##name##f4_##ulps##sse2
#define SLEEF_double(name, ulps) Sleef_cinz_##name##d2_##ulps##sse2
#elif defined(__aarch64__)
#define SLEEF_float(name, ulps) Sleef_finz_##name##f4_##ulps##advsimd
#define SLEEF_double(name, ulps) Sleef_finz_##name##d2_##ulps##advsimd
#endif

#define LIBM_float(name) name##f
#define LIBM_double(name) name

/* The arguments of a function that takes 1 or 2. */
#define ARGUMENTS_1(a, b) a
#define ARGUMENTS_2(a, b) a, b
#define CALL(function, ...) function(__VA_ARGS__)

#ifdef SLEEF_float
#define SLEEF(loop, T, name, arguments, ulps) \
    VECTOR_LOOP(loop, T, arguments, CALL(SLEEF_##T(name, ulps), ARGUMENTS_##arguments(a, b)))

/* Some of SLEEF's functions overflow too soon, so libm has the last word on what is not finite. */
#define SLEEF_CHECKED(loop, T, name, arguments, ulps) \
    static inline T##_vector loop##_checked(T##_vector a, T##_vector b __attribute__((unused))) \
    { \
        T##_vector value = CALL(SLEEF_##T(name, ulps), ARGUMENTS_##arguments(a, b)); \
        if (all_lanes((mask_vector)(value * 0 == 0))) \
            return value; \
        for (int lane = 0; lane < LANES(T); lane++) \
            if (!isfinite(value[lane])) \
                value[lane] = CALL(LIBM_##T(name), ARGUMENTS_##arguments(a[lane], b[lane])); \
        return value; \
    } \
    VECTOR_LOOP(loop, T, arguments, loop##_checked(a, b))
#else
#define SCALAR_LOOP_1 UNARY
#define SCALAR_LOOP_2 BINARY
#define SLEEF(loop, T, name, arguments, ulps) \
    SCALAR_LOOP_##arguments(loop, T, T, CALL(LIBM_##T(name), ARGUMENTS_##arguments(a, b)))
#define SLEEF_CHECKED SLEEF
#endif

#if CPU_HAS_LIBMVEC && defined(LIBMVEC_float)
#define LIBMVEC(loop, T, name, arguments, ulps) \
    T##_vector libmvec_##loop(T##_vector) __asm__(LIBMVEC_##T(name)); \
    VECTOR_LOOP(loop, T, 1, libmvec_##loop(a))
#else
#define LIBMVEC SLEEF_CHECKED
#endif

#if INLINES_EXPONENTIALS
#define INLINED(loop, T, name, arguments, ulps) \
    VECTOR_LOOP(loop##_rest, T, 1, (name##_of_each(&a, 1), a)) \
    LOOP(loop) \
    { \
        int64_t at = 0; \
        for (; at + TOGETHER * FLOAT_LANES <= count; at += TOGETHER * FLOAT_LANES) { \
            float_vector values[TOGETHER]; \
            UNROLLED \
            for (int i = 0; i < TOGETHER; i++) \
                values[i] = load_floats((const float *)first + at + i * FLOAT_LANES); \
            name##_of_each(values, TOGETHER); \
            UNROLLED \
            for (int i = 0; i < TOGETHER; i++) \
                store_floats((float *)result + at + i * FLOAT_LANES, values[i]); \
        } \
        loop##_rest((float *)result + at, (const float *)first + at, NULL, NULL, count - at); \
    }
#else
#define INLINED SLEEF_CHECKED
#endif

/* While the quotient is a small whole number, one fused step gives the exact remainder, or that
 * less the divisor if the quotient was rounded up. libm has the other cases, which are marked by
 * NaN. */
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define REMAINDER(loop, T, F, limit) \
    LOOP(loop) \
    { \
        enum { RUN = 256 }; \
        T rests[RUN]; \
        for (int64_t at = 0; at < count; at += RUN) { \
            const T *firsts = (const T *)first + at, *seconds = (const T *)second + at; \
            const int64_t run = cpu_least(RUN, count - at); \
            int marked = 0; \
            for (int64_t i = 0; i < run; i++) { \
                const T a = fabs##F(firsts[i]), b = fabs##F(seconds[i]), times = trunc##F(a / b); \
                const T rest = fma##F(times < (limit) ? -times : (T)NAN, b, a); \
                rests[i] = copysign##F(rest < 0 ? rest + b : rest, firsts[i]); \
                marked |= isnan(rest); \
            } \
            for (int64_t i = 0; marked && i < run; i++) \
                if (isnan(rests[i])) \
                    rests[i] = fmod##F(firsts[i], seconds[i]); \
            memcpy((T *)result + at, rests, (size_t)run * sizeof(T)); \
        } \
    }
#else
#define REMAINDER(loop, T, F, limit) BINARY(loop, T, T, fmod##F(a, b))
#endif
REMAINDER(float_fmod, float, f, 0x1p23F)
REMAINDER(double_fmod, double, , 0x1p52)

/* X(OPCODE, name, arguments, SLEEF's bound in tenths of a ULP, source for float32, for float64)
 * libmvec is used where it is the faster, and has no slow path for common input. */
/* clang-format off */
#define FUNCTIONS(X) \
    X(POW, pow, 2, u10, SLEEF_CHECKED, SLEEF_CHECKED) \
    X(ATAN2, atan2, 2, u10, SLEEF, SLEEF) \
    X(EXP, exp, 1, u10, INLINED, SLEEF_CHECKED) \
    X(EXP2, exp2, 1, u10, SLEEF, SLEEF) \
    X(LOG, log, 1, u35, SLEEF, SLEEF) \
    X(LOG2, log2, 1, u35, SLEEF, SLEEF) \
    X(LOG10, log10, 1, u10, SLEEF, SLEEF) \
    X(SIN, sin, 1, u35, SLEEF, SLEEF) \
    X(COS, cos, 1, u35, SLEEF, SLEEF) \
    X(TAN, tan, 1, u35, SLEEF, SLEEF) \
    X(ASIN, asin, 1, u35, SLEEF, SLEEF) \
    X(ACOS, acos, 1, u35, SLEEF, SLEEF) \
    X(ATAN, atan, 1, u35, SLEEF, SLEEF) \
    X(EXPM1, expm1, 1, u10, LIBMVEC, LIBMVEC) \
    X(LOG1P, log1p, 1, u10, LIBMVEC, LIBMVEC) \
    X(SINH, sinh, 1, u10, LIBMVEC, LIBMVEC) \
    X(COSH, cosh, 1, u10, LIBMVEC, LIBMVEC) \
    X(TANH, tanh, 1, u10, INLINED, LIBMVEC) \
    X(ERF, erf, 1, u10, INLINED, LIBMVEC)

#define DEFINE(OPCODE, name, arguments, ulps, float_source, double_source) \
    float_source(float_##name, float, name, arguments, ulps) \
    double_source(double_##name, double, name, arguments, ulps)
FUNCTIONS(DEFINE)

#define ENTRY(OPCODE, name, ...) \
    [TN_OPCODE_##OPCODE] = {[TN_FLOAT32] = float_##name, [TN_FLOAT64] = double_##name},
static const cpu_loop loops[TN_OPCODE_END][TN_DTYPE_END] = {FUNCTIONS(ENTRY) ENTRY(FMOD, fmod, )};
/* clang-format on */

cpu_loop FOR_ISA(find_maths)(tn_opcode opcode, tn_dtype dtype)
{
    return loops[opcode][dtype];
}
