/* The ops that make tensors: of one value, of a pattern, or of random numbers. */
#ifndef TENON_CREATION_H
#define TENON_CREATION_H

#include <tenon/tensor.h>

TN_BEGIN_DECLS

/* ---- Making tensors, on the selected device. The default dtype is float32. ---- */

/* These three have one value in every element. */
TN_API tn_tensor *tn_full(tn_shape shape, double value, tn_dtype dtype);
TN_API tn_tensor *tn_zeros(tn_shape shape, tn_dtype dtype);
TN_API tn_tensor *tn_ones(tn_shape shape, tn_dtype dtype);
/* Its values are whatever the memory held: for a kernel's scratch space, or to be written whole. */
TN_API tn_tensor *tn_empty(tn_shape shape, tn_dtype dtype);

/* These three have the shape, dtype and device of `x`. */
TN_API tn_tensor *tn_full_like(tn_tensor *x, double value);
TN_API tn_tensor *tn_zeros_like(tn_tensor *x);
TN_API tn_tensor *tn_ones_like(tn_tensor *x);
/* With the dtype and device of `x`, but of rank 0. */
TN_API tn_tensor *tn_scalar_like(tn_tensor *x, double value);

/* Each element's row-major position, as int64. */
TN_API tn_tensor *tn_flat_indices(tn_shape shape);
/* Each element's position along one axis, as int64. */
TN_API tn_tensor *tn_axis_indices(tn_shape shape, int axis);
/* slope * position + intercept, in row-major order. */
TN_API tn_tensor *tn_ramp(tn_shape shape, double slope, double intercept, tn_dtype dtype);
/* From `start` up to, but without, `stop`. The default dtype is int64 if all three are whole. */
TN_API tn_tensor *tn_arange(double start, double stop, double step, tn_dtype dtype);
/* `count` evenly spaced values. Without `endpoint` they end one step short of `stop`. */
TN_API tn_tensor *tn_linspace(double start, double stop, int64_t count, bool endpoint,
                              tn_dtype dtype);
/* Ones on diagonal k, which is above the main one if positive. -1 columns make it square. */
TN_API tn_tensor *tn_eye(int64_t rows, int64_t columns, int64_t k, tn_dtype dtype);
/* Labels (...) give int64 (..., classes). One outside [0, classes) is an error, as an index is. */
TN_API tn_tensor *tn_one_hot(tn_tensor *labels, int64_t classes);

/* ---- Random numbers ----
 * A generator is a uint64 tensor that holds a seed and a counter. Each draw advances the counter,
 * and gives a tensor on the generator's device with the same bits on every backend. C does not fix
 * the order of a call's arguments, so give each draw its own statement. */

/* On the selected device, with its counter at 0. */
TN_API tn_tensor *tn_generator(uint64_t seed);
/* uint64, each bit of which is random. */
TN_API tn_tensor *tn_random_bits(tn_tensor *generator, tn_shape shape);
/* Between low and high. With 0 and 1 it never gives 1; other ranges may round up to high. */
TN_API tn_tensor *tn_uniform(tn_tensor *generator, tn_shape shape, double low, double high,
                             tn_dtype dtype);
/* int64 in [low, high). */
TN_API tn_tensor *tn_randint(tn_tensor *generator, tn_shape shape, int64_t low, int64_t high);
/* 0 to count - 1 in random order, as int64. */
TN_API tn_tensor *tn_permutation(tn_tensor *generator, int64_t count);

/* Backends agree on this one, and on those drawn from it, only to a few ULP. */
TN_API tn_tensor *tn_normal(tn_tensor *generator, tn_shape shape, double mean, double std,
                            tn_dtype dtype);
/* 1 with each element's probability, else 0, in its dtype. Below 0 and NaN count as 0, and above 1
 * as 1. */
TN_API tn_tensor *tn_bernoulli(tn_tensor *generator, tn_tensor *probabilities);
/* For logits (..., classes), an int64 class (...) drawn from each row's softmax. */
TN_API tn_tensor *tn_categorical(tn_tensor *generator, tn_tensor *logits);

/* ---- First values for a weight (out, in, kernel sizes...) ----
 * Its fans in and out are `in` and `out` times the kernel's size. To fill a standing tensor, use
 * tn_call_into. */

/* Which fan Kaiming's rule divides by. */
typedef enum tn_fan { TN_FAN_IN, TN_FAN_OUT } tn_fan;

/* For these two the variance is gain^2 * 2 / (fan in + fan out). */
TN_API tn_tensor *tn_xavier_uniform(tn_tensor *generator, tn_shape shape, double gain,
                                    tn_dtype dtype);
TN_API tn_tensor *tn_xavier_normal(tn_tensor *generator, tn_shape shape, double gain,
                                   tn_dtype dtype);
/* For these two the variance is 2 / ((1 + a^2) * fan), for a leaky ReLU of slope `a` behind the
 * layer. */
TN_API tn_tensor *tn_kaiming_uniform(tn_tensor *generator, tn_shape shape, double a, tn_fan mode,
                                     tn_dtype dtype);
TN_API tn_tensor *tn_kaiming_normal(tn_tensor *generator, tn_shape shape, double a, tn_fan mode,
                                    tn_dtype dtype);

TN_END_DECLS

#endif
