/* Indexing by integers, slices, None and an ellipsis. tenon._indexing has the rest. */
#include "extension.h"

typedef struct basic_key {
    tn_cut cuts[TN_MAX_RANK];
    int cut_count;
    int new_axes[TN_MAX_RANK]; /* their places in the result, rising */
    int new_axis_count;
} basic_key;

static Py_ssize_t length_of(PyObject *key)
{
    return PyTuple_Check(key) ? PyTuple_Size(key) : 1;
}

static PyObject *part_of(PyObject *key, Py_ssize_t position)
{
    return PyTuple_Check(key) ? PyTuple_GetItem(key, position) : key;
}

static bool is_basic(PyObject *key)
{
    for (Py_ssize_t i = 0; i < length_of(key); i++) {
        PyObject *part = part_of(key, i);
        if (!PyLong_CheckExact(part) && !PySlice_Check(part) && part != Py_None &&
            part != Py_Ellipsis && !is_extent(part))
            return false;
    }
    return true;
}

/* A bound beyond any size is as good as one further out. */
static bool read_bound(PyObject *slice, const char *name, int64_t absent, int64_t *bound)
{
    const int64_t far = INT64_C(1) << 62;
    PyObject *value = PyObject_GetAttrString(slice, name);
    bool read = value != NULL;
    *bound = absent;
    if (read && PyLong_Check(value)) {
        int64_t clipped = PyNumber_AsSsize_t(value, NULL);
        *bound = clipped > far ? far : clipped < -far ? -far : clipped;
    } else if (read && value != Py_None) {
        read = read_integer(value, "a slice's bound", bound);
    }
    Py_XDECREF(value);
    return read;
}

static bool read_cut(PyObject *part, tn_cut *cut)
{
    *cut = (tn_cut){PySlice_Check(part) ? TN_CUT_RANGE : TN_CUT_AT, 0, 0, 0};
    if (cut->kind == TN_CUT_RANGE)
        return read_bound(part, "start", TN_END, &cut->start) &&
               read_bound(part, "stop", TN_END, &cut->stop) &&
               read_bound(part, "step", 1, &cut->step);
    if (read_integer(part, "an index", &cut->start))
        return true;
    PyErr_Clear();
    return raise_as("BoundsError", "an index does not fit in int64") != NULL;
}

/* How many axes an ellipsis would stand for; -1 on failure. */
static int count_unnamed(PyObject *key, int rank)
{
    Py_ssize_t named = 0, ellipses = 0, result_rank = rank;
    for (Py_ssize_t i = 0; i < length_of(key); i++) {
        PyObject *part = part_of(key, i);
        bool cuts = part != Py_None && part != Py_Ellipsis;
        named += cuts;
        ellipses += part == Py_Ellipsis;
        result_rank += (part == Py_None) - (cuts && !PySlice_Check(part));
    }
    if (named > rank)
        raise_as("BoundsError", "%zd indices are too many for %d axes", named, rank);
    else if (ellipses > 1)
        raise_as("BoundsError", "an index can have only one ellipsis");
    else if (result_rank > TN_MAX_RANK)
        raise_as("BoundsError", "the result would have %zd axes, and the limit is %d", result_rank,
                 TN_MAX_RANK);
    else
        return rank - (int)named;
    return -1;
}

static bool read_key(PyObject *key, int rank, basic_key *basic)
{
    int unnamed = count_unnamed(key, rank), result_axis = 0;
    basic->cut_count = basic->new_axis_count = 0;
    for (Py_ssize_t i = 0; unnamed >= 0 && i < length_of(key); i++) {
        PyObject *part = part_of(key, i);
        if (part == Py_None) {
            basic->new_axes[basic->new_axis_count++] = result_axis++;
        } else if (part == Py_Ellipsis) {
            for (int k = 0; k < unnamed; k++, result_axis++)
                basic->cuts[basic->cut_count++] = (tn_cut)TN_WHOLE;
        } else {
            if (!read_cut(part, &basic->cuts[basic->cut_count++]))
                return false;
            result_axis += PySlice_Check(part);
        }
    }
    return unnamed >= 0;
}

/* NULL, and not an error tensor, if the key cannot be read. */
static tn_tensor *view_at(tn_tensor *x, PyObject *key)
{
    basic_key basic;
    if (!read_key(key, tn_rank(x), &basic))
        return NULL;
    x = tn_slice(x, basic.cuts, basic.cut_count);
    for (int i = 0; i < basic.new_axis_count; i++)
        x = tn_expand_dims(x, basic.new_axes[i]);
    return x;
}

PyObject *get_item(PyObject *self, PyObject *key)
{
    if (!is_basic(key))
        return call_hook("get_item", "(OO)", self, key);
    tn_scope *scope = enter();
    tn_tensor *view = view_at(hold(self), key);
    return leave(scope, view ? wrap(view) : NULL);
}

/* Whether `assign` takes the value as it is. Python moves, trims or checks any other first. */
static bool is_ready(PyObject *value, const tn_tensor *view)
{
    if (is_tensor(value)) {
        const tn_tensor *source = ((tensor_object *)value)->handle;
        return tn_device_of(source) == tn_device_of(view) && tn_rank(source) <= tn_rank(view);
    }
    return tn_dtype_in(tn_dtype_of(view), TN_FLOATS)
               ? PyFloat_Check(value) || PyLong_Check(value)
               : tn_dtype_of(view) == TN_INT64 && PyLong_Check(value);
}

static PyObject *write_through(tn_tensor *view, PyObject *self, PyObject *key, PyObject *value)
{
    static const tn_op *assign;
    tn_status status = tn_status_of(view);
    if (!status && !assign)
        status = tn_op_find("assign", &assign);
    if (status)
        return raise_status(status);
    if (!is_ready(value, view))
        return call_hook("set_item", "(OOO)", self, key, value);
    op_call call = {.op = assign, .inputs = {view, operand_from(value, self)}, .input_count = 2};
    return call.inputs[1] ? status_result(run_op(&call)) : NULL;
}

int set_item(PyObject *self, PyObject *key, PyObject *value)
{
    PyObject *result;
    if (!value) {
        result = raise_as("ArgumentError", "a tensor's elements cannot be deleted");
    } else if (!is_basic(key)) {
        result = call_hook("set_item", "(OOO)", self, key, value);
    } else {
        tn_scope *scope = enter();
        tn_tensor *view = view_at(hold(self), key);
        result = leave(scope, view ? write_through(view, self, key, value) : NULL);
    }
    Py_XDECREF(result);
    return result ? 0 : -1;
}

/* (x, key, update), for a key of integers, slices and an ellipsis. */
static PyObject *slice_update(PyObject *arguments)
{
    tn_tensor *x, *update;
    PyObject *key;
    basic_key basic;
    if (!parse(arguments, "O&OO&", as_tensor, &x, &key, as_tensor, &update))
        return NULL;
    if (!read_key(key, tn_rank(x), &basic))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tn_tensor *result = tn_slice_update(x, update, basic.cuts, basic.cut_count);
    PyEval_RestoreThread(thread);
    return wrap(result);
}

const function index_functions[] = {{"slice_update", slice_update}, {0}};
