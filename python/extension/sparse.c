/* Making sparse tensors, and taking them apart. */
#include "extension.h"

static PyObject *sparse(PyObject *arguments)
{
    tn_tensor *coordinates, *values;
    tn_shape shape;
    if (!parse(arguments, "O&O&O&", as_tensor, &coordinates, as_tensor, &values, as_shape, &shape))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tn_tensor *x = tn_sparse(coordinates, values, shape);
    PyEval_RestoreThread(thread);
    return wrap(x);
}

static PyObject *sparse_with_values(PyObject *arguments)
{
    tn_tensor *x, *values;
    return parse(arguments, "O&O&", as_tensor, &x, as_tensor, &values)
               ? wrap(tn_sparse_with_values(x, values))
               : NULL;
}

static PyObject *apply(tn_tensor *(*call)(tn_tensor *x), PyObject *arguments)
{
    tn_tensor *x;
    if (!parse(arguments, "O&", as_tensor, &x))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    x = call(x);
    PyEval_RestoreThread(thread);
    return wrap(x);
}

#define DEFINE(name) \
    static PyObject *name(PyObject *arguments) \
    { \
        return apply(tn_##name, arguments); \
    }
DEFINE(to_sparse)
DEFINE(to_dense)
DEFINE(sparse_coordinates)
DEFINE(sparse_values)

const function sparse_functions[] = {{"sparse", sparse},
                                     {"sparse_with_values", sparse_with_values},
                                     {"to_sparse", to_sparse},
                                     {"to_dense", to_dense},
                                     {"sparse_coordinates", sparse_coordinates},
                                     {"sparse_values", sparse_values},
                                     {0}};
