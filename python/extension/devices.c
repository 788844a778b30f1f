/* Devices, plugins and the process's settings. */
#include "extension.h"

/* (device or None): its name, its description, and whether it is emulated. */
static PyObject *describe_device(PyObject *arguments)
{
    tn_device *device;
    if (!parse(arguments, "O&", as_device, &device))
        return NULL;
    tn_status status = device ? TN_OK : tn_device_find(NULL, &device);
    return status ? raise_status(status)
                  : Py_BuildValue("(NNN)", text_object(tn_device_name(device)),
                                  text_object(tn_device_description(device)),
                                  PyBool_FromLong(tn_device_is_emulated(device)));
}

static PyObject *act_on_device(tn_status (*act)(tn_device *device), PyObject *arguments)
{
    tn_device *device;
    if (!parse(arguments, "O&", as_device, &device))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = act(device);
    PyEval_RestoreThread(thread);
    return status_result(status);
}

static PyObject *synchronize(PyObject *arguments)
{
    return act_on_device(tn_device_sync, arguments);
}

static PyObject *trim(PyObject *arguments)
{
    return act_on_device(tn_device_trim, arguments);
}

static PyObject *device_stats(PyObject *arguments)
{
    tn_device *device;
    tn_device_stats stats;
    if (!parse(arguments, "O&", as_device, &device))
        return NULL;
    tn_status status = tn_device_get_stats(device, &stats);
    return status ? raise_status(status)
                  : Py_BuildValue("{slslslslsl}", "allocations", stats.allocations, "bytes_in_use",
                                  stats.bytes_in_use, "bytes_pooled", stats.bytes_pooled,
                                  "peak_bytes_in_use", stats.peak_bytes_in_use, "host_fallbacks",
                                  stats.host_fallbacks);
}

/* Each backend, with the number of its devices. */
static PyObject *backends(PyObject *arguments)
{
    (void)arguments;
    PyObject *list = PyList_New(0);
    for (int i = 0, count = 0; list && tn_backend_at(i); i++) {
        tn_status status = tn_backend_probe(tn_backend_at(i), &count);
        append(&list, Py_BuildValue("(Ni)", text_object(tn_backend_at(i)), status ? 0 : count));
    }
    return list;
}

static PyObject *select_backend(PyObject *arguments)
{
    const char *choice;
    return parse(arguments, "s", &choice) ? status_result(tn_select_backend(choice)) : NULL;
}

static PyObject *load_plugin(PyObject *arguments)
{
    const char *path;
    return parse(arguments, "y", &path) ? status_result(tn_plugin_load(path)) : NULL;
}

static PyObject *setting(PyObject *arguments)
{
    const char *name;
    return parse(arguments, "s", &name) ? text_object(tn_setting(name)) : NULL;
}

static PyObject *thread_count(PyObject *arguments)
{
    (void)arguments;
    return PyLong_FromLong(tn_thread_count());
}

static PyObject *set_thread_count(PyObject *arguments)
{
    int count;
    return parse(arguments, "i", &count) ? status_result(tn_set_thread_count(count)) : NULL;
}

/* The name of the dtype in which two meet: "none" if there is none. */
static PyObject *promote(PyObject *arguments)
{
    tn_dtype a, b;
    return parse(arguments, "O&O&", as_dtype, &a, as_dtype, &b)
               ? text_object(tn_dtype_name(tn_promote_dtypes(a, b)))
               : NULL;
}

const function device_functions[] = {{"describe_device", describe_device},
                                     {"synchronize", synchronize},
                                     {"trim", trim},
                                     {"device_stats", device_stats},
                                     {"backends", backends},
                                     {"select_backend", select_backend},
                                     {"load_plugin", load_plugin},
                                     {"setting", setting},
                                     {"thread_count", thread_count},
                                     {"set_thread_count", set_thread_count},
                                     {"promote", promote},
                                     {0}};
