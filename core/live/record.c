/* Writes the record of a run, and holds each of its calls to its bound on the way. */
#include "live/record.h"

#include "base/fork.h"
#include "base/settings.h"
#include "io/file.h"
#include "live/live.h"

#include <errno.h>
#include <limits.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

/* Results are recorded whole up to this many bytes, and then by a sample, decisions aside. */
enum { WHOLE_BYTES = 256 << 20, SAMPLE_ELEMENTS = 512, HASHED_ELEMENTS = 1 << 16 };

typedef struct recording {
    FILE *stream;
    bool owns_stream;
    tn_device *oracle;
    int64_t calls, bytes;
    tn_rows signatures;
    bool met_fault; /* after which nothing is checked: only the first is told */
    bool met_graph;
    tn_status status;
    char failure[TN_MESSAGE_SIZE];
} recording;

static recording run;
static _Thread_local bool is_recorded; /* this thread's calls, and so it alone touches `run` */
static atomic_bool chosen;             /* TENON_RECORD has been read, or overridden */
TN_FORK_SAFE_MUTEX(lock);

/* An odd step meets every column of the usual widths. */
static int64_t step_for(int64_t count, int64_t most)
{
    return count <= most ? 1 : (count + most - 1) / most | 1;
}

static tn_status hash_tensor(const tn_tensor *x, uint64_t *hash)
{
    if (x && x->form == TN_FORM_SCALAR)
        *hash = tn_hash_in(*hash, x->scalar.uint64);
    if (!tn_has_values(x))
        return TN_OK;
    void *data;
    int64_t count;
    tn_status status = tn_copy_out(x, step_for(x->count, HASHED_ELEMENTS), &data, &count);
    size_t bytes = (size_t)count * tn_dtype_size(x->dtype);
    for (size_t at = 0; !status && at < bytes; at += sizeof *hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, bytes - at < sizeof word ? bytes - at : sizeof word);
        *hash = tn_hash_in(*hash, word);
    }
    free(data);
    return status;
}

static tn_status describe_inputs(const tn_op_call *call, tn_record_entry *entry)
{
    const tn_op_def *def = &call->op->def;
    for (int i = 0; i < def->attribute_count; i++)
        if (def->attributes[i].type <= TN_ATTRIBUTE_NUMBER)
            entry->inputs = tn_hash_in(entry->inputs, (uint64_t)call->attributes[i].integer);
    tn_status status = TN_OK;
    for (int i = 0; !status && i < call->input_count; i++) {
        entry->decides |= tn_has_values(call->inputs[i]) && tn_is_float(call->inputs[i]->dtype);
        status = hash_tensor(call->inputs[i], &entry->inputs);
    }
    return status;
}

static tn_status write_bytes(const void *data, size_t bytes)
{
    run.bytes += (int64_t)bytes;
    return bytes ? tn_write_bytes(run.stream, data, bytes) : TN_OK;
}

static tn_status write_result(const tn_tensor *x, bool decides)
{
    bool whole = (decides && !tn_is_float(x->dtype)) ||
                 run.bytes + x->count * (int64_t)tn_dtype_size(x->dtype) <= WHOLE_BYTES;
    tn_record_result result = {.dtype = x->dtype,
                               .step = whole ? 1 : step_for(x->count, SAMPLE_ELEMENTS),
                               .rank = x->layout.shape.rank};
    memcpy(result.sizes, x->layout.shape.sizes, (size_t)result.rank * sizeof *result.sizes);
    void *data;
    int64_t count;
    tn_status status = tn_copy_out(x, result.step, &data, &count);
    if (!status)
        status = write_bytes(&result, sizeof result);
    if (!status)
        status = write_bytes(data, (size_t)count * tn_dtype_size(x->dtype));
    free(data);
    return status;
}

