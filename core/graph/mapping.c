/* How the positions of two steps correspond, through whatever views lie between them. */
#include "graph/splice.h"

#include <stdlib.h>
#include <string.h>

/* The axis with the largest stride that is at most `limit`, or -1. */
static int axis_within(const tn_step *step, const tn_use *use, int64_t limit)
{
    int best = -1;
    for (int axis = 0; axis < step->rank; axis++) {
        int64_t stride = llabs(use->strides[axis]);
        if (stride && stride <= limit && (best < 0 || stride > llabs(use->strides[best])))
            best = axis;
    }
    return best;
}

static void reach_of(const tn_step *step, const tn_use *use, int64_t *low, int64_t *high)
{
    *low = *high = use->offset;
    for (int axis = 0; axis < step->rank; axis++)
        *(use->strides[axis] < 0 ? low : high) += (step->shape[axis] - 1) * use->strides[axis];
}

static bool find_position(const tn_step *step, const tn_use *use, int64_t element,
                          int64_t *position)
{
    int64_t low, high;
    reach_of(step, use, &low, &high);
    memset(position, 0, (size_t)step->rank * sizeof *position);
    element -= low;
    for (int axis; (axis = axis_within(step, use, element)) >= 0;) {
        position[axis] = element / llabs(use->strides[axis]);
        element %= llabs(use->strides[axis]);
    }
    for (int axis = 0; axis < step->rank; axis++)
        if (use->strides[axis] < 0)
            position[axis] = step->shape[axis] - 1 - position[axis];
    return element == 0;
}

static void split_axis(tn_step *step, int axis, int64_t inner)
{
    size_t tail = (size_t)(step->rank - axis) * sizeof(int64_t);
    step->inner_rank += axis >= step->rank - step->inner_rank;
    step->rank++;
    memmove(&step->shape[axis + 1], &step->shape[axis], tail);
    step->shape[axis] /= inner;
    step->shape[axis + 1] = inner;
    for (int i = 0; i < tn_use_count(step); i++) {
        int64_t *strides = step->uses[i].strides;
        memmove(&strides[axis + 1], &strides[axis], tail);
        strides[axis] *= inner;
    }
}

/* Splits each axis that runs on from one axis of the other step into the next. */
static bool split_to_fit(tn_step *step, const tn_use *use, const tn_step *other, const tn_use *its)
{
    for (int axis = step->rank - 1; axis >= 0; axis--) {
        int64_t stride = llabs(use->strides[axis]);
        if (stride == 0)
            continue;
        int along = axis_within(other, its, stride);
        if (along < 0 || stride % its->strides[along])
            return false;
        int64_t pace = stride / llabs(its->strides[along]), inner = other->shape[along] / pace;
        if ((step->shape[axis] - 1) * pace < other->shape[along])
            continue;
        if (inner < 2 || other->shape[along] % pace || step->shape[axis] % inner ||
            step->rank >= TN_MAX_RANK - 1 || step->spec.kind == TN_KERNEL_MATMUL)
            return false;
        split_axis(step, axis++, inner);
    }
    return true;
}

bool tn_find_mapping(tn_step *step, int number, const tn_step *other, const tn_use *its,
                     tn_mapping *mapping)
{
    const tn_use *use = &step->uses[number];
    if (use->buffer != its->buffer || use->dtype != its->dtype ||
        !find_position(other, its, use->offset, mapping->start) ||
        !split_to_fit(step, use, other, its))
        return false;
    mapping->rank = step->rank;
    mapping->other_rank = other->rank;
    int64_t low[TN_MAX_LAUNCH_RANK] = {0}, high[TN_MAX_LAUNCH_RANK] = {0};
    for (int axis = 0; axis < other->rank; axis++)
        low[axis] = high[axis] = mapping->start[axis];
    for (int axis = 0; axis < step->rank; axis++) {
        int along = axis_within(other, its, llabs(use->strides[axis]));
        mapping->axes[axis] = along < 0 ? 0 : along;
        mapping->steps[axis] = along < 0 ? 0 : use->strides[axis] / its->strides[along];
        (mapping->steps[axis] < 0 ? low : high)[mapping->axes[axis]] +=
            (step->shape[axis] - 1) * mapping->steps[axis];
    }
    /* The addresses agree, so a position that is in range is the one position of that element. */
    for (int axis = 0; axis < other->rank; axis++)
        if (low[axis] < 0 || high[axis] >= other->shape[axis])
            return false;
    return true;
}

