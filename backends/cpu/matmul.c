/* The matmul kernel: cuts a product into tiles, and gives each to the engine that suits it. */
#include "bands.h"
#include "blas.h"
#include "kernels.h"
#include "memory.h"

/* Multiply-adds that are worth a task of their own. */
#define TASK_PRODUCTS ((int64_t)1 << 18)
/* Elements added to a staged row, so that rows do not fall into the same cache sets. */
#define PADDING 16
#define MAX_SIDE 512
#define CACHED_FLOATS ((int64_t)1 << 18)
#define PACKED ((int64_t)CPU_FLOAT_DEPTH * CPU_FLOAT_COLUMNS)

/* No operand of a tile has more than MAX_SIDE squared elements, or more than MAX_SIDE rows. */
typedef struct workspace {
    float packed[CPU_PRODUCT_FLOATS];
    double left[MAX_SIDE * (MAX_SIDE + PADDING)];
    double right[MAX_SIDE * (MAX_SIDE + PADDING)];
    double sums[MAX_SIDE * MAX_SIDE];
    uint16_t halves[MAX_SIDE * MAX_SIDE];
} workspace;
_Static_assert(sizeof(workspace) <= CPU_SCRATCH_BYTES, "a workspace is one scratch buffer");

/* A way to multiply tiles. Operands that it does not accept are copied to contiguous rows. */
typedef struct engine {
    cpu_product_loop multiply;
    bool (*accepts_left)(cpu_view view, int64_t rows, int64_t columns);
    bool (*accepts_right)(cpu_view view, int64_t rows, int64_t columns);
    int64_t rows, columns, depth;      /* the most that it takes at a time */
    int64_t row_step, column_step;     /* tiles are multiples of these */
    int64_t least_rows, least_columns; /* smaller tiles would be much slower */
    int64_t wanted_tiles;
} engine;

typedef struct matmul_job {
    const cpu_kernel *kernel;
    const tn_launch *launch;
    engine engine;
    tn_dtype sum_dtype;
    bool sums_in_output;
    int batch_rank, row_axis, column_axis;
    int left, right; /* which input is which */
    int64_t batch_count, rows, columns, depth;
    int64_t tile_rows, tile_columns, tile_count, tiles_per_task;
    atomic_bool out_of_memory;
} matmul_job;

typedef struct tile {
    int64_t batch, row, column, rows, columns;
} tile;

/* ---- Engines ---- */

static bool has_contiguous_rows(cpu_view view, int64_t rows, int64_t columns)
{
    (void)rows;
    return view.column_stride == 1 || columns == 1;
}

static bool has_contiguous_axis(cpu_view view, int64_t rows, int64_t columns)
{
    return has_contiguous_rows(view, rows, columns) || view.row_stride == 1;
}

static bool has_any_layout(cpu_view view, int64_t rows, int64_t columns)
{
    (void)view, (void)rows, (void)columns;
    return true;
}

static engine integer_engine(const cpu_isa *isa, int size)
{
    return (engine){
        .multiply = isa->find_integer_product(size),
        .accepts_left = has_contiguous_rows,
        .accepts_right = has_contiguous_rows,
        .rows = 64,
        .columns = 256,
        .depth = 128,
        .row_step = 1,
        .column_step = 64,
        .least_rows = 8,
        .least_columns = 256,
        .wanted_tiles = 8,
    };
}

static engine row_engine(const cpu_isa *isa, bool contiguous_columns)
{
    return (engine){
        .multiply = isa->float_row_product,
        .accepts_left = has_contiguous_rows,
        .accepts_right = has_contiguous_axis,
        .rows = 1,
        .columns = contiguous_columns ? 64 : 1024,
        .depth = contiguous_columns ? 4096 : 256,
        .row_step = 1,
        .column_step = 16,
        .least_rows = 1,
        .least_columns = contiguous_columns ? 16 : 256,
        .wanted_tiles = 4,
    };
}

