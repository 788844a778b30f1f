/* Cross-entropy. Its everyday form, with labels and no weights or smoothing, is the op
 * `label_loss`, which is what a backend claims. */
#include "dispatch/launch.h"
#include "ops/network.h"

enum { LOGITS, LABELS, WEIGHT, GRAD = WEIGHT };
enum { REDUCTION, IGNORE_INDEX, LABEL_SMOOTHING };

static int class_axis(const tn_op_call *call)
{
    return tn_rank(call->inputs[LOGITS]) > 1;
}

static tn_status label_loss_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_shape *logits = tn_input_shape(call, LOGITS), *labels = tn_input_shape(call, LABELS);
    tn_shape expected = tn_shape_reduced(logits, 1U << class_axis(call), false);
    if (tn_check_indices(call->inputs[LABELS], "labels"))
        return TN_ERROR_DTYPE;
    if (logits->rank == 0 || !tn_shape_equal(labels, &expected))
        return tn_fail(
            TN_ERROR_SHAPE,
            "logits of shape %s do not go with labels of shape %s: it takes (N, classes, "
            "...) and (N, ...)",
            tn_shape_text(*logits).text, tn_shape_text(*labels).text);
    inference->outputs[0].dtype = call->inputs[LOGITS]->dtype;
    if (call->attributes[REDUCTION].integer == TN_REDUCTION_NONE)
        inference->outputs[0].shape = expected;
    return TN_OK;
}

/* The labels as int64, with an axis of size 1 for the classes, and which of them count. */
static tn_tensor *aligned_labels(const tn_op_call *call, tn_tensor **counted)
{
    tn_tensor *labels = tn_expand_dims(tn_as_indices(call->inputs[LABELS]), class_axis(call));
    *counted = tn_not_equal(labels, tn_scalar_int(call->attributes[IGNORE_INDEX].integer));
    return labels;
}

static tn_tensor *label_loss_lower(const tn_op_call *call)
{
    int axis = class_axis(call);
    tn_tensor *counted, *labels = aligned_labels(call, &counted);
    tn_tensor *logs = tn_log_softmax(call->inputs[LOGITS], TN_AXES(axis));
    tn_shape shape = tn_shape_of(labels);
    tn_tensor *picked = tn_gather(logs, tn_masked(counted, labels), axis, &shape, false);
    tn_tensor *losses = tn_masked(counted, tn_negative(picked));
    if (call->attributes[REDUCTION].integer == TN_REDUCTION_NONE)
        return tn_squeeze(losses, TN_AXES(axis));
    tn_tensor *total = tn_sum(losses, TN_ALL_AXES, false);
    if (call->attributes[REDUCTION].integer == TN_REDUCTION_SUM)
        return total;
    return tn_divide(total, tn_sum(counted, TN_ALL_AXES, false));
}

/* Of (probabilities, classes, labels, scale). */
static tn_tensor *excess_lower(const tn_op_call *call)
{
    tn_tensor *excess =
        tn_subtract(call->inputs[0],
                    tn_astype(tn_equal(call->inputs[1], call->inputs[2]), call->inputs[0]->dtype));
    return tn_multiply(excess, call->inputs[3]);
}

TN_HELPER(excess, .input_count = 4, .flags = TN_OP_ELEMENTWISE, .infer = tn_infer_same,
          .lower = excess_lower);

static tn_status backward_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_status status = label_loss_infer(call, inference);
    if (!status)
        status = tn_expect_shape(call->inputs[GRAD], &inference->outputs[0].shape, "the gradient");
    inference->unconverted = 1U << LABELS;
    return status ? status : tn_infer_shaped(call, *tn_input_shape(call, LOGITS), inference);
}

static tn_tensor *backward_lower(const tn_op_call *call)
{
    int axis = class_axis(call);
    tn_tensor *logits = call->inputs[LOGITS], *scale = call->inputs[GRAD];
    tn_tensor *counted, *labels = aligned_labels(call, &counted);
    if (call->attributes[REDUCTION].integer == TN_REDUCTION_NONE)
        scale = tn_expand_dims(scale, axis);
    if (call->attributes[REDUCTION].integer == TN_REDUCTION_MEAN)
        scale = tn_divide(scale, tn_maximum(tn_sum(counted, TN_ALL_AXES, false), tn_scalar_int(1)));
    tn_tensor *classes = tn_positions_along(tn_rank(logits), axis, tn_size(logits, axis));
    tn_shape shape = tn_shape_of(labels); /* the gather is what refuses a label out of range */
    labels = tn_where(counted, tn_gather(classes, tn_masked(counted, labels), axis, &shape, false),
                      labels);
    tn_tensor *probabilities = tn_softmax(logits, TN_AXES(axis));
    return tn_apply(&excess_op,
                    TN_INPUTS(probabilities, classes, labels, tn_masked(counted, scale)), NULL);
}

