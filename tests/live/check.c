/* The live check, through its calls. */
#include "scratch.h"

#include <pthread.h>
#include <unistd.h>

SCRATCH_SUITE(live);

static tn_live_op row_of(const char *name)
{
    tn_live_op op;
    for (int i = 0; tn_live_op_at(i, &op); i++)
        if (strcmp(op.name, name) == 0)
            return op;
    return (tn_live_op){0};
}

static tn_tensor *floats(tn_shape shape, const float *values)
{
    return tn_from_data(values, shape, TN_FLOAT32);
}

Test(live, a_failure_says_which_call_it_is_and_in_which_label)
{
    use_faulty("one_element");
    tn_tensor *x = counting(TN_SHAPE(20));
    ASSERT_OK(tn_live_start(NULL));
    tn_scope *outer = tn_scope_open();
    tn_scope_label(outer, "block.3");
    tn_scope *inner = tn_scope_open();
    tn_scope_label(inner, "first name");
    tn_scope_label(inner, "attention");
    EXPECT_ERROR(tn_relu(tn_negative(x)), TN_ERROR_CHECK, "relu: faulty:0 differs",
                 "call 2, forward, in block.3.attention, made at ");
    tn_scope_close(inner);
    EXPECT_ERROR(tn_relu(x), TN_ERROR_CHECK, "call 3, forward, in block.3,");
    tn_scope_close(outer);
    EXPECT_ERROR(tn_relu(x), TN_ERROR_CHECK, "call 4, forward, made at");
}

Test(live, a_backward_call_has_the_label_of_its_forward_call)
{
    use_faulty("one_ulp");
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 3));
    ASSERT_OK(tn_live_start(NULL));
    tn_scope *scope = tn_scope_open();
    tn_scope_label(scope, "loss");
    tn_tensor *y = tn_scope_return(scope, tn_log(x));
    tn_scope_label(tn_scope_open(), "elsewhere");
    EXPECT_FAILURE(tn_backward(y), TN_ERROR_CHECK, "backward of log, in loss,");
    tn_live_event event;
    cr_assert(tn_live_event_at(0, &event));
    cr_expect(event.kind == TN_EVENT_DIVERGENCE && event.site.backward);
    cr_expect_str_eq(event.site.op, "log.backward");
    cr_expect_str_eq(event.site.gradient_of, "log");
    cr_expect_str_eq(event.site.label, "loss");
}

Test(live, going_on_gives_the_devices_own_result_and_counts_every_failure)
{
    ASSERT_OK(tn_set_setting("TENON_LOG", "off"));
    use_faulty("one_element");
    tn_tensor *x = counting(TN_SHAPE(20));
    ASSERT_OK(tn_live_start(&(tn_live_options){.keep_going = true}));
    double value = 0;
    for (int i = 0; i < 5; i++)
        ASSERT_OK(tn_get(tn_relu(x), TN_INDEX(13), &value));
    cr_expect_eq(value, 13.5);
    cr_expect(row_of("relu").failed == 5 && row_of("relu").passed == 0);
    tn_live_event event;
    cr_expect(tn_live_event_at(2, &event) && !tn_live_event_at(3, &event));
}

Test(live, the_filter_takes_names_and_patterns_and_a_name_covers_its_backward)
{
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 1, 2));
    ASSERT_OK(tn_live_start(&(tn_live_options){.ops = " Tanh, *max ,,log"}));
    tn_tensor *y = tn_softmax(tn_log1p(tn_exp(tn_tanh(x))), TN_AXES(0));
    ASSERT_OK(tn_backward(tn_sum(y, TN_ALL_AXES, false)));
    const char *chosen[] = {"tanh", "tanh.backward", "softmax", "softmax_backward"};
    for (int i = 0; i < 4; i++)
        cr_expect_eq(row_of(chosen[i]).passed, 1, "%s", chosen[i]);
    cr_expect_eq(tn_live_counts().passed, 4);
    cr_expect(row_of("log1p").calls == 1 && row_of("log1p").passed == 0);
}

