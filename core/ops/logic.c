/* Truth values: their logic, and tests of what kind a number is. */
#include "dispatch/trace.h"
#include "ops/ops.h"

#include <math.h>

#define TEST(name, text, ...) \
    TN_BUILTIN(name, .summary = text, .flags = TN_OP_ELEMENTWISE | TN_OP_CONSTANT, __VA_ARGS__)

static tn_status logical_infer(const tn_op_call *call, tn_inference *inference)
{
    inference->operand_dtype = inference->outputs[0].dtype = TN_BOOL;
    return tn_broadcast_inputs(call, &inference->outputs[0].shape);
}

#define LOGICAL(name, text, OPCODE) \
    TEST(name, text, .input_count = 2, .infer = logical_infer, TN_OPCODE(OPCODE), \
         .samples = tn_samples_any); \
    TN_BINARY_FUNCTION(name)

LOGICAL(logical_and, "whether neither a nor b is zero", AND)
LOGICAL(logical_or, "whether a or b is not zero", OR)
LOGICAL(logical_xor, "whether just one of a and b is zero", XOR)

#define UNARY(name, text, ...) \
    TEST(name, text, .input_count = 1, .samples = tn_samples_any, __VA_ARGS__); \
    TN_UNARY_FUNCTION(name)

static tn_tensor *invert_lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0];
    return tn_bitwise_xor(x, tn_emit_cast(tn_scalar_int(-1), x->dtype));
}

UNARY(logical_not, "whether x is zero", .infer = logical_infer, .lower = invert_lower)
UNARY(bitwise_invert, "~x", .dtypes = TN_BITS, .infer = tn_infer_promoted, .lower = invert_lower)

tn_status tn_infer_float_test(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = tn_infer_float(call, inference);
    inference->outputs[0].dtype = TN_BOOL;
    return status;
}

static tn_tensor *isnan_lower(const tn_op_call *call)
{
    return tn_not_equal(call->inputs[0], call->inputs[0]);
}

static tn_tensor *isinf_lower(const tn_op_call *call)
{
    return tn_equal(tn_abs(call->inputs[0]), tn_scalar(INFINITY));
}

static tn_tensor *isfinite_lower(const tn_op_call *call)
{
    return tn_less(tn_abs(call->inputs[0]), tn_scalar(INFINITY));
}

UNARY(isnan, "whether x is NaN", .infer = tn_infer_float_test, .lower = isnan_lower)
UNARY(isinf, "whether x is infinite", .infer = tn_infer_float_test, .lower = isinf_lower)
UNARY(isfinite, "whether x is neither infinite nor NaN", .infer = tn_infer_float_test,
      .lower = isfinite_lower)

/* ---- isclose ---- */

enum { RTOL, ATOL, EQUAL_NAN };

static tn_status isclose_infer(const tn_op_call *call, tn_inference *inference)
{
    for (int i = RTOL; i <= ATOL; i++)
        if (call->attributes[i].number < 0)
            return tn_fail(TN_ERROR_ARGUMENT, "%s is %g; it must not be negative",
                           call->op->def.attributes[i].name, call->attributes[i].number);
    tn_status status = tn_infer_promoted(call, inference);
    if (!tn_is_float(inference->operand_dtype))
        inference->operand_dtype = TN_FLOAT64;
    inference->outputs[0].dtype = TN_BOOL;
    return status;
}

static tn_tensor *isclose_lower(const tn_op_call *call)
{
    tn_tensor *a = call->inputs[0], *b = call->inputs[1], *error = tn_abs(tn_subtract(a, b));
    tn_tensor *allowed = tn_multiply(tn_abs(b), tn_scalar_attribute(call, RTOL));
    tn_tensor *close = tn_less_equal(error, tn_add(allowed, tn_scalar_attribute(call, ATOL)));
    close = tn_logical_and(close, tn_isfinite(error));
    close = tn_logical_or(close, tn_equal(a, b));
    if (!call->attributes[EQUAL_NAN].integer)
        return close;
    tn_tensor *a_is_nan = tn_isnan(a);
    return tn_logical_or(close, tn_logical_and(a_is_nan, tn_isnan(b)));
}

static void isclose_samples(tn_sampler *sampler)
{
    tn_samples_any(sampler);
    for (int i = RTOL; i <= ATOL; i++)
        tn_sample_attribute(sampler, i)->number = (double)tn_sample_integer(sampler, 0, 9) / 7;
    tn_sample_attribute(sampler, EQUAL_NAN)->integer = tn_sample_integer(sampler, 0, 1);
}

static const tn_attribute_def isclose_attributes[] = {
    {.name = "rtol", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = 1e-5},
    {.name = "atol", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = 1e-8},
    {.name = "equal_nan", .type = TN_ATTRIBUTE_BOOL}};

TEST(isclose, "|a - b| <= atol + rtol * |b|", .input_count = 2, TN_ATTRIBUTES(isclose_attributes),
     .infer = isclose_infer, .lower = isclose_lower, .samples = isclose_samples);

tn_tensor *tn_isclose(tn_tensor *a, tn_tensor *b, double rtol, double atol, bool equal_nan)
{
    return tn_apply(&isclose_op, TN_INPUTS(a, b),
                    TN_VALUES({.number = rtol}, {.number = atol}, {.integer = equal_nan}));
}
