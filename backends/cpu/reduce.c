/* The reduce kernel.
 *
 * A unit is the blocks that give the same results: they differ only along the folded axes. Each
 * block, after a fold of its rows if its columns are a folded axis, joins a cascade of running
 * results. If there are few units, or long ones, they are cut into chunks, and a second reduce
 * folds the chunks' results. */
#include "kernels.h"
#include "machine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* No running result takes more than RADIX terms. */
#define RADIX 16
#define LEVELS 3
#define MAX_CHUNK_BLOCKS ((int64_t)RADIX * RADIX * RADIX)
#define LEVEL_BYTES 8192
/* Of a block that needs no registers, since it is folded where it lies. The processor reads ahead
 * well only in long runs, so a large input has larger ones. */
#define LARGE_BLOCK_BYTES ((int64_t)128 << 10)
#define LARGEST_BLOCK_BYTES ((int64_t)512 << 10)
#define WANTED_TASKS 32
/* So many do not start in the nearest caches. */
#define DISTANT_ELEMENTS ((int64_t)1 << 18)

typedef struct reduce_job {
    const cpu_isa *isa;
    const cpu_program *program;
    const cpu_plan *plan;
    const tn_launch *launch;
    cpu_loop combine;
    const cpu_fold *fold;
    cpu_loop cast; /* to the output's dtype; NULL if it needs none */
    tn_number identity;
    int size; /* of a folded value */
    bool folds_rows, folds_columns;
    uint32_t fetched; /* inputs that are read ahead */
    int64_t unit_count, unit_blocks, units_per_task;
    int64_t chunk_count, chunk_blocks, chunk_stride;
    cpu_grid grid;
} reduce_job;

typedef struct cascade {
    int64_t width; /* of each level, in elements */
    int terms[LEVELS];
    int waiting_count;
    const char *waiting[CPU_FOLD_TERMS]; /* whole blocks of an input, not yet read */
    _Alignas(64) char levels[LEVELS][LEVEL_BYTES];
    _Alignas(64) char spare[LEVEL_BYTES];
} cascade;

static tn_dtype folded_dtype(const cpu_program *program)
{
    return program->values[program->outputs[0]].instruction.dtype;
}

static tn_number identity_of(tn_opcode opcode, tn_dtype dtype)
{
    if (opcode == TN_OPCODE_ADD)
        return (tn_number){0};
    bool product = opcode == TN_OPCODE_MULTIPLY, maximum = opcode == TN_OPCODE_MAXIMUM;
    float real = product ? 1 : maximum ? -INFINITY : INFINITY;
    if (dtype == TN_FLOAT32)
        return (tn_number){.float32 = real};
    if (dtype == TN_FLOAT64)
        return (tn_number){.float64 = real};
    if (dtype == TN_INT64)
        return (tn_number){.int64 = product ? 1 : maximum ? INT64_MIN : INT64_MAX};
    return (tn_number){.uint64 = product ? 1 : maximum ? 0 : UINT64_MAX};
}

/* ---- One chunk of one unit ---- */

static char *open_level(const reduce_job *job, cascade *sums, int level)
{
    if (sums->terms[level]++ == 0)
        job->isa->fill(sums->levels[level], &job->identity, sums->width, job->size);
    return sums->levels[level];
}

static void carry(const reduce_job *job, cascade *sums)
{
    for (int level = 0; level < LEVELS - 1 && sums->terms[level] == RADIX; level++) {
        char *above = open_level(job, sums, level + 1);
        job->combine(above, above, sums->levels[level], NULL, sums->width);
        sums->terms[level] = 0;
    }
}

static void add_term(const reduce_job *job, cascade *sums, const char *values, int64_t count)
{
    char *running = open_level(job, sums, 0);
    job->combine(running, running, values, NULL, count);
    carry(job, sums);
}

