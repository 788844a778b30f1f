/* float32 erf, to be inlined. A library's reads its table by gathers, where this one shuffles. */
#ifndef TENON_CPU_ERROR_FUNCTION_H
#define TENON_CPU_ERROR_FUNCTION_H

#include "exponential.h"

#define ERF_PIECES 16
#define ERF_STEP 0.265625F
#define ERF_GREATEST 4.0F /* past it, erf is 1 */

/* Column n has the least greatest relative error in erf(n ERF_STEP + r), for |r| up to half a step,
 * but the last is a line that ends at 1. Row k is the factor of the k-th power of r. */
static const float erf_terms[6][ERF_PIECES] = {
    {0, 0x1.2bd9dap-2F, 0x1.1855a6p-1F, 0x1.7b0058p-1F, 0x1.bbef1p-1F, 0x1.e11a3ep-1F,
     0x1.f39bc2p-1F, 0x1.fb9f6p-1F, 0x1.fea422p-1F, 0x1.ffa14ap-1F, 0x1.ffe96ap-1F, 0x1.fffb4ap-1F,
     0x1.ffff24p-1F, 0x1.ffffdep-1F, 0x1.fffffcp-1F, 0x1p0F},
    {0x1.20dd76p0F, 0x1.0d2fa4p0F, 0x1.b3aafep-1F, 0x1.32281ep-1F, 0x1.75a91ap-2F, 0x1.8c0732p-3F,
     0x1.6c7e64p-4F, 0x1.2351c4p-5F, 0x1.94624ep-7F, 0x1.e7744ap-9F, 0x1.fe41cep-11F,
     0x1.cfd4a6p-13F, 0x1.6e2368p-15F, 0x1.f5f7dap-18F, 0x1.2acee4p-20F, 0x1.6p-22F},
    {-0x1.cd259cp-17F, -0x1.1dff7p-2F, -0x1.cee40ep-2F, -0x1.e7f094p-2F, -0x1.8d04f6p-2F,
     -0x1.06fbdap-2F, -0x1.22745ep-3F, -0x1.0ee0f4p-4F, -0x1.adc08ep-6F, -0x1.23a178p-7F,
     -0x1.51f7f2p-9F, -0x1.51d3p-11F, -0x1.1da00ep-13F, -0x1.47047cp-15F, -0x1.071404p-16F, 0},
    {-0x1.80a20ep-2F, -0x1.343992p-2F, -0x1.fa118p-4F, 0x1.b8d83ep-5F, 0x1.3953fap-3F,
     0x1.4db376p-3F, 0x1.efba98p-4F, 0x1.1f2bep-4F, 0x1.0ea51p-5F, 0x1.a7af08p-7F, 0x1.16bfep-8F,
     0x1.36a544p-10F, 0x1.26b61ap-12F, 0x1.ddc7cep-15F, 0x1.4bcd2p-17F, 0},
    {-0x1.885c58p-8F, 0x1.0da906p-3F, 0x1.7567ap-3F, 0x1.18e88p-3F, 0x1.8caffep-5F, -0x1.6f021p-6F,
     -0x1.90d14cp-5F, -0x1.5be256p-5F, -0x1.ab1568p-6F, -0x1.8a160ap-7F, -0x1.54eca6p-8F,
     -0x1.adefbp-10F, -0x1.2cbd5ep-11F, 0x1.569876p-11F, 0x1.4d8954p-11F, 0},
    {0x1.137144p-3F, 0x1.2d65dcp-4F, -0x1.13c188p-10F, -0x1.e4db72p-5F, -0x1.0e38fp-4F,
     -0x1.2ed4fp-5F, -0x1.52cc86p-8F, 0x1.66b43cp-7F, 0x1.97e072p-7F, 0x1.088e22p-7F,
     0x1.f5c822p-9F, 0x1.7683a6p-10F, 0x1.c6746ep-12F, 0x1.c85cdep-14F, 0x1.7f6ad6p-16F, 0}};

SPECIALISED float_vector erf_term(int power, mask_vector pieces)
{
    const float *terms = erf_terms[power];
    return shuffle_two(load_floats(terms), load_floats(terms + FLOAT_LANES % ERF_PIECES), pieces);
}

SPECIALISED void erf_of_each(float_vector *x, int count)
{
    FOR_EACH_VECTOR (count) {
        const float_vector size =
            lesser_or_second(broadcast_float(ERF_GREATEST), magnitude_of(x[i]));
        const float_vector rounded = line_at(size, 1 / ERF_STEP, ROUNDER);
        const float_vector r = multiply_add(rounded - ROUNDER, broadcast_float(-ERF_STEP), size);
        const mask_vector pieces = (mask_vector)rounded & (ERF_PIECES - 1);
        float_vector value = erf_term(5, pieces);
        UNROLLED
        for (int power = 4; power >= 0; power--)
            value = multiply_add(value, r, erf_term(power, pieces));
        x[i] = (float_vector)((bits_vector)value | ((bits_vector)x[i] & 0x80000000U));
    }
}

#endif
