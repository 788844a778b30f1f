/* AdaGrad, RMSprop and AdaDelta, which divide each gradient by the size of the earlier ones. */
#include "nn/optimizer.h"

#include <math.h>

enum { RATE = TN_FIRST_OWN_INPUT, SQUARES, MORE_STATE };
enum { EPSILON = TN_FIRST_OWN_ATTRIBUTE, KEPT, WEIGHT, MOMENTUM };
enum { OPTION_EPSILON, OPTION_SMOOTHING, OPTION_MOMENTUM, OPTION_CENTERED };

static const tn_attribute_def attributes[] = {
    TN_DECAY_ATTRIBUTES, TN_NUMBER_ATTRIBUTE("eps", 1e-8), TN_NUMBER_ATTRIBUTE("alpha", 0.9),
    TN_NUMBER_ATTRIBUTE("one_minus_alpha", 0.1), TN_NUMBER_ATTRIBUTE("momentum", 0.9)};

/* The record of an update whose inputs from SQUARES on are `states` tensors that it writes. */
#define ADAPTIVE_FIELDS(states, attributes_used) \
    TN_UPDATE_FIELDS, .input_count = SQUARES + (states) + 1, .attributes = attributes, \
                      .attribute_count = (attributes_used), \
                      .writes = 1U << TN_PARAMETER | ((1U << (states)) - 1) << SQUARES

static tn_tensor *descend(const tn_op_call *call, tn_tensor *direction)
{
    call->results[0] =
        tn_subtract(call->inputs[TN_PARAMETER], tn_multiply(direction, call->inputs[RATE]));
    return tn_update_result(call, 0);
}

static tn_tensor *smoothed_square(const tn_op_call *call, int input, tn_tensor *x)
{
    return tn_running_square(call->inputs[input], tn_scalar_attribute(call, KEPT), x,
                             tn_scalar_attribute(call, WEIGHT));
}

static void sample_states(tn_sampler *sampler, int more, tn_domain domain)
{
    tn_shape shape = tn_sample_update(sampler);
    tn_sample_input(sampler, TN_RANK0, TN_DOMAIN_UNIT);
    tn_sample_input(sampler, shape, TN_DOMAIN_POSITIVE);
    for (int i = 0; i < more; i++)
        tn_sample_input(sampler, shape, domain);
    tn_sample_factor(sampler);
}

static void one_state_samples(tn_sampler *sampler)
{
    sample_states(sampler, 0, TN_DOMAIN_UNIT);
}

static void two_states_samples(tn_sampler *sampler)
{
    sample_states(sampler, 1, TN_DOMAIN_FRACTION);
}

static void three_states_samples(tn_sampler *sampler)
{
    sample_states(sampler, 2, TN_DOMAIN_UNIT);
}

/* Runs an update at `rate`, on as many of the rule's first states as its op takes. */
static tn_status run(const tn_op *op, const tn_update *u, tn_tensor *rate)
{
    tn_tensor *inputs[TN_MAX_INPUTS] = {u->parameter, u->grad,     rate,
                                        u->state[0],  u->state[1], u->state[2]};
    inputs[op->def.input_count - 1] = u->factor;
    const tn_rule_option *options = u->rule->options;
    return tn_run_rule_op(op, inputs,
                          TN_VALUES(TN_DECAY_VALUES(u->weight_decay),
                                    {.number = options[OPTION_EPSILON].value},
                                    {.number = options[OPTION_SMOOTHING].value},
                                    {.number = 1 - options[OPTION_SMOOTHING].value},
                                    {.number = options[OPTION_MOMENTUM].value}),
                          NULL);
}

/* ---- AdaGrad ---- */

static tn_status adagrad_advance_infer(const tn_op_call *call, tn_inference *inference)
{
    return tn_infer_advance(call, 1, inference);
}

static tn_tensor *adagrad_advance_lower(const tn_op_call *call)
{
    tn_tensor *step = call->inputs[0], *one = tn_scalar(1);
    call->results[0] =
        tn_divide(call->inputs[1], tn_add(tn_multiply(step, tn_scalar_attribute(call, 1)), one));
    call->results[1] = tn_add(step, one);
    return tn_update_result(call, 1);
}

