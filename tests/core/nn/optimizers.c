/* Optimisers follow PyTorch's for 20 steps of a small fit. */
#include "fixture.h"

NN_SUITE(optimizers);

typedef enum kind { SGD, ADAGRAD, RMSPROP, ADADELTA, ADAM, ADAMW, NADAM } kind;

typedef struct rule {
    const char *name;
    kind kind;
    const void *options; /* NULL for the defaults */
} rule;

static const rule rules[] = {
    {"sgd_momentum", SGD, &(const tn_sgd_options){0.1, 0.9, .weight_decay = 0.1}},
    {"sgd", SGD, &(const tn_sgd_options){.rate = 0.1}},
    {"sgd_nesterov", SGD, &(const tn_sgd_options){0.1, 0.9, .nesterov = true}},
    {"adagrad", ADAGRAD, NULL},
    {"adagrad_decaying", ADAGRAD, &(const tn_adagrad_options){0.1, 0.05, 1e-10, 0.1, 0.2, {0}}},
    {"rmsprop", RMSPROP, NULL},
    {"rmsprop_momentum", RMSPROP,
     &(const tn_rmsprop_options){0.01, 0.99, 1e-8, 0.1, .momentum = 0.5}},
    {"rmsprop_centered", RMSPROP, &(const tn_rmsprop_options){0.01, 0.9, 1e-8, .centered = true}},
    {"rmsprop_both", RMSPROP, &(const tn_rmsprop_options){0.01, 0.99, 1e-8, 0, 0.5, true, {0}}},
    {"adadelta", ADADELTA, NULL},
    {"adadelta_decaying", ADADELTA, &(const tn_adadelta_options){2, 0.8, 1e-4, 0.1, {0}}},
    {"adam", ADAM, NULL},
    {"adam_decaying", ADAM, &(const tn_adam_options){0.05, 0.8, 0.95, 1e-8, 0.1, {0}}},
    {"adamw", ADAMW, NULL},
    {"adamw_decaying", ADAMW, &(const tn_adam_options){0.05, 0.8, 0.95, 1e-8, 0.1, {0}}},
    {"nadam", NADAM, NULL},
    {"nadam_decaying", NADAM,
     &(const tn_nadam_options){0.05, 0.9, 0.999, 1e-8, 0.1, 0.5, false, {0}}},
    {"nadam_decoupled", NADAM,
     &(const tn_nadam_options){0.05, 0.9, 0.999, 1e-8, 0.1, 4e-3, true, {0}}},
};

/* What is set up besides the rule. */
typedef struct extra {
    const char *name;
    tn_schedule schedule;
    tn_clipping clipping;
    bool grouped, scaling;
    double limit;
    int64_t parts;
} extra;

static const extra nothing_more = {.name = "plain"};

static tn_status create(const rule *chosen, tn_tensor *const *parameters, int count,
                        tn_optimizer **optimizer)
{
    switch (chosen->kind) {
    case SGD:
        return tn_sgd_new(parameters, count, chosen->options, optimizer);
    case ADAGRAD:
        return tn_adagrad_new(parameters, count, chosen->options, optimizer);
    case RMSPROP:
        return tn_rmsprop_new(parameters, count, chosen->options, optimizer);
    case ADADELTA:
        return tn_adadelta_new(parameters, count, chosen->options, optimizer);
    case ADAM:
        return tn_adam_new(parameters, count, chosen->options, optimizer);
    case ADAMW:
        return tn_adamw_new(parameters, count, chosen->options, optimizer);
    default:
        return tn_nadam_new(parameters, count, chosen->options, optimizer);
    }
}

static tn_optimizer *set_up(const rule *chosen, const extra *with, tn_tensor *const *parameters)
{
    tn_optimizer *optimizer;
    ASSERT_OK(create(chosen, parameters, with->grouped ? 1 : 2, &optimizer));
    if (with->grouped)
        ASSERT_OK(tn_optimizer_add_group(optimizer, parameters + 1, 1, 0.01, 0.5));
    if (with->scaling)
        ASSERT_OK(tn_optimizer_set_loss_scaling(optimizer,
                                                &(tn_loss_scaling){1024, .growth_interval = 4}));
    ASSERT_OK(tn_optimizer_set_schedule(optimizer, &with->schedule));
    ASSERT_OK(tn_optimizer_set_clipping(optimizer, with->clipping, with->limit));
    return optimizer;
}

