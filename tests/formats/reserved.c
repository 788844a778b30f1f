/* A struct that sets a field of a later version is refused by each call that takes it. */
#include "io/scratch.h"

#include <tenon/cuda.h>

SCRATCH_SUITE(reserved);

/* One with only the last word of `reserved` set, whatever its length. */
#define LATER(type) (&(type){.reserved[sizeof((type *)0)->reserved / sizeof(uint64_t) - 1] = 1})
#define REFUSED(status, type) \
    EXPECT_FAILURE(status, TN_ERROR_ARGUMENT, "`reserved` is not zero in the " #type, TN_VERSION)
#define NO_TENSOR(x, type) REFUSED(tn_status_of(x), type)

Test(reserved, ops_and_gradients)
{
    tn_tensor *x = tn_parameter(counting(TN_SHAPE(1, 2, 2, 2))), *gradient = NULL;
    NO_TENSOR(tn_conv1d(x, x, NULL, LATER(tn_conv_options)), tn_conv_options);
    NO_TENSOR(tn_conv2d(x, x, NULL, LATER(tn_conv_options)), tn_conv_options);
    NO_TENSOR(tn_max_pool2d(x, TN_SHAPE(2), LATER(tn_pool_options)), tn_pool_options);
    NO_TENSOR(tn_avg_pool2d(x, TN_SHAPE(2), LATER(tn_pool_options)), tn_pool_options);
    NO_TENSOR(tn_attention(x, x, x, LATER(tn_attention_options)), tn_attention_options);
    NO_TENSOR(tn_cross_entropy(x, x, LATER(tn_cross_entropy_options)), tn_cross_entropy_options);
    NO_TENSOR(tn_rope(x, LATER(tn_rope_options)), tn_rope_options);
    NO_TENSOR(tn_rope(x, &(tn_rope_options){.reserved = {1}}), tn_rope_options);
    tn_tensor *sum = tn_sum(x, TN_ALL_AXES, false);
    REFUSED(tn_grad(sum, &x, 1, LATER(tn_grad_options), &gradient), tn_grad_options);
    NO_TENSOR(gradient, tn_grad_options);
    REFUSED(tn_cuda_launch(NULL, LATER(tn_cuda_kernel), NULL), tn_cuda_kernel);
}

static void count_release(void *count)
{
    ++*(int *)count;
}

Test(reserved, files_and_shared_memory)
{
    tn_tensor *x = counting(TN_SHAPE(2));
    ASSERT_OK(tn_save("x.npy", x, NULL));
    REFUSED(tn_save("x.npy", tn_negative(x), LATER(tn_save_options)), tn_save_options);
    EXPECT_VALUES(tn_load("x.npy", NULL), 0, 1);
    NO_TENSOR(tn_load("x.npy", LATER(tn_load_options)), tn_load_options);
    REFUSED(tn_print(stdout, x, LATER(tn_print_options)), tn_print_options);

    int releases = 0;
    tn_borrow_options loan = {.release = count_release, .context = &releases, .reserved = {1}};
    NO_TENSOR(tn_borrow(&(float){1}, TN_RANK0, TN_FLOAT32, &loan), tn_borrow_options);
    cr_expect_eq(releases, 1);
    tn_dlpack *shared;
    REFUSED(tn_to_dlpack(x, LATER(tn_dlpack_options), &shared), tn_dlpack_options);
    ASSERT_OK(tn_to_dlpack(x, NULL, &shared));
    NO_TENSOR(tn_from_dlpack(shared, LATER(tn_dlpack_options)), tn_dlpack_options);
}

static tn_status do_nothing(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    (void)context, (void)inputs, (void)outputs;
    return TN_OK;
}

Test(reserved, graphs)
{
    tn_graph *graph;
    REFUSED(tn_trace(do_nothing, NULL, NULL, 0, 0, LATER(tn_trace_options), &graph),
            tn_trace_options);
    ASSERT_OK(tn_trace_begin());
    tn_placeholder("x", TN_SHAPE(2), TN_FLOAT32, LATER(tn_placeholder_options));
    REFUSED(tn_trace_end(&graph), tn_placeholder_options);
    ASSERT_OK(tn_trace(do_nothing, NULL, NULL, 0, 0, NULL, &graph));
    REFUSED(tn_graph_print(stdout, graph, LATER(tn_graph_print_options)), tn_graph_print_options);
    tn_graph_free(graph);
}

/* Frees the model, which has kept the failure of the call that made `layer`. */
static tn_status failure_of(tn_layer *layer, tn_layer **model)
{
    tn_status status = tn_layer_status(layer);
    tn_model_free(*model);
    return status;
}
#define NO_LAYER(make, type, ...) \
    REFUSED(failure_of(make(model = tn_model_new(), NULL, __VA_ARGS__, LATER(type)), &model), type)

Test(reserved, layers)
{
    tn_layer *model;
    NO_LAYER(tn_linear_layer, tn_linear_layer_options, 2, 2);
    NO_LAYER(tn_conv_layer, tn_conv_options, 2, 2, TN_SHAPE(1), true);
    NO_LAYER(tn_layer_norm_layer, tn_norm_layer_options, TN_SHAPE(2));
    NO_LAYER(tn_rms_norm_layer, tn_norm_layer_options, TN_SHAPE(2));
    NO_LAYER(tn_batch_norm_layer, tn_norm_layer_options, 2);
    NO_LAYER(tn_attention_layer, tn_attention_layer_options, 2, 1);
    NO_LAYER(tn_transformer_layer, tn_transformer_layer_options, 2, 1);
    model = tn_model_new();
    tn_transformer_layer_options inner = {.attention.reserved = {1}};
    REFUSED(failure_of(tn_transformer_layer(model, NULL, 2, 1, &inner), &model),
            tn_attention_layer_options);

    model = tn_model_new();
    NO_TENSOR(tn_layer_forward(model, tn_scalar(1), LATER(tn_forward_options)), tn_forward_options);
    tn_tensor *const *parameters;
    REFUSED(tn_layer_parameters(model, LATER(tn_parameter_filter), &parameters, &(int){0}),
            tn_parameter_filter);
    ASSERT_OK(tn_layer_save("m.safetensors", model, NULL));
    REFUSED(tn_layer_save("m.safetensors", model, LATER(tn_state_options)), tn_state_options);
    REFUSED(tn_layer_load("m.safetensors", model, LATER(tn_state_options)), tn_state_options);
    tn_model_free(model);
}

Test(reserved, optimisers)
{
    tn_tensor *w = tn_parameter(counting(TN_SHAPE(2)));
    tn_optimizer *made;
    REFUSED(tn_sgd_new(&w, 1, LATER(tn_sgd_options), &made), tn_sgd_options);
    REFUSED(tn_adagrad_new(&w, 1, LATER(tn_adagrad_options), &made), tn_adagrad_options);
    REFUSED(tn_rmsprop_new(&w, 1, LATER(tn_rmsprop_options), &made), tn_rmsprop_options);
    REFUSED(tn_adadelta_new(&w, 1, LATER(tn_adadelta_options), &made), tn_adadelta_options);
    REFUSED(tn_adam_new(&w, 1, LATER(tn_adam_options), &made), tn_adam_options);
    REFUSED(tn_adamw_new(&w, 1, LATER(tn_adam_options), &made), tn_adam_options);
    REFUSED(tn_nadam_new(&w, 1, LATER(tn_nadam_options), &made), tn_nadam_options);
    cr_expect_null(made);

    ASSERT_OK(tn_sgd_new(&w, 1, NULL, &made));
    REFUSED(tn_optimizer_set_schedule(made, LATER(tn_schedule)), tn_schedule);
    REFUSED(tn_optimizer_set_loss_scaling(made, LATER(tn_loss_scaling)), tn_loss_scaling);
    tn_optimizer_free(made);
    REFUSED(tn_checkpoint_save("c.safetensors", LATER(tn_checkpoint)), tn_checkpoint);
    REFUSED(tn_checkpoint_load("c.safetensors", LATER(tn_checkpoint)), tn_checkpoint);
}

static tn_tensor *give_one(void *context, tn_tensor *const *inputs)
{
    (void)context, (void)inputs;
    return tn_scalar(1);
}

Test(reserved, the_checker)
{
    char *facts;
    REFUSED(tn_check_suite(LATER(tn_suite_options), NULL), tn_suite_options);
    REFUSED(tn_check_suite_isolated(LATER(tn_suite_options), NULL, NULL), tn_suite_options);
    REFUSED(tn_check_suite_isolated(NULL, LATER(tn_isolation), NULL), tn_isolation);
    REFUSED(tn_replay("r.safetensors", LATER(tn_isolation), NULL, &facts), tn_isolation);
    REFUSED(tn_live_start(LATER(tn_live_options)), tn_live_options);
    REFUSED(tn_compare_backends(give_one, NULL, NULL, 0, LATER(tn_drift_options), NULL),
            tn_drift_options);
    REFUSED(tn_drift_compare("a", "b", LATER(tn_drift_options), NULL), tn_drift_options);
}
