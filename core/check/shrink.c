/* Makes a failing call smaller and plainer, one change at a time, for as long as it still fails. */
#include "check/inquiry.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_PAIRED = 2048 };

tn_verdict tn_inquire(const tn_inquiry *inquiry, const tn_specimen *specimen, tn_outcome *outcome)
{
    bool error = inquiry->first.finding.symptoms & TN_SYMPTOM_ERROR;
    for (int run = 0; run == 0 || run < inquiry->patience; run++) {
        if (inquiry->timeout > 0 ? tn_attempt_apart(specimen, inquiry->timeout, outcome)
                                 : tn_attempt(specimen, outcome))
            return TN_VERDICT_SKIPPED;
        uint32_t symptoms = outcome->finding.symptoms;
        if (symptoms)
            return error == !!(symptoms & TN_SYMPTOM_ERROR) ? TN_VERDICT_FAILED
                                                            : TN_VERDICT_SKIPPED;
    }
    return outcome->finding.verdict;
}

static bool has_time(tn_inquiry *inquiry)
{
    inquiry->finished &= tn_seconds() < inquiry->deadline;
    return inquiry->finished;
}

tn_specimen *tn_candidate(tn_inquiry *inquiry)
{
    tn_specimen *copy = has_time(inquiry) ? tn_specimen_copy(inquiry->smallest) : NULL;
    inquiry->finished = copy != NULL;
    return copy;
}

static tn_verdict offer(tn_inquiry *inquiry, tn_specimen *specimen, bool changed)
{
    tn_outcome outcome;
    tn_verdict verdict = changed ? tn_inquire(inquiry, specimen, &outcome) : TN_VERDICT_PASSED;
    if (verdict != TN_VERDICT_FAILED) {
        tn_specimen_free(specimen);
        return verdict;
    }
    tn_specimen_free(inquiry->smallest);
    inquiry->smallest = specimen;
    inquiry->last = outcome;
    return verdict;
}

bool tn_accepts(tn_inquiry *inquiry, tn_specimen *specimen, bool changed)
{
    return offer(inquiry, specimen, changed) == TN_VERDICT_FAILED;
}

/* ---- Layouts ---- */

static bool drop_traits(tn_inquiry *inquiry, int input, uint32_t dropped)
{
    const tn_held *held = &inquiry->smallest->inputs[input];
    if (held->kind != TN_HELD_TENSOR || !(tn_traits_of(&held->layout) & dropped))
        return false;
    tn_specimen *next = tn_candidate(inquiry);
    return tn_accepts(inquiry, next, next && !tn_held_cut(&next->inputs[input], 0, 0, 0, ~dropped));
}

static bool simplify_layouts(tn_inquiry *inquiry)
{
    bool progress = false;
    for (int i = 0; i < TN_MAX_INPUTS; i++) {
        progress |= drop_traits(inquiry, i, ~0U);
        for (uint32_t trait = 1; trait < TN_TRAIT_END; trait *= 2)
            if (tn_traits_of(&inquiry->smallest->inputs[i].layout) != trait)
                progress |= drop_traits(inquiry, i, trait);
    }
    return progress;
}

/* ---- Sizes ---- */

/* Makes what may be indices into an axis follow a cut of it. */
static bool follow_cut(tn_held *held, int64_t old_size, int64_t start, int64_t stop)
{
    if (held->kind != TN_HELD_TENSOR || !tn_dtype_in(held->dtype, TN_INTEGERS))
        return false;
    for (int64_t i = 0; i < held->length; i++)
        if (tn_held_integer(held, i) < -old_size || tn_held_integer(held, i) >= old_size)
            return false;
    int64_t new_size = old_size - (stop - start);
    size_t size = tn_dtype_size(held->dtype);
    for (int64_t i = 0; i < held->length; i++) {
        int64_t given = tn_held_integer(held, i), index = given < 0 ? given + old_size : given;
        index = index >= stop ? index - (stop - start) : index % new_size;
        index -= given < 0 ? new_size : 0;
        memcpy(held->bytes + (size_t)i * size, &index, size);
    }
    return true;
}

static bool cut(tn_inquiry *inquiry, tn_tie *tie, int64_t start, int64_t stop)
{
    tn_verdict verdict = TN_VERDICT_SKIPPED;
    for (int follow = 0; follow < 2 && verdict == TN_VERDICT_SKIPPED; follow++) {
        tn_specimen *next = tn_candidate(inquiry);
        bool whole = next != NULL, changed = !follow;
        for (int i = 0; whole && i < TN_MAX_INPUTS; i++) {
            if (tie->axes[i])
                whole = tn_held_cut(&next->inputs[i], tie->axes[i], start, stop, ~0U) == TN_OK;
            changed |= whole && follow && follow_cut(&next->inputs[i], tie->size, start, stop);
        }
        if (whole)
            tn_tie_resize(tie, tie->size - (stop - start), next);
        verdict = offer(inquiry, next, whole && changed);
    }
    tie->size -= verdict == TN_VERDICT_FAILED ? stop - start : 0;
    return verdict == TN_VERDICT_FAILED;
}

