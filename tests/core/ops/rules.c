/* The rules that hold on every backend, by their numbers in docs/semantics.md. */
#include "support/support.h"

#include <fenv.h>

SCOPED_SUITE(rules);

#define FLOATS(...) VECTOR(TN_FLOAT32, __VA_ARGS__)
#define EXPECT_ALL(x) EXPECT_INTEGERS(tn_all(x, TN_ALL_AXES, false), 1)

static tn_tensor *total(tn_tensor *x)
{
    return tn_sum(x, TN_ALL_AXES, false);
}

static tn_tensor *gradient_of(tn_tensor *y, tn_tensor *x)
{
    tn_tensor *gradient;
    tn_grad(total(y), &x, 1, NULL, &gradient);
    return gradient;
}

/* A GPU reports a bad index at the next sync. */
static tn_status finished(tn_tensor *x)
{
    return tn_status_of(x) ? tn_status_of(x) : tn_device_sync(NULL);
}

Test(rules, rule_01_nan_is_passed_on_and_sorts_last_and_zeros_are_ordered_or_tie)
{
    tn_tensor *x = FLOATS(0.0, -0.0, NAN, INFINITY, 0.0, -NAN, -1), *places;
    EXPECT_VALUES(tn_min(x, TN_ALL_AXES, false), NAN);
    EXPECT_VALUES(tn_clip(x, tn_scalar(0), tn_scalar(2)), 0, 0, NAN, 2, 0, NAN, 0);
    EXPECT_VALUES(tn_clip(FLOATS(0.0, 1), FLOATS(-1, NAN), tn_scalar(-0.0)), -0.0, NAN);
    EXPECT_INTEGERS(tn_argmax(x, TN_ALL_AXES, false), 2);
    EXPECT_INTEGERS(tn_argmin(FLOATS(1, 0.0, -0.0), TN_ALL_AXES, false), 1);
    EXPECT_INTEGERS(tn_argsort(x, 0, false), 6, 0, 1, 4, 3, 2, 5);
    EXPECT_VALUES(tn_top_k(x, 5, 0, true, &places), NAN, NAN, INFINITY, 0.0, -0.0);
    EXPECT_INTEGERS(places, 2, 5, 3, 0, 1);
}

Test(rules, rule_02_no_integer_traps)
{
    for (tn_dtype dtype = TN_INT32; dtype <= TN_INT64; dtype++) {
        int64_t least = dtype == TN_INT32 ? INT32_MIN : INT64_MIN,
                width = dtype == TN_INT32 ? 32 : 64;
        tn_tensor *a = INTEGER_VECTOR(dtype, least, -7, 7), *b = INTEGER_VECTOR(dtype, -1, 0, 0);
        EXPECT_INTEGERS(tn_floor_divide(a, b), least, 0, 0);
        EXPECT_INTEGERS(tn_remainder(a, b), 0, 0, 0);
        EXPECT_INTEGERS(tn_negative(a), least, 7, -7);
        EXPECT_INTEGERS(tn_bitwise_right_shift(a, tn_scalar_int(width)), -1, -1, 0);
        EXPECT_INTEGERS(tn_bitwise_left_shift(a, tn_scalar_int(width)), 0, 0, 0);
        EXPECT_INTEGERS(tn_astype(FLOATS(NAN, -1e30, 1e30, -2.9), dtype), 0, least, ~least, -2);
    }
}

/* A float64 result, rounded to float32, is the correctly rounded one for these five. */
Test(rules, rule_03_arithmetic_is_correctly_rounded)
{
    enum { COUNT = 200 };
    double a[COUNT], b[COUNT], expected[5][COUNT];
    for (int i = 0; i < COUNT; i++) {
        a[i] = (float)exp(sin(i) * 9);
        b[i] = (float)(cos(i) * 7);
        const double exact[] = {a[i] + b[i], a[i] - b[i], a[i] * b[i], a[i] / b[i], sqrt(a[i])};
        for (int k = 0; k < 5; k++)
            expected[k][i] = (float)exact[k];
    }
    tn_tensor *x = vector_of(TN_FLOAT32, a, COUNT), *y = vector_of(TN_FLOAT32, b, COUNT);
    tn_tensor *results[] = {tn_add(x, y), tn_subtract(x, y), tn_multiply(x, y), tn_divide(x, y),
                            tn_sqrt(x)};
    for (int k = 0; k < 5; k++)
        EXPECT_NOTHING(values_differ(results[k], 0, expected[k], COUNT));
}

