/* Comparing one function on two backends. */
#include "scratch.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

SCRATCH_SUITE(drift);

static tn_drift drift;

static tn_device *device_named(const char *name)
{
    tn_device *device;
    ASSERT_OK(tn_device_find(name, &device));
    return device;
}

static tn_tensor *relu_of_double(void *context, tn_tensor *const *inputs)
{
    (void)context;
    return tn_relu(tn_multiply(inputs[0], inputs[1]));
}

Test(drift, exact_arithmetic_gives_the_same_results)
{
    tn_tensor *inputs[] = {tn_matrix_transpose(counting(TN_SHAPE(4, 5))), tn_scalar(2)};
    ASSERT_OK(tn_compare_backends(relu_of_double, NULL, inputs, 2, NULL, &drift));
    cr_expect(drift.verdict == TN_DRIFT_NONE && drift.calls == 3 && !drift.first.site.number);
    cr_expect_str_eq(drift.device, "cpu:0");
    cr_expect_str_eq(drift.against, "ref:0");
}

Test(drift, a_full_disk_fails_the_comparison_and_the_next_one_works)
{
    tn_tensor *inputs[] = {counting(TN_SHAPE(1000)), tn_scalar(2)};
    signal(SIGXFSZ, SIG_IGN);
    for (rlim_t room = 0; room <= 1000;
         room += 1000) { /* not for the heading, and not for a call */
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, RLIM_INFINITY});
        tn_status status = tn_compare_backends(relu_of_double, NULL, inputs, 2, NULL, &drift);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
        EXPECT_FAILURE(status, TN_ERROR_FILE, "cannot write");
    }
    ASSERT_OK(tn_compare_backends(relu_of_double, NULL, inputs, 2, NULL, &drift));
    cr_expect(drift.verdict == TN_DRIFT_NONE && drift.calls == 3);
}

Test(drift, a_fault_is_found_on_either_side_and_its_size_is_measured)
{
    load_test_plugin("faulty", "one_element");
    tn_tensor *inputs[] = {counting(TN_SHAPE(20)), tn_scalar(2)};
    tn_device *sides[] = {device_named("faulty"), device_named("cpu")};
    for (int first = 0; first < 2; first++) {
        tn_drift_options options = {.device = sides[first], .against = sides[!first]};
        EXPECT_FAILURE(tn_compare_backends(relu_of_double, NULL, inputs, 2, &options, &drift),
                       TN_ERROR_CHECK, "Rounding does not explain it: relu (call 2", "faulty:0");
        cr_expect(drift.verdict == TN_DRIFT_FAULT && drift.first.site.number == 2);
        cr_expect(drift.first.absolute == 0.5 && drift.first.relative == 0.5 / 38);
        cr_expect(drift.first.different == 1 && drift.first.compared == 20);
    }
}

/* 2^24 and many ones. ref's sum is exact; in float32 a one that meets 2^24 alone is lost. */
static tn_tensor *is_whole_sum(void *context, tn_tensor *const *inputs)
{
    tn_tensor *whole = tn_equal(tn_sum(inputs[0], TN_ALL_AXES, false), tn_scalar(0x1p24 + 1000));
    double value = 0;
    if (context && tn_item(whole, &value) == TN_OK && value)
        tn_negative(inputs[0]);
    return whole;
}

static tn_tensor *lopsided(void)
{
    tn_tensor *x = tn_ones(TN_SHAPE(1001), TN_FLOAT32);
    ASSERT_OK(tn_set(x, TN_INDEX(0), 0x1p24));
    return x;
}

static void count_step(void *context, const tn_drift_step *step)
{
    *(int64_t *)context += step->different > 0;
}

Test(drift, rounding_that_flips_a_comparison_is_no_fault)
{
    tn_tensor *x = lopsided();
    ASSERT_OK(tn_compare_backends(is_whole_sum, NULL, &x, 1, NULL, &drift));
    cr_expect_eq(drift.verdict, TN_DRIFT_ROUNDING);
    cr_expect_str_eq(drift.first.site.op, "sum");
    cr_expect_str_eq(drift.flip.site.op, "equal");
    cr_expect(strstr(drift.flip_text, "gives 0 on cpu:0 and 1 on ref:0"), "%s", drift.flip_text);
}

