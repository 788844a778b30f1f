/* What a named kernel or a `reference` works with: addresses, scratch memory and threads.
 *
 * Either runs in a scope of its own, on its call's device, and may call ops. What it gets here
 * lasts until it returns, and for the work that it has queued on the device by then. */
#ifndef TENON_KERNEL_H
#define TENON_KERNEL_H

#include <tenon/op.h>

TN_BEGIN_DECLS

/* The first elements of a call's tensors. NULL for one that is empty or was left out. */
typedef struct tn_addresses {
    void *inputs[TN_MAX_INPUTS];
    void *outputs[TN_MAX_OUTPUTS];
} tn_addresses;

/* These two give every tensor of the call as a contiguous array, aligned to its element. An input
 * that is not one is copied; those of an element-wise op are first broadcast to the outputs' shape.
 * If the op writes such an input, the status is TN_ERROR_UNSUPPORTED, by which a kernel declines. A
 * kernel that follows strides itself uses tn_operand_of instead.
 *
 * The first is for host code: a `reference`, or a kernel for cpu. The second is for a backend
 * whose buffers are addresses on its device, such as cuda. */
TN_API tn_status tn_host_addresses(const tn_op_call *call, tn_addresses *addresses);
TN_API tn_status tn_device_addresses(const tn_op_call *call, tn_addresses *addresses);

/* These two give uninitialised memory from the device's pool, aligned for any dtype; NULL for 0
 * bytes. */
TN_API tn_status tn_host_scratch(const tn_op_call *call, size_t bytes, void **memory);
TN_API tn_status tn_device_scratch(const tn_op_call *call, size_t bytes, void **memory);

/* Cuts [0, count) into runs of `grain`, and calls `run` for each, as tn_parallel_for does. The cuts
 * do not depend on the number of threads, and every run has the default floating-point mode. */
TN_API void tn_parallel_runs(int64_t count, int64_t grain,
                             void (*run)(void *context, int64_t begin, int64_t end), void *context);

TN_END_DECLS

#endif