/* Adds the logits and the labels, or else probabilities. Gives the shape of the logits. */
static tn_shape sample_logits(tn_sampler *sampler, bool probabilities)
{
    tn_shape shape = tn_sample_shape(sampler, 1);
    int axis = shape.rank > 1;
    int64_t classes = shape.sizes[axis] += shape.sizes[axis] < 2 ? 2 : 0;
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    tn_sample_attribute(sampler, REDUCTION)->integer =
        tn_sample_integer(sampler, TN_REDUCTION_MEAN, TN_REDUCTION_NONE);
    if (probabilities) {
        tn_sample_input(sampler, shape, TN_DOMAIN_FRACTION);
        return shape;
    }
    int64_t lowest = tn_sample_integer(sampler, -1, 0);
    tn_sample_integers(sampler, tn_shape_reduced(&shape, 1U << axis, false), TN_INT64, lowest,
                       classes - 1);
    tn_sample_attribute(sampler, IGNORE_INDEX)->integer = -1;
    return shape;
}

static void label_loss_samples(tn_sampler *sampler)
{
    sample_logits(sampler, false);
}

static void backward_samples(tn_sampler *sampler)
{
    tn_shape shape = sample_logits(sampler, false);
    bool each = tn_sample_attribute(sampler, REDUCTION)->integer == TN_REDUCTION_NONE;
    tn_sample_input(sampler, tn_shape_reduced(&shape, each ? 1U << (shape.rank > 1) : ~0U, false),
                    TN_DOMAIN_ANY);
}

static const tn_attribute_def attributes[] = {
    TN_REDUCTION_ATTRIBUTE,
    {.name = "ignore_index", .type = TN_ATTRIBUTE_INTEGER, .fallback.integer = -100},
    {.name = "label_smoothing", .type = TN_ATTRIBUTE_NUMBER}};

TN_BUILTIN(label_loss_backward,
           .summary = "the gradient of label_loss, from (logits, labels, gradient)",
           .input_count = 3, .attributes = attributes, .attribute_count = 2, .dtypes = TN_FLOATS,
           .infer = backward_infer, .lower = backward_lower, .samples = backward_samples);

static tn_tensor *label_loss_vjp(const tn_op_call *call, int input)
{
    return tn_apply(&label_loss_backward_op,
                    TN_INPUTS(call->inputs[input], call->inputs[LABELS], call->grads[0]),
                    call->attributes);
}

TN_BUILTIN(label_loss, .summary = "minus the log-probability that logits give to each label",
           .input_count = 2, .attributes = attributes, .attribute_count = 2, .dtypes = TN_FLOATS,
           .infer = label_loss_infer, .lower = label_loss_lower, .vjp = label_loss_vjp,
           .samples = label_loss_samples);

/* ---- cross_entropy ---- */

static bool has_probabilities(const tn_op_call *call)
{
    return tn_is_float(call->inputs[LABELS]->dtype) && tn_rank(call->inputs[LOGITS]) > 0 &&
           tn_shape_equal(tn_input_shape(call, LOGITS), tn_input_shape(call, LABELS));
}

static tn_status cross_entropy_infer(const tn_op_call *call, tn_inference *inference)
{
    double smoothing = call->attributes[LABEL_SMOOTHING].number;
    bool probabilities = has_probabilities(call),
         each = call->attributes[REDUCTION].integer == TN_REDUCTION_NONE;
    tn_status status = probabilities ? TN_OK : label_loss_infer(call, inference);
    if (!status)
        status = tn_expect_shape(call->inputs[WEIGHT],
                                 &TN_SHAPE(tn_size(call->inputs[LOGITS], class_axis(call))),
                                 "the weight");
    if (!status && !(smoothing >= 0 && smoothing <= 1))
        return tn_fail(TN_ERROR_ARGUMENT, "label_smoothing is %g; it must be from 0 to 1",
                       smoothing);
    if (!status && probabilities && call->attributes[IGNORE_INDEX].integer >= 0)
        return tn_fail(TN_ERROR_ARGUMENT, "ignore_index is for labels, not probabilities");
    inference->unconverted = probabilities ? 0 : 1U << LABELS;
    tn_shape shape =
        tn_shape_reduced(tn_input_shape(call, LOGITS), each ? 1U << class_axis(call) : ~0U, false);
    return status ? status : tn_infer_shaped(call, shape, inference);
}

