/* Puts a max pool before the ReLU that feeds it, so that the ReLU and its gradient work on the
 * smaller tensor. Both take maxima, and the gradient of a window whose maximum is not positive is
 * zero either way, so no bit changes. */
#include "graph/passes.h"

#include <stdlib.h>
#include <string.h>

/* The steps that may read the ReLU's result, in order. The last two are in a backward pass. */
enum { POOL, POOL_BACKWARD, RELU_BACKWARD, MOST_READERS };

typedef struct readers {
    int count, positions[MOST_READERS];
} readers;

/* A map of that op, over `count` contiguous elements of one dtype. */
static bool is_dense_map(const tn_step *step, const char *name, int inputs, int64_t count)
{
    bool dense = tn_is_kind(step, TN_KERNEL_MAP) && tn_is_op(step, name) && step->rank == 1 &&
                 step->shape[0] == count && step->input_count == inputs && step->output_count == 1;
    for (int i = 0; dense && i < tn_use_count(step); i++)
        dense = step->uses[i].strides[0] == 1 && step->uses[i].dtype == step->uses[0].dtype;
    return dense;
}

/* A call of that op on contiguous tensors, whose last input is all of what the ReLU wrote. */
static bool is_dense_call(const tn_step *step, const char *name, const tn_step *relu)
{
    if (!step->call || !tn_is_op(step, name))
        return false;
    int last = step->call->op->def.input_count - 1;
    bool dense = step->input_count == last + 1 && step->output_count == 1 &&
                 tn_same_use(&step->uses[last], &relu->uses[1], 0) &&
                 step->call->tensors[last]->count == relu->shape[0];
    for (int i = 0; dense && i < tn_use_count(step); i++)
        dense = step->call->tensors[i]->contiguous && step->uses[i].dtype == relu->uses[0].dtype;
    return dense;
}

/* A dilated window may lie wholly in the padding, and give minus infinity after any ReLU. */
static bool is_dilated(const tn_deferred *pool)
{
    bool dilated = false;
    for (int i = 0; i < pool->op->def.attribute_count; i++)
        if (strcmp(pool->op->def.attributes[i].name, "dilation") == 0)
            for (int axis = 0; axis < pool->attributes[i].list.rank; axis++)
                dilated |= pool->attributes[i].list.sizes[axis] != 1;
    return dilated;
}

/* Whether the step's output is scratch that it alone writes, and that so many uses read. */
static bool is_private(const tn_tape *tape, const tn_step *step, int reader_count)
{
    const tn_use *output = &step->uses[step->input_count];
    const tn_buffer *buffer = &tape->buffers[output->buffer];
    return buffer->role == TN_ROLE_SCRATCH && buffer->writers == 1 && output->offset == 0 &&
           buffer->readers == reader_count;
}

/* After a map or a product the ReLU joins that step, and would only become a launch of its own. */
static bool may_fuse(const tn_tape *tape, int position)
{
    const int producer = tape->buffers[tape->steps[position]->uses[0].buffer].last_write;
    return producer != TN_NO_STEP && producer < position &&
           (tn_is_kind(tape->steps[producer], TN_KERNEL_MAP) ||
            tn_is_kind(tape->steps[producer], TN_KERNEL_MATMUL));
}

static bool forward_matches(const tn_tape *tape, const tn_step *relu, const readers *r)
{
    const tn_step *pool = tape->steps[r->positions[POOL]];
    return is_private(tape, relu, r->count) && is_dense_call(pool, "max_pool2d", relu) &&
           !is_dilated(pool->call) && pool->call->tensors[1]->count < relu->shape[0];
}

