/* Reductions that are built from others. */
#include "ops/ops.h"

#include <math.h>

enum { AXES, KEEPDIMS, CORRECTION };

static const tn_attribute_def statistic_attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_LIST},
    {.name = "keepdims", .type = TN_ATTRIBUTE_BOOL},
    {.name = "correction", .type = TN_ATTRIBUTE_NUMBER}};

/* After `infer` has accepted the axes. */
static uint32_t mask_of(const tn_op_call *call)
{
    uint32_t mask;
    tn_resolve_axes(&call->attributes[AXES].list, tn_rank(call->inputs[0]), &mask);
    return mask;
}

static tn_shape reduced_shape(const tn_op_call *call, bool keep)
{
    return tn_shape_reduced(tn_input_shape(call, 0), mask_of(call), keep);
}

static tn_tensor *summed(const tn_op_call *call, tn_tensor *x)
{
    return tn_sum(x, call->attributes[AXES].list, call->attributes[KEEPDIMS].integer);
}

static tn_status float_infer(const tn_op_call *call, tn_inference *inference)
{
    uint32_t mask;
    tn_status status =
        tn_resolve_axes(&call->attributes[AXES].list, tn_rank(call->inputs[0]), &mask);
    if (!status)
        status = tn_infer_float(call, inference);
    if (!status)
        inference->outputs[0].shape = reduced_shape(call, call->attributes[KEEPDIMS].integer);
    return status;
}

static void statistic_samples(tn_sampler *sampler)
{
    tn_sample_with_axes(sampler, TN_DOMAIN_ANY, true);
    tn_sample_attribute(sampler, CORRECTION)->number = (double)tn_sample_integer(sampler, 0, 2) / 2;
}

/* ---- var and std ---- */

static tn_status spread_infer(const tn_op_call *call, tn_inference *inference)
{
    if (!isfinite(call->attributes[CORRECTION].number))
        return tn_fail(TN_ERROR_ARGUMENT, "the correction is %g",
                       call->attributes[CORRECTION].number);
    return float_infer(call, inference);
}

static double degrees_of_freedom(const tn_op_call *call)
{
    tn_shape folded = tn_shape_reduced(tn_input_shape(call, 0), ~mask_of(call), false);
    double degrees = (double)tn_shape_count(&folded) - call->attributes[CORRECTION].number;
    return degrees > 0 ? degrees : NAN;
}

static tn_tensor *mean_of(const tn_op_call *call)
{
    return tn_mean(call->inputs[0], call->attributes[AXES].list, true);
}

static tn_tensor *squared_distance_lower(const tn_op_call *call)
{
    return tn_square(tn_subtract(call->inputs[0], call->inputs[1]));
}

TN_HELPER(squared_distance, .input_count = 2, .flags = TN_OP_ELEMENTWISE, .infer = tn_infer_float,
          .lower = squared_distance_lower);

static tn_tensor *var_lower(const tn_op_call *call)
{
    tn_tensor *squares = tn_sum_of(&squared_distance_op, TN_INPUTS(call->inputs[0], mean_of(call)),
                                   call->attributes[AXES].list, call->attributes[KEEPDIMS].integer);
    return tn_divide(squares, tn_scalar(degrees_of_freedom(call)));
}

static tn_tensor *std_lower(const tn_op_call *call)
{
    return tn_sqrt(var_lower(call));
}

/* The gradient of x, given that of half the variance. */
static tn_tensor *spread_back(const tn_op_call *call, tn_tensor *grad)
{
    grad =
        tn_divide(tn_reshape(grad, reduced_shape(call, true)), tn_scalar(degrees_of_freedom(call)));
    return tn_multiply(tn_subtract(call->inputs[0], mean_of(call)), grad);
}

static tn_tensor *var_vjp(const tn_op_call *call, int input)
{
    return spread_back(call, tn_multiply(call->grads[input], tn_scalar(2)));
}

/* 0 where the values are all equal. */
static tn_tensor *std_vjp(const tn_op_call *call, int input)
{
    tn_tensor *std = call->outputs[input];
    std = tn_where(tn_equal(std, tn_scalar(0)), tn_scalar(INFINITY), std);
    return spread_back(call, tn_divide(call->grads[0], std));
}

