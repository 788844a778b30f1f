/* A graph's lifetime, and what it says of itself. */
#include "graph/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TN_ARITHMETIC_NAME(name) #name,
const char *const tn_arithmetic_names[] = {TN_ARITHMETICS(TN_ARITHMETIC_NAME) NULL};
const char *const tn_gradient_call_names[] = {"parameter", "grad",     "backward", "grad_of",
                                              "zero_grad", "set_grad", NULL};

/* What a thread was changing when the process forked can be neither used nor freed. */
static void abandon_runs(tn_graph *graph)
{
    graph->plans = NULL;
    graph->key = NULL;
    graph->key_capacity = 0;
    memset(graph->arenas, 0, sizeof graph->arenas);
    for (int i = 0; i < graph->ports[TN_PORT_KEPT].count; i++)
        graph->ports[TN_PORT_KEPT].at[i].held = NULL;
}

void tn_graph_lock(tn_graph *graph)
{
    if (tn_lock_take(&graph->lock))
        abandon_runs(graph);
}

void tn_graph_unlock(tn_graph *graph)
{
    tn_lock_give_back(&graph->lock);
}

void tn_graph_release(tn_graph *graph)
{
    if (atomic_fetch_sub(&graph->references, 1) != 1)
        return;
    tn_forget_plans(graph);
    for (int i = 0; i < graph->vertex_count; i++) {
        tn_label_release(graph->vertices[i].label);
        free(graph->vertices[i].attributes);
    }
    for (int i = 0; i < graph->capture_count; i++)
        tn_release(graph->captures[i].tensor);
    for (int kind = 0; kind < TN_PORT_KINDS; kind++)
        free(graph->ports[kind].at);
    free(graph->vertices);
    free(graph->values);
    free(graph->captures);
    free(graph);
}

void tn_graph_free(tn_graph *graph)
{
    if (!graph)
        return;
    tn_graph_lock(graph);
    /* The history of a result holds the graph. */
    for (int kind = 0; kind < TN_PORT_KINDS; kind++) {
        for (int i = 0; i < graph->ports[kind].count; i++) {
            tn_port *port = &graph->ports[kind].at[i];
            tn_release(port->held);
            tn_release(port->gradient);
            port->held = port->gradient = NULL;
        }
    }
    tn_graph_unlock(graph);
    tn_graph_release(graph);
}

tn_port *tn_find_port(const tn_graph *graph, const char *name, tn_port_kind *found)
{
    for (tn_port_kind kind = 0; kind <= TN_PORT_KEPT; kind++) {
        for (int i = 0; i < graph->ports[kind].count; i++) {
            if (strcmp(graph->ports[kind].at[i].name, name) != 0)
                continue;
            if (found)
                *found = kind;
            return &graph->ports[kind].at[i];
        }
    }
    return NULL;
}

const char *tn_vertex_name(const tn_vertex *vertex)
{
    static const char *const names[] = {"input",  "capture",   "constant", "scalar",
                                        "number", "dimension", "size",     "fixed_size"};
    return vertex->kind == TN_VERTEX_OP           ? vertex->op->def.name
           : vertex->kind == TN_VERTEX_GRADIENT   ? tn_gradient_call_names[vertex->number]
           : vertex->kind == TN_VERTEX_ARITHMETIC ? tn_arithmetic_names[vertex->number]
                                                  : names[vertex->kind];
}

tn_phrase tn_describe_vertex(const tn_graph *graph, int position)
{
    const tn_vertex *vertex = &graph->vertices[position];
    tn_phrase phrase;
    if (vertex->kind == TN_VERTEX_INPUT)
        snprintf(phrase.text, sizeof phrase.text, "input \"%s\"",
                 graph->ports[TN_PORT_INPUT].at[vertex->number].name);
    else
        snprintf(phrase.text, sizeof phrase.text, "node %d (%s)", position, tn_vertex_name(vertex));
    return phrase;
}

static const char *axis_name(const tn_graph *graph, uint8_t axis)
{
    return axis == TN_AXIS_FIXED     ? NULL
           : axis == TN_AXIS_DERIVED ? "?"
                                     : graph->dimensions[axis - 1].name;
}

tn_phrase tn_describe_shape(const tn_graph *graph, const tn_value *value)
{
    tn_phrase phrase;
    char *end = stpcpy(phrase.text, "(");
    for (int axis = 0; axis < value->shape.rank; axis++) {
        const char *name = axis_name(graph, value->axes[axis]), *comma = axis ? ", " : "";
        end += name ? sprintf(end, "%s%.28s", comma, name)
                    : sprintf(end, "%s%" PRId64, comma, value->shape.sizes[axis]);
    }
    stpcpy(end, ")");
    return phrase;
}

int tn_graph_port_count(const tn_graph *graph, tn_port_kind kind)
{
    return graph && (unsigned)kind < TN_PORT_KINDS ? graph->ports[kind].count : 0;
}

tn_status tn_graph_port_at(const tn_graph *graph, tn_port_kind kind, int position,
                           tn_port_info *info)
{
    if (!info || position < 0 || position >= tn_graph_port_count(graph, kind))
        return tn_fail(TN_ERROR_ARGUMENT, "graph_port_at: there is no number %d of %d, or no room",
                       position, tn_graph_port_count(graph, kind));
    const tn_port *port = &graph->ports[kind].at[position];
    const tn_value *value = &graph->values[port->value];
    *info = (tn_port_info){.name = port->name, .dtype = value->dtype, .shape = value->shape};
    for (int axis = 0; axis < value->shape.rank; axis++)
        info->dimensions[axis] = axis_name(graph, value->axes[axis]);
    return TN_OK;
}

tn_tensor *tn_graph_capture_at(const tn_graph *graph, int position)
{
    for (int i = 0; graph && i < graph->capture_count; i++) {
        const tn_value *value = &graph->values[graph->captures[i].value];
        if (graph->vertices[value->vertex].kind == TN_VERTEX_CAPTURE && position-- == 0)
            return graph->captures[i].tensor;
    }
    return NULL;
}

tn_status tn_graph_get_stats(tn_graph *graph, tn_graph_stats *stats)
{
    if (!graph || !stats)
        return tn_fail(TN_ERROR_ARGUMENT, "graph_get_stats: an argument is NULL");
    tn_graph_lock(graph);
    *stats = graph->stats;
    stats->nodes = graph->vertex_count;
    tn_graph_unlock(graph);
    return TN_OK;
}
