/* What the named kernels share: their operands, their threads and their matrix products. */
#include "named.h"

#include "../blas.h"

_Static_assert(sizeof(cpu_workspace) <= CPU_SCRATCH_BYTES, "a workspace is one scratch buffer");

void *cpu_elements(const tn_tensor *x)
{
    const tn_operand operand = tn_operand_of(x);
    return x ? cpu_address(&operand) : NULL;
}

void *cpu_dense(tn_tensor *x, tn_status *status)
{
    if (!x || *status != TN_OK)
        return NULL;
    if (tn_status_of(x) == TN_OK && !tn_is_contiguous(x))
        x = tn_contiguous(x);
    *status = tn_status_of(x);
    return *status == TN_OK ? cpu_elements(x) : NULL;
}

int64_t cpu_span(const tn_tensor *x, int first, int end)
{
    int64_t count = 1;
    for (int axis = first; axis < end; axis++)
        count *= tn_size(x, axis);
    return count;
}

cpu_lines cpu_lines_along(const tn_tensor *x, int64_t axis)
{
    const int rank = tn_rank(x), at = (int)(axis < 0 ? axis + rank : axis);
    if (rank == 0)
        return (cpu_lines){1, 1, 1};
    return (cpu_lines){cpu_span(x, 0, at), tn_size(x, at), cpu_span(x, at + 1, rank)};
}

typedef struct items {
    cpu_device *device;
    int64_t count, per_task;
    cpu_item run;
    const void *job;
    atomic_bool out_of_memory;
} items;

static void items_task(void *context, int64_t task)
{
    items *all = context;
    cpu_workspace *space = cpu_scratch_take(all->device);
    if (!space) {
        all->out_of_memory = true;
        return;
    }
    const int64_t end = cpu_least((task + 1) * all->per_task, all->count);
    for (int64_t item = task * all->per_task; item < end; item++)
        all->run(all->job, item, space);
    cpu_scratch_return(all->device, space);
}

/* Long runs keep the prefetcher going; eight a thread still let a slow core be helped. */
static int64_t items_per_task(int64_t count, int64_t work)
{
    enum { STEPS_TO_START = 256 };
    return cpu_greatest(cpu_parts(CPU_TASK_WORK, work + STEPS_TO_START),
                        count / (8 * (int64_t)tn_thread_count()));
}

tn_status cpu_run_items(cpu_device *device, int64_t count, int64_t work, cpu_item run,
                        const void *job)
{
    items all = {device, count, items_per_task(count, work), run, job, false};
    cpu_run_tasks(cpu_parts(count, all.per_task), items_task, &all);
    return all.out_of_memory ? cpu_fail_memory() : TN_OK;
}

typedef struct row_runs {
    cpu_rows all;
    int64_t per_task;
    cpu_rows_item run;
    const void *job;
} row_runs;

static void rows_task(void *context, int64_t task)
{
    const row_runs *runs = context;
    const int64_t first = task * runs->per_task;
    cpu_rows rows = runs->all;
    rows.count = cpu_least(runs->per_task, rows.count - first);
    rows.to += first * rows.to_stride;
    rows.x += first * rows.x_stride;
    runs->run(runs->job, &rows);
}

void cpu_run_rows(cpu_rows all, int64_t steps, cpu_rows_item run, const void *job)
{
    row_runs runs = {all, items_per_task(all.count, steps * all.length), run, job};
    cpu_run_tasks(cpu_parts(all.count, runs.per_task), rows_task, &runs);
}

tn_tensor *cpu_partials(tn_tensor *total, int64_t count)
{
    return count == 1 ? total : tn_empty(TN_SHAPE(count, tn_element_count(total)), TN_FLOAT32);
}

tn_status cpu_add_partials(tn_tensor *total, tn_tensor *partials)
{
    if (partials == total)
        return TN_OK;
    return tn_assign(total, tn_reshape(tn_sum(partials, TN_AXES(0), false), tn_shape_of(total)));
}

tn_status cpu_prepare_multiply(const cpu_isa *isa)
{
    return isa->product_beats_blas ? TN_OK : cpu_blas_open();
}

static cpu_product_loop loop_for(const cpu_isa *isa, const cpu_product *p)
{
    if (p->rows == 1 && p->left.column_stride == 1 &&
        (p->right.row_stride == 1 || p->right.column_stride == 1))
        return isa->float_row_product;
    const bool blas = !isa->product_beats_blas && cpu_blas_accepts(p->left, p->rows, p->depth) &&
                      cpu_blas_accepts(p->right, p->depth, p->columns) && p->rows <= INT32_MAX &&
                      p->sums.row_stride <= INT32_MAX;
    return blas ? cpu_blas_float_product : isa->float_product;
}

void cpu_multiply(const cpu_isa *isa, cpu_product product, cpu_workspace *space)
{
    const cpu_product_loop multiply = loop_for(isa, &product);
    for (int64_t column = 0; column < product.columns; column += CPU_FLOAT_COLUMNS) {
        for (int64_t k = 0; k < product.depth; k += CPU_FLOAT_DEPTH) {
            multiply(&(cpu_product){
                .rows = product.rows,
                .columns = cpu_least(CPU_FLOAT_COLUMNS, product.columns - column),
                .depth = cpu_least(CPU_FLOAT_DEPTH, product.depth - k),
                .left = cpu_view_from(product.left, 0, k, sizeof(float)),
                .right = cpu_view_from(product.right, k, column, sizeof(float)),
                .sums = cpu_view_from(product.sums, 0, column, sizeof(float)),
                .accumulate = product.accumulate || k > 0,
                .scratch = space->packed,
            });
        }
    }
}
