/* Moves each map down into the first map or reduce that reads it. What others read of it becomes
 * one more output of a map, so that a chain with branches is one pass too. */
#include "graph/passes.h"
#include "graph/splice.h"

static bool outputs_are_untouched(const tn_tape *tape, int position)
{
    const tn_step *step = tape->steps[position];
    for (int i = step->input_count; i < tn_use_count(step); i++)
        if (tape->buffers[step->uses[i].buffer].last_touch != position)
            return false;
    return true;
}

static tn_status fuse(tn_tape *tape, int from, int to, int input, bool *changed)
{
    const tn_step *producer = tape->steps[from], *consumer = tape->steps[to];
    tn_draft fused;
    *changed = tn_is_kind(producer, TN_KERNEL_MAP) &&
               (tn_is_kind(consumer, TN_KERNEL_MAP) || tn_is_kind(consumer, TN_KERNEL_REDUCE)) &&
               producer->constant == consumer->constant && outputs_are_untouched(tape, from) &&
               tn_inputs_are_intact(tape, from, false) &&
               tn_splice(tape, producer, consumer, input, true, &fused);
    if (!*changed)
        return TN_OK;
    tn_status status = tn_tape_replace(tape, to, &fused.step);
    return status ? status : tn_tape_replace(tape, from, NULL);
}

tn_status tn_fuse_maps(tn_tape *tape)
{
    return tn_improve_inputs(tape, fuse);
}
