/* The two dense ops that walk rising keys. Their lowerings bisect, and backends may claim them. */
#include "dispatch/sampler.h"
#include "ops/network.h"
#include "sparse/sparse.h"

tn_status tn_check_entries(const tn_tensor *keys, const tn_tensor *values)
{
    if (keys->dtype != TN_INT64)
        return tn_fail(TN_ERROR_DTYPE, "keys are int64, not %s", tn_dtype_name(keys->dtype));
    if (tn_rank(keys) != 1 || !tn_shape_equal(&keys->layout.shape, &values->layout.shape))
        return tn_fail(
            TN_ERROR_SHAPE, "keys and their values are vectors of one length, not %s and %s",
            tn_shape_text(keys->layout.shape).text, tn_shape_text(values->layout.shape).text);
    return TN_OK;
}

void tn_sample_entries(tn_sampler *sampler, int64_t count, int64_t limit)
{
    tn_sample_rising(sampler, count, limit);
    tn_sample_input(sampler, TN_SHAPE(count), TN_DOMAIN_ANY);
}

/* `x`, and then one more element. */
static tn_tensor *followed_by(tn_tensor *x, double last)
{
    return tn_pad(x, TN_SHAPE(0, 1), TN_PAD_CONSTANT, last);
}

/* Whether each wanted key is at the place that a bisection of `keys` gave for it. */
static tn_tensor *is_at(tn_tensor *keys, tn_tensor *places, tn_tensor *wanted)
{
    return tn_logical_and(tn_equal(tn_take(followed_by(keys, 0), places, 0), wanted),
                          tn_less(places, tn_scalar_int(keys->count)));
}

/* ---- sparse_lookup ---- */

enum { KEYS, VALUES, WANTED };

static tn_status lookup_infer(const tn_op_call *call, tn_inference *inference)
{
    inference->outputs[0].dtype = call->inputs[VALUES]->dtype;
    inference->outputs[0].shape = *tn_input_shape(call, WANTED);
    tn_status status = tn_check_entries(call->inputs[KEYS], call->inputs[VALUES]);
    return status ? status : tn_check_entries(call->inputs[WANTED], call->inputs[WANTED]);
}

/* The place of each wanted key, or the one past the last. */
static tn_tensor *places_of(tn_tensor *keys, tn_tensor *wanted)
{
    tn_tensor *places = tn_searchsorted(keys, wanted, TN_SIDE_LEFT, NULL);
    return tn_where(is_at(keys, places, wanted), places, tn_scalar_int(keys->count));
}

static tn_tensor *lookup_lower(const tn_op_call *call)
{
    return tn_take(followed_by(call->inputs[VALUES], 0),
                   places_of(call->inputs[KEYS], call->inputs[WANTED]), 0);
}

/* Looking up places that count from 1 sends the gradients of absent keys to place 0. */
static tn_tensor *lookup_vjp(const tn_op_call *call, int input)
{
    tn_shape shape = TN_SHAPE(call->inputs[input]->count + 1);
    tn_tensor *numbers = tn_narrow(tn_flat_indices(shape), 0, 1, TN_END);
    tn_tensor *places =
        tn_apply(call->op, TN_INPUTS(call->inputs[KEYS], numbers, call->inputs[WANTED]), NULL);
    return tn_narrow(tn_untake(call->grads[0], shape, places, 0), 0, 1, TN_END);
}

static void lookup_samples(tn_sampler *sampler)
{
    int64_t count = tn_sample_size(sampler, 60), wanted = tn_sample_size(sampler, 60);
    tn_sample_entries(sampler, count, 120);
    if (tn_sample_integer(sampler, 0, 1))
        tn_sample_rising(sampler, wanted, 120);
    else
        tn_sample_integers(sampler, TN_SHAPE(wanted), TN_INT64, -1, 120);
}

TN_BUILTIN(sparse_lookup,
           .summary = "of rising keys and their values, the value of each wanted key, or 0",
           .input_count = 3, .flags = TN_OP_KEEPS_HALVES, .infer = lookup_infer,
           .lower = lookup_lower, .vjp = lookup_vjp, .samples = lookup_samples);

