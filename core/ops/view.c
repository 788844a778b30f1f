/* Views that reorder, reverse or repeat. */
#include "ops/view.h"

#include "dispatch/launch.h"

#include <inttypes.h>

tn_status tn_view_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_view_rule *rule = call->op->def.data;
    tn_layout layout = call->inputs[0]->layout;
    tn_status status = rule->apply(call, &layout);
    inference->outputs[0].dtype = call->inputs[0]->dtype;
    inference->outputs[0].shape = layout.shape;
    return status;
}

tn_tensor *tn_view_lower(const tn_op_call *call)
{
    const tn_view_rule *rule = call->op->def.data;
    tn_layout layout = call->inputs[0]->layout;
    tn_status status = rule->apply(call, &layout);
    return status ? tn_error(status) : tn_view(call->inputs[0], &layout);
}

tn_shape tn_sample_operand(tn_sampler *sampler, int minimum_rank)
{
    tn_shape shape = tn_sample_shape(sampler, minimum_rank);
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    return shape;
}

/* For an op that is its own inverse. */
static tn_tensor *same_op_vjp(const tn_op_call *call, int input)
{
    return tn_apply(call->op, &call->grads[input], call->attributes);
}

/* ---- identity and detach ---- */

static tn_status unchanged(const tn_op_call *call, tn_layout *layout)
{
    (void)call;
    (void)layout;
    return TN_OK;
}

TN_VIEW(identity, unchanged, .summary = "x itself", .vjp = tn_vjp_pass, .samples = tn_samples_any);
TN_UNARY_FUNCTION(identity)

static tn_tensor *detach_lower(const tn_op_call *call)
{
    tn_tensor *view = tn_view_lower(call);
    if (!tn_failed(view))
        view->detached = true;
    return view;
}

TN_BUILTIN(detach, .summary = "x, passing no gradient", TN_VIEW_FIELDS(unchanged, TN_OP_CONSTANT),
           .lower = detach_lower, .samples = tn_samples_any);
TN_UNARY_FUNCTION(detach)

/* ---- permute_dims, swap_axes and matrix_transpose ---- */

static const tn_attribute_def axes_attributes[] = {{.name = "axes", .type = TN_ATTRIBUTE_LIST}};

static tn_status permuted(const tn_op_call *call, tn_layout *layout)
{
    const tn_shape *axes = &call->attributes[0].list;
    const tn_layout *old = &call->inputs[0]->layout;
    uint32_t mask;
    if (axes->rank != old->shape.rank)
        return tn_fail(TN_ERROR_SHAPE, "axes %s are not one for each of shape %s",
                       tn_shape_text(*axes).text, tn_shape_text(old->shape).text);
    tn_status status = tn_resolve_axes(axes, axes->rank, &mask);
    for (int i = 0; !status && i < axes->rank; i++) {
        int64_t axis = (axes->sizes[i] + axes->rank) % axes->rank;
        layout->shape.sizes[i] = old->shape.sizes[axis];
        layout->strides[i] = old->strides[axis];
    }
    return status;
}

static tn_tensor *permute_dims_vjp(const tn_op_call *call, int input)
{
    const tn_shape *axes = &call->attributes[0].list;
    tn_shape inverse = *axes;
    for (int i = 0; i < axes->rank; i++)
        inverse.sizes[(axes->sizes[i] + axes->rank) % axes->rank] = i;
    return tn_permute_dims(call->grads[input], inverse);
}

static void permute_dims_samples(tn_sampler *sampler)
{
    tn_shape *axes = &tn_sample_attribute(sampler, 0)->list;
    axes->rank = tn_sample_operand(sampler, 0).rank;
    for (int i = 0; i < axes->rank; i++) {
        int64_t place = tn_sample_integer(sampler, 0, i);
        axes->sizes[i] = axes->sizes[place];
        axes->sizes[place] = i - tn_sample_integer(sampler, 0, 1) * axes->rank;
    }
}

TN_VIEW(permute_dims, permuted, .summary = "x with its axes in another order",
        TN_ATTRIBUTES(axes_attributes), .vjp = permute_dims_vjp, .samples = permute_dims_samples);

tn_tensor *tn_permute_dims(tn_tensor *x, tn_shape axes)
{
    return tn_apply(&permute_dims_op, &x, TN_VALUES({.list = axes}));
}

static tn_status swapped(const tn_op_call *call, tn_layout *layout)
{
    const tn_layout *old = &call->inputs[0]->layout;
    int axes[2];
    for (int i = 0; i < 2; i++)
        if (tn_resolve_axis(call->op->def.attribute_count ? call->attributes[i].integer : i - 2,
                            old->shape.rank, &axes[i]))
            return TN_ERROR_INDEX;
    for (int i = 0; i < 2; i++) {
        layout->shape.sizes[axes[i]] = old->shape.sizes[axes[1 - i]];
        layout->strides[axes[i]] = old->strides[axes[1 - i]];
    }
    return TN_OK;
}

