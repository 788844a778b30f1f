/* The live check's tally as text and as JSON. */
#include "live/live.h"

#include "io/file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST_NAME = 60 };

tn_live_op tn_sum_op(const tn_op_tally *op)
{
    tn_live_op sum = {.name = tn_row_name(op), .calls = op->calls, .reruns = op->reruns};
    for (int dtype = 0; dtype < TN_DTYPE_END; dtype++) {
        for (int route = 0; route <= TN_ROUTE_HOST; route++) {
            const tn_cell *cell = &op->cells[dtype][route];
            sum.passed += cell->verdicts[TN_VERDICT_PASSED];
            sum.failed += cell->verdicts[TN_VERDICT_FAILED];
            sum.skipped += cell->verdicts[TN_VERDICT_SKIPPED];
            sum.worst = fmax(sum.worst, cell->worst);
            if (cell->verdicts[0] || cell->verdicts[1] || cell->verdicts[2])
                sum.routes |= 1U << route;
        }
    }
    return sum;
}

tn_check_counts tn_sum_tally(const tn_tally *tally)
{
    tn_check_counts counts = {.skipped = tally->on_itself};
    for (int i = 0; i < tally->ops.count; i++) {
        tn_live_op op = tn_sum_op(tn_row_at(&tally->ops, i));
        counts.passed += op.passed;
        counts.failed += op.failed;
        counts.skipped += op.skipped;
    }
    return counts;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const tn_live_op *)a)->name, ((const tn_live_op *)b)->name);
}

static void print_op(FILE *stream, int width, const tn_live_op *op)
{
    static const char *const routes[] = {"lowering", "named kernel", "host"};
    fprintf(stream, "%-*s %8" PRId64 " %8" PRId64 " %6" PRId64 " %7" PRId64 " %6" PRId64 " %5.0f%%",
            width, op->name, op->calls, op->passed, op->failed, op->skipped, op->reruns,
            100 * op->worst);
    for (int route = 0, listed = 0; route <= TN_ROUTE_HOST; route++)
        if (op->routes >> route & 1)
            fprintf(stream, "%s %s", listed++ ? "," : " ", routes[route]);
    fputc('\n', stream);
}

static tn_status print_table(const tn_tally *tally, FILE *stream)
{
    tn_live_op *ops = malloc(((size_t)tally->ops.count + 1) * sizeof *ops);
    if (!ops)
        return tn_fail_host_memory((size_t)tally->ops.count * sizeof *ops);
    int count = 0, width = 8;
    for (int i = 0; i < tally->ops.count; i++) {
        ops[count] = tn_sum_op(tn_row_at(&tally->ops, i));
        if (!ops[count].routes && !ops[count].reruns)
            continue;
        int length = (int)strnlen(ops[count++].name, WIDEST_NAME);
        width = length > width ? length : width;
    }
    qsort(ops, (size_t)count, sizeof *ops, by_name);
    if (count)
        fprintf(stream, "%-*s %8s %8s %6s %7s %6s %6s  %s\n", width, "op", "calls", "passed",
                "failed", "skipped", "reruns", "worst", "ran by");
    for (int i = 0; i < count; i++)
        print_op(stream, width, &ops[i]);
    free(ops);
    return TN_OK;
}

static void print_summary(const tn_tally *tally, FILE *stream)
{
    tn_check_counts counts = tn_sum_tally(tally);
    if (!tally->against)
        fprintf(stream,
                "tenon: looked at %" PRId64 " calls: %" PRId64 " made a NaN or an infinity\n",
                tally->calls, counts.failed);
    else if (!tally->device)
        fprintf(stream, "tenon: checked 0 ops against %s%s\n", tally->against->name,
                tally->on_itself ? ", which ran them all itself; set TENON_BACKEND" : "");
    else
        fprintf(stream,
                "tenon: checked %" PRId64 " ops on %s against %s: %" PRId64 " failed, %" PRId64
                " skipped\n",
                counts.passed + counts.failed, tn_device_text(tally->device).text,
                tn_device_text(tally->against).text, counts.failed, counts.skipped);
}

