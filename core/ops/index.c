/* Reading and writing by index. */
#include "dispatch/launch.h"
#include "ops/ops.h"

static const tn_attribute_def axis_attributes[] = {{.name = "axis", .type = TN_ATTRIBUTE_INTEGER}};

tn_status tn_check_indices(const tn_tensor *indices, const char *what)
{
    if (!tn_dtype_in(indices->dtype, TN_INTEGERS))
        return tn_fail(TN_ERROR_DTYPE, "the %s are %s; they must be integers", what,
                       tn_dtype_name(indices->dtype));
    return TN_OK;
}

tn_tensor *tn_as_indices(tn_tensor *indices)
{
    if (tn_dtype_of(indices) == TN_UINT64) /* a huge one must not wrap into range */
        indices = tn_minimum(indices, tn_scalar_int(INT64_MAX));
    return tn_convert(indices, TN_INT64);
}

/* After `infer` has accepted it. */
static int axis_of(const tn_op_call *call)
{
    int rank = tn_input_shape(call, 0)->rank;
    return (int)(call->attributes[0].integer + rank) % rank;
}

/* What every op here has: x, integer indices, and an axis of x. */
static tn_status infer_indexed(const tn_op_call *call, tn_inference *inference)
{
    int axis;
    inference->operand_dtype = inference->outputs[0].dtype = call->inputs[0]->dtype;
    inference->unconverted = 1U << 1;
    tn_status status = tn_check_indices(call->inputs[1], "indices");
    return status ? status
                  : tn_resolve_axis(call->attributes[0].integer, tn_rank(call->inputs[0]), &axis);
}

/* Adds x, picks its axis, and adds indices into that: of `shape`, or else for reading along it. */
static tn_shape sample_indexed(tn_sampler *sampler, const tn_shape *shape)
{
    tn_shape whole = tn_sample_shape(sampler, 1), indices = whole;
    int axis = (int)tn_sample_integer(sampler, 0, whole.rank - 1);
    whole.sizes[axis] += whole.sizes[axis] == 0;
    int64_t size = whole.sizes[axis], count = tn_sample_size(sampler, 2 * size + 2);
    for (int i = 0; i < whole.rank; i++)
        indices.sizes[i] = i == axis                          ? count
                           : tn_sample_integer(sampler, 0, 2) ? whole.sizes[i]
                                                              : 1;
    tn_sample_input(sampler, whole, TN_DOMAIN_ANY);
    tn_sample_integers(sampler, shape ? *shape : indices,
                       tn_sample_integer(sampler, 0, 3) ? TN_INT64 : TN_INT32, -size, size - 1);
    tn_sample_attribute(sampler, 0)->integer = axis - tn_sample_integer(sampler, 0, 1) * whole.rank;
    whole.sizes[axis] = count;
    return whole;
}

/* ---- take_along_axis ---- */

/* The shape of the indices, once they and x are broadcast on the other axes. */
static tn_status shape_along(const tn_op_call *call, tn_shape *shape)
{
    const tn_shape *indices = tn_input_shape(call, 1);
    *shape = *tn_input_shape(call, 0);
    shape->sizes[axis_of(call)] = 1;
    if (indices->rank == shape->rank && tn_broadcast_with(shape, indices) == TN_OK)
        return TN_OK;
    return tn_fail(TN_ERROR_SHAPE,
                   "indices of shape %s do not go with shape %s: they need its rank, and to "
                   "broadcast with it on all axes but %d",
                   tn_shape_text(*indices).text, tn_shape_text(*tn_input_shape(call, 0)).text,
                   axis_of(call));
}

static tn_status take_along_axis_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = infer_indexed(call, inference);
    return status ? status : shape_along(call, &inference->outputs[0].shape);
}

static tn_tensor *take_along_axis_lower(const tn_op_call *call)
{
    tn_shape shape;
    shape_along(call, &shape);
    return tn_gather(call->inputs[0], tn_as_indices(call->inputs[1]), axis_of(call), &shape, true);
}

static tn_tensor *added_to_zeros(tn_shape shape, tn_tensor *indices, tn_tensor *grad, int axis)
{
    tn_tensor *zeros = tn_broadcast_to(tn_zeros(TN_RANK0, tn_dtype_of(grad)), shape);
    return tn_scatter_add(zeros, indices, grad, axis);
}

static tn_tensor *take_along_axis_vjp(const tn_op_call *call, int input)
{
    tn_shape shape = call->grads[0]->layout.shape;
    shape.sizes[axis_of(call)] = tn_size(call->inputs[input], axis_of(call));
    return added_to_zeros(shape, call->inputs[1], call->grads[0], axis_of(call));
}

static void take_along_axis_samples(tn_sampler *sampler)
{
    sample_indexed(sampler, NULL);
}

static const tn_attribute_def last_axis_attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INTEGER, .fallback.integer = -1}};

TN_BUILTIN(take_along_axis, .summary = "for each index, the element that it picks along an axis",
           .input_count = 2, TN_ATTRIBUTES(last_axis_attributes), .flags = TN_OP_KEEPS_HALVES,
           .infer = take_along_axis_infer, .lower = take_along_axis_lower,
           .vjp = take_along_axis_vjp, .samples = take_along_axis_samples);

tn_tensor *tn_take_along_axis(tn_tensor *x, tn_tensor *indices, int axis)
{
    return tn_apply(&take_along_axis_op, TN_INPUTS(x, indices), TN_VALUES({.integer = axis}));
}

/* ---- take ---- */

/* All the indices along one axis of a tensor of that rank. */
static tn_tensor *lined_up(tn_tensor *indices, int rank, int axis)
{
    tn_shape shape = {.rank = rank};
    for (int i = 0; i < rank; i++)
        shape.sizes[i] = i == axis ? tn_element_count(indices) : 1;
    return tn_reshape(indices, shape);
}

