/* Depthwise convolution of small planes, and its gradients, with the channels in bundles. Each of
 * the three multiplies the pixels that a table picks by those of another operand. */
#include "convolution.h"

#include <string.h>

enum { MOST_PLANE = 1024, MOST_PLACES = 160, MOST_IMAGES = 8 };

/* Contiguous planes, one for each channel and, unless it is a weight, for each image. */
typedef struct operand {
    float *planes;
    int64_t length;
    bool is_weight;
} operand;

/* An item is a bundle of the channels of a part of the batch. As a result, a weight has a partial
 * sum for each part. */
typedef struct depthwise_job {
    const cpu_convolution *c;
    operand picked, factors, to;
    const int32_t *sources; /* (to.length, factors.length); picked.length stands for 0 */
    const float *bias;
    int64_t images; /* of a part */
} depthwise_job;

bool cpu_bundling_pays(const cpu_convolution *c)
{
    const cpu_tiling *t = &c->tiling;
    return c->channels == 1 && c->outputs == 1 && c->groups >= CPU_BUNDLE / 2 &&
           t->plane <= MOST_PLANE && t->positions <= MOST_PLANE && t->places <= MOST_PLACES;
}

static float *plane_of(const depthwise_job *job, operand x, int64_t image, int64_t channel)
{
    return x.planes + (image * job->c->groups + channel) * x.length;
}

static void run_bundle(const void *context, int64_t item, cpu_workspace *space)
{
    const depthwise_job *job = context;
    const cpu_isa *isa = job->c->device->isa;
    const operand in = job->picked, by = job->factors, out = job->to;
    const int64_t bundles = cpu_parts(job->c->groups, CPU_BUNDLE), part = item / bundles;
    const int64_t channel = item % bundles * CPU_BUNDLE,
                  count = cpu_least(CPU_BUNDLE, job->c->groups - channel);
    float *picked = space->tiles[0], *zero = picked + in.length * CPU_BUNDLE,
          *bias = zero + CPU_BUNDLE;
    float *sums = bias + CPU_BUNDLE, *factors = sums + out.length * CPU_BUNDLE;
    memset(zero, 0, (size_t)(2 + out.is_weight * out.length) * sizeof(float[CPU_BUNDLE]));
    if (job->bias)
        memcpy(bias, job->bias + channel, (size_t)count * sizeof *bias);
    const cpu_picks picks = {picked, 0, job->sources, out.length, by.length};
    const int64_t first = part * job->images, end = cpu_least(first + job->images, job->c->batch);
    for (int64_t image = first; image < end; image++) {
        cpu_bundle(isa, picked, plane_of(job, in, image, channel), in.length, count, in.length);
        if (image == first || !by.is_weight)
            cpu_bundle(isa, factors, plane_of(job, by, by.is_weight ? 0 : image, channel),
                       by.length, count, by.length);
        isa->windows->weigh_picks(&picks, factors, out.is_weight ? sums : bias, out.is_weight,
                                  sums);
        if (image + 1 == end || !out.is_weight)
            cpu_unbundle(isa, sums, plane_of(job, out, out.is_weight ? part : image, channel),
                         out.length, count, out.length);
    }
}

static depthwise_job job_for(const cpu_convolution *c)
{
    const int64_t parts = cpu_parts(CPU_WANTED_ITEMS, cpu_parts(c->groups, CPU_BUNDLE));
    return (depthwise_job){c, .images = cpu_least(cpu_parts(c->batch, parts), MOST_IMAGES)};
}

static tn_status run(const depthwise_job *job)
{
    const cpu_convolution *c = job->c;
    const int64_t items = cpu_parts(c->batch, job->images) * cpu_parts(c->groups, CPU_BUNDLE);
    return cpu_run_convolution(c, items, run_bundle, job);
}

tn_status cpu_convolve_depthwise(const cpu_convolution *c, const float *bias)
{
    const cpu_tiling *t = &c->tiling;
    tn_status status = TN_OK;
    depthwise_job job = job_for(c);
    job.picked = (operand){c->image, t->plane, false};
    job.factors = (operand){c->weight, t->places, true};
    job.to = (operand){c->result, t->positions, false};
    job.sources = cpu_window_sources(t, &status);
    job.bias = bias;
    return status == TN_OK ? run(&job) : status;
}

/* A pixel is at each place of at most one window. */
tn_status cpu_input_grad_depthwise(const cpu_convolution *c)
{
    const cpu_tiling *t = &c->tiling;
    tn_status status = TN_OK;
    const int32_t *pixels = cpu_window_sources(t, &status);
    int32_t *windows = cpu_dense(tn_empty(TN_SHAPE(t->plane + 1, t->places), TN_INT32), &status);
    if (status != TN_OK)
        return status;
    for (int64_t i = 0; i < t->plane * t->places; i++)
        windows[i] = (int32_t)t->positions;
    for (int32_t window = 0; window < t->positions; window++)
        for (int64_t place = 0; place < t->places; place++)
            windows[*pixels++ * t->places + place] = window;
    depthwise_job job = job_for(c);
    job.picked = (operand){c->result, t->positions, false};
    job.factors = (operand){c->weight, t->places, true};
    job.to = (operand){c->image, t->plane, false};
    job.sources = windows;
    return run(&job);
}

tn_status cpu_weight_grad_depthwise(const cpu_convolution *c, tn_tensor *total)
{
    const cpu_tiling *t = &c->tiling;
    tn_status status = TN_OK;
    depthwise_job job = job_for(c);
    tn_tensor *partials = cpu_partials(total, cpu_parts(c->batch, job.images));
    job.picked = (operand){c->image, t->plane, false};
    job.factors = (operand){c->result, t->positions, false};
    job.to = (operand){cpu_dense(partials, &status), t->places, true};
    const int32_t *by_window = cpu_window_sources(t, &status);
    int32_t *by_place = cpu_dense(tn_empty(TN_SHAPE(t->places, t->positions), TN_INT32), &status);
    if (status != TN_OK)
        return status;
    cpu_view to = {(char *)by_place, t->positions, 1}, from = {(char *)by_window, 1, t->places};
    c->device->isa->move(&to, &from, t->places, t->positions, sizeof *by_place);
    job.sources = by_place;
    status = run(&job);
    return status == TN_OK ? cpu_add_partials(total, partials) : status;
}
