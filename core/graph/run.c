/* Running a graph: bind its inputs and dimensions, find or compile the plan, and run that. */
#include "graph/plan.h"

#include "autograd/autograd.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PLANS = 32 };

/* ---- Binding ---- */

static const char *input_name(const tn_graph *graph, int input)
{
    return graph->ports[TN_PORT_INPUT].at[input].name;
}

static tn_status fail_shape(const tn_graph *graph, int input, const tn_tensor *x)
{
    return tn_fail(TN_ERROR_SHAPE, "it has shape %s, where the graph takes %s",
                   tn_shape_text(x->layout.shape).text,
                   tn_describe_shape(graph, tn_source_value(graph, input)).text);
}

/* `givers` has the input that gave each dimension its size, plus one. In a trace, sizes may be
 * tokens, and the calls that follow check those. */
static tn_status bind_sizes(const tn_graph *graph, int input, tn_binding *binding, int *givers)
{
    const tn_value *value = tn_source_value(graph, input);
    const tn_tensor *x = binding->tensors[input];
    if (x->layout.shape.rank != value->shape.rank)
        return fail_shape(graph, input, x);
    for (int axis = 0; axis < value->shape.rank; axis++) {
        int d = value->axes[axis] - 1;
        tn_extent size = d < 0 ? tn_size(x, axis) : tn_extent_of(x, axis);
        if (d < 0 && size != value->shape.sizes[axis])
            return fail_shape(graph, input, x);
        if (d >= 0 && givers[d] && size != binding->dimensions[d] && tn_extent_is_known(size) &&
            tn_extent_is_known(binding->dimensions[d]))
            return tn_fail(TN_ERROR_SHAPE,
                           "its axis %d gives the dimension \"%s\" the size %" PRId64
                           ", but input \"%s\" gave it %" PRId64,
                           axis, graph->dimensions[d].name, size, input_name(graph, givers[d] - 1),
                           binding->dimensions[d]);
        if (d >= 0 && !givers[d]) {
            binding->dimensions[d] = size;
            givers[d] = input + 1;
        }
    }
    return TN_OK;
}

tn_tensor *tn_fit_scalar(const tn_value *input, tn_tensor *x)
{
    if (!x || x->form != TN_FORM_SCALAR || (tn_is_float(x->dtype) && !tn_is_float(input->dtype)))
        return x;
    tn_device *outer = tn_this_thread.device;
    tn_this_thread.device = input->device;
    x = tn_convert(x, input->dtype);
    tn_this_thread.device = outer;
    return x;
}

static tn_status bind_input(const tn_graph *graph, int input, tn_tensor *x, tn_binding *binding,
                            int *givers)
{
    const tn_value *value = tn_source_value(graph, input);
    if (!x)
        return tn_fail(TN_ERROR_ARGUMENT, "it is missing");
    x = tn_fit_scalar(value, x);
    if (tn_failed(x) || tn_has_sparse_form(x))
        return tn_failed(x) ? tn_status_of(x) : tn_refuse_sparse(NULL);
    if (x->form == TN_FORM_SYMBOL && !tn_is_tracing())
        return tn_refuse_symbol();
    if (x->dtype != value->dtype)
        return tn_fail(TN_ERROR_DTYPE, "it is %s, where the graph takes %s",
                       tn_dtype_name(x->dtype), tn_dtype_name(value->dtype));
    if (x->device != value->device)
        return tn_fail(TN_ERROR_DEVICE, "it is on %s, where the graph takes it on %s; use tn_to",
                       x->device->name, value->device->name);
    binding->tensors[input] = x;
    return bind_sizes(graph, input, binding, givers);
}

static tn_status bind(const tn_graph *graph, tn_tensor *const *inputs, tn_binding *binding)
{
    int givers[TN_MAX_DIMENSIONS] = {0};
    for (int i = 0; i < binding->input_count; i++) {
        tn_status status = bind_input(graph, i, inputs[i], binding, givers);
        if (status)
            return tn_fail(status, "input \"%s\": %s", input_name(graph, i), tn_last_error());
    }
    for (int d = 0; d < graph->dimension_count; d++)
        if (!givers[d] && (binding->dimensions[d] = graph->dimensions[d].size) < 0)
            return tn_fail(TN_ERROR_ARGUMENT,
                           "no input gives a size to the dimension \"%s\"; use "
                           "tn_graph_set_dimension",
                           graph->dimensions[d].name);
    return TN_OK;
}

