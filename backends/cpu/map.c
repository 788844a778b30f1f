/* The map kernel. */
#include "kernels.h"
#include "machine.h"

/* A launch that touches this much leaves nothing of use in the caches. */
#define STREAMING_BYTES ((int64_t)32 << 20)
/* One that touches this much does not start in the nearest caches. */
#define DISTANT_BYTES ((int64_t)1 << 20)
#define STEPS_TO_HIDE_MEMORY 4
#define STEPS_TO_HIDE_WRITES 16
#define ROW_CAPACITY 1024

typedef struct map_job {
    const cpu_program *program;
    const cpu_plan *plan;
    const tn_launch *launch;
    uint32_t copied;        /* inputs that an output would overwrite too soon */
    uint32_t streamed;      /* outputs that go past the caches */
    uint32_t fetched;       /* inputs that are read ahead */
    uint32_t tiles_fetched; /* inputs whose next tile is read ahead as an output is streamed */
    int64_t overlap;        /* columns of the next tile that each one computes too */
    int64_t block_count, blocks_per_task;
    cpu_grid grid;
} map_job;

/* The outputs among `candidates` that are this input. */
static uint32_t aliases_of(const tn_launch *launch, int input, uint32_t candidates)
{
    uint32_t aliases = 0;
    for (int i = 0; i < launch->output_count && candidates >> i; i++)
        if (cpu_address(&launch->outputs[i]) == cpu_address(&launch->inputs[input]))
            aliases |= 1U << i;
    return aliases & candidates;
}

static int64_t bytes_touched(const cpu_grid *grid)
{
    int64_t total = 0;
    for (int i = 0; i < grid->operand_count; i++) {
        const tn_operand *operand = &grid->operands[i];
        int64_t bytes = operand->buffer ? cpu_size_of(operand->dtype) : 0;
        for (int axis = 0; axis < grid->rank; axis++)
            bytes *= operand->strides[axis] ? grid->shape[axis] : 1;
        total += bytes;
    }
    return total;
}

static uint32_t inputs_read_once(const tn_launch *launch)
{
    uint32_t inputs = 0;
    for (int i = 0; i < launch->input_count; i++) {
        bool repeats = false;
        for (int axis = 0; axis < launch->rank; axis++)
            repeats |= launch->inputs[i].strides[axis] == 0;
        inputs |= (uint32_t)!repeats << i;
    }
    return inputs;
}

/* An output that is also an input is in the cache already, so streaming would save no read. */
static uint32_t outputs_to_stream(const map_job *job)
{
    const tn_launch *launch = job->launch;
    const cpu_grid *grid = &job->grid;
    uint32_t streamed = 0;
    for (int i = 0; i < launch->output_count; i++) {
        const int64_t *strides = launch->outputs[i].strides;
        bool dense = grid->row_axis >= 0 && strides[grid->row_axis] == grid->columns;
        if (strides[grid->column_axis] == 1 && (dense || grid->columns >= 64))
            streamed |= 1U << i;
    }
    for (int i = 0; i < launch->input_count; i++)
        streamed &= ~aliases_of(launch, i, streamed);
    return streamed;
}

/* Asks for part `part` of `parts` of the tile below this one, by runs along its contiguous axis.
 * A line in which a transposed run only starts is one that this tile has read. */
static void fetch_below(const cpu_block *block, cpu_view view, int size, int64_t part,
                        int64_t parts)
{
    int64_t runs = block->rows, length = block->columns;
    view = cpu_view_from(view, block->rows, 0, size);
    if (view.row_stride == 1) {
        view = cpu_transposed(view);
        runs = block->columns, length = block->rows;
    }
    const int64_t share = cpu_parts(runs, parts), end = cpu_least(runs, (part + 1) * share);
    for (int64_t run = part * share; view.column_stride == 1 && run < end; run++)
        for (int64_t at = 0; at < length * size; at += CACHE_LINE)
            __builtin_prefetch(cpu_view_from(view, run, 0, size).data + at + CACHE_LINE - 1, 0, 2);
    __asm__ volatile(""); /* as in cpu_fetch */
}

