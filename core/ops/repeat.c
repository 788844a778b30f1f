/* Copies that repeat or rotate the layers along an axis. With no axis, x counts as flattened. */
#include "ops/view.h"

#include <inttypes.h>

enum { AMOUNT, AXES };
enum { COUNTS = 1 };

static tn_tensor *operand(const tn_op_call *call)
{
    return call->attributes[AXES].list.rank ? call->inputs[0]
                                            : tn_reshape(call->inputs[0], TN_SHAPE(-1));
}

/* The shape of that operand, and one of the axes in it. */
static tn_status locate(const tn_op_call *call, int position, tn_shape *shape, int *axis)
{
    const tn_shape *axes = &call->attributes[AXES].list;
    *shape = axes->rank ? *tn_input_shape(call, 0) : TN_SHAPE(call->inputs[0]->count);
    return tn_resolve_axis(axes->rank ? axes->sizes[position] : 0, shape->rank, axis);
}

/* ---- repeat ---- */

static tn_tensor *counts_of(const tn_op_call *call)
{
    tn_shape shape;
    int axis = 0;
    locate(call, 0, &shape, &axis);
    return tn_broadcast_to(tn_as_indices(call->inputs[COUNTS]), TN_SHAPE(shape.sizes[axis]));
}

/* The sum of the counts; or the least, if that is negative; or INT64_MAX if the sum wraps. */
static tn_tensor *total_count(const tn_op_call *call)
{
    tn_tensor *counts = counts_of(call), *total = tn_sum(counts, TN_ALL_AXES, false);
    if (tn_element_count(counts) <= 0)
        return total;
    tn_tensor *lowest_sum = tn_min(tn_cumulative_sum(counts, 0, false), TN_ALL_AXES, false);
    total = tn_where(tn_less(lowest_sum, tn_scalar_int(0)), tn_scalar_int(INT64_MAX), total);
    tn_tensor *least = tn_min(counts, TN_ALL_AXES, false);
    return tn_where(tn_less(least, tn_scalar_int(0)), least, total);
}

static tn_status check_counts(const tn_op_call *call, int64_t layers)
{
    const tn_tensor *counts = call->inputs[COUNTS];
    if (call->attributes[AMOUNT].integer != 1)
        return tn_fail(TN_ERROR_ARGUMENT, "it takes counts or repeats, not both");
    if (tn_check_indices(counts, "counts"))
        return TN_ERROR_DTYPE;
    return tn_check_broadcasts_to(&counts->layout.shape, &TN_SHAPE(layers))
               ? tn_fail_in(TN_ERROR_SHAPE, "the counts")
               : TN_OK;
}

static tn_status repeated_shape(const tn_op_call *call, tn_shape *shape, int *axis)
{
    int64_t amount = call->attributes[AMOUNT].integer;
    if (call->attributes[AXES].list.rank > 1)
        return tn_fail(TN_ERROR_ARGUMENT, "it takes one axis or none, not %s",
                       tn_shape_text(call->attributes[AXES].list).text);
    tn_status status = locate(call, 0, shape, axis);
    if (!status && call->inputs[COUNTS])
        status = check_counts(call, shape->sizes[*axis]);
    if (!status && call->inputs[COUNTS])
        status = tn_read_size(call, total_count, &amount);
    if (status)
        return status;
    int64_t *size = &shape->sizes[*axis];
    if (amount < 0 || __builtin_mul_overflow(call->inputs[COUNTS] ? 1 : *size, amount, size))
        return tn_fail(TN_ERROR_ARGUMENT, "nothing can be repeated %" PRId64 " times", amount);
    return TN_OK;
}

static tn_status repeat_infer(const tn_op_call *call, tn_inference *inference)
{
    int axis;
    inference->outputs[0].dtype = call->inputs[0]->dtype;
    return repeated_shape(call, &inference->outputs[0].shape, &axis);
}

static tn_tensor *repeat_lower(const tn_op_call *call)
{
    tn_shape shape;
    int axis;
    tn_status status = repeated_shape(call, &shape, &axis);
    if (status)
        return tn_error(status);
    if (call->inputs[COUNTS]) {
        tn_tensor *ends = tn_cumulative_sum(counts_of(call), 0, false);
        tn_tensor *places = tn_flat_indices(TN_SHAPE(shape.sizes[axis]));
        return tn_take(operand(call), tn_searchsorted(ends, places, TN_SIDE_RIGHT, NULL), axis);
    }
    tn_tensor *layers = tn_flatten_2d(operand(call), axis + 1);
    tn_tensor *rows = tn_tile(layers, TN_SHAPE(1, call->attributes[AMOUNT].integer));
    return tn_reshape(rows, shape);
}

