/* The public ways to run a graph: by position, and by name. */
#include "graph/plan.h"

#include "dispatch/node.h"

#include <tenon/autograd.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static tn_status fail_null(const char *call)
{
    return tn_fail(TN_ERROR_ARGUMENT, "%s: an argument is NULL", call);
}

static tn_status check_counts(const tn_graph *graph, int input_count, int output_count)
{
    const tn_ports *inputs = &graph->ports[TN_PORT_INPUT];
    if (input_count >= 0 && input_count < inputs->count)
        return tn_fail(TN_ERROR_ARGUMENT, "input \"%s\": it is missing; the graph takes %d, not %d",
                       inputs->at[input_count].name, inputs->count, input_count);
    if (input_count != inputs->count || output_count != graph->ports[TN_PORT_OUTPUT].count)
        return tn_fail(TN_ERROR_ARGUMENT, "the graph has %d inputs and %d outputs, not %d and %d",
                       inputs->count, graph->ports[TN_PORT_OUTPUT].count, input_count,
                       output_count);
    return TN_OK;
}

tn_status tn_graph_run(tn_graph *graph, tn_tensor *const *inputs, int input_count,
                       tn_tensor **outputs, int output_count)
{
    tn_status status = !graph || (input_count && !inputs) || (output_count && !outputs)
                           ? tn_fail(TN_ERROR_ARGUMENT, "an argument is NULL")
                           : check_counts(graph, input_count, output_count);
    size_t count = status ? 0 : (size_t)tn_result_count(graph);
    tn_tensor **results = calloc(count + 1, sizeof(tn_tensor *));
    if (!status)
        status = results ? tn_run_graph(graph, inputs, results)
                         : tn_fail_host_memory(count * sizeof(void *));
    if (status)
        tn_fail_in(status, "graph");
    for (size_t i = (size_t)output_count; !status && i < count; i++)
        tn_release(results[i]);
    bool has_run = !status;
    for (int i = 0; outputs && i < output_count; i++) {
        outputs[i] = has_run ? tn_adopt(results[i]) : tn_error(status);
        status = status ? status : tn_status_of(outputs[i]);
    }
    if (has_run && status)
        tn_error_append("; the run was done, so a training step has updated its parameters");
    free(results);
    return status;
}

tn_tensor *tn_graph_call(tn_graph *graph, tn_tensor *const *inputs, int input_count)
{
    tn_tensor *output;
    tn_graph_run(graph, inputs, input_count, &output, 1);
    return output;
}

tn_status tn_graph_set_dimension(tn_graph *graph, const char *name, int64_t size)
{
    if (!graph || !name)
        return fail_null("graph_set_dimension");
    int d = 0;
    while (d < graph->dimension_count && strcmp(graph->dimensions[d].name, name) != 0)
        d++;
    if (d == graph->dimension_count)
        return tn_fail(TN_ERROR_ARGUMENT, "graph: it has no dimension \"%s\"", name);
    if (size < 0 || size > TN_MAX_ELEMENTS)
        return tn_fail(TN_ERROR_SHAPE, "graph: %" PRId64 " is no size for \"%s\"", size, name);
    for (int i = 0; i < graph->ports[TN_PORT_INPUT].count; i++)
        if (memchr(tn_source_value(graph, i)->axes, d + 1, TN_MAX_RANK))
            return tn_fail(TN_ERROR_ARGUMENT,
                           "graph: the dimension \"%s\" gets its size from input \"%s\"", name,
                           graph->ports[TN_PORT_INPUT].at[i].name);
    tn_graph_lock(graph);
    graph->dimensions[d].size = size;
    tn_graph_unlock(graph);
    return TN_OK;
}

tn_status tn_graph_skip_passes(tn_graph *graph, const char *names)
{
    uint32_t skipped = 0;
    tn_status status = graph ? tn_read_skipped_passes(names ? names : "", &skipped)
                             : fail_null("graph_skip_passes");
    if (status)
        return status;
    tn_graph_lock(graph);
    graph->skipped = skipped;
    tn_forget_plans(graph);
    tn_graph_unlock(graph);
    return TN_OK;
}

/* ---- By name ---- */

static tn_status find(const tn_graph *graph, const char *name, bool input, tn_port **port)
{
    tn_port_kind kind = TN_PORT_INPUT;
    if (!graph || !name)
        return fail_null("graph");
    if ((*port = tn_find_port(graph, name, &kind)) && (!input || kind == TN_PORT_INPUT))
        return TN_OK;
    tn_fail(TN_ERROR_ARGUMENT,
            "graph: it has no %s \"%s\" among:", input ? "input" : "input, output or kept node",
            name);
    for (kind = TN_PORT_INPUT; kind <= (input ? TN_PORT_INPUT : TN_PORT_KEPT); kind++)
        for (int i = 0; i < graph->ports[kind].count; i++)
            tn_error_append(" \"%s\"", graph->ports[kind].at[i].name);
    return TN_ERROR_ARGUMENT;
}

