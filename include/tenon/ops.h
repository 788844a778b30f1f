/* The built-in ops that work along axes, and the headers of the others. */
#ifndef TENON_OPS_H
#define TENON_OPS_H

#include <tenon/creation.h>
#include <tenon/elementwise.h>

TN_BEGIN_DECLS

/* ---- Views: the result shares the memory of `x` ---- */

TN_API tn_tensor *tn_identity(tn_tensor *x);
TN_API tn_tensor *tn_detach(tn_tensor *x); /* x itself, but it passes no gradient */

/* These two say what tn_slice does with one axis. Ranges follow Python: negative bounds count from
 * the end, and bounds past an end stop there. */
typedef enum tn_cut_kind { TN_CUT_WHOLE, TN_CUT_AT, TN_CUT_RANGE, TN_CUT_REPEAT } tn_cut_kind;
typedef struct tn_cut {
    tn_cut_kind kind;
    int64_t start, stop, step;
} tn_cut;

/* clang-format off */
/* These seven write cuts. TN_END stands for a bound that is left out, and TN_CUTS, which is for C
 * alone, gives both the array and its count. */
#define TN_END INT64_MIN
#define TN_WHOLE {TN_CUT_WHOLE, 0, 0, 0}
#define TN_AT(index) {TN_CUT_AT, index, 0, 0} /* drops the axis */
#define TN_RANGE(start, stop) {TN_CUT_RANGE, start, stop, 1}
#define TN_STEP(start, stop, step) {TN_CUT_RANGE, start, stop, step}
#define TN_REPEAT(size) {TN_CUT_REPEAT, 0, size, 0} /* broadcasts an axis of size 1 */
#define TN_CUTS(...) (const tn_cut[]){__VA_ARGS__}, \
    (int)(sizeof((const tn_cut[]){__VA_ARGS__}) / sizeof(tn_cut))
/* clang-format on */

/* x[1, 2:5] is tn_slice(x, TN_CUTS(TN_AT(1), TN_RANGE(2, 5))). Later axes stay whole. */
TN_API tn_tensor *tn_slice(tn_tensor *x, const tn_cut *cuts, int count);

/* Axis i of the result is axis axes[i] of `x`. */
TN_API tn_tensor *tn_permute_dims(tn_tensor *x, tn_shape axes);
TN_API tn_tensor *tn_swap_axes(tn_tensor *x, int first, int second);
TN_API tn_tensor *tn_matrix_transpose(tn_tensor *x); /* swaps the last two axes */
/* Puts each axis of `source` at its place in `destination`. The others keep their order. */
TN_API tn_tensor *tn_moveaxis(tn_tensor *x, tn_shape source, tn_shape destination);

/* One size may be -1. This and the next two copy if no strides can give the new shape. */
TN_API tn_tensor *tn_reshape(tn_tensor *x, tn_shape shape);
/* Merges the axes from `start_axis` to `end_axis`, both included. */
TN_API tn_tensor *tn_flatten(tn_tensor *x, int start_axis, int end_axis);
/* To a matrix: the axes before `axis` make the rows. */
TN_API tn_tensor *tn_flatten_2d(tn_tensor *x, int axis);

TN_API tn_tensor *tn_expand_dims(tn_tensor *x, int axis);
/* Drops these axes, which must have size 1. TN_ALL_AXES drops all that have. */
TN_API tn_tensor *tn_squeeze(tn_tensor *x, tn_shape axes);
/* Puts `count` axes of size 1 in front. */
TN_API tn_tensor *tn_uprank(tn_tensor *x, int count);
TN_API tn_tensor *tn_broadcast_to(tn_tensor *x, tn_shape shape);
/* Reverses these axes; with TN_ALL_AXES, all. */
TN_API tn_tensor *tn_flip(tn_tensor *x, tn_shape axes);

/* Windows of `size` along `axis`, one every `step`. A new last axis runs through each. */
TN_API tn_tensor *tn_unfold(tn_tensor *x, int axis, int64_t size, int64_t step);

/* Cuts `axis` into `count` parts of the given sizes or, if `sizes` is NULL, of equal size. On
 * failure every part is an error tensor. */
TN_API tn_status tn_split(tn_tensor *x, const int64_t *sizes, int count, int axis,
                          tn_tensor **parts);
/* The same for the layers along `axis`, which they lack. `count` is its size. */
TN_API tn_status tn_unstack(tn_tensor *x, int count, int axis, tn_tensor **layers);

/* ---- Copies and writes ---- */

TN_API tn_tensor *tn_copy(tn_tensor *x);
/* In row-major order, with no gaps. This and the next three give a view if `x` is already as
 * asked. */
TN_API tn_tensor *tn_contiguous(tn_tensor *x);
/* Float to integer truncates, saturates, and turns NaN into 0. */
TN_API tn_tensor *tn_astype(tn_tensor *x, tn_dtype dtype);
/* These two go to a device's ordinary memory, or to its mapped memory. The gradient comes back. */
TN_API tn_tensor *tn_to(tn_tensor *x, tn_device *device);
TN_API tn_tensor *tn_to_mapped(tn_tensor *x, tn_device *device);

