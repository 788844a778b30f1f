/* The ops that work element by element. */
#ifndef TENON_ELEMENTWISE_H
#define TENON_ELEMENTWISE_H

#include <tenon/tensor.h>

TN_BEGIN_DECLS

/* ---- Arithmetic. Operands broadcast, and either may be a scalar. Integers wrap. ---- */

TN_API tn_tensor *tn_add(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_subtract(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_multiply(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_divide(tn_tensor *a, tn_tensor *b); /* a / b; integers give float32 */
/* `base` to the power `exponent`. For integers, a negative power is 0 unless the base is 1 or
 * -1. */
TN_API tn_tensor *tn_pow(tn_tensor *base, tn_tensor *exponent);
/* log(x) / log(base). */
TN_API tn_tensor *tn_log_base(tn_tensor *x, tn_tensor *base);
/* The angle of the point (x, y), in [-pi, pi]. */
TN_API tn_tensor *tn_atan2(tn_tensor *y, tn_tensor *x);
/* These four give float32 for integers. The first two do not overflow on the way. */
TN_API tn_tensor *tn_hypot(tn_tensor *a, tn_tensor *b);     /* sqrt(a * a + b * b) */
TN_API tn_tensor *tn_logaddexp(tn_tensor *a, tn_tensor *b); /* log(exp(a) + exp(b)) */
TN_API tn_tensor *tn_copysign(tn_tensor *magnitude, tn_tensor *sign);
TN_API tn_tensor *tn_nextafter(tn_tensor *x, tn_tensor *toward);
/* These two give the quotient toward zero, and its remainder. For integers, both are 0 where b
 * is. */
TN_API tn_tensor *tn_trunc_divide(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_fmod(tn_tensor *a, tn_tensor *b);
/* These two do the same, but round down, as Python does. The remainder has the sign of b. */
TN_API tn_tensor *tn_floor_divide(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_remainder(tn_tensor *a, tn_tensor *b);
/* These two are for integers. Neither is negative, unless it wraps. */
TN_API tn_tensor *tn_gcd(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_lcm(tn_tensor *a, tn_tensor *b);

/* These four fold one or more operands from the left: ((a - b) - c) - d. */
TN_API tn_tensor *tn_add_n(tn_tensor *const *operands, int count);
TN_API tn_tensor *tn_subtract_n(tn_tensor *const *operands, int count);
TN_API tn_tensor *tn_multiply_n(tn_tensor *const *operands, int count);
TN_API tn_tensor *tn_divide_n(tn_tensor *const *operands, int count);

/* Who gets the gradient of tn_maximum and tn_minimum where the operands are equal. */
typedef enum tn_ties { TN_TIES_SHARE, TN_TIES_FIRST, TN_TIES_SECOND } tn_ties;

/* These four pass NaN on, and put -0 below +0. The first two share the gradient at a tie. */
TN_API tn_tensor *tn_maximum(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_minimum(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_maximum_with(tn_tensor *a, tn_tensor *b, tn_ties ties);
TN_API tn_tensor *tn_minimum_with(tn_tensor *a, tn_tensor *b, tn_ties ties);
/* minimum(maximum(x, low), high). Either bound may be NULL. At a bound, x gets the gradient. */
TN_API tn_tensor *tn_clip(tn_tensor *x, tn_tensor *low, tn_tensor *high);

/* ---- Unary, keeping the dtype ---- */

TN_API tn_tensor *tn_positive(tn_tensor *x);
TN_API tn_tensor *tn_negative(tn_tensor *x);
TN_API tn_tensor *tn_abs(tn_tensor *x);
TN_API tn_tensor *tn_sign(tn_tensor *x); /* -1, 0 or 1; NaN is passed on */
TN_API tn_tensor *tn_square(tn_tensor *x);
TN_API tn_tensor *tn_floor(tn_tensor *x);
TN_API tn_tensor *tn_ceil(tn_tensor *x);
TN_API tn_tensor *tn_round(tn_tensor *x); /* to the nearest whole number; at a tie, the even one */
TN_API tn_tensor *tn_trunc(tn_tensor *x);

/* ---- Unary, giving float32 for integers ---- */

TN_API tn_tensor *tn_reciprocal(tn_tensor *x);
TN_API tn_tensor *tn_sqrt(tn_tensor *x);
TN_API tn_tensor *tn_rsqrt(tn_tensor *x);
TN_API tn_tensor *tn_exp(tn_tensor *x);
TN_API tn_tensor *tn_exp2(tn_tensor *x);
TN_API tn_tensor *tn_expm1(tn_tensor *x);
TN_API tn_tensor *tn_log(tn_tensor *x);
TN_API tn_tensor *tn_log2(tn_tensor *x);
TN_API tn_tensor *tn_log10(tn_tensor *x);
TN_API tn_tensor *tn_log1p(tn_tensor *x);
TN_API tn_tensor *tn_sin(tn_tensor *x);
TN_API tn_tensor *tn_cos(tn_tensor *x);
TN_API tn_tensor *tn_tan(tn_tensor *x);
TN_API tn_tensor *tn_asin(tn_tensor *x);
TN_API tn_tensor *tn_acos(tn_tensor *x);
TN_API tn_tensor *tn_atan(tn_tensor *x);
TN_API tn_tensor *tn_sinh(tn_tensor *x);
TN_API tn_tensor *tn_cosh(tn_tensor *x);
TN_API tn_tensor *tn_tanh(tn_tensor *x);
TN_API tn_tensor *tn_asinh(tn_tensor *x);
TN_API tn_tensor *tn_acosh(tn_tensor *x);
TN_API tn_tensor *tn_atanh(tn_tensor *x);
TN_API tn_tensor *tn_erf(tn_tensor *x);

/* ---- Comparison and logic ---- */

/* These six give bool. NaN is unequal to everything, and neither less nor greater. */
TN_API tn_tensor *tn_equal(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_not_equal(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_less(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_less_equal(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_greater(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_greater_equal(tn_tensor *a, tn_tensor *b);
/* a where `condition` is true, else b. All three broadcast. */
TN_API tn_tensor *tn_where(tn_tensor *condition, tn_tensor *a, tn_tensor *b);

TN_API tn_tensor *tn_isnan(tn_tensor *x);
TN_API tn_tensor *tn_isinf(tn_tensor *x);
TN_API tn_tensor *tn_isfinite(tn_tensor *x);
/* Whether the sign bit is set, as it is in -0. */
TN_API tn_tensor *tn_signbit(tn_tensor *x);
/* |a - b| <= atol + rtol * |b|. An infinity is close only to itself. */
TN_API tn_tensor *tn_isclose(tn_tensor *a, tn_tensor *b, double rtol, double atol, bool equal_nan);

/* These four take any dtype: all but zero is true. */
TN_API tn_tensor *tn_logical_and(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_logical_or(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_logical_xor(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_logical_not(tn_tensor *x);

/* These four are for integers and bool. */
TN_API tn_tensor *tn_bitwise_invert(tn_tensor *x);
TN_API tn_tensor *tn_bitwise_and(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_bitwise_or(tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_bitwise_xor(tn_tensor *a, tn_tensor *b);
/* These two are for integers. A count past the width gives 0, or -1 for a negative value shifted
 * right. */
TN_API tn_tensor *tn_bitwise_left_shift(tn_tensor *x, tn_tensor *count);
TN_API tn_tensor *tn_bitwise_right_shift(tn_tensor *x, tn_tensor *count);

/* ---- Activations ---- */

TN_API tn_tensor *tn_relu(tn_tensor *x);
/* x above 0, else negative_slope * x. */
TN_API tn_tensor *tn_leaky_relu(tn_tensor *x, double negative_slope);
TN_API tn_tensor *tn_sigmoid(tn_tensor *x);
/* x * sigmoid(x), also called SiLU. */
TN_API tn_tensor *tn_swish(tn_tensor *x);
/* x above 0, else alpha * (exp(x) - 1). */
TN_API tn_tensor *tn_elu(tn_tensor *x, double alpha);
TN_API tn_tensor *tn_selu(tn_tensor *x);
/* These two are clip(alpha * x + beta, 0, 1), and x times that. PyTorch's have alpha 1/6 and beta
 * 0.5. */
TN_API tn_tensor *tn_hard_sigmoid(tn_tensor *x, double alpha, double beta);
TN_API tn_tensor *tn_hard_swish(tn_tensor *x, double alpha, double beta);
/* The exact GELU, or its approximation by tanh. */
typedef enum tn_gelu_form { TN_GELU_ERF, TN_GELU_TANH } tn_gelu_form;
/* x times the chance that a standard normal value is below it. */
TN_API tn_tensor *tn_gelu(tn_tensor *x, tn_gelu_form form);
/* log(1 + exp(beta * x)) / beta, or x where beta * x is above the threshold. Usually 1 and 20. */
TN_API tn_tensor *tn_softplus(tn_tensor *x, double beta, double threshold);
TN_API tn_tensor *tn_log_sigmoid(tn_tensor *x);
/* x * tanh(softplus(x)). */
TN_API tn_tensor *tn_mish(tn_tensor *x);

TN_END_DECLS

#endif