static void repeat_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_operand(sampler, 0);
    int64_t layers = tn_shape_count(&shape);
    if (shape.rank && tn_sample_integer(sampler, 0, 3)) {
        int axis = tn_sample_axis(sampler, shape);
        tn_sample_attribute(sampler, AXES)->list = TN_AXES(axis);
        layers = shape.sizes[(axis + shape.rank) % shape.rank];
    }
    if (tn_sample_integer(sampler, 0, 1))
        tn_sample_integers(sampler, tn_sample_broadcast(sampler, TN_SHAPE(layers)), TN_INT64, 0, 2);
    else
        tn_sample_attribute(sampler, AMOUNT)->integer = tn_sample_integer(sampler, 0, 3);
}

static const tn_attribute_def repeat_attributes[] = {
    {.name = "repeats", .type = TN_ATTRIBUTE_INTEGER, .fallback.integer = 1},
    {.name = "axis", .type = TN_ATTRIBUTE_LIST}};

TN_BUILTIN(repeat, .summary = "each layer along an axis several times in a row, of (x, counts)",
           .input_count = 2, .optional_inputs = 1, TN_ATTRIBUTES(repeat_attributes),
           .flags = TN_OP_KEEPS_HALVES | TN_OP_INLINE, .infer = repeat_infer, .lower = repeat_lower,
           .samples = repeat_samples);

tn_tensor *tn_repeat(tn_tensor *x, int64_t repeats, tn_shape axis)
{
    return tn_apply(&repeat_op, TN_INPUTS(x, NULL),
                    TN_VALUES({.integer = repeats}, {.list = axis}));
}

tn_tensor *tn_repeat_each(tn_tensor *x, tn_tensor *counts, tn_shape axis)
{
    if (!counts)
        return tn_error(tn_fail(TN_ERROR_ARGUMENT, "repeat: the counts are NULL"));
    return tn_apply(&repeat_op, TN_INPUTS(x, counts), TN_VALUES({.integer = 1}, {.list = axis}));
}

/* ---- roll ---- */

static int turn_count(const tn_op_call *call)
{
    return call->attributes[AXES].list.rank ? call->attributes[AXES].list.rank : 1;
}

static tn_status roll_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_shape *shifts = &call->attributes[AMOUNT].list;
    if (shifts->rank != 1 && shifts->rank != turn_count(call))
        return tn_fail(TN_ERROR_ARGUMENT, "shift %s is neither one number nor one for each of %s",
                       tn_shape_text(*shifts).text,
                       tn_shape_text(call->attributes[AXES].list).text);
    tn_shape shape;
    for (int i = 0, axis; i < turn_count(call); i++)
        if (locate(call, i, &shape, &axis))
            return TN_ERROR_INDEX;
    return tn_infer_same(call, inference);
}

static tn_tensor *roll_lower(const tn_op_call *call)
{
    const tn_shape *shifts = &call->attributes[AMOUNT].list;
    tn_tensor *x = operand(call);
    for (int i = 0, axis = 0; i < turn_count(call); i++) {
        tn_shape shape;
        locate(call, i, &shape, &axis);
        int64_t size = shape.sizes[axis], shift = shifts->sizes[shifts->rank > 1 ? i : 0];
        int64_t cut = size ? (size - shift % size) % size : 0;
        tn_tensor *end = tn_narrow(x, axis, cut, size), *start = tn_narrow(x, axis, 0, cut);
        x = tn_concat(TN_INPUTS(end, start), 2, axis);
    }
    return tn_reshape(x, *tn_input_shape(call, 0));
}

static void roll_samples(tn_sampler *sampler)
{
    tn_shape axes = tn_sample_axes(sampler, tn_sample_operand(sampler, 0));
    tn_shape shifts = {.rank = axes.rank && tn_sample_integer(sampler, 0, 1) ? axes.rank : 1};
    for (int i = 0; i < shifts.rank; i++)
        shifts.sizes[i] = tn_sample_integer(sampler, -40, 40);
    tn_sample_attribute(sampler, AMOUNT)->list = shifts;
    tn_sample_attribute(sampler, AXES)->list = axes;
}

static const tn_attribute_def roll_attributes[] = {
    {.name = "shift", .type = TN_ATTRIBUTE_LIST, .required = true},
    {.name = "axis", .type = TN_ATTRIBUTE_LIST}};

TN_BUILTIN(roll, .summary = "x moved on along some axes, its end coming round", .input_count = 1,
           TN_ATTRIBUTES(roll_attributes), .flags = TN_OP_KEEPS_HALVES | TN_OP_INLINE,
           .infer = roll_infer, .lower = roll_lower, .samples = roll_samples);

tn_tensor *tn_roll(tn_tensor *x, tn_shape shifts, tn_shape axes)
{
    return tn_apply(&roll_op, &x, TN_VALUES({.list = shifts}, {.list = axes}));
}