Test(live, sampling_checks_one_call_in_n_and_no_period_hides_a_fault)
{
    ASSERT_OK(tn_set_setting("TENON_LOG", "off"));
    use_faulty("one_element");
    tn_tensor *right = counting(TN_SHAPE(5)), *wrong = counting(TN_SHAPE(20));
    for (int phase = 0; phase < 10; phase++) {
        ASSERT_OK(tn_live_start(&(tn_live_options){.sample = 10, .keep_going = true}));
        for (int i = 0; i < 1000; i++)
            tn_relu(i % 10 == phase ? wrong : right);
        tn_live_op relu = row_of("relu");
        cr_expect(relu.calls == 1000 && relu.passed + relu.failed == 100);
        cr_expect(relu.failed > 0 && relu.failed < 25, "%d", (int)relu.failed);
    }
    EXPECT_FAILURE(tn_live_start(&(tn_live_options){.sample = -1}), TN_ERROR_ARGUMENT, "sample");
}

static void *call_often(void *x)
{
    for (int i = 0; i < 500; i++)
        tn_release(tn_negative(x));
    return NULL;
}

Test(live, the_calls_of_all_threads_are_counted)
{
    tn_tensor *x = counting(TN_SHAPE(3));
    ASSERT_OK(tn_live_start(&(tn_live_options){.sample = 4}));
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, call_often, x), 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    cr_expect(row_of("negative").calls == 2000 && row_of("negative").passed == 500);
}

Test(live, the_first_infinity_and_the_first_nan_are_noted_where_they_are_made)
{
    tn_tensor *x = floats(TN_SHAPE(2, 2), (float[]){1, 100, 2, 3});
    ASSERT_OK(tn_live_start(NULL));
    tn_tensor *masked = tn_add(x, tn_full(TN_SHAPE(2), -INFINITY, TN_FLOAT32));
    tn_tensor *large = tn_negative(tn_exp(tn_matrix_transpose(x)));
    ASSERT_OK(tn_status_of(tn_sqrt(tn_subtract(large, large))) || tn_status_of(masked));
    tn_live_event first, second;
    cr_assert(tn_live_event_at(0, &first) && tn_live_event_at(1, &second));
    cr_expect(first.kind == TN_EVENT_INFINITY && second.kind == TN_EVENT_NAN);
    cr_expect(strstr(first.message,
                     "exp: it made an infinity from finite inputs, in float32 (2, 2) "
                     "at index (1, 0), where it was given 100."),
              "%s", first.message);
    cr_expect(strstr(second.message, "subtract: it made a NaN"), "%s", second.message);
    cr_expect(!tn_live_event_at(2, &first) && tn_live_counts().failed == 0);
}

Test(live, a_nan_stops_the_program_in_every_float_dtype_with_no_second_backend)
{
    for (tn_dtype dtype = TN_FLOAT16; dtype <= TN_FLOAT64; dtype++) {
        ASSERT_OK(tn_check_against(NULL));
        tn_tensor *x = tn_astype(tn_subtract(tn_scalar(150), counting(TN_SHAPE(200))), dtype);
        ASSERT_OK(tn_live_start(&(tn_live_options){.against = "", .stop_at_nan = true}));
        ASSERT_OK(tn_status_of(tn_abs(x)));
        EXPECT_ERROR(tn_sqrt(x), TN_ERROR_CHECK, "sqrt: it made a NaN", "(151)", "given -1");
        EXPECT_ERROR(tn_reciprocal(x), TN_ERROR_CHECK, "an infinity", "(150)");
        ASSERT_OK(tn_status_of(tn_multiply(x, tn_scalar(NAN))));
    }
}

Test(live, an_infinity_that_is_written_in_place_is_found)
{
    tn_tensor *x = VECTOR(TN_FLOAT16, 1), *large = VECTOR(TN_FLOAT32, 1e5);
    ASSERT_OK(tn_live_start(&(tn_live_options){.stop_at_nan = true}));
    EXPECT_FAILURE(tn_assign(x, large), TN_ERROR_CHECK, "assign", "an infinity", "given 100000");
}

static tn_status product_of(int64_t rows, int64_t terms)
{
    tn_tensor *generator = tn_generator(5);
    tn_tensor *a = tn_uniform(generator, TN_SHAPE(rows, terms), 0, 1, TN_FLOAT32);
    return tn_status_of(tn_matmul(a, tn_uniform(generator, TN_SHAPE(terms, 40), 0, 1, TN_FLOAT32)));
}