/* The processor does not foresee the short runs of the next tile, so they are asked for between
 * the rows of this one. With an overlap, it writes the cache lines that start in its own columns.
 */
static void stream_tile(const map_job *job, const cpu_block *block, int output, const char *values)
{
    const cpu_view view = block->views[job->program->input_count + output];
    const int size = cpu_size_of(job->launch->outputs[output].dtype);
    const int64_t row_bytes = block->columns * size;
    const uint32_t fetched = output == __builtin_ctz(job->streamed) ? job->tiles_fetched : 0;
    for (int64_t r = 0; r < block->rows; r++) {
        char *row = cpu_view_from(view, r, 0, size).data;
        const int64_t skew = job->overlap ? (int64_t)(-(uintptr_t)row % CACHE_LINE) : 0;
        const int64_t end = cpu_least(job->grid.columns * size + skew, row_bytes);
        const int64_t start = block->position[job->grid.column_axis] ? cpu_least(skew, end) : 0;
        job->program->isa->stream(row + start, values + r * row_bytes + start, end - start);
        const char *below = cpu_view_from(view, block->rows + r, 0, size).data;
        if (!job->overlap && (uintptr_t)below % CACHE_LINE) { /* these two are not streamed */
            cpu_fetch(below, 1);
            cpu_fetch(below + row_bytes - 1, 1);
        }
        for (uint32_t rest = fetched; rest; rest &= rest - 1) {
            const int i = __builtin_ctz(rest);
            fetch_below(block, block->views[i], cpu_size_of(job->launch->inputs[i].dtype), r,
                        block->rows);
        }
    }
}

static void store_output(const map_job *job, const cpu_block *block, int output, char *values)
{
    const cpu_isa *isa = job->program->isa;
    const cpu_view *view = &block->views[job->program->input_count + output];
    const int size = cpu_size_of(job->launch->outputs[output].dtype);
    const int64_t row_bytes = block->columns * size;
    const int64_t step = !(job->plan->uniform_outputs >> output & 1); /* 0 makes it a fill */
    if (!(job->streamed >> output & 1))
        isa->move(view, &(cpu_view){values, step * block->columns, step}, block->rows,
                  block->columns, size);
    else if (cpu_is_dense(view, block->rows, block->columns) && !job->overlap)
        isa->stream(view->data, values, block->rows * row_bytes);
    else if (job->grid.tiled)
        stream_tile(job, block, output, values);
    else
        for (int64_t r = 0; r < block->rows; r++)
            isa->stream(view->data + r * view->row_stride * size, values + r * row_bytes,
                        row_bytes);
}

/* Reading and writing overlap only if one loop does both. */
static bool streams_itself(const map_job *job, const cpu_block *block)
{
    const cpu_view *view = &block->views[job->program->input_count];
    return job->streamed && job->plan->streaming && !job->overlap &&
           (uintptr_t)view->data % CACHE_LINE == 0 &&
           block->rows * block->columns * (int64_t)sizeof(float) % CPU_MOST_TURN_BYTES == 0 &&
           cpu_is_dense(view, block->rows, block->columns);
}

static inline void map_block(const map_job *job, cpu_machine *machine, const cpu_block *block)
{
    const int first = job->program->input_count, count = job->program->output_count;
    machine->streams = streams_itself(job, block);
    const uint32_t staged = machine->streams ? 0 : job->streamed;
    for (int i = 0; i < count; i++) {
        const cpu_view *view = &block->views[first + i];
        bool direct = cpu_is_dense(view, block->rows, block->columns) && !(staged >> i & 1);
        machine->slots[first + i] = direct ? view->data : cpu_machine_register(machine, first + i);
    }
    cpu_machine_run(machine, block, job->copied);
    for (int i = 0; i < count; i++) {
        char *values = cpu_machine_result(machine, i);
        if (values != block->views[first + i].data)
            store_output(job, block, i, values);
    }
}

