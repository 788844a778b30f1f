/* Starting and stopping the live check, by its variables or by its calls. */
#include "live/live.h"

#include "base/fork.h"
#include "base/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static _Atomic(const tn_live_settings *) current;
static const tn_live_settings *newest;
static atomic_bool chosen; /* the variables have been read, or overridden */
TN_FORK_SAFE_MUTEX(lock);

static tn_status read_sample(int64_t *sample)
{
    const char *text = tn_setting("TENON_CHECK_SAMPLE");
    if (!text)
        return TN_OK;
    char *end;
    errno = 0;
    *sample = strtoll(text, &end, 10);
    if (errno || *end || *sample < 1)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "TENON_CHECK_SAMPLE is \"%s\"; it must be a whole number from 1 up", text);
    return TN_OK;
}

/* All but TENON_CHECK. */
static tn_status read_options(tn_live_options *options)
{
    options->ops = tn_setting("TENON_CHECK_OP");
    options->folder = tn_setting("TENON_CHECK_OUT");
    tn_status status = read_sample(&options->sample);
    if (!status)
        status = tn_setting_switch("TENON_CHECK_KEEP_GOING", &options->keep_going);
    if (!status)
        status = tn_setting_switch("TENON_CHECK_NAN", &options->stop_at_nan);
    return status ? status : tn_setting_switch("TENON_CHECK_RERUN", &options->rerun);
}

static tn_live_settings *new_settings(const tn_live_options *options, tn_device *against)
{
    const char *ops = options->ops ? options->ops : "",
               *out = options->folder ? options->folder : "";
    size_t ops_size = strlen(ops) + 1, out_size = strlen(out) + 1;
    tn_live_settings *settings = malloc(sizeof *settings + ops_size + out_size);
    if (!settings)
        return NULL;
    *settings = (tn_live_settings){.earlier = newest,
                                   .against = against,
                                   .sample = options->sample ? options->sample : 1,
                                   .keep_going = options->keep_going,
                                   .stop_at_nan = options->stop_at_nan,
                                   .rerun = options->rerun};
    settings->ops = *ops ? memcpy(settings->texts, ops, ops_size) : NULL;
    settings->out = *out ? memcpy(settings->texts + ops_size, out, out_size) : NULL;
    newest = settings;
    return settings;
}

/* The lock is held. With nothing to check, calls do not come to the interceptor at all. */
static tn_status obey(const tn_live_options *options)
{
    tn_device *against = NULL;
    tn_status status = *options->against ? tn_device_find(options->against, &against) : TN_OK;
    if (status)
        return status;
    bool on = against || options->stop_at_nan;
    const tn_live_settings *settings = on ? new_settings(options, against) : NULL;
    if (on && !settings)
        return tn_fail_host_memory(sizeof *settings);
    current = settings;
    chosen = true;
    tn_set_interceptor(TN_INTERCEPT_CHECK, on ? tn_live_intercept : NULL);
    return TN_OK;
}

static tn_status obey_variables(void)
{
    const char *against = tn_setting("TENON_CHECK");
    tn_live_options options = {.against = against ? against : ""};
    tn_status status = read_options(&options);
    if (!status && (status = obey(&options)))
        return tn_fail_in(status, "TENON_CHECK");
    if (!status && current)
        tn_tally_publish(tn_setting("TENON_CHECK_REPORTS"), current->against);
    return status;
}

tn_status tn_live_settings_now(const tn_live_settings **settings)
{
    tn_status status = TN_OK;
    if (!chosen) {
        pthread_mutex_lock(&lock);
        status = chosen ? TN_OK : obey_variables();
        pthread_mutex_unlock(&lock);
    }
    *settings = current;
    return status;
}

const tn_live_settings *tn_live_settings_in_force(void)
{
    return current;
}

static tn_status obey_call(const tn_live_options *options)
{
    pthread_mutex_lock(&lock);
    tn_status status = obey(options);
    pthread_mutex_unlock(&lock);
    return status;
}

tn_status tn_check_against(const char *choice)
{
    tn_live_options options = {.against = choice ? choice : ""};
    tn_status status = *options.against ? read_options(&options) : TN_OK;
    return status ? status : obey_call(&options);
}

tn_status tn_live_start(const tn_live_options *given)
{
    if (TN_CHECK_RESERVED(tn_live_options, given))
        return tn_fail_in(TN_ERROR_ARGUMENT, "live_start");
    tn_live_options options = given ? *given : (tn_live_options){0};
    options.against = options.against ? options.against : "ref";
    if (options.sample < 0)
        return tn_fail(TN_ERROR_ARGUMENT, "live_start: `sample` is negative");
    tn_status status = obey_call(&options);
    if (status)
        return tn_fail_in(status, "live_start");
    tn_tally_clear();
    return TN_OK;
}

void tn_live_prepare(void)
{
    tn_passes_over = tn_live_passes_over;
    tn_set_interceptor(TN_INTERCEPT_CHECK, tn_live_intercept);
}
