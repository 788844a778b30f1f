/* What the passes save. That they change no result is for `tenon check --suite graphs`. */
#include "graph/graphs.h"

#include <math.h>

GRAPH_SUITE(passes);

static int64_t steps_without(tn_graph *graph, const char *skipped, tn_tensor *x)
{
    ASSERT_OK(tn_graph_skip_passes(graph, skipped));
    ASSERT_OK(tn_status_of(run_on(graph, x)));
    return stats_of(graph).steps;
}

Test(passes, the_benchmarks_chain_is_one_kernel)
{
    tn_tensor *y = counting(TN_SHAPE(8, 5)), *z = counting(TN_SHAPE(5)),
              *x = begin_with(TN_SHAPE(8, 5));
    tn_tensor *gated = tn_multiply(tn_tanh(tn_add(tn_multiply(x, y), z)), tn_sigmoid(x));
    tn_graph *graph = end_with(tn_add(gated, tn_divide(tn_relu(y), tn_scalar(2))));
    EXPECT_COUNT(steps_without(graph, "", y), 1);
    EXPECT_COUNT(stats_of(graph).scratch_bytes, 0);
    EXPECT_COUNT(steps_without(graph, "fuse", y), 8);
}

Test(passes, a_chain_fuses_through_views_into_a_sum)
{
    tn_tensor *x = tn_square(begin_with(TN_SHAPE(2, 6)));
    x = tn_negative(tn_matrix_transpose(tn_reshape(x, TN_SHAPE(4, 3))));
    tn_graph *graph = end_with(tn_sum(tn_flip(x, TN_AXES(0)), TN_AXES(1), false));
    EXPECT_VALUES(run_on(graph, counting(TN_SHAPE(2, 6))), -214, -166, -126);
    EXPECT_COUNT(stats_of(graph).steps, 1);
}

Test(passes, one_kernel_gives_several_outputs)
{
    tn_tensor *shared = tn_square(begin_with(TN_SHAPE(2))), *outputs[2];
    tn_trace_output("first", tn_negative(shared));
    tn_graph *graph = end_with(tn_add(shared, tn_scalar(1)));
    ASSERT_OK(tn_graph_run(graph, TENSORS(VECTOR(TN_FLOAT32, 2, 3)), outputs, 2));
    EXPECT_VALUES(outputs[0], -4, -9);
    EXPECT_VALUES(outputs[1], 5, 10);
    EXPECT_COUNT(stats_of(graph).steps, 1);
}

Test(passes, a_bias_and_an_activation_join_their_product)
{
    tn_tensor *w = counting(TN_SHAPE(2, 2)), *b = VECTOR(TN_FLOAT32, -5, 1);
    tn_graph *graph = end_with(tn_relu(tn_add(tn_matmul(begin_with(TN_SHAPE(2, 2)), w), b)));
    EXPECT_VALUES(run_on(graph, w), 0, 4, 1, 12);
    EXPECT_COUNT(stats_of(graph).steps, 1);
    EXPECT_COUNT(steps_without(graph, "epilogue", w), 2);
}

Test(passes, a_linear_layer_is_one_step_with_or_without_its_activation)
{
    tn_tensor *w = counting(TN_SHAPE(2, 2)), *b = VECTOR(TN_FLOAT32, -5, 1);
    tn_graph *plain = end_with(tn_linear(begin_with(TN_SHAPE(2, 2)), w, b));
    tn_graph *active = end_with(tn_relu(tn_linear(begin_with(TN_SHAPE(2, 2)), w, b)));
    EXPECT_VALUES(run_on(plain, w), -4, 4, -2, 14);
    EXPECT_VALUES(run_on(active, w), 0, 4, 0, 14);
    EXPECT_COUNT(stats_of(plain).steps, 1);
    EXPECT_COUNT(stats_of(active).steps, 1);
}

Test(passes, a_product_that_is_read_before_it_is_overwritten_stays)
{
    tn_tensor *w = counting(TN_SHAPE(2, 2)), *sums = tn_matmul(begin_with(TN_SHAPE(2, 2)), w);
    tn_tensor *before = total(sums);
    ASSERT_OK(tn_call_into(sums, "negative", &sums, 1, NULL));
    tn_trace_keep("sums", sums);
    tn_graph *graph = end_with(before);
    EXPECT_VALUES(run_on(graph, w), 22);
    EXPECT_VALUES(tn_graph_value(graph, "sums"), -2, -3, -6, -11);
}

