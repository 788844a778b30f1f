/* Building a graph, and what is refused on the way. */
#include "graph/graphs.h"

GRAPH_SUITE(tracing);

static tn_status scaled_sum(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    outputs[0] = tn_add(tn_multiply(inputs[0], context), inputs[1]);
    outputs[1] = total(outputs[0]);
    return tn_status_of(outputs[1]);
}

Test(tracing, a_function_runs_at_any_size_and_reads_its_captures_anew)
{
    tn_tensor *scale = VECTOR(TN_FLOAT32, 10), *outputs[2];
    tn_trace_options options = {.dimensions = (const char *[]){"n", "n"}};
    tn_graph *graph;
    ASSERT_OK(tn_trace(scaled_sum, scale, TENSORS(counting(TN_SHAPE(4)), counting(TN_SHAPE(4))), 2,
                       &options, &graph));
    ASSERT_OK(tn_graph_run(
        owned(graph), TENSORS(VECTOR(TN_FLOAT32, 1, 2), VECTOR(TN_FLOAT32, 3, 4)), outputs, 2));
    EXPECT_VALUES(outputs[0], 13, 24);
    EXPECT_VALUES(outputs[1], 37);
    ASSERT_OK(tn_fill(scale, -1));
    ASSERT_OK(tn_graph_run(graph, TENSORS(VECTOR(TN_FLOAT32, 1, 2), VECTOR(TN_FLOAT32, 3, 4)),
                           outputs, 2));
    EXPECT_VALUES(outputs[1], 4);
    ASSERT_OK(
        tn_graph_run(graph, TENSORS(counting(TN_SHAPE(0)), counting(TN_SHAPE(0))), outputs, 2));
    EXPECT_SHAPE(outputs[0], "(0)");
    EXPECT_VALUES(outputs[1], 0);
}

Test(tracing, a_dimension_is_a_scalar_a_shape_and_a_slice_bound)
{
    tn_tensor *x = begin_with_batch(TN_SHAPE(6, 2));
    tn_extent batch = tn_extent_of(x, 0), twice = tn_extent_multiply(batch, 2);
    tn_tensor *flat =
        tn_add(tn_reshape(x, TN_SHAPE(twice)), tn_arange(0, (double)twice, 1, TN_FLOAT32));
    tn_tensor *middle =
        tn_slice(flat, TN_CUTS(TN_RANGE(tn_extent_divide(batch, 2), tn_extent_add(batch, 1))));
    tn_graph *graph = end_with(tn_multiply(middle, tn_extent_scalar(batch)));
    EXPECT_VALUES(run_on(graph, counting(TN_SHAPE(3, 2))), 6, 12, 18);
    EXPECT_VALUES(run_on(graph, counting(TN_SHAPE(1, 2))), 0, 2);
}

Test(tracing, the_greater_of_two_sizes_is_chosen_at_each_run)
{
    tn_tensor *x = begin_with_batch(TN_SHAPE(6));
    tn_extent size = tn_extent_maximum(tn_extent_of(x, 0), 3);
    tn_graph *graph = end_with(tn_multiply(total(x), tn_extent_scalar(size)));
    EXPECT_VALUES(run_on(graph, VECTOR(TN_FLOAT32, 1, 1)), 6);
    EXPECT_VALUES(run_on(graph, VECTOR(TN_FLOAT32, 1, 1, 1, 1)), 16);
}

Test(tracing, a_name_stays_text_in_a_drawing)
{
    tn_graph *graph = end_with(tn_exp(tn_trace_keep("\"a&lt;\\", tn_sin(begin_with(TN_SHAPE(2))))));
    EXPECT_TEXT(listing_of(graph, (tn_graph_print_options){.dot = true}), "\\\"a&amp;lt;\\\\");
}

