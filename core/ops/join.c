/* Joining tensors along an axis, and cutting one into several. */
#include "ops/view.h"

#include <inttypes.h>

static const tn_attribute_def split_attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INTEGER},
    {.name = "sizes", .type = TN_ATTRIBUTE_LIST},
    {.name = "count", .type = TN_ATTRIBUTE_INTEGER}};

/* After `infer` has accepted it. */
static int axis_of(const tn_op_call *call, int rank)
{
    return (int)(call->attributes[0].integer + rank) % rank;
}

tn_tensor *tn_apply_to_list(const tn_op *op, tn_tensor *const *tensors, int count,
                            const tn_attribute *attributes)
{
    tn_tensor *inputs[TN_MAX_INPUTS] = {0};
    if (!tensors || count < 1 || count > TN_MAX_INPUTS)
        return tn_error(tn_fail(TN_ERROR_ARGUMENT, "%s: it cannot take %s%d tensors", op->def.name,
                                tensors ? "" : "NULL as ", count));
    for (int i = 0; i < count; i++)
        if (!(inputs[i] = tensors[i]))
            return tn_error(tn_fail(TN_ERROR_ARGUMENT, "%s: a tensor is NULL", op->def.name));
    return tn_apply(op, inputs, attributes);
}

/* ---- concat and stack ---- */

static tn_status fail_to_match(const tn_op_call *call, int input, const char *rule)
{
    return tn_fail(TN_ERROR_SHAPE, "shapes %s and %s differ; they must be equal%s",
                   tn_shape_text(*tn_input_shape(call, 0)).text,
                   tn_shape_text(*tn_input_shape(call, input)).text, rule);
}

static tn_status infer_joined_dtype(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = tn_promote_inputs(call, 0, &inference->operand_dtype);
    inference->outputs[0].dtype = inference->operand_dtype;
    return status;
}

/* Where an input starts along the axis. */
static int64_t offset_of(const tn_op_call *call, int axis, int input)
{
    int64_t offset = 0;
    for (int i = 0; i < input; i++)
        offset += call->inputs[i] ? tn_size(call->inputs[i], axis) : 0;
    return offset;
}

static tn_status concat_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_shape *shape = &inference->outputs[0].shape;
    int axis;
    *shape = *tn_input_shape(call, 0);
    tn_status status = tn_resolve_axis(call->attributes[0].integer, shape->rank, &axis);
    if (status)
        return status;
    for (int i = 1; i < call->input_count; i++) {
        shape->sizes[axis] = tn_size(call->inputs[i], axis);
        if (call->inputs[i] && !tn_shape_equal(shape, tn_input_shape(call, i)))
            return fail_to_match(call, i, " but for the joined axis");
    }
    shape->sizes[axis] = offset_of(call, axis, call->input_count);
    return infer_joined_dtype(call, inference);
}

static tn_tensor *part_for(const tn_op_call *call, tn_tensor *whole, int input)
{
    int axis = axis_of(call, tn_rank(call->inputs[0]));
    return tn_narrow(whole, axis, offset_of(call, axis, input), offset_of(call, axis, input + 1));
}

static tn_tensor *concat_lower(const tn_op_call *call)
{
    tn_shape shape = *tn_input_shape(call, 0);
    int axis = axis_of(call, shape.rank);
    shape.sizes[axis] = offset_of(call, axis, call->input_count);
    tn_tensor *whole = tn_empty(shape, call->inputs[0]->dtype);
    tn_status status = TN_OK;
    for (int i = 0; !status && i < call->input_count; i++)
        if (call->inputs[i])
            status = tn_assign(part_for(call, whole, i), call->inputs[i]);
    return status ? tn_error(status) : whole;
}

static tn_tensor *concat_vjp(const tn_op_call *call, int input)
{
    return part_for(call, call->grads[0], input);
}

static void concat_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_operand(sampler, 1);
    int axis = tn_sample_axis(sampler, shape);
    tn_sample_attribute(sampler, 0)->integer = axis;
    for (int64_t more = tn_sample_integer(sampler, 0, 2); more > 0; more--) {
        shape.sizes[(axis + shape.rank) % shape.rank] = tn_sample_integer(sampler, 0, 3);
        tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    }
}