static void adagrad_advance_samples(tn_sampler *sampler)
{
    tn_sample_input(sampler, TN_RANK0, TN_DOMAIN_POSITIVE);
    tn_sample_input(sampler, TN_RANK0, TN_DOMAIN_UNIT);
    tn_sample_factor(sampler);
    tn_sample_attribute(sampler, 1)->number = 0.1;
}

static const tn_attribute_def advance_attributes[] = {{.name = "dtype", .type = TN_ATTRIBUTE_DTYPE},
                                                      TN_NUMBER_ATTRIBUTE("lr_decay", 0)};

TN_BUILTIN(adagrad_advance,
           .summary = "counts a step of AdaGrad in place, and gives its rate, from (step, rate, "
                      "factor)",
           TN_ADVANCE_FIELDS, .input_count = 3, TN_ATTRIBUTES(advance_attributes), .writes = 1U,
           .infer = adagrad_advance_infer, .lower = adagrad_advance_lower,
           .samples = adagrad_advance_samples);

static tn_tensor *adagrad_lower(const tn_op_call *call)
{
    tn_tensor *grad = tn_update_gradient(call);
    tn_tensor *sum = call->results[1] = tn_add(call->inputs[SQUARES], tn_square(grad));
    return descend(call, tn_divide(grad, tn_add(tn_sqrt(sum), tn_scalar_attribute(call, EPSILON))));
}

TN_BUILTIN(adagrad_update,
           .summary = "one step of AdaGrad, in place, on (parameter, gradient, rate, sum of "
                      "squares, factor)",
           ADAPTIVE_FIELDS(1, KEPT), .lower = adagrad_lower, .samples = one_state_samples);

static tn_status adagrad_advance(tn_update *u)
{
    return tn_run_rule_op(
        &adagrad_advance_op, TN_INPUTS(u->state[1], u->rate, u->factor),
        TN_VALUES({.integer = u->state[0]->dtype}, {.number = u->rule->options[1].value}),
        u->coefficients);
}

static tn_status adagrad_step(const tn_update *u)
{
    return run(&adagrad_update_op, u, u->coefficients[0]);
}

tn_status tn_adagrad_new(tn_tensor *const *parameters, int count, const tn_adagrad_options *given,
                         tn_optimizer **optimizer)
{
    tn_adagrad_options options = given ? *given : (tn_adagrad_options)TN_ADAGRAD_DEFAULTS;
    tn_rule rule = {.name = "adagrad",
                    .advance = adagrad_advance,
                    .update = adagrad_step,
                    .refusal = TN_CHECK_RESERVED(tn_adagrad_options, given),
                    .rate = options.rate,
                    .weight_decay = options.weight_decay,
                    .options = {{"epsilon", options.epsilon, INFINITY},
                                {"rate_decay", options.rate_decay, INFINITY},
                                {"initial_sum", options.initial_sum, INFINITY}},
                    .states = {{.name = "sum", .first_value = options.initial_sum},
                               {.name = "step", .is_number = true}}};
    return tn_optimizer_new(&rule, parameters, count, optimizer);
}

/* ---- RMSprop ---- */

typedef struct rmsprop_form {
    bool centered, has_momentum;
} rmsprop_form;

static tn_tensor *rmsprop_lower(const tn_op_call *call)
{
    const rmsprop_form *form = call->op->def.data;
    tn_tensor *grad = tn_update_gradient(call);
    tn_tensor *variance = call->results[1] = smoothed_square(call, SQUARES, grad);
    if (form->centered) {
        call->results[2] =
            tn_move_toward(call->inputs[MORE_STATE], grad, tn_scalar_attribute(call, WEIGHT));
        variance = tn_subtract(variance, tn_square(call->results[2]));
    }
    tn_tensor *direction =
        tn_divide(grad, tn_add(tn_sqrt(variance), tn_scalar_attribute(call, EPSILON)));
    if (form->has_momentum) {
        tn_tensor *kept = tn_multiply(call->inputs[MORE_STATE + form->centered],
                                      tn_scalar_attribute(call, MOMENTUM));
        direction = call->results[2 + form->centered] = tn_add(kept, direction);
    }
    return descend(call, direction);
}

