/* Tracing, and graphs as capsules. */
#include "extension.h"

#include <string.h>

static const char GRAPH[] = "tenon.graph";

static void free_graph(PyObject *capsule)
{
    tn_graph_free(PyCapsule_GetPointer(capsule, GRAPH));
    settle_loans();
}

static PyObject *graph_result(tn_status status, tn_graph *graph)
{
    PyObject *capsule = status ? raise_status(status) : PyCapsule_New(graph, GRAPH, free_graph);
    if (!status && !capsule)
        tn_graph_free(graph);
    return capsule;
}

static int as_graph(PyObject *capsule, void *graph)
{
    return (*(tn_graph **)graph = PyCapsule_GetPointer(capsule, GRAPH)) != NULL;
}

/* ---- Tracing ---- */

static PyObject *is_tracing(PyObject *arguments)
{
    (void)arguments;
    return PyBool_FromLong(tn_is_tracing());
}

static PyObject *begin_trace(PyObject *arguments)
{
    (void)arguments;
    return status_result(tn_trace_begin());
}

static PyObject *end_trace(PyObject *arguments)
{
    (void)arguments;
    tn_graph *graph = NULL;
    tn_status status = tn_trace_end(&graph);
    return graph_result(status, graph);
}

static PyObject *drop_trace(PyObject *arguments)
{
    (void)arguments;
    tn_trace_end(NULL);
    Py_RETURN_NONE;
}

static PyObject *dimension(PyObject *arguments)
{
    const char *name;
    long long example;
    return parse(arguments, "sL", &name, &example) ? extent_object(tn_dimension(name, example))
                                                   : NULL;
}

/* (name, shape, a tensor that has the rest) */
static PyObject *placeholder(PyObject *arguments)
{
    const char *name;
    tn_shape shape;
    tn_tensor *like;
    if (!parse(arguments, "sO&O&", &name, as_shape, &shape, as_tensor, &like))
        return NULL;
    tn_placeholder_options options = {.device = tn_device_of(like),
                                      .requires_grad = tn_requires_grad(like)};
    return wrap(tn_placeholder(name, shape, tn_dtype_of(like), &options));
}

static PyObject *trace_output(PyObject *arguments)
{
    const char *name;
    tn_tensor *x;
    return parse(arguments, "sO&", &name, as_tensor, &x) ? status_result(tn_trace_output(name, x))
                                                         : NULL;
}

/* (a position in the table below, two extents) */
static PyObject *combine_extents(PyObject *arguments)
{
    static tn_extent (*const calls[])(tn_extent, tn_extent) = {
        tn_extent_add, tn_extent_subtract, tn_extent_multiply, tn_extent_divide};
    unsigned char position;
    PyObject *left, *right;
    tn_extent a, b;
    if (!parse(arguments, "bOO", &position, &left, &right) || !read_integer(left, "a size", &a) ||
        !read_integer(right, "a size", &b))
        return NULL;
    return extent_object(calls[position % 4](a, b));
}

/* ---- Graphs. Threads take turns in one, so every call may wait. ---- */

/* (tensors): all that a trace assumes of them, as bytes. */
static PyObject *kinds_of(PyObject *arguments)
{
    tensor_list list;
    if (!read_tensors(arguments, &list))
        return NULL;
    enum { FIELDS = 3 };
    Py_ssize_t size = list.count * (Py_ssize_t)sizeof(uintptr_t[FIELDS]);
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, size);
    for (int i = 0; bytes && i < list.count; i++) {
        tn_tensor *x = list.items[i];
        uintptr_t kind[FIELDS] = {(uintptr_t)tn_device_of(x), tn_dtype_of(x), tn_requires_grad(x)};
        memcpy(PyBytes_AsString(bytes) + i * sizeof kind, kind, sizeof kind);
    }
    PyMem_Free(list.items);
    return bytes;
}

static PyObject *run_graph(PyObject *arguments)
{
    tn_graph *graph;
    PyObject *tuple;
    tensor_list inputs;
    if (!parse(arguments, "O&O", as_graph, &graph, &tuple) || !read_tensors(tuple, &inputs))
        return NULL;
    int count = tn_graph_port_count(graph, TN_PORT_OUTPUT);
    tn_tensor **outputs = PyMem_Calloc((size_t)count + 1, sizeof(tn_tensor *));
    PyObject *result = outputs ? NULL : PyErr_NoMemory();
    if (outputs) {
        PyThreadState *thread = PyEval_SaveThread();
        tn_status status = tn_graph_run(graph, inputs.items, inputs.count, outputs, count);
        PyEval_RestoreThread(thread);
        result = status ? raise_status(status) : tensors_object(outputs, count);
    }
    PyMem_Free(outputs);
    PyMem_Free(inputs.items);
    return result;
}

typedef struct listing {
    tn_graph *graph;
    tn_graph_print_options options;
} listing;

static tn_status print_graph(FILE *stream, void *context)
{
    listing *own = context;
    return tn_graph_print(stream, own->graph, &own->options);
}

/* (graph, stage, dot) */
static PyObject *list_graph(PyObject *arguments)
{
    listing own = {0};
    int stage, dot;
    if (!parse(arguments, "O&ip", as_graph, &own.graph, &stage, &dot))
        return NULL;
    own.options = (tn_graph_print_options){.stage = stage, .dot = dot};
    return printed(print_graph, &own);
}

static PyObject *graph_stats(PyObject *arguments)
{
    tn_graph *graph;
    tn_graph_stats stats;
    if (!parse(arguments, "O&", as_graph, &graph))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = tn_graph_get_stats(graph, &stats);
    PyEval_RestoreThread(thread);
    return status ? raise_status(status)
                  : Py_BuildValue("{slslslsl}", "nodes", stats.nodes, "compilations",
                                  stats.compilations, "steps", stats.steps, "scratch_bytes",
                                  stats.scratch_bytes);
}

static PyObject *save_graph(PyObject *arguments)
{
    tn_graph *graph;
    const char *path;
    if (!parse(arguments, "O&y", as_graph, &graph, &path))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = tn_graph_save(path, graph);
    PyEval_RestoreThread(thread);
    return status_result(status);
}

static PyObject *load_graph(PyObject *arguments)
{
    tn_graph *graph = NULL;
    const char *path;
    if (!parse(arguments, "y", &path))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tn_status status = tn_graph_load(path, &graph);
    PyEval_RestoreThread(thread);
    return graph_result(status, graph);
}

const function graph_functions[] = {{"is_tracing", is_tracing},
                                    {"begin_trace", begin_trace},
                                    {"end_trace", end_trace},
                                    {"drop_trace", drop_trace},
                                    {"dimension", dimension},
                                    {"placeholder", placeholder},
                                    {"trace_output", trace_output},
                                    {"combine_extents", combine_extents},
                                    {"kinds_of", kinds_of},
                                    {"run_graph", run_graph},
                                    {"list_graph", list_graph},
                                    {"graph_stats", graph_stats},
                                    {"save_graph", save_graph},
                                    {"load_graph", load_graph},
                                    {0}};