/* The list has room for the outcomes too. */
static tn_status start_binding(const tn_graph *graph, tn_binding *binding)
{
    binding->input_count = graph->ports[TN_PORT_INPUT].count;
    binding->source_count = tn_source_count(graph);
    size_t count = 3 * (size_t)binding->source_count + (size_t)tn_result_count(graph) + 1;
    if (!(binding->tensors = calloc(count, sizeof(tn_tensor *))))
        return tn_fail_host_memory(count * sizeof(tn_tensor *));
    for (int i = 0; i < graph->capture_count; i++)
        binding->tensors[binding->input_count + i] = graph->captures[i].tensor;
    return TN_OK;
}

/* In the current scope. */
static tn_status bind_gradients(const tn_graph *graph, tn_binding *binding)
{
    for (int i = 0; graph->holds_gradients && i < binding->source_count; i++) {
        const tn_value *value = tn_source_value(graph, i);
        if (!tn_holds_gradient(graph, binding, i) ||
            (value->touches_gradient && !value->reads_gradient))
            continue;
        tn_tensor *held = tn_held_grad(tn_node_of(binding->tensors[i]));
        if (held && tn_failed(binding->tensors[binding->source_count + i] = tn_adopt(held)))
            return TN_ERROR_MEMORY;
    }
    return TN_OK;
}

/* ---- The plans ---- */

/* A key is the grad mode, the dimensions, and for each tensor that is not a capture its flags and
 * then, if it is there, its strides. */
enum {
    PRESENT = 1,
    HAS_HISTORY = 2,
    MAPPED = 4,
    READ_ONLY = 8,
    BASE_NEEDS_GRAD = 16,
    DETACHED = 32
};

static bool is_argument(const tn_binding *binding, int position)
{
    return position < binding->input_count || position >= binding->source_count;
}

static tn_status make_key(tn_graph *graph, const tn_binding *binding, int *length)
{
    int count = graph->holds_gradients ? 2 * binding->source_count : binding->input_count;
    if (TN_RESERVE(graph->key, graph->key_capacity,
                   1 + TN_MAX_DIMENSIONS + count * (1 + TN_MAX_RANK)))
        return TN_ERROR_MEMORY;
    int64_t *end = graph->key;
    *end++ = tn_this_thread.no_grad;
    end = mempcpy(end, binding->dimensions, (size_t)graph->dimension_count * sizeof *end);
    for (int i = 0; i < count; i++) {
        const tn_tensor *x = binding->tensors[i];
        if (is_argument(binding, i))
            *end++ = !x ? 0
                        : PRESENT | (x->history ? HAS_HISTORY : 0) |
                              (tn_is_mapped(x) ? MAPPED : 0) |
                              (x->storage && x->storage->read_only ? READ_ONLY : 0) |
                              (tn_base_needs_grad(x) ? BASE_NEEDS_GRAD : 0) |
                              (x->detached ? DETACHED : 0);
        if (is_argument(binding, i) && x)
            end = mempcpy(end, x->layout.strides, (size_t)x->layout.shape.rank * sizeof *end);
    }
    *length = (int)(end - graph->key);
    return TN_OK;
}

static tn_status plan_for(tn_graph *graph, const tn_binding *binding, tn_graph_plan **found)
{
    int length = 0, passed = 0;
    if (make_key(graph, binding, &length))
        return TN_ERROR_MEMORY;
    size_t bytes = (size_t)length * sizeof *graph->key;
    tn_graph_plan **link = &graph->plans, *plan;
    while ((plan = *link) &&
           (plan->key_length != length || memcmp(plan->key, graph->key, bytes) != 0)) {
        if (++passed < MOST_PLANS) {
            link = &plan->next;
            continue;
        }
        *link = NULL;
        tn_plan_release(plan);
    }
    if (plan) {
        *link = plan->next;
    } else {
        tn_status status = tn_compile(graph, binding, graph->skipped, &plan);
        if (status)
            return status;
        if (!(plan->key = malloc(bytes))) {
            tn_plan_release(plan);
            return tn_fail_host_memory(bytes);
        }
        memcpy(plan->key, graph->key, bytes);
        plan->key_length = length;
        graph->stats.compilations++;
    }
    plan->next = graph->plans;
    *found = graph->plans = plan;
    return TN_OK;
}