/* The only engine whose bits do not depend on the tiles, so that the threads may decide them. */
static engine float_engine(const matmul_job *job, const cpu_isa *isa)
{
    /* Tiles of whole rows are dense, and low ones are still in the cache for their epilogue. */
    const bool whole_rows = job->kernel->spec.program && job->columns <= MAX_SIDE &&
                            job->depth * cpu_round_up(job->columns, isa->product_columns) <= PACKED;
    return (engine){
        .multiply = isa->float_product,
        .accepts_left = has_any_layout,
        .accepts_right = has_any_layout,
        .rows = whole_rows ? MAX_SIDE / 4 + 16 : MAX_SIDE,
        .columns = whole_rows ? MAX_SIDE : cpu_least(12 * isa->product_columns, CPU_FLOAT_COLUMNS),
        .depth = CPU_FLOAT_DEPTH,
        .row_step = isa->product_rows,
        .column_step = isa->product_columns,
        .least_rows = 24,
        .least_columns = isa->product_columns,
        .wanted_tiles = tn_thread_count(),
    };
}

static engine blas_engine(tn_dtype dtype)
{
    return (engine){
        .multiply = dtype == TN_FLOAT32 ? cpu_blas_float_product : cpu_blas_double_product,
        .accepts_left = cpu_blas_accepts,
        .accepts_right = cpu_blas_accepts,
        .rows = MAX_SIDE,
        .columns = MAX_SIDE,
        .depth = MAX_SIDE,
        .row_step = 16,
        .column_step = 16,
        .least_rows = 64,
        .least_columns = 64,
        .wanted_tiles = 4,
    };
}

static tn_status choose_engine(matmul_job *job)
{
    const cpu_isa *isa = job->kernel->device->isa;
    const int64_t depth_stride = job->launch->inputs[job->right].strides[job->batch_rank + 2];
    if (tn_dtype_in(job->sum_dtype, TN_INTEGERS)) {
        job->engine = integer_engine(isa, cpu_size_of(job->sum_dtype));
    } else if (job->sum_dtype == TN_FLOAT32 && job->rows == 1) {
        job->engine = row_engine(isa, depth_stride == 1);
    } else if (job->sum_dtype == TN_FLOAT32 && isa->product_beats_blas) {
        job->engine = float_engine(job, isa);
    } else {
        job->engine = blas_engine(job->sum_dtype);
        return cpu_blas_open();
    }
    return TN_OK;
}

/* The size of `parts` equal parts, in whole steps, and no more than `most`. */
static int64_t part_size(int64_t total, int64_t parts, int64_t step, int64_t most)
{
    return cpu_least(cpu_least(cpu_round_up(cpu_parts(total, parts), step), most), total);
}

static void cut_tiles(matmul_job *job)
{
    const engine *e = &job->engine;
    int64_t down = cpu_parts(job->rows, e->rows), across = cpu_parts(job->columns, e->columns);
    for (;;) {
        job->tile_rows = part_size(job->rows, down, e->row_step, e->rows);
        job->tile_columns = part_size(job->columns, across, e->column_step, e->columns);
        job->tile_count = job->batch_count * cpu_parts(job->rows, job->tile_rows) *
                          cpu_parts(job->columns, job->tile_columns);
        /* A row's products each wait for memory, so they count as a few rows' do. */
        int64_t work = cpu_greatest(job->tile_rows, 8) * job->tile_columns *
                       cpu_least(job->depth, TASK_PRODUCTS);
        job->tiles_per_task = cpu_parts(TASK_PRODUCTS, work);
        bool balanced =
            job->tile_count % e->wanted_tiles == 0 || job->tile_count >= 4 * e->wanted_tiles;
        bool can_cut_rows = job->tile_rows >= 2 * e->least_rows;
        bool can_cut_columns = job->tile_columns >= 2 * e->least_columns;
        if (balanced || work < 2 * TASK_PRODUCTS || !(can_cut_rows || can_cut_columns))
            return;
        if (can_cut_columns && (!can_cut_rows || job->tile_columns >= job->tile_rows))
            across++;
        else
            down++;
    }
}

/* ---- One tile ---- */

/* An operand, moved to the tile's first position. */
static tn_operand operand_at(const matmul_job *job, tn_operand operand, const tile *at)
{
    int64_t batch = at->batch;
    for (int axis = job->batch_rank - 1; axis >= 0 && batch > 0; axis--) {
        operand.offset += batch % job->launch->shape[axis] * operand.strides[axis];
        batch /= job->launch->shape[axis];
    }
    operand.offset +=
        at->row * operand.strides[job->row_axis] + at->column * operand.strides[job->column_axis];
    return operand;
}

