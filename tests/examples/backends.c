/* One binary gives the same training on every backend, and under the live check. */
#include "fixture.h"

#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
enum { CHECKED_STEPS = 3 };
#else
enum { CHECKED_STEPS = 200 };
#endif

EXAMPLE_SUITE(agreement);
EXAMPLE_SUITE(backends);
EXAMPLE_SUITE(checked);
EXAMPLE_SUITE(emulated);

static trace train_on(const char *backend, int seed, int steps)
{
    const outcome *result =
        succeed("TENON_BACKEND=%s " EXAMPLE "--trace --seed %d --steps %d", backend, seed, steps);
    cr_expect_eq(strncmp(result->out + strlen("backend: "), backend, strlen(backend)), 0);
    return trace_of(result, steps);
}

/* A step has three layers, forward and backward, a loss and an update: more than ten ops. */
static void expect_checked_steps(const outcome *result, int steps)
{
    const char *report = strstr(result->err, "checked ");
    cr_assert_not_null(report, "%s", result->err);
    cr_expect_gt(strtol(report + strlen("checked "), NULL, 10), 10L * steps, "%s", result->err);
}

/* Rounding can flip a ReLU, after which two right runs part ways. */
Test(agreement, cpu_and_ref_give_the_same_20_losses_on_four_of_five_seeds)
{
    write_data(20);
    int agreeing = 0;
    for (int seed = 1; seed <= 5 && agreeing < 4; seed++) {
        trace fast = train_on("cpu", seed, 20), plain = train_on("ref", seed, 20);
        cr_log_info("seed %d: the losses differ by %g", seed, largest_gap(&fast, &plain));
        agreeing += largest_gap(&fast, &plain) <= 1e-4;
    }
    cr_expect_eq(agreeing, 4);
}

Test(checked, the_live_check_raises_no_alarm_and_changes_no_loss)
{
    write_data(50);
    trace unchecked = train_on("cpu", 1, CHECKED_STEPS);
    const outcome *result = succeed("TENON_CHECK=ref " EXAMPLE "--trace --steps %d", CHECKED_STEPS);
    trace checked = trace_of(result, CHECKED_STEPS);
    expect_checked_steps(result, CHECKED_STEPS);
    cr_expect_eq(largest_gap(&checked, &unchecked), 0);
}

Test(emulated, cuda_matches_cpu_under_the_live_check_with_no_fallback)
{
    write_data(3);
    trace on_cpu = train_on("cpu", 1, 3);
    const outcome *result = succeed("TENON_BACKEND=cuda TENON_CHECK=ref TENON_FALLBACK=error "
                                    "\"$BUILD/bin/tenon\" emulate -- " EXAMPLE "--trace --steps 3");
    trace on_cuda = trace_of(result, 3);
    cr_expect(strstr(result->out, "backend: cuda:0") && strcasestr(result->out, "emulated"));
    expect_checked_steps(result, 3);
    cr_expect_leq(largest_gap(&on_cuda, &on_cpu), 1e-4);
}

Test(emulated, a_tiny_cnn_trains_in_float32_and_bfloat16_with_no_alarm_and_no_fallback)
{
    write_data(1);
    static const char command[] = EXAMPLE "--model cnn --width 2 --batch 4 --steps 2 --trace";
    static const struct {
        const char *precision;
        double bound;
    } runs[] = {{"float32", 1e-4}, {"bfloat16", 0x1p-6 /* the spacing of its values near 2.3 */}};
    for (int i = 0; i < 2; i++) {
        trace on_cpu = trace_of(succeed("%s --precision %s", command, runs[i].precision), 2);
        const outcome *result = succeed("TENON_BACKEND=cuda TENON_CHECK=ref TENON_FALLBACK=error "
                                        "\"$BUILD/bin/tenon\" emulate -- %s --precision %s",
                                        command, runs[i].precision);
        trace on_cuda = trace_of(result, 2);
        expect_checked_steps(result, 2);
        cr_expect_leq(largest_gap(&on_cuda, &on_cpu), runs[i].bound);
    }
}

Test(backends, without_the_cpu_plugin_auto_runs_on_ref_and_warns)
{
    write_data(1);
    succeed("mkdir -p bin lib/tenon && cp \"$BUILD/bin/fashion_mnist\" bin && "
            "cp -P \"$BUILD\"/lib/libtenon.so* lib && cp \"$BUILD/lib/tenon/ref.so\" lib/tenon");
    const outcome *result = succeed("TENON_BACKEND=auto bin/fashion_mnist --data . --steps 1");
    cr_expect_not_null(strstr(result->out, "backend: ref:0"), "%s", result->out);
    cr_expect_not_null(strstr(result->err, "slow"), "%s", result->err);
}

Test(backends, the_library_and_the_example_link_neither_blas_nor_cuda)
{
    const char *linked =
        succeed("ldd \"$BUILD/lib/libtenon.so\" \"$BUILD/bin/fashion_mnist\"")->out;
    cr_expect_not_null(strstr(linked, "\tlibc.so"));
    static const char *const banned[] = {"\tlibopenblas", "\tlibblas", "\tlibcu", "\tlibnv"};
    for (size_t i = 0; i < sizeof banned / sizeof *banned; i++)
        cr_expect_null(strstr(linked, banned[i]), "%s", linked);
}

Test(backends, an_unknown_backend_is_refused_with_the_known_ones)
{
    const outcome *result = attempt("TENON_BACKEND=abacus " EXAMPLE);
    cr_expect_eq(result->status, 2);
    cr_expect(strstr(result->err, "abacus") && strstr(result->err, "ref"), "%s", result->err);
}
