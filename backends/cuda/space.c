/* Arranges a launch's axes, and finds which class of kernel its layout allows. */
#include "space.h"

#include <stdlib.h>
#include <string.h>

/* Threads step a little past the last position before they test it. */
#define NARROW_LIMIT (INT32_MAX - (1 << 24))

void cuda_space_of(const tn_kernel_spec *spec, const tn_launch *launch, int inner_rank,
                   cuda_space *space)
{
    int outer_rank = launch->rank - inner_rank;
    space->input_count = launch->input_count;
    space->operand_count = launch->input_count + launch->output_count;
    space->immediates = launch->immediates;
    space->immediate_count = spec->program ? spec->program->immediate_count : 0;
    space->outer.rank = outer_rank;
    space->inner.rank = inner_rank;

    const int64_t *strides[TN_MAX_OPERANDS];
    for (int i = 0; i < space->operand_count; i++) {
        const tn_operand *operand = i < launch->input_count
                                        ? &launch->inputs[i]
                                        : &launch->outputs[i - launch->input_count];
        space->element_sizes[i] = (int)tn_dtype_size(operand->dtype);
        space->addresses[i] = (char *)operand->buffer + operand->offset * space->element_sizes[i];
        strides[i] = operand->strides;
    }
    for (int a = 0; a < launch->rank; a++) {
        cuda_axis *axis = a < outer_rank ? &space->outer.at[a] : &space->inner.at[a - outer_rank];
        axis->size = launch->shape[a];
        for (int i = 0; i < space->operand_count; i++)
            axis->strides[i] = axis->size > 1 ? strides[i][a] : 0;
        axis->strides[space->operand_count] = 0;
    }
}

void cuda_number_positions(const cuda_space *space, cuda_axes *axes)
{
    int64_t stride = 1;
    for (int a = axes->rank - 1; a >= 0; a--) {
        axes->at[a].strides[space->operand_count] = stride;
        stride *= axes->at[a].size;
    }
}

int64_t cuda_weight_of(const cuda_axis *axis, int first, int end)
{
    int64_t weight = 0;
    for (int i = first; i < end; i++)
        weight += llabs(axis->strides[i]);
    return weight;
}

static bool continues(const cuda_space *space, const cuda_axis *slow, const cuda_axis *fast)
{
    for (int i = 0; i <= space->operand_count; i++)
        if (slow->strides[i] != fast->strides[i] * fast->size)
            return false;
    return true;
}

void cuda_tidy_axes(const cuda_space *space, cuda_axes *axes, int first, int end)
{
    cuda_axis *at = axes->at;
    for (int a = 1; a < axes->rank; a++) {
        int64_t weight = cuda_weight_of(&at[a], first, end);
        for (int b = a; b > 0 && cuda_weight_of(&at[b - 1], first, end) < weight; b--) {
            cuda_axis lighter = at[b - 1];
            at[b - 1] = at[b];
            at[b] = lighter;
        }
    }
    int rank = 0;
    for (int a = 0; a < axes->rank; a++) {
        int64_t size = at[a].size;
        if (size == 1)
            continue;
        if (rank > 0 && continues(space, &at[rank - 1], &at[a]))
            size *= at[--rank].size;
        if (rank != a)
            at[rank] = at[a];
        at[rank++].size = size;
    }
    axes->rank = rank;
}

void cuda_move_axis(cuda_axes *from, int axis, cuda_axes *to)
{
    to->at[to->rank++] = from->at[axis];
    from->rank--;
    memmove(&from->at[axis], &from->at[axis + 1], (size_t)(from->rank - axis) * sizeof *from->at);
}

int64_t cuda_position_count(const cuda_axes *axes)
{
    int64_t count = 1;
    for (int a = 0; a < axes->rank; a++)
        count *= axes->at[a].size;
    return count;
}

static int64_t reach_along(const cuda_axes *axes, int operand)
{
    int64_t reach = 0;
    for (int a = 0; a < axes->rank; a++)
        reach += (axes->at[a].size - 1) * llabs(axes->at[a].strides[operand]);
    return reach;
}

int64_t cuda_reach_of(const cuda_space *space, int operand)
{
    return reach_along(&space->outer, operand) + reach_along(&space->inner, operand);
}

static bool fits_32_bits(const cuda_space *space)
{
    for (int i = 0; i < space->operand_count; i++)
        if (cuda_reach_of(space, i) > NARROW_LIMIT)
            return false;
    return cuda_position_count(&space->outer) * cuda_position_count(&space->inner) <= NARROW_LIMIT;
}

