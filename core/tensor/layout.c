/* Questions about strides. */
#include "tensor/tensor.h"

#include <stdlib.h>

void tn_layout_contiguous(tn_layout *layout, const tn_shape *shape)
{
    int64_t stride = 1;
    layout->shape.rank = shape->rank;
    layout->offset = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        layout->shape.sizes[axis] = shape->sizes[axis];
        layout->strides[axis] = stride;
        stride *= shape->sizes[axis] ? shape->sizes[axis] : 1;
    }
}

bool tn_layout_is_contiguous(const tn_layout *layout)
{
    bool contiguous = true;
    int64_t count = 1;
    for (int axis = layout->shape.rank - 1; axis >= 0; axis--) {
        contiguous &= layout->shape.sizes[axis] == 1 || layout->strides[axis] == count;
        count *= layout->shape.sizes[axis];
    }
    return contiguous || count == 0;
}

bool tn_layout_repeats(const tn_layout *layout)
{
    bool repeats = false;
    for (int axis = 0; axis < layout->shape.rank; axis++)
        repeats |= layout->shape.sizes[axis] > 1 && layout->strides[axis] == 0;
    return repeats;
}

bool tn_layout_is_transposed(const tn_layout *layout)
{
    int64_t least = INT64_MAX, last = 0;
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        if (layout->shape.sizes[axis] > 1) {
            last = llabs(layout->strides[axis]);
            least = last < least ? last : least;
        }
    }
    return least < last;
}

void tn_layout_pack_like(tn_layout *layout, const tn_layout *model)
{
    for (int axis = 0; axis < model->shape.rank; axis++) {
        int64_t own = llabs(model->strides[axis]);
        layout->strides[axis] = 1;
        for (int other = 0; other < model->shape.rank; other++)
            if (llabs(model->strides[other]) < own + (other > axis))
                layout->strides[axis] *= model->shape.sizes[other];
    }
}

void tn_layout_span(const tn_layout *layout, int64_t *first, int64_t *length)
{
    *first = layout->offset;
    *length = 1;
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        int64_t reach = (layout->shape.sizes[axis] - 1) * layout->strides[axis];
        *first += reach < 0 ? reach : 0;
        *length += llabs(reach);
    }
}

int64_t tn_layout_locate(const tn_layout *layout, int64_t position)
{
    int64_t element = layout->offset;
    for (int axis = layout->shape.rank - 1; axis >= 0; axis--) {
        element += position % layout->shape.sizes[axis] * layout->strides[axis];
        position /= layout->shape.sizes[axis];
    }
    return element;
}

bool tn_may_overlap_itself(const tn_layout *layout)
{
    if (tn_shape_count(&layout->shape) == 0)
        return false;
    /* Each axis must step over all that the axes with smaller strides reach. */
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        int64_t stride = llabs(layout->strides[axis]), reach = 0;
        for (int other = 0; other < layout->shape.rank; other++)
            if (other != axis && llabs(layout->strides[other]) <= stride)
                reach += (layout->shape.sizes[other] - 1) * llabs(layout->strides[other]);
        if (layout->shape.sizes[axis] > 1 && stride <= reach)
            return true;
    }
    return false;
}

static bool same_elements(const tn_layout *a, const tn_layout *b)
{
    bool same = a->offset == b->offset && tn_shape_equal(&a->shape, &b->shape);
    for (int axis = 0; same && axis < a->shape.rank; axis++)
        same = a->shape.sizes[axis] == 1 || a->strides[axis] == b->strides[axis];
    return same;
}

/* Where `x` starts and ends, if its storage's handle is taken for an address. */
static void byte_range(const tn_tensor *x, uintptr_t range[2])
{
    int64_t first, length;
    tn_layout_span(&x->layout, &first, &length);
    range[0] = (uintptr_t)x->storage->buffer + (size_t)first * tn_dtype_size(x->dtype);
    range[1] = range[0] + (size_t)length * tn_dtype_size(x->dtype);
}

bool tn_may_overlap(const tn_tensor *x, const tn_tensor *y)
{
    if (!x->storage || !y->storage || !x->count || !y->count ||
        (x->storage != y->storage && !x->storage->borrowed && !y->storage->borrowed))
        return false;
    uintptr_t a[2], b[2];
    byte_range(x, a);
    byte_range(y, b);
    return a[0] < b[1] && b[0] < a[1];
}

bool tn_may_clash(const tn_tensor *written, const tn_tensor *read)
{
    return tn_may_overlap(written, read) &&
           !(written->storage == read->storage && same_elements(&written->layout, &read->layout));
}
