/* The patches, strips and bundles of the windows over a plane, and col2im. */
#include "windows.h"

#include <string.h>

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

/* ---- Strips ---- */

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b) {
        const int64_t rest = a % b;
        a = b, b = rest;
    }
    return a;
}

cpu_strips cpu_plan_strips(const cpu_tiling *t, int64_t most_places)
{
    enum { MOST_BELOW = 1024, LINE_FLOATS = 16 };
    const cpu_windows *w = &t->windows;
    const int64_t divisor = common_divisor(w->stride[0], w->dilation[0]);
    cpu_strips s = {cpu_even_part(t->places, most_places), w->stride[0] / divisor * w->kernel[1],
                    .shift = w->dilation[0] / divisor};
    int64_t below = (s.places - 1) / s.period * s.shift * t->extents[1];
    if (s.shift >= t->extents[0] || below > MOST_BELOW)
        s.period = s.places, below = 0;
    /* An odd number of cache lines, so that strips do not fall into the same sets. */
    s.step = (cpu_parts(t->extents[0] * t->extents[1] + below, LINE_FLOATS) | 1) * LINE_FLOATS;
    return s;
}

int64_t cpu_lay_strips(const cpu_window_loops *loops, const cpu_tiling *t, const cpu_strips *s,
                       const cpu_patch *patch, int64_t place, cpu_unfolding planes,
                       int32_t *offsets)
{
    const int64_t places = cpu_least(s->places, t->places - place);
    int64_t used = 0;
    planes.step = s->step;
    for (int64_t i = 0; i < cpu_least(s->period, places); i++) {
        cpu_patch tall = *patch;
        offsets[i] = (int32_t)used;
        for (int64_t later = i + s->period; later < places; later += s->period) {
            tall.counts[0] += s->shift;
            offsets[later] = (int32_t)(used + (tall.counts[0] - patch->counts[0]) * tall.counts[1]);
        }
        loops->unfold(&t->windows, &tall, place + i, &planes);
        planes.to += planes.count * s->step;
        used += planes.count * s->step;
    }
    for (int64_t i = places; i < planes.count * places; i++)
        offsets[i] = offsets[i - places] + (int32_t)s->step;
    return used;
}

/* ---- Bundles ---- */

int32_t *cpu_window_sources(const cpu_tiling *t, tn_status *status)
{
    const cpu_windows w = t->windows;
    int32_t *sources = cpu_dense(tn_empty(TN_SHAPE(t->positions, t->places), TN_INT32), status);
    int32_t *next = sources;
    for (int64_t window = 0; sources && window < t->positions; window++) {
        const int64_t top = window / w.counts[1] * w.stride[0] - w.padding[0];
        const int64_t left = window % w.counts[1] * w.stride[1] - w.padding[1];
        for (int64_t down = 0; down < w.kernel[0]; down++) {
            for (int64_t across = 0; across < w.kernel[1]; across++) {
                const int64_t row = top + down * w.dilation[0],
                              column = left + across * w.dilation[1];
                const bool inside =
                    row >= 0 && row < w.size[0] && column >= 0 && column < w.size[1];
                *next++ = (int32_t)(inside ? row * w.size[1] + column : t->plane);
            }
        }
    }
    return sources;
}

void cpu_bundle(const cpu_isa *isa, void *bundle, const void *planes, int64_t step, int64_t count,
                int64_t length)
{
    if (count < CPU_BUNDLE)
        memset(bundle, 0, (size_t)length * sizeof(float[CPU_BUNDLE]));
    isa->move(&(cpu_view){bundle, CPU_BUNDLE, 1}, &(cpu_view){(char *)planes, 1, step}, length,
              count, sizeof(float));
}

void cpu_unbundle(const cpu_isa *isa, const void *bundle, void *planes, int64_t step, int64_t count,
                  int64_t length)
{
    isa->move(&(cpu_view){planes, step, 1}, &(cpu_view){(char *)bundle, 1, CPU_BUNDLE}, count,
              length, sizeof(float));
}

/* ---- col2im ---- */

typedef struct fold_job {
    const cpu_window_loops *loops;
    cpu_tiling tiling;
    const float *columns;
    float *image;
    int64_t plane_step, place_step; /* among the columns */
} fold_job;

static void fold_plane(const void *context, int64_t plane, cpu_workspace *space)
{
    (void)space;
    const fold_job *job = context;
    const cpu_tiling *t = &job->tiling;
    const cpu_patch all = {.counts = {t->windows.counts[0], t->windows.counts[1]}};
    float *to = memset(job->image + plane * t->plane, 0, (size_t)t->plane * sizeof *to);
    for (int64_t place = 0; place < t->places; place++)
        job->loops->fold(&t->windows, &all, place, to,
                         job->columns + plane * job->plane_step + place * job->place_step);
}

tn_status cpu_col2im(cpu_device *device, const tn_op_call *call)
{
    tn_tensor *columns = call->inputs[0];
    fold_job job = {device->isa->windows, cpu_tile(cpu_windows_of(call->attributes, columns), 1),
                    .image = cpu_elements(call->outputs[0])};
    /* In an average's gradient all places have the same values, which need no copy for each. */
    const tn_shape strides = tn_strides_of(columns);
    if ((strides.sizes[2] == 0 || tn_size(columns, 2) == 1) &&
        (strides.sizes[3] == 0 || tn_size(columns, 3) == 1))
        columns = tn_slice(columns, TN_CUTS(TN_WHOLE, TN_WHOLE, TN_AT(0), TN_AT(0)));
    else
        job.place_step = job.tiling.positions;
    job.plane_step = job.tiling.positions * (job.place_step ? job.tiling.places : 1);
    tn_status status = TN_OK;
    job.columns = cpu_dense(columns, &status);
    if (status != TN_OK)
        return status;
    return cpu_run_items(device, cpu_span(columns, 0, 2), cpu_plane_work(&job.tiling), fold_plane,
                         &job);
}
