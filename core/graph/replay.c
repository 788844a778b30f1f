/* Makes a graph's calls again: on real tensors to run it op by op, on recording devices to compile
 * it, or in another trace. */
#include "graph/graph.h"

#include <tenon/autograd.h>
#include <tenon/ops.h>

#include <inttypes.h>
#include <stdlib.h>

typedef struct slot {
    tn_tensor *tensor;
    tn_extent extent;
} slot;

typedef struct replay {
    const tn_graph *graph;
    const tn_arguments *arguments;
    slot *slots;         /* one for each value */
    tn_tensor **tensors; /* a vertex's inputs, then its results */
    int tensor_capacity;
} replay;

void tn_apply_patch(const tn_op *op, const tn_patch *patch, tn_extent extent,
                    tn_attribute *attributes)
{
    tn_attribute *attribute = &attributes[patch->attribute];
    tn_attribute_type type = op->def.attributes[patch->attribute].type;
    if (type == TN_ATTRIBUTE_LIST)
        attribute->list.sizes[patch->element] = extent;
    else if (type == TN_ATTRIBUTE_NUMBER)
        attribute->number = (double)extent;
    else
        attribute->integer = extent;
}

static tn_status call_op(const replay *r, const tn_vertex *vertex, tn_tensor **results)
{
    const tn_op_def *def = &vertex->op->def;
    tn_device *device = vertex->device;
    tn_status status = r->arguments->stand_in ? r->arguments->stand_in(&device) : TN_OK;
    if (status)
        return status;
    tn_attribute attributes[TN_MAX_ATTRIBUTES];
    for (int i = 0; i < def->attribute_count; i++) {
        attributes[i] = vertex->attributes[i];
        if (def->attributes[i].type == TN_ATTRIBUTE_DEVICE)
            attributes[i].device = device;
    }
    for (int i = 0; i < vertex->patch_count; i++)
        tn_apply_patch(vertex->op, &vertex->patches[i], r->slots[vertex->patches[i].value].extent,
                       attributes);
    tn_this_thread.device = device;
    int count;
    status =
        tn_apply_outputs(vertex->op, r->tensors, vertex->input_count, attributes, results, &count);
    if (!status && count != vertex->value_count)
        return tn_fail(TN_ERROR_SHAPE, "it has %d results at these sizes, and was traced with %d",
                       count, vertex->value_count);
    return status;
}

tn_status tn_make_gradient_call(tn_gradient_call call, tn_tensor *const *inputs, int count,
                                tn_tensor **results)
{
    switch (call) {
    case TN_CALL_PARAMETER:
        return tn_status_of(results[0] = tn_parameter(inputs[0]));
    case TN_CALL_GRAD:
        return tn_grad(inputs[0], inputs + 2, count - 2,
                       &(tn_grad_options){inputs[1], .create_graph = !tn_this_thread.no_grad},
                       results);
    case TN_CALL_BACKWARD:
        return tn_backward_with(inputs[0], inputs[1]);
    case TN_CALL_GRAD_OF:
        return tn_status_of(results[0] = tn_grad_of(inputs[0]));
    case TN_CALL_ZERO_GRAD:
        return tn_zero_grad(inputs[0]);
    default:
        return tn_set_grad(inputs[0], inputs[1]);
    }
}

static tn_tensor *source_tensor(const replay *r, const tn_vertex *vertex)
{
    const tn_value *value = &r->graph->values[vertex->first_value];
    if (vertex->kind == TN_VERTEX_SCALAR) {
        tn_extent extent = vertex->input_count ? r->slots[vertex->inputs[0]].extent : 0;
        if (tn_is_float(value->dtype))
            return tn_scalar(vertex->input_count ? (double)extent : vertex->scalar.float64);
        return tn_scalar_int(vertex->input_count ? extent : vertex->scalar.int64);
    }
    if (vertex->kind == TN_VERTEX_INPUT) {
        tn_tensor *x = r->arguments->inputs[vertex->number];
        return value->needs_grad && !x->history && r->graph->differentiates ? tn_parameter(x) : x;
    }
    tn_tensor *x = r->arguments->captures ? r->arguments->captures[vertex->number]
                                          : r->graph->captures[vertex->number].tensor;
    return vertex->kind == TN_VERTEX_CONSTANT ? tn_copy(x) : x;
}

