/* Copies that grow a tensor: by repeating it, or by a border. */
#include "ops/view.h"

#include <inttypes.h>

/* ---- tile ---- */

/* The size of an axis counted from the end, or 1 if there is none. */
static int64_t size_from_end(const tn_shape *shape, int back)
{
    return back <= shape->rank ? shape->sizes[shape->rank - back] : 1;
}

static tn_status tiled_shape(const tn_op_call *call, tn_shape *shape)
{
    const tn_shape *old = tn_input_shape(call, 0), *repetitions = &call->attributes[0].list;
    shape->rank = old->rank > repetitions->rank ? old->rank : repetitions->rank;
    for (int back = 1; back <= shape->rank; back++) {
        int64_t times = size_from_end(repetitions, back);
        if (times < 0 || __builtin_mul_overflow(size_from_end(old, back), times,
                                                &shape->sizes[shape->rank - back]))
            return tn_fail(TN_ERROR_ARGUMENT, "an axis cannot be repeated %" PRId64 " times",
                           times);
    }
    return TN_OK;
}

static tn_status tile_infer(const tn_op_call *call, tn_inference *inference)
{
    inference->outputs[0].dtype = call->inputs[0]->dtype;
    return tiled_shape(call, &inference->outputs[0].shape);
}

/* One axis at a time, from the last, since all at once could need twice the rank. */
static tn_tensor *tile_lower(const tn_op_call *call)
{
    const tn_shape *old = tn_input_shape(call, 0);
    tn_tensor *x = call->inputs[0];
    tn_shape shape;
    tiled_shape(call, &shape);
    int64_t run = 1;
    for (int back = 1; back <= shape.rank; back++) {
        int64_t times = size_from_end(&call->attributes[0].list, back), runs = 1;
        for (int axis = 0; axis < old->rank - back; axis++)
            runs *= old->sizes[axis];
        run *= size_from_end(old, back);
        if (times != 1)
            x = tn_copy(
                tn_broadcast_to(tn_reshape(x, TN_SHAPE(runs, 1, run)), TN_SHAPE(runs, times, run)));
        run *= times;
    }
    return tn_reshape(x == call->inputs[0] ? tn_copy(x) : x, shape);
}

static void tile_samples(tn_sampler *sampler)
{
    tn_sample_operand(sampler, 0);
    tn_shape *repetitions = &tn_sample_attribute(sampler, 0)->list;
    repetitions->rank = (int)tn_sample_integer(sampler, 0, 3);
    for (int i = 0; i < repetitions->rank; i++)
        repetitions->sizes[i] = tn_sample_size(sampler, 2);
}

static const tn_attribute_def tile_attributes[] = {
    {.name = "repetitions", .type = TN_ATTRIBUTE_LIST, .required = true}};

TN_BUILTIN(tile, .summary = "x repeated along each axis", .input_count = 1,
           TN_ATTRIBUTES(tile_attributes), .flags = TN_OP_KEEPS_HALVES | TN_OP_INLINE,
           .infer = tile_infer, .lower = tile_lower, .samples = tile_samples);

tn_tensor *tn_tile(tn_tensor *x, tn_shape repetitions)
{
    return tn_apply(&tile_op, &x, TN_VALUES({.list = repetitions}));
}

/* ---- pad ---- */

enum { WIDTHS, MODE, VALUE };

static const char *const mode_names[] = {"constant", "reflect", "replicate", "circular", NULL};

/* One axis keeps `kept` elements from `first` on, and gains some before and after them. */
typedef struct border {
    int64_t first, kept, before, after;
} border;

static border border_of(const tn_op_call *call, int axis)
{
    const tn_shape *shape = tn_input_shape(call, 0), *widths = &call->attributes[WIDTHS].list;
    int pair = 2 * (shape->rank - 1 - axis);
    int64_t before = pair < widths->rank ? widths->sizes[pair] : 0;
    int64_t after = pair < widths->rank ? widths->sizes[pair + 1] : 0;
    border result = {before < 0 ? -before : 0, 0, before > 0 ? before : 0, after > 0 ? after : 0};
    result.kept = shape->sizes[axis] - result.first + (after < 0 ? after : 0);
    return result;
}

