/* The profiler's trace, in Chrome's trace event format. It is written as the calls come. */
#include "live/profile.h"

#include "io/file.h"

#include <errno.h>
#include <limits.h>
#include <stdio_ext.h>
#include <string.h>
#include <unistd.h>

static FILE *file;
static char file_path[PATH_MAX];
static int first_error; /* an errno */

/* Takes the event over. */
static void write_event(const char *before, json_t *event)
{
    if (!event)
        errno = ENOMEM;
    bool written = event && fputs(before, file) >= 0 &&
                   json_dumpf(event, file, JSON_COMPACT | JSON_REAL_PRECISION(15)) == 0;
    if (!written && !first_error)
        first_error = errno;
    json_decref(event);
}

tn_status tn_trace_file_open(const char *path)
{
    const char *mark = strstr(path, "%p");
    int length = mark ? snprintf(file_path, sizeof file_path, "%.*s%d%s", (int)(mark - path), path,
                                 (int)getpid(), mark + 2)
                      : snprintf(file_path, sizeof file_path, "%s", path);
    errno = ENAMETOOLONG;
    file = length < (int)sizeof file_path ? fopen(file_path, "we") : NULL;
    if (!file)
        return tn_fail_in(tn_fail_errno("create it"), file_path);
    first_error = 0;
    write_event("{\"traceEvents\":[\n",
                json_pack("{ss ss si s{so}}", "name", "process_name", "ph", "M", "pid", getpid(),
                          "args", "name", tn_json_text(program_invocation_short_name)));
    return TN_OK;
}

static json_t *inputs_of(const tn_op_call *call)
{
    char text[1024] = "";
    for (int i = 0; i < call->input_count; i++) {
        const tn_tensor *x = call->inputs[i];
        size_t used = strlen(text);
        if (x && x->form == TN_FORM_SCALAR)
            snprintf(text + used, sizeof text - used, "%sscalar", used ? ", " : "");
        else if (x)
            snprintf(text + used, sizeof text - used, "%s%s %s", used ? ", " : "",
                     tn_dtype_name(x->dtype), tn_shape_text(x->layout.shape).text);
    }
    return json_string(text);
}

static void write_memory(const tn_device *device, double seconds, int64_t bytes)
{
    write_event(",\n", json_pack("{ss+ ss sf si s{sI}}", "name", "memory on ", device->name, "ph",
                                 "C", "ts", 1e6 * seconds, "pid", getpid(), "args", "bytes",
                                 (json_int_t)bytes));
}

void tn_trace_file_add(const tn_measure *measure)
{
    if (!file)
        return;
    const tn_op_call *call = measure->call;
    json_t *details = json_pack("{so ss so sf sf}", "label", tn_json_text(measure->label), "device",
                                tn_device_text(call->device).text, "inputs", inputs_of(call),
                                "bytes", measure->work.bytes, "flops", measure->work.flops);
    write_event(",\n",
                json_pack("{so ss ss sf sf si si so}", "name", tn_json_text(call->op->def.name),
                          "cat", measure->backward ? "backward" : "forward", "ph", "X", "ts",
                          1e6 * measure->start, "dur", 1e6 * measure->seconds, "pid", getpid(),
                          "tid", gettid(), "args", details));
    write_memory(call->device, measure->start, measure->peak_bytes);
    if (measure->bytes_after != measure->peak_bytes)
        write_memory(call->device, measure->start + measure->seconds, measure->bytes_after);
}

tn_status tn_trace_file_close(void)
{
    if (!file)
        return TN_OK;
    fputs("\n]}\n", file);
    if (fclose(file) && !first_error)
        first_error = errno;
    file = NULL;
    errno = first_error;
    return first_error ? tn_fail_in(tn_fail_errno("write it"), file_path) : TN_OK;
}

void tn_trace_file_abandon(void)
{
    if (!file)
        return;
    __fpurge(file);
    fclose(file);
    file = NULL;
}
