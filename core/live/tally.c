/* What the live check has seen, and when it tells. */
#include "live/live.h"

#include "base/fork.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static tn_tally tally;
static tn_rows signatures;
static int64_t findings;
static _Atomic unsigned kinds_seen; /* a bit for each tn_event_kind */
static struct {
    pid_t printer;
    const char *folder;
    long long serial; /* tells apart two processes that get one id */
} published;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void save_for_folder(bool complete)
{
    if (!published.folder)
        return;
    char path[PATH_MAX], message[TN_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", tn_last_error());
    snprintf(path, sizeof path, "%s/%018lld-%d.json", published.folder, published.serial,
             (int)getpid());
    if (tn_save_tally(&tally, complete, path)) {
        tn_log_message(TN_LOG_ERROR, "TENON_CHECK_REPORTS: %s", tn_last_error());
        published.folder = NULL;
    }
    tn_fail(TN_OK, "%s", message);
}

/* One in each run of `sample` calls, at a place that moves, so that no loop's period hides a call.
 */
static bool has_turn(const char *name, int64_t call, int64_t sample)
{
    int64_t round = call / sample;
    uint64_t hash = tn_hash_in(tn_hash_in(0, (uint64_t)round), (uint64_t)*name);
    return call % sample == (round ? (int64_t)(hash % (uint64_t)sample) : 0);
}

static tn_live_call count_call(const char *name, const tn_device *device,
                               const tn_live_settings *settings, bool even_if_sampled)
{
    pthread_mutex_lock(&lock);
    tn_live_call counted = {0};
    tn_op_tally *op = tn_row_for(&tally.ops, name, 0, sizeof *op);
    if (op && op->filtered_by != settings) {
        op->filtered_by = settings;
        op->matches = !settings->ops || tn_op_matches(name, settings->ops);
    }
    bool on_itself = device == settings->against && !device->named;
    counted.matches = settings->against && !on_itself && (!op || op->matches);
    counted.sampled = counted.matches && (!op || has_turn(name, op->calls, settings->sample));
    if (even_if_sampled || !counted.sampled) {
        counted.number = ++tally.calls;
        tally.on_itself += on_itself;
        if (op)
            op->calls++;
    }
    pthread_mutex_unlock(&lock);
    return counted;
}

tn_live_call tn_tally_call(const tn_op_call *call, const tn_live_settings *settings)
{
    return count_call(call->op->def.name, call->device, settings, true);
}

bool tn_tally_unless_sampled(const char *name, const tn_device *device,
                             const tn_live_settings *settings)
{
    return !count_call(name, device, settings, false).sampled;
}

bool tn_tally_is_new(const tn_op_call *call)
{
    uint64_t signature = tn_signature_of(call);
    pthread_mutex_lock(&lock);
    int known = signatures.count;
    bool is_new =
        !tn_row_for(&signatures, call->op->def.name, signature, 0) || signatures.count > known;
    pthread_mutex_unlock(&lock);
    return is_new;
}

/* That of the first input with values, or else of the first output. */
static tn_dtype dtype_of(const tn_op_call *call)
{
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i] && call->inputs[i]->form == TN_FORM_STORED)
            return call->inputs[i]->dtype;
    const tn_invocation *invocation = (const tn_invocation *)call;
    return call->output_count ? invocation->inference.outputs[0].dtype : TN_DTYPE_DEFAULT;
}

int64_t tn_tally_finding(const tn_op_call *call, tn_device *against, const tn_finding *finding,
                         bool rerun)
{
    pthread_mutex_lock(&lock);
    tn_op_tally spare = {0}, *op = tn_row_for(&tally.ops, call->op->def.name, 0, sizeof *op);
    op = op ? op : &spare;
    tn_cell *cell = &op->cells[dtype_of(call)][finding->route];
    op->reruns += rerun;
    op->failed += finding->verdict == TN_VERDICT_FAILED;
    if (!rerun || finding->verdict == TN_VERDICT_FAILED)
        cell->verdicts[finding->verdict]++;
    if (finding->verdict == TN_VERDICT_PASSED && finding->worst > cell->worst)
        cell->worst = finding->worst;
    tally.device = call->device;
    tally.against = against ? against : tally.against;
    findings++;
    if ((findings & (findings - 1)) == 0) /* for a process that dies, or ends by _exit */
        save_for_folder(false);
    int64_t failed = op->failed;
    pthread_mutex_unlock(&lock);
    return failed;
}

