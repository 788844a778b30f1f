/* Convolution and its gradients: which way computes each. */
#include "convolution.h"

#include <string.h>

tn_status cpu_run_convolution(const cpu_convolution *c, int64_t items, cpu_item run,
                              const void *job)
{
    const double work = (double)(c->batch * c->groups * c->terms * c->tiling.positions) *
                        (2 + (double)c->outputs / 2) / (double)items;
    return cpu_run_items(c->device, items, work < CPU_TASK_WORK ? (int64_t)work : CPU_TASK_WORK,
                         run, job);
}

/* Sets all but the weight. */
static tn_status pose(cpu_device *device, const tn_op_call *call, tn_tensor *image,
                      tn_tensor *result, cpu_convolution *c)
{
    *c = (cpu_convolution){device, cpu_tile(cpu_windows_of(call->attributes, result), 1),
                           tn_size(image, 0), .groups = call->attributes[CPU_GROUPS].integer};
    if (c->tiling.places == 1 && c->tiling.positions == c->tiling.plane)
        return TN_ERROR_UNSUPPORTED; /* one plain product, which matmul tiles better */
    c->channels = tn_size(image, 1) / c->groups;
    c->outputs = tn_size(result, 1) / c->groups;
    c->terms = c->channels * c->tiling.places;
    tn_status status = TN_OK;
    c->image = cpu_dense(image, &status);
    c->result = cpu_dense(result, &status);
    return status;
}

tn_status cpu_convolve(cpu_device *device, const tn_op_call *call)
{
    cpu_convolution c;
    tn_status status = pose(device, call, call->inputs[0], call->outputs[0], &c);
    c.weight = cpu_dense(call->inputs[1], &status);
    const float *bias = cpu_dense(call->inputs[2], &status);
    return status == TN_OK ? cpu_convolve_strips(&c, bias) : status;
}

tn_status cpu_convolve_weight_grad(cpu_device *device, const tn_op_call *call)
{
    cpu_convolution c;
    const tn_status status = pose(device, call, call->inputs[0], call->inputs[1], &c);
    if (status != TN_OK)
        return status;
    return cpu_skipping_pays(&c) ? cpu_weight_grad_skipping(&c, call->outputs[0])
                                 : cpu_weight_grad_strips(&c, call->outputs[0]);
}

/* ---- The input's gradient, for any stride and weight: tiles of im2col's matrix, folded ---- */

enum { TILE_TERMS = 192, TILE_WINDOWS = 256 };
enum { TILE_STRIDE = TILE_WINDOWS + 16 }; /* so that rows do not fall into the same cache sets */

typedef struct folding {
    cpu_convolution c;     /* its weight is (groups, terms, outputs) */
    int64_t block, blocks; /* the channels of an item, and the items of a slab */
} folding;

static void fold_channels(const void *context, int64_t item, cpu_workspace *space)
{
    const folding *job = context;
    const cpu_convolution *c = &job->c;
    const cpu_isa *isa = c->device->isa;
    const cpu_tiling *t = &c->tiling;
    const int64_t slab = item / job->blocks, channel = item % job->blocks * job->block;
    const int64_t channels = cpu_least(job->block, c->channels - channel);
    const int64_t end = (channel + channels) * t->places;
    const float *weight = c->weight + slab % c->groups * c->terms * c->outputs;
    float *tile = space->tiles[0];
    memset(cpu_image_plane(c, slab, channel), 0, (size_t)(channels * t->plane) * sizeof(float));
    for (int64_t number = 0, first, count; number < t->patches; number++) {
        const cpu_patch patch = cpu_patch_at(t, number, &first, &count);
        const cpu_view grad = cpu_rows_at(cpu_result_plane(c, slab, 0) + first, t->positions);
        for (int64_t term = channel * t->places; term < end; term += TILE_TERMS) {
            const int64_t terms = cpu_least(TILE_TERMS, end - term);
            const cpu_view left = cpu_rows_at(weight + term * c->outputs, c->outputs);
            const cpu_view sums = cpu_rows_at(tile, TILE_STRIDE);
            cpu_multiply(isa, (cpu_product){terms, count, c->outputs, left, grad, .sums = sums},
                         space);
            for (int64_t i = 0; i < terms; i++)
                isa->windows->fold(&t->windows, &patch, (term + i) % t->places,
                                   cpu_image_plane(c, slab, (term + i) / t->places),
                                   tile + i * TILE_STRIDE);
        }
    }
}

static tn_status input_grad_by_folding(const cpu_convolution *c, tn_tensor *weight)
{
    folding job = {
        *c, .block = cpu_even_part(c->channels, cpu_greatest(TILE_TERMS / c->tiling.places, 1))};
    job.blocks = cpu_parts(c->channels, job.block);
    job.c.tiling = cpu_tile(c->tiling.windows, TILE_WINDOWS);
    tn_status status = cpu_prepare_multiply(c->device->isa);
    weight = tn_reshape(weight, TN_SHAPE(c->groups, c->outputs, c->terms));
    job.c.weight = cpu_dense(tn_matrix_transpose(weight), &status);
    if (status != TN_OK)
        return status;
    return cpu_run_convolution(c, c->batch * c->groups * job.blocks, fold_channels, &job);
}

/* ---- With a stride of 1 it is a convolution of the result's gradient by the reversed kernel. The
 * padding of that one stands for no term at all, so the weight must be finite. ---- */

static tn_status input_grad_by_reversal(const cpu_convolution *c, tn_tensor *weight)
{
    const cpu_windows *forward = &c->tiling.windows;
    cpu_windows w = *forward;
    for (int axis = 0; axis < 2; axis++) {
        w.size[axis] = forward->counts[axis];
        w.counts[axis] = forward->size[axis];
        w.padding[axis] = (w.kernel[axis] - 1) * w.dilation[axis] - w.padding[axis];
    }
    cpu_convolution back = *c;
    back.tiling = cpu_tile(w, 1);
    back.channels = c->outputs, back.outputs = c->channels;
    back.image = c->result, back.result = c->image;
    back.terms = back.channels * back.tiling.places;
    tn_status status = TN_OK;
    weight = tn_reshape(weight, TN_SHAPE(c->groups, c->outputs, c->channels, c->tiling.places));
    back.weight = cpu_dense(tn_flip(tn_swap_axes(weight, 1, 2), TN_AXES(3)), &status);
    return status == TN_OK ? cpu_convolve_strips(&back, NULL) : status;
}

tn_status cpu_convolve_input_grad(cpu_device *device, const tn_op_call *call)
{
    cpu_convolution c;
    tn_tensor *weight = call->inputs[0];
    tn_status status = pose(device, call, call->outputs[0], call->inputs[1], &c);
    c.weight = cpu_dense(weight, &status);
    if (status != TN_OK)
        return status;
    const cpu_tiling *t = &c.tiling;
    if (!cpu_are_finite(&c, c.weight, tn_element_count(weight)))
        return input_grad_by_folding(&c, weight);
    if (cpu_skipping_pays(&c))
        return cpu_input_grad_skipping(&c);
    /* With little padding and a large kernel, most of the reversal's terms would be zeros. */
    const bool reverses =
        t->windows.stride[0] == 1 && t->windows.stride[1] == 1 && t->plane / 2 <= t->positions;
    return reverses ? input_grad_by_reversal(&c, weight) : input_grad_by_folding(&c, weight);
}