TN_BUILTIN(concat, .summary = "tensors joined along an axis that they have", TN_MANY_INPUTS,
           .attributes = split_attributes, .attribute_count = 1, .flags = TN_OP_KEEPS_HALVES,
           .infer = concat_infer, .lower = concat_lower, .vjp = concat_vjp,
           .saves = TN_SAVES_NOTHING, .samples = concat_samples);

static tn_status stack_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_shape *shape = tn_input_shape(call, 0);
    int axis, count = 1;
    for (int i = 1; i < call->input_count; i++) {
        count += call->inputs[i] != NULL;
        if (call->inputs[i] && !tn_shape_equal(shape, tn_input_shape(call, i)))
            return fail_to_match(call, i, "");
    }
    tn_status status = tn_resolve_axis(call->attributes[0].integer, shape->rank + 1, &axis);
    if (!status)
        status = tn_shape_splice(shape, axis, 0, &TN_SHAPE(count), &inference->outputs[0].shape);
    return status ? status : infer_joined_dtype(call, inference);
}

static tn_tensor *stack_lower(const tn_op_call *call)
{
    tn_tensor *layers[TN_MAX_INPUTS];
    for (int i = 0; i < TN_MAX_INPUTS; i++)
        layers[i] = call->inputs[i]
                        ? tn_expand_dims(call->inputs[i], (int)call->attributes[0].integer)
                        : NULL;
    return tn_apply(&concat_op, layers, call->attributes);
}

static void stack_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_operand(sampler, 0);
    tn_sample_attribute(sampler, 0)->integer =
        tn_sample_integer(sampler, -shape.rank - 1, shape.rank);
    for (int64_t more = tn_sample_integer(sampler, 0, 2); more > 0; more--)
        tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
}

TN_BUILTIN(stack, .summary = "tensors joined along a new axis", TN_MANY_INPUTS,
           .attributes = split_attributes, .attribute_count = 1,
           .flags = TN_OP_KEEPS_HALVES | TN_OP_INLINE, .infer = stack_infer, .lower = stack_lower,
           .samples = stack_samples);

/* More tensors than one call takes are joined in groups, and then the groups are. */
static tn_tensor *join(const tn_op *op, tn_tensor *const *tensors, int count, int axis)
{
    if (!tensors || count <= TN_MAX_INPUTS)
        return tn_apply_to_list(op, tensors, count, TN_VALUES({.integer = axis}));
    int size = TN_MAX_INPUTS, made = 0;
    while ((count - 1) / size >= TN_MAX_INPUTS)
        size *= TN_MAX_INPUTS;
    tn_scope *scope = tn_scope_open();
    tn_tensor *groups[TN_MAX_INPUTS];
    for (int left = count; left > 0; left -= size)
        groups[made++] = join(op, tensors + (count - left), left < size ? left : size, axis);
    return tn_scope_return(scope, join(&concat_op, groups, made, axis));
}

tn_tensor *tn_concat(tn_tensor *const *tensors, int count, int axis)
{
    return join(&concat_op, tensors, count, axis);
}

tn_tensor *tn_stack(tn_tensor *const *tensors, int count, int axis)
{
    return join(&stack_op, tensors, count, axis);
}

/* ---- split ---- */

/* `sizes` is NULL for equal parts. */
static tn_status check_parts(const tn_tensor *x, const int64_t *sizes, int count,
                             int64_t given_axis, int *axis)
{
    if (tn_resolve_axis(given_axis, tn_rank(x), axis))
        return TN_ERROR_INDEX;
    int64_t left = sizes ? tn_size(x, *axis) : tn_size(x, *axis) % count;
    for (int i = 0; sizes && i < count && left >= 0; i++)
        left = sizes[i] < 0 ? -1 : left - sizes[i];
    if (left != 0)
        return tn_fail(TN_ERROR_SHAPE, "%d %s do not make up axis %d of shape %s", count,
                       sizes ? "parts of those sizes" : "equal parts", *axis,
                       tn_shape_text(x->layout.shape).text);
    return TN_OK;
}