/* How far the losses, the last parameters and the loss scale are from PyTorch's. */
static double fit(const rule *chosen, const extra *with, int seed, tn_dtype dtype)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *x[4], *y[4], *course[STEPS + 3];
    int parts = with->parts ? (int)with->parts : 1;
    ASSERT_OK(tn_split(tn_astype(expected("fit.%d.x", seed), dtype), NULL, parts, 0, x));
    ASSERT_OK(tn_split(tn_astype(expected("fit.%d.y", seed), dtype), NULL, parts, 0, y));
    tn_tensor *p[] = {tn_parameter(tn_astype(expected("fit.%d.w", seed), dtype)),
                      tn_parameter(tn_astype(expected("fit.%d.b", seed), dtype))};
    tn_optimizer *optimizer = set_up(chosen, with, p);
    for (int step = 0; step < STEPS; step++) {
        bool overflows = with->scaling && (step == 0 || step == 7 || step == 8);
        course[step] = tn_zeros(TN_SHAPE(1), dtype);
        ASSERT_OK(tn_optimizer_zero_grad(optimizer));
        for (int i = 0; i < parts; i++) {
            tn_tensor *loss =
                tn_mse_loss(tn_tanh(tn_linear(x[i], p[0], p[1])), y[i], TN_REDUCTION_MEAN);
            course[step] = tn_add(course[step], tn_divide(tn_detach(loss), tn_scalar(parts)));
            loss = overflows ? tn_multiply(loss, tn_scalar(INFINITY)) : loss;
            ASSERT_OK(tn_optimizer_backward(optimizer, loss, parts));
        }
        ASSERT_OK(tn_optimizer_step(optimizer));
    }
    EXPECT_VALUES(tn_optimizer_get(optimizer, TN_OPTIMIZER_STEPS), STEPS);
    EXPECT_VALUES(tn_optimizer_get(optimizer, TN_OPTIMIZER_SKIPPED_STEPS), with->scaling ? 3 : 0);
    course[STEPS] = tn_flatten(p[0], 0, 1);
    course[STEPS + 1] = p[1];
    course[STEPS + 2] = tn_uprank(tn_optimizer_get(optimizer, TN_OPTIMIZER_LOSS_SCALE), 1);
    tn_optimizer_free(optimizer);
    double distance = gap(tn_concat(course, STEPS + 3, 0),
                          expected("fit.%d.%s.%s", seed, chosen->name, with->name));
    tn_scope_close(scope);
    return distance;
}

static void expect_pytorchs(const rule *chosen, const extra *with, int seeds)
{
    for (int seed = 1; seed <= seeds; seed++) {
        double wide = fit(chosen, with, seed, TN_FLOAT64),
               narrow = fit(chosen, with, seed, TN_FLOAT32);
        cr_expect(wide <= 1e-10 && narrow <= 1e-4,
                  "%s, %s, seed %d: off by %g, and by %g in float32", chosen->name, with->name,
                  seed, wide, narrow);
        cr_log_info("%s, %s, seed %d: %g in float32", chosen->name, with->name, seed, narrow);
    }
}

Test(optimizers, each_rule_follows_pytorch)
{
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        expect_pytorchs(&rules[i], &nothing_more, SEEDS);
}

Test(optimizers, each_rule_skips_the_steps_that_overflow_as_grad_scaler_does)
{
    const extra scaling = {"scaling", .clipping = TN_CLIP_NORM, .limit = 0.2, .scaling = true};
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        expect_pytorchs(&rules[i], &scaling, 1);
}

Test(optimizers, schedules_groups_and_clipping_follow_pytorch)
{
    static const extra extras[] = {
        {"warmup", .schedule = {.warmup_steps = 5, .first_factor = 0.1}},
        {"linear", .schedule = {TN_DECAY_LINEAR, .total_steps = 15, .last_factor = 0.2}},
        {"cosine", .schedule = {TN_DECAY_COSINE, .total_steps = 20, .last_factor = 0.2}},
        {"warmup_linear", .schedule = {TN_DECAY_LINEAR, 5, 20, .first_factor = 0.1}},
        {"warmup_cosine", .schedule = {TN_DECAY_COSINE, 5, 20, .first_factor = 0.1}},
        {"groups", .grouped = true},
        {"clip_norm", .clipping = TN_CLIP_NORM, .limit = 0.2},
        {"clip_value", .clipping = TN_CLIP_VALUE, .limit = 0.05},
    };
    for (size_t i = 0; i < sizeof extras / sizeof *extras; i++)
        expect_pytorchs(&rules[0], &extras[i], SEEDS);
}

Test(optimizers, a_batch_in_four_parts_gives_the_steps_of_the_whole)
{
    expect_pytorchs(&rules[0], &(extra){"plain", .parts = 4}, 1);
    expect_pytorchs(
        &rules[0],
        &(extra){"scaling", .clipping = TN_CLIP_NORM, .limit = 0.2, .scaling = true, .parts = 4},
        1);
}

static tn_tensor *start(void)
{
    return tn_parameter(VECTOR(TN_FLOAT64, 1, -2, 3));
}

