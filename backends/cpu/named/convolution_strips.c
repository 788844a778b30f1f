/* Convolution and its weight's gradient, as products with strips of the image that stay in cache.
 * A strip is a row of im2col's matrix for a patch of windows, and runs on for some rows of windows
 * below it. The places further down the kernel then find their rows in it, at an offset. */
#include "convolution.h"

#include <string.h>

enum {
    MOST_TERMS = 160, /* a tile of columns for so many stays in L1 */
    MOST_OUTPUTS = 128,
    MOST_BELOW = 1024, /* the elements of a strip past its patch */
    LINE_FLOATS = 16,
};

/* A block is the terms of one product: whole channels, or some places of one. */
typedef struct strip_job {
    cpu_convolution c;
    const float *bias;
    int64_t channels, places;     /* of a block */
    int64_t place_blocks, blocks; /* for a channel, and in all */
    int64_t period,
        shift;     /* a place shares with that `period` before it, `shift` rows further on */
    int64_t strip; /* from one to the next */
    int64_t outputs, output_blocks;
    /* For the weight's gradient. A piece is a patch of some images, and a part some pieces. */
    int64_t images, pieces, pieces_of_part;
} strip_job;

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b) {
        const int64_t rest = a % b;
        a = b, b = rest;
    }
    return a;
}

static strip_job plan_strips(const cpu_convolution *c, int64_t most_windows)
{
    strip_job job = {.c = *c};
    const cpu_tiling *t = &job.c.tiling;
    const cpu_windows *w = &t->windows;
    job.c.tiling = cpu_tile(c->tiling.windows, most_windows);
    job.places = cpu_even_part(t->places, MOST_TERMS);
    job.place_blocks = cpu_parts(t->places, job.places);
    job.channels = cpu_even_part(c->channels, cpu_greatest(MOST_TERMS / t->places, 1));
    job.blocks = cpu_parts(c->channels, job.channels) * job.place_blocks;

    const int64_t divisor = common_divisor(w->stride[0], w->dilation[0]);
    job.period = w->stride[0] / divisor * w->kernel[1];
    job.shift = w->dilation[0] / divisor;
    int64_t below = (job.places - 1) / job.period * job.shift * t->extents[1];
    if (job.shift >= t->extents[0] || below > MOST_BELOW)
        job.period = job.places, below = 0;
    /* An odd number of cache lines, so that strips do not fall into the same sets. */
    job.strip = (cpu_parts(t->extents[0] * t->extents[1] + below, LINE_FLOATS) | 1) * LINE_FLOATS;
    return job;
}

typedef struct block {
    int64_t channel, channels, place, places;
    int64_t term, terms;
} block;

static block block_at(const strip_job *job, int64_t number)
{
    block b = {.channel = number / job->place_blocks * job->channels,
               .place = number % job->place_blocks * job->places};
    b.channels = cpu_least(job->channels, job->c.channels - b.channel);
    b.places = cpu_least(job->places, job->c.tiling.places - b.place);
    b.term = b.channel * job->c.tiling.places + b.place;
    b.terms = b.channels * b.places;
    return b;
}

/* Gives each term of the block its offset, and returns the floats that the strips take. */
static int64_t lay_strips(const strip_job *job, int64_t slab, const cpu_patch *patch,
                          const block *b, float *strips, int32_t *offsets)
{
    const cpu_convolution *c = &job->c;
    int64_t used = 0;
    for (int64_t i = 0; i < cpu_least(job->period, b->places); i++) {
        cpu_patch tall = *patch;
        offsets[i] = (int32_t)used;
        for (int64_t later = i + job->period; later < b->places; later += job->period) {
            tall.counts[0] += job->shift;
            offsets[later] = (int32_t)(used + (tall.counts[0] - patch->counts[0]) * tall.counts[1]);
        }
        c->device->isa->windows->unfold(&c->tiling.windows, &tall, b->place + i,
                                        &(cpu_unfolding){strips + used,
                                                         cpu_image_plane(c, slab, b->channel),
                                                         b->channels, job->strip, .fill = 0});
        used += b->channels * job->strip;
    }
    for (int64_t i = b->places; i < b->terms; i++)
        offsets[i] = offsets[i - b->places] + (int32_t)job->strip;
    return used;
}

/* ---- The convolution. An item is some outputs for a patch of a slab. ---- */

