/* Embeddings: of tokens, by looking rows up, and of positions, by rotation. */
#include "ops/network.h"

#include <inttypes.h>

static tn_status embedding_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_shape *weight = tn_input_shape(call, 1), *padding = &call->attributes[0].list;
    if (weight->rank != 2)
        return tn_fail(TN_ERROR_SHAPE, "a weight of shape %s is not (count, width)",
                       tn_shape_text(*weight).text);
    if (padding->rank > 1 || (padding->rank && (padding->sizes[0] < -weight->sizes[0] ||
                                                padding->sizes[0] >= weight->sizes[0])))
        return tn_fail(TN_ERROR_INDEX, "padding_idx %s is not one of %" PRId64 " rows",
                       tn_shape_text(*padding).text, weight->sizes[0]);
    tn_shape shape = {0};
    inference->unconverted = 1U << 0;
    tn_status status = tn_check_indices(call->inputs[0], "indices");
    if (!status)
        status = tn_shape_splice(weight, 0, 1, tn_input_shape(call, 0), &shape);
    return status ? status : tn_infer_shaped(call, shape, inference);
}

static tn_tensor *embedding_lower(const tn_op_call *call)
{
    return tn_take(call->inputs[1], call->inputs[0], 0);
}

static tn_tensor *embedding_vjp(const tn_op_call *call, int input)
{
    const tn_shape *padding = &call->attributes[0].list;
    tn_tensor *grad = tn_untake(call->grads[0], *tn_input_shape(call, input), call->inputs[0], 0);
    return padding->rank ? tn_slice_update(grad, tn_scalar(0), TN_CUTS(TN_AT(padding->sizes[0])))
                         : grad;
}

/* No padding_idx: that row's gradient is, on purpose, not its derivative. */
static void embedding_samples(tn_sampler *sampler)
{
    int64_t rows = tn_sample_integer(sampler, 1, 9);
    tn_sample_integers(sampler, TN_SHAPE(2, tn_sample_size(sampler, 9)), TN_INT64, -rows, rows - 1);
    tn_sample_input(sampler, TN_SHAPE(rows, tn_sample_size(sampler, 65)), TN_DOMAIN_ANY);
}

static const tn_attribute_def embedding_attributes[] = {
    {.name = "padding_idx", .type = TN_ATTRIBUTE_LIST}};

TN_BUILTIN(embedding, .summary = "the rows that indices pick from a weight", .input_count = 2,
           TN_ATTRIBUTES(embedding_attributes), .flags = TN_OP_KEEPS_HALVES,
           .infer = embedding_infer, .lower = embedding_lower, .vjp = embedding_vjp,
           .samples = embedding_samples);

tn_tensor *tn_embedding(tn_tensor *indices, tn_tensor *weight, const int64_t *padding_index)
{
    return tn_apply(&embedding_op, TN_INPUTS(indices, weight),
                    TN_VALUES({.list = padding_index ? TN_SHAPE(*padding_index) : TN_RANK0}));
}

/* ---- rope ---- */

enum { OFFSET, BASE, SCALE, INTERLEAVED };

static tn_status rope_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_shape *shape = tn_input_shape(call, 0);
    if (shape->rank < 2 || shape->rank == TN_MAX_RANK || shape->sizes[shape->rank - 1] % 2)
        return tn_fail(TN_ERROR_SHAPE, "shape %s is not (..., L, E) with E even",
                       tn_shape_text(*shape).text);
    if (!(call->attributes[BASE].number > 0))
        return tn_fail(TN_ERROR_ARGUMENT, "the base is %g; it must be above 0",
                       call->attributes[BASE].number);
    tn_shape rows = tn_shape_reduced(shape, 1U << (shape->rank - 1), false);
    if (call->inputs[1] && tn_check_broadcasts_to(tn_input_shape(call, 1), &rows))
        return tn_fail_in(TN_ERROR_SHAPE, "the positions");
    inference->unconverted = 1U << 1;
    return tn_infer_shaped(call, *shape, inference);
}

