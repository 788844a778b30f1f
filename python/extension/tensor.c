/* The type tenon.Tensor. tenon._methods adds the methods that are written in Python. */
#include "extension.h"

#include <structmember.h>

PyTypeObject *tensor_type;

PyObject *wrap(tn_tensor *x)
{
    tn_status status = tn_status_of(x);
    if (status)
        return raise_status(status);
    tensor_object *self = PyObject_New(tensor_object, tensor_type);
    if (self) {
        self->handle = tn_retain(x);
        self->weak_references = NULL;
    }
    return (PyObject *)self;
}

static void destroy(PyObject *self)
{
    tensor_object *own = (tensor_object *)self;
    PyTypeObject *type = Py_TYPE(self);
    if (own->weak_references)
        PyObject_ClearWeakRefs(self);
    tn_release(own->handle);
    PyObject_Free(self);
    Py_DECREF(type);
    settle_loans();
}

/* Good until Python code runs, or the GIL is released. */
static tn_tensor *handle_of(PyObject *self)
{
    return ((tensor_object *)self)->handle;
}

/* ---- Properties ---- */

static PyObject *get_shape(PyObject *self, void *unused)
{
    (void)unused;
    tn_shape shape = tn_extents_of(handle_of(self));
    return shape_object(&shape);
}

static PyObject *get_ndim(PyObject *self, void *unused)
{
    (void)unused;
    return PyLong_FromLong(tn_rank(handle_of(self)));
}

static PyObject *get_dtype(PyObject *self, void *unused)
{
    (void)unused;
    return dtype_object(tn_dtype_of(handle_of(self)));
}

static PyObject *get_device(PyObject *self, void *unused)
{
    (void)unused;
    static const tn_device *latest;
    static PyObject *object; /* that of `latest` */
    tn_device *device = tn_device_of(handle_of(self));
    if (device && device == latest)
        return Py_NewRef(object);
    PyObject *found = call_hook("device_named", "(s)", tn_device_name(device));
    if (found) {
        latest = device;
        Py_XDECREF(object);
        object = Py_NewRef(found);
    }
    return found;
}

static PyObject *get_is_sparse(PyObject *self, void *unused)
{
    (void)unused;
    return PyBool_FromLong(tn_is_sparse(handle_of(self)));
}

static PyObject *get_requires_grad(PyObject *self, void *unused)
{
    (void)unused;
    return PyBool_FromLong(tn_requires_grad(handle_of(self)));
}

static int status_of_setter(PyObject *result)
{
    Py_XDECREF(result);
    return result ? 0 : -1;
}

static int set_requires_grad(PyObject *self, PyObject *value, void *unused)
{
    (void)unused;
    int wanted = value ? PyObject_IsTrue(value) : 0;
    if (wanted < 0 || wanted == tn_requires_grad(handle_of(self)))
        return wanted < 0 ? -1 : 0;
    tn_scope *scope = enter();
    tn_tensor *x = (wanted ? tn_parameter : tn_detach)(hold(self));
    tn_status status = tn_status_of(x);
    if (!status) {
        tn_release(handle_of(self));
        ((tensor_object *)self)->handle = tn_retain(x);
    }
    return status_of_setter(leave(scope, status_result(status)));
}

static PyObject *get_grad(PyObject *self, void *unused)
{
    (void)unused;
    tn_scope *scope = enter();
    tn_tensor *x = hold(self);
    return leave(scope, tn_has_grad(x) ? wrap(tn_grad_of(x)) : Py_NewRef(Py_None));
}

static int set_grad(PyObject *self, PyObject *value, void *unused)
{
    (void)unused;
    tn_scope *scope = enter();
    tn_tensor *x = hold(self), *gradient = NULL;
    PyObject *result = NULL;
    if (!value || as_optional_tensor(value, &gradient))
        result = status_result(gradient              ? tn_set_grad(x, gradient)
                               : tn_requires_grad(x) ? tn_zero_grad(x)
                                                     : TN_OK);
    return status_of_setter(leave(scope, result));
}

static PyGetSetDef properties[] = {
    {"shape", get_shape, NULL, "The size of each axis.", NULL},
    {"ndim", get_ndim, NULL, "The number of axes.", NULL},
    {"dtype", get_dtype, NULL, "The type of the elements.", NULL},
    {"device", get_device, NULL, "Where the elements are.", NULL},
    {"is_sparse", get_is_sparse, NULL, "Whether only some entries are stored.", NULL},
    {"requires_grad", get_requires_grad, set_requires_grad,
     "Whether it is a parameter, or was computed from one in grad mode.", NULL},
    {"grad", get_grad, set_grad, "The gradient that a parameter has collected, or None.", NULL},
    {0}};

