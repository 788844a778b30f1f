/* The extension's entry point, and the way into and out of each of its calls. */
#include "extension.h"

#include <stdio.h>

static _Thread_local char label[192];

tn_scope *enter(void)
{
    tn_scope *scope = tn_scope_open();
    if (label[0])
        tn_scope_label(scope, label);
    return scope;
}

PyObject *leave(tn_scope *scope, PyObject *result)
{
    tn_scope_close(scope);
    settle_loans();
    return result;
}

static PyObject *swap_label(PyObject *arguments)
{
    const char *text;
    PyObject *earlier = parse(arguments, "s", &text) ? text_object(label) : NULL;
    if (earlier)
        snprintf(label, sizeof label, "%s", text);
    return earlier;
}

PyObject *call_hook(const char *name, const char *format, ...)
{
    static PyObject *hooks;
    if (!hooks && !(hooks = PyImport_ImportModule("tenon._hooks")))
        return NULL;
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *hook = arguments ? PyObject_GetAttrString(hooks, name) : NULL;
    PyObject *result = hook ? PyObject_CallObject(hook, arguments) : NULL;
    Py_XDECREF(hook);
    Py_XDECREF(arguments);
    return result;
}

static PyObject *run_in_scope(PyObject *capsule, PyObject *arguments)
{
    const function *entry = PyCapsule_GetPointer(capsule, NULL);
    tn_scope *scope = enter();
    return leave(scope, entry->run(arguments));
}

static bool add_functions(PyObject *module, const function *table)
{
    static PyMethodDef method = {"call", run_in_scope, METH_VARARGS, NULL};
    for (; table->name; table++) {
        PyObject *capsule = PyCapsule_New((void *)table, NULL, NULL);
        PyObject *callable = capsule ? PyCFunction_New(&method, capsule) : NULL;
        int status = PyModule_AddObjectRef(module, table->name, callable);
        Py_XDECREF(capsule);
        Py_XDECREF(callable);
        if (status < 0)
            return false;
    }
    return true;
}

static bool fill(PyObject *module)
{
    static const function own_functions[] = {{"swap_label", swap_label}, {0}};
    static const function *const tables[] = {
        own_functions,    autograd_functions, call_functions,      checker_functions,
        device_functions, dlpack_functions,   file_functions,      graph_functions,
        index_functions,  memory_functions,   optimizer_functions, sparse_functions};
    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++)
        if (!add_functions(module, tables[i]))
            return false;
    return make_tensor_type() && PyModule_AddType(module, tensor_type) == 0 &&
           PyModule_AddStringConstant(module, "version", tn_version()) == 0;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier): Python fixes the name */
PyMODINIT_FUNC PyInit__core(void);
PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tenon._core", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill(module))
        Py_CLEAR(module);
    return module;
}
