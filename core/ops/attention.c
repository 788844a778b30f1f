/* Attention. Forward and backward take a block of queries at a time, so that the scores never
 * exist whole. Backward computes each block's weights again, and draws its dropout again. */
#include "ops/attention.h"

#include "ops/random.h"

#include <math.h>

/* A backward op has the result's gradient before the same inputs, and `data` to say so. */
enum { QUERY, KEY, VALUE, MASK, GENERATOR };
#define BACKWARD \
    .data = &(const bool) \
    { \
        true \
    }

static int first_input(const tn_op_call *call)
{
    return call->op->def.data != NULL;
}

static bool drops(const tn_op_call *call)
{
    return call->op->def.attribute_count > DROPOUT_P;
}

static tn_shape with_last(const tn_tensor *x, int64_t size)
{
    tn_shape shape = x->layout.shape;
    shape.sizes[shape.rank - 1] = size;
    return shape;
}

static bool go_together(tn_tensor *const *in)
{
    int rank = tn_rank(in[QUERY]);
    if (rank < 2 || rank == TN_MAX_RANK || tn_rank(in[KEY]) != rank ||
        tn_size(in[KEY], -1) != tn_size(in[QUERY], -1))
        return false;
    tn_shape values = with_last(in[KEY], tn_size(in[VALUE], -1));
    bool fit = tn_shape_equal(&values, &in[VALUE]->layout.shape);
    for (int axis = 0; axis < rank - 2; axis++) {
        int64_t ours = tn_size(in[QUERY], axis), theirs = tn_size(in[KEY], axis);
        fit &= ours == theirs || theirs == 1 || (axis == rank - 3 && theirs && ours % theirs == 0);
    }
    return fit;
}

static tn_status attention_infer(const tn_op_call *call, tn_inference *inference)
{
    int first = first_input(call);
    tn_tensor *const *in = call->inputs + first;
    if (!go_together(in))
        return tn_fail(
            TN_ERROR_SHAPE,
            "query %s, key %s and value %s are not (..., heads, L, E), (..., key heads, S, E) and "
            "(..., key heads, S, Ev), where the key heads divide the heads",
            tn_shape_text(in[QUERY]->layout.shape).text, tn_shape_text(in[KEY]->layout.shape).text,
            tn_shape_text(in[VALUE]->layout.shape).text);
    tn_shape scores = with_last(in[QUERY], tn_size(in[KEY], -2)),
             result = with_last(in[QUERY], tn_size(in[VALUE], -1));
    tn_status status = tn_check_masking(call, first + MASK, &scores, inference);
    if (!status)
        status = tn_infer_shaped(call, result, inference);
    if (status || !first)
        return status;
    inference->output_count = VALUE + 1;
    for (int i = QUERY; i <= VALUE; i++) {
        inference->outputs[i].dtype = inference->operand_dtype;
        inference->outputs[i].shape = in[i]->layout.shape;
    }
    return tn_expect_shape(call->inputs[0], &result, "the gradient");
}

/* The inputs with their heads as (key heads, heads for each), so that a product broadcasts. */
typedef struct problem {
    tn_tensor *in[MASK + 1];
    const tn_attribute *attributes;
    int64_t key_heads;
    double scale;
    tn_tensor *generator; /* a copy, to draw each block's dropout from; NULL for none */
} problem;

static tn_tensor *grouped(const problem *p, tn_tensor *x)
{
    if (tn_rank(x) < 3)
        return x;
    tn_shape shape = x->layout.shape;
    tn_shape_splice(&shape, shape.rank - 3, 1,
                    &TN_SHAPE(p->key_heads, tn_size(x, -3) / p->key_heads), &shape);
    return tn_reshape(x, shape);
}

static problem pose(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs + first_input(call);
    const tn_attribute *attributes = call->attributes;
    double width = (double)tn_size(in[QUERY], -1), scale = attributes[SCALE].number;
    problem p = {.attributes = attributes,
                 .key_heads = tn_size(in[KEY], -3) > 0 ? tn_size(in[KEY], -3) : 1,
                 .scale = isnan(scale) ? 1 / sqrt(fmax(width, 1)) : scale};
    for (int i = QUERY; i <= VALUE; i++)
        p.in[i] = grouped(&p, in[i]);
    if (in[MASK])
        p.in[MASK] =
            grouped(&p, tn_broadcast_to(in[MASK], with_last(in[QUERY], tn_size(in[KEY], -2))));
    p.generator = drops(call) ? tn_copy(in[GENERATOR]) : NULL;
    return p;
}

