/* Compiling: replay the graph on recording devices, and run the passes over the tape. */
#include "graph/plan.h"

#include "autograd/autograd.h"

#include <stdlib.h>

const tn_value *tn_source_value(const tn_graph *graph, int source)
{
    const tn_ports *inputs = &graph->ports[TN_PORT_INPUT];
    return &graph->values[source < inputs->count ? inputs->at[source].value
                                                 : graph->captures[source - inputs->count].value];
}

bool tn_holds_gradient(const tn_graph *graph, const tn_binding *binding, int source)
{
    return graph->holds_gradients && binding->tensors[source]->history &&
           (source < binding->input_count || tn_source_value(graph, source)->touches_gradient);
}

/* ---- Tensors on the recording devices ---- */

/* With `shared`, a view of that tensor's buffer. */
static tn_tensor *recorded_like(const tn_tensor *x, const tn_layout *layout, tn_tensor *shared)
{
    tn_device *device = x->device;
    tn_storage *storage = shared ? shared->storage : NULL;
    tn_status status = tn_recording_device(&device);
    if (!status && !x->count)
        return tn_empty_on(device, tn_memory_of(x), layout->shape, x->dtype);
    if (status || (!shared && (status = tn_storage_new(device, 1, tn_memory_of(x), &storage))))
        return tn_error(status);
    tn_tensor *recorded = tn_tensor_over(storage, layout, x->dtype);
    storage->read_only = x->storage && x->storage->read_only;
    storage->grad_holders += tn_base_needs_grad(x);
    if (!shared)
        tn_storage_release(storage);
    if (!tn_failed(recorded))
        recorded->detached = x->detached;
    return recorded;
}

/* Its offset is not compiled in, so that one plan serves every batch of a data set. Nor is an empty
 * one bound: it may have storage in one run and none in the next. */
tn_tensor *tn_record_argument(tn_tape *tape, const tn_tensor *x, int *buffer)
{
    tn_layout layout = x->layout;
    layout.offset = 0;
    tn_tensor *recorded = recorded_like(x, &layout, NULL);
    *buffer = x->count ? tn_buffer_of(recorded) : TN_NO_BUFFER;
    if (*buffer != TN_NO_BUFFER)
        tape->buffers[*buffer].role = TN_ROLE_BOUND;
    return recorded;
}

typedef struct compiler {
    const tn_graph *graph;
    const tn_binding *binding;
    tn_graph_plan *plan;
    tn_table by_storage; /* the first capture over each */
    /* The sources, the results, and the gradient that each source is left with. */
    tn_tensor **recorded;
} compiler;

static tn_tensor *record_capture(compiler *c, int source)
{
    const tn_tensor *x = c->binding->tensors[source];
    int first = x->storage ? tn_table_get(&c->by_storage, (uintptr_t)x->storage) : -1;
    tn_tensor *recorded = recorded_like(x, &x->layout, first < 0 ? NULL : c->recorded[first]);
    int number = c->plan->forward.arguments[source] = tn_buffer_of(recorded);
    if (first >= 0 || number == TN_NO_BUFFER)
        return recorded;
    tn_buffer *buffer = &c->plan->forward.tape.buffers[number];
    buffer->role = TN_ROLE_FIXED;
    buffer->storage = tn_storage_retain(x->storage);
    buffer->constant =
        c->graph->vertices[tn_source_value(c->graph, source)->vertex].kind == TN_VERTEX_CONSTANT;
    return tn_table_put(&c->by_storage, (uintptr_t)x->storage, source) ? tn_error(TN_ERROR_MEMORY)
                                                                       : recorded;
}

static tn_status record_source(compiler *c, int source)
{
    tn_routine *forward = &c->plan->forward;
    int beside = c->binding->source_count + source;
    const tn_tensor *x = c->binding->tensors[source], *held = c->binding->tensors[beside];
    tn_scope *scope = tn_scope_open();
    tn_tensor *recorded = source < c->binding->input_count
                              ? tn_record_argument(&forward->tape, x, &forward->arguments[source])
                              : record_capture(c, source);
    if (x->history && !tn_failed(recorded))
        recorded = tn_new_leaf(recorded);
    tn_status status = tn_status_of(recorded);
    forward->arguments[beside] = TN_NO_BUFFER;
    if (!status && held) {
        tn_tensor *gradient = tn_record_argument(&forward->tape, held, &forward->arguments[beside]);
        if (!(status = tn_status_of(gradient)))
            tn_hold_grad(tn_node_of(recorded), gradient);
    }
    c->recorded[source] = tn_retain(recorded);
    tn_scope_close(scope);
    return status;
}

/* ---- Routines ---- */

tn_status tn_close_routine(tn_routine *routine, tn_tensor *const *outcomes, int count)
{
    if (!(routine->outcomes = calloc((size_t)count + 1, sizeof(tn_outcome))))
        return tn_fail_host_memory((size_t)count * sizeof(tn_outcome));
    routine->outcome_count = count;
    for (int i = 0; i < count; i++) {
        if (!outcomes[i])
            continue;
        tn_outcome *outcome = &routine->outcomes[i];
        *outcome = (tn_outcome){tn_buffer_of(outcomes[i]), tn_tensor_outline(outcomes[i])};
        if (!outcome->outline)
            return tn_status_of(tn_out_of_memory());
        outcome->outline->device = tn_real_device(outcomes[i]);
        outcome->outline->detached = outcomes[i]->detached;
    }
    for (int i = 0; i < routine->tape.buffer_count; i++)
        if (routine->tape.buffers[i].alive && routine->tape.buffers[i].role == TN_ROLE_SCRATCH)
            routine->tape.buffers[i].role = TN_ROLE_RESULT;
    return TN_OK;
}