static tn_tensor *widened(tn_tensor *x)
{
    return x ? tn_convert(x, tn_compute_dtype(x->dtype)) : NULL;
}

/* Minus the sum over the classes of share * weight * log-probability. */
static tn_tensor *spread_loss(const tn_op_call *call, tn_tensor *share)
{
    tn_shape axes = TN_AXES(class_axis(call));
    tn_tensor *terms = tn_multiply(tn_log_softmax(widened(call->inputs[LOGITS]), axes), share);
    if (call->inputs[WEIGHT])
        terms = tn_multiply(terms, tn_reshape(call->inputs[WEIGHT],
                                              tn_shape_reduced(tn_input_shape(call, LOGITS),
                                                               ~(1U << class_axis(call)), true)));
    return tn_negative(tn_sum(terms, axes, false));
}

static tn_tensor *cross_entropy_lower(const tn_op_call *call)
{
    tn_tensor *logits = call->inputs[LOGITS], *weight = widened(call->inputs[WEIGHT]);
    int64_t reduction = call->attributes[REDUCTION].integer;
    double smoothing = call->attributes[LABEL_SMOOTHING].number;
    tn_tensor *own = tn_scalar(1 - smoothing),
              *even = tn_scalar(smoothing / (double)tn_size(logits, class_axis(call)));
    if (has_probabilities(call))
        return tn_reduce_losses(
            spread_loss(call, tn_add(tn_multiply(widened(call->inputs[LABELS]), own), even)),
            reduction);
    if (!weight && smoothing == 0)
        return tn_apply(&label_loss_op, call->inputs, call->attributes);

    tn_tensor *labels = tn_as_indices(call->inputs[LABELS]);
    tn_tensor *counted =
        tn_not_equal(labels, tn_scalar_int(call->attributes[IGNORE_INDEX].integer));
    tn_tensor *weights =
        weight ? tn_masked(counted, tn_take(weight, tn_masked(counted, labels), 0)) : counted;
    tn_tensor *losses =
        tn_apply(&label_loss_op, TN_INPUTS(widened(logits), labels),
                 TN_VALUES({.integer = TN_REDUCTION_NONE}, call->attributes[IGNORE_INDEX]));
    losses = tn_multiply(losses, weights);
    if (smoothing > 0)
        losses = tn_add(tn_multiply(losses, own), tn_masked(counted, spread_loss(call, even)));
    if (reduction != TN_REDUCTION_MEAN)
        return tn_reduce_losses(losses, reduction);
    return tn_divide(tn_sum(losses, TN_ALL_AXES, false), tn_sum(weights, TN_ALL_AXES, false));
}

static void cross_entropy_samples(tn_sampler *sampler)
{
    tn_shape shape = sample_logits(sampler, tn_sample_integer(sampler, 0, 3) == 0);
    if (tn_sample_integer(sampler, 0, 1))
        tn_sample_input(sampler, TN_SHAPE(shape.sizes[shape.rank > 1]), TN_DOMAIN_POSITIVE);
    tn_sample_attribute(sampler, LABEL_SMOOTHING)->number =
        (double)tn_sample_integer(sampler, 0, 1) / 8;
}

TN_BUILTIN(cross_entropy, .summary = "the loss of (logits, labels or probabilities, class weights)",
           .input_count = 3, .optional_inputs = 1, TN_ATTRIBUTES(attributes),
           .flags = TN_OP_INLINE | TN_OP_KEEPS_HALVES, .dtypes = TN_FLOATS,
           .infer = cross_entropy_infer, .lower = cross_entropy_lower,
           .samples = cross_entropy_samples);

tn_tensor *tn_cross_entropy(tn_tensor *logits, tn_tensor *target,
                            const tn_cross_entropy_options *given)
{
    if (TN_CHECK_RESERVED(tn_cross_entropy_options, given))
        return tn_error(tn_fail_in(TN_ERROR_ARGUMENT, "cross_entropy"));
    tn_cross_entropy_options options = given ? *given : (tn_cross_entropy_options){0};
    int64_t ignored =
        options.ignore_index ? *options.ignore_index : attributes[IGNORE_INDEX].fallback.integer;
    return tn_apply(&cross_entropy_op, TN_INPUTS(logits, target, options.weight),
                    TN_VALUES({.integer = options.reduction}, {.integer = ignored},
                              {.number = options.label_smoothing}));
}
