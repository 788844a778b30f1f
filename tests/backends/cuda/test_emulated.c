/* What only the emulator can show: the calls that a step makes, how accesses coalesce, and a GPU
 * that is old or nearly full. With --verbose it lists the figures. */
#include "twins.h"

#include "emulator/runtime/activity.h"
#include "gpt2/model.h"

#include <tenon/op.h>

#include <criterion/redirect.h>

#include <stdio.h>
#include <stdlib.h>

#define F32(...) small(TN_SHAPE(__VA_ARGS__), TN_FLOAT32)
#define T(x) tn_matrix_transpose(x)

/* ---- Steps, at the benchmarks' sizes. Nothing waits for them, so their kernels never run. ---- */

static void start_as_an_h100(void)
{
    setenv("TENON_EMULATOR_MULTIPROCESSORS", "132", 1);
    setenv("TENON_EMULATOR_POOL", "on", 1);
    start_on_cuda();
}

TestSuite(step, .init = start_as_an_h100);

enum { MOST_PARAMETERS = 64 };

typedef struct training {
    tn_tensor *(*loss)(const struct training *self);
    tn_tensor *data, *labels;
    tn_tensor *parameters[MOST_PARAMETERS];
    int count;
    gpt2 network;
    tn_optimizer *optimizer;
} training;

static void add_layer(training *t, tn_shape weight)
{
    t->parameters[t->count++] = tn_parameter(tn_zeros(weight, TN_FLOAT32));
    t->parameters[t->count++] = tn_parameter(tn_zeros(TN_SHAPE(weight.sizes[0]), TN_FLOAT32));
}

static tn_status one_step(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    (void)inputs;
    const training *t = context;
    tn_status status = tn_backward(outputs[0] = t->loss(t));
    if (status == TN_OK)
        status = tn_optimizer_step(t->optimizer);
    return status == TN_OK ? tn_optimizer_zero_grad(t->optimizer) : status;
}

/* The third step's launches, products and copies may be as many as `most` has. */
static void expect_step_within(const char *name, training *t, emulator_activity most)
{
    tn_graph *graph = NULL;
    ASSERT_OK(tn_adamw_new(t->parameters, t->count, NULL, &t->optimizer));
    ASSERT_OK(tn_trace(one_step, t, NULL, 0, 1, NULL, &graph));
    emulator_activity *made = emulator_activity_so_far();
    for (int step = 0; step < 3; step++) {
        tn_scope *scope = tn_scope_open();
        *made = (emulator_activity){0};
        ASSERT_OK(tn_status_of(tn_graph_call(graph, NULL, 0)));
        tn_scope_close(scope);
    }
    char line[160];
    snprintf(line, sizeof line, "%s: %d launches, %d products, %d copies, %d allocations, %d waits",
             name, made->launches, made->products, made->copies, made->allocations, made->waits);
    cr_log_info("%s", line);
    cr_expect(made->launches > 0 && made->launches <= most.launches && made->products > 0 &&
                  made->products <= most.products && made->copies <= most.copies &&
                  made->allocations == 0 && made->waits == 0,
              "%s", line);
}

static tn_tensor *dense_loss(const training *t, tn_tensor *x, int first)
{
    for (int i = first; i < t->count; i += 2)
        x = tn_linear(i > first ? tn_relu(x) : x, t->parameters[i], t->parameters[i + 1]);
    return tn_cross_entropy(x, t->labels, NULL);
}

static tn_tensor *mlp_loss(const training *t)
{
    return dense_loss(t, t->data, 0);
}

static tn_tensor *cnn_loss(const training *t)
{
    tn_tensor *x = t->data;
    for (int i = 0; i < 4; i += 2) {
        x = tn_conv2d(x, t->parameters[i], t->parameters[i + 1],
                      &(tn_conv_options){.padding = TN_SHAPE(1)});
        x = tn_max_pool2d(tn_relu(x), TN_SHAPE(2), NULL);
    }
    return dense_loss(t, tn_flatten_2d(x, 1), 4);
}

static tn_tensor *gpt_loss(const training *t)
{
    return gpt2_loss(&t->network, t->data, NULL);
}

Test(step, of_the_mlp_never_waits_or_allocates)
{
    training t = {.loss = mlp_loss,
                  .data = tn_zeros(TN_SHAPE(128, 784), TN_FLOAT32),
                  .labels = tn_zeros(TN_SHAPE(128), TN_INT64)};
    add_layer(&t, TN_SHAPE(256, 784));
    add_layer(&t, TN_SHAPE(128, 256));
    add_layer(&t, TN_SHAPE(10, 128));
    expect_step_within("mlp", &t, (emulator_activity){.launches = 20, .products = 8});
}

