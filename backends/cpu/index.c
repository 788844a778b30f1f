/* The gather and scatter kernels. */
#include "kernels.h"

#include <string.h>

#define BLOCK_CAPACITY 1024
/* Of an element with an index of its own, in simple steps. */
#define ELEMENT_COST 8
#define NARROW 4

enum { DATA, INDICES, OUTPUT }; /* the grid's operands */

/* One row of a block. The strides are in elements. */
typedef struct indexed_row {
    char *to;
    const char *from;
    const int64_t *indices;
    int64_t to_stride, from_stride, indices_stride, count;
} indexed_row;

/* Returns whether every index was valid. */
typedef bool (*row_loop)(const tn_launch *launch, indexed_row row);

typedef struct indexed_job {
    const cpu_kernel *kernel;
    const tn_launch *launch;
    row_loop loop;
    cpu_loop add; /* for a scatter that sums */
    int64_t block_count, blocks_per_task;
    _Atomic int64_t first_bad_block;
    cpu_grid grid;
} indexed_job;

static inline bool is_valid(const tn_launch *launch, int64_t index)
{
    return index >= launch->index_minimum && index < launch->index_limit;
}

/* With no branch, since signs may come in any order. */
static inline int64_t offset_of(const tn_launch *launch, int64_t index)
{
    return (index + (launch->index_limit & -(int64_t)(index < 0))) * launch->index_stride;
}

/* A row_loop from a statement in `to`, `from`, `valid` and `offset`. Most rows have no index that
 * is negative or bad, and end in the first of its loops. */
#define ROW_LOOP(name, T, statement) \
    static inline void name##_at(const indexed_row *row, int64_t i, bool valid, int64_t offset) \
    { \
        T *to = (T *)row->to + i * row->to_stride; \
        const T *from = (const T *)row->from + i * row->from_stride; \
        statement; \
    } \
    static bool name(const tn_launch *shared_launch, indexed_row row) \
    { \
        const tn_launch launch = *shared_launch; /* a copy, which no store can change */ \
        int64_t i = 0; \
        for (; i < row.count; i++) { \
            const int64_t index = row.indices[i * row.indices_stride]; \
            if ((uint64_t)index >= (uint64_t)launch.index_limit) \
                break; \
            name##_at(&row, i, true, index *launch.index_stride); \
        } \
        bool all_valid = true; \
        for (; i < row.count; i++) { \
            const int64_t index = row.indices[i * row.indices_stride]; \
            const bool valid = is_valid(&launch, index); \
            name##_at(&row, i, valid, valid ? offset_of(&launch, index) : 0); \
            all_valid &= valid; \
        } \
        return all_valid; \
    }