void tn_forget_plans(tn_graph *graph)
{
    for (tn_graph_plan *plan; (plan = graph->plans); tn_plan_release(plan))
        graph->plans = plan->next;
    for (int i = 0; i < 2 * TN_MAX_DEVICES; i++) {
        tn_storage_release(graph->arenas[i / 2][i % 2]);
        graph->arenas[i / 2][i % 2] = NULL;
    }
    free(graph->key);
    graph->key = NULL;
    graph->key_capacity = 0;
}

/* ---- What a plan cannot do ---- */

/* A plan takes each source for a leaf of its own. But an input may be another source, or have been
 * computed from one whose gradient the graph takes. */
static bool shares_gradients(const tn_graph *graph, const tn_binding *binding)
{
    for (int i = 0; (graph->holds_gradients || graph->differentiates) && i < binding->input_count;
         i++) {
        const tn_node *node = tn_node_of(binding->tensors[i]);
        if (node && node->op && graph->holds_gradients)
            return true;
        for (int k = 0; node && k < binding->source_count; k++) {
            const tn_node *other = k == i ? NULL : tn_node_of(binding->tensors[k]);
            if (other == node || (other && node->op && other->sequence < node->sequence &&
                                  tn_source_value(graph, k)->is_target))
                return true;
        }
    }
    return false;
}

static bool is_known_apart(const tn_graph_plan *plan, const tn_binding *binding, int position)
{
    const tn_tensor *x = binding->tensors[position];
    if (!x || !x->storage)
        return true;
    if (!is_argument(binding, position))
        return !x->storage->borrowed || plan->forward.has_run;
    /* A gradient that only its parameter and this run hold. */
    return position >= binding->source_count && atomic_load(&x->storage->references) == 1 &&
           atomic_load(&x->references) == TN_CALLER_REFERENCE + TN_SCOPE_REFERENCE;
}

/* It also takes tensors in different buffers for different memory. */
static bool writes_shared_memory(const tn_graph_plan *plan, const tn_binding *binding)
{
    const int *buffers = plan->forward.arguments;
    for (int i = 0; i < 2 * binding->source_count; i++)
        for (int k = is_known_apart(plan, binding, i) ? INT32_MAX : 0;
             k < 2 * binding->source_count; k++)
            if ((plan->written[i] || plan->written[k]) && buffers[k] != TN_NO_BUFFER &&
                buffers[k] != buffers[i] &&
                tn_may_overlap(binding->tensors[i], binding->tensors[k]))
                return true;
    return false;
}

/* ---- Running ---- */

static tn_status run_plan(tn_graph *graph, tn_graph_plan *plan, const tn_binding *binding,
                          tn_tensor **results)
{
    int count = tn_result_count(graph);
    tn_tensor **outcomes = binding->tensors + 2 * (size_t)binding->source_count;
    tn_status status = tn_routine_run(graph, &plan->forward, binding->tensors, outcomes);
    if (!status && plan->recorded_count)
        status = tn_attach_history(graph, plan, binding, outcomes);
    tn_routine_done(&plan->forward);
    for (int i = 0; i < binding->source_count; i++) {
        if (!status && tn_holds_gradient(graph, binding, i))
            tn_hold_grad(tn_node_of(binding->tensors[i]), outcomes[count + i]);
        tn_release(outcomes[count + i]);
    }
    for (int i = 0; i < count; i++) {
        results[i] = status ? NULL : outcomes[i];
        tn_release(status ? outcomes[i] : NULL);
    }
    return status;
}

