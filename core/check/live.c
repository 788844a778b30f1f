/* The interceptor: the live check of a program's own calls, and the suite's watch over a case. */
#include "base/fork.h"
#include "check/check.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static _Thread_local tn_watch *watching;
static _Atomic(tn_device *) live_against, last_against, last_checked;
static _Atomic int64_t verdicts[TN_VERDICT_SKIPPED + 1];
static atomic_bool chosen; /* TENON_CHECK has been read, or overridden */
static atomic_int watches;
static atomic_int reporter; /* the process that says how the check went: not a child of fork */
TN_FORK_SAFE_MUTEX(lock);

static tn_status intercept(tn_invocation *invocation);

/* With nothing to check, calls do not come this way at all. */
static void install(void)
{
    pthread_mutex_lock(&lock);
    tn_set_interceptor(TN_INTERCEPT_CHECK, !chosen || watches || live_against ? intercept : NULL);
    pthread_mutex_unlock(&lock);
}

void tn_check_start(void)
{
    install();
}

void tn_set_watch(tn_watch *watch)
{
    watches += (watch != NULL) - (watching != NULL);
    watching = watch;
    install();
}

tn_status tn_check_against(const char *choice)
{
    tn_device *device = NULL;
    tn_status status = choice && *choice ? tn_device_find(choice, &device) : TN_OK;
    if (status)
        return status;
    live_against = device;
    chosen = true;
    install();
    return TN_OK;
}

static tn_status read_setting(void)
{
    const char *choice = tn_setting("TENON_CHECK");
    tn_status status = tn_check_against(choice);
    if (!status && choice) {
        last_against = atomic_load(&live_against);
        reporter = getpid();
    }
    return status ? tn_fail_in(status, "TENON_CHECK") : TN_OK;
}

static tn_status intercept(tn_invocation *invocation)
{
    if (watching)
        return tn_check_for_watch(invocation, watching);
    tn_status status = chosen ? TN_OK : read_setting();
    tn_device *device = invocation->call.device, *against = live_against;
    if (status || !against)
        return status ? status : tn_proceed(invocation);
    if (device == against && !device->named) {
        verdicts[TN_VERDICT_SKIPPED]++;
        return tn_proceed(invocation);
    }
    tn_finding finding;
    status = tn_verify(invocation, against, TN_SUMS_ANY_DATA, &finding);
    if (finding.counts) {
        verdicts[finding.verdict]++;
        last_checked = device;
        last_against = against;
    }
    return status;
}

tn_check_counts tn_check_live_counts(void)
{
    return (tn_check_counts){.passed = verdicts[TN_VERDICT_PASSED],
                             .failed = verdicts[TN_VERDICT_FAILED],
                             .skipped = verdicts[TN_VERDICT_SKIPPED]};
}

/* Whoever set TENON_CHECK has asked for this line. A program that calls tn_check_against has
 * tn_check_live_counts. */
__attribute__((destructor)) static void report(void)
{
    if (reporter != getpid())
        return;
    tn_check_counts counts = tn_check_live_counts();
    tn_device *device = last_checked, *against = last_against;
    if (!device) {
        fprintf(stderr, "tenon: checked 0 ops against %s%s\n", against->name,
                counts.skipped ? ", which ran them all itself; set TENON_BACKEND" : "");
        return;
    }
    fprintf(stderr,
            "tenon: checked %" PRId64 " ops on %s%s against %s%s: %" PRId64 " failed, %" PRId64
            " skipped\n",
            counts.passed + counts.failed, device->name, device->info.emulated ? " (emulated)" : "",
            against->name, against->info.emulated ? " (emulated)" : "", counts.failed,
            counts.skipped);
}
