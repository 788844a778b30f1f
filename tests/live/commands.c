/* tenon check -- COMMAND, tenon compare, and the live check's variables. */
#include "scratch.h"

#include <stdlib.h>

SCRATCH_SUITE(commands);

#define TENON "\"$BUILD/bin/tenon\" "
#define WATCHED " \"$BUILD/tests/bin/watched\" "
#define WITH(name, fault, subcommand) \
    "TENON_TEST_FAULT=" fault " " TENON subcommand " --backend " name \
    " --plugin \"$BUILD/tests/plugins/" name "/" name ".so\" "

Test(commands, the_variables_end_with_a_table_by_op)
{
    EXPECT_RUN("TENON_CHECK=ref TENON_CHECK_OP=relu TENON_CHECK_SAMPLE=3" WATCHED "train", 0,
               "\nrelu                 6        2      0", "checked 4 ops on cpu:0 against ref:0");
    EXPECT_RUN("TENON_CHECK_NAN=yes" WATCHED "nan", 3, "reciprocal: it made an infinity");
    EXPECT_RUN("TENON_CHECK=ref TENON_CHECK_SAMPLE=1%" WATCHED "train", 3, "TENON_CHECK_SAMPLE",
               "\"1%\"");
    EXPECT_RUN("TENON_CHECK=ref TENON_CHECK_KEEP_GOING=maybe" WATCHED "train", 3, "\"maybe\"");
}

Test(commands, a_right_program_passes_and_leaves_nothing_behind)
{
    EXPECT_RUN(TENON "check --rerun --" WATCHED "train nan && test -z \"$(ls -A)\"", 0,
               "watched: done", "relu.backward", "NOTE sqrt: it made a NaN", "tight data");
    EXPECT_RUN(TENON "check --nan --" WATCHED "nan", 1, "reciprocal: it made an infinity");
}

Test(commands, a_divergence_is_placed_reported_and_saved)
{
    EXPECT_RUN(WITH("faulty", "drops_term", "check") "--out 'the reports' --" WATCHED "train", 1,
               "backward of linear, in head, made at watched+0x", "exited with status 3");
    json_t *report = json_in("the reports/report.json");
    EXPECT_TEXT(report, "failures/0/label", "head");
    cr_expect_eq(NUMBER_AT(report, "failed"), 1);
    EXPECT_RUN("ls 'the reports'", 0, "junit.xml", "report.html");
    setenv("REPLAY", json_string_value(json_at(report, "failures/0/proof/file")), 1);
    EXPECT_RUN(WITH("faulty", "drops_term", "replay") "\"$REPLAY\"", 1, "matmul");
}

Test(commands, going_on_sees_every_divergence_and_still_fails)
{
    EXPECT_RUN(
        WITH("faulty", "drops_term", "check") "--keep-going --json --op exp --op matmul --" WATCHED
                                              "train >out.json",
        1, "watched: done");
    json_t *report = json_in("out.json");
    cr_expect_eq(NUMBER_AT(report, "failed"), 6); /* two weights, in three steps */
    cr_expect_eq(NUMBER_AT(report, "passed"), 3);
}

Test(commands, tf32_at_a_shape_that_only_the_program_has_is_caught_on_request)
{
    EXPECT_RUN(WITH("planted", "tf32_at_one_shape", "check") "--against cpu --" WATCHED "product",
               0, "matmul");
    EXPECT_RUN(WITH("planted", "tf32_at_one_shape", "check") "--against cpu --rerun --" WATCHED
                                                             "product",
               1, "run again on values around zero", "(24, 3000)");
}

Test(commands, checking_nothing_fails_and_says_why)
{
    EXPECT_RUN(TENON "check -- true", 1, "nothing was checked", "no op");
    EXPECT_RUN(TENON "check --op matmull --" WATCHED "exact", 1, "--op matmull", "uniform, add");
    EXPECT_RUN("TENON_BACKEND=cpu,ref " TENON "check --against cpu --" WATCHED "exact", 1,
               "ran on cpu:0 itself");
}