Test(step, of_the_cnn_never_waits_or_allocates)
{
    training t = {.loss = cnn_loss,
                  .data = tn_zeros(TN_SHAPE(128, 1, 28, 28), TN_FLOAT32),
                  .labels = tn_zeros(TN_SHAPE(128), TN_INT64)};
    add_layer(&t, TN_SHAPE(32, 1, 3, 3));
    add_layer(&t, TN_SHAPE(64, 32, 3, 3));
    add_layer(&t, TN_SHAPE(128, 3136));
    add_layer(&t, TN_SHAPE(10, 128));
    expect_step_within("cnn", &t, (emulator_activity){.launches = 36, .products = 11});
}

Test(step, of_the_small_gpt_never_waits_or_allocates)
{
    gpt2_config config = gpt2_sized(256, 128, 4, 4, 128);
    training t = {.loss = gpt_loss,
                  .data = tn_zeros(TN_SHAPE(16, 129), TN_INT64),
                  .network = gpt2_build(&config)};
    tn_tensor *const *parameters = NULL;
    ASSERT_OK(gpt2_initialize(&t.network, tn_generator(1)));
    ASSERT_OK(tn_layer_parameters(t.network.root, NULL, &parameters, &t.count));
    cr_assert_leq(t.count, MOST_PARAMETERS);
    for (int i = 0; i < t.count; i++)
        t.parameters[i] = parameters[i];
    expect_step_within("gpt_small", &t, (emulator_activity){.launches = 224, .products = 75});
}

/* ---- Coalescing ---- */

static void start_watching(void)
{
    cr_redirect_stderr();
    setenv("TENON_EMULATOR_COALESCING", "on", 1);
    start_on_cuda();
}

TestSuite(coalescing, .init = start_watching, .fini = close_scope);

static void forget_sectors(void)
{
    ASSERT_OK(tn_device_sync(NULL));
    *emulator_activity_so_far() = (emulator_activity){0};
}

static int percentage(emulator_sectors sectors)
{
    return sectors.touched ? (int)(100 * sectors.needed / sectors.touched) : 0;
}

static void expect_sectors(const char *what, tn_tensor *result, int loads, int stores)
{
    ASSERT_OK(tn_status_of(result));
    ASSERT_OK(tn_device_sync(NULL));
    const emulator_activity *made = emulator_activity_so_far();
    char line[256];
    snprintf(line, sizeof line, "%s: loads %d%% of %d sectors, stores %d%%", what,
             percentage(made->loads), (int)made->loads.touched, percentage(made->stores));
    cr_log_info("%s", line);
    cr_expect(percentage(made->loads) >= loads && percentage(made->stores) >= stores, "%s", line);
}

