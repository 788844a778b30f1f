/* The three norms. They differ in the axes of their statistics, and in whether they centre. Each
 * backward op computes the statistics again, which costs a kernel nothing while a row is in cache,
 * and leaves it a function of its inputs alone that the checker can hold to a bound. */
#include "ops/network.h"

#include <math.h>

typedef struct norm {
    bool centres;     /* and has a bias */
    bool per_channel; /* axis 1 has the weights, and all others the statistics */
    int x;            /* the position of the input: a backward op has the gradient before it */
    const tn_op *backward;
} norm;

static const norm *norm_of(const tn_op_call *call)
{
    return call->op->def.data;
}

static uint32_t weight_mask(const tn_op_call *call)
{
    int rank = tn_rank(call->inputs[0]);
    if (norm_of(call)->per_channel)
        return 1U << 1;
    int count = call->attributes[0].list.rank;
    return ((1U << count) - 1) << (rank - count);
}

static tn_shape weight_shape(const tn_op_call *call, bool keep)
{
    return tn_shape_reduced(tn_input_shape(call, 0), ~weight_mask(call), keep);
}

static tn_status norm_infer(const tn_op_call *call, tn_inference *inference)
{
    const norm *n = norm_of(call);
    const tn_shape *shape = tn_input_shape(call, n->x), *last = &call->attributes[0].list;
    double eps = call->attributes[!n->per_channel].number;
    if (tn_expect_shape(call->inputs[0], shape, "the gradient"))
        return TN_ERROR_SHAPE;
    if (n->per_channel && shape->rank < 2)
        return tn_fail(TN_ERROR_SHAPE, "shape %s is not (N, C, ...)", tn_shape_text(*shape).text);
    bool fits = n->per_channel || (last->rank >= 1 && last->rank <= shape->rank);
    tn_shape weights = fits ? weight_shape(call, false) : TN_RANK0;
    if (!fits || (!n->per_channel && !tn_shape_equal(last, &weights)))
        return tn_fail(TN_ERROR_SHAPE, "shape %s does not end with the normalized_shape %s",
                       tn_shape_text(*shape).text, tn_shape_text(*last).text);
    if (isnan(eps) || (eps < 0 && n->centres))
        return tn_fail(TN_ERROR_ARGUMENT, "eps is %g; it must be 0 or more", eps);
    for (int i = n->x + 1; i < call->input_count; i++)
        if (tn_expect_shape(call->inputs[i], &weights, i == n->x + 1 ? "the weight" : "the bias"))
            return TN_ERROR_SHAPE;
    tn_status status = tn_infer_shaped(call, *shape, inference);
    inference->output_count = n->x ? 2 + n->centres : n->per_channel ? 3 : 1;
    for (int i = 1; i < inference->output_count; i++) {
        inference->outputs[i].dtype =
            n->x ? inference->operand_dtype : tn_compute_dtype(inference->operand_dtype);
        inference->outputs[i].shape = weights;
    }
    return status;
}

static tn_tensor *mean_of(const tn_op_call *call, tn_tensor *x)
{
    uint32_t mask = norm_of(call)->per_channel ? ~weight_mask(call) : weight_mask(call);
    tn_shape axes = {0};
    for (int axis = 0; axis < tn_rank(x); axis++)
        if (mask >> axis & 1)
            axes.sizes[axes.rank++] = axis;
    return tn_mean(x, axes, true);
}

typedef struct statistics {
    tn_tensor *mean, *variance, *inverse, *normalized;
} statistics;

static statistics measure(const tn_op_call *call)
{
    const norm *n = norm_of(call);
    tn_tensor *x = call->inputs[n->x];
    double eps = call->attributes[!n->per_channel].number;
    eps = eps < 0 ? ldexp(1, 1 - tn_float_format_of(x->dtype).precision) : eps;
    statistics s = {.mean = n->centres ? mean_of(call, x) : NULL};
    tn_tensor *centred = s.mean ? tn_subtract(x, s.mean) : x;
    s.variance = mean_of(call, tn_square(centred));
    s.inverse = tn_divide(tn_scalar(1), tn_sqrt(tn_add(s.variance, tn_scalar(eps))));
    s.normalized = tn_multiply(centred, s.inverse);
    return s;
}