static cpu_view view_at(const matmul_job *job, const tn_operand *operand, const tile *at,
                        int row_axis, int column_axis)
{
    tn_operand moved = operand_at(job, *operand, at);
    return (cpu_view){cpu_address(&moved), moved.strides[row_axis], moved.strides[column_axis]};
}

/* Copies a matrix to contiguous rows of the sum's dtype. */
static cpu_view stage(const matmul_job *job, workspace *space, void *buffer, cpu_view from,
                      int64_t rows, int64_t columns)
{
    const cpu_isa *isa = job->kernel->device->isa;
    const tn_dtype dtype = job->kernel->spec.dtype;
    const cpu_view to = {buffer, columns + PADDING, 1};
    if (dtype == job->sum_dtype) {
        isa->move(&to, &from, rows, columns, cpu_size_of(dtype));
        return to;
    }
    if (from.column_stride != 1) {
        const cpu_view halves = {(char *)space->halves, columns, 1};
        isa->move(&halves, &from, rows, columns, sizeof(uint16_t));
        from = halves;
    }
    const cpu_loop widen = isa->find_cast(TN_FLOAT32, dtype);
    for (int64_t r = 0; r < rows; r++)
        widen(cpu_view_from(to, r, 0, sizeof(float)).data,
              cpu_view_from(from, r, 0, sizeof(uint16_t)).data, NULL, NULL, columns);
    return to;
}

static void stage_operands(const matmul_job *job, workspace *space, cpu_product *product)
{
    const int64_t rows = product->rows, width = product->columns, depth = product->depth;
    const bool widens = job->kernel->spec.dtype != job->sum_dtype;
    if (widens || !job->engine.accepts_left(product->left, rows, depth))
        product->left = stage(job, space, space->left, product->left, rows, depth);
    if (widens && product->right.row_stride == 1)
        product->right = cpu_transposed(
            stage(job, space, space->right, cpu_transposed(product->right), width, depth));
    else if (widens || !job->engine.accepts_right(product->right, depth, width))
        product->right = stage(job, space, space->right, product->right, depth, width);
}

static tn_status run_epilogue(const matmul_job *job, const tile *at, cpu_view sums)
{
    const tn_launch *launch = job->launch;
    const int count = launch->input_count - 1;
    tn_operand operands[TN_MAX_OPERANDS];
    int64_t strides[TN_MAX_OPERANDS][2] = {{sums.row_stride, 1}};
    operands[0] = (tn_operand){sums.data, 0, strides[0], job->sum_dtype};
    for (int i = 1; i <= count; i++) {
        operands[i] = operand_at(job, i < count ? launch->inputs[i + 1] : launch->outputs[0], at);
        strides[i][0] = operands[i].strides[job->row_axis];
        strides[i][1] = operands[i].strides[job->column_axis];
        operands[i].strides = strides[i];
    }
    const int64_t shape[] = {at->rows, at->columns};
    const tn_launch map = {.rank = 2,
                           .shape = shape,
                           .input_count = count,
                           .inputs = operands,
                           .output_count = 1,
                           .outputs = &operands[count],
                           .immediates = launch->immediates};
    return cpu_map(job->kernel->program, &map);
}

/* Where the tile's right factor goes on from depth `k`, or else where the next tile's starts. NULL
 * if the whole of it is likely to be in a cache. */
static const char *right_after(const matmul_job *job, const tile *at, cpu_view right, int64_t k)
{
    if (job->kernel->spec.dtype != TN_FLOAT32 || job->depth <= CACHED_FLOATS / job->columns)
        return NULL;
    if (k < job->depth)
        return cpu_view_from(right, k, 0, sizeof(float)).data;
    const bool is_last = at->column + at->columns == job->columns;
    return is_last ? NULL : cpu_view_from(right, 0, at->columns, sizeof(float)).data;
}

