/* Binary arithmetic, by the table in <tenon/sparse.h>. */
#include "sparse/sparse.h"

static tn_tensor *apply(const tn_op_call *call, tn_tensor *a, tn_tensor *b)
{
    return tn_apply(call->op, TN_INPUTS(a, b), call->attributes);
}

static tn_tensor *densely(const tn_op_call *call, const tn_inference *inference)
{
    tn_status status = tn_check_dense_fits(&inference->outputs[0].shape,
                                           inference->outputs[0].dtype, call->device);
    if (status)
        return tn_error(status);
    tn_tensor *a = call->inputs[0], *b = call->inputs[1];
    return tn_has_sparse_form(a) ? apply(call, tn_to_dense(a), b) : apply(call, a, tn_to_dense(b));
}

/* What an operand of any form holds at the entries of `x`, whose shape it broadcasts to. */
static tn_tensor *at_entries_of(tn_tensor *x, tn_tensor *operand)
{
    const tn_shape *shape = &x->layout.shape;
    if (tn_failed(x) || operand->form == TN_FORM_SCALAR)
        return operand;
    if (tn_has_sparse_form(operand))
        return tn_look_up(operand, tn_places_in(&operand->layout, x->sparse.keys, shape));
    if (operand->contiguous || operand->history || operand->count == 0) {
        tn_layout flattened;
        tn_layout_contiguous(&flattened, &operand->layout.shape);
        return tn_take(tn_reshape(operand, TN_SHAPE(operand->count)),
                       tn_places_in(&flattened, x->sparse.keys, shape), 0);
    }
    /* A view is read where it lies: a copy of it would cost as much as its shape. */
    tn_layout span = {.shape.rank = 1, .strides = {1}};
    tn_layout_span(&operand->layout, &span.offset, &span.shape.sizes[0]);
    tn_tensor *places = tn_places_in(&operand->layout, x->sparse.keys, shape);
    return tn_take(tn_view(operand, &span),
                   tn_add(places, tn_scalar_int(operand->layout.offset - span.offset)), 0);
}

/* The op at the entries of the sparse operand number `side`. */
static tn_tensor *visit(const tn_op_call *call, const tn_shape *shape, int side)
{
    tn_tensor *x = tn_repeat_entries(call->inputs[side], shape);
    tn_tensor *own = tn_stored_in(x), *other = at_entries_of(x, call->inputs[1 - side]);
    return tn_with_stored(x, side == 0 ? apply(call, own, other) : apply(call, other, own));
}

tn_tensor *tn_sparse_left_combine(const tn_op_call *call, const tn_inference *inference)
{
    return tn_has_sparse_form(call->inputs[0]) ? visit(call, &inference->outputs[0].shape, 0)
                                               : densely(call, inference);
}

static tn_tensor *merged(const tn_op_call *call, const tn_inference *inference, tn_combination how)
{
    tn_tensor *both[2];
    for (int i = 0; i < 2; i++) {
        tn_tensor *x = call->inputs[i];
        x = tn_with_stored(x, tn_convert(x->sparse.values, inference->operand_dtype));
        both[i] = tn_repeat_entries(x, &inference->outputs[0].shape);
    }
    if (tn_keys_of(both[0]) != tn_keys_of(both[1]))
        return tn_combine(both[0], both[1], how);
    return tn_with_stored(both[0], apply(call, tn_stored_in(both[0]), tn_stored_in(both[1])));
}

static bool both_sparse(const tn_op_call *call)
{
    return tn_has_sparse_form(call->inputs[0]) && tn_has_sparse_form(call->inputs[1]);
}

tn_tensor *tn_sparse_add(const tn_op_call *call, const tn_inference *inference)
{
    return both_sparse(call) ? merged(call, inference, TN_COMBINE_ADD) : densely(call, inference);
}

tn_tensor *tn_sparse_subtract(const tn_op_call *call, const tn_inference *inference)
{
    return both_sparse(call) ? merged(call, inference, TN_COMBINE_SUBTRACT)
                             : densely(call, inference);
}

/* ---- Products of two sparse tensors that broadcast ---- */