/* A weight or a bias, lined up with the input; NULL if it was left out. */
static tn_tensor *lined_up(const tn_op_call *call, int input)
{
    if (input >= call->input_count || !call->inputs[input])
        return NULL;
    return tn_reshape(call->inputs[input], weight_shape(call, true));
}

static tn_tensor *norm_lower(const tn_op_call *call)
{
    statistics s = measure(call);
    if (norm_of(call)->per_channel) {
        call->results[1] = tn_reshape(tn_detach(s.mean), weight_shape(call, false));
        call->results[2] = tn_reshape(tn_detach(s.variance), weight_shape(call, false));
    }
    tn_tensor *scaled = tn_scaled(s.normalized, lined_up(call, 1)), *bias = lined_up(call, 2);
    return bias ? tn_add(scaled, bias) : scaled;
}

/* A copy, even where there is nothing to sum: `x` may be the op's own input. */
static tn_tensor *for_weights(const tn_op_call *call, tn_tensor *x)
{
    return tn_copy(
        tn_reshape(tn_sum_to_shape(x, weight_shape(call, true)), weight_shape(call, false)));
}

static tn_tensor *backward_lower(const tn_op_call *call)
{
    statistics s = measure(call);
    tn_tensor *grad = call->inputs[0], *scaled = tn_scaled(grad, lined_up(call, 2));
    call->results[1] = for_weights(call, tn_multiply(grad, s.normalized));
    tn_tensor *along = tn_multiply(s.normalized, mean_of(call, tn_multiply(scaled, s.normalized)));
    if (s.mean) {
        call->results[2] = for_weights(call, grad);
        scaled = tn_subtract(scaled, mean_of(call, scaled));
    }
    return tn_multiply(tn_subtract(scaled, along), s.inverse);
}

static tn_tensor *norm_vjp(const tn_op_call *call, int input)
{
    tn_tensor *first = tn_apply_all(norm_of(call)->backward,
                                    TN_INPUTS(call->grads[0], call->inputs[0], call->inputs[1]),
                                    call->attributes, call->results);
    return tn_failed(first) ? first : call->results[input];
}

static void sample_norm(tn_sampler *sampler, norm n)
{
    tn_shape shape = tn_sample_shape(sampler, 1 + n.per_channel);
    int count = (int)tn_sample_integer(sampler, 1, shape.rank < 2 ? 1 : 2);
    tn_shape weights = n.per_channel
                           ? TN_SHAPE(shape.sizes[1])
                           : tn_shape_reduced(&shape, (1U << (shape.rank - count)) - 1, false);
    for (int i = 0; i <= n.x; i++)
        tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    for (int i = 0; i < 1 + (n.centres && !n.x); i++)
        tn_sample_optional(sampler, weights, TN_DOMAIN_ANY);
    if (!n.per_channel)
        tn_sample_attribute(sampler, 0)->list = weights;
}

#define SHAPE_ATTRIBUTE \
    { \
        .name = "normalized_shape", .type = TN_ATTRIBUTE_LIST, .required = true \
    }
#define EPS_ATTRIBUTE(value) \
    { \
        .name = "eps", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = (value) \
    }

static const tn_attribute_def layer_norm_attributes[] = {SHAPE_ATTRIBUTE, EPS_ATTRIBUTE(1e-5)};
static const tn_attribute_def rms_norm_attributes[] = {SHAPE_ATTRIBUTE, EPS_ATTRIBUTE(-1)};
static const tn_attribute_def batch_normalize_attributes[] = {EPS_ATTRIBUTE(1e-5)};

