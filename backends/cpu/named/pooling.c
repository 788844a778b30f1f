/* max_pool2d, its gradient and avg_pool2d, a plane at a time. */
#include "windows.h"

#include <math.h>
#include <string.h>

enum { MOST_WINDOWS = 1024, MOST_PLACES = 128, MOST_TURNED = 1 << 16 };
enum { KERNEL_SIZE, STRIDE, PADDING, CEIL_MODE, DILATION, COUNT_INCLUDE_PAD = DILATION };

typedef struct pool_job {
    const cpu_window_loops *loops;
    cpu_tiling tiling;
    cpu_strips strips;
    const float *x, *grad;
    float *to;
    int64_t planes, at_once; /* in all, and in an item of 2 by 2 windows */
    bool counts_padding;
    bool turned[2]; /* whether the planes of x, and those of grad, are transposed */
    const cpu_isa *isa;
    const int32_t *sources; /* for bundles */
} pool_job;

/* A pool's list has a size for each axis, one for both, or none. */
static int64_t size_along(const tn_attribute *attribute, int axis, int64_t fallback)
{
    const tn_shape *list = &attribute->list;
    return list->rank ? list->sizes[axis < list->rank ? axis : 0] : fallback;
}

static bool has_squares(const cpu_windows *w)
{
    bool squares = true;
    for (int axis = 0; axis < 2; axis++)
        squares &= w->kernel[axis] == 2 && w->stride[axis] == 2 && w->padding[axis] == 0 &&
                   w->dilation[axis] == 1 && w->counts[axis] == w->size[axis] / 2;
    return squares;
}

/* Windows of 2 by 2 take small transposed planes as they lie, and turn each in the cache. */
static const float *planes_of(tn_tensor *x, const cpu_windows *w, bool *turned, tn_status *status)
{
    *turned = has_squares(w) && w->size[0] * w->size[1] <= MOST_TURNED && !tn_is_contiguous(x) &&
              tn_is_contiguous(tn_matrix_transpose(x));
    return *turned ? cpu_elements(x) : cpu_dense(x, status);
}

static tn_status pose(cpu_device *device, const tn_op_call *call, const tn_tensor *pooled,
                      bool is_max, pool_job *job)
{
    tn_tensor *x = call->inputs[call->input_count - 1];
    cpu_windows w;
    for (int axis = 0; axis < 2; axis++) {
        w.size[axis] = tn_size(x, axis - 2);
        w.kernel[axis] = size_along(&call->attributes[KERNEL_SIZE], axis, 1);
        w.stride[axis] = size_along(&call->attributes[STRIDE], axis, w.kernel[axis]);
        w.padding[axis] = size_along(&call->attributes[PADDING], axis, 0);
        w.dilation[axis] = is_max ? size_along(&call->attributes[DILATION], axis, 1) : 1;
        w.counts[axis] = tn_size(pooled, axis - 2);
    }
    *job = (pool_job){device->isa->windows, cpu_tile(w, MOST_WINDOWS),
                      .planes = cpu_span(x, 0, tn_rank(x) - 2), .isa = device->isa};
    job->strips = cpu_plan_strips(&job->tiling, MOST_PLACES);
    tn_status status = TN_OK;
    if (call->input_count == 2)
        job->grad = planes_of(call->inputs[0], &w, &job->turned[1], &status);
    job->x = is_max ? planes_of(x, &w, &job->turned[0], &status) : cpu_dense(x, &status);
    job->to = cpu_elements(call->outputs[0]);
    return status;
}

static cpu_places lay_places(const pool_job *job, int64_t plane, const cpu_patch *patch,
                             int64_t place, float fill, float *to, int32_t *offsets)
{
    const cpu_tiling *t = &job->tiling;
    cpu_lay_strips(job->loops, t, &job->strips, patch, place,
                   (cpu_unfolding){to, job->x + plane * t->plane, 1, .fill = fill}, offsets);
    return (cpu_places){to, offsets, cpu_least(job->strips.places, t->places - place),
                        patch->counts[0] * patch->counts[1], place > 0};
}

/* ---- max_pool2d ---- */