/* 1, 2, 3, 5, 9 and so on: one past a power of two has a tail. */
static int64_t next_size(int64_t size)
{
    return size < 3 ? size + 1 : 2 * size - 1;
}

/* Short starts of the axis come first, since they are cheap. */
static void keep_start(tn_inquiry *inquiry, tn_tie *tie)
{
    for (int64_t kept = 1; kept < tie->size; kept = next_size(kept))
        if (cut(inquiry, tie, kept, tie->size))
            return;
}

/* Takes out ever smaller pieces, from the end. */
static void remove_pieces(tn_inquiry *inquiry, tn_tie *tie)
{
    for (int64_t piece = tie->size / 2; piece > 0 && has_time(inquiry); piece /= 2) {
        bool all = tie->size <= TN_SHORT_RANGE || tie->size / piece <= TN_MOST_PIECES;
        for (int64_t stop = tie->size; stop >= piece && tie->size > piece; stop -= piece)
            if (!cut(inquiry, tie, stop - piece, stop) && !all)
                break;
    }
}

static bool shorten_axes(tn_inquiry *inquiry, void (*step)(tn_inquiry *inquiry, tn_tie *tie))
{
    tn_tie ties[TN_MAX_TIES];
    bool progress = false;
    uint32_t done[TN_MAX_INPUTS] = {0};
    for (int i = 0, count = tn_find_ties(inquiry->smallest, ties); i < count; i++) {
        bool stale = false; /* it shares an axis with one that has changed */
        for (int k = 0; k < TN_MAX_INPUTS; k++)
            stale |= (done[k] & ties[i].axes[k]) != 0;
        int64_t size = ties[i].size;
        if (!stale)
            step(inquiry, &ties[i]);
        for (int k = 0; ties[i].size < size && k < TN_MAX_INPUTS; k++)
            done[k] |= ties[i].axes[k];
        progress |= ties[i].size < size;
    }
    return progress;
}

/* Keeps the start of one axis, and of another as much as then fits. */
static bool cut_pair(tn_inquiry *inquiry, tn_tie *pair, int64_t size)
{
    int64_t sizes[2] = {size, tn_fitting_size(inquiry->smallest, &pair[0], size, &pair[1])};
    tn_specimen *next = sizes[1] ? tn_candidate(inquiry) : NULL;
    bool whole = next != NULL;
    for (int k = 0; whole && k < 2; k++) {
        for (int i = 0; whole && i < TN_MAX_INPUTS; i++)
            whole = !pair[k].axes[i] ||
                    !tn_held_cut(&next->inputs[i], pair[k].axes[i], sizes[k], pair[k].size, ~0U);
        tn_tie_resize(&pair[k], sizes[k], next);
    }
    return tn_accepts(inquiry, next, whole);
}

/* For sizes that follow from each other without being equal, as a convolution's input and output.
 */
static bool shorten_pairs(tn_inquiry *inquiry)
{
    tn_tie sizes[TN_MAX_TIES];
    int count = tn_list_sizes(inquiry->smallest, sizes);
    for (int first = 0; first < count; first++)
        for (int second = 0; second < count && sizes[first].size <= LONGEST_PAIRED; second++)
            for (int64_t size = 1; second != first && size < sizes[first].size;
                 size = next_size(size))
                if (cut_pair(inquiry, (tn_tie[]){sizes[first], sizes[second]}, size))
                    return true;
    return false;
}

/* Drops the axes of size 1 that lie that far from the end, in the inputs of `mask`. */
static bool drop_axis(tn_inquiry *inquiry, uint32_t mask, int from_end)
{
    tn_specimen *next = NULL;
    for (int i = 0; i < TN_MAX_INPUTS; i++) {
        const tn_shape *shape = &inquiry->smallest->inputs[i].layout.shape;
        int axis = shape->rank - from_end;
        if (!(mask >> i & 1) || axis < 0 || shape->sizes[axis] != 1 ||
            (!next && !(next = tn_candidate(inquiry))))
            continue;
        tn_layout *layout = &next->inputs[i].layout;
        for (layout->shape.rank--; axis < layout->shape.rank; axis++) {
            layout->shape.sizes[axis] = layout->shape.sizes[axis + 1];
            layout->strides[axis] = layout->strides[axis + 1];
        }
    }
    return tn_accepts(inquiry, next, next != NULL);
}

/* A matrix stays one: a product of matrices is easier to read than one of vectors. */
static bool lower_ranks(tn_inquiry *inquiry)
{
    bool progress = false;
    const tn_op_def *def = &inquiry->smallest->op->def;
    int fewest = def->flags & TN_OP_ELEMENTWISE || def->input_count == 1 ? 0 : 2;
    for (int from_end = TN_MAX_RANK; from_end > fewest; from_end--) {
        progress |= drop_axis(inquiry, ~0U, from_end);
        for (int i = 0; i < TN_MAX_INPUTS; i++)
            progress |= drop_axis(inquiry, 1U << i, from_end);
    }
    return progress;
}