static tn_status write_entry(const tn_record_entry *entry, const char *fault,
                             tn_tensor *const *results)
{
    tn_status status = write_bytes(entry, sizeof *entry);
    if (!status)
        status = write_bytes(fault, entry->fault_bytes);
    run.bytes -= entry->fault_bytes; /* so that both runs sample alike */
    for (uint32_t i = 0; !status && i < entry->result_count; i++)
        status = write_result(results[i], entry->decides);
    if (!status && fflush(run.stream)) /* the program may die in its next call */
        status = tn_fail_errno("write");
    if (status && !run.status) {
        run.status = status;
        snprintf(run.failure, sizeof run.failure, "the record of the run: %.2000s",
                 tn_last_error());
    }
    return status ? tn_fail(run.status, "%s", run.failure) : TN_OK;
}

static void note_fault(tn_record_entry *entry, char *fault)
{
    snprintf(fault, TN_MESSAGE_SIZE, "%s", tn_last_error());
    entry->fault_bytes = (uint32_t)strlen(fault);
    run.met_fault = true;
}

static tn_status run_checked(tn_invocation *invocation, tn_record_entry *entry, char *fault)
{
    const tn_op_call *call = &invocation->call;
    if (run.met_fault || strcmp(call->device->backend->name, "ref") == 0)
        return tn_proceed(invocation);
    tn_terms terms = {.against = run.oracle, .sums = TN_SUMS_ANY_DATA, .keep_outputs = true};
    tn_finding finding;
    int known = run.signatures.count;
    bool is_new = !tn_row_for(&run.signatures, call->op->def.name, tn_signature_of(call), 0) ||
                  run.signatures.count > known;
    for (int data = TN_RERUN_EXACT; is_new && !*fault && data <= TN_RERUN_TIGHT; data++)
        if (tn_rerun(invocation, (tn_rerun_data)data, terms, &finding))
            note_fault(entry, fault);
    tn_status status = tn_verify_on_terms(invocation, &terms, &finding);
    entry->unchecked = finding.counts && finding.verdict == TN_VERDICT_SKIPPED;
    if (status != TN_ERROR_CHECK || finding.verdict != TN_VERDICT_FAILED)
        return status;
    note_fault(entry, fault);
    return TN_OK;
}

static bool is_plain_view(const tn_op_call *call)
{
    return call->op->def.flags & TN_OP_VIEW && call->output_count && call->inputs[0] &&
           (call->outputs[0]->storage == call->inputs[0]->storage ||
            call->outputs[0]->device != call->inputs[0]->device);
}

static tn_status record_call(tn_invocation *invocation)
{
    const tn_op_call *call = &invocation->call;
    /* Whether a named kernel runs must not change the calls of the backward pass. */
    if (atomic_load(&call->op->claims) && !call->op->def.writes)
        invocation->inlined = false;
    tn_record_entry entry = {.site = tn_site_of(call, ++run.calls), .met_graph = run.met_graph};
    snprintf(entry.device, sizeof entry.device, "%.95s", tn_device_text(call->device).text);
    char fault[TN_MESSAGE_SIZE];
    fault[0] = '\0';
    bool view = call->op->def.flags & TN_OP_VIEW;
    tn_status status = view ? TN_OK : describe_inputs(call, &entry);
    if (status || (status = run_checked(invocation, &entry, fault)) || is_plain_view(call))
        return status;
    tn_tensor *results[TN_MAX_RESULTS];
    entry.result_count = (uint32_t)tn_results_of(call, results);
    if ((view && (status = describe_inputs(call, &entry))) ||
        (status = write_entry(&entry, fault, results)))
        tn_release_outputs(invocation, call->output_count);
    return status;
}

tn_status tn_record_tensor(const char *name, tn_tensor *x)
{
    tn_record_entry entry = {.site.number = ++run.calls, .result_count = 1};
    snprintf(entry.site.op, sizeof entry.site.op, "%s", name);
    tn_status status = hash_tensor(x, &entry.inputs);
    return status ? status : write_entry(&entry, "", &x);
}

/* ---- Starting and stopping ---- */

static tn_status intercept(tn_invocation *invocation);

/* The lock is held. */
static tn_status start(FILE *stream, bool owned, tn_device *oracle)
{
    tn_status status = oracle ? TN_OK : tn_device_find("ref", &oracle);
    if (!status)
        status = tn_write_bytes(stream, TN_RECORD_HEADING, strlen(TN_RECORD_HEADING));
    if (!status && fflush(stream))
        status = tn_fail_errno("write");
    if (status) {
        if (owned)
            fclose(stream);
        return status;
    }
    run = (recording){.stream = stream, .owns_stream = owned, .oracle = oracle};
    is_recorded = true;
    chosen = true;
    tn_set_interceptor(TN_INTERCEPT_DRIFT, intercept);
    return TN_OK;
}

