/* What a run does: its effects, its gradients and its memory. */
#include "graph/graphs.h"

#include <pthread.h>

GRAPH_SUITE(running);

Test(running, random_ops_draw_afresh_what_eager_ones_would)
{
    tn_tensor *generator = tn_generator(7), *twin = tn_generator(7);
    tn_tensor *x = begin_with(TN_RANK0);
    tn_graph *graph = end_with(tn_add(x, tn_uniform(generator, TN_SHAPE(1), 0, 1, 0)));
    double earlier = -1, drawn;
    for (int run = 0; run < 3; run++, earlier = drawn) {
        ASSERT_OK(tn_item(tn_uniform(twin, TN_SHAPE(1), 0, 1, 0), &drawn));
        EXPECT_VALUES(run_on(graph, tn_scalar(0)), drawn);
        cr_expect_neq(drawn, earlier);
    }
}

Test(running, writes_reach_captures_and_inputs_but_not_what_was_made_from_data)
{
    tn_tensor *state = VECTOR(TN_FLOAT32, 0, 0), *x = begin_with(TN_SHAPE(2));
    tn_tensor *local = VECTOR(TN_FLOAT32, 1, 2), *before = tn_copy(state);
    ASSERT_OK(tn_assign(local, tn_add(local, x)));
    ASSERT_OK(tn_assign(state, tn_add(state, local)));
    ASSERT_OK(tn_assign(x, tn_flip(x, TN_AXES(0))));
    tn_graph *graph = end_with(before);
    x = VECTOR(TN_FLOAT32, 10, 20);
    EXPECT_VALUES(run_on(graph, x), 0, 0);
    EXPECT_VALUES(x, 20, 10);
    EXPECT_VALUES(run_on(graph, x), 11, 22);
    EXPECT_VALUES(state, 32, 34);
}

Test(running, an_input_may_share_memory_with_what_is_written)
{
    tn_tensor *state = VECTOR(TN_FLOAT32, 1, 2, 3), *x = begin_with(TN_SHAPE(3));
    ASSERT_OK(tn_assign(state, tn_multiply(x, tn_scalar(10))));
    tn_graph *graph = end_with(tn_add(x, tn_scalar(0)));
    EXPECT_VALUES(run_on(graph, tn_flip(state, TN_AXES(0))), 10, 20, 30);
    EXPECT_VALUES(state, 30, 20, 10);
}

Test(running, results_are_the_callers_own)
{
    tn_tensor *x = begin_with(TN_SHAPE(2)), *outputs[3];
    tn_trace_output("first", tn_square(x));
    tn_trace_output("constant", tn_ones(TN_SHAPE(2), 0));
    tn_graph *graph = end_with(tn_square(x));
    for (int run = 0; run < 2; run++) {
        ASSERT_OK(tn_graph_run(graph, TENSORS(VECTOR(TN_FLOAT32, 2, 3)), outputs, 3));
        EXPECT_VALUES(outputs[1], 1, 1);
        ASSERT_OK(tn_fill(outputs[0], 0));
        ASSERT_OK(tn_fill(outputs[1], 0));
        EXPECT_VALUES(outputs[2], 4, 9);
    }
}

Test(running, a_traced_step_trains_its_parameters)
{
    tn_tensor *w = tn_parameter(VECTOR(TN_FLOAT32, 1, 2));
    tn_optimizer *optimizer;
    tn_sgd_options options = TN_SGD_DEFAULTS;
    options.rate = 0.25;
    ASSERT_OK(tn_sgd_new(&w, 1, &options, &optimizer));
    tn_tensor *x = begin_with(TN_SHAPE(2));
    ASSERT_OK(tn_optimizer_zero_grad(optimizer));
    tn_tensor *loss = total(tn_square(tn_subtract(w, x)));
    ASSERT_OK(tn_backward(loss));
    ASSERT_OK(tn_optimizer_step(optimizer));
    tn_graph *graph = end_with(loss);
    EXPECT_VALUES(w, 1, 2);
    cr_expect(!tn_has_grad(w));
    EXPECT_VALUES(run_on(graph, VECTOR(TN_FLOAT32, 5, 10)), 80); /* each step halves the distance */
    loss = run_on(graph, VECTOR(TN_FLOAT32, 5, 10));
    EXPECT_VALUES(loss, 20);
    cr_expect(!tn_requires_grad(loss));
    EXPECT_VALUES(w, 4, 8);
    EXPECT_VALUES(tn_grad_of(w), -4, -8);
    EXPECT_COUNT(stats_of(graph).compilations, 1);
    tn_optimizer_free(optimizer);
}

