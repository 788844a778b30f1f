/* Shares a reduction among threads and blocks, by its shape and strides alone. */
#include "kernel.h"

#define SMALL_COUNT 8192
#define BLOCKS_PER_MULTIPROCESSOR 8
#define LEAST_STEPS 4  /* that a thread should take, while there are threads enough */
#define NARROW_STEPS 8 /* that a thread of one lane takes together */

/* Lanes that are loaded one by one use a part of each sector; neighbouring threads use it all. */
static bool lanes_are_wasted(const cuda_space *space, const cuda_axes *axes, int width)
{
    unsigned accesses = 0;
    for (int i = 0; i < space->input_count; i++)
        accesses |= 1U << cuda_best_access_of(space, axes, i, width);
    return accesses & 1U << CUDA_EACH && !(accesses & 1U << CUDA_WIDE);
}

static cuda_variant choose_variant(const cuda_space *space, const tn_program *program)
{
    const cuda_axes *outer = &space->outer, *inner = &space->inner;
    int inputs = space->input_count;
    if (cuda_position_count(outer) * cuda_position_count(inner) <= SMALL_COUNT)
        return cuda_plain_variant(space, CUDA_REDUCE);

    cuda_variant variant = cuda_ranked_variant(space, CUDA_REDUCE);
    variant.columns =
        inner->rank == 0 ||
        (outer->rank > 0 && cuda_weight_of(&outer->at[outer->rank - 1], 0, inputs) <
                                cuda_weight_of(&inner->at[inner->rank - 1], 0, inputs));
    variant.width = (uint8_t)cuda_width_for(space, inputs, program);
    if (variant.huge && variant.width > 4)
        variant.width = 4;
    const cuda_axes *along = variant.columns ? outer : inner;
    if (cuda_position_count(inner) >= NARROW_STEPS && lanes_are_wasted(space, along, variant.width))
        variant.width = 1;
    int loads = 0;
    for (int i = 0; i < inputs; i++) {
        variant.access[i] = (uint8_t)cuda_access_of(space, along, i, variant.width);
        loads += variant.access[i] == CUDA_EACH ? variant.width : 1;
    }
    /* Unrolling leaves the order of folding as it is. It must not exhaust the registers. */
    bool divides_slowly = variant.huge && inner->rank > 1;
    if (!divides_slowly && inputs <= 3 && loads <= 8 &&
        variant.width * program->instruction_count <= 64)
        variant.unroll = variant.width == 1 && cuda_position_count(inner) >= NARROW_STEPS
                             ? NARROW_STEPS
                             : LEAST_STEPS;
    return variant;
}

static int64_t least_steps(const cuda_variant *variant)
{
    return variant->unroll == NARROW_STEPS ? NARROW_STEPS : LEAST_STEPS;
}

/* Log2 of the threads in a block that share one of `slots` sets of outputs, each of `steps`. */
static int member_bits_for(const cuda_variant *variant, int64_t slots, int64_t steps,
                           int64_t wanted_threads)
{
    int64_t most = CUDA_BLOCK;
    for (int across = 1; variant->columns && across < CUDA_WARP && across < slots; across *= 2)
        most /= 2;
    int bits = 0;
    while (1 << bits < most && 1 << bits < steps &&
           (steps >> (bits + 1) >= least_steps(variant) || slots << bits < wanted_threads))
        bits++;
    return bits;
}

tn_status cuda_reduce(cuda_device *device, cuda_kernel *kernel, cuda_space *space)
{
    if (kernel->spec.fold == TN_FOLD_ARGMAX || kernel->spec.fold == TN_FOLD_ARGMIN)
        cuda_number_positions(space, &space->inner);
    cuda_tidy_axes(space, &space->outer, 0, space->input_count);
    cuda_tidy_axes(space, &space->inner, 0, space->input_count);
    cuda_variant variant = choose_variant(space, kernel->spec.program);
    cuda_parameters parameters;
    cuda_fill_parameters(space, &parameters);

    int inner_lanes = variant.columns ? 1 : variant.width;
    int64_t slots = cuda_divide_up(parameters.outer_count, variant.width / inner_lanes);
    int64_t steps = cuda_divide_up(parameters.inner_count, inner_lanes);
    int64_t wanted = (int64_t)device->multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    int bits = member_bits_for(&variant, slots, steps, wanted * CUDA_BLOCK);
    int64_t blocks = cuda_divide_up(slots, CUDA_BLOCK >> bits);

    /* A round is the steps that a block's members take between them in one unrolled pass. */
    int64_t round = least_steps(&variant) << bits;
    int64_t splits = blocks <= CUDA_TICKET_COUNT && blocks < wanted ? wanted / blocks : 1;
    int64_t rounds = cuda_divide_up(cuda_divide_up(steps, round), splits);
    int64_t span = (rounds < 2 ? 2 : rounds) * round * inner_lanes;
    splits = cuda_divide_up(parameters.inner_count, span);

    char *partials = NULL;
    if (splits > 1) {
        size_t bytes = 2 * sizeof(uint64_t) * (size_t)(splits * parameters.outer_count);
        tn_status status = cuda_scratch(device, bytes, &partials);
        if (status != TN_OK)
            return status;
    }
    parameters.reduce = (cuda_reduce_parameters){span, (void *)partials, device->tickets, bits};
    return cuda_run(device, kernel, &variant, 0, (cuda_grid){blocks, (int)splits, CUDA_BLOCK},
                    &parameters);
}