tn_use tn_remap(const tn_mapping *mapping, const tn_use *use)
{
    tn_use result = {use->buffer, use->dtype, use->offset, {0}};
    for (int axis = 0; axis < mapping->other_rank; axis++)
        result.offset += mapping->start[axis] * use->strides[axis];
    for (int axis = 0; axis < mapping->rank; axis++)
        result.strides[axis] = mapping->steps[axis] * use->strides[mapping->axes[axis]];
    return result;
}

tn_use tn_row_major_use(const tn_step *step, int buffer, tn_dtype dtype)
{
    tn_use use = {buffer, dtype, 0, {0}};
    int64_t stride = 1;
    for (int axis = step->rank - 1; axis >= 0; stride *= step->shape[axis--])
        use.strides[axis] = step->shape[axis] > 1 ? stride : 0;
    return use;
}

bool tn_is_one_to_one(const tn_mapping *mapping, const tn_step *step, const tn_step *other)
{
    tn_use positions = tn_row_major_use(other, 0, TN_INT64);
    positions = tn_remap(mapping, &positions);
    tn_layout layout = {0};
    for (int axis = 0; axis < step->rank && layout.shape.rank < TN_MAX_RANK; axis++) {
        layout.strides[layout.shape.rank] = positions.strides[axis];
        layout.shape.sizes[layout.shape.rank++] = step->shape[axis];
    }
    return step->rank <= TN_MAX_RANK && tn_step_positions(step) == tn_step_positions(other) &&
           !tn_may_overlap_itself(&layout);
}

bool tn_keeps_order(const tn_mapping *mapping, const tn_step *step, const tn_step *other)
{
    tn_use own = tn_row_major_use(step, 0, TN_INT64), others = tn_row_major_use(other, 0, TN_INT64);
    others = tn_remap(mapping, &others);
    return tn_same_use(&own, &others, step->rank);
}

static bool join_with_next(tn_step *step, int axis)
{
    for (int i = 0; i < tn_use_count(step); i++)
        if (step->uses[i].strides[axis] != step->uses[i].strides[axis + 1] * step->shape[axis + 1])
            return false;
    size_t tail = (size_t)(step->rank - axis - 1) * sizeof(int64_t);
    step->inner_rank -= axis >= step->rank - step->inner_rank;
    step->rank--;
    step->shape[axis + 1] *= step->shape[axis];
    memmove(&step->shape[axis], &step->shape[axis + 1], tail);
    for (int i = 0; i < tn_use_count(step); i++)
        memmove(&step->uses[i].strides[axis], &step->uses[i].strides[axis + 1], tail);
    return true;
}

void tn_join_axes(tn_step *step)
{
    for (int axis = step->rank - 2; axis >= 0; axis--)
        if (axis + 1 != step->rank - step->inner_rank)
            join_with_next(step, axis);
}

bool tn_are_apart(const tn_step *step, const tn_use *a, const tn_use *b)
{
    int64_t first[2], last[2];
    int64_t sizes[2] = {(int64_t)tn_dtype_size(a->dtype), (int64_t)tn_dtype_size(b->dtype)};
    reach_of(step, a, &first[0], &last[0]);
    reach_of(step, b, &first[1], &last[1]);
    return a->buffer != b->buffer || (last[0] + 1) * sizes[0] <= first[1] * sizes[1] ||
           (last[1] + 1) * sizes[1] <= first[0] * sizes[0];
}
