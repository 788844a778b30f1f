/* Takes a fused step apart again, and runs its members one by one with their values in memory: for
 * the checker, and for a backend that declines the whole. */
#include "graph/plan.h"
#include "graph/splice.h"

#include <stdlib.h>
#include <string.h>

typedef struct unfusing {
    tn_tape tape; /* buffers only: those of the step's operands, then one for each value kept */
    tn_draft whole, part;
    tn_step_runner run;
    void *context;
    int kept_in[TN_MAX_INSTRUCTIONS]; /* a buffer, or 0 */
} unfusing;

static tn_status add_buffer(unfusing *u, tn_storage *storage, int64_t base, int *number)
{
    if (tn_tape_add_buffer(&u->tape, storage->device, storage->kind, 0, number))
        return TN_ERROR_MEMORY;
    u->tape.buffers[*number].storage = storage;
    u->tape.buffers[*number].base = base;
    return TN_OK;
}

/* Over the space of the whole, in the current scope. */
static tn_status add_dense(unfusing *u, tn_dtype dtype, tn_use *use, tn_tensor **tensor)
{
    const tn_step *whole = &u->whole.step;
    *tensor =
        tn_empty_on(whole->device, TN_MEMORY_DEVICE, TN_SHAPE(tn_step_positions(whole)), dtype);
    *use = tn_row_major_use(whole, 0, dtype);
    return tn_failed(*tensor) ? tn_status_of(*tensor)
                              : add_buffer(u, (*tensor)->storage, 0, &use->buffer);
}

static tn_status run_part(unfusing *u, tn_step *part, int member)
{
    part->members = &u->whole.members[member];
    part->member_count = 1;
    tn_status status = tn_step_kernel(part, &part->kernel);
    return status ? status : u->run(&u->tape, part, u->context);
}

/* Runs the product, and leaves its epilogue as a map of that. */
static tn_status run_product(unfusing *u)
{
    tn_step *whole = &u->whole.step, product = *whole;
    tn_use uses[3] = {whole->uses[0], whole->uses[1]};
    tn_tensor *sums;
    whole->rank--;
    whole->inner_rank = 0;
    whole->spec = (tn_kernel_spec){.kind = TN_KERNEL_MAP};
    product.spec.output_dtype = tn_compute_dtype(product.spec.dtype);
    tn_status status = add_dense(u, product.spec.output_dtype, &uses[2], &sums);
    whole->uses[1] = uses[2];
    memmove(whole->uses, whole->uses + 1, (size_t)whole->input_count-- * sizeof(tn_use));
    product.uses = uses;
    product.input_count = 2;
    product.instruction_count = product.immediate_count = 0;
    return status ? status : run_part(u, &product, 0);
}

/* Makes the part load a value that an earlier member has left in memory. */
static void load_if_kept(unfusing *u, int value)
{
    tn_step *part = &u->part.step;
    tn_instruction *instruction = &part->instructions[value];
    if (!u->kept_in[value] || instruction->opcode == TN_OPCODE_LOAD)
        return;
    part->uses[part->input_count] = tn_row_major_use(part, u->kept_in[value], instruction->dtype);
    *instruction =
        (tn_instruction){TN_OPCODE_LOAD, instruction->dtype, {(uint16_t)part->input_count++}, {0}};
}

static bool is_needed_later(const tn_step *whole, int value)
{
    bool needed = false;
    for (int i = 0; i < whole->output_count; i++)
        needed |= whole->results[i] == value;
    for (int later = value + 1; !needed && later < whole->instruction_count; later++)
        for (int i = 0; i < tn_argument_count(&whole->instructions[later]); i++)
            needed |= whole->owners[later] != whole->owners[value] &&
                      whole->instructions[later].args[i] == value;
    return needed && tn_argument_count(&whole->instructions[value]) > 0;
}

/* The member whose instructions run from `first` to before `end`. */
static tn_status run_member(unfusing *u, int first, int end)
{
    const tn_step *whole = &u->whole.step;
    tn_step *part = &u->part.step;
    tn_draft_from(&u->part, whole);
    part->spec = (tn_kernel_spec){.kind = TN_KERNEL_MAP};
    part->inner_rank = part->output_count = 0;
    for (int value = first; value < end; value++)
        for (int i = 0; i < tn_argument_count(&whole->instructions[value]); i++)
            load_if_kept(u, whole->instructions[value].args[i]);
    for (int value = first; value < end; value++) {
        if (!is_needed_later(whole, value))
            continue;
        tn_use *use = &part->uses[tn_use_count(part)];
        tn_tensor *kept;
        tn_status status = add_dense(u, whole->instructions[value].dtype, use, &kept);
        if (status)
            return status;
        u->kept_in[value] = use->buffer;
        part->results[part->output_count++] = (uint16_t)value;
    }
    tn_prune(part);
    return part->output_count ? run_part(u, part, whole->owners[first]) : TN_OK;
}

/* What is left is to copy the results out, or to fold the one. */
static tn_status run_ending(unfusing *u, tn_tensor **outputs)
{
    const tn_step *whole = &u->whole.step;
    tn_step *part = &u->part.step;
    tn_draft_from(&u->part, whole);
    for (int i = 0; i < whole->output_count; i++)
        load_if_kept(u, whole->results[i]);
    tn_status status = TN_OK;
    for (int i = 0; !status && i < whole->output_count; i++) {
        tn_use *use = &part->uses[part->input_count + i];
        *use = whole->uses[whole->input_count + i];
        if (outputs)
            status = add_dense(u, use->dtype, use, &outputs[i]);
    }
    tn_prune(part);
    return status ? status : run_part(u, part, whole->member_count - 1);
}

static tn_status run_all(unfusing *u, const tn_tape *tape, tn_tensor **outputs)
{
    tn_step *whole = &u->whole.step;
    tn_status status = TN_OK;
    for (int i = 0; !status && i < tn_use_count(whole); i++) {
        const tn_buffer *buffer = &tape->buffers[whole->uses[i].buffer];
        status = add_buffer(u, tape->buffers[buffer->home].storage, buffer->base,
                            &whole->uses[i].buffer);
    }
    if (!status && whole->spec.kind == TN_KERNEL_MATMUL)
        status = run_product(u);
    for (int first = 0, end = 0; !status && first < whole->instruction_count; first = end) {
        while (end < whole->instruction_count && whole->owners[end] == whole->owners[first])
            end++;
        status = run_member(u, first, end);
    }
    return status ? status : run_ending(u, outputs);
}

tn_status tn_run_members(const tn_tape *tape, const tn_step *step, tn_step_runner run,
                         void *context, tn_tensor **outputs)
{
    unfusing *u = calloc(1, sizeof *u);
    if (!u)
        return tn_fail_host_memory(sizeof *u);
    u->run = run;
    u->context = context;
    tn_draft_from(&u->whole, step);
    tn_scope *scope = outputs ? NULL : tn_scope_open();
    tn_status status = run_all(u, tape, outputs);
    tn_scope_close(scope);
    tn_tape_free(&u->tape);
    free(u);
    return status;
}
