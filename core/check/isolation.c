/* A suite in child processes. Where one dies, its case fails, and the next goes on from there. */
#include "check/runner.h"
#include "io/file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct supervisor {
    tn_runner runner;
    tn_isolation isolation;
    double timeout;
    json_t *sides;   /* once a child has opened the devices */
    bool opened;     /* the latest child has */
    json_t *pending; /* the latest step of a case that is not done */
    json_t *saved;   /* what there is of its proof */
    tn_status refusal;
} supervisor;

/* ---- In a child ---- */

void tn_send_case(const tn_runner *r, const char *step, const tn_case_report *report)
{
    if (!r->in_child)
        return;
    bool started = strcmp(step, "started") == 0;
    tn_tell_parent(json_pack(
        "[ss I f ooooo o iii f I]", "case", step, (json_int_t)r->position, r->proof_seconds,
        tn_json_text(report->op), tn_json_text(report->dtype), tn_json_text(report->layout),
        tn_json_text(report->data),
        tn_json_text(!started && report->message ? report->message : ""),
        tn_json_text(report->proof ? report->proof : ""), report->number, report->verdict,
        report->route, report->worst < 1e300 ? report->worst : 1e300, (json_int_t)report->seed));
}

static void send_sides(void *context, const tn_check_sides *sides)
{
    (void)context;
    tn_tell_parent(json_pack("[s oooo b]", "sides", tn_json_text(sides->device),
                             tn_json_text(sides->description), tn_json_text(sides->against),
                             tn_json_text(sides->against_description), sides->emulated));
}

static tn_status open_and_go(supervisor *s)
{
    tn_suite_options *options = &s->runner.options;
    const char *backend = s->isolation.device, *against = s->isolation.against;
    options->device = options->against = NULL;
    tn_status status = backend ? tn_device_find(backend, &options->device) : TN_OK;
    if (!status && against)
        status = tn_device_find(against, &options->against);
    return status ? status : tn_runner_go(&s->runner);
}

static void work(void *context)
{
    supervisor *s = context;
    s->runner.in_child = true;
    s->runner.options.begin = send_sides;
    tn_status status = open_and_go(s);
    if (status)
        tn_tell_parent(json_pack("[s i o]", "refused", status, tn_json_text(tn_last_error())));
}

/* ---- In the parent ---- */

/* The report's texts are the message's. Gives the step, or NULL. */
static const char *read_case(json_t *message, tn_runner *r, tn_case_report *report)
{
    const char *kind, *step;
    json_int_t position, seed;
    int verdict, route;
    if (json_unpack(message, "[ss I F ssssss iii F I]", &kind, &step, &position, &r->proof_seconds,
                    &report->op, &report->dtype, &report->layout, &report->data, &report->message,
                    &report->proof, &report->number, &verdict, &route, &report->worst, &seed))
        return NULL;
    r->position = position;
    report->verdict = (tn_verdict)verdict;
    report->route = (tn_route)route;
    report->seed = (uint64_t)seed;
    report->proof = *report->proof ? report->proof : NULL;
    return step;
}

static const char *text_at(json_t *list, size_t position)
{
    return json_string_value(json_array_get(list, position));
}

static void take_sides(supervisor *s, json_t *message)
{
    s->opened = true;
    if (s->sides)
        return;
    s->sides = json_incref(message);
    tn_check_sides sides = {text_at(message, 1), text_at(message, 2), text_at(message, 3),
                            text_at(message, 4), json_is_true(json_array_get(message, 5))};
    if (s->runner.options.begin)
        s->runner.options.begin(s->runner.options.context, &sides);
}

static void keep(json_t **place, json_t *value)
{
    json_decref(*place);
    *place = json_incref(value);
}