Test(running, gradients_add_up_over_runs_and_eager_passes)
{
    tn_tensor *w = tn_parameter(VECTOR(TN_FLOAT32, 1, 2));
    tn_tensor *loss = total(tn_multiply(begin_with(TN_SHAPE(2)), w));
    ASSERT_OK(tn_backward(loss));
    tn_graph *graph = end_with(loss);
    run_on(graph, VECTOR(TN_FLOAT32, 1, 2));
    ASSERT_OK(tn_backward(total(w)));
    run_on(graph, VECTOR(TN_FLOAT32, 10, 20));
    EXPECT_VALUES(tn_grad_of(w), 12, 23);
}

Test(running, eager_code_differentiates_through_a_graph_of_many_parameters)
{
    tn_tensor *weights[40];
    for (int i = 0; i < 40; i++)
        weights[i] = tn_parameter(VECTOR(TN_FLOAT32, i));
    tn_tensor *x = begin_with(TN_SHAPE(2)), *y = tn_square(x);
    for (int i = 0; i < 40; i++)
        y = tn_add(y, tn_multiply(weights[i], x));
    tn_graph *graph = end_with(y);
    x = tn_parameter(VECTOR(TN_FLOAT32, 1, 2));
    tn_tensor *first = run_on(graph, tn_negative(x)), *second = run_on(graph, x), *gradient;
    ASSERT_OK(tn_backward(total(tn_add(first, tn_multiply(second, tn_scalar(3))))));
    EXPECT_VALUES(tn_grad_of(x), 8 + 2 * 780, 16 + 2 * 780); /* 4 x² + 2 Σw x */
    EXPECT_VALUES(tn_grad_of(weights[39]), 6);
    EXPECT_FAILURE(
        tn_grad(total(second), &x, 1, &(tn_grad_options){.create_graph = true}, &gradient),
        TN_ERROR_AUTOGRAD, "second derivative");
    tn_set_grad_mode(false);
    cr_expect(!tn_requires_grad(run_on(graph, x)));
    ASSERT_OK(tn_fill(weights[3], 0));
    EXPECT_FAILURE(tn_backward_with(second, tn_ones_like(second)), TN_ERROR_AUTOGRAD,
                   "changed in place");
}

Test(running, the_backward_pass_sees_the_mask_of_its_own_run)
{
    tn_tensor *generator = tn_generator(1);
    tn_graph *graph = end_with(tn_dropout(begin_with(TN_SHAPE(64)), generator, 0.5, true));
    tn_tensor *x = tn_parameter(tn_ones(TN_SHAPE(64), 0)), *y = run_on(graph, x);
    run_on(graph, x);
    ASSERT_OK(tn_backward(total(y)));
    EXPECT_VALUES(total(tn_abs(tn_subtract(tn_grad_of(x), y))), 0);
}