static tn_status work_out_extent(const replay *r, const tn_vertex *vertex)
{
    tn_extent *extent = &r->slots[vertex->first_value].extent;
    if (vertex->kind == TN_VERTEX_NUMBER)
        *extent = vertex->number;
    else if (vertex->kind == TN_VERTEX_DIMENSION)
        *extent = r->arguments->dimensions[vertex->number];
    else if (vertex->kind == TN_VERTEX_ARITHMETIC)
        *extent = tn_extent_apply((tn_arithmetic)vertex->number, r->slots[vertex->inputs[0]].extent,
                                  r->slots[vertex->inputs[1]].extent);
    else
        *extent = (vertex->kind == TN_VERTEX_SIZE ? tn_extent_of : tn_size)(r->tensors[0],
                                                                            (int)vertex->number);
    int64_t traced = r->graph->values[vertex->first_value].shape.sizes[0];
    if (vertex->kind != TN_VERTEX_FIXED_SIZE || *extent == traced)
        return TN_OK;
    return tn_fail(TN_ERROR_SHAPE,
                   "size %" PRId64 " of %s is %" PRId64 ", but the trace took it for the C number "
                   "%" PRId64,
                   vertex->number,
                   tn_describe_vertex(r->graph, r->graph->values[vertex->inputs[0]].vertex).text,
                   *extent, traced);
}

static tn_status perform(replay *r, const tn_vertex *vertex)
{
    int room = vertex->value_count > TN_MAX_OUTPUTS ? vertex->value_count : TN_MAX_OUTPUTS;
    if (TN_RESERVE(r->tensors, r->tensor_capacity, vertex->input_count + room))
        return TN_ERROR_MEMORY;
    tn_tensor **results = r->tensors + vertex->input_count;
    for (int i = 0; i < vertex->input_count; i++)
        r->tensors[i] =
            vertex->inputs[i] == TN_NO_VALUE ? NULL : r->slots[vertex->inputs[i]].tensor;
    tn_status status;
    if (vertex->kind <= TN_VERTEX_SCALAR)
        status = tn_status_of(results[0] = source_tensor(r, vertex));
    else if (vertex->kind <= TN_VERTEX_ARITHMETIC)
        return work_out_extent(r, vertex);
    else if (vertex->kind == TN_VERTEX_OP)
        status = call_op(r, vertex, results);
    else
        status = tn_make_gradient_call((tn_gradient_call)vertex->number, r->tensors,
                                       vertex->input_count, results);
    for (int i = 0; !status && i < vertex->value_count; i++)
        r->slots[vertex->first_value + i].tensor = tn_retain(results[i]);
    return status;
}

static void drop_if_last(const replay *r, int value, int position)
{
    if (value != TN_NO_VALUE && r->graph->values[value].last_use == position) {
        tn_release(r->slots[value].tensor);
        r->slots[value].tensor = NULL;
    }
}

static tn_status perform_all(replay *r, bool no_grad)
{
    for (int position = 0; position < r->graph->vertex_count; position++) {
        const tn_vertex *vertex = &r->graph->vertices[position];
        tn_this_thread.no_grad = vertex->no_grad || no_grad;
        tn_scope *scope = tn_scope_open();
        if (vertex->label)
            tn_set_scope_label(scope, vertex->label->path);
        tn_status status = perform(r, vertex);
        tn_scope_close(scope);
        if (status)
            return tn_fail(status, "node %d: %s", position, tn_last_error());
        for (int i = 0; i < vertex->input_count; i++)
            drop_if_last(r, vertex->inputs[i], position);
        for (int i = 0; i < vertex->value_count; i++)
            drop_if_last(r, vertex->first_value + i, position);
    }
    return TN_OK;
}

tn_status tn_replay_graph(const tn_graph *graph, const tn_arguments *arguments, tn_tensor **results)
{
    replay r = {graph, arguments, .slots = calloc((size_t)graph->value_count + 1, sizeof(slot))};
    if (!r.slots)
        return tn_fail_host_memory((size_t)graph->value_count * sizeof(slot));
    tn_thread *thread = &tn_this_thread, outer = *thread;
    thread->strict = false;
    tn_status status = perform_all(&r, outer.no_grad && !graph->differentiates);
    outer.route = thread->route;
    *thread = outer;
    for (int i = 0; !status && i < tn_result_count(graph); i++)
        results[i] = tn_retain(r.slots[tn_result_port(graph, i)->value].tensor);
    for (int i = 0; i < graph->value_count; i++)
        tn_release(r.slots[i].tensor);
    free(r.slots);
    free(r.tensors);
    return status;
}
