/* What the extension's files share.
 *
 * Each entry from Python opens a scope, which holds every tensor that the call touches, arguments
 * included: another thread may give a Tensor a new handle meanwhile. A Tensor takes a reference of
 * its own. A function that returns NULL or false has set a Python exception. */
#ifndef TENON_PYTHON_EXTENSION_H
#define TENON_PYTHON_EXTENSION_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <tenon/graph.h>
#include <tenon/tenon.h>

/* ---- module.c ---- */

/* A function of tenon._core. It runs in a scope. A table of them ends with a NULL name. */
typedef struct function {
    const char *name;
    PyObject *(*run)(PyObject *arguments);
} function;

extern const function autograd_functions[], call_functions[], checker_functions[],
    device_functions[], dlpack_functions[], file_functions[], graph_functions[], index_functions[],
    memory_functions[], optimizer_functions[], sparse_functions[];

tn_scope *enter(void);

/* Closes the scope, and gives `result`. */
PyObject *leave(tn_scope *scope, PyObject *result);

/* Calls a function of tenon._hooks. `format` is Py_BuildValue's, for a tuple. */
PyObject *call_hook(const char *name, const char *format, ...);

/* ---- errors.c ---- */

/* Raises the class of that name in tenon._errors. `format` is PyUnicode_FromFormat's. */
PyObject *raise_as(const char *class_name, const char *format, ...);
PyObject *raise_status(tn_status status);

/* Raises an ArgumentTypeError: "`what` must be `expected`, not ...". */
bool refuse_type(const char *what, const char *expected, PyObject *value);

/* Makes a pending TypeError, ValueError or OverflowError a tenon.Error too. `context` may be NULL.
 */
void adopt_exception(const char *context);

/* None for TN_OK. */
PyObject *status_result(tn_status status);

/* PyArg_ParseTuple, whose failures are tenon.Errors. */
bool parse(PyObject *arguments, const char *format, ...);

/* ---- values.c. The functions named as_ are converters for "O&". ---- */

bool is_extent(PyObject *value);
bool read_integer(PyObject *value, const char *what, int64_t *integer);
bool read_list(PyObject *value, const char *what, tn_shape *list);

int as_shape(PyObject *value, void *shape);
int as_dtype(PyObject *value, void *dtype);   /* None is TN_DTYPE_DEFAULT */
int as_device(PyObject *value, void *device); /* None is NULL */
int as_tensor(PyObject *value, void *tensor);
int as_optional_tensor(PyObject *value, void *tensor);

typedef struct tensor_list {
    tn_tensor **items; /* to be given to PyMem_Free */
    int count;
} tensor_list;

/* Of a tuple of Tensors. */
bool read_tensors(PyObject *tuple, tensor_list *list);

/* An op's input, from a Tensor, a number or an array. `like`, a Tensor or NULL, gives the device.
 * It gives NULL with no exception if `value` is none of these. */
tn_tensor *operand_from(PyObject *value, PyObject *like);

PyObject *extent_object(tn_extent extent);
PyObject *shape_object(const tn_shape *shape);
PyObject *dtype_object(tn_dtype dtype);
PyObject *text_object(const char *text); /* None for NULL; bytes that are not UTF-8 are escaped */
PyObject *tensors_object(tn_tensor *const *tensors, int count);

/* Appends `item`, which may be NULL, and drops its reference. On failure *list is cleared. */
void append(PyObject **list, PyObject *item);

/* What `print` writes, which runs without the GIL. */
PyObject *printed(tn_status (*print)(FILE *stream, void *context), void *context);

/* ---- tensor.c ---- */

typedef struct tensor_object {
    PyObject base;
    tn_tensor *handle;
    PyObject *weak_references;
} tensor_object;

extern PyTypeObject *tensor_type;
bool make_tensor_type(void);

static inline bool is_tensor(PyObject *value)
{
    return Py_TYPE(value) == tensor_type;
}

/* The handle of a Tensor, with a reference in the current scope. */
static inline tn_tensor *hold(PyObject *tensor)
{
    return tn_scope_return(tn_scope_open(), ((tensor_object *)tensor)->handle);
}

/* A Tensor, or the exception for an error tensor. */
PyObject *wrap(tn_tensor *x);

/* ---- calls.c ---- */

/* tn_op_invoke or, with a `destination`, tn_op_invoke_into. A long call runs without the GIL. */
typedef struct op_call {
    const tn_op *op;
    tn_tensor *inputs[TN_MAX_INPUTS], *destination, *outputs[TN_MAX_OUTPUTS];
    int input_count, output_count;
    const tn_attribute *attributes;
    bool draws; /* random numbers */
} op_call;

tn_status run_op(op_call *call);

/* ---- operators.c, indexing.c and memory.c: slots of Tensor ---- */

extern const PyType_Slot operator_slots[];

PyObject *get_item(PyObject *self, PyObject *key);
int set_item(PyObject *self, PyObject *key, PyObject *value);

int get_buffer(PyObject *self, Py_buffer *view, int flags);
void release_buffer(PyObject *self, Py_buffer *view);

/* ---- loans.c ---- */

/* Memory that a tensor borrows from a Python object. */
typedef struct loan {
    struct loan *next;
    void (*give_back)(struct loan *loan); /* runs with the GIL, and frees the loan */
} loan;

/* For any thread, with or without the GIL. */
void end_loan(void *loan);

/* Gives back the loans that have ended. */
void settle_loans(void);

#endif
