/* The report's files. The test `check/browser` loads them in Chromium. */
#include "common.h"

FOLDER_SUITE(reports);

Test(reports, the_json_counts_add_up_by_op_and_by_dtype)
{
    json_t *report = tenon_json("tf32", 1, "check --backend planted --op matmul --out a/b");
    json_t *saved = json_load_file("a/b/report.json", 0, NULL),
           *dtypes = at(report, "ops.0.dtypes");
    cr_expect(json_equal(report, saved));
    json_decref(saved);
    long long passed = 0;
    for (void *it = json_object_iter(dtypes); it; it = json_object_iter_next(dtypes, it))
        passed += count_at(json_object_iter_value(it), "passed");
    cr_expect_eq(json_object_size(dtypes), 13);
    cr_expect_eq(passed, count_at(report, "passed"));
    cr_expect_eq(count_at(dtypes, "float32.failed"), count_at(report, "failed"));
    cr_expect_eq(count_at(report, "cases"),
                 passed + count_at(report, "failed") + count_at(report, "skipped"));
    EXPECT_RUN("cat a/b/junit.xml; ls a/b", 0, "tests=\"13\" failures=\"1\"",
               "classname=\"matmul\" name=\"float32\"><failure", "Replay file: a/b/matmul-");
}

Test(reports, a_run_that_checks_nothing_does_not_look_like_a_pass)
{
    EXPECT_RUN(TENON "check --backend cpu --op relu --case 99999 --out r; cat r/*", 0,
               "failures=\"1\"", "<h1 class=\"bad\">Nothing could be checked");
}

Test(reports, a_file_that_cannot_be_written_is_an_error)
{
    EXPECT_RUN("mkdir -p r/report.html; " TENON "check --backend cpu --op relu --case 0 --out r", 2,
               "cannot write r/report.html");
}

Test(reports, the_command_that_repeats_a_case_loads_the_same_plugins)
{
    EXPECT_RUN("cp \"$TENON_PLUGIN_PATH/planted.so\" \"it's mine.so\"; unset TENON_PLUGIN_PATH; "
               "export TENON_TEST_FAULT=fast_exp; PATH=\"$BUILD/bin:$PATH\"; "
               "tenon check --plugin \"./it's mine.so\" --backend planted --op exp | "
               "grep -m 1 '^  tenon ' | sh",
               1, "1 cases on planted:0: 0 passed, 1 failed");
}