static tn_status take_shape(const tn_op_call *call, tn_shape *shape)
{
    return tn_shape_splice(tn_input_shape(call, 0), axis_of(call), 1, tn_input_shape(call, 1),
                           shape);
}

static tn_status take_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = infer_indexed(call, inference);
    return status ? status : take_shape(call, &inference->outputs[0].shape);
}

static tn_tensor *take_lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0];
    int axis = axis_of(call);
    tn_shape flat = x->layout.shape, shape = {0};
    flat.sizes[axis] = call->inputs[1]->count;
    take_shape(call, &shape);
    tn_tensor *indices = lined_up(tn_as_indices(call->inputs[1]), flat.rank, axis);
    return tn_reshape(tn_gather(x, indices, axis, &flat, true), shape);
}

tn_tensor *tn_untake(tn_tensor *grad, tn_shape shape, tn_tensor *indices, int axis)
{
    tn_shape flat = shape;
    flat.sizes[axis] = tn_element_count(indices);
    return added_to_zeros(shape, lined_up(indices, shape.rank, axis), tn_reshape(grad, flat), axis);
}

static tn_tensor *take_vjp(const tn_op_call *call, int input)
{
    return tn_untake(call->grads[0], *tn_input_shape(call, input), call->inputs[1], axis_of(call));
}

static void take_samples(tn_sampler *sampler)
{
    tn_shape indices = {.rank = (int)tn_sample_integer(sampler, 0, 2)};
    for (int i = 0; i < indices.rank; i++)
        indices.sizes[i] = tn_sample_size(sampler, 5);
    sample_indexed(sampler, &indices);
}

TN_BUILTIN(take, .summary = "the slices that the indices pick along an axis", .input_count = 2,
           TN_ATTRIBUTES(axis_attributes), .flags = TN_OP_KEEPS_HALVES, .infer = take_infer,
           .lower = take_lower, .vjp = take_vjp, .samples = take_samples);

tn_tensor *tn_take(tn_tensor *x, tn_tensor *indices, int axis)
{
    return tn_apply(&take_op, TN_INPUTS(x, indices), TN_VALUES({.integer = axis}));
}

/* ---- scatter and scatter_add ---- */

static tn_status scatter_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = infer_indexed(call, inference);
    if (status)
        return status;
    tn_shape shape, written = *tn_input_shape(call, 0);
    status = shape_along(call, &shape);
    written.sizes[axis_of(call)] = shape.sizes[axis_of(call)];
    for (int i = 1; !status && i <= 2; i++)
        if (tn_check_broadcasts_to(tn_input_shape(call, i), &written))
            return tn_fail_in(TN_ERROR_SHAPE, i == 1 ? "the indices" : "the updates");
    return status ? status : tn_infer_same(call, inference);
}

static tn_tensor *scatter_lower(const tn_op_call *call)
{
    tn_fold fold = *(const tn_fold *)call->op->def.data;
    tn_dtype dtype = call->inputs[0]->dtype;
    if (fold == TN_FOLD_SUM && dtype == TN_BOOL)
        dtype = TN_INT64;
    tn_shape shape;
    shape_along(call, &shape);
    tn_tensor *result = tn_fresh_copy(call->inputs[0], dtype),
              *indices = tn_as_indices(call->inputs[1]);
    tn_status status = tn_scatter_into(result, indices, tn_convert(call->inputs[2], dtype),
                                       axis_of(call), &shape, fold);
    return status ? tn_error(status) : result;
}

static tn_tensor *scatter_add_vjp(const tn_op_call *call, int input)
{
    tn_tensor *grad = call->grads[0];
    return input == 0 ? grad : tn_take_along_axis(grad, call->inputs[1], axis_of(call));
}

/* An update that a later duplicate overwrites gets nothing. */
static tn_tensor *scatter_vjp(const tn_op_call *call, int input)
{
    tn_tensor *indices = call->inputs[1], *grad = call->grads[0];
    int axis = axis_of(call);
    if (input == 0)
        return tn_scatter(grad, indices, tn_scalar(0), axis);
    tn_tensor *positions = tn_positions_along(tn_rank(grad), axis, tn_size(indices, axis));
    tn_tensor *winners =
        tn_scatter(tn_zeros(tn_shape_of(grad), TN_INT64), indices, positions, axis);
    tn_tensor *won = tn_equal(tn_take_along_axis(winners, indices, axis), positions);
    return tn_masked(won, tn_take_along_axis(grad, indices, axis));
}

static void scatter_samples(tn_sampler *sampler)
{
    tn_sample_input(sampler, sample_indexed(sampler, NULL), TN_DOMAIN_ANY);
}

#define SCATTER(name, text, FOLD, own_flags) \
    TN_BUILTIN(name, .summary = text, .input_count = 3, TN_ATTRIBUTES(axis_attributes), \
               .flags = own_flags, .infer = scatter_infer, .lower = scatter_lower, \
               .vjp = name##_vjp, .samples = scatter_samples, \
               .data = &(const tn_fold){TN_FOLD_##FOLD}); \
    tn_tensor *tn_##name(tn_tensor *x, tn_tensor *indices, tn_tensor *updates, int axis) \
    { \
        return tn_apply(&name##_op, TN_INPUTS(x, indices, updates), TN_VALUES({.integer = axis})); \
    }

SCATTER(scatter, "a copy of x with updates put at indices along an axis", NONE, TN_OP_KEEPS_HALVES)
SCATTER(scatter_add, "a copy of x with updates added at indices along an axis", SUM,
        TN_OP_EXACT_SUMS)