static void step_with(tn_optimizer *optimizer, tn_tensor *parameter, tn_tensor *gradient)
{
    ASSERT_OK(tn_set_grad(parameter, gradient));
    ASSERT_OK(tn_optimizer_step(optimizer));
}

Test(optimizers, a_parameter_with_no_gradient_is_left_alone)
{
    tn_tensor *parameters[] = {start(), start()};
    tn_optimizer *optimizer;
    ASSERT_OK(tn_sgd_new(parameters, 2, &(tn_sgd_options){0.5, .weight_decay = 1}, &optimizer));
    step_with(optimizer, parameters[1], VECTOR(TN_FLOAT64, 1, 1, 1));
    EXPECT_VALUES(parameters[0], 1, -2, 3);
    EXPECT_VALUES(parameters[1], 0, -1.5, 1);
    tn_optimizer_free(optimizer);
}

/* Parameter i has a gradient in the steps that are the set bits of i + 1. */
static void descend_by_turns(tn_optimizer *optimizer, tn_tensor *const *p, int first, int count)
{
    for (int step = 0; step < 7; step++) {
        ASSERT_OK(tn_optimizer_zero_grad(optimizer));
        for (int i = 0; i < count; i++)
            if ((first + i + 1) >> step & 1)
                ASSERT_OK(tn_backward(tn_square(p[i])));
        ASSERT_OK(tn_optimizer_step(optimizer));
    }
    tn_optimizer_free(optimizer);
}

Test(optimizers, each_of_many_parameters_counts_its_own_steps_as_it_would_alone)
{
    enum { COUNT = 70, WIDE = 40 };
    const rule counting_rules[] = {
        {"adagrad", ADAGRAD,
         &(const tn_adagrad_options){.rate = 0.1, .rate_decay = 0.5, .epsilon = 1e-10}},
        {"adamw", ADAMW, NULL},
        {"nadam", NADAM, NULL}};
    for (size_t r = 0; r < sizeof counting_rules / sizeof *counting_rules; r++) {
        tn_tensor *together[COUNT], *alone[COUNT];
        tn_optimizer *optimizer;
        for (int i = 0; i < COUNT; i++) {
            tn_dtype dtype = i == WIDE ? TN_FLOAT64 : TN_FLOAT32;
            together[i] = tn_parameter(tn_full(TN_RANK0, 1 + i, dtype));
            alone[i] = tn_parameter(tn_full(TN_RANK0, 1 + i, dtype));
            ASSERT_OK(create(&counting_rules[r], &alone[i], 1, &optimizer));
            descend_by_turns(optimizer, &alone[i], i, 1);
        }
        ASSERT_OK(create(&counting_rules[r], together, COUNT, &optimizer));
        descend_by_turns(optimizer, together, 0, COUNT);
        for (int i = 0; i < COUNT; i++) {
            double got = 0, wanted = 0;
            ASSERT_OK(tn_item(together[i], &got) || tn_item(alone[i], &wanted));
            cr_expect(got == wanted && got < 1 + i, "%s, parameter %d", counting_rules[r].name, i);
        }
    }
}

Test(optimizers, the_figures_give_the_scheduled_rate_and_the_norm_before_clipping)
{
    tn_tensor *w = start();
    tn_optimizer *optimizer;
    ASSERT_OK(tn_sgd_new(&w, 1, NULL, &optimizer));
    ASSERT_OK(tn_optimizer_set_rate(optimizer, 8));
    ASSERT_OK(tn_optimizer_set_schedule(optimizer, &(tn_schedule){.warmup_steps = 4}));
    ASSERT_OK(tn_optimizer_set_clipping(optimizer, TN_CLIP_NORM, 1));
    EXPECT_VALUES(tn_optimizer_get(optimizer, TN_OPTIMIZER_RATE), 0);
    step_with(optimizer, w, VECTOR(TN_FLOAT64, 2, 3, 6));
    EXPECT_VALUES(tn_optimizer_get(optimizer, TN_OPTIMIZER_RATE), 2);
    EXPECT_VALUES(tn_optimizer_group_rate(optimizer, 0), 8);
    EXPECT_ERROR(tn_optimizer_group_rate(optimizer, 1), TN_ERROR_INDEX, "no group 1 among 1");
    EXPECT_VALUES(tn_optimizer_get(optimizer, TN_OPTIMIZER_GRADIENT_NORM), 7);
    EXPECT_VALUES(tn_grad_of(w), 2, 3, 6);
    step_with(optimizer, w, VECTOR(TN_FLOAT64, 2, NAN, 6));
    EXPECT_VALUES(w, 1, -2, 3);
    EXPECT_VALUES(tn_optimizer_get(optimizer, TN_OPTIMIZER_SKIPPED_STEPS), 1);
    tn_optimizer_free(optimizer);
}

