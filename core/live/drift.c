/* Compares the records of two runs, call by call, and says what explains their difference. */
#include "live/record.h"

#include "io/file.h"
#include "io/host.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct side {
    FILE *stream;
    const char *name;
    bool ended;
    tn_record_entry entry;
    char fault[TN_MESSAGE_SIZE];
    tn_record_result results[TN_MAX_RESULTS];
    size_t starts[TN_MAX_RESULTS]; /* of their elements, in `bytes` */
    tn_buffer bytes;
} side;

typedef struct comparison {
    side sides[2];
    tn_drift drift;
    bool other_data; /* the first call that differs had other inputs */
    bool blurred;    /* results so far may differ unseen: outside a sample, or in a NaN's bits */
    bool two_devices, met_graph;
} comparison;

/* ---- Reading ---- */

/* A record that is cut off, because its program died, ends with its last whole call. */
static bool read_bytes(side *s, void *data, size_t bytes)
{
    s->ended |= bytes && fread(data, 1, bytes, s->stream) != bytes;
    return !s->ended;
}

static tn_shape shape_of(const tn_record_result *result)
{
    tn_shape shape = {.rank = (int)result->rank};
    memcpy(shape.sizes, result->sizes, sizeof shape.sizes);
    return shape;
}

static int64_t recorded_count(const tn_record_result *result)
{
    tn_shape shape = shape_of(result);
    return (tn_shape_count(&shape) + result->step - 1) / result->step;
}

static tn_status fail_damaged(void)
{
    return tn_fail(TN_ERROR_FILE, "it is damaged");
}

static tn_status read_result(side *s, int position)
{
    tn_record_result *result = &s->results[position];
    if (!read_bytes(s, result, sizeof *result))
        return TN_OK;
    tn_shape shape = shape_of(result);
    if (tn_check_rank(result->rank) || tn_check_shape(&shape) || result->step < 1 ||
        result->step > TN_MAX_ELEMENTS || result->dtype < TN_BOOL || result->dtype >= TN_DTYPE_END)
        return fail_damaged();
    size_t bytes = (size_t)recorded_count(result) * tn_dtype_size((tn_dtype)result->dtype);
    struct stat file;
    s->ended |= fstat(fileno(s->stream), &file) == 0 && bytes > (size_t)file.st_size;
    size_t padded = (bytes / sizeof(tn_number) + 1) * sizeof(tn_number);
    tn_status status = s->ended ? TN_OK : tn_buffer_reserve(&s->bytes, padded);
    if (status || s->ended)
        return status;
    s->starts[position] = s->bytes.size;
    read_bytes(s, s->bytes.data + s->bytes.size, bytes);
    s->bytes.size += padded;
    return TN_OK;
}

#define ENDS(text) (memchr(text, 0, sizeof(text)) != NULL)

static tn_status read_call(side *s)
{
    const tn_record_entry *entry = &s->entry;
    tn_status status = TN_OK;
    s->bytes.size = 0;
    if (read_bytes(s, &s->entry, sizeof s->entry) &&
        (entry->fault_bytes >= sizeof s->fault || entry->result_count > TN_MAX_RESULTS ||
         *(const unsigned char *)&entry->site.backward > 1 || !ENDS(entry->device) ||
         !ENDS(entry->site.op) || !ENDS(entry->site.label) || !ENDS(entry->site.gradient_of)))
        status = fail_damaged();
    if (!status && !s->ended && read_bytes(s, s->fault, entry->fault_bytes))
        s->fault[entry->fault_bytes] = '\0';
    for (int i = 0; !status && !s->ended && i < (int)entry->result_count; i++)
        status = read_result(s, i);
    if (!status && ferror(s->stream))
        status = tn_fail_errno("read it");
    return status ? tn_fail_in(status, s->name) : TN_OK;
}

static tn_status read_heading(side *s)
{
    char heading[sizeof TN_RECORD_HEADING] = "";
    if (read_bytes(s, heading, sizeof heading - 1) && strcmp(heading, TN_RECORD_HEADING) == 0)
        return TN_OK;
    return tn_fail(TN_ERROR_FILE, "%s: it is not the record of a run of Tenon " TN_VERSION,
                   s->name);
}

/* ---- One call ---- */

typedef struct gap {
    double absolute, largest;
    int64_t different, first;
    bool other_bits;
} gap;

static gap gap_between(const char *a, const char *b, int64_t count, tn_dtype dtype)
{
    gap g = {0};
    size_t size = tn_dtype_size(dtype);
    if (memcmp(a, b, (size_t)count * size) == 0)
        return g;
    g.other_bits = true;
    for (int64_t i = 0; i < count; i++) {
        double x = tn_element_value(a, i, dtype), y = tn_element_value(b, i, dtype);
        if (isfinite(y) && fabs(y) > g.largest)
            g.largest = fabs(y);
        bool same = x == y ? memcmp(a + (size_t)i * size, b + (size_t)i * size, size) == 0
                           : isnan(x) && isnan(y);
        if (same)
            continue;
        double difference = isfinite(x) && isfinite(y) ? fabs(x - y) : INFINITY;
        g.absolute = difference > g.absolute ? difference : g.absolute;
        g.first = g.different++ ? g.first : i;
    }
    return g;
}

