/* Making sparse tensors, and taking them apart. */
#include "sparse/sparse.h"

#include <inttypes.h>

typedef struct conversion {
    const char *name;
    tn_scope *scope;
    tn_device *outer;
    bool strict;
} conversion;

/* Until `finish`, new tensors go to the device of `x`. */
static conversion begin(const char *name, const tn_tensor *x)
{
    conversion c = {name, tn_scope_open(), tn_this_thread.device, tn_set_strict_shapes(false)};
    tn_this_thread.device = x->device ? x->device : c.outer;
    return c;
}

static tn_tensor *finish(const conversion *c, tn_tensor *result)
{
    tn_this_thread.device = c->outer;
    tn_set_strict_shapes(c->strict);
    return tn_scope_return(
        c->scope, tn_failed(result) ? tn_error(tn_fail_in(tn_status_of(result), c->name)) : result);
}

/* ---- From coordinates ---- */

static tn_status check_parts(const tn_tensor *coordinates, const tn_tensor *values,
                             const tn_shape *shape)
{
    if (tn_has_sparse_form(coordinates) || tn_has_sparse_form(values))
        return tn_refuse_sparse(NULL);
    if (tn_check_sparse_shape(shape))
        return TN_ERROR_SHAPE;
    if (tn_check_indices(coordinates, "coordinates"))
        return TN_ERROR_DTYPE;
    if (tn_rank(coordinates) != 2 || tn_size(coordinates, 0) != shape->rank)
        return tn_fail(TN_ERROR_SHAPE,
                       "the coordinates have shape %s; for shape %s they need (%d, count), a row "
                       "for each axis",
                       tn_shape_text(coordinates->layout.shape).text, tn_shape_text(*shape).text,
                       shape->rank);
    if (tn_rank(values) &&
        !tn_shape_equal(&values->layout.shape, &TN_SHAPE(tn_size(coordinates, 1))))
        return tn_fail(TN_ERROR_SHAPE,
                       "there are %" PRId64 " coordinates, but the values have shape %s",
                       tn_size(coordinates, 1), tn_shape_text(values->layout.shape).text);
    if (values->device && values->device != coordinates->device)
        return tn_fail(TN_ERROR_DEVICE,
                       "the coordinates are on %s and the values on %s; move one with tn_to",
                       coordinates->device->name, values->device->name);
    return TN_OK;
}

/* `along` has the coordinates of one axis, as int64. */
static tn_status check_range(tn_tensor *along, const tn_shape *shape, int axis)
{
    int64_t size = shape->sizes[axis], entry = 0, coordinate = 0;
    if (tn_element_count(along) == 0)
        return tn_status_of(along);
    tn_tensor *outside = tn_logical_or(tn_less(along, tn_scalar_int(0)),
                                       tn_greater_equal(along, tn_scalar_int(size)));
    tn_status status = tn_read(tn_argmax(outside, TN_ALL_AXES, false), &entry, 1, TN_INT64);
    if (!status)
        status = tn_get_as(along, TN_INDEX(entry), &coordinate, TN_INT64);
    if (status || (coordinate >= 0 && coordinate < size))
        return status;
    return tn_fail(TN_ERROR_INDEX,
                   "entry %" PRId64 ": coordinate %" PRId64
                   " is out of range for axis %d of shape %s",
                   entry, coordinate, axis, tn_shape_text(*shape).text);
}

static tn_tensor *keys_from(tn_tensor *coordinates, const tn_shape *shape)
{
    tn_tensor *keys = tn_zeros(TN_SHAPE(tn_size(coordinates, 1)), TN_INT64);
    tn_status status = tn_status_of(keys);
    for (int axis = 0; !status && axis < shape->rank; axis++) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *along = tn_as_indices(tn_slice(coordinates, TN_CUTS(TN_AT(axis))));
        status = check_range(along, shape, axis);
        if (!status)
            status = tn_call_into(
                keys, "add", TN_INPUTS(tn_multiply(keys, tn_scalar_int(shape->sizes[axis])), along),
                2, NULL);
        tn_scope_close(scope);
    }
    return status ? tn_error(status) : keys;
}

