/* Running a routine: give its buffers their memory, and make its steps. */
#include "graph/plan.h"

#include "dispatch/launch.h"

/* ---- Steps ---- */

tn_operand tn_operand_for(const tn_tape *tape, const tn_use *use)
{
    const tn_buffer *buffer = &tape->buffers[use->buffer];
    int64_t first = buffer->base >> __builtin_ctzll(tn_dtype_size(use->dtype));
    return (tn_operand){tape->buffers[buffer->home].storage->buffer, first + use->offset,
                        use->strides, use->dtype};
}

static tn_status launch(const tn_step *step, const tn_operand *operands)
{
    return tn_kernel_launch(step->kernel, step->device,
                            &(tn_launch){.rank = step->rank,
                                         .inner_rank = step->inner_rank,
                                         .shape = step->shape,
                                         .input_count = step->input_count,
                                         .output_count = step->output_count,
                                         .inputs = operands,
                                         .outputs = operands + step->input_count,
                                         .immediates = step->immediates,
                                         .index_stride = step->index_stride,
                                         .index_minimum = step->index_minimum,
                                         .index_limit = step->index_limit});
}

static tn_status run_member(const tn_tape *tape, const tn_step *step, void *context)
{
    (void)context;
    return tn_run_launch(tape, step);
}

tn_status tn_run_launch(const tn_tape *tape, const tn_step *step)
{
    tn_operand operands[TN_MAX_OPERANDS];
    for (int i = 0; i < tn_use_count(step); i++)
        operands[i] = tn_operand_for(tape, &step->uses[i]);
    tn_status status = launch(step, operands);
    if (status == TN_ERROR_UNSUPPORTED && step->member_count > 1)
        return tn_run_members(tape, step, run_member, NULL, NULL);
    return status;
}

/* In the current scope. The outline's offset counts from the start of the buffer. */
static tn_tensor *tensor_in(const tn_tape *tape, int number, const tn_tensor *outline,
                            int64_t offset)
{
    if (number == TN_NO_BUFFER)
        return tn_empty_on(outline->device, TN_MEMORY_DEVICE, outline->layout.shape,
                           outline->dtype);
    tn_layout layout = outline->layout;
    layout.offset = tn_operand_for(tape, &(tn_use){number, outline->dtype, offset, {0}}).offset;
    tn_tensor *x =
        tn_tensor_over(tape->buffers[tape->buffers[number].home].storage, &layout, outline->dtype);
    if (!tn_failed(x))
        x->detached = outline->detached;
    return x;
}

static tn_status find_tensors(const tn_tape *tape, const tn_step *step, int count,
                              tn_tensor **tensors)
{
    tn_status status = TN_OK;
    for (int i = 0; !status && i < count; i++) {
        tn_tensor *outline = tensors[i] = step->call->tensors[i];
        const tn_use *use = step->call->uses[i] < 0 ? NULL : &step->uses[step->call->uses[i]];
        if (outline && (use || outline->count == 0))
            status = tn_status_of(tensors[i] = tensor_in(tape, use ? use->buffer : TN_NO_BUFFER,
                                                         outline, use ? use->offset : 0));
    }
    return status;
}

static tn_status run_call(const tn_tape *tape, const tn_step *step, bool watched)
{
    const tn_deferred *call = step->call;
    int inputs = call->op->def.input_count, outputs = call->inference.output_count;
    tn_tensor *tensors[TN_MAX_INPUTS + TN_MAX_OUTPUTS];
    tn_status status = find_tensors(tape, step, inputs + outputs, tensors);
    if (status)
        return status;
    tn_invocation invocation = {.call = {call->op, tensors, inputs, call->attributes, step->device,
                                         .output_count = outputs},
                                .memory = call->memory,
                                .planned = tensors + inputs,
                                .inference = call->inference};
    invocation.call.outputs = invocation.outputs;
    status = watched ? tn_intercept_step(step, &invocation) : tn_execute(&invocation);
    if (status)
        return status;
    /* A named kernel that declined has left the results to the lowering. */
    for (int i = 0; !status && i < outputs; i++)
        if (invocation.outputs[i] != tensors[inputs + i])
            status = tn_launch_copy(tensors[inputs + i], invocation.outputs[i]);
    tn_release_outputs(&invocation, outputs);
    return status;
}

static tn_status run_step(const tn_tape *tape, const tn_step *step, bool watched)
{
    if (!step->call && !watched)
        return tn_run_launch(tape, step);
    tn_scope *scope = tn_scope_open();
    tn_status status = step->call ? run_call(tape, step, watched) : tn_run_watched(tape, step);
    tn_scope_close(scope);
    return status;
}

static bool writes_in_place(const tn_tape *tape, const tn_step *step)
{
    for (int i = step->input_count; !step->constant && i < tn_use_count(step); i++) {
        tn_role role = tape->buffers[step->uses[i].buffer].role;
        if (role == TN_ROLE_BOUND || role == TN_ROLE_FIXED)
            return true;
    }
    return false;
}

