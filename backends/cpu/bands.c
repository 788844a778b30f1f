/* Gives each task a band of the matrix's whole rows, which is one run of memory. A tile of some of
 * the columns would be many short runs, and is read much more slowly. */
#include "bands.h"

#include "memory.h"

#include <stdlib.h>

/* With no more than MOST_BANDS, the product that adds them up is too shallow to come back here. */
enum { BAND_ROWS = 128, LEAST_BANDS = 4, MOST_BANDS = 256, LEAST_COLUMNS = 256 };
enum { MOST_COLUMNS = CPU_FLOAT_DEPTH * CPU_FLOAT_COLUMNS };
_Static_assert(MOST_BANDS < LEAST_BANDS * BAND_ROWS, "the sum of the bands takes none");

typedef struct band_job {
    cpu_device *device;
    cpu_product whole; /* its sums have a row for each band */
    int64_t band_rows;
    atomic_bool out_of_memory;
} band_job;

/* The last three axes of a launch are M, N and K. */
bool cpu_takes_bands(const tn_launch *launch)
{
    const int column_axis = launch->rank - 2, depth_axis = launch->rank - 1;
    for (int axis = 0; axis < column_axis; axis++)
        if (launch->shape[axis] != 1)
            return false;
    const int64_t columns = launch->shape[column_axis];
    return launch->inputs[0].strides[depth_axis] == 1 &&
           launch->inputs[1].strides[column_axis] == 1 && columns >= LEAST_COLUMNS &&
           columns <= MOST_COLUMNS && launch->shape[depth_axis] >= (int64_t)LEAST_BANDS * BAND_ROWS;
}

static void band_task(void *context, int64_t band)
{
    band_job *job = context;
    const int64_t first = band * job->band_rows;
    cpu_product product = job->whole;
    product.depth = cpu_least(job->band_rows, job->whole.depth - first);
    product.left = cpu_view_from(product.left, 0, first, sizeof(float));
    product.right = cpu_view_from(product.right, first, 0, sizeof(float));
    product.sums = cpu_view_from(product.sums, band, 0, sizeof(float));
    product.scratch = cpu_scratch_take(job->device);
    if (product.scratch)
        job->device->isa->float_row_product(&product);
    else
        job->out_of_memory = true;
    cpu_scratch_return(job->device, product.scratch);
}

/* The launch again, epilogue and all, with a row of ones by the bands' sums as its factors. */
static tn_status add_bands(const cpu_kernel *kernel, const tn_launch *launch, float *sums,
                           int64_t bands)
{
    const int column_axis = launch->rank - 2, depth_axis = launch->rank - 1;
    float one = 1;
    int64_t shape[TN_MAX_LAUNCH_RANK], strides[2][TN_MAX_LAUNCH_RANK] = {{0}};
    tn_operand inputs[TN_MAX_OPERANDS] = {{&one, 0, strides[0], TN_FLOAT32},
                                          {sums, 0, strides[1], TN_FLOAT32}};
    for (int axis = 0; axis < launch->rank; axis++)
        shape[axis] = axis == depth_axis ? bands : launch->shape[axis];
    for (int i = 2; i < launch->input_count; i++)
        inputs[i] = launch->inputs[i];
    strides[1][column_axis] = 1;
    strides[1][depth_axis] = launch->shape[column_axis];
    tn_launch last = *launch;
    last.shape = shape;
    last.inputs = inputs;
    return kernel->launch(kernel, &last);
}

tn_status cpu_multiply_bands(const cpu_kernel *kernel, const tn_launch *launch)
{
    const int64_t columns = launch->shape[launch->rank - 2],
                  depth = launch->shape[launch->rank - 1];
    const int64_t band_rows = cpu_greatest(BAND_ROWS, cpu_parts(depth, MOST_BANDS));
    const int64_t bands = cpu_parts(depth, band_rows);
    const tn_operand *matrix = &launch->inputs[1];
    float *sums = malloc((size_t)(bands * columns) * sizeof *sums);
    if (!sums)
        return cpu_fail_memory();
    band_job job = {
        .device = kernel->device,
        .whole = {1, columns, depth, .left = {cpu_address(&launch->inputs[0]), depth, 1},
                  .right = {cpu_address(matrix), matrix->strides[launch->rank - 1], 1},
                  .sums = {(char *)sums, columns, 1}},
        .band_rows = band_rows,
    };
    cpu_run_tasks(bands, band_task, &job);
    tn_status status =
        job.out_of_memory ? cpu_fail_memory() : add_bands(kernel, launch, sums, bands);
    free(sums);
    return status;
}
