/* The parts of sparse tensors. An entry's key is its row-major position. Functions here run in a
 * scope, may give back a tensor that they were given, and pass errors on. */
#ifndef TENON_SPARSE_SPARSE_H
#define TENON_SPARSE_SPARSE_H

#include "ops/ops.h"

#include <tenon/sparse.h>

/* `x` is sparse, or an error. */
static inline tn_tensor *tn_keys_of(tn_tensor *x)
{
    return tn_failed(x) ? x : x->sparse.keys;
}

static inline tn_tensor *tn_stored_in(tn_tensor *x)
{
    return tn_failed(x) ? x : x->sparse.values;
}

static inline tn_tensor *tn_with_stored(tn_tensor *x, tn_tensor *values)
{
    return tn_sparse_over(tn_keys_of(x), values, &x->layout.shape);
}

static inline tn_tensor *tn_with_shape(tn_tensor *x, const tn_shape *shape)
{
    return tn_sparse_over(tn_keys_of(x), tn_stored_in(x), shape);
}

/* ---- keys.c ---- */

tn_status tn_check_sparse_shape(const tn_shape *shape);

/* Fails, naming the size, if the device cannot hold such a dense tensor now. */
tn_status tn_check_dense_fits(const tn_shape *shape, tn_dtype dtype, tn_device *device);

/* `shape` with ones in front, up to that rank. */
tn_shape tn_shape_of_rank(const tn_shape *shape, int rank);

/* For keys into `shape`, the sum over axes of coordinate times weight. */
tn_tensor *tn_weigh_coordinates(tn_tensor *keys, const tn_shape *shape, const int64_t *weights);
tn_tensor *tn_coordinates_along(tn_tensor *keys, const tn_shape *shape, int axis);

/* For keys into `shape`, the places in a layout that broadcasts to it, less the offset. */
tn_tensor *tn_places_in(const tn_layout *layout, tn_tensor *keys, const tn_shape *shape);

/* The positions at which a vector is not zero. */
tn_tensor *tn_positions_of_true(tn_tensor *mask);

/* The entries of `x` at which `mask` holds. */
tn_tensor *tn_keep_entries(tn_tensor *x, tn_tensor *mask);

/* A sparse tensor out of keys in any order. Duplicates add. */
tn_tensor *tn_sort_entries(tn_tensor *keys, tn_tensor *values, const tn_shape *shape);

/* `x` broadcast: each entry is stored once for each repeat. */
tn_tensor *tn_repeat_entries(tn_tensor *x, const tn_shape *shape);

/* ---- merge.c ---- */

/* For the records of dense ops whose inputs are keys and their values. */
tn_status tn_check_entries(const tn_tensor *keys, const tn_tensor *values);
void tn_sample_entries(tn_sampler *sampler, int64_t count, int64_t limit);

/* The stored values of `x` at these keys, and 0 where it has none. */
tn_tensor *tn_look_up(tn_tensor *x, tn_tensor *wanted);

/* In the order of the choices of `sparse_combine`. */
typedef enum tn_combination {
    TN_COMBINE_ADD,
    TN_COMBINE_SUBTRACT,
    TN_COMBINE_MULTIPLY
} tn_combination;

/* Of two sparse tensors of one shape and dtype. */
tn_tensor *tn_combine(tn_tensor *a, tn_tensor *b, tn_combination how);

/* ---- The sparse forms of ops. `inference` is that of the op's record. ---- */

typedef tn_tensor *tn_sparse_rule(const tn_op_call *call, const tn_inference *inference);

tn_sparse_rule tn_sparse_add, tn_sparse_subtract, tn_sparse_multiply, tn_sparse_left_combine;
tn_sparse_rule tn_sparse_rearrange, tn_sparse_reshape, tn_sparse_sum, tn_sparse_mean;
tn_sparse_rule tn_sparse_matmul;

/* What tn_sparse_handler is. */
tn_tensor *tn_run_sparse_form(const tn_op_call *call);

#endif
