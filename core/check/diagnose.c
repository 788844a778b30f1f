/* Says what sets a failure apart. Each note rests on the pattern of wrong elements, or on a run
 * that changed one thing. */
#include "check/inquiry.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NOTABLE_SIZE = 17, SMALL_CASE = 64, LONGEST_TAIL = 1023 };

TN_PRINTF(3, 4) static void note(json_t *notes, const char *kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(
        notes, json_pack("{ss so}", "kind", kind, "text", json_vsprintf(format, arguments)));
    va_end(arguments);
}

static void add_word(tn_text *list, const char *separator, const char *word)
{
    size_t used = strlen(list->text);
    snprintf(list->text + used, sizeof list->text - used, "%s%s", used ? separator : "", word);
}

/* Runs a changed copy, and frees it. */
static tn_verdict experiment(const tn_inquiry *inquiry, tn_specimen *copy, bool changed)
{
    tn_outcome outcome;
    bool in_time = tn_seconds() < inquiry->deadline;
    tn_verdict verdict =
        copy && changed && in_time ? tn_inquire(inquiry, copy, &outcome) : TN_VERDICT_SKIPPED;
    tn_specimen_free(copy);
    return verdict;
}

static void note_conduct(const tn_inquiry *inquiry, json_t *notes)
{
    if (inquiry->ever & TN_SYMPTOM_OUTSIDE)
        note(notes, "outside", "Memory outside the output is written.");
    if (inquiry->ever & TN_SYMPTOM_INPUT_CHANGED)
        note(notes, "input_changed", "An input is changed.");
    if (inquiry->runs && inquiry->failures == 0)
        note(notes, "unrepeatable",
             "It did not fail again in %d %s. It may depend on timing, or on earlier calls.",
             inquiry->runs, inquiry->runs == 1 ? "run" : "runs");
    else if (inquiry->failures < inquiry->runs)
        note(notes, "unrepeatable", "It differs from run to run: %d of %d runs failed.",
             inquiry->failures, inquiry->runs);
    else if (inquiry->ever & TN_SYMPTOM_UNREPEATABLE)
        note(notes, "unrepeatable", "It differs from run to run.");
    else if (inquiry->failures && inquiry->always & TN_SYMPTOM_STALE)
        note(notes, "unwritten",
             "The result follows what new memory holds: part of it is never written, or is added "
             "to before it is zeroed.");
}

/* Whether the elements from `first` on are what blocks of a power of two leave over. */
static bool is_tail(int64_t first, int64_t length)
{
    int64_t block = first & -first, tail = length - first;
    return block >= 4 && tail < block && tail <= LONGEST_TAIL;
}

static bool note_tail(const tn_pattern *pattern, json_t *notes)
{
    const tn_shape *shape = &pattern->shape;
    if (!pattern->dtype || shape->rank == 0)
        return false;
    int64_t count = tn_shape_count(shape), width = shape->sizes[shape->rank - 1];
    int64_t last = count - pattern->first, columns = width - pattern->first_column;
    if (is_tail(pattern->first, count) && 2 * pattern->wrong > last)
        note(notes, "tail",
             "Only the tail is wrong: the last %" PRId64 " of %" PRId64 " elements of shape %s.",
             last, count, tn_shape_text(*shape).text);
    else if (is_tail(pattern->first_column, width) &&
             2 * pattern->wrong > columns * (count / width))
        note(notes, "tail",
             "Only the tail is wrong: the last %" PRId64 " of %" PRId64
             " elements in each row of shape %s.",
             columns, width, tn_shape_text(*shape).text);
    else
        return false;
    return true;
}

/* Wrong elements may also lie at the end because they are past a size or, if there is just one, by
 * chance. What is left after shrinking tells these apart, and shows a tail that strides had hidden.
 */
static void note_tails(const tn_inquiry *inquiry, json_t *notes)
{
    const tn_pattern *first = &inquiry->first.pattern, *last = &inquiry->last.pattern;
    bool by_chance = first->wrong == 1 && last->first == 0 && !(inquiry->ever & TN_SYMPTOM_STALE);
    if (inquiry->finished && (by_chance || last->first > LONGEST_TAIL + 1))
        return;
    if (!note_tail(first, notes) && 2 * first->wrong < tn_shape_count(&first->shape))
        note_tail(last, notes);
}

