/* Losses that compare a prediction with a target, element by element. */
#include "ops/network.h"

enum { INPUT, TARGET, WEIGHT, POS_WEIGHT };

static const tn_attribute_def loss_attributes[] = {TN_REDUCTION_ATTRIBUTE};

tn_tensor *tn_reduce_losses(tn_tensor *losses, int64_t reduction)
{
    if (reduction == TN_REDUCTION_NONE)
        return losses;
    return (reduction == TN_REDUCTION_MEAN ? tn_mean : tn_sum)(losses, TN_ALL_AXES, false);
}

/* A target of another shape is almost always a mistake that broadcasting would hide. */
static tn_status loss_infer(const tn_op_call *call, tn_inference *inference)
{
    const tn_shape *shape = tn_input_shape(call, INPUT);
    if (call->inputs[TARGET]->form != TN_FORM_SCALAR &&
        tn_expect_shape(call->inputs[TARGET], shape, "the target"))
        return TN_ERROR_SHAPE;
    for (int i = WEIGHT; i < call->input_count; i++)
        if (call->inputs[i] && tn_check_broadcasts_to(tn_input_shape(call, i), shape))
            return tn_fail_in(TN_ERROR_SHAPE, i == WEIGHT ? "the weight" : "pos_weight");
    return tn_infer_shaped(
        call, call->attributes[0].integer == TN_REDUCTION_NONE ? *shape : TN_RANK0, inference);
}

/* The record's data is the element-wise op of (input, target) and perhaps pos_weight. */
static tn_tensor *loss_lower(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs;
    tn_tensor *pos_weight =
        call->input_count > POS_WEIGHT && in[POS_WEIGHT] ? in[POS_WEIGHT] : tn_scalar(1);
    tn_tensor *weight = call->input_count > WEIGHT ? in[WEIGHT] : NULL;
    tn_tensor *const terms[] = {in[INPUT], in[TARGET], pos_weight};
    int64_t reduction = call->attributes[0].integer;
    if (weight || reduction == TN_REDUCTION_NONE)
        return tn_reduce_losses(tn_scaled(tn_apply(call->op->def.data, terms, NULL), weight),
                                reduction);
    tn_tensor *sum = tn_sum_of(call->op->def.data, terms, TN_ALL_AXES, false);
    return reduction == TN_REDUCTION_SUM ? sum : tn_divide(sum, tn_scalar_int(in[INPUT]->count));
}

static tn_tensor *one_minus(tn_tensor *x)
{
    return tn_subtract(tn_scalar(1), x);
}

static tn_tensor *squared_error_lower(const tn_op_call *call)
{
    return tn_square(tn_subtract(call->inputs[INPUT], call->inputs[TARGET]));
}

static tn_tensor *absolute_error_lower(const tn_op_call *call)
{
    return tn_abs(tn_subtract(call->inputs[INPUT], call->inputs[TARGET]));
}

/* Minus the logarithm of x, or of 1 - x, stopping at 100. */
static tn_tensor *surprise_at(tn_tensor *x, bool happened)
{
    return tn_minimum(tn_negative(happened ? tn_log(x) : tn_log1p(tn_negative(x))), tn_scalar(100));
}

static tn_tensor *surprise_lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[INPUT], *target = call->inputs[TARGET];
    tn_tensor *if_so = tn_multiply(target, surprise_at(x, true));
    return tn_add(if_so, tn_multiply(one_minus(target), surprise_at(x, false)));
}

/* Finite at 0 and 1, as PyTorch's is. */
static tn_tensor *surprise_vjp(const tn_op_call *call, int input)
{
    tn_tensor *x = call->inputs[INPUT];
    tn_tensor *top = input == INPUT ? tn_subtract(x, call->inputs[TARGET]) : surprise_at(x, true);
    tn_tensor *slope =
        input == INPUT ? tn_divide(top, tn_maximum(tn_multiply(x, one_minus(x)), tn_scalar(1e-12F)))
                       : tn_subtract(top, surprise_at(x, false));
    return tn_multiply(call->grads[0], slope);
}

/* -log(sigmoid(x)), with no overflow. */
static tn_tensor *logit_surprise_at(tn_tensor *x)
{
    tn_tensor *tail = tn_log1p(tn_exp(tn_negative(tn_abs(x))));
    return tn_subtract(tail, tn_minimum(x, tn_scalar(0)));
}