Test(commands, a_command_that_fails_or_dies_does_not_pass)
{
    EXPECT_RUN(TENON "check --" WATCHED "exact fail", 2, "exited with status 3");
    EXPECT_RUN(TENON "check --" WATCHED "exact die", 2, "signal 9", "ended abruptly");
    EXPECT_RUN(WITH("faulty", "drops_term", "check") "--keep-going --" WATCHED "train die", 1,
               "FAILED matmul");
}

Test(commands, all_processes_count_once)
{
    EXPECT_RUN(TENON "check --json -- sh -c '\"$0\" exact fork; \"$0\" exact'" WATCHED ">out.json",
               0, "done");
    json_t *report = json_in("out.json");
    cr_expect(NUMBER_AT(report, "processes") == 3 && NUMBER_AT(report, "passed") == 6);
}

Test(commands, bad_usage_is_named)
{
    EXPECT_RUN(TENON "check --", 2, "no command");
    EXPECT_RUN(TENON "check -- ./absent", 2, "cannot run ./absent");
    EXPECT_RUN(TENON "check --sample 0 -- true", 2, "at least 1");
    EXPECT_RUN(TENON "check --seed 1 -- true", 2, "--seed is not an option here");
    EXPECT_RUN(TENON "check --against cdua -- true", 2, "unknown backend \"cdua\"");
    EXPECT_RUN(TENON "check --backend ref -- true", 2, "against itself");
    EXPECT_RUN("touch file; " TENON "check --out file/reports -- true", 2, "file");
    EXPECT_RUN(TENON "compare", 2, "no command");
    EXPECT_RUN(TENON "compare --backend cdua -- true", 2, "unknown backend \"cdua\"");
    EXPECT_RUN(TENON "compare --backend ref -- true", 2, "with itself");
    EXPECT_RUN(TENON "compare --help", 0, "Example");
}

Test(commands, compare_shows_rounding_grow_until_it_flips_a_choice)
{
    EXPECT_RUN(TENON "compare --backend cpu --against ref --" WATCHED
                     "chaos && test -z \"$(ls -A)\"",
               0, "First flip: argmax", "Rounding explains it, and the flip too");
    EXPECT_RUN(TENON "compare --json --" WATCHED "chaos >out.json", 0, "done");
    json_t *report = json_in("out.json");
    EXPECT_TEXT(report, "verdict", "rounding");
    EXPECT_TEXT(report, "growth/0/op", "matmul");
    cr_expect(NUMBER_AT(report, "first/relative") < 1e-6 &&
              NUMBER_AT(report, "largest/relative") > 0.1);
    cr_expect_eq(NUMBER_AT(report, "calls"), 182);
}

Test(commands, a_record_makes_its_folder)
{
    EXPECT_RUN("TENON_RECORD=new/records" WATCHED "exact && ls new/records", 0, "0.record");
}

Test(commands, compare_tells_a_fault_from_rounding_however_small_it_is)
{
    EXPECT_RUN(WITH("faulty", "none", "compare") "--against cpu --" WATCHED "chaos", 0,
               "Rounding explains it");
    EXPECT_RUN(WITH("faulty", "coarse_product", "compare") "--against cpu --" WATCHED "chaos", 1,
               "Rounding does not explain it: matmul (call 3");
    EXPECT_RUN(WITH("planted", "tf32_at_one_shape", "compare") "--against cpu --" WATCHED
                                                               "chaos product",
               1, "Rounding does not explain it: matmul (call 185");
}

Test(commands, compare_does_not_pass_what_it_has_not_compared)
{
    EXPECT_RUN(TENON "compare --all --" WATCHED "exact", 0, " add ", "the same results");
    EXPECT_RUN(TENON "compare --" WATCHED "exact unseeded", 1, "different inputs at negative");
    EXPECT_RUN(TENON "compare -- true", 1, "nothing was compared");
    EXPECT_RUN(TENON "compare --" WATCHED "ref exact", 1, "both runs used one device");
    EXPECT_RUN(TENON "compare --" WATCHED "exact die", 2,
               "on cpu:0 the command was ended by signal 9");
    EXPECT_RUN(TENON "compare -- sh -c '\"$0\" exact fork; \"$0\" unseeded'" WATCHED, 1,
               "Process 2", "different inputs");
}