static tn_status multiply_tile(const matmul_job *job, workspace *space, const tile *at)
{
    const tn_launch *launch = job->launch;
    const int depth_axis = job->batch_rank + 2, size = cpu_size_of(job->kernel->spec.dtype);
    const cpu_view left = view_at(job, &launch->inputs[job->left], at, job->row_axis, depth_axis);
    const cpu_view right =
        view_at(job, &launch->inputs[job->right], at, depth_axis, job->column_axis);
    cpu_product product = {at->rows, at->columns, .sums = {(char *)space->sums, at->columns, 1},
                           .scratch = space->packed};
    if (job->sums_in_output)
        product.sums = view_at(job, launch->outputs, at, job->row_axis, job->column_axis);

    const int64_t step =
        part_size(job->depth, cpu_parts(job->depth, job->engine.depth), 16, job->engine.depth);
    for (int64_t k = 0; k < job->depth; k += step) {
        product.depth = cpu_least(step, job->depth - k);
        product.left = cpu_view_from(left, 0, k, size);
        product.right = cpu_view_from(right, k, 0, size);
        product.accumulate = k > 0;
        product.next_right = right_after(job, at, right, k + step);
        stage_operands(job, space, &product);
        job->engine.multiply(&product);
    }
    const bool finished = job->sums_in_output && !job->kernel->spec.program;
    return finished ? TN_OK : run_epilogue(job, at, product.sums);
}

static void matmul_task(void *context, int64_t task)
{
    matmul_job *job = context;
    const int64_t down = cpu_parts(job->rows, job->tile_rows);
    const int64_t across = cpu_parts(job->columns, job->tile_columns);
    const int64_t end = cpu_least((task + 1) * job->tiles_per_task, job->tile_count);
    workspace *space = cpu_scratch_take(job->kernel->device);
    bool succeeded = space != NULL;
    for (int64_t number = task * job->tiles_per_task; succeeded && number < end; number++) {
        tile at = {.batch = number / across / down,
                   .row = number / across % down * job->tile_rows,
                   .column = number % across * job->tile_columns};
        at.rows = cpu_least(job->tile_rows, job->rows - at.row);
        at.columns = cpu_least(job->tile_columns, job->columns - at.column);
        succeeded = multiply_tile(job, space, &at) == TN_OK;
    }
    cpu_scratch_return(job->kernel->device, space);
    if (!succeeded)
        job->out_of_memory = true;
}

/* ---- The whole launch ---- */

static tn_dtype sum_dtype_of(tn_dtype dtype)
{
    return tn_dtype_in(dtype, TN_HALVES) ? TN_FLOAT32 : dtype;
}

static tn_status launch_matmul(const cpu_kernel *kernel, const tn_launch *launch)
{
    /* A matrix by a column runs as its transpose, a row by a matrix. */
    const int batch_rank = launch->rank - 3, swapped = launch->shape[batch_rank + 1] == 1;
    matmul_job job = {
        .kernel = kernel,
        .launch = launch,
        .sum_dtype = sum_dtype_of(kernel->spec.dtype),
        .batch_rank = batch_rank,
        .row_axis = batch_rank + swapped,
        .column_axis = batch_rank + !swapped,
        .left = swapped,
        .right = !swapped,
        .batch_count = 1,
        .rows = launch->shape[batch_rank + swapped],
        .columns = launch->shape[batch_rank + !swapped],
        .depth = launch->shape[batch_rank + 2],
    };
    job.sums_in_output = launch->outputs[0].dtype == job.sum_dtype && job.columns <= INT32_MAX;
    for (int axis = 0; axis < batch_rank; axis++)
        job.batch_count *= launch->shape[axis];
    if (kernel->spec.dtype == TN_FLOAT32 && !swapped && cpu_takes_bands(launch))
        return cpu_multiply_bands(kernel, launch);
    tn_status status = choose_engine(&job);
    if (status != TN_OK)
        return status;
    cut_tiles(&job);
    cpu_run_tasks(cpu_parts(job.tile_count, job.tiles_per_task), matmul_task, &job);
    return job.out_of_memory ? cpu_fail_memory() : TN_OK;
}

tn_status cpu_prepare_matmul(cpu_kernel *kernel)
{
    const tn_kernel_spec *spec = &kernel->spec;
    const cpu_isa *isa = kernel->device->isa;
    kernel->launch = launch_matmul;
    if (spec->program)
        return cpu_program_create(isa, spec->program, &kernel->program);
    return cpu_program_create_cast(isa, spec->output_dtype, sum_dtype_of(spec->dtype),
                                   &kernel->program);
}