static void map_task(void *context, int64_t task)
{
    const map_job *job = context;
    const int64_t first = task * job->blocks_per_task;
    const int64_t end = cpu_least(first + job->blocks_per_task, job->block_count);
    cpu_machine machine;
    cpu_block block;
    cpu_machine_start(&machine, job->program, job->plan, job->launch,
                      job->grid.rows * (job->grid.columns + job->overlap));
    machine.fetched = job->fetched;
    cpu_grid_seek(&job->grid, first, &block);
    for (int64_t number = first; number < end; number++) {
        const int axis = job->grid.column_axis;
        block.columns =
            cpu_least(block.columns + job->overlap, job->grid.shape[axis] - block.position[axis]);
        map_block(job, &machine, &block);
        cpu_grid_next(&job->grid, &block);
    }
    if (job->streamed)
        job->program->isa->end_stream();
}

/* Small eager ops come this way, and need no grid. */
static void map_one_row(const map_job *job)
{
    const tn_launch *launch = job->launch;
    cpu_machine machine;
    cpu_block block;
    block.rows = 1;
    block.columns = launch->shape[0];
    cpu_view *view = block.views;
    for (int i = 0; i < launch->input_count; i++)
        *view++ = (cpu_view){cpu_address(&launch->inputs[i]), 0, launch->inputs[i].strides[0]};
    for (int i = 0; i < launch->output_count; i++)
        *view++ = (cpu_view){cpu_address(&launch->outputs[i]), 0, launch->outputs[i].strides[0]};
    cpu_machine_start(&machine, job->program, job->plan, launch, block.columns);
    map_block(job, &machine, &block);
}

/* A block of bytes is larger, or it would not pay for the interpreter's steps. So is one that
 * passes through no register: that of a fill, or of one compiled loop along dense operands. */
static int64_t row_capacity(const cpu_grid *grid, const cpu_plan *plan)
{
    int64_t widest = 1;
    for (int i = 0; i < grid->operand_count; i++)
        widest = cpu_greatest(widest, cpu_size_of(grid->operands[i].dtype));
    bool is_direct = grid->rank == 1 && plan->code && plan->step_count == 1;
    for (int i = 0; i < grid->operand_count; i++)
        is_direct &= grid->operands[i].strides[0] == 0 || grid->operands[i].strides[0] == 1;
    const bool fills = plan->uniform_outputs && plan->step_count == 0;
    return widest == 1 || fills || is_direct ? 8 * ROW_CAPACITY : ROW_CAPACITY;
}

/* Low, wide tiles, walked down so that the transposed operand is read in order. A part of a cache
 * line cannot be streamed, so if the output's rows start within lines, the tiles overlap by one. */
static void cut_streamed_tiles(map_job *job)
{
    cpu_grid *grid = &job->grid;
    const tn_operand *output = job->launch->outputs;
    const int64_t size = cpu_size_of(output->dtype), line = CACHE_LINE / size;
    int64_t rows = grid->rows, columns = grid->columns;
    if (rows > 2 * line && grid->shape[grid->column_axis] > 2 * columns)
        rows /= 2, columns *= 2;
    const bool is_skewed = (uintptr_t)cpu_address(output) % CACHE_LINE != 0 ||
                           output->strides[grid->row_axis] % line != 0;
    if (is_skewed && job->launch->output_count == 1 && columns >= 4 * line &&
        columns < grid->shape[grid->column_axis])
        job->overlap = line;
    cpu_grid_walk_down(grid, rows, columns - job->overlap);
}

