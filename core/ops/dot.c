/* Sums of products over axes that are given by number. */
#include "ops/network.h"

#include <inttypes.h>

static tn_status fail_to_pair(const tn_op_call *call, int a_axis, int b_axis)
{
    return tn_fail(TN_ERROR_SHAPE, "axis %d of shape %s and axis %d of shape %s differ in size",
                   a_axis, tn_shape_text(*tn_input_shape(call, 0)).text, b_axis,
                   tn_shape_text(*tn_input_shape(call, 1)).text);
}

/* ---- tensordot ---- */

enum { AXES, A_AXES, B_AXES };

typedef struct pairing {
    tn_shape axes[2]; /* those of each operand that are summed */
    tn_shape result;
} pairing;

/* The two lists or, if both are empty, the last `axes` of a and the first of b. */
static tn_status list_axes(const tn_op_call *call, tn_shape *axes)
{
    int64_t count = call->attributes[AXES].integer;
    for (int i = 0; i < 2; i++)
        axes[i] = call->attributes[A_AXES + i].list;
    if (axes[0].rank != axes[1].rank)
        return tn_fail(TN_ERROR_ARGUMENT, "axes %s and %s differ in length",
                       tn_shape_text(axes[0]).text, tn_shape_text(axes[1]).text);
    if (axes[0].rank)
        return TN_OK;
    if (count < 0 || count > tn_rank(call->inputs[0]) || count > tn_rank(call->inputs[1]))
        return tn_fail(TN_ERROR_ARGUMENT, "shapes %s and %s do not have %" PRId64 " axes to pair",
                       tn_shape_text(*tn_input_shape(call, 0)).text,
                       tn_shape_text(*tn_input_shape(call, 1)).text, count);
    axes[0].rank = axes[1].rank = (int)count;
    for (int i = 0; i < count; i++) {
        axes[0].sizes[i] = i - count;
        axes[1].sizes[i] = i;
    }
    return TN_OK;
}

static tn_status pair_axes(const tn_op_call *call, pairing *p)
{
    tn_shape kept[2];
    tn_status status = list_axes(call, p->axes);
    for (int i = 0; !status && i < 2; i++) {
        uint32_t mask = 0;
        if (p->axes[i].rank)
            status = tn_resolve_axes(&p->axes[i], tn_rank(call->inputs[i]), &mask);
        kept[i] = tn_shape_reduced(tn_input_shape(call, i), mask, false);
    }
    for (int i = 0; !status && i < p->axes[0].rank; i++) {
        int a_axis = (int)p->axes[0].sizes[i], b_axis = (int)p->axes[1].sizes[i];
        if (tn_size(call->inputs[0], a_axis) != tn_size(call->inputs[1], b_axis))
            status = fail_to_pair(call, a_axis, b_axis);
    }
    return status ? status : tn_shape_splice(&kept[0], kept[0].rank, 0, &kept[1], &p->result);
}

static tn_status tensordot_infer(const tn_op_call *call, tn_inference *inference)
{
    pairing p = {0};
    tn_status status = pair_axes(call, &p);
    return status ? status : tn_infer_shaped(call, p.result, inference);
}

/* A matrix with a row for each term of the sum. */
static tn_tensor *summed_first(tn_tensor *x, tn_shape axes)
{
    tn_shape front = {.rank = axes.rank};
    for (int i = 0; i < front.rank; i++)
        front.sizes[i] = i;
    return tn_flatten_2d(tn_moveaxis(x, axes, front), axes.rank);
}

static tn_tensor *tensordot_lower(const tn_op_call *call)
{
    pairing p = {0};
    pair_axes(call, &p);
    tn_tensor *a = tn_matrix_transpose(summed_first(call->inputs[0], p.axes[0]));
    return tn_reshape(tn_matmul(a, summed_first(call->inputs[1], p.axes[1])), p.result);
}

