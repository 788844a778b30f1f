/* Which ops have a sparse form, and the forms that leave the keys as they are. */
#include "sparse/sparse.h"

#include <string.h>

static tn_tensor *on_values(const tn_op_call *call, const tn_inference *inference)
{
    (void)inference;
    tn_tensor *x = call->inputs[0];
    return tn_with_stored(x, tn_apply(call->op, &x->sparse.values, call->attributes));
}

static tn_tensor *moved_to_device(const tn_op_call *call, const tn_inference *inference)
{
    enum { MAPPED = 1 };
    if (call->attributes[MAPPED].integer)
        return tn_error(tn_refuse_sparse("mapped memory"));
    tn_tensor *x = call->inputs[0], *keys = tn_apply(call->op, &x->sparse.keys, call->attributes);
    return tn_sparse_over(keys, tn_apply(call->op, &x->sparse.values, call->attributes),
                          &inference->outputs[0].shape);
}

static tn_tensor *with_new_shape(const tn_op_call *call, const tn_inference *inference)
{
    return tn_with_shape(call->inputs[0], &inference->outputs[0].shape);
}

static tn_tensor *broadcast(const tn_op_call *call, const tn_inference *inference)
{
    return tn_repeat_entries(call->inputs[0], &inference->outputs[0].shape);
}

/* For an op whose lowering calls only ops that have a sparse form. */
static tn_tensor *lowered(const tn_op_call *call, const tn_inference *inference)
{
    (void)inference;
    return call->op->def.lower(call);
}

/* The op with `x` in the place of its sparse input. */
static tn_tensor *applied_to(const tn_op_call *call, tn_tensor *x)
{
    tn_tensor *inputs[TN_MAX_INPUTS];
    for (int i = 0; i < call->input_count; i++)
        inputs[i] = tn_has_sparse_form(call->inputs[i]) ? x : call->inputs[i];
    return tn_apply(call->op, inputs, call->attributes);
}

/* The one input that is no scalar, or NULL. */
static tn_tensor *lone_tensor(const tn_op_call *call)
{
    tn_tensor *found = NULL;
    for (int i = 0; i < call->input_count; i++) {
        if (!call->inputs[i] || call->inputs[i]->form == TN_FORM_SCALAR)
            continue;
        if (found)
            return NULL;
        found = call->inputs[i];
    }
    return found;
}

/* The op itself says whether it keeps zero, so a plugin's has this form too. */
static tn_tensor *if_zero_is_kept(const tn_op_call *call, const tn_inference *inference)
{
    tn_tensor *x = lone_tensor(call);
    if (!x || inference->output_count != 1)
        return tn_error(tn_refuse_sparse(NULL));
    double from_zero;
    tn_status status = tn_item(applied_to(call, tn_zeros(TN_RANK0, x->dtype)), &from_zero);
    if (status)
        return tn_error(status);
    if (from_zero == 0)
        return tn_with_stored(x, applied_to(call, x->sparse.values));
    tn_refuse_sparse(NULL);
    return tn_error(
        tn_fail(TN_ERROR_UNSUPPORTED, "it does not keep 0 as 0, so %s", tn_last_error()));
}

static const struct {
    const char *op;
    tn_sparse_rule *rule;
} rules[] = {
    {"add", tn_sparse_add},
    {"subtract", tn_sparse_subtract},
    {"multiply", tn_sparse_multiply},
    {"divide", tn_sparse_left_combine},
    {"pow", tn_sparse_left_combine},
    {"log_base", tn_sparse_left_combine},
    {"add_n", lowered},
    {"subtract_n", lowered},
    {"multiply_n", lowered},
    {"divide_n", lowered},
    {"matmul", tn_sparse_matmul},
    {"sum", tn_sparse_sum},
    {"mean", tn_sparse_mean},
    {"slice", tn_sparse_rearrange},
    {"permute_dims", tn_sparse_rearrange},
    {"swap_axes", tn_sparse_rearrange},
    {"matrix_transpose", tn_sparse_rearrange},
    {"moveaxis", tn_sparse_rearrange},
    {"flip", tn_sparse_rearrange},
    {"reshape", tn_sparse_reshape},
    {"flatten", with_new_shape},
    {"flatten_2d", with_new_shape},
    {"expand_dims", with_new_shape},
    {"uprank", with_new_shape},
    {"squeeze", with_new_shape},
    {"broadcast_to", broadcast},
    {"astype", on_values},
    {"copy", on_values},
    {"identity", on_values},
    {"detach", on_values},
    {"contiguous", on_values},
    {"to", moved_to_device},
};

/* NULL if it has none. */
static tn_sparse_rule *rule_for(const tn_op_def *def)
{
    for (int i = 0; i < TN_COUNT(rules); i++)
        if (strcmp(def->name, rules[i].op) == 0)
            return rules[i].rule;
    return def->flags & TN_OP_ELEMENTWISE && !def->writes ? if_zero_is_kept : NULL;
}

/* tn_infer would hold the result to the limit of dense shapes, and so does `reshape` itself. */
static tn_status infer(const tn_op_call *call, tn_sparse_rule *rule, tn_inference *inference)
{
    const tn_op_def *def = &call->op->def;
    *inference = (tn_inference){.output_count = 1};
    tn_status status = rule == tn_sparse_reshape ? TN_OK : def->infer(call, inference);
    if (status)
        return status;
    if (def->dtypes && inference->operand_dtype &&
        !tn_dtype_in(inference->operand_dtype, def->dtypes))
        return tn_fail(TN_ERROR_DTYPE, "it is not defined for %s; cast with tn_astype",
                       tn_dtype_name(inference->operand_dtype));
    return tn_check_sparse_shape(&inference->outputs[0].shape);
}

tn_tensor *tn_run_sparse_form(const tn_op_call *call)
{
    tn_inference inference;
    tn_sparse_rule *rule = rule_for(&call->op->def);
    if (!rule)
        return tn_error(tn_refuse_sparse(NULL));
    tn_status status = infer(call, rule, &inference);
    if (status)
        return tn_error(status);
    tn_device *outer = tn_this_thread.device;
    tn_this_thread.device = call->device;
    bool strict = tn_set_strict_shapes(false);
    tn_tensor *result = rule(call, &inference);
    tn_set_strict_shapes(strict);
    tn_this_thread.device = outer;
    return result;
}
