/* The masked softmax inside attention. */
#include "ops/attention.h"

#include <inttypes.h>
#include <math.h>

const tn_attribute_def tn_attention_attributes[ATTENTION_ATTRIBUTES] = {
    {.name = "is_causal", .type = TN_ATTRIBUTE_BOOL},
    {.name = "offset", .type = TN_ATTRIBUTE_INTEGER},
    {.name = "scale", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = NAN},
    {.name = "dropout_p", .type = TN_ATTRIBUTE_NUMBER}};

tn_status tn_check_masking(const tn_op_call *call, int position, const tn_shape *scores,
                           tn_inference *inference)
{
    const tn_tensor *mask = call->inputs[position];
    int64_t offset = call->attributes[OFFSET].integer;
    if (offset < -TN_MAX_ELEMENTS || offset > TN_MAX_ELEMENTS ||
        (offset && !call->attributes[IS_CAUSAL].integer))
        return tn_fail(TN_ERROR_ARGUMENT,
                       "the offset, %" PRId64 ", is too large, or is_causal is not set", offset);
    if (mask && mask->dtype != TN_BOOL && !tn_is_float(mask->dtype))
        return tn_fail(TN_ERROR_DTYPE, "the mask is %s; it must be bool or a float",
                       tn_dtype_name(mask->dtype));
    inference->unconverted = ~0U << position;
    return mask && tn_check_broadcasts_to(&mask->layout.shape, scores)
               ? tn_fail_in(TN_ERROR_SHAPE, "the mask")
               : TN_OK;
}

void tn_sample_masking(tn_sampler *sampler, tn_shape scores)
{
    int64_t kind = tn_sample_integer(sampler, 0, 2);
    if (kind == 0)
        tn_sample_absent(sampler);
    if (kind == 1)
        tn_sample_integers(sampler, tn_sample_broadcast(sampler, scores), TN_BOOL, 0, 1);
    if (kind == 2)
        tn_sample_input(sampler, tn_sample_broadcast(sampler, scores), TN_DOMAIN_ANY);
    bool causal = tn_sample_integer(sampler, 0, 1);
    tn_sample_attribute(sampler, IS_CAUSAL)->integer = causal;
    tn_sample_attribute(sampler, OFFSET)->integer = causal ? tn_sample_integer(sampler, -1, 3) : 0;
}

static tn_status weights_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_shape *shape = tn_input_shape(call, 0);
    if (shape->rank < 2)
        return tn_fail(TN_ERROR_SHAPE, "scores of shape %s are not (..., L, S)",
                       tn_shape_text(*shape).text);
    tn_status status = tn_check_masking(call, 1, shape, inference);
    return status ? status : tn_infer_shaped(call, *shape, inference);
}

static tn_tensor *scale_or_one(const tn_op_call *call)
{
    return tn_scalar(isnan(call->attributes[SCALE].number) ? 1 : call->attributes[SCALE].number);
}

static tn_tensor *weights_lower(const tn_op_call *call)
{
    tn_tensor *mask = call->inputs[1], *hidden = tn_scalar(-INFINITY);
    tn_tensor *scores = tn_multiply(call->inputs[0], scale_or_one(call));
    if (tn_element_count(scores) == 0)
        return scores;
    if (mask)
        scores = mask->dtype == TN_BOOL ? tn_where(mask, scores, hidden)
                                        : tn_add(scores, tn_convert(mask, scores->dtype));
    if (call->attributes[IS_CAUSAL].integer) {
        tn_tensor *rows = tn_flat_indices(TN_SHAPE(tn_size(call->inputs[0], -2), 1));
        tn_tensor *last_seen = tn_add(rows, tn_scalar_int(call->attributes[OFFSET].integer));
        scores = tn_where(
            tn_less_equal(tn_flat_indices(TN_SHAPE(tn_size(call->inputs[0], -1))), last_seen),
            scores, hidden);
    }
    tn_tensor *top = tn_max(scores, TN_AXES(-1), true), *blind = tn_equal(top, hidden);
    tn_tensor *weights = tn_exp(tn_subtract(scores, tn_where(blind, tn_scalar(0), top)));
    return tn_divide(weights, tn_where(blind, tn_scalar(1), tn_sum(weights, TN_AXES(-1), true)));
}

static tn_tensor *weights_vjp(const tn_op_call *call, int input)
{
    tn_tensor *grad = tn_softmax_backward(call->grads[0], call->outputs[0]);
    return input == 0 ? tn_multiply(grad, scale_or_one(call)) : grad;
}

static void weights_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_shape(sampler, 2);
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    tn_sample_masking(sampler, shape);
    tn_sample_attribute(sampler, SCALE)->number = 0.7;
}

TN_BUILTIN(
    attention_weights,
    .summary = "the softmax of scale * scores under a mask; zeros for a row that sees nothing",
    .input_count = 2, .optional_inputs = 1, TN_MASKING_ATTRIBUTES, .dtypes = TN_FLOATS,
    .infer = weights_infer, .lower = weights_lower, .vjp = weights_vjp, .saves = TN_SAVES_OUTPUTS,
    .samples = weights_samples);

tn_tensor *tn_attention_weights(tn_tensor *scores, tn_tensor *mask, const tn_attribute *attributes)
{
    return tn_apply(&attention_weights_op, TN_INPUTS(scores, mask), attributes);
}
