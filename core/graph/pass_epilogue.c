/* Makes the one map that reads a matrix product its epilogue, if the backend takes that. */
#include "graph/passes.h"
#include "graph/splice.h"

#include <string.h>

/* The map is their one reader, or their first and overwrites them, as a bias does. */
static bool ends_sums(const tn_tape *tape, int from, const tn_step *map, int input)
{
    const tn_buffer *sums = &tape->buffers[map->uses[input].buffer];
    return (sums->role == TN_ROLE_SCRATCH && sums->readers == 1) ||
           (sums->last_touch == from &&
            tn_same_use(&map->uses[input], &map->uses[map->input_count], map->rank));
}

static bool is_candidate(const tn_step *product, const tn_step *map)
{
    if (!tn_is_kind(product, TN_KERNEL_MATMUL) || product->instruction_count ||
        !tn_is_kind(map, TN_KERNEL_MAP) || map->output_count != 1 ||
        product->constant != map->constant)
        return false;
    return map->uses[map->input_count].dtype == product->spec.dtype &&
           tn_use_count(map) < TN_FUSED_OPERANDS &&
           map->instruction_count < TN_FUSED_INSTRUCTIONS && !tn_has_opcode(map, TN_OPCODE_INDEX);
}

/* The program's input 0 is the sum before it is rounded, and its others follow the two factors. */
static void take_program(const tn_step *product, const tn_step *map, int input, tn_draft *fused)
{
    tn_step *step = &fused->step;
    tn_dtype stored = product->uses[2].dtype, wide = tn_compute_dtype(stored);
    fused->instructions[0] = (tn_instruction){TN_OPCODE_LOAD, wide, {0}, {0}};
    fused->instructions[1] = (tn_instruction){TN_OPCODE_CAST, stored, {0}, {0}};
    fused->owners[0] = fused->owners[1] = 0;
    uint16_t sum = stored != wide, renamed[TN_FUSED_INSTRUCTIONS];
    step->instruction_count = sum + 1;
    for (int value = 0; value < map->instruction_count; value++) {
        tn_instruction instruction = map->instructions[value];
        bool loads = instruction.opcode == TN_OPCODE_LOAD;
        renamed[value] = sum;
        if (loads && instruction.args[0] == input)
            continue;
        instruction.args[0] += loads && instruction.args[0] < input;
        for (int i = 0; i < tn_argument_count(&instruction); i++)
            instruction.args[i] = renamed[instruction.args[i]];
        renamed[value] = (uint16_t)step->instruction_count++;
        fused->instructions[renamed[value]] = instruction;
        fused->owners[renamed[value]] = (uint16_t)(1 + map->owners[value]);
    }
    fused->results[0] = renamed[map->results[0]];
    memcpy(fused->immediates, map->immediates, (size_t)map->immediate_count * sizeof(tn_number));
    memcpy(fused->members + 1, map->members, (size_t)map->member_count * sizeof(tn_member));
    step->immediate_count = map->immediate_count;
    step->member_count = 1 + map->member_count;
    step->spec.output_dtype = product->spec.dtype;
}

static bool take_operands(const tn_step *product, const tn_step *map, int input, tn_draft *fused)
{
    tn_step *step = &fused->step, sums = *product;
    sums.rank--; /* the last axis is the one that is summed */
    tn_mapping mapping;
    if (!tn_find_mapping(step, 2, map, &map->uses[input], &mapping) ||
        !tn_is_one_to_one(&mapping, &sums, map))
        return false;
    step->input_count = 2;
    for (int i = 0; i < map->input_count; i++)
        if (i != input)
            fused->uses[step->input_count++] = tn_remap(&mapping, &map->uses[i]);
    tn_use *output = &fused->uses[step->input_count];
    *output = tn_remap(&mapping, &map->uses[map->input_count]);
    for (int i = 0; i < step->input_count; i++)
        if (!tn_are_apart(step, &fused->uses[i], output))
            return false;
    return memcmp(output->strides, product->uses[2].strides, sizeof output->strides) == 0;
}

static tn_status fuse(tn_tape *tape, int from, int to, int input, bool *changed)
{
    const tn_step *product = tape->steps[from], *map = tape->steps[to];
    if (!is_candidate(product, map) || !ends_sums(tape, from, map, input) ||
        !tn_inputs_are_intact(tape, from, true))
        return TN_OK;
    tn_draft fused;
    tn_draft_from(&fused, product);
    if (!take_operands(product, map, input, &fused))
        return TN_OK;
    take_program(product, map, input, &fused);
    tn_kernel *kernel;
    tn_status status = tn_step_kernel(&fused.step, &kernel);
    if (!status)
        status = tn_kernel_prepare(kernel, product->device);
    if (status)
        return status == TN_ERROR_UNSUPPORTED ? TN_OK : status;
    *changed = true;
    status = tn_tape_replace(tape, to, &fused.step);
    return status ? status : tn_tape_replace(tape, from, NULL);
}

tn_status tn_fuse_epilogues(tn_tape *tape)
{
    return tn_improve_inputs(tape, fuse);
}
