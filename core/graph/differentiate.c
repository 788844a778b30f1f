/* A compiled run as one node of eager autograd. The forward plan has kept its recorded autograd
 * graph; walking that on another tape compiles the backward pass, once for each set of results that
 * get a gradient. The buffers that the recorded graph holds are what a run must save. */
#include "graph/plan.h"

#include "autograd/autograd.h"

#include <stdlib.h>
#include <string.h>

/* Its arguments are the results' gradients, and its outcomes those of the sources and the results.
 */
typedef struct tn_backward_plan {
    struct tn_backward_plan *next;
    tn_routine routine;
    bool key[]; /* for each result whether it has a gradient, then whether theirs are wanted */
} tn_backward_plan;

typedef struct saved_buffer {
    int number;
    tn_storage *storage;
    int64_t base, version;
} saved_buffer;

typedef struct graph_node {
    tn_custom_node custom;
    tn_graph *graph;
    tn_graph_plan *plan;
    int saved_count;
    saved_buffer saved[];
} graph_node;

static _Thread_local const tn_graph *collecting; /* whose ports get their gradients */

TN_HELPER(graph, .flags = 0);

void tn_free_backward_plans(tn_graph_plan *plan)
{
    for (tn_backward_plan *backward; (backward = plan->backwards); free(backward)) {
        plan->backwards = backward->next;
        tn_routine_free(&backward->routine);
    }
}

/* ---- Compiling ---- */

static tn_status copy_buffers(const tn_tape *forward, tn_tape *tape)
{
    for (int i = 0, number; i < forward->buffer_count; i++) {
        const tn_buffer *buffer = &forward->buffers[i];
        if (tn_tape_add_buffer(tape, buffer->device, buffer->kind, buffer->bytes, &number))
            return TN_ERROR_MEMORY;
        tape->buffers[number].role = buffer->alive ? TN_ROLE_BOUND : TN_ROLE_SCRATCH;
    }
    return TN_OK;
}

/* `lists` has room for four lists of a tensor for each source and result. */
static tn_status record_backward(const tn_graph_plan *plan, tn_backward_plan *backward,
                                 tn_tensor *const *grads, tn_tensor **lists)
{
    tn_routine *routine = &backward->routine;
    int all = plan->recorded_count, results = routine->argument_count, sources = all - results;
    tn_tensor **roots = lists, **seeds = roots + all, **targets = seeds + all,
              **found = targets + all;
    int root_count = 0, target_count = 0;
    for (int i = 0; i < results; i++) {
        routine->arguments[i] = TN_NO_BUFFER;
        if (!grads[i])
            continue;
        roots[root_count] = plan->recorded[sources + i];
        seeds[root_count] = tn_record_argument(&routine->tape, grads[i], &routine->arguments[i]);
        if (tn_failed(seeds[root_count++]))
            return tn_status_of(seeds[root_count - 1]);
    }
    int wanted = backward->key[results] ? all : sources;
    for (int i = 0; i < wanted; i++)
        if (plan->recorded[i]->history)
            targets[target_count++] = plan->recorded[i];
    tn_status status =
        tn_walk_to(&(tn_roots){roots, seeds, root_count}, targets, target_count, found);
    for (int i = 0, next = 0; !status && i < all; i++)
        roots[i] = i < wanted && plan->recorded[i]->history ? found[next++] : NULL;
    return status ? status : tn_close_routine(routine, roots, all);
}

static tn_status compile_backward(const graph_node *node, tn_backward_plan *backward,
                                  tn_tensor *const *grads)
{
    tn_routine *routine = &backward->routine;
    size_t all = (size_t)node->plan->recorded_count;
    routine->argument_count = tn_result_count(node->graph);
    routine->arguments = calloc(all, sizeof(int));
    tn_tensor **lists = calloc(4 * all, sizeof(tn_tensor *));
    tn_status status = lists && routine->arguments
                           ? copy_buffers(&node->plan->forward.tape, &routine->tape)
                           : tn_fail_host_memory(4 * all * sizeof(void *));
    tn_recording recording = {.tape = &routine->tape, .serial = node->plan->serial};
    tn_record_begin(&recording);
    tn_this_thread.no_grad = tn_this_thread.backward = true;
    tn_scope *scope = tn_scope_open();
    if (!status)
        status = record_backward(node->plan, backward, grads, lists);
    tn_scope_close(scope);
    tn_record_end(&recording);
    free(lists);
    node->graph->stats.compilations += !status;
    return status ? status : tn_finish_routine(routine, node->graph->skipped);
}

static tn_status backward_plan_for(const graph_node *node, tn_tensor *const *grads,
                                   tn_backward_plan **found)
{
    int results = tn_result_count(node->graph);
    for (*found = node->plan->backwards; *found; *found = (*found)->next) {
        bool same = (*found)->key[results] == (collecting == node->graph);
        for (int i = 0; same && i < results; i++)
            same = (*found)->key[i] == (grads[i] != NULL);
        if (same)
            return TN_OK;
    }
    tn_backward_plan *backward = calloc(1, sizeof *backward + (size_t)results + 1);
    if (!backward)
        return tn_fail_host_memory(sizeof *backward);
    for (int i = 0; i < results; i++)
        backward->key[i] = grads[i] != NULL;
    backward->key[results] = collecting == node->graph;
    tn_status status = compile_backward(node, backward, grads);
    if (status) {
        tn_routine_free(&backward->routine);
        free(backward);
        return status;
    }
    backward->next = node->plan->backwards;
    *found = node->plan->backwards = backward;
    return TN_OK;
}

