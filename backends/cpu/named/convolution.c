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

tn_status cpu_sum_weight_grad(cpu_convolution *c, tn_tensor *total, int64_t parts, int64_t blocks,
                              cpu_item run, const void *job)
{
    tn_status status = TN_OK;
    tn_tensor *partials = cpu_partials(total, parts);
    c->weight = cpu_dense(partials, &status);
    if (status == TN_OK)
        status = cpu_run_convolution(c, parts * c->groups * blocks, run, job);
    return status == TN_OK ? cpu_add_partials(total, partials) : status;
}

/* Small planes would leave vectors part empty, and use each weight only a few times. Where there is
 * work enough to pay for two transposes, the batch becomes the last axis. That is one wide image,
 * in which a pixel's neighbour lies a batch further on. */
static bool interleaves(const cpu_convolution *c, bool gives_weight)
{
    enum { WORK_FOR_A_MOVE = 256 };
    const int64_t enough = c->device->isa->convolution->lanes * (gives_weight ? 4 : 2);
    return c->batch > 1 && c->tiling.positions < enough && c->tiling.windows.stride[1] == 1 &&
           c->terms * c->outputs / (c->channels + c->outputs) >= WORK_FOR_A_MOVE;
}

/* The operand that is computed, if it is the image or the result, and where it is computed. */
typedef struct output {
    tn_tensor *wanted, *interleaved;
} output;

static float *interleave(tn_tensor *x, output *out, tn_status *status)
{
    tn_tensor *moved = tn_permute_dims(x, TN_AXES(1, 2, 3, 0));
    if (x == out->wanted)
        moved = out->interleaved = tn_empty(tn_shape_of(moved), TN_FLOAT32);
    return cpu_dense(moved, status);
}

static tn_status deliver(const output *out, tn_status status)
{
    if (status != TN_OK || !out->interleaved)
        return status;
    return tn_assign(out->wanted, tn_permute_dims(out->interleaved, TN_AXES(3, 0, 1, 2)));
}

/* Sets all but the weight. */
static tn_status pose(cpu_device *device, const tn_op_call *call, tn_tensor *image,
                      tn_tensor *result, cpu_convolution *c, output *out)
{
    cpu_windows w = cpu_windows_of(call->attributes, result);
    *out = (output){.wanted = call->outputs[0]};
    *c = (cpu_convolution){device, cpu_tile(w, 1), tn_size(image, 0),
                           .groups = call->attributes[CPU_GROUPS].integer};
    if (c->tiling.places == 1 && c->tiling.positions == c->tiling.plane)
        return TN_ERROR_UNSUPPORTED; /* one plain product, which matmul tiles better */
    c->channels = tn_size(image, 1) / c->groups;
    c->outputs = tn_size(result, 1) / c->groups;
    c->terms = c->channels * c->tiling.places;
    tn_status status = TN_OK;
    if (!interleaves(c, out->wanted != image && out->wanted != result)) {
        c->image = cpu_dense(image, &status);
        c->result = cpu_dense(result, &status);
        return status;
    }
    w.size[1] *= c->batch, w.counts[1] *= c->batch;
    w.padding[1] *= c->batch, w.dilation[1] *= c->batch;
    c->tiling = cpu_tile(w, 1);
    c->batch = 1;
    c->image = interleave(image, out, &status);
    c->result = interleave(result, out, &status);
    return status;
}

tn_status cpu_convolve(cpu_device *device, const tn_op_call *call)
{
    cpu_convolution c;
    output out;
    tn_status status = pose(device, call, call->inputs[0], call->outputs[0], &c, &out);
    c.weight = cpu_dense(call->inputs[1], &status);
    const float *bias = cpu_dense(call->inputs[2], &status);
    if (status != TN_OK)
        return status;
    return deliver(&out, cpu_bundling_pays(&c) ? cpu_convolve_depthwise(&c, bias)
                                               : cpu_convolve_strips(&c, bias));
}

tn_status cpu_convolve_weight_grad(cpu_device *device, const tn_op_call *call)
{
    cpu_convolution c;
    output out;
    const tn_status status = pose(device, call, call->inputs[0], call->inputs[1], &c, &out);
    if (status != TN_OK)
        return status;
    if (cpu_bundling_pays(&c))
        return cpu_weight_grad_depthwise(&c, out.wanted);
    return cpu_skipping_pays(&c) ? cpu_weight_grad_skipping(&c, out.wanted)
                                 : cpu_weight_grad_strips(&c, out.wanted);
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
    const int64_t block = cpu_greatest(TILE_TERMS / c->tiling.places, 1);
    folding job = {*c, block, cpu_parts(c->channels, block)};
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

static tn_status input_grad(const cpu_convolution *c, tn_tensor *weight)
{
    const cpu_tiling *t = &c->tiling;
    if (!cpu_are_finite(c, c->weight, tn_element_count(weight)))
        return input_grad_by_folding(c, weight);
    if (cpu_bundling_pays(c))
        return cpu_input_grad_depthwise(c);
    if (cpu_skipping_pays(c))
        return cpu_input_grad_skipping(c);
    /* With little padding and a large kernel, most of the reversal's terms would be zeros. */
    const bool reverses =
        t->windows.stride[0] == 1 && t->windows.stride[1] == 1 && t->plane / 2 <= t->positions;
    return reverses ? input_grad_by_reversal(c, weight) : input_grad_by_folding(c, weight);
}

tn_status cpu_convolve_input_grad(cpu_device *device, const tn_op_call *call)
{
    cpu_convolution c;
    output out;
    tn_status status = pose(device, call, call->outputs[0], call->inputs[1], &c, &out);
    c.weight = cpu_dense(call->inputs[0], &status);
    return status == TN_OK ? deliver(&out, input_grad(&c, call->inputs[0])) : status;
}