/* ---- Optional inputs, and attributes ---- */

/* A change of these must not make the call larger. With `strictly`, it must make it smaller. */
static bool accepts_if_small(tn_inquiry *inquiry, tn_specimen *next, bool strictly)
{
    int64_t before = 0, after = 0;
    return tn_accepts(inquiry, next,
                      next && !tn_specimen_infer(inquiry->smallest, &before) &&
                          !tn_specimen_infer(next, &after) && after + strictly <= before);
}

static void drop_options(tn_inquiry *inquiry)
{
    const tn_op_def *def = &inquiry->smallest->op->def;
    tn_specimen *next;
    for (int i = def->input_count - 1; i >= def->input_count - def->optional_inputs; i--) {
        if (inquiry->smallest->inputs[i].kind == TN_HELD_ABSENT || !(next = tn_candidate(inquiry)))
            continue;
        free(next->inputs[i].bytes);
        next->inputs[i] = (tn_held){0};
        accepts_if_small(inquiry, next, false);
    }
    for (int i = 0; i < def->attribute_count; i++) {
        if (def->attributes[i].required || !(next = tn_candidate(inquiry)))
            continue;
        next->attributes[i] = def->attributes[i].fallback;
        accepts_if_small(inquiry, next, false);
    }
}

/* Small values are tried first, as for an axis. `entry` is for a list. */
static bool lessen_attribute(tn_inquiry *inquiry, int attribute, int entry)
{
    tn_attribute_type type = inquiry->smallest->op->def.attributes[attribute].type;
    const tn_attribute *old = &inquiry->smallest->attributes[attribute];
    double size = type == TN_ATTRIBUTE_NUMBER ? old->number
                  : type == TN_ATTRIBUTE_LIST ? (double)old->list.sizes[entry]
                                              : (double)old->integer;
    tn_specimen *next;
    for (int64_t less = 1;
         (double)less < size && less < TN_SPECIMEN_LIMIT && (next = tn_candidate(inquiry));
         less = next_size(less)) {
        tn_attribute *value = &next->attributes[attribute];
        if (type == TN_ATTRIBUTE_NUMBER)
            value->number = (double)less;
        else
            *(type == TN_ATTRIBUTE_LIST ? &value->list.sizes[entry] : &value->integer) = less;
        if (accepts_if_small(inquiry, next, true))
            return true;
    }
    return false;
}

/* For sizes that an attribute gives, such as the shape of `zeros`. */
static bool lessen_attributes(tn_inquiry *inquiry)
{
    const tn_op_def *def = &inquiry->smallest->op->def;
    bool progress = false;
    for (int i = 0; i < def->attribute_count; i++) {
        tn_attribute_type type = def->attributes[i].type;
        int count = type == TN_ATTRIBUTE_LIST
                        ? inquiry->smallest->attributes[i].list.rank
                        : type == TN_ATTRIBUTE_INTEGER || type == TN_ATTRIBUTE_NUMBER;
        for (int entry = 0; entry < count; entry++)
            progress |= lessen_attribute(inquiry, i, entry);
    }
    return progress;
}

/* A failure against the bound that holds for any data needs no promise about the data. */
static void weaken_rule(tn_inquiry *inquiry)
{
    tn_specimen *next = inquiry->smallest->sums == TN_SUMS_ANY_DATA ? NULL : tn_candidate(inquiry);
    if (next)
        next->sums = TN_SUMS_ANY_DATA;
    tn_accepts(inquiry, next, next != NULL);
}

/* The `infer` of an op that is in no registry may trust its shapes, unless they all broadcast. */
static bool may_reshape(const tn_op *op)
{
    const tn_op *registered;
    return op->def.flags & TN_OP_ELEMENTWISE ||
           (tn_op_find(op->def.name, &registered) == TN_OK && registered == op);
}

void tn_shrink(tn_inquiry *inquiry)
{
    bool reshapes = may_reshape(inquiry->smallest->op);
    inquiry->finished = true;
    for (bool progress = true; progress && has_time(inquiry);) {
        progress = reshapes && shorten_axes(inquiry, keep_start);
        progress |= simplify_layouts(inquiry);
        if (reshapes) {
            progress |= shorten_axes(inquiry, remove_pieces);
            drop_options(inquiry);
            progress |= lessen_attributes(inquiry);
            progress |= lower_ranks(inquiry);
            if (!progress && !(inquiry->smallest->op->def.flags & TN_OP_ELEMENTWISE))
                progress = shorten_pairs(inquiry);
        }
        weaken_rule(inquiry);
        progress |= tn_simplify_values(inquiry);
    }
}
