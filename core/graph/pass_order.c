/* Moves each map that needs no new memory up to where its inputs are ready. So an optimiser updates
 * a parameter while its gradient is in the cache, and the next gradient takes that one's place. */
#include "graph/passes.h"

#include <stdlib.h>

enum { FEW_BYTES = 256 }; /* an optimiser's coefficients, say */

/* A step runs after the one that stays at its anchor, and after earlier ones with the same anchor.
 * The buffers' notes hold anchors here, not positions. */

static bool is_movable(const tn_tape *tape, const tn_step *step)
{
    bool movable = tn_is_kind(step, TN_KERNEL_MAP) && !step->constant;
    for (int i = step->input_count; movable && i < tn_use_count(step); i++) {
        const tn_buffer *buffer = &tape->buffers[step->uses[i].buffer];
        movable = buffer->role != TN_ROLE_SCRATCH || buffer->bytes <= FEW_BYTES;
    }
    return movable;
}

static bool frees_memory(const tn_tape *tape, const tn_step *step)
{
    for (int i = 0; i < step->input_count; i++) {
        const tn_buffer *buffer = &tape->buffers[step->uses[i].buffer];
        if (buffer->role == TN_ROLE_SCRATCH && buffer->bytes > FEW_BYTES && !buffer->constant)
            return true;
    }
    return false;
}

/* Whether it reads unchecked indices. The integers that it makes of them are then unchecked too. */
static bool follow_unchecked(tn_tape *tape, const tn_step *step)
{
    bool unchecked = false;
    for (int i = 0; i < step->input_count; i++)
        unchecked |= tape->buffers[step->uses[i].buffer].unchecked;
    for (int i = step->input_count; unchecked && i < tn_use_count(step); i++)
        tape->buffers[step->uses[i].buffer].unchecked |=
            tn_dtype_in(step->uses[i].dtype, TN_INTEGERS);
    return unchecked;
}

/* Nothing passes a step that may refuse its data, so that a bad batch changes no state. The indices
 * of a backward pass have been through the forward one, unless that step was dropped. */
static bool is_barrier(const tn_step *step, bool reads_unchecked)
{
    return tn_acts_outside(step) ||
           (tn_may_refuse(step) && (reads_unchecked || !tn_is_backward(step)));
}

static int greater(int a, int b)
{
    return a > b ? a : b;
}

static void find_earliest(tn_tape *tape, int *anchors)
{
    for (int position = 0, barrier = 0; position < tape->step_count; position++) {
        const tn_step *step = tape->steps[position];
        int anchor = is_movable(tape, step) ? barrier : position;
        for (int i = 0; i < tn_use_count(step); i++) {
            const tn_buffer *buffer = &tape->buffers[step->uses[i].buffer];
            anchor =
                greater(anchor, i < step->input_count ? buffer->last_write : buffer->last_touch);
        }
        for (int i = 0; i < tn_use_count(step); i++) {
            tn_buffer *buffer = &tape->buffers[step->uses[i].buffer];
            buffer->last_touch = greater(buffer->last_touch, anchor);
            buffer->last_write = i < step->input_count ? buffer->last_write : anchor;
        }
        anchors[position] = anchor;
        barrier = is_barrier(step, follow_unchecked(tape, step)) ? position : barrier;
    }
}

/* A step that frees nothing goes up only as far as those that depend on it do. From the end, the
 * notes hold the least anchor of a later write, and of a later use. */
static void move_no_more_than_needed(tn_tape *tape, int *anchors)
{
    for (int i = 0; i < tape->buffer_count; i++)
        tape->buffers[i].last_write = tape->buffers[i].last_touch = tape->step_count;
    for (int position = tape->step_count - 1; position >= 0; position--) {
        const tn_step *step = tape->steps[position];
        int anchor = frees_memory(tape, step) ? anchors[position] : position;
        for (int i = 0; i < tn_use_count(step); i++) {
            const tn_buffer *buffer = &tape->buffers[step->uses[i].buffer];
            const int needed = i < step->input_count ? buffer->last_write : buffer->last_touch;
            anchor = needed < anchor ? needed : anchor;
        }
        for (int i = 0; i < tn_use_count(step); i++) {
            tn_buffer *buffer = &tape->buffers[step->uses[i].buffer];
            buffer->last_touch = anchor < buffer->last_touch ? anchor : buffer->last_touch;
            buffer->last_write = i < step->input_count ? buffer->last_write : anchor;
        }
        anchors[position] = anchor;
    }
}

tn_status tn_order_steps(tn_tape *tape)
{
    const size_t count = (size_t)tape->step_count;
    int *anchors = calloc(2 * count + 1, sizeof *anchors);
    tn_step **steps = calloc(count + 1, sizeof(tn_step *));
    if (!anchors || !steps) {
        free(anchors);
        free((void *)steps);
        return tn_fail_host_memory(2 * count * sizeof *anchors);
    }
    find_earliest(tape, anchors);
    move_no_more_than_needed(tape, anchors);

    int *starts = anchors + count; /* a counting sort */
    for (size_t i = 0; i < count; i++)
        starts[anchors[i] + 1]++;
    for (size_t i = 1; i < count; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < count; i++)
        steps[starts[anchors[i]]++] = tape->steps[i];
    for (size_t i = 0; i < count; i++)
        tape->steps[i] = steps[i];
    free(anchors);
    free((void *)steps);
    return TN_OK;
}