#define NORM(name, centres, per_channel, text) \
    static void name##_samples(tn_sampler *sampler) \
    { \
        sample_norm(sampler, (norm){centres, per_channel, 0, NULL}); \
    } \
    static void name##_backward_samples(tn_sampler *sampler) \
    { \
        sample_norm(sampler, (norm){centres, per_channel, 1, NULL}); \
    } \
    TN_BUILTIN( \
        name##_backward, .summary = "the gradients of " #name ", from (gradient, input, weight)", \
        .input_count = 3, .optional_inputs = 1, TN_ATTRIBUTES(name##_attributes), \
        .dtypes = TN_FLOATS, .infer = norm_infer, .lower = backward_lower, \
        .samples = name##_backward_samples, .data = &(const norm){centres, per_channel, 1, NULL}); \
    TN_BUILTIN(name, .summary = text, .input_count = 2 + centres, .optional_inputs = 1 + centres, \
               TN_ATTRIBUTES(name##_attributes), .dtypes = TN_FLOATS, .constant_outputs = ~1U, \
               .infer = norm_infer, .lower = norm_lower, .vjp = norm_vjp, \
               .samples = name##_samples, \
               .data = &(const norm){centres, per_channel, 0, &name##_backward_op})

NORM(layer_norm, true, false,
     "x with mean 0 and variance 1 over its last axes, then a weight and a bias");
NORM(rms_norm, false, false, "x with mean square 1 over its last axes, then a weight");
NORM(batch_normalize, true, true,
     "batch_norm by the batch's own statistics; also gives its mean and variance");

tn_tensor *tn_layer_norm(tn_tensor *x, tn_shape normalized_shape, tn_tensor *weight,
                         tn_tensor *bias, double eps)
{
    return tn_apply(&layer_norm_op, TN_INPUTS(x, weight, bias),
                    TN_VALUES({.list = normalized_shape}, {.number = eps}));
}

tn_tensor *tn_rms_norm(tn_tensor *x, tn_shape normalized_shape, tn_tensor *weight, double eps)
{
    return tn_apply(&rms_norm_op, TN_INPUTS(x, weight),
                    TN_VALUES({.list = normalized_shape}, {.number = eps}));
}

/* ---- batch_norm ---- */

enum { INPUT, RUNNING_MEAN, RUNNING_VAR, WEIGHT, BIAS };
enum { TRAINING, MOMENTUM, EPS };

static int64_t values_a_channel(const tn_op_call *call)
{
    tn_shape others = tn_shape_reduced(tn_input_shape(call, INPUT), 1U << 1, false);
    return tn_shape_count(&others);
}

static tn_status batch_norm_infer(const tn_op_call *call, tn_inference *inference)
{
    static const char *const names[] = {"", "the running mean", "the running variance",
                                        "the weight", "the bias"};
    const tn_shape *shape = tn_input_shape(call, INPUT);
    bool training = call->attributes[TRAINING].integer;
    if (shape->rank < 2 || (training && values_a_channel(call) == 1))
        return tn_fail(TN_ERROR_SHAPE, "shape %s is not (N, C, ...)%s", tn_shape_text(*shape).text,
                       training ? " with more than one value a channel" : "");
    if (!call->inputs[RUNNING_MEAN] != !call->inputs[RUNNING_VAR] ||
        (!training && !call->inputs[RUNNING_MEAN]))
        return tn_fail(TN_ERROR_ARGUMENT,
                       "it needs both running statistics or, in training, neither");
    if (!(call->attributes[EPS].number >= 0))
        return tn_fail(TN_ERROR_ARGUMENT, "eps is %g; it must be 0 or more",
                       call->attributes[EPS].number);
    for (int i = RUNNING_MEAN; i <= BIAS; i++) {
        if (tn_expect_shape(call->inputs[i], &TN_SHAPE(shape->sizes[1]), names[i]))
            return TN_ERROR_SHAPE;
        if (call->inputs[i] && !tn_is_float(call->inputs[i]->dtype))
            return tn_fail(TN_ERROR_DTYPE, "%s is %s, not a float", names[i],
                           tn_dtype_name(call->inputs[i]->dtype));
    }
    inference->unconverted = 1U << RUNNING_MEAN | 1U << RUNNING_VAR;
    return tn_infer_shaped(call, *shape, inference);
}

static tn_status move_toward(tn_tensor *running, tn_tensor *batch, double momentum,
                             double correction)
{
    tn_tensor *kept =
        tn_multiply(tn_convert(running, tn_compute_dtype(running->dtype)), tn_scalar(1 - momentum));
    return tn_assign(running, tn_add(kept, tn_multiply(batch, tn_scalar(momentum * correction))));
}

static tn_tensor *train_batch_norm(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs, *results[TN_MAX_OUTPUTS];
    tn_tensor *y = tn_apply_all(&batch_normalize_op, TN_INPUTS(in[INPUT], in[WEIGHT], in[BIAS]),
                                &call->attributes[EPS], results);
    double count = (double)values_a_channel(call), momentum = call->attributes[MOMENTUM].number;
    if (tn_failed(y) || !in[RUNNING_MEAN] || count == 0)
        return y;
    tn_status status = move_toward(in[RUNNING_MEAN], results[1], momentum, 1);
    if (!status)
        status = move_toward(in[RUNNING_VAR], results[2], momentum, count / (count - 1));
    return status ? tn_error(status) : y;
}

/* Of (x, mean, scale, bias). */
static tn_tensor *rescaled_lower(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs, *y = tn_multiply(tn_subtract(in[0], in[1]), in[2]);
    return in[3] ? tn_add(y, in[3]) : y;
}

TN_HELPER(rescaled, .input_count = 4, .optional_inputs = 1, .flags = TN_OP_ELEMENTWISE,
          .infer = tn_infer_float, .lower = rescaled_lower);

static tn_tensor *batch_norm_lower(const tn_op_call *call)
{
    if (call->attributes[TRAINING].integer)
        return train_batch_norm(call);
    tn_tensor *in[BIAS + 1] = {0}, *x = call->inputs[INPUT];
    tn_shape column = tn_shape_reduced(&x->layout.shape, ~2U, true);
    for (int i = RUNNING_MEAN; i <= BIAS; i++)
        if (call->inputs[i])
            in[i] = tn_convert(tn_reshape(call->inputs[i], column), tn_compute_dtype(x->dtype));
    tn_tensor *deviation =
        tn_sqrt(tn_add(in[RUNNING_VAR], tn_scalar(call->attributes[EPS].number)));
    tn_tensor *scale = tn_divide(in[WEIGHT] ? in[WEIGHT] : tn_scalar(1), deviation);
    tn_tensor *mean = tn_copy(in[RUNNING_MEAN]); /* it is saved, and every call counts as a write */
    return tn_apply(&rescaled_op, TN_INPUTS(x, mean, scale, in[BIAS]), NULL);
}

static void batch_norm_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_shape(sampler, 2), channels = TN_SHAPE(shape.sizes[1]);
    shape.sizes[0] += shape.sizes[0] == 1;
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    tn_sample_input(sampler, channels, TN_DOMAIN_ANY);
    tn_sample_input(sampler, channels, TN_DOMAIN_POSITIVE);
    for (int i = WEIGHT; i <= BIAS; i++)
        tn_sample_optional(sampler, channels, TN_DOMAIN_ANY);
    tn_sample_attribute(sampler, TRAINING)->integer = tn_sample_integer(sampler, 0, 1);
}

static const tn_attribute_def batch_norm_attributes[] = {
    {.name = "training", .type = TN_ATTRIBUTE_BOOL},
    {.name = "momentum", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = 0.1},
    EPS_ATTRIBUTE(1e-5)};

TN_BUILTIN(
    batch_norm,
    .summary = "normalises each channel, of (input, running mean, running variance, weight, bias)",
    .input_count = 5, .optional_inputs = 4, TN_ATTRIBUTES(batch_norm_attributes),
    .flags = TN_OP_INLINE | TN_OP_KEEPS_HALVES, .dtypes = TN_FLOATS,
    .writes = 1U << RUNNING_MEAN | 1U << RUNNING_VAR, .infer = batch_norm_infer,
    .lower = batch_norm_lower, .samples = batch_norm_samples);

tn_tensor *tn_batch_norm(tn_tensor *x, tn_tensor *running_mean, tn_tensor *running_var,
                         tn_tensor *weight, tn_tensor *bias, bool training, double momentum,
                         double eps)
{
    return tn_apply(&batch_norm_op, TN_INPUTS(x, running_mean, running_var, weight, bias),
                    TN_VALUES({.integer = training}, {.number = momentum}, {.number = eps}));
}