/* Some queries, and the keys that they can see. */
typedef struct block {
    tn_cut rows, keys;
} block;

static block block_at(const problem *p, int64_t start)
{
    int64_t seen = p->attributes[IS_CAUSAL].integer
                       ? start + TN_ATTENTION_SPAN + p->attributes[OFFSET].integer
                       : INT64_MAX;
    return (block){TN_RANGE(start, start + TN_ATTENTION_SPAN), TN_RANGE(0, seen > 0 ? seen : 0)};
}

/* Cuts that take `rows` and `columns` of the last two axes. */
static int last_two(const tn_tensor *x, tn_cut rows, tn_cut columns, tn_cut *cuts)
{
    int rank = tn_rank(x) > 2 ? tn_rank(x) : 2;
    for (int axis = 0; axis < rank; axis++)
        cuts[axis] = axis == rank - 2 ? rows : axis == rank - 1 ? columns : (tn_cut)TN_WHOLE;
    return rank;
}

static tn_tensor *part_of(tn_tensor *x, tn_cut rows, tn_cut columns)
{
    tn_cut cuts[TN_MAX_RANK];
    return x ? tn_slice(x, cuts, last_two(x, rows, columns, cuts)) : NULL;
}

static tn_tensor *rows_of(tn_tensor *x, tn_cut rows)
{
    return part_of(x, rows, (tn_cut)TN_WHOLE);
}

static tn_tensor *weights_of(const problem *p, block b)
{
    tn_tensor *scores =
        tn_matmul(rows_of(p->in[QUERY], b.rows), tn_matrix_transpose(rows_of(p->in[KEY], b.keys)));
    bool causal = p->attributes[IS_CAUSAL].integer;
    int64_t offset = causal ? p->attributes[OFFSET].integer + b.rows.start : 0;
    return tn_attention_weights(
        scores, part_of(p->in[MASK], b.rows, b.keys),
        TN_VALUES({.integer = causal},
                  {.integer = offset < TN_MAX_ELEMENTS ? offset : TN_MAX_ELEMENTS},
                  {.number = p->scale}));
}

/* What dropout multiplies the next block's weights by; NULL if there is none. */
static tn_tensor *next_dropout(const problem *p, tn_tensor *weights)
{
    return p->generator ? tn_dropout(tn_ones_like(weights), p->generator,
                                     p->attributes[DROPOUT_P].number, true)
                        : NULL;
}

/* Adds to some rows of `*total`, a reference of the caller's: in place, unless that is recorded. */
static void add_to_rows(tn_tensor **total, tn_cut rows, tn_tensor *part)
{
    tn_cut cuts[TN_MAX_RANK];
    tn_tensor *old = rows_of(*total, rows),
              *sum = tn_add(old, tn_sum_to_shape(part, tn_shape_of(old))), *next;
    if (tn_this_thread.no_grad) {
        tn_status status = tn_assign(old, sum);
        next = status ? tn_error(status) : *total;
    } else {
        next = tn_slice_update(*total, sum, cuts, last_two(*total, rows, (tn_cut)TN_WHOLE, cuts));
    }
    tn_retain(next);
    tn_release(*total);
    *total = next;
}

static tn_tensor *attention_lower(const tn_op_call *call)
{
    problem p = pose(call);
    tn_shape shape = with_last(call->inputs[QUERY], tn_size(call->inputs[VALUE], -1));
    tn_tensor *result = tn_retain(grouped(&p, tn_zeros(shape, call->inputs[QUERY]->dtype)));
    for (int64_t start = 0; start < tn_size(call->inputs[QUERY], -2) && !tn_failed(result);
         start += TN_ATTENTION_SPAN) {
        tn_scope *scope = tn_scope_open();
        block b = block_at(&p, start);
        tn_tensor *weights = weights_of(&p, b);
        weights = tn_scaled(weights, next_dropout(&p, weights));
        add_to_rows(&result, b.rows, tn_matmul(weights, rows_of(p.in[VALUE], b.keys)));
        tn_scope_close(scope);
    }
    return tn_reshape(tn_adopt(result), shape);
}

