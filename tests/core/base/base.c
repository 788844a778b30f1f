/* Dtypes, settings and the thread pool. */
#include "support/support.h"

#include <criterion/redirect.h>

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

Test(dtypes, promotion_is_the_standards_within_a_kind_and_pytorchs_across)
{
    const tn_dtype rows[][3] = {
        {TN_INT8, TN_INT32, TN_INT32},         {TN_UINT8, TN_INT8, TN_INT16},
        {TN_UINT16, TN_INT64, TN_INT64},       {TN_UINT32, TN_INT8, TN_INT64},
        {TN_UINT8, TN_UINT64, TN_UINT64},      {TN_UINT64, TN_INT64, TN_DTYPE_DEFAULT},
        {TN_BOOL, TN_UINT16, TN_UINT16},       {TN_INT64, TN_FLOAT16, TN_FLOAT16},
        {TN_FLOAT16, TN_BFLOAT16, TN_FLOAT32}, {TN_BFLOAT16, TN_FLOAT64, TN_FLOAT64}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        cr_expect_eq(tn_promote_dtypes(rows[i][0], rows[i][1]), rows[i][2], "row %zu", i);
        cr_expect_eq(tn_promote_dtypes(rows[i][1], rows[i][0]), rows[i][2], "row %zu", i);
    }
}

Test(settings, the_api_wins_and_leaves_the_environment_alone)
{
    setenv("TENON_EXAMPLE", " 7\r\n", 1);
    cr_expect_str_eq(tn_setting("TENON_EXAMPLE"), "7");
    ASSERT_OK(tn_set_setting("TENON_EXAMPLE", ""));
    cr_expect_null(tn_setting("TENON_EXAMPLE"));
    cr_expect_str_eq(getenv("TENON_EXAMPLE"), " 7\r\n");
    EXPECT_FAILURE(tn_set_setting("THREADS", "1"), TN_ERROR_ARGUMENT, "TENON_");
}

Test(settings, a_value_that_returns_takes_no_more_memory_and_old_texts_stay)
{
    ASSERT_OK(tn_set_setting("TENON_EXAMPLE", "once"));
    const char *first = tn_setting("TENON_EXAMPLE");
    ASSERT_OK(tn_set_setting("TENON_EXAMPLE", "on"));
    cr_expect_str_eq(tn_setting("TENON_EXAMPLE"), "on");
    ASSERT_OK(tn_set_setting("TENON_EXAMPLE", NULL));
    cr_expect_str_eq(first, "once");
    ASSERT_OK(tn_set_setting("TENON_EXAMPLE", " once "));
    cr_expect_eq(tn_setting("TENON_EXAMPLE"), first);
}

Test(settings, a_bad_log_level_or_thread_count_is_named_and_the_default_holds,
     .init = cr_redirect_stderr)
{
    ASSERT_OK(tn_set_setting("TENON_LOG", "loud") || tn_set_setting("TENON_THREADS", "many"));
    tn_fail(TN_ERROR_SHAPE, "an earlier error");
    cr_expect_geq(tn_thread_count(), 1);
    cr_expect_str_eq(tn_last_error(), "an earlier error");
    cr_expect_stderr_eq_str(
        "tenon: warning: TENON_LOG is \"loud\"; it must be one of off, error, warn, info, debug\n"
        "tenon: warning: TENON_THREADS is \"many\", not 1 to 256; using the default\n");
}

Test(threads, the_default_count_follows_affinity)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    unsetenv("TENON_THREADS");
    cr_expect_eq(tn_thread_count(), 1);
    ASSERT_OK(tn_set_setting("TENON_THREADS", "3"));
    ASSERT_OK(tn_set_thread_count(0));
    cr_expect_eq(tn_thread_count(), 3);
    EXPECT_FAILURE(tn_set_thread_count(-1), TN_ERROR_ARGUMENT, "-1");
}

enum { TASKS = 37, ROUNDS = 300 };

static void mark(void *context, int64_t index)
{
    atomic_fetch_add((atomic_int *)context + index, 1);
}

static void mark_all(void *context, int64_t index)
{
    (void)index;
    tn_parallel_for(TASKS, mark, context);
}

/* Gives NULL if every task ran as often as it should. */
static void *run_loops(void *failure)
{
    atomic_int marks[TASKS] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        tn_parallel_for(TASKS, mark, marks);
        tn_parallel_for(2, mark_all, marks);
    }
    for (int i = 0; i < TASKS; i++)
        if (marks[i] != 3 * ROUNDS)
            return failure;
    return NULL;
}

Test(threads, each_task_runs_once_in_nested_and_rival_loops)
{
    ASSERT_OK(tn_set_thread_count(5));
    pthread_t rival;
    void *failure;
    cr_assert_eq(pthread_create(&rival, NULL, run_loops, "rival"), 0);
    cr_expect_null(run_loops("own"));
    pthread_join(rival, &failure);
    cr_expect_null(failure);
}

/* Ends only if two threads are in it at once. */
static void meet(void *context, int64_t index)
{
    (void)index;
    atomic_fetch_add((atomic_int *)context, 1);
    while (atomic_load((atomic_int *)context) < 2)
        sched_yield();
}

static void run_on_two_threads(void)
{
    atomic_int arrived = 0;
    tn_parallel_for(2, meet, &arrived);
}

Test(threads, the_pool_works_again_after_sleep_and_after_fork, .timeout = 60)
{
    ASSERT_OK(tn_set_thread_count(2));
    run_on_two_threads();
    usleep(20000);
    run_on_two_threads();
    usleep(20000);
    pid_t child = fork();
    if (child == 0) {
        run_on_two_threads();
        _exit(0);
    }
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_expect_eq(status, 0);
}
