/* Functions of the sign and the spacing of floats, and two that must not overflow on the way. */
#include "dispatch/trace.h"
#include "ops/ops.h"

#include <math.h>

#define BINARY(name, text, more_flags, ...) \
    TN_BUILTIN(name, .summary = text, .input_count = 2, .flags = TN_OP_ELEMENTWISE | (more_flags), \
               .infer = tn_infer_float, .lower = name##_lower, .vjp = name##_vjp, \
               .samples = tn_samples_any, __VA_ARGS__); \
    TN_BINARY_FUNCTION(name)

/* Of float32 or float64, as a signed integer. */
static tn_tensor *bits_of(tn_tensor *x)
{
    return tn_emit(TN_OPCODE_BITCAST, tn_dtype_of(x) == TN_FLOAT64 ? TN_INT64 : TN_INT32, &x);
}

static tn_tensor *signbit_lower(const tn_op_call *call)
{
    return tn_less(bits_of(call->inputs[0]), tn_scalar_int(0));
}

TN_BUILTIN(signbit, .summary = "whether the sign bit of x is set", .input_count = 1,
           .flags = TN_OP_ELEMENTWISE | TN_OP_CONSTANT, .infer = tn_infer_float_test,
           .lower = signbit_lower, .samples = tn_samples_any);
TN_UNARY_FUNCTION(signbit)

static tn_tensor *negated_if(tn_tensor *condition, tn_tensor *x)
{
    return tn_where(condition, tn_negative(x), x);
}

static tn_tensor *copysign_lower(const tn_op_call *call)
{
    tn_tensor *magnitude = tn_abs(call->inputs[0]);
    return negated_if(tn_signbit(call->inputs[1]), magnitude);
}

static tn_tensor *copysign_vjp(const tn_op_call *call, int input)
{
    tn_tensor *grad = call->grads[0];
    if (input == 1)
        return tn_zeros_like(grad);
    tn_tensor *along = tn_multiply(grad, tn_sign(call->inputs[0]));
    return negated_if(tn_signbit(call->inputs[1]), along);
}

BINARY(copysign, "the magnitude of a with the sign of b", 0, .saves = TN_SAVES_INPUTS)

/* Neighbouring magnitudes have neighbouring bits, so for a positive a the result is b, held between
 * a's two neighbours. Past infinity and below zero those bits are NaN's. */
static tn_tensor *next_of_wide(tn_tensor *a, tn_tensor *b)
{
    tn_tensor *size = tn_abs(a), *bits = bits_of(size), *more = tn_add(bits, tn_scalar_int(1));
    tn_tensor *fewer = tn_subtract(bits, tn_scalar_int(1));
    tn_tensor *outer = tn_emit(TN_OPCODE_BITCAST, a->dtype, &more);
    tn_tensor *inner = tn_emit(TN_OPCODE_BITCAST, a->dtype, &fewer);
    tn_tensor *least = tn_scalar(a->dtype == TN_FLOAT64 ? -0x1p-1074 : -0x1p-149);
    tn_tensor *sign = tn_where(tn_less(a, tn_scalar(0)), tn_emit_cast(tn_scalar(-1), a->dtype),
                               tn_emit_cast(tn_scalar(1), a->dtype));
    tn_tensor *target = tn_multiply(b, sign);
    target = tn_maximum(tn_where(tn_equal(a, tn_scalar(0)), least, inner), target);
    return tn_multiply(tn_minimum(tn_where(tn_equal(outer, outer), outer, size), target), sign);
}

/* A half type steps by its own last bit within a float32, scaled so that the subnormals of the two
 * coincide. */
