/* Tensors: who owns them, how they fail, and how data gets in and out. */
#ifndef TENON_TENSOR_H
#define TENON_TENSOR_H

#include <tenon/device.h>
#include <tenon/dtype.h>

TN_BEGIN_DECLS

/* A call that returns a tensor borrows its arguments and returns a new reference, never NULL. If it
 * fails, the result is an error tensor, which any later call passes on with its first message.
 * The reference belongs to the thread's innermost scope or, if none is open, to the caller. */
typedef struct tn_tensor tn_tensor;

/* Holds the references that calls give while it is the innermost one open on its thread. */
typedef struct tn_scope tn_scope;

/* ---- Ownership ---- */

/* Never fails. A scope is closed by the thread that opened it. */
TN_API tn_scope *tn_scope_open(void);

/* Drops the references of this scope, and of any still open inside it. */
TN_API void tn_scope_close(tn_scope *scope);

/* Closes the scope, but hands `result` on to the one around it, or to the caller. */
TN_API tn_tensor *tn_scope_return(tn_scope *scope, tn_tensor *result);

/* Names the calls made in `scope`, the innermost one, and later their backward calls, for the live
 * check and the profiler. Nested labels are joined by dots: "block.3" around "attention" gives
 * "block.3.attention". The text is copied, but only while something watches; NULL takes it off. */
TN_API void tn_scope_label(tn_scope *scope, const char *label);

/* Adds a reference that belongs to the caller, whatever scope is open. Returns `x`. */
TN_API tn_tensor *tn_retain(tn_tensor *x);

/* Drops a reference that belongs to the caller. Does nothing for NULL, or for a tensor that only
 * scopes hold. */
TN_API void tn_release(tn_tensor *x);

/* ---- Errors ---- */

/* TN_OK, or the failure that `x` carries, whose message becomes tn_last_error(). */
TN_API tn_status tn_status_of(const tn_tensor *x);

/* An error tensor that carries `status` and tn_last_error(): tn_error(tn_fail(...)). */
TN_API tn_tensor *tn_error(tn_status status);

/* ---- Properties. An error tensor has rank 0, no elements, no dtype and no device. ---- */

/* These eight read no element, so they never wait. */
TN_API tn_dtype tn_dtype_of(const tn_tensor *x);
TN_API tn_device *tn_device_of(const tn_tensor *x); /* NULL for a scalar */
TN_API tn_shape tn_shape_of(const tn_tensor *x);
TN_API tn_shape tn_strides_of(const tn_tensor *x); /* in elements */
TN_API int tn_rank(const tn_tensor *x);
TN_API int64_t tn_size(const tn_tensor *x, int axis); /* -1 if there is no such axis */
TN_API int64_t tn_element_count(const tn_tensor *x);
TN_API bool tn_is_contiguous(const tn_tensor *x); /* row-major, with no gaps */

/* ---- Data in ---- */

/* These two make scalars, which have no device, and take the dtype of the operand that they meet if
 * it is of their kind. A float scalar makes an integer tensor float32. Scalars alone give float32
 * or int64. */
TN_API tn_tensor *tn_scalar(double value);
TN_API tn_tensor *tn_scalar_int(int64_t value);

/* A copy, on the selected device, of row-major host data. */
TN_API tn_tensor *tn_from_data(const void *data, tn_shape shape, tn_dtype dtype);

/* These two write like tn_assign: `count` row-major elements of `dtype`, cast to that of `x`, which
 * must have as many; or one value into every element. */
TN_API tn_status tn_write(tn_tensor *x, const void *data, int64_t count, tn_dtype dtype);
TN_API tn_status tn_fill(tn_tensor *x, double value);

/* ---- Data out, and single elements. All wait for pending work. ---- */

/* Copies the elements out in row-major order, cast to `dtype`. `count` must be their number. */
TN_API tn_status tn_read(tn_tensor *x, void *data, int64_t count, tn_dtype dtype);

/* The value of a tensor that has one element. */
TN_API tn_status tn_item(tn_tensor *x, double *value);

/* These two reach one element, as in tn_get(x, TN_INDEX(1, -1), &value). Setting one is a write
 * like tn_assign. */
TN_API tn_status tn_get(tn_tensor *x, tn_shape index, double *value);
TN_API tn_status tn_set(tn_tensor *x, tn_shape index, double value);

/* These two do the same with a value of any dtype: a double cannot hold every 64-bit integer. */
TN_API tn_status tn_get_as(tn_tensor *x, tn_shape index, void *value, tn_dtype dtype);
TN_API tn_status tn_set_as(tn_tensor *x, tn_shape index, const void *value, tn_dtype dtype);

/* ---- Mapped tensors: host code and kernels reach the same memory. tn_to_mapped makes one. ---- */

/* A result is mapped when all its inputs, scalars aside, are. */
TN_API bool tn_is_mapped(const tn_tensor *x);

/* What host code will do with the memory. */
typedef enum tn_access { TN_ACCESS_READ, TN_ACCESS_WRITE } tn_access;

/* Waits for pending work and gives the address of the first element; tn_strides_of leads to the
 * others. `x` must be mapped, or on a device that computes in host memory. The address is good
 * while `x` lives, but after another op on `x` call this again before using it. Access to write
 * allows reading too, and counts as a write for autograd. */
TN_API tn_status tn_host_data(tn_tensor *x, tn_access access, void **data);

/* As tn_host_data, then calls `visit` with the address of each element in row-major order. */
TN_API tn_status tn_for_each(tn_tensor *x, tn_access access,
                             void (*visit)(void *context, void *element), void *context);

/* ---- Modes ---- */

/* In strict mode, this thread's element-wise calls refuse operands of unequal shape, scalars
 * aside. Returns the previous setting. */
TN_API bool tn_set_strict_shapes(bool strict);

TN_END_DECLS

#endif
