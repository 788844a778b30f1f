/* The work in which test_allocations fails each allocation. */
#include "scenarios.h"

#include <string.h>

#define RETURN_IF_FAILED(call) \
    do { \
        tn_status failure = call; \
        if (failure) \
            return failure; \
    } while (0)

static struct {
    trainer trainer;
    tn_graph *graph;
    tn_tensor *weight;
} prepared;

void free_prepared(void)
{
    trainer_free(&prepared.trainer);
    tn_graph_free(prepared.graph);
    tn_release(prepared.weight);
}

static tn_tensor *ramp(tn_shape shape)
{
    return tn_ramp(shape, 0.125, -1, TN_FLOAT32);
}

/* ---- Plugins ---- */

static tn_status first_use(double *result)
{
    return tn_item(tn_from_data(&(double){7}, TN_RANK0, TN_FLOAT64), result);
}

static tn_status load_plugins(double *result)
{
    RETURN_IF_FAILED(tn_plugin_load(test_plugin("extras")));
    tn_tensor *x = tn_from_data(&(float){7}, TN_SHAPE(1), TN_FLOAT32);
    return tn_item(tn_call("test.running_total", &x, 1, NULL), result);
}

/* ---- Eager steps ---- */

static tn_tensor *loss_with_a_penalty(tn_tensor **parameters, tn_tensor *generator)
{
    tn_tensor *x = tn_uniform(generator, TN_SHAPE(6, 4), -1, 1, TN_FLOAT32);
    tn_tensor *labels = tn_randint(generator, TN_SHAPE(6), 0, 3), *halves[2], *slopes[2];
    x = tn_take(x, tn_permutation(generator, 6), 0);
    tn_tensor *hidden = tn_leaky_relu(tn_linear(x, parameters[0], parameters[1]), 0.1);
    tn_split(hidden, NULL, 2, 0, halves);
    tn_tensor *mixed = tn_log_base(tn_exp(tn_matmul(halves[0], halves[1])), parameters[1]);
    tn_tensor *loss = tn_add(tn_cross_entropy(hidden, labels, NULL), total(mixed));
    tn_grad(loss, parameters, 2, &(tn_grad_options){.create_graph = true}, slopes);
    return tn_add(loss, total(tn_square(slopes[0])));
}

static tn_status second_derivatives(double *result)
{
    tn_tensor *generator = tn_generator(1), *parameters[2];
    parameters[0] = tn_parameter(tn_uniform(generator, TN_SHAPE(3, 4), -1, 1, TN_FLOAT32));
    parameters[1] = tn_parameter(tn_uniform(generator, TN_SHAPE(3), 2, 3, TN_FLOAT16));
    tn_tensor *loss = loss_with_a_penalty(parameters, generator);
    RETURN_IF_FAILED(tn_backward(loss));
    RETURN_IF_FAILED(tn_backward(loss));
    return tn_item(total(tn_grad_of(parameters[0])), result);
}

static tn_status named_kernels(double *result)
{
    tn_tensor *weight = tn_parameter(ramp(TN_SHAPE(2, 1, 3, 3)));
    tn_tensor *x = tn_conv2d(ramp(TN_SHAPE(1, 1, 6, 6)), weight, NULL, NULL);
    x = tn_max_pool2d(x, TN_SHAPE(2, 2), NULL);
    x = tn_softmax(tn_attention(x, x, x, NULL), TN_AXES(-1));
    RETURN_IF_FAILED(
        tn_backward(total(tn_square(tn_cumulative_sum(tn_sort(x, 1, true), 1, false)))));
    tn_tensor *sparse = tn_to_sparse(tn_reshape(tn_grad_of(weight), TN_SHAPE(6, 3)));
    return tn_item(total(tn_matmul(tn_add(sparse, sparse), ramp(TN_SHAPE(3, 2)))), result);
}

/* A step that fails once it has changed a parameter must say so. */
static tn_status step_and_watch(trainer *t)
{
    float *bias;
    tn_tensor *x = ramp(TN_SHAPE(3, 2, FEATURES)), *labels = tn_flat_indices(TN_SHAPE(3));
    RETURN_IF_FAILED(
        tn_host_data(tn_layer_tensor(t->model, "out.bias"), TN_ACCESS_READ, (void **)&bias));
    const float before = *bias;
    tn_status status = trainer_step(t, x, labels, NULL);
    REQUIRE(status ? *bias == before || strstr(tn_last_error(), "updated") : *bias != before);
    return status;
}

