/* A tensor's memory: the buffer protocol both ways, and copies as bytes. */
#include "extension.h"

#include <tenon/plugin.h>

#include <stdlib.h>

/* ---- Out ---- */

/* In the notation of Python's struct, which has no bfloat16. */
static const char *const formats[TN_DTYPE_END] = {
    [TN_BOOL] = "?",   [TN_INT8] = "b",    [TN_INT16] = "h",   [TN_INT32] = "i",
    [TN_INT64] = "l",  [TN_UINT8] = "B",   [TN_UINT16] = "H",  [TN_UINT32] = "I",
    [TN_UINT64] = "L", [TN_FLOAT16] = "e", [TN_FLOAT32] = "f", [TN_FLOAT64] = "d"};
_Static_assert(sizeof(long) == 8, "the format of int64 is that of long");

typedef struct exported {
    tn_dlpack *shared;
    Py_ssize_t shape[TN_MAX_RANK], strides[TN_MAX_RANK];
} exported;

static void describe_export(exported *made, tn_dtype dtype, Py_buffer *view)
{
    const tn_dlpack *shared = made->shared;
    Py_ssize_t size = (Py_ssize_t)tn_dtype_size(dtype);
    *view = (Py_buffer){.buf = shared->data ? shared->data : made, /* an empty one has no address */
                        .len = size,
                        .itemsize = size,
                        .readonly = (shared->flags & TN_DLPACK_READ_ONLY) != 0,
                        .ndim = shared->rank,
                        .format = (char *)formats[dtype],
                        .shape = made->shape,
                        .strides = made->strides,
                        .internal = made};
    for (int axis = 0; axis < shared->rank; axis++) {
        made->shape[axis] = shared->shape[axis];
        made->strides[axis] = shared->strides[axis] * size;
        view->len *= shared->shape[axis];
    }
}

static bool asks(int flags, int request)
{
    return (flags & request) == request;
}

/* Why the consumer cannot have the buffer; NULL if it can. */
static const char *objection(const Py_buffer *view, int flags)
{
    int32_t place = ((const exported *)view->internal)->shared->device_type;
    if (place != TN_DLPACK_CPU && place != TN_DLPACK_CUDA_HOST)
        return "the tensor is not in the host's memory; move it with x.to('cpu')";
    if (!view->format)
        return "a buffer cannot hold bfloat16; cast it with x.astype(tenon.float32)";
    if (asks(flags, PyBUF_WRITABLE) && view->readonly)
        return "the tensor is read-only, or needs a gradient";
    bool rows = !asks(flags, PyBUF_STRIDES) || asks(flags, PyBUF_C_CONTIGUOUS);
    if ((rows && !PyBuffer_IsContiguous(view, 'C')) ||
        (asks(flags, PyBUF_F_CONTIGUOUS) && !PyBuffer_IsContiguous(view, 'F')) ||
        (asks(flags, PyBUF_ANY_CONTIGUOUS) && !PyBuffer_IsContiguous(view, 'A')))
        return "the tensor is not contiguous in the order that is asked for";
    return NULL;
}

void release_buffer(PyObject *self, Py_buffer *view)
{
    (void)self;
    exported *made = view->internal;
    if (made->shared)
        made->shared->deleter(made->shared);
    free(made);
}

int get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    exported *made = malloc(sizeof *made);
    *view = (Py_buffer){.internal = made};
    if (!made) {
        PyErr_NoMemory();
        return -1;
    }
    tn_scope *scope = enter();
    tn_tensor *x = hold(self);
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = tn_to_dlpack(x, NULL, &made->shared);
    PyEval_RestoreThread(thread);
    if (!status)
        describe_export(made, tn_dtype_of(x), view);
    const char *reason = status ? NULL : objection(view, flags);
    if (status || reason) {
        status ? raise_status(status) : raise_as("SharingError", "%s", reason);
        release_buffer(self, view);
    } else {
        view->obj = Py_NewRef(self);
        view->format = asks(flags, PyBUF_FORMAT) ? view->format : NULL;
        view->strides = asks(flags, PyBUF_STRIDES) && view->ndim ? view->strides : NULL;
        view->shape = asks(flags, PyBUF_ND) && view->ndim ? view->shape : NULL;
        view->ndim = asks(flags, PyBUF_ND) ? view->ndim : 1;
    }
    leave(scope, NULL);
    return view->obj ? 0 : -1;
}

