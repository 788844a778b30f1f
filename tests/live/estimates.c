/* The estimates that the live check tries before its bounds. `faulty` with no fault is ref behind
 * memory that the host cannot reach, so a check against it has the same values and whole bounds. */
#include "scratch.h"

SCRATCH_SUITE(estimates);

typedef tn_tensor *computation(tn_tensor *x, tn_tensor *y);

static tn_tensor *activations(tn_tensor *x, tn_tensor *y)
{
    static const char *const names[] = {"sigmoid", "swish", "gelu",  "softplus", "mish",
                                        "elu",     "tanh",  "asinh", "erf",      "sin"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        y = tn_add(y, tn_call(names[i], &x, 1, NULL));
    return y;
}

static tn_tensor *statistics(tn_tensor *x, tn_tensor *y)
{
    tn_tensor *spread = tn_call("std", &x, 1, NULL);
    return tn_multiply(tn_multiply(tn_logsumexp(y, TN_AXES(1), true), spread), x);
}

static tn_tensor *normalized(tn_tensor *x, tn_tensor *y)
{
    tn_tensor *norm = tn_layer_norm(x, TN_SHAPE(4), NULL, NULL, 1e-5);
    return tn_multiply(tn_softmax(norm, TN_AXES(1)), tn_log_softmax(y, TN_AXES(1)));
}

static tn_tensor *attended(tn_tensor *x, tn_tensor *y)
{
    x = tn_reshape(x, TN_SHAPE(1, 1, 3, 4));
    y = tn_reshape(y, TN_SHAPE(1, 1, 3, 4));
    return tn_square(tn_attention(x, y, y, &(tn_attention_options){.is_causal = true}));
}

static tn_tensor *convolved(tn_tensor *x, tn_tensor *y)
{
    tn_tensor *image = tn_conv2d(tn_reshape(x, TN_SHAPE(1, 1, 3, 4)),
                                 tn_reshape(y, TN_SHAPE(3, 1, 2, 2)), NULL, NULL);
    return tn_max_pool2d(image, TN_SHAPE(2), NULL);
}

static tn_tensor *classified(tn_tensor *x, tn_tensor *y)
{
    tn_tensor *labels = INTEGER_VECTOR(TN_INT64, 2, 0, 2);
    tn_tensor *bias = tn_sum(y, TN_AXES(1), false);
    return tn_cross_entropy(tn_linear(tn_take(x, labels, 0), y, bias), labels, NULL);
}

enum { MOST_OPS = 64 };

/* Each op's worst share of its bound, forward and backward. Gives the number of ops. */
static int shares_against(const char *against, computation *compute, double size, double *shares)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *generator = tn_generator(3), *inputs[2];
    for (int i = 0; i < 2; i++)
        inputs[i] = tn_parameter(tn_uniform(generator, TN_SHAPE(3, 4), -size, size, TN_FLOAT32));
    ASSERT_OK(tn_live_start(&(tn_live_options){.against = against}));
    ASSERT_OK(tn_backward(tn_sum(compute(inputs[0], inputs[1]), TN_ALL_AXES, false)));
    ASSERT_OK(tn_check_against(NULL));
    tn_scope_close(scope);
    int count = 0;
    for (tn_live_op op; count < MOST_OPS && tn_live_op_at(count, &op); count++)
        shares[count] = op.worst;
    return count;
}

Test(estimates, none_is_above_its_bound_or_far_below_it)
{
    computation *const all[] = {activations, statistics, normalized,
                                attended,    convolved,  classified};
    const double sizes[] = {1e-38, 1e-19, 0.01, 1, 7, 120, 1e18};
    load_test_plugin("faulty", NULL);
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        int estimated = 0;
        for (size_t k = 0; k < sizeof sizes / sizeof *sizes; k++) {
            double quick[MOST_OPS], whole[MOST_OPS];
            int count = shares_against("ref", all[i], sizes[k], quick);
            cr_assert_eq(shares_against("faulty", all[i], sizes[k], whole), count);
            for (int op = 0; op < count; op++) {
                estimated += quick[op] != whole[op];
                cr_expect(quick[op] >= whole[op] && (sizes[k] != 1 || quick[op] <= 3 * whole[op]),
                          "computation %zu at %g, op %d: %.9g and %.9g", i, sizes[k], op, quick[op],
                          whole[op]);
            }
        }
        cr_expect(estimated > 0, "computation %zu had no estimate", i);
    }
}