/* Reading several blocks side by side keeps more of memory's requests in flight. */
static void add_lasting_term(const reduce_job *job, cascade *sums, const char *values)
{
    sums->waiting[sums->waiting_count++] = values;
    if (sums->waiting_count < CPU_FOLD_TERMS)
        return;
    job->fold->terms(open_level(job, sums, 0), sums->waiting, sums->width);
    sums->waiting_count = 0;
    carry(job, sums);
}

static char *total_of(const reduce_job *job, cascade *sums)
{
    for (int i = 0; i < sums->waiting_count; i++)
        add_term(job, sums, sums->waiting[i], sums->width);
    char *total = NULL;
    for (int level = 0; level < LEVELS; level++) {
        if (sums->terms[level] == 0)
            continue;
        if (total)
            job->combine(sums->levels[level], sums->levels[level], total, NULL, sums->width);
        total = sums->levels[level];
    }
    return total;
}

/* Leaves the fold of all rows in the first, pairwise. */
static void collapse_rows(const reduce_job *job, char *matrix, int64_t rows, int64_t columns)
{
    while (rows > 1) {
        int64_t half = rows / 2;
        rows -= half;
        job->combine(matrix, matrix, matrix + rows * columns * job->size, NULL, half * columns);
    }
}

/* The loop reads several rows side by side, so a long one that is alone is cut into pieces. */
static void fold_each_row(const reduce_job *job, char *results, const char *matrix, int64_t rows,
                          int64_t columns)
{
    enum { PIECES = 4 };
    const int64_t size = job->size, piece = columns / PIECES / CACHE_LINE * CACHE_LINE;
    if (rows > 1 || columns * size <= LEVEL_BYTES) {
        job->fold->rows(results, matrix, &job->identity, rows, columns);
        return;
    }
    _Alignas(8) char folded[8 * (PIECES + 1)];
    job->fold->rows(folded, matrix, &job->identity, PIECES, piece);
    job->fold->rows(folded + PIECES * size, matrix + PIECES * piece * size, &job->identity, 1,
                    columns - PIECES * piece);
    job->fold->rows(results, folded, &job->identity, 1, PIECES + 1);
}

/* Folds `count` blocks from `block`, and leaves it at the next one. */
static void reduce_chunk(const reduce_job *job, cpu_machine *machine, cpu_block *block,
                         int64_t count, int64_t chunk)
{
    const int output = job->program->input_count; /* its place among the operands */
    const int output_size = cpu_size_of(job->grid.operands[output].dtype);
    cpu_view to = block->views[output];
    to.data += chunk * job->chunk_stride * output_size;
    int64_t rows = job->folds_rows ? job->grid.rows : block->rows;
    const int64_t columns = job->folds_columns ? 1 : block->columns;

    cascade sums;
    sums.width = rows * columns;
    sums.waiting_count = 0;
    memset(sums.terms, 0, sizeof sums.terms);
    for (int64_t i = 0; i < count; i++) {
        cpu_machine_run(machine, block, 0);
        const char *values = cpu_machine_result(machine, 0);
        if (job->folds_columns) {
            fold_each_row(job, sums.spare, values, block->rows, block->columns);
            values = sums.spare;
        }
        if (output > 0 && values == block->views[0].data && block->rows == rows)
            add_lasting_term(job, &sums, values);
        else
            add_term(job, &sums, values, block->rows * columns);
        cpu_grid_next(&job->grid, block);
    }

    cpu_view total = {total_of(job, &sums), columns, 1};
    if (job->folds_rows) {
        collapse_rows(job, total.data, rows, columns);
        rows = 1;
    }
    if (job->cast) {
        job->cast(sums.spare, total.data, NULL, NULL, rows * columns);
        total.data = sums.spare;
    }
    job->isa->move(&to, &total, rows, columns, output_size);
}

