/* Choosing a device, loading plugins, and the pool. */
#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>

SCOPED_SUITE(devices);

static const char *found(const char *choice)
{
    tn_device *device;
    return tn_device_find(choice, &device) ? tn_last_error() : tn_device_name(device);
}

Test(devices, every_form_of_choice)
{
    load_test_plugin("faulty", NULL);
    cr_expect_str_eq(found(" CPU "), "cpu:0");
    cr_expect_str_eq(found("Faulty : 1"), "faulty:1");
    cr_expect_str_eq(found("nothing, faulty:2,,ref,cpu"), "ref:0");
    char automatic[80];
    snprintf(automatic, sizeof automatic, "%s", found("auto"));
    cr_expect(!strcmp(automatic, "cpu:0") || !strcmp(automatic, "cuda:0"), "%s", automatic);
    cr_expect_str_eq(found(""), automatic);
    cr_expect_str_eq(found("nothing,AUTO"), automatic);
}

Test(devices, a_named_backend_that_is_unusable_is_an_error)
{
    load_test_plugin("faulty", "absent");
    EXPECT_FAILURE(tn_select_backend("gpu"), TN_ERROR_DEVICE, "\"gpu\"", "cpu", "ref", "faulty");
    EXPECT_FAILURE(tn_select_backend("faulty"), TN_ERROR_DEVICE, "the cable is out");
    EXPECT_FAILURE(tn_select_backend("ref:1"), TN_ERROR_DEVICE, "ref:1", "has 1");
    EXPECT_FAILURE(tn_select_backend("ref:x"), TN_ERROR_DEVICE, "ref:x");
    EXPECT_FAILURE(tn_select_backend("gpu,faulty"), TN_ERROR_DEVICE, "\"gpu\"", "the cable is out");
}

Test(devices, the_variable_chooses_until_the_api_does)
{
    setenv("TENON_BACKEND", "tpu", 1);
    EXPECT_ERROR(tn_relu(tn_zeros(TN_SHAPE(1), TN_FLOAT32)), TN_ERROR_DEVICE, "TENON_BACKEND",
                 "\"tpu\"");
    ASSERT_OK(tn_select_backend("ref"));
    cr_expect_str_eq(tn_device_name(tn_device_of(tn_zeros(TN_SHAPE(1), TN_FLOAT32))), "ref:0");
}

Test(devices, tensors_and_gradients_move_between_devices)
{
    load_test_plugin("faulty", NULL);
    tn_device *first, *second;
    ASSERT_OK(tn_device_find("faulty:0", &first) || tn_device_find("faulty:1", &second));
    tn_tensor *x = tn_parameter(counting(TN_SHAPE(2, 2)));
    tn_tensor *there = tn_to(tn_to(tn_matrix_transpose(x), first), second);
    EXPECT_VALUES(there, 0, 2, 1, 3);
    EXPECT_ERROR(tn_add(x, there), TN_ERROR_DEVICE, "add", "cpu:0", "faulty:1", "tn_to");
    ASSERT_OK(tn_backward(tn_sum(tn_square(there), TN_ALL_AXES, false)));
    EXPECT_VALUES(tn_grad_of(x), 0, 2, 4, 6);
    cr_expect_eq(tn_device_of(tn_grad_of(x)), tn_device_of(x));
    cr_expect_eq(tn_device_of(tn_to(there, NULL)), tn_device_of(x));
}

Test(devices, a_plugin_with_a_defect_is_refused_whole)
{
    const char *rows[][2] = {{"newer", "ABI 2, which is newer"},
                             {"second_copy", "second copy"},
                             {"no_prefix", "prefix"},
                             {"twice", "already comes from"},
                             {"no_infer", "`infer`"},
                             {"no_slot", "hollow has no `probe`"},
                             {"fails", "its tables are missing"}};
    const char *path = built("tests/plugins/refused/refused.so");
    const tn_op *op;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        ASSERT_OK(tn_set_setting("TENON_TEST_FAULT", rows[i][0]));
        EXPECT_FAILURE(tn_plugin_load(path), TN_ERROR_PLUGIN, "refused.so", rows[i][1]);
        EXPECT_FAILURE(tn_op_find("refused.first", &op), TN_ERROR_ARGUMENT, "refused.so",
                       rows[i][1]);
    }
    load_test_plugin("refused", NULL);
    load_test_plugin("refused", NULL);
    ASSERT_OK(tn_op_find("refused.first", &op));
}