static tn_status split_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_tensor *x = call->inputs[0];
    const tn_shape *sizes = &call->attributes[1].list;
    int64_t count = call->attributes[2].integer;
    if (sizes->rank ? count != 0 : count < 1 || count > TN_MAX_OUTPUTS)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "it takes either sizes or a count from 1 to %d, not %s and %" PRId64,
                       TN_MAX_OUTPUTS, tn_shape_text(*sizes).text, count);
    int axis;
    inference->output_count = sizes->rank + (int)count;
    tn_status status = check_parts(x, count ? NULL : sizes->sizes, inference->output_count,
                                   call->attributes[0].integer, &axis);
    for (int i = 0; !status && i < inference->output_count; i++) {
        inference->outputs[i].dtype = x->dtype;
        inference->outputs[i].shape = x->layout.shape;
        inference->outputs[i].shape.sizes[axis] =
            count ? tn_size(x, axis) / count : sizes->sizes[i];
    }
    return status;
}

static tn_tensor *split_lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0];
    int axis = axis_of(call, tn_rank(x));
    int64_t count = call->attributes[2].integer, start = 0;
    for (int i = 0; i < call->output_count; i++) {
        int64_t size = count ? tn_size(x, axis) / count : call->attributes[1].list.sizes[i];
        call->results[i] = tn_narrow(x, axis, start, start + size);
        start += size;
    }
    return call->results[0];
}

static tn_tensor *split_vjp(const tn_op_call *call, int input)
{
    return tn_concat(call->grads, call->output_count, axis_of(call, tn_rank(call->inputs[input])));
}

static void split_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_operand(sampler, 1);
    int axis = tn_sample_axis(sampler, shape);
    int64_t size = shape.sizes[(axis + shape.rank) % shape.rank];
    int64_t first = tn_sample_integer(sampler, size > 0, size);
    tn_sample_attribute(sampler, 0)->integer = axis;
    if (size % 3 == 0)
        tn_sample_attribute(sampler, 2)->integer = 3;
    else
        tn_sample_attribute(sampler, 1)->list = TN_SHAPE(first, size - first);
}

TN_BUILTIN(split,
           .summary = "x cut along an axis, into parts of given sizes or a count of equal ones",
           .input_count = 1, TN_ATTRIBUTES(split_attributes),
           .flags = TN_OP_VIEW | TN_OP_KEEPS_HALVES, .infer = split_infer, .lower = split_lower,
           .vjp = split_vjp, .saves = TN_SAVES_NOTHING, .samples = split_samples);

/* As many parts as one call gives, from *start on. */
static tn_status split_group(tn_tensor *x, int axis, const tn_shape *sizes, int64_t *start,
                             tn_tensor **parts)
{
    int64_t stop = *start;
    for (int i = 0; i < sizes->rank; i++)
        stop += sizes->sizes[i];
    tn_tensor *span = stop - *start == tn_size(x, axis) ? NULL : tn_narrow(x, axis, *start, stop);
    tn_tensor *outputs[TN_MAX_OUTPUTS];
    int count;
    tn_status status = tn_apply_outputs(
        &split_op, span ? &span : &x, 1,
        TN_VALUES({.integer = axis}, {.list = *sizes}, {.integer = 0}), outputs, &count);
    for (int i = 0; i < count; i++)
        parts[i] = outputs[i];
    tn_release(span);
    *start = stop;
    return status;
}

/* Puts an error in place of each part, the first `made` of which exist. */
static tn_status fail_parts(tn_status status, tn_tensor **parts, int made, int count)
{
    for (int i = 0; i < count; i++) {
        tn_release(i < made ? parts[i] : NULL);
        parts[i] = tn_error(status);
    }
    return status;
}

/* It reads no size, so that one may be a named dimension. */
static tn_status split_at_once(tn_tensor *x, const int64_t *sizes, int count, int axis,
                               tn_tensor **parts)
{
    tn_attribute attributes[] = {{.integer = axis}, {.list = {0}}, {.integer = sizes ? 0 : count}};
    for (tn_shape *list = &attributes[1].list; sizes && list->rank < count; list->rank++)
        list->sizes[list->rank] = sizes[list->rank];
    tn_tensor *outputs[TN_MAX_OUTPUTS];
    int made;
    tn_status status = tn_apply_outputs(&split_op, &x, 1, attributes, outputs, &made);
    for (int i = 0; i < count; i++)
        parts[i] = status ? tn_error(status) : outputs[i];
    return status;
}

