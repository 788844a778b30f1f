/* Dropout. */
#include "ops/network.h"
#include "ops/random.h"

enum { P, TRAINING };

static tn_status dropout_infer(const tn_op_call *call, tn_inference *inference)
{
    double p = call->attributes[P].number;
    if (!(p >= 0 && p <= 1))
        return tn_fail(TN_ERROR_ARGUMENT, "p is %g; it must be from 0 to 1", p);
    if (call->attributes[TRAINING].integer && !call->inputs[1])
        return tn_fail(TN_ERROR_ARGUMENT, "in training it needs a generator");
    tn_status status = call->attributes[TRAINING].integer
                           ? tn_infer_draw(call, TN_RANK0, TN_FLOAT32, inference)
                           : TN_OK;
    return status ? status : tn_infer_same(call, inference);
}

/* Of (x, kept, scale). A product, so that a dropped NaN still shows, as in PyTorch. */
static tn_tensor *thinned_lower(const tn_op_call *call)
{
    return tn_multiply(call->inputs[0], tn_multiply(call->inputs[1], call->inputs[2]));
}

TN_HELPER(thinned, .input_count = 3, .flags = TN_OP_ELEMENTWISE, .infer = tn_infer_promoted,
          .lower = thinned_lower);

static tn_tensor *dropout_lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0];
    double p = call->attributes[P].number;
    if (!call->attributes[TRAINING].integer || p == 0)
        return x;
    tn_tensor *kept = tn_greater_equal(
        tn_uniform(call->inputs[1], x->layout.shape, 0, 1, TN_FLOAT32), tn_scalar(p));
    return tn_apply(&thinned_op, TN_INPUTS(x, kept, tn_scalar(p < 1 ? 1 / (1 - p) : 0)), NULL);
}

static void dropout_samples(tn_sampler *sampler)
{
    tn_sample_input(sampler, tn_sample_shape(sampler, 0), TN_DOMAIN_ANY);
    tn_sample_generator(sampler);
    tn_sample_attribute(sampler, P)->number = (double)tn_sample_integer(sampler, 1, 10) / 10;
}

static const tn_attribute_def dropout_attributes[] = {
    {.name = "p", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = 0.5},
    {.name = "training", .type = TN_ATTRIBUTE_BOOL, .fallback.integer = true}};

TN_BUILTIN(dropout,
           .summary = "zeroes elements at random and scales the rest up, of (x, generator)",
           .input_count = 2, .optional_inputs = 1, TN_ATTRIBUTES(dropout_attributes),
           .flags = TN_OP_INLINE | TN_OP_KEEPS_HALVES, .dtypes = TN_FLOATS, .writes = 1U << 1,
           .infer = dropout_infer, .lower = dropout_lower, .samples = dropout_samples);

tn_tensor *tn_dropout(tn_tensor *x, tn_tensor *generator, double p, bool training)
{
    return tn_apply(&dropout_op, TN_INPUTS(x, generator),
                    TN_VALUES({.number = p}, {.integer = training}));
}
