/* The checker's suites, the live check, drift, and the profiler. */
#include "extension.h"

static PyObject *counts_object(const tn_check_counts *counts)
{
    return Py_BuildValue("(lll)", counts->passed, counts->failed, counts->skipped);
}

/* ---- Suites ---- */

typedef struct suite_run {
    PyThreadState *thread;
    PyObject *failures; /* NULL once an exception is pending */
    volatile sig_atomic_t stop;
} suite_run;

static void note_case(void *context, const tn_case_report *report)
{
    suite_run *run = context;
    PyEval_RestoreThread(run->thread);
    if (run->failures && report->verdict == TN_VERDICT_FAILED)
        append(&run->failures,
               PyUnicode_FromFormat("%s, case %d of seed %llu: %s", report->op, report->number,
                                    (unsigned long long)report->seed,
                                    report->message ? report->message : ""));
    if (run->failures && PyErr_CheckSignals() < 0)
        Py_CLEAR(run->failures);
    run->stop = !run->failures;
    run->thread = PyEval_SaveThread();
}

static int as_suite(PyObject *name, void *suite)
{
    tn_suite *found = suite;
    for (*found = 0; PyUnicode_Check(name) && tn_suite_name(*found); ++*found)
        if (PyUnicode_CompareWithASCIIString(name, tn_suite_name(*found)) == 0)
            return true;
    return raise_as("ArgumentError", "there is no suite %R; try 'ops' or 'grads'", name) != NULL;
}

/* (suite, op, device, against, seed, require_kernel, folder): the counts, the failures, and the
 * library's verdict unless that is a pass. */
static PyObject *run_suite(PyObject *arguments)
{
    suite_run run = {0};
    tn_suite_options options = {.stop = &run.stop, .report = note_case, .context = &run};
    int require_kernel;
    if (!parse(arguments, "O&zO&O&kpz", as_suite, &options.suite, &options.op, as_device,
               &options.device, as_device, &options.against, &options.seed, &require_kernel,
               &options.folder) ||
        !(run.failures = PyList_New(0)))
        return NULL;
    options.require_kernel = require_kernel;
    tn_check_counts counts = {0};
    run.thread = PyEval_SaveThread();
    tn_status status = tn_check_suite(&options, &counts);
    PyEval_RestoreThread(run.thread);
    if (!run.failures)
        return NULL;
    if (status && status != TN_ERROR_CHECK) {
        Py_DECREF(run.failures);
        return raise_status(status);
    }
    return Py_BuildValue("(NNN)", counts_object(&counts), run.failures,
                         text_object(status ? tn_last_error() : NULL));
}

/* ---- The live check ---- */

/* (against, ops, sample, keep_going, stop_at_nan, rerun, folder) */
static PyObject *start_live_check(PyObject *arguments)
{
    tn_live_options options = {0};
    int keep_going, stop_at_nan, rerun;
    if (!parse(arguments, "zzlpppz", &options.against, &options.ops, &options.sample, &keep_going,
               &stop_at_nan, &rerun, &options.folder))
        return NULL;
    options.keep_going = keep_going;
    options.stop_at_nan = stop_at_nan;
    options.rerun = rerun;
    return status_result(tn_live_start(&options));
}

static PyObject *check_against(PyObject *arguments)
{
    const char *choice;
    return parse(arguments, "z", &choice) ? status_result(tn_check_against(choice)) : NULL;
}

static tn_status print_live_check(FILE *stream, void *unused)
{
    (void)unused;
    return tn_live_print(stream);
}

/* The counts and the report. */
static PyObject *live_check_so_far(PyObject *arguments)
{
    (void)arguments;
    tn_check_counts counts = tn_live_counts();
    PyObject *report = printed(print_live_check, NULL);
    return report ? Py_BuildValue("(NN)", counts_object(&counts), report) : NULL;
}

/* ---- Drift ---- */

typedef struct drift_run {
    PyObject *function;
    int input_count;
} drift_run;

static tn_tensor *call_function(void *context, tn_tensor *const *inputs)
{
    const drift_run *run = context;
    PyObject *arguments = PyErr_Occurred() ? NULL : tensors_object(inputs, run->input_count);
    PyObject *result = arguments ? PyObject_CallObject(run->function, arguments) : NULL;
    tn_tensor *x = NULL;
    if (result && !as_tensor(result, &x))
        adopt_exception("the function's result");
    Py_XDECREF(result);
    Py_XDECREF(arguments);
    return x ? x : tn_error(tn_fail(TN_ERROR_ARGUMENT, "the function raised an exception"));
}

/* (function, inputs, device, against): the explanation. */
static PyObject *compare_backends(PyObject *arguments)
{
    drift_run run;
    PyObject *tuple;
    tensor_list inputs;
    tn_drift_options options = {0};
    if (!parse(arguments, "OOO&O&", &run.function, &tuple, as_device, &options.device, as_device,
               &options.against) ||
        !read_tensors(tuple, &inputs))
        return NULL;
    run.input_count = inputs.count;
    tn_drift drift;
    tn_status status =
        tn_compare_backends(call_function, &run, inputs.items, inputs.count, &options, &drift);
    PyMem_Free(inputs.items);
    if (PyErr_Occurred())
        return NULL;
    return status ? raise_status(status) : text_object(drift.explanation);
}

/* ---- The profiler ---- */

static PyObject *start_profile(PyObject *arguments)
{
    const char *trace;
    return parse(arguments, "z", &trace) ? status_result(tn_profile_start(trace)) : NULL;
}

static tn_status end_and_print_profile(FILE *stream, void *unused)
{
    (void)unused;
    tn_status status = tn_profile_stop();
    return status ? status : tn_profile_print(stream);
}

static PyObject *end_profile(PyObject *arguments)
{
    (void)arguments;
    return printed(end_and_print_profile, NULL);
}

const function checker_functions[] = {{"run_suite", run_suite},
                                      {"start_live_check", start_live_check},
                                      {"check_against", check_against},
                                      {"live_check_so_far", live_check_so_far},
                                      {"compare_backends", compare_backends},
                                      {"start_profile", start_profile},
                                      {"end_profile", end_profile},
                                      {0}};
