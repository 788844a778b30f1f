/* Runs one function on two devices, and compares the records. */
#include "live/record.h"

#include "io/file.h"
#include "io/host.h"

#include <tenon/autograd.h>

#include <stdlib.h>
#include <string.h>

typedef struct task {
    tn_drift_function function;
    void *context;
    tn_tensor *const *inputs;
    int input_count;
    tn_drift_options options;
} task;

static tn_status copy_inputs(const task *t, tn_device *device, tn_tensor **copies)
{
    for (int i = 0; i < t->input_count; i++) {
        tn_tensor *x = copies[i] = t->inputs[i];
        if (!x || x->form == TN_FORM_SCALAR)
            continue;
        if (tn_has_sparse_form(x))
            return tn_refuse_sparse("an input");
        copies[i] = tn_transfer(tn_values_of(x), device, tn_memory_of(x));
        copies[i] = tn_requires_grad(x) ? tn_parameter(copies[i]) : copies[i];
        if (tn_failed(copies[i]))
            return tn_status_of(copies[i]);
    }
    return TN_OK;
}

static tn_status call_recorded(const task *t, tn_tensor *const *inputs, FILE *record)
{
    tn_status status = tn_record_start(record, t->options.oracle);
    if (status)
        return status;
    tn_tensor *result = t->function(t->context, inputs);
    if (!result)
        status = tn_fail(TN_ERROR_ARGUMENT, "the function gave NULL");
    else if (tn_has_sparse_form(result))
        status = tn_refuse_sparse("the result");
    else if (!(status = tn_status_of(result = tn_values_of(result))))
        status = tn_record_tensor("(the result)", result);
    tn_status stopped = tn_record_stop();
    return stopped ? stopped : status;
}

static tn_status run_on(const task *t, tn_device *device, FILE *record)
{
    tn_tensor **inputs = calloc((size_t)t->input_count + 1, sizeof(tn_tensor *));
    if (!inputs)
        return tn_fail_host_memory((size_t)t->input_count * sizeof(tn_tensor *));
    tn_device *outer = tn_this_thread.device;
    tn_this_thread.device = device;
    tn_scope *scope = tn_scope_open();
    tn_status status = copy_inputs(t, device, inputs);
    if (!status)
        status = call_recorded(t, inputs, record);
    tn_scope_close(scope);
    tn_this_thread.device = outer;
    free(inputs);
    rewind(record);
    return status ? tn_fail(status, "on %s: %s", device->name, tn_last_error()) : TN_OK;
}

static bool is_ref(const tn_device *device)
{
    return strcmp(device->backend->name, "ref") == 0;
}

static tn_status choose_devices(tn_drift_options *options)
{
    bool both_named = options->device && options->against;
    tn_status status = tn_device_resolve(&options->device);
    if (!status)
        status = options->against ? tn_device_resolve(&options->against)
                                  : tn_device_find("ref", &options->against);
    if (!status && options->device == options->against && !both_named)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "%s would be compared with itself; name both sides if that is meant",
                       options->device->name);
    if (status || options->oracle)
        return status;
    return tn_device_find(is_ref(options->device) || is_ref(options->against) ? "ref" : "cpu,ref",
                          &options->oracle);
}

static tn_status run_both(task *t, FILE *const records[2], tn_drift *drift)
{
    static const char *const names[] = {"the first record", "the second record"};
    tn_status status = choose_devices(&t->options);
    if (!status)
        status = run_on(t, t->options.device, records[0]);
    if (!status)
        status = run_on(t, t->options.against, records[1]);
    return status ? status : tn_compare_records(records, names, &t->options, drift);
}

tn_status tn_compare_backends(tn_drift_function function, void *context, tn_tensor *const *inputs,
                              int input_count, const tn_drift_options *options, tn_drift *drift)
{
    if (drift)
        *drift = (tn_drift){0};
    if (!function || input_count < 0 || (input_count && !inputs))
        return tn_fail(TN_ERROR_ARGUMENT, "compare_backends: it needs a function and its inputs");
    if (TN_CHECK_RESERVED(tn_drift_options, options))
        return tn_fail_in(TN_ERROR_ARGUMENT, "compare_backends");
    task t = {function, context, inputs, input_count, options ? *options : (tn_drift_options){0}};
    FILE *const records[] = {tmpfile(), tmpfile()};
    tn_status status = records[0] && records[1] ? run_both(&t, records, drift)
                                                : tn_fail_errno("make a temporary file");
    for (int i = 0; i < 2; i++)
        if (records[i])
            fclose(records[i]);
    return status ? tn_fail_in(status, "compare_backends") : TN_OK;
}