Test(rules, rule_03_subnormals_and_low_bits_are_kept)
{
    tn_tensor *tiny = FLOATS(0x1p-149, 0x1p-140);
    EXPECT_VALUES(tn_multiply(tiny, tn_scalar(3)), 0x3p-149, 0x3p-140);
    EXPECT_VALUES(total(tiny), 0x201p-149);
    EXPECT_VALUES(tn_matmul(tiny, FLOATS(1, 1)), 0x201p-149);
    tn_tensor *fine = tn_full(TN_SHAPE(16, 16), 1 + 0x1p-23, TN_FLOAT32); /* 1 in TF32 */
    EXPECT_ALL(tn_equal(tn_matmul(fine, tn_eye(16, 16, 0, TN_FLOAT32)), fine));
    /* In float16, 2048 + 1 is 2048. */
    tn_tensor *halves = VECTOR(TN_FLOAT16, 2048, 1, 1), *one = VECTOR(TN_FLOAT16, 1);
    EXPECT_VALUES(tn_cumulative_sum(halves, 0, false), 2048, 2048, 2050);
    EXPECT_VALUES(tn_linear(halves, tn_uprank(VECTOR(TN_FLOAT16, 1, 1, 0), 1), one), 2050);
    /* The squares are past float16's range, and their mean is not. */
    EXPECT_VALUES(tn_var(VECTOR(TN_FLOAT16, 256, -256, 0, 0), TN_ALL_AXES, 0, false), 32768);
}

/* Added one by one in float32, 100,000 tenths drift by one part in 7,000. */
Test(rules, rule_03_long_sums_are_blocked_along_every_axis)
{
    for (int axis = 0; axis < 2; axis++) {
        tn_tensor *x = tn_full(axis ? TN_SHAPE(2, 100000) : TN_SHAPE(100000, 2), 0.1, TN_FLOAT32);
        EXPECT_CLOSE(tn_sum(x, TN_AXES(axis), false), 2e-6, 10000, 10000);
    }
}

Test(rules, rule_04_every_variance_is_centred)
{
    tn_tensor *x = FLOATS(65535, 65537, 65535, 65537); /* float32 cannot hold the squares */
    EXPECT_VALUES(tn_var(x, TN_ALL_AXES, 0, false), 1);
    EXPECT_CLOSE(tn_layer_norm(x, TN_SHAPE(4), NULL, NULL, 0), 1e-6, -1, 1, -1, 1);
    EXPECT_CLOSE(tn_batch_norm(tn_expand_dims(x, 1), NULL, NULL, NULL, NULL, true, 0.1, 0), 1e-6,
                 -1, 1, -1, 1);
}

Test(rules, rule_04_every_activation_and_its_gradient_are_finite)
{
    static const char *const names[] = {"relu",       "sigmoid", "tanh",       "leaky_relu",
                                        "swish",      "elu",     "selu",       "hard_sigmoid",
                                        "hard_swish", "gelu",    "softplus",   "log_sigmoid",
                                        "mish",       "softmax", "log_softmax"};
    tn_tensor *x =
        tn_parameter(FLOATS(-1e38, -1e20, -800, -104, -89, -0.0, 1e-45, 45, 89, 800, 1e20, 1e38));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        tn_tensor *y = tn_call(names[i], &x, 1, NULL);
        tn_tensor *finite = tn_logical_and(tn_isfinite(y), tn_isfinite(gradient_of(y, x)));
        const char *found = integers_differ(tn_all(finite, TN_ALL_AXES, false), INTEGERS(1));
        cr_expect(!*found, "%s: %s", names[i], found);
    }
}

Test(rules, rule_05_masks)
{
    tn_tensor *q = tn_parameter(tn_ones(TN_SHAPE(2, 1), TN_FLOAT32)),
              *k = tn_parameter(tn_ones(TN_SHAPE(4, 1), TN_FLOAT32));
    tn_tensor *v = tn_parameter(tn_expand_dims(FLOATS(2, 4, 9, 17), 1));
    tn_tensor *masks[] = {VECTOR(TN_BOOL, 0, 1), FLOATS(-INFINITY, 0)};
    for (int i = 0; i < 2; i++) {
        tn_tensor *y =
            tn_attention(q, k, v, &(tn_attention_options){.mask = tn_expand_dims(masks[i], 1)});
        EXPECT_VALUES(y, 0, 8);
        tn_tensor *blind = tn_slice(y, TN_CUTS(TN_AT(0))), *inputs[] = {q, k, v};
        for (int input = 0; input < 3; input++)
            EXPECT_ALL(tn_equal(gradient_of(blind, inputs[input]), tn_scalar(0)));
    }
    for (int64_t offset = -1; offset <= 1; offset++) {
        const double means[] = {0, 2, 3, 5};
        tn_tensor *y =
            tn_attention(q, k, v, &(tn_attention_options){.is_causal = true, .offset = offset});
        EXPECT_CLOSE(y, 1e-6, means[offset + 1], means[offset + 2]);
    }
    tn_attention_options farthest = {.is_causal = true, .offset = INT64_C(1) << 56};
    tn_tensor *spans = tn_ones(TN_SHAPE(TN_ATTENTION_SPAN + 1, 1), TN_FLOAT32);
    EXPECT_CLOSE(gradient_of(tn_attention(spans, k, v, &farthest), v), 1e-6, 32.25, 32.25, 32.25,
                 32.25);
    tn_tensor *rows = tn_reshape(FLOATS(-INFINITY, -1e30, -INFINITY, -INFINITY), TN_SHAPE(2, 2));
    EXPECT_VALUES(tn_softmax(rows, TN_AXES(1)), 0, 1, NAN, NAN);
    EXPECT_VALUES(tn_log_softmax(rows, TN_AXES(1)), -INFINITY, 0, NAN, NAN);
}

