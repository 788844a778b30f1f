/* Binds tensors to a named kernel, chooses its variant and grid, and launches it. */
#include "job.h"

#include <stdlib.h>

#define LARGE 32768         /* elements, from which a variant is made for the layout */
#define WARP_STEPS 8        /* that a thread takes before its row goes from a warp to a block */
#define LEAST_BITS 4        /* of the threads that share a held row of single elements */
#define LEAST_SPLIT_STEPS 8 /* that a thread takes in a row that is split */
#define LEAST_SPLITS 4      /* that are worth a launch for each fold */
#define MOST_SPLITS 1024
#define BLOCKS_A_MULTIPROCESSOR 4

static cuda_axis *axis_at(cuda_job *job, int axis)
{
    int inner_before = __builtin_popcount(job->inner & ((1U << axis) - 1));
    return job->inner >> axis & 1 ? &job->space.inner.at[inner_before]
                                  : &job->space.outer.at[axis - inner_before];
}

void cuda_job_begin(cuda_job *job, cuda_named_variant named, tn_shape shape, uint32_t inner)
{
    *job = (cuda_job){.named = named,
                      .rank = shape.rank,
                      .inner = inner & ((1U << shape.rank) - 1),
                      .space.operand_count = NAMED_OPERANDS,
                      .space.immediates = job->immediates,
                      .space.immediate_count = NAMED_IMMEDIATES};
    job->space.inner.rank = __builtin_popcount(job->inner);
    job->space.outer.rank = shape.rank - job->space.inner.rank;
    for (int axis = 0; axis < shape.rank; axis++)
        axis_at(job, axis)->size = shape.sizes[axis];
}

void cuda_job_bind(cuda_job *job, int operand, const tn_tensor *x, uint32_t axes)
{
    if (!x || job->status != TN_OK || (job->status = tn_status_of(x)) != TN_OK)
        return;
    job->owner = tn_device_of(x);
    tn_operand given = tn_operand_of(x);
    if (!given.buffer || tn_element_count(x) == 0) {
        job->status = TN_ERROR_UNSUPPORTED;
        return;
    }
    int size = job->space.element_sizes[operand] = (int)tn_dtype_size(given.dtype);
    job->space.addresses[operand] = (char *)given.buffer + given.offset * size;

    tn_shape shape = tn_shape_of(x);
    int missing = __builtin_popcount(axes & ((1U << job->rank) - 1)) - shape.rank;
    int own = missing > 0 ? -missing : 0;
    for (int axis = 0; axis < job->rank; axis++) {
        if (!(axes >> axis & 1))
            continue;
        if (own >= 0 && shape.sizes[own] > 1)
            axis_at(job, axis)->strides[operand] = given.strides[own];
        own++;
    }
    int64_t reach = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        reach += (shape.sizes[axis] - 1) * llabs(given.strides[axis]);
    job->huge |= reach > INT32_MAX;
}

void cuda_job_count_along(cuda_job *job, int operand, int axis)
{
    axis_at(job, axis)->strides[operand] = 1;
}

void cuda_job_tidy(cuda_job *job)
{
    cuda_tidy_axes(&job->space, &job->space.outer, SUBJECT, RESULT + 1);
    cuda_tidy_axes(&job->space, &job->space.inner, SUBJECT, RESULT + 1);
}

/* For a thread that has entered the device. */
static tn_status launch(cuda_device *device, const cuda_job *job, cuda_variant variant,
                        cuda_grid grid)
{
    cuda_kernel kernel = {cuda_named_spec, device->named_modules};
    cuda_parameters parameters;
    cuda_fill_parameters(&job->space, &parameters);
    parameters.index = (cuda_index_parameters){
        .limit = job->label_limit, .claim = device->claim, .fault = device->device_fault};
    variant.named = job->named;
    variant.huge |= job->huge;
    tn_status status = cuda_run(device, &kernel, &variant, 0, grid, &parameters);
    device->named_modules = kernel.modules;
    return status;
}

/* With columns, up to a warp's threads are left for neighbouring rows. */
static int most_member_bits(const cuda_variant *variant, int64_t rows)
{
    int across = variant->columns ? cuda_bits_for(rows < CUDA_WARP ? rows : CUDA_WARP) : 0;
    return cuda_bits_for(CUDA_BLOCK) - across;
}

/* The width and the order of the threads fix the order of the sums, so they depend on no address.
 */
