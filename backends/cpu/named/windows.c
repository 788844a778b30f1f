/* col2im and max_pool2d, a plane at a time. */
#include "windows.h"

#include <math.h>
#include <string.h>

enum { POOL_PATCH = 2048 };

cpu_windows cpu_windows_of(const tn_attribute *attributes, const tn_tensor *counted)
{
    cpu_windows w;
    for (int axis = 0; axis < 2; axis++) {
        w.size[axis] = attributes[CPU_INPUT_SIZE].list.sizes[axis];
        w.kernel[axis] = attributes[CPU_KERNEL_SIZE].list.sizes[axis];
        w.stride[axis] = attributes[CPU_STRIDE].list.sizes[axis];
        w.padding[axis] = attributes[CPU_PADDING].list.sizes[axis];
        w.dilation[axis] = attributes[CPU_DILATION].list.sizes[axis];
        w.counts[axis] = tn_size(counted, axis - 2);
    }
    return w;
}

cpu_tiling cpu_tile(cpu_windows w, int64_t most_in_patch)
{
    cpu_tiling t = {w, w.size[0] * w.size[1], w.kernel[0] * w.kernel[1], w.counts[0] * w.counts[1],
                    .across = cpu_parts(w.counts[1], most_in_patch)};
    t.extents[1] = cpu_least(w.counts[1], most_in_patch);
    const int64_t down = cpu_parts(w.counts[0], most_in_patch / t.extents[1]);
    t.extents[0] = cpu_parts(w.counts[0], down);
    t.patches = cpu_parts(w.counts[0], t.extents[0]) * t.across;
    return t;
}

cpu_patch cpu_patch_at(const cpu_tiling *t, int64_t number, int64_t *first, int64_t *count)
{
    cpu_patch patch = {
        .first = {number / t->across * t->extents[0], number % t->across * t->extents[1]}};
    for (int axis = 0; axis < 2; axis++)
        patch.counts[axis] =
            cpu_least(t->extents[axis], t->windows.counts[axis] - patch.first[axis]);
    *first = patch.first[0] * t->windows.counts[1] + patch.first[1];
    *count = patch.counts[0] * patch.counts[1];
    return patch;
}

typedef struct plane_job {
    const cpu_window_loops *loops;
    cpu_loop maximum;
    cpu_tiling tiling;
    const float *x, *grad;
    float *to;
    int64_t planes, at_once; /* in all, and in an item */
} plane_job;

static tn_status run_planes(cpu_device *device, const tn_op_call *call, plane_job *job,
                            cpu_item run)
{
    tn_status status = TN_OK;
    job->loops = device->isa->windows;
    job->grad = call->input_count == 2 ? cpu_dense(call->inputs[0], &status) : NULL;
    job->x = cpu_dense(call->inputs[call->input_count - 1], &status);
    job->to = cpu_elements(call->outputs[0]);
    if (status != TN_OK)
        return status;
    const int64_t work = 4 * cpu_least(job->tiling.places, CPU_TASK_WORK) *
                         cpu_least(job->tiling.positions, CPU_TASK_WORK);
    return cpu_run_items(device, cpu_parts(job->planes, job->at_once), work * job->at_once, run,
                         job);
}

/* ---- col2im ---- */

static void fold_plane(const void *context, int64_t plane, cpu_workspace *space)
{
    (void)space;
    const plane_job *job = context;
    const cpu_tiling *t = &job->tiling;
    const cpu_patch all = {.counts = {t->windows.counts[0], t->windows.counts[1]}};
    float *to = memset(job->to + plane * t->plane, 0, (size_t)t->plane * sizeof *to);
    for (int64_t place = 0; place < t->places; place++)
        job->loops->fold(&t->windows, &all, place, to,
                         job->x + (plane * t->places + place) * t->positions);
}

tn_status cpu_col2im(cpu_device *device, const tn_op_call *call)
{
    plane_job job = {.tiling = cpu_tile(cpu_windows_of(call->attributes, call->inputs[0]), 1),
                     .planes = cpu_span(call->inputs[0], 0, 2),
                     .at_once = 1};
    return run_planes(device, call, &job, fold_plane);
}

/* ---- max_pool2d ---- */

static void find_maxima(const plane_job *job, const cpu_patch *patch, const float *plane, float *to,
                        float *spare)
{
    const cpu_windows *w = &job->tiling.windows;
    job->loops->unfold(w, patch, 0, &(cpu_unfolding){to, plane, 1, 0, -INFINITY});
    for (int64_t place = 1; place < job->tiling.places; place++) {
        job->loops->unfold(w, patch, place, &(cpu_unfolding){spare, plane, 1, 0, -INFINITY});
        job->maximum(to, to, spare, NULL, patch->counts[0] * patch->counts[1]);
    }
}

