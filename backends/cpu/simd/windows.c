/* Moves float32 elements between a plane and the windows that slide over it. */
#include "loops.h"

/* The windows of a patch in which one place of the kernel is not in the padding. */
typedef struct reach {
    int64_t rows, columns;
    int64_t in_patch, patch_step; /* the first one's position, and from row to row */
    int64_t in_plane, plane_step;
    int64_t stride; /* in the plane, from column to column */
} reach;

/* How many steps it takes to go `distance` or further, and at most `limit`. */
static inline int64_t steps_to(int64_t distance, int64_t stride, int64_t limit)
{
    if (distance <= 0)
        return 0;
    return cpu_least(stride == 1 ? distance : cpu_parts(distance, stride), limit);
}

static inline reach reach_of(const cpu_windows *w, const cpu_patch *patch, int64_t place)
{
    const int64_t within[2] = {place / w->kernel[1], place % w->kernel[1]};
    int64_t skipped[2], counts[2], starts[2];
    for (int axis = 0; axis < 2; axis++) {
        const int64_t stride = w->stride[axis], limit = patch->counts[axis];
        const int64_t start =
            patch->first[axis] * stride + within[axis] * w->dilation[axis] - w->padding[axis];
        skipped[axis] = steps_to(-start, stride, limit);
        counts[axis] = steps_to(w->size[axis] - start, stride, limit) - skipped[axis];
        starts[axis] = start + skipped[axis] * stride;
    }
    if (counts[0] <= 0 || counts[1] <= 0)
        return (reach){0};
    return (reach){.rows = counts[0],
                   .columns = counts[1],
                   .in_patch = skipped[0] * patch->counts[1] + skipped[1],
                   .patch_step = patch->counts[1],
                   .in_plane = starts[0] * w->size[1] + starts[1],
                   .plane_step = counts[0] > 1 ? w->stride[0] * w->size[1] : 0,
                   .stride = w->stride[1]};
}

/* The last vector overlaps the one before it, which is cheaper than a masked store. */
SPECIALISED void copy_row(float *to, const float *from, int64_t count, int64_t stride)
{
    if (stride == 1 && count >= FLOAT_LANES) {
        for (int64_t i = 0; i + FLOAT_LANES < count; i += FLOAT_LANES)
            store_floats(to + i, load_floats(from + i));
        store_floats(to + count - FLOAT_LANES, load_floats(from + count - FLOAT_LANES));
        return;
    }
    INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        to[i] = from[i * stride];
}

SPECIALISED void copy_rows(const reach *r, float *to, const float *plane, int64_t stride)
{
    for (int64_t row = 0; row < r->rows; row++)
        copy_row(to + r->in_patch + row * r->patch_step, plane + r->in_plane + row * r->plane_step,
                 r->columns, stride);
}

static void unfold(const cpu_windows *windows, const cpu_patch *patch, int64_t place, float *to,
                   const float *plane, float fill)
{
    const reach r = reach_of(windows, patch, place);
    const int64_t count = patch->counts[0] * patch->counts[1];
    const int64_t end = r.rows ? r.in_patch + (r.rows - 1) * r.patch_step + r.columns : 0;
    if (r.stride == 1 && r.plane_step == r.patch_step) /* one run, whose gaps are filled below */
        copy_row(to + r.in_patch, plane + r.in_plane, end - r.in_patch, 1);
    else if (r.stride == 1)
        copy_rows(&r, to, plane, 1);
    else if (r.stride == 2)
        copy_rows(&r, to, plane, 2);
    else
        copy_rows(&r, to, plane, r.stride);
    for (int64_t i = 0; i < r.in_patch; i++)
        to[i] = fill;
    for (int64_t column = r.columns; column < r.patch_step; column++)
        for (int64_t i = r.in_patch + column; i < end; i += r.patch_step)
            to[i] = fill;
    for (int64_t i = end; i < count; i++)
        to[i] = fill;
}

SPECIALISED void add_rows(const reach *r, float *plane, const float *from, int64_t stride)
{
    for (int64_t row = 0; row < r->rows; row++) {
        float *sums = plane + r->in_plane + row * r->plane_step;
        const float *terms = from + r->in_patch + row * r->patch_step;
        INDEPENDENT
        for (int64_t i = 0; i < r->columns; i++)
            sums[i * stride] += terms[i];
    }
}

static void fold(const cpu_windows *windows, const cpu_patch *patch, int64_t place, float *plane,
                 const float *from)
{
    const reach r = reach_of(windows, patch, place);
    if (r.stride == 1)
        add_rows(&r, plane, from, 1);
    else
        add_rows(&r, plane, from, r.stride);
}

