/* What the ways to compute a convolution share. */
#ifndef TENON_CPU_NAMED_CONVOLUTION_H
#define TENON_CPU_NAMED_CONVOLUTION_H

#include "windows.h"

#include <math.h>

/* Work that is summed is cut by shape alone, into about this many items. */
enum { CPU_WANTED_ITEMS = 32 };

/* A slab is one group of one image, and a term is a channel with a place in the kernel. The counts
 * of channels, outputs and terms are a group's. */
typedef struct cpu_convolution {
    cpu_device *device;
    cpu_tiling tiling;
    int64_t batch, groups, channels, outputs, terms;
    float *image, *weight, *result; /* or their gradients */
} cpu_convolution;

static inline float *cpu_image_plane(const cpu_convolution *c, int64_t slab, int64_t channel)
{
    return c->image + (slab * c->channels + channel) * c->tiling.plane;
}

static inline float *cpu_result_plane(const cpu_convolution *c, int64_t slab, int64_t output)
{
    return c->result + (slab * c->outputs + output) * c->tiling.positions;
}

/* Where it is true, a product with 0 is 0. It is also false if their sum overflows. */
static inline bool cpu_are_finite(const cpu_convolution *c, const float *x, int64_t count)
{
    return isfinite(c->device->isa->rows->sum(x, count));
}

/* Shares the convolution's work among the items. */
tn_status cpu_run_convolution(const cpu_convolution *c, int64_t items, cpu_item run,
                              const void *job);

/* Makes c->weight room for `parts` partial gradients, runs `blocks` items for each group of each,
 * and adds them up. */
tn_status cpu_sum_weight_grad(cpu_convolution *c, tn_tensor *total, int64_t parts, int64_t blocks,
                              cpu_item run, const void *job);

/* ---- convolution_strips.c ---- */

tn_status cpu_convolve_strips(const cpu_convolution *c, const float *bias);
tn_status cpu_weight_grad_strips(const cpu_convolution *c, tn_tensor *total);

/* ---- convolution_depthwise.c ---- */

/* Whether there are many groups, each from one small plane to one. */
bool cpu_bundling_pays(const cpu_convolution *c);
tn_status cpu_convolve_depthwise(const cpu_convolution *c, const float *bias);
tn_status cpu_input_grad_depthwise(const cpu_convolution *c); /* the weight is finite */
tn_status cpu_weight_grad_depthwise(const cpu_convolution *c, tn_tensor *total);

/* ---- convolution_skipping.c ---- */

/* Whether the result's gradient has so many zeros that it pays to skip them. */
bool cpu_skipping_pays(const cpu_convolution *c);
tn_status cpu_input_grad_skipping(const cpu_convolution *c); /* the weight is finite */
tn_status cpu_weight_grad_skipping(const cpu_convolution *c, tn_tensor *total);

#endif
