/* float32 exp and tanh, to be inlined. A library's vector functions cost a call and their special
 * cases for each vector, which is most of the time of a softmax or a fused activation. Each is one
 * long chain of dependent steps, so they take several vectors in place, and step them together. */
#ifndef TENON_CPU_EXPONENTIAL_H
#define TENON_CPU_EXPONENTIAL_H

#include "vector.h"

#define TOGETHER 4 /* the most vectors that they take */

/* Turns x into r, where x = n ln 2 + r, and gives (exp(r) - 1 - r) / r², by Taylor's series. The
 * low bits of a power are the whole number n. */
SPECIALISED void reduce_by_ln2(float_vector *x, bits_vector *powers, float_vector *curves,
                               int count)
{
    static const float taylor[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F};
    static const float ln2[] = {-0x1.62e4p-1F, -0x1.7f7d1cp-20F};
    const float_vector rounder = broadcast_float(0x1.8p23F);
    UNROLLED
    for (int i = 0; i < count; i++) {
        powers[i] = (bits_vector)multiply_add(x[i], broadcast_float(0x1.715476p0F), rounder);
        curves[i] = broadcast_float(1.0F / 5040);
    }
    UNROLLED
    for (int k = 0; k < 2 * count; k++)
        x[k % count] = multiply_add((float_vector)powers[k % count] - rounder,
                                    broadcast_float(ln2[k / count]), x[k % count]);
    UNROLLED
    for (size_t term = 0; term < sizeof taylor / sizeof *taylor; term++) {
        UNROLLED
        for (int i = 0; i < count; i++)
            curves[i] = multiply_add(curves[i], x[i], broadcast_float(taylor[term]));
    }
}

SPECIALISED float_vector exp_near_zero(float_vector r, float_vector curve)
{
    return multiply_add(multiply_add(curve, r, broadcast_float(1)), r, broadcast_float(1));
}

/* Subnormal results included. It does no arithmetic that underflows for the -inf of a mask. */
SPECIALISED float_vector exp_of_any(float_vector x)
{
    const mask_vector matters = ~(x < -104.0F);
    bits_vector power;
    float_vector curve;
    x = only_where(matters, lesser_or_second(broadcast_float(89), x));
    reduce_by_ln2(&x, &power, &curve, 1);
    /* 2^n may be out of range, but its two halves are not. */
    const bits_vector exponents = power - (bits_vector)broadcast_float(0x1.8p23F) + 2 * 127;
    const bits_vector half = exponents >> 1;
    return only_where(matters, exp_near_zero(x, curve) * (float_vector)(half << 23) *
                                   (float_vector)((exponents - half) << 23));
}

/* Where the result is normal, scaling it is exact, so both ways give a lane the same bits. */
SPECIALISED void exp_of_each(float_vector *x, int count)
{
    mask_vector normal = magnitude_of(x[0]) < 86.0F;
    UNROLLED
    for (int i = 1; i < count; i++)
        normal &= magnitude_of(x[i]) < 86.0F;
    if (__builtin_expect(!all_lanes(normal), 0)) {
        UNROLLED
        for (int i = 0; i < count; i++)
            x[i] = exp_of_any(x[i]);
        return;
    }
    bits_vector powers[TOGETHER];
    float_vector curves[TOGETHER];
    reduce_by_ln2(x, powers, curves, count);
    UNROLLED
    for (int i = 0; i < count; i++)
        x[i] = (float_vector)((bits_vector)exp_near_zero(x[i], curves[i]) + (powers[i] << 23));
}

SPECIALISED float_vector exp_of(float_vector x)
{
    exp_of_each(&x, 1);
    return x;
}

/* m / (m + 2), where m = exp(2|x|) - 1. Past 10 that is 1. */
SPECIALISED void tanh_of_each(float_vector *x, int count)
{
    bits_vector powers[TOGETHER];
    float_vector r[TOGETHER], curves[TOGETHER];
    UNROLLED
    for (int i = 0; i < count; i++)
        r[i] = lesser_or_second(broadcast_float(20), magnitude_of(x[i] + x[i]));
    reduce_by_ln2(r, powers, curves, count);
    UNROLLED
    for (int i = 0; i < count; i++) {
        const float_vector scale =
            (float_vector)((powers[i] << 23) + (bits_vector)broadcast_float(1));
        const float_vector m =
            multiply_add(multiply_add(curves[i] * r[i], r[i], r[i]), scale, scale - 1);
        x[i] = (float_vector)((bits_vector)(m / (m + 2)) | ((bits_vector)x[i] & 0x80000000U));
    }
}

#endif