Test(tracing, a_dimension_that_no_input_has_is_set_by_name)
{
    tn_tensor *x = begin_with(TN_SHAPE(5));
    tn_graph *graph = end_with(tn_slice(x, TN_CUTS(TN_RANGE(0, tn_dimension("length", 3)))));
    EXPECT_ERROR(run_on(graph, counting(TN_SHAPE(5))), TN_ERROR_ARGUMENT, "\"length\"",
                 "set_dimension");
    ASSERT_OK(tn_graph_set_dimension(graph, "length", 2));
    EXPECT_VALUES(run_on(graph, counting(TN_SHAPE(5))), 0, 1);
}

Test(tracing, shapes_are_checked_before_there_is_data)
{
    tn_tensor *x = begin_with_batch(TN_SHAPE(8, 3));
    EXPECT_ERROR(tn_matmul(x, x), TN_ERROR_SHAPE, "matmul", "(8, 3)");
    EXPECT_ERROR(tn_add(x, tn_zeros(TN_SHAPE(8, 3), 0)), TN_ERROR_SHAPE, "only for the example",
                 "batch = 7");
    tn_tensor *other = tn_placeholder("z", TN_SHAPE(tn_dimension("rows", 8), 3), 0, NULL);
    EXPECT_ERROR(tn_add(x, other), TN_ERROR_SHAPE, "batch = 7", "rows = 6");
    ASSERT_OK(tn_status_of(tn_reshape(x, TN_SHAPE(-1, 2)))); /* it holds for every even batch */
    ASSERT_OK(tn_trace_end(NULL));
}

static void expect_failed_trace(const char *first, const char *second)
{
    tn_graph *graph;
    cr_expect_neq(tn_trace_end(&graph), TN_OK);
    EXPECT_TEXT(tn_last_error(), first, second);
    cr_expect_null(graph);
}

Test(tracing, reading_a_value_or_a_named_size_fails_the_trace)
{
    double value;
    tn_item(total(begin_with(TN_SHAPE(2))), &value);
    expect_failed_trace("node 1 (sum)", "cannot be read");
    tn_tensor *outside = VECTOR(TN_FLOAT64, 1);
    begin_with(TN_SHAPE(2));
    tn_item(outside, &value);
    expect_failed_trace("from outside the trace", "cannot be read");
    tn_size(begin_with_batch(TN_SHAPE(4, 3)), 0);
    expect_failed_trace("size 0 of input \"x\", of shape (batch, 3)", "C number");
    tn_element_count(tn_flatten(tn_exp(begin_with_batch(TN_SHAPE(4, 3))), 0, -1));
    expect_failed_trace("node 3 (flatten)", "C number");
    tn_zeros(TN_SHAPE(tn_extent_of(begin_with_batch(TN_SHAPE(4)), 0) + 1), 0);
    expect_failed_trace("shape", "C number");
    tn_tensor *x = begin_with_batch(TN_SHAPE(4));
    tn_slice(x, TN_CUTS(TN_RANGE(0, tn_extent_of(x, 0) / 2)));
    expect_failed_trace("stops", "C number");
    x = begin_with_batch(TN_SHAPE(4));
    tn_multiply(x, tn_scalar(1.0F / (float)tn_extent_of(x, 0)));
    expect_failed_trace("tn_extent_scalar", "C number");
    tn_full(TN_SHAPE(2), 1 / (double)tn_extent_of(begin_with_batch(TN_SHAPE(4)), 0), 0);
    expect_failed_trace("tn_extent_scalar", "C number");
    tn_print(stdout, begin_with(TN_SHAPE(2)), NULL);
    expect_failed_trace("input \"x\"", "cannot be read");
    begin_with(TN_SHAPE(2));
    tn_print_exact(stdout, outside);
    expect_failed_trace("from outside the trace", "cannot be read");
}

