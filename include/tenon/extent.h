/* Sizes for code that runs both eagerly and in a graph with named dimensions. */
#ifndef TENON_EXTENT_H
#define TENON_EXTENT_H

#include <tenon/tensor.h>

TN_BEGIN_DECLS

/* In eager code an extent is just a number. While a graph is traced, one that depends on a named
 * dimension is a token instead, good until the trace ends. It may stand in a shape, a slice bound
 * or any integer attribute of an op, and is worked out again at each run. C's own operators do not
 * apply to a token: use the calls below, which take plain numbers too. */
typedef int64_t tn_extent;

/* These two are as tn_size and tn_shape_of, which fail a trace if the answer depends on a named
 * dimension. */
TN_API tn_extent tn_extent_of(const tn_tensor *x, int axis);
TN_API tn_shape tn_extents_of(const tn_tensor *x);

/* Whether it is a plain number. */
TN_API bool tn_extent_is_known(tn_extent extent);

/* These six give a number if both operands are numbers, and else a token. */
TN_API tn_extent tn_extent_add(tn_extent a, tn_extent b);
TN_API tn_extent tn_extent_subtract(tn_extent a, tn_extent b);
TN_API tn_extent tn_extent_multiply(tn_extent a, tn_extent b);
TN_API tn_extent tn_extent_divide(tn_extent a, tn_extent b); /* rounds down; 0 if `b` is 0 */
TN_API tn_extent tn_extent_minimum(tn_extent a, tn_extent b);
TN_API tn_extent tn_extent_maximum(tn_extent a, tn_extent b);

/* As tn_scalar_int. */
TN_API tn_tensor *tn_extent_scalar(tn_extent extent);

TN_END_DECLS

#endif