static tn_tensor *next_of_half(const tn_op_call *call)
{
    tn_dtype dtype = tn_compute_dtype(call->inputs[0]->dtype);
    tn_float_format own = tn_float_format_of(call->inputs[0]->dtype),
                    wide = tn_float_format_of(dtype);
    double scale = ldexp(1, wide.min_exponent - own.min_exponent);
    int64_t step = INT64_C(1) << (wide.precision - own.precision);
    tn_tensor *a = tn_astype(call->inputs[0], dtype), *b = tn_astype(call->inputs[1], dtype);
    tn_tensor *falls = tn_greater(a, b), *is_zero = tn_equal(a, tn_scalar(0));
    tn_tensor *negative = tn_where(is_zero, falls, tn_signbit(a));
    /* The power of two past the largest value stands for infinity. */
    tn_tensor *size = tn_minimum(tn_abs(a), tn_scalar(ldexp(1, 2 - own.min_exponent)));
    tn_tensor *bits = bits_of(tn_multiply(size, tn_scalar(scale)));
    tn_tensor *inner = tn_subtract(bits, tn_scalar_int(step)),
              *outer = tn_add(bits, tn_scalar_int(step));
    bits = tn_where(tn_equal(falls, negative), outer, inner);
    size = tn_divide(tn_emit(TN_OPCODE_BITCAST, dtype, &bits), tn_scalar(scale));
    tn_tensor *next = negated_if(negative, size);
    next = tn_where(tn_equal(a, b), b, next);
    return tn_where(tn_isnan(tn_maximum(a, b)), tn_scalar(NAN), next);
}

static tn_tensor *nextafter_lower(const tn_op_call *call)
{
    return tn_dtype_in(call->inputs[0]->dtype, TN_HALVES)
               ? next_of_half(call)
               : next_of_wide(call->inputs[0], call->inputs[1]);
}

static tn_tensor *nextafter_vjp(const tn_op_call *call, int input)
{
    if (input == 1)
        return tn_zeros_like(call->grads[0]);
    return tn_masked(tn_not_equal(call->inputs[0], call->inputs[1]), call->grads[0]);
}

BINARY(nextafter, "the value next to a, toward b", TN_OP_KEEPS_HALVES, .saves = TN_SAVES_INPUTS)

/* A power of two brings the squares into range, and changes no digit. */
static tn_tensor *hypot_lower(const tn_op_call *call)
{
    tn_tensor *a = tn_abs(call->inputs[0]), *b = tn_abs(call->inputs[1]), *size = tn_maximum(a, b);
    bool wide = call->inputs[0]->dtype == TN_FLOAT64;
    double limit = wide ? 0x1p500 : 0x1p50, factor = wide ? 0x1p600 : 0x1p90;
    tn_tensor *scale = tn_where(tn_less(size, tn_scalar(1 / limit)), tn_scalar(factor),
                                tn_emit_cast(tn_scalar(1), call->inputs[0]->dtype));
    scale = tn_where(tn_greater(size, tn_scalar(limit)), tn_scalar(1 / factor), scale);
    tn_tensor *first = tn_square(tn_multiply(a, scale)), *a_is_infinite = tn_isinf(a);
    tn_tensor *length = tn_divide(tn_sqrt(tn_add(first, tn_square(tn_multiply(b, scale)))), scale);
    return tn_where(tn_logical_or(a_is_infinite, tn_isinf(b)), tn_scalar(INFINITY), length);
}

static tn_tensor *hypot_vjp(const tn_op_call *call, int input)
{
    return tn_multiply(call->grads[0], tn_divide(call->inputs[input], call->outputs[0]));
}

BINARY(hypot, "sqrt(a * a + b * b), with no overflow on the way", 0, .saves = TN_SAVES_BOTH)

/* Equal infinities are 0 apart, not NaN. */
static tn_tensor *logaddexp_lower(const tn_op_call *call)
{
    tn_tensor *a = call->inputs[0], *b = call->inputs[1], *gap = tn_abs(tn_subtract(a, b));
    tn_tensor *rest = tn_log1p(tn_exp(tn_negative(tn_masked(tn_not_equal(a, b), gap))));
    return tn_add(tn_maximum(a, b), rest);
}

static tn_tensor *logaddexp_vjp(const tn_op_call *call, int input)
{
    tn_tensor *lead = tn_subtract(call->inputs[input], call->inputs[1 - input]);
    return tn_multiply(call->grads[0], tn_sigmoid(lead));
}

BINARY(logaddexp, "log(exp(a) + exp(b)), with no overflow on the way", 0, .saves = TN_SAVES_INPUTS)
