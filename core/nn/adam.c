/* Adam, AdamW and NAdam: one op on a few numbers for the coefficients of several parameters, then
 * one pass over each. */
#include "nn/optimizer.h"

#include <math.h>

/* ---- adamw_advance and nadam_advance ---- */

enum { STEP, RATE, MOMENTUM_PRODUCT };
enum { DTYPE, BETA1, BETA2, DECOUPLED_DECAY, MOMENTUM_DECAY };

static tn_tensor *one_minus(tn_tensor *x)
{
    return tn_subtract(tn_scalar(1), x);
}

/* Sets results 1 and 2, which both ops have, and gives the step's number. */
static tn_tensor *advance(const tn_op_call *call)
{
    tn_tensor *step = tn_add(call->inputs[STEP], tn_scalar(1));
    tn_tensor *filled = one_minus(tn_pow(tn_scalar_attribute(call, BETA2), step));
    call->results[1] = tn_divide(tn_scalar(1), tn_sqrt(filled));
    call->results[2] =
        one_minus(tn_multiply(call->inputs[RATE], tn_scalar_attribute(call, DECOUPLED_DECAY)));
    return step;
}

static tn_status adamw_advance_infer(const tn_op_call *call, tn_inference *inference)
{
    return tn_infer_advance(call, 3, inference);
}

static tn_tensor *adamw_advance_lower(const tn_op_call *call)
{
    tn_tensor *step = call->results[3] = advance(call);
    call->results[0] =
        tn_divide(call->inputs[RATE], one_minus(tn_pow(tn_scalar_attribute(call, BETA1), step)));
    return tn_update_result(call, 3);
}

static tn_status nadam_advance_infer(const tn_op_call *call, tn_inference *inference)
{
    return tn_infer_advance(call, 4, inference);
}

static tn_tensor *momentum_at(const tn_op_call *call, tn_tensor *step)
{
    tn_tensor *left =
        tn_pow(tn_scalar(0.96), tn_multiply(step, tn_scalar_attribute(call, MOMENTUM_DECAY)));
    return tn_multiply(one_minus(tn_multiply(left, tn_scalar(0.5))),
                       tn_scalar_attribute(call, BETA1));
}

static tn_tensor *nadam_advance_lower(const tn_op_call *call)
{
    tn_tensor *step = call->results[4] = advance(call), *rate = call->inputs[RATE];
    tn_tensor *now = momentum_at(call, step), *next = momentum_at(call, tn_add(step, tn_scalar(1)));
    tn_tensor *product = call->results[5] = tn_multiply(call->inputs[MOMENTUM_PRODUCT], now);
    call->results[0] = tn_divide(tn_multiply(rate, next), one_minus(tn_multiply(product, next)));
    call->results[3] = tn_divide(tn_multiply(rate, one_minus(now)), one_minus(product));
    return tn_update_result(call, 4);
}

static void sample_advance(tn_sampler *sampler, bool nesterov)
{
    tn_sample_input(sampler, TN_RANK0, TN_DOMAIN_POSITIVE);
    tn_sample_input(sampler, TN_RANK0, TN_DOMAIN_UNIT);
    if (nesterov)
        tn_sample_input(sampler, TN_RANK0, TN_DOMAIN_FRACTION);
    tn_sample_factor(sampler);
}

static void adamw_advance_samples(tn_sampler *sampler)
{
    sample_advance(sampler, false);
}

static void nadam_advance_samples(tn_sampler *sampler)
{
    sample_advance(sampler, true);
}

static const tn_attribute_def advance_attributes[] = {{.name = "dtype", .type = TN_ATTRIBUTE_DTYPE},
                                                      TN_NUMBER_ATTRIBUTE("beta1", 0.9),
                                                      TN_NUMBER_ATTRIBUTE("beta2", 0.999),
                                                      TN_NUMBER_ATTRIBUTE("weight_decay", 0.01),
                                                      TN_NUMBER_ATTRIBUTE("momentum_decay", 4e-3)};

TN_BUILTIN(adamw_advance,
           .summary = "counts a step of Adam in place, and gives its step size, correction and "
                      "decay, from (step, rate, factor)",
           TN_ADVANCE_FIELDS, .input_count = RATE + 2, .attributes = advance_attributes,
           .attribute_count = MOMENTUM_DECAY, .writes = 1U << STEP, .infer = adamw_advance_infer,
           .lower = adamw_advance_lower, .samples = adamw_advance_samples);

