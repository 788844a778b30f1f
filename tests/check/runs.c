/* Long runs, and backends that crash, hang or lose their device. */
#include "common.h"

FOLDER_SUITE(runs);

/* float32, flipped, with ordinary values. */
#define STRUCK_CASE "9"

Test(runs, a_crash_fails_its_case_and_the_run_goes_on)
{
    json_t *report = tenon_json("crash", 1, "check --backend planted --op sin");
    cr_expect(
        strstr(text_at(report, "failures.0.message"), "sin: planted:0 crashed with signal 6"));
    cr_expect_gt(count_at(report, "ops.0.dtypes.float64.passed"), 5); /* which comes later */
    cr_expect_str_eq(text_at(report, "failures.0.proof.call"),
                     "sin(float32 (2) with strides (-1))");
    EXPECT_RUN("ls tenon-failures | cut -c 1-4", 0, "sin-\n");
    EXPECT_RUN("ls tenon-failures | wc -l", 0, "1\n");
}

Test(runs, a_crash_in_the_backward_pass_is_saved_as_that_call)
{
    json_t *proof =
        at(tenon_json("crash", 1, "check --backend planted --op cos"), "failures.0.proof");
    cr_expect(strstr(text_at(proof, "call"), "cos.backward("), "%s", text_at(proof, "call"));
    tenon_json("crash", 1, "replay %s", text_at(proof, "file"));
    tenon_json("", 0, "replay %s", text_at(proof, "file"));
}

/* A suite of its own, which the sanitizers' build leaves out: there a long case can take seconds.
 */
FOLDER_SUITE(hangs);

Test(hangs, a_hang_fails_its_case_and_the_run_goes_on)
{
    json_t *report = tenon_json("hang", 1, "check --backend planted --op sin --timeout 2");
    cr_expect(strstr(text_at(report, "failures.0.message"), "hung: it gave no answer in 2 s"));
    cr_expect_gt(count_at(report, "ops.0.dtypes.float64.passed"), 5);
    EXPECT_RUN(PLANT("hang") TENON "replay tenon-failures/* --timeout 2", 1, "planted:0 hung");
}

Test(runs, a_lost_device_fails_one_case_and_not_all_that_follow)
{
    json_t *report = tenon_json("lost_device", 1, "check --backend planted --op sin");
    cr_expect(strstr(text_at(report, "failures.0.message"), "was lost"));
    cr_expect(strstr(text_at(report, "failures.0.message"), "illegal address"));
    cr_expect_gt(count_at(report, "ops.0.dtypes.float64.passed"), 5);
    cr_expect_eq(count_at(report, "failures.0.proof.elements"), 2);
}

Test(runs, an_error_of_the_backend_is_shrunk_like_a_wrong_result)
{
    json_t *proof = at(tenon_json("error", 1, "check --backend planted --op sin --in-process"),
                       "failures.0.proof");
    cr_expect_eq(count_at(proof, "elements"), 2);
    cr_expect_str_eq(kinds_of(proof), "layout dtype ");
}

Test(runs, a_backend_that_cannot_be_opened_is_no_failed_case)
{
    EXPECT_RUN(PLANT("crash_on_opening") TENON "check --backend planted", 2, "while it was opened",
               "crashed");
    EXPECT_RUN(TENON "check --backend tpu", 2, "unknown backend \"tpu\"");
}

Test(runs, a_random_failure_is_repeated_by_the_command_that_it_prints)
{
    json_t *report =
        tenon_json("tf32", 1, "check --backend planted --op matmul --random 150 --seed 7");
    const char *repeat = text_at(report, "failures.0.repeat");
    cr_assert(strncmp(repeat, "tenon ", 6) == 0);
    json_t *again = tenon_json("tf32", 1, "%s", repeat + 6);
    cr_expect_eq(count_at(again, "cases"), 1);
    cr_expect_str_eq(text_at(again, "failures.0.message"), text_at(report, "failures.0.message"));
}

Test(runs, a_timed_run_ends_and_draws_new_cases)
{
    json_t *report = tenon_json("", 0, "check --backend cpu --minutes 60 --random 300");
    cr_expect_eq(count_at(report, "cases"), 300);
    cr_expect_gt(count_at(report, "seed"), 0);
    cr_expect_gt(json_array_size(at(report, "ops")), 200);
    EXPECT_RUN(TENON "check --backend cpu --minutes 0.005; test $? -le 1", 0, "cases on cpu:0");
}

Test(runs, an_interrupted_long_run_still_writes_its_reports)
{
    EXPECT_RUN(PLANT("tf32") TENON
               "check --backend planted --op matmul --minutes 60 --out r >log & "
               "for i in $(seq 1200); do grep -qs FAILED log && break; sleep 0.1; done; "
               "kill $!; wait $!; echo status $?; ls r",
               0, "status 1", "report.html", "junit.xml", "report.json");
}

Test(runs, bad_options_are_refused_before_any_case)
{
    EXPECT_RUN(TENON "check --minutes 0", 2, "--minutes", "above 0");
    EXPECT_RUN(TENON "check --minutes 1,5", 2, "\"1,5\"", "0.5");
    EXPECT_RUN(TENON "check --random 0", 2, "above 0");
    EXPECT_RUN(TENON "check --timeout nan", 2, "--timeout");
    EXPECT_RUN(TENON "check --minutes 1 --case 3", 2, "random cases cannot");
    EXPECT_RUN(TENON "check --op matmull", 2, "unknown op");
    EXPECT_RUN("touch taken; " TENON "check --out taken", 2, "taken");
    EXPECT_RUN(TENON "check --backend cpu --suite grads --op argmax --random 5", 1, "no case");
}

Test(runs, a_folder_that_cannot_be_made_loses_only_the_file)
{
    EXPECT_RUN("touch tenon-failures; " PLANT("error") TENON
               "check --backend planted --op sin --case " STRUCK_CASE,
               1, "Smallest: sin(", "No replay file: ", "\\x1b[2J");
}
