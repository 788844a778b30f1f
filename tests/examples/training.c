/* The example learns, repeatably, in memory that does not grow, and reports as it should. */
#include "fixture.h"

#include <math.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

EXAMPLE_SUITE(training);

static bool matches(const char *text, const char *pattern)
{
    regex_t compiled;
    cr_assert_eq(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB), 0);
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

Test(training, begins_at_chance_and_learns)
{
    write_data(20);
    const outcome *result = succeed(EXAMPLE "--epochs 4 --trace");
    cr_expect_float_eq(trace_of(result, 80).losses[0], log(10), 0.05);
    cr_assert(matches(result->out, "\ntest accuracy: [0-9]+\\.[0-9]{2}%\n$"), "%s", result->out);
    cr_expect_gt(strtod(strrchr(result->out, ':') + 1, NULL), 60);
}

Test(training, gives_the_same_bits_at_1_2_and_5_threads)
{
    write_data(20);
    trace alone = trace_of(succeed("TENON_THREADS=1 " EXAMPLE "--steps 20 --trace"), 20);
    for (int threads = 2; threads <= 5; threads += 3) {
        const outcome *result = succeed("TENON_THREADS=%d " EXAMPLE "--steps 20 --trace", threads);
        trace shared = trace_of(result, 20);
        cr_expect_eq(largest_gap(&alone, &shared), 0, "%d threads", threads);
    }
}

Test(training, the_compiled_step_gives_the_losses_of_the_eager_one)
{
    write_data(2);
    static const char *const runs[] = {"", "--model cnn --width 3 --batch 9",
                                       "--model cnn --width 3 --batch 9 --precision float16"};
    for (int i = 0; i < 3; i++) {
        trace compiled = trace_of(succeed(EXAMPLE "--steps 6 --trace %s", runs[i]), 6);
        trace eager = trace_of(succeed(EXAMPLE "--steps 6 --trace --eager %s", runs[i]), 6);
        cr_expect_leq(largest_gap(&compiled, &eager), 1e-4, "%s", runs[i]);
    }
}

Test(training, another_seed_gives_another_run)
{
    write_data(1);
    trace first = trace_of(succeed(EXAMPLE "--steps 1 --trace --seed 1"), 1);
    trace second = trace_of(succeed(EXAMPLE "--steps 1 --trace --seed 2"), 1);
    cr_expect_gt(largest_gap(&first, &second), 0);
}

Test(training, allocates_nothing_after_the_first_steps_even_in_later_epochs)
{
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("under AddressSanitizer the cpu backend pools no buffers");
#endif
    write_data(10);
    trace run = trace_of(succeed(EXAMPLE "--epochs 3 --trace"), 30);
    cr_expect_gt(run.allocations[2], 0);
    cr_expect_eq(run.allocations[29], run.allocations[2]);
}

Test(training, stops_at_the_epochs_or_the_steps_whichever_come_first)
{
    write_data(2);
    trace_of(succeed(EXAMPLE "--trace --epochs 3 --steps 5"), 5);
    trace_of(succeed(EXAMPLE "--trace --epochs 1 --steps 5"), 2);
    trace_of(succeed(EXAMPLE "--trace --steps 0"), 0);
}

Test(training, draws_a_bar_on_a_terminal_and_nowhere_else)
{
    write_data(2);
    const outcome *piped = succeed(EXAMPLE "--epochs 1");
    cr_expect(matches(piped->out, "\nepoch  1  loss [0-9.]+  [0-9]+ images/s\n"), "%s", piped->out);
    cr_expect_null(strpbrk(piped->out, "\r\033"));
    cr_expect_str_empty(piped->err);
    const outcome *shown = succeed("script -qec '" EXAMPLE "--epochs 1' /dev/null");
    cr_expect(matches(shown->out, "\\[#+\\.+]  loss .*\\[#+]  loss"), "%s", shown->out);
}