#define SPREAD(name, text, SAVED) \
    TN_BUILTIN(name, .summary = text " over some axes, or all", .input_count = 1, \
               TN_ATTRIBUTES(statistic_attributes), .infer = spread_infer, .lower = name##_lower, \
               .vjp = name##_vjp, .saves = TN_SAVES_##SAVED, .samples = statistic_samples); \
    tn_tensor *tn_##name(tn_tensor *x, tn_shape axes, double correction, bool keepdims) \
    { \
        return tn_apply(&name##_op, &x, \
                        TN_VALUES({.list = axes}, {.integer = keepdims}, {.number = correction})); \
    }

SPREAD(var, "the variance", INPUTS)
SPREAD(std, "the standard deviation", BOTH)

/* ---- any, all, count_nonzero and logsumexp ---- */

#define REDUCTION(name, text, ...) \
    TN_BUILTIN(name, .summary = text " over some axes, or all", .input_count = 1, \
               .attributes = statistic_attributes, .attribute_count = 2, .lower = name##_lower, \
               .samples = statistic_samples, __VA_ARGS__); \
    tn_tensor *tn_##name(tn_tensor *x, tn_shape axes, bool keepdims) \
    { \
        return tn_apply(&name##_op, &x, TN_VALUES({.list = axes}, {.integer = keepdims})); \
    }

static tn_status truth_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = float_infer(call, inference);
    inference->operand_dtype = inference->outputs[0].dtype = TN_BOOL;
    return status;
}

/* The count is cast to bool. */
static tn_tensor *any_lower(const tn_op_call *call)
{
    return summed(call, call->inputs[0]);
}

static tn_tensor *all_lower(const tn_op_call *call)
{
    return tn_logical_not(summed(call, tn_logical_not(call->inputs[0])));
}

REDUCTION(any, "whether some element is not zero,", .flags = TN_OP_CONSTANT, .infer = truth_infer)
REDUCTION(all, "whether no element is zero,", .flags = TN_OP_CONSTANT, .infer = truth_infer)

static tn_status count_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = truth_infer(call, inference);
    inference->outputs[0].dtype = TN_INT64;
    return status;
}

static tn_tensor *count_nonzero_lower(const tn_op_call *call)
{
    return summed(call, call->inputs[0]);
}

REDUCTION(count_nonzero, "how many elements are not zero,", .flags = TN_OP_CONSTANT,
          .infer = count_infer)

/* The maximum, or 0 where there is no finite one. */
static tn_tensor *shift_of(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0];
    tn_tensor *shift = x->count ? tn_max(tn_detach(x), call->attributes[AXES].list, true)
                                : tn_zeros(reduced_shape(call, true), x->dtype);
    return tn_masked(tn_isfinite(shift), shift);
}

static tn_tensor *shifted_exp_lower(const tn_op_call *call)
{
    return tn_exp(tn_subtract(call->inputs[0], call->inputs[1]));
}

TN_HELPER(shifted_exp, .input_count = 2, .flags = TN_OP_ELEMENTWISE, .infer = tn_infer_float,
          .lower = shifted_exp_lower);

static tn_tensor *logsumexp_lower(const tn_op_call *call)
{
    tn_tensor *shift = shift_of(call);
    tn_tensor *logarithm =
        tn_log(tn_sum_of(&shifted_exp_op, TN_INPUTS(call->inputs[0], shift),
                         call->attributes[AXES].list, call->attributes[KEEPDIMS].integer));
    return tn_add(logarithm, tn_reshape(shift, tn_shape_of(logarithm)));
}

/* Not exp(x - result), whose difference loses all its digits for a large x. */
static tn_tensor *logsumexp_vjp(const tn_op_call *call, int input)
{
    tn_tensor *shift = shift_of(call);
    tn_tensor *weights = tn_apply(&shifted_exp_op, TN_INPUTS(call->inputs[0], shift), NULL);
    tn_tensor *scale = tn_divide(call->grads[input], summed(call, weights));
    return tn_multiply(weights, tn_reshape(scale, tn_shape_of(shift)));
}

REDUCTION(logsumexp, "log(sum(exp(x)))", .infer = float_infer, .vjp = logsumexp_vjp)
