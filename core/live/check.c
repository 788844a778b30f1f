/* The live check's interceptor: what is done with each of a program's calls. */
#include "live/live.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <string.h>

enum { FAILURES_KEPT_AN_OP = 3, SECONDS_TO_SHRINK = 10, DEEPEST_STACK = 64 };

typedef struct watched {
    tn_invocation *invocation;
    const tn_live_settings *settings;
    int64_t number;
} watched;

/* The nearest code outside this library, in the form that addr2line takes. */
static void append_caller(void)
{
    static const char anchor = 0;
    void *frames[DEEPEST_STACK];
    Dl_info own, info;
    struct link_map *map;
    int count = dladdr(&anchor, &own) ? backtrace(frames, DEEPEST_STACK) : 0;
    bool inside = false; /* a sanitizer's frames come first */
    for (int i = 0; i < count; i++) {
        if (!dladdr1(frames[i], &info, (void **)&map, RTLD_DL_LINKMAP))
            return;
        if (inside && info.dli_fbase != own.dli_fbase) {
            tn_error_append(", made at %s+%#zx", basename(info.dli_fname),
                            (size_t)((uintptr_t)frames[i] - 1 - map->l_addr));
            return;
        }
        inside |= info.dli_fbase == own.dli_fbase;
    }
}

static void append_site(const watched *w)
{
    tn_call_site site = tn_site_of(&w->invocation->call, w->number);
    tn_error_append(". It is %s", tn_call_site_text(&site).text);
    append_caller();
}

static json_t *prove(const watched *w, const tn_specimen *specimen)
{
    json_t *proof = specimen ? tn_prove(specimen, w->settings->out, SECONDS_TO_SHRINK, 0) : NULL;
    const char *file = json_string_value(json_object_get(proof, "file"));
    if (file)
        tn_error_append(". It is saved as %s", file);
    return proof;
}

/* The thread's message says what is wrong. Gives the status that the call is to have. */
static tn_status tell_failure(const watched *w, tn_event_kind kind, int64_t failures,
                              const tn_specimen *specimen)
{
    const tn_op_call *call = &w->invocation->call;
    bool kept =
        kind == TN_EVENT_DIVERGENCE ? failures <= FAILURES_KEPT_AN_OP : tn_tally_lacks(kind);
    append_site(w);
    if (call->op->def.flags & TN_OP_STEP && w->settings->out)
        tn_error_append(
            ". It is a step of a graph; TENON_SKIP_PASSES=lower gives a file to replay");
    if (kept)
        tn_tally_event(kind, call, w->number, failures == 1 ? prove(w, specimen) : NULL, true);
    if (!w->settings->keep_going)
        return TN_ERROR_CHECK;
    if (kept)
        tn_log_message(TN_LOG_WARN, "%s: %s", call->op->def.name, tn_last_error());
    return TN_OK;
}

static tn_status settle(const watched *w, tn_status status, tn_finding *finding, bool rerun)
{
    int64_t failures = 0;
    if (finding->counts)
        failures = tn_tally_finding(&w->invocation->call, w->settings->against, finding, rerun);
    if (finding->counts && finding->verdict == TN_VERDICT_FAILED && status == TN_ERROR_CHECK)
        status = tell_failure(w, TN_EVENT_DIVERGENCE, failures, finding->specimen);
    tn_specimen_free(finding->specimen);
    return status;
}

static tn_terms terms_of(const watched *w)
{
    return (tn_terms){.against = w->settings->against,
                      .sums = TN_SUMS_ANY_DATA,
                      .estimates = true,
                      .keep_outputs = w->settings->keep_going,
                      .keep_specimen =
                          w->settings->out && !(w->invocation->call.op->def.flags & TN_OP_STEP)};
}

static tn_status rerun(const watched *w)
{
    tn_status status = TN_OK;
    for (int data = TN_RERUN_EXACT; !status && data <= TN_RERUN_TIGHT; data++) {
        tn_finding finding;
        status = tn_rerun(w->invocation, (tn_rerun_data)data, terms_of(w), &finding);
        bool failed = status != TN_OK;
        status = settle(w, status, &finding, true);
        if (failed)
            break;
    }
    return status;
}