Test(passes, dead_common_and_copying_steps_go)
{
    tn_tensor *x = begin_with(TN_SHAPE(2, 2));
    tn_matmul(x, tn_exp(x));
    tn_graph *graph = end_with(tn_matmul(tn_matmul(x, x), tn_copy(tn_matmul(x, x))));
    x = counting(TN_SHAPE(2, 2));
    EXPECT_VALUES(run_on(graph, x), 22, 39, 78, 139);
    EXPECT_COUNT(stats_of(graph).steps, 2);
    EXPECT_COUNT(steps_without(graph, "dead", x), 5);
    EXPECT_COUNT(steps_without(graph, "common", x), 3);
    EXPECT_COUNT(steps_without(graph, "views,epilogue", x), 3);
}

/* Each window's gradient is its weight. */
static tn_graph *pooled_with_gradient(tn_tensor *weights)
{
    tn_tensor *x = tn_parameter(begin_with(TN_SHAPE(1, 2, 200))), *gradient;
    tn_tensor *pooled = tn_max_pool2d(tn_relu(x), TN_SHAPE(2), NULL);
    ASSERT_OK(tn_grad(total(tn_multiply(pooled, weights)), &x, 1, NULL, &gradient));
    tn_trace_keep("pooled", tn_detach(pooled));
    return end_with(gradient);
}

static tn_tensor *first_columns(tn_tensor *x, int64_t count)
{
    return tn_slice(x, TN_CUTS(TN_WHOLE, TN_WHOLE, TN_RANGE(0, count)));
}

Test(passes, a_pool_goes_before_its_relu)
{
    tn_tensor *x = tn_zeros(TN_SHAPE(1, 2, 200), TN_FLOAT32);
    tn_tensor *windows = VECTOR(TN_FLOAT32, -1, 3, -2, -1, 5, NAN, 3, 2, -3, -4, 9, NAN);
    ASSERT_OK(tn_assign(first_columns(x, 6), tn_reshape(windows, TN_SHAPE(1, 2, 6))));
    tn_graph *graph = pooled_with_gradient(tn_add(counting(TN_SHAPE(100)), tn_scalar(1)));
    int64_t bytes[2];
    for (int skipped = 0; skipped < 2; skipped++) {
        ASSERT_OK(tn_graph_skip_passes(graph, skipped ? "pooling,memory" : "memory"));
        EXPECT_VALUES(first_columns(run_on(graph, x), 6), 0, 1, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0);
        EXPECT_VALUES(first_columns(tn_graph_value(graph, "pooled"), 3), 3, 0, NAN);
        bytes[skipped] = stats_of(graph).scratch_bytes;
    }
    /* Two buffers, of the ReLU's result and of its gradient, go from 400 elements to 100. */
    cr_expect_geq(bytes[1] - bytes[0], 2 * sizeof(float) * 300);
}

Test(passes, a_pool_with_a_window_in_the_padding_stays_after_its_relu)
{
    const tn_pool_options options = {.padding = TN_SHAPE(1, 0), .dilation = TN_SHAPE(2, 1)};
    tn_tensor *x = begin_with(TN_SHAPE(1, 1, 2));
    tn_graph *graph = end_with(tn_max_pool2d(tn_relu(x), TN_SHAPE(2), &options));
    EXPECT_VALUES(run_on(graph, counting(TN_SHAPE(1, 1, 2))), -INFINITY);
}

Test(passes, a_relu_whose_input_is_overwritten_keeps_its_gradient)
{
    tn_tensor *given = tn_copy(begin_with(TN_SHAPE(1, 2, 2))), *gradient;
    tn_tensor *x = tn_parameter(given), *pooled = tn_max_pool2d(tn_relu(x), TN_SHAPE(2), NULL);
    tn_set_grad_mode(false);
    ASSERT_OK(tn_assign(x, tn_negative(x)));
    tn_set_grad_mode(true);
    ASSERT_OK(tn_grad(total(tn_square(pooled)), &x, 1, NULL, &gradient));
    tn_trace_keep("negated", tn_detach(x));
    tn_graph *graph = end_with(gradient);
    EXPECT_VALUES(run_on(graph, counting(TN_SHAPE(1, 2, 2))), 0, 0, 0, 6);
}

Test(passes, constants_are_made_once)
{
    tn_tensor *x = begin_with(TN_SHAPE(3));
    tn_graph *graph = end_with(tn_add(x, tn_square(tn_arange(0, 3, 1, TN_FLOAT32))));
    for (int run = 0; run < 2; run++)
        EXPECT_VALUES(run_on(graph, counting(TN_SHAPE(3))), 0, 2, 6);
    EXPECT_TEXT(listing_of(graph, (tn_graph_print_options){.stage = TN_GRAPH_COMPILED}),
                "arange+square", ", once\nstep 1: map add ");
}

