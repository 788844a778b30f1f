/* Arithmetic on keys, and putting entries in order. */
#include "sparse/sparse.h"

#include <inttypes.h>

tn_status tn_check_sparse_shape(const tn_shape *shape)
{
    return tn_check_shape_within(
        shape, INT64_MAX,
        "of a sparse tensor, whose sizes multiply to less than 2^63, about 9.2e18");
}

/* No page of the trial is touched, and the pool then has the buffer ready for the result. */
tn_status tn_check_dense_fits(const tn_shape *shape, tn_dtype dtype, tn_device *device)
{
    tn_tensor *trial = NULL;
    tn_status status = tn_check_shape(shape);
    if (!status)
        status = tn_tensor_allocate(device, TN_MEMORY_DEVICE, shape, dtype, &trial);
    tn_release(trial);
    if (!status)
        return TN_OK;
    double bytes = (double)tn_dtype_size(dtype);
    for (int axis = 0; axis < shape->rank; axis++)
        bytes *= (double)shape->sizes[axis];
    return tn_fail(TN_ERROR_MEMORY,
                   "a dense %s tensor of shape %s needs %.0f MB, too large for %s to hold (%s)",
                   tn_dtype_name(dtype), tn_shape_text(*shape).text, bytes / 1e6, device->name,
                   tn_last_error());
}

tn_shape tn_shape_of_rank(const tn_shape *shape, int rank)
{
    tn_shape result = {.rank = rank};
    for (int axis = 0, own = shape->rank - rank; axis < rank; axis++, own++)
        result.sizes[axis] = own < 0 ? 1 : shape->sizes[own];
    return result;
}

/* keys / unit % size * weight, without the steps that would change nothing. */
static tn_tensor *weighed_digit(tn_tensor *keys, int64_t unit, int64_t size, bool leading,
                                int64_t weight)
{
    tn_tensor *digit = unit == 1 ? keys : tn_trunc_divide(keys, tn_scalar_int(unit));
    digit = leading ? digit : tn_fmod(digit, tn_scalar_int(size));
    return weight == 1 ? digit : tn_multiply(digit, tn_scalar_int(weight));
}

tn_tensor *tn_weigh_coordinates(tn_tensor *keys, const tn_shape *shape, const int64_t *weights)
{
    if (tn_element_count(keys) == 0)
        return keys;
    tn_tensor *sum = NULL;
    int64_t unit = 1;
    for (int axis = shape->rank - 1; axis >= 0;) {
        /* Neighbours whose weights go on as in a key make one digit. */
        int64_t weight = weights[axis], size = shape->sizes[axis--], next;
        while (size > 1 && axis >= 0 &&
               (shape->sizes[axis] == 1 ||
                (!__builtin_mul_overflow(weight, size, &next) && weights[axis] == next)))
            size *= shape->sizes[axis--];
        if (weight && size > 1) {
            tn_scope *scope = tn_scope_open();
            tn_tensor *term = weighed_digit(keys, unit, size, axis < 0, weight);
            tn_tensor *total = tn_retain(sum ? tn_add(sum, term) : term);
            tn_scope_close(scope);
            tn_release(sum);
            sum = total;
        }
        unit *= size;
    }
    return sum ? tn_adopt(sum) : tn_zeros_like(keys);
}

tn_tensor *tn_coordinates_along(tn_tensor *keys, const tn_shape *shape, int axis)
{
    int64_t weights[TN_MAX_RANK] = {0};
    weights[axis] = 1;
    return tn_weigh_coordinates(keys, shape, weights);
}

tn_tensor *tn_places_in(const tn_layout *layout, tn_tensor *keys, const tn_shape *shape)
{
    int64_t weights[TN_MAX_RANK] = {0};
    for (int axis = 0; axis < layout->shape.rank; axis++)
        if (layout->shape.sizes[axis] > 1)
            weights[shape->rank - layout->shape.rank + axis] = layout->strides[axis];
    return tn_weigh_coordinates(keys, shape, weights);
}

tn_tensor *tn_positions_of_true(tn_tensor *mask)
{
    tn_tensor *positions;
    tn_nonzero(mask, &positions);
    return positions;
}

tn_tensor *tn_keep_entries(tn_tensor *x, tn_tensor *mask)
{
    tn_tensor *kept = tn_positions_of_true(mask);
    return tn_sparse_over(tn_take(tn_keys_of(x), kept, 0), tn_take(tn_stored_in(x), kept, 0),
                          &x->layout.shape);
}

/* Whether each key is above the one before. */
static tn_tensor *rises(tn_tensor *keys)
{
    return tn_less(tn_narrow(keys, 0, 0, -1), tn_narrow(keys, 0, 1, TN_END));
}