static void tell_flip(comparison *c, int position, const gap *g)
{
    const side *a = &c->sides[0], *b = &c->sides[1];
    const tn_record_result *result = &a->results[position];
    tn_shape shape = shape_of(result);
    tn_dtype dtype = (tn_dtype)result->dtype;
    snprintf(
        c->drift.flip_text, sizeof c->drift.flip_text,
        "at index %.300s it gives %.17g on %s and %.17g on %s; %" PRId64 " of %" PRId64
        " elements %s",
        tn_shape_text(tn_unravel(&shape, g->first * result->step)).text,
        tn_element_value(a->bytes.data + a->starts[position], g->first, dtype), c->drift.device,
        tn_element_value(b->bytes.data + b->starts[position], g->first, dtype), c->drift.against,
        g->different, recorded_count(result), g->different == 1 ? "differs" : "differ");
}

static tn_drift_step compare_results(comparison *c)
{
    const side *a = &c->sides[0], *b = &c->sides[1];
    tn_drift_step step = {.site = a->entry.site};
    bool rounds = !strchr(step.site.op, '+') && !step.site.backward &&
                  tn_op_matches(step.site.op, "floor,ceil,round,trunc,sign,floor_divide");
    for (int i = 0; i < (int)a->entry.result_count; i++) {
        const tn_record_result *result = &a->results[i];
        tn_dtype dtype = (tn_dtype)result->dtype;
        gap g = gap_between(a->bytes.data + a->starts[i], b->bytes.data + b->starts[i],
                            recorded_count(result), dtype);
        double relative =
            g.absolute > 0 ? g.absolute / (g.largest > 0 ? g.largest : g.absolute) : 0;
        if (isinf(g.absolute) || relative > step.relative) {
            step.relative = isinf(g.absolute) ? INFINITY : relative;
            step.absolute = g.absolute;
        }
        bool discrete = a->entry.decides && (rounds || !tn_is_float(dtype));
        if (discrete && g.different && (g.absolute > 0 || !rounds) && !*c->drift.flip_text)
            tell_flip(c, i, &g);
        step.discrete |= discrete && (g.different || a->entry.result_count == 1);
        step.different += g.different;
        step.compared += recorded_count(result);
        step.sampled |= result->step > 1;
        c->blurred |= result->step > 1 || g.other_bits;
    }
    return step;
}

static bool is_same_call(const side *a, const side *b)
{
    return !a->ended && !b->ended && strcmp(a->entry.site.op, b->entry.site.op) == 0 &&
           a->entry.result_count == b->entry.result_count &&
           memcmp(a->results, b->results, a->entry.result_count * sizeof *a->results) == 0;
}

static void take_fault(tn_drift *drift, const side *s)
{
    if (s->ended || !s->entry.fault_bytes || drift->fault.number)
        return;
    drift->fault = s->entry.site;
    memcpy(drift->fault_text, s->fault, sizeof drift->fault_text);
}

static void take_devices(comparison *c)
{
    const char *a = c->sides[0].entry.device, *b = c->sides[1].entry.device;
    if (c->two_devices || !*a)
        return;
    c->two_devices = strcmp(a, b) != 0;
    memcpy(c->drift.device, a, sizeof c->drift.device);
    memcpy(c->drift.against, b, sizeof c->drift.against);
}

static void take_call(comparison *c, const tn_drift_options *options)
{
    tn_drift *drift = &c->drift;
    const tn_record_entry *a = &c->sides[0].entry, *b = &c->sides[1].entry;
    take_devices(c);
    bool blurred = c->blurred;
    tn_drift_step step = compare_results(c);
    drift->calls++;
    c->met_graph |= a->met_graph != 0;
    drift->unchecked += a->unchecked || b->unchecked;
    if (step.different && !drift->first.site.number) {
        drift->first = drift->largest = step;
        c->other_data = !blurred && a->inputs != b->inputs;
    }
    if (!step.discrete && step.relative > drift->largest.relative)
        drift->largest = step;
    if (*drift->flip_text && !drift->flip.site.number)
        drift->flip = step;
    drift->last = step;
    if (options && options->step)
        options->step(options->context, &step);
}