/* These two steps will read the ReLU's input and the pool's result, so those must last. */
static bool backward_matches(const tn_tape *tape, int position, const readers *r)
{
    const tn_step *relu = tape->steps[position], *pool = tape->steps[r->positions[POOL]];
    const tn_step *spread = tape->steps[r->positions[POOL_BACKWARD]];
    const tn_step *mask = tape->steps[r->positions[RELU_BACKWARD]];
    if (!is_dense_call(spread, "max_pool2d_backward", relu) || !is_private(tape, spread, 1) ||
        !is_dense_map(mask, "relu.backward", 2, relu->shape[0]))
        return false;
    int saved = mask->uses[0].buffer != relu->uses[1].buffer;
    return tn_same_use(&mask->uses[saved], &relu->uses[1], 0) &&
           tn_same_use(&mask->uses[!saved], &spread->uses[2], 0) &&
           tn_shape_equal(&pool->call->tensors[0]->layout.shape,
                          &spread->call->tensors[1]->layout.shape) &&
           tn_same_attributes(&pool->call->op->def, pool->call->attributes,
                              spread->call->attributes, true) &&
           tape->buffers[relu->uses[0].buffer].last_write < position &&
           tape->buffers[pool->uses[1].buffer].writers == 1;
}

/* A map has strides, and a call has none. */
static void point_at(tn_use *use, tn_use other)
{
    use->buffer = other.buffer;
    use->offset = other.offset;
}

/* The two steps change places and outputs. What passes between them has `count` elements now. */
static void exchange(tn_tape *tape, int first, int second, int64_t count)
{
    tn_step *a = tape->steps[first], *b = tape->steps[second];
    tn_use between = a->uses[a->input_count];
    point_at(&a->uses[a->input_count], b->uses[b->input_count]);
    point_at(&b->uses[b->input_count], between);
    tape->buffers[between.buffer].bytes = (size_t)count * tn_dtype_size(between.dtype);
    tn_step *map = a->call ? b : a;
    map->shape[0] = count;
    for (int i = 0; i < tn_use_count(map); i++)
        map->uses[i].strides[0] = count > 1;
    tape->steps[first] = b;
    tape->steps[second] = a;
}

static void pool_first(tn_tape *tape, int position, const readers *r)
{
    tn_step *relu = tape->steps[position], *pool = tape->steps[r->positions[POOL]];
    const tn_use x = relu->uses[0], rectified = relu->uses[1], pooled = pool->uses[1];
    int64_t count = pool->call->tensors[1]->count;
    point_at(&pool->uses[0], x);
    point_at(&relu->uses[0], rectified);
    exchange(tape, position, r->positions[POOL], count);
    if (r->count == 1)
        return;
    tn_step *spread = tape->steps[r->positions[POOL_BACKWARD]];
    tn_step *mask = tape->steps[r->positions[RELU_BACKWARD]];
    int saved = mask->uses[0].buffer != rectified.buffer;
    point_at(&mask->uses[saved], pooled);
    point_at(&mask->uses[!saved], spread->uses[0]);
    point_at(&spread->uses[0], spread->uses[2]);
    point_at(&spread->uses[1], x);
    exchange(tape, r->positions[POOL_BACKWARD], r->positions[RELU_BACKWARD], count);
}

tn_status tn_pool_before_relu(tn_tape *tape)
{
    readers *all = calloc((size_t)tape->buffer_count + 1, sizeof *all);
    if (!all)
        return tn_fail_host_memory((size_t)tape->buffer_count * sizeof *all);
    for (int position = 0; position < tape->step_count; position++) {
        const tn_step *step = tape->steps[position];
        for (int i = 0; i < step->input_count; i++) {
            readers *r = &all[step->uses[i].buffer];
            if (r->count++ < MOST_READERS)
                r->positions[r->count - 1] = position;
        }
        tn_tape_note(tape, position);
    }
    /* From the end. An exchange gives the ReLU's input a reader that is not listed. */
    for (int position = tape->step_count - 1; position >= 0; position--) {
        const tn_step *step = tape->steps[position];
        if (!is_dense_map(step, "relu", 1, step->shape[0]) || may_fuse(tape, position))
            continue;
        const readers *r = &all[step->uses[1].buffer];
        if ((r->count == 1 || r->count == MOST_READERS) && forward_matches(tape, step, r) &&
            (r->count == 1 || backward_matches(tape, position, r))) {
            all[step->uses[0].buffer].count = 0;
            pool_first(tape, position, r);
        }
    }
    free(all);
    return TN_OK;
}