static tn_status count_rises(tn_tensor *keys, int64_t *count)
{
    tn_scope *scope = tn_scope_open();
    tn_status status = tn_read(tn_sum(rises(keys), TN_ALL_AXES, false), count, 1, TN_INT64);
    tn_scope_close(scope);
    return status;
}

/* A run of equal keys may be long, so floats add in float64. They start from -0, which changes
 * none. */
static tn_tensor *add_duplicates(tn_tensor *keys, tn_tensor *values, int64_t distinct,
                                 const tn_shape *shape)
{
    tn_dtype dtype = tn_dtype_of(values), wide = tn_is_float(dtype) ? TN_FLOAT64 : dtype;
    tn_tensor *places = tn_cumulative_sum(rises(keys), 0, true);
    tn_tensor *nothing = tn_broadcast_to(tn_full(TN_RANK0, -0.0, wide), TN_SHAPE(distinct));
    tn_tensor *sums = tn_astype(tn_scatter_add(nothing, places, values, 0), dtype);
    keys = tn_scatter(tn_narrow(keys, 0, 0, distinct), places, keys, 0);
    return tn_sparse_over(tn_failed(values) ? values : keys, sums, shape);
}

static tn_tensor *sorted(tn_tensor *keys, tn_tensor *values, const tn_shape *shape)
{
    int64_t count = tn_element_count(keys), rising = 0;
    tn_status status = count > 1 ? count_rises(keys, &rising) : TN_OK;
    if (!status && rising + 1 < count) {
        tn_tensor *order = tn_argsort(keys, 0, false);
        keys = tn_take(keys, order, 0);
        values = tn_take(values, order, 0);
        status = count_rises(keys, &rising);
    }
    if (status)
        return tn_error(status);
    return rising + 1 < count ? add_duplicates(keys, values, rising + 1, shape)
                              : tn_sparse_over(keys, values, shape);
}

tn_tensor *tn_sort_entries(tn_tensor *keys, tn_tensor *values, const tn_shape *shape)
{
    tn_scope *scope = tn_scope_open();
    return tn_scope_return(scope, sorted(keys, values, shape));
}

static tn_tensor *repeated(tn_tensor *x, const tn_layout *whole, const tn_shape *repeats)
{
    tn_shape own = tn_shape_of_rank(&x->layout.shape, repeats->rank);
    int64_t count = x->sparse.keys->count, times = tn_shape_count(repeats);
    /* Where the first axis is the repeated one, whole copies in a row are already in order. */
    int first = 0;
    while (whole->shape.sizes[first] == 1)
        first++;
    int copies = repeats->sizes[first] > 1 ? 0 : 1;
    tn_shape grid = copies == 0 ? TN_SHAPE(times, count) : TN_SHAPE(count, times);
    if (tn_check_dense_fits(&grid, TN_INT64, x->device))
        return tn_error(tn_fail(TN_ERROR_MEMORY,
                                "broadcasting sparse %s to %s stores each of %" PRId64
                                " entries %" PRId64 " times, too large for %s to hold",
                                tn_shape_text(x->layout.shape).text,
                                tn_shape_text(whole->shape).text, count, times, x->device->name));
    tn_tensor *starts = tn_weigh_coordinates(x->sparse.keys, &own, whole->strides);
    tn_tensor *steps =
        tn_weigh_coordinates(tn_flat_indices(TN_SHAPE(times)), repeats, whole->strides);
    tn_tensor *keys = tn_add(tn_expand_dims(starts, copies), tn_expand_dims(steps, 1 - copies));
    tn_tensor *values = tn_copy(tn_broadcast_to(tn_expand_dims(x->sparse.values, copies), grid));
    return tn_sort_entries(tn_flatten(keys, 0, 1), tn_flatten(values, 0, 1), &whole->shape);
}

tn_tensor *tn_repeat_entries(tn_tensor *x, const tn_shape *shape)
{
    if (tn_failed(x))
        return x;
    if (tn_check_sparse_shape(shape))
        return tn_error(TN_ERROR_SHAPE);
    if (tn_shape_count(shape) == 0)
        return tn_sparse_over(tn_narrow(x->sparse.keys, 0, 0, 0),
                              tn_narrow(x->sparse.values, 0, 0, 0), shape);
    if (tn_shape_count(shape) == x->count || x->sparse.keys->count == 0)
        return tn_with_shape(x, shape);
    tn_layout whole;
    tn_layout_contiguous(&whole, shape);
    tn_shape repeats = tn_shape_of_rank(&x->layout.shape, shape->rank);
    for (int axis = 0; axis < shape->rank; axis++)
        repeats.sizes[axis] = shape->sizes[axis] / repeats.sizes[axis];
    tn_scope *scope = tn_scope_open();
    return tn_scope_return(scope, repeated(x, &whole, &repeats));
}