Test(rules, rule_06_bits_depend_on_neither_the_threads_nor_the_place_nor_the_backend)
{
    /* Philox4x32-10 of zeros, from its authors' test vectors. */
    EXPECT_INTEGERS(tn_random_bits(tn_generator(0), TN_SHAPE(1)),
                    (int64_t)UINT64_C(0xe169c58d6627e8d5));
    tn_tensor *x = tn_uniform(tn_generator(1), TN_SHAPE(70001), -9, 9, TN_FLOAT32);
    ASSERT_OK(tn_set_thread_count(1));
    tn_tensor *sum = total(x), *whole = tn_tanh(x);
    ASSERT_OK(tn_set_thread_count(3));
    EXPECT_ALL(tn_equal(total(x), sum));
    for (int64_t start = 1; start < 64; start += 3) {
        tn_cut few = TN_RANGE(start, start + 3);
        EXPECT_ALL(tn_equal(tn_tanh(tn_slice(x, &few, 1)), tn_slice(whole, &few, 1)));
    }
}

/* (1 + 2^-12)^2 rounds to 1 + 2^-11, and a contracted multiply-add would leave the 2^-24. */
Test(rules, rule_07_one_pass_rounds_each_step)
{
    tn_tensor *factor = FLOATS(1 + 0x1p-12);
    tn_tensor *step[] = {FLOATS(1 + 0x1p-11), factor, tn_reshape(factor, TN_RANK0)};
    EXPECT_VALUES(tn_call("sgd_update", step, 3, NULL), 0);
    EXPECT_VALUES(tn_multiply(FLOATS(INFINITY, -1), tn_scalar(0)), NAN, -0.0);
    /* In one pass, 4101 is narrowed to float16 and widened again, and then equals 4100. */
    EXPECT_VALUES(tn_nextafter(INTEGER_VECTOR(TN_INT32, 4101), VECTOR(TN_FLOAT16, 4100)), 4100);
}

Test(rules, rule_08_a_view_gives_the_answer_of_its_copy)
{
    static const char *const names[] = {"square", "max", "cumulative_sum", "sort", "softmax"};
    tn_tensor *x = tn_fmod(counting(TN_SHAPE(5, 6)), tn_scalar(7));
    tn_tensor *views[] = {tn_flip(x, TN_ALL_AXES), tn_matrix_transpose(x),
                          tn_slice(x, TN_CUTS(TN_RANGE(1, 4), TN_STEP(1, TN_END, 2))),
                          tn_broadcast_to(tn_slice(x, TN_CUTS(TN_AT(1))), TN_SHAPE(3, 6))};
    EXPECT_VALUES(tn_slice(views[0], TN_CUTS(TN_AT(1))), 2, 1, 0, 6, 5, 4);
    for (size_t v = 0; v < sizeof views / sizeof(tn_tensor *); v++) {
        tn_tensor *view = views[v], *copy = tn_copy(view);
        for (size_t i = 0; i < sizeof names / sizeof *names; i++)
            EXPECT_ALL(tn_isclose(tn_call(names[i], &view, 1, NULL),
                                  tn_call(names[i], &copy, 1, NULL), 1e-6, 0, false));
        EXPECT_ALL(tn_equal(tn_linear(view, view, NULL), tn_linear(copy, copy, NULL)));
    }
}

/* Long enough that no backend has read it all before it first writes. */
Test(rules, rule_08_a_long_write_reads_first)
{
    tn_tensor *x = counting(TN_SHAPE(9000)), *reversed = tn_copy(tn_flip(x, TN_ALL_AXES));
    ASSERT_OK(tn_assign(x, tn_flip(x, TN_ALL_AXES)));
    EXPECT_ALL(tn_equal(x, reversed));
}