Test(drift, runs_that_part_after_a_flip_are_compared_that_far)
{
    tn_tensor *x = lopsided();
    int64_t differing = 0;
    tn_drift_options options = {.step = count_step, .context = &differing};
    ASSERT_OK(tn_compare_backends(is_whole_sum, &differing, &x, 1, &options, &drift));
    /* The sum, the comparison, and the cast by which it is read. */
    cr_expect(drift.verdict == TN_DRIFT_ROUNDING && drift.parted.number == 4 && differing == 3);
    cr_expect(strstr(drift.parted_text, "second calls negative for float32 (1001)"), "%s",
              drift.parted_text);
}

static tn_tensor *counts_its_runs(void *runs, tn_tensor *const *inputs)
{
    return tn_add(inputs[0], tn_scalar(++*(int *)runs));
}

Test(drift, a_function_that_differs_by_itself_is_not_put_down_to_rounding)
{
    tn_tensor *x = counting(TN_SHAPE(3));
    int runs = 0;
    EXPECT_FAILURE(tn_compare_backends(counts_its_runs, &runs, &x, 1, NULL, &drift), TN_ERROR_CHECK,
                   "different inputs at add");
    cr_expect_eq(drift.verdict, TN_DRIFT_PROGRAM);
}

static tn_tensor *gradient_then_write(void *context, tn_tensor *const *inputs)
{
    (void)context;
    tn_tensor *x = tn_add(inputs[0], tn_ones(TN_SHAPE(2), TN_FLOAT32));
    tn_status status = tn_backward(tn_sum(tn_square(x), TN_ALL_AXES, false));
    if (!status)
        status = tn_fill(inputs[1], 7);
    return status ? tn_error(status) : tn_grad_of(inputs[0]);
}

Test(drift, each_run_has_its_own_inputs_and_gradients)
{
    tn_tensor *inputs[] = {tn_parameter(VECTOR(TN_FLOAT32, 1, 2)), VECTOR(TN_FLOAT32, 5)};
    ASSERT_OK(tn_compare_backends(gradient_then_write, NULL, inputs, 2, NULL, &drift));
    cr_expect(drift.verdict == TN_DRIFT_NONE && !tn_has_grad(inputs[0]));
    EXPECT_VALUES(inputs[1], 5);
}

Test(drift, mistakes_are_named)
{
    tn_tensor *inputs[] = {counting(TN_SHAPE(2)), counting(TN_SHAPE(3))};
    EXPECT_FAILURE(tn_compare_backends(relu_of_double, NULL, inputs, 2, NULL, NULL), TN_ERROR_SHAPE,
                   "on cpu:0: multiply");
    EXPECT_FAILURE(tn_compare_backends(NULL, NULL, NULL, 0, NULL, NULL), TN_ERROR_ARGUMENT,
                   "function");
    ASSERT_OK(tn_select_backend("ref"));
    EXPECT_FAILURE(tn_compare_backends(relu_of_double, NULL, inputs, 2, NULL, NULL),
                   TN_ERROR_ARGUMENT, "with itself");
}

static void record(const char *path)
{
    ASSERT_OK(tn_drift_record(path, NULL));
    EXPECT_FAILURE(tn_drift_record("other", NULL), TN_ERROR_ARGUMENT, "one at a time");
    tn_negative(counting(TN_SHAPE(2)));
    ASSERT_OK(tn_drift_record(NULL, NULL));
}

Test(drift, a_record_with_any_byte_changed_or_cut_off_is_read_safely)
{
    record("whole");
    ASSERT_OK(tn_drift_compare("whole", "whole", NULL, &drift));
    cr_expect_eq(drift.calls, 3);
    unsigned char bytes[4096];
    FILE *stream = fopen("whole", "r");
    cr_assert(stream);
    size_t size = fread(bytes, 1, sizeof bytes, stream), refused = 0;
    fclose(stream);
    for (size_t at = 0; at < size; at += 3) {
        bytes[at] ^= 0xff;
        stream = fopen("changed", "w");
        cr_assert(stream && fwrite(bytes, 1, size, stream) == size && fclose(stream) == 0);
        refused += tn_drift_compare("changed", "changed", NULL, &drift) == TN_ERROR_FILE;
        bytes[at] ^= 0xff;
    }
    cr_expect_gt(refused, 10);
    record("cut");
    cr_assert_eq(truncate("cut", (off_t)size - 1), 0);
    EXPECT_FAILURE(tn_drift_compare("cut", "whole", NULL, &drift), TN_ERROR_CHECK,
                   "part at negative");
    EXPECT_FAILURE(tn_drift_compare("whole", "absent", NULL, NULL), TN_ERROR_FILE, "absent");
}