/* By masks, because a branch on the data would be mispredicted. */
static void claim(const cpu_windows *windows, const cpu_patch *patch, int64_t place,
                  float *grad_plane, const float *plane, const float *maxima, float *pending)
{
    const reach r = reach_of(windows, patch, place);
    for (int64_t row = 0; row < r.rows; row++) {
        const int64_t window = r.in_patch + row * r.patch_step;
        const int64_t start = r.in_plane + row * r.plane_step;
        for (int64_t i = 0; i < r.columns; i++) {
            const float value = plane[start + i * r.stride];
            const uint32_t wins = 0U - !isless(value, maxima[window + i]);
            const uint32_t loses_to_nan = 0U - (!isnan(value) & !!isnan(maxima[window + i]));
            union {
                float number;
                uint32_t bits;
            } kept = {pending[window + i]}, moved = kept;
            moved.bits &= wins & ~loses_to_nan;
            kept.bits ^= moved.bits;
            pending[window + i] = kept.number;
            grad_plane[start + i * r.stride] += moved.number;
        }
    }
}

/* ---- Windows of 2 by 2. A vector that runs on into the next row is cheaper than a masked one, and
 * what it stores there is written over. Each is whole unless the plane ends. ---- */

/* The four corners of a vector of windows, in row-major order. */
SPECIALISED void load_squares(float_vector *corners, const float *plane, int64_t at, int64_t width,
                              int64_t end)
{
    UNROLLED
    for (int64_t half = 0; half < 2; half++, at += width) {
        const float_vector first = load_up_to(plane + at, cpu_greatest(end - at, 0));
        const float_vector second =
            end - at > FLOAT_LANES ? load_up_to(plane + at + FLOAT_LANES, end - at - FLOAT_LANES)
                                   : first;
        corners[2 * half] = shuffle_two(first, second, lane_numbers() * 2);
        corners[2 * half + 1] = shuffle_two(first, second, lane_numbers() * 2 + 1);
    }
}

SPECIALISED float_vector maximum_of_corners(const float_vector *c)
{
    return -minimum_of_float(minimum_of_float(-c[0], -c[1]), minimum_of_float(-c[2], -c[3]));
}

static void pool_squares(const cpu_windows *w, float *to, const float *plane)
{
    const int64_t width = w->size[1], across = w->counts[1], windows = w->counts[0] * across;
    for (int64_t row = 0; row < w->counts[0]; row++) {
        for (int64_t column = 0; column < across; column += FLOAT_LANES) {
            float_vector corners[4];
            load_squares(corners, plane, 2 * (row * width + column), width, w->size[0] * width);
            store_up_to(to + row * across + column, maximum_of_corners(corners),
                        windows - row * across - column);
        }
    }
}

SPECIALISED void store_pairs(float *plane, int64_t at, int64_t end, const float_vector *sides)
{
    const mask_vector sources = (lane_numbers() >> 1) + (lane_numbers() & 1) * (int)FLOAT_LANES;
    store_up_to(plane + at, shuffle_two(sides[0], sides[1], sources), cpu_greatest(end - at, 0));
    if (end - at > FLOAT_LANES)
        store_up_to(plane + at + FLOAT_LANES,
                    shuffle_two(sides[0], sides[1], sources + (int)FLOAT_LANES / 2),
                    end - at - FLOAT_LANES);
}

/* The upper or the lower row of the plane under a row of windows. */
SPECIALISED void unpool_row(const cpu_windows *w, float *to, const float *plane, const float *grad,
                            int64_t row, int64_t lower)
{
    const int64_t width = w->size[1], across = w->counts[1], end = w->size[0] * width;
    for (int64_t column = 0; column < across; column += FLOAT_LANES) {
        const int64_t at = 2 * (row * width + column), window = row * across + column;
        float_vector corners[4],
            pending = load_up_to(grad + window, w->counts[0] * across - window);
        load_squares(corners, plane, at, width, end);
        const float_vector maxima = maximum_of_corners(corners);
        UNROLLED
        for (int i = 0; i < 4; i++) {
            const mask_vector wins =
                (corners[i] == maxima) | ~(corners[i] <= INFINITY); /* or is NaN */
            corners[i] = only_where(wins, pending) + 0;             /* as a sum from +0 */
            pending = only_where(~wins, pending);
        }
        store_pairs(to, at + lower * width, end, corners + 2 * lower);
    }
    if (width % 2)
        to[(2 * row + lower + 1) * width - 1] = 0;
}

static void unpool_squares(const cpu_windows *w, float *grad_plane, const float *plane,
                           const float *grad)
{
    for (int64_t row = 0; row < w->counts[0]; row++) {
        unpool_row(w, grad_plane, plane, grad, row, 0);
        unpool_row(w, grad_plane, plane, grad, row, 1);
    }
    if (w->size[0] % 2)
        memset(grad_plane + (w->size[0] - 1) * w->size[1], 0, (size_t)w->size[1] * sizeof(float));
}

const cpu_window_loops FOR_ISA(windows) = {unfold, fold, claim, pool_squares, unpool_squares};