Test(passes, scratch_memory_is_used_again)
{
    tn_tensor *w = tn_zeros(TN_SHAPE(16, 16), 0), *x = begin_with(TN_SHAPE(16, 16));
    for (int layer = 0; layer < 20; layer++)
        x = tn_matmul(x, w);
    tn_graph *graph = end_with(x);
    steps_without(graph, "", w);
    EXPECT_COUNT(stats_of(graph).scratch_bytes, 2048);
    steps_without(graph, "memory", w);
    EXPECT_COUNT(stats_of(graph).scratch_bytes, 19456);
}

enum { NORM_ROWS = 1024, NORM_WIDTH = 64, NORM_LAYERS = 6 };

/* Gives the gradient of the matrix that every layer multiplies its normalised input by. */
static tn_graph *normalised_layers(void)
{
    tn_tensor *w = tn_parameter(tn_sin(counting(TN_SHAPE(NORM_WIDTH, NORM_WIDTH)))), *gradient;
    tn_tensor *x = begin_with(TN_SHAPE(NORM_ROWS, NORM_WIDTH));
    for (int layer = 0; layer < NORM_LAYERS; layer++)
        x = tn_matmul(tn_layer_norm(x, TN_SHAPE(NORM_WIDTH), NULL, NULL, 1e-5), w);
    ASSERT_OK(tn_grad(total(x), &w, 1, NULL, &gradient));
    return end_with(gradient);
}

Test(passes, a_norm_is_computed_again_and_not_kept)
{
    tn_tensor *x = tn_cos(counting(TN_SHAPE(NORM_ROWS, NORM_WIDTH))), *gradients[2];
    tn_graph *graph = normalised_layers();
    int64_t bytes[2];
    for (int skipped = 0; skipped < 2; skipped++) {
        ASSERT_OK(tn_graph_skip_passes(graph, skipped ? "recompute" : ""));
        gradients[skipped] = run_on(graph, x);
        bytes[skipped] = stats_of(graph).scratch_bytes;
    }
    EXPECT_VALUES(total(tn_abs(tn_subtract(gradients[0], gradients[1]))), 0);
    cr_expect_geq(bytes[1] - bytes[0], (NORM_LAYERS - 2) * sizeof(float) * NORM_ROWS * NORM_WIDTH);
}

Test(passes, a_value_is_computed_again_only_from_inputs_that_are_unchanged)
{
    tn_tensor *ones = tn_ones(TN_SHAPE(1 << 16, 1), TN_FLOAT32);
    for (int overwrites = 0; overwrites < 2; overwrites++) {
        tn_tensor *w = tn_parameter(tn_ones(TN_SHAPE(1, 2), TN_FLOAT32)), *gradient;
        tn_tensor *x = begin_with(TN_SHAPE(1 << 16, 1));
        tn_tensor *loss = total(tn_matmul(tn_add(x, tn_scalar(1)), w));
        if (overwrites)
            ASSERT_OK(tn_assign(x, tn_add(x, tn_detach(loss))));
        ASSERT_OK(tn_grad(loss, &w, 1, NULL, &gradient));
        tn_trace_keep("loss", tn_detach(loss));
        tn_graph *graph = end_with(gradient);
        const int64_t plain = steps_without(graph, "recompute", tn_copy(ones));
        EXPECT_COUNT(steps_without(graph, "", tn_copy(ones)), plain + !overwrites);
        EXPECT_VALUES(run_on(graph, tn_copy(ones)), 1 << 17, 1 << 17);
    }
}

/* The second forward pass reads the values that were made again for the first backward one. */
Test(passes, a_value_that_was_computed_again_may_feed_a_second_pass)
{
    enum { ROWS = 1 << 16, TERMS = 4 };
    tn_tensor *w = tn_parameter(tn_ones(TN_SHAPE(1, 2), TN_FLOAT32)), *terms[TERMS], *gradient;
    tn_tensor *x = begin_with(TN_SHAPE(ROWS, 1)), *sum = tn_scalar(0);
    for (int pass = 0; pass < 2; pass++) {
        tn_tensor *loss = tn_scalar(0);
        for (int i = 0; i < TERMS; i++) {
            terms[i] = pass ? tn_multiply(terms[i], tn_scalar(2)) : tn_add(x, tn_scalar(i));
            loss = tn_add(loss, total(tn_matmul(terms[i], w)));
        }
        ASSERT_OK(tn_grad(loss, &w, 1, NULL, &gradient));
        sum = tn_add(sum, tn_add(gradient, tn_detach(loss)));
    }
    tn_graph *graph = end_with(sum);
    EXPECT_VALUES(run_on(graph, tn_ones(TN_SHAPE(ROWS, 1), TN_FLOAT32)), 90 * ROWS, 90 * ROWS);
}

