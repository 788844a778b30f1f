/* Reads through copies and fills. Views themselves are strides by now; this removes the copies that
 * they needed, and the tensors that scalars became. The dead pass then drops those steps. */
#include "graph/passes.h"
#include "graph/splice.h"

static bool is_copy(const tn_step *step)
{
    return step->instruction_count == 1 && step->input_count == 1;
}

static bool is_fill(const tn_step *step)
{
    return step->input_count == 0 && step->instruction_count <= 3 &&
           !tn_has_opcode(step, TN_OPCODE_INDEX);
}

/* Any kind of step may read the source of a copy that kept the strides. */
static bool read_source(tn_tape *tape, const tn_step *copy, tn_step *consumer, int input)
{
    const tn_use *source = &copy->uses[0], *written = &copy->uses[1];
    tn_use *use = &consumer->uses[input];
    tn_buffer *from = &tape->buffers[source->buffer], *to = &tape->buffers[written->buffer];
    bool whole = copy->rank == 1 && source->strides[0] == 1 && written->strides[0] == 1 &&
                 to->role == TN_ROLE_SCRATCH && use->dtype == written->dtype &&
                 (size_t)copy->shape[0] * tn_dtype_size(written->dtype) == to->bytes;
    if (!whole || from->kind != to->kind || from->device != to->device)
        return false;
    for (int i = consumer->input_count; i < tn_use_count(consumer); i++)
        if (consumer->uses[i].buffer == source->buffer)
            return false;
    use->buffer = source->buffer;
    use->offset += source->offset;
    from->readers++;
    to->readers--;
    return true;
}

static tn_status fold(tn_tape *tape, int from, int to, int input, bool *changed)
{
    const tn_step *producer = tape->steps[from];
    tn_step *consumer = tape->steps[to];
    if (!tn_is_kind(producer, TN_KERNEL_MAP) || producer->output_count != 1 ||
        !tn_inputs_are_intact(tape, from, true))
        return TN_OK;
    if (is_copy(producer) && (*changed = read_source(tape, producer, consumer, input)))
        return TN_OK;
    /* A copy that gathers scattered elements for several readers is worth keeping. */
    bool only_reader = tape->buffers[consumer->uses[input].buffer].readers == 1 &&
                       tn_step_positions(consumer) <= tn_step_positions(producer);
    tn_draft fused;
    *changed = (is_fill(producer) || (is_copy(producer) && only_reader)) &&
               (tn_is_kind(consumer, TN_KERNEL_MAP) || tn_is_kind(consumer, TN_KERNEL_REDUCE)) &&
               tn_splice(tape, producer, consumer, input, false, &fused);
    return *changed ? tn_tape_replace(tape, to, &fused.step) : TN_OK;
}

tn_status tn_fold_views(tn_tape *tape)
{
    return tn_improve_inputs(tape, fold);
}