static void note_layout(const tn_inquiry *inquiry, json_t *notes)
{
    static const char *const words[] = {"is transposed",
                                        "has a negative stride",
                                        "has gaps between its elements",
                                        "is broadcast",
                                        "starts at an offset in its buffer",
                                        "overlaps itself"};
    tn_text conditions = {""};
    tn_specimen *plain = tn_specimen_copy(inquiry->found);
    bool whole = plain && inquiry->finished;
    for (int i = 0; whole && i < TN_MAX_INPUTS; i++) {
        uint32_t traits = tn_traits_of(&inquiry->smallest->inputs[i].layout);
        for (int trait = 0; trait < TN_COUNT(words); trait++) {
            char condition[64];
            snprintf(condition, sizeof condition, "input %d %s", i, words[trait]);
            if (traits >> trait & 1)
                add_word(&conditions, " and ", condition);
        }
        if (plain->inputs[i].kind == TN_HELD_TENSOR)
            whole = tn_held_cut(&plain->inputs[i], 0, 0, 0, 0) == TN_OK;
    }
    if (experiment(inquiry, plain, whole && *conditions.text) == TN_VERDICT_PASSED)
        note(notes, "layout", "Only in one layout: %s. It passes on contiguous copies.",
             conditions.text);
}

/* The dtype of the first input that is a tensor. */
static tn_dtype main_dtype(const tn_specimen *specimen)
{
    for (int i = 0; i < TN_MAX_INPUTS; i++)
        if (specimen->inputs[i].kind == TN_HELD_TENSOR)
            return specimen->inputs[i].dtype;
    return TN_DTYPE_DEFAULT;
}

/* All of an input's bytes, gaps too, in another dtype, for the caller to free; or NULL. */
static void *bytes_as(const tn_held *held, tn_dtype dtype)
{
    tn_device *host;
    void *bytes = tn_host_device(&host) ? NULL : calloc((size_t)held->length + 1, sizeof(double));
    if (!bytes)
        return NULL;
    tn_aside aside = tn_enter_checker(host);
    tn_status status = tn_read(tn_from_data(held->bytes, TN_SHAPE(held->length), held->dtype),
                               bytes, held->length, dtype);
    tn_leave_checker(&aside);
    if (status)
        free(bytes);
    return status ? NULL : bytes;
}

/* False if the cast would change a value. */
static bool cast_exactly(tn_held *held, tn_dtype to)
{
    tn_held old = *held;
    held->bytes = bytes_as(&old, to);
    held->dtype = to;
    void *back = held->bytes ? bytes_as(held, old.dtype) : NULL;
    bool exact = back && !memcmp(back, old.bytes, (size_t)old.length * tn_dtype_size(old.dtype));
    free(back);
    free(old.bytes);
    return exact;
}

static tn_verdict try_dtype(const tn_inquiry *inquiry, tn_dtype from, tn_dtype to)
{
    tn_specimen *copy = tn_specimen_copy(inquiry->smallest);
    bool exact = copy != NULL;
    for (int i = 0; exact && i < TN_MAX_INPUTS; i++)
        if (copy->inputs[i].kind == TN_HELD_TENSOR && copy->inputs[i].dtype == from)
            exact = cast_exactly(&copy->inputs[i], to);
    return experiment(inquiry, copy, exact);
}

/* A narrower type may pass only because its own rounding hides the error. So nothing is said if the
 * widest of the others fails. */
static void note_dtype(const tn_inquiry *inquiry, json_t *notes)
{
    tn_dtype own = main_dtype(inquiry->smallest);
    tn_text lists[TN_VERDICT_SKIPPED + 1] = {0};
    bool widest_fails = false;
    add_word(&lists[TN_VERDICT_FAILED], "", tn_dtype_name(own));
    for (tn_dtype other = TN_BOOL; own && other < TN_DTYPE_END; other++) {
        if (other == own || !tn_dtype_in(other, tn_is_float(own) ? TN_FLOATS : TN_SIGNED))
            continue;
        tn_verdict verdict = try_dtype(inquiry, own, other);
        add_word(&lists[verdict], ", ", tn_dtype_name(other));
        widest_fails = verdict == TN_VERDICT_FAILED;
    }
    if (*lists[TN_VERDICT_PASSED].text && !widest_fails)
        note(notes, "dtype", "Only in %s. The same values pass in %s.",
             lists[TN_VERDICT_FAILED].text, lists[TN_VERDICT_PASSED].text);
}