/* A task has several whole units, or one chunk of one. */
static void reduce_task(void *context, int64_t task)
{
    const reduce_job *job = context;
    const int64_t groups = cpu_parts(job->unit_count, job->units_per_task);
    const int64_t chunk = task / groups, first = task % groups * job->units_per_task;
    const int64_t end = cpu_least(first + job->units_per_task, job->unit_count);
    const int64_t start = chunk * job->chunk_blocks;
    cpu_machine machine;
    cpu_block block;
    cpu_machine_start(&machine, job->program, job->plan, job->launch,
                      job->grid.rows * job->grid.columns);
    machine.fetched = job->fetched;
    cpu_grid_seek(&job->grid, first * job->unit_blocks + start, &block);
    for (int64_t unit = first; unit < end; unit++)
        reduce_chunk(job, &machine, &block, cpu_least(job->chunk_blocks, job->unit_blocks - start),
                     chunk);
}

/* ---- The whole launch ---- */

/* Fails unless each block is a dense part of the only input, whose rows are folded as they are.
 * A block gives at most `most_rows` results. */
static bool cut_large_blocks(reduce_job *job, int kept_rank, int64_t most_rows)
{
    cpu_grid *grid = &job->grid;
    const cpu_program *program = job->program;
    if (program->value_count > 1 || program->input_count != 1)
        return false;
    int64_t count = 1;
    for (int axis = 0; axis < grid->rank; axis++)
        count *= grid->shape[axis];
    cpu_grid_cut(grid, 0, 1, LARGE_BLOCK_BYTES / job->size, 1);
    if (count / WANTED_TASKS >= LARGEST_BLOCK_BYTES / job->size &&
        grid->rows <= most_rows / (LARGEST_BLOCK_BYTES / LARGE_BLOCK_BYTES + 1))
        cpu_grid_cut(grid, 0, 1, LARGEST_BLOCK_BYTES / job->size, 1);
    const int64_t *strides = grid->operands[0].strides;
    return grid->column_axis >= kept_rank && strides[grid->column_axis] == 1 &&
           (grid->rows == 1 ||
            (strides[grid->row_axis] == grid->columns && grid->rows <= most_rows));
}

static void cut_work(reduce_job *job)
{
    cpu_grid *grid = &job->grid;
    const int inputs = job->launch->input_count;
    const int kept_rank = grid->rank - job->launch->inner_rank;
    const int64_t widest = cpu_greatest(job->size, cpu_size_of(grid->operands[inputs].dtype));
    const int64_t capacity = cpu_least(job->plan->capacity, LEVEL_BYTES / widest);
    if (!cut_large_blocks(job, kept_rank, capacity))
        cpu_grid_cut(grid, 0, inputs, capacity, capacity);
    job->folds_rows = grid->row_axis >= kept_rank;
    job->folds_columns = grid->column_axis >= kept_rank;
    job->unit_count = cpu_grid_count(grid, 0, kept_rank);
    job->unit_blocks = cpu_grid_count(grid, kept_rank, grid->rank);
    const int64_t elements = job->unit_count * job->unit_blocks * grid->rows * grid->columns;
    const bool fetches =
        job->folds_columns && job->plan->step_count > 0 && elements >= DISTANT_ELEMENTS;
    job->fetched = fetches ? (1U << inputs) - 1 : 0;

    int64_t worthwhile = cpu_parts(CPU_TASK_WORK, grid->rows * grid->columns * job->plan->cost);
    int64_t chunks = cpu_least(WANTED_TASKS / job->unit_count, job->unit_blocks / worthwhile);
    job->chunk_blocks =
        cpu_least(cpu_parts(job->unit_blocks, cpu_greatest(chunks, 1)), MAX_CHUNK_BLOCKS);
    job->chunk_count = cpu_parts(job->unit_blocks, job->chunk_blocks);
    job->units_per_task = job->chunk_count > 1 ? 1 : cpu_parts(worthwhile, job->unit_blocks);
}