static tn_status train(bool compiled, double *result)
{
    trainer t = {0};
    tn_status status = trainer_start(&t, 1);
    if (!status && compiled)
        status = trainer_trace(&t);
    if (!status)
        status = step_and_watch(&t);
    if (!status)
        status = tn_item(total(tn_layer_tensor(t.model, "in.weight")), result);
    trainer_free(&t);
    return status;
}

static tn_status eager_step(double *result)
{
    return train(false, result);
}

/* ---- Graphs ---- */

static tn_status compiled_step(double *result)
{
    return train(true, result);
}

static tn_status predict(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    (void)context;
    tn_tensor *hidden = tn_trace_keep("hidden", tn_tanh(tn_matmul(inputs[0], prepared.weight)));
    outputs[0] = tn_multiply(tn_softmax(hidden, TN_AXES(1)), tn_add(hidden, tn_scalar(0.1)));
    return TN_OK;
}

static void prepare_graph(void)
{
    prepared.weight = tn_retain(tn_parameter(ramp(TN_SHAPE(4, 3))));
    tn_tensor *example = ramp(TN_SHAPE(5, 4));
    tn_trace_options options = {.dimensions = (const char *const[]){"batch"}};
    REQUIRE(tn_trace(predict, NULL, &example, 1, 1, &options, &prepared.graph) == TN_OK);
    REQUIRE(tn_graph_save("graph.safetensors", prepared.graph) == TN_OK);
}

/* The one graph must serve again after its compiling has failed. */
static tn_status differentiate_graph(double *result)
{
    tn_tensor *x = ramp(TN_SHAPE(2, 4));
    RETURN_IF_FAILED(tn_graph_skip_passes(prepared.graph, "")); /* which drops its plans */
    RETURN_IF_FAILED(tn_zero_grad(prepared.weight));
    RETURN_IF_FAILED(tn_graph_set(prepared.graph, "input0", x));
    RETURN_IF_FAILED(tn_graph_forward(prepared.graph));
    RETURN_IF_FAILED(tn_graph_backward(prepared.graph, "output0", ramp(TN_SHAPE(2, 3))));
    return tn_item(
        tn_add(total(tn_grad_of(prepared.weight)), total(tn_graph_grad(prepared.graph, "hidden"))),
        result);
}

static tn_status load_graph(double *result)
{
    tn_graph *graph;
    RETURN_IF_FAILED(tn_graph_load("graph.safetensors", &graph));
    tn_tensor *x = ramp(TN_SHAPE(2, 4));
    tn_status status = tn_item(total(tn_graph_call(graph, &x, 1)), result);
    tn_graph_free(graph);
    return status;
}

/* A file that a save calls whole must load. */
static tn_status save_graph(double *result)
{
    RETURN_IF_FAILED(tn_graph_save("graph.safetensors", prepared.graph));
    return load_graph(result);
}

/* ---- Files ---- */

static tn_status save_and_load(const char *path, tn_tensor *x, double *sum)
{
    double loaded;
    RETURN_IF_FAILED(tn_save(path, x, &(tn_save_options){.compress = strstr(path, ".npz")}));
    RETURN_IF_FAILED(tn_get(tn_to_dense(tn_load(path, NULL)), TN_INDEX(-1, -1), &loaded));
    *sum += loaded;
    return TN_OK;
}

static tn_status dense_files(double *result)
{
    static const char *const paths[] = {"x.safetensors", "x.npy", "x.csv", "x.txt", "x.mtx"};
    for (int i = 0; i < COUNT(paths); i++)
        RETURN_IF_FAILED(save_and_load(paths[i], ramp(TN_SHAPE(3, 4)), result));
    return TN_OK;
}

static tn_status zip_file(double *result)
{
    return save_and_load("x.npz", tn_from_data(&(float){7}, TN_SHAPE(1, 1), TN_FLOAT32), result);
}

static tn_status sparse_files(double *result)
{
    tn_tensor *x = tn_to_sparse(ramp(TN_SHAPE(3, 4)));
    RETURN_IF_FAILED(save_and_load("x.safetensors", x, result));
    return save_and_load("x.mtx.gz", x, result);
}

