/* A convolution's gradients where the result's gradient is mostly zeros, as it is behind a ReLU or
 * a max pool. Each element that is not zero scales a run of floats for each row of the kernel. To
 * make those runs contiguous, a block of channels is laid out as pixels: padded, with the channels
 * last. A zero is skipped only where what it would scale is finite. */
#include "convolution.h"

#include <string.h>

enum {
    MOST_CHANNELS = 40,
    MOST_WINDOWS = 256,
    MOST_OUTPUTS = CPU_MARK_BITS,
    PATCH_WORDS = MOST_WINDOWS / CPU_MARK_BITS,
};

typedef struct skipping {
    cpu_convolution c;
    int64_t channels, blocks; /* those of a block make whole vectors */
    int64_t size[2];          /* in pixels */
    int64_t run, row_step;    /* the floats under a row of the kernel, and to those of the next */
    int64_t images;           /* of each partial gradient of the weight */
} skipping;

/* False if the runs are not contiguous, or a thread's working memory is too small. */
static bool plan_skipping(const cpu_convolution *c, skipping *job)
{
    const cpu_windows *w = &c->tiling.windows;
    *job = (skipping){.c = *c};
    job->c.tiling = cpu_tile(*w, MOST_WINDOWS);
    job->channels =
        cpu_round_up(cpu_even_part(c->channels, MOST_CHANNELS), c->device->isa->convolution->lanes);
    job->blocks = cpu_parts(c->channels, job->channels);
    for (int axis = 0; axis < 2; axis++)
        job->size[axis] = cpu_greatest((w->counts[axis] - 1) * w->stride[axis] +
                                           (w->kernel[axis] - 1) * w->dilation[axis] + 1,
                                       w->padding[axis] + w->size[axis]);
    const int64_t room = CPU_TILE_FLOATS / job->channels;
    if ((w->kernel[1] > 1 && w->dilation[1] > 1) || job->size[0] > room / job->size[1] ||
        c->outputs > room / c->tiling.places)
        return false;
    job->run = w->kernel[1] * job->channels;
    job->row_step = w->dilation[0] * job->size[1] * job->channels;
    return true;
}

/* From a sample, spread by the golden ratio so that it follows no row or plane. */
static double share_not_zero(const float *x, int64_t count)
{
    enum { SAMPLES = 256 };
    int found = 0;
    for (uint32_t i = 0; i < SAMPLES; i++)
        found += x[(int64_t)((double)(i * 2654435769U) * 0x1p-32 * (double)count)] != 0;
    return (double)found / SAMPLES;
}

/* Costs are in multiplications of a vector. A run waits for its sums if it has fewer than eight,
 * and marking and moving cost about as much as one more element in eight. */
bool cpu_skipping_pays(const cpu_convolution *c)
{
    enum { FEWEST_OUTPUTS = 16, FEWEST_WINDOWS = 32 };
    skipping job;
    if (c->outputs < FEWEST_OUTPUTS || c->tiling.positions < FEWEST_WINDOWS ||
        !plan_skipping(c, &job))
        return false;
    const int64_t lanes = c->device->isa->convolution->lanes;
    const double dense = (double)(c->channels * c->tiling.windows.kernel[1]) / (double)lanes;
    const double each = 1.3 * (double)(job.blocks * cpu_greatest(job.run / lanes + 1, 8));
    const int64_t count = c->batch * c->groups * c->outputs * c->tiling.positions;
    return (share_not_zero(c->result, count) + 0.125) * each < dense;
}

static void move_floats(const skipping *job, cpu_view to, cpu_view from, int64_t rows,
                        int64_t columns)
{
    job->c.device->isa->move(&to, &from, rows, columns, sizeof(float));
}

static void clear_pixels(const skipping *job, float *pixels)
{
    memset(pixels, 0, (size_t)(job->size[0] * job->size[1] * job->channels) * sizeof *pixels);
}

