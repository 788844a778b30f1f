/* Drops a step that repeats an earlier one on the same values, and reads that one's outputs. */
#include "graph/passes.h"
#include "graph/splice.h"

#include <stdlib.h>
#include <string.h>

/* Whether its outputs depend on its inputs alone, and stay as it left them. */
static bool is_pure(const tn_tape *tape, const tn_step *step)
{
    bool pure = !tn_updates_in_place(step) && !tn_acts_outside(step);
    for (int i = step->input_count; pure && i < tn_use_count(step); i++) {
        const tn_buffer *buffer = &tape->buffers[step->uses[i].buffer];
        pure = buffer->writers == 1 && buffer->role <= TN_ROLE_RESULT;
    }
    return pure;
}

static uint64_t hash_of(const tn_step *step)
{
    uint64_t hash = tn_mix(step->call ? (uintptr_t)step->call->op : (uintptr_t)step->kernel,
                           (uint64_t)step->shape[0]);
    for (int i = 0; i < step->input_count; i++) {
        const tn_use *use = &step->uses[i];
        hash = tn_mix(tn_mix(hash, (uint64_t)use->buffer), (uint64_t)use->offset);
        for (int axis = 0; axis < step->rank; axis++)
            hash = tn_mix(hash, (uint64_t)use->strides[axis]);
    }
    for (int i = 0; i < step->immediate_count; i++)
        hash = tn_mix(hash, step->immediates[i].uint64);
    return hash;
}

static bool same_tensor(const tn_tensor *a, const tn_tensor *b)
{
    if (!a || !b)
        return a == b;
    return a->form == b->form && a->dtype == b->dtype && a->scalar.uint64 == b->scalar.uint64 &&
           tn_shape_equal(&a->layout.shape, &b->layout.shape) &&
           memcmp(a->layout.strides, b->layout.strides,
                  (size_t)a->layout.shape.rank * sizeof(int64_t)) == 0;
}

static bool same_call(const tn_deferred *a, const tn_deferred *b)
{
    if (!a || !b)
        return a == b;
    bool same =
        a->op == b->op && tn_same_attributes(&a->op->def, a->attributes, b->attributes, true);
    for (int i = 0; same && i < TN_COUNT(a->tensors); i++)
        same = same_tensor(a->tensors[i], b->tensors[i]) && a->uses[i] == b->uses[i];
    return same;
}

/* The later step's outputs must be scratch: two results of a run share no memory. */
static bool repeats(const tn_tape *tape, const tn_step *a, const tn_step *b)
{
    bool same = a->kernel == b->kernel && a->device == b->device && a->rank == b->rank &&
                a->inner_rank == b->inner_rank && a->index_stride == b->index_stride &&
                a->index_minimum == b->index_minimum && a->index_limit == b->index_limit &&
                same_call(a->call, b->call) &&
                memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
    for (int i = 0; same && i < a->immediate_count; i++)
        same = a->immediates[i].uint64 == b->immediates[i].uint64;
    for (int i = 0; same && i < tn_use_count(a); i++) {
        tn_use use = b->uses[i];
        if (i >= a->input_count) {
            const tn_buffer *first = &tape->buffers[a->uses[i].buffer],
                            *second = &tape->buffers[use.buffer];
            same = second->role == TN_ROLE_SCRATCH && first->bytes == second->bytes &&
                   first->kind == second->kind;
            use.buffer = a->uses[i].buffer;
        }
        same = same && tn_same_use(&a->uses[i], &use, a->rank);
    }
    return same;
}

/* A buffer's `home` names the one that has taken its place. */
static tn_status merge_step(tn_tape *tape, int position, tn_table *seen)
{
    tn_step *step = tape->steps[position];
    for (int i = 0; i < step->input_count; i++)
        step->uses[i].buffer = tape->buffers[step->uses[i].buffer].home;
    if (!is_pure(tape, step))
        return TN_OK;
    if (!step->call && tn_step_kernel(step, &step->kernel))
        return TN_ERROR_MEMORY;
    uint64_t hash = hash_of(step);
    int earlier = tn_table_get(seen, hash);
    if (earlier < 0 || !tn_inputs_are_intact(tape, earlier, true) ||
        !repeats(tape, tape->steps[earlier], step))
        return tn_table_put(seen, hash, position);
    for (int i = step->input_count; i < tn_use_count(step); i++)
        tape->buffers[step->uses[i].buffer].home = tape->steps[earlier]->uses[i].buffer;
    return tn_tape_replace(tape, position, NULL);
}

tn_status tn_merge_common_steps(tn_tape *tape)
{
    tn_table seen = {0};
    tn_status status = TN_OK;
    for (int position = 0; !status && position < tape->step_count; position++) {
        status = merge_step(tape, position, &seen);
        tn_tape_note(tape, position);
    }
    tn_table_free(&seen);
    return status;
}