tn_status tn_split(tn_tensor *x, const int64_t *sizes, int count, int axis, tn_tensor **parts)
{
    if (count < 1 || !parts)
        return tn_fail(TN_ERROR_ARGUMENT, "split: it needs room for at least one part");
    if (count <= TN_MAX_OUTPUTS && !tn_failed(x))
        return split_at_once(x, sizes, count, axis, parts);
    tn_status status = tn_status_of(x);
    if (!status && (status = check_parts(x, sizes, count, axis, &axis)))
        tn_fail_in(status, "split");
    int made = 0;
    for (int64_t start = 0; !status && made < count;) {
        tn_shape group = {0};
        for (; group.rank < TN_MAX_OUTPUTS && made + group.rank < count; group.rank++)
            group.sizes[group.rank] = sizes ? sizes[made + group.rank] : tn_size(x, axis) / count;
        status = split_group(x, axis, &group, &start, parts + made);
        made += status ? 0 : group.rank;
    }
    return status ? fail_parts(status, parts, made, count) : TN_OK;
}

/* ---- unstack ---- */

static tn_status unstack_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_shape *shape = tn_input_shape(call, 0);
    int axis;
    if (tn_resolve_axis(call->attributes[0].integer, shape->rank, &axis))
        return TN_ERROR_INDEX;
    if (shape->sizes[axis] < 1 || shape->sizes[axis] > TN_MAX_OUTPUTS)
        return tn_fail(TN_ERROR_SHAPE,
                       "one call gives 1 to %d layers, not the %" PRId64 " of axis %d; use slice",
                       TN_MAX_OUTPUTS, shape->sizes[axis], axis);
    inference->output_count = (int)shape->sizes[axis];
    for (int i = 0; i < inference->output_count; i++) {
        inference->outputs[i].dtype = call->inputs[0]->dtype;
        inference->outputs[i].shape = tn_shape_reduced(shape, 1U << axis, false);
    }
    return TN_OK;
}

static tn_tensor *unstack_lower(const tn_op_call *call)
{
    int axis = axis_of(call, tn_rank(call->inputs[0]));
    tn_cut cuts[TN_MAX_RANK] = {TN_WHOLE};
    for (int i = 0; i < call->output_count; i++) {
        cuts[axis] = (tn_cut)TN_AT(i);
        call->results[i] = tn_slice(call->inputs[0], cuts, axis + 1);
    }
    return call->results[0];
}

static tn_tensor *unstack_vjp(const tn_op_call *call, int input)
{
    return tn_stack(call->grads, call->output_count, axis_of(call, tn_rank(call->inputs[input])));
}

static void unstack_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_shape(sampler, 1);
    int axis = tn_sample_axis(sampler, shape);
    shape.sizes[(axis + shape.rank) % shape.rank] = tn_sample_integer(sampler, 1, 3);
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    tn_sample_attribute(sampler, 0)->integer = axis;
}

TN_BUILTIN(unstack, .summary = "each layer of x along an axis, without that axis", .input_count = 1,
           .attributes = split_attributes, .attribute_count = 1,
           .flags = TN_OP_VIEW | TN_OP_KEEPS_HALVES, .infer = unstack_infer, .lower = unstack_lower,
           .vjp = unstack_vjp, .saves = TN_SAVES_NOTHING, .samples = unstack_samples);

tn_status tn_unstack(tn_tensor *x, int count, int axis, tn_tensor **layers)
{
    if (count < 0 || (count && !layers))
        return tn_fail(TN_ERROR_ARGUMENT, "unstack: there is no room for %d layers", count);
    tn_status status = tn_status_of(x);
    if (!status && tn_resolve_axis(axis, tn_rank(x), &axis))
        status = tn_fail_in(TN_ERROR_INDEX, "unstack");
    if (!status && tn_size(x, axis) != count)
        status = tn_fail(TN_ERROR_SHAPE, "unstack: axis %d of shape %s does not have %d layers",
                         axis, tn_shape_text(x->layout.shape).text, count);
    int made = 0;
    for (int more; !status && made < count; made += more) {
        tn_tensor *group = tn_narrow(x, axis, made, (int64_t)made + TN_MAX_OUTPUTS);
        tn_tensor *outputs[TN_MAX_OUTPUTS];
        status =
            tn_apply_outputs(&unstack_op, &group, 1, TN_VALUES({.integer = axis}), outputs, &more);
        for (int i = 0; i < more; i++)
            layers[made + i] = outputs[i];
        tn_release(group);
    }
    return status ? fail_parts(status, layers, made, count) : TN_OK;
}
