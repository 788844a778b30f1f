/* Keeping a tape's steps and buffers. */
#include "graph/tape.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

tn_status tn_tape_add_buffer(tn_tape *tape, tn_device *device, tn_memory_kind kind, size_t bytes,
                             int *buffer)
{
    if (TN_RESERVE(tape->buffers, tape->buffer_capacity, tape->buffer_count + 1))
        return TN_ERROR_MEMORY;
    *buffer = tape->buffer_count++;
    tape->buffers[*buffer] =
        (tn_buffer){.kind = kind, .device = device, .bytes = bytes, .home = *buffer};
    return TN_OK;
}

static void *append(char **end, const void *list, int count, size_t size)
{
    void *start = *end;
    if (count)
        *end = mempcpy(start, list, (size_t)count * size);
    return start;
}

tn_step *tn_step_pack(const tn_step *step)
{
    int results = step->instruction_count ? step->output_count : 0;
    tn_step *packed =
        malloc(sizeof *step + (size_t)tn_use_count(step) * sizeof(tn_use) +
               (size_t)step->immediate_count * sizeof(tn_number) +
               (size_t)step->member_count * sizeof(tn_member) +
               (size_t)step->instruction_count * (sizeof(tn_instruction) + sizeof(uint16_t)) +
               (size_t)results * sizeof(uint16_t));
    if (!packed)
        return NULL;
    *packed = *step;
    char *end = (char *)(packed + 1);
    packed->uses = append(&end, step->uses, tn_use_count(step), sizeof(tn_use));
    packed->immediates = append(&end, step->immediates, step->immediate_count, sizeof(tn_number));
    packed->members = append(&end, step->members, step->member_count, sizeof(tn_member));
    packed->instructions =
        append(&end, step->instructions, step->instruction_count, sizeof(tn_instruction));
    packed->owners = append(&end, step->owners, step->instruction_count, sizeof(uint16_t));
    packed->results = append(&end, step->results, results, sizeof(uint16_t));
    return packed;
}

tn_step *tn_step_copy(const tn_step *step)
{
    tn_step *copy = tn_step_pack(step);
    if (!copy || !step->call)
        return copy;
    if (!(copy->call = malloc(sizeof *copy->call))) {
        free(copy);
        return NULL;
    }
    *copy->call = *step->call;
    for (int i = 0; i < TN_COUNT(copy->call->tensors); i++)
        tn_retain(copy->call->tensors[i]);
    return copy;
}

static void free_step(tn_step *step)
{
    for (int i = 0; step && step->call && i < TN_COUNT(step->call->tensors); i++)
        tn_release(step->call->tensors[i]);
    free(step ? step->call : NULL);
    free(step);
}

bool tn_updates_in_place(const tn_step *step)
{
    return step->call ? step->call->op->def.writes != 0 : step->spec.kind == TN_KERNEL_SCATTER;
}

bool tn_may_refuse(const tn_step *step)
{
    return step->call || tn_is_kind(step, TN_KERNEL_GATHER) || tn_is_kind(step, TN_KERNEL_SCATTER);
}

bool tn_is_op(const tn_step *step, const char *name)
{
    return step->member_count == 1 && strcmp(step->members[0].op->def.name, name) == 0;
}

bool tn_is_backward(const tn_step *step)
{
    return step->member_count && step->members[0].backward;
}

bool tn_acts_outside(const tn_step *step)
{
    return step->call && step->call->op->def.flags & TN_OP_EXTERNAL;
}

static void count_uses(tn_tape *tape, const tn_step *step, int change)
{
    for (int i = 0; step && i < tn_use_count(step); i++) {
        tn_buffer *buffer = &tape->buffers[step->uses[i].buffer];
        bool written = i >= step->input_count;
        buffer->writers += written * change;
        buffer->readers += (!written || tn_updates_in_place(step)) * change;
    }
}

tn_status tn_tape_replace(tn_tape *tape, int position, const tn_step *step)
{
    tn_step *packed = step ? tn_step_pack(step) : NULL;
    if (step && !packed)
        return tn_fail_host_memory(sizeof *step);
    count_uses(tape, tape->steps[position], -1);
    count_uses(tape, packed, 1);
    free_step(tape->steps[position]);
    tape->steps[position] = packed;
    return TN_OK;
}

void tn_tape_count(tn_tape *tape)
{
    for (int i = 0; i < tape->buffer_count; i++) {
        tn_buffer *buffer = &tape->buffers[i];
        buffer->readers = buffer->writers = 0;
        buffer->last_write = buffer->last_touch = TN_NO_STEP;
    }
    int kept = 0;
    for (int i = 0; i < tape->step_count; i++) {
        count_uses(tape, tape->steps[i], 1);
        if (tape->steps[i])
            tape->steps[kept++] = tape->steps[i];
    }
    tape->step_count = kept;
}

void tn_tape_note(tn_tape *tape, int position)
{
    const tn_step *step = tape->steps[position];
    for (int i = 0; step && i < tn_use_count(step); i++) {
        tn_buffer *buffer = &tape->buffers[step->uses[i].buffer];
        buffer->last_touch = position;
        if (i >= step->input_count)
            buffer->last_write = position;
    }
}

void tn_tape_free(tn_tape *tape)
{
    for (int i = 0; i < tape->step_count; i++)
        free_step(tape->steps[i]);
    for (int i = 0; i < tape->buffer_count; i++)
        if (tape->buffers[i].role == TN_ROLE_FIXED)
            tn_storage_release(tape->buffers[i].storage);
    for (int i = 0; i < tape->label_count; i++)
        tn_label_release(tape->labels[i]);
    free(tape->steps);
    free(tape->buffers);
    free(tape->labels);
    *tape = (tn_tape){0};
}

bool tn_same_use(const tn_use *a, const tn_use *b, int rank)
{
    return a->buffer == b->buffer && a->dtype == b->dtype && a->offset == b->offset &&
           memcmp(a->strides, b->strides, (size_t)rank * sizeof *a->strides) == 0;
}

int64_t tn_step_positions(const tn_step *step)
{
    int64_t count = 1;
    for (int axis = 0; axis < step->rank; axis++)
        count *= step->shape[axis];
    return count;
}

tn_status tn_step_kernel(const tn_step *step, tn_kernel **kernel)
{
    /* An epilogue's first input stands for the product of two. */
    tn_program program = {.instructions = step->instructions,
                          .outputs = step->results,
                          .instruction_count = step->instruction_count,
                          .input_count = step->input_count - tn_is_kind(step, TN_KERNEL_MATMUL),
                          .immediate_count = step->immediate_count,
                          .output_count = step->output_count};
    tn_kernel_spec spec = step->spec;
    spec.program = step->instruction_count ? &program : NULL;
    return tn_kernel_for(&spec, kernel);
}

tn_step_name tn_name_step(const tn_step *step)
{
    tn_step_name name = {""};
    size_t length = 0;
    for (int i = 0; i < step->member_count; i++) {
        const tn_op *op = step->members[i].op;
        int first = 0;
        while (step->members[first].op != op)
            first++;
        if (first < i)
            continue;
        bool fits = length + strlen(op->def.name) + sizeof "++..." <= sizeof name.text;
        length =
            (size_t)(stpcpy(stpcpy(name.text + length, i ? "+" : ""), fits ? op->def.name : "...") -
                     name.text);
        if (!fits)
            break;
    }
    return name;
}