static void move_pixels(const skipping *job, float *pixels, float *planes, int64_t channels,
                        bool to_pixels)
{
    const cpu_windows *w = &job->c.tiling.windows;
    for (int64_t row = 0; row < w->size[0]; row++) {
        const int64_t pixel = (row + w->padding[0]) * job->size[1] + w->padding[1];
        const cpu_view last = cpu_rows_at(pixels + pixel * job->channels, job->channels);
        const cpu_view first =
            cpu_transposed(cpu_rows_at(planes + row * w->size[1], job->c.tiling.plane));
        move_floats(job, to_pixels ? last : first, to_pixels ? first : last, w->size[1], channels);
    }
}

/* Where each window of a patch starts among the pixels. */
static void find_windows(const skipping *job, const cpu_patch *patch, int32_t *starts)
{
    const int64_t *stride = job->c.tiling.windows.stride;
    for (int64_t row = patch->first[0]; row < patch->first[0] + patch->counts[0]; row++)
        for (int64_t i = patch->first[1]; i < patch->first[1] + patch->counts[1]; i++)
            *starts++ = (int32_t)((row * stride[0] * job->size[1] + i * stride[1]) * job->channels);
}

/* A block of the weight is (outputs, places, channels). This gives where each output starts. */
static void find_filters(const skipping *job, int32_t *starts)
{
    for (int64_t i = 0; i < cpu_least(job->c.outputs, MOST_OUTPUTS); i++)
        starts[i] = (int32_t)(i * job->c.tiling.places * job->channels);
}

static int64_t block_floats(const skipping *job)
{
    return job->c.outputs * job->c.tiling.places * job->channels;
}

/* `filters` is at the block's first channel in a matrix (outputs, terms). */
static void move_block(const skipping *job, float *block, float *filters, int64_t channels,
                       bool to_block)
{
    const cpu_convolution *c = &job->c;
    for (int64_t output = 0; output < c->outputs; output++) {
        const cpu_view last =
            cpu_rows_at(block + output * c->tiling.places * job->channels, job->channels);
        const cpu_view first =
            cpu_transposed(cpu_rows_at(filters + output * c->terms, c->tiling.places));
        move_floats(job, to_block ? last : first, to_block ? first : last, c->tiling.places,
                    channels);
    }
}

/* ---- The input's gradient. An item is a block of a slab, and the weight is in blocks. ---- */

static void input_grad_block(const void *context, int64_t item, cpu_workspace *space)
{
    const skipping *job = context;
    const cpu_convolution *c = &job->c;
    const cpu_tiling *t = &c->tiling;
    const cpu_convolution_loops *loops = c->device->isa->convolution;
    const int64_t slab = item / job->blocks, channel = item % job->blocks * job->channels;
    const float *block = c->weight + item % (c->groups * job->blocks) * block_floats(job);
    float *pixels = space->tiles[0], *grad = space->tiles[1];
    int32_t windows[MOST_WINDOWS], filters[MOST_OUTPUTS];
    uint64_t marks[MOST_WINDOWS];
    clear_pixels(job, pixels);
    find_filters(job, filters);
    cpu_offset_product product = {
        .columns = job->run, .left = grad, .left_stride = MOST_OUTPUTS, .offsets = filters};
    for (int64_t number = 0, first; number < t->patches; number++) {
        const cpu_patch patch = cpu_patch_at(t, number, &first, &product.rows);
        find_windows(job, &patch, windows);
        for (int64_t output = 0; output < c->outputs; output += MOST_OUTPUTS) {
            product.depth = cpu_least(MOST_OUTPUTS, c->outputs - output);
            const cpu_view planes =
                cpu_rows_at(cpu_result_plane(c, slab, output) + first, t->positions);
            move_floats(job, cpu_rows_at(grad, MOST_OUTPUTS), cpu_transposed(planes), product.rows,
                        product.depth);
            loops->mark(&product, marks);
            for (int64_t row = 0; row < t->windows.kernel[0]; row++) {
                product.right = block + output * t->places * job->channels + row * job->run;
                product.sums = pixels + row * job->row_step;
                loops->add_marked(&product, marks, windows);
            }
        }
    }
    move_pixels(job, pixels, cpu_image_plane(c, slab, channel),
                cpu_least(job->channels, c->channels - channel), false);
}

