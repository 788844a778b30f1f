/* Declaring a traced graph's dimensions, inputs and outputs, by hand or for a function. */
#include "graph/tracing.h"

#include "dispatch/node.h"

#include <tenon/autograd.h>

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static tn_status check_name(const char *name)
{
    if (!tn_this_trace)
        return tn_fail(TN_ERROR_ARGUMENT, "this thread is not tracing; call tn_trace_begin");
    if (!name || !*name || strlen(name) >= TN_NAME_BYTES)
        return tn_fail(TN_ERROR_ARGUMENT, "a name has 1 to %d bytes", TN_NAME_BYTES - 1);
    for (const char *c = name; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            return tn_fail(TN_ERROR_ARGUMENT, "a name has no control characters");
    return TN_OK;
}

/* ---- Dimensions ---- */

static tn_status declare_dimension(const char *name, int64_t example, int *value)
{
    tn_graph *graph = tn_this_trace->graph;
    int position = 0;
    while (position < graph->dimension_count && strcmp(graph->dimensions[position].name, name) != 0)
        position++;
    if (position < graph->dimension_count) {
        *value = graph->dimensions[position].value;
        int64_t earlier = graph->values[*value].shape.sizes[0];
        return !example || example == earlier
                   ? TN_OK
                   : tn_fail(TN_ERROR_SHAPE, "\"%s\" is given two sizes, %" PRId64 " and %" PRId64,
                             name, earlier, example);
    }
    if (position == TN_MAX_DIMENSIONS)
        return tn_fail(TN_ERROR_UNSUPPORTED, "a graph names at most %d", TN_MAX_DIMENSIONS);
    if (example < 0 || example > TN_MAX_ELEMENTS)
        return tn_fail(TN_ERROR_SHAPE, "%" PRId64 " is no size for \"%s\"", example, name);
    tn_vertex vertex = {TN_VERTEX_DIMENSION, .value_count = 1, .number = position};
    if (tn_add_vertex(&vertex, value))
        return TN_ERROR_MEMORY;
    tn_named_dimension *dimension = &graph->dimensions[graph->dimension_count++];
    *dimension = (tn_named_dimension){.value = *value, .size = -1};
    stpcpy(dimension->name, name);

    /* Two dimensions with one example must part, and a size of 1 would broadcast. */
    int64_t size = example ? example : 4 + position, less = size - 1 - position;
    tn_shape trials[TN_TRIALS] = {TN_SHAPE(size), TN_SHAPE(size * (2 + position)),
                                  TN_SHAPE(less > 1 ? less : size + 2 + position)};
    tn_describe_value(*value, TN_INT64, NULL, trials, true);
    return TN_OK;
}

tn_extent tn_dimension(const char *name, int64_t example)
{
    int value = 0;
    tn_status status = check_name(name);
    if (status || (status = declare_dimension(name, example, &value))) {
        tn_fail_trace(tn_fail_in(status, "dimension"));
        return -1;
    }
    return tn_token_for(value);
}

/* ---- Ports ---- */

/* It is counted once its value is set. */
static tn_status start_port(tn_port_kind kind, const char *name, tn_port **port)
{
    tn_status status = check_name(name);
    if (status)
        return status;
    tn_graph *graph = tn_this_trace->graph;
    tn_ports *ports = &graph->ports[kind];
    if (graph->ports[TN_PORT_INPUT].count + tn_result_count(graph) == TN_MAX_GRAPH_PORTS)
        return tn_fail(TN_ERROR_UNSUPPORTED,
                       "a graph has at most %d inputs, outputs and kept nodes", TN_MAX_GRAPH_PORTS);
    if (tn_find_port(graph, name, NULL))
        return tn_fail(TN_ERROR_ARGUMENT, "the name \"%s\" is taken", name);
    if (TN_RESERVE(ports->at, ports->capacity, ports->count + 1))
        return TN_ERROR_MEMORY;
    *port = &ports->at[ports->count];
    stpcpy((*port)->name, name);
    return TN_OK;
}

static tn_status shape_in_trials(const tn_shape *shape, tn_shape *trials, bool *varies)
{
    const tn_tracing *trace = tn_this_trace;
    tn_status status = tn_check_rank(shape->rank);
    for (int t = 0; t < TN_TRIALS; t++)
        trials[t] = *shape;
    for (int axis = 0; !status && axis < shape->rank; axis++) {
        int value;
        if ((status = tn_token_value(shape->sizes[axis], &value)) || value == TN_NO_VALUE)
            continue;
        if (trace->graph->vertices[trace->graph->values[value].vertex].kind != TN_VERTEX_DIMENSION)
            return tn_fail(TN_ERROR_SHAPE, "size %d is neither a number nor a dimension", axis);
        for (int t = 0; t < TN_TRIALS; t++)
            trials[t].sizes[axis] = trace->values[value].trials[t].sizes[0];
        *varies = true;
    }
    if (status || (status = tn_check_shape(&trials[0])))
        return status;
    for (int t = 1; t < TN_TRIALS; t++)
        if (tn_check_shape(&trials[t]))
            trials[t].rank = TN_TRIAL_FAILED;
    return TN_OK;
}

static tn_status declare_input(const char *name, const tn_shape *shape, tn_dtype dtype,
                               const tn_placeholder_options *options, int *value)
{
    tn_port *port = NULL;
    tn_device *device = options->device;
    tn_shape trials[TN_TRIALS];
    bool varies = false;
    tn_status status = TN_CHECK_RESERVED(tn_placeholder_options, options);
    if (!status)
        status = start_port(TN_PORT_INPUT, name, &port);
    if (status)
        return status;
    tn_graph *graph = tn_this_trace->graph;
    tn_vertex vertex = {TN_VERTEX_INPUT, .value_count = 1,
                        .number = graph->ports[TN_PORT_INPUT].count};
    if (options->requires_grad && !tn_is_float(dtype))
        status =
            tn_fail(TN_ERROR_DTYPE, "only floats have gradients, not %s", tn_dtype_name(dtype));
    if (status || (status = tn_check_dtype(dtype)) || (status = tn_device_resolve(&device)) ||
        (status = shape_in_trials(shape, trials, &varies)) ||
        (status = tn_add_vertex(&vertex, value)))
        return tn_fail(status, "\"%s\": %s", name, tn_last_error());
    tn_describe_value(*value, dtype, device, trials, varies);
    for (int axis = 0, extent; axis < shape->rank; axis++)
        if (!tn_token_value(shape->sizes[axis], &extent) && extent != TN_NO_VALUE)
            graph->values[*value].axes[axis] = graph->values[extent].axes[0];
    graph->values[*value].needs_grad = options->requires_grad;
    port->value = *value;
    graph->ports[TN_PORT_INPUT].count++;
    return TN_OK;
}

tn_tensor *tn_placeholder(const char *name, tn_shape shape, tn_dtype dtype,
                          const tn_placeholder_options *options)
{
    int value = 0;
    tn_status status = declare_input(name, &shape, dtype ? dtype : TN_FLOAT32,
                                     options ? options : &(tn_placeholder_options){0}, &value);
    if (status)
        return tn_error(tn_fail_trace(tn_fail_in(status, "placeholder")));
    tn_scope *scope = tn_scope_open();
    tn_tensor *x = tn_adopt(tn_new_symbol(value));
    return tn_scope_return(scope, x->history ? tn_new_leaf(x) : x);
}

static tn_status declare_result(tn_port_kind kind, const char *name, tn_tensor *x)
{
    tn_port *port = NULL;
    tn_status status = start_port(kind, name, &port);
    if (status)
        return status;
    tn_graph *graph = tn_this_trace->graph;
    if ((status = tn_status_of(x)) || (status = tn_tensor_value_of(x, x->dtype, &port->value)))
        return tn_fail(status, "\"%s\": %s", name, tn_last_error());
    graph->values[port->value].last_use = INT_MAX;
    graph->ports[kind].count++;
    return TN_OK;
}

tn_status tn_trace_output(const char *name, tn_tensor *x)
{
    tn_status status = declare_result(TN_PORT_OUTPUT, name, x);
    return status ? tn_fail_trace(tn_fail_in(status, "output")) : TN_OK;
}

tn_tensor *tn_trace_keep(const char *name, tn_tensor *x)
{
    /* So that one function serves eager and traced callers. */
    tn_status status = tn_this_trace ? declare_result(TN_PORT_KEPT, name, x) : tn_status_of(x);
    return status ? tn_error(tn_fail_trace(tn_fail_in(status, "keep"))) : tn_adopt(tn_retain(x));
}

/* ---- A function ---- */

static tn_status name_axes(const char *names, tn_shape *shape)
{
    static const char *const separators = ", \t()";
    for (int axis = 0; *(names += strspn(names, separators)); axis++) {
        char name[TN_NAME_BYTES + 1];
        int length = (int)strcspn(names, separators), value = 0;
        snprintf(name, sizeof name, "%.*s", length, names);
        names += length;
        if (axis == shape->rank)
            return tn_fail(TN_ERROR_SHAPE, "it has only %d axes to name", shape->rank);
        if (strcmp(name, "_") == 0)
            continue;
        tn_status status = check_name(name);
        if (status || (status = declare_dimension(name, shape->sizes[axis], &value)))
            return status;
        shape->sizes[axis] = tn_token_for(value);
    }
    return TN_OK;
}

static const char *port_name(const char *const *names, const char *stem, int position,
                             tn_phrase *room)
{
    snprintf(room->text, sizeof room->text, "%s%d", stem, position);
    return names && names[position] ? names[position] : room->text;
}

static tn_tensor *placeholder_like(const tn_tensor *x, const tn_trace_options *options,
                                   int position)
{
    tn_phrase room;
    const char *name = port_name(options->input_names, "input", position, &room);
    const char *axes = options->dimensions ? options->dimensions[position] : NULL;
    tn_shape shape = tn_shape_of(x);
    tn_status status = tn_has_sparse_form(x) ? tn_refuse_sparse(NULL) : tn_status_of(x);
    if (status || (axes && (status = name_axes(axes, &shape))))
        return tn_error(tn_fail(status, "input \"%s\": %s", name, tn_last_error()));
    return tn_placeholder(
        name, shape, x->dtype,
        &(tn_placeholder_options){x->device, .requires_grad = x->history != NULL});
}

static tn_status trace_function(tn_trace_function function, void *context,
                                tn_tensor *const *examples, int input_count, int output_count,
                                const tn_trace_options *options, tn_tensor **tensors)
{
    tn_status status = TN_OK;
    for (int i = 0; !status && i < input_count; i++)
        status = tn_status_of(tensors[i] = placeholder_like(examples[i], options, i));
    if (!status)
        status = function(context, tensors, tensors + input_count);
    for (int i = 0; !status && i < output_count; i++) {
        tn_phrase room;
        status = tn_trace_output(port_name(options->output_names, "output", i, &room),
                                 tensors[input_count + i]);
    }
    return status;
}

tn_status tn_trace(tn_trace_function function, void *context, tn_tensor *const *examples,
                   int input_count, int output_count, const tn_trace_options *options,
                   tn_graph **graph)
{
    if (!function || !graph || (input_count && !examples))
        return tn_fail(TN_ERROR_ARGUMENT, "trace: an argument is NULL");
    *graph = NULL;
    if (TN_CHECK_RESERVED(tn_trace_options, options))
        return tn_fail_in(TN_ERROR_ARGUMENT, "trace");
    if (input_count < 0 || output_count < 0 || input_count > TN_MAX_GRAPH_PORTS - output_count)
        return tn_fail(TN_ERROR_ARGUMENT, "trace: %d inputs and %d outputs; a graph has up to %d",
                       input_count, output_count, TN_MAX_GRAPH_PORTS);
    size_t count = (size_t)input_count + (size_t)output_count + 1;
    tn_tensor **tensors = calloc(count, sizeof(tn_tensor *));
    tn_status status = tensors ? tn_trace_begin() : tn_fail_host_memory(count * sizeof(void *));
    if (!status) {
        tn_scope *scope = tn_scope_open();
        tn_fail_trace(trace_function(function, context, examples, input_count, output_count,
                                     options ? options : &(tn_trace_options){0}, tensors));
        tn_scope_close(scope);
        status = tn_trace_end(graph);
    }
    free(tensors);
    return status ? tn_fail_in(status, "trace") : TN_OK;
}
