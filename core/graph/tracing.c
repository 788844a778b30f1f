/* Beginning and ending a trace, and adding vertices and values to it. */
#include "graph/tracing.h"

#include "dispatch/node.h"
#include "graph/passes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

_Thread_local tn_tracing *tn_this_trace;

tn_status tn_fail_trace(tn_status status)
{
    tn_tracing *trace = tn_this_trace;
    if (status && trace && !trace->status) {
        trace->status = status;
        snprintf(trace->message, sizeof trace->message, "%s", tn_last_error());
    }
    return status;
}

static tn_status copy_lists(tn_vertex *vertex)
{
    size_t attributes =
        vertex->op ? (size_t)vertex->op->def.attribute_count * sizeof(tn_attribute) : 0;
    size_t patches = (size_t)vertex->patch_count * sizeof(tn_patch);
    size_t inputs = (size_t)vertex->input_count * sizeof(int);
    char *block = malloc(attributes + patches + inputs + 1);
    if (!block)
        return tn_fail_host_memory(attributes + patches + inputs);
    vertex->attributes = attributes ? memcpy(block, vertex->attributes, attributes) : block;
    if (patches)
        vertex->patches = memcpy(block + attributes, vertex->patches, patches);
    if (inputs)
        vertex->inputs = memcpy(block + attributes + patches, vertex->inputs, inputs);
    return TN_OK;
}

tn_status tn_add_vertex(const tn_vertex *given, int *first_value)
{
    tn_tracing *trace = tn_this_trace;
    tn_graph *graph = trace->graph;
    if (graph->vertex_count == TN_MAX_GRAPH_NODES)
        return tn_fail(TN_ERROR_UNSUPPORTED, "a graph has at most %d nodes", TN_MAX_GRAPH_NODES);
    tn_vertex vertex = *given;
    int position = graph->vertex_count, values = graph->value_count + vertex.value_count;
    if (TN_RESERVE(graph->vertices, graph->vertex_capacity, position + 1) ||
        TN_RESERVE(graph->values, graph->value_capacity, values) ||
        TN_RESERVE(trace->values, trace->value_capacity, values) || copy_lists(&vertex))
        return TN_ERROR_MEMORY;
    vertex.no_grad = tn_this_thread.no_grad;
    vertex.label = tn_label_retain(tn_current_label());
    *first_value = vertex.first_value = graph->value_count;
    while (graph->value_count < values)
        graph->values[graph->value_count++] = (tn_value){.vertex = position, .last_use = position};
    for (int i = 0; i < vertex.input_count; i++)
        if (vertex.inputs[i] != TN_NO_VALUE && graph->values[vertex.inputs[i]].last_use < position)
            graph->values[vertex.inputs[i]].last_use = position;
    graph->vertices[graph->vertex_count++] = vertex;
    return TN_OK;
}

static uint8_t name_of_axis(const tn_tracing *trace, const tn_shape *trials, int axis)
{
    bool fixed = true;
    for (int t = 1; t < TN_TRIALS; t++)
        fixed &=
            trials[t].rank == TN_TRIAL_FAILED || trials[t].sizes[axis] == trials[0].sizes[axis];
    for (int d = 0; !fixed && d < trace->graph->dimension_count; d++) {
        const tn_shape *own = trace->values[trace->graph->dimensions[d].value].trials;
        bool same = true;
        for (int t = 0; t < TN_TRIALS; t++)
            same &= trials[t].rank == TN_TRIAL_FAILED || trials[t].sizes[axis] == own[t].sizes[0];
        if (same)
            return (uint8_t)(d + 1);
    }
    return fixed ? TN_AXIS_FIXED : TN_AXIS_DERIVED;
}

void tn_describe_value(int number, tn_dtype dtype, tn_device *device, const tn_shape *trials,
                       bool varies)
{
    tn_tracing *trace = tn_this_trace;
    tn_value *value = &trace->graph->values[number];
    value->dtype = dtype;
    value->device = device;
    value->shape = trials[0];
    trace->values[number].varies = varies;
    for (int t = 0; t < TN_TRIALS; t++)
        trace->values[number].trials[t] = trials[varies ? t : 0];
    for (int axis = 0; varies && axis < value->shape.rank; axis++)
        value->axes[axis] = name_of_axis(trace, trials, axis);
}

/* An op that changes nothing may give a second handle to a parameter, which has one gradient. */
uint64_t tn_capture_key(const tn_tensor *x)
{
    const tn_node *node = tn_node_of(x);
    return node && !node->op ? (uintptr_t)node : (uintptr_t)x;
}

static tn_status add_capture(tn_tensor *x, tn_vertex_kind kind, int *value)
{
    tn_graph *graph = tn_this_trace->graph;
    tn_vertex vertex = {kind, .value_count = 1, .number = graph->capture_count};
    tn_status status =
        TN_RESERVE(graph->captures, graph->capture_capacity, graph->capture_count + 1);
    if (status || (status = tn_add_vertex(&vertex, value)))
        return status;
    graph->captures[graph->capture_count++] = (tn_capture){tn_retain(x), *value};
    tn_describe_value(*value, x->dtype, x->device, &x->layout.shape, false);
    graph->values[*value].needs_grad = x->history != NULL;
    return tn_table_put(&tn_this_trace->captured, tn_capture_key(x), *value);
}

