/* Shape inference from a signature, and the other helpers of <tenon/infer.h>. */
#include "dispatch/op.h"

#include <tenon/infer.h>

#include <inttypes.h>
#include <string.h>

/* One input's or output's part of a signature. */
typedef struct term {
    bool has_leading;
    const char *letters;
    int count;
} term;

typedef struct bindings {
    int64_t sizes[128];
    uint8_t binders[128]; /* one more than the input that gave a letter its size */
    tn_shape leading;
    int leading_binder;
} bindings;

/* Reads a term and moves past it. */
static term read_term(const char **text)
{
    *text += strspn(*text, " ");
    term t = {.has_leading = strncmp(*text, "...", 3) == 0};
    t.letters = *text + (t.has_leading ? 3 : 0);
    t.count = (int)strspn(t.letters, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    *text = t.letters + t.count;
    *text += strspn(*text, " ");
    return t;
}

static bool skip(const char **text, const char *mark)
{
    bool found = strncmp(*text, mark, strlen(mark)) == 0;
    *text += found ? strlen(mark) : 0;
    return found;
}

static tn_status bind(bindings *b, term t, int input, const tn_shape *shape)
{
    tn_shape leading = *shape;
    leading.rank -= t.count;
    if (leading.rank < 0 || (leading.rank > 0 && !t.has_leading))
        return tn_fail(TN_ERROR_SHAPE, "it needs %s%d axes", t.has_leading ? "at least " : "",
                       t.count);
    if (t.has_leading && b->leading_binder && !tn_shape_equal(&leading, &b->leading))
        return tn_fail(TN_ERROR_SHAPE, "the leading axes of input %d are %s", b->leading_binder - 1,
                       tn_shape_text(b->leading).text);
    if (t.has_leading && !b->leading_binder) {
        b->leading = leading;
        b->leading_binder = input + 1;
    }
    for (int i = 0; i < t.count; i++) {
        unsigned char letter = (unsigned char)t.letters[i];
        int64_t size = shape->sizes[leading.rank + i];
        if (b->binders[letter] && b->sizes[letter] != size)
            return tn_fail(TN_ERROR_SHAPE, "%c is %" PRId64 " in input %d", letter,
                           b->sizes[letter], b->binders[letter] - 1);
        b->sizes[letter] = size;
        b->binders[letter] = b->binders[letter] ? b->binders[letter] : (uint8_t)(input + 1);
    }
    return TN_OK;
}

static tn_status shape_from(const bindings *b, term t, tn_shape *shape)
{
    *shape = t.has_leading ? b->leading : TN_RANK0;
    if (tn_check_rank(shape->rank + t.count))
        return TN_ERROR_SHAPE;
    for (int i = 0; i < t.count; i++) {
        unsigned char letter = (unsigned char)t.letters[i];
        if (!b->binders[letter])
            return tn_fail(TN_ERROR_PLUGIN, "no input gives a size to %c in its signature", letter);
        shape->sizes[shape->rank++] = b->sizes[letter];
    }
    return TN_OK;
}

static tn_status fail_signature(const tn_op_call *call, const char *signature)
{
    return tn_fail(TN_ERROR_PLUGIN,
                   "the signature \"%s\" must have a term for each of the %d inputs, \"->\", and "
                   "up to %d outputs",
                   signature, call->input_count, TN_MAX_OUTPUTS);
}

tn_status tn_infer_signature(const tn_op_call *call, const char *signature, tn_inference *inference)
{
    if (!call || !signature || !inference)
        return tn_fail(TN_ERROR_ARGUMENT, "infer_signature: an argument is NULL");
    bindings b = {0};
    const char *text = signature;
    for (int i = 0; i < call->input_count; i++) {
        term t = read_term(&text);
        if (!skip(&text, i + 1 < call->input_count ? "," : "->"))
            return fail_signature(call, signature);
        const tn_tensor *x = call->inputs[i];
        if (x && bind(&b, t, i, &x->layout.shape))
            return tn_fail(TN_ERROR_SHAPE, "input %d, of shape %s, does not fit %s: %s", i,
                           tn_shape_text(x->layout.shape).text, signature, tn_last_error());
    }
    tn_status status = tn_promote_inputs(call, inference->unconverted, &inference->operand_dtype);
    if (!tn_is_float(inference->operand_dtype))
        inference->operand_dtype = TN_FLOAT32;
    inference->output_count = 0;
    for (bool more = true; !status && more; more = skip(&text, ",")) {
        if (inference->output_count == TN_MAX_OUTPUTS)
            return fail_signature(call, signature);
        int i = inference->output_count++;
        inference->outputs[i].dtype = inference->operand_dtype;
        status = shape_from(&b, read_term(&text), &inference->outputs[i].shape);
    }
    return !status && *text ? fail_signature(call, signature) : status;
}

tn_status tn_infer_axis(const tn_tensor *x, int64_t given, int *axis)
{
    if (!axis)
        return tn_fail(TN_ERROR_ARGUMENT, "infer_axis: axis is NULL");
    return tn_failed(x) ? tn_status_of(x) : tn_resolve_axis(given, x->layout.shape.rank, axis);
}

tn_status tn_infer_broadcast(tn_shape *shape, tn_shape other)
{
    if (!shape)
        return tn_fail(TN_ERROR_ARGUMENT, "infer_broadcast: shape is NULL");
    if (tn_check_shape(shape) || tn_check_shape(&other))
        return TN_ERROR_SHAPE;
    return tn_broadcast_with(shape, &other);
}