/* The gradient of a block's scores once they are scaled and masked. */
static tn_tensor *scores_grad(const problem *p, block b, tn_tensor *weights, tn_tensor *dropout,
                              tn_tensor *grad)
{
    grad = tn_matmul(rows_of(grad, b.rows), tn_matrix_transpose(rows_of(p->in[VALUE], b.keys)));
    return tn_softmax_backward(tn_scaled(grad, dropout), weights);
}

static tn_tensor *backward_lower(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs + 1, *totals[VALUE + 1];
    problem p = pose(call);
    tn_tensor *grad = grouped(&p, call->inputs[0]);
    for (int i = QUERY; i <= VALUE; i++)
        totals[i] = tn_retain(tn_zeros_like(p.in[i]));
    for (int64_t start = 0; start < tn_size(in[QUERY], -2) && !tn_failed(totals[QUERY]);
         start += TN_ATTENTION_SPAN) {
        tn_scope *scope = tn_scope_open();
        block b = block_at(&p, start);
        tn_tensor *weights = weights_of(&p, b), *dropout = next_dropout(&p, weights);
        tn_tensor *slopes =
            tn_multiply(scores_grad(&p, b, weights, dropout, grad), tn_scalar(p.scale));
        weights = tn_scaled(weights, dropout);
        add_to_rows(&totals[QUERY], b.rows, tn_matmul(slopes, rows_of(p.in[KEY], b.keys)));
        add_to_rows(&totals[KEY], b.keys,
                    tn_matmul(tn_matrix_transpose(slopes), rows_of(p.in[QUERY], b.rows)));
        add_to_rows(&totals[VALUE], b.keys,
                    tn_matmul(tn_matrix_transpose(weights), rows_of(grad, b.rows)));
        tn_scope_close(scope);
    }
    for (int i = QUERY; i <= VALUE; i++)
        call->results[i] = tn_reshape(tn_adopt(totals[i]), in[i]->layout.shape);
    return call->results[QUERY];
}

static void sample_attention(tn_sampler *sampler, bool backward)
{
    int64_t key_heads = tn_sample_integer(sampler, 1, 2),
            heads = key_heads * tn_sample_integer(sampler, 1, 2);
    int64_t batch = tn_sample_integer(sampler, 1, 2), rows = tn_sample_size(sampler, 17);
    int64_t keys = tn_sample_size(sampler, 33), width = tn_sample_integer(sampler, 1, 9);
    if (tn_sample_integer(sampler, 0, 15) == 0) { /* more than one block */
        rows = TN_ATTENTION_SPAN + 2;
        batch = heads = key_heads = 1;
    }
    if (backward)
        tn_sample_input(sampler, TN_SHAPE(batch, heads, rows, width + 1), TN_DOMAIN_ANY);
    tn_sample_input(sampler, TN_SHAPE(batch, heads, rows, width), TN_DOMAIN_UNIT);
    tn_sample_input(sampler, TN_SHAPE(batch, key_heads, keys, width), TN_DOMAIN_ANY);
    tn_sample_input(sampler, TN_SHAPE(batch, key_heads, keys, width + 1), TN_DOMAIN_ANY);
    tn_sample_masking(sampler, TN_SHAPE(batch, heads, rows, keys));
}

static void attention_samples(tn_sampler *sampler)
{
    sample_attention(sampler, false);
}

static void backward_samples(tn_sampler *sampler)
{
    sample_attention(sampler, true);
}

TN_BUILTIN(attention_backward,
           .summary = "the gradients of attention, from (gradient, query, key, value, mask)",
           .input_count = 5, .optional_inputs = 1, TN_MASKING_ATTRIBUTES, .dtypes = TN_FLOATS,
           .infer = attention_infer, .lower = backward_lower, .samples = backward_samples,
           BACKWARD);

TN_HELPER(seeded_attention_backward, .input_count = 6, .optional_inputs = 2,
          TN_ATTRIBUTES(tn_attention_attributes), .infer = attention_infer, .lower = backward_lower,
          BACKWARD);