TN_BUILTIN(nadam_advance,
           .summary = "counts a step of NAdam in place, and gives its four coefficients, from "
                      "(step, rate, momentum product, factor)",
           TN_ADVANCE_FIELDS, .input_count = MOMENTUM_PRODUCT + 2,
           TN_ATTRIBUTES(advance_attributes), .writes = 1U << STEP | 1U << MOMENTUM_PRODUCT,
           .infer = nadam_advance_infer, .lower = nadam_advance_lower,
           .samples = nadam_advance_samples);

/* ---- adamw_update and nadam_update ---- */

enum { MEAN = TN_FIRST_OWN_INPUT, SQUARES, STEP_SIZE, CORRECTION, DECAY, GRAD_STEP_SIZE };
enum { MEAN_WEIGHT = TN_FIRST_OWN_ATTRIBUTE, SQUARES_KEPT, SQUARES_WEIGHT, EPSILON };

static tn_tensor *update_lower(const tn_op_call *call)
{
    tn_tensor *const *in = call->inputs, *grad = tn_update_gradient(call);
    tn_tensor *mean = call->results[1] =
        tn_move_toward(in[MEAN], grad, tn_scalar_attribute(call, MEAN_WEIGHT));
    tn_tensor *squares = call->results[2] =
        tn_running_square(in[SQUARES], tn_scalar_attribute(call, SQUARES_KEPT), grad,
                          tn_scalar_attribute(call, SQUARES_WEIGHT));
    tn_tensor *spread =
        tn_add(tn_multiply(tn_sqrt(squares), in[CORRECTION]), tn_scalar_attribute(call, EPSILON));
    tn_tensor *move = tn_multiply(mean, in[STEP_SIZE]);
    if (call->input_count > GRAD_STEP_SIZE + 1)
        move = tn_add(move, tn_multiply(grad, in[GRAD_STEP_SIZE]));
    move = tn_divide(move, spread);
    call->results[0] = tn_subtract(tn_multiply(in[TN_PARAMETER], in[DECAY]), move);
    return tn_update_result(call, 0);
}

static void sample_update(tn_sampler *sampler, int last)
{
    tn_shape shape = tn_sample_update(sampler);
    for (int i = MEAN; i <= last; i++)
        tn_sample_input(sampler, i <= SQUARES ? shape : TN_RANK0,
                        i == MEAN ? TN_DOMAIN_ANY : TN_DOMAIN_POSITIVE);
    tn_sample_factor(sampler);
}

static void adamw_samples(tn_sampler *sampler)
{
    sample_update(sampler, DECAY);
}

static void nadam_samples(tn_sampler *sampler)
{
    sample_update(sampler, GRAD_STEP_SIZE);
}

static const tn_attribute_def update_attributes[] = {
    TN_DECAY_ATTRIBUTES, TN_NUMBER_ATTRIBUTE("one_minus_beta1", 0.1),
    TN_NUMBER_ATTRIBUTE("beta2", 0.999), TN_NUMBER_ATTRIBUTE("one_minus_beta2", 0.001),
    TN_NUMBER_ATTRIBUTE("eps", 1e-8)};

#define ADAM_FIELDS \
    TN_UPDATE_FIELDS, TN_ATTRIBUTES(update_attributes), \
        .writes = 1U << TN_PARAMETER | 1U << MEAN | 1U << SQUARES, .lower = update_lower

TN_BUILTIN(adamw_update,
           .summary = "one step of Adam or AdamW, in place, on (parameter, gradient, two moments, "
                      "what adamw_advance gives, factor)",
           ADAM_FIELDS, .input_count = DECAY + 2, .samples = adamw_samples);

TN_BUILTIN(nadam_update,
           .summary = "one step of NAdam, in place, on (parameter, gradient, two moments, what "
                      "nadam_advance gives, factor)",
           ADAM_FIELDS, .input_count = GRAD_STEP_SIZE + 2, .samples = nadam_samples);

/* ---- The optimisers ---- */