static tn_status refuse_second(void)
{
    return tn_fail(TN_ERROR_ARGUMENT,
                   "a run is being recorded already, and there is one at a time");
}

tn_status tn_record_start(FILE *stream, tn_device *oracle)
{
    pthread_mutex_lock(&lock);
    tn_status status = run.stream ? refuse_second() : start(stream, false, oracle);
    pthread_mutex_unlock(&lock);
    return status;
}

static tn_status start_file(const char *path, tn_device *oracle)
{
    FILE *stream = fopen(path, "we");
    tn_status status = stream ? start(stream, true, oracle) : tn_fail_errno("create it");
    return status ? tn_fail_in(status, path) : TN_OK;
}

static void forget(void)
{
    tn_rows_clear(&run.signatures);
    run.stream = NULL;
    is_recorded = false;
    chosen = true;
    tn_set_interceptor(TN_INTERCEPT_DRIFT, NULL);
}

tn_status tn_record_stop(void)
{
    tn_status status = TN_OK;
    pthread_mutex_lock(&lock);
    if (run.stream && !is_recorded) {
        status = tn_fail(TN_ERROR_ARGUMENT, "a record is ended by the thread that began it");
    } else {
        if (run.stream && run.owns_stream && fclose(run.stream))
            status = tn_fail_errno("write the record");
        if (run.stream && run.status)
            status = tn_fail(run.status, "%s", run.failure);
        forget();
    }
    pthread_mutex_unlock(&lock);
    return status;
}

tn_status tn_drift_record(const char *path, tn_device *oracle)
{
    pthread_mutex_lock(&lock);
    tn_status status = !path ? TN_OK : run.stream ? refuse_second() : start_file(path, oracle);
    pthread_mutex_unlock(&lock);
    status = path ? status : tn_record_stop();
    return status ? tn_fail_in(status, "drift_record") : TN_OK;
}

static tn_status obey_setting(void)
{
    const char *folder = tn_setting("TENON_RECORD"), *choice = tn_setting("TENON_RECORD_ORACLE");
    tn_device *oracle = NULL;
    if (!folder) {
        forget();
        return TN_OK;
    }
    if (choice && tn_device_find(choice, &oracle))
        return tn_fail_in(TN_ERROR_DEVICE, "TENON_RECORD_ORACLE");
    if (tn_make_folder(folder))
        return tn_fail_in(TN_ERROR_FILE, "TENON_RECORD");
    for (int number = 0;; number++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%d.record", folder, number);
        FILE *stream = fopen(path, "wxe");
        if (!stream && errno == EEXIST)
            continue;
        tn_status status = stream ? start(stream, true, oracle) : tn_fail_errno("create it");
        return status ? tn_fail(status, "TENON_RECORD: %s: %s", path, tn_last_error()) : TN_OK;
    }
}

static tn_status read_setting(void)
{
    if (chosen)
        return TN_OK;
    pthread_mutex_lock(&lock);
    tn_status status = chosen ? TN_OK : obey_setting();
    pthread_mutex_unlock(&lock);
    return status;
}

static tn_status intercept(tn_invocation *invocation)
{
    tn_status status = read_setting();
    return status ? status : is_recorded ? record_call(invocation) : tn_proceed(invocation);
}

/* A bad setting is left for the graph's first call to report. */
static bool follows_ops(void)
{
    if (read_setting() || !is_recorded)
        return false;
    run.met_graph = true;
    return true;
}

/* The record stays the parent's. */
static void start_child(void)
{
    if (!run.stream)
        return;
    __fpurge(run.stream);
    run.stream = NULL;
    is_recorded = false;
}

void tn_record_prepare(void)
{
    pthread_atfork(NULL, NULL, start_child);
    tn_follows_ops = follows_ops;
    tn_set_interceptor(TN_INTERCEPT_DRIFT, intercept);
}