tn_tensor *tn_sparse(tn_tensor *coordinates, tn_tensor *values, tn_shape shape)
{
    if (tn_failed(coordinates) || tn_failed(values))
        return tn_pass_error(tn_failed(coordinates) ? coordinates : values);
    conversion c = begin("sparse", coordinates);
    tn_status status = check_parts(coordinates, values, &shape);
    if (status)
        return finish(&c, tn_error(status));
    tn_tensor *keys = keys_from(coordinates, &shape);
    values = tn_copy(tn_broadcast_to(values, TN_SHAPE(tn_size(coordinates, 1))));
    return finish(&c, tn_sort_entries(keys, values, &shape));
}

/* ---- From and to dense ---- */

tn_tensor *tn_to_sparse(tn_tensor *x)
{
    if (tn_failed(x))
        return tn_pass_error(x);
    conversion c = begin("to_sparse", x);
    if (tn_has_sparse_form(x))
        return finish(&c, tn_keep_entries(x, x->sparse.values));
    tn_tensor *flat = tn_reshape(x, TN_SHAPE(x->count)), *keys = tn_positions_of_true(flat);
    return finish(&c, tn_sparse_over(keys, tn_take(flat, keys, 0), &x->layout.shape));
}

tn_tensor *tn_to_dense(tn_tensor *x)
{
    if (!tn_has_sparse_form(x))
        return tn_identity(x);
    conversion c = begin("to_dense", x);
    tn_status status = tn_check_dense_fits(&x->layout.shape, x->dtype, x->device);
    if (status)
        return finish(&c, tn_error(status));
    tn_tensor *zeros = tn_broadcast_to(tn_zeros(TN_RANK0, x->dtype), TN_SHAPE(x->count));
    return finish(
        &c, tn_reshape(tn_scatter(zeros, x->sparse.keys, x->sparse.values, 0), x->layout.shape));
}

/* ---- The parts ---- */

bool tn_is_sparse(const tn_tensor *x)
{
    return tn_has_sparse_form(x);
}

int64_t tn_sparse_count(const tn_tensor *x)
{
    return tn_has_sparse_form(x) ? x->sparse.keys->count : -1;
}

static tn_tensor *fail_dense(const tn_tensor *x, const char *call)
{
    if (tn_failed(x))
        return tn_pass_error(x);
    return tn_error(tn_fail(TN_ERROR_ARGUMENT,
                            "%s: the tensor, of shape %s, is dense; convert it with tn_to_sparse",
                            call, tn_shape_text(x->layout.shape).text));
}

tn_tensor *tn_sparse_coordinates(tn_tensor *x)
{
    const char *name = "sparse_coordinates";
    if (!tn_has_sparse_form(x))
        return fail_dense(x, name);
    conversion c = begin(name, x);
    tn_tensor *rows[TN_MAX_RANK];
    for (int axis = 0; axis < tn_rank(x); axis++)
        rows[axis] = tn_coordinates_along(x->sparse.keys, &x->layout.shape, axis);
    return finish(&c, tn_rank(x) ? tn_stack(rows, tn_rank(x), 0)
                                 : tn_zeros(TN_SHAPE(0, tn_sparse_count(x)), TN_INT64));
}

tn_tensor *tn_sparse_values(tn_tensor *x)
{
    return tn_has_sparse_form(x) ? tn_adopt(tn_retain(x->sparse.values))
                                 : fail_dense(x, "sparse_values");
}

tn_tensor *tn_sparse_with_values(tn_tensor *x, tn_tensor *values)
{
    const char *name = "sparse_with_values";
    if (!tn_has_sparse_form(x))
        return fail_dense(x, name);
    if (tn_failed(values))
        return tn_pass_error(values);
    if (tn_has_sparse_form(values))
        return tn_error(tn_refuse_sparse(name));
    if (!tn_shape_equal(&values->layout.shape, &x->sparse.keys->layout.shape))
        return tn_error(tn_fail(
            TN_ERROR_SHAPE, "%s: there are %" PRId64 " entries, but the values have shape %s", name,
            tn_sparse_count(x), tn_shape_text(values->layout.shape).text));
    if (values->device != x->device)
        return tn_error(tn_fail(
            TN_ERROR_DEVICE, "%s: the entries are on %s and the values on %s; move one with tn_to",
            name, x->device->name, tn_device_name(values->device)));
    return tn_with_stored(x, values);
}
