/* vision.focal_loss: an op that is only a lowering, and so has every backend and gradient. */
#include <tenon/author.h>

enum { LOGITS, TARGETS };
enum { ALPHA, GAMMA, REDUCTION };
enum { NONE, MEAN, SUM };

static const char *const reductions[] = {"none", "mean", "sum", NULL};

static const tn_attribute_def attributes[] = {
    {.name = "alpha", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = 0.25},
    {.name = "gamma", .type = TN_ATTRIBUTE_NUMBER, .fallback.number = 2},
    {.name = "reduction", .type = TN_ATTRIBUTE_CHOICE, .choices = reductions},
};

static tn_status infer(const tn_op_call *call, tn_inference *inference)
{
    double alpha = call->attributes[ALPHA].number, gamma = call->attributes[GAMMA].number;
    if (!(alpha <= 1))
        return tn_fail(TN_ERROR_ARGUMENT, "alpha is %g; give 0 to 1, or -1 for no weights", alpha);
    if (!(gamma >= 0))
        return tn_fail(TN_ERROR_ARGUMENT, "gamma is %g, and must not be negative", gamma);
    bool reduces = call->attributes[REDUCTION].integer != NONE;
    return tn_infer_signature(call, reduces ? "...,...->" : "...,...->...", inference);
}

/* `positive` where the target is 1, and `negative` where it is 0. */
static tn_tensor *blend(tn_tensor *targets, tn_tensor *positive, tn_tensor *negative)
{
    return tn_add(tn_multiply(targets, positive),
                  tn_multiply(tn_subtract(tn_scalar(1), targets), negative));
}

static tn_tensor *lower(const tn_op_call *call)
{
    tn_tensor *x = call->inputs[LOGITS], *targets = call->inputs[TARGETS],
              *minus_x = tn_negative(x);
    tn_tensor *entropy = tn_negative(blend(targets, tn_log_sigmoid(x), tn_log_sigmoid(minus_x)));
    tn_tensor *miss = blend(targets, tn_sigmoid(minus_x), tn_sigmoid(x));
    tn_tensor *loss = tn_multiply(entropy, tn_pow(miss, tn_scalar(call->attributes[GAMMA].number)));
    double alpha = call->attributes[ALPHA].number;
    if (alpha >= 0)
        loss = tn_multiply(loss, blend(targets, tn_scalar(alpha), tn_scalar(1 - alpha)));
    int64_t reduction = call->attributes[REDUCTION].integer;
    return reduction == NONE ? loss
                             : (reduction == SUM ? tn_sum : tn_mean)(loss, TN_ALL_AXES, false);
}

static void samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_shape(sampler, 0);
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    tn_sample_input(sampler, shape, TN_DOMAIN_FRACTION);
    tn_sample_attribute(sampler, ALPHA)->number = (double)tn_sample_integer(sampler, -1, 4) / 4;
    tn_sample_attribute(sampler, GAMMA)->number = (double)tn_sample_integer(sampler, 0, 5) / 2;
    tn_sample_attribute(sampler, REDUCTION)->integer = tn_sample_integer(sampler, NONE, SUM);
}

const tn_plugin *tn_plugin_entry(void)
{
    static const tn_op_def op = {
        .name = "vision.focal_loss",
        .summary = "binary cross-entropy of (logits, targets), with easy examples weighted down",
        .input_count = 2,
        .attributes = attributes,
        .attribute_count = TN_LENGTH(attributes),
        .flags = TN_OP_INLINE,
        .dtypes = TN_FLOATS,
        .infer = infer,
        .lower = lower,
        .samples = samples,
    };
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .ops = &op, .op_count = 1};
    return &plugin;
}
