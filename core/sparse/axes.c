/* The sparse forms of ops that move, cut, regroup or sum axes. */
#include "ops/view.h"
#include "sparse/sparse.h"

#include <inttypes.h>

/* ---- Slices, permutations and flips ---- */

/* What a view does with one axis: it takes `size` coordinates, from `start` in steps. */
typedef struct axis_fate {
    int64_t start, step, size;
    int destination; /* -1 if the axis is dropped or repeated */
} axis_fate;

/* The op's own rule is tried on a layout in which only this axis has a stride. */
static axis_fate fate_of(const tn_op_call *call, int axis)
{
    tn_tensor probe = {.form = TN_FORM_SHAPE, .layout.shape = call->inputs[0]->layout.shape};
    probe.layout.strides[axis] = 1;
    tn_op_call trial = *call;
    trial.inputs = TN_INPUTS(&probe);
    tn_layout result = probe.layout;
    ((const tn_view_rule *)call->op->def.data)->apply(&trial, &result);
    for (int to = 0; to < result.shape.rank; to++)
        if (result.strides[to])
            return (axis_fate){result.offset, result.strides[to], result.shape.sizes[to], to};
    return (axis_fate){result.offset, 1, 1, -1};
}

/* The entries are in order along the first axis, so a cut of it visits only those in its range. */
static tn_tensor *within_first_axis(tn_tensor *x, axis_fate fate)
{
    int64_t last = fate.start + (fate.size - 1) * fate.step, unit = x->layout.strides[0];
    int64_t bounds[2] = {(fate.step > 0 ? fate.start : last) * unit,
                         ((fate.step > 0 ? last : fate.start) + 1) * unit};
    tn_tensor *found = tn_searchsorted(x->sparse.keys, tn_from_data(bounds, TN_SHAPE(2), TN_INT64),
                                       TN_SIDE_LEFT, NULL);
    tn_status status = tn_read(found, bounds, 2, TN_INT64);
    if (status)
        return tn_error(status);
    return tn_sparse_over(tn_narrow(x->sparse.keys, 0, bounds[0], bounds[1]),
                          tn_narrow(x->sparse.values, 0, bounds[0], bounds[1]), &x->layout.shape);
}

/* Adds the axis's share to the new keys, and clears `kept` for the entries that it leaves out. */
static tn_status cut_axis(tn_tensor *x, int axis, axis_fate fate, int64_t weight, tn_tensor *keys,
                          tn_tensor *kept)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *step = tn_scalar_int(fate.step);
    tn_tensor *distance = tn_subtract(tn_coordinates_along(x->sparse.keys, &x->layout.shape, axis),
                                      tn_scalar_int(fate.start));
    tn_tensor *place = fate.step == 1 ? distance : tn_trunc_divide(distance, step);
    tn_tensor *inside = tn_logical_and(tn_greater_equal(place, tn_scalar_int(0)),
                                       tn_less(place, tn_scalar_int(fate.size)));
    if (fate.step != 1)
        inside = tn_logical_and(inside, tn_equal(tn_multiply(place, step), distance));
    tn_status status = tn_accumulate(kept, inside, "logical_and");
    if (!status)
        status = tn_accumulate(keys, tn_multiply(place, tn_scalar_int(weight)), "add");
    tn_scope_close(scope);
    return status;
}

static bool is_whole(axis_fate fate, int64_t size)
{
    return fate.size == size && fate.step == 1;
}

static tn_tensor *moved(tn_tensor *x, const axis_fate *fates, const tn_shape *shape)
{
    tn_layout result;
    tn_layout_contiguous(&result, shape);
    int64_t weights[TN_MAX_RANK] = {0}, of_whole_axes[TN_MAX_RANK];
    bool cuts = false;
    for (int axis = 0; axis < tn_rank(x); axis++) {
        bool whole = is_whole(fates[axis], tn_size(x, axis));
        weights[axis] = fates[axis].destination < 0 ? 0 : result.strides[fates[axis].destination];
        of_whole_axes[axis] = whole ? weights[axis] : 0;
        cuts |= !whole;
    }
    tn_tensor *keys = tn_weigh_coordinates(tn_keys_of(x), &x->layout.shape, of_whole_axes);
    if (!cuts)
        return tn_sort_entries(keys, tn_stored_in(x), shape);
    keys = tn_copy(keys);
    tn_tensor *kept = tn_ones(keys->layout.shape, TN_BOOL);
    tn_status status = tn_status_of(keys);
    for (int axis = 0; !status && axis < tn_rank(x); axis++)
        if (!is_whole(fates[axis], tn_size(x, axis)))
            status = cut_axis(x, axis, fates[axis], weights[axis], keys, kept);
    if (status)
        return tn_error(status);
    kept = tn_positions_of_true(kept);
    return tn_sort_entries(tn_take(keys, kept, 0), tn_take(x->sparse.values, kept, 0), shape);
}