/* For each pair of equal keys, its place in `left` and its place in `right`. */
static tn_status pair_up(tn_tensor *left, tn_tensor *right, tn_tensor *pairs[2])
{
    tn_tensor *order = tn_argsort(right, 0, false), *sorted = tn_take(right, order, 0);
    tn_tensor *first = tn_searchsorted(sorted, left, TN_SIDE_LEFT, NULL);
    tn_tensor *matches = tn_subtract(tn_searchsorted(sorted, left, TN_SIDE_RIGHT, NULL), first);
    tn_tensor *before = tn_cumulative_sum(matches, 0, true);
    int64_t count = 0;
    tn_status status = tn_get_as(before, TN_INDEX(-1), &count, TN_INT64);
    if (status)
        return status;
    tn_tensor *numbers = tn_flat_indices(TN_SHAPE(count));
    pairs[0] = tn_searchsorted(tn_narrow(before, 0, 1, TN_END), numbers, TN_SIDE_RIGHT, NULL);
    tn_tensor *shift = tn_subtract(first, tn_narrow(before, 0, 0, -1));
    pairs[1] = tn_take(order, tn_add(numbers, tn_take(shift, pairs[0], 0)), 0);
    return tn_status_of(pairs[1]);
}

/* Only entries that agree on the axes that both have are paired, so neither side is repeated. */
static tn_tensor *joined(tn_tensor *a, tn_tensor *b, const tn_shape *shape)
{
    tn_layout whole;
    tn_layout_contiguous(&whole, shape);
    tn_shape left = tn_shape_of_rank(&a->layout.shape, shape->rank);
    tn_shape right = tn_shape_of_rank(&b->layout.shape, shape->rank);
    int64_t shared[TN_MAX_RANK], only_right[TN_MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++) {
        shared[axis] = left.sizes[axis] == right.sizes[axis] ? whole.strides[axis] : 0;
        only_right[axis] = left.sizes[axis] == 1 ? whole.strides[axis] : 0;
    }
    tn_tensor *pairs[2];
    tn_status status = pair_up(tn_weigh_coordinates(a->sparse.keys, &left, shared),
                               tn_weigh_coordinates(b->sparse.keys, &right, shared), pairs);
    if (status)
        return tn_error(status);
    tn_tensor *keys =
        tn_add(tn_take(tn_weigh_coordinates(a->sparse.keys, &left, whole.strides), pairs[0], 0),
               tn_take(tn_weigh_coordinates(b->sparse.keys, &right, only_right), pairs[1], 0));
    tn_tensor *values =
        tn_multiply(tn_take(a->sparse.values, pairs[0], 0), tn_take(b->sparse.values, pairs[1], 0));
    return tn_sort_entries(keys, values, shape);
}

/* An entry of the left that meets none is kept only if that gives NaN. */
static tn_tensor *broadcast_product(const tn_op_call *call, const tn_inference *inference)
{
    const tn_shape *shape = &inference->outputs[0].shape;
    tn_tensor *a = call->inputs[0], *b = call->inputs[1];
    if (a->count != tn_shape_count(shape)) {
        double finite;
        tn_tensor *values = tn_convert(a->sparse.values, inference->operand_dtype);
        tn_status status = tn_item(tn_all(tn_isfinite(values), TN_ALL_AXES, false), &finite);
        if (status || finite != 0)
            return status ? tn_error(status) : joined(a, b, shape);
    }
    tn_tensor *product = visit(call, shape, 0);
    tn_tensor *pattern = tn_with_stored(b, tn_ones(b->sparse.keys->layout.shape, TN_BOOL));
    if (tn_failed(pattern))
        return pattern;
    return tn_keep_entries(
        product, tn_logical_or(tn_isnan(tn_stored_in(product)), at_entries_of(product, pattern)));
}

tn_tensor *tn_sparse_multiply(const tn_op_call *call, const tn_inference *inference)
{
    const tn_shape *shape = &inference->outputs[0].shape;
    if (!both_sparse(call))
        return visit(call, shape, tn_has_sparse_form(call->inputs[0]) ? 0 : 1);
    int64_t count = tn_shape_count(shape);
    bool broadcasts = count && (call->inputs[0]->count != count || call->inputs[1]->count != count);
    return broadcasts ? broadcast_product(call, inference)
                      : merged(call, inference, TN_COMBINE_MULTIPLY);
}