static void swap_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_operand(sampler, 2);
    for (int i = 0; i < 2; i++)
        tn_sample_attribute(sampler, i)->integer = tn_sample_axis(sampler, shape);
}

static const tn_attribute_def swap_axes_attributes[] = {
    {.name = "axis0", .type = TN_ATTRIBUTE_INTEGER, .required = true},
    {.name = "axis1", .type = TN_ATTRIBUTE_INTEGER, .required = true}};

TN_VIEW(swap_axes, swapped, .summary = "x with two axes exchanged",
        TN_ATTRIBUTES(swap_axes_attributes), .vjp = same_op_vjp, .samples = swap_samples);

tn_tensor *tn_swap_axes(tn_tensor *x, int first, int second)
{
    return tn_apply(&swap_axes_op, &x, TN_VALUES({.integer = first}, {.integer = second}));
}

TN_VIEW(matrix_transpose, swapped, .summary = "x with its last two axes exchanged",
        .vjp = same_op_vjp, .samples = swap_samples);
TN_UNARY_FUNCTION(matrix_transpose)

/* ---- moveaxis ---- */

static tn_status moved(const tn_op_call *call, tn_layout *layout)
{
    const tn_shape *source = &call->attributes[0].list, *destination = &call->attributes[1].list;
    const tn_layout *old = &call->inputs[0]->layout;
    int rank = old->shape.rank;
    uint32_t taken = 0, filled;
    if (source->rank != destination->rank)
        return tn_fail(TN_ERROR_ARGUMENT, "source %s and destination %s differ in length",
                       tn_shape_text(*source).text, tn_shape_text(*destination).text);
    tn_status status = source->rank ? tn_resolve_axes(source, rank, &taken) : TN_OK;
    if (!status)
        status = tn_resolve_axes(destination, rank, &filled);
    for (int place = 0, next = 0; !status && place < rank; place++) {
        int i = 0;
        while (i < source->rank && (destination->sizes[i] + rank) % rank != place)
            i++;
        while (taken >> next & 1)
            next++;
        int64_t axis = i < source->rank ? (source->sizes[i] + rank) % rank : next++;
        layout->shape.sizes[place] = old->shape.sizes[axis];
        layout->strides[place] = old->strides[axis];
    }
    return status;
}

static tn_tensor *moveaxis_vjp(const tn_op_call *call, int input)
{
    return tn_moveaxis(call->grads[input], call->attributes[1].list, call->attributes[0].list);
}

static void moveaxis_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_operand(sampler, 0), axes = tn_sample_axes(sampler, shape);
    int64_t turn = tn_sample_integer(sampler, 0, shape.rank);
    tn_sample_attribute(sampler, 0)->list = axes;
    for (int i = 0; i < axes.rank; i++)
        axes.sizes[i] = (turn + shape.rank - i) % shape.rank;
    tn_sample_attribute(sampler, 1)->list = axes;
}

static const tn_attribute_def moveaxis_attributes[] = {
    {.name = "source", .type = TN_ATTRIBUTE_LIST, .required = true},
    {.name = "destination", .type = TN_ATTRIBUTE_LIST, .required = true}};

TN_VIEW(moveaxis, moved, .summary = "x with some axes in new places, and the rest in their order",
        TN_ATTRIBUTES(moveaxis_attributes), .vjp = moveaxis_vjp, .samples = moveaxis_samples);

tn_tensor *tn_moveaxis(tn_tensor *x, tn_shape source, tn_shape destination)
{
    return tn_apply(&moveaxis_op, &x, TN_VALUES({.list = source}, {.list = destination}));
}

/* ---- flip ---- */

static tn_status flipped(const tn_op_call *call, tn_layout *layout)
{
    uint32_t mask;
    tn_status status = tn_resolve_axes(&call->attributes[0].list, layout->shape.rank, &mask);
    for (int axis = 0; !status && axis < layout->shape.rank; axis++) {
        if (mask >> axis & 1 && layout->shape.sizes[axis] > 1) {
            layout->offset += (layout->shape.sizes[axis] - 1) * layout->strides[axis];
            layout->strides[axis] = -layout->strides[axis];
        }
    }
    return status;
}

static void flip_samples(tn_sampler *sampler)
{
    tn_sample_attribute(sampler, 0)->list = tn_sample_axes(sampler, tn_sample_operand(sampler, 0));
}

static const tn_attribute_def flip_attributes[] = {{.name = "axis", .type = TN_ATTRIBUTE_LIST}};

