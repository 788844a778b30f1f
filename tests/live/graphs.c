/* The live check, drift and the profiler on the fused steps of compiled graphs. */
#include "scratch.h"

SCRATCH_SUITE(graphs);

static tn_status dense_layer(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    (void)context;
    tn_scope *scope = tn_scope_open();
    tn_scope_label(scope, "dense");
    outputs[0] = tn_scope_return(scope, tn_relu(tn_matmul(inputs[0], inputs[1])));
    return tn_status_of(outputs[0]);
}

/* The logarithm may take the place of the sums, which nothing else needs. */
static tn_status log_of_sums(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    (void)context;
    tn_tensor *sums = tn_sum(tn_multiply(inputs[0], inputs[1]), TN_AXES(1), false);
    tn_tensor *logs = tn_log(tn_multiply(sums, tn_scalar(3)));
    outputs[0] = tn_add(tn_flip(logs, TN_AXES(0)), logs);
    return tn_status_of(outputs[0]);
}

static tn_tensor *compiled(tn_trace_function function, tn_tensor *const *inputs)
{
    tn_graph *graph;
    tn_tensor *output;
    ASSERT_OK(tn_trace(function, NULL, inputs, 2, 1, NULL, &graph));
    tn_graph_run(graph, inputs, 2, &output, 1);
    tn_graph_free(graph);
    return output;
}

static void draw_factors(tn_tensor **inputs)
{
    tn_tensor *generator = tn_generator(1);
    inputs[0] = tn_uniform(generator, TN_SHAPE(24, 3000), -1, 1, TN_FLOAT32);
    inputs[1] = tn_uniform(generator, TN_SHAPE(3000, 40), -1, 1, TN_FLOAT32);
}

Test(graphs, a_member_chooses_a_fused_step_and_its_rerun_shows_tf32)
{
    tn_tensor *inputs[2];
    tn_live_options options = {.against = "cpu", .ops = "matmul", .rerun = true};
    draw_factors(inputs);
    ASSERT_OK(tn_live_start(&options) || tn_status_of(compiled(dense_layer, inputs)));
    tn_live_op op;
    cr_assert(tn_live_op_at(0, &op));
    cr_expect_str_eq(op.name, "matmul+relu");
    cr_expect(op.passed == 1 && op.reruns == 2);
    load_test_plugin("planted", "tf32_at_one_shape");
    ASSERT_OK(tn_select_backend("planted"));
    draw_factors(inputs);
    EXPECT_ERROR(compiled(dense_layer, inputs), TN_ERROR_CHECK, "run again", "in dense");
}

Test(graphs, a_step_that_works_in_place_is_checked_and_can_be_the_origin_of_a_nan)
{
    tn_tensor *inputs[] = {tn_ones(TN_SHAPE(300, 4), TN_FLOAT32),
                           tn_full(TN_SHAPE(4), 2, TN_FLOAT32)};
    ASSERT_OK(
        tn_live_start(&(tn_live_options){.against = "cpu", .stop_at_nan = true, .rerun = true}));
    ASSERT_OK(tn_status_of(compiled(log_of_sums, inputs)));
    inputs[1] = tn_negative(inputs[1]);
    EXPECT_ERROR(compiled(log_of_sums, inputs), TN_ERROR_CHECK, "log", "made a NaN");
}

static tn_tensor *compiled_dense_layer(void *context, tn_tensor *const *inputs)
{
    (void)context;
    return compiled(dense_layer, inputs);
}

Test(graphs, two_backends_that_fuse_differently_are_compared_op_by_op)
{
    tn_tensor *inputs[2];
    tn_drift drift;
    draw_factors(inputs);
    ASSERT_OK(tn_compare_backends(compiled_dense_layer, NULL, inputs, 2, NULL, &drift));
    cr_expect(drift.verdict == TN_DRIFT_ROUNDING && !drift.parted.number, "%s", drift.parted_text);
    cr_expect_str_eq(drift.first.site.label, "dense");
    cr_expect(drift.calls == 3 && strstr(drift.explanation, "op by op"));
}

Test(graphs, a_fused_steps_work_is_that_of_its_members)
{
    tn_tensor *inputs[2];
    draw_factors(inputs);
    ASSERT_OK(tn_profile_start(NULL) || tn_status_of(compiled(dense_layer, inputs)));
    tn_profile_row row;
    cr_assert(tn_profile_row_at(TN_PROFILE_BY_LABEL, 0, &row));
    cr_expect_str_eq(row.name, "dense");
    cr_expect_eq(row.flops, 24 * 40 * (2 * 3000 + 1));
    cr_expect_eq(row.bytes, 4 * (24 * 3000 + 3000 * 40 + 24 * 40));
}