static int count_of(const char *text, const char *word)
{
    int count = 0;
    for (; (text = strstr(text, word)); text++)
        count++;
    return count;
}

Test(passes, adamw_is_one_pass_a_parameter_and_later_steps_allocate_nothing)
{
    tn_tensor *weights[] = {tn_parameter(counting(TN_SHAPE(5, 7))),
                            tn_parameter(counting(TN_SHAPE(7, 3)))};
    tn_tensor *data = counting(TN_SHAPE(24, 5));
    tn_optimizer *optimizer;
    ASSERT_OK(tn_adamw_new(weights, 2, NULL, &optimizer));
    tn_tensor *x = begin_with_batch(TN_SHAPE(4, 5));
    tn_tensor *loss =
        tn_mean(tn_matmul(tn_relu(tn_matmul(x, weights[0])), weights[1]), TN_ALL_AXES, false);
    ASSERT_OK(tn_backward(loss) || tn_optimizer_step(optimizer) ||
              tn_optimizer_zero_grad(optimizer));
    tn_graph *graph = end_with(loss);
    tn_device_stats first, later;
    for (int64_t start = 0; start < 24; start += 4) {
        tn_scope *scope = tn_scope_open();
        ASSERT_OK(tn_status_of(run_on(graph, tn_slice(data, TN_CUTS(TN_RANGE(start, start + 4))))));
        tn_scope_close(scope);
        ASSERT_OK(tn_device_get_stats(NULL, start ? &later : &first));
    }
#ifdef __SANITIZE_ADDRESS__
    EXPECT_COUNT(later.allocations,
                 first.allocations + 5); /* there is no pool: one for each loss */
#else
    EXPECT_COUNT(later.allocations, first.allocations);
#endif
    EXPECT_COUNT(later.peak_bytes_in_use, first.peak_bytes_in_use);
    EXPECT_COUNT(stats_of(graph).compilations, 1);
    const char *listing = listing_of(graph, (tn_graph_print_options){.stage = TN_GRAPH_COMPILED});
    EXPECT_COUNT(count_of(listing, "float32 (35)\n"), 1);
    EXPECT_COUNT(count_of(listing, "float32 (21)\n"), 1);
    tn_optimizer_free(optimizer);
}

Test(passes, a_chain_of_50000_nodes_and_its_gradient_compile)
{
    tn_tensor *x = tn_parameter(begin_with(TN_SHAPE(2))), *y = x, *gradient;
    for (int i = 0; i < 50000; i++)
        y = i % 2 ? tn_add(y, x) : tn_flip(y, TN_AXES(0));
    ASSERT_OK(tn_grad(total(y), &x, 1, NULL, &gradient));
    tn_graph *graph = end_with(tn_stack(TENSORS(tn_detach(y), gradient), 0));
    EXPECT_VALUES(run_on(graph, VECTOR(TN_FLOAT32, 1, 2)), 37501, 37502, 25001, 25001);
}

typedef struct deep_model {
    tn_tensor *weights[8], *labels;
    tn_optimizer *optimizer;
} deep_model;

static tn_status train_deep_model(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    const deep_model *model = context;
    tn_tensor *x = inputs[0];
    for (int i = 0; i < 8; i++)
        x = tn_matmul(x, model->weights[i]);
    tn_status status = tn_backward(outputs[0] = tn_cross_entropy(x, model->labels, NULL));
    status = status ? status : tn_optimizer_step(model->optimizer);
    return status ? status : tn_optimizer_zero_grad(model->optimizer);
}

static tn_graph *trace_deep_model(deep_model *model, tn_tensor *x, const char *skipped)
{
    for (int i = 0; i < 8; i++)
        model->weights[i] = tn_parameter(tn_full(TN_SHAPE(64, 64), (i + 1) / 256.0, TN_FLOAT32));
    model->labels = tn_zeros(TN_SHAPE(1), TN_INT64);
    ASSERT_OK(tn_adamw_new(model->weights, 8, NULL, &model->optimizer));
    tn_graph *graph;
    ASSERT_OK(tn_trace(train_deep_model, model, &x, 1, 1, NULL, &graph));
    ASSERT_OK(tn_graph_skip_passes(graph, skipped));
    return graph;
}

