/* Grad mode, and backward passes. */
#include "extension.h"

static PyObject *set_grad_mode(PyObject *arguments)
{
    int enabled;
    return parse(arguments, "p", &enabled) ? PyBool_FromLong(tn_set_grad_mode(enabled)) : NULL;
}

static PyObject *grad_mode(PyObject *arguments)
{
    (void)arguments;
    bool enabled = tn_set_grad_mode(true);
    tn_set_grad_mode(enabled);
    return PyBool_FromLong(enabled);
}

static PyObject *backward(PyObject *arguments)
{
    tn_tensor *output, *cotangent;
    if (!parse(arguments, "O&O&", as_tensor, &output, as_optional_tensor, &cotangent))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = cotangent ? tn_backward_with(output, cotangent) : tn_backward(output);
    PyEval_RestoreThread(thread);
    return status_result(status);
}

static PyObject *release_saved(PyObject *arguments)
{
    tn_tensor *output;
    return parse(arguments, "O&", as_tensor, &output) ? status_result(tn_release_saved(output))
                                                      : NULL;
}

/* (output, inputs, cotangent, create_graph) */
static PyObject *grad(PyObject *arguments)
{
    tn_tensor *output;
    PyObject *tuple;
    int create_graph;
    tn_grad_options options = {0};
    tensor_list inputs;
    if (!parse(arguments, "O&OO&p", as_tensor, &output, &tuple, as_optional_tensor,
               &options.cotangent, &create_graph) ||
        !read_tensors(tuple, &inputs))
        return NULL;
    options.create_graph = create_graph;
    tn_tensor **gradients = PyMem_Calloc((size_t)inputs.count + 1, sizeof(tn_tensor *));
    PyObject *result = gradients ? NULL : PyErr_NoMemory();
    if (gradients) {
        PyThreadState *thread = PyEval_SaveThread();
        tn_status status = tn_grad(output, inputs.items, inputs.count, &options, gradients);
        PyEval_RestoreThread(thread);
        result = status ? raise_status(status) : tensors_object(gradients, inputs.count);
    }
    PyMem_Free(gradients);
    PyMem_Free(inputs.items);
    return result;
}

const function autograd_functions[] = {
    {"set_grad_mode", set_grad_mode}, {"grad_mode", grad_mode}, {"backward", backward},
    {"release_saved", release_saved}, {"grad", grad},           {0}};