Test(devices, a_file_that_is_no_plugin_is_refused)
{
    EXPECT_FAILURE(tn_plugin_load(built("tests/plugins/stranger/stranger.so")), TN_ERROR_PLUGIN,
                   "stranger.so", "no tn_plugin_entry");
    EXPECT_FAILURE(tn_plugin_load("/etc/passwd"), TN_ERROR_PLUGIN, "not a shared library");
    EXPECT_FAILURE(tn_plugin_load(built("tests")), TN_ERROR_PLUGIN, "not a shared library");
    EXPECT_FAILURE(tn_plugin_load("libm.so.6"), TN_ERROR_PLUGIN, "No such file");
}

static tn_device_stats stats(void)
{
    tn_device_stats result;
    ASSERT_OK(tn_device_get_stats(NULL, &result));
    return result;
}

static tn_status hold_kibibytes(int64_t count)
{
    tn_scope *scope = tn_scope_open();
    tn_status status = tn_status_of(tn_zeros(TN_SHAPE(count, 1024), TN_UINT8));
    tn_scope_close(scope);
    return status;
}

Test(devices, the_pool_reuses_buffers_and_gives_them_up_when_memory_is_short)
{
    load_test_plugin("faulty", "small");
    ASSERT_OK(tn_select_backend("faulty"));
    ASSERT_OK(hold_kibibytes(512) || hold_kibibytes(500));
    cr_expect(stats().allocations == 1 && stats().bytes_pooled == 512 << 10 &&
              stats().bytes_in_use == 0);
    ASSERT_OK(hold_kibibytes(768));
    cr_expect_eq(stats().bytes_pooled, 768 << 10);
    tn_tensor *kept = tn_ones(TN_SHAPE(1024), TN_FLOAT32);
    EXPECT_FAILURE(hold_kibibytes(2048), TN_ERROR_MEMORY, "out of memory on faulty:0",
                   "2097152 bytes", "4096 in use");
    EXPECT_VALUES(tn_sum(kept, TN_ALL_AXES, false), 1024);
    ASSERT_OK(hold_kibibytes(64) || tn_device_trim(NULL));
    cr_expect_eq(stats().bytes_pooled, 0);
    EXPECT_FAILURE(tn_shutdown(), TN_ERROR_ARGUMENT, "faulty:0", "still hold");
}

Test(devices, the_pool_does_not_keep_every_size_that_was_ever_used)
{
    enum { LARGEST = 64, SLACK = 256 }; /* MiB. The sizes below come to over 600 */
    for (int64_t mebibytes = 16; mebibytes <= LARGEST; mebibytes += 2) {
        tn_scope *scope = tn_scope_open();
        ASSERT_OK(tn_status_of(tn_empty(TN_SHAPE(mebibytes << 20), TN_UINT8)));
        cr_expect_leq(stats().bytes_pooled >> 20, 2 * LARGEST + SLACK);
        tn_scope_close(scope);
    }
}

Test(devices, a_kernel_that_lacks_working_memory_gets_what_the_pool_holds)
{
    load_test_plugin("faulty", "small");
    ASSERT_OK(tn_select_backend("faulty"));
    tn_tensor *x = tn_ones(TN_SHAPE(4), TN_FLOAT32);
    ASSERT_OK(hold_kibibytes(768));
    EXPECT_VALUES(tn_sum(x, TN_ALL_AXES, false), 4);
    ASSERT_OK(tn_status_of(tn_zeros(TN_SHAPE(768, 1024), TN_UINT8)));
    EXPECT_ERROR(tn_sum(x, TN_ALL_AXES, false), TN_ERROR_MEMORY, "512 KiB");
}

Test(devices, a_declined_kernel_is_an_error_each_time)
{
    load_test_plugin("faulty", "declines");
    ASSERT_OK(tn_select_backend("faulty"));
    for (int i = 0; i < 2; i++)
        EXPECT_ERROR(tn_erf(counting(TN_SHAPE(1))), TN_ERROR_UNSUPPORTED, "erf",
                     "faulty:0 declined", "no erf here");
}