static tn_status verify(const watched *w);

static tn_status verify_part(tn_invocation *part, const void *whole)
{
    watched w = *(const watched *)whole;
    w.invocation = part;
    part->next_interceptor = TN_INTERCEPT_END;
    return verify(&w);
}

/* Each member of a fused kernel is held to the oracle, and the kernel to their bits. */
static tn_status verify_fused(const watched *w, tn_parts *parts)
{
    tn_status status = parts->run(parts, verify_part, w);
    if (status || (status = tn_proceed(w->invocation)))
        return status;
    status = parts->compare(parts);
    tn_finding finding = {.counts = !status || status == TN_ERROR_CHECK,
                          .verdict = status ? TN_VERDICT_FAILED : TN_VERDICT_PASSED};
    if ((status = settle(w, status, &finding, false)))
        tn_release_outputs(w->invocation, w->invocation->call.output_count);
    return status;
}

static tn_status verify(const watched *w)
{
    if (w->invocation->parts)
        return verify_fused(w, w->invocation->parts);
    tn_finding finding;
    tn_terms terms = terms_of(w);
    return settle(w, tn_verify_on_terms(w->invocation, &terms, &finding), &finding, false);
}

/* The kinds of value that are still worth looking for. */
static unsigned kinds_sought(const tn_live_settings *settings)
{
    if (settings->sample > 1 && !settings->stop_at_nan) /* a sample does not show the first */
        return 0;
    return (settings->stop_at_nan || tn_tally_lacks(TN_EVENT_NAN) ? TN_HAS_NAN : 0) |
           (settings->stop_at_nan || tn_tally_lacks(TN_EVENT_INFINITY) ? TN_HAS_INFINITY : 0);
}

static tn_status look_for_origin(const watched *w, unsigned written, unsigned kinds)
{
    const tn_op_call *call = &w->invocation->call;
    tn_status status = tn_find_origin(call, written, &kinds);
    if (status || !kinds)
        return status;
    tn_event_kind kind = kinds & TN_HAS_NAN ? TN_EVENT_NAN : TN_EVENT_INFINITY;
    if (w->settings->stop_at_nan) {
        tn_finding finding = {.counts = true, .verdict = TN_VERDICT_FAILED};
        return tell_failure(w, kind, tn_tally_finding(call, NULL, &finding, false), NULL);
    }
    append_site(w);
    tn_tally_event(kind, call, w->number, NULL, false);
    return TN_OK;
}

static tn_status run_watched(const watched *w, bool verifies)
{
    tn_invocation *invocation = w->invocation;
    unsigned kinds = kinds_sought(w->settings), written = 0;
    tn_status status = kinds ? tn_scan_written(&invocation->call, &written) : TN_OK;
    if (!status)
        status = verifies ? verify(w) : tn_proceed(invocation);
    if (!status && kinds && (status = look_for_origin(w, written, kinds)))
        tn_release_outputs(invocation, invocation->call.output_count);
    return status;
}

bool tn_live_passes_over(const char *name, const tn_device *device)
{
    const tn_live_settings *settings = tn_live_settings_in_force();
    return settings && !settings->rerun && !settings->stop_at_nan &&
           tn_tally_unless_sampled(name, device, settings);
}

tn_status tn_live_intercept(tn_invocation *invocation)
{
    watched w = {.invocation = invocation};
    tn_status status = tn_live_settings_now(&w.settings);
    if (status || !w.settings)
        return status ? status : tn_proceed(invocation);
    tn_live_call counted = tn_tally_call(&invocation->call, w.settings);
    w.number = counted.number;
    if (counted.matches && w.settings->rerun && tn_tally_is_new(&invocation->call) &&
        (status = rerun(&w)))
        return status;
    if (counted.sampled || w.settings->stop_at_nan)
        return run_watched(&w, counted.sampled);
    return tn_proceed(invocation);
}