static void maxima_of_plane(const void *context, int64_t plane, cpu_workspace *space)
{
    const pool_job *job = context;
    const cpu_tiling *t = &job->tiling;
    int32_t offsets[MOST_PLACES];
    for (int64_t number = 0, first, count; number < t->patches; number++) {
        const cpu_patch patch = cpu_patch_at(t, number, &first, &count);
        for (int64_t place = 0; place < t->places; place += job->strips.places) {
            const cpu_places places =
                lay_places(job, plane, &patch, place, -INFINITY, space->tiles[0], offsets);
            job->loops->maxima(&places, job->to + plane * t->positions + first);
        }
    }
}

/* For each window, how far its first maximum lies from its corner; -1 if that is minus infinity. */
static void find_winners(const pool_job *job, int64_t plane, const cpu_patch *patch,
                         int32_t *winners, cpu_workspace *space)
{
    const cpu_windows *w = &job->tiling.windows;
    int32_t offsets[MOST_PLACES], distances[MOST_PLACES];
    for (int64_t row = 0, column = 0, place = 0; place < job->tiling.places;) {
        const cpu_places places =
            lay_places(job, plane, patch, place, -INFINITY, space->tiles[0], offsets);
        for (int64_t i = 0; i < places.count; i++, place++) {
            distances[i] = (int32_t)(row * w->dilation[0] * w->size[1] + column * w->dilation[1]);
            if (++column == w->kernel[1])
                column = 0, row++;
        }
        job->loops->choose(&places, distances, space->tiles[1], winners);
    }
}

/* The padding ties with minus infinity, and must not win. */
static void add_to_first_inside(const cpu_windows *w, float *to, const int64_t *corner, float grad)
{
    int64_t at[2];
    for (int axis = 0; axis < 2; axis++) {
        const int64_t skipped = corner[axis] < 0 ? cpu_parts(-corner[axis], w->dilation[axis]) : 0;
        at[axis] = corner[axis] + skipped * w->dilation[axis];
        if (skipped >= w->kernel[axis] || at[axis] >= w->size[axis])
            return;
    }
    to[at[0] * w->size[1] + at[1]] += grad;
}

/* A share of the next plane for each row of windows, so that its loads overlap the scalar work. */
static void prefetch_next_plane(const pool_job *job, int64_t plane, int64_t row)
{
    enum { LINE_FLOATS = 16, MOST_FLOATS = 1 << 15 };
    const cpu_tiling *t = &job->tiling;
    if (plane + 1 == job->planes || t->plane > MOST_FLOATS)
        return;
    const int64_t share = t->windows.stride[0] * t->windows.size[1];
    for (int64_t i = row * share; i < cpu_least((row + 1) * share, t->plane); i += LINE_FLOATS) {
        __builtin_prefetch(job->x + (plane + 1) * t->plane + i, 0, 2);
        __builtin_prefetch(job->to + (plane + 1) * t->plane + i, 0, 2);
    }
}

static void unpool_plane(const void *context, int64_t plane, cpu_workspace *space)
{
    const pool_job *job = context;
    const cpu_tiling *t = &job->tiling;
    const cpu_windows w = t->windows;
    float *to = memset(job->to + plane * t->plane, 0, (size_t)t->plane * sizeof *to);
    int32_t *winners = (int32_t *)space->packed;
    for (int64_t number = 0, first, count; number < t->patches; number++) {
        const cpu_patch patch = cpu_patch_at(t, number, &first, &count);
        const float *grad = job->grad + plane * t->positions + first;
        find_winners(job, plane, &patch, winners, space);
        for (int64_t row = 0, i = 0; row < patch.counts[0]; row++) {
            const int64_t top = (patch.first[0] + row) * w.stride[0] - w.padding[0];
            prefetch_next_plane(job, plane, patch.first[0] + row);
            int64_t left = patch.first[1] * w.stride[1] - w.padding[1];
            for (const int64_t end = (row + 1) * patch.counts[1]; i < end;
                 i++, left += w.stride[1]) {
                if (winners[i] >= 0)
                    to[top * w.size[1] + left + winners[i]] += grad[i];
                else
                    add_to_first_inside(&w, to, (int64_t[]){top, left}, grad[i]);
            }
        }
    }
}

/* ---- The gradient of many planes, whose winners are found a bundle and a patch at a time ---- */

enum { BUNDLE_WINDOWS = 256, MOST_SOURCES = 1 << 17 };

