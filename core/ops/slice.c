/* Slices: reading one, and replacing one. */
#include "ops/view.h"

#include <inttypes.h>

/* The cuts, as four lists with an entry for each. */
enum { KINDS, STARTS, STOPS, STEPS, LISTS };

static const tn_attribute_def cut_attributes[] = {{.name = "kinds", .type = TN_ATTRIBUTE_LIST},
                                                  {.name = "starts", .type = TN_ATTRIBUTE_LIST},
                                                  {.name = "stops", .type = TN_ATTRIBUTE_LIST},
                                                  {.name = "steps", .type = TN_ATTRIBUTE_LIST}};

static void add_cut(tn_attribute *lists, tn_cut cut)
{
    const int64_t fields[LISTS] = {cut.kind, cut.start, cut.stop, cut.step};
    for (int i = 0; i < LISTS; i++)
        lists[i].list.sizes[lists[i].list.rank++] = fields[i];
}

static tn_tensor *apply_cuts(const tn_op *op, tn_tensor *const *inputs, const tn_cut *cuts,
                             int count)
{
    if (count < 0 || count > TN_MAX_RANK || (count && !cuts))
        return tn_error(tn_fail(TN_ERROR_ARGUMENT, "%s: %d cuts; it takes 0 to %d, and not NULL",
                                op->def.name, count, TN_MAX_RANK));
    tn_attribute lists[LISTS];
    for (int i = 0; i < LISTS; i++)
        lists[i].list.rank = 0;
    for (int i = 0; i < count; i++)
        add_cut(lists, cuts[i]);
    return tn_apply(op, inputs, lists);
}

/* A bound of a range, brought inside [low, high]. */
static int64_t clamp_bound(int64_t bound, int64_t size, int64_t low, int64_t high, int64_t absent)
{
    if (bound == TN_END)
        return absent;
    bound += bound < 0 ? size : 0;
    return bound < low ? low : bound > high ? high : bound;
}

static tn_status cut_range(tn_cut cut, int64_t *size, int64_t *stride, int64_t *offset)
{
    if (cut.step == 0)
        return tn_fail(TN_ERROR_ARGUMENT, "the step is 0");
    bool up = cut.step > 0;
    int64_t low = up ? 0 : -1, high = *size + low;
    int64_t start = clamp_bound(cut.start, *size, low, high, up ? low : high);
    int64_t stop = clamp_bound(cut.stop, *size, low, high, up ? high : low);
    bool empty = up ? stop <= start : stop >= start;
    *size = empty ? 0 : (stop - start + (up ? -1 : 1)) / cut.step + 1;
    *offset += empty ? 0 : start * *stride;
    *stride *= *size > 1 ? cut.step : 1;
    return TN_OK;
}

static tn_status cut_axis(tn_cut cut, int64_t *size, int64_t *stride, int64_t *offset)
{
    switch (cut.kind) {
    case TN_CUT_WHOLE:
        return TN_OK;
    case TN_CUT_AT:
        if (cut.start < -*size || cut.start >= *size)
            return tn_fail_index(cut.start, *size);
        *offset += (cut.start < 0 ? cut.start + *size : cut.start) * *stride;
        return TN_OK;
    case TN_CUT_RANGE:
        return cut_range(cut, size, stride, offset);
    case TN_CUT_REPEAT:
        if (*size != 1)
            return tn_fail(TN_ERROR_SHAPE, "only an axis of size 1 can be repeated");
        *size = cut.stop;
        *stride = 0;
        return TN_OK;
    default:
        return tn_fail(TN_ERROR_ARGUMENT, "%d is no kind of cut", (int)cut.kind);
    }
}

static tn_cut cut_at(const tn_attribute *lists, int axis)
{
    if (axis >= lists[KINDS].list.rank)
        return (tn_cut)TN_WHOLE;
    return (tn_cut){(tn_cut_kind)lists[KINDS].list.sizes[axis], lists[STARTS].list.sizes[axis],
                    lists[STOPS].list.sizes[axis], lists[STEPS].list.sizes[axis]};
}

static tn_status sliced(const tn_op_call *call, tn_layout *layout)
{
    const tn_layout *old = &call->inputs[0]->layout;
    int count = call->attributes[KINDS].list.rank;
    for (int i = STARTS; i < LISTS; i++)
        if (call->attributes[i].list.rank != count)
            return tn_fail(TN_ERROR_ARGUMENT, "kinds and %s differ in length",
                           cut_attributes[i].name);
    if (count > old->shape.rank)
        return tn_fail(TN_ERROR_INDEX, "%d cuts are too many for shape %s", count,
                       tn_shape_text(old->shape).text);
    layout->shape.rank = 0;
    for (int axis = 0; axis < old->shape.rank; axis++) {
        tn_cut cut = cut_at(call->attributes, axis);
        int64_t size = old->shape.sizes[axis], stride = old->strides[axis];
        tn_status status = cut_axis(cut, &size, &stride, &layout->offset);
        if (status)
            return tn_fail(status, "axis %d of shape %s: %s", axis, tn_shape_text(old->shape).text,
                           tn_last_error());
        if (cut.kind != TN_CUT_AT) {
            layout->strides[layout->shape.rank] = stride;
            layout->shape.sizes[layout->shape.rank++] = size;
        }
    }
    return TN_OK;
}

