/* What the built-in ops share. */
#ifndef TENON_OPS_OPS_H
#define TENON_OPS_OPS_H

#include "dispatch/op.h"

#include <tenon/infer.h>
#include <tenon/network.h>
#include <tenon/ops.h>
#include <tenon/samples.h>

/* The fields of a record that is one opcode. */
#define TN_OPCODE(NAME) \
    .lower = tn_lower_opcode, .data = &(const tn_opcode) \
    { \
        TN_OPCODE_##NAME \
    }
tn_tensor *tn_lower_opcode(const tn_op_call *call);

/* The public function of an op with no attributes. */
#define TN_UNARY_FUNCTION(name) \
    tn_tensor *tn_##name(tn_tensor *x) \
    { \
        return tn_apply(&name##_op, &x, NULL); \
    }
#define TN_BINARY_FUNCTION(name) \
    tn_tensor *tn_##name(tn_tensor *a, tn_tensor *b) \
    { \
        return tn_apply(&name##_op, TN_INPUTS(a, b), NULL); \
    }

static inline const tn_shape *tn_input_shape(const tn_op_call *call, int input)
{
    return &call->inputs[input]->layout.shape;
}

/* The fields of a record that takes from one to TN_MAX_INPUTS tensors. */
#define TN_MANY_INPUTS .input_count = TN_MAX_INPUTS, .optional_inputs = TN_MAX_INPUTS - 1

#define TN_SHAPE_ATTRIBUTE \
    { \
        .name = "shape", .type = TN_ATTRIBUTE_LIST, .required = true \
    }

/* Runs an op of many inputs on up to TN_MAX_INPUTS tensors, none of them NULL. */
tn_tensor *tn_apply_to_list(const tn_op *op, tn_tensor *const *tensors, int count,
                            const tn_attribute *attributes);

/* The dtype that an attribute names, or float32. */
static inline tn_dtype tn_dtype_attribute(const tn_op_call *call, int position)
{
    return call->attributes[position].integer ? (tn_dtype)call->attributes[position].integer
                                              : TN_FLOAT32;
}

/* A number attribute as a scalar. */
static inline tn_tensor *tn_scalar_attribute(const tn_op_call *call, int position)
{
    return tn_scalar(call->attributes[position].number);
}

/* A view of the elements from `start` up to `stop` along an axis that is not negative. */
tn_tensor *tn_narrow(tn_tensor *x, int axis, int64_t start, int64_t stop);

/* One output with the shape and dtype of the first input. */
tn_status tn_infer_same(const tn_op_call *call, tn_inference *inference);

/* A bool for each element, read as a float. */
tn_status tn_infer_float_test(const tn_op_call *call, tn_inference *inference);

tn_status tn_infer_writes_only(const tn_op_call *call, tn_inference *inference);

tn_tensor *tn_vjp_pass(const tn_op_call *call, int input);
tn_tensor *tn_vjp_zero(const tn_op_call *call, int input);

/* `x` where `condition` holds, and 0 elsewhere. */
tn_tensor *tn_masked(tn_tensor *condition, tn_tensor *x);

/* Undoes a broadcast from `shape`. */
tn_tensor *tn_sum_to_shape(tn_tensor *x, tn_shape shape);

/* 0 to size - 1 along one axis of a tensor of that rank, whose other sizes are 1. */
tn_tensor *tn_positions_along(int rank, int axis, int64_t size);

/* The gradient of tn_take(x, indices, axis), where `x` has `shape` and `axis` is not negative. */
tn_tensor *tn_untake(tn_tensor *grad, tn_shape shape, tn_tensor *indices, int axis);

/* Reads the size that `measure` gives as a tensor, for an op whose shape depends on its data. It
 * waits for the device. */
tn_status tn_read_size(const tn_op_call *call, tn_tensor *(*measure)(const tn_op_call *call),
                       int64_t *size);

/* Indices or labels: their check, and their conversion to int64. */
tn_status tn_check_indices(const tn_tensor *indices, const char *what);
tn_tensor *tn_as_indices(tn_tensor *indices);

/* Inputs and attributes for the samples of an op whose first two attributes are (axes, keepdims).
 */
void tn_sample_with_axes(tn_sampler *sampler, tn_domain domain, bool allow_empty);

#endif