Test(rules, rule_09_empty_and_rank_0)
{
    tn_tensor *none = counting(TN_SHAPE(2, 0)), *one = tn_full(TN_RANK0, 3, TN_FLOAT32);
    tn_tensor *spoilt = tn_full(TN_SHAPE(2), NAN, TN_FLOAT32);
    ASSERT_OK(
        tn_call_into(spoilt, "matmul", (tn_tensor *[]){none, counting(TN_SHAPE(0))}, 2, NULL));
    EXPECT_VALUES(spoilt, 0, 0);
    EXPECT_VALUES(tn_einsum("ij,ij->i", (tn_tensor *[]){none, none}, 2), 0, 0);
    EXPECT_SHAPE(tn_argmin(none, TN_AXES(0), false), "(0)");
    EXPECT_ERROR(tn_argmin(none, TN_ALL_AXES, false), TN_ERROR_SHAPE, "argmin", "empty");
    EXPECT_SHAPE(tn_softmax(none, TN_AXES(1)), "(2, 0)");
    EXPECT_VALUES(tn_max(one, TN_ALL_AXES, false), 3);
    EXPECT_VALUES(tn_softmax(one, TN_ALL_AXES), 1);
}

/* Views cost no memory, so this much of the rule is tested on every run. */
Test(rules, rule_10_sizes_and_indices_have_64_bits)
{
    int64_t rows = (INT64_C(1) << 33) + 1;
    tn_tensor *tall = tn_broadcast_to(FLOATS(5, 6), TN_SHAPE(rows, 2));
    cr_expect_eq(tn_element_count(tall), 2 * rows);
    EXPECT_VALUES(tn_take(tall, INTEGER_VECTOR(TN_INT64, rows - 1, -rows), 0), 5, 6, 5, 6);
    EXPECT_FAILURE(finished(tn_take(FLOATS(5, 6), INTEGER_VECTOR(TN_INT64, rows), 0)),
                   TN_ERROR_INDEX, "8589934593");
    /* More rows than the second axis of a CUDA grid has blocks. */
    tn_tensor *many = tn_broadcast_to(FLOATS(5, 6), TN_SHAPE(66000, 1, 2));
    EXPECT_ALL(tn_equal(tn_sum(many, TN_AXES(2), false), tn_scalar(11)));
}

Test(rules, rule_11_a_bad_index_or_label_is_named_by_every_op_that_takes_one)
{
    tn_tensor *table = counting(TN_SHAPE(2, 3)), *good = INTEGER_VECTOR(TN_INT64, -1, -2);
    tn_tensor *bad = INTEGER_VECTOR(TN_INT64, 0, 3), *column = tn_expand_dims(bad, 1);
    EXPECT_VALUES(tn_embedding(good, table, NULL), 3, 4, 5, 0, 1, 2);
    EXPECT_FAILURE(finished(tn_embedding(bad, table, NULL)), TN_ERROR_INDEX, "index 3");
    EXPECT_FAILURE(finished(tn_take_along_axis(table, column, 1)), TN_ERROR_INDEX, "index 3");
    EXPECT_FAILURE(finished(tn_scatter_add(table, column, tn_scalar(1), 1)), TN_ERROR_INDEX,
                   "index 3");
    for (int i = 0; i < 2; i++) {
        tn_tensor *labels = i ? bad : INTEGER_VECTOR(TN_INT64, 0, -1);
        const char *named = i ? "index 3" : "index -1";
        EXPECT_FAILURE(finished(tn_one_hot(labels, 3)), TN_ERROR_INDEX, named);
        EXPECT_FAILURE(finished(tn_cross_entropy(table, labels, NULL)), TN_ERROR_INDEX, named);
        tn_tensor *backward[] = {table, labels, tn_scalar(1)};
        EXPECT_FAILURE(finished(tn_call("label_loss_backward", backward, 3, NULL)), TN_ERROR_INDEX,
                       named);
    }
    EXPECT_VALUES(table, 0, 1, 2, 3, 4, 5);
}

Test(rules, rule_12_the_first_of_a_pools_tied_maxima_gets_the_gradient)
{
    tn_tensor *x = tn_parameter(tn_reshape(FLOATS(1, 7, 7, 7), TN_SHAPE(1, 2, 2)));
    EXPECT_VALUES(gradient_of(tn_max_pool2d(x, TN_SHAPE(2), NULL), x), 0, 1, 0, 0);
}

Test(rules, rule_14_the_hosts_rounding_mode_is_ignored_and_kept)
{
    tn_tensor *one = FLOATS(1), *crumb = FLOATS(0x1p-30);
    fesetround(FE_UPWARD);
    tn_tensor *sum = tn_add(one, crumb);
    ASSERT_OK(tn_device_sync(NULL));
    cr_expect_eq(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    EXPECT_VALUES(sum, 1);
}
