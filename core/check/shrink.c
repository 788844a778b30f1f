/* Makes a failing call smaller and plainer, one change at a time, for as long as it still fails. */
#include "check/proof.h"

#include <stdlib.h>
#include <string.h>

/* A long range is cut into at most this many pieces, and a short one into single elements. */
enum { MOST_PIECES = 8, SHORT_RANGE = 160 };

tn_verdict tn_inquire(const tn_inquiry *inquiry, const tn_specimen *specimen, tn_outcome *outcome)
{
    bool error = inquiry->first.finding.symptoms & TN_SYMPTOM_ERROR;
    for (int run = 0; run < inquiry->patience; run++) {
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

/* NULL once the time is up, which ends each step below. */
static tn_specimen *candidate(tn_inquiry *inquiry)
{
    tn_specimen *copy = has_time(inquiry) ? tn_specimen_copy(inquiry->smallest) : NULL;
    inquiry->finished = copy != NULL;
    return copy;
}

/* Takes the candidate over, and keeps it if it was changed and still fails. */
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

static bool accepts(tn_inquiry *inquiry, tn_specimen *specimen, bool changed)
{
    return offer(inquiry, specimen, changed) == TN_VERDICT_FAILED;
}

/* ---- Layouts ---- */

static bool drop_traits(tn_inquiry *inquiry, int input, uint32_t dropped)
{
    const tn_held *held = &inquiry->smallest->inputs[input];
    if (held->kind != TN_HELD_TENSOR || !(tn_traits_of(&held->layout) & dropped))
        return false;
    tn_specimen *next = candidate(inquiry);
    return accepts(inquiry, next, next && !tn_held_cut(&next->inputs[input], 0, 0, 0, ~dropped));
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

static int64_t integer_at(const tn_held *held, int64_t element)
{
    size_t size = tn_dtype_size(held->dtype);
    uint64_t bits = 0, sign = tn_dtype_in(held->dtype, TN_SIGNED) ? 1ULL << (8 * size - 1) : 0;
    memcpy(&bits, held->bytes + (size_t)element * size, size);
    return (int64_t)((bits ^ sign) - sign);
}

/* Makes what may be indices into an axis follow a cut of it. */
static bool follow_cut(tn_held *held, int64_t old_size, int64_t start, int64_t stop)
{
    if (held->kind != TN_HELD_TENSOR || !tn_dtype_in(held->dtype, TN_INTEGERS))
        return false;
    for (int64_t i = 0; i < held->length; i++)
        if (integer_at(held, i) < -old_size || integer_at(held, i) >= old_size)
            return false;
    int64_t new_size = old_size - (stop - start);
    size_t size = tn_dtype_size(held->dtype);
    for (int64_t i = 0; i < held->length; i++) {
        int64_t given = integer_at(held, i), index = given < 0 ? given + old_size : given;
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
        tn_specimen *next = candidate(inquiry);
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

/* Short starts of the axis come first: they are cheap, and one past a power of two has a tail. */
static void keep_start(tn_inquiry *inquiry, tn_tie *tie)
{
    for (int64_t kept = 1; kept < tie->size; kept = kept < 3 ? kept + 1 : 2 * kept - 1)
        if (cut(inquiry, tie, kept, tie->size))
            return;
}

/* Takes out ever smaller pieces, from the end. */
static void remove_pieces(tn_inquiry *inquiry, tn_tie *tie)
{
    for (int64_t piece = tie->size / 2; piece > 0 && has_time(inquiry); piece /= 2) {
        bool all = tie->size <= SHORT_RANGE || tie->size / piece <= MOST_PIECES;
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

/* Drops the axes of size 1 that lie that far from the end, in the inputs of `mask`. */
static bool drop_axis(tn_inquiry *inquiry, uint32_t mask, int from_end)
{
    tn_specimen *next = NULL;
    for (int i = 0; i < TN_MAX_INPUTS; i++) {
        const tn_shape *shape = &inquiry->smallest->inputs[i].layout.shape;
        int axis = shape->rank - from_end;
        if (!(mask >> i & 1) || axis < 0 || shape->sizes[axis] != 1 ||
            (!next && !(next = candidate(inquiry))))
            continue;
        tn_layout *layout = &next->inputs[i].layout;
        for (layout->shape.rank--; axis < layout->shape.rank; axis++) {
            layout->shape.sizes[axis] = layout->shape.sizes[axis + 1];
            layout->strides[axis] = layout->strides[axis + 1];
        }
    }
    return accepts(inquiry, next, next != NULL);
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
    int64_t before, after;
    return accepts(inquiry, next,
                   next && !tn_specimen_infer(inquiry->smallest, &before) &&
                       !tn_specimen_infer(next, &after) && after + strictly <= before);
}

static void drop_options(tn_inquiry *inquiry)
{
    const tn_op_def *def = &inquiry->smallest->op->def;
    tn_specimen *next;
    for (int i = def->input_count - 1; i >= def->input_count - def->optional_inputs; i--) {
        if (inquiry->smallest->inputs[i].kind == TN_HELD_ABSENT || !(next = candidate(inquiry)))
            continue;
        free(next->inputs[i].bytes);
        next->inputs[i] = (tn_held){0};
        accepts_if_small(inquiry, next, false);
    }
    for (int i = 0; i < def->attribute_count; i++) {
        if (def->attributes[i].required || !(next = candidate(inquiry)))
            continue;
        next->attributes[i] = def->attributes[i].fallback;
        accepts_if_small(inquiry, next, false);
    }
}

/* For sizes that an attribute gives, such as the shape of `zeros`. */
static bool halve_attributes(tn_inquiry *inquiry)
{
    const tn_op_def *def = &inquiry->smallest->op->def;
    bool progress = false;
    for (int i = 0; i < def->attribute_count; i++) {
        bool list = def->attributes[i].type == TN_ATTRIBUTE_LIST;
        int count = list ? inquiry->smallest->attributes[i].list.rank
                         : def->attributes[i].type == TN_ATTRIBUTE_INTEGER;
        tn_specimen *next;
        for (int k = 0; k < count && (next = candidate(inquiry)); k++) {
            int64_t *size =
                list ? &next->attributes[i].list.sizes[k] : &next->attributes[i].integer;
            *size -= *size / 2;
            progress |= accepts_if_small(inquiry, next, true);
        }
    }
    return progress;
}

/* ---- Values ---- */

static uint64_t bits_of_one(tn_dtype dtype)
{
    if (!tn_is_float(dtype))
        return 1;
    tn_float_format format = tn_float_format_of(dtype);
    return (uint64_t)(1 - format.min_exponent) << (format.precision - 1);
}

/* Whether any element of the range is neither zero nor `bits`. */
static bool would_change(const tn_held *held, int64_t start, int64_t stop, uint64_t bits)
{
    for (int64_t i = start; i < stop && i < held->length; i++)
        if (integer_at(held, i) && (uint64_t)integer_at(held, i) != bits)
            return true;
    return false;
}

/* Zeros stay as they are. */
static void set_range(tn_held *held, int64_t start, int64_t stop, uint64_t bits)
{
    size_t size = tn_dtype_size(held->dtype);
    for (int64_t i = start; i < stop && i < held->length; i++)
        if (integer_at(held, i))
            memcpy(held->bytes + (size_t)i * size, &bits, size);
}

bool tn_held_truncate(tn_held *held, int bits)
{
    if (held->kind != TN_HELD_TENSOR || !tn_is_float(held->dtype))
        return false;
    size_t size = tn_dtype_size(held->dtype);
    int fraction = tn_float_format_of(held->dtype).precision - 1;
    uint64_t exponent = ((UINT64_C(1) << (8 * size - 1)) - 1) >> fraction << fraction;
    uint64_t lost = bits < fraction ? (UINT64_C(1) << (fraction - bits)) - 1 : 0;
    bool changed = false;
    for (int64_t i = 0; i < held->length; i++) {
        uint64_t value = (uint64_t)integer_at(held, i);
        if ((value & exponent) == exponent || !(value & lost))
            continue;
        value &= ~lost;
        memcpy(held->bytes + (size_t)i * size, &value, size);
        changed = true;
    }
    return changed;
}

/* Ever smaller pieces, for as long as few of them resist. */
static bool replace_values(tn_inquiry *inquiry, int input, uint64_t bits)
{
    bool progress = false;
    int64_t length = inquiry->smallest->inputs[input].length, resisted = 0;
    for (int64_t piece = length; piece > 0 && (length <= SHORT_RANGE || resisted < MOST_PIECES);
         piece = piece > 1 ? (piece + 1) / 2 : 0) {
        resisted = 0;
        for (int64_t start = 0; start < length && inquiry->finished; start += piece) {
            if (!would_change(&inquiry->smallest->inputs[input], start, start + piece, bits))
                continue;
            tn_specimen *next = candidate(inquiry);
            if (next)
                set_range(&next->inputs[input], start, start + piece, bits);
            bool accepted = accepts(inquiry, next, next != NULL);
            progress |= accepted;
            resisted += !accepted;
        }
    }
    return progress;
}

/* Zeros, else ones, else few digits. Ones would break the promise of a mean of zero. */
static bool simplify_values(tn_inquiry *inquiry)
{
    bool progress = false;
    for (int i = 0; i < TN_MAX_INPUTS; i++) {
        tn_dtype dtype = inquiry->smallest->inputs[i].dtype;
        progress |= replace_values(inquiry, i, 0);
        if (inquiry->smallest->sums != TN_SUMS_ZERO_MEAN)
            progress |= replace_values(inquiry, i, bits_of_one(dtype));
        tn_specimen *next;
        for (int bits = 0; bits < 32 && tn_is_float(dtype) && (next = candidate(inquiry));
             bits += bits < 4 ? 2 : 4)
            progress |= accepts(inquiry, next, tn_held_truncate(&next->inputs[i], bits));
    }
    return progress;
}

/* A failure against the bound that holds for any data needs no promise about the data. */
static void weaken_rule(tn_inquiry *inquiry)
{
    tn_specimen *next = inquiry->smallest->sums == TN_SUMS_ANY_DATA ? NULL : candidate(inquiry);
    if (next)
        next->sums = TN_SUMS_ANY_DATA;
    accepts(inquiry, next, next != NULL);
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
            progress |= halve_attributes(inquiry);
            progress |= lower_ranks(inquiry);
        }
        weaken_rule(inquiry);
        progress |= simplify_values(inquiry);
    }
}