static tn_tensor *extra_weight(const tn_op_call *call)
{
    return tn_subtract(call->inputs[2], tn_scalar(1));
}

static tn_tensor *whole_weight(const tn_op_call *call)
{
    return tn_add(tn_multiply(extra_weight(call), call->inputs[TARGET]), tn_scalar(1));
}

static tn_tensor *logit_surprise_lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[INPUT], *linear = tn_multiply(one_minus(call->inputs[TARGET]), x);
    tn_tensor *weight = whole_weight(call);
    return tn_add(linear, tn_multiply(weight, logit_surprise_at(x)));
}

/* Written out, since the pieces of the lowering have kinks at 0 that the whole has not. */
static tn_tensor *logit_surprise_vjp(const tn_op_call *call, int input)
{
    tn_tensor *x = call->inputs[INPUT], *target = call->inputs[TARGET];
    tn_tensor *factor = input == INPUT    ? whole_weight(call)
                        : input == TARGET ? extra_weight(call)
                                          : target;
    tn_tensor *slope =
        tn_multiply(factor, input == INPUT ? tn_sigmoid(tn_negative(x)) : logit_surprise_at(x));
    if (input <= TARGET)
        slope = input == INPUT ? tn_subtract(one_minus(target), slope) : tn_subtract(slope, x);
    return tn_multiply(call->grads[0], slope);
}

static void sample_loss(tn_sampler *sampler, int count, tn_domain domain)
{
    tn_shape shape = tn_sample_shape(sampler, 0);
    tn_sample_input(sampler, shape, domain);
    tn_sample_input(sampler, shape, TN_DOMAIN_FRACTION);
    for (int i = WEIGHT; i < count; i++)
        tn_sample_optional(sampler, tn_sample_broadcast(sampler, shape), TN_DOMAIN_POSITIVE);
    tn_sample_attribute(sampler, 0)->integer =
        tn_sample_integer(sampler, TN_REDUCTION_MEAN, TN_REDUCTION_NONE);
}

#define LOSS(name, text, inputs, DOMAIN, term, term_inputs, term_vjp) \
    TN_HELPER(term, .input_count = term_inputs, .flags = TN_OP_ELEMENTWISE, \
              .infer = tn_infer_float, .lower = term##_lower, .vjp = term_vjp); \
    static void name##_samples(tn_sampler *sampler) \
    { \
        sample_loss(sampler, inputs, TN_DOMAIN_##DOMAIN); \
    } \
    TN_BUILTIN(name, .summary = text, .input_count = inputs, .optional_inputs = inputs - 2, \
               TN_ATTRIBUTES(loss_attributes), .dtypes = TN_FLOATS, .infer = loss_infer, \
               .lower = loss_lower, .samples = name##_samples, .data = &term##_op)

LOSS(mse_loss, "the squared error, of (input, target)", 2, ANY, squared_error, 2, NULL);
LOSS(l1_loss, "the absolute error, of (input, target)", 2, ANY, absolute_error, 2, NULL);
LOSS(binary_cross_entropy, "the loss of (probabilities, target, weight)", 3, FRACTION, surprise, 2,
     surprise_vjp);
LOSS(binary_cross_entropy_with_logits, "the loss of (logits, target, weight, pos_weight)", 4, ANY,
     logit_surprise, 3, logit_surprise_vjp);

tn_tensor *tn_mse_loss(tn_tensor *x, tn_tensor *target, tn_reduction reduction)
{
    return tn_apply(&mse_loss_op, TN_INPUTS(x, target), TN_VALUES({.integer = reduction}));
}

tn_tensor *tn_l1_loss(tn_tensor *x, tn_tensor *target, tn_reduction reduction)
{
    return tn_apply(&l1_loss_op, TN_INPUTS(x, target), TN_VALUES({.integer = reduction}));
}

tn_tensor *tn_binary_cross_entropy(tn_tensor *x, tn_tensor *target, tn_tensor *weight,
                                   tn_reduction reduction)
{
    return tn_apply(&binary_cross_entropy_op, TN_INPUTS(x, target, weight),
                    TN_VALUES({.integer = reduction}));
}

tn_tensor *tn_binary_cross_entropy_with_logits(tn_tensor *x, tn_tensor *target, tn_tensor *weight,
                                               tn_tensor *pos_weight, tn_reduction reduction)
{
    return tn_apply(&binary_cross_entropy_with_logits_op, TN_INPUTS(x, target, weight, pos_weight),
                    TN_VALUES({.integer = reduction}));
}
