/* Plugin files as the `tenon` command meets them, and `tenon new`. */
#include "support/support.h"

#define TENON "\"$BUILD/bin/tenon\" "
#define PLUGIN(path) " --plugin \"$BUILD/tests/plugins/" path ".so\" "
#define IN_SCRATCH "cd \"$(mktemp -d)\" && trap 'rm -r \"$PWD\"' EXIT && "

SCOPED_SUITE(files);

Test(files, a_second_plugin_with_one_op_name_is_refused_and_both_files_are_named)
{
    EXPECT_RUN(IN_SCRATCH "cp \"$BUILD/tests/plugins/acme/op.so\" a.so && cp a.so b.so && "
                          "export TENON_PLUGIN_PATH=$PWD && " TENON "info && " TENON
                          "eval acme.example 100",
               0, "b.so: refused: op acme.example already comes from", "/a.so\n", "100.");
}

Test(files, a_kernel_that_fails_names_its_file_and_spoils_nothing)
{
    load_test_plugin("refused", "kernel_fails");
    tn_tensor *x = VECTOR(TN_FLOAT32, 2);
    EXPECT_ERROR(tn_call("refused.first", &x, 1, NULL), TN_ERROR_DEVICE, "refused.first: it broke",
                 "the cpu kernel from", "refused.so");
    EXPECT_ERROR(tn_call("refused.second", &x, 1, NULL), TN_ERROR_DEVICE,
                 "refused.second: it broke", "`reference` from", "refused.so");
    EXPECT_VALUES(tn_square(x), 4);
}

Test(files, a_backend_that_declines_a_kernel_is_named_with_its_file)
{
    EXPECT_RUN("TENON_TEST_FAULT=declines TENON_BACKEND=faulty " TENON
               "eval erf 1" PLUGIN("faulty/faulty"),
               2, "erf: faulty:0 declined a kernel: no erf here", "faulty.so");
}

Test(files, an_op_with_no_kernel_on_a_device_is_a_counted_fallback)
{
    load_test_plugin("faulty", NULL);
    ASSERT_OK(tn_select_backend("faulty"));
    tn_tensor *x = tn_reshape(VECTOR(TN_FLOAT32, 1, 2, 3), TN_SHAPE(3, 1)), *one = tn_ones_like(x);
    EXPECT_VALUES(tn_call("ssm.selective_scan", (tn_tensor *[]){x, one, one, one}, 4, NULL), 1, 3,
                  6);
    tn_device_stats stats;
    ASSERT_OK(tn_device_get_stats(NULL, &stats));
    cr_expect_eq(stats.host_fallbacks, 1);
}

Test(files, info_lists_a_kernel_that_waits_for_its_backend)
{
    EXPECT_RUN(TENON "info" PLUGIN("extras/extras"), 0, "op or backend is missing",
               "sigmoid on faulty, from", "extras.so");
}

Test(files, ops_gives_a_plugins_file_and_gradient_order)
{
    EXPECT_RUN(TENON "ops ssm.selective_scan", 0, "gradient: own, up to order 1",
               "lib/tenon/selective_scan.so");
}

#define COUNTING_SORT " --plugin \"$BUILD/lib/tenon/optional/counting_sort.so\" "

Test(files, a_kernel_replaces_a_backends_own_only_when_it_is_asked_for)
{
#define SORT \
    IN_SCRATCH "printf '3\\n-7\\n3\\n0\\n' >x.csv && TENON_LOG=debug " TENON \
               "eval argsort x.csv --axis 0 --table-dtype int8 -o y.csv"
    EXPECT_RUN(SORT COUNTING_SORT "&& cat y.csv", 0, "counting_sort: sorting", "1\n3\n0\n2\n");
    /* This folder is loaded before the backend is. */
    EXPECT_RUN("export TENON_PLUGIN_PATH=$BUILD/lib/tenon/optional; " SORT, 0,
               "counting_sort: sorting");
    EXPECT_RUN(SORT " 2>&1 | grep -c counting_sort", 1, "0");
    EXPECT_RUN(TENON "check --backend cpu --op argsort" COUNTING_SORT, 0, " 0 failed");
}

Test(files, a_plugin_built_on_the_version_1_headers_loads_and_runs)
{
    EXPECT_RUN(TENON
               "check --backend cpu --op veteran.scale --require-kernel" PLUGIN("veteran/veteran"),
               0, "named kernel", " 0 failed");
    load_test_plugin("veteran", NULL);
    tn_tensor *x = tn_parameter(VECTOR(TN_FLOAT32, 2)), *y = tn_call("veteran.scale", &x, 1, NULL);
    EXPECT_VALUES(y, 6);
    ASSERT_OK(tn_backward(y));
    EXPECT_VALUES(tn_grad_of(x), 3);
}

Test(files, the_guides_op_passes_its_checks)
{
#define GUIDE TENON "check --backend cpu --op acme.normalize" PLUGIN("guide/normalize")
    EXPECT_RUN(GUIDE "--require-kernel", 0, "named kernel", " 0 failed");
    EXPECT_RUN(GUIDE "--suite grads", 0, " 0 failed");
}

Test(files, the_op_template_passes_its_checks)
{
    EXPECT_RUN(TENON "check --backend cpu --op acme.example --require-kernel" PLUGIN("acme/op"), 0,
               "named kernel", " 0 failed");
    EXPECT_RUN(TENON
               "check --backend cpu --op acme.example_backward --require-kernel" PLUGIN("acme/op"),
               0, "named kernel", " 0 failed");
}

/* Between them these reach every kind of kernel, fold and dtype, and each opcode with a rule. */
Test(files, the_backend_template_passes_its_checks)
{
    EXPECT_RUN(
        "for op in astype pow remainder minimum bitwise_right_shift uniform argmin sum matmul "
        "take scatter_add; do " TENON
        "check --backend acme --op $op" PLUGIN("acme/backend") ">/dev/null || exit; done; echo $op",
        0, "scatter_add");
}

Test(files, new_refuses_what_would_not_work_and_overwrites_nothing)
{
    EXPECT_RUN(IN_SCRATCH TENON "new op My-Op; ls | wc -l", 0, "\"My-Op\" cannot be a name",
               "\n0\n");
    EXPECT_RUN(IN_SCRATCH TENON "new op ../up", 2, "cannot be a name");
    EXPECT_RUN(IN_SCRATCH TENON "new op $(printf %047d 1)", 2, "1 to 46");
    EXPECT_RUN(IN_SCRATCH TENON "new backend cpu", 2, "already has a meaning");
    EXPECT_RUN(IN_SCRATCH TENON "new layer mine", 2, "an op or a backend");
    EXPECT_RUN(IN_SCRATCH TENON "new op", 2, "a kind and a name");
    EXPECT_RUN(IN_SCRATCH "mkdir a && echo precious >a/op.c && ! " TENON "new op a && cat a/*", 0,
               "a is already there", "precious");
    EXPECT_RUN(IN_SCRATCH "mkdir b && " TENON "new op b && ! grep -r 'acme\\|@' b && cat b/op.c", 0,
               "\"b.example\"");
}