tn_tensor *tn_sparse_rearrange(const tn_op_call *call, const tn_inference *inference)
{
    const tn_shape *shape = &inference->outputs[0].shape;
    tn_tensor *x = call->inputs[0];
    int rank = tn_rank(x);
    if (tn_shape_count(shape) == 0)
        return tn_repeat_entries(x, shape);
    axis_fate fates[TN_MAX_RANK] = {0};
    tn_shape unrepeated = tn_shape_of_rank(&TN_RANK0, shape->rank);
    for (int axis = 0; axis < rank; axis++) {
        fates[axis] = fate_of(call, axis);
        if (fates[axis].destination >= 0)
            unrepeated.sizes[fates[axis].destination] = fates[axis].size;
    }
    if (rank && fates[0].size < tn_size(x, 0))
        x = within_first_axis(x, fates[0]);
    if (tn_failed(x))
        return x;
    x = tn_repeat_entries(moved(x, fates, &unrepeated), shape);
    return rank && shape->rank == 0 ? tn_to_dense(x) : x; /* one element is a plain number */
}

/* ---- reshape ---- */

tn_tensor *tn_sparse_reshape(const tn_op_call *call, const tn_inference *inference)
{
    (void)inference;
    tn_tensor *x = call->inputs[0];
    const tn_shape *asked = &call->attributes[0].list;
    tn_shape shape = *asked;
    int open = 0;
    while (open < shape.rank && shape.sizes[open] != -1)
        open++;
    if (open < shape.rank)
        shape.sizes[open] = 1;
    if (tn_check_sparse_shape(&shape))
        return tn_error(TN_ERROR_SHAPE);
    if (open < shape.rank && tn_shape_count(&shape) == 0)
        return tn_error(
            tn_fail(TN_ERROR_SHAPE, "in %s, the -1 could be any size", tn_shape_text(*asked).text));
    if (open < shape.rank)
        shape.sizes[open] = x->count / tn_shape_count(&shape);
    if (tn_shape_count(&shape) != x->count)
        return tn_error(tn_fail(
            TN_ERROR_SHAPE, "sparse %s has %" PRId64 " elements, which do not make shape %s",
            tn_shape_text(x->layout.shape).text, x->count, tn_shape_text(*asked).text));
    return tn_with_shape(x, &shape);
}

/* ---- sum and mean ---- */

/* The sums in `dtype`. Where no axis is left, they are one dense number. */
static tn_tensor *sums(const tn_op_call *call, const tn_shape *shape, tn_dtype dtype, double *terms)
{
    tn_tensor *x = call->inputs[0], *values = tn_convert(x->sparse.values, dtype);
    uint32_t mask;
    tn_resolve_axes(&call->attributes[0].list, tn_rank(x), &mask);
    *terms = 1;
    for (int axis = 0; axis < tn_rank(x); axis++)
        *terms *= mask >> axis & 1 ? (double)tn_size(x, axis) : 1;
    if (mask == (1U << tn_rank(x)) - 1)
        return tn_reshape(tn_sum(values, TN_ALL_AXES, false), *shape);
    tn_layout left;
    tn_shape kept = tn_shape_reduced(&x->layout.shape, mask, true);
    tn_layout_contiguous(&left, &kept);
    return tn_sort_entries(tn_places_in(&left, x->sparse.keys, &x->layout.shape), values, shape);
}

tn_tensor *tn_sparse_sum(const tn_op_call *call, const tn_inference *inference)
{
    double terms;
    return sums(call, &inference->outputs[0].shape, inference->outputs[0].dtype, &terms);
}

tn_tensor *tn_sparse_mean(const tn_op_call *call, const tn_inference *inference)
{
    double terms;
    tn_tensor *total = sums(call, &inference->outputs[0].shape, TN_FLOAT64, &terms);
    return tn_astype(tn_divide(total, tn_scalar(terms)), inference->outputs[0].dtype);
}
