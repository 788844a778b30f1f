/* Sparse tensors, which store only some entries: the others are zero. */
#ifndef TENON_SPARSE_H
#define TENON_SPARSE_H

#include <tenon/tensor.h>

TN_BEGIN_DECLS

/* A sparse tensor is a tn_tensor whose entries are in row-major order, each coordinate once. Its
 * sizes multiply to less than 2^63. It is never written in place. tn_add, tn_matmul and the other
 * calls that have a sparse form take it; the rest refuse it. Sparse calls may wait for the device.
 *
 *                           sparse, sparse   sparse, dense   dense, sparse   sparse, scalar
 *   add, subtract           sparse           dense           dense           dense
 *   multiply                sparse           sparse          sparse          sparse
 *   divide, pow, log_base   sparse           sparse          dense           sparse
 *
 * In a sparse result of the last two rows, what the first sparse operand lacks stays absent. */

/* `coordinates` is (rank, count), of integers from 0 to below each size. `values` is (count), or
 * one value for all. The order is free, and duplicates add. Gradients flow to `values`. */
TN_API tn_tensor *tn_sparse(tn_tensor *coordinates, tn_tensor *values, tn_shape shape);

/* The elements that are not zero. A sparse `x` loses the zeros that it stores. */
TN_API tn_tensor *tn_to_sparse(tn_tensor *x);

/* Fails if the device cannot hold the result. A dense `x` gives a view of itself. */
TN_API tn_tensor *tn_to_dense(tn_tensor *x);

/* False for a dense tensor, a scalar or an error tensor. */
TN_API bool tn_is_sparse(const tn_tensor *x);

/* The number of stored entries; -1 if `x` is not sparse. */
TN_API int64_t tn_sparse_count(const tn_tensor *x);

/* int64 (rank, count), in the order of the entries. */
TN_API tn_tensor *tn_sparse_coordinates(tn_tensor *x);

/* The (count) stored values, in the memory of `x`. For a sparse tn_parameter, this is the parameter
 * to give to an optimiser. */
TN_API tn_tensor *tn_sparse_values(tn_tensor *x);

/* The coordinates of `x` with other values, (count) of any dtype, whose memory it shares. */
TN_API tn_tensor *tn_sparse_with_values(tn_tensor *x, tn_tensor *values);

TN_END_DECLS

#endif