tn_status tn_print_tally(const tn_tally *tally, FILE *stream)
{
    for (int i = 0; i < tally->events.count; i++) {
        const tn_event *event = tn_row_at(&tally->events, i);
        fprintf(stream, "%s %s\n", event->fails ? "FAILED" : "NOTE", event->message);
    }
    tn_status status = print_table(tally, stream);
    print_summary(tally, stream);
    return !status && (fflush(stream) || ferror(stream)) ? tn_fail_errno("write") : status;
}

static json_t *op_json(const tn_op_tally *op)
{
    json_t *cells = json_array();
    for (int dtype = 0; dtype < TN_DTYPE_END; dtype++) {
        for (int route = 0; route <= TN_ROUTE_HOST; route++) {
            const tn_cell *cell = &op->cells[dtype][route];
            const int64_t *verdicts = cell->verdicts;
            if (verdicts[0] || verdicts[1] || verdicts[2])
                json_array_append_new(
                    cells,
                    json_pack("{ss si sI sI sI sf}", "dtype", tn_dtype_name(dtype), "route", route,
                              "passed", (json_int_t)verdicts[TN_VERDICT_PASSED], "failed",
                              (json_int_t)verdicts[TN_VERDICT_FAILED], "skipped",
                              (json_int_t)verdicts[TN_VERDICT_SKIPPED], "worst", cell->worst));
        }
    }
    return json_pack("{so sI sI so}", "name", tn_json_text(tn_row_name(op)), "calls",
                     (json_int_t)op->calls, "reruns", (json_int_t)op->reruns, "counts", cells);
}

static json_t *event_json(const tn_event *event)
{
    static const char *const kinds[] = {"divergence", "nan", "infinity"};
    const tn_call_site *site = &event->site;
    return json_pack("{ss sb so ss sI sb so so so sO*}", "kind", kinds[event->kind], "fails",
                     event->fails, "op", tn_json_text(site->op), "dtype",
                     tn_dtype_name(event->dtype), "call", (json_int_t)site->number, "backward",
                     site->backward, "gradient_of", tn_json_text(site->gradient_of), "label",
                     tn_json_text(site->label), "message", tn_json_text(event->message), "proof",
                     event->proof);
}

static json_t *device_json(const tn_device *device)
{
    if (!device)
        return json_null();
    return json_pack("{ss so sb}", "name", device->name, "description",
                     tn_json_text(device->info.description), "emulated", device->info.emulated);
}

static tn_status write_json(FILE *stream, void *value)
{
    return json_dumpf(value, stream, JSON_INDENT(1) | JSON_REAL_PRECISION(15))
               ? tn_fail_errno("write")
               : TN_OK;
}

tn_status tn_save_tally(const tn_tally *tally, bool complete, const char *path)
{
    json_t *ops = json_array(), *events = json_array();
    bool whole = true;
    for (int i = 0; i < tally->ops.count; i++)
        whole &= json_array_append_new(ops, op_json(tn_row_at(&tally->ops, i))) == 0;
    for (int i = 0; i < tally->events.count; i++)
        whole &= json_array_append_new(events, event_json(tn_row_at(&tally->events, i))) == 0;
    json_t *report = json_pack("{sb so so sI sI so so}", "complete", complete, "backend",
                               device_json(tally->device), "against", device_json(tally->against),
                               "calls", (json_int_t)tally->calls, "calls_on_against",
                               (json_int_t)tally->on_itself, "ops", ops, "events", events);
    tn_status status = report && whole ? tn_replace_file(path, write_json, report)
                                       : tn_fail(TN_ERROR_MEMORY, "there is no memory for it");
    json_decref(report);
    return status ? tn_fail_in(status, path) : TN_OK;
}