/* ---- The node ---- */

static tn_status restore(const graph_node *node, tn_tape *tape)
{
    for (int i = 0; i < node->saved_count; i++) {
        const saved_buffer *saved = &node->saved[i];
        tn_buffer *buffer = &tape->buffers[saved->number];
        buffer->storage = saved->storage;
        buffer->base = saved->base;
        if (buffer->readers && atomic_load(&saved->storage->version) != saved->version)
            return tn_fail(TN_ERROR_AUTOGRAD,
                           "an input, a captured tensor or a result was changed in place after the "
                           "run saved it; write to a copy, or after the backward pass");
    }
    return TN_OK;
}

static void keep_in_ports(const graph_node *node, tn_tensor *const *gradients)
{
    tn_graph *graph = node->graph;
    int inputs = graph->ports[TN_PORT_INPUT].count, sources = tn_source_count(graph);
    for (int i = 0; i < node->plan->recorded_count; i++) {
        tn_port *port = i < inputs     ? &graph->ports[TN_PORT_INPUT].at[i]
                        : i >= sources ? tn_result_port(graph, i - sources)
                                       : NULL;
        if (!port || !port->held || !node->plan->recorded[i]->history || port->gradient)
            continue;
        port->gradient = tn_retain(gradients[i] ? gradients[i] : tn_zeros_like(port->held));
    }
}

static tn_status run_backward(const graph_node *node, tn_tensor *const *grads, tn_tensor **outcomes)
{
    tn_backward_plan *backward = NULL;
    tn_status status = backward_plan_for(node, grads, &backward);
    if (status)
        return status;
    if (!(status = restore(node, &backward->routine.tape)))
        status = tn_routine_run(node->graph, &backward->routine, grads, outcomes);
    tn_routine_done(&backward->routine);
    for (int i = 0; i < node->plan->recorded_count; i++)
        if (outcomes[i] && tn_failed(outcomes[i] = tn_adopt(outcomes[i])))
            status = TN_ERROR_MEMORY;
    if (!status && collecting == node->graph)
        keep_in_ports(node, outcomes);
    return status;
}

static tn_status step_back(tn_custom_node *custom, tn_tensor *const *given, tn_tensor **gradients)
{
    const graph_node *node = (const graph_node *)custom;
    if (!tn_this_thread.no_grad)
        return tn_fail(TN_ERROR_AUTOGRAD,
                       "a graph's results have no second derivative; call tn_grad "
                       "in its trace, or skip its pass `lower`");
    size_t results = (size_t)tn_result_count(node->graph), all = (size_t)node->plan->recorded_count;
    tn_tensor **grads = calloc(results + all, sizeof(tn_tensor *));
    tn_status status = grads ? TN_OK : tn_fail_host_memory((results + all) * sizeof(void *));
    for (size_t i = 0; !status && i < results; i++)
        status = given[i] ? tn_status_of(grads[i] = tn_contiguous(given[i])) : TN_OK;
    tn_graph_lock(node->graph);
    if (!status && !(status = run_backward(node, grads, grads + results)))
        memcpy(gradients, grads + results, (all - results) * sizeof(tn_tensor *));
    tn_graph_unlock(node->graph);
    free(grads);
    return status ? tn_fail_in(status, "the gradient of a graph") : TN_OK;
}

static void release_saved(tn_custom_node *custom)
{
    graph_node *node = (graph_node *)custom;
    while (node->saved_count > 0)
        tn_storage_release(node->saved[--node->saved_count].storage);
}

static void destroy(tn_custom_node *custom)
{
    graph_node *node = (graph_node *)custom;
    release_saved(custom);
    tn_plan_release(node->plan);
    tn_graph_release(node->graph);
    free(node);
}

tn_status tn_attach_history(tn_graph *graph, tn_graph_plan *plan, const tn_binding *binding,
                            tn_tensor **results)
{
    const tn_routine *forward = &plan->forward;
    graph_node *own = malloc(sizeof *own + (size_t)forward->home_count * sizeof(saved_buffer));
    if (!own)
        return tn_fail_host_memory(sizeof *own);
    *own = (graph_node){{step_back, release_saved, destroy}, graph, plan, 0};
    atomic_fetch_add(&graph->references, 1);
    atomic_fetch_add(&plan->references, 1);
    for (int i = 0; i < forward->home_count; i++) {
        const tn_buffer *buffer = &forward->tape.buffers[forward->homes[i]];
        if (buffer->alive)
            own->saved[own->saved_count++] =
                (saved_buffer){forward->homes[i], tn_storage_retain(buffer->storage), buffer->base,
                               atomic_load(&buffer->storage->version)};
    }
    tn_node *node = tn_new_custom_node(&graph_op, &own->custom, binding->tensors,
                                       binding->source_count, tn_result_count(graph));
    if (!node) {
        destroy(&own->custom);
        return tn_status_of(tn_out_of_memory());
    }
    for (int i = 0; i < node->output_count; i++)
        if (plan->recorded[binding->source_count + i]->history)
            tn_set_history(results[i], &node->history, i);
    return TN_OK;
}

tn_status tn_backward_to_ports(tn_graph *graph, tn_tensor *output, tn_tensor *cotangent)
{
    collecting = graph;
    tn_status status = tn_backward_with(output, cotangent);
    collecting = NULL;
    return status;
}