static tn_tensor *attention_vjp(const tn_op_call *call, int input)
{
    tn_tensor *const *in = call->inputs;
    if (input == MASK) {
        problem p = pose(call);
        block all = {TN_RANGE(0, INT64_MAX), TN_WHOLE};
        tn_tensor *grad =
            scores_grad(&p, all, weights_of(&p, all), NULL, grouped(&p, call->grads[0]));
        return tn_reshape(grad, with_last(in[QUERY], tn_size(in[KEY], -2)));
    }
    tn_tensor *first =
        tn_apply_all(drops(call) ? &seeded_attention_backward_op : &attention_backward_op,
                     TN_INPUTS(call->grads[0], in[QUERY], in[KEY], in[VALUE], in[MASK],
                               drops(call) ? in[GENERATOR] : NULL),
                     call->attributes, call->results);
    return tn_failed(first) ? first : call->results[input];
}

TN_BUILTIN(attention, .summary = "scaled dot-product attention, of (query, key, value, mask)",
           .input_count = 4, .optional_inputs = 1, TN_MASKING_ATTRIBUTES, .dtypes = TN_FLOATS,
           .infer = attention_infer, .lower = attention_lower, .vjp = attention_vjp,
           .samples = attention_samples);

/* ---- attention_with_dropout ---- */

/* Its generator is its own, and stays as it is for the backward pass. */
TN_HELPER(seeded_attention, .input_count = 5, .optional_inputs = 2,
          TN_ATTRIBUTES(tn_attention_attributes), .infer = attention_infer,
          .lower = attention_lower, .vjp = attention_vjp);

static tn_status dropping_infer(const tn_op_call *call, tn_inference *inference)
{
    double p = call->attributes[DROPOUT_P].number;
    if (!(p >= 0 && p <= 1))
        return tn_fail(TN_ERROR_ARGUMENT, "dropout_p is %g; it must be from 0 to 1", p);
    if (!call->inputs[GENERATOR])
        return tn_fail(TN_ERROR_ARGUMENT, "dropout_p needs a generator");
    tn_status status = tn_infer_draw(call, TN_RANK0, TN_FLOAT32, inference);
    return status ? status : attention_infer(call, inference);
}

/* A mask's gradient is as large as the scores, so for that the blocks are recorded as they run. */
static tn_tensor *dropping_lower(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs, *seed = tn_random_bits(in[GENERATOR], TN_SHAPE(2));
    tn_tensor *inputs[TN_MAX_INPUTS] = {in[QUERY], in[KEY], in[VALUE], in[MASK], seed};
    tn_op_call seeded = *call;
    seeded.inputs = inputs;
    return in[MASK] && in[MASK]->history && !tn_this_thread.no_grad
               ? attention_lower(&seeded)
               : tn_apply(&seeded_attention_op, inputs, call->attributes);
}

static void dropping_samples(tn_sampler *sampler)
{
    attention_samples(sampler);
    tn_sample_generator(sampler);
    tn_sample_attribute(sampler, DROPOUT_P)->number = 0.25;
}

TN_BUILTIN(attention_with_dropout,
           .summary = "attention that drops weights, of (query, key, value, mask, generator)",
           .input_count = 5, .optional_inputs = 2, TN_ATTRIBUTES(tn_attention_attributes),
           .flags = TN_OP_INLINE, .dtypes = TN_FLOATS, .writes = 1U << GENERATOR,
           .infer = dropping_infer, .lower = dropping_lower, .samples = dropping_samples);

tn_tensor *tn_attention(tn_tensor *query, tn_tensor *key, tn_tensor *value,
                        const tn_attention_options *given)
{
    if (TN_CHECK_RESERVED(tn_attention_options, given))
        return tn_error(tn_fail_in(TN_ERROR_ARGUMENT, "attention"));
    tn_attention_options options = given ? *given : (tn_attention_options){0};
    return tn_apply(options.dropout_p == 0 ? &attention_op : &attention_with_dropout_op,
                    TN_INPUTS(query, key, value, options.mask, options.generator),
                    TN_VALUES({.integer = options.is_causal}, {.integer = options.offset},
                              {.number = options.scale ? *options.scale : NAN},
                              {.number = options.dropout_p}));
}
