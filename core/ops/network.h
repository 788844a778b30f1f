/* What the ops of networks share. */
#ifndef TENON_OPS_NETWORK_H
#define TENON_OPS_NETWORK_H

#include "ops/ops.h"

/* Passes for NULL. `what` names the tensor in the message. */
static inline tn_status tn_expect_shape(const tn_tensor *x, const tn_shape *shape, const char *what)
{
    if (!x || tn_shape_equal(&x->layout.shape, shape))
        return TN_OK;
    return tn_fail(TN_ERROR_SHAPE, "%s has shape %s; it must be %s", what,
                   tn_shape_text(x->layout.shape).text, tn_shape_text(*shape).text);
}

/* One output of that shape, in the dtype that the inputs not marked `unconverted` meet in. */
static inline tn_status tn_infer_shaped(const tn_op_call *call, tn_shape shape,
                                        tn_inference *inference)
{
    tn_status status = tn_promote_inputs(call, inference->unconverted, &inference->operand_dtype);
    inference->outputs[0].dtype = inference->operand_dtype;
    inference->outputs[0].shape = shape;
    return status;
}

/* Gives the first output of an op that has several, and puts the rest in `results`, from 1 on. */
static inline tn_tensor *tn_apply_all(const tn_op *op, tn_tensor *const *inputs,
                                      const tn_attribute *attributes, tn_tensor **results)
{
    int count;
    tn_status status =
        tn_apply_outputs(op, inputs, op->def.input_count, attributes, results, &count);
    return status ? tn_error(status) : results[0];
}

static inline void tn_sample_optional(tn_sampler *sampler, tn_shape shape, tn_domain domain)
{
    if (tn_sample_integer(sampler, 0, 2))
        tn_sample_input(sampler, shape, domain);
    else
        tn_sample_absent(sampler);
}

static inline tn_tensor *tn_scaled(tn_tensor *x, tn_tensor *factor_or_null)
{
    return factor_or_null ? tn_multiply(x, factor_or_null) : x;
}

#define TN_REDUCTION_ATTRIBUTE \
    { \
        .name = "reduction", .type = TN_ATTRIBUTE_CHOICE, .choices = (const char *const[]) \
        { \
            "mean", "sum", "none", NULL \
        } \
    }

/* The mean, the sum or all of `losses`. */
tn_tensor *tn_reduce_losses(tn_tensor *losses, int64_t reduction);

/* Over the last axis. */
tn_tensor *tn_softmax_backward(tn_tensor *grad, tn_tensor *y);

#endif