Test(live, tf32_at_one_shape_is_within_the_live_bound_and_is_caught_by_the_rerun)
{
    load_test_plugin("planted", "tf32_at_one_shape");
    ASSERT_OK(tn_select_backend("planted"));
    ASSERT_OK(tn_live_start(&(tn_live_options){.against = "cpu", .ops = "matmul"}));
    ASSERT_OK(product_of(24, 3000));
    ASSERT_OK(tn_live_start(&(tn_live_options){.against = "cpu", .ops = "matmul", .rerun = true}));
    ASSERT_OK(product_of(3, 3000));
    ASSERT_OK(product_of(3, 3000));
    cr_expect_eq(row_of("matmul").reruns, 2); /* once on each kind of data */
    EXPECT_FAILURE(product_of(24, 3000), TN_ERROR_CHECK, "matmul: run again on values around zero",
                   "(24, 3000)");
}

Test(live, a_lost_term_in_a_long_sum_is_caught_on_exact_data)
{
    use_faulty("drops_term");
    ASSERT_OK(tn_live_start(&(tn_live_options){.against = "cpu", .ops = "matmul"}));
    ASSERT_OK(product_of(1, 10000));
    ASSERT_OK(tn_live_start(&(tn_live_options){.against = "cpu", .ops = "matmul", .rerun = true}));
    EXPECT_FAILURE(product_of(1, 10000), TN_ERROR_CHECK, "run again on small integers");
}

/* Dropout writes its generator, the step writes parameters, and nonzero's size follows the values.
 */
static double train(void)
{
    tn_tensor *generator = tn_generator(2);
    tn_tensor *weight = tn_parameter(tn_normal(generator, TN_SHAPE(70, 5), 0, 1, TN_FLOAT32));
    tn_tensor *x =
        tn_broadcast_to(tn_normal(generator, TN_SHAPE(9, 1), 0, 1, TN_FLOAT32), TN_SHAPE(9, 70));
    tn_optimizer *optimizer;
    double loss = 0;
    ASSERT_OK(tn_adamw_new(&weight, 1, NULL, &optimizer));
    for (int step = 0; step < 2; step++) {
        tn_tensor *y = tn_relu(tn_dropout(tn_matmul(x, weight), generator, 0.5, true));
        tn_tensor *total = tn_sum(y, TN_ALL_AXES, false);
        ASSERT_OK(tn_nonzero(y, (tn_tensor *[2]){0}) || tn_backward(total) ||
                  tn_optimizer_step(optimizer) || tn_item(total, &loss));
    }
    tn_optimizer_free(optimizer);
    return loss;
}

Test(live, reruns_raise_no_alarm_and_change_nothing_that_the_program_computes)
{
    double unchecked = train();
    ASSERT_OK(tn_live_start(&(tn_live_options){.rerun = true}));
    cr_expect_eq(train(), unchecked);
    cr_expect(row_of("dropout").reruns == 1 && row_of("adamw_update").reruns == 1);
}

Test(live, a_failure_is_saved_for_replay_and_the_tally_as_json)
{
    use_faulty("one_element");
    tn_tensor *x = counting(TN_SHAPE(20));
    ASSERT_OK(tn_live_start(&(tn_live_options){.folder = "failures"}));
    tn_scope_label(tn_scope_open(), "not UTF-8: \xff\"");
    EXPECT_ERROR(tn_relu(x), TN_ERROR_CHECK, "saved as failures/");
    tn_live_event event;
    cr_assert(tn_live_event_at(0, &event));
    cr_expect_eq(access(event.replay, R_OK), 0);
    ASSERT_OK(tn_live_save("tally.json"));
    json_t *tally = json_in("tally.json");
    EXPECT_TEXT(tally, "events/0/label", "not UTF-8: ?\"");
    cr_expect_eq(NUMBER_AT(tally, "ops/0/counts/0/failed"), 1);
    EXPECT_FAILURE(tn_live_save("absent/tally.json"), TN_ERROR_FILE, "absent/tally.json");
}
