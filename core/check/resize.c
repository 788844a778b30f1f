/* Changes the sizes of a call's inputs. Only `infer` knows which sizes belong together, so it is
 * asked. */
#include "check/proof.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_CANDIDATES = 10, LARGEST_FITTING = 130 };

/* ---- Ties ---- */

void tn_tie_resize(const tn_tie *tie, int64_t size, tn_specimen *specimen)
{
    for (int axis = 0; axis < TN_MAX_RANK; axis++) {
        for (int i = 0; i < TN_MAX_INPUTS; i++)
            if (tie->axes[i] >> axis & 1)
                specimen->inputs[i].layout.shape.sizes[axis] = size;
        for (int i = 0; i < TN_MAX_ATTRIBUTES; i++)
            if (tie->entries[i] >> axis & 1)
                specimen->attributes[i].list.sizes[axis] = size;
    }
}

/* The shape of an input or, past those, a list attribute; NULL for any other attribute. */
static const tn_shape *list_at(const tn_specimen *specimen, int list)
{
    const tn_op_def *def = &specimen->op->def;
    int attribute = list - TN_MAX_INPUTS;
    if (attribute < 0)
        return &specimen->inputs[list].layout.shape;
    return attribute < def->attribute_count && def->attributes[attribute].type == TN_ATTRIBUTE_LIST
               ? &specimen->attributes[attribute].list
               : NULL;
}

static void join(tn_tie *tie, int list, int axis)
{
    uint16_t *mask = list < TN_MAX_INPUTS ? &tie->axes[list] : &tie->entries[list - TN_MAX_INPUTS];
    *mask |= (uint16_t)(1U << axis);
}

/* The axes that broadcasting lines up with this one. */
static void tie_aligned(const tn_specimen *specimen, int input, int axis, tn_tie *tie)
{
    int from_end = specimen->inputs[input].layout.shape.rank - axis;
    for (int i = 0; i < TN_MAX_INPUTS; i++) {
        const tn_shape *shape = &specimen->inputs[i].layout.shape;
        if (shape->rank >= from_end && shape->sizes[shape->rank - from_end] == tie->size)
            join(tie, i, shape->rank - from_end);
    }
}

/* Tries the subsets of the other axes of that size, the smallest first, at twice the size. */
static bool tie_by_trial(const tn_specimen *specimen, int input, int axis, tn_tie *tie)
{
    enum { LISTS = TN_MAX_INPUTS + TN_MAX_ATTRIBUTES };
    int lists[MOST_CANDIDATES], axes[MOST_CANDIDATES], count = 0;
    for (int step = 1; step <= LISTS; step++) {
        int list = (input + step) % LISTS;
        const tn_shape *shape = list_at(specimen, list);
        for (int k = 0; shape && k < shape->rank && count < MOST_CANDIDATES; k++) {
            lists[count] = list;
            axes[count] = k;
            count += shape->sizes[k] == tie->size && (list != input || k != axis);
        }
    }
    tn_specimen probe = *specimen;
    for (int members = 0; members <= count; members++) {
        for (unsigned subset = 0; subset < 1U << count; subset++) {
            if (__builtin_popcount(subset) != members)
                continue;
            *tie = (tn_tie){.size = tie->size};
            join(tie, input, axis);
            for (int i = 0; i < count; i++)
                if (subset >> i & 1)
                    join(tie, lists[i], axes[i]);
            int64_t elements;
            tn_tie_resize(tie, 2 * tie->size, &probe);
            if (tn_specimen_infer(&probe, &elements) == TN_OK)
                return true;
            tn_tie_resize(tie, tie->size, &probe);
        }
    }
    return false;
}

int tn_find_ties(const tn_specimen *specimen, tn_tie *ties)
{
    int count = 0;
    int64_t elements;
    uint32_t tied[TN_MAX_INPUTS] = {0};
    /* An `infer` that reads values has no answer from shapes alone. */
    bool aligned =
        specimen->op->def.flags & TN_OP_ELEMENTWISE || tn_specimen_infer(specimen, &elements);
    for (int input = 0; input < TN_MAX_INPUTS; input++) {
        const tn_shape *shape = &specimen->inputs[input].layout.shape;
        for (int axis = 0; axis < shape->rank && count < TN_MAX_TIES; axis++) {
            tn_tie *tie = &ties[count];
            *tie = (tn_tie){.size = shape->sizes[axis]};
            if (tied[input] >> axis & 1 || tie->size == 0)
                continue;
            if (aligned)
                tie_aligned(specimen, input, axis, tie);
            else if (!tie_by_trial(specimen, input, axis, tie))
                continue;
            for (int i = 0; i < TN_MAX_INPUTS; i++)
                tied[i] |= tie->axes[i];
            count++;
        }
    }
    return count;
}

int tn_list_sizes(const tn_specimen *specimen, tn_tie *sizes)
{
    int count = 0;
    for (int list = 0; list < TN_MAX_INPUTS + TN_MAX_ATTRIBUTES; list++) {
        const tn_shape *shape = list_at(specimen, list);
        for (int axis = 0; shape && axis < shape->rank && count < TN_MAX_TIES; axis++) {
            sizes[count] = (tn_tie){.size = shape->sizes[axis]};
            join(&sizes[count], list, axis);
            count += shape->sizes[axis] > 1;
        }
    }
    return count;
}

