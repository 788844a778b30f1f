/* Reverse-mode differentiation. */
#ifndef TENON_AUTOGRAD_H
#define TENON_AUTOGRAD_H

#include <tenon/tensor.h>

TN_BEGIN_DECLS

/* A new leaf that shares the memory of `x`, a float tensor, and collects gradients. */
TN_API tn_tensor *tn_parameter(tn_tensor *x);

/* Whether `x` is a parameter, or was computed from one in grad mode. */
TN_API bool tn_requires_grad(const tn_tensor *x);

/* Grad mode is per thread, and on at first. While it is off nothing is recorded, and parameters
 * may be written. Returns the previous setting. */
TN_API bool tn_set_grad_mode(bool enabled);

/* Adds the gradient of `loss`, which has one element, to that of every parameter behind it. If it
 * fails, none is changed. The graph lives as long as the tensors do, and may be walked again. */
TN_API tn_status tn_backward(tn_tensor *loss);

/* The same for an output of any shape, given the gradient with respect to it. */
TN_API tn_status tn_backward_with(tn_tensor *output, tn_tensor *cotangent);

/* Frees the tensors that the ops behind `x` saved for their gradients. A later backward pass
 * through such an op fails. It is for a loss that is kept after its step. In a trace it does
 * nothing. */
TN_API tn_status tn_release_saved(tn_tensor *x);

/* The gradient that a parameter has collected; an error if it has none. */
TN_API tn_tensor *tn_grad_of(tn_tensor *parameter);
/* Whether it has one; false for a tensor that is no parameter. */
TN_API bool tn_has_grad(const tn_tensor *parameter);

/* Replaces that gradient with a copy of `gradient`, which has the parameter's shape, in the
 * parameter's dtype and on its device. */
TN_API tn_status tn_set_grad(tn_tensor *parameter, tn_tensor *gradient);

/* Forgets the gradient that a parameter has collected. */
TN_API tn_status tn_zero_grad(tn_tensor *parameter);

/* For tn_grad. */
typedef struct tn_grad_options {
    tn_tensor *cotangent; /* needed unless the output has one element */
    bool create_graph;    /* record the backward pass, so that the gradients have gradients */
    uint64_t reserved[4];
} tn_grad_options;

/* Gives the gradient of `output` with respect to each of `inputs`, and stores none. It is zeros for
 * an input that the output does not depend on. On failure every gradient is an error tensor. */
TN_API tn_status tn_grad(tn_tensor *output, tn_tensor *const *inputs, int count,
                         const tn_grad_options *options, tn_tensor **gradients);

TN_END_DECLS

#endif
