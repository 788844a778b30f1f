/* The profiler. */
#include "scratch.h"

SCRATCH_SUITE(profile);

static tn_profile_row row_of(tn_profile_key key, const char *name)
{
    tn_profile_row row;
    for (int i = 0; tn_profile_row_at(key, i, &row); i++)
        if (strcmp(row.name, name) == 0)
            return row;
    return (tn_profile_row){0};
}

#define EXPECT_WORK(op, expected_bytes, expected_flops) \
    do { \
        tn_profile_row found = row_of(TN_PROFILE_BY_OP, op); \
        cr_expect(found.bytes == (expected_bytes) && found.flops == (expected_flops), \
                  "%s: %g bytes, %g flops", op, found.bytes, found.flops); \
    } while (0)

Test(profile, work_is_counted_as_the_formulas_have_it)
{
    tn_tensor *a = counting(TN_SHAPE(6, 50)), *b = counting(TN_SHAPE(50, 7));
    tn_tensor *row = counting(TN_SHAPE(50)), *rows = INTEGER_VECTOR(TN_INT64, 4, 1);
    tn_tensor *image = counting(TN_SHAPE(1, 3, 8, 8)), *filters = counting(TN_SHAPE(5, 3, 3, 3));
    ASSERT_OK(tn_profile_start(NULL));
    tn_matmul(a, b);
    tn_matmul(a, b);
    tn_add(a, tn_broadcast_to(row, TN_SHAPE(6, 50)));
    tn_sum(a, TN_AXES(1), false);
    tn_take(a, rows, 0);
    tn_zeros_like(a);
    tn_conv2d(image, filters, NULL, NULL);
    ASSERT_OK(tn_assign(row, tn_scalar(1)) || tn_profile_stop());
    tn_matmul(a, b);
    EXPECT_WORK("matmul", 2 * 4 * (300 + 350 + 42), 2 * 2 * 6 * 50 * 7);
    EXPECT_WORK("broadcast_to", 0, 0);
    EXPECT_WORK("add", 4 * (300 + 50 + 300), 300);
    EXPECT_WORK("sum", 4 * (300 + 6), 300);
    EXPECT_WORK("take", 4 * (100 + 100) + 8 * 2, 0);
    EXPECT_WORK("zeros_like", 4 * 300, 0);
    EXPECT_WORK("assign", 4 * 50, 0);
    EXPECT_WORK("conv2d", 4 * (192 + 135 + 180), 2 * 180 * 27);
    cr_expect_eq(row_of(TN_PROFILE_BY_OP, "matmul").calls, 2);
}

Test(profile, an_op_with_no_lowering_counts_its_tensors_and_leaves_the_last_error_alone)
{
    tn_tensor *x = counting(TN_SHAPE(10));
    ASSERT_OK(tn_profile_start(NULL));
    tn_fail(TN_ERROR_FILE, "the program's own");
    ASSERT_OK(tn_status_of(tn_call("sort", &x, 1, NULL)));
    EXPECT_WORK("sort", 80, 0);
    cr_expect_str_eq(tn_last_error(), "the program's own");
}

Test(profile, backward_calls_count_under_the_label_of_their_forward_call)
{
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 3));
    ASSERT_OK(tn_profile_start(NULL));
    tn_scope *scope = tn_scope_open();
    tn_scope_label(scope, "head");
    ASSERT_OK(tn_backward(tn_scope_return(scope, tn_exp(x))));
    cr_expect_eq(row_of(TN_PROFILE_BY_LABEL, "head").calls, 2);
    tn_profile_row backward = row_of(TN_PROFILE_BY_OP, "exp.backward");
    cr_expect(backward.calls == 1 && backward.backward_seconds == backward.seconds);
    cr_expect_eq(row_of(TN_PROFILE_BY_OP, "exp").backward_seconds, 0);
}

Test(profile, the_peak_is_that_of_the_profile_and_the_devices_own_is_kept)
{
    tn_scope *scope = tn_scope_open();
    tn_zeros(TN_SHAPE(8 << 20), TN_INT8);
    tn_scope_close(scope);
    ASSERT_OK(tn_profile_start(NULL));
    tn_negative(tn_ones(TN_SHAPE(1 << 20), TN_INT8));
    cr_expect_eq(row_of(TN_PROFILE_BY_OP, "ones").peak_bytes, 1 << 20);
    cr_expect_eq(row_of(TN_PROFILE_BY_OP, "negative").peak_bytes, 2 << 20);
    tn_device_stats stats;
    ASSERT_OK(tn_device_get_stats(NULL, &stats));
    cr_expect_eq(stats.peak_bytes_in_use, 8 << 20);
}

Test(profile, the_trace_is_json_in_which_a_label_stays_text)
{
    tn_tensor *x = counting(TN_SHAPE(2, 3));
    ASSERT_OK(tn_profile_start("trace.json"));
    tn_scope_label(tn_scope_open(), "\"},\n<b>");
    tn_add(x, tn_scalar(1));
    ASSERT_OK(tn_profile_stop());
    json_t *trace = json_in("trace.json");
    EXPECT_TEXT(trace, "traceEvents/1/name", "add");
    EXPECT_TEXT(trace, "traceEvents/1/ph", "X");
    EXPECT_TEXT(trace, "traceEvents/1/args/label", "\"},\n<b>");
    EXPECT_TEXT(trace, "traceEvents/1/args/inputs", "float32 (2, 3), scalar");
    EXPECT_TEXT(trace, "traceEvents/2/name", "memory on cpu:0");
}

Test(profile, a_trace_that_cannot_be_written_is_an_error)
{
    EXPECT_FAILURE(tn_profile_start("absent/trace.json"), TN_ERROR_FILE, "absent/trace.json");
    ASSERT_OK(tn_profile_start("/dev/full"));
    EXPECT_FAILURE(tn_profile_stop(), TN_ERROR_FILE, "No space");
}

#define WATCHED " \"$BUILD/tests/bin/watched\" "

Test(profile, the_variable_prints_the_tables_at_exit)
{
    EXPECT_RUN("TENON_PROFILE=On" WATCHED "train", 0, "GFLOP/s", "\nlinear ", "\nbody ",
               "peak memory on cpu:0");
    EXPECT_RUN("TENON_PROFILE=0" WATCHED "train 2>&1 | wc -l", 0, "1\n");
    EXPECT_RUN("TENON_PROFILE=fast" WATCHED "train", 3, "TENON_PROFILE is \"fast\"", ".json");
    EXPECT_RUN("TENON_PROFILE=trace-%p.json" WATCHED "exact fork && mv trace-[0-9]*.json one.json",
               0, "profiled 3 calls");
    EXPECT_TEXT(json_in("one.json"), "traceEvents/1/name", "uniform");
}
