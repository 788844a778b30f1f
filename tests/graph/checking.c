/* Compiled graphs on backends that go wrong or decline, under the live check and the profiler. */
#include "graph/graphs.h"

#include <tenon/check.h>

GRAPH_SUITE(checking);

static void use_faulty(const char *fault)
{
    load_test_plugin("faulty", fault);
    ASSERT_OK(tn_select_backend("faulty"));
}

static tn_graph *exp_of_ratio(void)
{
    tn_tensor *x = begin_with(TN_SHAPE(3));
    return end_with(tn_exp(tn_divide(tn_negative(x), tn_scalar(3))));
}

Test(checking, a_wrong_member_of_a_fused_kernel_is_named)
{
    use_faulty("one_ulp"); /* in a division, and well within the bound of the exp after it */
    tn_graph *graph = exp_of_ratio();
    ASSERT_OK(tn_check_against("ref"));
    EXPECT_ERROR(run_on(graph, VECTOR(TN_FLOAT32, 1, 2, 4)), TN_ERROR_CHECK, "negative+divide+exp",
                 "divide: faulty:0 differs");
}

Test(checking, a_kernel_that_is_wrong_only_when_fused_is_caught)
{
    use_faulty("fused_ulp");
    tn_graph *graph = exp_of_ratio();
    ASSERT_OK(tn_check_against("ref"));
    EXPECT_ERROR(run_on(graph, VECTOR(TN_FLOAT32, 1, 2, 4)), TN_ERROR_CHECK,
                 "its members one by one", "element 2");
    ASSERT_OK(tn_graph_skip_passes(graph, "fuse"));
    EXPECT_CLOSE(run_on(graph, VECTOR(TN_FLOAT32, 0, 3, -3)), 1e-6, 1, exp(-1), exp(1));
}

Test(checking, the_suite_sees_a_kernel_that_is_wrong_only_when_fused)
{
    use_faulty("fused_ulp");
    tn_check_counts counts;
    EXPECT_FAILURE(
        tn_check_suite(&(tn_suite_options){.suite = TN_SUITE_GRAPHS, .op = "random.elementwise"},
                       &counts),
        TN_ERROR_CHECK, "");
    cr_expect(counts.failed > 0 && counts.passed > 0);
}

Test(checking, a_backend_that_declines_a_fused_kernel_gets_its_members)
{
    use_faulty("declines_fused");
    tn_graph *graph = exp_of_ratio();
    EXPECT_CLOSE(run_on(graph, counting(TN_SHAPE(3))), 1e-6, 1, exp(-1 / 3.0), exp(-2 / 3.0));
}

/* Five steps of a network with an embedding, a norm and dropout; the last loss. */
static double trained(const char *against)
{
    tn_tensor *generator = tn_generator(1), *ids = tn_randint(generator, TN_SHAPE(12), 0, 5);
    tn_tensor *weights[2];
    for (int i = 0; i < 2; i++)
        weights[i] = tn_parameter(tn_normal(generator, TN_SHAPE(5, 64), 0, 1, 0));
    tn_optimizer *optimizer;
    ASSERT_OK(tn_adamw_new(weights, 2, NULL, &optimizer));
    tn_tensor *x = begin_with(TN_RANK0);
    x = tn_layer_norm(tn_add(tn_take(weights[0], ids, 0), x), TN_SHAPE(64), NULL, NULL, 1e-5);
    x = tn_tanh(tn_linear(tn_dropout(tn_relu(x), generator, 0.25, true), weights[1], NULL));
    tn_tensor *loss = tn_cross_entropy(x, ids, NULL);
    ASSERT_OK(tn_backward(loss) || tn_optimizer_step(optimizer) ||
              tn_optimizer_zero_grad(optimizer));
    tn_graph *graph = end_with(loss);
    double last = 0;
    ASSERT_OK(tn_check_against(against));
    for (int step = 0; step < 5; step++)
        ASSERT_OK(tn_item(run_on(graph, tn_scalar(1)), &last));
    ASSERT_OK(tn_check_against(NULL));
    tn_optimizer_free(optimizer);
    return last;
}

Test(checking, the_check_raises_no_alarm_and_changes_no_bit)
{
    ASSERT_OK(tn_select_backend("cpu")); /* one that `auto` chose is not checked against itself */
    double plain = trained(NULL);
    cr_expect_eq(trained("ref"), plain);
    cr_expect_eq(trained("cpu"), plain);
    tn_check_counts counts = tn_live_counts();
    cr_expect(counts.passed > 200 && counts.failed == 0, "%d passed", (int)counts.passed);
}

Test(checking, the_first_nan_is_traced_to_its_step)
{
    tn_graph *graph = end_with(tn_log(tn_negative(begin_with(TN_SHAPE(1)))));
    ASSERT_OK(tn_live_start(&(tn_live_options){.against = "", .stop_at_nan = true}));
    EXPECT_ERROR(run_on(graph, VECTOR(TN_FLOAT32, 1)), TN_ERROR_CHECK, "negative+log", "a NaN");
}
