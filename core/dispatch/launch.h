/* The five kinds of kernel, run on tensors. Callers have checked shapes, dtypes and devices; an
 * error tensor is passed on. Results have the memory kind of the outermost call. */
#ifndef TENON_DISPATCH_LAUNCH_H
#define TENON_DISPATCH_LAUNCH_H

#include "device/kernel.h"
#include "tensor/tensor.h"

/* The inputs broadcast to the shape of the outputs. */
typedef struct tn_map {
    tn_kernel *kernel;
    tn_tensor *const *inputs;
    tn_tensor *const *outputs;
    const tn_number *immediates;
    int input_count, output_count;
} tn_map;

tn_status tn_launch_map(const tn_map *map);

/* Broadcasts and casts. The two do not overlap. */
tn_status tn_launch_copy(tn_tensor *destination, tn_tensor *source);
tn_tensor *tn_fresh_copy(tn_tensor *x, tn_dtype dtype);

/* A view of `x` in a shape that it broadcasts to. */
tn_tensor *tn_stretch(tn_tensor *x, const tn_shape *shape);

/* Folds the axes in `mask`. Only a sum or a product may be over no elements. */
tn_tensor *tn_fold_axes(tn_tensor *x, tn_fold fold, uint32_t mask, bool keep, tn_dtype dtype);

/* The same for a reduce kernel that sums its program over `shape`, which is not empty. The map has
 * at least one input, and no outputs. */
tn_tensor *tn_launch_sum(const tn_map *map, const tn_shape *shape, uint32_t mask, bool keep,
                         tn_dtype dtype);

/* (..., M, K) by (..., K, N), plus `bias`, if that is not NULL, before the one rounding. */
tn_tensor *tn_matrix_product(tn_tensor *a, tn_tensor *b, tn_tensor *bias);

/* `indices` is int64 and has the rank of the others. `shape` is that of the result, or of the
 * updates once broadcast. */
tn_tensor *tn_gather(tn_tensor *x, tn_tensor *indices, int axis, const tn_shape *shape,
                     bool allow_negative);
tn_status tn_scatter_into(tn_tensor *x, tn_tensor *indices, tn_tensor *updates, int axis,
                          const tn_shape *shape, tn_fold fold);

#endif
