/* Convolution and its weight's gradient, as products with strips of the image. */
#include "convolution.h"

#include <string.h>

enum {
    MOST_TERMS = 160, /* a tile of columns for so many stays in L1 */
    MOST_OUTPUTS = 128,
};

/* A block is the terms of one product: whole channels, or some places of one. */
typedef struct strip_job {
    cpu_convolution c;
    const float *bias;
    cpu_strips strips;
    int64_t channels;             /* of a block */
    int64_t place_blocks, blocks; /* for a channel, and in all */
    int64_t outputs, output_blocks;
    /* For the weight's gradient. A piece is a patch of some images, and a part some pieces. */
    int64_t images, pieces, pieces_of_part;
} strip_job;

static strip_job plan_blocks(const cpu_convolution *c, int64_t most_windows)
{
    strip_job job = {.c = *c};
    const int64_t places = c->tiling.places;
    job.c.tiling = cpu_tile(c->tiling.windows, most_windows);
    job.strips = cpu_plan_strips(&job.c.tiling, MOST_TERMS);
    job.place_blocks = cpu_parts(places, job.strips.places);
    job.channels = cpu_even_part(c->channels, cpu_greatest(MOST_TERMS / places, 1));
    job.blocks = cpu_parts(c->channels, job.channels) * job.place_blocks;
    return job;
}

typedef struct block {
    int64_t channel, channels, place, term, terms;
} block;

static block block_at(const strip_job *job, int64_t number)
{
    const int64_t places = job->c.tiling.places;
    block b = {.channel = number / job->place_blocks * job->channels,
               .place = number % job->place_blocks * job->strips.places};
    b.channels = cpu_least(job->channels, job->c.channels - b.channel);
    b.term = b.channel * places + b.place;
    b.terms = b.channels * cpu_least(job->strips.places, places - b.place);
    return b;
}

static int64_t lay_block(const strip_job *job, int64_t slab, const cpu_patch *patch, const block *b,
                         float *to, int32_t *offsets)
{
    const cpu_convolution *c = &job->c;
    const cpu_unfolding planes = {to, cpu_image_plane(c, slab, b->channel), b->channels, .fill = 0};
    return cpu_lay_strips(c->device->isa->windows, &c->tiling, &job->strips, patch, b->place,
                          planes, offsets);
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
        lay_block(job, slab, &patch, &b, space->tiles[0], offsets);
        product.depth = b.terms;
        product.left = c->weight + filter * c->terms + b.term;
        const float *bias = job->bias && number + 1 == job->blocks ? job->bias + filter : NULL;
        c->device->isa->convolution->multiply(&product, number > 0, bias);
    }
}

tn_status cpu_convolve_strips(const cpu_convolution *c, const float *bias)
{
    enum { MOST_WINDOWS = 512, FEWEST_OUTPUTS = 32, ROWS_AT_ONCE = 4 };
    strip_job job = plan_blocks(c, MOST_WINDOWS);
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
            images.right_step = lay_block(job, slab + i * c->groups, &patch, &b,
                                          space->tiles[0] + i * images.right_step, offsets);
        product.left = cpu_result_plane(c, slab, 0) + first;
        c->device->isa->convolution->add_dots(&product, &images);
    }
}

tn_status cpu_weight_grad_strips(const cpu_convolution *c, tn_tensor *total)
{
    enum { MOST_WINDOWS = 800, MOST_IMAGES = 16 };
    strip_job job = plan_blocks(c, MOST_WINDOWS);
    /* Small images go several at once, since each dot ends with a sum across a vector. */
    const int64_t room = CPU_TILE_FLOATS / (job.channels * job.strips.places * job.strips.step);
    job.images = cpu_greatest(MOST_WINDOWS / c->tiling.positions, 1);
    job.images = cpu_least(job.images, cpu_least(room, MOST_IMAGES));
    job.pieces = cpu_parts(c->batch, job.images) * job.c.tiling.patches;
    job.pieces_of_part = cpu_parts(job.pieces, cpu_parts(CPU_WANTED_ITEMS, c->groups * job.blocks));
    const int64_t parts = cpu_parts(job.pieces, job.pieces_of_part);
    return cpu_sum_weight_grad(&job.c, total, parts, job.blocks, weight_grad_block, &job);
}