tn_status cpu_input_grad_skipping(const cpu_convolution *c)
{
    skipping job;
    plan_skipping(c, &job);
    tn_status status = TN_OK;
    const int64_t blocks = c->groups * job.blocks;
    job.c.weight = cpu_dense(tn_zeros(TN_SHAPE(blocks, block_floats(&job)), TN_FLOAT32), &status);
    if (status != TN_OK)
        return status;
    for (int64_t block = 0; block < blocks; block++) {
        const int64_t channel = block % job.blocks * job.channels;
        move_block(&job, job.c.weight + block * block_floats(&job),
                   c->weight + block / job.blocks * c->outputs * c->terms +
                       channel * c->tiling.places,
                   cpu_least(job.channels, c->channels - channel), true);
    }
    return cpu_run_convolution(c, c->batch * blocks, input_grad_block, &job);
}

/* ---- The weight's gradient. An item is a block of a group of a partial gradient. ---- */

static void mark_all(const cpu_offset_product *product, uint64_t *marks)
{
    for (int64_t row = 0; row < product->rows; row++)
        for (int64_t rest = product->depth; rest > 0; rest -= CPU_MARK_BITS)
            *marks++ = UINT64_MAX >> cpu_greatest(CPU_MARK_BITS - rest, 0);
}

static void add_slab(const skipping *job, int64_t slab, const float *pixels, bool finite,
                     float *block)
{
    const cpu_convolution *c = &job->c;
    const cpu_tiling *t = &c->tiling;
    const cpu_convolution_loops *loops = c->device->isa->convolution;
    int32_t windows[MOST_WINDOWS], filters[MOST_OUTPUTS];
    uint64_t marks[MOST_OUTPUTS * PATCH_WORDS];
    find_filters(job, filters);
    cpu_offset_product product = {
        .columns = job->run, .left_stride = t->positions, .offsets = windows};
    for (int64_t number = 0, first; number < t->patches; number++) {
        const cpu_patch patch = cpu_patch_at(t, number, &first, &product.depth);
        find_windows(job, &patch, windows);
        for (int64_t output = 0; output < c->outputs; output += MOST_OUTPUTS) {
            product.rows = cpu_least(MOST_OUTPUTS, c->outputs - output);
            product.left = cpu_result_plane(c, slab, output) + first;
            (finite ? loops->mark : mark_all)(&product, marks);
            for (int64_t row = 0; row < t->windows.kernel[0]; row++) {
                product.right = pixels + row * job->row_step;
                product.sums = block + output * t->places * job->channels + row * job->run;
                loops->add_marked(&product, marks, filters);
            }
        }
    }
}

static void weight_grad_block(const void *context, int64_t item, cpu_workspace *space)
{
    const skipping *job = context;
    const cpu_convolution *c = &job->c;
    const int64_t matrix = item / job->blocks, channel = item % job->blocks * job->channels;
    const int64_t channels = cpu_least(job->channels, c->channels - channel);
    const int64_t start = matrix / c->groups * job->images;
    float *pixels = space->tiles[0], *block = space->tiles[1];
    clear_pixels(job, pixels);
    memset(block, 0, (size_t)block_floats(job) * sizeof *block);
    for (int64_t image = start; image < cpu_least(start + job->images, c->batch); image++) {
        const int64_t slab = image * c->groups + matrix % c->groups;
        float *planes = cpu_image_plane(c, slab, channel);
        const bool finite = cpu_are_finite(c, planes, channels * c->tiling.plane);
        move_pixels(job, pixels, planes, channels, true);
        add_slab(job, slab, pixels, finite, block);
    }
    move_block(job, block, c->weight + matrix * c->outputs * c->terms + channel * c->tiling.places,
               channels, false);
}

tn_status cpu_weight_grad_skipping(const cpu_convolution *c, tn_tensor *total)
{
    skipping job;
    plan_skipping(c, &job);
    job.images = cpu_parts(c->batch, cpu_parts(CPU_WANTED_ITEMS, c->groups * job.blocks));
    const int64_t parts = cpu_parts(c->batch, job.images);
    return cpu_sum_weight_grad(&job.c, total, parts, job.blocks, weight_grad_block, &job);
}