#define RMSPROP(name, states, centered, momentum, own_samples) \
    TN_BUILTIN(name, \
               .summary = "one step of RMSprop, in place, on (parameter, gradient, rate, " states \
                          ", factor)", \
               ADAPTIVE_FIELDS(1 + (centered) + (momentum), MOMENTUM + (momentum)), \
               .lower = rmsprop_lower, .samples = (own_samples), \
               .data = &(const rmsprop_form){centered, momentum})

RMSPROP(rmsprop_update, "mean square", false, false, one_state_samples);
RMSPROP(rmsprop_momentum_update, "mean square, velocity", false, true, two_states_samples);
RMSPROP(rmsprop_centered_update, "mean square, mean", true, false, two_states_samples);
RMSPROP(rmsprop_centered_momentum_update, "mean square, mean, velocity", true, true,
        three_states_samples);

static tn_status rmsprop_step(const tn_update *u)
{
    static const tn_op *const forms[2][2] = {
        {&rmsprop_update_op, &rmsprop_momentum_update_op},
        {&rmsprop_centered_update_op, &rmsprop_centered_momentum_update_op}};
    const tn_rule_option *options = u->rule->options;
    return run(forms[options[OPTION_CENTERED].value != 0][options[OPTION_MOMENTUM].value != 0], u,
               u->rate);
}

tn_status tn_rmsprop_new(tn_tensor *const *parameters, int count, const tn_rmsprop_options *given,
                         tn_optimizer **optimizer)
{
    tn_rmsprop_options options = given ? *given : (tn_rmsprop_options)TN_RMSPROP_DEFAULTS;
    tn_rule rule = {.name = "rmsprop",
                    .update = rmsprop_step,
                    .refusal = TN_CHECK_RESERVED(tn_rmsprop_options, given),
                    .rate = options.rate,
                    .weight_decay = options.weight_decay,
                    .options = {{"epsilon", options.epsilon, INFINITY},
                                {"alpha", options.alpha, 1},
                                {"momentum", options.momentum, INFINITY},
                                {"centered", options.centered, 2}},
                    .states = {{.name = "square_avg"}, {.name = "grad_avg"}}};
    rule.states[1 + options.centered].name = options.momentum != 0 ? "momentum_buffer" : NULL;
    return tn_optimizer_new(&rule, parameters, count, optimizer);
}

/* ---- AdaDelta ---- */

static tn_tensor *adadelta_lower(const tn_op_call *call)
{
    tn_tensor *grad = tn_update_gradient(call), *epsilon = tn_scalar_attribute(call, EPSILON);
    tn_tensor *squares = call->results[1] = smoothed_square(call, SQUARES, grad);
    tn_tensor *past_moves = tn_sqrt(tn_add(call->inputs[MORE_STATE], epsilon));
    tn_tensor *move = tn_multiply(tn_divide(past_moves, tn_sqrt(tn_add(squares, epsilon))), grad);
    call->results[2] = smoothed_square(call, MORE_STATE, move);
    return descend(call, move);
}

TN_BUILTIN(adadelta_update,
           .summary = "one step of AdaDelta, in place, on (parameter, gradient, rate, mean squares "
                      "of gradients and of moves, factor)",
           ADAPTIVE_FIELDS(2, MOMENTUM), .lower = adadelta_lower, .samples = two_states_samples);

static tn_status adadelta_step(const tn_update *u)
{
    return run(&adadelta_update_op, u, u->rate);
}

tn_status tn_adadelta_new(tn_tensor *const *parameters, int count, const tn_adadelta_options *given,
                          tn_optimizer **optimizer)
{
    tn_adadelta_options options = given ? *given : (tn_adadelta_options)TN_ADADELTA_DEFAULTS;
    tn_rule rule = {.name = "adadelta",
                    .update = adadelta_step,
                    .refusal = TN_CHECK_RESERVED(tn_adadelta_options, given),
                    .rate = options.rate,
                    .weight_decay = options.weight_decay,
                    .options = {{"epsilon", options.epsilon, INFINITY}, {"rho", options.rho, 1}},
                    .states = {{.name = "square_avg"}, {.name = "acc_delta"}}};
    return tn_optimizer_new(&rule, parameters, count, optimizer);
}