/* A run has its buffers before it starts, but kernels and their working memory come on the way. */
static tn_status fail_after(const tn_tape *tape, int steps_run, tn_status status)
{
    int writes = 0;
    for (int position = 0; position < steps_run; position++)
        writes += writes_in_place(tape, tape->steps[position]);
    if (writes)
        tn_error_append("; %d of the run's writes in place were done, so a training step may have "
                        "updated some of its parameters",
                        writes);
    return status;
}

static tn_status run_steps(const tn_routine *routine)
{
    for (int position = 0; position < routine->tape.step_count; position++) {
        const tn_step *step = routine->tape.steps[position];
        if (step->constant && routine->has_run)
            continue;
        tn_status status =
            run_step(&routine->tape, step, tn_is_intercepted() && tn_is_watched(step));
        if (status)
            return fail_after(&routine->tape, position,
                              tn_fail(status, "step %d (%s): %s", position, tn_name_step(step).text,
                                      tn_last_error()));
    }
    return TN_OK;
}

/* ---- Memory ---- */

static tn_status find_arena(tn_graph *graph, tn_buffer *buffer)
{
    tn_storage **arena = &graph->arenas[buffer->device->number][buffer->kind];
    tn_status status = TN_OK;
    if (!*arena || (*arena)->capacity < buffer->bytes) {
        tn_storage_release(*arena);
        *arena = NULL;
        status = tn_storage_new(buffer->device, buffer->bytes, buffer->kind, arena);
    }
    buffer->storage = *arena;
    graph->stats.scratch_bytes += (int64_t)buffer->bytes;
    return status;
}

static tn_status give_memory(tn_graph *graph, tn_routine *routine, tn_tensor *const *arguments)
{
    tn_buffer *buffers = routine->tape.buffers;
    for (int i = 0; i < routine->argument_count; i++) {
        int number = routine->arguments[i];
        if (number != TN_NO_BUFFER && buffers[number].role == TN_ROLE_BOUND) {
            buffers[number].storage = arguments[i]->storage;
            buffers[number].base =
                arguments[i]->layout.offset * (int64_t)tn_dtype_size(arguments[i]->dtype);
        }
    }
    tn_status status = TN_OK;
    graph->stats.scratch_bytes = 0;
    for (int i = 0; !status && i < routine->home_count; i++) {
        tn_buffer *buffer = &buffers[routine->homes[i]];
        if (buffer->role == TN_ROLE_ARENA)
            status = find_arena(graph, buffer);
        else if (!buffer->storage && buffer->role != TN_ROLE_BOUND)
            status = tn_storage_new(buffer->device, buffer->bytes, buffer->kind, &buffer->storage);
    }
    return status;
}

static tn_status give_outcomes(const tn_routine *routine, tn_tensor **outcomes)
{
    tn_status status = TN_OK;
    for (int i = 0; !status && i < routine->outcome_count; i++) {
        const tn_outcome *outcome = &routine->outcomes[i];
        if (!outcome->outline)
            continue;
        tn_tensor *x = tensor_in(&routine->tape, outcome->buffer, outcome->outline,
                                 outcome->outline->layout.offset);
        status = tn_status_of(outcomes[i] = tn_retain(x));
    }
    for (int i = 0; status && i < routine->outcome_count; i++) {
        tn_release(outcomes[i]);
        outcomes[i] = NULL;
    }
    return status;
}

tn_status tn_routine_run(tn_graph *graph, tn_routine *routine, tn_tensor *const *arguments,
                         tn_tensor **outcomes)
{
    tn_status status = give_memory(graph, routine, arguments);
    if (status)
        return status;
    graph->stats.steps = routine->tape.step_count;
    status = run_steps(routine);
    routine->has_run |= !status;
    for (int i = 0; i < routine->home_count; i++) {
        const tn_buffer *buffer = &routine->tape.buffers[routine->homes[i]];
        if (buffer->writers && buffer->role != TN_ROLE_RESULT && !buffer->constant)
            atomic_fetch_add(&buffer->storage->version, 1);
    }
    tn_scope *scope = tn_scope_open();
    if (!status && (status = give_outcomes(routine, outcomes)))
        fail_after(&routine->tape, routine->tape.step_count, status);
    tn_scope_close(scope);
    return status;
}

void tn_routine_done(tn_routine *routine)
{
    for (int i = 0; i < routine->home_count; i++) {
        tn_buffer *buffer = &routine->tape.buffers[routine->homes[i]];
        tn_storage *storage = buffer->storage;
        if (buffer->role != TN_ROLE_FIXED)
            buffer->storage = NULL; /* first, for a child that is forked in between */
        if (buffer->role == TN_ROLE_RESULT)
            tn_storage_release(storage);
    }
}