/* (x, dtype): the elements in row-major order. */
static PyObject *to_bytes(PyObject *arguments)
{
    tn_tensor *x;
    tn_dtype dtype;
    if (!parse(arguments, "O&O&", as_tensor, &x, as_dtype, &dtype))
        return NULL;
    dtype = dtype ? dtype : tn_dtype_of(x);
    int64_t count = tn_element_count(x), size;
    bool overflows = __builtin_mul_overflow(count, tn_dtype_size(dtype), &size);
    PyObject *bytes = overflows ? NULL : PyBytes_FromStringAndSize(NULL, size);
    if (!bytes) {
        PyErr_Clear();
        return raise_as("OutOfMemoryError", "the host has no room for %lld elements",
                        (long long)count);
    }
    char *data = PyBytes_AsString(bytes);
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = tn_read(x, data, count, dtype);
    PyEval_RestoreThread(thread);
    if (status)
        Py_DECREF(bytes);
    return status ? raise_status(status) : bytes;
}

/* ---- In ---- */

typedef struct buffer_loan {
    loan base;
    Py_buffer view;
} buffer_loan;

static void give_buffer_back(loan *base)
{
    PyBuffer_Release(&((buffer_loan *)base)->view);
    free(base);
}

/* False unless the library can address the buffer as it is. */
static bool read_layout(const Py_buffer *view, tn_dtype dtype, tn_shape *shape, int64_t *strides)
{
    shape->rank = view->ndim;
    if (view->ndim > TN_MAX_RANK || view->itemsize != (Py_ssize_t)tn_dtype_size(dtype))
        return false;
    for (int axis = 0; axis < view->ndim; axis++) {
        shape->sizes[axis] = view->shape[axis];
        strides[axis] = view->strides[axis] / view->itemsize;
        if (view->strides[axis] % view->itemsize && view->shape[axis] > 1)
            return false;
    }
    return true;
}

/* (a memoryview, its dtype, may_copy). Gives None if its strides are no whole elements. */
static PyObject *borrow(PyObject *arguments)
{
    PyObject *source;
    tn_dtype dtype;
    int may_copy;
    if (!parse(arguments, "O!O&p", &PyMemoryView_Type, &source, as_dtype, &dtype, &may_copy))
        return NULL;
    buffer_loan *own = malloc(sizeof *own);
    if (!own || PyObject_GetBuffer(source, &own->view, PyBUF_RECORDS_RO) < 0) {
        free(own);
        return PyErr_Occurred() ? NULL : PyErr_NoMemory();
    }
    own->base.give_back = give_buffer_back;
    tn_shape shape;
    int64_t strides[TN_MAX_RANK];
    if (!read_layout(&own->view, dtype, &shape, strides)) {
        give_buffer_back(&own->base);
        Py_RETURN_NONE;
    }
    tn_borrow_options options = {.strides = strides,
                                 .read_only = own->view.readonly,
                                 .may_copy = may_copy,
                                 .release = end_loan,
                                 .context = own};
    PyThreadState *thread = PyEval_SaveThread();
    tn_tensor *x = tn_borrow(own->view.buf, shape, dtype, &options);
    PyEval_RestoreThread(thread);
    return wrap(x);
}

/* (bytes, shape, dtype): a copy on the selected device. */
static PyObject *from_bytes(PyObject *arguments)
{
    const char *data;
    Py_ssize_t length;
    tn_shape shape;
    tn_dtype dtype;
    if (!parse(arguments, "y#O&O&", &data, &length, as_shape, &shape, as_dtype, &dtype))
        return NULL;
    double needed = (double)tn_dtype_size(dtype);
    for (int axis = 0; axis < shape.rank; axis++)
        needed *= (double)shape.sizes[axis];
    if (!dtype || needed != (double)length)
        return raise_as("ShapeError", "%zd bytes do not fill shape %s of %s", length,
                        tn_shape_text(shape).text, tn_dtype_name(dtype));
    PyThreadState *thread = PyEval_SaveThread();
    tn_tensor *x = tn_from_data(data, shape, dtype);
    PyEval_RestoreThread(thread);
    return wrap(x);
}

/* ---- Inspection ---- */

/* (x): its buffer as a number, which views share; 0 if it has none. */
static PyObject *buffer_of(PyObject *arguments)
{
    tn_tensor *x;
    return parse(arguments, "O&", as_tensor, &x) ? PyLong_FromVoidPtr(tn_operand_of(x).buffer)
                                                 : NULL;
}

static tn_status print_tensor(FILE *stream, void *x)
{
    return tn_print(stream, x, &(tn_print_options){.values_only = true});
}

static PyObject *text_of(PyObject *arguments)
{
    tn_tensor *x;
    return parse(arguments, "O&", as_tensor, &x) ? printed(print_tensor, x) : NULL;
}

const function memory_functions[] = {{"to_bytes", to_bytes},     {"borrow", borrow},
                                     {"from_bytes", from_bytes}, {"buffer_of", buffer_of},
                                     {"text_of", text_of},       {0}};
