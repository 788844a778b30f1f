/* Cuts a launch into blocks of rows and columns, and walks them. */
#include "grid.h"

#include <stdlib.h>

/* From this stride on, each element costs a cache line of its own. */
#define FAR_STRIDE 16
/* A row this long pays for the interpreter's steps by itself. */
#define LONG_ROW 256
#define TINY_BLOCK 64

void cpu_grid_start(cpu_grid *grid, const tn_launch *launch)
{
    grid->rank = launch->rank;
    grid->shape = launch->shape;
    grid->operand_count = 0;
    for (int i = 0; i < launch->input_count; i++)
        grid->operands[grid->operand_count++] = launch->inputs[i];
    for (int i = 0; i < launch->output_count; i++)
        grid->operands[grid->operand_count++] = launch->outputs[i];
}

void cpu_grid_add_positions(cpu_grid *grid, int first_axis, int64_t *strides)
{
    int64_t stride = 1;
    for (int axis = grid->rank - 1; axis >= 0; axis--) {
        strides[axis] = axis >= first_axis ? stride : 0;
        stride *= grid->shape[axis];
    }
    grid->operands[grid->operand_count++] = (tn_operand){.strides = strides, .dtype = TN_INT64};
}

/* The axis, other than `taken`, along which these operands move least; -1 if all have size 1. */
static int nearest_axis(const cpu_grid *grid, int first, int end, int taken, int64_t far)
{
    int best = -1;
    int64_t best_distance = INT64_MAX;
    for (int axis = 0; axis < grid->rank; axis++) {
        if (axis == taken || grid->shape[axis] == 1)
            continue;
        int64_t distance = 0;
        for (int i = first; i < end; i++) {
            int64_t stride = llabs(grid->operands[i].strides[axis]);
            distance += stride == 0 ? 2 : cpu_least(stride, far);
        }
        if (distance <= best_distance)
            best = axis, best_distance = distance;
    }
    return best;
}

/* An axis along which some operand lies closer than along the columns; -1 if there is none. */
static int transposed_axis(const cpu_grid *grid)
{
    for (int i = 0; i < grid->operand_count; i++) {
        const tn_operand *operand = &grid->operands[i];
        int64_t least = llabs(operand->strides[grid->column_axis]);
        int best = -1;
        for (int axis = 0; operand->buffer && least > 1 && axis < grid->rank; axis++) {
            int64_t stride = llabs(operand->strides[axis]);
            if (grid->shape[axis] > 1 && stride != 0 && stride < cpu_least(least, FAR_STRIDE))
                best = axis, least = stride;
        }
        if (best >= 0)
            return best;
    }
    return -1;
}

static int longest_axis(const cpu_grid *grid, int taken)
{
    int best = taken == 0 ? 1 : 0;
    for (int axis = 0; axis < grid->rank; axis++)
        if (axis != taken && grid->shape[axis] >= grid->shape[best])
            best = axis;
    return best;
}

/* Near a square, so that both directions read whole cache lines. */
static void cut_tiles(cpu_grid *grid, int64_t capacity)
{
    int64_t height = grid->shape[grid->row_axis], side = 1;
    while (4 * side * side <= capacity)
        side *= 2;
    int64_t width = capacity / cpu_least(side, height);
    if (width > FAR_STRIDE)
        width -= width % FAR_STRIDE;
    grid->columns = cpu_least(width, grid->shape[grid->column_axis]);
    grid->rows = cpu_least(grid->columns < width ? capacity / grid->columns : side, height);
}

/* Whether an operand that is read in place by the row would have to be copied by the block. */
static bool has_gaps_between_rows(const cpu_grid *grid, int row_axis)
{
    for (int i = 0; i < grid->operand_count; i++) {
        const int64_t *strides = grid->operands[i].strides;
        if (strides[grid->column_axis] == 1 && strides[row_axis] != 0 &&
            strides[row_axis] != grid->columns)
            return true;
    }
    return false;
}