static tn_tensor *lookup(tn_tensor *keys, tn_tensor *values, tn_tensor *wanted)
{
    return tn_apply(&sparse_lookup_op, TN_INPUTS(keys, values, wanted), NULL);
}

tn_tensor *tn_look_up(tn_tensor *x, tn_tensor *wanted)
{
    return wanted == x->sparse.keys ? x->sparse.values
                                    : lookup(x->sparse.keys, x->sparse.values, wanted);
}

/* ---- sparse_combine ----
 * The outputs are values and keys with room for every entry that the result could have, and the
 * count of those that it has. Past those, keys are the largest int64 and values 0. */

enum { A_KEYS, A_VALUES, B_KEYS, B_VALUES };
enum { RESULT_VALUES, RESULT_KEYS, RESULT_COUNT };

static tn_combination combination_of(const tn_op_call *call)
{
    return (tn_combination)call->attributes[0].integer;
}

static int64_t room_for(const tn_op_call *call)
{
    return call->inputs[A_KEYS]->count +
           (combination_of(call) == TN_COMBINE_MULTIPLY ? 0 : call->inputs[B_KEYS]->count);
}

static tn_status combine_infer(const tn_op_call *call, tn_inference *inference)
{
    inference->unconverted = 1U << A_KEYS | 1U << B_KEYS;
    tn_status status = tn_promote_inputs(call, inference->unconverted, &inference->operand_dtype);
    for (int i = A_KEYS; !status && i <= B_KEYS; i += 2)
        status = tn_check_entries(call->inputs[i], call->inputs[i + 1]);
    inference->output_count = 3;
    for (int i = 0; i < inference->output_count; i++) {
        inference->outputs[i].dtype = i == RESULT_VALUES ? inference->operand_dtype : TN_INT64;
        inference->outputs[i].shape = i == RESULT_COUNT ? TN_RANK0 : TN_SHAPE(room_for(call));
    }
    return status;
}

static tn_tensor *filled(int64_t count, int64_t value, tn_dtype dtype)
{
    return tn_broadcast_to(tn_astype(tn_scalar_int(value), dtype), TN_SHAPE(count));
}

static tn_tensor *last_of(tn_tensor *x)
{
    return tn_slice(x, TN_CUTS(TN_AT(-1)));
}

/* An entry goes after those of its own side, and after the other's that are smaller and new. */
static tn_tensor *union_lower(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs;
    tn_tensor *in_a = tn_searchsorted(in[A_KEYS], in[B_KEYS], TN_SIDE_LEFT, NULL);
    tn_tensor *in_b = tn_searchsorted(in[B_KEYS], in[A_KEYS], TN_SIDE_LEFT, NULL);
    tn_tensor *new_before =
        tn_cumulative_sum(tn_logical_not(is_at(in[A_KEYS], in_a, in[B_KEYS])), 0, true);
    tn_tensor *a_places =
        tn_add(tn_flat_indices(*tn_input_shape(call, A_KEYS)), tn_take(new_before, in_b, 0));
    tn_tensor *b_places = tn_add(in_a, tn_narrow(new_before, 0, 0, -1));

    tn_tensor *keys =
        tn_scatter(filled(room_for(call), INT64_MAX, TN_INT64), a_places, in[A_KEYS], 0);
    call->results[RESULT_KEYS] = tn_scatter(keys, b_places, in[B_KEYS], 0);
    call->results[RESULT_COUNT] = tn_add(last_of(new_before), tn_scalar_int(in[A_KEYS]->count));
    tn_tensor *zeros = filled(room_for(call), 0, in[A_VALUES]->dtype);
    tn_tensor *a = tn_scatter(zeros, a_places, in[A_VALUES], 0),
              *b = tn_scatter(zeros, b_places, in[B_VALUES], 0);
    return combination_of(call) == TN_COMBINE_ADD ? tn_add(a, b) : tn_subtract(a, b);
}