static void unpool_bundle(const void *context, int64_t item, cpu_workspace *space)
{
    const pool_job *job = context;
    const cpu_tiling *t = &job->tiling;
    const cpu_windows *w = &t->windows;
    const int64_t plane = item * CPU_BUNDLE, planes = cpu_least(CPU_BUNDLE, job->planes - plane);
    int32_t *chosen = (int32_t *)space->tiles[1], *winners = (int32_t *)space->packed;
    for (int64_t number = 0, cleared = 0, first, count; number < t->patches; number++) {
        const cpu_patch patch = cpu_patch_at(t, number, &first, &count);
        const int64_t top = patch.first[0] * w->stride[0] - w->padding[0];
        const int64_t last =
            top + (patch.counts[0] - 1) * w->stride[0] + (w->kernel[0] - 1) * w->dilation[0];
        const int64_t start = cpu_greatest(top, 0) * w->size[1];
        const int64_t end = cpu_least(last + 1, w->size[0]) * w->size[1];
        cpu_bundle(job->isa, space->tiles[0], job->x + plane * t->plane + start, t->plane, planes,
                   end - start);
        job->loops->choose_picks(&(cpu_picks){space->tiles[0], start,
                                              job->sources + first * t->places, count, t->places},
                                 chosen);
        cpu_unbundle(job->isa, chosen, winners, count, planes, count);
        const int64_t reached = number + 1 < t->patches ? end : t->plane;
        for (int64_t p = 0; p < planes; p++) {
            const float *grad = job->grad + (plane + p) * t->positions + first;
            float *to = job->to + (plane + p) * t->plane;
            memset(to + cleared, 0, (size_t)(reached - cleared) * sizeof *to);
            for (int64_t i = 0; i < count; i++)
                to[winners[p * count + i]] += grad[i];
        }
        cleared = reached;
    }
}

/* A window's first pixel stands in for its padding, and so cannot change who wins. It fails if a
 * window has no pixel. */
static bool replace_padding(const cpu_tiling *t, int32_t *sources)
{
    for (int64_t window = 0; window < t->positions; window++, sources += t->places) {
        int32_t first = sources[0];
        for (int64_t place = 1; place < t->places; place++)
            first = sources[place] < first ? sources[place] : first;
        if (first == t->plane)
            return false;
        for (int64_t place = 0; place < t->places; place++)
            sources[place] = sources[place] == t->plane ? first : sources[place];
    }
    return true;
}

/* TN_ERROR_UNSUPPORTED, with no message, where bundles do not suit. */
static tn_status unpool_bundles(cpu_device *device, pool_job job)
{
    const cpu_tiling *t = &job.tiling;
    if (job.planes < 4 * (int64_t)CPU_BUNDLE || t->plane > CPU_TILE_FLOATS / CPU_BUNDLE ||
        t->windows.counts[1] > BUNDLE_WINDOWS || t->places > MOST_SOURCES / t->positions)
        return TN_ERROR_UNSUPPORTED;
    tn_status status = TN_OK;
    int32_t *sources = cpu_window_sources(t, &status);
    if (status != TN_OK)
        return status;
    if (!replace_padding(t, sources))
        return TN_ERROR_UNSUPPORTED;
    job.tiling = cpu_tile(t->windows, BUNDLE_WINDOWS);
    job.sources = sources;
    return cpu_run_items(device, cpu_parts(job.planes, CPU_BUNDLE), CPU_BUNDLE * cpu_plane_work(t),
                         unpool_bundle, &job);
}

/* ---- Windows of 2 by 2, and the choice of a way ---- */

static const float *turn(const pool_job *job, const float *planes, int64_t count,
                         const int64_t size[2], float *to)
{
    for (int64_t at = 0; count > 0; count--, at += size[0] * size[1]) {
        const cpu_view upright = cpu_rows_at(to + at, size[1]);
        const cpu_view lying = cpu_transposed(cpu_rows_at(planes + at, size[0]));
        job->isa->move(&upright, &lying, size[0], size[1], sizeof(float));
    }
    return to;
}

static void run_squares(const void *context, int64_t item, cpu_workspace *space)
{
    const pool_job *job = context;
    const cpu_tiling *t = &job->tiling;
    const int64_t first = item * job->at_once, count = cpu_least(job->at_once, job->planes - first);
    const float *x = job->x + first * t->plane;
    const float *grad = job->grad ? job->grad + first * t->positions : NULL;
    if (job->turned[0])
        x = turn(job, x, count, t->windows.size, space->tiles[0]);
    if (job->turned[1])
        grad = turn(job, grad, count, t->windows.counts, space->tiles[1]);
    if (grad)
        job->loops->unpool_squares(&t->windows, count, job->to + first * t->plane, x, grad);
    else
        job->loops->pool_squares(&t->windows, count, job->to + first * t->positions, x);
}