Test(tracing, a_size_that_seemed_fixed_is_held_to_what_was_read)
{
    tn_tensor *head = tn_slice(begin_with_batch(TN_SHAPE(8)), TN_CUTS(TN_RANGE(0, 3)));
    tn_graph *graph = end_with(tn_divide(head, tn_scalar((double)tn_size(head, 0))));
    EXPECT_VALUES(run_on(graph, VECTOR(TN_FLOAT32, 3, 6, 9, 1)), 1, 2, 3);
    EXPECT_ERROR(run_on(graph, VECTOR(TN_FLOAT32, 3, 6)), TN_ERROR_SHAPE, "(slice) is 2",
                 "C number 3");
}

Test(tracing, what_depends_on_data_is_refused)
{
    tn_tensor *x = begin_with(TN_SHAPE(2));
    EXPECT_FAILURE(tn_nonzero(x, (tn_tensor *[1]){0}), TN_ERROR_UNSUPPORTED, "nonzero",
                   "cannot be traced");
    ASSERT_OK(tn_trace_end(NULL));
}

Test(tracing, a_traced_tensor_is_an_error_after_its_trace)
{
    tn_tensor *x = begin_with(TN_SHAPE(2));
    tn_tensor *derived = tn_exp(tn_parameter(x)), *gradient;
    tn_graph *graph = end_with(x);
    float values[2];
    tn_tensor *real = counting(TN_SHAPE(2));
    EXPECT_FAILURE(tn_call_into(x, "add", TENSORS(real, real), NULL), TN_ERROR_ARGUMENT,
                   "made in a trace");
    EXPECT_FAILURE(tn_grad(derived, &derived, 1, &(tn_grad_options){.cotangent = real}, &gradient),
                   TN_ERROR_ARGUMENT, "made in a trace");
    EXPECT_ERROR(tn_exp(x), TN_ERROR_ARGUMENT, "exp", "made in a trace");
    EXPECT_FAILURE(tn_read(x, values, 2, TN_FLOAT32), TN_ERROR_ARGUMENT, "made in a trace");
    EXPECT_ERROR(run_on(graph, x), TN_ERROR_ARGUMENT, "input \"x\"", "made in a trace");
    cr_expect_neq(tn_print(stdout, x, NULL), TN_OK);
    cr_expect_neq(tn_save(built("never.npy"), x, NULL), TN_OK);
    EXPECT_ERROR(tn_add(begin_with(TN_SHAPE(2)), x), TN_ERROR_ARGUMENT, "made in a trace");
    EXPECT_FAILURE(tn_trace_begin(), TN_ERROR_ARGUMENT, "already");
    EXPECT_ERROR(tn_placeholder("x", TN_SHAPE(1), 0, NULL), TN_ERROR_ARGUMENT, "\"x\" is taken");
    expect_failed_trace("placeholder", "taken");
}

Test(tracing, a_model_keeps_its_weights)
{
    tn_layer *model = tn_model_new(), *layer = tn_linear_layer(model, "only", 2, 3, NULL);
    ASSERT_OK(tn_layer_initialize(model, tn_generator(1)));
    ASSERT_OK(tn_trace_begin());
    EXPECT_FAILURE(tn_layer_to(model, NULL, TN_FLOAT64), TN_ERROR_UNSUPPORTED, "layer_to",
                   "before the trace");
    ASSERT_OK(tn_trace_end(NULL));
    EXPECT_SHAPE(tn_layer_forward(layer, counting(TN_SHAPE(2)), NULL), "(3)");
    tn_model_free(model);
}

