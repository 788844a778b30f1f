/* Stochastic gradient descent, plain or with momentum. */
#include "nn/optimizer.h"

#include <math.h>

enum { RATE = TN_FIRST_OWN_INPUT, VELOCITY };
enum { MOMENTUM = TN_FIRST_OWN_ATTRIBUTE, NESTEROV };

static tn_tensor *sgd_lower(const tn_op_call *call)
{
    tn_tensor *direction = tn_update_gradient(call);
    if (call->op->def.writes >> VELOCITY) {
        tn_tensor *momentum = tn_scalar_attribute(call, MOMENTUM);
        tn_tensor *velocity = tn_add(tn_multiply(call->inputs[VELOCITY], momentum), direction);
        direction = call->attributes[NESTEROV].integer
                        ? tn_add(direction, tn_multiply(velocity, momentum))
                        : velocity;
        call->results[1] = velocity;
    }
    call->results[0] =
        tn_subtract(call->inputs[TN_PARAMETER], tn_multiply(direction, call->inputs[RATE]));
    return tn_update_result(call, 0);
}

static void sgd_samples(tn_sampler *sampler)
{
    tn_sample_update(sampler);
    tn_sample_input(sampler, TN_RANK0, TN_DOMAIN_UNIT);
    tn_sample_factor(sampler);
}

static void momentum_samples(tn_sampler *sampler)
{
    tn_shape shape = tn_sample_update(sampler);
    tn_sample_input(sampler, TN_RANK0, TN_DOMAIN_UNIT);
    tn_sample_input(sampler, shape, TN_DOMAIN_ANY);
    tn_sample_factor(sampler);
    tn_sample_attribute(sampler, MOMENTUM)->number = 0.9;
    tn_sample_attribute(sampler, NESTEROV)->integer = tn_sample_integer(sampler, 0, 1);
}

static const tn_attribute_def sgd_attributes[] = {TN_DECAY_ATTRIBUTES,
                                                  TN_NUMBER_ATTRIBUTE("momentum", 0),
                                                  {.name = "nesterov", .type = TN_ATTRIBUTE_BOOL}};

TN_BUILTIN(sgd_update,
           .summary = "one step of SGD, in place, on (parameter, gradient, rate, factor)",
           TN_UPDATE_FIELDS, .input_count = RATE + 2, .attributes = sgd_attributes,
           .attribute_count = MOMENTUM, .writes = 1U << TN_PARAMETER, .lower = sgd_lower,
           .samples = sgd_samples);

TN_BUILTIN(sgd_momentum_update,
           .summary = "one step of SGD, in place, on (parameter, gradient, rate, velocity, factor)",
           TN_UPDATE_FIELDS, .input_count = VELOCITY + 2, TN_ATTRIBUTES(sgd_attributes),
           .writes = 1U << TN_PARAMETER | 1U << VELOCITY, .lower = sgd_lower,
           .samples = momentum_samples);

static tn_status sgd_step(const tn_update *u)
{
    tn_tensor *velocity = u->state[0];
    return tn_run_rule_op(
        velocity ? &sgd_momentum_update_op : &sgd_update_op,
        TN_INPUTS(u->parameter, u->grad, u->rate, velocity ? velocity : u->factor, u->factor),
        TN_VALUES(TN_DECAY_VALUES(u->weight_decay), {.number = u->rule->options[0].value},
                  {.integer = u->rule->options[1].value != 0}),
        NULL);
}

tn_status tn_sgd_new(tn_tensor *const *parameters, int count, const tn_sgd_options *given,
                     tn_optimizer **optimizer)
{
    tn_sgd_options options = given ? *given : (tn_sgd_options)TN_SGD_DEFAULTS;
    if (optimizer)
        *optimizer = NULL;
    if (options.nesterov && options.momentum == 0)
        return tn_fail(TN_ERROR_ARGUMENT, "sgd: Nesterov's form needs a momentum above 0");
    tn_rule rule = {
        .name = "sgd",
        .update = sgd_step,
        .refusal = TN_CHECK_RESERVED(tn_sgd_options, given),
        .rate = options.rate,
        .weight_decay = options.weight_decay,
        .options = {{"momentum", options.momentum, INFINITY}, {"nesterov", options.nesterov, 2}},
        .states = {{.name = options.momentum != 0 ? "momentum_buffer" : NULL}}};
    return tn_optimizer_new(&rule, parameters, count, optimizer);
}