static void tensordot_samples(tn_sampler *sampler)
{
    int64_t rows = tn_sample_size(sampler, 5), columns = tn_sample_size(sampler, 5);
    int64_t outer = tn_sample_size(sampler, 3), inner = tn_sample_size(sampler, 17);
    bool listed = tn_sample_integer(sampler, 0, 1);
    tn_sample_input(sampler, listed ? TN_SHAPE(inner, rows, outer) : TN_SHAPE(rows, outer, inner),
                    TN_DOMAIN_ANY);
    tn_sample_input(sampler, TN_SHAPE(outer, inner, columns), TN_DOMAIN_ANY);
    if (listed) {
        tn_sample_attribute(sampler, A_AXES)->list = TN_AXES(0, -1);
        tn_sample_attribute(sampler, B_AXES)->list = TN_AXES(1, 0);
    }
}

static const tn_attribute_def tensordot_attributes[] = {
    {.name = "axes", .type = TN_ATTRIBUTE_INTEGER, .fallback.integer = 2},
    {.name = "a_axes", .type = TN_ATTRIBUTE_LIST},
    {.name = "b_axes", .type = TN_ATTRIBUTE_LIST}};

TN_BUILTIN(tensordot,
           .summary = "sums of products over the listed axes, or else the last of a and first of b",
           .input_count = 2, TN_ATTRIBUTES(tensordot_attributes),
           .flags = TN_OP_INLINE | TN_OP_KEEPS_HALVES | TN_OP_EXACT_SUMS, .infer = tensordot_infer,
           .lower = tensordot_lower, .samples = tensordot_samples);

tn_tensor *tn_tensordot(tn_tensor *a, tn_tensor *b, tn_shape a_axes, tn_shape b_axes)
{
    return tn_apply(&tensordot_op, TN_INPUTS(a, b),
                    TN_VALUES({.integer = 0}, {.list = a_axes}, {.list = b_axes}));
}

/* ---- vecdot ---- */

static tn_status vecdot_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_shape kept[2];
    int axes[2];
    for (int i = 0; i < 2; i++) {
        if (tn_resolve_axis(call->attributes[0].integer, tn_rank(call->inputs[i]), &axes[i]))
            return TN_ERROR_INDEX;
        kept[i] = tn_shape_reduced(tn_input_shape(call, i), 1U << axes[i], false);
    }
    if (tn_size(call->inputs[0], axes[0]) != tn_size(call->inputs[1], axes[1]))
        return fail_to_pair(call, axes[0], axes[1]);
    if (tn_broadcast_with(&kept[0], &kept[1]))
        return tn_fail_in(TN_ERROR_SHAPE, "the other axes");
    return tn_infer_shaped(call, kept[0], inference);
}

static tn_tensor *term_lower(const tn_op_call *call)
{
    return tn_multiply(call->inputs[0], call->inputs[1]);
}

TN_HELPER(term, .input_count = 2, .flags = TN_OP_ELEMENTWISE, .infer = tn_infer_promoted,
          .lower = term_lower);

static tn_tensor *vecdot_lower(const tn_op_call *call)
{
    tn_shape axis = TN_AXES(call->attributes[0].integer), last = TN_AXES(-1);
    tn_tensor *a = tn_moveaxis(call->inputs[0], axis, last);
    return tn_sum_of(&term_op, TN_INPUTS(a, tn_moveaxis(call->inputs[1], axis, last)), last, false);
}

static void vecdot_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_shape(sampler, 1);
    int axis = (int)tn_sample_integer(sampler, 0, shape.rank - 1);
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    for (int i = 0; i < shape.rank; i++)
        shape.sizes[i] = i == axis || tn_sample_integer(sampler, 0, 2) ? shape.sizes[i] : 1;
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    tn_sample_attribute(sampler, 0)->integer = axis - shape.rank;
}

static const tn_attribute_def vecdot_attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INTEGER, .fallback.integer = -1}};

TN_BUILTIN(vecdot, .summary = "dot products along an axis", .input_count = 2,
           TN_ATTRIBUTES(vecdot_attributes), .infer = vecdot_infer, .lower = vecdot_lower,
           .samples = vecdot_samples);

tn_tensor *tn_vecdot(tn_tensor *a, tn_tensor *b, int axis)
{
    return tn_apply(&vecdot_op, TN_INPUTS(a, b), TN_VALUES({.integer = axis}));
}
