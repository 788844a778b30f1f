/* The loops that convert between dtypes. */
#include "loops.h"

static inline uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint16_t narrow_bfloat16(float value)
{
    uint32_t bits = bits_of_float(value);
    uint32_t rounded = bits + 0x7FFF + (bits >> 16 & 1);
    return (uint16_t)((isnan(value) ? bits | 0x400000 : rounded) >> 16);
}

UNARY(cast_FLOAT32_BFLOAT16, float, uint16_t, float_of_bits((uint32_t)a << 16))
UNARY(cast_BFLOAT16_FLOAT32, uint16_t, float, narrow_bfloat16(a))

#if HAS_FLOAT16
#define EIGHT_AT_A_TIME(name, to_type, from_type, convert) \
    LOOP(name) \
    { \
        to_type *to = result; \
        const from_type *from = first; \
        for (; count >= 8; count -= 8, to += 8, from += 8) \
            convert(to, from); \
        if (count > 0) { \
            from_type padded[8] = {0}; \
            to_type converted[8]; \
            memcpy(padded, from, (size_t)count * sizeof *from); \
            convert(converted, padded); \
            memcpy(to, converted, (size_t)count * sizeof *to); \
        } \
    }

EIGHT_AT_A_TIME(cast_FLOAT32_FLOAT16, float, uint16_t, widen_eight_float16)
EIGHT_AT_A_TIME(cast_FLOAT16_FLOAT32, uint16_t, float, narrow_eight_float16)
#else
/* Between the two exponent biases, at float32's exponent field. */
#define BIAS_GAP ((127U - 15U) << 23)

static inline float widen_float16(uint32_t half)
{
    uint32_t magnitude = half & 0x7FFF;
    uint32_t subnormal = bits_of_float((float)(int32_t)magnitude * 0x1p-24F);
    uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00 ? 2 * BIAS_GAP : BIAS_GAP);
    return float_of_bits((half & 0x8000) << 16 | (magnitude < 0x400 ? subnormal : normal));
}

static inline uint16_t narrow_float16(float value)
{
    float size = fabsf(value);
    uint32_t bits = bits_of_float(size);
    /* Floats just above 0.5 are 2^-24 apart, as float16's subnormals are, so this sum rounds. */
    uint32_t subnormal = bits_of_float(size + 0.5F) - bits_of_float(0.5F);
    uint32_t normal = (bits - BIAS_GAP + 0xFFF + (bits >> 13 & 1)) >> 13;
    uint32_t beyond = isnan(value) ? 0x7E00 : 0x7C00;
    uint32_t magnitude = size < 0x1p-14F ? subnormal : size < 0x1p16F ? normal : beyond;
    return (uint16_t)((bits_of_float(value) >> 16 & 0x8000) | magnitude);
}

UNARY(cast_FLOAT32_FLOAT16, float, uint16_t, widen_float16(a))
UNARY(cast_FLOAT16_FLOAT32, uint16_t, float, narrow_float16(a))
#endif

/* x86 has no such vector instruction before AVX-512. Each half of the integer becomes the fraction
 * of a float64 that is large enough to hold it, and only the last addition rounds. */
static inline double double_of_int64(int64_t value)
{
#if defined(__AVX2__) && !defined(__AVX512DQ__)
    const tn_number high = {.uint64 = (uint64_t)value >> 32 ^ 0x4530000080000000},
                    low = {.uint64 = ((uint64_t)value & UINT32_MAX) | 0x4330000000000000};
    return high.float64 - (0x1p84 + 0x1p63 + 0x1p52) + low.float64;
#else
    return (double)value;
#endif
}

/* The lists below are of X(TO, FROM, to type, from type, expression). */
/* clang-format off */
#define FROM_NUMBER(X, D, T) \
    X(BOOL, D, uint8_t, T, a != 0) \
    X(FLOAT32, D, float, T, a) \
    X(FLOAT64, D, double, T, TN_##D == TN_INT64 ? double_of_int64((int64_t)a) : (double)a)

/* A cast to a signed integer has the bits of that to the unsigned one. */
#define FROM_INTEGER(X, D, T) \
    FROM_NUMBER(X, D, T) \
    X(UINT8, D, uint8_t, T, a) \
    X(UINT16, D, uint16_t, T, a) \
    X(UINT32, D, uint32_t, T, a) \
    X(UINT64, D, uint64_t, T, a)

/* As a real, `low` is exact, and `high` is exact or rounds up to the first value out of range. */
#define SATURATING(X, TO, to_type, low, high, D, T) \
    X(TO, D, to_type, T, a >= (T)(high) ? (high) : a <= (T)(low) ? (low) : (to_type)(isnan(a) ? 0 : a))

#define FROM_REAL(X, D, T) \
    FROM_NUMBER(X, D, T) \
    SATURATING(X, INT8, int8_t, INT8_MIN, INT8_MAX, D, T) \
    SATURATING(X, INT16, int16_t, INT16_MIN, INT16_MAX, D, T) \
    SATURATING(X, INT32, int32_t, INT32_MIN, INT32_MAX, D, T) \
    SATURATING(X, INT64, int64_t, INT64_MIN, INT64_MAX, D, T) \
    SATURATING(X, UINT8, uint8_t, 0, UINT8_MAX, D, T) \
    SATURATING(X, UINT16, uint16_t, 0, UINT16_MAX, D, T) \
    SATURATING(X, UINT32, uint32_t, 0U, UINT32_MAX, D, T) \
    SATURATING(X, UINT64, uint64_t, 0U, UINT64_MAX, D, T)

#define ALL_CASTS(X) \
    FROM_INTEGER(X, INT8, int8_t) \
    FROM_INTEGER(X, INT16, int16_t) \
    FROM_INTEGER(X, INT32, int32_t) \
    FROM_INTEGER(X, INT64, int64_t) \
    FROM_INTEGER(X, UINT8, uint8_t) \
    FROM_INTEGER(X, UINT16, uint16_t) \
    FROM_INTEGER(X, UINT32, uint32_t) \
    FROM_INTEGER(X, UINT64, uint64_t) \
    FROM_REAL(X, FLOAT32, float) \
    FROM_REAL(X, FLOAT64, double)

#define DEFINE(TO, FROM, ...) UNARY(cast_##TO##_##FROM, __VA_ARGS__)
ALL_CASTS(DEFINE)

#define ENTRY(TO, FROM, ...) [TN_##TO][TN_##FROM] = cast_##TO##_##FROM,
static const cpu_loop casts[TN_DTYPE_END][TN_DTYPE_END] = {
    ALL_CASTS(ENTRY)
    ENTRY(FLOAT32, FLOAT16, )
    ENTRY(FLOAT16, FLOAT32, )
    ENTRY(FLOAT32, BFLOAT16, )
    ENTRY(BFLOAT16, FLOAT32, )
};
/* clang-format on */

cpu_loop FOR_ISA(find_cast)(tn_dtype to, tn_dtype from)
{
    if (from == TN_BOOL)
        from = TN_UINT8;
    return casts[to][from] ? casts[to][from] : casts[without_sign(to)][from];
}