/* An operand in new memory, with one element for each result, and `copies` of all that. */
static tn_operand allocate_results(const tn_launch *launch, tn_dtype dtype, int64_t copies,
                                   int64_t *strides, int64_t *count)
{
    *count = 1;
    for (int axis = launch->rank - 1; axis >= 0; axis--) {
        bool kept = axis < launch->rank - launch->inner_rank;
        strides[axis] = kept ? *count : 0;
        *count *= kept ? launch->shape[axis] : 1;
    }
    void *buffer = malloc((size_t)(*count * copies * cpu_size_of(dtype)));
    return (tn_operand){buffer, 0, strides, dtype};
}

static tn_status reduce(cpu_program *program, cpu_program *merger, tn_opcode opcode,
                        const tn_launch *launch);

static tn_status reduce_in_chunks(reduce_job *job, cpu_program *merger, tn_opcode opcode)
{
    const tn_launch *launch = job->launch;
    int64_t strides[TN_MAX_LAUNCH_RANK], shape[TN_MAX_LAUNCH_RANK];
    tn_operand partials = allocate_results(launch, folded_dtype(job->program), job->chunk_count,
                                           strides, &job->chunk_stride);
    if (!partials.buffer)
        return cpu_fail_memory();
    job->grid.operands[launch->input_count] = partials;
    tn_parallel_for(job->unit_count * job->chunk_count, reduce_task, job);

    const int kept_rank = launch->rank - launch->inner_rank;
    memcpy(shape, launch->shape, (size_t)kept_rank * sizeof *shape);
    shape[kept_rank] = job->chunk_count;
    strides[kept_rank] = job->chunk_stride;
    const tn_launch merge = {.rank = kept_rank + 1,
                             .inner_rank = 1,
                             .shape = shape,
                             .input_count = 1,
                             .inputs = &partials,
                             .output_count = 1,
                             .outputs = launch->outputs};
    tn_status status = reduce(merger, merger, opcode, &merge);
    free(partials.buffer);
    return status;
}

static tn_status reduce(cpu_program *program, cpu_program *merger, tn_opcode opcode,
                        const tn_launch *launch)
{
    const cpu_isa *isa = program->isa;
    const tn_dtype dtype = folded_dtype(program), output_dtype = launch->outputs[0].dtype;
    reduce_job job = {
        .isa = isa,
        .program = program,
        .plan = cpu_program_plan(program, launch),
        .launch = launch,
        .combine = isa->find_arithmetic(opcode, dtype),
        .fold = isa->find_fold(opcode, dtype),
        .identity = identity_of(opcode, dtype),
        .size = cpu_size_of(dtype),
    };
    if (!job.plan)
        return cpu_fail_memory();
    int64_t position_strides[TN_MAX_LAUNCH_RANK];
    cpu_grid_start(&job.grid, launch);
    if (program->indexed)
        cpu_grid_add_positions(&job.grid, launch->rank - launch->inner_rank, position_strides);
    cut_work(&job);
    if (job.chunk_count > 1)
        return reduce_in_chunks(&job, merger, opcode);
    job.cast = output_dtype == dtype ? NULL : isa->find_cast(output_dtype, dtype);
    cpu_run_tasks(cpu_parts(job.unit_count, job.units_per_task), reduce_task, &job);
    return TN_OK;
}

static tn_opcode opcode_of(tn_fold fold)
{
    static const tn_opcode opcodes[] = {
        [TN_FOLD_SUM] = TN_OPCODE_ADD,        [TN_FOLD_PRODUCT] = TN_OPCODE_MULTIPLY,
        [TN_FOLD_MAX] = TN_OPCODE_MAXIMUM,    [TN_FOLD_MIN] = TN_OPCODE_MINIMUM,
        [TN_FOLD_ARGMAX] = TN_OPCODE_MAXIMUM, [TN_FOLD_ARGMIN] = TN_OPCODE_MINIMUM};
    return (size_t)fold < sizeof opcodes / sizeof *opcodes ? opcodes[fold] : TN_OPCODE_LOAD;
}

static tn_status launch_reduce(const cpu_kernel *kernel, const tn_launch *launch)
{
    return reduce(kernel->program, kernel->merger, opcode_of(kernel->spec.fold), launch);
}

