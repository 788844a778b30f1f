/* One case as a record's `samples` describes it. The checker turns it into tensors. */
#ifndef TENON_DISPATCH_SAMPLER_H
#define TENON_DISPATCH_SAMPLER_H

#include <tenon/samples.h>

typedef enum tn_sample_extent {
    TN_EXTENT_ORDINARY,
    TN_EXTENT_EMPTY,
    TN_EXTENT_LEAST_RANK
} tn_sample_extent;

typedef struct tn_sampled_input {
    enum { TN_SAMPLED_VALUES, TN_SAMPLED_INTEGERS, TN_SAMPLED_SCALAR, TN_SAMPLED_ABSENT } kind;
    tn_shape shape;
    tn_dtype dtype;
    tn_domain domain;
    int64_t low, high;
    bool rising; /* integers that all differ, in order */
    double scalar;
} tn_sampled_input;

struct tn_sampler {
    uint64_t state;
    const tn_op_def *def;
    tn_dtype dtype;
    tn_sample_extent extent;
    int64_t budget; /* about the most elements in a shape */
    int input_count;
    tn_sampled_input inputs[TN_MAX_INPUTS];
    tn_attribute attributes[TN_MAX_ATTRIBUTES + 1]; /* the last takes writes out of range */
};

uint64_t tn_sample_bits(tn_sampler *sampler);

/* In [0, 1). */
double tn_sample_fraction(tn_sampler *sampler);

/* Adds a vector of `count` int64 that rise, from 0 to below `limit`, which is at least `count`. */
void tn_sample_rising(tn_sampler *sampler, int64_t count, int64_t limit);

#endif
