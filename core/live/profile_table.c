/* The profiler's sums, and their tables. */
#include "live/profile.h"

#include "base/rows.h"
#include "io/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LABELS_SHOWN = 40, WIDEST_NAME = 60 };

typedef struct peak {
    int64_t bytes;
    const char *op, *label;
    bool emulated;
} peak;

static tn_rows tables[TN_PROFILE_BY_LABEL + 1], peaks; /* the last by device */

void tn_profile_clear(void)
{
    tn_rows_clear(&tables[TN_PROFILE_BY_OP]);
    tn_rows_clear(&tables[TN_PROFILE_BY_LABEL]);
    tn_rows_clear(&peaks);
}

/* Gives the table's own copy of the name. */
static const char *count_under(tn_profile_key key, const char *name, const tn_measure *measure)
{
    tn_profile_row *row = tn_row_for(&tables[key], name, 0, sizeof *row);
    if (!row)
        return "";
    row->calls++;
    row->seconds += measure->seconds;
    row->backward_seconds += measure->backward ? measure->seconds : 0;
    row->bytes += measure->work.bytes;
    row->flops += measure->work.flops;
    row->peak_bytes = measure->peak_bytes > row->peak_bytes ? measure->peak_bytes : row->peak_bytes;
    return row->name = tn_row_name(row);
}

void tn_profile_count(const tn_measure *measure)
{
    const char *op = count_under(TN_PROFILE_BY_OP, measure->call->op->def.name, measure);
    const char *label = count_under(TN_PROFILE_BY_LABEL, measure->label, measure);
    const tn_device *device = measure->call->device;
    peak *most = tn_row_for(&peaks, device->name, 0, sizeof *most);
    if (most && (!most->op || measure->peak_bytes > most->bytes))
        *most = (peak){measure->peak_bytes, op, label, device->info.emulated};
}

const tn_profile_row *tn_profile_row_of(tn_profile_key key, int position)
{
    return (unsigned)key <= TN_PROFILE_BY_LABEL ? tn_row_at(&tables[key], position) : NULL;
}

static int slowest_first(const void *first, const void *second)
{
    const tn_profile_row *a = first, *b = second;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static void write_row(FILE *stream, int width, const tn_profile_row *row, double total)
{
    double seconds = row->seconds > 0 ? row->seconds : 1;
    fprintf(stream, "%-*s %8" PRId64 " %10.3f %5.1f%% %7.0f%% %8.2f %8.2f %9.1f\n", width,
            *row->name ? row->name : "(none)", row->calls, 1e3 * row->seconds,
            total > 0 ? 100 * row->seconds / total : 0, 100 * row->backward_seconds / seconds,
            1e-9 * row->bytes / seconds, 1e-9 * row->flops / seconds,
            1e-6 * (double)row->peak_bytes);
}

static tn_status write_table(FILE *stream, tn_profile_key key, int most, double total)
{
    int count = tables[key].count, width = 8;
    tn_profile_row *rows = malloc((size_t)count * sizeof *rows);
    if (!rows)
        return tn_fail_host_memory((size_t)count * sizeof *rows);
    for (int i = 0; i < count; i++) {
        rows[i] = *tn_profile_row_of(key, i);
        int length = (int)strnlen(rows[i].name, WIDEST_NAME);
        width = length > width ? length : width;
    }
    qsort(rows, (size_t)count, sizeof *rows, slowest_first);
    fprintf(stream, "%-*s %8s %10s %6s %8s %8s %8s %9s\n", width,
            key == TN_PROFILE_BY_OP ? "op" : "label", "calls", "ms", "share", "backward", "GB/s",
            "GFLOP/s", "peak MB");
    for (int i = 0; i < count && i < most; i++)
        write_row(stream, width, &rows[i], total);
    if (count > most)
        fprintf(stream, "and %d more\n", count - most);
    fputc('\n', stream);
    free(rows);
    return TN_OK;
}

tn_status tn_profile_write(FILE *stream)
{
    int ops = tables[TN_PROFILE_BY_OP].count, labels = tables[TN_PROFILE_BY_LABEL].count;
    double total = 0;
    int64_t calls = 0;
    for (int i = 0; i < ops; i++) {
        total += tn_profile_row_of(TN_PROFILE_BY_OP, i)->seconds;
        calls += tn_profile_row_of(TN_PROFILE_BY_OP, i)->calls;
    }
    tn_status status = ops ? write_table(stream, TN_PROFILE_BY_OP, ops, total) : TN_OK;
    if (!status && (labels > 1 || (labels && *tn_profile_row_of(TN_PROFILE_BY_LABEL, 0)->name)))
        status = write_table(stream, TN_PROFILE_BY_LABEL, LABELS_SHOWN, total);
    fprintf(stream, "tenon: profiled %" PRId64 " calls, which took %.3f ms\n", calls, 1e3 * total);
    for (int i = 0; i < peaks.count; i++) {
        const peak *most = tn_row_at(&peaks, i);
        fprintf(stream, "tenon: peak memory on %s%s: %.3f MB, during %s%s%s\n", tn_row_name(most),
                most->emulated ? " (emulated, so its times mean nothing)" : "",
                1e-6 * (double)most->bytes, most->op, *most->label ? " in " : "", most->label);
    }
    return !status && (fflush(stream) || ferror(stream)) ? tn_fail_errno("write") : status;
}