static bool has_squares(const cpu_windows *w)
{
    bool squares = true;
    for (int axis = 0; axis < 2; axis++)
        squares &= w->kernel[axis] == 2 && w->stride[axis] == 2 && w->padding[axis] == 0 &&
                   w->dilation[axis] == 1 && w->counts[axis] == w->size[axis] / 2;
    return squares;
}

/* An item is as many planes as make a patch. */
static void run_squares(const void *context, int64_t item, cpu_workspace *space)
{
    (void)space;
    const plane_job *job = context;
    const cpu_tiling *t = &job->tiling;
    const int64_t first = item * job->at_once, count = cpu_least(job->at_once, job->planes - first);
    const float *x = job->x + first * t->plane;
    if (job->grad)
        job->loops->unpool_squares(&t->windows, count, job->to + first * t->plane, x,
                                   job->grad + first * t->positions);
    else
        job->loops->pool_squares(&t->windows, count, job->to + first * t->positions, x);
}

static void pool_plane(const void *context, int64_t plane, cpu_workspace *space)
{
    const plane_job *job = context;
    const cpu_tiling *t = &job->tiling;
    for (int64_t number = 0, first, count; number < t->patches; number++) {
        const cpu_patch patch = cpu_patch_at(t, number, &first, &count);
        find_maxima(job, &patch, job->x + plane * t->plane, job->to + plane * t->positions + first,
                    space->tiles[0]);
    }
}

static void unpool_plane(const void *context, int64_t plane, cpu_workspace *space)
{
    const plane_job *job = context;
    const cpu_tiling *t = &job->tiling;
    const float *x = job->x + plane * t->plane;
    float *to = memset(job->to + plane * t->plane, 0, (size_t)t->plane * sizeof *to);
    float *maxima = space->tiles[0], *pending = space->tiles[1];
    for (int64_t number = 0, first, count; number < t->patches; number++) {
        const cpu_patch patch = cpu_patch_at(t, number, &first, &count);
        find_maxima(job, &patch, x, maxima, pending);
        memcpy(pending, job->grad + plane * t->positions + first, (size_t)count * sizeof *pending);
        for (int64_t place = 0; place < t->places; place++)
            job->loops->claim(&t->windows, &patch, place, to, x, maxima, pending);
    }
}

/* A pool's list has a size for each axis, one for both, or none. */
static int64_t size_along(const tn_attribute *attribute, int axis, int64_t fallback)
{
    const tn_shape *list = &attribute->list;
    return list->rank ? list->sizes[axis < list->rank ? axis : 0] : fallback;
}

static tn_status run_pool(cpu_device *device, const tn_op_call *call, const tn_tensor *pooled,
                          cpu_item run)
{
    enum { KERNEL_SIZE, STRIDE, PADDING, CEIL_MODE, DILATION };
    const tn_tensor *x = call->inputs[call->input_count - 1];
    cpu_windows w;
    for (int axis = 0; axis < 2; axis++) {
        w.size[axis] = tn_size(x, axis - 2);
        w.kernel[axis] = size_along(&call->attributes[KERNEL_SIZE], axis, 1);
        w.stride[axis] = size_along(&call->attributes[STRIDE], axis, w.kernel[axis]);
        w.padding[axis] = size_along(&call->attributes[PADDING], axis, 0);
        w.dilation[axis] = size_along(&call->attributes[DILATION], axis, 1);
        w.counts[axis] = tn_size(pooled, axis - 2);
    }
    plane_job job = {.maximum = device->isa->find_arithmetic(TN_OPCODE_MAXIMUM, TN_FLOAT32),
                     .tiling = cpu_tile(w, POOL_PATCH),
                     .planes = cpu_span(x, 0, tn_rank(x) - 2),
                     .at_once = 1};
    if (!has_squares(&w))
        return run_planes(device, call, &job, run);
    job.at_once = cpu_parts(POOL_PATCH, job.tiling.positions);
    return run_planes(device, call, &job, run_squares);
}

tn_status cpu_max_pool2d(cpu_device *device, const tn_op_call *call)
{
    return run_pool(device, call, call->outputs[0], pool_plane);
}

tn_status cpu_max_pool2d_backward(cpu_device *device, const tn_op_call *call)
{
    return run_pool(device, call, call->inputs[0], unpool_plane);
}
