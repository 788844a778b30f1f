/* Python's values as the library's, and back. */
#include "extension.h"

#include <stdlib.h>
#include <string.h>

bool is_extent(PyObject *value)
{
    return tn_is_tracing() && PyObject_HasAttrString(value, "_tenon_token");
}

bool read_integer(PyObject *value, const char *what, int64_t *integer)
{
    PyObject *number;
    if (PyLong_Check(value))
        number = Py_NewRef(value);
    else if (is_extent(value))
        number = PyObject_GetAttrString(value, "_tenon_token");
    else if (PyIndex_Check(value))
        number = PyNumber_Index(value);
    else
        return refuse_type(what, "an integer", value);
    if (!number)
        return false;
    int overflow;
    *integer = PyLong_AsLongLongAndOverflow(number, &overflow);
    Py_DECREF(number);
    if (overflow)
        raise_as("RangeError", "%s does not fit in int64", what);
    return !overflow && (*integer != -1 || !PyErr_Occurred());
}

bool read_list(PyObject *value, const char *what, tn_shape *list)
{
    list->rank = 1;
    if (PyLong_Check(value))
        return read_integer(value, what, &list->sizes[0]);
    Py_ssize_t length = PyUnicode_Check(value) ? -1 : PyObject_Size(value);
    if (length < 0) {
        PyErr_Clear();
        return PyIndex_Check(value) || is_extent(value)
                   ? read_integer(value, what, &list->sizes[0])
                   : refuse_type(what, "an integer or a sequence of integers", value);
    }
    if (length > TN_MAX_RANK)
        return raise_as("ShapeError", "%s has %zd entries, and the limit is %d", what, length,
                        TN_MAX_RANK) != NULL;
    for (list->rank = 0; list->rank < length; list->rank++) {
        PyObject *item = PySequence_GetItem(value, list->rank);
        bool read = item && read_integer(item, what, &list->sizes[list->rank]);
        Py_XDECREF(item);
        if (!read)
            return false;
    }
    return true;
}

int as_shape(PyObject *value, void *shape)
{
    return read_list(value, "the shape", shape);
}

static PyObject *dtypes[TN_DTYPE_END];

PyObject *dtype_object(tn_dtype dtype)
{
    if (!dtypes[dtype])
        dtypes[dtype] = call_hook("dtype_from", "(s)", tn_dtype_name(dtype));
    return Py_XNewRef(dtypes[dtype]);
}

int as_dtype(PyObject *value, void *dtype)
{
    tn_dtype *found = dtype;
    *found = TN_DTYPE_DEFAULT;
    if (value == Py_None)
        return true;
    for (*found = TN_BOOL; *found < TN_DTYPE_END; ++*found)
        if (dtypes[*found] == value)
            return true;
    PyObject *known = call_hook("dtype_from", "(O)", value);
    for (*found = TN_BOOL; known && *found < TN_DTYPE_END; ++*found) {
        PyObject *each = dtype_object(*found);
        Py_XDECREF(each);
        if (!each || each == known) {
            Py_DECREF(known);
            return each != NULL;
        }
    }
    Py_XDECREF(known);
    return known && refuse_type("dtype", "one of Tenon's dtypes", value);
}

int as_device(PyObject *value, void *device)
{
    *(tn_device **)device = NULL;
    if (value == Py_None)
        return true;
    PyObject *name = call_hook("device_choice", "(O)", value);
    const char *choice = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    tn_status status = TN_OK;
    if (choice) {
        PyThreadState *thread = PyEval_SaveThread();
        status = tn_device_find(choice, device);
        PyEval_RestoreThread(thread);
    }
    if (status)
        raise_status(status);
    Py_XDECREF(name);
    return choice && !status;
}

int as_tensor(PyObject *value, void *tensor)
{
    if (!is_tensor(value))
        return refuse_type("the argument", "a tenon.Tensor", value);
    *(tn_tensor **)tensor = hold(value);
    return true;
}

int as_optional_tensor(PyObject *value, void *tensor)
{
    *(tn_tensor **)tensor = NULL;
    return value == Py_None || as_tensor(value, tensor);
}

bool read_tensors(PyObject *tuple, tensor_list *list)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0)
        return false;
    list->count = (int)count;
    list->items = count < INT_MAX ? PyMem_Calloc((size_t)count + 1, sizeof(tn_tensor *)) : NULL;
    if (!list->items)
        return PyErr_NoMemory() != NULL;
    for (int i = 0; i < list->count; i++)
        if (!as_tensor(PyTuple_GetItem(tuple, i), &list->items[i])) {
            PyMem_Free(list->items);
            return false;
        }
    return true;
}

tn_tensor *operand_from(PyObject *value, PyObject *like)
{
    if (is_tensor(value))
        return hold(value);
    if (PyFloat_Check(value))
        return tn_scalar(PyFloat_AsDouble(value));
    int64_t integer;
    if (PyLong_Check(value) && !PyBool_Check(value)) {
        int overflow;
        integer = PyLong_AsLongLongAndOverflow(value, &overflow);
        /* In a trace, a few integers would be taken for the tokens of sizes. */
        if (!overflow && (tn_extent_is_known(integer) || !tn_is_tracing()))
            return tn_scalar_int(integer);
    }
    if (is_extent(value))
        return read_integer(value, "a size", &integer) ? tn_extent_scalar(integer) : NULL;
    PyObject *made = call_hook("operand", "(OO)", value, like ? like : Py_None);
    tn_tensor *x = made && is_tensor(made) ? hold(made) : NULL;
    Py_XDECREF(made);
    return x;
}

PyObject *extent_object(tn_extent extent)
{
    return tn_extent_is_known(extent) || !tn_is_tracing()
               ? PyLong_FromLongLong(extent)
               : call_hook("Extent", "(L)", (long long)extent);
}

PyObject *shape_object(const tn_shape *shape)
{
    PyObject *tuple = PyTuple_New(shape->rank);
    for (int i = 0; tuple && i < shape->rank; i++) {
        PyObject *size = extent_object(shape->sizes[i]);
        if (!size || PyTuple_SetItem(tuple, i, size) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *text_object(const char *text)
{
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace")
                : Py_NewRef(Py_None);
}

PyObject *tensors_object(tn_tensor *const *tensors, int count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *tensor = wrap(tensors[i]);
        if (!tensor || PyTuple_SetItem(tuple, i, tensor) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

void append(PyObject **list, PyObject *item)
{
    if (*list && (!item || PyList_Append(*list, item) < 0))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

PyObject *printed(tn_status (*print)(FILE *stream, void *context), void *context)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return PyErr_NoMemory();
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = print(stream, context);
    PyEval_RestoreThread(thread);
    PyObject *result = fclose(stream) != 0 ? PyErr_NoMemory()
                       : status            ? raise_status(status)
                                           : text_object(text);
    free(text);
    return result;
}
