/* Tracing the calls of autograd. Each is one vertex, and is made in earnest when the graph is
 * replayed. The trace only follows which parameters will hold a gradient. */
#include "graph/tracing.h"

#include "autograd/autograd.h"

#include <stdlib.h>

static bool has_grad(int value, const tn_tensor *parameter)
{
    tn_gradient_state state =
        value < 0 ? TN_GRADIENT_AS_BEFORE : tn_this_trace->values[value].gradient;
    if (state != TN_GRADIENT_AS_BEFORE)
        return state == TN_GRADIENT_PRESENT;
    tn_tensor *held = tn_held_grad(tn_node_of(parameter));
    tn_release(held);
    return held != NULL;
}

bool tn_traced_has_grad(const tn_tensor *parameter)
{
    const tn_tracing *trace = tn_this_trace;
    bool own = parameter->form == TN_FORM_SYMBOL && parameter->symbol.trace == trace->serial;
    return has_grad(own ? parameter->symbol.value
                        : tn_table_get(&trace->captured, tn_capture_key(parameter)),
                    parameter);
}

static void touch(int number, bool reads, tn_gradient_state state)
{
    tn_value *value = &tn_this_trace->graph->values[number];
    value->reads_gradient |= reads && !value->touches_gradient;
    value->touches_gradient = tn_this_trace->graph->holds_gradients = true;
    tn_this_trace->values[number].gradient = state;
}

static tn_status visit(int value, bool collects, int *pending, int *count)
{
    tn_tracing *trace = tn_this_trace;
    const tn_graph *graph = trace->graph;
    if (value == TN_NO_VALUE || !graph->values[value].needs_grad ||
        trace->values[value].visited == graph->vertex_count)
        return TN_OK;
    trace->values[value].visited = graph->vertex_count;
    const tn_vertex *vertex = &graph->vertices[graph->values[value].vertex];
    if (vertex->kind == TN_VERTEX_CAPTURE && tn_node_of(graph->captures[vertex->number].tensor)->op)
        return tn_fail(TN_ERROR_AUTOGRAD,
                       "%s, of shape %s, was computed from a parameter before the trace began, so "
                       "no gradient can pass it; compute it in the trace, or detach it",
                       tn_describe_vertex(graph, graph->values[value].vertex).text,
                       tn_shape_text(graph->values[value].shape).text);
    bool is_leaf = vertex->kind < TN_VERTEX_OP ||
                   (vertex->kind == TN_VERTEX_GRADIENT && vertex->number == TN_CALL_PARAMETER);
    if (!is_leaf)
        pending[(*count)++] = value;
    else if (collects)
        touch(value, true, TN_GRADIENT_PRESENT);
    return TN_OK;
}

static tn_status find_parameters(int output, bool collects)
{
    const tn_graph *graph = tn_this_trace->graph;
    int count = 0, *pending = malloc((size_t)graph->value_count * sizeof *pending);
    if (!pending)
        return tn_fail_host_memory((size_t)graph->value_count * sizeof *pending);
    tn_status status = visit(output, collects, pending, &count);
    while (!status && count) {
        const tn_vertex *vertex = &graph->vertices[graph->values[pending[--count]].vertex];
        for (int i = 0; !status && i < vertex->input_count; i++)
            status = visit(vertex->inputs[i], collects, pending, &count);
    }
    free(pending);
    return status;
}

static tn_status note_effects(tn_gradient_call call, const int *values, const tn_tensor *first)
{
    tn_graph *graph = tn_this_trace->graph;
    switch (call) {
    case TN_CALL_GRAD:
    case TN_CALL_BACKWARD:
        graph->differentiates = true;
        graph->calls_backward |= call == TN_CALL_BACKWARD;
        return find_parameters(values[0], call == TN_CALL_BACKWARD);
    case TN_CALL_GRAD_OF:
        /* A parameter from outside may have got its gradient by the time of a run. */
        if (!has_grad(values[0], first) &&
            (tn_this_trace->values[values[0]].gradient == TN_GRADIENT_ABSENT ||
             graph->vertices[graph->values[values[0]].vertex].kind == TN_VERTEX_GRADIENT))
            return tn_fail_no_grad(first);
        touch(values[0], true, TN_GRADIENT_PRESENT);
        return TN_OK;
    case TN_CALL_ZERO_GRAD:
    case TN_CALL_SET_GRAD:
        touch(values[0], false,
              call == TN_CALL_SET_GRAD ? TN_GRADIENT_PRESENT : TN_GRADIENT_ABSENT);
        return TN_OK;
    default:
        return TN_OK;
    }
}

static tn_tensor *result_like(int value, int model, bool needs_grad)
{
    tn_tracing *trace = tn_this_trace;
    const tn_value *like = &trace->graph->values[model];
    tn_describe_value(value, like->dtype, like->device, trace->values[model].trials,
                      trace->values[model].varies);
    trace->graph->values[value].needs_grad = needs_grad;
    return tn_adopt(tn_new_symbol(value));
}

static tn_status add_call(const tn_vertex *vertex, const tn_tensor *first, tn_tensor **results)
{
    tn_gradient_call call = (tn_gradient_call)vertex->number;
    bool needs_grad =
        call == TN_CALL_PARAMETER || (call == TN_CALL_GRAD && !tn_this_thread.no_grad);
    int value = 0;
    tn_status status = note_effects(call, vertex->inputs, first);
    if (status || (status = tn_add_vertex(vertex, &value)))
        return status;
    for (int i = 0; i < vertex->value_count; i++) {
        int model = vertex->inputs[call == TN_CALL_GRAD ? 2 + i : 0];
        tn_this_trace->graph->values[model].is_target |= call == TN_CALL_GRAD;
        results[i] = result_like(value + i, model, needs_grad);
        if (call == TN_CALL_PARAMETER && !tn_failed(results[i]))
            results[i] = tn_new_leaf(results[i]);
        status = status ? status : tn_status_of(results[i]);
    }
    return status;
}

tn_status tn_trace_gradient(tn_gradient_call call, tn_tensor *const *inputs,
                            tn_tensor *const *targets, int target_count, tn_tensor **results)
{
    bool gives_one = call == TN_CALL_PARAMETER || call == TN_CALL_GRAD_OF;
    int count = gives_one || call == TN_CALL_ZERO_GRAD ? 1 : 2;
    int *values = calloc((size_t)count + (size_t)target_count, sizeof *values);
    if (!values)
        return tn_fail_trace(tn_fail_host_memory((size_t)target_count * sizeof *values));
    tn_vertex vertex = {TN_VERTEX_GRADIENT, .input_count = count + target_count,
                        .value_count = gives_one + target_count, .number = call, .inputs = values};
    tn_status status = TN_OK;
    for (int i = 0; !status && i < vertex.input_count; i++)
        status = tn_tensor_value_of(i < count ? inputs[i] : targets[i - count], inputs[0]->dtype,
                                    &values[i]);
    if (!status)
        status = add_call(&vertex, inputs[0], results);
    free(values);
    return status == TN_ERROR_MEMORY ? tn_fail_trace(status) : status;
}
