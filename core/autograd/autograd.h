/* The parts of the backward pass. */
#ifndef TENON_AUTOGRAD_AUTOGRAD_H
#define TENON_AUTOGRAD_AUTOGRAD_H

#include "dispatch/node.h"

#include <tenon/autograd.h>
#include <tenon/ops.h>

/* The gradient that a parameter holds, as a reference that belongs to the caller; or NULL. */
tn_tensor *tn_held_grad(const tn_node *leaf);

/* Replaces it with `grad`, which may be NULL. */
void tn_hold_grad(tn_node *leaf, tn_tensor *grad);

tn_status tn_fail_no_grad(const tn_tensor *parameter);

/* Where a walk starts: tensors, and a gradient for each. */
typedef struct tn_roots {
    tn_tensor *const *outputs;
    tn_tensor *const *cotangents;
    int count;
} tn_roots;

/* The gradients of `targets`, in the current scope; NULL for one that no root depends on. The
 * pass is recorded if grad mode is on. */
tn_status tn_walk_to(const tn_roots *roots, tn_tensor *const *targets, int count,
                     tn_tensor **gradients);

/* Calls `collect` for each parameter behind the roots, with its gradient. */
tn_status tn_walk_to_parameters(const tn_roots *roots,
                                tn_status (*collect)(tn_node *leaf, tn_tensor *gradient,
                                                     void *context),
                                void *context);

/* One step back. `grads` has one for each output of the node, or NULL. Each input in `wanted` gets
 * its gradient, in the current scope. */
tn_status tn_step_back(tn_node *node, tn_tensor *const *grads, uint32_t wanted,
                       tn_tensor **gradients);

/* Runs a record's `vjp`, or differentiates its lowering, for each wanted input. The gradients go to
 * call->results, and may still be broadcast. */
tn_status tn_run_vjp(const tn_op_call *call);

/* The same for an element-wise op, as one pass. The inputs have not been converted. */
tn_status tn_run_fused_vjp(const tn_op_call *call);

/* What fixes the op NAME.backward, which is in no registry. */
typedef struct tn_fused_parts {
    const tn_op *forward;
    uint32_t wanted;
    int output_count; /* of the forward op */
} tn_fused_parts;

/* NULL if there is no memory; false for any other op. */
const tn_op *tn_fused_vjp_op(tn_fused_parts parts);
bool tn_fused_vjp_parts(const tn_op *op, tn_fused_parts *parts);

#endif