Test(running, kept_nodes_have_values_and_gradients_with_any_pass_off)
{
    static const char *const passes[] = {"",         "lower",     "dead",      "common",
                                         "views",    "pooling",   "constants", "fuse",
                                         "epilogue", "recompute", "order",     "memory"};
    ASSERT_OK(tn_trace_begin());
    tn_tensor *x =
        tn_placeholder("x", TN_SHAPE(2), 0, &(tn_placeholder_options){.requires_grad = true});
    tn_tensor *hidden = tn_trace_keep("hidden", tn_multiply(x, tn_scalar(3)));
    tn_trace_output("unused", tn_sqrt(tn_subtract(x, x))); /* its derivative is infinite */
    tn_graph *graph = end_with(total(tn_square(hidden)));
    ASSERT_OK(tn_graph_set(graph, "x", VECTOR(TN_FLOAT32, 1, 2)));
    EXPECT_ERROR(tn_graph_value(graph, "y"), TN_ERROR_ARGUMENT, "no value yet");
    for (size_t i = 0; i < sizeof passes / sizeof *passes; i++) {
        ASSERT_OK(tn_graph_skip_passes(graph, passes[i]));
        ASSERT_OK(tn_graph_forward(graph));
        ASSERT_OK(tn_graph_backward(graph, "y", NULL));
        EXPECT_VALUES(tn_graph_value(graph, "hidden"), 3, 6);
        EXPECT_VALUES(tn_graph_grad(graph, "hidden"), 6, 12);
        EXPECT_VALUES(tn_graph_grad(graph, "x"), 18, 36);
    }
    EXPECT_TEXT(listing_of(graph, (tn_graph_print_options){.gradients = true}), "gradient of \"x\"",
                "[18. 36.]");
    EXPECT_FAILURE(tn_graph_skip_passes(graph, "Fuse, folding"), TN_ERROR_ARGUMENT, "\"folding\"",
                   "memory");
}

Test(running, a_trace_may_hold_second_derivatives)
{
    tn_tensor *x = tn_parameter(begin_with(TN_SHAPE(2))), *first, *second;
    ASSERT_OK(tn_grad(total(tn_multiply(tn_square(x), x)), &x, 1,
                      &(tn_grad_options){.create_graph = true}, &first));
    ASSERT_OK(tn_grad(total(first), &x, 1, NULL, &second));
    tn_graph *graph = end_with(second);
    EXPECT_VALUES(run_on(graph, VECTOR(TN_FLOAT32, 1, 2)), 6, 12);
}

Test(running, no_gradient_is_lost_behind_a_capture)
{
    tn_tensor *derived = tn_exp(tn_parameter(VECTOR(TN_FLOAT32, 1)));
    EXPECT_FAILURE(tn_backward(total(tn_add(begin_with(TN_SHAPE(1)), derived))), TN_ERROR_AUTOGRAD,
                   "before the trace began");
    ASSERT_OK(tn_trace_end(NULL));
}

Test(running, a_graph_may_span_devices)
{
    tn_device *ref;
    ASSERT_OK(tn_device_find("ref", &ref));
    tn_graph *graph = end_with(tn_to_mapped(
        tn_to(tn_square(tn_to(tn_negative(begin_with(TN_SHAPE(2))), ref)), NULL), NULL));
    tn_tensor *y = run_on(graph, VECTOR(TN_FLOAT32, 2, 3));
    EXPECT_VALUES(y, 4, 9);
    cr_expect(tn_is_mapped(y));
}

Test(running, an_empty_input_may_have_storage_or_none)
{
    tn_graph *graph = end_with(begin_with_batch(TN_SHAPE(4)));
    tn_tensor *view = tn_slice(counting(TN_SHAPE(3)), TN_CUTS(TN_RANGE(3, 3)));
    tn_tensor *empties[] = {view, counting(TN_SHAPE(0)), view};
    for (int i = 0; i < 3; i++) {
        EXPECT_SHAPE(run_on(graph, empties[i]), "(0)");
        tn_tensor *x = tn_parameter(empties[i]);
        ASSERT_OK(tn_backward_with(run_on(graph, x), empties[i]));
        EXPECT_SHAPE(tn_grad_of(x), "(0)");
    }
}

Test(running, a_scalar_may_be_a_parameter_a_gradient_or_an_input)
{
    tn_tensor *outer = tn_parameter(tn_zeros(TN_RANK0, TN_FLOAT64)), *gradient;
    ASSERT_OK(tn_trace_begin());
    tn_tensor *inner = tn_parameter(tn_scalar(3));
    ASSERT_OK(tn_set_grad(outer, tn_scalar(0.1)));
    tn_tensor *x =
        tn_placeholder("x", TN_RANK0, TN_FLOAT64, &(tn_placeholder_options){.requires_grad = true});
    ASSERT_OK(tn_grad(tn_square(inner), &inner, 1, NULL, &gradient));
    tn_graph *graph = end_with(tn_add(x, gradient));
    ASSERT_OK(tn_graph_set(graph, "x", tn_scalar(0.1)));
    ASSERT_OK(tn_graph_forward(graph));
    EXPECT_VALUES(tn_graph_value(graph, "y"), 6 + 0.1);
    EXPECT_VALUES(tn_grad_of(outer), 0.1);
}

