/* Runs the call in a replay file. */
#include "check/proof.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RUNS = 1000 };

typedef struct replay {
    const char *path, *folder;
    tn_isolation isolation;
    tn_specimen *specimen;
    json_int_t runs;
    json_t *facts; /* grows by each step's; "status" and "error" are for a replay that cannot run */
} replay;

static bool take_facts(json_t *facts, void *context)
{
    json_object_update(((replay *)context)->facts, facts);
    return true;
}

static void tell(replay *r, json_t *facts)
{
    take_facts(facts, r);
    tn_tell_parent(facts);
}

static tn_status open_devices(replay *r)
{
    tn_specimen *specimen = r->specimen;
    const char *backend = r->isolation.device, *other = r->isolation.against;
    tn_device *device, *against;
    tn_status status = tn_device_find(backend ? backend : specimen->device, &device);
    if (status && !backend)
        return tn_fail(status, "the call failed on %s, so name another backend: %s",
                       specimen->device, tn_last_error());
    if (status || (status = tn_device_find(other ? other : "ref", &against)))
        return status;
    snprintf(specimen->device, sizeof specimen->device, "%s", device->name);
    snprintf(specimen->against, sizeof specimen->against, "%s", against->name);
    tell(r, json_pack("{ss so sb ss}", "backend", device->name, "description",
                      tn_json_text(device->info.description), "emulated", device->info.emulated,
                      "against", against->name));
    return TN_OK;
}

static void work(void *context)
{
    static const char *const verdicts[] = {"passed", "failed", "skipped"};
    replay *r = context;
    tn_outcome outcome = {0};
    tn_finding *finding = &outcome.finding;
    tn_status status = open_devices(r);
    json_int_t runs = 0;
    for (; !status && runs < r->runs && !finding->symptoms; runs++)
        if ((status = tn_attempt(r->specimen, &outcome)))
            tn_fail(status, "%s: it holds no valid call: %s", r->path, tn_last_error());
    if (status) {
        tell(r, json_pack("{si so}", "status", status, "error", tn_json_text(tn_last_error())));
        return;
    }
    tn_verdict verdict = finding->symptoms ? TN_VERDICT_FAILED
                         : finding->counts ? finding->verdict
                                           : TN_VERDICT_SKIPPED;
    const char *why = finding->counts ? finding->why_skipped : "a view computes nothing";
    tell(r, json_pack("{ss sI so so* so*}", "verdict", verdicts[verdict], "runs", runs, "message",
                      tn_json_text(verdict == TN_VERDICT_SKIPPED ? why : outcome.message),
                      "picture", tn_picture_json(&outcome.pattern), "worst_share_of_bound",
                      verdict == TN_VERDICT_PASSED ? json_real(finding->worst) : NULL));
    if (finding->symptoms && r->folder)
        tell(r, json_pack("{so}", "proof", tn_prove(r->specimen, r->folder, TN_PROOF_SECONDS, 0)));
}

/* The child has died, and the thread's message says how. */
static tn_status take_loss(replay *r, double timeout)
{
    const char *backend = json_string_value(json_object_get(r->facts, "backend"));
    const char *against = json_string_value(json_object_get(r->facts, "against"));
    if (!backend || !against)
        return tn_fail(TN_ERROR_DEVICE, "while it was opened, the backend %s", tn_last_error());
    if (json_object_get(r->facts, "verdict"))
        return TN_OK;
    tn_fail(TN_ERROR_CHECK, "%s: %s %s", r->specimen->op->def.name, backend, tn_last_error());
    snprintf(r->specimen->device, sizeof r->specimen->device, "%s", backend);
    snprintf(r->specimen->against, sizeof r->specimen->against, "%s", against);
    tell(r, json_pack("{ss so}", "verdict", "failed", "message", tn_json_text(tn_last_error())));
    if (r->folder)
        json_object_set_new(r->facts, "proof",
                            tn_prove(r->specimen, r->folder, TN_PROOF_SECONDS, timeout));
    return TN_OK;
}

static tn_status run(replay *r, char **facts)
{
    double timeout = tn_timeout_of(&r->isolation);
    tn_status status =
        timeout > 0 ? tn_run_apart(&(tn_errand){work, take_facts, r, timeout}) : TN_OK;
    if (timeout <= 0)
        work(r);
    if (status == TN_ERROR_CHECK)
        status = take_loss(r, timeout);
    if (status)
        return status;
    int refusal;
    const char *verdict, *message;
    if (json_unpack(r->facts, "{si ss}", "status", &refusal, "error", &message) == 0)
        return tn_fail((tn_status)refusal, "%s", message);
    if (json_unpack(r->facts, "{ss ss}", "verdict", &verdict, "message", &message) ||
        !(*facts = json_dumps(r->facts, 0)))
        return tn_fail(TN_ERROR_MEMORY, "out of host memory for the result of the replay");
    return strcmp(verdict, "passed") == 0 ? TN_OK : tn_fail(TN_ERROR_CHECK, "%s", message);
}

tn_status tn_replay(const char *path, const tn_isolation *isolation, const char *folder,
                    char **facts)
{
    if (!path || !facts)
        return tn_fail(TN_ERROR_ARGUMENT, "replay: the path or the place for the facts is NULL");
    *facts = NULL;
    if (TN_CHECK_RESERVED(tn_isolation, isolation))
        return tn_fail_in(TN_ERROR_ARGUMENT, "replay");
    replay r = {path, folder, .isolation = isolation ? *isolation : (tn_isolation){0}};
    json_t *notes;
    tn_status status = tn_specimen_load(path, &r.specimen, &notes);
    if (status)
        return status;
    r.runs = json_integer_value(json_object_get(notes, "runs"));
    r.runs = r.runs < 1 ? 1 : r.runs > MOST_RUNS ? MOST_RUNS : r.runs;
    r.facts = tn_specimen_words(r.specimen);
    json_object_set_new(r.facts, "recorded", notes);
    status = run(&r, facts);
    json_decref(r.facts);
    tn_specimen_free(r.specimen);
    return status;
}
