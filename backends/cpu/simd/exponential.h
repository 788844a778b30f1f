/* float32 exp and tanh, to be inlined. A library's vector functions cost a call and their special
 * cases for each vector, which is most of the time of a softmax or a fused activation. */
#ifndef TENON_CPU_EXPONENTIAL_H
#define TENON_CPU_EXPONENTIAL_H

#include "vector.h"

/* Gives r, where x = n ln 2 + r. The low bits of *power are the whole number n. */
SPECIALISED float_vector reduce_by_ln2(float_vector x, bits_vector *power)
{
    const float_vector rounder = broadcast_float(0x1.8p23F);
    const float_vector rounded = multiply_add(x, broadcast_float(0x1.715476p0F), rounder);
    const float_vector whole = rounded - rounder;
    *power = (bits_vector)rounded;
    return multiply_add(whole, broadcast_float(-0x1.7f7d1cp-20F),
                        multiply_add(whole, broadcast_float(-0x1.62e4p-1F), x));
}

/* (exp(r) - 1 - r) / r², by Taylor's series. */
SPECIALISED float_vector curve_of(float_vector r)
{
    static const float taylor[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F};
    float_vector value = broadcast_float(1.0F / 5040);
    UNROLLED
    for (size_t i = 0; i < sizeof taylor / sizeof *taylor; i++)
        value = multiply_add(value, r, broadcast_float(taylor[i]));
    return value;
}

SPECIALISED float_vector exp_near_zero(float_vector r)
{
    return multiply_add(multiply_add(curve_of(r), r, broadcast_float(1)), r, broadcast_float(1));
}

/* Subnormal results included. It does no arithmetic that underflows for the -inf of a mask. */
SPECIALISED float_vector exp_of_any(float_vector x)
{
    const mask_vector matters = ~(x < -104.0F);
    bits_vector power;
    x = only_where(matters, -greater_or_second(broadcast_float(-89), -x));
    const float_vector value = exp_near_zero(reduce_by_ln2(x, &power));
    /* 2^n may be out of range, but its two halves are not. */
    const bits_vector exponents = power - (bits_vector)broadcast_float(0x1.8p23F) + 2 * 127;
    const bits_vector half = exponents >> 1;
    return only_where(matters, value * (float_vector)(half << 23) *
                                   (float_vector)((exponents - half) << 23));
}

/* Where the result is normal, scaling it is exact, so both ways give a lane the same bits. */
SPECIALISED float_vector exp_of(float_vector x)
{
    if (__builtin_expect(!all_lanes(magnitude_of(x) < 86.0F), 0))
        return exp_of_any(x);
    bits_vector power;
    const float_vector value = exp_near_zero(reduce_by_ln2(x, &power));
    return (float_vector)((bits_vector)value + (power << 23));
}

/* m / (m + 2), where m = exp(2|x|) - 1. Past 10 that is 1. */
SPECIALISED float_vector tanh_of(float_vector x)
{
    const float_vector size = magnitude_of(x);
    bits_vector power;
    const float_vector r =
        reduce_by_ln2(lesser_or_second(broadcast_float(20), size + size), &power);
    const float_vector scale = (float_vector)((power << 23) + (bits_vector)broadcast_float(1));
    const float_vector m = multiply_add(multiply_add(curve_of(r) * r, r, r), scale, scale - 1);
    return (float_vector)((bits_vector)(m / (m + 2)) | ((bits_vector)x ^ (bits_vector)size));
}

#endif
