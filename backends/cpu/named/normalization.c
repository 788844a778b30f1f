/* layer_norm, rms_norm and batch_normalize, and their gradients. */
#include "named.h"

#include <float.h>
#include <math.h>

enum { STEPS = 6 }; /* for an element */

/* The input is (runs, groups, length), and each group has its own statistics. A group is a channel,
 * or a row with one run. */
typedef struct norm_job {
    const cpu_row_loops *loops;
    bool centres, per_channel;
    int64_t runs, groups, length;
    float eps;
    const float *grad, *x, *weight, *bias;
    float *to;
    float *extras[2]; /* the mean and variance, or the gradients of the weight and bias */
    int64_t rows_per_block;
} norm_job;

static int64_t run_at(const norm_job *job, int64_t group, int64_t run)
{
    return (run * job->groups + group) * job->length;
}

static float mean_of(const norm_job *job, double total)
{
    return (float)(total / (double)(job->runs * job->length));
}

static cpu_values value_of(const float *values, int64_t channel, float absent)
{
    return (cpu_values){NULL, values ? values[channel] : absent};
}

static double group_sum(const norm_job *job, const float *values, int64_t group)
{
    double total = 0;
    for (int64_t run = 0; run < job->runs; run++)
        total += job->loops->sum(values + run_at(job, group, run), job->length);
    return total;
}

static cpu_affine measure(const norm_job *job, int64_t group, float *variance)
{
    const float mean = mean_of(job, group_sum(job, job->x, group));
    double total = 0;
    for (int64_t run = 0; run < job->runs; run++)
        total += job->loops->sum_of_squares(job->x + run_at(job, group, run), mean, job->length);
    *variance = mean_of(job, total);
    return (cpu_affine){mean, 1 / sqrtf(*variance + job->eps), value_of(job->weight, group, 1),
                        value_of(job->bias, group, -0.0F)};
}

static void normalize_rows(const void *context, const cpu_rows *rows)
{
    const norm_job *job = context;
    job->loops->normalize(rows, job->centres, job->eps, (cpu_values){job->weight, 1},
                          (cpu_values){job->bias, -0.0F});
}

static void normalize_channel(const void *context, int64_t group, cpu_workspace *space)
{
    (void)space;
    const norm_job *job = context;
    float variance;
    const cpu_affine map = measure(job, group, &variance);
    for (int64_t run = 0; run < job->runs; run++) {
        const int64_t at = run_at(job, group, run);
        job->loops->affine(job->to + at, job->x + at, &map, job->length);
    }
    job->extras[0][group] = map.centre;
    job->extras[1][group] = variance;
}

static double group_products(const norm_job *job, int64_t group, const cpu_affine *map)
{
    double total = 0;
    for (int64_t run = 0; run < job->runs; run++) {
        const int64_t at = run_at(job, group, run);
        total += job->loops->sum_of_products(job->grad + at, job->x + at, map, job->length);
    }
    return total;
}

/* Stores the gradient of a group's input, from the sums of grad * weight and of its products with
 * the normalized input. */
static void input_backward(const norm_job *job, int64_t group, const cpu_affine *map, double total,
                           double products)
{
    const float mean = mean_of(job, total), slope = mean_of(job, products);
    for (int64_t run = 0; run < job->runs; run++) {
        const int64_t at = run_at(job, group, run);
        job->loops->norm_backward(job->to + at, job->grad + at, job->x + at, map, mean, slope,
                                  job->length);
    }
}

/* A channel has one weight. A finite one comes out of the sums, which then serve all three
 * gradients. */
static void channel_backward(const void *context, int64_t group, cpu_workspace *space)
{
    (void)space;
    const norm_job *job = context;
    float variance;
    const cpu_affine map = measure(job, group, &variance),
                     plain = cpu_scaling(map.centre, map.factor);
    const double total = group_sum(job, job->grad, group),
                 products = group_products(job, group, &plain);
    if (isfinite(map.weight.all)) {
        input_backward(job, group, &map, total * map.weight.all, products * map.weight.all);
    } else {
        double weighted = 0;
        for (int64_t run = 0; run < job->runs; run++)
            weighted += job->loops->weighted_sum(job->grad + run_at(job, group, run), map.weight,
                                                 job->length);
        input_backward(job, group, &map, weighted, group_products(job, group, &map));
    }
    job->extras[0][group] = (float)products;
    job->extras[1][group] = (float)total;
}

