/* What a record's `samples` calls. */
#include "dispatch/sampler.h"

#include "base/dtype.h"
#include "base/error.h"

/* SplitMix64. */
uint64_t tn_sample_bits(tn_sampler *sampler)
{
    uint64_t bits = sampler->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

double tn_sample_fraction(tn_sampler *sampler)
{
    return (double)(tn_sample_bits(sampler) >> 11) * 0x1p-53;
}

int64_t tn_sample_integer(tn_sampler *sampler, int64_t low, int64_t high)
{
    uint64_t span = (uint64_t)high - (uint64_t)low + 1, bits = tn_sample_bits(sampler);
    return high < low ? low : (int64_t)((uint64_t)low + (span ? bits % span : bits));
}

static int64_t filled_size(tn_sampler *sampler, int64_t limit)
{
    limit = limit < sampler->budget ? limit : sampler->budget;
    if (limit < 4 || tn_sample_integer(sampler, 0, 2) == 0)
        return tn_sample_integer(sampler, 1, limit);
    int widest = 63 - __builtin_clzll((uint64_t)limit);
    int64_t size = INT64_C(1) << tn_sample_integer(sampler, widest / 2, widest);
    size += tn_sample_integer(sampler, -1, 1);
    return size < limit ? size : limit;
}

int64_t tn_sample_size(tn_sampler *sampler, int64_t limit)
{
    bool empty = sampler->extent == TN_EXTENT_EMPTY && tn_sample_integer(sampler, 0, 1);
    return empty ? 0 : filled_size(sampler, limit);
}

tn_shape tn_sample_shape(tn_sampler *sampler, int minimum_rank)
{
    tn_shape shape = {.rank = minimum_rank < TN_MAX_RANK ? minimum_rank : TN_MAX_RANK};
    if (sampler->extent != TN_EXTENT_LEAST_RANK)
        shape.rank = (int)tn_sample_integer(sampler, shape.rank > 1 ? shape.rank : 1, 4);
    if (shape.rank <= 0)
        return TN_RANK0;
    int64_t room = sampler->budget, first = tn_sample_integer(sampler, 0, shape.rank - 1);
    for (int i = 0; i < shape.rank; i++) {
        /* Leave the axes still to come a size of about 3 each. */
        int64_t limit = room >> (3 * (shape.rank - 1 - i) + 1) / 2;
        int64_t size = filled_size(sampler, limit > 2 ? limit : 2);
        shape.sizes[(first + i) % shape.rank] = size;
        room /= size;
    }
    if (sampler->extent == TN_EXTENT_EMPTY)
        shape.sizes[first] = 0;
    return shape;
}

tn_shape tn_sample_broadcast(tn_sampler *sampler, tn_shape shape)
{
    if (tn_sample_integer(sampler, 0, 2))
        return shape;
    tn_shape result = {.rank = (int)tn_sample_integer(sampler, 0, shape.rank)};
    for (int axis = 0; axis < result.rank; axis++)
        result.sizes[axis] =
            tn_sample_integer(sampler, 0, 2) ? shape.sizes[shape.rank - result.rank + axis] : 1;
    return result;
}

int tn_sample_axis(tn_sampler *sampler, tn_shape shape)
{
    return (int)tn_sample_integer(sampler, -shape.rank, shape.rank - 1);
}

tn_shape tn_sample_axes(tn_sampler *sampler, tn_shape shape)
{
    tn_shape axes = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        if (tn_sample_integer(sampler, 0, 1))
            axes.sizes[axes.rank++] = axis - tn_sample_integer(sampler, 0, 1) * shape.rank;
    return axes;
}

tn_dtype tn_sample_dtype(const tn_sampler *sampler)
{
    return sampler->dtype;
}

static void add(tn_sampler *sampler, tn_sampled_input input)
{
    if (sampler->input_count < TN_MAX_INPUTS)
        sampler->inputs[sampler->input_count++] = input;
}

void tn_sample_input(tn_sampler *sampler, tn_shape shape, tn_domain domain)
{
    add(sampler, (tn_sampled_input){.shape = shape, .dtype = sampler->dtype, .domain = domain});
}

void tn_sample_integers(tn_sampler *sampler, tn_shape shape, tn_dtype dtype, int64_t low,
                        int64_t high)
{
    add(sampler,
        (tn_sampled_input){
            .kind = TN_SAMPLED_INTEGERS, .shape = shape, .dtype = dtype, .low = low, .high = high});
}

void tn_sample_rising(tn_sampler *sampler, int64_t count, int64_t limit)
{
    add(sampler, (tn_sampled_input){.kind = TN_SAMPLED_INTEGERS,
                                    .shape = TN_SHAPE(count),
                                    .dtype = TN_INT64,
                                    .high = limit - 1,
                                    .rising = true});
}

void tn_sample_scalar(tn_sampler *sampler, double value)
{
    add(sampler,
        (tn_sampled_input){.kind = TN_SAMPLED_SCALAR, .dtype = sampler->dtype, .scalar = value});
}

void tn_sample_absent(tn_sampler *sampler)
{
    add(sampler, (tn_sampled_input){.kind = TN_SAMPLED_ABSENT});
}

tn_attribute *tn_sample_attribute(tn_sampler *sampler, int position)
{
    return &sampler
                ->attributes[(unsigned)position < TN_MAX_ATTRIBUTES ? position : TN_MAX_ATTRIBUTES];
}

/* One input has the whole shape. Now and then another is a scalar. */
static void elementwise(tn_sampler *sampler, tn_domain domain)
{
    static const double scalars[] = {
        [TN_DOMAIN_ANY] = -2.25, [TN_DOMAIN_POSITIVE] = 2.5, [TN_DOMAIN_UNIT] = 0.375};
    tn_shape shape = tn_sample_shape(sampler, 0);
    int count = sampler->def->input_count;
    int64_t whole = tn_sample_integer(sampler, 0, count - 1);
    for (int i = 0; i < count; i++) {
        if (i == whole)
            tn_sample_input(sampler, shape, domain);
        else if (sampler->dtype != TN_BOOL && tn_sample_integer(sampler, 0, 4) == 0)
            tn_sample_scalar(sampler, scalars[domain]);
        else
            tn_sample_input(sampler, tn_sample_broadcast(sampler, shape), domain);
    }
}

void tn_samples_any(tn_sampler *sampler)
{
    elementwise(sampler, TN_DOMAIN_ANY);
}

void tn_samples_positive(tn_sampler *sampler)
{
    elementwise(sampler, TN_DOMAIN_POSITIVE);
}

void tn_samples_unit(tn_sampler *sampler)
{
    elementwise(sampler, TN_DOMAIN_UNIT);
}
