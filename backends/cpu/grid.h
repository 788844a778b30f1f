/* Cuts a launch into blocks of rows and columns, and walks them. */
#ifndef TENON_CPU_GRID_H
#define TENON_CPU_GRID_H

#include "isa.h"

/* A launch's, and two that an arg-extreme adds. */
#define CPU_MAX_OPERANDS (TN_MAX_OPERANDS + 2)

/* About five microseconds of simple steps on elements: less is not worth another thread. */
#define CPU_TASK_WORK ((int64_t)1 << 17)

/* A block spans part of two axes, and one position of each other. Blocks are at first numbered in
 * row-major order, so those that differ only in the last axes are neighbours. */
typedef struct cpu_grid {
    int rank;
    const int64_t *shape;
    int operand_count;
    tn_operand operands[CPU_MAX_OPERANDS]; /* one with no buffer stands for its own offsets */

    /* Set by cpu_grid_cut. */
    int row_axis; /* -1 if a block is one row */
    int column_axis;
    bool tiled;                   /* some operand is transposed */
    int walk[TN_MAX_LAUNCH_RANK]; /* the axes, from the slowest to the fastest */
    int64_t rows, columns;        /* of a block that meets no edge */
    int64_t extents[TN_MAX_LAUNCH_RANK];
    int64_t counts[TN_MAX_LAUNCH_RANK]; /* of blocks along each axis */
} cpu_grid;

typedef struct cpu_block {
    int64_t rows, columns;
    cpu_view views[CPU_MAX_OPERANDS];
    int64_t offsets[CPU_MAX_OPERANDS];    /* of each view in its buffer */
    int64_t position[TN_MAX_LAUNCH_RANK]; /* of the first element */
} cpu_block;

/* The operands are the launch's inputs and then its outputs. */
void cpu_grid_start(cpu_grid *grid, const tn_launch *launch);

/* Adds an operand whose offset is the row-major position within the axes from `first_axis`.
 * `strides` receives its strides, and must live as long as the grid. */
void cpu_grid_add_positions(cpu_grid *grid, int first_axis, int64_t *strides);

/* Chooses blocks of at most `capacity` elements, or `tile_capacity` where some operand is
 * transposed. Their columns run along the axis on which the operands from `first` to before `end`
 * are closest to contiguous. Only the shape and the strides decide. */
void cpu_grid_cut(cpu_grid *grid, int first, int end, int64_t capacity, int64_t tile_capacity);

/* Cuts tiles of this size anew, and numbers them so that the one below a tile comes next. */
void cpu_grid_walk_down(cpu_grid *grid, int64_t rows, int64_t columns);

/* How many blocks the axes from `first_axis` to before `end_axis` make. */
int64_t cpu_grid_count(const cpu_grid *grid, int first_axis, int end_axis);

void cpu_grid_seek(const cpu_grid *grid, int64_t number, cpu_block *block);

/* After the last block comes the first. */
void cpu_grid_next(const cpu_grid *grid, cpu_block *block);

/* tn_parallel_for, without the pool for a single task. */
static inline void cpu_run_tasks(int64_t count, void (*task)(void *, int64_t), void *context)
{
    if (count == 1)
        task(context, 0);
    else
        tn_parallel_for(count, task, context);
}

static inline char *cpu_address(const tn_operand *operand)
{
    return (char *)operand->buffer + operand->offset * cpu_size_of(operand->dtype);
}

static inline bool cpu_is_dense(const cpu_view *view, int64_t rows, int64_t columns)
{
    return view->column_stride == 1 && (rows == 1 || view->row_stride == columns);
}

#endif