static tn_status run_max_pool(cpu_device *device, pool_job *job, cpu_item run)
{
    const int64_t work = cpu_plane_work(&job->tiling);
    if (!has_squares(&job->tiling.windows)) {
        const tn_status status = job->grad ? unpool_bundles(device, *job) : TN_ERROR_UNSUPPORTED;
        return status == TN_ERROR_UNSUPPORTED ? cpu_run_items(device, job->planes, work, run, job)
                                              : status;
    }
    job->at_once = cpu_parts(MOST_WINDOWS, job->tiling.positions);
    return cpu_run_items(device, cpu_parts(job->planes, job->at_once), work * job->at_once,
                         run_squares, job);
}

tn_status cpu_max_pool2d(cpu_device *device, const tn_op_call *call)
{
    pool_job job;
    const tn_status status = pose(device, call, call->outputs[0], true, &job);
    return status == TN_OK ? run_max_pool(device, &job, maxima_of_plane) : status;
}

tn_status cpu_max_pool2d_backward(cpu_device *device, const tn_op_call *call)
{
    pool_job job;
    const tn_status status = pose(device, call, call->inputs[0], true, &job);
    const cpu_windows *w = &job.tiling.windows;
    const int64_t across = (w->kernel[1] - 1) * w->dilation[1];
    if (status == TN_OK && (across > INT32_MAX || (w->kernel[0] - 1) * w->dilation[0] >
                                                      (INT32_MAX - across) / w->size[1]))
        return TN_ERROR_UNSUPPORTED; /* a distance within a window has 32 bits */
    return status == TN_OK ? run_max_pool(device, &job, unpool_plane) : status;
}

/* ---- avg_pool2d ---- */

/* Along one axis. What ceil_mode adds to the padding never counts. */
static float divisor_of(const pool_job *job, int axis, int64_t window)
{
    const cpu_windows *w = &job->tiling.windows;
    const int64_t margin = job->counts_padding ? w->padding[axis] : 0;
    const int64_t start = window * w->stride[axis] - w->padding[axis];
    return (float)(cpu_least(start + w->kernel[axis], w->size[axis] + margin) -
                   cpu_greatest(start, -margin));
}

static void means_of_plane(const void *context, int64_t plane, cpu_workspace *space)
{
    const pool_job *job = context;
    const cpu_tiling *t = &job->tiling;
    int32_t offsets[MOST_PLACES];
    float *across = space->tiles[1];
    for (int64_t number = 0, first, count; number < t->patches; number++) {
        const cpu_patch patch = cpu_patch_at(t, number, &first, &count);
        float *to = job->to + plane * t->positions + first;
        for (int64_t place = 0; place < t->places; place += job->strips.places) {
            const cpu_places places =
                lay_places(job, plane, &patch, place, 0, space->tiles[0], offsets);
            job->loops->sums(&places, to);
        }
        for (int64_t i = 0; i < patch.counts[1]; i++)
            across[i] = divisor_of(job, 1, patch.first[1] + i);
        for (int64_t row = 0; row < patch.counts[0]; row++, to += patch.counts[1]) {
            const float down = divisor_of(job, 0, patch.first[0] + row);
            for (int64_t i = 0; i < patch.counts[1]; i++)
                to[i] /= down * across[i];
        }
    }
}

/* The vectors run along a row of windows, so the lowering is faster where that is short. */
bool cpu_suits_avg_pool2d(const tn_op_call *call)
{
    const int64_t kernel = size_along(&call->attributes[KERNEL_SIZE], 1, 1);
    return tn_size(call->inputs[0], -1) - kernel >=
           3 * size_along(&call->attributes[STRIDE], 1, kernel);
}

tn_status cpu_avg_pool2d(cpu_device *device, const tn_op_call *call)
{
    pool_job job;
    const tn_status status = pose(device, call, call->outputs[0], false, &job);
    if (status != TN_OK)
        return status;
    job.counts_padding = call->attributes[COUNT_INCLUDE_PAD].integer;
    return cpu_run_items(device, job.planes, cpu_plane_work(&job.tiling), means_of_plane, &job);
}