static void map_in_tasks(map_job *job)
{
    const tn_launch *launch = job->launch;
    const cpu_plan *plan = job->plan;
    cpu_grid *grid = &job->grid;
    int64_t position_strides[TN_MAX_LAUNCH_RANK];
    cpu_grid_start(grid, launch);
    if (job->program->indexed)
        cpu_grid_add_positions(grid, 0, position_strides);
    cpu_grid_cut(grid, launch->input_count, launch->input_count + launch->output_count,
                 cpu_least(plan->capacity, row_capacity(grid, plan)), plan->capacity);
    const bool streams =
        bytes_touched(grid) >= STREAMING_BYTES && plan->step_costs < STEPS_TO_HIDE_WRITES;
    job->streamed = streams ? outputs_to_stream(job) : 0;
    /* One native loop reads all its inputs at an even pace, which the processor foresees. */
    const bool fetches = plan->step_costs >= STEPS_TO_HIDE_MEMORY &&
                         bytes_touched(grid) >= DISTANT_BYTES &&
                         !(plan->code && plan->step_count == 1);
    job->fetched = fetches ? inputs_read_once(launch) : 0;
    if (grid->tiled && job->streamed) {
        cut_streamed_tiles(job);
        job->tiles_fetched = inputs_read_once(launch);
    }
    job->block_count = cpu_grid_count(grid, 0, grid->rank);

    /* Long launches have long tasks, since each task computes the uniform values anew. */
    int64_t worthwhile = cpu_parts(CPU_TASK_WORK, grid->rows * grid->columns * plan->cost);
    int64_t tasks = cpu_least(cpu_greatest(job->block_count / worthwhile, 1), TN_MAX_THREADS);
    job->blocks_per_task = cpu_parts(job->block_count, tasks);
    cpu_run_tasks(cpu_parts(job->block_count, job->blocks_per_task), map_task, job);
}

tn_status cpu_map(cpu_program *program, const tn_launch *launch)
{
    const cpu_plan *plan = cpu_program_plan(program, launch);
    if (!plan)
        return cpu_fail_memory();
    map_job job; /* no initialiser, which would clear the whole grid */
    job.program = program;
    job.plan = plan;
    job.launch = launch;
    job.copied = job.streamed = 0;
    job.overlap = 0;
    for (int i = 0; i < launch->input_count; i++)
        job.copied |= (uint32_t)(aliases_of(launch, i, plan->hazards[i]) != 0) << i;
    if (launch->rank == 1 && launch->shape[0] <= plan->capacity && !program->indexed)
        map_one_row(&job);
    else
        map_in_tasks(&job);
    return TN_OK;
}

static tn_status launch_map(const cpu_kernel *kernel, const tn_launch *launch)
{
    return cpu_map(kernel->program, launch);
}

/* Whether the program is one step on its inputs, as most eager ops are. */
static bool is_one_step(const cpu_program *program)
{
    const int last = program->value_count - 1;
    return last == program->input_count && program->values[last].loop &&
           program->output_count == 1 && program->outputs[0] == last;
}

/* On a short contiguous row such a program is one call, with no interpreter. */
static tn_status launch_one_step(const cpu_kernel *kernel, const tn_launch *launch)
{
    const cpu_program *program = kernel->program;
    const struct cpu_value *step = &program->values[program->input_count];
    bool direct =
        launch->rank == 1 && launch->shape[0] <= ROW_CAPACITY && launch->outputs[0].strides[0] == 1;
    const char *args[3] = {NULL};
    for (int i = 0; i < step->argument_count; i++) {
        const tn_instruction *load = &program->values[step->instruction.args[i]].instruction;
        const tn_operand *input = &launch->inputs[load->args[0]];
        direct &= input->strides[0] == 1;
        args[i] = cpu_address(input);
    }
    if (!direct)
        return launch_map(kernel, launch);
    step->loop(cpu_address(launch->outputs), args[0], args[1], args[2], launch->shape[0]);
    return TN_OK;
}

tn_status cpu_prepare_map(cpu_kernel *kernel)
{
    tn_status status =
        cpu_program_create(kernel->device->isa, kernel->spec.program, &kernel->program);
    if (status == TN_OK)
        kernel->launch = is_one_step(kernel->program) ? launch_one_step : launch_map;
    return status;
}
