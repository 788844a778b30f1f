/* Computes a cheap value again in the backward pass, if its inputs last until then anyway. So the
 * result of a layer norm, say, takes no memory in between. */
#include "graph/passes.h"

#include <stdlib.h>

/* A smaller value is not worth a launch, and a longer program takes too long. */
enum { LEAST_BYTES = 256 << 10, MOST_INSTRUCTIONS = 12 };

typedef struct fate {
    int last_use;   /* over the whole tape */
    int copy;       /* the buffer that takes its place in the backward pass, or 0 */
    bool read_back; /* the backward pass has read it */
} fate;

static bool is_cheap(const tn_step *step)
{
    if (step->output_count != 1 || step->constant || tn_is_backward(step))
        return false;
    return step->call
               ? tn_is_op(step, "layer_norm") || tn_is_op(step, "rms_norm")
               : tn_is_kind(step, TN_KERNEL_MAP) && step->instruction_count <= MOST_INSTRUCTIONS;
}

/* `position` is that of the buffer's first reader in the backward pass. A value that nothing has
 * read by then would only be made twice. */
static bool is_worth_dropping(const tn_tape *tape, const fate *fates, int number, int position)
{
    const tn_buffer *buffer = &tape->buffers[number];
    if (buffer->role != TN_ROLE_SCRATCH || buffer->writers != 1 || buffer->bytes < LEAST_BYTES ||
        buffer->last_touch == buffer->last_write || !is_cheap(tape->steps[buffer->last_write]))
        return false;
    const tn_step *producer = tape->steps[buffer->last_write];
    for (int i = 0; i < producer->input_count; i++) {
        const int source = producer->uses[i].buffer;
        const tn_buffer *input = &tape->buffers[source];
        const bool lasts = fates[source].last_use >= position && !fates[source].copy;
        if (input->last_write >= buffer->last_write ||
            (input->role == TN_ROLE_SCRATCH && !input->constant && !lasts))
            return false;
    }
    return true;
}

static tn_status repeat_producer(tn_tape *tape, int number, int *copy, tn_step **again)
{
    const tn_buffer buffer = tape->buffers[number];
    if (tn_tape_add_buffer(tape, buffer.device, buffer.kind, buffer.bytes, copy))
        return TN_ERROR_MEMORY;
    tape->buffers[*copy].unchecked = buffer.unchecked;
    if (!(*again = tn_step_copy(tape->steps[buffer.last_write])))
        return tn_fail_host_memory(sizeof **again);
    (*again)->uses[(*again)->input_count].buffer = *copy;
    for (int i = 0; i < (*again)->member_count; i++)
        (*again)->members[i].backward = true;
    return TN_OK;
}

/* Lists in `steps` the new ones that this step needs before it. */
static tn_status serve(tn_tape *tape, fate *fates, int position, tn_step **steps, int *count)
{
    tn_step *step = tape->steps[position];
    for (int i = 0; i < step->input_count; i++) {
        const int number = step->uses[i].buffer;
        fate *f = &fates[number];
        if (tn_is_backward(step) && !f->read_back &&
            is_worth_dropping(tape, fates, number, position)) {
            if (repeat_producer(tape, number, &f->copy, &steps[*count]))
                return TN_ERROR_MEMORY;
            ++*count;
        }
        f->read_back |= tn_is_backward(step);
    }
    return TN_OK;
}

static tn_status add_repeats(tn_tape *tape, fate *fates, tn_step **steps, int *count)
{
    for (int position = 0; position < tape->step_count; position++)
        for (int i = 0; i < tn_use_count(tape->steps[position]); i++)
            fates[tape->steps[position]->uses[i].buffer].last_use = position;
    tn_status status = TN_OK;
    for (int position = 0; position < tape->step_count; position++) {
        status = status ? status : serve(tape, fates, position, steps, count);
        tn_tape_note(tape, position);
        tn_step *step = steps[(*count)++] = tape->steps[position];
        for (int i = 0; i < step->input_count; i++)
            if (fates[step->uses[i].buffer].copy)
                step->uses[i].buffer = fates[step->uses[i].buffer].copy;
    }
    return status;
}

tn_status tn_recompute_values(tn_tape *tape)
{
    const int capacity = 2 * tape->step_count + 1; /* none is repeated twice */
    /* A later forward step may read a copy, so those have fates too. */
    fate *fates = calloc((size_t)tape->buffer_count + (size_t)tape->step_count + 1, sizeof *fates);
    tn_step **steps = calloc((size_t)capacity, sizeof(tn_step *));
    if (!fates || !steps) {
        free(fates);
        free((void *)steps);
        return tn_fail_host_memory((size_t)tape->buffer_count * sizeof *fates);
    }
    int count = 0;
    const tn_status status = add_repeats(tape, fates, steps, &count);
    free(fates);
    free((void *)tape->steps);
    tape->steps = steps;
    tape->step_count = count;
    tape->step_capacity = capacity;
    return status;
}