/* Takes over the caller's reference. */
static void hold(tn_graph *graph, tn_tensor **place, tn_tensor *x)
{
    tn_graph_lock(graph);
    tn_tensor *earlier = *place;
    *place = x;
    tn_graph_unlock(graph);
    tn_release(earlier);
}

/* In the current scope, or NULL. */
static tn_tensor *held(tn_graph *graph, tn_tensor *const *place)
{
    tn_graph_lock(graph);
    tn_tensor *x = tn_retain(*place);
    tn_graph_unlock(graph);
    return x ? tn_adopt(x) : NULL;
}

tn_status tn_graph_set(tn_graph *graph, const char *input, tn_tensor *x)
{
    tn_port *port = NULL;
    tn_status status = find(graph, input, true, &port);
    if (status)
        return status;
    tn_scope *scope = tn_scope_open();
    const tn_value *value = &graph->values[port->value];
    x = tn_fit_scalar(value, x);
    if (!tn_failed(x) && value->needs_grad && !x->history && tn_is_float(x->dtype))
        x = tn_parameter(x);
    if (!(status = tn_status_of(x)))
        hold(graph, &port->held, tn_retain(x));
    tn_scope_close(scope);
    return status ? tn_fail(status, "graph: input \"%s\": %s", input, tn_last_error()) : TN_OK;
}

tn_status tn_graph_forward(tn_graph *graph)
{
    if (!graph)
        return fail_null("graph_forward");
    tn_ports *inputs = &graph->ports[TN_PORT_INPUT], *outputs = &graph->ports[TN_PORT_OUTPUT];
    size_t count = (size_t)inputs->count + (size_t)outputs->count;
    tn_tensor **tensors = calloc(count + 1, sizeof(tn_tensor *));
    if (!tensors)
        return tn_fail_host_memory(count * sizeof(tn_tensor *));
    tn_scope *scope = tn_scope_open();
    for (int i = 0; i < inputs->count; i++)
        tensors[i] = held(graph, &inputs->at[i].held);
    tn_status status =
        tn_graph_run(graph, tensors, inputs->count, tensors + inputs->count, outputs->count);
    for (int i = 0; !status && i < outputs->count; i++)
        hold(graph, &outputs->at[i].held, tn_retain(tensors[inputs->count + i]));
    tn_scope_close(scope);
    free(tensors);
    return status;
}

tn_tensor *tn_graph_value(tn_graph *graph, const char *name)
{
    tn_port *port = NULL;
    tn_status status = find(graph, name, false, &port);
    tn_tensor *x = status ? tn_error(status) : held(graph, &port->held);
    return x ? x
             : tn_error(tn_fail(
                   TN_ERROR_ARGUMENT,
                   "graph: \"%s\" has no value yet; use tn_graph_set and tn_graph_forward", name));
}

/* A run that went op by op has left every port on the eager graph. A walk may pass through another
 * run of this graph, so it holds no lock. */
static tn_status walk_to_ports(tn_graph *graph, tn_tensor *output, tn_tensor *cotangent)
{
    tn_status status = TN_OK;
    for (int kind = 0; kind < TN_PORT_KINDS; kind++) {
        for (int i = 0; !status && i < graph->ports[kind].count; i++) {
            tn_port *port = &graph->ports[kind].at[i];
            tn_tensor *x = held(graph, &port->held), *gradient;
            if (tn_requires_grad(x) &&
                !(status = tn_grad(output, &x, 1, &(tn_grad_options){.cotangent = cotangent},
                                   &gradient)))
                hold(graph, &port->gradient, tn_retain(gradient));
        }
    }
    return status;
}

tn_status tn_graph_backward(tn_graph *graph, const char *name, tn_tensor *cotangent)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *output = tn_graph_value(graph, name);
    tn_status status = tn_status_of(output);
    for (int kind = 0; !status && kind < TN_PORT_KINDS; kind++)
        for (int i = 0; i < graph->ports[kind].count; i++)
            hold(graph, &graph->ports[kind].at[i].gradient, NULL);
    if (!status &&
        ((status = tn_backward_to_ports(graph, output, cotangent)) ||
         (!tn_node_of(output)->custom && (status = walk_to_ports(graph, output, cotangent)))))
        tn_fail(status, "graph: \"%s\": %s", name, tn_last_error());
    tn_scope_close(scope);
    return status;
}

tn_tensor *tn_graph_grad(tn_graph *graph, const char *name)
{
    tn_port *port = NULL;
    tn_status status = find(graph, name, false, &port);
    tn_tensor *x = status ? tn_error(status) : held(graph, &port->gradient);
    return x ? x
             : tn_error(tn_fail(TN_ERROR_AUTOGRAD,
                                "graph: \"%s\" has no gradient; it must need one, and "
                                "tn_graph_backward must have run",
                                name));
}