static void note_size(const tn_inquiry *inquiry, json_t *notes)
{
    tn_tie ties[TN_MAX_TIES], *longest = NULL;
    for (int i = 0, count = tn_find_ties(inquiry->smallest, ties); i < count; i++)
        if (ties[i].size >= NOTABLE_SIZE && (!longest || ties[i].size > longest->size))
            longest = &ties[i];
    tn_specimen *copy = longest ? tn_specimen_copy(inquiry->smallest) : NULL;
    if (!copy)
        return;
    int input = 0;
    bool whole = true;
    for (int i = TN_MAX_INPUTS - 1; whole && i >= 0; i--) {
        if (!longest->axes[i])
            continue;
        input = i;
        whole =
            !tn_held_cut(&copy->inputs[i], longest->axes[i], longest->size - 1, longest->size, ~0U);
    }
    tn_tie_resize(longest, longest->size - 1, copy);
    if (experiment(inquiry, copy, whole && inquiry->finished) == TN_VERDICT_PASSED)
        note(notes, "size",
             "Only past a size: it fails when axis %d of input %d has %" PRId64
             " elements, and passes with %" PRId64 ".",
             __builtin_ctz(longest->axes[input]), input, longest->size, longest->size - 1);
}

static bool passes_with_bits(const tn_inquiry *inquiry, int bits)
{
    tn_specimen *copy = tn_specimen_copy(inquiry->found);
    bool changed = false;
    for (int i = 0; copy && i < TN_MAX_INPUTS; i++)
        changed |= tn_held_truncate(&copy->inputs[i], bits);
    return experiment(inquiry, copy, changed) == TN_VERDICT_PASSED;
}

/* Rounding to a narrower type spoils many elements, each by about that type's roundoff. */
static void note_precision(const tn_inquiry *inquiry, json_t *notes)
{
    const tn_pattern *pattern = &inquiry->first.pattern;
    if (!tn_dtype_in(pattern->dtype, TN_REALS) ||
        4 * pattern->wrong < tn_shape_count(&pattern->shape) || pattern->not_finite ||
        !(pattern->largest_value > 0))
        return;
    double share = pattern->largest_error / pattern->largest_value;
    bool single = pattern->dtype == TN_FLOAT64 && share > 0x1p-30 && share < 0x1p-19;
    if (!single && !(share > 0x1p-16 && share < 0x1p-5))
        return;
    bool inputs_rounded = passes_with_bits(inquiry, single ? 23 : 10);
    /* One term lost from a long sum is as small, and so is the wrong one of two close values.
     * Neither leaves a small error in a small case. */
    const tn_pattern *last = &inquiry->last.pattern;
    int64_t elements = 0;
    bool small = tn_specimen_infer(inquiry->smallest, &elements) == TN_OK && elements <= SMALL_CASE;
    if (!inputs_rounded && !(small && last->largest_error < 0x1p-5 * last->largest_value))
        return;
    note(notes, "precision", "The error, %.2g of the largest value, is the size of %s.%s", share,
         single ? "float32 rounding" : "TF32 or half precision",
         !inputs_rounded ? ""
         : single        ? " It passes on inputs that float32 holds exactly."
                  : " It passes on inputs that TF32 holds exactly, so the inputs are what is "
                    "rounded.");
}

static const char *special_kind(double value, tn_dtype dtype)
{
    if (!isfinite(value))
        return isnan(value) ? "a NaN" : "an infinity";
    if (value == 0)
        return signbit(value) ? "a negative zero" : NULL;
    return fabs(value) < ldexp(1, tn_float_format_of(dtype).min_exponent) ? "a subnormal" : NULL;
}

/* The shrinker has tried a 0 and a 1 in the place of each. */
static void note_values(const tn_inquiry *inquiry, json_t *notes)
{
    tn_text kinds = {""};
    for (int i = 0; inquiry->finished && i < TN_MAX_INPUTS; i++) {
        const tn_held *held = &inquiry->smallest->inputs[i];
        bool small =
            held->kind == TN_HELD_TENSOR && tn_is_float(held->dtype) && held->length <= SMALL_CASE;
        double *values = small ? bytes_as(held, TN_FLOAT64) : NULL;
        for (int64_t k = 0; values && k < held->length; k++) {
            const char *kind = special_kind(values[k], held->dtype);
            if (kind && !strstr(kinds.text, kind))
                add_word(&kinds, " and ", kind);
        }
        free(values);
    }
    if (*kinds.text)
        note(notes, "values", "The smallest case needs %s among its inputs.", kinds.text);
}

json_t *tn_diagnose(const tn_inquiry *inquiry)
{
    json_t *notes = json_array();
    note_conduct(inquiry, notes);
    note_tails(inquiry, notes);
    if (inquiry->failures == 0)
        return notes;
    note_precision(inquiry, notes);
    note_layout(inquiry, notes);
    note_size(inquiry, notes);
    note_values(inquiry, notes);
    note_dtype(inquiry, notes);
    return notes;
}