static void convolve_patch(const void *context, int64_t item, cpu_workspace *space)
{
    const strip_job *job = context;
    const cpu_convolution *c = &job->c;
    const int64_t piece = item / job->output_blocks, slab = piece / c->tiling.patches;
    const int64_t output = item % job->output_blocks * job->outputs;
    const int64_t filter = slab % c->groups * c->outputs + output;
    int64_t first, count;
    const cpu_patch patch = cpu_patch_at(&c->tiling, piece % c->tiling.patches, &first, &count);
    int32_t offsets[MOST_TERMS];
    cpu_offset_product product = {.rows = cpu_least(job->outputs, c->outputs - output),
                                  .columns = count,
                                  .right = space->tiles[0],
                                  .sums = cpu_result_plane(c, slab, output) + first,
                                  .left_stride = c->terms,
                                  .sums_stride = c->tiling.positions,
                                  .offsets = offsets};
    for (int64_t number = 0; number < job->blocks; number++) {
        const block b = block_at(job, number);
        lay_strips(job, slab, &patch, &b, space->tiles[0], offsets);
        product.depth = b.terms;
        product.left = c->weight + filter * c->terms + b.term;
        const float *bias = job->bias && number + 1 == job->blocks ? job->bias + filter : NULL;
        c->device->isa->convolution->multiply(&product, number > 0, bias);
    }
}

tn_status cpu_convolve_strips(const cpu_convolution *c, const float *bias)
{
    enum { MOST_WINDOWS = 512, FEWEST_OUTPUTS = 32, ROWS_AT_ONCE = 4 };
    strip_job job = plan_strips(c, MOST_WINDOWS);
    job.bias = bias;
    const int64_t pieces = c->batch * c->groups * job.c.tiling.patches;
    const int64_t share = c->outputs / cpu_parts(CPU_WANTED_ITEMS, pieces);
    const int64_t most = cpu_least(cpu_greatest(share, FEWEST_OUTPUTS), MOST_OUTPUTS);
    job.outputs = cpu_round_up(cpu_even_part(c->outputs, most), ROWS_AT_ONCE);
    job.output_blocks = cpu_parts(c->outputs, job.outputs);
    return cpu_run_convolution(c, pieces * job.output_blocks, convolve_patch, &job);
}

/* ---- The weight's gradient. An item is a block of a group of a partial gradient. ---- */

static void weight_grad_block(const void *context, int64_t item, cpu_workspace *space)
{
    const strip_job *job = context;
    const cpu_convolution *c = &job->c;
    const cpu_tiling *t = &c->tiling;
    const int64_t matrix = item / job->blocks, start = matrix / c->groups * job->pieces_of_part;
    const block b = block_at(job, item % job->blocks);
    int32_t offsets[MOST_TERMS];
    cpu_offset_product product = {.rows = c->outputs,
                                  .columns = b.terms,
                                  .right = space->tiles[0],
                                  .sums = c->weight + matrix * c->outputs * c->terms + b.term,
                                  .left_stride = t->positions,
                                  .sums_stride = c->terms,
                                  .offsets = offsets};
    for (int64_t row = 0; row < product.rows; row++)
        memset(product.sums + row * c->terms, 0, (size_t)b.terms * sizeof(float));
    for (int64_t piece = start; piece < cpu_least(start + job->pieces_of_part, job->pieces);
         piece++) {
        const int64_t image = piece / t->patches * job->images;
        const int64_t slab = image * c->groups + matrix % c->groups;
        int64_t first;
        const cpu_patch patch = cpu_patch_at(t, piece % t->patches, &first, &product.depth);
        cpu_segments images = {cpu_least(job->images, c->batch - image),
                               c->groups * c->outputs * t->positions, 0};
        for (int64_t i = 0; i < images.count; i++)
            images.right_step = lay_strips(job, slab + i * c->groups, &patch, &b,
                                           space->tiles[0] + i * images.right_step, offsets);
        product.left = cpu_result_plane(c, slab, 0) + first;
        c->device->isa->convolution->add_dots(&product, &images);
    }
}

tn_status cpu_weight_grad_strips(const cpu_convolution *c, tn_tensor *total)
{
    enum { MOST_WINDOWS = 800, MOST_IMAGES = 16 };
    strip_job job = plan_strips(c, MOST_WINDOWS);
    /* Small images go several at once, since each dot ends with a sum across a vector. */
    const int64_t room = CPU_TILE_FLOATS / (job.channels * job.places * job.strip);
    job.images = cpu_greatest(MOST_WINDOWS / c->tiling.positions, 1);
    job.images = cpu_least(job.images, cpu_least(room, MOST_IMAGES));
    job.pieces = cpu_parts(c->batch, job.images) * job.c.tiling.patches;
    job.pieces_of_part = cpu_parts(job.pieces, cpu_parts(CPU_WANTED_ITEMS, c->groups * job.blocks));
    const int64_t parts = cpu_parts(job.pieces, job.pieces_of_part);
    tn_status status = TN_OK;
    tn_tensor *partials = cpu_partials(total, parts);
    job.c.weight = cpu_dense(partials, &status);
    if (status == TN_OK)
        status = cpu_run_convolution(c, parts * c->groups * job.blocks, weight_grad_block, &job);
    return status == TN_OK ? cpu_add_partials(total, partials) : status;
}