/* x repeated along each axis. The shorter of its shape and `repetitions` gets ones in front. */
TN_API tn_tensor *tn_tile(tn_tensor *x, tn_shape repetitions);
/* These two give each layer along one axis, TN_AXES(axis), several times in a row; with
 * TN_ALL_AXES, each element of the flattened x. `counts` has an integer for each, or one for all,
 * and is waited for. */
TN_API tn_tensor *tn_repeat(tn_tensor *x, int64_t repeats, tn_shape axis);
TN_API tn_tensor *tn_repeat_each(tn_tensor *x, tn_tensor *counts, tn_shape axis);
/* Moves the elements on along each axis, those at the end coming round. There is a shift for each
 * axis, or one for all. With TN_ALL_AXES, x rolls as if flattened. */
TN_API tn_tensor *tn_roll(tn_tensor *x, tn_shape shifts, tn_shape axes);
/* These two join one or more tensors, along an axis that they have, or along a new one. */
TN_API tn_tensor *tn_concat(tn_tensor *const *tensors, int count, int axis);
TN_API tn_tensor *tn_stack(tn_tensor *const *tensors, int count, int axis);

/* What tn_pad fills with: one value, a mirror image, the edge, or the other end. */
typedef enum tn_pad_mode {
    TN_PAD_CONSTANT,
    TN_PAD_REFLECT,
    TN_PAD_REPLICATE,
    TN_PAD_CIRCULAR
} tn_pad_mode;
/* `widths` has a pair (before, after) for the last axis, then for the one before, and so on. A
 * negative width crops first. `value` must be 0 unless the mode is TN_PAD_CONSTANT. */
TN_API tn_tensor *tn_pad(tn_tensor *x, tn_shape widths, tn_pad_mode mode, double value);

/* These two give each matrix with zeros above, or below, diagonal k. That is above the main one if
 * positive. */
TN_API tn_tensor *tn_tril(tn_tensor *x, int64_t k);
TN_API tn_tensor *tn_triu(tn_tensor *x, int64_t k);

/* Writes `source`, broadcast and cast, through the view `destination`, as if all of it were read
 * first. Refused if `destination` overlaps itself or, in grad mode, if either needs a gradient. */
TN_API tn_status tn_assign(tn_tensor *destination, tn_tensor *source);

/* destination = operation(destination, source), by the rules of tn_call_into. It names any
 * element-wise op of two inputs, such as "add". An associative one also folds `source` over the
 * axes along which `destination` broadcasts, or is a broadcast view. */
TN_API tn_status tn_accumulate(tn_tensor *destination, tn_tensor *source, const char *operation);

/* The values of b, broadcast and cast to the shape and dtype of a, as a new tensor. */
TN_API tn_tensor *tn_move(tn_tensor *a, tn_tensor *b);
/* The differentiable twin of tn_assign: a copy of `x` with one slice replaced. */
TN_API tn_tensor *tn_slice_update(tn_tensor *x, tn_tensor *update, const tn_cut *cuts, int count);

/* ---- Reductions, over TN_AXES(...) or TN_ALL_AXES ---- */

/* These two give int64 for signed integers and bool, and uint64 for unsigned ones. */
TN_API tn_tensor *tn_sum(tn_tensor *x, tn_shape axes, bool keepdims);
TN_API tn_tensor *tn_prod(tn_tensor *x, tn_shape axes, bool keepdims);
TN_API tn_tensor *tn_mean(tn_tensor *x, tn_shape axes, bool keepdims);
/* These two fail if a reduced axis is empty. Tied entries share the gradient. */
TN_API tn_tensor *tn_max(tn_tensor *x, tn_shape axes, bool keepdims);
TN_API tn_tensor *tn_min(tn_tensor *x, tn_shape axes, bool keepdims);
/* These two give the row-major position within `axes` of the first NaN, else of the first extreme.
 * They fail if a reduced axis is empty. */
TN_API tn_tensor *tn_argmax(tn_tensor *x, tn_shape axes, bool keepdims);
TN_API tn_tensor *tn_argmin(tn_tensor *x, tn_shape axes, bool keepdims);
/* These two take the squared distances from the mean, over their number less `correction`: 0 for a
 * population, 1 for a sample. NaN if that leaves nothing. */
TN_API tn_tensor *tn_var(tn_tensor *x, tn_shape axes, double correction, bool keepdims);
TN_API tn_tensor *tn_std(tn_tensor *x, tn_shape axes, double correction, bool keepdims);
/* These two say whether some, or all, are not zero. */
TN_API tn_tensor *tn_any(tn_tensor *x, tn_shape axes, bool keepdims);
TN_API tn_tensor *tn_all(tn_tensor *x, tn_shape axes, bool keepdims);
/* How many are not zero, as int64. */
TN_API tn_tensor *tn_count_nonzero(tn_tensor *x, tn_shape axes, bool keepdims);
/* log(sum(exp(x))), with no overflow on the way. */
TN_API tn_tensor *tn_logsumexp(tn_tensor *x, tn_shape axes, bool keepdims);