enum { OPTION_BETA1, OPTION_BETA2, OPTION_EPSILON, OPTION_DECOUPLED, OPTION_MOMENTUM_DECAY };
enum { STATE_MEAN, STATE_SQUARES, STATE_STEP, STATE_PRODUCT };

static double decoupled_decay(const tn_update *u)
{
    return u->rule->options[OPTION_DECOUPLED].value != 0 ? u->weight_decay : 0;
}

static tn_status adam_advance(tn_update *u)
{
    const tn_rule_option *options = u->rule->options;
    tn_tensor *product = u->state[STATE_PRODUCT];
    return tn_run_rule_op(
        product ? &nadam_advance_op : &adamw_advance_op,
        TN_INPUTS(u->state[STATE_STEP], u->rate, product ? product : u->factor, u->factor),
        TN_VALUES({.integer = u->state[STATE_MEAN]->dtype}, {.number = options[OPTION_BETA1].value},
                  {.number = options[OPTION_BETA2].value}, {.number = decoupled_decay(u)},
                  {.number = options[OPTION_MOMENTUM_DECAY].value}),
        u->coefficients);
}

static tn_status adam_step(const tn_update *u)
{
    const tn_rule *rule = u->rule;
    double beta1 = rule->options[OPTION_BETA1].value, beta2 = rule->options[OPTION_BETA2].value;
    tn_tensor *product = u->state[STATE_PRODUCT], *const *given = u->coefficients;
    return tn_run_rule_op(product ? &nadam_update_op : &adamw_update_op,
                          TN_INPUTS(u->parameter, u->grad, u->state[STATE_MEAN],
                                    u->state[STATE_SQUARES], given[0], given[1], given[2],
                                    product ? given[3] : u->factor, u->factor),
                          TN_VALUES(TN_DECAY_VALUES(u->weight_decay - decoupled_decay(u)),
                                    {.number = 1 - beta1}, {.number = beta2}, {.number = 1 - beta2},
                                    {.number = rule->options[OPTION_EPSILON].value}),
                          NULL);
}

static tn_rule adam_rule(const char *name, tn_adam_options options, bool decoupled)
{
    return (tn_rule){.name = name,
                     .advance = adam_advance,
                     .update = adam_step,
                     .refusal = TN_CHECK_RESERVED(tn_adam_options, &options),
                     .rate = options.rate,
                     .weight_decay = options.weight_decay,
                     .options = {{"beta1", options.beta1, 1},
                                 {"beta2", options.beta2, 1},
                                 {"epsilon", options.epsilon, INFINITY},
                                 {"decoupled_weight_decay", decoupled, 2}},
                     .states = {{.name = "exp_avg"},
                                {.name = "exp_avg_sq"},
                                {.name = "step", .is_number = true}}};
}

tn_status tn_adam_new(tn_tensor *const *parameters, int count, const tn_adam_options *options,
                      tn_optimizer **optimizer)
{
    tn_rule rule = adam_rule("adam", options ? *options : (tn_adam_options)TN_ADAM_DEFAULTS, false);
    return tn_optimizer_new(&rule, parameters, count, optimizer);
}

tn_status tn_adamw_new(tn_tensor *const *parameters, int count, const tn_adam_options *options,
                       tn_optimizer **optimizer)
{
    tn_rule rule =
        adam_rule("adamw", options ? *options : (tn_adam_options)TN_ADAMW_DEFAULTS, true);
    return tn_optimizer_new(&rule, parameters, count, optimizer);
}

tn_status tn_nadam_new(tn_tensor *const *parameters, int count, const tn_nadam_options *given,
                       tn_optimizer **optimizer)
{
    tn_nadam_options options = given ? *given : (tn_nadam_options)TN_NADAM_DEFAULTS;
    tn_adam_options shared = {options.rate,    options.beta1,        options.beta2,
                              options.epsilon, options.weight_decay, {0}};
    tn_rule rule = adam_rule("nadam", shared, options.decoupled_weight_decay);
    rule.refusal = TN_CHECK_RESERVED(tn_nadam_options, given);
    rule.options[OPTION_MOMENTUM_DECAY] =
        (tn_rule_option){"momentum_decay", options.momentum_decay, INFINITY};
    rule.states[STATE_PRODUCT] = (tn_rule_state){"mu_product", .is_number = true, .first_value = 1};
    return tn_optimizer_new(&rule, parameters, count, optimizer);
}
