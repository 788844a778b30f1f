/* Finds out whether a call has made a NaN or an infinity, or only passed one on. */
#include "live/live.h"

#include <math.h>
#include <stdlib.h>

/* A value is not finite if all the bits of its exponent are set. The first loop vectorises. */
#define DEFINE_SCAN(name, type, exponent) \
    static unsigned scan_##name(const void *data, int64_t count) \
    { \
        enum { BLOCK = 64 }; \
        const type *bits = data, size = (type) ~(type)0 >> 1; \
        unsigned found = 0; \
        for (int64_t start = 0; start < count; start += BLOCK) { \
            type doubt = count - start < BLOCK; \
            for (int i = 0; count - start >= BLOCK && i < BLOCK; i++) \
                doubt |= (bits[start + i] & (exponent)) == (exponent); \
            for (int64_t i = start; doubt && i < count && i < start + BLOCK; i++) \
                found |= (bits[i] & size) > (exponent)    ? TN_HAS_NAN \
                         : (bits[i] & size) == (exponent) ? TN_HAS_INFINITY \
                                                          : 0; \
        } \
        return found; \
    }
DEFINE_SCAN(float16, uint16_t, 0x7c00U)
DEFINE_SCAN(bfloat16, uint16_t, 0x7f80U)
DEFINE_SCAN(float32, uint32_t, 0x7f800000U)
DEFINE_SCAN(float64, uint64_t, UINT64_C(0x7ff) << 52)

static unsigned (*const scans[TN_DTYPE_END])(const void *,
                                             int64_t) = {[TN_FLOAT16] = scan_float16,
                                                         [TN_BFLOAT16] = scan_bfloat16,
                                                         [TN_FLOAT32] = scan_float32,
                                                         [TN_FLOAT64] = scan_float64};

static unsigned kind_of(double value)
{
    return isnan(value) ? TN_HAS_NAN : isinf(value) ? TN_HAS_INFINITY : 0;
}

/* Adds to `*found`. */
static tn_status scan(const tn_tensor *x, unsigned *found)
{
    if (x && x->form == TN_FORM_SCALAR && tn_is_float(x->dtype))
        *found |= kind_of(x->scalar.float64);
    if (!tn_has_values(x) || !tn_is_float(x->dtype))
        return TN_OK;
    void *copy = NULL;
    int64_t first, count;
    tn_layout_span(&x->layout, &first, &count);
    /* With no gaps, the order of the elements does not matter. */
    bool in_place = x->storage->host && count == x->count && !tn_may_overlap_itself(&x->layout);
    tn_status status = in_place ? tn_device_sync(x->device) : tn_copy_out(x, 1, &copy, &count);
    const char *data =
        in_place ? (const char *)x->storage->host + (size_t)first * tn_dtype_size(x->dtype) : copy;
    if (!status)
        *found |= scans[x->dtype](data, count);
    free(copy);
    return status;
}

/* A graph's step, which has no record of its own, may put its result where an input was. */
static bool may_change(const tn_op_call *call, int input)
{
    const tn_op_def *def = &call->op->def;
    return tn_is_written(call, input) || (!def->samples && !(def->flags & TN_OP_ELEMENTWISE));
}

tn_status tn_scan_written(const tn_op_call *call, unsigned *found)
{
    tn_status status = TN_OK;
    for (int i = 0; !status && i < call->input_count; i++)
        if (may_change(call, i))
            status = scan(call->inputs[i], found);
    return status;
}

static tn_status scan_arguments(const tn_op_call *call, unsigned *found)
{
    const tn_op_def *def = &call->op->def;
    for (int i = 0; i < def->attribute_count; i++)
        if (def->attributes[i].type == TN_ATTRIBUTE_NUMBER)
            *found |= kind_of(call->attributes[i].number);
    tn_status status = TN_OK;
    for (int i = 0; !status && i < call->input_count; i++)
        if (!may_change(call, i))
            status = scan(call->inputs[i], found);
    return status;
}

/* For an element-wise op, the inputs at the place are the whole cause. */
static void append_arguments(const tn_op_call *call, const tn_shape *index)
{
    for (int i = 0, listed = 0; i < call->input_count; i++) {
        const tn_tensor *x = call->inputs[i];
        tn_number number = {0};
        if (may_change(call, i) || !x || (x->form != TN_FORM_SCALAR && !tn_has_values(x)))
            continue;
        int64_t element = x->layout.offset;
        for (int axis = 0, rank = x->layout.shape.rank; axis < rank; axis++)
            if (x->layout.shape.sizes[axis] > 1 && rank <= index->rank)
                element += x->layout.strides[axis] * index->sizes[index->rank - rank + axis];
        if (x->form == TN_FORM_STORED && tn_download(x, element, 1, &number))
            return;
        tn_error_append("%s %.9g", listed++ ? "," : ", where it was given",
                        x->form == TN_FORM_STORED ? tn_element_value(&number, 0, x->dtype)
                        : tn_is_float(x->dtype)   ? x->scalar.float64
                                                  : (double)x->scalar.int64);
    }
}

static tn_status describe(const tn_op_call *call, const tn_tensor *result, unsigned kind)
{
    void *data;
    int64_t count, first = 0;
    tn_status status = tn_copy_out(result, 1, &data, &count);
    while (!status && first < count - 1 &&
           kind_of(tn_element_value(data, first, result->dtype)) != kind)
        first++;
    free(data);
    if (status)
        return status;
    tn_shape index = tn_unravel(&result->layout.shape, first);
    tn_fail(TN_OK, "it made %s, in %s %s at index %s",
            kind == TN_HAS_NAN ? "a NaN from inputs that have none"
                               : "an infinity from finite inputs",
            tn_dtype_name(result->dtype), tn_shape_text(result->layout.shape).text,
            tn_shape_text(index).text);
    if (call->op->def.flags & TN_OP_ELEMENTWISE)
        append_arguments(call, &index);
    return TN_OK;
}

tn_status tn_find_origin(const tn_op_call *call, unsigned written, unsigned *kinds)
{
    tn_tensor *results[TN_MAX_RESULTS];
    unsigned found[TN_MAX_RESULTS] = {0}, made = 0, given = written;
    int count = call->op->def.flags & TN_OP_VIEW ? 0 : tn_results_of(call, results);
    tn_status status = TN_OK;
    for (int i = 0; !status && i < count; i++) {
        status = scan(results[i], &found[i]);
        made |= found[i];
    }
    *kinds &= made;
    if (!status && *kinds)
        status = scan_arguments(call, &given);
    *kinds &= given & TN_HAS_NAN ? 0 : given ? TN_HAS_NAN : ~0U;
    unsigned kind = *kinds & TN_HAS_NAN ? TN_HAS_NAN : *kinds;
    for (int i = 0; !status && i < count; i++)
        if (found[i] & kind)
            return describe(call, results[i], kind);
    return status;
}