/* ---- Sorting and scans, along one axis ----
 * Sorts are stable. NaN counts as the largest value, and the two zeros tie. */

/* These two give the elements in order, or their positions as int64. */
TN_API tn_tensor *tn_sort(tn_tensor *x, int axis, bool descending);
TN_API tn_tensor *tn_argsort(tn_tensor *x, int axis, bool descending);
/* The k largest, or smallest, in order. `indices` may be NULL; if not, it gets their positions. */
TN_API tn_tensor *tn_top_k(tn_tensor *x, int64_t k, int axis, bool largest, tn_tensor **indices);
/* These two have the dtype of tn_sum. `include_initial` puts a 0, or a 1, in front. */
TN_API tn_tensor *tn_cumulative_sum(tn_tensor *x, int axis, bool include_initial);
TN_API tn_tensor *tn_cumulative_prod(tn_tensor *x, int axis, bool include_initial);
/* Each element less the one before, `n` times over; for bool, whether they differ. `prepend` and
 * `append` are NULL, or are joined to x first. */
TN_API tn_tensor *tn_diff(tn_tensor *x, int axis, int64_t n, tn_tensor *prepend, tn_tensor *append);

/* ---- Sets. x counts as flattened. The two zeros are equal, and no NaN equals another. ---- */

/* The distinct values, rising. They pass no gradient, and their number is waited for. */
TN_API tn_tensor *tn_unique_values(tn_tensor *x);
/* These three give the same, and as int64 through each pointer that is not NULL: where each value
 * first is; for each element of x, which value it is; and how often each value occurs. */
TN_API tn_tensor *tn_unique_all(tn_tensor *x, tn_tensor **indices, tn_tensor **inverse_indices,
                                tn_tensor **counts);
TN_API tn_tensor *tn_unique_inverse(tn_tensor *x, tn_tensor **inverse_indices);
TN_API tn_tensor *tn_unique_counts(tn_tensor *x, tn_tensor **counts);
/* Whether each element is in x or, with `invert`, is not. */
TN_API tn_tensor *tn_isin(tn_tensor *elements, tn_tensor *x, bool invert);

/* ---- Indexing ----
 * Indices are integers and may be negative. One out of range is an error: at once on the CPU, and
 * by the next read or sync on a GPU. */

/* The shape of `indices` takes the place of `axis`. */
TN_API tn_tensor *tn_take(tn_tensor *x, tn_tensor *indices, int axis);
/* `indices` has the rank of `x`, and broadcasts with it on the other axes. */
TN_API tn_tensor *tn_take_along_axis(tn_tensor *x, tn_tensor *indices, int axis);
/* These two give a copy of `x` with `updates` put, or added, where tn_take_along_axis would read.
 * `indices` and `updates` broadcast to the shape of `x` on the other axes. Of duplicates the last
 * is put. */
TN_API tn_tensor *tn_scatter(tn_tensor *x, tn_tensor *indices, tn_tensor *updates, int axis);
TN_API tn_tensor *tn_scatter_add(tn_tensor *x, tn_tensor *indices, tn_tensor *updates, int axis);

/* Axis numbers that may be negative, as int64 in [0, rank). */
TN_API tn_tensor *tn_normalize_axis(int rank, tn_tensor *axis);

/* Whether a value goes before its equals, or after. */
typedef enum tn_side { TN_SIDE_LEFT, TN_SIDE_RIGHT } tn_side;
/* Where each value would go in a rising sequence. NaN is largest. `sorted` is a vector, or (..., N)
 * for values (..., M). `sorter` is NULL, or its argsort. */
TN_API tn_tensor *tn_searchsorted(tn_tensor *sorted, tn_tensor *values, tn_side side,
                                  tn_tensor *sorter);

/* The indices of the elements that are not zero, in row-major order: an int64 vector for each axis,
 * or one for rank 0. `indices` has room for that many. It waits, and reads x on the host. */
TN_API tn_status tn_nonzero(tn_tensor *x, tn_tensor **indices);

/* ---- Linear algebra ---- */

/* (..., M, K) by (..., K, N) gives (..., M, N). Leading axes broadcast. A vector counts as a row
 * on the left and a column on the right, and that axis is dropped. */
TN_API tn_tensor *tn_matmul(tn_tensor *a, tn_tensor *b);

/* Sums of products over pairs of axes, which have equal sizes. The other axes of a come first, then
 * those of b. With no pair it is the outer product. */
TN_API tn_tensor *tn_tensordot(tn_tensor *a, tn_tensor *b, tn_shape a_axes, tn_shape b_axes);
/* Dot products along an axis of each. The other axes broadcast. */
TN_API tn_tensor *tn_vecdot(tn_tensor *a, tn_tensor *b, int axis);

/* NumPy's notation, as in "...ij,...jk->...ik", for up to 16 operands. Axes of size 1 broadcast.
 * The pair with the smallest product goes first. The result may be a view of a lone operand. */
TN_API tn_tensor *tn_einsum(const char *equation, tn_tensor *const *operands, int count);

TN_END_DECLS

#endif
