/* Failures, as the exceptions of tenon._errors. */
#include "extension.h"

static PyObject *raise_made(PyObject *exception)
{
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

PyObject *raise_as(const char *class_name, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *message = PyUnicode_FromFormatV(format, values);
    va_end(values);
    return raise_made(call_hook("error_named", "(sN)", class_name, message));
}

PyObject *raise_status(tn_status status)
{
    return raise_made(call_hook("error_for", "(iN)", (int)status, text_object(tn_last_error())));
}

bool refuse_type(const char *what, const char *expected, PyObject *value)
{
    PyObject *name = PyType_GetName(Py_TYPE(value));
    if (name)
        raise_as("ArgumentTypeError", "%s must be %s, not %U", what, expected, name);
    Py_XDECREF(name);
    return false;
}

void adopt_exception(const char *context)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    raise_made(call_hook("adopted", "(Nz)", value, context));
    Py_XDECREF(type);
    Py_XDECREF(traceback);
}

PyObject *status_result(tn_status status)
{
    return status ? raise_status(status) : Py_NewRef(Py_None);
}

bool parse(PyObject *arguments, const char *format, ...)
{
    va_list places;
    va_start(places, format);
    bool parsed = PyArg_VaParse(arguments, format, places);
    va_end(places);
    if (!parsed)
        adopt_exception(NULL);
    return parsed;
}