static void take_parting(comparison *c)
{
    tn_text doings[2];
    for (int i = 0; i < 2; i++) {
        const side *s = &c->sides[i];
        tn_text shape = tn_shape_text(shape_of(&s->results[0]));
        if (s->ended)
            snprintf(doings[i].text, sizeof doings[i].text, "makes no more calls");
        else
            snprintf(doings[i].text, sizeof doings[i].text, "calls %s for %s %.200s",
                     s->entry.site.op, tn_dtype_name((tn_dtype)s->results[0].dtype), shape.text);
    }
    c->drift.parted = c->sides[c->sides[0].ended].entry.site;
    snprintf(c->drift.parted_text, sizeof c->drift.parted_text,
             "the first run %s, and the second %s", doings[0].text, doings[1].text);
}

/* ---- The whole ---- */

static void conclude(const comparison *c, tn_drift *drift)
{
    char *text = drift->explanation;
    size_t room = sizeof drift->explanation;
    if (drift->fault.number) {
        drift->verdict = TN_DRIFT_FAULT;
        snprintf(text, room, "Rounding does not explain it: %s (%s) is wrong for its own inputs.",
                 drift->fault.op, tn_call_site_text(&drift->fault).text);
    } else if (c->other_data || (drift->parted.number && !drift->first.site.number)) {
        const tn_call_site *site = c->other_data ? &drift->first.site : &drift->parted;
        drift->verdict = TN_DRIFT_PROGRAM;
        snprintf(text, room,
                 "Rounding does not explain it: the runs %s at %s (%s), though all results before "
                 "were the same. Look for a seed, a clock or a file that differs between them.",
                 c->other_data ? "have different inputs" : "part", site->op,
                 tn_call_site_text(site).text);
    } else if (drift->first.site.number) {
        drift->verdict = TN_DRIFT_ROUNDING;
        int used = snprintf(text, room,
                            "Rounding explains it%s: in both runs, no call is out of bounds for "
                            "its own inputs.",
                            drift->flip.site.number ? ", and the flip too" : "");
        if (drift->unchecked)
            snprintf(text + used, room - (size_t)used,
                     " For %" PRId64 " of the %" PRId64 " calls no bound says anything.",
                     drift->unchecked, drift->calls);
    } else {
        snprintf(text, room, "The runs give the same results.");
    }
    if (c->met_graph && drift->verdict <= TN_DRIFT_ROUNDING)
        snprintf(text + strlen(text), room - strlen(text),
                 " Graphs ran op by op; the live check tests their fused kernels.");
}

static tn_status walk(comparison *c, const tn_drift_options *options)
{
    side *a = &c->sides[0], *b = &c->sides[1];
    tn_status status = read_heading(a);
    if (!status)
        status = read_heading(b);
    while (!status && !(status = read_call(a)) && !(status = read_call(b)) &&
           !(a->ended && b->ended)) {
        take_fault(&c->drift, a);
        take_fault(&c->drift, b);
        if (!c->drift.parted.number && is_same_call(a, b))
            take_call(c, options);
        else if (!c->drift.parted.number)
            take_parting(c);
    }
    return status;
}

tn_status tn_compare_records(FILE *const streams[2], const char *const names[2],
                             const tn_drift_options *options, tn_drift *drift)
{
    comparison *c = calloc(1, sizeof *c);
    if (!c)
        return tn_fail_host_memory(sizeof *c);
    for (int i = 0; i < 2; i++) {
        c->sides[i].stream = streams[i];
        c->sides[i].name = names[i];
    }
    tn_status status = walk(c, options);
    conclude(c, &c->drift);
    if (!status && drift)
        *drift = c->drift;
    if (!status && c->drift.verdict > TN_DRIFT_ROUNDING)
        status = tn_fail(TN_ERROR_CHECK, "%s%s%s", c->drift.explanation,
                         *c->drift.fault_text ? " " : "", c->drift.fault_text);
    free(c->sides[0].bytes.data);
    free(c->sides[1].bytes.data);
    free(c);
    return status;
}

tn_status tn_drift_compare(const char *path, const char *against_path,
                           const tn_drift_options *options, tn_drift *drift)
{
    if (!path || !against_path)
        return tn_fail(TN_ERROR_ARGUMENT, "drift_compare: a path is NULL");
    if (TN_CHECK_RESERVED(tn_drift_options, options))
        return tn_fail_in(TN_ERROR_ARGUMENT, "drift_compare");
    const char *const paths[] = {path, against_path};
    tn_input inputs[2] = {0};
    tn_status status = TN_OK;
    for (int i = 0; !status && i < 2; i++)
        if ((status = tn_input_open(paths[i], &inputs[i])))
            tn_fail_in(status, paths[i]);
    if (!status)
        status = tn_compare_records((FILE *const[]){inputs[0].stream, inputs[1].stream}, paths,
                                    options, drift);
    for (int i = 0; i < 2; i++)
        if (inputs[i].stream)
            fclose(inputs[i].stream);
    return status ? tn_fail_in(status, "drift_compare") : TN_OK;
}
