/* Drops the steps, and the outputs of maps, that nothing needs. */
#include "graph/passes.h"
#include "graph/splice.h"

static bool is_needed(const tn_tape *tape, const tn_use *use)
{
    const tn_buffer *buffer = &tape->buffers[use->buffer];
    return buffer->role != TN_ROLE_SCRATCH || buffer->last_touch != TN_NO_STEP;
}

static tn_status drop_dead_outputs(tn_tape *tape, int position)
{
    tn_draft draft;
    tn_draft_from(&draft, tape->steps[position]);
    for (int i = draft.step.output_count - 1; i >= 0; i--)
        if (!is_needed(tape, &draft.uses[draft.step.input_count + i]))
            tn_drop_output(&draft.step, i);
    tn_prune(&draft.step);
    return tn_tape_replace(tape, position, &draft.step);
}

/* Marks the indices of a forward check that is dropped, and the integers that they came from. */
static void mark_unchecked(tn_tape *tape, const tn_step *step, bool is_dropped)
{
    bool unchecked = is_dropped && tn_may_refuse(step) && !tn_is_backward(step);
    for (int i = step->input_count; i < tn_use_count(step); i++)
        unchecked |= tape->buffers[step->uses[i].buffer].unchecked;
    for (int i = 0; unchecked && i < step->input_count; i++)
        tape->buffers[step->uses[i].buffer].unchecked |=
            tn_dtype_in(step->uses[i].dtype, TN_INTEGERS);
}

/* From the end, so that a buffer has been touched only if a step that stays comes after. */
tn_status tn_drop_dead_steps(tn_tape *tape)
{
    tn_status status = TN_OK;
    for (int position = tape->step_count - 1; !status && position >= 0; position--) {
        const tn_step *step = tape->steps[position];
        int needed = 0;
        for (int i = step->input_count; i < tn_use_count(step); i++)
            needed += is_needed(tape, &step->uses[i]);
        const bool is_dropped = !needed && !tn_acts_outside(step);
        mark_unchecked(tape, step, is_dropped);
        if (is_dropped)
            status = tn_tape_replace(tape, position, NULL);
        else if (needed < step->output_count && tn_is_kind(step, TN_KERNEL_MAP))
            status = drop_dead_outputs(tape, position);
        tn_tape_note(tape, position);
    }
    return status;
}