static tn_status run_op_by_op(const tn_graph *graph, const tn_binding *binding, tn_tensor **results)
{
    tn_arguments arguments = {binding->tensors, .dimensions = binding->dimensions};
    tn_status status = tn_replay_graph(graph, &arguments, results);
    /* A graph that differentiates has recorded, whatever the caller's grad mode. */
    bool detaches = graph->calls_backward || (graph->differentiates && tn_this_thread.no_grad);
    for (int i = 0; !status && detaches && i < tn_result_count(graph); i++) {
        tn_tensor *plain = tn_retain(tn_detach(results[i]));
        tn_release(results[i]);
        results[i] = plain; /* an error tensor is passed on */
    }
    return status;
}

static tn_status run_locked(tn_graph *graph, tn_tensor *const *inputs, tn_binding *binding,
                            tn_tensor **results)
{
    tn_status status = bind(graph, inputs, binding);
    if (status || tn_is_tracing())
        return status ? status : run_op_by_op(graph, binding, results);
    tn_graph_plan *plan = NULL;
    graph->stats.steps = graph->stats.scratch_bytes = 0;
    if (tn_is_intercepted() && tn_follows_ops())
        return run_op_by_op(graph, binding, results);
    if (!(graph->skipped >> TN_PASS_lower & 1) && !shares_gradients(graph, binding) &&
        ((status = bind_gradients(graph, binding)) || (status = plan_for(graph, binding, &plan))))
        return status;
    if (plan && !writes_shared_memory(plan, binding))
        return run_plan(graph, plan, binding, results);
    if (!(graph->skipped >> TN_PASS_lower & 1))
        tn_log_message(TN_LOG_INFO, "a graph runs op by op, since its inputs share memory that it "
                                    "writes, or gradients");
    return run_op_by_op(graph, binding, results);
}

tn_status tn_run_graph(tn_graph *graph, tn_tensor *const *inputs, tn_tensor **results)
{
    tn_binding binding;
    tn_status status = start_binding(graph, &binding);
    if (status)
        return status;
    tn_scope *scope = tn_scope_open();
    tn_graph_lock(graph);
    status = run_locked(graph, inputs, &binding, results);
    int first_kept = graph->ports[TN_PORT_OUTPUT].count;
    for (int i = first_kept; !status && !tn_is_tracing() && i < tn_result_count(graph); i++) {
        tn_release(tn_result_port(graph, i)->held);
        tn_result_port(graph, i)->held = tn_retain(results[i]);
    }
    tn_graph_unlock(graph);
    tn_scope_close(scope);
    free(binding.tensors);
    return status;
}

/* ---- A plan for a listing ---- */

static tn_status outline_inputs(const tn_graph *graph, tn_binding *binding)
{
    const int64_t *key = graph->plans ? graph->plans->key + 1 : NULL;
    for (int d = 0; d < graph->dimension_count; d++)
        binding->dimensions[d] =
            key ? *key++ : graph->values[graph->dimensions[d].value].shape.sizes[0];
    for (int i = 0; i < binding->input_count; i++) {
        const tn_value *value = tn_source_value(graph, i);
        tn_shape shape = value->shape;
        for (int axis = 0; axis < shape.rank; axis++)
            if (value->axes[axis])
                shape.sizes[axis] = binding->dimensions[value->axes[axis] - 1];
        if (tn_failed(binding->tensors[i] =
                          tn_dataless(TN_FORM_SHAPE, shape, value->dtype, value->device)))
            return TN_ERROR_MEMORY;
    }
    return bind_gradients(graph, binding);
}

tn_status tn_plan_to_show(tn_graph *graph, bool optimised, tn_graph_plan **plan)
{
    tn_binding binding;
    tn_status status = start_binding(graph, &binding);
    if (status)
        return status;
    tn_scope *scope = tn_scope_open();
    tn_graph_lock(graph);
    if (optimised && (*plan = graph->plans))
        atomic_fetch_add(&graph->plans->references, 1);
    else if (!(status = outline_inputs(graph, &binding)))
        status = tn_compile(graph, &binding, optimised ? graph->skipped : ~0U, plan);
    tn_graph_unlock(graph);
    tn_scope_close(scope);
    free(binding.tensors);
    return status;
}
