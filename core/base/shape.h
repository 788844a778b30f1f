/* Arithmetic on shapes and axes. */
#ifndef TENON_BASE_SHAPE_H
#define TENON_BASE_SHAPE_H

#include <tenon/dtype.h>

/* A tensor's sizes, zeros counted as ones, multiply to at most this, so that no stride or count of
 * bytes overflows. */
#define TN_MAX_ELEMENTS (INT64_C(1) << 56)

tn_status tn_check_rank(int64_t rank);

/* Fails for a bad rank, a negative size, or too many elements. */
tn_status tn_check_shape(const tn_shape *shape);
/* The same for `most` elements. `limit` ends the message. */
tn_status tn_check_shape_within(const tn_shape *shape, int64_t most, const char *limit);

/* Of a shape that has passed tn_check_shape. */
static inline int64_t tn_shape_count(const tn_shape *shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= shape->sizes[axis];
    return count;
}

static inline bool tn_shape_equal(const tn_shape *a, const tn_shape *b)
{
    bool equal = a->rank == b->rank;
    for (int axis = 0; equal && axis < a->rank; axis++)
        equal = a->sizes[axis] == b->sizes[axis];
    return equal;
}

/* Widens `shape` so that `other` broadcasts to it. On failure it is unchanged. */
tn_status tn_broadcast_with(tn_shape *shape, const tn_shape *other);
tn_status tn_check_broadcasts_to(const tn_shape *from, const tn_shape *to);

/* Turns an axis that may be negative into one in [0, rank). */
tn_status tn_resolve_axis(int64_t axis, int rank, int *resolved);

/* A bit for each axis named, or for all if none is. Fails for one named twice. */
tn_status tn_resolve_axes(const tn_shape *axes, int rank, uint32_t *mask);

/* `shape` with the axes in `mask` dropped or, with `keep`, set to 1. */
tn_shape tn_shape_reduced(const tn_shape *shape, uint32_t mask, bool keep);

/* `shape` with the `removed` axes from `axis` on replaced by those of `inserted`. */
tn_status tn_shape_splice(const tn_shape *shape, int axis, int removed, const tn_shape *inserted,
                          tn_shape *result);

/* The index of the element at a row-major position. */
tn_shape tn_unravel(const tn_shape *shape, int64_t position);

#endif
