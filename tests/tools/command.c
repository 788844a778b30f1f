/* `tenon info`, `ops` and `check`, as a user runs them. */
#include "support/support.h"

#define TENON "\"$BUILD/bin/tenon\" "
#define WITH_FAULT(name) \
    "export TENON_TEST_FAULT=" name " TENON_PLUGIN_PATH=\"$BUILD/tests/plugins/faulty\"; "

Test(command, info_says_what_is_selected)
{
    EXPECT_RUN("TENON_BACKEND=' REF ' " TENON "info --json", 0, "\"selected\": \"ref:0\"",
               "ref.so");
    EXPECT_RUN("TENON_BACKEND= " TENON "info", 0, "Selected: c");
    EXPECT_RUN("TENON_BACKEND=tpu " TENON "info", 2, "unknown backend \"tpu\"", "Selected: none");
    EXPECT_RUN(WITH_FAULT("absent") TENON "info", 0, "the cable is out");
}

Test(command, a_library_cut_off_anywhere_is_refused_and_the_others_stay_usable)
{
    EXPECT_RUN(
        "d=$(mktemp -d); trap 'rm -r $d' EXIT; f=\"$BUILD/lib/tenon/ref.so\"; n=$(wc -c <\"$f\"); "
        "for size in 0 40 100 5000 $((n / 2)) $((n - 1)); do head -c $size \"$f\" >$d/$size.so; "
        "done; "
        "TENON_PLUGIN_PATH=:$d: " TENON "info && TENON_PLUGIN_PATH=$d " TENON
        "info | grep -c refused",
        0, "5000.so: refused: it is damaged", "/0.so: refused: it is not a shared library",
        "Selected: cpu:0\n6\n");
}

Test(command, plugins_are_not_sought_in_the_working_directory)
{
    EXPECT_RUN("cd \"$BUILD/tests/plugins/faulty\" && TENON_PLUGIN_PATH=: " TENON
               "check --backend faulty",
               2, "unknown backend");
}

Test(command, ops_describes_the_records)
{
    EXPECT_RUN(TENON "ops", 0, "log_base", "matmul");
    EXPECT_RUN(TENON "ops cross_entropy", 0,
               "reduction: choice of mean sum none, by default \"mean\"",
               "ignore_index: integer, by default -100", "gradient: derived");
    EXPECT_RUN(WITH_FAULT("") TENON
               "ops sigmoid --plugin \"$BUILD/tests/plugins/extras/extras.so\"",
               0, "named kernels: faulty");
    EXPECT_RUN(TENON "ops log_base --json", 0, "\"gradient\": \"derived\"");
    EXPECT_RUN(TENON "ops nothing", 2, "unknown op \"nothing\"");
}

Test(command, check_exits_with_1_for_a_fault_and_its_hint_repeats_the_case)
{
    EXPECT_RUN(TENON "check --op relu --json", 0, "\"backend\": \"cpu:0\"",
               "\"against\": \"ref:0\"", "\"failed\": 0");
    EXPECT_RUN(WITH_FAULT("one_element") TENON "check --backend faulty --op relu", 1,
               "FAILED relu: faulty:0");
    EXPECT_RUN(WITH_FAULT("one_element") TENON "$(" TENON
                                               "check --backend faulty --op relu --seed 4 | "
                                               "sed -n 's/^  tenon //p' | head -n 1)",
               1, "1 cases on faulty:0: 0 passed, 1 failed");
    EXPECT_RUN(TENON "check --op relu --op add", 2, "--op was given 2 times");
    EXPECT_RUN(TENON "check --op relu --case 99999", 1, "no case");
}

Test(command, bad_usage_exits_with_2_and_says_why)
{
    EXPECT_RUN(TENON "", 2, "usage");
    EXPECT_RUN(TENON "chek", 2, "\"chek\"");
    EXPECT_RUN(TENON "check --sead 1", 2, "--sead");
    EXPECT_RUN(TENON "check --seed", 2, "needs a value");
    EXPECT_RUN(TENON "check --seed -1", 2, "whole number");
    EXPECT_RUN(TENON "check --suite all", 2, "\"all\"");
    EXPECT_RUN(TENON "check --backend ref", 2, "against itself");
    EXPECT_RUN(TENON "info --plugin nowhere.so", 2, "nowhere.so");
    EXPECT_RUN(TENON "check -backend cpu", 2, "tenon: -backend is not an option");
    EXPECT_RUN(TENON "show a.npy -list", 2, "tenon: -list is not an option");
    EXPECT_RUN(TENON "info -x -x", 2, "tenon: -x is not an option");
    EXPECT_RUN(TENON "ops >/dev/full", 2, "cannot write");
    EXPECT_RUN("for c in info ops check; do " TENON "$c --help | grep -c -m 1 Example; done", 0,
               "1\n1\n1\n");
    EXPECT_RUN(TENON "help replay", 0, "usage: tenon replay");
}

Test(command, the_example_stops_at_the_first_wrong_op)
{
    EXPECT_RUN(WITH_FAULT("one_element") "TENON_BACKEND=faulty TENON_CHECK=ref "
                                         "\"$BUILD/bin/fashion_mnist\" --steps 1 || echo stopped",
               0, "faulty:0 differs from ref:0", "at index (", "1 failed", "stopped");
}
