/* The checker must catch planted faults, and raise no alarm without one. */
#include "support/support.h"

#include <stdlib.h>

SCOPED_SUITE(checker);

static void use_faulty(const char *fault)
{
    load_test_plugin("faulty", fault);
    ASSERT_OK(tn_select_backend("faulty"));
}

Test(checker, the_live_check_names_the_op_the_place_both_values_and_the_bound)
{
    use_faulty("one_element");
    ASSERT_OK(tn_check_against("ref"));
    tn_tensor *x = counting(TN_SHAPE(4, 5));
    EXPECT_ERROR(tn_sum(tn_relu(x), TN_ALL_AXES, false), TN_ERROR_CHECK,
                 "relu: faulty:0 differs from ref:0", "float32 (4, 5)", "index (2, 3)", "got 13.5",
                 "expected 13,", "bound 0", "1 of 20");
    tn_check_counts counts = tn_live_counts();
    cr_expect(counts.passed == 2 && counts.failed == 1);
    ASSERT_OK(tn_check_against(NULL));
    ASSERT_OK(tn_status_of(tn_relu(x)));
}

Test(checker, the_live_check_sees_backward_passes_and_writes)
{
    use_faulty("one_ulp");
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 3)), *y = tn_log(x);
    tn_optimizer *optimizer;
    ASSERT_OK(tn_backward(y) || tn_adamw_new(&x, 1, NULL, &optimizer) || tn_check_against("cpu"));
    EXPECT_FAILURE(tn_backward(y), TN_ERROR_CHECK, "log.backward", "cpu:0");
    EXPECT_FAILURE(tn_optimizer_step(optimizer), TN_ERROR_CHECK, "adamw_advance");
    tn_optimizer_free(optimizer);
}

Test(checker, the_live_bound_allows_a_long_sum_its_rounding_but_not_a_lost_term)
{
    ASSERT_OK(tn_check_against("ref"));
    tn_tensor *generator = tn_generator(1),
              *a = tn_uniform(generator, TN_SHAPE(16, 4096), -1, 1, TN_FLOAT32);
    ASSERT_OK(tn_status_of(tn_matmul(a, tn_matrix_transpose(a))));
    ASSERT_OK(tn_status_of(
        tn_log_softmax(tn_add(tn_multiply(a, tn_scalar(50)), tn_scalar(1000)), TN_AXES(1))));
    cr_expect_eq(tn_live_counts().skipped, 0);
    use_faulty("drops_term");
    a = tn_to(a, NULL);
    EXPECT_ERROR(tn_matmul(a, tn_matrix_transpose(a)), TN_ERROR_CHECK, "matmul",
                 "strides (1, 4096)");
}

/* In one order the small factors underflow first and give NaN; in another the result is infinite.
 */
Test(checker, a_product_with_an_infinite_factor_may_be_taken_in_any_order)
{
    enum { LENGTH = 40 };
    ASSERT_OK(tn_check_against("ref"));
    for (int small = 1; small < LENGTH; small++) {
        for (int infinite = 1; infinite < LENGTH; infinite += 3) {
            double factors[LENGTH];
            for (int i = 0; i < LENGTH; i++)
                factors[i] = i == infinite ? INFINITY : i == 0 || i == small ? 1e-200 : 1;
            tn_tensor *x = vector_of(TN_FLOAT64, factors, LENGTH);
            ASSERT_OK(tn_status_of(tn_prod(x, TN_ALL_AXES, false)));
        }
    }
}

Test(checker, a_bad_choice_of_oracle_is_an_error)
{
    setenv("TENON_CHECK", "yes", 1);
    EXPECT_ERROR(counting(TN_SHAPE(1)), TN_ERROR_DEVICE, "TENON_CHECK", "\"yes\"", "ref");
}

Test(checker, a_device_is_checked_against_itself_only_if_it_was_named)
{
    ASSERT_OK(tn_select_backend("cpu,ref") || tn_check_against("cpu"));
    tn_ones(TN_RANK0, TN_INT8);
    cr_expect(tn_live_counts().passed == 0 && tn_live_counts().skipped == 1);
    ASSERT_OK(tn_select_backend("cpu"));
    tn_ones(TN_RANK0, TN_INT8);
    cr_expect_eq(tn_live_counts().passed, 1);
    ASSERT_OK(tn_select_backend("ref"));
    EXPECT_FAILURE(tn_check_suite(NULL, NULL), TN_ERROR_ARGUMENT, "against itself");
}

static int64_t failures_of(tn_suite_options options)
{
    tn_check_counts counts;
    tn_status status = tn_check_suite(&options, &counts);
    cr_expect_eq(status, counts.failed ? TN_ERROR_CHECK : TN_OK, "%s", tn_last_error());
    return counts.failed;
}

Test(checker, the_suite_catches_each_planted_fault)
{
    const char *rows[][2] = {{"one_element", "maximum"}, {"one_ulp", "divide"},
                             {"loose_exp", "exp"},       {"flushes", "multiply"},
                             {"loses_nan", "max"},       {"loses_sign", "negative"},
                             {"drops_term", "matmul"},   {"coarse_product", "linear"}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        use_faulty(NULL);
        cr_expect_eq(failures_of((tn_suite_options){.op = rows[i][1]}), 0, "%s", rows[i][1]);
        use_faulty(rows[i][0]);
        cr_expect_gt(failures_of((tn_suite_options){.op = rows[i][1]}), 0, "%s", rows[i][0]);
    }
}

Test(checker, a_named_kernel_is_held_to_a_bound_derived_from_the_lowering)
{
    load_test_plugin("extras", NULL);
    cr_expect_eq(failures_of((tn_suite_options){.op = "test.centred", .require_kernel = true}), 1);
    use_faulty(NULL);
    cr_expect_eq(failures_of((tn_suite_options){.op = "sigmoid", .require_kernel = true}), 0);
    use_faulty("off by 0.001%");
    cr_expect_gt(failures_of((tn_suite_options){.op = "sigmoid"}), 0);
}

/* The op itself is right, so only the comparison with the dense computation can see this. */
Test(checker, the_sparse_suite_catches_a_result_that_is_made_dense_wrongly)
{
    use_faulty(NULL);
    cr_expect_eq(failures_of((tn_suite_options){TN_SUITE_SPARSE, .op = "sparse.negative"}), 0);
    use_faulty("drops_scatter");
    cr_expect_gt(failures_of((tn_suite_options){TN_SUITE_SPARSE, .op = "sparse.negative"}), 0);
}

Test(checker, finite_differences_catch_a_wrong_gradient)
{
    load_test_plugin("extras", NULL);
    cr_expect_eq(failures_of((tn_suite_options){TN_SUITE_GRADS, .op = "test.scaled_sine"}), 0);
    cr_expect_eq(failures_of((tn_suite_options){TN_SUITE_GRADS, .op = "test.centred"}), 0);
    cr_expect_gt(failures_of((tn_suite_options){TN_SUITE_GRADS, .op = "test.wrong_gradient"}), 0);
}

Test(checker, a_run_that_concludes_nothing_fails)
{
    load_test_plugin("extras", NULL);
    load_test_plugin("refused", NULL);
    tn_check_counts counts;
    EXPECT_FAILURE(tn_check_suite(&(tn_suite_options){.op = "test.running_total"}, &counts),
                   TN_ERROR_CHECK, "no case");
    cr_expect_gt(counts.skipped, 0);
    cr_expect_eq(failures_of((tn_suite_options){.op = "refused.first"}), 1); /* it has no samples */
}
