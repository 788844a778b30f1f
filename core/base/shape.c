/* Arithmetic on shapes and axes. */
#include "base/shape.h"

#include <inttypes.h>
#include <stdio.h>

tn_text tn_shape_text(tn_shape shape)
{
    tn_text result;
    int used = snprintf(result.text, sizeof result.text, "(");
    for (int axis = 0; axis < shape.rank && axis < TN_MAX_RANK; axis++)
        used += snprintf(result.text + used, sizeof result.text - (size_t)used, "%s%" PRId64,
                         axis ? ", " : "", shape.sizes[axis]);
    snprintf(result.text + used, sizeof result.text - (size_t)used, ")");
    return result;
}

tn_status tn_check_rank(int64_t rank)
{
    if (rank >= 0 && rank <= TN_MAX_RANK)
        return TN_OK;
    tn_fail(TN_ERROR_SHAPE, "rank %" PRId64 " is outside 0 to %d", rank, TN_MAX_RANK);
    return TN_ERROR_SHAPE;
}

tn_status tn_check_shape_within(const tn_shape *shape, int64_t most, const char *limit)
{
    if (tn_check_rank(shape->rank))
        return TN_ERROR_SHAPE;
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->sizes[axis];
        if (size < 0)
            return tn_fail(TN_ERROR_SHAPE, "shape %s has a negative size",
                           tn_shape_text(*shape).text);
        if (__builtin_mul_overflow(count, size ? size : 1, &count) || count > most)
            return tn_fail(TN_ERROR_SHAPE, "the size of shape %s overflows the limit %s",
                           tn_shape_text(*shape).text, limit);
    }
    return TN_OK;
}

tn_status tn_check_shape(const tn_shape *shape)
{
    return tn_check_shape_within(shape, TN_MAX_ELEMENTS, "of 2^56");
}

static int64_t size_from_end(const tn_shape *shape, int back)
{
    return back <= shape->rank ? shape->sizes[shape->rank - back] : 1;
}

tn_status tn_broadcast_with(tn_shape *shape, const tn_shape *other)
{
    if (other->rank == 0 || tn_shape_equal(shape, other))
        return TN_OK;
    tn_shape result = {.rank = shape->rank > other->rank ? shape->rank : other->rank};
    for (int back = 1; back <= result.rank; back++) {
        int64_t a = size_from_end(shape, back), b = size_from_end(other, back);
        if (a != b && a != 1 && b != 1)
            return tn_fail(TN_ERROR_SHAPE,
                           "shapes %s and %s do not broadcast: %" PRId64 " != %" PRId64,
                           tn_shape_text(*shape).text, tn_shape_text(*other).text, a, b);
        result.sizes[result.rank - back] = a == 1 ? b : a;
    }
    *shape = result;
    return TN_OK;
}

tn_status tn_check_broadcasts_to(const tn_shape *from, const tn_shape *to)
{
    tn_shape both = *to;
    if (tn_broadcast_with(&both, from) || !tn_shape_equal(&both, to))
        return tn_fail(TN_ERROR_SHAPE, "shape %s does not broadcast to %s",
                       tn_shape_text(*from).text, tn_shape_text(*to).text);
    return TN_OK;
}

tn_status tn_resolve_axis(int64_t axis, int rank, int *resolved)
{
    *resolved = 0;
    if (axis < -rank || axis >= rank)
        return tn_fail(TN_ERROR_INDEX, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    *resolved = (int)(axis < 0 ? axis + rank : axis);
    return TN_OK;
}

tn_status tn_resolve_axes(const tn_shape *axes, int rank, uint32_t *mask)
{
    *mask = axes->rank ? 0 : (1U << rank) - 1;
    for (int i = 0; i < axes->rank; i++) {
        int axis;
        if (tn_resolve_axis(axes->sizes[i], rank, &axis))
            return TN_ERROR_INDEX;
        if (*mask >> axis & 1)
            return tn_fail(TN_ERROR_ARGUMENT, "axis %d is named twice in %s", axis,
                           tn_shape_text(*axes).text);
        *mask |= 1U << axis;
    }
    return TN_OK;
}

tn_shape tn_shape_reduced(const tn_shape *shape, uint32_t mask, bool keep)
{
    tn_shape result = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!(mask >> axis & 1))
            result.sizes[result.rank++] = shape->sizes[axis];
        else if (keep)
            result.sizes[result.rank++] = 1;
    }
    return result;
}

tn_status tn_shape_splice(const tn_shape *shape, int axis, int removed, const tn_shape *inserted,
                          tn_shape *result)
{
    if (tn_check_rank(shape->rank - removed + inserted->rank))
        return TN_ERROR_SHAPE;
    tn_shape spliced = *shape;
    spliced.rank = axis;
    for (int i = 0; i < inserted->rank; i++)
        spliced.sizes[spliced.rank++] = inserted->sizes[i];
    for (int i = axis + removed; i < shape->rank; i++)
        spliced.sizes[spliced.rank++] = shape->sizes[i];
    *result = spliced;
    return TN_OK;
}

tn_shape tn_unravel(const tn_shape *shape, int64_t position)
{
    tn_shape index = {.rank = shape->rank};
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        index.sizes[axis] = position % shape->sizes[axis];
        position /= shape->sizes[axis];
    }
    return index;
}