/* ---- Arg-extremes: one reduce finds the extreme, and another the least position that has it ----
 */

static tn_status launch_arg_extreme(const cpu_kernel *kernel, const tn_launch *launch)
{
    int64_t strides[TN_MAX_LAUNCH_RANK], count;
    tn_operand extremes =
        allocate_results(launch, folded_dtype(kernel->program), 1, strides, &count);
    if (!extremes.buffer)
        return cpu_fail_memory();
    tn_launch pass = *launch;
    pass.outputs = &extremes;
    tn_status status = launch_reduce(kernel, &pass);

    tn_operand inputs[CPU_MAX_OPERANDS];
    for (int i = 0; i < launch->input_count; i++)
        inputs[i] = launch->inputs[i];
    inputs[pass.input_count++] = extremes;
    pass.inputs = inputs;
    pass.outputs = launch->outputs;
    if (status == TN_OK)
        status = reduce(kernel->locator, kernel->position_merger, TN_OPCODE_MINIMUM, &pass);
    free(extremes.buffer);
    return status;
}

/* Extends the program that gives x to: x == extreme || x != x ? position : INT64_MAX. */
static tn_status create_locator(cpu_kernel *kernel)
{
    tn_program source = *kernel->spec.program;
    const uint16_t x = source.outputs[0], n = (uint16_t)source.instruction_count;
    const tn_instruction added[] = {
        {TN_OPCODE_LOAD, source.instructions[x].dtype, {(uint16_t)source.input_count}, {0}},
        {TN_OPCODE_EQUAL, TN_BOOL, {x, n}, {0}},
        {TN_OPCODE_NOT_EQUAL, TN_BOOL, {x, x}, {0}},
        {TN_OPCODE_OR, TN_BOOL, {n + 1, n + 2}, {0}},
        {TN_OPCODE_INDEX, TN_INT64, {0}, {0}},
        {TN_OPCODE_CONSTANT, TN_INT64, {0}, {.int64 = INT64_MAX}},
        {TN_OPCODE_WHERE, TN_INT64, {n + 3, n + 4, n + 5}, {0}},
    };
    tn_instruction instructions[CPU_MAX_VALUES];
    memcpy(instructions, source.instructions, n * sizeof *instructions);
    memcpy(instructions + n, added, sizeof added);
    source.instructions = instructions;
    source.instruction_count += (int)(sizeof added / sizeof *added);
    source.input_count++;
    source.outputs = &(uint16_t){(uint16_t)(source.instruction_count - 1)};
    return cpu_program_create(kernel->device->isa, &source, &kernel->locator);
}

tn_status cpu_prepare_reduce(cpu_kernel *kernel)
{
    const cpu_isa *isa = kernel->device->isa;
    const tn_kernel_spec *spec = &kernel->spec;
    tn_status status = cpu_program_create(isa, spec->program, &kernel->program);
    if (status != TN_OK)
        return status;
    const tn_dtype dtype = folded_dtype(kernel->program);
    const bool locates = spec->fold == TN_FOLD_ARGMAX || spec->fold == TN_FOLD_ARGMIN;
    if (!isa->find_fold(opcode_of(spec->fold), dtype) ||
        (!locates && !isa->find_cast(spec->output_dtype, dtype)))
        return tn_fail(TN_ERROR_UNSUPPORTED, "cpu: no fold %d from %s to %s", (int)spec->fold,
                       tn_dtype_name(dtype), tn_dtype_name(spec->output_dtype));

    kernel->launch = locates ? launch_arg_extreme : launch_reduce;
    status = cpu_program_create_cast(isa, dtype, dtype, &kernel->merger);
    if (status == TN_OK && locates)
        status = cpu_program_create_cast(isa, TN_INT64, TN_INT64, &kernel->position_merger);
    return status == TN_OK && locates ? create_locator(kernel) : status;
}