#define ADD_LOOP(T) ROW_LOOP(add_##T, T, if (valid) to[offset] = (T)(to[offset] + *from))
#define SIZED_LOOPS(T) \
    ROW_LOOP(gather_##T, T, *to = valid ? from[offset] : 0) \
    ROW_LOOP(put_##T, T, if (valid) to[offset] = *from) \
    ADD_LOOP(T)

SIZED_LOOPS(uint8_t)
SIZED_LOOPS(uint16_t)
SIZED_LOOPS(uint32_t)
SIZED_LOOPS(uint64_t)
ADD_LOOP(float)
ADD_LOOP(double)

#define BY_SIZE(name) \
    { \
        [1] = name##_uint8_t, [2] = name##_uint16_t, [4] = name##_uint32_t, [8] = name##_uint64_t \
    }

static row_loop find_row_loop(const tn_kernel_spec *spec)
{
    static const row_loop gathers[] = BY_SIZE(gather), puts[] = BY_SIZE(put), adds[] = BY_SIZE(add);
    const int size = cpu_size_of(spec->dtype);
    if (spec->kind == TN_KERNEL_GATHER)
        return gathers[size];
    if (spec->fold != TN_FOLD_SUM)
        return puts[size];
    return spec->dtype == TN_FLOAT32   ? add_float
           : spec->dtype == TN_FLOAT64 ? add_double
                                       : adds[size];
}

/* A contiguous row with one index, as in an embedding, moves as a whole. */
static bool run_row(const indexed_job *job, indexed_row row, int size)
{
    const tn_launch *launch = job->launch;
    if (row.indices_stride != 0 || row.to_stride != 1 || row.from_stride != 1 ||
        !is_valid(launch, *row.indices))
        return job->loop(launch, row);
    const int64_t offset = offset_of(launch, *row.indices) * size;
    if (job->kernel->spec.kind == TN_KERNEL_GATHER)
        row.from += offset;
    else
        row.to += offset;
    if (job->add)
        job->add(row.to, row.to, row.from, NULL, row.count);
    else
        memcpy(row.to, row.from, (size_t)(row.count * size));
    return true;
}

static indexed_row row_of(const cpu_block *block, int64_t r, int size)
{
    const cpu_view *views = block->views;
    return (indexed_row){
        .to = cpu_view_from(views[OUTPUT], r, 0, size).data,
        .from = cpu_view_from(views[DATA], r, 0, size).data,
        .indices = (const int64_t *)views[INDICES].data + r * views[INDICES].row_stride,
        .to_stride = views[OUTPUT].column_stride,
        .from_stride = views[DATA].column_stride,
        .indices_stride = views[INDICES].column_stride,
        .count = block->columns,
    };
}

static void note_bad_block(indexed_job *job, int64_t number)
{
    int64_t first = atomic_load(&job->first_bad_block);
    while (number < first && !atomic_compare_exchange_weak(&job->first_bad_block, &first, number))
        ;
}

/* A gather may take its elements in any order, so it runs down a narrow block. */
static void gather_down(indexed_job *job, const cpu_block *block, int64_t number, int size)
{
    cpu_block turned;
    turned.columns = block->rows;
    for (int i = DATA; i <= OUTPUT; i++)
        turned.views[i] = cpu_transposed(block->views[i]);
    for (int64_t c = 0; c < block->columns; c++)
        if (!job->loop(job->launch, row_of(&turned, c, size)))
            note_bad_block(job, number);
}

static void indexed_task(void *context, int64_t task)
{
    indexed_job *job = context;
    const int size = cpu_size_of(job->kernel->spec.dtype);
    const bool gathers = job->kernel->spec.kind == TN_KERNEL_GATHER;
    const int64_t first = task * job->blocks_per_task;
    cpu_block block;
    cpu_grid_seek(&job->grid, first, &block);
    for (int64_t i = 0; i < job->blocks_per_task && first + i < job->block_count; i++) {
        if (gathers && block.columns <= NARROW && block.rows > NARROW)
            gather_down(job, &block, first + i, size);
        else
            for (int64_t r = 0; r < block.rows; r++)
                if (!run_row(job, row_of(&block, r, size), size))
                    note_bad_block(job, first + i);
        cpu_grid_next(&job->grid, &block);
    }
}

/* Names the same index at every thread count. */
static tn_status report_bad_index(const indexed_job *job)
{
    cpu_block block;
    cpu_grid_seek(&job->grid, job->first_bad_block, &block);
    int64_t index = 0;
    for (int64_t i = 0; i < block.rows * block.columns; i++) {
        cpu_view at =
            cpu_view_from(block.views[INDICES], i / block.columns, i % block.columns, sizeof index);
        index = *(const int64_t *)at.data;
        if (!is_valid(job->launch, index))
            break;
    }
    return tn_fail_index(index, job->launch->index_limit);
}

static tn_status launch_indexed(const cpu_kernel *kernel, const tn_launch *launch)
{
    const tn_kernel_spec *spec = &kernel->spec;
    const bool scatters = spec->kind == TN_KERNEL_SCATTER;
    indexed_job job = {kernel, launch, find_row_loop(spec), .first_bad_block = INT64_MAX};
    if (scatters && spec->fold == TN_FOLD_SUM)
        job.add = kernel->device->isa->find_arithmetic(TN_OPCODE_ADD, spec->dtype);
    cpu_grid *grid = &job.grid;
    cpu_grid_start(grid, launch);
    cpu_grid_cut(grid, scatters ? DATA : OUTPUT, OUTPUT + 1, BLOCK_CAPACITY, BLOCK_CAPACITY);
    job.block_count = cpu_grid_count(grid, 0, grid->rank);

    /* Positions that can meet stay in one task, which takes them in order. */
    job.blocks_per_task =
        cpu_round_up(cpu_parts(CPU_TASK_WORK, grid->rows * grid->columns * ELEMENT_COST),
                     scatters ? grid->counts[grid->rank - 1] : 1);
    cpu_run_tasks(cpu_parts(job.block_count, job.blocks_per_task), indexed_task, &job);
    return job.first_bad_block == INT64_MAX ? TN_OK : report_bad_index(&job);
}

tn_status cpu_prepare_indexed(cpu_kernel *kernel)
{
    kernel->launch = launch_indexed;
    return TN_OK;
}