static tn_tensor *slice_vjp(const tn_op_call *call, int input)
{
    tn_cut cuts[TN_MAX_RANK];
    int count = call->attributes[KINDS].list.rank;
    tn_shape unrepeated = call->grads[0]->layout.shape;
    for (int axis = 0, kept = 0; axis < count; axis++) {
        cuts[axis] = cut_at(call->attributes, axis);
        if (cuts[axis].kind == TN_CUT_REPEAT)
            cuts[axis].stop = unrepeated.sizes[kept] = 1;
        kept += cuts[axis].kind != TN_CUT_AT;
    }
    tn_tensor *zeros =
        tn_broadcast_to(tn_zeros(TN_RANK0, call->grads[0]->dtype), *tn_input_shape(call, input));
    return tn_slice_update(zeros, tn_sum_to_shape(call->grads[0], unrepeated), cuts, count);
}

/* Adds an input and cuts of it, and gives the shape of the slice. */
static tn_shape sample_cuts(tn_sampler *sampler, bool repeats)
{
    tn_shape shape = tn_sample_operand(sampler, 0), result = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = shape.sizes[axis], step = tn_sample_integer(sampler, -2, 2), stride = 1,
                at = 0;
        tn_cut cut = {TN_CUT_RANGE, tn_sample_integer(sampler, 0, size / 3), TN_END, step};
        if (step < 0)
            cut.start = -1 - cut.start;
        if (step == 0)
            cut = size ? (tn_cut)TN_AT(tn_sample_integer(sampler, -size, size - 1))
                       : (tn_cut)TN_WHOLE;
        if (repeats && size == 1)
            cut = (tn_cut)TN_REPEAT(3);
        add_cut(tn_sample_attribute(sampler, 0), cut);
        cut_axis(cut, &size, &stride, &at);
        if (cut.kind != TN_CUT_AT)
            result.sizes[result.rank++] = size;
    }
    return result;
}

static void slice_samples(tn_sampler *sampler)
{
    sample_cuts(sampler, true);
}

TN_VIEW(slice, sliced,
        .summary = "part of x; each kind is 0 (whole), 1 (at), 2 (range) or 3 (repeat)",
        TN_ATTRIBUTES(cut_attributes), .vjp = slice_vjp, .samples = slice_samples);

tn_tensor *tn_slice(tn_tensor *x, const tn_cut *cuts, int count)
{
    return apply_cuts(&slice_op, &x, cuts, count);
}

tn_tensor *tn_narrow(tn_tensor *x, int axis, int64_t start, int64_t stop)
{
    tn_cut cuts[TN_MAX_RANK] = {TN_WHOLE};
    cuts[axis] = (tn_cut)TN_RANGE(start, stop);
    return tn_slice(x, cuts, axis + 1);
}

/* ---- slice_update ---- */

static tn_status slice_update_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_layout part = call->inputs[0]->layout;
    tn_status status = sliced(call, &part);
    if (!status)
        status = tn_check_broadcasts_to(tn_input_shape(call, 1), &part.shape);
    inference->operand_dtype = call->inputs[0]->dtype;
    return status ? status : tn_infer_same(call, inference);
}

static tn_tensor *copy_as_laid_lower(const tn_op_call *call)
{
    return call->inputs[0];
}

/* Unlike `copy`, it leaves a transposed tensor transposed. */
TN_HELPER(copy_as_laid, .input_count = 1, .flags = TN_OP_ELEMENTWISE | TN_OP_KEEPS_HALVES,
          .infer = tn_infer_same, .lower = copy_as_laid_lower);

static tn_tensor *slice_update_lower(const tn_op_call *call)
{
    tn_tensor *copy = tn_apply(&copy_as_laid_op, call->inputs, NULL);
    tn_status status = tn_assign(tn_apply(&slice_op, &copy, call->attributes), call->inputs[1]);
    return status ? tn_error(status) : copy;
}

static tn_tensor *slice_update_vjp(const tn_op_call *call, int input)
{
    if (input == 0)
        return tn_apply(call->op, TN_INPUTS(call->grads[0], tn_scalar(0)), call->attributes);
    return tn_apply(&slice_op, call->grads, call->attributes);
}

static void slice_update_samples(tn_sampler *sampler)
{
    tn_sample_input(sampler, tn_sample_broadcast(sampler, sample_cuts(sampler, false)),
                    TN_DOMAIN_ANY);
}

TN_BUILTIN(slice_update, .summary = "a copy of x with one slice replaced", .input_count = 2,
           TN_ATTRIBUTES(cut_attributes), .flags = TN_OP_KEEPS_HALVES, .infer = slice_update_infer,
           .lower = slice_update_lower, .vjp = slice_update_vjp, .saves = TN_SAVES_NOTHING,
           .samples = slice_update_samples);

tn_tensor *tn_slice_update(tn_tensor *x, tn_tensor *update, const tn_cut *cuts, int count)
{
    return apply_cuts(&slice_update_op, TN_INPUTS(x, update), cuts, count);
}