static bool take_message(json_t *message, void *context)
{
    supervisor *s = context;
    const char *kind = json_is_array(message) ? text_at(message, 0) : "saved";
    tn_case_report report;
    const char *step = read_case(message, &s->runner, &report);
    if (step) {
        bool done = strcmp(step, "done") == 0;
        keep(&s->pending, done ? NULL : message);
        keep(&s->saved, NULL);
        if (done)
            tn_runner_tell(&s->runner, &report);
    } else if (strcmp(kind, "saved") == 0) {
        keep(&s->saved, json_object_get(message, "saved"));
    } else if (strcmp(kind, "sides") == 0) {
        take_sides(s, message);
    } else if (strcmp(kind, "refused") == 0) {
        s->refusal = tn_fail((tn_status)json_integer_value(json_array_get(message, 1)), "%s",
                             text_at(message, 2));
    }
    return s->pending || !s->runner.options.stop || !*s->runner.options.stop;
}

static bool ignore_message(json_t *message, void *context)
{
    (void)message;
    (void)context;
    return true;
}

/* The case runs again and saves each call before it makes it, so the last on disk is the one. */
static char *prove_loss(supervisor *s)
{
    tn_runner *r = &s->runner;
    char journal[PATH_MAX], *proof = NULL;
    if (!r->options.folder || tn_current_subject(r)->proved || r->proof_seconds <= 0 ||
        tn_make_folder(r->options.folder) ||
        snprintf(journal, sizeof journal, "%s/journal-%d.safetensors", r->options.folder,
                 (int)getpid()) >= (int)sizeof journal)
        return NULL;
    tn_specimen *specimen;
    json_t *notes;
    r->journal = journal;
    tn_status status = tn_run_apart(&(tn_errand){work, ignore_message, s, s->timeout});
    r->journal = NULL;
    if (status == TN_ERROR_CHECK && tn_specimen_load(journal, &specimen, &notes) == TN_OK) {
        proof = tn_runner_prove(r, specimen, s->timeout);
        tn_specimen_free(specimen);
        json_decref(notes);
    }
    remove(journal);
    return proof;
}

/* The thread's message says how the child died. A failure that it had already found stands. */
static void fail_pending(supervisor *s)
{
    tn_runner *r = &s->runner;
    tn_case_report report = {0};
    const char *step = read_case(s->pending, r, &report);
    char message[TN_MESSAGE_SIZE], *proof;
    if (step && strcmp(step, "found") == 0) {
        proof = json_dumps(s->saved, 0);
    } else {
        tn_fail(TN_ERROR_CHECK, "%s: %s %s", report.op, text_at(s->sides, 1), tn_last_error());
        snprintf(message, sizeof message, "%s", tn_last_error());
        report.message = message;
        proof = prove_loss(s);
    }
    report.verdict = TN_VERDICT_FAILED;
    report.proof = proof;
    tn_current_subject(r)->losses++;
    tn_runner_tell(r, &report);
    free(proof);
    keep(&s->pending, NULL);
    r->position++;
}

static tn_status supervise(supervisor *s)
{
    for (;;) {
        s->opened = false;
        tn_status status = tn_run_apart(&(tn_errand){work, take_message, s, s->timeout});
        if (s->refusal || status != TN_ERROR_CHECK)
            return s->refusal ? s->refusal : status;
        if (!s->pending)
            return tn_fail(TN_ERROR_DEVICE, "%s, the backend %s",
                           s->opened ? "outside any case" : "while it was opened", tn_last_error());
        fail_pending(s);
    }
}

tn_status tn_check_suite_isolated(const tn_suite_options *options, const tn_isolation *isolation,
                                  tn_check_counts *counts)
{
    supervisor s = {.isolation = isolation ? *isolation : (tn_isolation){0},
                    .timeout = tn_timeout_of(isolation)};
    tn_status status = tn_runner_start(&s.runner, options);
    if (!status)
        status = TN_CHECK_RESERVED(tn_isolation, isolation);
    if (!status)
        status = s.timeout > 0 ? supervise(&s) : open_and_go(&s);
    json_decref(s.sides);
    json_decref(s.pending);
    json_decref(s.saved);
    return tn_runner_finish(&s.runner, status, counts);
}