tn_status tn_finish_routine(tn_routine *routine, uint32_t skipped)
{
    tn_tape *tape = &routine->tape;
    tn_status status = tn_run_passes(tape, skipped);
    int capacity = 0;
    for (int i = 0; !status && i < tape->buffer_count; i++)
        if (tape->buffers[i].role != TN_ROLE_SCRATCH &&
            !(status = TN_RESERVE(routine->homes, capacity, routine->home_count + 1)))
            routine->homes[routine->home_count++] = i;
    return status;
}

void tn_routine_free(tn_routine *routine)
{
    for (int i = 0; i < routine->outcome_count; i++)
        tn_release(routine->outcomes[i].outline);
    tn_tape_free(&routine->tape);
    free(routine->arguments);
    free(routine->outcomes);
    free(routine->homes);
}

/* ---- Plans ---- */

static void release_all(tn_tensor **tensors, int count)
{
    for (int i = 0; i < count; i++) {
        tn_release(tensors[i]);
        tensors[i] = NULL;
    }
}

void tn_plan_release(tn_graph_plan *plan)
{
    if (!plan || atomic_fetch_sub(&plan->references, 1) != 1)
        return;
    tn_free_backward_plans(plan);
    release_all(plan->recorded, plan->recorded_count);
    tn_routine_free(&plan->forward);
    free(plan->recorded);
    free(plan->written);
    free(plan->key);
    free(plan);
}

static bool has_derivatives(const compiler *c)
{
    bool wanted = false;
    for (int i = 0; i < tn_result_count(c->graph); i++)
        wanted |= c->recorded[c->binding->source_count + i]->history != NULL;
    for (int i = 0; i < c->binding->source_count; i++)
        wanted &= !(c->plan->written[i] && c->recorded[i]->history);
    return wanted && !tn_this_thread.no_grad && !c->graph->calls_backward;
}

/* Without its history a result pins none of the values that were saved on the way to it. */
static tn_status forget_histories(compiler *c)
{
    tn_tensor **results = c->recorded + c->binding->source_count;
    for (int i = 0; i < tn_result_count(c->graph); i++) {
        tn_tensor *plain = tn_tensor_alias(results[i]);
        if (!plain)
            return tn_status_of(tn_out_of_memory());
        tn_release(results[i]);
        results[i] = plain;
    }
    return TN_OK;
}

static tn_status record(compiler *c)
{
    const tn_binding *binding = c->binding;
    tn_routine *forward = &c->plan->forward;
    int sources = binding->source_count, results = tn_result_count(c->graph);
    tn_status status = TN_OK;
    for (int i = 0; !status && i < sources; i++)
        status = record_source(c, i);
    tn_arguments arguments = {c->recorded, c->recorded + binding->input_count, binding->dimensions,
                              tn_recording_device};
    if (status || (status = tn_replay_graph(c->graph, &arguments, c->recorded + sources)))
        return status;
    for (int i = 0; i < sources; i++)
        if (tn_holds_gradient(c->graph, binding, i))
            c->recorded[sources + results + i] = tn_held_grad(tn_node_of(c->recorded[i]));
    tn_tape_count(&forward->tape);
    for (int i = 0; i < 2 * sources; i++)
        c->plan->written[i] = forward->arguments[i] != TN_NO_BUFFER &&
                              forward->tape.buffers[forward->arguments[i]].writers > 0;
    if (has_derivatives(c))
        c->plan->recorded_count = sources + results;
    else
        status = forget_histories(c);
    return status ? status : tn_close_routine(forward, c->recorded + sources, results + sources);
}

tn_status tn_compile(const tn_graph *graph, const tn_binding *binding, uint32_t skipped,
                     tn_graph_plan **result)
{
    size_t sources = (size_t)binding->source_count,
           all = 2 * sources + (size_t)tn_result_count(graph);
    tn_graph_plan *plan = *result = calloc(1, sizeof *plan);
    if (!plan)
        return tn_fail_host_memory(sizeof *plan);
    plan->references = 1;
    plan->recorded = calloc(all + 1, sizeof(tn_tensor *));
    plan->written = calloc(2 * sources + 1, sizeof(bool));
    plan->forward.arguments = calloc(2 * sources + 1, sizeof(int));
    plan->forward.argument_count = 2 * binding->source_count;
    tn_status status = TN_OK;
    if (plan->recorded && plan->written && plan->forward.arguments) {
        compiler c = {graph, binding, plan, .recorded = plan->recorded};
        tn_recording recording = {.tape = &plan->forward.tape};
        tn_record_begin(&recording);
        status = record(&c);
        tn_record_end(&recording);
        tn_table_free(&c.by_storage);
        plan->serial = recording.serial;
        release_all(plan->recorded + plan->recorded_count, (int)all - plan->recorded_count);
    } else {
        status = tn_fail_host_memory(all * sizeof(tn_tensor *));
    }
    if (status || (status = tn_finish_routine(&plan->forward, skipped))) {
        tn_plan_release(plan);
        *result = NULL;
    }
    return status;
}