/* Each pair gets an axis of its own, so that a flip along it brings the partners together. The
 * angles are float64: at position 100,000 a float32 one is off by 0.004. */
static tn_tensor *rope_lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0];
    bool interleaved = call->attributes[INTERLEAVED].integer;
    int64_t half = tn_size(x, -1) / 2;
    tn_tensor *positions =
        call->inputs[1] ? call->inputs[1] : tn_flat_indices(TN_SHAPE(tn_size(x, -2)));
    positions =
        tn_add(tn_astype(positions, TN_FLOAT64), tn_scalar_int(call->attributes[OFFSET].integer));
    positions = tn_expand_dims(
        tn_expand_dims(tn_multiply(positions, tn_scalar(call->attributes[SCALE].number)), -1), -1);
    tn_tensor *pair =
        tn_astype(tn_flat_indices(interleaved ? TN_SHAPE(half, 1) : TN_SHAPE(half)), TN_FLOAT64);
    tn_tensor *speeds =
        tn_pow(tn_scalar(call->attributes[BASE].number), tn_divide(pair, tn_scalar_int(-half)));
    tn_tensor *angles = tn_multiply(positions, speeds);
    tn_tensor *member = tn_flat_indices(interleaved ? TN_SHAPE(2) : TN_SHAPE(2, 1));
    tn_tensor *sines =
        tn_multiply(tn_sin(angles), tn_subtract(tn_add(member, member), tn_scalar_int(1)));

    tn_shape paired = x->layout.shape;
    tn_shape_splice(&paired, paired.rank - 1, 1,
                    interleaved ? &TN_SHAPE(half, 2) : &TN_SHAPE(2, half), &paired);
    tn_tensor *pairs = tn_reshape(x, paired),
              *kept = tn_multiply(pairs, tn_astype(tn_cos(angles), x->dtype));
    tn_tensor *crossed =
        tn_multiply(tn_flip(pairs, TN_AXES(interleaved ? -1 : -2)), tn_astype(sines, x->dtype));
    return tn_reshape(tn_add(kept, crossed), x->layout.shape);
}

static void rope_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_shape(sampler, 2);
    shape.sizes[shape.rank - 1] += shape.sizes[shape.rank - 1] % 2;
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    if (tn_sample_integer(sampler, 0, 1))
        tn_sample_integers(sampler, TN_SHAPE(shape.sizes[shape.rank - 2]), TN_INT64, 0, 5000);
    tn_sample_attribute(sampler, OFFSET)->integer = tn_sample_integer(sampler, 0, 9);
    tn_sample_attribute(sampler, INTERLEAVED)->integer = tn_sample_integer(sampler, 0, 1);
}

static const tn_attribute_def rope_attributes[] = {
    {.name = "offset", .type = TN_ATTRIBUTE_INTEGER},
    {.name = "base", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = 10000},
    {.name = "scale", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = 1},
    {.name = "interleaved", .type = TN_ATTRIBUTE_BOOL}};

TN_BUILTIN(rope, .summary = "rotary position embedding, of (x, positions)", .input_count = 2,
           .optional_inputs = 1, TN_ATTRIBUTES(rope_attributes), .flags = TN_OP_INLINE,
           .dtypes = TN_FLOATS, .infer = rope_infer, .lower = rope_lower, .samples = rope_samples);

tn_tensor *tn_rope(tn_tensor *x, const tn_rope_options *given)
{
    if (TN_CHECK_RESERVED(tn_rope_options, given))
        return tn_error(tn_fail_in(TN_ERROR_ARGUMENT, "rope"));
    tn_rope_options options = given ? *given : (tn_rope_options){0};
    return tn_apply(&rope_op, TN_INPUTS(x, options.positions),
                    TN_VALUES({.integer = options.offset},
                              {.number = options.base != 0 ? options.base
                                                           : rope_attributes[BASE].fallback.number},
                              {.number = options.scale != 0 ? options.scale : 1},
                              {.integer = options.interleaved}));
}