int64_t tn_fitting_size(const tn_specimen *specimen, const tn_tie *changed, int64_t size,
                        const tn_tie *other)
{
    tn_specimen probe = *specimen;
    int64_t before, after;
    tn_tie_resize(changed, size, &probe);
    if (tn_specimen_infer(specimen, &before) || tn_specimen_infer(&probe, &after) == TN_OK)
        return 0;
    for (int64_t fitting = 1; fitting < other->size && fitting <= LARGEST_FITTING; fitting++) {
        tn_tie_resize(other, fitting, &probe);
        if (tn_specimen_infer(&probe, &after) == TN_OK)
            return after <= before ? fitting : 0;
    }
    return 0;
}

/* ---- Layouts ---- */

/* The axes that step through memory, from the shortest step to the longest. */
static int stepping_axes(const tn_layout *layout, int *order)
{
    int count = 0;
    for (int axis = layout->shape.rank - 1; axis >= 0; axis--) {
        if (layout->shape.sizes[axis] < 2 || layout->strides[axis] == 0)
            continue;
        int at = count++;
        for (; at && llabs(layout->strides[order[at - 1]]) > llabs(layout->strides[axis]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    return count;
}

static int64_t lowest_element(const tn_layout *layout)
{
    int64_t first, length;
    tn_layout_span(layout, &first, &length);
    return first;
}

uint32_t tn_traits_of(const tn_layout *layout)
{
    if (tn_shape_count(&layout->shape) == 0)
        return 0;
    uint32_t traits = lowest_element(layout) ? TN_TRAIT_OFFSET : 0;
    for (int axis = 0; axis < layout->shape.rank; axis++)
        if (layout->shape.sizes[axis] > 1 && layout->strides[axis] <= 0)
            traits |= layout->strides[axis] ? TN_TRAIT_FLIPPED : TN_TRAIT_BROADCAST;
    int order[TN_MAX_RANK], count = stepping_axes(layout, order);
    int64_t dense = 1;
    for (int i = 0; i < count; i++) {
        int64_t stride = llabs(layout->strides[order[i]]);
        traits |= stride > dense ? TN_TRAIT_GAPS : stride < dense ? TN_TRAIT_OVERLAP : 0;
        traits |= i && order[i] > order[i - 1] ? TN_TRAIT_TRANSPOSED : 0;
        dense = stride * layout->shape.sizes[order[i]];
    }
    return traits;
}

/* A layout for a shape of the same rank, and no larger. A gap becomes one element. */
static tn_layout laid_out_like(const tn_layout *old, const tn_shape *shape, uint32_t traits)
{
    int order[TN_MAX_RANK], stepping = stepping_axes(old, order);
    bool gap[TN_MAX_RANK] = {0};
    for (int i = 0; traits & TN_TRAIT_GAPS && i < stepping; i++)
        gap[order[i]] =
            llabs(old->strides[order[i]]) >
            (i ? llabs(old->strides[order[i - 1]]) * old->shape.sizes[order[i - 1]] : 1);
    tn_layout layout = {*shape, .offset = traits & TN_TRAIT_OFFSET ? lowest_element(old) : 0};
    int64_t stride = 1;
    for (int place = shape->rank - 1, next = 0; place >= 0; place--) {
        bool steps = old->shape.sizes[place] > 1 && old->strides[place] != 0;
        int axis = steps && traits & TN_TRAIT_TRANSPOSED ? order[next++] : place;
        int64_t size = shape->sizes[axis];
        if (size > 1 && !steps && traits & TN_TRAIT_BROADCAST)
            continue;
        stride += size > 1 && gap[axis];
        bool flipped = size > 1 && old->strides[axis] < 0 && traits & TN_TRAIT_FLIPPED;
        layout.strides[axis] = flipped ? -stride : stride;
        layout.offset += flipped ? (size - 1) * stride : 0;
        stride *= size ? size : 1;
    }
    return layout;
}

tn_status tn_held_cut(tn_held *held, uint32_t mask, int64_t start, int64_t stop, uint32_t traits)
{
    tn_held old = *held;
    tn_shape shape = old.layout.shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] -= mask >> axis & 1 ? stop - start : 0;
    held->layout = laid_out_like(&old.layout, &shape, traits & tn_traits_of(&old.layout));
    tn_status status = tn_held_allocate(held);
    size_t size = tn_dtype_size(held->dtype);
    for (int64_t i = 0, count = tn_shape_count(&shape); !status && i < count; i++) {
        int64_t from = old.layout.offset, to = held->layout.offset, rest = i;
        for (int axis = shape.rank - 1; axis >= 0; rest /= shape.sizes[axis--]) {
            int64_t index = rest % shape.sizes[axis];
            to += index * held->layout.strides[axis];
            index += mask >> axis & 1 && index >= start ? stop - start : 0;
            from += index * old.layout.strides[axis];
        }
        memcpy(held->bytes + (size_t)to * size, old.bytes + (size_t)from * size, size);
    }
    free(old.bytes);
    return status;
}
