/* Running a record's `infer`, and the rules that most element-wise ops share. */
#include "dispatch/op.h"

#include <tenon/infer.h>

tn_status tn_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_op_def *def = &call->op->def;
    inference->output_count = 1;
    inference->operand_dtype = TN_DTYPE_DEFAULT;
    inference->unconverted = 0;
    inference->outputs[0].dtype = TN_DTYPE_DEFAULT;
    inference->outputs[0].shape.rank = 0;
    tn_status status = def->infer(call, inference);
    if (status)
        return status;
    if (inference->output_count - def->hidden_outputs < !def->writes ||
        inference->output_count > TN_MAX_OUTPUTS)
        return tn_fail(TN_ERROR_PLUGIN, "`infer` gave %d outputs", inference->output_count);
    for (int i = 0; !status && i < inference->output_count; i++) {
        status = tn_check_shape(&inference->outputs[i].shape);
        if (!status)
            status = tn_check_dtype(inference->outputs[i].dtype);
    }
    if (status || !def->dtypes)
        return status;
    tn_dtype dtype = inference->operand_dtype ? inference->operand_dtype
                     : call->input_count      ? tn_dtype_of(call->inputs[0])
                                              : inference->outputs[0].dtype;
    if (tn_dtype_in(dtype, def->dtypes))
        return TN_OK;
    tn_fail(TN_ERROR_DTYPE, "it is not defined for %s; cast to one of", tn_dtype_name(dtype));
    for (tn_dtype other = TN_BOOL; other < TN_DTYPE_END; other++)
        if (tn_dtype_in(other, def->dtypes))
            tn_error_append(" %s", tn_dtype_name(other));
    return TN_ERROR_DTYPE;
}

tn_status tn_broadcast_inputs(const tn_op_call *call, tn_shape *shape)
{
    shape->rank = 0;
    for (int i = 0; i < call->input_count; i++) {
        const tn_tensor *x = call->inputs[i];
        if (x && shape->rank == 0)
            *shape = x->layout.shape;
        else if (x && tn_broadcast_with(shape, &x->layout.shape))
            return TN_ERROR_SHAPE;
    }
    return TN_OK;
}

tn_status tn_promote_inputs(const tn_op_call *call, uint32_t left_out, tn_dtype *dtype)
{
    tn_dtype tensors = TN_BOOL, scalars = TN_BOOL;
    for (int i = 0; i < call->input_count; i++) {
        const tn_tensor *x = call->inputs[i];
        if (!x || left_out >> i & 1)
            continue;
        tn_dtype *so_far = x->form == TN_FORM_SCALAR ? &scalars : &tensors;
        tn_dtype both = *so_far == TN_BOOL || *so_far == x->dtype
                            ? x->dtype
                            : tn_promote_dtypes(*so_far, x->dtype);
        if (!both)
            return tn_fail(TN_ERROR_DTYPE, "no dtype holds both %s and %s; cast one with tn_astype",
                           tn_dtype_name(*so_far), tn_dtype_name(x->dtype));
        *so_far = both;
    }
    bool higher_kind = tensors == TN_BOOL || (tn_is_float(scalars) && !tn_is_float(tensors));
    *dtype = higher_kind ? scalars : tensors;
    return TN_OK;
}

tn_status tn_infer_promoted(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = tn_promote_inputs(call, inference->unconverted, &inference->operand_dtype);
    inference->outputs[0].dtype = inference->operand_dtype;
    return status ? status : tn_broadcast_inputs(call, &inference->outputs[0].shape);
}

tn_status tn_infer_float(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = tn_infer_promoted(call, inference);
    if (!tn_is_float(inference->operand_dtype))
        inference->outputs[0].dtype = inference->operand_dtype = TN_FLOAT32;
    return status;
}

void tn_widen_for_scalars(const tn_op_call *call, tn_inference *inference)
{
    tn_dtype dtype = inference->operand_dtype;
    for (int i = 0; !tn_is_float(dtype) && i < call->input_count; i++) {
        const tn_tensor *x = call->inputs[i];
        if (x && x->form == TN_FORM_SCALAR && !tn_dtype_holds(dtype, x->scalar.int64))
            inference->operand_dtype = dtype == TN_UINT64 ? TN_FLOAT64 : TN_INT64;
    }
}
