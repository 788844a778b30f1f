/* The parts that every optimiser's ops have in common. */
#include "nn/optimizer.h"

tn_status tn_infer_update(const tn_op_call *call, tn_inference *inference)
{
    inference->operand_dtype = call->inputs[TN_PARAMETER]->dtype;
    return tn_infer_writes_only(call, inference);
}

tn_status tn_infer_advance(const tn_op_call *call, int output_count, tn_inference *inference)
{
    inference->operand_dtype = call->inputs[0]->dtype;
    inference->output_count = output_count;
    for (int i = 0; i < output_count; i++) {
        inference->outputs[i].dtype = tn_dtype_attribute(call, 0);
        inference->outputs[i].shape = *tn_input_shape(call, 0);
    }
    return TN_OK;
}

static tn_tensor *factor_of(const tn_op_call *call)
{
    return call->inputs[call->input_count - 1];
}

tn_tensor *tn_update_gradient(const tn_op_call *call)
{
    tn_tensor *grad = call->inputs[TN_GRAD];
    if (factor_of(call))
        grad = tn_multiply(grad, factor_of(call));
    if (!call->attributes[TN_DECAYS].integer)
        return grad;
    return tn_add(
        grad, tn_multiply(call->inputs[TN_PARAMETER], tn_scalar_attribute(call, TN_WEIGHT_DECAY)));
}

tn_tensor *tn_update_result(const tn_op_call *call, int output_count)
{
    tn_tensor *skips = factor_of(call) ? tn_isnan(factor_of(call)) : NULL;
    tn_tensor **result = call->results + output_count;
    for (int i = 0; skips && i < call->input_count; i++) {
        if (call->op->def.writes >> i & 1) {
            *result = tn_where(skips, call->inputs[i], *result);
            result++;
        }
    }
    return call->results[0];
}

tn_shape tn_sample_update(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_shape(sampler, 0);
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    tn_sample_attribute(sampler, TN_DECAYS)->integer = tn_sample_integer(sampler, 0, 1);
    tn_sample_attribute(sampler, TN_WEIGHT_DECAY)->number = 0.1;
    return shape;
}

void tn_sample_factor(tn_sampler *sampler)
{
    if (tn_sample_integer(sampler, 0, 1))
        tn_sample_input(sampler, TN_RANK0, TN_DOMAIN_FRACTION);
}

tn_status tn_run_rule_op(const tn_op *op, tn_tensor *const *inputs, const tn_attribute *attributes,
                         tn_tensor **outputs)
{
    tn_tensor *none[TN_MAX_OUTPUTS];
    int count;
    return tn_apply_outputs(op, inputs, op->def.input_count, attributes, outputs ? outputs : none,
                            &count);
}

tn_tensor *tn_move_toward(tn_tensor *old, tn_tensor *new, tn_tensor *weight)
{
    return tn_add(old, tn_multiply(tn_subtract(new, old), weight));
}

tn_tensor *tn_running_square(tn_tensor *old, tn_tensor *kept, tn_tensor *x, tn_tensor *weight)
{
    old = tn_multiply(old, kept);
    return tn_add(old, tn_multiply(tn_multiply(x, weight), x));
}
