/* The profiler's interceptor, and its public calls. */
#include "live/profile.h"

#include "base/rows.h"
#include "base/settings.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

static atomic_bool chosen; /* TENON_PROFILE has been read, or overridden */
static atomic_bool running;
static atomic_int reporter; /* the process that prints at exit */
static _Atomic double began;
static tn_rows known_work; /* by op and signature */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static tn_status intercept(tn_invocation *invocation);

/* The lock is held. */
static tn_status set_running(bool on, const char *trace)
{
    tn_status status = tn_trace_file_close();
    if (!status && trace)
        status = tn_trace_file_open(trace);
    if (status && on)
        return status;
    if (on) {
        tn_profile_clear();
        began = tn_seconds();
    }
    chosen = true;
    running = on;
    reporter = 0;
    tn_set_interceptor(TN_INTERCEPT_PROFILE, on ? intercept : NULL);
    return status;
}

tn_status tn_profile_start(const char *trace)
{
    pthread_mutex_lock(&lock);
    tn_status status = set_running(true, trace);
    pthread_mutex_unlock(&lock);
    return status ? tn_fail_in(status, "profile_start") : TN_OK;
}

tn_status tn_profile_stop(void)
{
    pthread_mutex_lock(&lock);
    tn_status status = set_running(false, NULL);
    pthread_mutex_unlock(&lock);
    return status ? tn_fail_in(status, "profile_stop") : TN_OK;
}

static tn_status obey_setting(void)
{
    const char *value = tn_setting("TENON_PROFILE");
    const char *ending = value ? strrchr(value, '.') : NULL;
    bool traces = ending && strcasecmp(ending, ".json") == 0, on = true;
    if (!traces && tn_setting_switch("TENON_PROFILE", &on))
        return tn_fail(TN_ERROR_ARGUMENT,
                       "TENON_PROFILE is \"%s\"; it must be 0, 1, or a .json file for the trace",
                       value);
    tn_status status = set_running(on, traces ? value : NULL);
    if (!status && on)
        reporter = getpid();
    return status ? tn_fail_in(status, "TENON_PROFILE") : TN_OK;
}

static tn_status read_setting(void)
{
    pthread_mutex_lock(&lock);
    tn_status status = chosen ? TN_OK : obey_setting();
    pthread_mutex_unlock(&lock);
    return status;
}

/* Counting runs the op's lowering, so it is done once for each signature, and with no lock. */
static tn_work work_for(const tn_invocation *invocation)
{
    typedef struct entry {
        bool counted;
        tn_work work;
    } entry;
    const tn_op_call *call = &invocation->call;
    uint64_t signature = tn_signature_of(call);
    pthread_mutex_lock(&lock);
    entry *known = tn_row_for(&known_work, call->op->def.name, signature, sizeof *known);
    entry found = known ? *known : (entry){0};
    pthread_mutex_unlock(&lock);
    if (found.counted)
        return found.work;
    found = (entry){true, tn_work_of(invocation)};
    pthread_mutex_lock(&lock);
    if (known)
        *known = found;
    pthread_mutex_unlock(&lock);
    return found.work;
}

/* Makes the pool's peak at least `least`, or with -1 starts it anew. Gives what it was. */
static int64_t exchange_peak(tn_pool *pool, int64_t least, int64_t *in_use)
{
    pthread_mutex_lock(&pool->lock);
    int64_t peak = pool->peak_in_use;
    *in_use = pool->bytes_in_use;
    pool->peak_in_use = least < 0 ? *in_use : least > peak ? least : peak;
    pthread_mutex_unlock(&pool->lock);
    return peak;
}

static tn_status measure_call(tn_invocation *invocation, tn_measure *measure)
{
    tn_device *device = invocation->call.device;
    int64_t earlier_peak = exchange_peak(&device->pool, -1, &measure->bytes_after);
    double start = tn_seconds();
    tn_status status = tn_proceed(invocation);
    if (!status && (status = tn_device_sync(device)))
        tn_release_outputs(invocation, invocation->call.output_count);
    measure->seconds = tn_seconds() - start;
    measure->start = start - began;
    measure->peak_bytes = exchange_peak(&device->pool, earlier_peak, &measure->bytes_after);
    return status;
}

static tn_status intercept(tn_invocation *invocation)
{
    tn_status status = chosen ? TN_OK : read_setting();
    if (status || !running)
        return status ? status : tn_proceed(invocation);
    const tn_label *label = tn_current_label();
    tn_measure measure = {.call = &invocation->call,
                          .label = label ? label->path : "",
                          .backward = tn_this_thread.backward};
    status = measure_call(invocation, &measure);
    if (status)
        return status;
    measure.work = work_for(invocation);
    pthread_mutex_lock(&lock);
    if (running) {
        tn_profile_count(&measure);
        tn_trace_file_add(&measure);
    }
    pthread_mutex_unlock(&lock);
    return TN_OK;
}

bool tn_profile_row_at(tn_profile_key key, int position, tn_profile_row *row)
{
    pthread_mutex_lock(&lock);
    const tn_profile_row *found = row ? tn_profile_row_of(key, position) : NULL;
    if (found)
        *row = *found;
    pthread_mutex_unlock(&lock);
    return found != NULL;
}

tn_status tn_profile_print(FILE *stream)
{
    if (!stream)
        return tn_fail(TN_ERROR_ARGUMENT, "profile_print: the stream is NULL");
    pthread_mutex_lock(&lock);
    tn_status status = tn_profile_write(stream);
    pthread_mutex_unlock(&lock);
    return status ? tn_fail_in(status, "profile_print") : TN_OK;
}

/* A fork waits for the tables to be whole. The trace stays the parent's. */
static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

static void start_child(void)
{
    tn_trace_file_abandon();
    after_fork();
}

void tn_profile_prepare(void)
{
    pthread_atfork(before_fork, after_fork, start_child);
    tn_set_interceptor(TN_INTERCEPT_PROFILE, intercept);
}

__attribute__((destructor)) static void finish(void)
{
    bool asked = reporter == getpid();
    if (running && tn_profile_stop())
        tn_log_message(TN_LOG_ERROR, "%s", tn_last_error());
    if (asked)
        tn_profile_print(stderr);
}
