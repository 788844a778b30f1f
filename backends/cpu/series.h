/* The numbers of float32 exp and tanh, which simd/exponential.h and native.c both compute. */
#ifndef TENON_CPU_SERIES_H
#define TENON_CPU_SERIES_H

/* Adding it rounds a small number to a whole one, which the sum's low bits then hold. */
#define ROUNDER 0x1.8p23F
#define TANH_ROUNDER (ROUNDER + 126) /* so that they hold a float's exponent */

#define LOG2_E 0x1.715476p0F
#define HALF_LN2 0x1.62e43p-2F
static const float minus_ln2[] = {-0x1.62e4p-1F, -0x1.7f7d1cp-20F}; /* in two parts */

/* Within this of zero, exp is a normal number, so that scaling it is exact. */
#define MODERATE_EXPONENT 86.0F

/* Past these, exp is 0 or infinite and tanh is 1. */
#define EXP_LEAST (-104.0F)
#define EXP_GREATEST 89.0F
#define TANH_GREATEST 10.0F

/* The least greatest relative error in exp(r), for |r| up to ln 2 / 2. */
static const float exp_terms[] = {0x1.fffffcp-2F, 0x1.555492p-3F, 0x1.5558aap-5F, 0x1.12396cp-7F,
                                  0x1.6a5234p-10F};

/* The same in (exp(2r) - 1) / 2, for |r| up to ln 2 / 4. */
static const float tanh_terms[] = {0x1.fffffep-1F, 0x1.5554b4p-1F, 0x1.5556f6p-2F, 0x1.12254p-3F,
                                   0x1.6b96c6p-5F};

#endif
