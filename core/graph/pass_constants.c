/* Marks the steps that give the same in every run. Only a plan's first run makes them, into buffers
 * that it then keeps. Captured tensors may change between runs, so they are never constant. */
#include "graph/passes.h"

/* Keeping more would cost more memory than making it again costs time. */
enum { LARGEST_BYTES = 1 << 20, TOTAL_BYTES = 32 << 20 };

static bool is_constant(const tn_tape *tape, const tn_step *step, size_t *bytes)
{
    bool constant = !tn_updates_in_place(step) && !tn_acts_outside(step);
    for (int i = 0; constant && i < tn_use_count(step); i++) {
        const tn_buffer *buffer = &tape->buffers[step->uses[i].buffer];
        if (i < step->input_count) {
            constant = buffer->constant;
            continue;
        }
        constant = buffer->role == TN_ROLE_SCRATCH && buffer->writers == 1 &&
                   buffer->bytes <= LARGEST_BYTES;
        *bytes += buffer->bytes;
    }
    return constant;
}

tn_status tn_mark_constants(tn_tape *tape)
{
    size_t total = 0;
    for (int position = 0; position < tape->step_count; position++) {
        tn_step *step = tape->steps[position];
        size_t bytes = 0;
        step->constant = is_constant(tape, step, &bytes) && total + bytes <= TOTAL_BYTES;
        total += step->constant ? bytes : 0;
        for (int i = step->input_count; step->constant && i < tn_use_count(step); i++)
            tape->buffers[step->uses[i].buffer].constant = true;
    }
    return TN_OK;
}