static void cut_rows(cpu_grid *grid, int first, int end, int64_t capacity)
{
    grid->columns = cpu_least(capacity, grid->shape[grid->column_axis]);
    grid->rows = 1;
    if (2 * grid->columns > capacity)
        return;
    int axis = nearest_axis(grid, first, end, grid->column_axis, INT64_MAX / 64);
    if (axis < 0 || (grid->columns >= LONG_ROW && has_gaps_between_rows(grid, axis)))
        return;
    grid->row_axis = axis;
    if (grid->shape[grid->row_axis] * grid->columns < TINY_BLOCK)
        grid->row_axis = longest_axis(grid, grid->column_axis);
    grid->rows = cpu_least(capacity / grid->columns, grid->shape[grid->row_axis]);
}

static void count_blocks(cpu_grid *grid)
{
    for (int axis = 0; axis < grid->rank; axis++) {
        grid->extents[axis] = axis == grid->column_axis ? grid->columns
                              : axis == grid->row_axis  ? grid->rows
                                                        : 1;
        grid->counts[axis] = cpu_parts(grid->shape[axis], grid->extents[axis]);
        grid->walk[axis] = axis;
    }
}

void cpu_grid_cut(cpu_grid *grid, int first, int end, int64_t capacity, int64_t tile_capacity)
{
    int nearest = nearest_axis(grid, first, end, -1, FAR_STRIDE);
    grid->column_axis = nearest < 0 ? grid->rank - 1 : nearest;
    grid->row_axis = transposed_axis(grid);
    grid->tiled = grid->row_axis >= 0;
    if (grid->tiled)
        cut_tiles(grid, tile_capacity);
    else
        cut_rows(grid, first, end, capacity);
    count_blocks(grid);
}

void cpu_grid_walk_down(cpu_grid *grid, int64_t rows, int64_t columns)
{
    grid->rows = rows;
    grid->columns = columns;
    count_blocks(grid);
    for (int i = grid->row_axis; i < grid->rank; i++)
        grid->walk[i] = i + 1 < grid->rank ? i + 1 : grid->row_axis;
}

int64_t cpu_grid_count(const cpu_grid *grid, int first_axis, int end_axis)
{
    int64_t count = 1;
    for (int axis = first_axis; axis < end_axis; axis++)
        count *= grid->counts[axis];
    return count;
}

static void move_along(const cpu_grid *grid, cpu_block *block, int axis, int64_t distance)
{
    block->position[axis] += distance;
    for (int i = 0; i < grid->operand_count; i++)
        block->offsets[i] += distance * grid->operands[i].strides[axis];
}

static int64_t extent_at(const cpu_grid *grid, const cpu_block *block, int axis)
{
    return axis < 0 ? 1 : cpu_least(grid->extents[axis], grid->shape[axis] - block->position[axis]);
}

static void settle(const cpu_grid *grid, cpu_block *block)
{
    block->rows = extent_at(grid, block, grid->row_axis);
    block->columns = extent_at(grid, block, grid->column_axis);
    for (int i = 0; i < grid->operand_count; i++) {
        const tn_operand *operand = &grid->operands[i];
        if (operand->buffer)
            block->views[i].data =
                (char *)operand->buffer + block->offsets[i] * cpu_size_of(operand->dtype);
    }
}

void cpu_grid_seek(const cpu_grid *grid, int64_t number, cpu_block *block)
{
    for (int i = 0; i < grid->operand_count; i++) {
        const int64_t *strides = grid->operands[i].strides;
        block->offsets[i] = grid->operands[i].offset;
        block->views[i] = (cpu_view){NULL, grid->row_axis < 0 ? 0 : strides[grid->row_axis],
                                     strides[grid->column_axis]};
    }
    for (int i = grid->rank - 1; i >= 0; i--) {
        const int axis = grid->walk[i];
        block->position[axis] = 0;
        if (number > 0) {
            move_along(grid, block, axis, number % grid->counts[axis] * grid->extents[axis]);
            number /= grid->counts[axis];
        }
    }
    settle(grid, block);
}

void cpu_grid_next(const cpu_grid *grid, cpu_block *block)
{
    for (int i = grid->rank - 1; i >= 0; i--) {
        const int axis = grid->walk[i];
        if (block->position[axis] + grid->extents[axis] < grid->shape[axis]) {
            move_along(grid, block, axis, grid->extents[axis]);
            break;
        }
        move_along(grid, block, axis, -block->position[axis]);
    }
    settle(grid, block);
}
