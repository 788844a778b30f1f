/* How an op's record draws cases for the checker. */
#ifndef TENON_SAMPLES_H
#define TENON_SAMPLES_H

#include <tenon/op.h>

TN_BEGIN_DECLS

/* A record's `samples` adds the inputs of one case in order, and sets its attributes. The checker
 * picks the dtype, the strides and the values, from a seed. */

/* Where an input's values lie. */
typedef enum tn_domain {
    TN_DOMAIN_ANY,      /* around zero */
    TN_DOMAIN_POSITIVE, /* above 1, and not far */
    TN_DOMAIN_UNIT,     /* inside (-1, 1) */
    TN_DOMAIN_NEAR_ONE, /* a magnitude close to 1, for long products */
    TN_DOMAIN_FRACTION, /* inside (0, 1) */
} tn_domain;

/* In [low, high]. */
TN_API int64_t tn_sample_integer(tn_sampler *sampler, int64_t low, int64_t high);

/* A size up to `limit`, often next to a vector or block width. 0 in a case of empty tensors. */
TN_API int64_t tn_sample_size(tn_sampler *sampler, int64_t limit);

/* A shape of at least that rank. */
TN_API tn_shape tn_sample_shape(tn_sampler *sampler, int minimum_rank);

/* A shape that broadcasts to `shape`. Often it is the same. */
TN_API tn_shape tn_sample_broadcast(tn_sampler *sampler, tn_shape shape);

/* These two give an axis, or a set of axes, of `shape`. Some are negative. */
TN_API int tn_sample_axis(tn_sampler *sampler, tn_shape shape);
TN_API tn_shape tn_sample_axes(tn_sampler *sampler, tn_shape shape);

/* The dtype that the checker picked for this case. */
TN_API tn_dtype tn_sample_dtype(const tn_sampler *sampler);

/* Adds an input of the case's dtype. Cases of edge values go outside the domain. */
TN_API void tn_sample_input(tn_sampler *sampler, tn_shape shape, tn_domain domain);

/* Adds an input of whole numbers in [low, high], in a dtype of its own: indices, a mask. */
TN_API void tn_sample_integers(tn_sampler *sampler, tn_shape shape, tn_dtype dtype, int64_t low,
                               int64_t high);

/* Adds a scalar: an integer one, rounded, unless the case's dtype is a float. */
TN_API void tn_sample_scalar(tn_sampler *sampler, double value);

/* Leaves an optional input out. */
TN_API void tn_sample_absent(tn_sampler *sampler);

/* The attribute at that position, to be set. It starts as the default. */
TN_API tn_attribute *tn_sample_attribute(tn_sampler *sampler, int position);

/* These three are whole `samples` for element-wise ops with any number of inputs, each in the
 * domain of its name. */
TN_API void tn_samples_any(tn_sampler *sampler);
TN_API void tn_samples_positive(tn_sampler *sampler);
TN_API void tn_samples_unit(tn_sampler *sampler);

TN_END_DECLS

#endif
