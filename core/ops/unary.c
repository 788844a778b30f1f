/* Functions of one operand. */
#include "ops/ops.h"

#include <math.h>

/* `gradient` is written in terms of g, the gradient of the result, and of v, which is the
 * input or the result, whichever the op saves. */
#define UNARY(name, SAVED, gradient, ...) \
    static tn_tensor *name##_vjp(const tn_op_call *call, int input) \
    { \
        tn_tensor *g = call->grads[0]; \
        tn_tensor *v = \
            (TN_SAVES_##SAVED == TN_SAVES_OUTPUTS ? call->outputs : call->inputs)[input]; \
        (void)v; \
        return gradient; \
    } \
    TN_BUILTIN(name, .input_count = 1, .flags = TN_OP_ELEMENTWISE, .vjp = name##_vjp, \
               .saves = TN_SAVES_##SAVED, __VA_ARGS__); \
    TN_UNARY_FUNCTION(name)

#define KEEPS_DTYPE .dtypes = TN_NUMBERS, .infer = tn_infer_promoted, .samples = tn_samples_any
#define FLOAT(name, OPCODE, text, domain, SAVED, gradient) \
    UNARY(name, SAVED, gradient, .summary = text, .infer = tn_infer_float, TN_OPCODE(OPCODE), \
          .samples = tn_samples_##domain)
#define ROUNDING(name, OPCODE, text) \
    UNARY(name, NOTHING, tn_zeros_like(g), .summary = text, KEEPS_DTYPE, .lower = rounding_lower, \
          .data = &(const tn_opcode){TN_OPCODE_##OPCODE})

static tn_tensor *times(tn_tensor *x, double factor)
{
    return tn_multiply(x, tn_scalar(factor));
}

static tn_tensor *one_plus(tn_tensor *x)
{
    return tn_add(x, tn_scalar(1));
}

static tn_tensor *one_minus_square(tn_tensor *x)
{
    return tn_subtract(tn_scalar(1), tn_square(x));
}

/* 0 for NaN. */
static tn_tensor *sign(tn_tensor *x)
{
    tn_tensor *positive = tn_astype(tn_greater(x, tn_scalar_int(0)), tn_dtype_of(x));
    return tn_where(tn_less(x, tn_scalar_int(0)), tn_scalar_int(-1), positive);
}

static tn_tensor *sign_lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0], *zero = tn_scalar_int(0);
    if (!tn_is_float(x->dtype))
        return sign(x);
    tn_tensor *rest = tn_abs(x); /* only a zero or a NaN stays */
    rest = tn_where(tn_greater(x, zero), tn_scalar(1), rest);
    return tn_where(tn_less(x, zero), tn_scalar(-1), rest);
}

static tn_tensor *reciprocal_lower(const tn_op_call *call)
{
    return tn_divide(tn_scalar(1), call->inputs[0]);
}

static tn_tensor *rsqrt_lower(const tn_op_call *call)
{
    return tn_reciprocal(tn_sqrt(call->inputs[0]));
}

static tn_tensor *square_lower(const tn_op_call *call)
{
    return tn_multiply(call->inputs[0], call->inputs[0]);
}

static tn_tensor *rounding_lower(const tn_op_call *call)
{
    return tn_is_float(call->inputs[0]->dtype) ? tn_lower_opcode(call) : call->inputs[0];
}

static tn_tensor *positive_lower(const tn_op_call *call)
{
    return call->inputs[0];
}

/* log1p(excess) for an excess that nears 2 * size, and may overflow where that is large. */
static tn_tensor *log_near_twice(tn_tensor *size, tn_tensor *excess)
{
    tn_tensor *large = tn_greater(size, tn_scalar(0x1p60));
    tn_tensor *logarithm = tn_log1p(tn_where(large, size, excess));
    return tn_where(large, tn_add(logarithm, tn_scalar(M_LN2)), logarithm);
}

static tn_tensor *asinh_lower(const tn_op_call *call)
{
    tn_tensor *size = tn_abs(call->inputs[0]), *square = tn_square(size);
    tn_tensor *excess = tn_add(size, tn_divide(square, one_plus(tn_sqrt(one_plus(square)))));
    return tn_copysign(log_near_twice(size, excess), call->inputs[0]);
}

/* sqrt(x * x - 1), or NaN below 1. */
static tn_tensor *other_leg(tn_tensor *x)
{
    tn_tensor *lower = tn_sqrt(tn_subtract(x, tn_scalar(1)));
    return tn_multiply(lower, tn_sqrt(one_plus(x)));
}

static tn_tensor *acosh_lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0], *leg = other_leg(x);
    return log_near_twice(x, tn_add(tn_subtract(x, tn_scalar(1)), leg));
}

static tn_tensor *atanh_lower(const tn_op_call *call)
{
    tn_tensor *size = tn_abs(call->inputs[0]);
    tn_tensor *excess = times(tn_divide(size, tn_subtract(tn_scalar(1), size)), 2);
    return tn_copysign(times(tn_log1p(excess), 0.5), call->inputs[0]);
}

/* clang-format off */
UNARY(positive, NOTHING, g, .summary = "+x", KEEPS_DTYPE, .lower = positive_lower)
UNARY(negative, NOTHING, tn_negative(g), .summary = "-x", KEEPS_DTYPE, TN_OPCODE(NEGATIVE))
UNARY(abs, INPUTS, tn_multiply(g, sign(v)), .summary = "|x|", KEEPS_DTYPE, TN_OPCODE(ABS))
UNARY(square, INPUTS, tn_multiply(g, times(v, 2)), .summary = "x * x", KEEPS_DTYPE,
      .lower = square_lower)
UNARY(sign, NOTHING, tn_zeros_like(g), .summary = "-1, 0 or 1, or NaN for NaN", KEEPS_DTYPE,
      .lower = sign_lower)
UNARY(reciprocal, OUTPUTS, tn_multiply(tn_negative(g), tn_square(v)), .summary = "1 / x",
      .infer = tn_infer_float, .lower = reciprocal_lower, .samples = tn_samples_any)
UNARY(rsqrt, OUTPUTS, tn_multiply(times(g, -0.5), tn_multiply(tn_square(v), v)),
      .summary = "1 / sqrt(x)", .infer = tn_infer_float, .lower = rsqrt_lower,
      .samples = tn_samples_positive)

ROUNDING(floor, FLOOR, "x, rounded down")
ROUNDING(ceil, CEIL, "x, rounded up")
ROUNDING(round, ROUND, "x, rounded to the nearest whole number, ties to even")
ROUNDING(trunc, TRUNC, "x, rounded toward zero")

FLOAT(sqrt, SQRT, "the square root", positive, OUTPUTS, tn_divide(g, times(v, 2)))
FLOAT(exp, EXP, "e to the power x", any, OUTPUTS, tn_multiply(g, v))
FLOAT(exp2, EXP2, "2 to the power x", any, OUTPUTS, tn_multiply(g, times(v, M_LN2)))
FLOAT(expm1, EXPM1, "exp(x) - 1, accurate near 0", any, INPUTS, tn_multiply(g, tn_exp(v)))
FLOAT(log, LOG, "the natural logarithm", positive, INPUTS, tn_divide(g, v))
FLOAT(log2, LOG2, "the logarithm to base 2", positive, INPUTS, tn_divide(g, times(v, M_LN2)))
FLOAT(log10, LOG10, "the logarithm to base 10", positive, INPUTS, tn_divide(times(g, M_LOG10E), v))
FLOAT(log1p, LOG1P, "log(1 + x), accurate near 0", unit, INPUTS, tn_divide(g, one_plus(v)))
FLOAT(sin, SIN, "the sine", any, INPUTS, tn_multiply(g, tn_cos(v)))
FLOAT(cos, COS, "the cosine", any, INPUTS, tn_multiply(g, tn_negative(tn_sin(v))))
FLOAT(tan, TAN, "the tangent", unit, OUTPUTS, tn_multiply(g, one_plus(tn_square(v))))
FLOAT(asin, ASIN, "the inverse sine", unit, INPUTS, tn_divide(g, tn_sqrt(one_minus_square(v))))
FLOAT(acos, ACOS, "the inverse cosine", unit, INPUTS,
      tn_negative(tn_divide(g, tn_sqrt(one_minus_square(v)))))
FLOAT(atan, ATAN, "the inverse tangent", any, INPUTS, tn_divide(g, one_plus(tn_square(v))))
FLOAT(sinh, SINH, "the hyperbolic sine", any, INPUTS, tn_multiply(g, tn_cosh(v)))
FLOAT(cosh, COSH, "the hyperbolic cosine", any, INPUTS, tn_multiply(g, tn_sinh(v)))
FLOAT(tanh, TANH, "the hyperbolic tangent", any, OUTPUTS, tn_multiply(g, one_minus_square(v)))
UNARY(asinh, INPUTS, tn_divide(g, tn_hypot(v, tn_scalar(1))),
      .summary = "the inverse hyperbolic sine", .infer = tn_infer_float, .lower = asinh_lower,
      .samples = tn_samples_any)
UNARY(acosh, INPUTS, tn_divide(g, other_leg(tn_abs(v))),
      .summary = "the inverse hyperbolic cosine", .infer = tn_infer_float, .lower = acosh_lower,
      .samples = tn_samples_positive)
UNARY(atanh, INPUTS, tn_divide(g, one_minus_square(v)),
      .summary = "the inverse hyperbolic tangent", .infer = tn_infer_float, .lower = atanh_lower,
      .samples = tn_samples_unit)
FLOAT(erf, ERF, "the error function", any, INPUTS,
      tn_multiply(g, times(tn_exp(tn_negative(tn_square(v))), M_2_SQRTPI)))
/* clang-format on */