Test(running, two_handles_to_a_parameter_have_one_gradient)
{
    tn_tensor *w = tn_parameter(VECTOR(TN_FLOAT32, 1, 2)), *same = tn_dropout(w, NULL, 0.5, false);
    tn_tensor *x = begin_with(TN_SHAPE(2));
    ASSERT_OK(tn_backward(total(tn_add(tn_multiply(w, x), same))));
    tn_graph *graph = end_with(x);
    ASSERT_OK(tn_status_of(run_on(graph, VECTOR(TN_FLOAT32, 10, 20))));
    EXPECT_VALUES(tn_grad_of(w), 11, 21);
}

Test(running, a_traced_gradient_passes_through_an_input_to_its_target)
{
    tn_tensor *w = tn_parameter(VECTOR(TN_FLOAT32, 1, 2)), *gradient;
    ASSERT_OK(tn_grad(total(tn_multiply(begin_with(TN_SHAPE(2)), w)), &w, 1, NULL, &gradient));
    tn_graph *graph = end_with(gradient);
    EXPECT_VALUES(run_on(graph, tn_square(w)), 3, 12); /* of w³ */
}

Test(running, results_have_no_history_when_grad_mode_is_off)
{
    tn_tensor *w = tn_parameter(VECTOR(TN_FLOAT32, 1, 2)), *gradient;
    tn_tensor *y = total(tn_multiply(begin_with(TN_SHAPE(2)), w));
    ASSERT_OK(tn_grad(y, &w, 1, NULL, &gradient));
    tn_graph *graph = end_with(y);
    tn_set_grad_mode(false);
    for (int compiled = 0; compiled < 2; compiled++) {
        ASSERT_OK(tn_graph_skip_passes(graph, compiled ? "" : "lower"));
        y = run_on(graph, VECTOR(TN_FLOAT32, 1, 1));
        EXPECT_VALUES(y, 3);
        cr_expect(!tn_requires_grad(y));
    }
}

Test(running, a_backward_pass_by_name_may_cross_an_earlier_run)
{
    tn_tensor *x = begin_with(TN_SHAPE(1)), *z = tn_placeholder("z", TN_SHAPE(1), 0, NULL);
    tn_graph *graph = end_with(tn_multiply(x, z));
    x = tn_parameter(VECTOR(TN_FLOAT32, 2));
    z = tn_graph_call(graph, TENSORS(x, x));
    ASSERT_OK(tn_graph_skip_passes(graph, "lower") || tn_graph_set(graph, "x", x) ||
              tn_graph_set(graph, "z", z) || tn_graph_forward(graph) ||
              tn_graph_backward(graph, "y", NULL));
    EXPECT_VALUES(tn_graph_grad(graph, "x"), 12); /* of x³ */
    EXPECT_VALUES(tn_graph_grad(graph, "z"), 2);
}

static void *run_often(void *graph)
{
    double sum = 0, value = 0;
    for (int i = 1; i <= 50; i++) {
        tn_scope *scope = tn_scope_open();
        sum += tn_item(run_on(graph, tn_ones(TN_SHAPE(i, 3), 0)), &value) ? NAN : value;
        tn_scope_close(scope);
    }
    return sum == 6 * 1275 ? graph : NULL;
}

Test(running, threads_share_a_graph_over_more_sizes_than_it_keeps)
{
    tn_tensor *x = begin_with_batch(TN_SHAPE(4, 3));
    tn_graph *graph = end_with(total(tn_add(x, tn_mean(x, TN_AXES(0), true))));
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        ASSERT_OK(pthread_create(&threads[i], NULL, run_often, graph));
    for (int i = 0; i < 3; i++) {
        void *result;
        ASSERT_OK(pthread_join(threads[i], &result));
        cr_expect_not_null(result);
    }
}
