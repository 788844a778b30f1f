/* What the live check costs a training step: `tenon_live_cost CASE eager|compiled SAMPLE STEPS`.
 * Checked and unchecked steps take turns in one process, so that both meet the same noise. */
#include "cases.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Long enough that a turn bears what a checked call does to the caches. */
#define TURN_SECONDS 0.005

static const bench_case *chosen;
static workload work;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static tn_status traced(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    (void)inputs;
    outputs[0] = chosen->run(context);
    return tn_status_of(outputs[0]);
}

/* Adds to `*seconds`. */
static tn_status take_turn(bool checked, int64_t steps, double *seconds)
{
    tn_status status = tn_check_against(checked ? "cpu" : NULL);
    double start = now();
    for (int64_t i = 0; !status && i < steps; i++) {
        tn_scope *scope = tn_scope_open();
        status = tn_status_of(work.graph ? tn_graph_call(work.graph, NULL, 0) : chosen->run(&work));
        tn_scope_close(scope);
    }
    *seconds += now() - start;
    return status;
}

static tn_status prepare(bool compiled, const char *sample)
{
    tn_status status = tn_select_backend("cpu");
    if (!status)
        status = tn_set_setting("TENON_CHECK_SAMPLE", sample);
    work.generator = tn_generator(1);
    if (!status)
        status = chosen->prepare(&work, chosen->cpu.usual);
    return !status && compiled ? tn_trace(traced, &work, NULL, 0, 1, NULL, &work.graph) : status;
}

static int64_t calls_so_far(void)
{
    tn_live_op op;
    int64_t calls = 0;
    for (int i = 0; tn_live_op_at(i, &op); i++)
        calls += op.calls;
    return calls;
}

static tn_status measure(int64_t steps)
{
    /* Each op's first call is always checked, and prepares kernels. That is paid once. */
    double first = 0, one_step = 0, seconds[2] = {0};
    tn_status status = take_turn(true, 1, &first);
    if (!status)
        status = take_turn(false, 1, &one_step);
    int64_t turn = 1 + (int64_t)(TURN_SECONDS / one_step), made = 0;
    int64_t calls = calls_so_far(), passed = tn_live_counts().passed;
    for (; !status && made < steps; made += turn)
        for (int checked = 0; !status && checked < 2; checked++)
            status = take_turn(checked, turn, &seconds[checked]);
    if (!status)
        printf("%s: %.3f ms a step, and %.3f ms with %" PRId64 " of %" PRId64
               " calls checked: %.3f times. The first step took %.0f ms\n",
               chosen->name, 1e3 * seconds[0] / (double)made, 1e3 * seconds[1] / (double)made,
               tn_live_counts().passed - passed, calls_so_far() - calls, seconds[1] / seconds[0],
               1e3 * first);
    return status;
}

int main(int count, char **words)
{
    for (int i = 0; count == 5 && i < bench_case_count; i++)
        if (strcmp(bench_cases[i].name, words[1]) == 0 && bench_cases[i].cpu.usual[0])
            chosen = &bench_cases[i];
    bool compiled = chosen && strcmp(words[2], "compiled") == 0;
    int64_t steps = chosen ? strtoll(words[4], NULL, 10) : 0;
    if (steps < 1 || (!compiled && strcmp(words[2], "eager") != 0)) {
        fputs("usage: tenon_live_cost CASE eager|compiled SAMPLE STEPS\n", stderr);
        return 2;
    }
    tn_scope_open();
    if (prepare(compiled, words[3]) || measure(steps)) {
        fprintf(stderr, "%s\n", tn_last_error());
        return 1;
    }
    return 0;
}