/* Rounding may make this variance negative, and then no result is wrong. */
Test(estimates, a_call_whose_bound_says_nothing_is_skipped_though_it_is_within_its_estimate)
{
    load_test_plugin("faulty", NULL);
    tn_tensor *x = tn_add(tn_multiply(counting(TN_SHAPE(3, 4)), tn_scalar(0.125)), tn_scalar(1e6));
    const char *const backends[] = {"faulty", "ref", "cpu"};
    for (size_t i = 0; i < sizeof backends / sizeof *backends; i++) {
        ASSERT_OK(tn_live_start(&(tn_live_options){.against = backends[i]}));
        ASSERT_OK(tn_status_of(tn_layer_norm(x, TN_SHAPE(4), NULL, NULL, 1e-5)));
        tn_check_counts counts = tn_live_counts();
        cr_expect(counts.passed == 0 && counts.skipped == 1, "against %s", backends[i]);
    }
}

static tn_status product_of(int64_t rows, int64_t terms)
{
    tn_tensor *generator = tn_generator(5);
    tn_tensor *a = tn_uniform(generator, TN_SHAPE(rows, terms), -1, 1, TN_FLOAT32);
    return tn_status_of(tn_matmul(a, tn_uniform(generator, TN_SHAPE(terms, 4), -1, 1, TN_FLOAT32)));
}

Test(estimates, a_device_that_is_checked_against_itself_cannot_vouch_for_its_float32)
{
    load_test_plugin("planted", "tf32");
    ASSERT_OK(tn_select_backend("planted"));
    ASSERT_OK(tn_live_start(&(tn_live_options){.against = "planted", .ops = "matmul"}));
    EXPECT_FAILURE(product_of(3, 16), TN_ERROR_CHECK, "planted:0 differs from planted:0");
}

Test(estimates, a_product_that_is_taken_in_parts_is_checked_to_its_last_row)
{
    ASSERT_OK(tn_live_start(&(tn_live_options){.against = "cpu", .ops = "matmul"}));
    ASSERT_OK(product_of(65536, 5));
    load_test_plugin("planted", "grid_limit");
    ASSERT_OK(tn_check_against(NULL) || tn_select_backend("planted"));
    tn_tensor *a = tn_broadcast_to(counting(TN_SHAPE(5)), TN_SHAPE(65536, 5));
    tn_tensor *b = counting(TN_SHAPE(5, 9));
    ASSERT_OK(tn_live_start(&(tn_live_options){.against = "cpu"}));
    EXPECT_ERROR(tn_matmul(a, b), TN_ERROR_CHECK, "at index (65535, 0)");
}

/* The estimate of exp(100) decides nothing, so the bounds need the input that the step overwrote.
 */
static tn_status squash(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    (void)context;
    tn_tensor *sums = tn_sum(inputs[0], TN_AXES(1), false), *gates = tn_sigmoid(sums);
    outputs[0] = tn_add(tn_flip(gates, TN_AXES(0)), gates);
    return tn_status_of(outputs[0]);
}

Test(estimates, a_sampled_graph_counts_every_step_and_falls_back_to_bounds_in_place)
{
    tn_tensor *x = tn_subtract(counting(TN_SHAPE(300, 2)), tn_scalar(50));
    tn_graph *graph;
    ASSERT_OK(tn_trace(squash, NULL, &x, 1, 1, NULL, &graph));
    ASSERT_OK(tn_live_start(&(tn_live_options){.against = "cpu", .sample = 10}));
    for (int i = 0; i < 50; i++)
        ASSERT_OK(tn_status_of(tn_graph_call(graph, &x, 1)));
    tn_graph_free(graph);
    int count = 0;
    for (tn_live_op op; tn_live_op_at(count, &op); count++)
        cr_expect(op.calls == 50 && op.passed == 5, "%s", op.name);
    cr_expect_eq(count, 3);
}