static bool can_fill(border b, tn_pad_mode mode)
{
    int64_t wider = b.before > b.after ? b.before : b.after;
    if (b.kept < 0 || wider == 0 || mode == TN_PAD_CONSTANT)
        return b.kept >= 0;
    return mode == TN_PAD_REPLICATE ? b.kept > 0 : wider <= b.kept - (mode == TN_PAD_REFLECT);
}

static tn_status pad_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_shape *widths = &call->attributes[WIDTHS].list, *shape = tn_input_shape(call, 0);
    tn_pad_mode mode = (tn_pad_mode)call->attributes[MODE].integer;
    if (widths->rank % 2 || widths->rank > 2 * shape->rank)
        return tn_fail(TN_ERROR_SHAPE, "%s is not a pair for each of some last axes of shape %s",
                       tn_shape_text(*widths).text, tn_shape_text(*shape).text);
    if (mode != TN_PAD_CONSTANT && call->attributes[VALUE].number != 0)
        return tn_fail(TN_ERROR_ARGUMENT, "mode %s takes no value, but was given %g",
                       mode_names[mode], call->attributes[VALUE].number);
    for (int i = 0; i < widths->rank; i++)
        if (widths->sizes[i] < -TN_MAX_ELEMENTS || widths->sizes[i] > TN_MAX_ELEMENTS)
            return tn_fail(TN_ERROR_SHAPE, "a width of %" PRId64 " is too large", widths->sizes[i]);
    tn_infer_same(call, inference);
    for (int axis = 0; axis < shape->rank; axis++) {
        border b = border_of(call, axis);
        if (!can_fill(b, mode))
            return tn_fail(TN_ERROR_SHAPE, "axis %d of shape %s is too short for %s in mode %s",
                           axis, tn_shape_text(*shape).text, tn_shape_text(*widths).text,
                           mode_names[mode]);
        inference->outputs[0].shape.sizes[axis] = b.before + b.kept + b.after;
    }
    return TN_OK;
}

/* For positions `start` to `stop` of the padded axis, the kept element that each shows. */
static tn_tensor *sources_of(border b, tn_pad_mode mode, int64_t start, int64_t stop)
{
    tn_tensor *positions = tn_flat_indices(TN_SHAPE(stop - start));
    tn_tensor *from = tn_add(positions, tn_scalar_int(start - b.before)),
              *last = tn_scalar_int(b.kept - 1);
    if (mode == TN_PAD_REFLECT)
        return tn_subtract(last, tn_abs(tn_subtract(last, tn_abs(from))));
    if (mode == TN_PAD_REPLICATE)
        return tn_clip(from, tn_scalar_int(0), last);
    return tn_remainder(from, tn_scalar_int(b.kept));
}

/* Fills positions `start` to `stop` of a padded axis, whose middle is in place. */
static tn_status fill_border(const tn_op_call *call, tn_tensor *padded, int axis, int64_t start,
                             int64_t stop)
{
    tn_pad_mode mode = (tn_pad_mode)call->attributes[MODE].integer;
    border b = border_of(call, axis);
    if (start == stop)
        return TN_OK;
    tn_tensor *values = mode == TN_PAD_CONSTANT
                            ? tn_scalar_like(padded, call->attributes[VALUE].number)
                            : tn_take(tn_narrow(padded, axis, b.before, b.before + b.kept),
                                      sources_of(b, mode, start, stop), axis);
    return tn_assign(tn_narrow(padded, axis, start, stop), values);
}