/* A block of rows has its own partial gradients of the weight and the bias. They start at -0, so
 * that the sum of one row is that row. */
static void rows_backward(const void *context, int64_t block, cpu_workspace *space)
{
    (void)space;
    const norm_job *job = context;
    const int64_t length = job->length, first = block * job->rows_per_block;
    for (int i = 0; i <= job->centres; i++)
        for (int64_t at = block * length; at < (block + 1) * length; at++)
            job->extras[i][at] = -0.0F;
    const cpu_rows rows = {cpu_least(job->rows_per_block, job->groups - first),
                           length,
                           job->to + first * length,
                           job->x + first * length,
                           length,
                           length};
    job->loops->normalize_backward(&rows, job->grad + first * length, job->eps,
                                   (cpu_values){job->weight, 1}, job->extras[0] + block * length,
                                   job->centres ? job->extras[1] + block * length : NULL);
}

static tn_status run_rows_backward(cpu_device *device, const tn_op_call *call, norm_job *job)
{
    job->rows_per_block = job->groups < 512 ? 16 : 64;
    const int64_t blocks = cpu_parts(job->groups, job->rows_per_block);
    const int count = job->centres ? 2 : 1;
    tn_tensor *partials[2] = {0};
    tn_status status = TN_OK;
    for (int i = 0; i < count; i++) {
        partials[i] = cpu_partials(call->outputs[1 + i], blocks);
        job->extras[i] = cpu_dense(partials[i], &status);
    }
    if (status == TN_OK)
        status = cpu_run_items(device, blocks, job->rows_per_block * job->length * 2 * STEPS,
                               rows_backward, job);
    for (int i = 0; status == TN_OK && i < count; i++)
        status = cpu_add_partials(call->outputs[1 + i], partials[i]);
    return status;
}

static norm_job measured(const tn_op_call *call, norm_job job, bool backward)
{
    const tn_tensor *x = call->inputs[backward];
    const int rank = tn_rank(x);
    const int first = job.per_channel ? 2 : rank - call->attributes[0].list.rank;
    job.runs = job.per_channel ? tn_size(x, 0) : 1;
    job.groups = cpu_span(x, job.per_channel, first);
    job.length = cpu_span(x, first, rank);
    return job;
}

static bool suits(norm_job job)
{
    return job.runs * job.length > 1 && !cpu_rows_are_short(job.runs * job.groups, job.length);
}

static tn_status run_norm(cpu_device *device, const tn_op_call *call, norm_job job, bool backward)
{
    tn_tensor *x = call->inputs[backward];
    const double eps = call->attributes[!job.per_channel].number;
    job = measured(call, job, backward);
    job.loops = device->isa->rows;
    job.eps = eps < 0 ? FLT_EPSILON : (float)eps;
    tn_status status = TN_OK;
    job.grad = backward ? cpu_dense(call->inputs[0], &status) : NULL;
    job.x = cpu_dense(x, &status);
    job.weight = cpu_dense(call->inputs[backward + 1], &status);
    job.bias = job.centres && !backward ? cpu_dense(call->inputs[2], &status) : NULL;
    if (status != TN_OK)
        return status;
    job.to = cpu_elements(call->outputs[0]);
    if (backward && !job.per_channel)
        return run_rows_backward(device, call, &job);
    if (!job.per_channel) {
        cpu_run_rows((cpu_rows){job.groups, job.length, job.to, job.x, job.length, job.length},
                     STEPS, normalize_rows, &job);
        return TN_OK;
    }
    for (int i = 0; i < 2; i++)
        job.extras[i] = cpu_elements(call->outputs[1 + i]);
    return cpu_run_items(device, job.groups, STEPS * job.runs * job.length,
                         backward ? channel_backward : normalize_channel, &job);
}

#define ONE_WAY(op, backward, ...) \
    bool cpu_suits_##op(const tn_op_call *call) \
    { \
        return suits(measured(call, (norm_job){__VA_ARGS__}, backward)); \
    } \
    tn_status cpu_##op(cpu_device *device, const tn_op_call *call) \
    { \
        return run_norm(device, call, (norm_job){__VA_ARGS__}, backward); \
    }
#define NORM(op, ...) ONE_WAY(op, false, __VA_ARGS__) ONE_WAY(op##_backward, true, __VA_ARGS__)
NORM(layer_norm, .centres = true)
NORM(rms_norm, .centres = false)
NORM(batch_normalize, .centres = true, .per_channel = true)