/* The least percentages of loads and stores. The inputs are made beforehand. */
#define EXPECT_COALESCED(loads, stores, ...) \
    expect_sectors(#__VA_ARGS__, (forget_sectors(), __VA_ARGS__), loads, stores)

Test(coalescing, of_the_primitives_keeps_to_its_figures)
{
    tn_tensor *even = F32(128, 264), *odd = F32(131, 259), *row = F32(259);
    tn_tensor *indices = numbers(TN_SHAPE(128, 1), 0, 127, TN_INT64),
              *few = numbers(TN_SHAPE(32, 1), 0, 127, TN_INT64);
    tn_tensor *flat = tn_reshape(indices, TN_SHAPE(128)), *top = F32(32, 264);
    EXPECT_COALESCED(100, 100, tn_add(even, even));
    EXPECT_COALESCED(35, 100, tn_add(odd, row));
    EXPECT_COALESCED(100, 100, tn_contiguous(T(even)));
    EXPECT_COALESCED(80, 80, tn_contiguous(T(odd)));
    EXPECT_COALESCED(90, 25, tn_sum(even, TN_AXES(0), false));
    EXPECT_COALESCED(100, 100, tn_sum(even, TN_AXES(1), false));
    EXPECT_COALESCED(80, 90, tn_sum(odd, TN_AXES(0), false));
    EXPECT_COALESCED(80, 100, tn_sum(odd, TN_AXES(1), false));
    EXPECT_COALESCED(95, 100, tn_take(even, flat, 0));
    EXPECT_COALESCED(100, 100, tn_scatter_add(even, few, top, 0));
    EXPECT_COALESCED(90, 95, tn_scatter_add(even, indices, even, 0));
}

Test(coalescing, of_the_named_kernels_keeps_to_its_figures)
{
    tn_tensor *even = F32(128, 256), *odd = F32(131, 259), *row = F32(256),
              *images = F32(2, 4, 32, 32), *columns = F32(2, 4, 3, 3, 32, 32);
    const tn_named_attribute rows[] = {{"normalized_shape", {.list = TN_SHAPE(256)}}, {NULL}};
    const tn_named_attribute window[] = {
        {"kernel_size", {.list = TN_SHAPE(3, 3)}},   {"stride", {.list = TN_SHAPE(1, 1)}},
        {"padding", {.list = TN_SHAPE(1, 1, 1, 1)}}, {"dilation", {.list = TN_SHAPE(1, 1)}},
        {"input_size", {.list = TN_SHAPE(32, 32)}},  {NULL}};
    EXPECT_COALESCED(100, 100, tn_softmax(even, TN_AXES(1)));
    cr_expect_eq(emulator_activity_so_far()->loads.touched, 128 * 256 * 4 / 32, "read once");
    EXPECT_COALESCED(80, 80, tn_softmax(odd, TN_AXES(1)));
    EXPECT_COALESCED(100, 100, tn_softmax(even, TN_AXES(0)));
    EXPECT_COALESCED(100, 100, tn_layer_norm(even, TN_SHAPE(256), row, row, 1e-5));
    EXPECT_COALESCED(100, 100,
                     tn_call("layer_norm_backward", (tn_tensor *[]){even, even, row}, 3, rows));
    EXPECT_COALESCED(100, 100, tn_cumulative_sum(even, 1, false));
    EXPECT_COALESCED(100, 100, tn_call("argsort", &even, 1, NULL));
    EXPECT_COALESCED(80, 100, tn_call("im2col", &images, 1, window));
    EXPECT_COALESCED(75, 100, tn_call("col2im", &columns, 1, window));
    EXPECT_COALESCED(50, 100, tn_max_pool2d(images, TN_SHAPE(2), NULL));
}

/* ---- Other GPUs ---- */

TestSuite(gpu, .fini = close_scope);

#define BF16(...) small(TN_SHAPE(__VA_ARGS__), TN_BFLOAT16)

Test(gpu, whose_cublas_refuses_bfloat16_multiplies_it_as_float32)
{
    setenv("TENON_EMULATOR_BFLOAT16", "off", 1);
    start_on_cuda();
    EXPECT_AS_ON_REF(tn_matmul(BF16(33, 700), T(BF16(20, 700))));
    cr_expect_eq(emulator_activity_so_far()->launches, 3, "two widenings and a narrowing");
    EXPECT_AS_ON_REF(tn_matmul(tn_flip(BF16(9, 70), TN_AXES(0)), shifted(BF16(70, 8), 1)));
    EXPECT_AS_ON_REF(tn_matmul(BF16(3, 1, 5, 6), BF16(4, 6, 7)));
    EXPECT_AS_ON_REF(tn_matmul(BF16(6, 1, 5, 6), BF16(4, 6, 7)));
    EXPECT_AS_ON_REF(tn_linear(BF16(2, 5, 600), BF16(7, 600), BF16(7)));
}

/* A split row needs scratch memory, for which only the pool can make room. */
Test(gpu, that_is_full_of_pooled_buffers_gives_them_up_for_a_named_kernel)
{
    setenv("TENON_EMULATOR_POOL", "on", 1);
    setenv("TENON_EMULATOR_MEMORY", "8M", 1);
    start_on_cuda();
    tn_tensor *x = tn_zeros(TN_SHAPE(2, 8192), TN_FLOAT32);
    tn_scope *scope = tn_scope_open();
    ASSERT_OK(tn_status_of(tn_empty(TN_SHAPE(7 << 20), TN_UINT8)));
    tn_scope_close(scope);
    EXPECT_VALUES(tn_slice(tn_softmax(x, TN_AXES(1)), TN_CUTS(TN_WHOLE, TN_AT(-1))), 1.0 / 8192,
                  1.0 / 8192);
    tn_device_stats stats;
    ASSERT_OK(tn_device_get_stats(NULL, &stats));
    cr_expect_lt(stats.bytes_pooled, 7 << 20);
}