Test(optimizers, one_step_serves_parameters_of_two_devices_and_dtypes)
{
    tn_device *ref;
    ASSERT_OK(tn_device_find("ref", &ref));
    tn_tensor *p[] = {tn_parameter(VECTOR(TN_BFLOAT16, 8)),
                      tn_parameter(tn_to(VECTOR(TN_FLOAT32, 8), ref))};
    tn_optimizer *optimizer;
    ASSERT_OK(tn_sgd_new(p, 2, &(tn_sgd_options){.rate = 1}, &optimizer));
    ASSERT_OK(tn_optimizer_set_clipping(optimizer, TN_CLIP_NORM, 5));
    ASSERT_OK(tn_set_grad(p[0], VECTOR(TN_FLOAT32, 30)));
    step_with(optimizer, p[1], VECTOR(TN_FLOAT32, 40));
    EXPECT_VALUES(p[0], 5);
    EXPECT_CLOSE(p[1], 1e-6, 4);
    tn_optimizer_free(optimizer);
}

Test(optimizers, a_bad_set_up_is_refused_by_name)
{
    tn_tensor *w = start(), *other = start();
    tn_optimizer *optimizer;
    ASSERT_OK(tn_nadam_new(&w, 1, NULL, &optimizer));
    EXPECT_FAILURE(tn_optimizer_add_group(optimizer, &w, 1, 1, 0), TN_ERROR_ARGUMENT,
                   "earlier group");
    EXPECT_FAILURE(tn_optimizer_add_group(optimizer, &other, 1, 1, -1), TN_ERROR_ARGUMENT,
                   "weight decay is -1");
    EXPECT_FAILURE(tn_optimizer_set_group_rate(optimizer, 1, 1), TN_ERROR_INDEX, "no group 1");
    EXPECT_FAILURE(
        tn_optimizer_set_schedule(optimizer, &(tn_schedule){TN_DECAY_COSINE, 9, .total_steps = 5}),
        TN_ERROR_ARGUMENT, "warm-up has 9");
    EXPECT_FAILURE(tn_optimizer_set_clipping(optimizer, TN_CLIP_NORM, 0), TN_ERROR_ARGUMENT,
                   "limit is 0");
    EXPECT_FAILURE(tn_optimizer_set_loss_scaling(optimizer, &(tn_loss_scaling){.backoff = 2}),
                   TN_ERROR_ARGUMENT, "backoff is 2");
    EXPECT_FAILURE(tn_optimizer_backward(optimizer, w, 0), TN_ERROR_ARGUMENT, "1 part");
    tn_optimizer *refused;
    EXPECT_FAILURE(tn_adam_new(&w, 1, &(tn_adam_options){.rate = 1e-3}, &refused),
                   TN_ERROR_ARGUMENT, "epsilon is 0");
    EXPECT_FAILURE(tn_optimizer_step(NULL), TN_ERROR_ARGUMENT, "NULL");
    tn_optimizer_free(optimizer);
}

Test(optimizers, bad_arguments_are_named)
{
    tn_tensor *w = start(), *plain = VECTOR(TN_FLOAT32, 1);
    tn_optimizer *optimizer;
    tn_adam_options options = TN_ADAMW_DEFAULTS;
    options.beta2 = 1;
    EXPECT_FAILURE(tn_adamw_new(&w, 1, &options, &optimizer), TN_ERROR_ARGUMENT, "beta2 is 1");
    EXPECT_FAILURE(tn_sgd_new(&w, 1, &(tn_sgd_options){.rate = NAN}, &optimizer), TN_ERROR_ARGUMENT,
                   "rate");
    EXPECT_FAILURE(tn_sgd_new(&plain, 1, NULL, &optimizer), TN_ERROR_AUTOGRAD, "tn_parameter");
    EXPECT_FAILURE(tn_sgd_new((tn_tensor *[]){w, w}, 2, NULL, &optimizer), TN_ERROR_ARGUMENT,
                   "the same");
    cr_expect_null(optimizer);
}

Test(optimizers, an_update_refuses_to_write_the_same_memory_twice)
{
    tn_tensor *state = counting(TN_SHAPE(4)), *grad = VECTOR(TN_FLOAT32, 1, 1);
    tn_tensor *front = tn_slice(state, TN_CUTS(TN_RANGE(0, 2)));
    for (int64_t start = 0; start <= 2; start++) {
        tn_tensor *velocity = tn_slice(state, TN_CUTS(TN_RANGE(start, start + 2)));
        tn_tensor *result = tn_call("sgd_momentum_update",
                                    (tn_tensor *[]){front, grad, tn_scalar(2), velocity}, 4, NULL);
        if (start < 2)
            EXPECT_ERROR(result, TN_ERROR_ARGUMENT, "inputs 0 and 3", "overlap");
    }
    EXPECT_VALUES(state, -2, -1, 1, 1);
}