bool tn_tally_lacks(tn_event_kind kind)
{
    return !(kinds_seen >> kind & 1);
}

void tn_tally_event(tn_event_kind kind, const tn_op_call *call, int64_t number, json_t *proof,
                    bool fails)
{
    pthread_mutex_lock(&lock);
    tn_event *event = NULL;
    if (kind == TN_EVENT_DIVERGENCE || tn_tally_lacks(kind))
        event = tn_row_for(&tally.events, "", (uint64_t)tally.events.count, sizeof *event);
    kinds_seen |= 1U << kind;
    if (event) {
        *event = (tn_event){kind, tn_site_of(call, number), dtype_of(call), fails, proof, ""};
        snprintf(event->message, sizeof event->message, "%s: %.1900s", event->site.op,
                 tn_last_error());
        save_for_folder(false);
    } else {
        json_decref(proof);
    }
    pthread_mutex_unlock(&lock);
}

static void clear(void)
{
    for (int i = 0; i < tally.events.count; i++)
        json_decref(((tn_event *)tn_row_at(&tally.events, i))->proof);
    tn_rows_clear(&tally.events);
    tn_rows_clear(&tally.ops);
    tn_rows_clear(&signatures);
    tally = (tn_tally){.against = tally.against};
    findings = 0;
    kinds_seen = 0;
}

void tn_tally_clear(void)
{
    pthread_mutex_lock(&lock);
    clear();
    tally.against = NULL;
    published.printer = 0;
    pthread_mutex_unlock(&lock);
}

/* ---- Asking ---- */

tn_check_counts tn_live_counts(void)
{
    pthread_mutex_lock(&lock);
    tn_check_counts counts = tn_sum_tally(&tally);
    pthread_mutex_unlock(&lock);
    return counts;
}

bool tn_live_op_at(int position, tn_live_op *op)
{
    pthread_mutex_lock(&lock);
    const tn_op_tally *found = op ? tn_row_at(&tally.ops, position) : NULL;
    if (found)
        *op = tn_sum_op(found);
    pthread_mutex_unlock(&lock);
    return found != NULL;
}

bool tn_live_event_at(int position, tn_live_event *event)
{
    pthread_mutex_lock(&lock);
    const tn_event *found = event ? tn_row_at(&tally.events, position) : NULL;
    if (found) {
        const char *file = json_string_value(json_object_get(found->proof, "file"));
        *event =
            (tn_live_event){found->kind, found->site, found->message, .replay = file ? file : ""};
    }
    pthread_mutex_unlock(&lock);
    return found != NULL;
}

tn_status tn_live_print(FILE *stream)
{
    if (!stream)
        return tn_fail(TN_ERROR_ARGUMENT, "live_print: the stream is NULL");
    pthread_mutex_lock(&lock);
    tn_status status = tn_print_tally(&tally, stream);
    pthread_mutex_unlock(&lock);
    return status ? tn_fail_in(status, "live_print") : TN_OK;
}

tn_status tn_live_save(const char *path)
{
    if (!path)
        return tn_fail(TN_ERROR_ARGUMENT, "live_save: the path is NULL");
    pthread_mutex_lock(&lock);
    tn_status status = tn_save_tally(&tally, true, path);
    pthread_mutex_unlock(&lock);
    return status ? tn_fail_in(status, "live_save") : TN_OK;
}

/* ---- Telling unasked, which whoever set the variables has asked for ---- */

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

/* In a folder of reports, each call is to count once. */
static void start_child(void)
{
    if (published.folder)
        clear();
    after_fork();
}

__attribute__((constructor(TN_FORK_TALLY))) static void watch_for_fork(void)
{
    pthread_atfork(before_fork, after_fork, start_child);
}

void tn_tally_publish(const char *folder, tn_device *against)
{
    pthread_mutex_lock(&lock);
    tally.against = against;
    published.folder = folder;
    published.printer = folder ? 0 : getpid();
    published.serial = (long long)(1e6 * tn_seconds());
    pthread_mutex_unlock(&lock);
}

__attribute__((destructor)) static void finish(void)
{
    pthread_mutex_lock(&lock);
    if (tally.calls)
        save_for_folder(true);
    if (published.printer == getpid())
        tn_print_tally(&tally, stderr);
    pthread_mutex_unlock(&lock);
}