Test(tracing, a_wrong_input_is_named)
{
    tn_tensor *x = begin_with_batch(TN_SHAPE(4, 2));
    tn_tensor *labels =
        tn_placeholder("labels", TN_SHAPE(tn_dimension("batch", 0)), TN_INT64, NULL);
    tn_graph *graph = end_with(tn_cross_entropy(x, labels, NULL));
    x = counting(TN_SHAPE(3, 2));
    labels = INTEGER_VECTOR(TN_INT64, 0, 1, 0);
    EXPECT_ERROR(run_on(graph, x), TN_ERROR_ARGUMENT, "input \"labels\"", "missing");
    EXPECT_ERROR(tn_graph_call(graph, TENSORS(x, NULL)), TN_ERROR_ARGUMENT, "input \"labels\"",
                 "missing");
    EXPECT_ERROR(tn_graph_call(graph, TENSORS(counting(TN_SHAPE(3, 5)), labels)), TN_ERROR_SHAPE,
                 "input \"x\"", "(3, 5)", "(batch, 2)");
    EXPECT_ERROR(tn_graph_call(graph, TENSORS(x, x)), TN_ERROR_DTYPE, "input \"labels\"", "float32",
                 "int64");
    EXPECT_ERROR(tn_graph_call(graph, TENSORS(x, INTEGER_VECTOR(TN_INT64, 0))), TN_ERROR_SHAPE,
                 "input \"labels\"", "\"batch\" the size 1", "input \"x\" gave it 3");
    tn_device *ref;
    ASSERT_OK(tn_device_find("ref", &ref));
    EXPECT_ERROR(tn_graph_call(graph, TENSORS(tn_to(x, ref), labels)), TN_ERROR_DEVICE,
                 "input \"x\"", "ref:0");
    EXPECT_ERROR(tn_graph_call(graph, TENSORS(x, INTEGER_VECTOR(TN_INT64, 0, 7, 0))),
                 TN_ERROR_INDEX, "index 7");
    EXPECT_FAILURE(tn_graph_set(graph, "lables", labels), TN_ERROR_ARGUMENT, "\"lables\"",
                   "\"labels\"");
    EXPECT_FAILURE(tn_graph_forward(graph), TN_ERROR_ARGUMENT, "input \"x\"", "missing");
}

Test(tracing, a_graph_that_is_called_in_a_trace_becomes_part_of_it)
{
    tn_tensor *x = begin_with_batch(TN_SHAPE(4));
    tn_graph *inner = end_with(tn_multiply(x, tn_extent_scalar(tn_extent_of(x, 0))));
    x = begin_with_batch(TN_SHAPE(2, 3));
    tn_graph *outer = end_with(tn_negative(run_on(inner, tn_flatten(x, 0, -1))));
    EXPECT_VALUES(run_on(outer, counting(TN_SHAPE(1, 3))), -0.0, -3, -6);
    EXPECT_COUNT(stats_of(outer).steps, 1);
}

Test(tracing, a_listing_and_a_drawing_show_it_before_and_after_fusion)
{
    tn_tensor *x = begin_with_batch(TN_SHAPE(4, 3));
    tn_graph *graph =
        end_with(tn_sum(tn_tanh(tn_trace_keep("a \"<b>\\", tn_exp(x))), TN_AXES(1), false));
    EXPECT_TEXT(listing_of(graph, (tn_graph_print_options){0}),
                "%1 = input \"x\"  float32 (batch, 3)\n", "%4 = sum(%3) axis=[1]",
                "float32 (batch)\n", "output \"y\" = %4");
    EXPECT_TEXT(listing_of(graph, (tn_graph_print_options){.stage = TN_GRAPH_LOWERED}),
                "step 1: map tanh ", "step 2: reduce sum ", "(4; 3)");
    EXPECT_TEXT(listing_of(graph, (tn_graph_print_options){.stage = TN_GRAPH_COMPILED}),
                "step 0: map exp+tanh ");
    EXPECT_TEXT(listing_of(graph, (tn_graph_print_options){.dot = true}), "digraph",
                "node3 -> node4;", "kept \\\"a \\\"<b>\\\\\\\" = %2\"];");
    EXPECT_TEXT(listing_of(graph, (tn_graph_print_options){TN_GRAPH_COMPILED, .dot = true}),
                "step0 -> step1;");
    ASSERT_OK(tn_status_of(run_on(graph, tn_zeros(TN_SHAPE(1, 3), 0))));
    EXPECT_TEXT(listing_of(graph, (tn_graph_print_options){.values = true}), "[[1. 1. 1.]]");
}