static cuda_variant variant_for_rows(const cuda_job *job)
{
    const cuda_space *space = &job->space;
    int64_t rows = cuda_position_count(&space->outer), length = cuda_position_count(&space->inner);
    if (rows * length < LARGE || space->inner.rank == 0)
        return cuda_plain_variant(space, CUDA_NAMED);
    cuda_variant variant = cuda_ranked_variant(space, CUDA_NAMED);
    const cuda_axis *along = &space->inner.at[space->inner.rank - 1];
    variant.columns = space->outer.rank > 0 &&
                      cuda_weight_of(&space->outer.at[space->outer.rank - 1], SUBJECT, RESULT + 1) <
                          cuda_weight_of(along, SUBJECT, RESULT + 1);
    int width = 16 / (int)tn_dtype_size(job->named.dtype);
    if (variant.columns || along->size % width != 0)
        width = 1;
    variant.width = (uint8_t)width;
    for (int i = 0; i < NAMED_OPERANDS; i++)
        if (space->addresses[i])
            variant.access[i] = (uint8_t)cuda_access_of(space, &space->inner, i, width);

    /* About 16 registers of each operand, unless a warp has a thread for each element. */
    bool is_short = !variant.columns && length <= CUDA_WARP;
    variant.unroll = is_short ? 1 : width == 1 ? 8 : width <= 4 ? 4 : 2;
    variant.held = length / width <= (int64_t)variant.unroll << most_member_bits(&variant, rows);
    return variant;
}

static int member_bits(const cuda_variant *variant, int64_t rows, int64_t steps)
{
    int most = most_member_bits(variant, rows);
    if (variant->held) {
        int bits = cuda_bits_for(cuda_divide_up(steps, variant->unroll));
        bool is_narrow = !variant->columns && variant->width == 1 && variant->unroll > 1;
        return is_narrow && bits < LEAST_BITS ? LEAST_BITS : bits;
    }
    if (variant->columns) {
        int wanted = cuda_bits_for(steps / WARP_STEPS);
        return wanted < most ? wanted : most;
    }
    return steps > (int64_t)CUDA_WARP * WARP_STEPS
               ? most
               : cuda_bits_for(steps < CUDA_WARP ? steps : CUDA_WARP);
}

static cuda_grid plan_rows(const cuda_device *device, cuda_job *job, const cuda_variant *variant)
{
    int64_t rows = cuda_position_count(&job->space.outer);
    int64_t length = cuda_position_count(&job->space.inner);
    int bits = member_bits(variant, rows, length / variant->width);
    int64_t blocks = cuda_divide_up(rows, CUDA_BLOCK >> bits);
    int64_t stride = (int64_t)variant->width << bits;
    int64_t splits = (int64_t)device->multiprocessors * BLOCKS_A_MULTIPROCESSOR / blocks;
    int64_t possible = length / (stride * LEAST_SPLIT_STEPS);
    splits = splits < possible ? splits : possible;
    splits = splits < LEAST_SPLITS ? 1 : splits < MOST_SPLITS ? splits : MOST_SPLITS;
    int64_t span = cuda_divide_up(length, splits * stride) * stride;
    splits = cuda_divide_up(length, span);
    job->immediates[ROW_MEMBER_BITS].int64 = bits;
    job->immediates[ROW_SPLITS].int64 = splits;
    job->immediates[ROW_SPAN].int64 = span;
    return (cuda_grid){blocks, (int)splits, CUDA_BLOCK};
}

static tn_status run_phases(cuda_device *device, cuda_job *job, int folds, bool writes_rows)
{
    cuda_job_tidy(job);
    cuda_variant variant = variant_for_rows(job);
    cuda_grid grid = plan_rows(device, job, &variant);
    if (grid.splits == 1)
        return launch(device, job, variant, grid);

    char *partials = NULL;
    int64_t count = cuda_position_count(&job->space.outer) * grid.splits * folds * ROW_MOST_VALUES;
    tn_status status = cuda_scratch(
        device, (size_t)count * tn_dtype_size(cuda_number_dtype(job->named.dtype)), &partials);
    job->immediates[ROW_PARTIALS].int64 = (int64_t)(uintptr_t)partials;
    for (int phase = 0; phase <= folds && status == TN_OK; phase++) {
        job->immediates[ROW_PHASE].int64 = phase;
        if (phase == folds && !writes_rows)
            grid.splits = 1;
        status = launch(device, job, variant, grid);
    }
    return status;
}

/* The core does as much for its own launches. A job runs out of memory before it does any work. */
static bool made_room(const cuda_job *job, tn_status status, int attempt)
{
    return status == TN_ERROR_MEMORY && attempt == 0 && tn_device_trim(job->owner) == TN_OK;
}

tn_status cuda_job_run(cuda_device *device, cuda_job *job, int64_t blocks)
{
    for (int attempt = 0;; attempt++) {
        tn_status status = job->status != TN_OK ? job->status : cuda_enter(device);
        if (status != TN_OK)
            return status;
        status = launch(device, job, cuda_ranked_variant(&job->space, CUDA_NAMED),
                        (cuda_grid){blocks, 1, CUDA_BLOCK});
        cuda_leave(device);
        if (!made_room(job, status, attempt))
            return status;
    }
}

tn_status cuda_job_run_rows(cuda_device *device, cuda_job *job, int folds, bool writes_rows)
{
    for (int attempt = 0;; attempt++) {
        tn_status status = job->status != TN_OK ? job->status : cuda_enter(device);
        if (status != TN_OK)
            return status;
        status = run_phases(device, job, folds, writes_rows);
        cuda_leave(device);
        if (!made_room(job, status, attempt))
            return status;
    }
}