/* Entries that are left out go to one place past the end, which is then cut off. */
static tn_tensor *product_lower(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs;
    int64_t room = room_for(call);
    tn_tensor *in_b = places_of(in[B_KEYS], in[A_KEYS]);
    tn_tensor *products = tn_multiply(in[A_VALUES], tn_take(followed_by(in[B_VALUES], 0), in_b, 0));
    tn_tensor *kept = tn_logical_or(tn_less(in_b, tn_scalar_int(in[B_KEYS]->count)),
                                    tn_logical_not(tn_isfinite(in[A_VALUES])));
    tn_tensor *kept_before = tn_cumulative_sum(kept, 0, true);
    tn_tensor *places = tn_where(kept, tn_narrow(kept_before, 0, 0, -1), tn_scalar_int(room));

    tn_tensor *keys = tn_scatter(filled(room + 1, INT64_MAX, TN_INT64), places, in[A_KEYS], 0);
    call->results[RESULT_KEYS] = tn_narrow(keys, 0, 0, room);
    call->results[RESULT_COUNT] = last_of(kept_before);
    return tn_narrow(tn_scatter(filled(room + 1, 0, in[A_VALUES]->dtype), places, products, 0), 0,
                     0, room);
}

static tn_tensor *combine_lower(const tn_op_call *call)
{
    return combination_of(call) == TN_COMBINE_MULTIPLY ? product_lower(call) : union_lower(call);
}

static tn_tensor *combine_vjp(const tn_op_call *call, int input)
{
    tn_tensor *keys = call->inputs[input - 1];
    tn_tensor *grad = lookup(call->outputs[RESULT_KEYS], call->grads[RESULT_VALUES], keys);
    int other = input == A_VALUES ? B_VALUES : A_VALUES;
    if (combination_of(call) == TN_COMBINE_MULTIPLY)
        return tn_multiply(grad, lookup(call->inputs[other - 1], call->inputs[other], keys));
    return combination_of(call) == TN_COMBINE_SUBTRACT && input == B_VALUES ? tn_negative(grad)
                                                                            : grad;
}

static void combine_samples(tn_sampler *sampler)
{
    for (int side = 0; side < 2; side++)
        tn_sample_entries(sampler, tn_sample_size(sampler, 60), 120);
    tn_sample_attribute(sampler, 0)->integer =
        tn_sample_integer(sampler, TN_COMBINE_ADD, TN_COMBINE_MULTIPLY);
}

static const tn_attribute_def combine_attributes[] = {
    {.name = "operation",
     .type = TN_ATTRIBUTE_CHOICE,
     .choices = (const char *const[]){"add", "subtract", "multiply", NULL}}};

TN_BUILTIN(
    sparse_combine,
    .summary =
        "merges two pairs of rising keys and values: values, keys and how many of them count",
    .input_count = 4, TN_ATTRIBUTES(combine_attributes),
    .dtypes = TN_ONLY(TN_FLOAT32) | TN_ONLY(TN_FLOAT64) | TN_ONLY(TN_INT64), .infer = combine_infer,
    .lower = combine_lower, .vjp = combine_vjp, .saves = TN_SAVES_BOTH, .samples = combine_samples);

/* A result that fills little of its room does not keep all of it alive. */
static tn_tensor *trimmed(tn_tensor *x, int64_t count)
{
    tn_tensor *used = tn_narrow(x, 0, 0, count);
    return count < x->count - x->count / 4 ? tn_copy(used) : used;
}

tn_tensor *tn_combine(tn_tensor *a, tn_tensor *b, tn_combination how)
{
    if (tn_failed(a) || tn_failed(b))
        return tn_failed(a) ? a : b;
    /* The cast back rounds a half once, wraps an integer, and makes a sum of bools their `or`. */
    tn_dtype wide = tn_is_float(a->dtype) ? tn_compute_dtype(a->dtype) : TN_INT64;
    tn_tensor *results[TN_MAX_OUTPUTS];
    tn_tensor *values = tn_apply_all(&sparse_combine_op,
                                     TN_INPUTS(a->sparse.keys, tn_convert(a->sparse.values, wide),
                                               b->sparse.keys, tn_convert(b->sparse.values, wide)),
                                     TN_VALUES({.integer = how}), results);
    int64_t count = 0;
    tn_status status =
        tn_read(tn_failed(values) ? values : results[RESULT_COUNT], &count, 1, TN_INT64);
    if (status)
        return tn_error(status);
    return tn_sparse_over(trimmed(results[RESULT_KEYS], count),
                          tn_convert(trimmed(values, count), a->dtype), &a->layout.shape);
}