/* ---- Single values ---- */

static PyObject *number_in(tn_tensor *x)
{
    if (tn_element_count(x) != 1) {
        tn_fail(TN_ERROR_SHAPE, "a tensor of shape %s is not one number; reduce it first",
                tn_shape_text(tn_shape_of(x)).text);
        return raise_status(TN_ERROR_SHAPE);
    }
    tn_dtype own = tn_dtype_of(x);
    tn_dtype dtype = tn_dtype_in(own, TN_FLOATS) ? TN_FLOAT64 : own == TN_UINT64 ? own : TN_INT64;
    union {
        double number;
        int64_t integer;
        uint64_t natural;
    } value;
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = tn_read(x, &value, 1, dtype);
    PyEval_RestoreThread(thread);
    if (status)
        return raise_status(status);
    return own == TN_BOOL       ? PyBool_FromLong(value.integer != 0)
           : dtype == TN_INT64  ? PyLong_FromLongLong(value.integer)
           : dtype == TN_UINT64 ? PyLong_FromUnsignedLongLong(value.natural)
                                : PyFloat_FromDouble(value.number);
}

static PyObject *item(PyObject *self, PyObject *unused)
{
    (void)unused;
    tn_scope *scope = enter();
    return leave(scope, number_in(hold(self)));
}

static PyObject *item_as(PyObject *self, PyObject *(*convert)(PyObject *number))
{
    PyObject *number = item(self, NULL);
    PyObject *converted = number ? convert(number) : NULL;
    if (number && !converted)
        adopt_exception(NULL);
    Py_XDECREF(number);
    return converted;
}

static PyObject *to_float(PyObject *self)
{
    return item_as(self, PyNumber_Float);
}

static PyObject *to_int(PyObject *self)
{
    return item_as(self, PyNumber_Long);
}

static PyObject *to_index(PyObject *self)
{
    if (tn_rank(handle_of(self)) || !tn_dtype_in(tn_dtype_of(handle_of(self)), TN_INTEGERS))
        return raise_as("DTypeError", "only an integer tensor of rank 0 can stand for an integer");
    return item(self, NULL);
}

static int to_bool(PyObject *self)
{
    PyObject *number = item(self, NULL);
    int truth = number ? PyObject_IsTrue(number) : -1;
    Py_XDECREF(number);
    return truth;
}

/* Programs call it just in case, so with nothing to do it costs nothing. */
static PyObject *contiguous(PyObject *self, PyObject *unused)
{
    (void)unused;
    if (tn_is_contiguous(handle_of(self)) && !tn_is_tracing())
        return Py_NewRef(self);
    tn_scope *scope = enter();
    tn_tensor *x = hold(self);
    PyThreadState *thread = PyEval_SaveThread();
    x = tn_contiguous(x);
    PyEval_RestoreThread(thread);
    return leave(scope, wrap(x));
}

/* By identity, so that a parameter can be a key, although == compares elements. */
static Py_hash_t hash(PyObject *self)
{
    return (Py_hash_t)((uintptr_t)self >> 4);
}

/* ---- The type ---- */

static PyMethodDef methods[] = {
    {"item", item, METH_NOARGS, "item($self)\n--\n\nThe one element, as a Python number."},
    {"contiguous", contiguous, METH_NOARGS,
     "contiguous($self)\n--\n\nThis tensor if it is contiguous, else a copy."},
    {0}};

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(tensor_object, weak_references), READONLY, NULL},
    {0}};

static const PyType_Slot own_slots[] = {
    {Py_tp_doc, "An array on a device, which may have a gradient. tenon.asarray makes one."},
    {Py_tp_dealloc, destroy},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {Py_tp_members, members},
    {Py_tp_hash, hash},
    {Py_nb_float, to_float},
    {Py_nb_int, to_int},
    {Py_nb_index, to_index},
    {Py_nb_bool, to_bool},
    {Py_mp_subscript, get_item},
    {Py_mp_ass_subscript, set_item},
    {Py_bf_getbuffer, get_buffer},
    {Py_bf_releasebuffer, release_buffer},
    {0}};

bool make_tensor_type(void)
{
    PyType_Slot slots[64] = {{0}}, *next = slots;
    for (const PyType_Slot *slot = own_slots; slot->slot; slot++)
        *next++ = *slot;
    for (const PyType_Slot *slot = operator_slots; slot->slot; slot++)
        *next++ = *slot;
    PyType_Spec spec = {"tenon.Tensor", sizeof(tensor_object), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    if (!tensor_type)
        tensor_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return tensor_type != NULL;
}
