/* Whole training steps, and decoding, as graphs. */
#include "fixture.h"

NN_SUITE(compiled);

static tn_checkpoint new_run(tn_dtype precision, double dropout)
{
    tn_checkpoint run = {language_model(TN_NAMING_PYTORCH, dropout), .generator = tn_generator(1)};
    load_expected(run.model, "language.1.model.");
    ASSERT_OK(tn_layer_set_precision(run.model, precision));
    run.optimizer = language_optimizer(run.model);
    return run;
}

/* A batch in two parts. */
static tn_status learn(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    const tn_checkpoint *run = context;
    tn_tensor *parts[2], *losses[2];
    tn_status status = tn_split(inputs[0], NULL, 2, 0, parts);
    for (int i = 0; i < 2; i++) {
        losses[i] = language_loss(run->model, parts[i], run->generator);
        status = status ? status : tn_optimizer_backward(run->optimizer, losses[i], 2);
    }
    status = status ? status : tn_optimizer_step(run->optimizer);
    outputs[0] = tn_detach(tn_divide(tn_add(losses[0], losses[1]), tn_scalar(2)));
    return status ? status : tn_optimizer_zero_grad(run->optimizer);
}

static tn_tensor *losses_of(tn_checkpoint *run, bool compiled)
{
    tn_tensor *text = expected("language.1.text"), *losses[STEPS];
    tn_graph *graph = NULL;
    if (compiled)
        ASSERT_OK(tn_trace(learn, run, &text, 1, 1, NULL, &graph));
    for (int step = 0; step < STEPS; step++)
        ASSERT_OK(graph ? tn_graph_run(graph, &text, 1, &losses[step], 1)
                        : learn(run, &text, &losses[step]));
    tn_graph_free(graph);
    return tn_stack(losses, STEPS, 0);
}

Test(compiled, one_graph_follows_pytorchs_schedule_groups_and_clipping)
{
    tn_checkpoint run = new_run(TN_DTYPE_DEFAULT, 0);
    cr_expect_leq(gap(losses_of(&run, true), expected("language.1.losses")), 1e-4);
}

Test(compiled, dropout_draws_anew_at_each_run)
{
    tn_checkpoint eager = new_run(TN_DTYPE_DEFAULT, 0.2), traced = new_run(TN_DTYPE_DEFAULT, 0.2);
    cr_expect_leq(gap(losses_of(&traced, true), losses_of(&eager, false)), 1e-4);
}

Test(compiled, a_graph_skips_the_steps_that_overflow)
{
    double skipped[2];
    for (int compiled = 0; compiled < 2; compiled++) {
        tn_checkpoint run = new_run(TN_FLOAT16, 0);
        ASSERT_OK(tn_optimizer_set_loss_scaling(run.optimizer,
                                                &(tn_loss_scaling){0x1p34, .backoff = 0x1p-8}));
        tn_tensor *losses = losses_of(&run, compiled);
        skipped[compiled] = item_of(tn_optimizer_get(run.optimizer, TN_OPTIMIZER_SKIPPED_STEPS));
        cr_expect_lt(item_of(tn_slice(losses, TN_CUTS(TN_AT(-1)))),
                     item_of(tn_slice(losses, TN_CUTS(TN_AT(0)))));
    }
    cr_expect(skipped[0] >= 2 && skipped[1] == skipped[0], "%g and %g", skipped[0], skipped[1]);
}

typedef struct decoder {
    tn_layer *model;
    tn_kv_cache *cache;
} decoder;

static tn_status decode(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    const decoder *self = context;
    outputs[0] =
        tn_layer_forward(self->model, inputs[0], &(tn_forward_options){.cache = self->cache});
    return tn_kv_cache_advance(self->cache, tn_extent_of(inputs[0], 1));
}

Test(compiled, one_graph_decodes_a_prompt_and_then_every_token)
{
    decoder self = {new_run(TN_DTYPE_DEFAULT, 0).model, NULL};
    tn_set_grad_mode(false);
    ASSERT_OK(tn_kv_cache_new(self.model, 4, 9, &self.cache));
    tn_tensor *text = expected("language.1.text"), *parts[5];
    ASSERT_OK(tn_split(text, (const int64_t[]){5, 1, 1, 1, 1}, 5, 1, parts));
    tn_graph *graph;
    tn_trace_options any_length = {.dimensions = (const char *[]){"_, tokens"}};
    ASSERT_OK(tn_trace(decode, &self, parts, 1, 1, &any_length, &graph));
    for (int i = 0; i < 5; i++)
        parts[i] = tn_graph_call(graph, &parts[i], 1);
    cr_expect_leq(gap(tn_concat(parts, 5, 1), tn_layer_forward(self.model, text, NULL)), 2e-5);
    tn_graph_free(graph);
    tn_kv_cache_free(self.cache);
}

static tn_status normalize(void *model, tn_tensor *const *inputs, tn_tensor **outputs)
{
    outputs[0] = tn_layer_forward(model, inputs[0], NULL);
    return TN_OK;
}

Test(compiled, a_batch_norm_moves_its_buffers_at_each_run)
{
    tn_layer *norm =
        tn_batch_norm_layer(new_model(), "norm", 2, &(tn_norm_layer_options){.momentum = 0.5});
    ASSERT_OK(tn_layer_initialize(norm, tn_generator(1)));
    tn_tensor *x = counting(TN_SHAPE(3, 2));
    tn_graph *graph;
    ASSERT_OK(tn_trace(normalize, norm, &x, 1, 1, NULL, &graph));
    for (int i = 0; i < 2; i++)
        ASSERT_OK(tn_status_of(tn_graph_call(graph, &x, 1)));
    EXPECT_VALUES(tn_layer_tensor(norm, "running_mean"), 1.5, 2.25);
    EXPECT_INTEGERS(tn_layer_tensor(norm, "num_batches_tracked"), 2);
    tn_graph_free(graph);
}