/* The middle is copied once, and then grows along each axis in turn. */
static tn_tensor *pad_lower(const tn_op_call *call)
{
    tn_shape shape = *tn_input_shape(call, 0);
    tn_cut kept[TN_MAX_RANK], filled[TN_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        border b = border_of(call, axis);
        kept[axis] = (tn_cut)TN_RANGE(b.first, b.first + b.kept);
        filled[axis] = (tn_cut)TN_RANGE(b.before, b.before + b.kept);
        shape.sizes[axis] = b.before + b.kept + b.after;
    }
    tn_tensor *result = tn_empty(shape, call->inputs[0]->dtype);
    tn_status status = tn_assign(tn_slice(result, filled, shape.rank),
                                 tn_slice(call->inputs[0], kept, shape.rank));
    for (int axis = 0; !status && axis < shape.rank; axis++) {
        border b = border_of(call, axis);
        filled[axis] = (tn_cut)TN_WHOLE;
        tn_tensor *padded = tn_slice(result, filled, shape.rank);
        status = fill_border(call, padded, axis, 0, b.before);
        if (!status)
            status = fill_border(call, padded, axis, b.before + b.kept, shape.sizes[axis]);
    }
    return status ? tn_error(status) : result;
}

static tn_tensor *pad_vjp(const tn_op_call *call, int input)
{
    tn_pad_mode mode = (tn_pad_mode)call->attributes[MODE].integer;
    const tn_shape *given = tn_input_shape(call, input);
    tn_tensor *grad = call->grads[0];
    tn_shape shape = grad->layout.shape;
    tn_cut kept[TN_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        border b = border_of(call, axis);
        int64_t size = shape.sizes[axis];
        kept[axis] = (tn_cut)TN_RANGE(b.first, b.first + b.kept);
        shape.sizes[axis] = b.kept;
        if (b.kept != size)
            grad = mode == TN_PAD_CONSTANT
                       ? tn_narrow(grad, axis, b.before, b.before + b.kept)
                       : tn_untake(grad, shape, sources_of(b, mode, 0, size), axis);
    }
    if (tn_shape_equal(&shape, given))
        return grad;
    tn_tensor *zeros = tn_broadcast_to(tn_zeros(TN_RANK0, tn_dtype_of(grad)), *given);
    return tn_slice_update(zeros, grad, kept, shape.rank);
}

static void pad_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_operand(sampler, 0),
             *widths = &tn_sample_attribute(sampler, WIDTHS)->list;
    int64_t mode = tn_sample_integer(sampler, TN_PAD_CONSTANT, TN_PAD_CIRCULAR);
    tn_sample_attribute(sampler, MODE)->integer = mode;
    tn_sample_attribute(sampler, VALUE)->number = mode == TN_PAD_CONSTANT ? 1.5 : 0;
    widths->rank =
        2 * (int)tn_sample_integer(sampler, shape.rank > 0, shape.rank > 1 ? 2 : shape.rank);
    for (int i = 0; i < widths->rank; i++) {
        int64_t size = shape.sizes[shape.rank - 1 - i / 2];
        widths->sizes[i] = tn_sample_integer(sampler, -(size > 3),
                                             size > 3 || mode == TN_PAD_CONSTANT ? 2 : size > 1);
    }
}

static const tn_attribute_def pad_attributes[] = {
    {.name = "pad", .type = TN_ATTRIBUTE_LIST, .required = true},
    {.name = "mode", .type = TN_ATTRIBUTE_CHOICE, .choices = mode_names},
    {.name = "value", .type = TN_ATTRIBUTE_NUMBER}};

TN_BUILTIN(pad,
           .summary = "x with a border: (before, after) for the last axis, then the one before",
           .input_count = 1, TN_ATTRIBUTES(pad_attributes), .flags = TN_OP_KEEPS_HALVES,
           .infer = pad_infer, .lower = pad_lower, .vjp = pad_vjp, .saves = TN_SAVES_NOTHING,
           .samples = pad_samples);

tn_tensor *tn_pad(tn_tensor *x, tn_shape widths, tn_pad_mode mode, double value)
{
    return tn_apply(&pad_op, &x, TN_VALUES({.list = widths}, {.integer = mode}, {.number = value}));
}