cuda_variant cuda_plain_variant(const cuda_space *space, cuda_skeleton skeleton)
{
    bool huge = space->outer.rank + space->inner.rank > CUDA_USUAL_RANK || !fits_32_bits(space);
    return (cuda_variant){.skeleton = skeleton, .width = 1, .unroll = 1, .huge = huge};
}

cuda_variant cuda_ranked_variant(const cuda_space *space, cuda_skeleton skeleton)
{
    return (cuda_variant){.skeleton = skeleton,
                          .width = 1,
                          .unroll = 1,
                          .huge = !fits_32_bits(space),
                          .fixed_rank = true,
                          .outer_rank = (uint8_t)space->outer.rank,
                          .inner_rank = (uint8_t)space->inner.rank};
}

int cuda_width_for(const cuda_space *space, int count, const tn_program *program)
{
    int width = 8;
    for (int i = 0; i < count; i++)
        if (width * space->element_sizes[i] > 16)
            width = 16 / space->element_sizes[i];
    while (program && width > 1 &&
           (width * program->instruction_count > 512 || width * space->operand_count > 64))
        width /= 2;
    return width;
}

/* Whether the operand's strides are those of an array whose elements lie `step` apart. */
static bool is_even(const cuda_axes *axes, int operand, int64_t step)
{
    for (int a = axes->rank - 1; a >= 0; a--) {
        if (axes->at[a].strides[operand] != step)
            return false;
        step *= axes->at[a].size;
    }
    return true;
}

static bool keeps_alignment(const cuda_axes *axes, int rank, int operand, int width)
{
    for (int a = 0; a < rank; a++)
        if (axes->at[a].strides[operand] % width != 0)
            return false;
    return true;
}

int cuda_best_access_of(const cuda_space *space, const cuda_axes *axes, int operand, int width)
{
    if (width == 1)
        return CUDA_EACH;
    if (is_even(axes, operand, 0))
        return CUDA_SAME;
    const cuda_axis *last = &axes->at[axes->rank - 1];
    bool stays_in_row = last->size % width == 0;
    if (stays_in_row && last->strides[operand] == 0)
        return CUDA_SAME;

    bool neighbours =
        is_even(axes, operand, 1) || (stays_in_row && last->strides[operand] == 1 &&
                                      keeps_alignment(axes, axes->rank - 1, operand, width));
    const cuda_axes *others = axes == &space->outer ? &space->inner : &space->outer;
    return neighbours && keeps_alignment(others, others->rank, operand, width) ? CUDA_WIDE
                                                                               : CUDA_EACH;
}

int cuda_access_of(const cuda_space *space, const cuda_axes *axes, int operand, int width)
{
    int access = cuda_best_access_of(space, axes, operand, width);
    int bytes = width * space->element_sizes[operand];
    bool aligned = (uintptr_t)space->addresses[operand] % (bytes < 16 ? bytes : 16) == 0;
    return access == CUDA_WIDE && !aligned ? CUDA_EACH : access;
}

static void fill_axis(const cuda_space *space, const cuda_axis *axis, long long *words)
{
    uint64_t size = (uint64_t)axis->size;
    int shift = size > 1 && size <= INT32_MAX ? 64 - __builtin_clzll(size - 1) : 0;
    words[CUDA_AXIS_SIZE] = axis->size;
    words[CUDA_AXIS_SHIFT] = shift;
    words[CUDA_AXIS_MULTIPLIER] =
        shift ? (long long)((((1ULL << shift) - size) << 32) / size + 1) : 0;
    for (int i = 0; i <= space->operand_count; i++)
        words[CUDA_AXIS_STRIDES + i] = axis->strides[i];
}

void cuda_fill_parameters(const cuda_space *space, cuda_parameters *parameters)
{
    int operands = space->operand_count;
    int outer_rank = space->outer.rank;
    parameters->outer_count = cuda_position_count(&space->outer);
    parameters->inner_count = cuda_position_count(&space->inner);
    parameters->outer_rank = outer_rank;
    parameters->inner_rank = space->inner.rank;
    for (int i = 0; i < operands; i++)
        parameters->words[i] = (long long)(uintptr_t)space->addresses[i];
    for (int i = 0; i < space->immediate_count; i++)
        parameters->words[operands + i] = space->immediates[i].int64;
    for (int a = 0; a < outer_rank + space->inner.rank; a++)
        fill_axis(space, a < outer_rank ? &space->outer.at[a] : &space->inner.at[a - outer_rank],
                  &parameters->words[CUDA_AXIS_WORD(operands, space->immediate_count, a)]);
}
