/* Makes the values of a failing call plainer. */
#include "check/inquiry.h"

#include <string.h>

int64_t tn_held_integer(const tn_held *held, int64_t element)
{
    size_t size = tn_dtype_size(held->dtype);
    uint64_t bits = 0, sign = tn_dtype_in(held->dtype, TN_SIGNED) ? 1ULL << (8 * size - 1) : 0;
    memcpy(&bits, held->bytes + (size_t)element * size, size);
    return (int64_t)((bits ^ sign) - sign);
}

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
        if (tn_held_integer(held, i) && (uint64_t)tn_held_integer(held, i) != bits)
            return true;
    return false;
}

/* Zeros stay as they are. */
static void set_range(tn_held *held, int64_t start, int64_t stop, uint64_t bits)
{
    size_t size = tn_dtype_size(held->dtype);
    for (int64_t i = start; i < stop && i < held->length; i++)
        if (tn_held_integer(held, i))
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
        uint64_t value = (uint64_t)tn_held_integer(held, i);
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
    for (int64_t piece = length;
         piece > 0 && (length <= TN_SHORT_RANGE || resisted < TN_MOST_PIECES);
         piece = piece > 1 ? (piece + 1) / 2 : 0) {
        resisted = 0;
        for (int64_t start = 0; start < length && inquiry->finished; start += piece) {
            if (!would_change(&inquiry->smallest->inputs[input], start, start + piece, bits))
                continue;
            tn_specimen *next = tn_candidate(inquiry);
            if (next)
                set_range(&next->inputs[input], start, start + piece, bits);
            bool accepted = tn_accepts(inquiry, next, next != NULL);
            progress |= accepted;
            resisted += !accepted;
        }
    }
    return progress;
}

/* Zeros, else ones, else few digits. Ones would break the promise of a mean of zero. */
bool tn_simplify_values(tn_inquiry *inquiry)
{
    bool progress = false;
    for (int i = 0; i < TN_MAX_INPUTS; i++) {
        tn_dtype dtype = inquiry->smallest->inputs[i].dtype;
        progress |= replace_values(inquiry, i, 0);
        if (inquiry->smallest->sums != TN_SUMS_ZERO_MEAN)
            progress |= replace_values(inquiry, i, bits_of_one(dtype));
        tn_specimen *next;
        for (int bits = 0; bits < 32 && tn_is_float(dtype) && (next = tn_candidate(inquiry));
             bits += bits < 4 ? 2 : 4)
            progress |= tn_accepts(inquiry, next, tn_held_truncate(&next->inputs[i], bits));
    }
    return progress;
}