static tn_status add_scalar(const tn_tensor *x, int *value)
{
    int extent;
    tn_status status =
        tn_fail_trace(tn_is_float(x->dtype) ? tn_real_token_value(x->scalar.float64, &extent)
                                            : tn_token_value(x->scalar.int64, &extent));
    tn_vertex vertex = {TN_VERTEX_SCALAR, .input_count = extent != TN_NO_VALUE, .value_count = 1,
                        .scalar = x->scalar, .inputs = &extent};
    if (status || (status = tn_add_vertex(&vertex, value)))
        return status;
    tn_describe_value(*value, x->dtype, NULL, &TN_RANK0, false);
    return TN_OK;
}

tn_status tn_value_of(tn_tensor *x, int *value)
{
    *value = TN_NO_VALUE;
    if (!x)
        return TN_OK;
    switch (x->form) {
    case TN_FORM_SYMBOL:
        *value = x->symbol.value;
        return x->symbol.trace == tn_this_trace->serial ? TN_OK : tn_refuse_symbol();
    case TN_FORM_SCALAR:
        return add_scalar(x, value);
    case TN_FORM_STORED:
        *value = tn_table_get(&tn_this_trace->captured, tn_capture_key(x));
        return *value >= 0 ? TN_OK : add_capture(x, TN_VERTEX_CAPTURE, value);
    case TN_FORM_ERROR:
        return tn_status_of(x);
    default:
        return tn_fail(TN_ERROR_UNSUPPORTED, "only dense tensors can be traced: the sizes of a "
                                             "sparse one depend on its data");
    }
}

tn_status tn_tensor_value_of(tn_tensor *x, tn_dtype dtype, int *value)
{
    tn_scope *scope = tn_scope_open();
    tn_status status =
        tn_value_of(x && x->form == TN_FORM_SCALAR ? tn_convert(x, dtype) : x, value);
    tn_scope_close(scope);
    return status;
}

/* The history of every traced value that needs a gradient and is no parameter. */
TN_HELPER(traced, .flags = 0);
static tn_node traced_history = {.history.references = 1, .op = &traced_op};

tn_tensor *tn_new_symbol(int number)
{
    const tn_value *value = &tn_this_trace->graph->values[number];
    tn_tensor model = {.dtype = value->dtype, .device = value->device};
    tn_layout_contiguous(&model.layout, &value->shape);
    tn_tensor *x = tn_tensor_outline(&model);
    if (!x)
        return NULL;
    x->form = TN_FORM_SYMBOL;
    x->symbol.trace = tn_this_trace->serial;
    x->symbol.value = number;
    if (value->needs_grad)
        tn_set_history(x, &traced_history.history, 0);
    return x;
}

static tn_tensor *trace_constant(tn_tensor *x)
{
    int value;
    tn_status status = add_capture(x, TN_VERTEX_CONSTANT, &value);
    return status ? tn_error(status) : tn_adopt(tn_new_symbol(value));
}

static tn_status refuse_read(const tn_tensor *x, const char *call)
{
    const tn_tracing *trace = tn_this_trace;
    if (trace->inferring)
        return tn_fail(TN_ERROR_UNSUPPORTED, TN_DEPENDS_ON_DATA);
    tn_phrase what = {"a tensor from outside the trace"};
    if (x->form == TN_FORM_SYMBOL && x->symbol.trace == trace->serial)
        what = tn_describe_vertex(trace->graph, trace->graph->values[x->symbol.value].vertex);
    else if (x->form == TN_FORM_SCALAR)
        what = (tn_phrase){"a scalar"};
    return tn_fail_trace(tn_fail(
        TN_ERROR_UNSUPPORTED,
        "%s%sthe values of %s, of shape %s, cannot be read while tracing, "
        "since they change from run to run; make it an output of the trace",
        call ? call : "", call ? ": " : "", what.text, tn_shape_text(x->layout.shape).text));
}

static const tn_tracer tracer = {tn_trace_call, trace_constant, tn_trace_gradient,
                                 tn_traced_has_grad, refuse_read};

bool tn_is_tracing(void)
{
    return tn_this_trace != NULL;
}

tn_status tn_trace_begin(void)
{
    static atomic_uint traces;
    if (tn_this_trace)
        return tn_fail(TN_ERROR_ARGUMENT, "trace_begin: this thread is tracing already");
    uint32_t skipped;
    tn_status status = tn_read_skipped_passes(NULL, &skipped);
    if (status)
        return status;
    tn_tracing *trace = calloc(1, sizeof *trace);
    tn_graph *graph = calloc(1, sizeof *graph);
    if (!trace || !graph) {
        free(trace);
        free(graph);
        return tn_fail_host_memory(sizeof *trace + sizeof *graph);
    }
    graph->references = 1;
    graph->skipped = skipped;
    tn_lock_init(&graph->lock);
    trace->graph = graph;
    trace->serial = atomic_fetch_add(&traces, 1) % INT32_MAX + 1;
    tn_this_trace = trace;
    tn_this_thread.tracer = &tracer;
    return TN_OK;
}

tn_status tn_trace_end(tn_graph **graph)
{
    tn_tracing *trace = tn_this_trace;
    if (graph)
        *graph = NULL;
    if (!trace)
        return tn_fail(TN_ERROR_ARGUMENT, "trace_end: this thread is not tracing");
    tn_this_trace = NULL;
    tn_this_thread.tracer = NULL;
    tn_status status = trace->status ? tn_fail(trace->status, "%s", trace->message) : TN_OK;
    if (status || !graph)
        tn_graph_free(trace->graph);
    else
        *graph = trace->graph;
    tn_table_free(&trace->captured);
    free(trace->values);
    free(trace);
    return status;
}