TN_VIEW(flip, flipped, .summary = "x reversed along some axes", TN_ATTRIBUTES(flip_attributes),
        .vjp = same_op_vjp, .samples = flip_samples);

tn_tensor *tn_flip(tn_tensor *x, tn_shape axes)
{
    return tn_apply(&flip_op, &x, TN_VALUES({.list = axes}));
}

/* ---- broadcast_to ---- */

static tn_status broadcast_shape(const tn_op_call *call, tn_layout *layout)
{
    layout->shape = call->attributes[0].list;
    return tn_check_broadcasts_to(tn_input_shape(call, 0), &layout->shape);
}

static tn_tensor *broadcast_to_lower(const tn_op_call *call)
{
    return tn_stretch(call->inputs[0], &call->attributes[0].list);
}

static void broadcast_to_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_attribute(sampler, 0)->list = tn_sample_shape(sampler, 0);
    tn_sample_input(sampler, tn_sample_broadcast(sampler, tn_sample_broadcast(sampler, shape)),
                    TN_DOMAIN_ANY);
}

static const tn_attribute_def broadcast_to_attributes[] = {
    {.name = "shape", .type = TN_ATTRIBUTE_LIST, .required = true}};

TN_BUILTIN(broadcast_to, .summary = "x repeated to fill a shape",
           TN_VIEW_FIELDS(broadcast_shape, 0), TN_ATTRIBUTES(broadcast_to_attributes),
           .lower = broadcast_to_lower, .vjp = tn_vjp_pass, .samples = broadcast_to_samples);

tn_tensor *tn_broadcast_to(tn_tensor *x, tn_shape shape)
{
    return tn_apply(&broadcast_to_op, &x, TN_VALUES({.list = shape}));
}

/* ---- unfold ---- */

static tn_status unfolded(const tn_op_call *call, tn_layout *layout)
{
    int64_t size = call->attributes[1].integer, step = call->attributes[2].integer;
    int axis, last = layout->shape.rank;
    tn_status status = tn_resolve_axis(call->attributes[0].integer, last, &axis);
    if (status || tn_check_rank(last + 1))
        return status ? status : TN_ERROR_SHAPE;
    int64_t length = layout->shape.sizes[axis];
    if (size < 0 || size > length || step < 1)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "size %" PRId64 " and step %" PRId64
                       " make no windows in an axis of %" PRId64,
                       size, step, length);
    layout->shape.rank++;
    layout->shape.sizes[last] = size;
    layout->strides[last] = layout->strides[axis];
    layout->shape.sizes[axis] = (length - size) / step + 1;
    layout->strides[axis] *= layout->shape.sizes[axis] > 1 ? step : 1;
    return TN_OK;
}

/* The windows are what tn_take gives for the windows of the axis's positions. */
static tn_tensor *unfold_vjp(const tn_op_call *call, int input)
{
    const tn_shape *shape = tn_input_shape(call, input);
    int axis = (int)(call->attributes[0].integer + shape->rank) % shape->rank;
    tn_tensor *windows = tn_unfold(tn_flat_indices(TN_SHAPE(shape->sizes[axis])), 0,
                                   call->attributes[1].integer, call->attributes[2].integer);
    tn_shape order = {.rank = shape->rank + 1};
    for (int i = 0; i < order.rank; i++)
        order.sizes[i] = i <= axis ? i : i == axis + 1 ? shape->rank : i - 1;
    return tn_untake(tn_permute_dims(call->grads[0], order), *shape, windows, axis);
}

static void unfold_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_operand(sampler, 1);
    int axis = tn_sample_axis(sampler, shape);
    int64_t length = shape.sizes[(axis + shape.rank) % shape.rank];
    tn_sample_attribute(sampler, 0)->integer = axis;
    tn_sample_attribute(sampler, 1)->integer =
        tn_sample_integer(sampler, length > 0, length < 4 ? length : 4);
    tn_sample_attribute(sampler, 2)->integer = tn_sample_integer(sampler, 1, 3);
}

static const tn_attribute_def unfold_attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INTEGER, .required = true},
    {.name = "size", .type = TN_ATTRIBUTE_INTEGER, .required = true},
    {.name = "step", .type = TN_ATTRIBUTE_INTEGER, .fallback.integer = 1}};

TN_VIEW(unfold, unfolded, .summary = "sliding windows along an axis",
        TN_ATTRIBUTES(unfold_attributes), .vjp = unfold_vjp, .samples = unfold_samples);

tn_tensor *tn_unfold(tn_tensor *x, int axis, int64_t size, int64_t step)
{
    return tn_apply(&unfold_op, &x,
                    TN_VALUES({.integer = axis}, {.integer = size}, {.integer = step}));
}