static void prepare_trainer(void)
{
    trainer *t = &prepared.trainer;
    tn_linear_layer(t->model = tn_model_new(), "in", 2, 2,
                    &(tn_linear_layer_options){.no_bias = true});
    REQUIRE(tn_layer_initialize(t->model, t->generator = tn_retain(tn_generator(1))) == TN_OK);
    tn_tensor *weight = tn_layer_tensor(t->model, "in.weight");
    REQUIRE(tn_sgd_new(&weight, 1, NULL, &t->optimizer) == TN_OK);
}

static tn_status checkpoint(double *result)
{
    trainer *t = &prepared.trainer;
    tn_checkpoint parts = {t->model, t->optimizer, t->generator, .position = 7};
    RETURN_IF_FAILED(tn_checkpoint_save("run.safetensors", &parts));
    parts.position = 0;
    RETURN_IF_FAILED(tn_checkpoint_load("run.safetensors", &parts));
    return tn_item(
        tn_add(total(tn_layer_tensor(t->model, "in.weight")), tn_scalar_int(parts.position)),
        result);
}

/* ---- CUDA, with few kernels, since each must be compiled ---- */

static tn_tensor *quarters(void)
{
    static const float values[] = {0.25F, -0.5F, 0.75F, 0};
    return tn_from_data(values, TN_SHAPE(2, 2), TN_FLOAT32);
}

/* cuBLAS, named kernels, maps and a reduce. The weight and its gradient are in mapped memory. */
static tn_status small_step(void *weight, tn_tensor *const *inputs, tn_tensor **loss)
{
    tn_tensor *shares = tn_softmax(tn_matmul(inputs[0], weight), TN_AXES(1));
    RETURN_IF_FAILED(tn_backward_with(shares, inputs[0]));
    bool recording = tn_set_grad_mode(false);
    tn_status status = tn_accumulate(weight, tn_grad_of(weight), "add");
    *loss = total(tn_multiply(weight, weight));
    tn_set_grad_mode(recording);
    return status;
}

static tn_status cuda_eager_step(double *result)
{
    tn_tensor *x = quarters(), *weight = tn_parameter(tn_to_mapped(x, NULL)), *loss;
    RETURN_IF_FAILED(small_step(weight, &x, &loss));
    return tn_item(loss, result);
}

static tn_status cuda_compiled_step(double *result)
{
    tn_tensor *x = quarters(), *weight = tn_parameter(tn_to_mapped(x, NULL));
    tn_graph *graph;
    RETURN_IF_FAILED(tn_trace(small_step, weight, &x, 1, 1, NULL, &graph));
    tn_status status = tn_item(tn_graph_call(graph, &x, 1), result);
    tn_graph_free(graph);
    return status;
}

/* A long sum is split among blocks, through the backend's scratch memory. */
static tn_status cuda_load(double *result)
{
    static const float values[1 << 14] = {3, 4};
    RETURN_IF_FAILED(
        tn_save("x.npy", tn_from_data(values, TN_SHAPE(COUNT(values)), TN_FLOAT32), NULL));
    return tn_item(total(tn_load("x.npy", NULL)), result);
}

static tn_status cuda_plugin_kernel(double *result)
{
    tn_tensor *x = quarters();
    return tn_get(tn_call("fused.swiglu", (tn_tensor *[]){x, x}, 2, NULL), TN_INDEX(1, 0), result);
}

const scenario scenarios[] = {
    {"first_use", NULL, NULL, first_use, true},
    {"load_plugins", "cpu", NULL, load_plugins, true},
    {"eager_step", "cpu", NULL, eager_step, false},
    {"second_derivatives", "faulty", NULL, second_derivatives, false},
    {"named_kernels", "cpu", NULL, named_kernels, false},
    {"compiled_step", "cpu", NULL, compiled_step, false},
    {"differentiate_graph", "faulty", prepare_graph, differentiate_graph, false},
    {"save_graph", "cpu", prepare_graph, save_graph, false},
    {"dense_files", "faulty", NULL, dense_files, false},
    {"zip_file", "cpu", NULL, zip_file, true},
    {"sparse_files", "cpu", NULL, sparse_files, false},
    {"checkpoint", "cpu", prepare_trainer, checkpoint, false},
    {"cuda_eager_step", "cuda", NULL, cuda_eager_step, false},
    {"cuda_compiled_step", "cuda", NULL, cuda_compiled_step, false},
    {"cuda_load", "cuda", NULL, cuda_load, false},
    {"cuda_plugin_kernel", "cuda", NULL, cuda_plugin_kernel, false},
    {0},
};
