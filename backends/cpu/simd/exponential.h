/* float32 exp and tanh, to be inlined. A library's vector functions cost a call and their special
 * cases for each vector, which is most of the time of a softmax or a fused activation. Each is one
 * long chain of dependent steps, so they take several vectors in place, and step them together. */
#ifndef TENON_CPU_EXPONENTIAL_H
#define TENON_CPU_EXPONENTIAL_H

#include "../series.h"
#include "vector.h"

#define TOGETHER 4 /* the most vectors that they take */

#define FOR_EACH_VECTOR(count) \
    UNROLLED \
    for (int i = 0; i < (count); i++)

SPECIALISED float_vector line_at(float_vector x, float slope, float intercept)
{
    return multiply_add(x, broadcast_float(slope), broadcast_float(intercept));
}

/* Turns r into r + r² (c0 + c1 r + ... + c4 r⁴), in two halves that do not wait for each other. */
SPECIALISED void bend(float_vector *r, const float c[5], int count)
{
    float_vector squares[TOGETHER], highs[TOGETHER];
    FOR_EACH_VECTOR (count) {
        squares[i] = r[i] * r[i];
        highs[i] = line_at(r[i], c[3], c[2]);
    }
    FOR_EACH_VECTOR (count)
        highs[i] = multiply_add(squares[i], broadcast_float(c[4]), highs[i]);
    FOR_EACH_VECTOR (count)
        highs[i] = multiply_add(highs[i], squares[i], line_at(r[i], c[1], c[0]));
    FOR_EACH_VECTOR (count)
        r[i] = multiply_add(highs[i], squares[i], r[i]);
}

/* Turns x into exp(r), where x = n ln 2 + r. The low bits of a power are the whole number n. */
SPECIALISED void exp_of_remainder(float_vector *x, bits_vector *powers, int count)
{
    FOR_EACH_VECTOR (count)
        powers[i] = (bits_vector)line_at(x[i], LOG2_E, ROUNDER);
    FOR_EACH_VECTOR (2 * count)
        x[i % count] = multiply_add((float_vector)powers[i % count] - ROUNDER,
                                    broadcast_float(minus_ln2[i / count]), x[i % count]);
    bend(x, exp_terms, count);
    FOR_EACH_VECTOR (count)
        x[i] += 1;
}

/* Subnormal results included. It does no arithmetic that underflows for the -inf of a mask. */
SPECIALISED float_vector exp_of_any(float_vector x)
{
    const mask_vector matters = ~(x < EXP_LEAST);
    bits_vector power;
    x = only_where(matters, lesser_or_second(broadcast_float(EXP_GREATEST), x));
    exp_of_remainder(&x, &power, 1);
    /* 2^n may be out of range, but its two halves are not. */
    const bits_vector exponents = power - (bits_vector)broadcast_float(ROUNDER) + 2 * 127;
    const bits_vector half = exponents >> 1;
    return only_where(matters,
                      x * (float_vector)(half << 23) * (float_vector)((exponents - half) << 23));
}

/* For arguments within MODERATE_EXPONENT of zero. A lane gets the bits that exp_of_any gives it. */
SPECIALISED void exp_of_moderate(float_vector *x, int count)
{
    bits_vector powers[TOGETHER];
    exp_of_remainder(x, powers, count);
    FOR_EACH_VECTOR (count)
        x[i] = (float_vector)((bits_vector)x[i] + (powers[i] << 23));
}

SPECIALISED void exp_of_each(float_vector *x, int count)
{
    bits_vector greatest = {0}; /* as bits, magnitudes keep their order, and NaN comes last */
    FOR_EACH_VECTOR (count)
        greatest = greater_bits(greatest, (bits_vector)magnitude_of(x[i]));
    if (__builtin_expect(all_lanes((float_vector)greatest < MODERATE_EXPONENT), 1)) {
        exp_of_moderate(x, count);
        return;
    }
    FOR_EACH_VECTOR (count)
        x[i] = exp_of_any(x[i]);
}

SPECIALISED float_vector exp_of(float_vector x)
{
    exp_of_each(&x, 1);
    return x;
}

/* With 2|x| = n ln 2 + 2r, p = (exp(2r) - 1) / 2, t = 2^-n / 2 and m = p + ½ - t, it is
 * m / (m + 2t). Past 10 that is 1. */
SPECIALISED void tanh_of_each(float_vector *x, int count)
{
    float_vector p[TOGETHER], powers[TOGETHER];
    FOR_EACH_VECTOR (count) {
        p[i] = lesser_or_second(broadcast_float(TANH_GREATEST), magnitude_of(x[i]));
        powers[i] = line_at(p[i], -2 * LOG2_E, TANH_ROUNDER);
    }
    FOR_EACH_VECTOR (count)
        p[i] = multiply_add(powers[i] - TANH_ROUNDER, broadcast_float(HALF_LN2), p[i]);
    bend(p, tanh_terms, count);
    FOR_EACH_VECTOR (count) {
        const float_vector t = (float_vector)((bits_vector)powers[i] << 23);
        const float_vector m = p[i] + (0.5F - t);
        x[i] = (float_vector)((bits_vector)(m / multiply_add(t, broadcast_float(2), m)) |
                              ((bits_vector)x[i] & 0x80000000U));
    }
}

#endif