Test(passes, an_optimiser_uses_each_gradient_at_once_but_not_after_a_bad_label)
{
    const int64_t gradient_bytes = (int64_t)64 * 64 * 4;
    tn_tensor *x = tn_ones(TN_SHAPE(1, 64), TN_FLOAT32);
    deep_model early, late;
    tn_graph *ordered = trace_deep_model(&early, x, ""),
             *plain = trace_deep_model(&late, x, "order");
    ASSERT_OK(tn_assign(early.labels, tn_scalar_int(64)));
    cr_assert_neq(tn_status_of(run_on(ordered, x)), TN_OK);
    ASSERT_OK(tn_assign(early.labels, tn_scalar_int(0)));
    for (int step = 0; step < 2; step++) {
        ASSERT_OK(tn_status_of(run_on(ordered, x)));
        ASSERT_OK(tn_status_of(run_on(plain, x)));
    }
    cr_expect_lt(stats_of(ordered).scratch_bytes, 3 * gradient_bytes);
    cr_expect_geq(stats_of(plain).scratch_bytes, 8 * gradient_bytes);
    for (int i = 0; i < 8; i++)
        EXPECT_VALUES(tn_all(tn_equal(early.weights[i], late.weights[i]), TN_ALL_AXES, false), 1);
    tn_graph_free(ordered);
    tn_graph_free(plain);
    tn_optimizer_free(early.optimizer);
    tn_optimizer_free(late.optimizer);
}

Test(passes, a_bad_index_is_an_error_unless_nothing_needs_what_it_reads)
{
    tn_tensor *bad = INTEGER_VECTOR(TN_INT64, 7), *x = begin_with(TN_SHAPE(3));
    tn_take(x, bad, 0);
    tn_graph *unused = end_with(tn_negative(x));
    x = begin_with(TN_SHAPE(3));
    tn_graph *used = end_with(tn_multiply(tn_take(x, bad, 0), tn_scalar(0)));
    x = VECTOR(TN_FLOAT32, 1, 2, 3);
    EXPECT_ERROR(run_on(used, x), TN_ERROR_INDEX, "index 7");
    EXPECT_VALUES(run_on(unused, x), -1, -2, -3);
    ASSERT_OK(tn_graph_skip_passes(unused, "dead"));
    EXPECT_ERROR(run_on(unused, x), TN_ERROR_INDEX, "index 7");
}

typedef struct two_heads {
    tn_tensor *weights[2];
    tn_optimizer *optimizer;
} two_heads;

/* It gives no loss, so only the backward pass reads the labels. */
static tn_status train_two_heads(void *context, tn_tensor *const *labels, tn_tensor **outputs)
{
    const two_heads *model = context;
    tn_tensor *x = tn_ones(TN_SHAPE(1, 64), TN_FLOAT32), *losses[2];
    for (int i = 0; i < 2; i++)
        losses[i] = tn_cross_entropy(tn_matmul(x, model->weights[i]), labels[i], NULL);
    outputs[0] = x;
    tn_status status = tn_backward(tn_add(losses[0], losses[1]));
    status = status ? status : tn_optimizer_step(model->optimizer);
    return status ? status : tn_optimizer_zero_grad(model->optimizer);
}

Test(passes, a_bad_label_changes_no_parameter_where_the_loss_is_dropped)
{
    two_heads model;
    for (int i = 0; i < 2; i++)
        model.weights[i] = tn_parameter(tn_ones(TN_SHAPE(64, 64), TN_FLOAT32));
    ASSERT_OK(tn_adamw_new(model.weights, 2, NULL, &model.optimizer));
    tn_tensor *good = INTEGER_VECTOR(TN_INT64, 0), *bad = INTEGER_VECTOR(TN_INT64, 64);
    tn_graph *graph;
    ASSERT_OK(tn_trace(train_two_heads, &model, TENSORS(good, bad), 1, NULL, &graph));
    EXPECT_ERROR(tn_graph_call(graph, TENSORS(good, bad)), TN_ERROR_INDEX, "64");
    EXPECT_ERROR(tn_graph_call(graph, TENSORS(bad, good)), TN_ERROR_INDEX, "64");
    for (int i = 0; i < 2; i++)
        EXPECT_VALUES(tn_min(model.weights[i], TN_ALL_AXES, false), 1);
    tn_graph_free(graph);
    tn_optimizer_free(model.optimizer);
}
